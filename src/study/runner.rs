//! What every study needs: a scenario for each point, and all cores kept busy.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::grid::label_of;
use super::{Grid, Objective, Requirement, Trial};
use crate::input::{Inputs, Override, Resolved};
use crate::metrics::Collector;
use crate::model::{Error, Notice, Scenario};
use crate::sim::{Outcome, simulate};

pub const MOST_SEEDS: u64 = 1_000_000;

/// The notices and the assumptions of a grid's points.
pub type Said = (Vec<Notice>, Vec<String>);

pub struct Study<'a> {
    pub inputs: &'a Inputs,
    pub overrides: &'a [Override],
    /// With nothing varied.
    pub scenario: &'a Scenario,
    pub seeds: u64,
    pub requirements: &'a [Requirement],
    pub objective: Option<&'a Objective>,
    /// Called after each run, on any thread.
    pub on_run: &'a (dyn Fn() + Sync),
}

impl Study<'_> {
    /// Seeds are numbered from 0, the scenario's own.
    pub fn seed(&self, number: u64) -> u64 {
        self.scenario.seed.wrapping_add(number)
    }

    pub fn resolve(&self, varied: &[Override]) -> Result<Resolved, Error> {
        self.inputs
            .resolve(&[self.overrides, varied].concat())
            .map_err(|error| Error::new(format!("with --vary {}: {error}", label_of(varied))))
    }

    /// Resolves every point, so that a bad one is known before the first run. Returns all that is said of them.
    pub fn check(&self, grid: &Grid) -> Result<Said, Error> {
        self.survey(grid, |scenario| scenario.map(drop)).map(|(_, said)| said)
    }

    /// What `read` makes of each point's scenario, or of the reason why it has none. It stops at `read`'s first error.
    pub(super) fn survey<T: Send>(
        &self,
        grid: &Grid,
        read: impl Fn(Result<&Scenario, Error>) -> Result<T, Error> + Sync,
    ) -> Result<(Vec<T>, Said), Error> {
        let (mut readings, mut notices, mut assumptions) = (Vec::new(), Vec::new(), Vec::new());
        for points in Vec::from_iter(0..grid.points).chunks(256) {
            let visit = |&point: &usize| match self.resolve(&grid.overrides(point)) {
                Ok(resolved) => (read(Ok(&resolved.scenario)), (resolved.notices, resolved.assumptions)),
                Err(error) => (read(Err(error)), Said::default()),
            };
            for (reading, (more_notices, more_assumptions)) in points.par_iter().map(visit).collect::<Vec<_>>() {
                readings.push(reading?);
                add_distinct(&mut notices, &more_notices);
                add_distinct(&mut assumptions, &more_assumptions);
            }
        }
        Ok((readings, (notices, assumptions)))
    }

    /// One run, as a study keeps it. `label` is only for an error's message.
    pub(super) fn trial(&self, point: usize, scenario: &Scenario, label: &str) -> Result<Trial, Error> {
        let (collector, outcome) = self.run(scenario, label, false)?;
        let summary = collector.summary(scenario, outcome);
        let minimized = self.objective.and_then(|objective| objective.of(&summary));
        (self.on_run)();
        Ok(Trial { minimized, ..Trial::new(point, &summary, self.requirements) })
    }

    /// `label` is only for an error's message.
    pub(super) fn run(&self, scenario: &Scenario, label: &str, plots: bool) -> Result<(Collector, Outcome), Error> {
        let mut collector = Collector::new(scenario, plots);
        let outcome = simulate(scenario, &mut collector);
        Ok((collector, outcome.map_err(|error| Error::new(format!("seed {} with {label}: {error}", scenario.seed)))?))
    }
}

/// Messages that hold a count can differ at every point, so the list is bounded.
fn add_distinct<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
    const MOST_MESSAGES: usize = 100;
    for item in more {
        if known.len() < MOST_MESSAGES && !known.contains(item) {
            known.push(item.clone());
        }
    }
}

/// Hands out `0..count` in order to every thread of the pool. Each thread has a `State` of its own.
/// Of several errors the first in that order is returned, whichever came first in time.
pub(super) fn on_all_threads<State: Default + Send>(
    count: u64,
    work: impl Fn(&mut State, u64) -> Result<(), Error> + Sync,
) -> Result<Vec<State>, Error> {
    let next = AtomicU64::new(0);
    let results = rayon::broadcast(|_| {
        let mut state = State::default();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= count {
                return Ok(state);
            }
            if let Err(error) = work(&mut state, index) {
                next.fetch_max(count, Ordering::Relaxed);
                return Err((index, error));
            }
        }
    });
    match results.iter().filter_map(|result| result.as_ref().err()).min_by_key(|(index, _)| index) {
        Some((_, error)) => Err(error.clone()),
        None => Ok(results.into_iter().flatten().collect()),
    }
}

/// The results of `work` for `0..count`, in order.
pub(super) fn map_on_all_threads<T: Send>(
    count: u64,
    work: impl Fn(u64) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let by_thread =
        on_all_threads(count, |done: &mut Vec<(u64, T)>, index| work(index).map(|r| done.push((index, r))))?;
    let mut all: Vec<_> = by_thread.into_iter().flatten().collect();
    all.sort_unstable_by_key(|(index, _)| *index);
    Ok(all.into_iter().map(|(_, result)| result).collect())
}
