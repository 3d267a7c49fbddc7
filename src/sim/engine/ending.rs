//! When a run is over, and what is left undone.

use super::instant::Player;
use crate::model::Time;
use crate::sim::actor::Stuck;
use crate::sim::records::{EndReason, Outcome};
use crate::sim::store::{Alarm, Outlook};

#[derive(Debug, Clone, Copy)]
struct Future {
    /// The last event that is not part of something endless.
    last_finite: Option<Time>,
    has_endless_arrivals: bool,
    is_only_background: bool,
}

impl Player<'_> {
    /// Or why there is none. Moves `horizon` on if the run has to pass it.
    pub fn next_instant(&mut self, horizon: &mut Time) -> Result<Time, EndReason> {
        let next = [self.script.next_time(), self.next_alarm().map(|(at, _)| at)].into_iter().flatten().min();
        if let Some(until) = self.writer.scenario().until {
            return next.filter(|&next| next <= until).ok_or(EndReason::Until);
        }
        let next = next.ok_or(EndReason::Settled)?;
        if next > *horizon {
            let future = self.future();
            let reason = if future.is_only_background { EndReason::Settled } else { EndReason::CutOff };
            *horizon = future.last_finite.ok_or(reason)?;
        }
        Ok(next)
    }

    /// Looks through every timer, so it is asked only when the run might be over.
    fn future(&self) -> Future {
        let scripted = self.script.next_time().map(|_| self.script.last_time());
        let mut future = Future { last_finite: scripted, has_endless_arrivals: false, is_only_background: true };
        let (mut last_following, mut has_hopeless) = (None, false);
        for (at, alarm) in self.writer.timers().iter().filter(|&(at, alarm)| !self.is_void(at, alarm)) {
            let outlook = match alarm {
                Alarm::Store(timer) => self.writer.outlook(timer),
                Alarm::Actor { actor, key } => self.actors[usize::from(actor)].outlook(key, &self.writer),
            };
            future.is_only_background &= outlook == Outlook::Background;
            match outlook {
                Outlook::Background => {}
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

    pub fn stuck(&mut self, verdict: &str) -> Vec<Stuck> {
        self.actors
            .iter()
            .enumerate()
            .flat_map(|(index, actor)| actor.stuck(verdict, &mut self.writer.api(index)))
            .collect()
    }

    pub fn give_last_warnings(&mut self) {
        self.actors.iter().enumerate().for_each(|(index, actor)| actor.warn(&mut self.writer.api(index)));
    }

    pub fn conclude(&mut self, end_reason: EndReason) -> Outcome {
        let (end, future) = (self.writer.now(), self.future());
        if end_reason == EndReason::CutOff {
            let left = "only endless arrivals, schedules, loops or hopeless retries were left";
            self.writer.note(format!("the run was cut off at {end}, when {left}. Set `until` to choose the end"));
            for subject in self.writer.describe_loops() {
                self.writer.client().note_of("these were made and lost again and again", subject);
            }
        }
        let nothing_left = future.last_finite.is_none() && !future.has_endless_arrivals;
        let mut stuck = Vec::new();
        if future.last_finite.is_none() {
            let verdict = if nothing_left { "can never finish" } else { "is still blocked" };
            stuck.extend(self.stuck(verdict));
        }
        self.give_last_warnings();
        self.writer.warn_of_unreplaced_pods();
        self.writer.tell_of_refusals();
        self.writer.record_remaining_pods();
        self.writer.record_remaining_machines();
        let is_final = future.last_finite.is_none();
        let (upgrades, holds, notices) = (Vec::new(), Vec::new(), self.writer.notices());
        let stuck_workloads = stuck.iter().filter_map(|each| each.workload).collect();
        let stuck = stuck.into_iter().map(|each| each.text).collect();
        let mut outcome =
            Outcome { end, end_reason, nothing_left, is_final, stuck, stuck_workloads, upgrades, holds, notices };
        self.actors.iter().for_each(|actor| actor.conclude(&mut outcome));
        outcome
    }
}
