//! The store's side of time: the start and end of an instant, and what its own timers do.

use super::timers::{Alarm, Outlook, PodStep, Timer, Timers};
use super::{Store, WorkloadId, Writer};
use crate::model::Time;
use crate::scheduler::ids::PodId;

const MANY_BINDS: usize = 1_000;

impl Store {
    pub fn advance_to(&mut self, now: Time) {
        debug_assert!(now >= self.now, "time went back from {} to {now}", self.now);
        (self.now, self.bound_this_instant) = (now, 0);
        self.work.begin_instant();
    }

    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    pub fn pop_alarm(&mut self) {
        self.timers.pop();
    }

    #[inline]
    pub(super) fn set_timer(&mut self, delay: Time, timer: Timer) {
        self.timers.set(self.now + delay, Alarm::Store(timer));
    }

    #[inline]
    pub fn is_void(&self, at: Time, timer: Timer) -> bool {
        match timer {
            Timer::Pod { pod, generation, .. } => self.pods[pod].generation != generation,
            Timer::TolerationEnds(node) => self.nodes[node].next_eviction != Some(at),
            Timer::Unreachable(outage) => !self.outages[outage as usize].awaits_notice(),
            Timer::EvictionsBegin(node) => self.nodes[node].evicts_from != Some(at),
            Timer::ForceDeletion(node) => self.nodes[node].force_deletes_at != Some(at),
            Timer::FinishedPodsExpire(job) => self.revisions[job].finished.expire_at != Some(at),
            Timer::WaitEnds(pod) => self.wait_ends(pod).is_none_or(|end| end > at),
            Timer::SpotCheck(zone) => {
                self.provider.zones[zone as usize].next_spot_check != Some(at) || !self.may_reclaim(zone as usize)
            }
            Timer::Recovery(_) | Timer::SchedulerFree | Timer::PauseEnds(_) | Timer::Restock => false,
        }
    }

    /// Of whatever is to happen to the workload's pods.
    pub fn outlook_of(&self, id: WorkloadId) -> Outlook {
        if self.workloads[id].is_endless() {
            Outlook::Endless
        } else {
            Outlook::Finite.if_possible(!self.is_looping(id))
        }
    }

    pub(super) fn outlook_of_pod(&self, pod: PodId) -> Outlook {
        self.owner(pod).map_or(Outlook::Finite, |workload| self.outlook_of(workload))
    }

    pub fn outlook(&self, timer: Timer) -> Outlook {
        match timer {
            Timer::Pod { pod, .. } if self.outlook_of_pod(pod) != Outlook::Finite => self.outlook_of_pod(pod),
            Timer::Pod { pod, step: step @ (PodStep::AttemptEnded | PodStep::Retry), .. } => {
                Outlook::Finite.if_possible(self.creation_can_end(pod, step))
            }
            // In a loop of failed pods and their replacements, the attempt under way speaks for these.
            Timer::Pod { step: PodStep::Bound, .. } | Timer::SchedulerFree => Outlook::Following,
            Timer::TolerationEnds(node) => Outlook::Finite.if_possible(self.evictions_can_end(node)),
            Timer::ForceDeletion(node) => Outlook::Finite.if_possible(
                self.pods_on(node)
                    .into_iter()
                    .any(|pod| !self.pods[pod].is_active() && self.outlook_of_pod(pod) == Outlook::Finite),
            ),
            Timer::PauseEnds(workload) => self.outlook_of(workload),
            Timer::WaitEnds(pod) => self.outlook_of_pod(pod),
            Timer::SpotCheck(_) | Timer::Pod { step: PodStep::Reclaimed, .. } => Outlook::Endless,
            Timer::FinishedPodsExpire(job) => self.outlook_of(self.revisions[job].workload),
            Timer::Pod { .. }
            | Timer::Unreachable(_)
            | Timer::EvictionsBegin(_)
            | Timer::Recovery(_)
            | Timer::Restock => Outlook::Finite,
        }
    }
}

impl Writer<'_> {
    #[inline]
    pub fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Pod { pod, step, .. } => self.take_step(pod, step),
            Timer::TolerationEnds(node) => self.enforce_taints(node),
            Timer::Unreachable(outage) => self.mark_unreachable(outage as usize),
            Timer::EvictionsBegin(node) => self.change_node(node, |_| {}),
            Timer::Recovery(outage) => self.recover(outage as usize),
            Timer::ForceDeletion(node) => self.force_delete_pods(node),
            Timer::FinishedPodsExpire(job) => self.delete_finished_pods(job),
            Timer::PauseEnds(workload) => self.requeue(workload),
            Timer::WaitEnds(pod) => self.end_wait(pod),
            Timer::SpotCheck(zone) => self.check_spot_instances(zone as usize),
            Timer::Restock => self.restock(),
            // This only makes the instant: the scheduler looks at the clock itself.
            Timer::SchedulerFree => {}
        }
    }

    pub fn end_instant(&mut self) {
        let store = &mut *self.store;
        debug_assert!(!store.has_unread_changes(), "an instant ended with work queued");
        store.set_gate_clocks();
        store.census.set_unschedulable(store.queue.waiting > 0 && store.now >= store.scheduler_busy_until);
        let names = &store.scheduler.cluster.nodes.resource_names;
        store.census.publish(store.now, &store.workloads, &store.revisions, names, self.observer);
        if store.bound_this_instant > MANY_BINDS && store.scenario.cycle_time == Time::ZERO {
            store.note(format!(
                "more than {MANY_BINDS} pods were bound in one instant, since placing a pod takes no time here. A real \
                 scheduler places some hundreds a second: set `scheduler.cycleTime` to count that"
            ));
        }
        #[cfg(test)]
        store.audit_instant();
    }
}
