//! `plan --minimize`: of the points that pass on every seed, the one with the lowest mean of a figure.
//!
//! It finds what a sweep of the whole grid would. Nothing is assumed of how passing, or the figure, moves along an
//! axis: a point is left only once a seed has failed, or a lower bound on its mean is too high for a place.

mod dimension;
mod floor;
mod podium;

pub use dimension::Dimension;

use super::runner::Said;
use super::seed_order::{Runs, SeedOrder};
use super::sweep::{Layout, Shard};
use super::{Digest, Grid, Mean, Objective, Study, Trial};
use crate::model::{Error, Scenario};
use podium::{Entrant, Podium};

/// A bound is lowered by more than rounding could have raised it.
const ROUNDING_MARGIN: f64 = 1.0 - 1e-9;

/// What became of a point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Passes,
    Fails,
    /// Its figure is null or infinite on some seed, so it has no mean.
    Unranked,
    /// Left after some seeds, which had added up to too much.
    Outdone,
    /// Not run, since its floor is too high.
    Skipped,
    /// Not run, since its values make no valid input.
    Invalid,
}

/// A grid, with what is known of it before any run.
pub struct Space {
    pub dimensions: Vec<Dimension>,
    pub objective: Objective,
    pub grid: Grid,
    /// For each point. `None` if it is invalid.
    floors: Vec<Option<f64>>,
    /// What is wrong with the first invalid point.
    pub first_refusal: Option<Error>,
}

impl Space {
    /// Also returns all that is said of the valid points.
    pub fn survey(study: &Study<'_>, dimensions: &[Dimension], objective: &Objective) -> Result<(Space, Said), Error> {
        objective.check(study.scenario)?;
        let grid = Layout::new(Dimension::grid(dimensions)?, study.scenario.seed, study.seeds, Shard::WHOLE)?.grid;
        let floor_of = |scenario: &Scenario| floor::floor(objective.figure(), scenario);
        let (floors, said) = study.survey(&grid, |scenario| Ok(scenario.map(floor_of)))?;
        refuse_mistakes(dimensions, &grid, &floors)?;
        let first_refusal = floors.iter().find_map(|floor| floor.clone().err());
        let floors = floors.into_iter().map(Result::ok).collect();
        Ok((Space { dimensions: dimensions.to_vec(), objective: objective.clone(), grid, floors, first_refusal }, said))
    }

    /// Whether points come in families: those that agree on every list, and differ only along ranges.
    pub fn has_families(&self) -> bool {
        self.dimensions.iter().filter_map(Dimension::as_list).any(|axis| axis.values.len() > 1)
    }

    fn family(&self, point: usize) -> usize {
        if !self.has_families() {
            return point;
        }
        let indexes = self.dimensions.iter().zip(self.grid.indexes(point));
        let of_lists = indexes.filter_map(|(dimension, index)| Some((dimension.as_list()?.values.len(), index)));
        of_lists.fold(0, |family, (length, index)| family * length + index)
    }
}

/// Ranges may cross, as a minimum and a maximum do. But a listed value, or a grid, that is valid nowhere is a mistake.
fn refuse_mistakes(dimensions: &[Dimension], grid: &Grid, floors: &[Result<f64, Error>]) -> Result<(), Error> {
    let mut is_valid: Vec<Vec<bool>> = grid.axes.iter().map(|axis| vec![false; axis.values.len()]).collect();
    for point in (0..grid.points).filter(|&point| floors[point].is_ok()) {
        is_valid.iter_mut().zip(grid.indexes(point)).for_each(|(values, index)| values[index] = true);
    }
    let has_no_valid_point = floors.iter().all(Result::is_err);
    let is_mistaken = |point: usize| {
        let mut indexes = grid.indexes(point).into_iter().enumerate();
        has_no_valid_point || indexes.any(|(at, index)| dimensions[at].as_list().is_some() && !is_valid[at][index])
    };
    // The last, since a range's low end is the likelier to be invalid for a reason of its own.
    let mistake = (0..grid.points).rfind(|&point| is_mistaken(point)).and_then(|point| floors[point].clone().err());
    mistake.map_or(Ok(()), Err)
}

pub struct Minimum {
    pub space: Space,
    /// For each point.
    pub fates: Vec<Fate>,
    /// The winner, then the runners-up: each the best of its family.
    pub placed: Vec<usize>,
    /// By point, then by seed.
    pub trials: Vec<Trial>,
    pub digest: Digest,
    /// Of the input with nothing varied, on all seeds, as one point.
    pub today: Digest,
}

impl Minimum {
    pub fn winner(&self) -> Option<usize> {
        self.placed.first().copied()
    }

    pub fn points_with(&self, fate: Fate) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.fates.len()).filter(move |&point| self.fates[point] == fate)
    }
}

pub fn minimize(study: &Study<'_>, space: Space) -> Result<Minimum, Error> {
    // Today's input and the winner.
    let seed_order = SeedOrder::new(study, 2)?;
    let mut search = Search { study, space: &space, seed_order, podium: Podium::default() };
    let mut today = Runs::new();
    search.seed_order.run_wave(study, study.scenario, "nothing varied", usize::MAX, &mut today)?;

    // Low floors first: the sooner good points are placed, the more of the others are skipped.
    let floors = space.floors.iter().enumerate();
    let mut order: Vec<(usize, f64)> = floors.filter_map(|(point, floor)| Some((point, (*floor)?))).collect();
    order.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut fates, mut trials) = (vec![Fate::Invalid; space.grid.points], Vec::new());
    for (point, floor) in order {
        let mut runs = Runs::new();
        fates[point] = search.judge(point, floor, &mut runs)?;
        trials.extend(runs.into_values().map(|trial| Trial { point, ..trial }));
    }
    trials.sort_by_key(|trial| trial.point);
    Ok(Minimum {
        placed: search.podium.points(),
        digest: Digest::of(space.grid.points, study.requirements, &trials),
        today: Digest::of(1, study.requirements, &Vec::from_iter(today.into_values())),
        space,
        fates,
        trials,
    })
}

struct Search<'a> {
    study: &'a Study<'a>,
    space: &'a Space,
    seed_order: SeedOrder,
    podium: Podium,
}

impl Search<'_> {
    fn judge(&mut self, point: usize, floor: f64, runs: &mut Runs) -> Result<Fate, Error> {
        let (study, grid, family) = (self.study, &self.space.grid, self.space.family(point));
        let at_best = |runs: &Runs| {
            let so_far: f64 = runs.values().filter_map(|trial| trial.minimized).sum();
            let to_come = floor * (study.seeds - runs.len() as u64) as f64;
            Entrant { mean: ROUNDING_MARGIN * (so_far + to_come) / study.seeds as f64, point, family }
        };
        if !self.podium.has_place_for(&at_best(runs)) {
            return Ok(Fate::Skipped);
        }
        let (scenario, label) = (study.resolve(&grid.overrides(point))?.scenario, grid.label(point));
        let mut wave_size = 2;
        while (runs.len() as u64) < study.seeds {
            if !self.podium.has_place_for(&at_best(runs)) {
                return Ok(Fate::Outdone);
            }
            if !self.seed_order.run_wave(study, &scenario, &label, wave_size, runs)? {
                return Ok(Fate::Fails);
            }
            if runs.values().any(|trial| trial.minimized.is_none()) {
                return Ok(Fate::Unranked);
            }
            wave_size *= 2;
        }
        // In the order of the seeds, which gives the digits that a sweep would.
        let mut mean = Mean::default();
        runs.values().for_each(|trial| mean.add(trial.minimized));
        let Some(estimate) = mean.estimate() else { return Ok(Fate::Unranked) };
        debug_assert!(estimate.mean >= ROUNDING_MARGIN * floor, "{label} came to less than its floor of {floor}");
        self.podium.offer(Entrant { mean: estimate.mean, point, family });
        Ok(Fate::Passes)
    }
}
