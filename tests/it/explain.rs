//! `zonesim explain`, as text and as JSON.

use serde_json::{Value, json};

use crate::objects::*;
use crate::support::{Done, Sandbox, assert_has};

const NEXT: [&str; 2] = ["--workload", "deployment/web"];

fn explain(fields: &str, objects: &[String], flags: &[&str]) -> Done {
    Sandbox::new().zonesim_with_stdin(&[&["explain", "-"], flags].concat(), scenario(fields, objects))
}

#[track_caller]
fn text(fields: &str, objects: &[String], flags: &[&str]) -> String {
    explain(fields, objects, flags).exits(0).stdout
}

#[track_caller]
fn verdict(fields: &str, objects: &[String], flags: &[&str]) -> Value {
    serde_json::from_str(&text(fields, objects, &[flags, &["--output", "json"]].concat())).unwrap()
}

fn on(node: &str, name: &str) -> String {
    pod(name, "labels: {app: web}", &format!("nodeName: {node}"), "phase: Running")
}

#[test]
fn a_pod_that_fits_gets_each_plugins_score() {
    let objects = [on("g-a-0", "old"), pod("new", "", "", "")];
    let found = verdict(&nodes("a: 3", 4), &objects, &["--pod", "default/new"]);
    assert_eq!([&found["feasible"], &found["best"]], [&json!(["g-a-0", "g-a-1", "g-a-2"]), &json!(["g-a-1", "g-a-2"])]);
    // Free with the pod added: 50% and 93% on the first, 75% and 96% on the others.
    let fit = |node: &str| &found["scores"][node]["NodeResourcesFit"];
    assert_eq!([fit("g-a-0"), fit("g-a-1"), &found["scores"]["g-a-0"]["TaintToleration"]], [71, 85, 300]);
    let words = ["fits 3 of 3 nodes", "one of 2 nodes that tie", "node g-a-1 g-a-2 g-a-0", "NodeResourcesFit 85 85 71"];
    assert_has(&text(&nodes("a: 3", 4), &objects, &["--pod", "new"]), &words);
}

#[test]
fn a_pod_that_fits_nowhere_gets_the_message_and_the_victims() {
    let objects = [on("g-a-0", "old"), pod("new", "", "priorityClassName: system-cluster-critical", "")];
    let shortage = "too little cpu: it needs 1, and the most that any of these has free is 0";
    let wanted = json!({
        "feasible": [],
        "message": "0/1 nodes are available: 1 Insufficient cpu.",
        "preemption": {"node": "g-a-0", "victims": ["default/old"]},
        "blockers": [{"rule": "resource", "text": shortage, "count": 1, "alone": 1, "nodes": ["g-a-0"]}],
        "fixes": [{
            "changes": [{"kind": "add-node", "text": "add a node like g-a-0 in zone a", "like": "g-a-0", "zone": "a"}],
            "node": null, "zone": "a", "tied": 1, "control_plane": false, "room_for": 1,
        }],
    });
    assert_eq!(verdict(&nodes("a: 1", 1), &objects, &["--pod", "new"]), wanted);
    let words = [shortage, "fits without preemption", "on g-a-0, by evicting default/old"];
    assert_has(&text(&nodes("a: 1", 1), &objects, &["--pod", "new"]), &words);
}

#[test]
fn each_refusal_says_what_is_in_the_way() {
    let port = |object: String| object.replace("image: app", "image: app, ports: [{containerPort: 80, hostPort: 80}]");
    let tainted = nodes("a: 1", 8).replace("name: g", "name: g, taints: [{key: team, value: db, effect: NoSchedule}]");
    for (fields, object, words) in [
        (tainted, web(1, ""), "does not tolerate team=db:NoSchedule"),
        (nodes("a: 1", 8), web(1, "nodeSelector: {disk: ssd}"), "it needs disk=ssd"),
        (nodes("a: 1", 8), web(1, &apart()), "over kubernetes.io/hostname keeps it from default/old"),
        (nodes("a: 1", 8), port(web(1, "")), "host port 80/TCP is held by default/old"),
        (nodes("a: 1", 8), web(1, &spread("rack", 1, "")), "No node that this pod may use has that label"),
        (nodes("a: 1", 8), web(1, &spread(ZONE, 1, "minDomains: 2")), "minDomains 2, the minimum is taken as 0"),
        (nodes("a: 1", 8), web(1, "schedulerName: other"), "no scheduler profile is named \"other\""),
    ] {
        assert_has(&text(&fields, &[port(on("g-a-0", "old")), object], &NEXT), &["fits no node", words]);
    }
}

#[test]
fn spread_names_the_domain_that_holds_the_minimum_and_stays_short_on_5000_nodes() {
    let fields = nodes("a: 2000, b: 2000, c: 1000", 8) + "events: [{at: 0s, cordon: {zone: c}}]";
    let text = text(&fields, &[web(9, &spread(ZONE, 1, ""))], &[&NEXT[..], &["--at", "1s"]].concat());
    assert_has(
        &text,
        &[
            "The minimum, 0, is held by c.",
            "c cannot take the pod: 1,000 node(s) were unschedulable",
            "nodeTaintsPolicy: Honor",
        ],
    );
    assert!(text.lines().count() < 35 && text.len() < 2000, "{text}");
}

#[test]
fn the_gate_names_the_creations_that_it_waits_on() {
    let fields =
        "scheduler: {spread: strict}\nelastic: {zones: [a, b], creationTime: 10s, overrides: {b: {failureRate: 1}}}";
    let set = workload("StatefulSet", "web", "replicas: 5, podManagementPolicy: Parallel", &spread(ZONE, 1, ""));
    let text = text(fields, &[set], &["--pod", "web-4", "--at", "25s"]);
    assert_has(&text, &["behind the gate", "The gate opens for a after these creations: 1 in b", "(attempt 2)"]);
}

#[test]
fn no_controller_runs_without_at() {
    let objects = [web(2, "")];
    assert_eq!(verdict(&nodes("a: 2", 1), &objects, &NEXT)["feasible"], json!(["g-a-0", "g-a-1"]));
    assert_eq!(verdict(&nodes("a: 2", 1), &objects, &[&NEXT[..], &["--at", "0s"]].concat())["feasible"], json!([]));
}

#[test]
fn a_bound_pod_is_tried_as_if_it_had_no_node() {
    let text = text(&nodes("a: 1", 1), &[on("g-a-0", "old")], &["--pod", "old"]);
    assert_has(&text, &["fits 1 of 1 node", "is already on g-a-0"]);
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    let objects = [web(1, ""), on("g-a-0", "checkout")];
    explain(&nodes("a: 1", 1), &objects, &["--pod", "chekout"]).refuses(&["default/checkout"]);
    explain(&nodes("a: 1", 1), &objects, &["--workload", "deploy/wbe"]).refuses(&["deployment/web"]);
}

#[test]
fn a_verdict_that_would_mislead_gets_a_caveat() {
    let outage = nodes("a: 1", 8) + "events: [{at: 1m, outage: {zone: a}}]";
    let daemon = workload("DaemonSet", "agent", "", "");
    for (fields, flags, words) in [
        (&*outage, &NEXT[..], "`--at 0s` makes them first"),
        (&outage, &["--workload", "deploy/web", "--at", "70s"], "nodes that are down, such as g-a-0"),
        (&outage, &["--workload", "ds/agent"], "ties each pod to one node"),
        ("elastic: {}", &NEXT, "the provider picks this pod's zone"),
    ] {
        assert_has(&text(fields, &[web(1, ""), daemon.clone()], flags), &[words]);
    }
}

#[test]
fn a_pod_that_fits_here_but_not_in_its_own_cluster_is_pointed_out() {
    let refused = "phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]";
    for (status, cpus, is_said) in [(refused, 8, true), (refused, 0, false), ("phase: Pending", 8, false)] {
        let text = text(&nodes("a: 1", cpus), &[pod("new", "", "", status)], &["--pod", "new"]);
        assert_eq!(text.contains("own scheduler had found no node"), is_said, "{text}");
    }
}
