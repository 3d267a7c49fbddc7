//! Pods with no owner that a real controller would take for its own. Here they are adopted only by owner reference.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Findings, Object, Operator, Pod, Scenario, Workload, WorkloadKind};

const CAUSE: &str = "pods with no owner reference are not adopted, so they run beside the replicas of a workload \
                     that would count them as its own";

/// A namespace, and a label that a selector's pods must have.
type Clue<'a> = (&'a str, Option<(&'a str, &'a str)>);

fn clues(workload: &Workload) -> Vec<Clue<'_>> {
    let namespace = &*workload.id.namespace;
    let by_label = workload.selector.0.iter().find_map(|requirement| match &requirement.operator {
        Operator::In(values) => {
            Some(values.iter().map(|value| (namespace, Some((&*requirement.key, &**value)))).collect())
        }
        _ => None,
    });
    by_label.unwrap_or_else(|| vec![(namespace, None)])
}

pub fn look_for(scenario: &Scenario, findings: &mut Findings) {
    let mut by_clue: FxHashMap<Clue, Vec<&Workload>> = FxHashMap::default();
    let mut stateful_sets = FxHashMap::default();
    for workload in scenario.all_objects().filter_map(Object::as_workload).filter(|workload| !workload.is_revision()) {
        match workload.id.kind {
            // Their pods carry a hash or a uid that no other pod has.
            WorkloadKind::Deployment | WorkloadKind::Job | WorkloadKind::CronJob => {}
            WorkloadKind::StatefulSet => {
                _ = stateful_sets.insert((&*workload.id.namespace, &*workload.id.name), &**workload)
            }
            _ => clues(workload).into_iter().for_each(|clue| by_clue.entry(clue).or_default().push(workload)),
        }
    }
    if by_clue.is_empty() && stateful_sets.is_empty() {
        return;
    }
    let is_orphan = |pod: &&Pod| pod.history.as_ref().is_none_or(|history| history.owner.is_none());
    let mut seen = FxHashSet::default();
    for pod in scenario.all_objects().filter_map(Object::as_pod).filter(is_orphan) {
        let (rules, namespace) = (&pod.template.rules, &*pod.template.rules.namespace);
        let set = pod.name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
        let mut owners = Vec::from_iter(set.and_then(|(name, _)| stateful_sets.get(&(namespace, name))));
        if seen.insert(Arc::as_ptr(rules)) {
            let labels = rules.labels.iter().map(|(key, value)| Some((&**key, &**value)));
            owners.extend(labels.chain([None]).filter_map(|label| by_clue.get(&(namespace, label))).flatten());
        }
        for owner in owners.into_iter().filter(|owner| owner.selector.matches(&rules.labels)) {
            findings.warn("orphan-pods", CAUSE, owner.id.to_string());
        }
    }
}
