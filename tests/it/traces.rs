//! Pod traces and node tables, as they are published.

use crate::devices::BARE;
use crate::support::{Sandbox, assert_has};

const NODES: &str = "\
sn,cpu_milli,memory_mib,gpu,model
small,8000,16384,1,T4
large,32000,65536,2,V100
plain,64000,65536,0,
";
const PODS: &str = "\
job,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,created,deleted
first,1000,1024,1,400,T4,BE,0,100
second,1000,1024,2,1000,P100|V100,BE,10,
third,40000,1024,0,0,,7,20,25
fourth,1000,1024,1,700,T4,LS,30,90
";

fn published() -> Sandbox {
    let sandbox = Sandbox::with_scenario(&format!(
        "devices: [{{resource: x.io/gpu, size: 1000}}]
manifests:
  - nodeTable:
      file: nodes.csv
      columns: {{name: sn, resources: {{x.io/gpu: gpu}}, labels: {{model: model}}}}
      units: {{resources: {{x.io/gpu: k}}}}
arrivals:
  - name: job
    template: {BARE}
    trace:
      file: pods.csv
      priorities: {{BE: -1, LS: 100}}
      columns:
        {{arrival: created, end: deleted, name: job, priority: qos, nodeSelector: {{model: gpu_spec}},
         resources: {{x.io/gpu: [num_gpu, gpu_milli]}}}}
"
    ));
    sandbox.write("nodes.csv", NODES);
    sandbox.write("pods.csv", PODS);
    sandbox
}

#[test]
fn every_column_counts_and_the_results_replay_without_the_files() {
    let sandbox = published();
    let run = sandbox.run(&["input.yaml", "--deny-warnings"]);
    let columns = ["pod", "node", "requested.x.io/gpu", "submitted_s", "ended_s", "deleted_by"];
    assert_eq!(
        Vec::from_iter(run.pods.iter().map(|pod| pod.cells(&columns))),
        [
            "third,plain,0,20.0,25.0,",
            "first,small,400,0.0,30.0,preemption",
            "fourth,small,700,30.0,90.0,",
            "second,large,2000,10.0,,"
        ]
    );
    assert_eq!(
        run.machines[1].cells(&["node", "allocatable_millicores", "allocatable_bytes"]),
        "large,32000,68719476736"
    );

    sandbox.write("fewer.csv", NODES.replace("large,32000,65536,2", "large,32000,65536,1"));
    let vary = "manifests.0.nodeTable.file=nodes.csv,fewer.csv";
    sandbox.zonesim(&["sweep", "input.yaml", "--vary", vary, "--seeds", "1", "--out", "sweep"]).exits(0);
    assert_eq!(Vec::from_iter(sandbox.table("sweep/runs.csv").iter().map(|run| &run["pods.pending"])), ["0", "1"]);
    ["nodes.csv", "fewer.csv", "pods.csv"]
        .into_iter()
        .for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
    ["out", "sweep"].into_iter().for_each(|folder| drop(sandbox.zonesim(&["replay", folder]).exits(0)));
}

#[test]
fn rows_with_no_times_come_at_a_pace() {
    let sandbox = published();
    sandbox.write("pods.csv", "cpu,share\n1,0.25\n2,1\n");
    let trace = "arrivals.job.trace={file: pods.csv, every: 2s, columns: {resources: {x.io/gpu: share}}}";
    sandbox.zonesim(&["run", "input.yaml", "--set", trace]).refuses(&[
        "pods.csv:2",
        "no whole amount",
        "units.resources",
    ]);
    let run = sandbox.run(&["input.yaml", "--set", trace, "--set", "arrivals.job.trace.units.resources={x.io/gpu: k}"]);
    let columns = ["submitted_s", "requested_millicores", "requested.x.io/gpu"];
    assert_eq!(Vec::from_iter(run.pods.iter().map(|pod| pod.cells(&columns))), ["0.0,1000,250", "2.0,2000,1000"]);
}

#[test]
fn an_end_may_be_a_date_and_an_event_may_name_a_traced_pod() {
    let sandbox = published();
    sandbox.write("pods.csv", "name,arrival,stop\na,2025-01-31 23:59:00,2025-02-01 00:01:00\nb,2025-02-01 00:00:00,\n");
    let trace = "arrivals.job.trace={file: pods.csv, columns: {name: name, end: stop}}";
    let run = sandbox.run(&["input.yaml", "--set", trace, "--set", "events=[{at: 5m, delete: {pod: b}}]"]);
    assert_eq!(Vec::from_iter(run.pods.iter().map(|pod| pod.cells(&["pod", "ended_s"]))), ["a,120.0", "b,300.0"]);
}

#[test]
fn a_bad_cell_is_refused_with_its_line() {
    for (file, from, to, words) in [
        ("pods.csv", "BE,0,100", "BE,200,100", ["pods.csv:2", "before the row's arrival"]),
        ("pods.csv", ",7,", ",high,", ["pods.csv:4", "`priorities`"]),
        ("pods.csv", "P100|V100", "P100|V 100", ["pods.csv:3", "gpu_spec"]),
        ("pods.csv", "fourth", "fo\u{1b}rth", ["pods.csv:5", "control character"]),
        ("pods.csv", "fourth", "Total", ["pods.csv:5", "sum up the others"]),
        ("nodes.csv", "plain,", "small,", ["nodes.csv:4", "twice"]),
        ("nodes.csv", "large,32000", "large,", ["nodes.csv:3", "the cell is blank"]),
        ("nodes.csv", "large,", "Large_1,", ["nodes.csv:3", "Large_1"]),
    ] {
        let sandbox = published();
        sandbox.write(file, sandbox.read(file).replace(from, to));
        sandbox.zonesim(&["run", "input.yaml"]).refuses(&words);
    }
}

#[test]
fn a_gpu_is_never_taken_for_a_cpu_or_left_out_in_silence() {
    let sandbox = published();
    let refusal =
        sandbox.zonesim(&["run", "input.yaml", "--set", "arrivals.job.trace.columns.gpu=num_gpu"]).exits(2).stderr;
    assert!(refusal.contains("resources") && !refusal.contains("did you mean"), "{refusal}");
    let unread = ["--set", "manifests.0.nodeTable={file: nodes.csv, columns: {name: sn}}"];
    assert_has(&sandbox.run(&[&["input.yaml"][..], &unread].concat()).stderr, &["`gpu` [trace-column]"]);
}
