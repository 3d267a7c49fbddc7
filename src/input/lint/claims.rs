//! Claims that several pods share, and that only one node can attach.

use rustc_hash::FxHashSet;

use crate::model::{AccessModes, Action, Controller, Findings, Object, Scenario, WorkloadRef};

const CAUSE: &str = "a ReadWriteOnce claim is not held to one node, so pods that share it start where real ones \
                     would wait for the volume to be attached";

pub fn look_for(scenario: &Scenario, findings: &mut Findings) {
    let for_one_node = |object: &'_ Object| match object {
        Object::Claim(claim) if claim.spec.modes == AccessModes::ONE_NODE => Some(claim.key.clone()),
        _ => None,
    };
    let claims: FxHashSet<_> = scenario.all_objects().filter_map(for_one_node).collect();
    // Workloads that an event scales up or rolls out may so have a second pod.
    let mut growing: FxHashSet<&WorkloadRef> = FxHashSet::default();
    for event in scenario.events.iter() {
        match &event.action {
            Action::Restart(workload) | Action::ScaleWorkload { workload, replicas: 2.. } => {
                _ = growing.insert(workload)
            }
            Action::Apply(objects) => {
                growing.extend(objects.iter().filter_map(Object::as_workload).map(|workload| &workload.id))
            }
            _ => {}
        }
    }
    for workload in scenario.all_objects().filter_map(Object::as_workload).filter(|workload| !workload.is_revision()) {
        let has_several_pods = workload.replicas > Some(1)
            || matches!(workload.controller, Controller::DaemonSet { .. })
            || growing.contains(&workload.id);
        let rules = &workload.template.rules;
        if has_several_pods && rules.claims.iter().any(|name| claims.contains(&(rules.namespace.clone(), name.clone())))
        {
            findings.warn("multi-attach", CAUSE, workload.id.to_string());
        }
    }
}
