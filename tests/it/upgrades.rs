//! Rolling upgrades, and timings by workload.

use serde_json::json;

use crate::objects::*;
use crate::support::{Run, Sandbox, assert_has, tally};

/// Six nodes, each of which takes a minute to replace.
fn upgrade(settings: &str, more: &str, objects: &[String]) -> Run {
    let event = format!("{{at: 1m, upgrade: {{nodeGroup: g, {settings}}}}}");
    play(&format!("{}cloud: {{provisionTime: 1m}}\nevents: [{event}, {more}]", nodes("a: 3, b: 3", 8)), objects)
}

#[test]
fn an_upgrade_takes_as_long_as_its_waves() {
    for (settings, seconds, most_nodes) in [
        ("", 360.0, 7),
        ("maxSurge: 4", 120.0, 10),
        ("maxSurge: 20%", 180.0, 8),
        ("maxSurge: 0, maxUnavailable: 2", 180.0, 6),
        ("maxSurge: 0, maxUnavailable: 1%", 360.0, 6),
        ("maxSurge: 1, maxUnavailable: 2", 120.0, 7),
    ] {
        let run = upgrade(settings, "", &[web(6, "")]);
        assert_eq!((&run.summary["upgrade_s"], run.stuck()), (&json!(seconds), String::new()), "{settings}");
        assert!(run.summary["nodes"]["peak"].as_u64().unwrap() <= most_nodes, "{settings}");
        assert!(run.of("web", "Running").iter().all(|pod| pod.number("submitted_s") >= Some(60.0)), "{settings}");
        assert_eq!(run.of("web", "Running").len(), 6);
    }
}

#[test]
fn a_budget_holds_an_upgrade_until_the_drain_times_out() {
    let objects = [web(1, ""), budget("tight", "minAvailable: 1")];
    let blocked = upgrade("", "", &objects);
    assert_eq!(blocked.summary["upgrade_s"], json!(null));
    assert_has(&blocked.stuck(), &["The upgrade of node group g can never finish", "default/tight"]);

    let forced = upgrade("maxSurge: 6, drainTimeout: 62s", "", &objects);
    assert_eq!(tally(forced.of("web", "Deleted"), "deleted_by"), [("drain-timeout", 1)]);
    assert_eq!(forced.summary["upgrade_s"], json!(122.0));
    assert_has(&forced.summary["warnings"].to_string(), &["default/tight", "[drain-timeout]"]);
}

#[test]
fn an_upgrade_gets_past_dead_nodes_removed_nodes_and_pods_that_come_back() {
    for (more, spec) in [
        ("{at: 0s, outage: {node: g-a-1}}", ""),
        ("{at: 70s, delete: {zone: b}}", ""),
        ("", "tolerations: [{operator: Exists}]"),
    ] {
        let run = upgrade("", more, &[web(12, spec)]);
        assert!(run.summary["upgrade_s"].is_number() && run.stuck().is_empty(), "{more} {spec}");
        assert_eq!(run.of("web", "Running").len(), 12);
    }
}

#[test]
fn a_new_node_is_a_copy_without_what_befell_the_old() {
    let node = "{apiVersion: v1, kind: Node, metadata: {name: old, labels: {disk: ssd, kubernetes.io/hostname: old}}, \
                spec: {taints: [{key: own, effect: NoSchedule}]}, status: {allocatable: {cpu: 8, memory: 8Gi, pods: 9}}}";
    let events = "events: [{at: 1s, cordon: {node: old}}, {at: 1m, upgrade: {selector: {}}}]";
    let objects = [node.into(), web(1, "nodeSelector: {disk: ssd}, tolerations: [{key: own}]"), pod("p", "", "", "")];
    let run = play(events, &objects);
    assert_eq!(tally(run.of("web", "Running"), "node"), [("old-new", 1)]);
    assert_has(&run.pod("p")["reason"], &["0/1 nodes", "untolerated taint"]);
}

#[test]
fn the_first_timing_that_matches_counts_and_then_the_kubelets() {
    for (timings, running, replaced) in [
        ("{workload: deploy/web, startupTime: 40s}, {workload: '*/*/*', startupTime: 1s}", 40, 140),
        ("{workload: '*/deployment/*', shutdownTime: 5s}, {workload: deploy/web, startupTime: 1s}", 7, 112),
    ] {
        let events = "events: [{at: 100s, restart: {workload: '*/*'}}]";
        let fields = format!("{}kubelet: {{startupTime: 7s}}\ntimings: [{timings}]\n{events}", nodes("a: 1", 8));
        let recreated = web(1, "").replacen("spec: {", "spec: {strategy: {type: Recreate}, ", 1);
        assert_eq!(times(&play(&fields, &[recreated]).pods, "running_s"), [running, replaced], "{timings}");
    }
}

#[test]
fn mistakes_are_refused() {
    for (fields, words) in [
        ("timings: [{workload: 'shop/*/*', startupTime: 1s}]", "shop/*/*"),
        ("events: [{at: 1s, restart: {workload: '*/sts/*'}}]", "no workload matches"),
        ("events: [{at: 1s, upgrade: {nodeGroup: g, maxSurge: 0}}]", "cannot be 0"),
        ("events: [{at: 1s, upgrade: {nodeGroup: h}}]", "node group"),
    ] {
        let sandbox = Sandbox::with_scenario(&format!("{}manifests: [{}]\n{fields}", nodes("a: 1", 8), web(1, "")));
        sandbox.zonesim(&["run", "input.yaml"]).refuses(&[words]);
    }
}
