//! A kube-scheduler profile, with its plugin lists already merged.

use super::{CPU, DEFAULT_SCHEDULER, MEMORY, Name, NodeAffinity, SpreadConstraint};

/// The plugins that filter or score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Plugin {
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    NodeResourcesBalancedAllocation,
    ImageLocality,
}

impl Plugin {
    /// In the default order.
    pub const FILTERS: [Plugin; 12] = [
        Self::NodeUnschedulable,
        Self::NodeName,
        Self::TaintToleration,
        Self::NodeAffinity,
        Self::NodePorts,
        Self::NodeResourcesFit,
        Self::VolumeRestrictions,
        Self::NodeVolumeLimits,
        Self::VolumeBinding,
        Self::VolumeZone,
        Self::PodTopologySpread,
        Self::InterPodAffinity,
    ];
    /// With their default weights.
    pub const SCORES: [(Plugin, i64); 7] = [
        (Self::TaintToleration, 3),
        (Self::NodeAffinity, 2),
        (Self::NodeResourcesFit, 1),
        (Self::PodTopologySpread, 2),
        (Self::InterPodAffinity, 2),
        (Self::NodeResourcesBalancedAllocation, 1),
        (Self::ImageLocality, 1),
    ];

    /// kube-scheduler's name for it.
    pub fn name(self) -> String {
        format!("{self:?}")
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub name: Name,
    /// The profile's, else the configuration's. 0 is the adaptive share.
    pub percentage_of_nodes: u32,
    /// The filters that run, in order.
    pub filters: Vec<Plugin>,
    /// The scores that run, with weights from 1 to `i32::MAX`.
    pub scores: Vec<(Plugin, i64)>,
    pub honors_scheduling_gates: bool,
    /// NodeAffinity's preFilter, which is switched apart from its filter.
    pub narrows_to_named_nodes: bool,
    /// `None` if DefaultPreemption is off.
    pub preemption: Option<PreemptionArgs>,
    pub fit: FitArgs,
    pub balanced_resources: Vec<Name>,
    pub hard_pod_affinity_weight: i64,
    pub ignore_preferred_terms_of_existing_pods: bool,
    /// `None` for the system's defaults. Their selectors are `None`: each pod's is worked out.
    pub default_constraints: Option<Vec<SpreadConstraint>>,
    pub added_affinity: NodeAffinity,
}

impl Default for Profile {
    fn default() -> Self {
        Profile {
            name: DEFAULT_SCHEDULER.into(),
            percentage_of_nodes: 0,
            filters: Plugin::FILTERS.to_vec(),
            scores: Plugin::SCORES.to_vec(),
            honors_scheduling_gates: true,
            narrows_to_named_nodes: true,
            preemption: Some(PreemptionArgs { min_candidate_percentage: 10, min_candidates: 100 }),
            fit: FitArgs {
                strategy: Strategy::LeastAllocated,
                weights: vec![(CPU.into(), 1), (MEMORY.into(), 1)],
                ignored_resources: Vec::new(),
                ignored_groups: Vec::new(),
            },
            balanced_resources: vec![CPU.into(), MEMORY.into()],
            hard_pod_affinity_weight: 1,
            ignore_preferred_terms_of_existing_pods: false,
            default_constraints: None,
            added_affinity: NodeAffinity::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PreemptionArgs {
    pub min_candidate_percentage: u32,
    pub min_candidates: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FitArgs {
    pub strategy: Strategy,
    /// Each from 1 to 100.
    pub weights: Vec<(Name, i64)>,
    pub ignored_resources: Vec<Name>,
    pub ignored_groups: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Strategy {
    LeastAllocated,
    MostAllocated,
    /// Points of (utilization from 0 to 100, score from 0 to 10), by rising utilization. Never empty.
    RequestedToCapacityRatio(Vec<(i64, i64)>),
}
