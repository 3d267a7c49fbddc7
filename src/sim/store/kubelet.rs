//! A bound pod starts, becomes ready, finishes and shuts down.

use super::census::step;
use super::limits::Turn;
use super::pod::{Ending, Failure, Pod, PodState, RevisionId};
use super::timers::{PodStep, Timer};
use super::{PodEvent, Store, Writer};
use crate::model::{Delay, Time, Workload};
use crate::scheduler::ids::PodId;
use crate::sim::random::Random;

#[derive(Debug, Clone)]
pub struct Kubelet {
    startups: Random,
    shutdowns: Random,
    /// The timers of old pods that are gone once the scheduler has had its turn.
    lingering: Vec<Timer>,
}

impl Kubelet {
    pub fn new(seed: u64) -> Kubelet {
        Kubelet {
            startups: Random::new(seed, "startups"),
            shutdowns: Random::new(seed, "shutdowns"),
            lingering: Vec::new(),
        }
    }
}

/// How long a Job's containers run, and how they exit.
#[derive(Debug, Clone)]
pub struct JobContainers {
    lifetime: Delay,
    failure_rate: f64,
    restart_on_failure: bool,
    luck: Random,
}

impl JobContainers {
    /// `None` if they run for ever, or are no Job's.
    pub fn of(seed: u64, spec: &Workload) -> Option<Box<JobContainers>> {
        let job = spec.job()?;
        Some(Box::new(JobContainers {
            lifetime: job.lifetime.clone()?,
            failure_rate: job.failure_rate,
            restart_on_failure: job.restarts_in_place,
            luck: Random::new(seed, &format!("lifetimes/{}", spec.id)),
        }))
    }

    /// A lifetime, and whether it ends in failure.
    fn draw(&mut self) -> (Time, bool) {
        (self.luck.delay(&self.lifetime), self.luck.unit() < self.failure_rate)
    }
}

impl Store {
    #[inline]
    fn containers_of(&mut self, id: RevisionId) -> Option<&mut JobContainers> {
        let revision = &mut self.revisions[id];
        revision.containers.as_deref_mut().or(self.workloads[revision.workload].containers.as_deref_mut())
    }

    /// For a pod that is about to be inserted. Only a Job's have one.
    #[inline]
    pub(super) fn draw_lifetime(&mut self, pod: &mut Pod) {
        if let Some(revision) = pod.revision.filter(|_| pod.fault().is_none())
            && let Some(containers) = self.containers_of(revision)
        {
            (pod.lifetime, pod.ends_in_failure) = containers.draw();
        }
    }

    #[inline]
    pub(super) fn set_ready(&mut self, id: PodId, ready: bool) {
        let pod = &mut self.pods[id];
        if pod.is_ready() != ready {
            pod.ready_since = if ready { self.now } else { Time::NEVER };
            let Pod { class, revision, state, .. } = *pod;
            self.count_healthy(class, ready);
            if let Some(revision) = revision {
                step(&mut self.revisions[revision].ready, ready);
                match state {
                    PodState::Running => self.count_serving(revision, ready),
                    _ => self.census.touch(self.revisions[revision].workload),
                }
            }
            self.changes.raise_version();
        }
        self.pod_changed(id, PodEvent::Progressed);
        let min_ready = self.workload_of(id).map_or(Time::ZERO, |workload| workload.min_ready);
        let wait = min_ready - self.pods[id].started_ago();
        if ready && wait > Time::ZERO {
            self.set_pod_timer(id, wait, PodStep::Available);
        } else {
            self.set_available(id, ready);
        }
    }

    #[inline]
    fn set_available(&mut self, id: PodId, available: bool) {
        let pod = &mut self.pods[id];
        if let Some(revision) = pod.revision
            && std::mem::replace(&mut pod.available, available) != available
        {
            let count = &mut self.revisions[revision].available;
            *count = if available { *count + 1 } else { *count - 1 };
            self.pod_changed(id, PodEvent::AvailabilityChanged);
        }
    }

    fn pod_timer(&self, pod: PodId, step: PodStep) -> Timer {
        Timer::Pod { pod, generation: self.pods[pod].generation, step }
    }

    #[inline]
    pub(super) fn set_pod_timer(&mut self, pod: PodId, delay: Time, step: PodStep) {
        self.set_timer(delay, self.pod_timer(pod, step));
    }

    pub(super) fn cancel_timers(&mut self, id: PodId) {
        self.pods[id].generation = self.pods[id].generation.wrapping_add(1);
    }

    /// Once the scheduler has had its turn.
    pub(super) fn release_lingering_pods(&mut self) {
        std::mem::take(&mut self.kubelet.lingering).into_iter().for_each(|timer| self.set_timer(Time::ZERO, timer));
    }
}

impl Writer<'_> {
    pub(super) fn take_step(&mut self, id: PodId, step: PodStep) {
        match step {
            PodStep::Bound => self.finish_binding(id),
            PodStep::Started => self.run_pod(id),
            PodStep::HostFound => self.begin_billing(id),
            PodStep::Reclaimed => self.reclaim(id),
            PodStep::AttemptEnded => self.end_attempt(id),
            PodStep::Retry => self.begin_attempt(id),
            PodStep::Available => self.set_available(id, true),
            PodStep::Finished if self.pods[id].ends_in_failure => self.fail_container(id),
            PodStep::Finished => {
                self.note_turn(id, Turn::Succeeded);
                self.end_pod(id, Ending::Succeeded);
            }
            PodStep::Gone => self.remove_pod(id),
            PodStep::Overdue => self.mark_overdue(id),
        }
    }

    /// On an ordinary node that is down, nothing happens until it is back.
    #[inline]
    pub(super) fn start(&mut self, id: PodId) {
        let store = &mut *self.store;
        let node = &store.nodes[store.pods[id].node];
        if node.elastic_zone.is_some() {
            self.begin_attempt(id);
        } else if node.is_up() {
            let timing = store.timing_of(id);
            let own = timing.as_ref().and_then(|timing| timing.startup.as_ref());
            match store.kubelet.startups.delay(own.unwrap_or(&store.scenario.startup_time)) {
                Time::ZERO => self.run_pod(id),
                delay => store.set_pod_timer(id, delay, PodStep::Started),
            }
        }
    }

    #[inline]
    pub(super) fn run_pod(&mut self, id: PodId) {
        let fault = self.pods[id].fault().map(|fault| fault.starts);
        if fault != Some(false) {
            self.mark_running(id);
            self.set_ready(id, fault.is_none());
        }
    }

    #[inline]
    pub(super) fn mark_running(&mut self, id: PodId) {
        let store = &mut *self.store;
        debug_assert_eq!(store.pods[id].state, PodState::Starting);
        store.set_state(id, PodState::Running);
        let pod = &mut store.pods[id];
        if !pod.has_run() {
            pod.first_ran = store.now;
            pod.revision.into_iter().for_each(|revision| store.revisions[revision].started += 1);
        }
        store.set_pod_timer(id, store.pods[id].lifetime, PodStep::Finished);
        self.log_pod("running", id, None);
    }

    fn fail_container(&mut self, id: PodId) {
        let store = &mut *self.store;
        let containers = store.pods[id].revision.and_then(|revision| store.containers_of(revision));
        let is_certain = containers.as_ref().is_some_and(|containers| containers.failure_rate >= 1.0);
        let next_run = containers.filter(|containers| containers.restart_on_failure).map(JobContainers::draw);
        if is_certain {
            store.note_certain_failure(id);
        }
        let Some(next_run) = next_run else { return self.end_pod(id, Ending::Failed(Failure::Container)) };
        let pod = &mut store.pods[id];
        (pod.lifetime, pod.ends_in_failure) = next_run;
        store.pods[id].extras_mut().restarts += 1;
        store.set_pod_timer(id, store.pods[id].lifetime, PodStep::Finished);
        store.note_turn(id, Turn::Restarted);
        store.pod_changed(id, PodEvent::Restarted);
        self.log_pod("restarted", id, None);
    }

    /// A real pod never goes faster than a rollout replaces it, and the room that it still holds steers its replacement
    /// elsewhere. So with `lingers`, even an instant shutdown waits for the scheduler's turn.
    pub(super) fn shut_down(&mut self, id: PodId, lingers: bool) {
        let store = &mut *self.store;
        let grace = store.rules(store.pods[id].class).termination_grace;
        let node = &store.nodes[store.pods[id].node];
        if node.is_up() || grace == Time::ZERO {
            let timing = store.timing_of(id);
            let own = timing.as_ref().and_then(|timing| timing.shutdown.as_ref());
            // The kubelet's times are for ordinary nodes. On a virtual one, only a pod that ran has anything to stop.
            let stops_at_once = node.elastic_zone.is_some() && !(own.is_some() && store.pods[id].has_run());
            let longest = if stops_at_once { Time::ZERO } else { grace };
            match store.kubelet.shutdowns.delay(own.unwrap_or(&store.scenario.shutdown_time)).min(longest) {
                Time::ZERO if lingers && longest > Time::ZERO => {
                    store.kubelet.lingering.push(store.pod_timer(id, PodStep::Gone));
                }
                Time::ZERO => self.remove_pod(id),
                delay => store.set_pod_timer(id, delay, PodStep::Gone),
            }
        } else {
            store.strand(id);
        }
    }
}
