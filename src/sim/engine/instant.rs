//! The order of things within an instant.

use super::script::{Script, perform};
use crate::model::{Error, Time};
use crate::sim::actor::{Actor, When};
use crate::sim::store::{Alarm, Writer};

/// An engine's parts, for as long as one observer listens.
pub struct Player<'a> {
    pub writer: Writer<'a>,
    pub actors: &'a mut [Box<dyn Actor>],
    pub script: &'a mut Script,
}

impl Player<'_> {
    /// Scripted events, then timers, then actors until they rest, then the scheduler, until nothing changes.
    pub fn play(&mut self, now: Time) -> Result<(), Error> {
        self.writer.advance_to(now);
        while let Some(action) = self.script.take_due(now) {
            perform(action, &mut self.writer.client())?;
            for (index, actor) in self.actors.iter_mut().enumerate() {
                actor.perform(action, &mut self.writer.api(index))?;
            }
        }
        loop {
            while let Some(alarm) = self.due_alarm() {
                self.writer.pop_alarm();
                self.writer.count_work()?;
                match alarm {
                    Alarm::Store(timer) => self.writer.fire(timer),
                    Alarm::Actor { actor, key } => {
                        self.actors[usize::from(actor)].wake(key, &mut self.writer.api(actor.into()))?
                    }
                }
            }
            while self.give_turns(When::BeforeScheduler)? {}
            if self.due_alarm().is_some() {
                continue;
            }
            self.writer.schedule()?;
            if !self.give_turns(When::AfterScheduler)?
                && self.due_alarm().is_none()
                && !self.give_turns(When::AtRest)?
            {
                break;
            }
        }
        self.writer.end_instant();
        Ok(())
    }

    /// Says whether another round is needed.
    #[inline]
    fn give_turns(&mut self, when: When) -> Result<bool, Error> {
        let mut has_acted = false;
        for (index, actor) in self.actors.iter_mut().enumerate() {
            has_acted |= actor.act(when, &mut self.writer.api(index))?;
        }
        Ok(has_acted || self.writer.has_unread_changes())
    }

    /// Drops the void ones at the head of the queue, so that they make no instant of their own.
    pub fn next_alarm(&mut self) -> Option<(Time, Alarm)> {
        loop {
            let (at, alarm) = self.writer.timers().peek()?;
            if !self.is_void(at, alarm) {
                return Some((at, alarm));
            }
            self.writer.pop_alarm();
        }
    }

    #[inline]
    fn due_alarm(&mut self) -> Option<Alarm> {
        let now = self.writer.now();
        self.writer.timers().peek().filter(|(at, _)| *at <= now)?;
        self.next_alarm().filter(|(at, _)| *at <= now).map(|(_, alarm)| alarm)
    }

    #[inline]
    pub fn is_void(&self, at: Time, alarm: Alarm) -> bool {
        match alarm {
            Alarm::Store(timer) => self.writer.is_void(at, timer),
            Alarm::Actor { actor, key } => self.actors[usize::from(actor)].is_void(key, at, &self.writer),
        }
    }
}
