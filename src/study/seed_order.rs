//! Runs one point's seeds so that a point that fails is left early.

use std::collections::BTreeMap;

use super::runner::map_on_all_threads;
use super::{Study, Trial};
use crate::model::{Error, Scenario};

/// A search keeps all its runs in memory.
const MOST_RUNS: u64 = 1_000_000;

/// The runs of one point, by the seed's number.
pub(super) type Runs = BTreeMap<u64, Trial>;

pub(super) struct SeedOrder {
    /// The seed that failed last comes first, being the likeliest to fail again.
    seeds: Vec<u64>,
    runs: u64,
}

impl SeedOrder {
    /// An answer takes all seeds at no fewer than `whole_points`. If that is too many runs, none is made.
    pub fn new(study: &Study<'_>, whole_points: u64) -> Result<SeedOrder, Error> {
        let fewest_runs = study.seeds.saturating_mul(whole_points);
        if fewest_runs > MOST_RUNS {
            return Err(Error::new(format!(
                "an answer on {} seeds takes at least {fewest_runs} runs, which is past the limit of {MOST_RUNS}. \
                 Lower --seeds, or use sweep",
                study.seeds
            )));
        }
        Ok(SeedOrder { seeds: (0..study.seeds).collect(), runs: 0 })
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
        let wave: Vec<u64> = self.seeds.iter().copied().filter(|seed| !done.contains_key(seed)).take(size).collect();
        self.runs += wave.len() as u64;
        if self.runs > MOST_RUNS {
            let advice = "Lower --seeds or narrow the ranges, or use sweep";
            return Err(Error::new(format!("the search is past the limit of {MOST_RUNS} runs. {advice}")));
        }
        let trials = map_on_all_threads(wave.len() as u64, |at| {
            study.trial(0, &Scenario { seed: study.seed(wave[at as usize]), ..base.clone() }, label)
        })?;
        let failed = trials.iter().position(|trial| !trial.meets(study.requirements)).map(|at| wave[at]);
        done.extend(wave.into_iter().zip(trials));
        if let Some(failed) = failed {
            self.seeds.sort_by_key(|&seed| seed != failed);
        }
        Ok(failed.is_none())
    }
}
