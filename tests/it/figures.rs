//! The figures that rank policies: use of each resource, stranded capacity, nodes in use, and the warm-up.

use serde_json::json;

use crate::devices::{BARE, on_one_node, shares};
use crate::support::{Sandbox, assert_has, run_scenario};

/// 600 from 0 to 100, from 1 to 101, and from 100 to 200. The third waits from 2, while 800 are free.
fn three_shares() -> String {
    on_one_node(2000, &shares(&[600, 600, 600]))
}

#[test]
fn each_resource_has_its_use_and_its_stranded_part() {
    let run = run_scenario(&three_shares(), &[]);
    let wanted = json!({"use": {"mean": 0.45, "peak": 0.6, "final": 0.0}, "stranded": {"mean": 0.196, "final": 0.0}});
    assert_eq!(run.summary["resources"]["x.io/gpu"], wanted);
    assert_eq!(run.summary["resources"]["pods"]["use"]["peak"], 2.0 / 110.0);
    assert_eq!(run.summary["resources"]["cpu"]["stranded"]["mean"], 0.49);
    assert_eq!(run.summary["resources"]["ephemeral-storage"]["stranded"]["mean"], 0.0);
    assert_eq!(run.summary["nodes_in_use"], json!({"mean": 1.0, "peak": 1, "final": 0}));
    assert_has(&run.stdout, &["x.io/gpu requested: mean 45%"]);
}

#[test]
fn a_daemon_set_puts_no_node_in_use() {
    let scenario = format!(
        "until: 20s
nodeGroups: [{{name: g}}]
arrivals: [{{name: job, lifetime: 5s, template: {BARE}, trace: {{rows: [{{arrival: 1s}}]}}}}]
manifests:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {{name: agent}}
    spec:
      selector: {{matchLabels: {{app: agent}}}}
      template: {{metadata: {{labels: {{app: agent}}}}, spec: {{containers: [{{name: c, image: app}}]}}}}"
    );
    assert_eq!(run_scenario(&scenario, &[]).summary["nodes_in_use"], json!({"mean": 0.25, "peak": 1, "final": 0}));
}

#[test]
fn conditions_and_studies_take_a_resource_s_figures() {
    let sandbox = Sandbox::with_scenario(&three_shares());
    let require = |condition| sandbox.zonesim(&["run", "input.yaml", "--require", condition]);
    require("resources.x.io/gpu.use.peak>=0.6").exits(0);
    require("resources.x.io/gpu.stranded.mean<0.1").exits(1);
    require("resources.gpu.use.mean>0").refuses(&["no node has the resource", "x.io/gpu"]);

    let vary = ["--vary", "arrivals.job.lifetime=90s,2m", "--vary", "nodeGroups.g.allocatable.cpu=500m,900m"];
    let more = ["--vary", "arrivals.1={name: more, rate: 0/s, template: {spec: {containers: [{name: c, image: a}]}}}"];
    let rates = ["--vary", "arrivals.1.rate=0/s,1/h", "--until", "10m", "--seeds", "1", "--out", "out"];
    sandbox.zonesim(&[&["sweep", "input.yaml"][..], &vary, &more, &rates].concat()).exits(0);
    let runs = sandbox.table("out/runs.csv");
    assert_eq!(runs[7].cells(&["arrivals.job.lifetime", "arrivals.job.lifetime_s"]), "2m,120.0");
    assert_eq!(runs[7].number("arrivals.1.rate_per_s"), Some(1.0 / 3600.0));
    assert_eq!(runs[7].number("resources.x.io/gpu.use.peak"), Some(0.6));
    assert!(!runs[7].0.contains_key("nodeGroups.g.allocatable.cpu_s"), "millicores are no minutes");
}

#[test]
fn pods_have_their_requests_and_an_id_that_events_share() {
    let rows = ["name: twin, cpu: 250m, memory: 1Ki, resources: {x.io/gpu: 600}", "name: twin"];
    let run = run_scenario(&on_one_node(1000, &rows), &["--events"]);
    let columns = ["pod", "pod_id", "requested_millicores", "requested_bytes", "requested.x.io/gpu"];
    assert_eq!(Vec::from_iter(run.pods.iter().map(|pod| pod.cells(&columns))), ["twin,0,250,1024,600", "twin,1,0,0,0"]);
    let of_kind = |kind| run.events.iter().filter(move |event| &event["event"] == kind);
    assert_eq!(Vec::from_iter(of_kind("running").map(|event| event.cells(&["time_s", "pod_id"]))), ["0.0,0", "1.0,1"]);
    assert_eq!(Vec::from_iter(of_kind("node-added").map(|event| &event["pod_id"])), [""]);
}

#[test]
fn the_warm_up_is_left_out_of_use_cost_and_waits() {
    let priced = ["--set", "nodeGroups.g.hourlyCost=36", "--set"];
    let after =
        |time: &str| run_scenario(&three_shares(), &[&priced[..], &[&format!("warmUp={time}")]].concat()).summary;
    let (late, early) = (after("101s"), after("2s"));
    let wanted = json!({"use": {"mean": 0.3, "peak": 0.3, "final": 0.0}, "stranded": {"mean": 0.0, "final": 0.0}});
    assert_eq!(late["resources"]["x.io/gpu"], wanted);
    assert_eq!([&late["cost"]["total"], &late["groups"][0]["cost"], &late["pending_s"]["max"]], [0.99, 0.99, 0.0]);
    assert_eq!([&early["pending_s"]["mean"], &early["pods"]["submitted"]], [98.0, 3.0]);
    assert_has(&after("1h")["warnings"].to_string(), &["[warm-up]"]);

    let sandbox = Sandbox::with_scenario("until: 1m\nwarmUp: 1m");
    sandbox.zonesim(&["run", "input.yaml"]).refuses(&["warmUp", "shorter than the run"]);
}

#[test]
fn the_warm_up_hides_no_pod_that_waits_for_ever() {
    let sandbox = Sandbox::with_scenario(&format!("warmUp: 10s\nuntil: 5m\n{}", on_one_node(1000, &shares(&[2000]))));
    sandbox.zonesim(&["run", "input.yaml", "--require", "pending_s.max<=1h"]).exits(1);
}

#[test]
fn the_warm_up_cuts_into_a_downtime() {
    let scenario = "until: 10m
kubelet: {startupTime: 10s}
nodeGroups: [{name: g, zones: [a]}]
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: app}]}}
events: [{at: 1m, outage: {zone: a, for: 1m}}]";
    let figures = |time: &str| {
        let run = run_scenario(scenario, &["--set", &format!("warmUp={time}")]);
        let names = ["seconds_down", "missing_pod_seconds", "min_available_share", "min_running"];
        (names.map(|name| run.figures("web")[name].as_f64().unwrap()), run.summary["scale_up_s"]["to_100"].as_f64())
    };
    assert_eq!(figures("0s"), ([70.0, 160.0, 0.0, 0.0], Some(10.0)));
    assert_eq!(figures("90s"), ([40.0, 80.0, 0.0, 0.0], None));
    assert_eq!(figures("130s"), ([0.0, 0.0, 1.0, 2.0], None));
}
