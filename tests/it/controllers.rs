//! The controllers' timing, their adoption of a dump's pods, and what is said when they are stuck.

use crate::objects::*;
use crate::support::{assert_has, tally};

const SLOW: &str = "kubelet: {startupTime: 10s, shutdownTime: 5s}\n";

fn restart(kind: &str) -> String {
    format!("events: [{{at: 100s, restart: {{workload: {kind}/web}}}}]")
}

fn rolling(surge: u32, unavailable: u32) -> String {
    format!("{{rollingUpdate: {{maxSurge: {surge}, maxUnavailable: {unavailable}}}}}")
}

#[test]
fn each_strategy_rolls_at_its_pace() {
    for (kind, spec, deleted, made) in [
        ("Deployment", format!("replicas: 3, strategy: {}", rolling(1, 0)), [110, 120, 130], [100, 110, 120]),
        ("Deployment", format!("replicas: 3, strategy: {}", rolling(0, 2)), [100, 100, 110], [100, 100, 110]),
        ("Deployment", "replicas: 3, minReadySeconds: 20".into(), [130, 160, 190], [100, 130, 160]),
        ("Deployment", "replicas: 3, strategy: {type: Recreate}".into(), [100; 3], [105; 3]),
        ("StatefulSet", "replicas: 3".into(), [100, 115, 130], [105, 120, 135]),
        ("DaemonSet", String::new(), [100, 115, 130], [105, 120, 135]),
        ("DaemonSet", format!("updateStrategy: {}", rolling(2, 0)), [110, 110, 120], [100, 100, 110]),
    ] {
        let run = play(&(nodes("a: 3", 8) + SLOW + &restart(kind)), &[workload(kind, "web", &spec, "")]);
        assert_eq!(times(run.of("web", "Deleted"), "ended_s"), deleted, "{kind} {spec}");
        assert_eq!(times(run.of("web", "Running"), "submitted_s"), made, "{kind} {spec}");
        assert_eq!(run.stuck(), "");
    }
}

#[test]
fn an_apply_rolls_only_if_the_template_changed_and_keeps_an_unwritten_count() {
    let uncounted = workload("Deployment", "web", "", "");
    for (applied, made) in [(uncounted.clone(), 0), (uncounted.replace("image: app", "image: new"), 4)] {
        let run = play(&format!("{}events: [{{at: 1m, apply: [{applied}]}}]", nodes("a: 1", 8)), &[web(4, "")]);
        assert_eq!([run.of("web", "Running").len(), run.of("web", "Deleted").len()], [4, made]);
    }
}

#[test]
fn a_deleted_pod_holds_its_room_until_it_is_gone() {
    for (grace, started) in [("", 115), ("terminationGracePeriodSeconds: 2", 112)] {
        let events = format!(
            "events: [{{at: 100s, delete: {{workload: deploy/web}}}}, {{at: 100s, apply: [{}]}}]",
            web(1, grace)
        );
        let run = play(&(nodes("a: 1", 1) + SLOW + &events), &[web(1, grace)]);
        assert_eq!(times(&run.pods, "running_s"), [10, started]);
    }
}

#[test]
fn a_stateful_set_starts_in_order_and_stops_in_reverse() {
    let events = "events: [{at: 100s, scale: {workload: sts/db, replicas: 1}}]";
    let run = play(
        &(nodes("a: 1", 8) + SLOW + events),
        &[workload("StatefulSet", "db", "replicas: 3, ordinals: {start: 5}", "")],
    );
    let life = |name| [run.pod(name).number("running_s"), run.pod(name).number("ended_s")];
    assert_eq!(
        ["db-5", "db-6", "db-7"].map(life),
        [[Some(10.0), None], [Some(20.0), Some(105.0)], [Some(30.0), Some(100.0)]]
    );
}

#[test]
fn a_daemon_set_follows_labels_and_ignores_cordons() {
    let events = "events: [{at: 0s, cordon: {zone: a}}, {at: 10s, label: {zone: a, set: {gpu: x}}}, \
        {at: 20s, label: {node: g-a-0, remove: [gpu]}}, {at: 30s, drain: {zone: a}}]";
    let run =
        play(&(nodes("a: 2, b: 1", 8) + events), &[workload("DaemonSet", "driver", "", "nodeSelector: {gpu: x}")]);
    let cells: Vec<String> = run.pods.iter().map(|pod| pod.cells(&["node", "phase"])).collect();
    assert_eq!(cells, ["g-a-0,Deleted", "g-a-1,Running"]);
    assert_eq!((times(&run.pods, "running_s"), times(&run.pods, "ended_s")), (vec![10, 10], vec![20]));
}

fn replica_set(hash: &str, replicas: u32, image: &str) -> String {
    let owner = "ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: u, controller: true}]";
    workload("ReplicaSet", "web", &format!("replicas: {replicas}"), "")
        .replace("name: web", &format!("name: web-{hash}, {owner}"))
        .replace("app: web", &format!("app: web, pod-template-hash: {hash}"))
        .replace("image: app", &format!("image: {image}"))
}

fn replica(hash: &str, suffix: &str) -> String {
    let labels = format!("app: web, pod-template-hash: {hash}");
    dumped(&format!("web-{hash}-{suffix}"), "g-a-0", &format!("ReplicaSet/web-{hash}"), &labels)
}

#[test]
fn a_dumps_pods_are_adopted_with_or_without_their_replica_set() {
    for set in [vec![], vec![replica_set("h", 2, "app")]] {
        let run =
            play(&(nodes("a: 1", 8) + SLOW), &[vec![replica("h", "x"), replica("h", "y"), web(3, "")], set].concat());
        assert_eq!(times(run.of("web", "Running"), "running_s"), [0, 0, 10]);
        assert!(run.pods.len() == 3 && run.pods.iter().all(|pod| pod["pod"].starts_with("web-h-")));
    }
}

#[test]
fn a_rollout_carries_on_from_where_the_dump_caught_it() {
    let born = |pod: String, day: u32| {
        pod.replacen("labels:", &format!("creationTimestamp: '2025-01-0{day}T00:00:00Z', labels:"), 1)
    };
    let old = |suffix| born(replica("old", suffix).replace("image: app", "image: before"), 1);
    for sets in [vec![], vec![replica_set("old", 2, "before"), replica_set("new", 1, "app")]] {
        let pods = vec![old("x"), born(replica("new", "z"), 2), old("y"), web(3, "")];
        let run = play(&(nodes("a: 1", 8) + SLOW), &[pods, sets].concat());
        assert_eq!(times(run.of("web", "Deleted"), "ended_s"), [10, 20]);
        assert!(run.of("web", "Running").iter().all(|pod| pod["pod"].starts_with("web-new-")));
    }
}

#[test]
fn stateful_and_daemon_sets_make_only_what_the_dump_lacks() {
    let run = play(
        &(nodes("a: 2", 8) + SLOW),
        &[
            workload("StatefulSet", "db", "replicas: 3", ""),
            dumped("db-0", "g-a-0", "StatefulSet/db", "app: db, controller-revision-hash: db-1f"),
            dumped("db-2", "g-a-0", "StatefulSet/db", "app: db, controller-revision-hash: db-1f"),
            workload("DaemonSet", "agent", "", ""),
            dumped("agent-x", "g-a-0", "DaemonSet/agent", "app: agent, controller-revision-hash: 2e"),
        ],
    );
    assert_eq!(tally(&run.pods, "phase"), [("Running", 5)]);
    assert_eq!(
        (times(run.of("db", ""), "running_s"), run.pod("db-1").number("running_s")),
        (vec![0, 0, 10], Some(10.0))
    );
    assert_eq!(tally(run.of("agent", ""), "node"), [("g-a-0", 1), ("g-a-1", 1)]);
}

#[test]
fn a_dumped_daemon_whose_node_is_missing_goes_and_holds_up_no_rollout() {
    let objects = [workload("DaemonSet", "agent", "", ""), dumped("agent-x", "gone", "DaemonSet/agent", "app: agent")];
    let run = play(&(nodes("a: 1", 8) + "events: [{at: 1m, restart: {workload: ds/agent}}]"), &objects);
    assert_eq!(
        (&run.pod("agent-x")["deleted_by"], run.of("agent", "Running").len(), &*run.stuck()),
        ("node removal", 1, "")
    );
}

#[test]
fn a_pod_whose_owner_is_missing_is_not_replaced_and_the_run_says_so() {
    let fields = nodes("a: 2", 8) + "events: [{at: 1m, drain: {node: g-a-0}}]";
    let run = play(&fields, &[replica("h", "x"), dumped("agent-x", "g-a-0", "DaemonSet/agent", "")]);
    assert_eq!([&run.pod("web-h-x")["phase"], &run.pod("agent-x")["phase"]], ["Deleted", "Running"]);
    assert_eq!(run.pods.len(), 2);
    assert_has(&run.stderr, &["warning", "web-h"]);
}

#[test]
fn finished_and_terminating_pods_of_a_dump_are_replaced() {
    let failed = replica("h", "x").replace("Running", "Failed");
    let leaving = replica("h", "y").replacen("labels:", "deletionTimestamp: '2025-01-01T00:00:00Z', labels:", 1);
    let run = play(&(nodes("a: 1", 2) + SLOW), &[web(2, ""), failed, leaving]);
    assert_eq!(times(run.of("web", "Running"), "scheduled_s"), [0, 5]);
}

#[test]
fn what_is_stuck_is_named_with_its_cause() {
    let recreate = workload("Deployment", "web", "strategy: {type: Recreate}", "");
    let forever = "events: [{at: 10s, outage: {zone: a}}";
    for (events, object, words) in [
        (restart("deploy"), web(2, ""), ["rollout of Deployment default/web can never finish", "Insufficient cpu"]),
        (
            restart("ds"),
            workload("DaemonSet", "web", &format!("updateStrategy: {}", rolling(1, 0)), &apart()),
            ["rollout of DaemonSet default/web can never finish", "anti-affinity"],
        ),
        (
            format!("{forever}, {{at: 20s, restart: {{workload: deploy/web}}}}]"),
            recreate,
            ["rollout of", "cannot terminate"],
        ),
        (
            format!("{forever}]"),
            workload("StatefulSet", "web", "", ""),
            ["recovery of StatefulSet", "web-0, which cannot terminate"],
        ),
    ] {
        assert_has(&play(&(nodes("a: 1", 2) + &events), &[object]).stuck(), &words);
    }
}

#[test]
fn a_rollout_that_the_end_of_the_run_interrupts_is_not_stuck() {
    let run = play(&(nodes("a: 1", 8) + SLOW + "until: 105s\n" + &restart("deploy")), &[web(2, "")]);
    assert_eq!((run.of("web", "Pending").len(), run.stuck().as_str()), (1, ""));
}
