//! Job: keeps `parallelism` pods going until enough have succeeded, or too many have failed.
//!
//! Follows Kubernetes' `pkg/controller/job/job_controller.go`, `pod_failure_policy.go` and `backoff_utils.go`.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::job_indexes::{Backoff, IndexState};
use crate::model::{
    Error, FAILED_EXIT_CODE, FailureAction, FailureTrigger, Job, JobOutcome, KILLED_EXIT_CODE, Time, Workload,
    WorkloadKind,
};
use crate::scheduler::ids::PodId;
use crate::sim::records::Cause;
use crate::sim::store::{Api, Ending, Failure, NewPod, PodChange, PodEvent, RevisionId, WorkloadChange, WorkloadId};

#[derive(Debug, Clone, Default)]
pub struct JobState {
    succeeded: u32,
    failed: u32,
    /// Of its active pods alone, as the real controller counts them.
    restarts: u32,
    /// Deleted pods that have failed only once they are gone.
    terminating: FxHashMap<PodId, Ending>,
    has_met_fatal_rule: bool,
    backoff: Backoff,
    indexes: Option<IndexState>,
    /// How much of its deadline was used up before it came into the run.
    head_start: Time,
    deadline: Option<Time>,
    pub outcome: Option<JobOutcome>,
    /// Its deadline, or the end of a back-off that it waits for.
    pub alarm: Option<Time>,
}

/// A Job that is a workload of its own.
pub fn sync(state: &mut JobState, id: WorkloadId, spec: &Workload, job: &Job, api: &mut Api<'_>) -> Result<(), Error> {
    let (current, alarm) = (api.current_revision(id, spec), state.alarm);
    while let Some(change) = api.next_change(id) {
        match change {
            WorkloadChange::Created(first) => *state = JobState::new(first.job().unwrap_or(job), current, api),
            WorkloadChange::Pod(pod) => state.observe(pod, job, api.now()),
            _ => {}
        }
    }
    let (revisions, parallelism) = (api.workload(id).revisions.clone(), api.workload(id).replicas);
    state.reconcile(job, parallelism, current, &revisions, api)?;
    state.alarm.filter(|_| state.alarm != alarm).into_iter().for_each(|at| api.wake_at(at, id.raw().into()));
    Ok(())
}

fn action_for(job: &Job, ending: Ending, has_run: bool) -> FailureAction {
    use Cause::{Autoscaler, Drain, NodeRemoval, Preemption, Taint};
    let exit_code = match ending {
        Ending::Failed(Failure::Container) => Some(FAILED_EXIT_CODE),
        Ending::Deleted(cause) if has_run && cause != NodeRemoval => Some(KILLED_EXIT_CODE),
        _ => None,
    };
    let rule = job.failure_rules.iter().find(|rule| match &rule.trigger {
        FailureTrigger::ExitCodes { listed, is_negated } => {
            exit_code.is_some_and(|code| listed.contains(&code) != *is_negated)
        }
        FailureTrigger::Disruption => {
            matches!(ending, Ending::Deleted(Preemption | Drain | Autoscaler | Taint | NodeRemoval))
        }
        FailureTrigger::Other => false,
    });
    rule.map_or(FailureAction::Count, |rule| rule.action)
}

impl JobState {
    pub fn new(job: &Job, revision: RevisionId, api: &mut Api<'_>) -> JobState {
        let status = &job.status;
        if let (Some(_), Some(kept_for)) = (status.outcome, job.kept_for) {
            api.expire_finished_pods(revision, api.now() + (kept_for - status.finished_ago));
        }
        JobState {
            succeeded: status.succeeded.max(status.completed_indexes.count()),
            failed: status.failed,
            indexes: IndexState::of(job),
            head_start: status.started_ago,
            outcome: status.outcome,
            ..JobState::default()
        }
    }

    pub fn has_deadline(&self) -> bool {
        self.deadline.is_some()
    }

    pub fn observe(&mut self, pod: PodChange, job: &Job, now: Time) {
        match pod.event {
            PodEvent::Created => {
                self.indexes.iter_mut().zip(pod.index).for_each(|(indexes, index)| indexes.take(index))
            }
            PodEvent::Restarted => self.restarts = self.restarts.saturating_add(1),
            PodEvent::Ended(ending) => {
                self.restarts = self.restarts.saturating_sub(pod.restarts);
                match ending {
                    Ending::Deleted(_) if job.awaits_termination => _ = self.terminating.insert(pod.id, ending),
                    // The dump's status has counted it already.
                    Ending::Deleted(Cause::Input) => self.release_index(pod),
                    _ => self.count(pod, ending, job, now),
                }
            }
            PodEvent::Gone => {
                self.terminating.remove(&pod.id).into_iter().for_each(|ending| self.count(pod, ending, job, now))
            }
            PodEvent::Progressed | PodEvent::AvailabilityChanged => {}
        }
    }

    fn release_index(&mut self, pod: PodChange) {
        self.indexes.iter_mut().zip(pod.index).for_each(|(indexes, index)| indexes.release(index));
    }

    fn count(&mut self, pod: PodChange, ending: Ending, job: &Job, now: Time) {
        match ending {
            // The Job deletes these itself, or they are those of an earlier Job of its name.
            Ending::Deleted(Cause::ScaleDown | Cause::JobEnded | Cause::WorkloadDeletion) => self.release_index(pod),
            Ending::Succeeded => {
                let is_new =
                    self.indexes.as_mut().is_none_or(|indexes| pod.index.is_some_and(|index| indexes.succeed(index)));
                (self.succeeded, self.backoff) = (self.succeeded.saturating_add(is_new.into()), Backoff::default());
            }
            Ending::Failed(_) | Ending::Deleted(_) => {
                let action = action_for(job, ending, pod.has_run);
                self.failed = self.failed.saturating_add((action != FailureAction::Ignore).into());
                self.has_met_fatal_rule |= action == FailureAction::FailJob;
                self.backoff.extend(now);
                self.indexes.iter_mut().zip(pod.index).for_each(|(indexes, index)| indexes.fail(index, action, now));
            }
        }
    }

    /// Why the Job has failed, if it has.
    fn failure(&self, job: &Job, is_late: bool) -> Option<String> {
        let (JobState { failed, restarts, .. }, limit) = (self, job.backoff_limit);
        if self.has_met_fatal_rule {
            Some("a pod met a FailJob rule of its podFailurePolicy".to_string())
        } else if *failed > limit {
            Some(format!("{failed} of its pods failed or were evicted, and its backoffLimit is {limit}"))
        } else if *restarts >= limit.max(1) {
            Some(format!("its containers were restarted {restarts} time(s), and its backoffLimit is {limit}"))
        } else if is_late {
            Some("it passed its activeDeadlineSeconds".to_string())
        } else {
            self.indexes.as_ref()?.failure(self.succeeded)
        }
    }

    /// It has to have seen every change to the pods of its `revisions`. New ones are of `current`.
    pub fn reconcile(
        &mut self,
        job: &Job,
        parallelism: u32,
        current: RevisionId,
        revisions: &[RevisionId],
        api: &mut Api<'_>,
    ) -> Result<(), Error> {
        let (now, active) = (api.now(), api.active_pods(revisions));
        self.alarm = None;
        if job.is_managed_elsewhere {
            return Ok(());
        }
        if self.outcome.is_some() {
            delete_pods(revisions, active, Cause::JobEnded, api);
            return Ok(());
        }
        self.indexes.iter_mut().for_each(|indexes| indexes.resize(job.completions));
        let head_start = std::mem::take(&mut self.head_start);
        self.deadline =
            self.deadline.or(job.active_deadline.map(|limit| now + (limit - head_start))).filter(|_| !job.suspended);
        let is_complete = job.completions.map_or(self.succeeded > 0 && active == 0, |needed| self.succeeded >= needed)
            || self.indexes.as_ref().is_some_and(IndexState::meets_success_policy);
        let failure = self.failure(job, !is_complete && self.deadline.is_some_and(|deadline| deadline <= now));
        if is_complete || failure.is_some() {
            self.finish(job, failure, current, revisions, api);
            return Ok(());
        }
        let wanted = match job.completions {
            _ if job.suspended => 0,
            Some(needed) => parallelism.min(needed - self.succeeded),
            // Once one has succeeded, the rest only finish.
            None if self.succeeded > 0 => active,
            None => parallelism,
        };
        delete_pods(revisions, active.saturating_sub(wanted), Cause::ScaleDown, api);
        let missing = wanted.saturating_sub(active).saturating_sub(self.terminating.len() as u32);
        let retry = self.create_pods(missing, current, api)?;
        self.alarm = self.deadline.into_iter().chain(retry).min();
        Ok(())
    }

    fn finish(
        &mut self,
        job: &Job,
        failure: Option<String>,
        current: RevisionId,
        revisions: &[RevisionId],
        api: &mut Api<'_>,
    ) {
        let (id, now) = (api.revision(current).workload, api.now());
        (self.outcome, self.deadline) =
            (Some(if failure.is_some() { JobOutcome::Failed } else { JobOutcome::Complete }), None);
        match (failure, api.workload(id)) {
            (Some(failure), entry) if entry.kind == Some(WorkloadKind::CronJob) => {
                api.note_of(&format!("Jobs of {entry} failed"), format!("at {now} ({failure})"));
            }
            (Some(failure), entry) => api.note(format!("{entry} failed at {now}: {failure}")),
            (None, _) => {}
        }
        if !api.workload(id).is_endless() {
            api.note_progress();
        }
        delete_pods(revisions, u32::MAX, Cause::JobEnded, api);
        if let Some(kept_for) = job.kept_for {
            revisions.iter().for_each(|&revision| api.expire_finished_pods(revision, now + kept_for));
        }
    }

    /// Says when to try again, if a back-off holds any of them up.
    fn create_pods(&mut self, missing: u32, revision: RevisionId, api: &mut Api<'_>) -> Result<Option<Time>, Error> {
        let (now, mut retry, mut from) = (api.now(), None, 0);
        for _ in 0..missing {
            let (index, own_backoff) = match self.indexes.as_mut().map(|indexes| indexes.first_pending(from)) {
                Some(Some((index, backoff))) => (Some(index), backoff),
                Some(None) => break,
                None => (None, None),
            };
            from = index.map_or(0, |index| index + 1);
            match own_backoff {
                None if self.backoff.until > now => return Ok(Some(self.backoff.until)),
                Some(until) if until > now => retry = Some(retry.map_or(until, |other| until.min(other))),
                _ if api.create_pod(NewPod { index, ..NewPod::of(revision) })? => {}
                _ => break,
            }
        }
        Ok(retry)
    }
}

/// Those that have come the least far go first.
fn delete_pods(revisions: &[RevisionId], count: u32, cause: Cause, api: &mut Api<'_>) {
    if count > 0 {
        let mut pods: Vec<PodId> = revisions.iter().flat_map(|&id| &api.revision(id).pods).copied().collect();
        pods.sort_by_key(|&id| {
            let pod = api.pod(id);
            (pod.is_bound(), pod.has_run(), Reverse(pod.ready_since), Reverse(pod.uid()))
        });
        pods.into_iter().take(count as usize).for_each(|pod| api.delete_pod(pod, cause));
    }
}
