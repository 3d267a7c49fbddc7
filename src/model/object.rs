//! The Kubernetes objects that bear on placement.

use std::sync::Arc;

use super::{Amount, Labels, Name, Node, NodeTerm, Pod, Selector, Workload};

#[derive(Debug, Clone, PartialEq)]
pub enum Object {
    Node(Arc<Node>),
    /// Its labels include `kubernetes.io/metadata.name`.
    Namespace {
        name: Name,
        labels: Labels,
    },
    Pod(Pod),
    Workload(Arc<Workload>),
    Service(Arc<Service>),
    Budget(Arc<Budget>),
    Claim(Arc<Claim>),
    ResourcePolicy(Arc<ResourcePolicy>),
}

impl Object {
    pub fn as_pod(&self) -> Option<&Pod> {
        if let Object::Pod(pod) = self { Some(pod) } else { None }
    }

    pub fn as_workload(&self) -> Option<&Arc<Workload>> {
        if let Object::Workload(workload) = self { Some(workload) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Service {
    pub namespace: Name,
    pub name: Name,
    /// Empty: it selects no pod.
    pub selector: Labels,
}

/// A PodDisruptionBudget.
#[derive(Debug, Clone, PartialEq)]
pub struct Budget {
    pub namespace: Name,
    pub name: Name,
    pub selector: Option<Selector>,
    pub limit: BudgetLimit,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub always_evict_unhealthy: bool,
    /// `status.disruptionsAllowed`, which a snapshot takes at its word.
    pub reported_allowed: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BudgetLimit {
    MinAvailable(Amount),
    MaxUnavailable(Amount),
}

/// A PersistentVolumeClaim that is bound to a PersistentVolume of the input.
#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub namespace: Name,
    pub name: Name,
    pub volume: Volume,
    /// Its access modes let only one node, or one pod, use it.
    pub is_exclusive: bool,
}

/// Where a volume can be attached. With neither rule, anywhere.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Volume {
    /// Any one term has to match.
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// The volume's own zone and region labels, each with its values (`a__b` is two).
    pub zone_labels: Vec<(Name, Vec<Name>)>,
}

/// Alibaba Cloud's order of preference between ordinary nodes and elastic capacity.
#[derive(Debug, Clone, PartialEq)]
pub struct ResourcePolicy {
    pub namespace: Name,
    pub name: Name,
    pub selector: Labels,
    pub units: Vec<PolicyUnit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PolicyUnit {
    pub elastic: bool,
    pub node_selector: Labels,
    pub max: Option<u32>,
}
