//! NodeAffinity: the node selector, required and preferred node affinity, and the profile's `addedAffinity`.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/nodeaffinity/node_affinity.go`.

use super::RuleScorer;
use crate::model::{Name, NodeTerm, Operator, PodRules};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::plan::{Draft, Scorer};
use crate::scheduler::refusal::{Blocked, Refusal};

/// Refuses the nodes that the pod's own selector and required affinity rule out.
pub fn unselected(pod: &PodRules) -> NodeRule {
    let selector = (!pod.node_selector.is_empty()).then(|| NodeRule::LacksLabels(pod.node_selector.clone()));
    let required = pod.node_affinity.required.clone().map(NodeRule::MatchesNoTerm);
    NodeRule::Any(selector.into_iter().chain(required).collect())
}

/// If every required term names its nodes, kube-scheduler looks at no others.
pub fn narrow_to_named_nodes(draft: &mut Draft<'_>) {
    let Some(terms) = draft.pod.node_affinity.required.as_ref().filter(|terms| !terms.is_empty()) else { return };
    let Some(names) = terms.iter().map(names_in).collect::<Option<Vec<_>>>().map(|names| names.concat()) else {
        return;
    };
    if names.is_empty() {
        draft.plan.blocked = Some(Blocked::ConflictingNames);
    }
    let named = NodeTerm { names: vec![Operator::In(names)], ..NodeTerm::default() };
    draft.plan.named = Some(draft.refuse(NodeRule::MatchesNoTerm(vec![named]), Refusal::NotNamed));
}

fn names_in(term: &NodeTerm) -> Option<Vec<Name>> {
    let lists = term.names.iter().filter_map(|operator| match operator {
        Operator::In(names) => Some(names.clone()),
        _ => None,
    });
    lists.reduce(|common, names| common.into_iter().filter(|name| names.contains(name)).collect())
}

pub fn add_filters(draft: &mut Draft<'_>) {
    if let Some(terms) = &draft.profile.added_affinity.required {
        draft.refuse(NodeRule::MatchesNoTerm(terms.clone()), Refusal::EnforcedAffinity);
    }
    draft.refuse(unselected(&draft.pod), Refusal::NodeAffinity);
}

pub fn scorer(draft: &mut Draft<'_>) -> Option<Box<dyn Scorer>> {
    let terms = [&draft.profile.added_affinity.preferred[..], &draft.pod.node_affinity.preferred[..]].concat();
    if terms.is_empty() {
        return None;
    }
    Some(Box::new(RuleScorer { rule: draft.rule(NodeRule::Preference(terms)), lower_is_better: false }))
}
