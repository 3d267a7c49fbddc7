//! The Kubernetes objects that bear on placement.

use std::sync::Arc;

use super::{
    Amount, Claim, CsiNode, DeschedulerPolicy, EciSelector, Hpa, Labels, Name, Node, NodeClaim, NodeClass, NodePool,
    Pod, Quota, ResourcePolicy, Selector, StorageClass, Volume, Workload,
};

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
    Quota(Arc<Quota>),
    Claim(Arc<Claim>),
    Volume(Arc<Volume>),
    StorageClass(Arc<StorageClass>),
    CsiNode(Arc<CsiNode>),
    ResourcePolicy(Arc<ResourcePolicy>),
    EciProfile(Arc<[EciSelector]>),
    Hpa(Arc<Hpa>),
    DeschedulerPolicy(Arc<DeschedulerPolicy>),
    NodePool(Arc<NodePool>),
    NodeClass(Arc<NodeClass>),
    NodeClaim(Arc<NodeClaim>),
}

impl Object {
    pub fn as_pod(&self) -> Option<&Pod> {
        if let Object::Pod(pod) = self { Some(pod) } else { None }
    }

    pub fn as_node(&self) -> Option<&Arc<Node>> {
        if let Object::Node(node) = self { Some(node) } else { None }
    }

    pub fn as_node_pool(&self) -> Option<&Arc<NodePool>> {
        if let Object::NodePool(pool) = self { Some(pool) } else { None }
    }

    pub fn as_hpa(&self) -> Option<&Arc<Hpa>> {
        if let Object::Hpa(hpa) = self { Some(hpa) } else { None }
    }

    pub fn as_descheduler_policy(&self) -> Option<&Arc<DeschedulerPolicy>> {
        if let Object::DeschedulerPolicy(policy) = self { Some(policy) } else { None }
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
    /// Its status says that the controller could not count the pods that it expects.
    pub reports_failure: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BudgetLimit {
    MinAvailable(Amount),
    MaxUnavailable(Amount),
}
