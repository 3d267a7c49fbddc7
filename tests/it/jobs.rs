//! Jobs and CronJobs.

use crate::objects::{cron_job, dumped, nodes, play, times, with_status, workload};
use crate::support::{assert_has, tally};

const INDEXED: &str = "completionMode: Indexed, completions: 4";

fn lifetime(span: &str, failure_rate: u32) -> String {
    format!("{}jobs: [{{lifetime: {span}, failureRate: {failure_rate}}}]\n", nodes("a: 1", 8))
}

#[test]
fn jobs_end_by_completions_failures_or_deadline() {
    for (spec, failure_rate, phases, end) in [
        ("parallelism: 2, completions: 5", 0, vec![("Succeeded", 5)], 180.0),
        ("parallelism: 3", 0, vec![("Succeeded", 3)], 60.0),
        ("backoffLimit: 2", 1, vec![("Failed", 3)], 210.0),
        ("completions: 9, activeDeadlineSeconds: 150", 0, vec![("Deleted", 1), ("Succeeded", 2)], 150.0),
        ("completions: 2, activeDeadlineSeconds: 999", 0, vec![("Succeeded", 2)], 120.0),
        ("suspend: true", 0, vec![], 0.0),
    ] {
        let fields = format!("{}jobs: [{{lifetime: 1m, failureRate: {failure_rate}}}]", nodes("a: 1", 8));
        let run = play(&fields, &[workload("Job", "import", spec, "")]);
        assert_eq!((tally(&run.pods, "phase"), run.end()), (phases, ("settled", end)), "{spec}");
    }
}

#[test]
fn an_eviction_counts_against_a_jobs_backoff_limit() {
    let fields = nodes("a: 1, b: 1", 1) + "jobs: [{lifetime: 1m}]\nevents: [{at: 30s, drain: {zone: a}}]";
    let run = play(&fields, &[workload("Job", "import", "parallelism: 2, completions: 2, backoffLimit: 0", "")]);
    assert_eq!(tally(&run.pods, "deleted_by"), [("drain", 1), ("job ended", 1)]);
    assert_has(&run.stderr, &["Job default/import failed at 30s", "backoffLimit"]);
}

#[test]
fn a_pod_that_restarts_on_failure_keeps_its_node_and_counts_its_restarts() {
    let job = workload("Job", "import", "backoffLimit: 3", "").replace("Never", "OnFailure");
    let run = play(&(nodes("a: 1", 8) + "jobs: [{lifetime: 1m, failureRate: 1}]"), &[job]);
    assert_eq!(
        (run.times_of("restarted"), tally(&run.pods, "deleted_by")),
        (vec![60, 120, 180], vec![("job ended", 1)])
    );
    assert_has(&run.stderr, &["failed at 3m", "restarted 3 time(s)"]);
}

#[test]
fn a_dumped_job_keeps_its_failures_so_far() {
    let job =
        workload("Job", "import", "backoffLimit: 3", "").replacen("kind: Job", "status: {failed: 2}, kind: Job", 1);
    let run = play(&(nodes("a: 1", 8) + "jobs: [{lifetime: 1m, failureRate: 1}]"), &[job]);
    assert_eq!(tally(&run.pods, "phase"), [("Failed", 2)]);
}

#[test]
fn failures_hold_up_the_next_pod_as_the_policies_say() {
    let on_exit = |action: &str, codes: &str| {
        format!("podFailurePolicy: {{rules: [{{action: {action}, onExitCodes: {{{codes}}}}}]}}")
    };
    for (spec, starts, cause) in [
        ("backoffLimit: 8".to_string(), vec![0, 11, 32, 73, 154, 315, 636, 1237, 1838], "backoffLimit is 8"),
        (on_exit("FailJob", "operator: NotIn, values: [137]"), vec![0], "FailJob"),
        (on_exit("FailJob", "operator: In, values: [42]") + ", backoffLimit: 1", vec![0, 11], "backoffLimit is 1"),
        (format!("{INDEXED}, backoffLimitPerIndex: 1"), vec![0, 11, 12, 23, 24, 35, 36, 47], "4 of its indexes failed"),
        (format!("{INDEXED}, backoffLimitPerIndex: 0, maxFailedIndexes: 1"), vec![0, 1], "maxFailedIndexes is 1"),
        (
            format!("{INDEXED}, backoffLimitPerIndex: 5, {}", on_exit("FailIndex", "operator: In, values: [1]")),
            vec![0, 1, 2, 3],
            "indexes failed",
        ),
    ] {
        let run = play(&lifetime("1s", 1), &[workload("Job", "import", &spec, "")]);
        assert_eq!(times(&run.pods, "submitted_s"), starts, "{spec}");
        assert_has(&run.stderr, &[cause]);
    }
}

#[test]
fn a_dumped_indexed_job_runs_only_the_indexes_that_are_left() {
    let running = dumped("import-2-x7k2p", "g-a-0", "Job/import", "app: import");
    for (spec, status, made) in [
        ("", "succeeded: 1, completedIndexes: '0'", 2),
        ("backoffLimitPerIndex: 0", "completedIndexes: '0-1', failedIndexes: '3'", 0),
        ("successPolicy: {rules: [{succeededIndexes: '0,2'}]}", "completedIndexes: '0'", 0),
        ("successPolicy: {rules: [{succeededCount: 3}]}", "completedIndexes: '3'", 1),
    ] {
        let job = with_status(&workload("Job", "import", &format!("{INDEXED}, {spec}"), ""), status);
        let run = play(&lifetime("1m", 0), &[job, running.clone()]);
        assert_eq!(tally(&run.pods, "phase"), [("Succeeded", 1 + made)], "{spec}");
    }
}

#[test]
fn a_cron_job_follows_its_schedule_and_concurrency_policy() {
    for (spec, starts, replaced) in [
        ("", vec![600, 1200, 1800, 2400], 0),
        ("concurrencyPolicy: Forbid", vec![600, 1500, 2400], 0),
        ("concurrencyPolicy: Forbid, startingDeadlineSeconds: 60", vec![600, 1800], 0),
        ("concurrencyPolicy: Replace", vec![600, 1200, 1800, 2400], 3),
        ("timeZone: Asia/Kathmandu", vec![300, 900, 1500, 2100], 0),
        ("suspend: true", vec![], 0),
    ] {
        let run = play(
            &(lifetime("15m", 0) + "until: 41m"),
            &[cron_job("tick", &format!("schedule: '*/10 * * * *', {spec}"), "")],
        );
        assert_eq!((times(&run.pods, "submitted_s"), run.of("tick", "Deleted").len()), (starts, replaced), "{spec}");
        assert!(run.pods.iter().all(|pod| &pod["kind"] == "CronJob"));
    }
}

#[test]
fn a_dumped_cron_job_carries_on_from_its_last_job() {
    let cron = cron_job("tick", "schedule: '@hourly', concurrencyPolicy: Forbid", "");
    let owner = "name: tick-1, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: tick, controller: true}]";
    let objects = [
        with_status(&cron, "lastScheduleTime: '2025-03-01T10:00:00Z'"),
        with_status(
            &workload("Job", "tick-1", "", "").replace("name: tick-1", owner),
            "startTime: '2025-03-01T10:20:00Z'",
        ),
        dumped("tick-1-abcde", "g-a-0", "Job/tick-1", "app: tick-1"),
    ];
    for (fields, starts) in [
        ("jobs: [{name: tick, lifetime: 5m}]", [0, 2400]),
        ("jobs: [{name: tick, lifetime: 5m}, {name: tick-1, lifetime: 45m}]", [0, 2700]),
        ("events: [{at: 50m, delete: {workload: job/tick-1}}]", [0, 3000]),
    ] {
        let run = play(&format!("{}until: 1h\n{fields}", nodes("a: 1", 8)), &objects);
        assert_eq!(times(run.of("tick", ""), "submitted_s"), starts, "{fields}");
    }
}

#[test]
fn finished_pods_count_against_a_quota_until_their_job_goes() {
    let quota = crate::objects::object("ResourceQuota", "few", "spec: {hard: {count/pods: 2}}");
    for (spec, job, made) in
        [("", "", 2), ("successfulJobsHistoryLimit: 1", "", 6), ("", "ttlSecondsAfterFinished: 30", 6)]
    {
        let cron = cron_job("tick", &format!("schedule: '*/10 * * * *', {spec}"), job);
        assert_eq!(play(&(lifetime("1m", 0) + "until: 65m"), &[quota.clone(), cron]).pods.len(), made, "{spec}{job}");
    }
}
