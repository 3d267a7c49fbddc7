//! The cluster autoscaler: what it orders, and what it dares to remove.

use crate::objects::*;
use crate::support::tally;

/// Nodes of four cpus that take a minute to come, and go after five.
fn group(name: &str, per_zone: &str, more: &str, autoscaling: &str) -> String {
    format!(
        "{{name: {name}, nodesPerZone: {{{per_zone}}}, allocatable: {{cpu: 4, memory: 64Gi}}, \
         autoscaling: {{provisionTime: 1m, scaleDownAfter: 5m, {autoscaling}}}, {more}}}"
    )
}

fn groups(groups: &[String]) -> String {
    format!("nodeGroups: [{}]\n", groups.join(", "))
}

#[test]
fn it_orders_the_fewest_nodes_that_place_the_pods_and_orders_them_once() {
    let daemon = workload("DaemonSet", "agent", "", "");
    for (objects, autoscaling, added) in [
        (vec![web(8, "")], "", 2),
        (vec![web(9, "")], "", 3),
        (vec![web(7, ""), daemon], "", 3),
        (vec![web(3, &apart())], "", 3),
        (vec![web(8, &spread(HOST, 1, ""))], "", 2),
        (vec![web(3, &spread(HOST, 1, "minDomains: 3"))], "", 3),
        (vec![web(99, "")], "maxPerZone: 4", 4),
        (vec![], "minPerZone: 2", 2),
        (vec![web(1, "").replace("cpu: 1", "cpu: 5")], "", 0),
        (vec![web(1, "nodeSelector: {disk: ssd}")], "", 0),
        (vec![web(1, "schedulingGates: [{name: wait}]")], "", 0),
        (vec![web(1, "schedulerName: other")], "", 0),
    ] {
        let run = play(&groups(&[group("g", "a: 0", "", autoscaling)]), &objects);
        assert_eq!(
            [run.times_of("node-ordered"), run.times_of("node-added")],
            [vec![0; added], vec![60; added]],
            "{objects:?}"
        );
        assert_eq!(run.end().0, "settled");
    }
}

#[test]
fn it_acts_at_the_next_scan() {
    let events = "events: [{at: 31s, scale: {workload: deploy/web, replicas: 1}}]";
    let run = play(&(groups(&[group("g", "a: 0", "", "scanInterval: 30s")]) + events), &[web(0, "")]);
    assert_eq!(times(&run.pods, "running_s"), [120]);
}

#[test]
fn it_grows_the_group_and_zone_that_the_pod_can_use() {
    let all = groups(&[
        group("tainted", "a: 0, b: 0", "taints: [{key: k, effect: NoSchedule}], hourlyCost: 1", ""),
        group("ssd", "a: 0, b: 0", "labels: {disk: ssd}, hourlyCost: 3", ""),
        group("plain", "a: 0, b: 0", "hourlyCost: 2", ""),
    ]);
    for (spec, node) in [
        (format!("nodeSelector: {{{ZONE}: b}}"), "plain-b-0"),
        (format!("nodeSelector: {{{ZONE}: a, disk: ssd}}"), "ssd-a-0"),
        (format!("nodeSelector: {{{ZONE}: b}}, tolerations: [{{operator: Exists}}]"), "tainted-b-0"),
    ] {
        let run = play(&all, &[web(2, &spec)]);
        assert_eq!((tally(&run.pods, "node"), run.times_of("node-added")), (vec![(node, 2)], vec![60]));
    }
}

#[test]
fn it_grows_the_zone_that_holds_a_spread_back() {
    let fixed = "{name: big, nodesPerZone: {a: 1}, allocatable: {cpu: 64, memory: 256Gi}}".to_string();
    let run = play(&groups(&[fixed, group("g", "a: 0, b: 1", "", "")]), &[web(16, &spread(ZONE, 1, ""))]);
    assert_eq!(tally(&run.pods, "node"), [("big-a-0", 8), ("g-b-0", 4), ("g-b-1", 4)]);
}

#[test]
fn an_order_that_fails_is_placed_again() {
    let run = play(&groups(&[group("g", "a: 0", "", "failureRate: 1")]), &[web(1, "")]);
    assert_eq!(run.times_of("node-ordered")[..3], [0, 60, 120]);
    assert_eq!((run.times_of("node-added"), run.end()), (vec![], ("cut_off", 3600.0)));
    let instant = groups(&[group("g", "a: 0", "", "failureRate: 1")]).replace("provisionTime: 1m", "provisionTime: 0s");
    assert_eq!(play(&instant, &[web(1, "")]).end(), ("cut_off", 3600.0));
}

#[test]
fn a_group_that_keeps_failing_gives_way_to_another() {
    let both =
        groups(&[group("spot", "a: 0", "hourlyCost: 1", "failureRate: 1"), group("sure", "a: 0", "hourlyCost: 2", "")]);
    assert_eq!(tally(&play(&both, &[web(1, "")]).pods, "node"), [("sure-a-0", 1)]);
}

#[test]
fn it_replaces_a_lost_zone_in_another() {
    let fields = groups(&[group("g", "a: 1, b: 0", "", "")]) + "events: [{at: 100s, outage: {zone: a}}]";
    let run = play(&fields, &[web(4, "")]);
    assert_eq!(tally(run.of("web", "Running"), "node"), [("g-b-0", 4)]);
    assert_eq!(run.times_of("node-added"), [0, 510]);
}

#[test]
fn it_removes_a_node_only_if_that_is_safe() {
    // On two nodes, so that each is a quarter requested.
    let pair =
        |metadata: &str| ["g-a-0", "g-a-1"].map(|node| pod(node, metadata, &format!("nodeName: {node}"), "")).to_vec();
    let unsafe_to_evict = "cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'";
    for (objects, autoscaling, removed) in [
        (vec![], "", 2),
        (vec![], "minPerZone: 1", 1),
        (vec![workload("DaemonSet", "agent", "", "")], "", 2),
        (vec![web(2, "")], "", 1),
        (vec![web(2, ""), budget("web", "maxUnavailable: 1")], "", 1),
        (pair("annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}"), "minPerZone: 1", 1),
        (vec![web(4, "")], "", 0),
        (vec![web(2, &apart())], "", 0),
        (vec![web(2, ""), budget("web", "maxUnavailable: 0")], "", 0),
        (vec![annotated(&web(2, ""), unsafe_to_evict)], "", 0),
        (pair(""), "", 0),
    ] {
        let run = play(&groups(&[group("g", "a: 2", "", autoscaling)]), &objects);
        assert_eq!(run.times_of("node-removed"), vec![300; removed], "{objects:?}");
        assert_eq!((run.end().0, &run.summary["pods"]["pending"]), ("settled", &0.into()));
    }
}

#[test]
fn it_keeps_the_node_that_a_volume_needs() {
    let spec = "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}]";
    let run = play(&groups(&[group("g", "a: 1, b: 1", "", "")]), &[workload("StatefulSet", "db", spec, "")]);
    assert_eq!((tally(&run.pods, "zone"), run.times_of("node-removed")), (vec![("a", 1), ("b", 1)], vec![]));
}

#[test]
fn a_busy_spell_restarts_a_nodes_idle_time() {
    let events = "events: [{at: 200s, scale: {workload: deploy/web, replicas: 3}}, {at: 250s, scale: {workload: deploy/web, replicas: 0}}]";
    let run = play(&(groups(&[group("g", "a: 1", "", "")]) + events), &[web(0, "")]);
    assert_eq!(run.times_of("node-removed"), [550]);
}

#[test]
fn a_node_that_is_being_removed_is_not_replaced() {
    // While its pod shuts down, the cordoned node holds the spread's minimum, and the replacement waits.
    let fields = groups(&[group("g", "a: 1, b: 1, c: 1", "", "")]) + "kubelet: {shutdownTime: 20s}";
    let run = play(&fields, &[web(3, &spread(ZONE, 1, ""))]);
    assert_eq!((run.times_of("node-ordered"), run.end().0), (vec![], "settled"));
    assert!(!run.times_of("node-removed").is_empty());
    assert_eq!(run.of("web", "Running").len(), 3);
}
