//! The objects that make pods.

use std::fmt;
use std::sync::Arc;

use super::{
    ClaimSpec, CronJob, Job, Meter, Name, Owner, PodTemplate, REVISION_HASH_LABEL, Selector, TEMPLATE_HASH_LABEL, Time,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
}

impl WorkloadKind {
    pub const ALL: [WorkloadKind; 7] = [
        Self::Deployment,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::CronJob,
    ];

    pub fn named(name: &str) -> Option<WorkloadKind> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
        }
    }

    /// As kubectl takes it.
    pub fn short_name(self) -> &'static str {
        match self {
            Self::Deployment => "deploy",
            Self::ReplicaSet => "rs",
            Self::ReplicationController => "rc",
            Self::StatefulSet => "sts",
            Self::DaemonSet => "ds",
            Self::Job => "job",
            Self::CronJob => "cj",
        }
    }

    /// Whether it has a count of replicas. Disruption budgets and default spread know only the kinds that do.
    pub fn has_scale(self) -> bool {
        match self {
            Self::Deployment | Self::ReplicaSet | Self::ReplicationController | Self::StatefulSet => true,
            Self::DaemonSet | Self::Job | Self::CronJob => false,
        }
    }

    pub fn runs_to_completion(self) -> bool {
        matches!(self, Self::Job | Self::CronJob)
    }

    /// The label that tells the pods of its templates apart, if it rolls out.
    pub fn revision_label(self) -> Option<&'static str> {
        match self {
            Self::Deployment => Some(TEMPLATE_HASH_LABEL),
            Self::StatefulSet | Self::DaemonSet => Some(REVISION_HASH_LABEL),
            Self::ReplicaSet | Self::ReplicationController | Self::Job | Self::CronJob => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WorkloadRef {
    pub namespace: Name,
    pub kind: WorkloadKind,
    pub name: Name,
}

impl WorkloadRef {
    /// For one that was written with no namespace.
    pub fn or_in(self, namespace: &Name) -> WorkloadRef {
        if self.namespace.is_empty() { WorkloadRef { namespace: namespace.clone(), ..self } } else { self }
    }
}

/// As the command line takes it: `shop/deployment/web`, with the default namespace left out.
impl fmt::Display for WorkloadRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if &*self.namespace != "default" {
            write!(f, "{}/", self.namespace)?;
        }
        write!(f, "{}/{}", self.kind.as_str().to_lowercase(), self.name)
    }
}

/// A WORKLOAD in which any part may be `*`, and whose kind may be a custom resource's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkloadPattern {
    /// Empty if the text gives none: see `or_in`.
    pub namespace: Name,
    /// In lower case.
    pub kind: Name,
    pub name: Name,
}

impl WorkloadPattern {
    pub fn or_in(self, namespace: &Name) -> WorkloadPattern {
        if self.namespace.is_empty() { WorkloadPattern { namespace: namespace.clone(), ..self } } else { self }
    }

    pub fn has_wildcard(&self) -> bool {
        [&self.namespace, &self.kind, &self.name].into_iter().any(|part| &**part == "*")
    }

    pub fn matches(&self, namespace: &str, kind: &str, name: &str) -> bool {
        let fits = |part: &str, is_same| is_same || part == "*";
        fits(&self.name, *self.name == *name)
            && fits(&self.namespace, *self.namespace == *namespace)
            && fits(&self.kind, self.kind.eq_ignore_ascii_case(kind))
    }
}

impl fmt::Display for WorkloadPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}/{}", self.namespace, self.kind, self.name)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    pub id: WorkloadRef,
    pub owner: Option<Owner>,
    /// It has a `deletionTimestamp`, so its controller leaves its pods alone.
    pub is_being_deleted: bool,
    /// The message of a dump's `ReplicaFailure` condition.
    pub reported_refusal: Option<Name>,
    /// `None` keeps the present count, or starts with 1. A Job's is its parallelism.
    pub replicas: Option<u32>,
    pub selector: Selector,
    pub template: PodTemplate,
    pub meter: Arc<Meter>,
    /// Equal for two objects exactly when their whole templates are, down to fields that the simulation does not read
    /// and leaving out `pod-template-hash` and the API server's defaults. It decides whether `apply` starts a rollout,
    /// and which of a dump's ReplicaSets is the current one. Templates are numbered as they first appear.
    pub template_id: u32,
    pub min_ready: Time,
    pub controller: Controller,
}

impl Workload {
    /// Whether its pods are those of its owner, as those of a Deployment's ReplicaSet and a CronJob's Job are.
    pub fn is_revision(&self) -> bool {
        let owner = self.owner.as_ref().and_then(|owner| owner.built_in);
        matches!(
            (self.id.kind, owner),
            (WorkloadKind::ReplicaSet, Some(WorkloadKind::Deployment))
                | (WorkloadKind::Job, Some(WorkloadKind::CronJob))
        )
    }

    /// Itself, or the one that it makes.
    pub fn job(&self) -> Option<&Job> {
        match &self.controller {
            Controller::Job(job) | Controller::CronJob(CronJob { job, .. }) => Some(job),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Controller {
    /// A ReplicationController too.
    ReplicaSet,
    /// `rolling` is `None` for the Recreate strategy.
    Deployment {
        rolling: Option<RollingUpdate>,
        paused: bool,
    },
    StatefulSet(StatefulSet),
    /// `rolling` is `None` for the OnDelete strategy.
    DaemonSet {
        rolling: Option<RollingUpdate>,
    },
    Job(Job),
    CronJob(CronJob),
}

/// How often a rollout whose first step both adds and deletes pods picks the old ones before it has seen where the new ones
/// went. It is fitted to the recorded rollouts with a cordoned zone.
pub const ROLLOUT_RACE_CHANCE: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RollingUpdate {
    pub max_surge: Amount,
    pub max_unavailable: Amount,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StatefulSet {
    pub parallel: bool,
    pub first_ordinal: u32,
    /// `None` for the OnDelete strategy.
    pub partition: Option<u32>,
    /// `volumeClaimTemplates`, by name.
    pub claim_templates: Vec<(Name, ClaimSpec)>,
    /// From `persistentVolumeClaimRetentionPolicy`.
    pub delete_claims_when_scaled: bool,
    pub delete_claims_when_deleted: bool,
    /// From a dump's status: the hashes of the revision below the partition, and of the present template.
    pub current_revision: Option<Name>,
    pub update_revision: Option<Name>,
}

/// A count of pods, or a share of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
    pub fn is_zero(self) -> bool {
        matches!(self, Amount::Count(0) | Amount::Percent(0))
    }

    pub fn rounded_up(self, total: u32) -> u32 {
        self.of(total, 99)
    }

    pub fn rounded_down(self, total: u32) -> u32 {
        self.of(total, 0)
    }

    fn of(self, total: u32, bias: u64) -> u32 {
        match self {
            Amount::Count(count) => count,
            Amount::Percent(percent) => {
                u32::try_from((u64::from(percent) * u64::from(total) + bias) / 100).unwrap_or(u32::MAX)
            }
        }
    }
}
