//! Job: keeps `parallelism` pods going until enough have succeeded, or too many have failed.
//!
//! Follows Kubernetes' `pkg/controller/job/job_controller.go`.

use super::replica_set::PodCount;
use crate::model::{Controller, Error, Job, Time, Workload};
use crate::sim::records::Cause;
use crate::sim::store::{Api, Ending, PodChange, PodEvent, WorkloadChange, WorkloadId};

#[derive(Debug, Clone, Default)]
pub struct JobState {
    pods: PodCount,
    succeeded: u32,
    failed: u32,
    /// Of its active pods alone, as the real controller counts them.
    restarts: u32,
    is_over: bool,
    /// Set while the Job is going.
    pub deadline: Option<Time>,
}

impl JobState {
    fn observe(&mut self, change: &WorkloadChange) {
        self.pods.observe(change);
        match *change {
            WorkloadChange::Created(ref spec) => {
                if let Controller::Job(Job { succeeded, failed, finished, .. }) = spec.controller {
                    *self = JobState { succeeded, failed, is_over: finished, ..JobState::default() };
                }
            }
            WorkloadChange::Pod(PodChange { event: PodEvent::Restarted, .. }) => self.restarts += 1,
            WorkloadChange::Pod(PodChange { event: PodEvent::Ended(ending), restarts, .. }) => {
                self.restarts = self.restarts.saturating_sub(restarts);
                match ending {
                    Ending::Succeeded => self.succeeded = self.succeeded.saturating_add(1),
                    // The Job deletes these itself. Any other deletion counts as a failure.
                    Ending::Deleted(Cause::ScaleDown | Cause::JobEnded) => {}
                    Ending::Failed(_) | Ending::Deleted(_) => self.failed = self.failed.saturating_add(1),
                }
            }
            _ => {}
        }
    }

    /// Why the Job has failed, if it has.
    fn failure(&self, job: &Job, is_late: bool) -> Option<String> {
        let (JobState { failed, restarts, .. }, limit) = (self, job.backoff_limit);
        if *failed > limit {
            Some(format!("{failed} of its pods failed or were evicted, and its backoffLimit is {limit}"))
        } else if *restarts >= limit.max(1) {
            Some(format!("its containers were restarted {restarts} time(s), and its backoffLimit is {limit}"))
        } else {
            is_late.then(|| "it passed its activeDeadlineSeconds".to_string())
        }
    }

    pub fn sync(&mut self, id: WorkloadId, spec: &Workload, job: &Job, api: &mut Api<'_>) -> Result<(), Error> {
        while let Some(change) = api.next_change(id) {
            self.observe(&change);
        }
        let (current, now) = (api.current_revision(id, spec), api.now());
        if self.is_over {
            return Ok(());
        }
        if job.suspended {
            self.deadline = None;
        } else if let (None, Some(limit)) = (self.deadline, job.active_deadline) {
            self.deadline = Some(now + limit);
            api.wake_at(now + limit, id.raw().into());
        }
        let entry = api.workload(id);
        let active = api.active_pods(&entry.revisions);
        let is_complete = job.completions.map_or(self.succeeded > 0 && active == 0, |needed| self.succeeded >= needed);
        let failure = self.failure(job, !is_complete && self.deadline.is_some_and(|deadline| deadline <= now));
        if is_complete || failure.is_some() {
            (self.is_over, self.deadline) = (true, None);
            if let Some(failure) = failure {
                api.note(format!("{entry} failed at {now}: {failure}"));
            }
            return self.pods.reach(0, current, Cause::JobEnded, api);
        }
        let wanted = match job.completions {
            _ if job.suspended => 0,
            Some(needed) => entry.replicas.min(needed - self.succeeded),
            // Once one has succeeded, the rest only finish.
            None if self.succeeded > 0 => active,
            None => entry.replicas,
        };
        let terminating = entry.revisions.iter().map(|&revision| api.revision(revision).terminating).sum();
        let held_back = if job.awaits_termination { wanted.saturating_sub(active).min(terminating) } else { 0 };
        self.pods.reach(wanted - held_back, current, Cause::ScaleDown, api)
    }
}
