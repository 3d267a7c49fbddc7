//! Jobs and CronJobs.

use std::ops::Range;

use super::{Delay, Schedule, Time};

/// A Job that may fail more often than this is taken never to give up.
const MOST_RETRIES: u32 = 1_000;
/// Assumed of a container that fails by itself, and of one whose pod is deleted.
pub const FAILED_EXIT_CODE: i32 = 1;
pub const KILLED_EXIT_CODE: i32 = 137;

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub completions: Option<u32>,
    pub backoff_limit: u32,
    pub suspended: bool,
    /// `managedBy` names another controller.
    pub is_managed_elsewhere: bool,
    pub active_deadline: Option<Time>,
    /// `ttlSecondsAfterFinished`.
    pub kept_for: Option<Time>,
    /// `restartPolicy: OnFailure`: a pod that fails starts again where it is.
    pub restarts_in_place: bool,
    /// `podReplacementPolicy: Failed`: a deleted pod has failed only once it is gone.
    pub awaits_termination: bool,
    /// The first that matches counts.
    pub failure_rules: Vec<FailureRule>,
    pub indexing: Option<Indexing>,
    pub status: JobStatus,
    /// From the scenario. `None`: its pods run for ever.
    pub lifetime: Option<Delay>,
    /// From the scenario: the chance that a pod's lifetime ends in failure.
    pub failure_rate: f64,
}

impl Job {
    /// Whether losing pod after pod brings it to an end.
    pub fn gives_up(&self) -> bool {
        let per_index =
            self.indexing.as_ref().and_then(|indexing| indexing.backoff_limit).filter(|_| !self.restarts_in_place);
        per_index.unwrap_or(u32::MAX).min(self.backoff_limit) <= MOST_RETRIES
            && self.failure_rules.iter().all(|rule| rule.action != FailureAction::Ignore)
    }
}

/// As a dump has it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct JobStatus {
    pub succeeded: u32,
    pub failed: u32,
    pub completed_indexes: Indexes,
    pub failed_indexes: Indexes,
    pub started_ago: Time,
    pub outcome: Option<JobOutcome>,
    pub finished_ago: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobOutcome {
    Complete,
    Failed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FailureRule {
    pub action: FailureAction,
    pub trigger: FailureTrigger,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureAction {
    FailJob,
    FailIndex,
    Ignore,
    Count,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FailureTrigger {
    ExitCodes {
        listed: Vec<i32>,
        is_negated: bool,
    },
    /// The condition `DisruptionTarget`.
    Disruption,
    /// A condition that no pod gets here.
    Other,
}

/// `completionMode: Indexed`.
#[derive(Debug, Clone, PartialEq)]
pub struct Indexing {
    /// `backoffLimitPerIndex`.
    pub backoff_limit: Option<u32>,
    pub max_failed: Option<u32>,
    /// The Job has succeeded once so many of those indexes have.
    pub success_rules: Vec<(u32, Indexes)>,
}

/// Sorted, and none overlaps another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Indexes(pub Vec<Range<u32>>);

impl Indexes {
    pub fn run_with(&self, index: u32) -> Option<&Range<u32>> {
        self.0.get(self.0.partition_point(|run| run.end <= index)).filter(|run| run.contains(&index))
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub fn count_shared(&self, other: &Indexes) -> u32 {
        let shared = |own: &Range<u32>| {
            let near = other.0[other.0.partition_point(|run| run.end <= own.start)..].iter();
            near.take_while(|run| run.start < own.end)
                .map(|run| run.end.min(own.end) - run.start.max(own.start))
                .sum::<u32>()
        };
        self.0.iter().map(shared).sum()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CronJob {
    pub schedule: Schedule,
    pub concurrency: Concurrency,
    pub suspended: bool,
    pub starting_deadline: Option<Time>,
    /// How many complete Jobs it keeps, and how many failed ones.
    pub history_limits: [u32; 2],
    /// From a dump: when it last made a Job, or else was made itself. In microseconds since 1970.
    pub last_scheduled: Option<i64>,
    pub job: Job,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Concurrency {
    Allow,
    Forbid,
    Replace,
}
