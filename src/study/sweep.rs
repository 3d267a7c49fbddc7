//! `sweep`: every point of a grid on every seed, or one shard of those runs.

use std::fmt;
use std::str::FromStr;

use super::runner::on_all_threads;
use super::{Grid, Study, Trial};
use crate::model::{Error, Scenario};

const MOST_RUNS: u64 = 10_000_000;

/// Runs are numbered by point, then by seed. Shard `index` has every `count`th, so that shards cost about the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Shard, Error> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Shard { index, count }),
            _ => Err(Error::new("expected I/N with I from 0 to N-1, as in 0/4")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// The runs of one shard, which it numbers from 0: their slots.
#[derive(Debug, Clone)]
pub struct Layout {
    pub grid: Grid,
    pub first_seed: u64,
    pub seeds: u64,
    pub shard: Shard,
}

impl Layout {
    pub fn new(grid: Grid, first_seed: u64, seeds: u64, shard: Shard) -> Result<Layout, Error> {
        if seeds == 0 || (grid.points as u64).saturating_mul(seeds) > MOST_RUNS {
            let points = grid.points;
            return Err(Error::new(format!(
                "{points} points on {seeds} seeds are outside the limit of 1 to {MOST_RUNS} runs. Split the study"
            )));
        }
        Ok(Layout { grid, first_seed, seeds, shard })
    }

    pub fn slots(&self) -> u64 {
        self.runs().saturating_sub(self.shard.index).div_ceil(self.shard.count)
    }

    /// `None` for a run that is not of this shard.
    pub fn slot_of(&self, trial: &Trial) -> Option<u64> {
        let seed = Some(trial.seed.wrapping_sub(self.first_seed)).filter(|&seed| seed < self.seeds)?;
        let run = (trial.point < self.grid.points).then(|| trial.point as u64 * self.seeds + seed)?;
        (run % self.shard.count == self.shard.index).then_some(run / self.shard.count)
    }

    /// In all shards together.
    pub fn runs(&self) -> u64 {
        self.grid.points as u64 * self.seeds
    }
}

/// Where a sweep keeps its finished runs.
pub trait FinishedRuns: Sync {
    fn has(&self, slot: u64) -> bool;
    fn add(&self, slot: u64, trial: &Trial) -> Result<(), Error>;
}

/// Runs what the store does not have yet.
pub fn sweep(study: &Study<'_>, layout: &Layout, store: &dyn FinishedRuns) -> Result<(), Error> {
    let run = |last: &mut Option<(usize, String, Scenario)>, slot: u64| {
        if store.has(slot) {
            return Ok(());
        }
        let run = slot * layout.shard.count + layout.shard.index;
        let point = (run / layout.seeds) as usize;
        let (_, label, scenario) = match last {
            Some(known) if known.0 == point => known,
            _ => last.insert((point, layout.grid.label(point), study.resolve(&layout.grid.overrides(point))?.scenario)),
        };
        scenario.seed = study.seed(run % layout.seeds);
        store.add(slot, &study.trial(point, scenario, label)?)
    };
    on_all_threads(layout.slots(), run).map(drop)
}
