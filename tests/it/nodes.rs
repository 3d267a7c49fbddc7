//! Taints, drains, outages and zonal volumes.

use crate::objects::*;
use crate::support::{assert_has, tally};

const TAINT: &str = "{at: 100s, taint: {zone: a, add: [{key: k, effect: NoExecute}]}}";

fn tolerating(seconds: &str) -> String {
    format!("tolerations: [{{key: k, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}]")
}

#[test]
fn a_no_execute_taint_evicts_when_the_toleration_ends() {
    let lifted = format!("{TAINT}, {{at: 120s, taint: {{zone: a, remove: [k]}}}}");
    for (events, spec, ended) in [
        (TAINT.to_string(), String::new(), vec![100]),
        (TAINT.to_string(), tolerating("30"), vec![130]),
        (TAINT.to_string(), tolerating("-1"), vec![100]),
        (TAINT.to_string(), tolerating("null"), vec![]),
        (TAINT.replace("NoExecute", "NoSchedule"), String::new(), vec![]),
        (format!("{TAINT}, {}", TAINT.replace("100s", "110s")), tolerating("30"), vec![130]),
        (lifted.clone(), tolerating("30"), vec![]),
        (format!("{lifted}, {}", TAINT.replace("100s", "125s")), tolerating("30"), vec![155]),
    ] {
        let objects = [pod("p", "labels: {app: web}", &spec, ""), budget("all", "minAvailable: 1")];
        let run = play(&format!("{}events: [{events}]", nodes("a: 1", 8)), &objects);
        assert_eq!(times(&run.pods, "ended_s"), ended, "{events} {spec}");
    }
}

#[test]
fn a_pod_that_is_evicted_and_placed_again_for_ever_does_not_keep_the_run_going() {
    let fields = format!("{}limits: {{events: 100000}}\nevents: [{TAINT}]", nodes("a: 1", 8));
    let run = play(&fields, &[web(1, &tolerating("1000"))]);
    assert_eq!(times(&run.pods, "ended_s")[..3], [1100, 2100, 3100]);
    assert_eq!(run.end().0, "cut_off");
}

/// Four pods on zone a, which is drained at 100s. Zone b has room by then.
fn drain(budgets: &[String], more_events: &str) -> crate::support::Run {
    let events = "{at: 50s, scale: {nodeGroup: g, nodesPerZone: 1}}, {at: 100s, drain: {zone: a}}";
    let fields = format!("{}kubelet: {{startupTime: 12s}}\nevents: [{events}, {more_events}]", nodes("a: 1, b: 0", 8));
    play(&fields, &[budgets, &[web(4, "")]].concat())
}

#[test]
fn a_drain_tries_again_every_five_seconds() {
    for (limit, evicted) in [
        ("maxUnavailable: 1", [100, 115, 130, 145]),
        ("minAvailable: 2", [100, 100, 115, 115]),
        ("maxUnavailable: 30%", [100, 100, 115, 115]),
        ("minAvailable: 60%", [100, 115, 130, 145]),
        ("minAvailable: 0", [100; 4]),
    ] {
        assert_eq!(times(&drain(&[budget("web", limit)], "").pods, "ended_s"), evicted, "{limit}");
    }
}

#[test]
fn a_blocked_drain_names_its_budget_and_goes_on_once_that_allows() {
    let strict = [budget("tight", "minAvailable: 4")];
    assert_has(
        &drain(&strict, "").stuck(),
        &["drain of zone a can never finish", "4 pod", "default/tight", "4 healthy, 4 needed"],
    );
    let doubled = [budget("one", "maxUnavailable: 2"), budget("two", "maxUnavailable: 2")];
    assert_has(&drain(&doubled, "").stuck(), &["more than one disruption budget"]);

    let scaled = drain(&strict, "{at: 200s, scale: {workload: deploy/web, replicas: 6}}");
    assert_eq!(times(&scaled.pods, "ended_s"), [215, 215, 230, 230]);
    let loosened = drain(&strict, &format!("{{at: 201s, apply: [{}]}}", budget("tight", "minAvailable: 0")));
    assert_eq!(times(&loosened.pods, "ended_s"), [205; 4]);
    let called_off = drain(&strict, "{at: 201s, uncordon: {zone: a}}");
    assert_eq!((called_off.stuck().as_str(), called_off.pods.len()), ("", 4));
}

#[test]
fn a_group_loses_its_highest_nodes_and_their_pods_at_once() {
    let fields =
        nodes("a: 3", 1) + "kubelet: {shutdownTime: 9s}\nevents: [{at: 1m, scale: {nodeGroup: g, nodesPerZone: 1}}]";
    let run = play(&fields, &[web(3, "")]);
    assert_eq!(tally(run.of("web", "Deleted"), "node"), [("g-a-1", 1), ("g-a-2", 1)]);
    assert_eq!((run.times_of("gone"), run.of("web", "Pending").len()), (vec![60, 60], 2));
}

fn outages(spans: &[(u32, u32)]) -> String {
    let event = |(from, to): &(u32, u32)| format!("{{at: {from}s, outage: {{zone: a, for: {}s}}}}", to - from);
    spans.iter().map(event).collect::<Vec<_>>().join(", ")
}

#[test]
fn outages_that_overlap_count_as_one() {
    // When the node is tainted and untainted, when the pod is evicted, and when a pod runs.
    for (spans, changed, evicted, running) in [
        (vec![(100, 140)], vec![], vec![], vec![0, 140]),
        (vec![(100, 400)], vec![150, 400], vec![], vec![0, 400]),
        (vec![(100, 900)], vec![150, 900], vec![450], vec![0, 900]),
        (vec![(100, 900), (200, 300)], vec![150, 900], vec![450], vec![0, 900]),
        (vec![(100, 300), (290, 900)], vec![150, 900], vec![450], vec![0, 900]),
        (vec![(100, 140), (130, 170)], vec![150, 170], vec![], vec![0, 170]),
        (vec![(100, 110), (120, 200)], vec![170, 200], vec![], vec![0, 110, 200]),
        (vec![(100, 300), (310, 600)], vec![150, 300, 360, 600], vec![], vec![0, 300, 600]),
    ] {
        let run = play(&format!("{}events: [{}]", nodes("a: 1", 8), outages(&spans)), &[web(1, "")]);
        assert_eq!(run.end(), ("settled", f64::from(*running.last().unwrap())), "{spans:?}");
        let seen = ["node-changed", "deleted", "running"].map(|event| run.times_of(event));
        assert_eq!(seen, [changed, evicted, running], "{spans:?}");
    }
}

#[test]
fn evictions_can_be_paced_zone_by_zone_and_a_note_says_when_that_would_matter() {
    for (per_zone, outage, evicted, is_noted) in [
        ("a: 3", "zone: a", vec![450; 3], false),
        ("a: 7", "zone: a", vec![450; 7], true),
        ("a: 7", "zone: a, evictionInterval: 0s", vec![450; 7], false),
        ("a: 2, b: 3", "selector: {}, evictionInterval: 10s", vec![450, 450, 460, 460, 470], false),
        ("a: 3", "zone: a, evictionInterval: 10s, for: 365s", vec![450, 460], false),
        ("a: 3", "zone: a, evictionInterval: 1h, for: 6m", vec![450], false),
    ] {
        let run = play(&format!("{}events: [{{at: 100s, outage: {{{outage}}}}}]", nodes(per_zone, 1)), &[web(7, "")]);
        assert_eq!(times(&run.pods, "ended_s"), evicted, "{outage}");
        assert_eq!(run.stderr.contains("the last of 7 would lose its pods 1m later"), is_noted, "{}", run.stderr);
        assert!(run.end().1 <= 470.0, "{outage}");
    }
}

#[test]
fn a_pod_can_be_bound_to_a_dead_node_until_that_is_noticed() {
    for (scaled_at, scheduled) in [(149, 149), (151, 200)] {
        let events =
            format!("{}, {{at: {scaled_at}s, scale: {{workload: deploy/web, replicas: 1}}}}", outages(&[(100, 200)]));
        let run = play(&format!("{}events: [{events}]", nodes("a: 1", 8)), &[web(0, "")]);
        assert_eq!([run.times_of("scheduled"), run.times_of("running")], [[scheduled], [200]]);
    }
}

#[test]
fn nodes_come_and_go_during_an_outage() {
    let events = "{at: 200s, delete: {node: g-a-0}}, {at: 210s, scale: {nodeGroup: g, nodesPerZone: 2}}";
    let run = play(&format!("{}events: [{}, {events}]", nodes("a: 1", 8), outages(&[(100, 300)])), &[web(1, "")]);
    assert_eq!([run.times_of("deleted"), run.times_of("scheduled")], [vec![200], vec![0, 300]]);
    assert_eq!(times(&run.nodes, "nodes_down"), [0, 0, 0, 1, 2]);
}

#[test]
fn a_stateful_set_waits_for_its_dead_node_and_a_daemon_stays() {
    let objects = [workload("StatefulSet", "db", "", ""), workload("DaemonSet", "agent", "", "")];
    let events = "{at: 50s, scale: {nodeGroup: g, nodesPerZone: 1}}";
    let run = play(&format!("{}events: [{events}, {}]", nodes("a: 1, b: 0", 8), outages(&[(100, 900)])), &objects);
    assert_eq!((times(run.of("db", ""), "ended_s"), times(run.of("db", ""), "submitted_s")), (vec![450], vec![0, 900]));
    assert_eq!(tally(run.of("agent", ""), "phase"), [("Running", 2)]);
}

#[test]
fn a_node_that_a_dump_shows_as_silent_is_down_until_it_is_applied_otherwise() {
    let node = |ready: &str| {
        format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: lost, labels: {{{ZONE}: b}}}}, status: \
         {{allocatable: {{cpu: 8, memory: 8Gi, pods: 9}}, conditions: [{{type: Ready, status: '{ready}'}}]}}}}"
        )
    };
    let objects = [node("Unknown"), web(1, ""), dumped("web-abc-x", "lost", "ReplicaSet/web-abc", "app: web")];
    let run = play(&nodes("a: 1", 8), &objects);
    assert_eq!(run.pod("web-abc-x").cells(&["running_s", "ended_s", "deleted_by"]), "0.0,300.0,taint");
    assert_eq!(run.figures("web")["scale_up_s"]["to_100"], 300.0);
    assert_has(&run.stderr, &["taken to be in an outage: lost"]);

    let run = play(&format!("{}events: [{{at: 1m, apply: [{}]}}]", nodes("a: 1", 8), node("True")), &objects);
    assert_eq!((tally(&run.pods, "phase"), run.times_of("node-up")), (vec![("Running", 1)], vec![60]));
}

#[test]
fn a_bound_volume_holds_its_pod() {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk}}";
    let volume = format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: disk}}, spec: {{nodeAffinity: {{required: \
         {{nodeSelectorTerms: [{{matchExpressions: [{{key: {ZONE}, operator: In, values: [b]}}]}}]}}}}}}}}"
    );
    let user = web(3, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]");
    let run = play(&nodes("a: 1, b: 1", 2), &[user, claim.to_string(), volume]);
    assert_eq!(tally(&run.pods, "zone"), [("", 1), ("b", 2)]);
    assert_has(&run.of("web", "Pending")[0]["reason"], &["1 node(s) didn't match PersistentVolume's node affinity"]);
}

#[test]
fn a_claim_outlives_its_pod_unless_the_policy_deletes_it() {
    let scale = |replicas: u32| format!("scale: {{workload: sts/db, replicas: {replicas}}}");
    for (policy, is_deleted, zone) in [
        ("whenScaled: Retain", false, ""),
        ("whenScaled: Delete", false, "b"),
        ("whenDeleted: Delete", false, ""),
        ("whenDeleted: Delete", true, "b"),
        ("whenScaled: Delete", true, ""),
    ] {
        let spec = format!(
            "volumeClaimTemplates: [{{metadata: {{name: data}}}}], persistentVolumeClaimRetentionPolicy: {{{policy}}}"
        );
        let set = workload("StatefulSet", "db", &spec, "");
        let (stop, start) = if is_deleted {
            ("delete: {workload: sts/db}".into(), format!("apply: [{set}]"))
        } else {
            (scale(0), scale(1))
        };
        let swap = "scale: {nodeGroup: g, nodesPerZone: {a: 0, b: 1}}";
        let events = format!("events: [{{at: 1m, {stop}}}, {{at: 2m, {swap}}}, {{at: 3m, {start}}}]");
        let run = play(&(nodes("a: 1, b: 0", 8) + &events), &[set]);
        assert_eq!(&run.pod("db-0")["zone"], zone, "{policy}, {stop}");
    }
}
