//! The objects that make pods.

use std::fmt;

use super::{ClaimSpec, Delay, Name, Owner, PodTemplate, REVISION_HASH_LABEL, Selector, TEMPLATE_HASH_LABEL, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
}

impl WorkloadKind {
    pub const ALL: [WorkloadKind; 6] = [
        Self::Deployment,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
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
        }
    }

    /// Whether it has a count of replicas. Disruption budgets and default spread know only the kinds that do.
    pub fn has_scale(self) -> bool {
        match self {
            Self::Deployment | Self::ReplicaSet | Self::ReplicationController | Self::StatefulSet => true,
            Self::DaemonSet | Self::Job => false,
        }
    }

    pub fn runs_to_completion(self) -> bool {
        matches!(self, Self::Job)
    }

    /// The label that tells the pods of its templates apart, if it rolls out.
    pub fn revision_label(self) -> Option<&'static str> {
        match self {
            Self::Deployment => Some(TEMPLATE_HASH_LABEL),
            Self::StatefulSet | Self::DaemonSet => Some(REVISION_HASH_LABEL),
            Self::ReplicaSet | Self::ReplicationController | Self::Job => None,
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
    /// Equal for two objects exactly when their whole templates are, down to fields that the simulation does not read
    /// and leaving out `pod-template-hash` and the API server's defaults. It decides whether `apply` starts a rollout,
    /// and which of a dump's ReplicaSets is the current one. Templates are numbered as they first appear.
    pub template_id: u32,
    pub min_ready: Time,
    pub controller: Controller,
}

impl Workload {
    /// Whether its pods are those of its owner, as a Deployment's ReplicaSet's are.
    pub fn is_revision(&self) -> bool {
        let owner = self.owner.as_ref().and_then(|owner| owner.built_in);
        matches!((self.id.kind, owner), (WorkloadKind::ReplicaSet, Some(WorkloadKind::Deployment)))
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
}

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

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub completions: Option<u32>,
    pub backoff_limit: u32,
    pub suspended: bool,
    pub active_deadline: Option<Time>,
    /// `restartPolicy: OnFailure`: a pod that fails starts again where it is.
    pub restarts_in_place: bool,
    /// `podReplacementPolicy: Failed`: a deleted pod is replaced only once it is gone.
    pub awaits_termination: bool,
    /// From a dump's status: the pods that have succeeded and failed, and whether the Job is over.
    pub succeeded: u32,
    pub failed: u32,
    pub finished: bool,
    /// From the scenario. `None`: its pods run for ever.
    pub lifetime: Option<Delay>,
    /// From the scenario: the chance that a pod's lifetime ends in failure.
    pub failure_rate: f64,
}

/// A count of pods, or a share of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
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
