//! `compare`: a few variants on the same seeds, and so with the same luck.

use super::runner::map_on_all_threads;
use super::{Digest, Grid, Mean, Study, Trial};
use crate::metrics::{Figure, Plots, Summary};
use crate::model::{Error, Scenario, SpreadMode, Time};
use crate::sim::{EndReason, Outcome};

const MODES: [SpreadMode; 3] = [SpreadMode::Strict, SpreadMode::Lenient, SpreadMode::Anyway];
const MOST_VARIANTS: usize = 12;

pub struct Variant {
    /// Short enough to head a column.
    pub name: String,
    /// Enough to stand in a sentence.
    pub label: String,
    pub scenario: Scenario,
}

pub struct Comparison {
    pub variants: Vec<Variant>,
    /// The variant against which the others are set: lenient, or else the first.
    pub baseline: usize,
    /// By seed, then by variant.
    pub trials: Vec<Trial>,
    pub digest: Digest,
    /// Each variant on the first seed, if plots were asked for.
    pub examples: Vec<(Summary, Plots)>,
}

/// How many variants `grid` stands for: with no axis, the spread modes.
pub fn variant_count(grid: &Grid) -> Result<usize, Error> {
    match grid.points {
        _ if grid.axes.is_empty() => Ok(MODES.len()),
        points @ 2..=MOST_VARIANTS => Ok(points),
        0 | 1 => Err(Error::new("--vary: compare needs at least two values")),
        _ => Err(Error::new(format!("--vary: compare has a limit of {MOST_VARIANTS} variants. Use sweep for more"))),
    }
}

pub fn compare(study: &Study<'_>, grid: &Grid, plots: bool) -> Result<Comparison, Error> {
    let variants = variants(study, grid)?;
    let by_seed = map_on_all_threads(study.seeds, |number| run_seed(study, &variants, number, plots && number == 0))?;
    let (trials, examples): (Vec<_>, Vec<_>) = by_seed.into_iter().flatten().unzip();
    Ok(Comparison {
        baseline: usize::from(grid.axes.is_empty()),
        digest: Digest::of(variants.len(), study.requirements, &trials),
        examples: examples.into_iter().flatten().map(|example| *example).collect(),
        variants,
        trials,
    })
}

fn variants(study: &Study<'_>, grid: &Grid) -> Result<Vec<Variant>, Error> {
    let mode = |spread: SpreadMode| {
        let scenario = Scenario { spread, ..study.scenario.clone() };
        // Bare, that one would read as a word of the sentence.
        let label = if spread == SpreadMode::Anyway { "\"anyway\"" } else { spread.as_str() };
        Variant { name: spread.as_str().into(), label: label.into(), scenario }
    };
    let point = |point| {
        let varied = grid.overrides(point);
        let name = varied.iter().map(|set| set.value.as_str()).collect::<Vec<_>>().join(", ");
        Ok(Variant { name, label: grid.label(point), scenario: study.resolve(&varied)?.scenario })
    };
    if grid.axes.is_empty() { Ok(MODES.map(mode).into()) } else { (0..grid.points).map(point).collect() }
}

type Example = Option<Box<(Summary, Plots)>>;

/// Runs every variant to the latest of their ends.
fn run_seed(study: &Study<'_>, variants: &[Variant], number: u64, plots: bool) -> Result<Vec<(Trial, Example)>, Error> {
    let scenario = |variant: &Variant| Scenario { seed: study.seed(number), ..variant.scenario.clone() };
    let first_run = |variant| study.run(&scenario(variant), &variant.label, plots).inspect(|_| (study.on_run)());
    let runs = variants.iter().map(first_run).collect::<Result<Vec<_>, _>>()?;
    let end = runs.iter().map(|(_, outcome)| outcome.end).max().unwrap_or(Time::ZERO);
    let mut results = Vec::new();
    for (point, (variant, (mut collector, mut outcome))) in variants.iter().zip(runs).enumerate() {
        let mut scenario = scenario(variant);
        // A variant with an `until` of its own differs from the others because the user varied just that.
        let is_short = outcome.end < end && scenario.until.is_none();
        if is_short && collector.can_extend(&outcome) {
            outcome = Outcome { end, end_reason: EndReason::Until, ..outcome };
        } else if is_short {
            scenario.until = Some(end);
            (collector, outcome) = study.run(&scenario, &variant.label, plots)?;
        }
        let summary = collector.summary(&scenario, outcome);
        let trial = Trial { extended_to: is_short.then_some(end.0), ..Trial::new(point, &summary, study.requirements) };
        results.push((trial, collector.take_plots().map(|plots| Box::new((summary, plots)))));
    }
    Ok(results)
}

impl Comparison {
    /// A variant's figure less the baseline's, seed by seed.
    pub fn difference(&self, variant: usize, figure: &Figure) -> Mean {
        let mut mean = Mean::default();
        for seed in self.trials.chunks(self.variants.len()) {
            mean.add(seed[variant].figure(figure).zip(seed[self.baseline].figure(figure)).map(|(a, b)| a - b));
        }
        mean
    }

    pub fn challengers(&self) -> impl Iterator<Item = usize> {
        (0..self.variants.len()).filter(|&variant| variant != self.baseline)
    }
}
