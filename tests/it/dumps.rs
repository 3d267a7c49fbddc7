//! A dump is taken at its word. More of this is in `tests/cases/dumps`.

use crate::objects::{budget, dumped, nodes, play, times, web};
use crate::support::{assert_has, tally};

fn operated(name: &str, kind: &str) -> String {
    dumped(name, "g-a-0", &format!("{kind}/db"), "app: web").replace("apps/v1", "example.com/v1")
}

#[test]
fn an_operators_pod_is_copied_once_it_is_gone() {
    let fields = nodes("a: 1, b: 1", 8) + "kubelet: {shutdownTime: 20s}\nevents: [{at: 1m, drain: {zone: a}}]";
    for (kind, copied_at) in [("Cluster", 80), ("StatefulSet", 80), ("CloneSet", 60)] {
        let run = play(&fields, &[operated("db-1", kind)]);
        assert_eq!(run.pod("db-1").cells(&["kind", "workload", "zone", "phase"]), format!("{kind},db,b,Running"));
        assert_eq!(times(&run.pods, "submitted_s"), [0, copied_at]);
        assert_has(&run.report, &[&format!("The controller of a {kind} is assumed")]);
    }
}

#[test]
fn a_budget_by_share_needs_an_owner_that_can_be_scaled() {
    let fields = nodes("a: 1, b: 1", 8) + "events: [{at: 1m, drain: {zone: a}}]";
    for (kind, zone) in [("CloneSet", "b"), ("StrimziPodSet", "a")] {
        let run = play(&fields, &[operated("db-1", kind), operated("db-2", kind), budget("one", "maxUnavailable: 1")]);
        assert_eq!(
            (tally(run.of("db", "Running"), "zone"), run.stuck().contains(kind)),
            (vec![(zone, 2)], zone == "a")
        );
    }
}

#[test]
fn a_crash_that_all_of_a_revision_has_outlasts_its_pods() {
    let crash = "phase: Running, containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}}]";
    let pod = dumped("web-abc-x", "g-a-0", "ReplicaSet/web-abc", "app: web, pod-template-hash: abc")
        .replace("phase: Running", crash);
    let mended = format!("apply: [{}]", web(1, "").replace("image: app", "image: app2"));
    for (event, reason) in [("delete: {pod: web-abc-x}", "CrashLoopBackOff"), (&mended, "")] {
        let run = play(&format!("{}events: [{{at: 1m, {event}}}]", nodes("a: 1", 8)), &[web(1, ""), pod.clone()]);
        assert_eq!((run.pods.len(), tally(run.of("web", "Running"), "reason")), (2, vec![(reason, 1)]));
    }
}
