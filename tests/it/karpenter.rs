//! Karpenter, beyond what `tests/cases/karpenter` has confirmed on the real one.

use crate::objects::*;
use crate::support::{Run, Sandbox, assert_has, tally};

pub const CLOUD: &str = "cloud: {zones: [a, b, c], reserved: none, provisionTime: 1m, instanceTypes: [\
    {name: small, cpu: 2, memory: 8Gi, price: 1, spotPrice: 0.5}, {name: large, cpu: 8, memory: 32Gi, price: 3, spotPrice: 1.5}]}\n";

/// On demand. `node` and `spec` are more fields for its template's spec, and its own.
fn pool(node: &str, spec: &str) -> String {
    let on_demand = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}";
    object(
        "karpenter.sh/v1 NodePool",
        "p",
        &format!("spec: {{template: {{spec: {{requirements: [{on_demand}], {node}}}}}, {spec}}}"),
    )
}

fn node(name: &str, of: &str, cpus: u32) -> String {
    let labels =
        format!("{{karpenter.sh/nodepool: p, node.kubernetes.io/instance-type: {of}, {ZONE}: a, {HOST}: {name}}}");
    object(
        "Node",
        &format!("{name}, labels: {labels}"),
        &format!("status: {{allocatable: {{cpu: {cpus}, memory: 32Gi, pods: 110}}}}"),
    )
}

fn machines(run: &Run, columns: &[&str]) -> Vec<String> {
    run.machines.iter().map(|row| row.cells(columns).replace(',', " ").trim().to_string()).collect()
}

#[test]
fn a_batch_closes_a_second_after_its_last_pod_and_after_ten_at_the_latest() {
    for (gap, count, ordered) in [(500, 4, 2.5), (900, 40, 10.0), (1_500, 2, 1.0)] {
        let scale = |at: u32| format!("{{at: {}ms, scale: {{workload: deploy/web, replicas: {}}}}}", at * gap, at + 1);
        let events: Vec<String> = (0..count).map(scale).collect();
        let run = play(&format!("{CLOUD}until: 2m\nevents: [{}]", events.join(", ")), &[pool("", ""), web(0, "")]);
        assert_eq!(run.machines[0].number("ordered_s"), Some(ordered));
    }
}

#[test]
fn it_launches_only_what_would_take_the_pod() {
    let ports =
        |workload: String| workload.replace("image: app", "image: app, ports: [{containerPort: 80, hostPort: 80}]");
    let class = object("karpenter.k8s.aws/v1 EC2NodeClass", "few", "spec: {kubelet: {maxPods: 2}}");
    for (objects, launched) in [
        (vec![pool("", ""), web(3, "")], vec!["large"]),
        (vec![pool("", ""), ports(web(2, ""))], vec!["small", "small"]),
        (vec![pool("", ""), ports(web(1, "")), ports(workload("DaemonSet", "agent", "", ""))], vec![]),
        (vec![pool("nodeClassRef: {name: few}", ""), class, web(3, "")], vec!["small", "small"]),
        (vec![pool("", "limits: {nodes: 1}"), web(3, &apart())], vec!["small"]),
        (vec![pool("taints: [{key: k, effect: PreferNoSchedule}]", ""), web(1, "")], vec!["small"]),
        (vec![pool("taints: [{key: k, effect: NoSchedule}]", ""), web(1, "")], vec![]),
        (vec![pool("", ""), web(1, "nodeSelector: {karpenter.k8s.aws/instance-cpu: '8'}")], vec!["large"]),
        (vec![pool("", ""), web(1, "nodeSelector: {beta.kubernetes.io/arch: arm64}")], vec![]),
        (vec![pool("", ""), web(1, "schedulingGates: [{name: wait}]")], vec![]),
    ] {
        let run = play(CLOUD, &objects);
        assert_eq!(
            (machines(&run, &["instance_type"]), run.end().0),
            (launched.iter().map(|own| own.to_string()).collect(), "settled"),
            "{objects:?}"
        );
    }
}

#[test]
fn no_node_is_launched_for_pods_that_must_join_a_full_one_though_another_spreads_over_them() {
    let together = apart().replace("podAntiAffinity", "podAffinity");
    let elsewhere = format!("nodeSelector: {{{ZONE}: b}}, {}", spread(HOST, 9, "nodeAffinityPolicy: Ignore"));
    let other = workload("Deployment", "other", "replicas: 1", &elsewhere);
    let run = play(&format!("{CLOUD}until: 70s"), &[pool("", ""), node("old", "small", 2), other, web(4, &together)]);
    assert_eq!(machines(&run, &["instance_type"]), ["small", "small"]);
}

#[test]
fn a_replacement_comes_in_the_zone_of_its_volume() {
    let set = workload("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: data}}]", "");
    for seed in 0..4 {
        let run = play(
            &format!("{CLOUD}seed: {seed}\nevents: [{{at: 5m, delete: {{node: p-1}}}}]"),
            &[pool("", ""), set.clone()],
        );
        assert_eq!((tally(&run.machines, "zone").len(), run.machines.len(), run.of("db", "Running").len()), (1, 2, 1));
    }
}

#[test]
fn a_drain_goes_in_waves_and_ends_with_its_grace_period() {
    let (fields, agent) =
        (format!("{CLOUD}until: 500s\nkubelet: {{shutdownTime: 20s}}"), workload("DaemonSet", "agent", "", ""));
    let guarded = |value: &str| annotated(&web(1, ""), &format!("karpenter.sh/do-not-disrupt: '{value}'"));
    for (grace, pods, evicted, removed) in [
        ("", web(1, ""), vec![301, 321], vec![341]),
        ("", guarded("true"), vec![], vec![]),
        ("", guarded("5m"), vec![361, 381], vec![401]),
        ("terminationGracePeriod: 100s", guarded("true"), vec![371, 391], vec![401]),
    ] {
        let run = play(&fields, &[pool(&format!("expireAfter: 5m, {grace}"), ""), pods, agent.clone()]);
        assert_eq!((times(&run.pods, "ended_s"), times(&run.machines, "removed_s")), (evicted, removed), "{grace}");
    }
}

#[test]
fn a_run_with_no_until_does_not_wait_for_expiry() {
    assert_eq!(play(CLOUD, &[pool("", ""), web(1, "")]).end().0, "settled");
    let sold_out = format!("{CLOUD}events: [{{at: 0s, soldOut: {{capacityType: on-demand}}}}]");
    assert_eq!(play(&sold_out, &[pool("", ""), web(1, "")]).end().0, "cut_off");
}

#[test]
fn a_budget_holds_only_in_its_window() {
    let budget = "disruption: {budgets: [{nodes: '0', schedule: '0 0 * * *', duration: 30m}]}";
    let run = play(CLOUD, &[pool("", budget), node("idle", "small", 2)]);
    assert_eq!(machines(&run, &["removed_s", "removed_by"]), ["1820.0 emptiness"]);
}

#[test]
fn a_balanced_pool_moves_no_pods_for_a_small_saving() {
    // A medium would do for the large, which saves a third and moves every pod.
    let types = CLOUD.replace("{name: large", "{name: medium, cpu: 4, memory: 16Gi, price: 2}, {name: large");
    for (policy, left) in [("WhenEmptyOrUnderutilized", "medium"), ("Balanced", "large")] {
        let run = play(
            &types,
            &[pool("", &format!("disruption: {{consolidationPolicy: {policy}}}")), node("old", "large", 8), web(4, "")],
        );
        assert_eq!(&run.machines.last().unwrap()["instance_type"], left);
    }
}

#[test]
fn a_dumps_claims_give_age_and_drift() {
    let claim = |created: &str, status: &str| {
        let metadata = format!(
            "c, creationTimestamp: '2025-01-01T{created}:00Z', labels: {{karpenter.sh/nodepool: p, {ZONE}: b, node.kubernetes.io/instance-type: large}}"
        );
        object("karpenter.sh/v1 NodeClaim", &metadata, &format!("spec: {{expireAfter: 1h}}, status: {{{status}}}"))
    };
    let now = pod("clock", "creationTimestamp: '2025-01-01T12:00:00Z'", "schedulingGates: [{name: wait}]", "");
    for (claim, wanted) in [
        (claim("11:10", "nodeName: old"), vec!["old 605.0 expiry", "p-1"]),
        (claim("11:59", "nodeName: old, conditions: [{type: Drifted, status: 'True'}]"), vec!["old 65.0 drift", "p-1"]),
        (claim("12:00", ""), vec!["old", "p-1"]),
    ] {
        let objects = [
            pool("", "disruption: {consolidateAfter: Never}"),
            node("old", "small", 2),
            web(1, ""),
            claim,
            now.clone(),
        ];
        assert_eq!(
            machines(&play(&format!("{CLOUD}until: 20m"), &objects), &["node", "removed_s", "removed_by"]),
            wanted
        );
    }
}

#[test]
fn a_claim_that_is_launching_holds_stock_even_past_its_end() {
    let labels = format!("{{karpenter.sh/nodepool: p, {ZONE}: b, node.kubernetes.io/instance-type: large}}");
    let claim = object("karpenter.sh/v1 NodeClaim", &format!("c, labels: {labels}"), "spec: {}");
    let objects = [pool("", "disruption: {consolidateAfter: Never}"), node("old", "small", 2), web(1, ""), claim];
    let cloud = CLOUD.replacen("cloud: {", "cloud: {stock: [{nodes: 1}], ", 1);
    let events = "events: [{at: 5m, delete: {node: old}}, {at: 6m, scale: {workload: deployment/web, replicas: 40}}]";
    // The claim's node alone then takes all the stock.
    assert_eq!(machines(&play(&format!("{cloud}until: 20m\n{events}"), &objects), &["node"]), ["old", "p-1"]);
}

#[test]
fn explain_says_why_no_node_is_launched() {
    let group = "nodeGroups: [{name: g, zones: [a], instanceType: small, autoscaling: {maxPerZone: 0}}]";
    for (fields, objects, text) in [
        (
            "",
            vec![pool("", ""), web(1, "")],
            "Karpenter can launch a node for it from the NodePool p: for this pod alone, small (on-demand).",
        ),
        ("", vec![pool("", "limits: {cpu: 1}"), web(1, "")], "NodePool p: its limits leave room for no instance type."),
        ("", vec![pool("", ""), web(1, "nodeSelector: {team: red}")], "cannot have the label team"),
        (
            "",
            vec![pool("", ""), web(1, "").replace("cpu: 1", "cpu: 9")],
            "no instance type that it may launch holds the pod",
        ),
        (group, vec![web(1, "")], "cluster-autoscaler adds no node for it. In group g (a): it is at its maximum."),
        (group, vec![web(1, "").replace("cpu: 1", "cpu: 9")], "a new node would not take it (Insufficient cpu)"),
        (&group.replace(": 0", ": 1"), vec![web(1, "")], "cluster-autoscaler can add a node for it, in group g (a)."),
    ] {
        let sandbox = Sandbox::with_objects(&format!("{CLOUD}{fields}"), &objects);
        assert_has(
            &sandbox.zonesim(&["explain", "input.yaml", "--workload", "deploy/web", "--output", "json"]).stdout,
            &[text],
        );
    }
}

#[test]
fn what_it_cannot_know_is_warned_of() {
    let requiring = |key: &str| {
        pool("", "").replace("requirements: [", &format!("requirements: [{{key: {key}, operator: In, values: [x]}}, "))
    };
    for (object, text) in [
        (requiring("eks.amazonaws.com/instance-category"), "any is taken to meet what NodePools require"),
        (requiring("kubernetes.io/arch"), "launch nothing: p"),
        (node("old", "small", 2), "lacks the NodePools of some nodes"),
        (pool("", "replicas: 3"), "static pool"),
    ] {
        assert_has(&play(CLOUD, &[object]).stderr, &[text]);
    }
}

#[test]
fn it_acts_in_the_drills_of_check() {
    let sandbox =
        Sandbox::with_objects(CLOUD, &[pool("", ""), node("m", "small", 2), node("old", "small", 2), web(4, "")]);
    let check = |enabled: &str| {
        sandbox.zonesim(&["check", "input.yaml", "--drill", "node", "--set", &format!("karpenter.enabled={enabled}")])
    };
    check("true").exits(0);
    assert_has(&check("false").exits(1).stdout, &["DEGRADED"]);
}

#[test]
fn check_blames_no_drill_for_what_is_tidied_up_after_it() {
    // The rollout's extra pod gets a node of its own, and merging that with the old one evicts the other workload.
    let fields = CLOUD.replace("price: 3,", "price: 1.5,");
    let objects = [
        pool("", "disruption: {budgets: [{nodes: 100%}]}"),
        node("old", "small", 2),
        web(1, ""),
        workload("Deployment", "other", "", ""),
    ];
    let restarted = play(&format!("{fields}events: [{{at: 1m, restart: {{workload: deploy/web}}}}]"), &objects);
    assert!(restarted.pods.iter().any(|pod| &pod["deleted_by"] == "karpenter"));
    let sandbox = Sandbox::with_objects(&fields, &objects);
    sandbox.zonesim(&["check", "input.yaml", "--drill", "rollout"]).exits(0);
}
