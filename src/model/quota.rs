//! ResourceQuotas: caps on what the pods and claims of a namespace add up to. And the floors that LimitRanges set.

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

/// What a LimitRange says against lowering a request. Only `explain` reads it: `input` has applied the rest.
#[derive(Debug, Clone, PartialEq)]
pub struct RequestRange {
    pub namespace: Name,
    pub resource: Name,
    /// Else for the whole pod.
    pub is_per_container: bool,
    pub least: i64,
    /// `maxLimitRequestRatio`, in thousandths.
    pub most_ratio: Option<i64>,
}

impl RequestRange {
    pub fn most_limit_for(&self, request: i64) -> Option<i64> {
        i64::try_from(i128::from(request) * i128::from(self.most_ratio?) / 1000).ok()
    }
}
