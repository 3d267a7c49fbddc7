//! The rules that `explain` names and the changes that it offers. Each change is then made in the input, and run.

use serde_json::{Value, json};

use crate::json_objects::{found, list, node, object, on, pod, text, with};
use crate::mending::{NEW_NODE, REQUIRED, each, mended};
use crate::objects::{HOST, ZONE};
use crate::support::{assert_has, run};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

fn labelled(node: Value, labels: Value) -> Value {
    with(node, json!({"metadata": {"labels": labels}}))
}

fn tainted(node: Value, key: &str) -> Value {
    with(node, json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}))
}

fn cordoned(node: Value) -> Value {
    with(tainted(node, "node.kubernetes.io/unschedulable"), json!({"spec": {"unschedulable": true}}))
}

fn new(cpu: &str, spec: Value) -> Value {
    pod("new", cpu, spec)
}

fn spread(more: Value) -> Value {
    let usual = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}});
    json!({"topologySpreadConstraints": [with(usual, more)]})
}

fn term(kind: &str, app: &str, key: &str) -> Value {
    json!({"affinity": {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}})
}

fn node_terms(terms: &[&[(&str, &str)]]) -> Value {
    let among = |&(key, value): &(&str, &str)| json!({"key": key, "operator": "In", "values": [value]});
    let terms: Value =
        terms.iter().map(|it| json!({"matchExpressions": it.iter().map(among).collect::<Value>()})).collect();
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

fn asking(resources: Value) -> Value {
    json!({"containers": [{"name": "c", "image": "app", "resources": resources}]})
}

fn mounting(claims: &[&str]) -> Value {
    let volume = |claim: &&str| json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    json!({"volumes": claims.iter().map(volume).collect::<Value>()})
}

/// The claim `data`, and its volume.
fn volume_in(zone: &str) -> [Value; 2] {
    let terms = json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]);
    let volume = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
    let claim =
        json!({"volumeName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    [
        object("PersistentVolume", "disk", json!({"spec": volume})),
        object("PersistentVolumeClaim", "data", json!({"spec": claim})),
    ]
}

/// Each of `wanted` is a fix's changes and its node. Each has to let the pod `new` run there.
#[track_caller]
fn assert_fixes(objects: &[Value], wanted: &[&str]) {
    let found = found(objects, &["--pod", "new"]);
    let node = |fix: &Value| fix["node"].as_str().unwrap_or(NEW_NODE).to_string();
    let told = |fix: &Value| {
        let changes: Vec<&str> = each(&fix["changes"]).iter().map(|change| change["text"].as_str().unwrap()).collect();
        format!("{} -> {}", changes.join(" + "), node(fix)).replace(ZONE, "ZONE").replace(HOST, "HOST")
    };
    assert_eq!(each(&found["fixes"]).iter().map(told).collect::<Vec<_>>(), wanted);
    assert_eq!(&run(&list(objects).to_string(), &[]).pod("new")["phase"], "Pending");
    for fix in each(&found["fixes"]) {
        let run = run(&list(&mended(objects, "default/new", fix)).to_string(), &[]);
        assert_eq!(&run.pod("new")["phase"], "Running", "{fix}");
        assert!(fix["tied"] != 1 || run.pod("new")["node"] == node(fix), "{fix}");
    }
}

#[track_caller]
fn assert_blockers(objects: &[Value], wanted: &[&str]) {
    let told = |it: &Value| match it["count"].as_u64() {
        Some(count) => format!("{count}/{} {}", it["alone"], it["text"].as_str().unwrap()),
        None => format!("{} {}", it["rule"].as_str().unwrap(), it["text"].as_str().unwrap()),
    };
    let blockers = found(objects, &["--pod", "new"])["blockers"].take();
    assert_eq!(each(&blockers).iter().map(|it| told(it).replace(ZONE, "ZONE")).collect::<Vec<_>>(), wanted);
}

#[test]
fn every_rule_is_named_though_the_message_has_only_each_nodes_first() {
    let objects = [
        cordoned(node("a1", "1")),
        labelled(tainted(node("a2", "1"), "team"), json!({"disk": "hdd"})),
        labelled(node("b1", "1500m"), json!({"disk": "ssd"})),
        new("2", json!({"nodeSelector": {"disk": "ssd", ZONE: "b"}})),
    ];
    let message = "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable.";
    assert_eq!(found(&objects, &["--pod", "new"])["message"], message);
    assert_blockers(
        &objects,
        &[
            "3/1 too little cpu: it needs 2, and the most that any of these has free is 1500m",
            "2/0 nodeSelector: it needs disk=ssd, and these nodes have hdd",
            "2/0 nodeSelector: it needs ZONE=b, and these nodes have a",
            "1/0 the node is cordoned",
            "1/0 it does not tolerate team:NoSchedule",
        ],
    );
}

#[test]
fn a_request_is_lowered_to_the_most_that_fits_a_node_which_takes_the_pod_otherwise() {
    let cluster = [node("a1", "4"), node("b1", "4"), on("a1", "x", "1250m", json!({})), on("b1", "y", "2", json!({}))];
    assert_fixes(
        &[&cluster[..], &[tainted(node("c1", "2900m"), "team"), new("3", json!({}))]].concat(),
        &["lower the pod's total cpu request from 3 to 2750m -> a1", "add a node like a1 in zone a -> added"],
    );
    let memory = |amount: &str| asking(json!({"requests": {"memory": amount}}));
    let used = on("a1", "x", "0", memory("1000000001"));
    assert_fixes(
        &[node("a1", "4"), used.clone(), new("0", memory("9Gi"))],
        &["lower the pod's total memory request from 9Gi to 7589934591 -> a1"],
    );
    assert_eq!(
        found(&[node("a1", "4"), used, new("0", memory("7589934592"))], &["--pod", "new"])["feasible"],
        json!([])
    );
}

#[test]
fn a_request_is_never_lowered_to_nothing_or_below_a_limit_range() {
    let gpus = |count: u32| asking(json!({"limits": {"example.com/gpu": count}}));
    let with_gpu = with(node("a1", "4"), json!({"status": {"allocatable": {"example.com/gpu": 1}}}));
    assert_fixes(&[node("a1", "4"), new("0", gpus(1))], &[]);
    assert_fixes(
        &[with_gpu, new("0", gpus(2))],
        &["lower the pod's total example.com/gpu request and limit from 2 to 1 -> a1"],
    );
    let ranged = |item: Value| {
        let range = object("LimitRange", "r", json!({"spec": {"limits": [with(json!({"type": "Container"}), item)]}}));
        [node("a1", "2"), range, new("0", asking(json!({"requests": {"cpu": 3}, "limits": {"cpu": 6}})))]
    };
    assert_fixes(&ranged(json!({"min": {"cpu": "2001m"}})), &[]);
    assert_fixes(&ranged(json!({"min": {"cpu": 2}})), &["lower the pod's total cpu request from 3 to 2 -> a1"]);
    assert_fixes(
        &ranged(json!({"maxLimitRequestRatio": {"cpu": 2}})),
        &["lower the pod's total cpu request from 3 to 2, and for a LimitRange its limit to 4 or less -> a1"],
    );
}

#[test]
fn a_selector_or_a_node_affinity_is_loosened_by_one_requirement() {
    let nodes = [labelled(node("a1", "4"), json!({"disk": "hdd", "tier": "web"}))];
    for (spec, wanted) in [
        (json!({"nodeSelector": {"disk": "ssd", "tier": "web"}}), "drop disk=ssd from its nodeSelector"),
        (
            json!({"nodeSelector": {"kubernetes.io/arch": "arm64"}}),
            "drop kubernetes.io/arch=arm64 from its nodeSelector, if its images run on that platform",
        ),
        (node_terms(&[&[("disk", "ssd"), ("tier", "web")]]), "allow hdd too where its node affinity asks for disk=ssd"),
        (node_terms(&[&[("gpu", "yes"), ("tier", "web")]]), "drop gpu=yes from its node affinity"),
        (node_terms(&[&[("gpu", "yes")]]), "remove its required node affinity, whose term is empty without gpu=yes"),
        (
            node_terms(&[&[("disk", "ssd"), ("tier", "db")], &[("disk", "hdd"), ("tier", "api")]]),
            "allow web too where term 2 of its node affinity asks for tier=api",
        ),
    ] {
        assert_fixes(&[&nodes[..], &[new("1", spec)]].concat(), &[&format!("{wanted} -> a1")]);
    }
}

#[test]
fn changes_are_combined_where_one_does_not_do_and_a_way_to_keep_the_selector_is_shown() {
    let data = labelled(tainted(node("a1", "4"), "data"), json!({"pool": "data"}));
    let (used, wanting) = (on("a1", "x", "1", json!({})), new("4", json!({"nodeSelector": {"pool": "data"}})));
    let kept = [
        "tolerate data:NoSchedule + lower the pod's total cpu request from 4 to 3 -> a1",
        "add a node like a1 in zone a + tolerate data:NoSchedule -> added",
    ];
    assert_fixes(&[data.clone(), used.clone(), wanting.clone()], &kept);
    assert_fixes(
        &[data, node("b1", "8"), used, wanting],
        &["drop pool=data from its nodeSelector -> b1", kept[0], kept[1]],
    );
}

#[test]
fn spread_is_mended_in_each_way_that_works() {
    let pods = |count: usize| (0..count).map(|at| on("a1", &format!("web-{at}"), "0", json!({}))).collect::<Vec<_>>();
    assert_fixes(
        &[pods(3), vec![node("a1", "4"), cordoned(node("b1", "4")), new("1", spread(json!({})))]].concat(),
        &[
            "set nodeTaintsPolicy: Honor in the spread over ZONE -> a1",
            "uncordon b1 -> b1",
            "raise maxSkew to 4 in the spread over ZONE -> a1",
            "add a node like b1 in zone b -> added",
        ],
    );
    assert_fixes(
        &[pods(1), vec![node("a1", "4"), new("1", spread(json!({"minDomains": 2})))]].concat(),
        &["remove minDomains from the spread over ZONE -> a1", "raise maxSkew to 2 in the spread over ZONE -> a1"],
    );
    assert_fixes(
        &[node("a1", "4"), new("1", spread(json!({"topologyKey": "rack"})))],
        &["set whenUnsatisfiable: ScheduleAnyway, with no minDomains, in the spread over rack -> a1"],
    );
}

#[test]
fn anti_affinity_is_made_a_preference_on_every_side_that_has_it() {
    let apart = || term("podAntiAffinity", "web", HOST);
    let start = "make the anti-affinity to app=web over HOST a preference (weight 100)";
    let (softened, added) = (|rest: &str| format!("{start}{rest} -> a1"), "add a node like a1 in zone a -> added");
    let pair = |old, own| [node("a1", "4"), on("a1", "old", "1", old), new("1", own)];
    assert_fixes(&pair(json!({}), apart()), &[&softened(""), added]);
    let both = softened(", in this pod and in default/old, which must be replaced for that");
    assert_fixes(&pair(apart(), apart()), &[&both, added]);
    assert_fixes(&pair(apart(), json!({})), &[&softened(" in default/old, which must be replaced for that"), added]);
    assert_fixes(
        &pair(json!({}), term("podAffinity", "db", ZONE)),
        &["make the pod affinity to app=db over ZONE a preference (weight 100) -> a1"],
    );
}

#[test]
fn a_host_port_a_gate_and_a_scheduler_name_are_tried_too() {
    let port = json!({"containers": [{"name": "c", "image": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]});
    assert_fixes(
        &[node("a1", "4"), on("a1", "old", "0", port.clone()), new("0", port)],
        &["do without host port 80/TCP -> a1", "add a node like a1 in zone a -> added"],
    );
    let held = [
        tainted(node("a1", "4"), "team"),
        new("1", json!({"schedulerName": "other", "schedulingGates": [{"name": "wait"}]})),
    ];
    assert_fixes(
        &held,
        &[
            "set schedulerName to default-scheduler + remove its scheduling gates (wait) + tolerate team:NoSchedule -> a1",
        ],
    );
    assert_blockers(
        &held,
        &[
            "scheduler-name it asks for the scheduler other, and the input has no such profile",
            "scheduling-gates it is not scheduled while it has scheduling gates: wait",
            "1/1 it does not tolerate team:NoSchedule",
        ],
    );
}

#[test]
fn no_pod_is_sent_to_a_node_that_is_down_or_unwell() {
    let silent = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    for unfit in [
        tainted(node("a1", "4"), "node.kubernetes.io/unreachable"),
        tainted(node("a1", "4"), "node.kubernetes.io/disk-pressure"),
        with(cordoned(node("a1", "4")), silent.clone()),
        with(tainted(node("a1", "4"), "node.kubernetes.io/not-ready"), silent),
    ] {
        assert_fixes(&[unfit, new("1", json!({}))], &["add a node like a1 in zone a -> added"]);
    }
}

#[test]
fn a_control_plane_node_is_the_last_resort() {
    let master = tainted(node("a1", "8"), CONTROL_PLANE);
    assert_fixes(
        &[master.clone(), tainted(node("b1", "2"), "team"), new("3", json!({}))],
        &["tolerate team:NoSchedule + lower the pod's total cpu request from 3 to 2 -> b1"],
    );
    let at_home = json!({"nodeSelector": {HOST: "a1"}, "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists"}]});
    assert_fixes(
        &[master.clone(), node("b1", "16"), new("9", at_home)],
        &["drop HOST=a1 from its nodeSelector -> b1", "lower the pod's total cpu request from 9 to 8 -> a1"],
    );
    let alone = [master, new("3", json!({}))];
    assert_fixes(&alone, &[&format!("tolerate {CONTROL_PLANE}:NoSchedule -> a1")]);
    assert_has(&text(&alone, &["--pod", "new"]), &["goes to a1 in zone a, a control-plane node"]);
}

#[test]
fn a_new_node_goes_to_the_volumes_zone_and_runs_its_daemons() {
    let objects = [&volume_in("c")[..], &[node("a1", "4"), new("1", mounting(&["data"]))]].concat();
    assert_blockers(&objects, &["1/1 the volume of claim data attaches only where ZONE=c"]);
    assert_fixes(&objects, &["add a node like a1, but in zone c, which has no node yet -> added"]);

    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": asking(json!({"requests": {"cpu": 1}}))});
    let daemons = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}});
    let full = |name: &str, cpu| [node(name, cpu), on(name, &format!("on-{name}"), cpu, json!({}))];
    let rest = [object("apps/v1 DaemonSet", "agent", daemons), new("4", json!({}))];
    assert_fixes(
        &[full("a1", "4"), full("a2", "5"), full("a3", "6"), rest].concat(),
        &["add a node like a2 in zone a -> added"],
    );
}

#[test]
fn missing_claims_and_quotas_are_named_with_all_that_would_come_next() {
    let objects = [&volume_in("c")[..], &[node("a1", "4"), new("1", mounting(&["data", "logs", "tmp"]))]].concat();
    let zone = "1/1 the volume of claim data attaches only where ZONE=c";
    assert_blockers(&objects, &["claim its claim logs does not exist", "claim its claim tmp does not exist", zone]);
    assert_fixes(&objects, &[]);

    let quota = object("ResourceQuota", "cap", json!({"spec": {"hard": {"pods": 1}}}));
    let objects = [node("a1", "4"), quota, pod("first", "1", json!({})), new("1", json!({}))];
    let reason = "exceeded quota: cap, requested: pods=1, used: pods=1, limited: pods=1";
    assert_blockers(&objects, &[&format!("quota admission refuses it: {reason}")]);
    assert_has(&text(&objects, &["--pod", "new"]), &["fits 1 of 1 node, but would not be admitted"]);
    assert_eq!(found(&objects, &["--pod", "first"])["blockers"], json!([]));
    assert_has(&text(&objects, &["--at", "0s"]), &["No pod is Pending at 0s.", "pod default/new:", reason]);
}

#[test]
fn a_daemon_sets_pod_is_helped_only_on_its_own_node() {
    let tie =
        json!({"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a1"]}]}]});
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "u", "controller": true});
    let daemon = new("2", json!({"affinity": {"nodeAffinity": {REQUIRED: tie}}}));
    let objects =
        [node("a1", "1500m"), node("b1", "8"), with(daemon, json!({"metadata": {"ownerReferences": [owner]}}))];
    assert_fixes(&objects, &["lower the pod's total cpu request from 2 to 1500m -> a1"]);
    assert_has(&text(&objects, &["--pod", "new"]), &["It is tied to a1"]);
}
