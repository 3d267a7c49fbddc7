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
        (vec![web(1, "").replace("cpu: 1", "cpu: 5")], "", 0),
        (vec![web(1, "nodeSelector: {disk: ssd}")], "", 0),
        (vec![web(1, "schedulingGates: [{name: wait}]")], "", 0),
        (vec![web(1, "schedulerName: other")], "", 0),
    ] {
        let run = play(&groups(&[group("g", "a: 0", "", autoscaling)]), &objects);
        assert_eq!(
            [run.times_of("node-ordered"), run.times_of("node-added")],
            [vec![10; added], vec![70; added]],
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
    let all = "clusterAutoscaler: {expander: price}\n".to_string()
        + &groups(&[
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
        assert_eq!((tally(&run.pods, "node"), run.times_of("node-added")), (vec![(node, 2)], vec![70]));
    }
}

#[test]
fn it_grows_the_zone_that_holds_a_spread_back() {
    let fixed = "{name: big, nodesPerZone: {a: 1}, allocatable: {cpu: 64, memory: 256Gi}}".to_string();
    let run = play(&groups(&[fixed, group("g", "a: 0, b: 1", "", "")]), &[web(16, &spread(ZONE, 1, ""))]);
    assert_eq!(tally(&run.pods, "node"), [("big-a-0", 8), ("g-b-0", 4), ("g-b-1", 4)]);
}

#[test]
fn an_order_that_fails_is_placed_again_ever_later() {
    let run = play(&groups(&[group("g", "a: 0", "", "failureRate: 1")]), &[web(1, "")]);
    assert_eq!(run.times_of("node-ordered")[..3], [10, 370, 1030]);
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
    assert_eq!(run.times_of("node-added"), [0, 520]);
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
        (vec![web(4, "")], "", 1),
        (vec![web(6, "")], "", 0),
        (vec![web(2, &apart())], "", 0),
        (vec![web(2, ""), budget("web", "maxUnavailable: 0")], "", 0),
        (vec![annotated(&web(2, ""), unsafe_to_evict)], "", 0),
        (pair(""), "", 0),
    ] {
        let run = play(&groups(&[group("g", "a: 2", "", autoscaling)]), &objects);
        assert_eq!(run.times_of("node-removed"), vec![315; removed], "{objects:?}");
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
    assert_eq!(run.times_of("node-removed"), [565]);
}

#[test]
fn a_zones_last_node_goes_only_if_the_spread_honours_its_taint() {
    let fields = groups(&[group("g", "a: 1, b: 1, c: 1", "", "")]) + "kubelet: {shutdownTime: 20s}";
    for (policy, removed) in [("", 0), ("nodeTaintsPolicy: Honor", 2)] {
        let run = play(&fields, &[web(3, &spread(ZONE, 1, policy))]);
        assert_eq!((run.times_of("node-ordered"), run.times_of("node-removed").len()), (vec![], removed));
        assert_eq!((run.of("web", "Running").len(), run.end().0), (3, "settled"));
    }
}

#[test]
fn its_flags_say_what_it_orders_and_when() {
    let two = groups(&[
        group("g", "a: 0", "labels: {for: web}", "minPerZone: 0"),
        group("h", "a: 0", "labels: {for: db}", ""),
    ]);
    let pods = [web(12, "nodeSelector: {for: web}"), workload("Deployment", "db", "", "nodeSelector: {for: db}")];
    for (flags, ordered) in [
        ("expander: most-pods", vec![10, 10, 10, 20]),
        ("expander: least-nodes", vec![10, 20, 20, 20]),
        ("frequentLoopsEnabled: true", vec![10; 4]),
        ("expander: most-pods, maxNodesPerScaleup: 2", vec![10, 10, 20, 30]),
        ("expander: most-pods, maxNodesTotal: 2", vec![10, 10]),
        ("expander: most-pods, coresTotal: '0:13'", vec![10, 10, 10]),
        ("expander: most-pods, memoryTotal: '0:64'", vec![10]),
        ("enabled: false", vec![]),
    ] {
        assert_eq!(
            play(&format!("{two}clusterAutoscaler: {{{flags}}}"), &pods).times_of("node-ordered"),
            ordered,
            "{flags}"
        );
    }
}

#[test]
fn a_group_is_raised_to_its_minimum_only_with_the_flag_or_with_no_flags_at_all() {
    for (flags, added) in
        [("", 2), ("clusterAutoscaler: {}", 0), ("clusterAutoscaler: {enforceNodeGroupMinSize: true}", 2)]
    {
        let run = play(&(groups(&[group("g", "a: 0", "", "minPerZone: 2")]) + flags), &[]);
        assert_eq!(run.times_of("node-added"), vec![60; added], "{flags}");
    }
}

#[test]
fn ten_empty_nodes_go_at_once_but_one_with_pods() {
    let run = play(&groups(&[group("g", "a: 12", "", "")]), &[]);
    assert_eq!(run.times_of("node-removed"), [vec![315; 10], vec![325; 2]].concat());
    let run = play(&groups(&[group("g", "a: 4", "", "")]), &[web(4, "")]);
    assert_eq!(run.times_of("node-removed"), [315, 325, 335]);
}

#[test]
fn a_drain_that_a_budget_refuses_for_two_minutes_is_called_off() {
    let fields = groups(&[group("g", "a: 2", "", "")]) + "kubelet: {startupTime: 200s}\nuntil: 700s";
    let run = play(&fields, &[web(4, ""), budget("web", "maxUnavailable: 1")]);
    // The budget blocks the first look. The second is 5 minutes later, and the drain 5 minutes after that.
    assert_eq!((times(&run.pods, "ended_s"), run.times_of("node-removed")), (vec![615], vec![]));
    let run = play(&fields.replace("700s", "800s"), &[web(4, ""), budget("web", "maxUnavailable: 1")]);
    assert_eq!(run.summary["holds"][0]["held_s"], 120.0);
}

#[test]
fn it_halts_when_one_zone_of_two_is_lost() {
    for (nodes, added) in [(3, 3), (4, 0)] {
        let fields = groups(&[group("g", &format!("a: {nodes}, b: {nodes}"), "", "")])
            + "events: [{at: 100s, outage: {zone: a}}]";
        let run = play(&fields, &[web(8 * nodes, "")]);
        assert_eq!(run.times_of("node-ordered").len(), added);
    }
}

#[test]
fn a_dead_node_goes_after_twenty_minutes() {
    let fields = groups(&[group("g", "a: 1", "", "")]) + "events: [{at: 100s, outage: {node: g-a-0}}]";
    let run = play(&fields, &[web(4, "")]);
    assert_eq!(
        (tally(run.of("web", "Running"), "node"), run.times_of("node-removed")),
        (vec![("g-a-1", 4)], vec![1685])
    );
}

#[test]
fn a_dumps_own_autoscaler_acts_by_its_flags_and_limits() {
    let node = object(
        "Node",
        "old, labels: {eks.amazonaws.com/nodegroup: apps, topology.kubernetes.io/zone: a}",
        "status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}",
    );
    let runner = |flags: &str| {
        let container = format!("image: 'example.com/cluster-autoscaler:v1', command: [run, {flags}]");
        workload("Deployment", "scaler", "", "").replace("image: app", &container)
    };
    let status = object(
        "ConfigMap",
        "cluster-autoscaler-status, namespace: kube-system",
        "data: {status: \"nodeGroups:\\n- name: eks-apps-1f2e\\n  health: {minSize: 1, maxSize: 2}\"}",
    );
    for (objects, ordered) in [
        (vec![], vec![]),
        (vec![runner("'--nodes=1:3:eks-apps-1f2e'")], vec![10, 10]),
        (vec![runner("--scan-interval=1m"), status], vec![60]),
    ] {
        let run = play("", &[objects, vec![node.clone(), web(30, "")]].concat());
        assert_eq!(run.times_of("node-ordered"), ordered);
    }
}
