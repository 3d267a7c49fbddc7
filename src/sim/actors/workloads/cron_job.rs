//! CronJob: makes a Job at each time of its schedule, and keeps the last few that have finished.
//!
//! Follows Kubernetes' `pkg/controller/cronjob/cronjob_controllerv2.go` and `utils.go`.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::job::JobState;
use crate::model::{Concurrency, CronJob, Error, JobOutcome, Recurrence, Schedule, Time, Workload};
use crate::sim::records::Cause;
use crate::sim::store::{Api, RevisionId, WorkloadChange, WorkloadId};

#[derive(Debug, Clone, Default)]
pub struct CronJobState {
    /// Those that have not finished, or still have a pod.
    jobs: FxHashMap<RevisionId, OwnJob>,
    /// Those that its concurrency policy goes by.
    active: BTreeSet<RevisionId>,
    changed: BTreeSet<RevisionId>,
    alarms: BTreeSet<(Time, RevisionId)>,
    /// Complete Jobs and failed ones, oldest first, with whether they were made in the run.
    history: [VecDeque<(RevisionId, bool)>; 2],
    spare: Vec<RevisionId>,
    /// In microseconds since 1970.
    last_scheduled: i64,
    next_start: Option<Time>,
    /// Finding one is slow, and every change to a pod asks for it.
    known_firing: Option<KnownFiring>,
}

#[derive(Debug, Clone)]
struct KnownFiring {
    spec: Arc<Workload>,
    after: i64,
    at: Option<i64>,
}

#[derive(Debug, Clone)]
struct OwnJob {
    state: JobState,
    /// The Job's own object, or the CronJob as it was when it made this one.
    spec: Arc<Workload>,
}

impl CronJobState {
    pub fn awaits(&self, at: Time) -> bool {
        self.next_start == Some(at)
            || self.alarms.range((at, RevisionId::default())..).next().is_some_and(|alarm| alarm.0 == at)
    }

    pub fn sync(
        &mut self,
        id: WorkloadId,
        spec: &Arc<Workload>,
        cron: &CronJob,
        api: &mut Api<'_>,
    ) -> Result<(), Error> {
        while let Some(change) = api.next_change(id) {
            self.observe(change, cron, api);
        }
        while let Some(&(_, revision)) = self.alarms.first().filter(|(at, _)| *at <= api.now()) {
            self.alarms.pop_first();
            self.changed.insert(revision);
        }
        for revision in std::mem::take(&mut self.changed) {
            self.sync_job(id, revision, api)?;
        }
        for (finished, limit) in self.history.iter_mut().zip(cron.history_limits) {
            for (revision, is_own) in finished.drain(..finished.len().saturating_sub(limit as usize)) {
                api.delete_job(revision, Cause::JobEnded);
                self.spare.extend(is_own.then_some(revision));
            }
        }
        self.follow_schedule(id, spec, cron, api);
        Ok(())
    }

    fn observe(&mut self, change: WorkloadChange, cron: &CronJob, api: &mut Api<'_>) {
        match change {
            WorkloadChange::Created(_) => {
                // One that is made later on has no past, whatever its manifest says.
                let dumped = cron.last_scheduled.filter(|_| api.now() == Time::ZERO);
                let last_scheduled = dumped.unwrap_or(cron.schedule.moment(api.now()));
                *self = CronJobState { last_scheduled, ..CronJobState::default() };
            }
            WorkloadChange::Adopted(revision, spec) => self.add(revision, spec, api),
            WorkloadChange::Revision(revision) => _ = self.changed.insert(revision),
            WorkloadChange::Pod(pod) => {
                if let Some(OwnJob { state, spec }) = self.jobs.get_mut(&pod.revision) {
                    spec.job().into_iter().for_each(|job| state.observe(pod, job, api.now()));
                    self.changed.insert(pod.revision);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, revision: RevisionId, spec: Arc<Workload>, api: &mut Api<'_>) {
        let Some(job) = spec.job() else { return };
        let state = self.jobs.remove(&revision).map_or_else(|| JobState::new(job, revision, api), |known| known.state);
        self.jobs.insert(revision, OwnJob { state, spec });
        self.active.insert(revision);
        self.changed.insert(revision);
    }

    fn sync_job(&mut self, id: WorkloadId, revision: RevisionId, api: &mut Api<'_>) -> Result<(), Error> {
        let Some(OwnJob { state, spec }) = self.jobs.get_mut(&revision) else { return Ok(()) };
        let (is_deleted, alarm) = (api.revision(revision).is_being_deleted, state.alarm.take());
        alarm.into_iter().for_each(|at| _ = self.alarms.remove(&(at, revision)));
        if let Some(job) = spec.job().filter(|_| !is_deleted) {
            state.reconcile(job, api.revision(revision).replicas, revision, &[revision], api)?;
        }
        if let Some(at) = state.alarm {
            self.alarms.insert((at, revision));
            (state.alarm != alarm).then(|| api.wake_at(at, id.raw().into()));
        }
        if api.workload(id).refusal.is_some() {
            self.changed.insert(revision);
        }
        // A Job has finished only once its pods are gone.
        let (is_own, is_empty) =
            (!spec.is_revision(), api.revision(revision).pods.is_empty() && api.revision(revision).terminating == 0);
        match state.outcome {
            _ if is_deleted => self.spare.extend((is_own && is_empty).then_some(revision)),
            Some(outcome) if is_empty => {
                self.history[usize::from(outcome == JobOutcome::Failed)].push_back((revision, is_own))
            }
            _ => return Ok(()),
        }
        self.active.remove(&revision);
        if is_empty {
            self.jobs.remove(&revision);
        }
        Ok(())
    }

    fn firing_after(&mut self, after: i64, spec: &Arc<Workload>, schedule: &Schedule) -> Option<i64> {
        // A starting deadline moves `after` with the clock, which changes a cron line's answer only once that is passed.
        let is_cron = matches!(schedule.recurrence, Recurrence::Cron(..));
        let holds = |known: &KnownFiring| {
            Arc::ptr_eq(&known.spec, spec)
                && (known.after == after || is_cron && known.after < after && known.at.is_none_or(|at| after < at))
        };
        let known = self.known_firing.take().filter(holds);
        let find = || KnownFiring { spec: spec.clone(), after, at: schedule.next(after) };
        self.known_firing.insert(known.unwrap_or_else(find)).at
    }

    fn follow_schedule(&mut self, id: WorkloadId, spec: &Arc<Workload>, cron: &CronJob, api: &mut Api<'_>) {
        let (schedule, now) = (&cron.schedule, cron.schedule.moment(api.now()));
        // What holds it up brings another turn when it ends, and a start that was missed is then made up for.
        if cron.suspended || cron.concurrency == Concurrency::Forbid && !self.active.is_empty() {
            self.next_start = None;
            return;
        }
        let earliest = cron.starting_deadline.map_or(i64::MIN, |deadline| now.saturating_sub_unsigned(deadline.0));
        let next = self.firing_after(self.last_scheduled.max(earliest), spec, schedule);
        let Some(due) = next.filter(|&next| next <= now) else {
            let next = next.map(|next| schedule.time(next));
            if std::mem::replace(&mut self.next_start, next) != next {
                api.wake_at(next.unwrap_or(Time::NEVER), id.raw().into());
            }
            return;
        };
        if cron.concurrency == Concurrency::Replace {
            std::mem::take(&mut self.active).into_iter().for_each(|old| api.delete_job(old, Cause::JobEnded));
        }
        self.last_scheduled = schedule.latest(due, now);
        // Named by its minute, as in Kubernetes.
        let revision = api.add_job(id, spec, &format!("{}-{}", spec.id.name, now / 60_000_000), self.spare.pop());
        self.add(revision, spec.clone(), api);
        api.requeue(id);
    }
}
