//! ResourceQuotas: caps on what the pods and claims of a namespace add up to.

use super::{Name, Operator};

#[derive(Debug, Clone, PartialEq)]
pub struct Quota {
    pub namespace: Name,
    pub name: Name,
    /// By name. Counts of other objects are left out.
    pub caps: Vec<Cap>,
    /// A pod counts only if it is in all of them.
    pub scopes: Vec<QuotaScope>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cap {
    /// As it was written: `requests.cpu`.
    pub name: Name,
    pub measure: Measure,
    pub hard: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Measure {
    Pods,
    /// Finished ones too.
    PodObjects,
    Request(Name),
    /// A place in `LIMITED`.
    Limit(usize),
    /// Of one storage class, or of all.
    Claims(Option<Name>),
    Storage(Option<Name>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum QuotaScope {
    /// `Terminating`, or `NotTerminating`.
    HasDeadline(bool),
    BestEffort(bool),
    PriorityClass(Operator),
    CrossNamespaceAffinity,
    /// `VolumeAttributesClass`.
    NoPod,
}
