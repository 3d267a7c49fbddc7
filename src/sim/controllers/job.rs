//! Job: keeps `parallelism` pods going until enough have succeeded, or too many have failed.

use crate::model::{Delay, Error, Job, Time, Workload};
use crate::scheduler::ids::PodId;
use crate::sim::lifecycle::Ending;
use crate::sim::pod::{Pod, WorkloadId};
use crate::sim::random::Random;
use crate::sim::timers::{Step, Timer};
use crate::sim::world::World;

/// The causes for which a Job deletes its own pods. Any other deletion counts as a failure.
const SCALE_DOWN: &str = "scale-down";
const JOB_ENDED: &str = "job ended";

#[derive(Debug, Default)]
pub struct JobState {
    succeeded: u32,
    failed: u32,
    /// Of its active pods alone, as the real controller counts them.
    restarts: u32,
    restarts_in_place: bool,
    is_over: bool,
    /// Set while the Job is going.
    pub deadline: Option<Time>,
    /// The pods' lifetime, their chance of failure, and the stream for both.
    luck: Option<Box<(Delay, f64, Random)>>,
}

impl JobState {
    pub fn new(seed: u64, spec: &Workload, job: &Job) -> JobState {
        let random = Random::new(seed, &format!("lifetimes/{}", spec.id));
        let luck = job.lifetime.clone().map(|lifetime| Box::new((lifetime, job.failure_rate, random)));
        let Job { succeeded, failed, restarts_in_place, finished, .. } = *job;
        JobState { succeeded, failed, restarts_in_place, is_over: finished, luck, ..JobState::default() }
    }

    /// A new pod's lifetime, and whether it ends in failure. Pods of other kinds live for ever.
    #[inline]
    pub fn draw_fate(&mut self) -> (Time, bool) {
        let Some((lifetime, failure_rate, random)) = self.luck.as_deref_mut() else { return (Time::NEVER, false) };
        (random.delay(lifetime), random.unit() < *failure_rate)
    }

    pub fn count_ending(&mut self, pod: &Pod, ending: Ending<'_>) {
        self.restarts = self.restarts.saturating_sub(pod.particulars.as_ref().map_or(0, |own| own.restarts));
        match ending {
            Ending::Succeeded => self.succeeded = self.succeeded.saturating_add(1),
            Ending::DeletedBy(SCALE_DOWN | JOB_ENDED) => {}
            Ending::Failed(_) | Ending::DeletedBy(_) => self.failed = self.failed.saturating_add(1),
        }
    }
}

impl World<'_> {
    /// The pod's lifetime has ended in an error.
    pub fn fail_pod(&mut self, id: PodId) {
        let workload = self.pods[id].revision.map(|revision| self.revisions[revision].workload);
        let Some(workload) = workload.filter(|&workload| self.workloads[workload].job.restarts_in_place) else {
            return self.end_pod(id, Ending::Failed("its container exited with an error"));
        };
        let (pod, job) = (&mut self.pods[id], &mut self.workloads[workload].job);
        job.restarts += 1;
        pod.particulars_mut().restarts += 1;
        (pod.lifetime, pod.ends_in_failure) = job.draw_fate();
        self.set_pod_timer(id, self.pods[id].lifetime, Step::Finished);
        self.log_pod("restarted", id, None);
        self.resync(workload);
    }

    pub(super) fn sync_job(&mut self, id: WorkloadId, spec: &Workload, job: &Job) -> Result<(), Error> {
        let current = self.current_revision(id, spec);
        let revisions = self.workloads[id].revisions.clone();
        let active = revisions.iter().map(|&revision| self.revisions[revision].pods.len() as u32).sum();
        let (parallelism, state) = (self.workloads[id].replicas, &mut self.workloads[id].job);
        if state.is_over {
            return Ok(());
        }
        if job.suspended {
            state.deadline = None;
        } else if let (None, Some(limit)) = (state.deadline, job.active_deadline) {
            state.deadline = Some(self.now + limit);
            self.timers.set(self.now + limit, Timer::JobDeadline(id));
        }
        let is_complete =
            job.completions.map_or(state.succeeded > 0 && active == 0, |needed| state.succeeded >= needed);
        let failure = if state.failed > job.backoff_limit {
            Some(format!(
                "{} of its pods failed or were evicted, and its backoffLimit is {}",
                state.failed, job.backoff_limit
            ))
        } else if state.restarts >= job.backoff_limit.max(1) {
            Some(format!(
                "its containers were restarted {} time(s), and its backoffLimit is {}",
                state.restarts, job.backoff_limit
            ))
        } else {
            let is_late = !is_complete && state.deadline.is_some_and(|deadline| deadline <= self.now);
            is_late.then(|| "it passed its activeDeadlineSeconds".to_string())
        };
        if is_complete || failure.is_some() {
            (state.is_over, state.deadline) = (true, None);
            if let Some(failure) = failure {
                self.note(format!("{} failed at {}: {failure}", self.workloads[id], self.now));
            }
            return self.match_count(&revisions, current, 0, JOB_ENDED);
        }
        let wanted = match job.completions {
            _ if job.suspended => 0,
            Some(needed) => parallelism.min(needed - state.succeeded),
            // Once one has succeeded, the rest only finish.
            None if state.succeeded > 0 => active,
            None => parallelism,
        };
        let terminating = revisions.iter().map(|&revision| self.revisions[revision].terminating).sum();
        let held_back = if job.awaits_termination { wanted.saturating_sub(active).min(terminating) } else { 0 };
        self.match_count(&revisions, current, wanted - held_back, SCALE_DOWN)
    }
}
