//! Arrivals and traces, the scheduler's pace, and how runs end.

use crate::objects::*;
use crate::support::{Run, Sandbox, assert_has, run, tally};

const TEMPLATE: &str = "template: {spec: {containers: [{name: c, image: app, resources: {requests: {cpu: 1}}}]}}";

fn stream(name: &str, fields: &str) -> String {
    format!("{{name: {name}, {TEMPLATE}, {fields}}}")
}

fn arrivals(fields: &str) -> String {
    format!("{}arrivals: [{}]\n", nodes("a: 1", 100), stream("s", fields))
}

fn submitted(run: &Run) -> Vec<f64> {
    let mut times: Vec<f64> = run.of("s", "").iter().filter_map(|pod| pod.number("submitted_s")).collect();
    times.sort_by(f64::total_cmp);
    times
}

#[test]
fn rates_are_counted_from_the_start_and_repeat() {
    let fields = "start: 100s, stop: 500s, repeatEvery: 200s, lifetime: 1s, rates: [{at: 50s, rate: 10/s}, {at: 150s, rate: 0/s}]";
    let all = submitted(&play(&arrivals(fields), &[]));
    let between = |from, to| all.iter().filter(|&&at| from <= at && at <= to).count();
    assert_eq!(between(150.0, 250.0) + between(350.0, 450.0), all.len());
    // Four standard deviations either side of 1,000.
    assert!([between(150.0, 250.0), between(350.0, 450.0)].iter().all(|count| (874..=1126).contains(count)));
}

#[test]
fn a_streams_luck_depends_on_nothing_but_the_seed_and_its_name() {
    let own = "rate: 1/s, count: 20, lifetime: {exponential: {mean: 5s}}";
    let lives = |run: Run| run.of("s", "").iter().map(|pod| pod.cells(&["submitted_s", "ended_s"])).collect::<Vec<_>>();
    let alone = lives(play(&arrivals(own), &[]));
    let crowded = format!("{}arrivals: [{}, {}]", nodes("a: 3, b: 1", 100), stream("other", own), stream("s", own));
    assert_eq!(lives(run(&scenario(&crowded, &[web(5, "")]), &["--spread", "strict"])), alone);
    assert_ne!(lives(run(&scenario(&arrivals(own), &[]), &["--seed", "1"])), alone);
    assert_eq!(alone.len(), 20);
}

#[test]
fn traces_are_read_from_files_by_their_own_column_names() {
    let fields = arrivals("start: 10s, lifetime: 7s, trace: {file: pods.csv, columns: {arrival: t, duration: took}}")
        + "replicaTraces: [{workload: deploy/web, start: 100s, file: counts.csv, columns: {replicas: web}}]";
    let sandbox = Sandbox::with_objects(&fields, &[web(1, "")]);
    sandbox.write("pods.csv", "t,took,cpu\n5,,\n0,60,90\n1,3,20\n");
    sandbox.write("counts.csv", "time,web\n0,3\n20,2\n");
    let run = sandbox.run(&["input.yaml"]);
    assert_eq!([times(run.of("s", ""), "running_s"), times(run.of("s", ""), "ended_s")], [[10, 15, 70], [22, 70, 73]]);
    assert_eq!(
        (times(run.of("web", ""), "submitted_s"), times(run.of("web", ""), "ended_s")),
        (vec![0, 100, 100], vec![120])
    );
}

#[test]
fn placing_a_pod_takes_a_cycle_and_failing_to_takes_none() {
    let huge = pod("huge", "", "", "").replace("cpu: 1", "cpu: 99");
    let run = play(&(nodes("a: 1", 8) + "scheduler: {cycleTime: 2s}"), &[huge, web(3, "")]);
    assert_eq!(times(&run.pods, "scheduled_s"), [2, 4, 6]);
}

#[test]
fn a_note_says_when_an_instant_binds_more_than_a_thousand_pods() {
    let notes = [1000, 1001].map(|pods| play(&nodes("a: 40", 32), &[web(pods, "")]).stderr.contains("cycleTime"));
    assert_eq!(notes, [false, true]);
}

#[test]
fn waiting_pods_go_by_priority_then_age() {
    let class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9, preemptionPolicy: Never}";
    let events = format!(
        "events: [{{at: 1s, apply: [{}]}}, {{at: 2s, apply: [{}]}}, {{at: 3s, scale: {{nodeGroup: g, nodesPerZone: 2}}}}]",
        pod("younger", "", "", ""),
        pod("urgent", "", "priorityClassName: high", "")
    );
    let run = play(&(nodes("a: 0", 1) + &events), &[class.to_string(), pod("older", "", "", "")]);
    assert_eq!(["urgent", "older", "younger"].map(|name| &run.pod(name)["phase"]), ["Running", "Running", "Pending"]);
}

#[test]
fn scripted_events_of_an_instant_all_come_before_the_controllers() {
    let events = "events: [{at: 0s, scale: {workload: deploy/web, replicas: 50}}, \
        {at: 0s, scale: {workload: deploy/web, replicas: 2}}, {at: 0s, cordon: {zone: a}}]";
    assert_eq!(tally(&play(&(nodes("a: 1, b: 1", 8) + events), &[web(9, "")]).pods, "zone"), [("b", 2)]);
}

#[test]
fn a_run_ends_at_until_or_when_settled_or_an_hour_after_its_last_event() {
    let event = "events: [{at: 10m, cordon: {zone: a}}]";
    for (fields, end) in [
        (arrivals("trace: {rows: [{arrival: 5h, duration: 1h}]}"), ("settled", 21_600.0)),
        (arrivals("rate: 1/m") + "until: 90s", ("until", 90.0)),
        (nodes("a: 1", 1) + "until: 2h", ("until", 7200.0)),
        (nodes("a: 1", 1) + event, ("settled", 600.0)),
        (arrivals("rate: 1/m, lifetime: 9h"), ("cut_off", 3600.0)),
        (arrivals("rate: 1/m") + event, ("cut_off", 4200.0)),
        ("elastic: {failureRate: 1}".to_string(), ("cut_off", 3600.0)),
        ("elastic: {stock: 0, onFailure: replace}".to_string(), ("cut_off", 3600.0)),
        ("elastic: {creationTime: 3h}".to_string(), ("settled", 10_800.0)),
    ] {
        let run = play(&fields, &[web(1, "")]);
        assert_eq!(run.end(), end, "{fields}");
        assert_has(&run.stderr, if end.0 == "cut_off" { &["`until`"] } else { &[] });
    }
}

#[test]
fn limits_are_refused_with_the_way_out() {
    let endless = arrivals("rate: 10/s") + "until: 1h\n";
    for (fields, words) in [
        (endless.clone() + "limits: {pods: 50}", ["limit", "limits.pods"]),
        (endless.clone() + "limits: {livePods: 50}", ["limit", "limits.livePods"]),
        (endless + "limits: {events: 50}", ["limit", "limits.events"]),
        (
            "nodeGroups: [{name: g, autoscaling: {}, allocatable: {cpu: 1}}]\nlimits: {nodes: 3}".to_string(),
            ["limit", "limits.nodes"],
        ),
    ] {
        let sandbox = Sandbox::with_objects(&fields, &[web(5, "")]);
        sandbox.zonesim(&["run", "input.yaml", "--out", "out"]).refuses(&words);
        assert!(!sandbox.path("out/summary.json").exists());
    }
}

#[test]
fn a_loop_that_takes_no_time_is_named_and_stopped_early() {
    // Well below what an instant may take when it gets somewhere.
    let limits = "limits: {events: 500000}\n";
    let elastic = |more: &str| format!("elastic: {{creationTime: 0s, retryDelay: 0s, {more}}}");
    let job = workload("Job", "import", "", "").replace("Never", "OnFailure");
    for (fields, object, words) in [
        (elastic("failureRate: 1"), web(5, ""), ["Deployment default/web", "try again", "`elastic.retryDelay`"]),
        (
            elastic("stock: 0, onFailure: replace"),
            web(5, ""),
            ["Deployment default/web", "replaced", "Give `elastic.creationTime` a"],
        ),
        (
            "jobs: [{lifetime: 0s, failureRate: 1}]".into(),
            job,
            ["Job default/import", "restarted", "`lifetime` under `jobs`"],
        ),
    ] {
        let sandbox = Sandbox::with_objects(&format!("{limits}{fields}"), &[object]);
        sandbox.zonesim(&["run", "input.yaml"]).refuses(&words);
    }
    // Twice as many failures as those, but with successes among them.
    assert_eq!(play(&elastic("failureRate: 0.999"), &[web(200, "")]).of("web", "Running").len(), 200);
}
