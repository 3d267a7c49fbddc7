//! Runs one point's seeds so that a point that fails is left early.

use std::collections::BTreeMap;

use super::runner::map_on_all_threads;
use super::{Study, Trial};
use crate::model::{Error, Scenario};

/// The runs of one point, by the seed's number.
pub(super) type Runs = BTreeMap<u64, Trial>;

/// The seed that failed last comes first, being the likeliest to fail again.
pub(super) struct SeedOrder(Vec<u64>);

impl SeedOrder {
    pub fn new(study: &Study<'_>) -> SeedOrder {
        SeedOrder((0..study.seeds).collect())
    }

    /// Adds up to `size` seeds that `done` lacks, and says whether they all pass. Callers choose sizes that do not
    /// depend on the number of threads, so that which seeds ran does not either.
    pub fn run_wave(
        &mut self,
        study: &Study<'_>,
        base: &Scenario,
        label: &str,
        size: usize,
        done: &mut Runs,
    ) -> Result<bool, Error> {
        let wave: Vec<u64> = self.0.iter().copied().filter(|seed| !done.contains_key(seed)).take(size).collect();
        let trials = map_on_all_threads(wave.len() as u64, |at| {
            study.trial(0, &Scenario { seed: study.seed(wave[at as usize]), ..base.clone() }, label)
        })?;
        let failed = trials.iter().position(|trial| !trial.meets(study.requirements)).map(|at| wave[at]);
        done.extend(wave.into_iter().zip(trials));
        if let Some(failed) = failed {
            self.0.sort_by_key(|&seed| seed != failed);
        }
        Ok(failed.is_none())
    }
}
