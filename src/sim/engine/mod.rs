//! A run, which can be paused, forked and carried on.

mod ending;
mod instant;
mod script;

use self::instant::Player;
use self::script::Script;
use super::actor::Actor;
use super::actors;
use super::records::{EndReason, Observer, Outcome};
use super::store::{Mode, Store};
use crate::model::{Action, Error, Event, Scenario, Time};

/// A fork is a clone. The observer is no part of it, so whoever forks a run forks that too.
#[derive(Clone)]
pub struct Engine {
    store: Store,
    actors: Vec<Box<dyn Actor>>,
    script: Script,
    /// Until time 0 has been played.
    is_fresh: bool,
    /// The run is not cut off before this time, so up to it nobody has to ask what is left to happen.
    horizon: Time,
}

impl Engine {
    /// Applies the input. No instant is played yet.
    pub fn new(scenario: &Scenario, observer: &mut dyn Observer) -> Result<Engine, Error> {
        let mut store = Store::new(scenario, Mode::Run);
        let mut writer = store.writer(observer);
        writer.apply_input()?;
        let mut actors = Vec::new();
        for start in actors::ALL {
            actors.extend(start(&mut writer.api(actors.len())));
        }
        Ok(Engine { store, actors, script: Script::new(scenario), is_fresh: true, horizon: scenario.cut_off() })
    }

    /// For a run that will be forked often: its forks then copy little beyond what they change.
    pub fn share(&mut self) {
        self.store.share();
    }

    /// It comes after the events that are already set for its time. If that instant has been played, it is played again.
    pub fn add_event(&mut self, event: Event) -> Result<(), Error> {
        if event.at < self.store.now() {
            let (Event { action, at }, now) = (event, self.store.now());
            return Err(Error::new(format!("the event `{action}` cannot be added at {at}: the run is at {now}")));
        }
        if let Action::Apply(objects) = &event.action {
            self.store.foresee(objects);
        }
        self.script.insert(event);
        self.horizon = self.cut_off();
        Ok(())
    }

    /// Plays every instant up to and including `pause`, or up to the run's end if that comes first. Pausing changes
    /// nothing. Says how the run would end, if no instant is left.
    pub fn run_until(&mut self, pause: Time, observer: &mut dyn Observer) -> Result<Option<EndReason>, Error> {
        let Engine { store, actors, script, is_fresh, horizon } = self;
        store.scenario().hooks.check_stop()?;
        let mut player = Player { writer: store.writer(observer), actors, script };
        if std::mem::take(is_fresh) {
            player.play(Time::ZERO)?;
        }
        loop {
            match player.next_instant(horizon) {
                Ok(next) if next <= pause => player.play(next)?,
                next => return Ok(next.err()),
            }
        }
    }

    /// Plays what is left, and reports the pods that are still there. Nothing may follow.
    pub fn finish(&mut self, observer: &mut dyn Observer) -> Result<Outcome, Error> {
        let end_reason = self.run_to_end(observer)?;
        Ok(self.player(observer).conclude(end_reason))
    }

    pub fn now(&self) -> Time {
        self.store.now()
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn player<'a>(&'a mut self, observer: &'a mut dyn Observer) -> Player<'a> {
        Player { writer: self.store.writer(observer), actors: &mut self.actors, script: &mut self.script }
    }

    /// Plays what is left, and gives the cluster and its actors as they then stand.
    pub(super) fn into_final_state(
        mut self,
        observer: &mut dyn Observer,
    ) -> Result<(Store, Vec<Box<dyn Actor>>), Error> {
        self.run_to_end(observer)?;
        Ok((self.store, self.actors))
    }

    #[cfg(test)]
    pub(super) fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// Plays what is left. An event may still be added.
    pub fn run_to_end(&mut self, observer: &mut dyn Observer) -> Result<EndReason, Error> {
        let reason = self.run_until(Time::NEVER, observer)?.unwrap_or(EndReason::Settled);
        let end = match reason {
            EndReason::CutOff => self.cut_off(),
            EndReason::Until | EndReason::Settled => self.store.scenario().until.unwrap_or_default(),
        };
        self.store.advance_to(end.max(self.store.now()));
        Ok(reason)
    }

    fn cut_off(&self) -> Time {
        self.store.scenario().cut_off_after(self.script.last_time())
    }
}
