//! Replays the decisions recorded from the real kube-scheduler (see `tests/reference/README.md`).

use std::collections::HashMap;

use serde_json::{Value, json};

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

fn check_decision(case: &Value) -> Result<(), String> {
    let snapshot = json!({"apiVersion": "v1", "kind": "List", "items": case["objects"]});
    let args = ["explain", "-", "--pod", case["pod"].as_str().unwrap(), "--output", "json"];
    let stdout = zonesim(&Sandbox::new(), &args, &snapshot)?;
    let (got, wanted): (Value, _) = (serde_json::from_str(&stdout).unwrap(), &case["expected"]);
    same("feasible", &got["feasible"], &wanted["feasible"])?;
    for (node, scores) in wanted["scores"].as_object().into_iter().flatten() {
        same(&format!("scores of {node}"), &without_zeros(&got["scores"][node]), &without_zeros(scores))?;
    }
    for field in ["best", "message", "preemption"] {
        let empty = got[field] == json!([]) || got[field] == "";
        same(field, if empty { &Value::Null } else { &got[field] }, &wanted[field])?;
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
