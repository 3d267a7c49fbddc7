//! ResourcePolicy: a pod tries the policy's units in order, and a unit holds at most `max` of the policy's pods.

use crate::model::{Elastic, PolicyUnit, Toleration};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::cluster::sets::{PodSet, Stage};
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::plan::{AtMost, Draft, Filter, Unit};
use crate::scheduler::refusal::Refusal;

pub fn add_toleration(draft: &mut Draft<'_>) {
    if draft.cluster.policy_of(draft.class).is_some_and(|policy| policy.units.iter().any(|unit| unit.elastic)) {
        draft.tolerations.push(Toleration::of_key(Elastic::virtual_node_taint().key, None));
    }
}

fn outside(unit: &PolicyUnit) -> NodeRule {
    NodeRule::Any(vec![NodeRule::IsVirtual(!unit.elastic), NodeRule::LacksLabels(unit.node_selector.clone())])
}

pub fn add_filters(draft: &mut Draft<'_>) {
    let Some(policy) = draft.cluster.policy_of(draft.class).cloned() else { return };
    let pods = PodSet::Matching(vec![draft.cluster.policy_matcher(&policy)], Stage::NotTerminating);
    for unit in &policy.units {
        let condition = unit.max.map(|max| {
            let counter = draft.counter(pods.clone(), TopologyKey::Cluster, outside(unit));
            draft.condition(counter, AtMost(i64::from(max) - 1), Refusal::Policy)
        });
        let outside = draft.rule(outside(unit));
        draft.plan.units.push(Unit { outside, condition });
    }
    draft.plan.filters.push(Filter::Units);
}
