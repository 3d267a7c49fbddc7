//! Replays the decisions recorded from the real kube-scheduler (see `tests/reference/README.md`).

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::mending::{NEW_NODE, each, mended};
use crate::recorded::{replay, simulate, zonesim};
use crate::support::Sandbox;

fn same(what: &str, got: &Value, wanted: &Value) -> Result<(), String> {
    if got == wanted { Ok(()) } else { Err(format!("{what}: got {got}, expected {wanted}")) }
}

/// A plugin that is skipped and one that scores 0 mean the same.
fn without_zeros(scores: &Value) -> Value {
    let scores = scores.as_object().into_iter().flatten();
    scores.filter(|(_, score)| **score != 0).map(|(plugin, score)| (plugin.clone(), score.clone())).collect()
}

fn explain(objects: Vec<Value>, pod: &str) -> Result<Value, String> {
    let snapshot = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let stdout = zonesim(&Sandbox::new(), &["explain", "-", "--pod", pod, "--output", "json"], &snapshot)?;
    Ok(serde_json::from_str(&stdout).unwrap())
}

fn check_decision(case: &Value) -> Result<(), String> {
    let (got, wanted) = (explain(each(&case["objects"]).to_vec(), case["pod"].as_str().unwrap())?, &case["expected"]);
    same("feasible", &got["feasible"], &wanted["feasible"])?;
    for (node, scores) in wanted["scores"].as_object().into_iter().flatten() {
        same(&format!("scores of {node}"), &without_zeros(&got["scores"][node]), &without_zeros(scores))?;
    }
    for field in ["best", "message", "preemption"] {
        let empty = got[field] == json!([]) || got[field] == "";
        same(field, if empty { &Value::Null } else { &got[field] }, &wanted[field])?;
    }
    check_advice(case, &got)
}

/// The rules that are named refuse exactly the nodes that the real scheduler did, and each fix holds in the input.
fn check_advice(case: &Value, got: &Value) -> Result<(), String> {
    let (objects, pod) = (each(&case["objects"]), case["pod"].as_str().unwrap());
    if each(&got["blockers"]).iter().all(|blocker| blocker["nodes"].is_array()) {
        let is_refused = |name: &Value| each(&got["blockers"]).iter().any(|it| each(&it["nodes"]).contains(name));
        let names = objects.iter().filter(|it| it["kind"] == "Node").map(|node| &node["metadata"]["name"]);
        let mut unrefused: Vec<&Value> = names.filter(|name| !is_refused(name)).collect();
        unrefused.sort_by_key(|name| name.as_str());
        same("nodes that no rule refuses", &json!(unrefused), &case["expected"]["feasible"])?;
    }
    for fix in each(&got["fixes"]) {
        let after = explain(mended(objects, pod, fix), pod)?;
        let node = if fix["node"].is_null() { &json!(NEW_NODE) } else { &fix["node"] };
        // Scores read each container's request, and a pod goes to the node that it is nominated to whatever they say.
        let is_exact = !fix.to_string().contains("lower-request") && !json!(objects).to_string().contains("nominated");
        if !each(&after[if is_exact { "best" } else { "feasible" }]).contains(node) {
            return Err(format!("{fix} gives {after}"));
        }
    }
    Ok(())
}

fn check_sequence(case: &Value) -> Result<(), String> {
    let mut scenario = case["scenario"].clone();
    scenario["apiVersion"] = "zonesim/v1".into();
    scenario["kind"] = "Scenario".into();
    let placed: HashMap<_, _> = simulate(&scenario, 0)?.into_iter().map(|pod| (pod.pod, pod.node)).collect();
    // In order of submission, since only the first difference means anything.
    let mut expected: Vec<_> = case["expected"].as_object().unwrap().iter().collect();
    expected.sort_by_key(|(pod, _)| pod.rsplit('-').next().unwrap().parse::<u32>().unwrap());
    for (pod, best) in expected {
        let node = &placed[pod.rsplit('/').next().unwrap()];
        let nodes = best.as_array().unwrap();
        if !(nodes.iter().any(|best| best == node) || nodes.is_empty() && node.is_empty()) {
            return Err(format!("{pod} went to {node:?}, expected one of {best}"));
        }
    }
    Ok(())
}

#[test]
fn decisions_match_the_real_scheduler() {
    replay("decisions", check_decision);
}

#[test]
fn sequences_match_the_real_scheduler() {
    replay("sequences", check_sequence);
}
