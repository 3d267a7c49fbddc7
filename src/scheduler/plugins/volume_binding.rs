//! VolumeBinding and VolumeZone: the pod has to go where its volumes can be attached, and its other claims bound.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/volumebinding/binder.go` and
//! `pkg/scheduler/framework/plugins/volumezone/volume_zone.go`.

use crate::scheduler::cluster::mounts::Mounts;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::plan::Draft;
use crate::scheduler::refusal::{Blocked, Refusal};

fn outside_affinity(mounts: &Mounts) -> Option<NodeRule> {
    let rules = mounts.bound.iter().filter_map(|reach| reach.node_affinity.clone()).map(NodeRule::MatchesNoTerm);
    Some(rules.collect::<Vec<_>>()).filter(|rules| !rules.is_empty()).map(NodeRule::Any)
}

fn cannot_bind(mounts: &Mounts) -> Option<NodeRule> {
    (!mounts.waiting.is_empty()).then(|| NodeRule::CannotBind(mounts.waiting.clone()))
}

fn outside_zones(mounts: &Mounts) -> impl Iterator<Item = NodeRule> {
    let zoned = mounts.bound.iter().filter(|reach| !reach.zone_labels.is_empty());
    zoned.map(|reach| NodeRule::OutsideVolumeZones(reach.zone_labels.clone()))
}

/// Refuses what either plugin does.
pub fn out_of_reach(mounts: &Mounts) -> NodeRule {
    NodeRule::Any(
        outside_affinity(mounts).into_iter().chain(cannot_bind(mounts)).chain(outside_zones(mounts)).collect(),
    )
}

pub fn add_binding_filters(draft: &mut Draft<'_>) {
    let mounts = &draft.cluster.classes.key(draft.class).mounts;
    if draft.plan.blocked.is_none() {
        draft.plan.blocked = mounts.fault.clone().map(Blocked::Claim);
    }
    let (affinity, binding) = (outside_affinity(mounts), cannot_bind(mounts));
    // The real plugin gives both reasons for a node that fails both.
    let both = affinity.clone().zip(binding.clone()).map(|(affinity, binding)| NodeRule::All(vec![affinity, binding]));
    for (rule, refusal) in [
        (both, Refusal::VolumeAffinityAndBinding),
        (affinity, Refusal::VolumeAffinity),
        (binding, Refusal::VolumeBinding),
    ] {
        rule.map(|rule| draft.refuse(rule, refusal));
    }
}

pub fn add_zone_filters(draft: &mut Draft<'_>) {
    let rules: Vec<NodeRule> = outside_zones(&draft.cluster.classes.key(draft.class).mounts).collect();
    rules.into_iter().for_each(|rule| _ = draft.refuse(rule, Refusal::VolumeZone));
}
