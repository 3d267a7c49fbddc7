//! A file for each kube-scheduler plugin, and for the filters of elastic capacity. Each turns its part of a pod
//! into filters and a scorer in the class's plan.

mod image_locality;
mod inter_pod_affinity;
pub mod node_affinity;
mod node_ports;
pub mod node_resources_balanced_allocation;
pub mod node_resources_fit;
mod node_unschedulable;
pub mod node_volume_limits;
pub mod pod_topology_spread;
pub mod resource_policy;
mod stock;
mod strict_gate;
mod taint_toleration;
pub mod volume_binding;
mod volume_restrictions;

use super::cluster::Cluster;
use super::ids::{ClassId, RuleId};
use super::plan::{Cell, Draft, Filter, Plan, Scorer, WeightedScorer};
use super::refusal::Blocked;
use crate::model::{Plugin, Profile, SpreadMode};

pub const MAX_SCORE: i64 = 100;

pub fn make_plan(cluster: &mut Cluster, class: ClassId, profiles: &[Profile], mode: SpreadMode) -> Plan {
    let pod = cluster.classes.key(class).rules.clone();
    let mut plan = Plan::default();
    cluster.plans_made += 1;
    plan.serial = cluster.plans_made;
    let Some(index) = profiles.iter().position(|profile| profile.name == pod.scheduler_name) else {
        plan.blocked = Some(Blocked::NoScheduler(pod.scheduler_name.clone()));
        return plan;
    };
    let profile = &profiles[index];
    plan.profile = index;
    if profile.honors_scheduling_gates && !pod.scheduling_gates.is_empty() {
        plan.blocked = Some(Blocked::SchedulingGates(pod.scheduling_gates.clone()));
        return plan;
    }
    let mut draft = Draft { cluster, class, tolerations: pod.admitted_tolerations(), pod, profile, mode, plan };
    resource_policy::add_toleration(&mut draft);
    if profile.narrows_to_named_nodes {
        node_affinity::narrow_to_named_nodes(&mut draft);
    }
    profile.filters.iter().for_each(|&plugin| add_filters(plugin, &mut draft));
    resource_policy::add_filters(&mut draft);
    stock::add_filters(&mut draft);
    strict_gate::add_filters(&mut draft);
    for &(plugin, weight) in &profile.scores {
        let scorer = scorer(plugin, &mut draft);
        draft.plan.scorers.extend(scorer.map(|scorer| WeightedScorer { plugin, weight, scorer }));
    }
    draft.plan
}

fn add_filters(plugin: Plugin, draft: &mut Draft<'_>) {
    match plugin {
        Plugin::NodeUnschedulable => node_unschedulable::add_filters(draft),
        Plugin::TaintToleration => taint_toleration::add_filters(draft),
        Plugin::NodeAffinity => node_affinity::add_filters(draft),
        Plugin::NodePorts => node_ports::add_filters(draft),
        Plugin::NodeResourcesFit => draft.plan.filters.push(Filter::Resources),
        Plugin::VolumeRestrictions => volume_restrictions::add_filters(draft),
        Plugin::NodeVolumeLimits => node_volume_limits::add_filters(draft),
        Plugin::VolumeBinding => volume_binding::add_binding_filters(draft),
        Plugin::VolumeZone => volume_binding::add_zone_filters(draft),
        Plugin::PodTopologySpread => pod_topology_spread::add_filters(draft),
        Plugin::InterPodAffinity => inter_pod_affinity::add_filters(draft),
        // A pod that names its node is bound already, and never reaches a scheduler.
        Plugin::NodeName => {}
        Plugin::NodeResourcesBalancedAllocation | Plugin::ImageLocality => {}
    }
}

/// The two scores that depend on requests are not here: `resources` caches them by shape.
fn scorer(plugin: Plugin, draft: &mut Draft<'_>) -> Option<Box<dyn Scorer>> {
    match plugin {
        Plugin::TaintToleration => Some(taint_toleration::scorer(draft)),
        Plugin::NodeAffinity => node_affinity::scorer(draft),
        Plugin::PodTopologySpread => pod_topology_spread::scorer(draft),
        Plugin::InterPodAffinity => inter_pod_affinity::scorer(draft),
        Plugin::ImageLocality => Some(image_locality::scorer(draft)),
        _ => None,
    }
}

/// Scores a rule's number as a share of the highest among the cells.
#[derive(Debug, Clone)]
struct RuleScorer {
    rule: RuleId,
    lower_is_better: bool,
}

impl Scorer for RuleScorer {
    fn planes<'a>(&'a self, cluster: &'a Cluster, planes: &mut dyn FnMut(&'a [u64])) {
        cluster.rules[self.rule].tally.planes().for_each(planes);
    }

    fn score(&self, cluster: &Cluster, cells: &[Cell], scores: &mut [i64]) {
        let tally = &cluster.rules[self.rule].tally;
        scores.iter_mut().zip(cells).for_each(|(score, cell)| *score = tally.at(cell.position).into());
        let highest = scores.iter().copied().fold(1, i64::max);
        for score in scores {
            let share = MAX_SCORE * *score / highest;
            *score = if self.lower_is_better { MAX_SCORE - share } else { share };
        }
    }
}
