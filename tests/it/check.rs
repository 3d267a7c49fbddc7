//! `zonesim check`: what the drills find, and that each fix and each replay command does what it says.

use serde_json::{Value, json};

use crate::json_objects::{object, with};
use crate::objects::{HOST, ZONE, apart, budget, dumped, hpa, nodes, pod, spread, web, workload};
use crate::support::{Sandbox, assert_has};

const WEB: &str = "default/deployment/web";

fn cluster(per_zone: &str, cpus: u32, objects: &[String]) -> Sandbox {
    Sandbox::with_objects(&nodes(per_zone, cpus), objects)
}

fn roomy(objects: &[String]) -> Sandbox {
    cluster("a: 2, b: 2, c: 2", 8, objects)
}

#[track_caller]
fn findings(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    let done = sandbox.zonesim(&[&["check", "input.yaml", "--output", "json"], flags].concat());
    let mut printed: Value = serde_json::from_str(&done.stdout).expect(&done.stderr);
    serde_json::from_value(printed["findings"].take()).unwrap()
}

/// `drill severity`, each once.
fn outline(findings: &[Value]) -> String {
    let text = |own: &Value| format!("{} {}", own["drill"].as_str().unwrap(), own["severity"].as_str().unwrap());
    Vec::from_iter(findings.iter().map(text).collect::<std::collections::BTreeSet<_>>()).join(", ")
}

fn honoured(key: &str) -> String {
    spread(key, 1, "nodeTaintsPolicy: Honor, matchLabelKeys: [pod-template-hash]")
}

#[test]
fn a_sound_workload_has_no_finding() {
    let sandbox = roomy(&[web(6, &honoured(ZONE)), budget("web", "maxUnavailable: 1")]);
    let done = sandbox.zonesim(&["check", "input.yaml"]).exits(0);
    // At rest, 3 zones, 6 nodes lost and drained, a rollout and a pool.
    assert_has(&done.stdout, &["18 drills on 3 seeds", "No finding in 1 workload."]);
}

#[test]
fn each_fault_is_found_with_its_cause_and_its_smallest_fix() {
    let recreate = workload("Deployment", "web", "replicas: 3, strategy: {type: Recreate}", &honoured(ZONE));
    let (pinned, keyed) = (format!("nodeSelector: {{{ZONE}: a}}"), "matchLabelKeys: [pod-template-hash]");
    let cases = [
        (vec![web(1, "")], "zone", "down", "its only pod is in zone", json!("run 2 replicas, spread over zones")),
        (vec![web(2, &pinned)], "zone", "down", "no node in service matches its selector", Value::Null),
        (vec![recreate], "rollout", "down", "Recreate", json!("roll out with maxSurge: 1 and maxUnavailable: 0")),
        (
            vec![web(3, &honoured(ZONE)), budget("web", "minAvailable: 3")],
            "drain",
            "blocked",
            "budget",
            json!("give the budget web maxUnavailable: 1"),
        ),
        (
            vec![web(6, &spread(ZONE, 1, keyed))],
            "zone",
            "degraded",
            "still counts the nodes that are out of use",
            json!("set nodeTaintsPolicy: Honor"),
        ),
        (
            vec![web(6, &spread(ZONE, 1, "nodeTaintsPolicy: Honor"))],
            "rollout",
            "skewed",
            "counts old pods",
            json!("set matchLabelKeys: [pod-template-hash]"),
        ),
    ];
    for (objects, drill, severity, cause, fix) in cases {
        let found = findings(&roomy(&objects), &["--drill", drill, "--seeds", "6"]);
        assert_eq!(outline(&found), format!("{drill} {severity}"), "{objects:?}");
        assert_has(found[0]["cause"].as_str().unwrap(), &[cause]);
        assert_eq!((&found[0]["workload"], &found[0]["fix"]["summary"]), (&json!(WEB), &fix));
    }
}

#[test]
fn downtime_is_what_kubernetes_waits_and_the_start_of_a_pod() {
    let sandbox = roomy(&[web(1, "")]);
    for (drill, startup, seconds) in [("node", "10s", 360.0), ("drain", "10s", 10.0), ("drain", "45s", 45.0)] {
        let timing = format!("timings=[{{workload: deployment/web, startupTime: {startup}}}]");
        let worst = &findings(&sandbox, &["--drill", drill, "--set", &timing])[0];
        let figures = ["wanted", "fewest_serving", "seconds_down", "recovers"].map(|key| &worst[key]);
        assert_eq!(json!(figures), json!([1, 0, seconds, true]), "{drill}");
    }
}

#[test]
fn a_want_of_capacity_is_told_in_nodes() {
    let found = findings(&cluster("a: 1, b: 1, c: 1", 4, &[web(12, "")]), &["--drill", "zone"]);
    assert_eq!((outline(&found).as_str(), &found[0]["fix"]), ("zone degraded", &Value::Null));
    assert_has(found[0]["cause"].as_str().unwrap(), &["enough cpu", "1 more node like"]);
}

#[test]
fn what_is_wrong_at_rest_is_found_once() {
    let found = findings(&roomy(&[web(2, "nodeSelector: {disk: none}")]), &[]);
    assert_eq!((outline(&found).as_str(), found.len(), &found[0]["recovers"]), ("rest down", 1, &json!(false)));
}

#[test]
fn a_bare_pod_that_a_budget_guards_blocks_its_drain() {
    let objects = [pod("lone", "labels: {app: web}", "", ""), budget("web", "minAvailable: 1")];
    let found = findings(&roomy(&objects), &["--drill", "drain"]);
    assert_eq!((outline(&found).as_str(), &found[0]["workload"]), ("drain blocked", &json!("default/pod/lone")));
}

/// The operations that fixes use.
fn apply(object: &mut Value, operation: &Value) {
    let (parent, last) = operation["path"].as_str().unwrap().rsplit_once('/').unwrap();
    let value = operation["value"].clone();
    match (operation["op"].as_str().unwrap(), object.pointer_mut(parent).expect(parent)) {
        ("add", Value::Array(items)) if last == "-" => items.push(value),
        ("add", Value::Object(fields)) => _ = fields.insert(last.into(), value),
        ("remove", Value::Object(fields)) => _ = fields.remove(last).expect(last),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_patch_applies_to_the_manifest_and_mends_it() {
    let (selector, labels) = (json!({"matchLabels": {"app": "web"}}), json!({"labels": {"app": "web"}}));
    let deployment = |replicas: u32, pod: Value| {
        let pod = with(json!({"containers": [{"name": "c", "image": "app"}]}), pod);
        let spec = json!({"replicas": replicas, "selector": selector, "template": {"metadata": labels, "spec": pod}});
        object("apps/v1 Deployment", "web", json!({"spec": spec}))
    };
    let tight = json!({"spec": {"minAvailable": "100%", "selector": selector}});
    let tight = object("policy/v1 PodDisruptionBudget", "web", tight);
    let zonal =
        json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
    let cases = [
        ("zone", vec![deployment(1, json!({}))]),
        ("zone", vec![deployment(6, json!({"topologySpreadConstraints": [zonal]}))]),
        ("drain", vec![deployment(3, json!({})), tight]),
    ];
    for (drill, mut objects) in cases {
        let check = |objects: &[Value]| {
            findings(&roomy(&objects.iter().map(Value::to_string).collect::<Vec<_>>()), &["--drill", drill])
        };
        for patch in check(&objects)[0]["fix"]["patches"].as_array().unwrap() {
            let object = objects.iter_mut().find(|own| own["kind"] == patch["kind"]).unwrap();
            patch["patch"].as_array().unwrap().iter().for_each(|operation| apply(object, operation));
        }
        assert_eq!(outline(&check(&objects)), "", "{objects:?}");
    }
}

#[test]
fn a_fix_says_what_it_costs() {
    let found = findings(&roomy(&[web(1, "")]), &["--drill", "zone"]);
    assert_eq!(found[0]["fix"]["cost"], "1 more pod: 1 cpu, 2Gi memory");
}

#[test]
fn a_fix_that_takes_room_from_another_workload_is_not_given() {
    let class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}";
    let objects = [class.into(), web(1, "priorityClassName: high"), workload("Deployment", "other", "replicas: 2", "")];
    let fixes_with = |cpus| {
        let found = findings(&cluster("a: 1, b: 1", cpus, &objects), &["--drill", "zone"]);
        found.iter().filter(|own| own["workload"] == WEB).map(|own| own["fix"].is_object()).max()
    };
    assert_eq!([fixes_with(3), fixes_with(4)], [Some(false), Some(true)]);
}

#[test]
fn a_rollout_that_has_ended_is_not_blocked_by_a_later_outage() {
    let sandbox = cluster("a: 1, b: 1", 3, &[web(4, "")]);
    let found =
        findings(&sandbox, &["--drill", "zone", "--set", "events=[{at: 1m, restart: {workload: deployment/web}}]"]);
    assert_eq!(outline(&found), "zone degraded");
}

#[test]
fn every_replay_command_shows_its_finding() {
    let sandbox = cluster("a: 1, b: 1", 8, &[workload("Deployment", "web", "strategy: {type: Recreate}", "")]);
    std::fs::rename(sandbox.path("input.yaml"), sandbox.path("it's $mine.yaml")).unwrap();
    sandbox.zonesim(&["check", "it's $mine.yaml", "--out", "found"]).exits(1);
    let found: Vec<Value> = serde_json::from_value(sandbox.json("found/check.json")["findings"].take()).unwrap();
    assert_eq!(outline(&found), "drain down, node down, rollout down, upgrade down, zone down");
    for finding in found {
        let words = shlex::split(finding["replay"].as_str().unwrap()).unwrap();
        let run = sandbox.run(&words[2..].iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(run.figures("web")["seconds_down"].as_f64(), finding["seconds_down"].as_f64(), "{finding}");
    }
}

#[test]
fn results_are_the_same_on_any_threads_and_replay() {
    let sandbox = roomy(&[web(6, &spread(HOST, 1, "")), workload("StatefulSet", "db", "replicas: 1", "")]);
    for threads in ["1", "3"] {
        sandbox.zonesim(&["check", "input.yaml", "--threads", threads, "--out", threads]).exits(1);
    }
    assert_eq!(sandbox.files("1"), sandbox.files("3"));
    sandbox.zonesim(&["replay", "1"]).exits(0);
}

#[test]
fn the_exit_status_follows_fail_on() {
    let sandbox = roomy(&[web(6, &spread(ZONE, 1, ""))]);
    for (severity, status) in [("skewed", 1), ("degraded", 1), ("blocked", 0), ("down", 0)] {
        sandbox.zonesim(&["check", "input.yaml", "--drill", "zone", "--fail-on", severity]).exits(status);
    }
}

#[test]
fn a_change_answers_only_for_what_it_makes_worse() {
    let sandbox = roomy(&[web(6, &honoured(ZONE)), workload("Deployment", "lone", "replicas: 1", "")]);
    let cases = [
        (web(9, &honoured(ZONE)), ""),
        (budget("web", "maxUnavailable: 0"), "drain blocked, upgrade blocked"),
        (web(6, &format!("{}, nodeSelector: {{disk: none}}", honoured(ZONE))), "change blocked"),
    ];
    for (change, expected) in cases {
        sandbox.write("change.yaml", &change);
        let found = findings(&sandbox, &["--change", "change.yaml", "--drill", "drain,upgrade,rollout"]);
        assert!(found.iter().all(|own| own["workload"] == WEB), "{found:?}");
        assert_eq!(outline(&found), expected, "{change}");
    }
    let done = sandbox.zonesim_with_stdin(&["check", "input.yaml", "--change", "-"], web(9, &honoured(ZONE)));
    assert_has(&done.exits(0).stdout, &["The change brings no new finding in 2 workloads."]);
}

#[test]
fn like_findings_are_one_entry_and_the_worst_comes_first() {
    let mut objects = vec![web(6, &apart())];
    objects.extend((0..20).map(|number| workload("Deployment", &format!("lone-{number}"), "replicas: 1", "")));
    let screen = roomy(&objects).zonesim(&["check", "input.yaml", "--drill", "zone", "--fixes", "2"]).exits(1).stdout;
    let words = ["20 can go down", "it has only one pod", "any of 3 zones is lost (4 of 6 left)", "raise --fixes"];
    assert_has(&screen, &words);
    assert_eq!(screen.matches("Why").count(), 2, "{screen}");
    assert!(screen.find("only one pod") < screen.find("anti-affinity"), "{screen}");
}

#[test]
fn names_stay_text_in_markdown_and_in_the_report() {
    let sandbox = roomy(&[web(1, "")]);
    let flags = ["--set", "name='<img src=x> [a](b) @all'", "--output", "markdown", "--out", "out"];
    let comment = sandbox.zonesim(&[&["check", "input.yaml"], &flags[..]].concat()).exits(1).stdout;
    let prose: String = comment.split("```").step_by(2).collect();
    assert!(prose.contains("img src") && !prose.contains(" <img") && !prose.contains("[a](b)"), "{comment}");
    assert_has(&comment, &["kubectl -n default patch deployment web --type json -p"]);
    assert!(!sandbox.read("out/report.html").contains("<img"));
}

#[test]
fn bad_usage_is_refused() {
    let sandbox = roomy(&[web(1, "")]);
    let cases: [(&[&str], &str); 5] = [
        (&["input.yaml", "--drill", "flood"], "flood"),
        (&["input.yaml", "--drill", "change"], "needs --change"),
        (&["input.yaml", "--seeds", "0"], "1..=100"),
        (&["input.yaml", "--change", "missing.yaml"], "missing.yaml"),
        (&["-", "--change", "-"], "only once"),
    ];
    for (flags, message) in cases {
        sandbox.zonesim(&[&["check"], flags].concat()).refuses(&[message]);
    }
}

#[test]
fn a_pod_starts_as_fast_as_its_dumped_likes_that_never_restarted() {
    let db_pod = |seconds: u32, restarts: u32| {
        let since = |kind, at: u32| {
            format!("{{type: {kind}, status: 'True', lastTransitionTime: '2025-01-01T00:00:{at:02}Z'}}")
        };
        let (scheduled, ready) = (since("PodScheduled", 0), since("Ready", seconds));
        let containers = format!("containerStatuses: [{{name: main, restartCount: {restarts}}}]");
        let status = format!("phase: Running, conditions: [{scheduled}, {ready}], {containers}");
        dumped("db-0", "g-a-0", "StatefulSet/db", "app: db").replace("phase: Running", &status)
    };
    for (seconds, restarts, down) in [(42, 0, 42.0), (42, 1, 10.0), (0, 0, 10.0)] {
        let sandbox = roomy(&[workload("StatefulSet", "db", "replicas: 1", ""), db_pod(seconds, restarts)]);
        assert_eq!(findings(&sandbox, &["--drill", "drain"])[0]["seconds_down"], down, "{seconds} {restarts}");
    }
}

#[test]
fn a_surge_finds_a_maximum_that_does_not_fit_whatever_the_demand() {
    for demand in ["", "demand: [{workload: deploy/web, cpu: 2}]"] {
        for (most, wanted) in [(48, ""), (49, "surge degraded")] {
            let sandbox = Sandbox::with_objects(&(nodes("a: 3, b: 3", 8) + demand), &[web(4, ""), hpa(4, most, "")]);
            assert_eq!(outline(&findings(&sandbox, &["--drill", "surge"])), wanted, "{demand}");
        }
    }
}

#[test]
fn a_fix_for_a_workload_with_an_hpa_raises_its_minimum() {
    let found = findings(&roomy(&[workload("Deployment", "web", "", ""), hpa(1, 5, "")]), &["--drill", "zone"]);
    assert_eq!(found[0]["fix"]["summary"], "raise its HPA's minReplicas to 2, spread over zones");
    let patch = json!([{"op": "add", "path": "/spec/minReplicas", "value": 2}]);
    assert_eq!(
        (&found[0]["fix"]["patches"][0]["kind"], &found[0]["fix"]["patches"][0]["patch"]),
        (&json!("HorizontalPodAutoscaler"), &patch)
    );
}

#[test]
fn an_hpa_acts_during_a_drill() {
    // It keeps to its target by the count of pods that exist, so it keeps the one that a rollout adds.
    let queue = "type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 1}}";
    let by_queue = hpa(1, 17, "")
        .replace("type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}", queue);
    let rolling =
        workload("Deployment", "web", "replicas: 16, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 4}}", "");
    for (objects, wanted) in [(vec![rolling.clone()], ""), (vec![rolling, by_queue], "rollout blocked")] {
        assert_eq!(outline(&findings(&cluster("a: 2", 8, &objects), &["--drill", "rollout"])), wanted);
    }
}

#[test]
fn a_maximum_that_stands_for_none_gets_no_surge_and_such_a_minimum_is_refused() {
    let most = i32::MAX as u32;
    let done = roomy(&[web(4, ""), hpa(4, most, "")]).zonesim(&["check", "input.yaml", "--drill", "surge"]).exits(0);
    assert_has(&done.stderr, &["no surge is played", "horizontalpodautoscaler/web [hpa]"]);
    roomy(&[web(4, ""), hpa(most, most, "")]).zonesim(&["check", "input.yaml"]).refuses(&["limits.livePods"]);
}
