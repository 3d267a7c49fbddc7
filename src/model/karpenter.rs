//! Karpenter's objects and settings.

use super::{Amount, CAPACITY_TYPE_LABEL, CapacityType, Labels, Name, Requirement, Schedule, Taint, Time};

pub const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";
pub const DISRUPTED_TAINT: &str = "karpenter.sh/disrupted";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Karpenter {
    pub ignores_preferences: bool,
    pub consolidates_spot_to_spot: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodePool {
    pub name: Name,
    pub template: NodeTemplate,
    /// Each with its `minValues`, or 0.
    pub requirements: Vec<(Requirement, u32)>,
    /// Of its nodes' capacity, in each resource's unit. `nodes` counts them.
    pub limits: Vec<(Name, i64)>,
    pub weight: i32,
    pub consolidation: Consolidation,
    /// `Time::NEVER` stops all consolidation.
    pub consolidate_after: Time,
    pub budgets: Vec<NodeBudget>,
}

impl NodePool {
    pub fn allows(&self, capacity_type: CapacityType) -> bool {
        let mut own = self.requirements.iter().filter(|(own, _)| &*own.key == CAPACITY_TYPE_LABEL);
        own.all(|(own, _)| own.operator.accepts(Some(capacity_type.as_str())))
    }
}

/// The part of a NodePool's template whose every change is drift.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodeTemplate {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// Only compared: they are taken to pass before a node arrives.
    pub startup_taints: Vec<Taint>,
    pub node_class: Name,
    pub lifespan: Lifespan,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Lifespan {
    pub expire_after: Time,
    /// `terminationGracePeriod`: the longest that its drain may take.
    pub grace: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consolidation {
    WhenEmptyOrUnderutilized,
    WhenEmpty,
    Balanced,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DisruptionReason {
    Empty,
    Drifted,
    Underutilized,
}

/// How many of a pool's nodes may be disrupted at once.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeBudget {
    pub nodes: Amount,
    /// Empty: all.
    pub reasons: Vec<DisruptionReason>,
    /// When it begins to hold, and for how long. `None`: always.
    pub window: Option<(Schedule, Time)>,
}

/// An EC2NodeClass.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeClass {
    pub name: Name,
    pub max_pods: Option<i64>,
    /// What picks its image, so that a change shows.
    pub image: String,
}

/// What a dump's NodeClaim says beyond its Node.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeClaim {
    /// `None` while it is on its way.
    pub node: Option<Name>,
    pub labels: Labels,
    /// Like the next two, before time 0.
    pub age: Time,
    pub last_pod_event: Option<Time>,
    pub drifted: Option<Time>,
    pub lifespan: Lifespan,
    pub is_being_deleted: bool,
}
