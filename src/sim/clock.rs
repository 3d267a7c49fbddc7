//! Moves time on from instant to instant, and decides when a run is over.

use super::records::EndReason;
use super::timers::{Step, Timer};
use super::world::World;
use crate::model::{Error, Time};

const MANY_BINDS: usize = 1_000;

/// What an event that is waiting to happen says about the end of the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// Part of something that will end by itself.
    Finite,
    /// An endless stream's arrival, or a step of one of its pods.
    Endless,
    /// A retry that cannot succeed as things stand.
    Hopeless,
    /// The autoscaler's, which goes on for as long as anything else does.
    Following,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Future {
    /// The last event that is not part of something endless.
    pub last_finite: Option<Time>,
    pub has_endless_arrivals: bool,
}

impl World<'_> {
    /// Applies the scenario and runs it. Afterwards `now` is the end.
    pub fn run(&mut self, until: Option<Time>) -> Result<EndReason, Error> {
        self.set_up()?;
        self.play_instant()?;
        let cut_off = self.scenario.cut_off();
        let mut horizon = cut_off;
        loop {
            let scripted = self.scenario.events.get(self.events_done).map(|event| event.at);
            let next = [scripted, self.next_timer().map(|(at, _)| at)].into_iter().flatten().min();
            let next = match (next, until) {
                (None, None) => return Ok(EndReason::Settled),
                (Some(next), Some(until)) if next <= until => next,
                (_, Some(until)) => {
                    self.now = until;
                    return Ok(EndReason::Until);
                }
                (Some(next), None) if next <= horizon => next,
                (Some(next), None) => {
                    let Some(last) = self.future().last_finite else { return Ok(self.cut_off_at(cut_off)) };
                    horizon = last;
                    next
                }
            };
            self.begin_instant(next);
            self.play_instant()?;
        }
    }

    fn cut_off_at(&mut self, cut_off: Time) -> EndReason {
        self.now = self.now.max(cut_off);
        self.note(format!(
            "the run was cut off at {}, when only endless arrivals or retries that cannot succeed were left. Set `until` \
             to choose the end",
            self.now
        ));
        EndReason::CutOff
    }

    /// Scripted events, then timers, then controllers until they rest, then the scheduler, until nothing changes.
    fn play_instant(&mut self) -> Result<(), Error> {
        let scenario = self.scenario;
        while let Some(event) = scenario.events.get(self.events_done).filter(|event| event.at <= self.now) {
            self.events_done += 1;
            self.perform(&event.action)?;
        }
        loop {
            while let Some(timer) = self.due_timer() {
                self.timers.pop();
                self.count_work()?;
                self.fire(timer)?;
            }
            self.run_controllers()?;
            if self.due_timer().is_some() {
                continue;
            }
            self.schedule()?;
            self.resume_rollouts();
            if self.controllers.are_at_rest() && self.due_timer().is_none() && !self.autoscale()? {
                break;
            }
        }
        self.set_gate_clocks();
        self.publish_census();
        if self.bound_this_instant > MANY_BINDS && scenario.cycle_time == Time::ZERO {
            self.note(format!(
                "more than {MANY_BINDS} pods were bound in one instant, since placing a pod takes no time here. A real \
                 scheduler places some hundreds a second: set `scheduler.cycleTime` to count that"
            ));
        }
        #[cfg(test)]
        self.audit_instant();
        Ok(())
    }

    /// Drops the void timers at the head of the queue, so that they make no instant of their own.
    fn next_timer(&mut self) -> Option<(Time, Timer)> {
        loop {
            let (at, timer) = self.timers.peek()?;
            if self.is_live(at, timer) {
                return Some((at, timer));
            }
            self.timers.pop();
        }
    }

    #[inline]
    fn due_timer(&mut self) -> Option<Timer> {
        self.timers.peek().filter(|(at, _)| *at <= self.now)?;
        self.next_timer().filter(|(at, _)| *at <= self.now).map(|(_, timer)| timer)
    }

    fn is_live(&self, at: Time, timer: Timer) -> bool {
        match timer {
            Timer::Pod { pod, generation, .. } => self.pods[pod].generation == generation,
            Timer::TolerationEnds(node) => self.fleet.machines[node].next_eviction == Some(at),
            Timer::Unreachable(outage) => self.outages[outage as usize].awaits_notice(),
            Timer::EvictionsBegin(node) => self.fleet.machines[node].evicts_from == Some(at),
            Timer::Scan => self.autoscaler.next_scan == Some(at),
            Timer::JobDeadline(workload) => self.workloads[workload].job.deadline == Some(at),
            Timer::DrainRetry(drain) => !self.drains[drain as usize].pods.is_empty(),
            _ => true,
        }
    }

    fn fire(&mut self, timer: Timer) -> Result<(), Error> {
        match timer {
            Timer::Pod { pod, step, .. } => self.take_step(pod, step),
            Timer::TolerationEnds(node) => self.enforce_taints(node),
            Timer::Arrival(stream) => self.arrive(stream as usize)?,
            Timer::Unreachable(outage) => self.mark_unreachable(outage as usize),
            Timer::EvictionsBegin(node) => self.change_node(node, |_| {}),
            Timer::Recovery(outage) => self.recover(outage as usize),
            Timer::DrainRetry(drain) => self.controllers.drains_due.push(drain as usize),
            Timer::JobDeadline(workload) => self.resync(workload),
            Timer::Provisioned { pool, fails } => self.deliver_node(pool as usize, fails)?,
            // These only make the instant: the scheduler and the autoscaler look at the clock themselves.
            Timer::SchedulerFree | Timer::Scan => {}
        }
        Ok(())
    }

    fn outlook(&self, timer: Timer) -> Outlook {
        let unless = |hopeful: bool, outlook| if hopeful { outlook } else { Outlook::Hopeless };
        match timer {
            Timer::Pod { pod, .. } if self.is_of_endless_stream(pod) => Outlook::Endless,
            Timer::Pod { pod, step: step @ (Step::AttemptEnded | Step::Retry), .. } => {
                unless(self.creation_can_end(pod, step), Outlook::Finite)
            }
            // In a loop of failed pods and their replacements, the attempt under way speaks for these.
            Timer::Pod { step: Step::Bound, .. } | Timer::SchedulerFree | Timer::Scan => Outlook::Following,
            Timer::Arrival(stream) if self.streams[stream as usize].is_endless => Outlook::Endless,
            Timer::TolerationEnds(node) => unless(self.evictions_can_end(node), Outlook::Finite),
            Timer::DrainRetry(drain) => unless(self.drain_can_go_on(drain as usize), Outlook::Finite),
            Timer::Provisioned { pool, .. } => unless(self.pool_can_deliver(pool as usize), Outlook::Following),
            _ => Outlook::Finite,
        }
    }

    /// Looks through every timer, so it is asked only when the run might be over.
    pub fn future(&self) -> Future {
        let scripted = self.scenario.events[self.events_done..].last().map(|event| event.at);
        let mut future = Future { last_finite: scripted, has_endless_arrivals: false };
        let (mut last_following, mut has_hopeless) = (None, false);
        for (at, timer) in self.timers.iter().filter(|&(at, timer)| self.is_live(at, timer)) {
            match self.outlook(timer) {
                Outlook::Finite => future.last_finite = future.last_finite.max(Some(at)),
                Outlook::Endless => future.has_endless_arrivals = true,
                Outlook::Hopeless => has_hopeless = true,
                Outlook::Following => last_following = last_following.max(Some(at)),
            }
        }
        if !future.has_endless_arrivals && !has_hopeless {
            future.last_finite = future.last_finite.max(last_following);
        }
        future
    }
}
