//! A run with no `until` ends, but not while it still gets somewhere.

use crate::objects::{cron_job, nodes, play, web, workload};
use crate::support::{assert_has, tally};

const IGNORE_ERRORS: &str = "podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}";

#[test]
fn what_goes_round_in_circles_is_cut_off_and_named() {
    let restarting = workload("Job", "import", "backoffLimit: 2147483647", "").replace("Never", "OnFailure");
    for job in [
        workload("Job", "import", IGNORE_ERRORS, ""),
        workload("Job", "import", "backoffLimit: 999999", ""),
        restarting,
    ] {
        let run = play(&(nodes("a: 1", 8) + "jobs: [{lifetime: 1m, failureRate: 1}]"), &[job]);
        assert_eq!(run.end(), ("cut_off", 3600.0));
        assert_has(&run.stderr, &["made and lost again and again: pods of Job default/import"]);
    }
}

#[test]
fn a_pod_that_is_evicted_as_it_is_made_is_a_loop_too() {
    let group = "nodeGroups: [{name: g, zones: [a], taints: [{key: k, effect: NoExecute}]}]";
    for kind in ["Deployment", "StatefulSet"] {
        let run = play(group, &[workload(kind, "web", "", "nodeName: g-a-0")]);
        assert_eq!((run.end(), run.pods.len()), (("cut_off", 3600.0), 16 + 3600));
        assert_has(&run.stderr, &["assumed to take 1s"]);
    }
}

#[test]
fn a_schedule_is_endless_unless_it_can_never_fire() {
    for (schedule, end) in [("* * * * *", ("cut_off", 3600.0)), ("0 0 30 2 *", ("settled", 0.0))] {
        let run = play(
            &(nodes("a: 1", 8) + "jobs: [{lifetime: 5m}]"),
            &[cron_job("tick", &format!("schedule: '{schedule}'"), "")],
        );
        assert_eq!(run.end(), end);
    }
}

#[test]
fn bad_luck_is_no_loop() {
    let job = workload("Job", "import", &format!("completions: 5, {IGNORE_ERRORS}"), "");
    let run = play(&(nodes("a: 1", 8) + "jobs: [{lifetime: 1h, failureRate: 0.9}]"), &[job]);
    assert_eq!((run.of("import", "Succeeded").len(), run.end().0), (5, "settled"));
}

#[test]
fn a_slow_scale_down_is_no_loop() {
    let group =
        "{name: g, nodesPerZone: {a: 40}, allocatable: {cpu: 100, memory: 999Gi}, autoscaling: {scaleDownAfter: 1m}}";
    let objects = [web(40, ""), crate::objects::budget("one", "maxUnavailable: 1")];
    let roomy = "{name: roomy, nodesPerZone: {a: 0}, allocatable: {cpu: 9999, memory: 99Ti}}";
    let events = "events: [{at: 1s, cordon: {zone: a}}, {at: 1s, scale: {nodeGroup: roomy, nodesPerZone: 1}}]";
    let run = play(&format!("nodeGroups: [{group}, {roomy}]\nkubelet: {{startupTime: 10m}}\n{events}"), &objects);
    assert_eq!((tally(run.of("web", "Running"), "node"), run.end().0), (vec![("roomy-a-0", 40)], "settled"));
}
