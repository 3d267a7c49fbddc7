//! Devices, and the order that settles ties.

use crate::support::{Run, Sandbox, assert_has, run_scenario};

pub const BARE: &str = "{spec: {containers: [{name: c, image: app}]}}";

/// One node of `gpus`. Each row is the fields of a pod, which arrive a second apart and run for 100 s.
pub fn on_one_node(gpus: u32, rows: &[impl AsRef<str>]) -> String {
    let row = |(at, fields): (usize, _)| format!("{{arrival: {at}s, {fields}}}");
    let rows = Vec::from_iter(rows.iter().map(AsRef::as_ref).enumerate().map(row)).join(", ");
    format!(
        "devices: [{{resource: x.io/gpu, size: 1000}}]
nodeGroups: [{{name: g, zones: [a], allocatable: {{x.io/gpu: {gpus}}}}}]
arrivals: [{{name: job, lifetime: 100s, template: {BARE}, trace: {{rows: [{rows}]}}}}]
"
    )
}

pub fn shares(amounts: &[u32]) -> Vec<String> {
    amounts.iter().map(|amount| format!("resources: {{x.io/gpu: {amount}}}")).collect()
}

fn by_arrival(run: &Run, column: &str) -> String {
    let mut pods = Vec::from_iter(&run.pods);
    pods.sort_by_key(|pod| pod["pod_id"].parse::<u32>().unwrap());
    Vec::from_iter(pods.iter().map(|pod| pod[column].trim_end_matches(".0"))).join(" ")
}

#[test]
fn a_share_fits_in_one_device_and_a_larger_request_takes_whole_ones() {
    for (gpus, amounts, bound_at) in [
        (2000, &[600, 600, 600, 400][..], "0 1 100 3"),
        (2000, &[500, 700, 300, 500], "0 1 2 3"),
        (4000, &[600, 600, 600, 2000, 1000], "0 1 2 101 4"),
        (2000, &[1500, 400], "0 100"),
        (2500, &[1000, 1000, 400], "0 1 100"),
    ] {
        let run = run_scenario(&on_one_node(gpus, &shares(amounts)), &[]);
        assert_eq!(by_arrival(&run, "scheduled_s"), bound_at, "{amounts:?}");
        assert_eq!(run.stderr.contains("[devices]"), gpus == 2500 || amounts[0] == 1500, "{}", run.stderr);
    }
}

#[test]
fn without_devices_the_gpus_are_a_pool_and_a_note_says_so() {
    let run = run_scenario(&on_one_node(2000, &shares(&[600, 600, 600])), &["--set", "devices=null"]);
    assert_eq!(by_arrival(&run, "scheduled_s"), "0 1 2");
    assert_has(&run.stderr, &["a share may span two", "x.io/gpu"]);
}

#[test]
fn preemption_clears_one_device_and_keeps_it_for_the_preemptor() {
    // The devices hold 600 and 300, and 600 and 300. The 600s outrank the pod that wants 400.
    let pods = [(600, 9), (600, 9), (300, 1), (300, 0), (400, 5), (100, 0)];
    let rows = pods.map(|(share, priority)| format!("resources: {{x.io/gpu: {share}}}, priority: {priority}"));
    let run = run_scenario(&on_one_node(2000, &rows), &["--set", "kubelet.shutdownTime=10s"]);
    assert_eq!(by_arrival(&run, "phase"), "Succeeded Succeeded Succeeded Deleted Succeeded Succeeded");
    assert_eq!(by_arrival(&run, "scheduled_s"), "0 1 2 3 14 14");
}

#[test]
fn explain_tells_of_devices() {
    let sandbox = Sandbox::with_scenario(&on_one_node(2000, &shares(&[600, 600, 600])));
    let said = sandbox.zonesim(&["explain", "input.yaml", "--at", "5s", "--pod", "job-2"]).exits(0).stdout;
    assert_has(
        &said,
        &["it needs 600, and the most that any of these has free on one device, or in whole ones, is 400"],
    );
}

#[test]
fn bad_devices_are_refused() {
    let sandbox = Sandbox::with_scenario(&on_one_node(2000, &shares(&[600])));
    for (change, words) in [
        ("devices.0.size=0", "above 0"),
        ("devices.0.size=500m", "whole number"),
        ("devices.0.size=1", "2000 devices, past the limit of 1024"),
        ("devices.0.resource=cpu", "extended resource"),
        ("devices.1={resource: x.io/gpu, size: 500}", "resource"),
        ("scheduler.ties=first", "random"),
    ] {
        sandbox.zonesim(&["run", "input.yaml", "--set", change]).refuses(&[words]);
    }
}

#[test]
fn fixed_ties_follow_one_order_for_each_seed() {
    let rows = Vec::from_iter(
        [0, 100].iter().flat_map(|start| (0..12).map(move |at| format!("{{arrival: {}s}}", start + at))),
    );
    let scenario = format!(
        "nodeGroups: [{{name: g, nodesPerZone: 4, allocatable: {{pods: 1}}}}]
arrivals: [{{name: job, lifetime: 1m, template: {BARE}, trace: {{rows: [{}]}}}}]",
        rows.join(", ")
    );
    let fill_twice = |ties: &str, seed| {
        let nodes =
            by_arrival(&run_scenario(&scenario, &["--seed", seed, "--set", &format!("scheduler.ties={ties}")]), "node");
        let (first, second) = nodes.split_at(nodes.len() / 2);
        (first.to_owned(), second.trim().to_owned())
    };
    let ((first, second), (drawn, drawn_again)) = (fill_twice("fixed", "1"), fill_twice("random", "1"));
    assert_eq!(first, second);
    assert_ne!(first, fill_twice("fixed", "2").0);
    assert_ne!(drawn, drawn_again);
}
