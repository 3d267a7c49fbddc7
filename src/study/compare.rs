//! `compare`: a few variants on the same seeds, and so with the same luck.

use std::collections::BTreeMap;

use super::runner::map_on_all_threads;
use super::{Digest, Grid, Paired, Study, Trial};
use crate::metrics::{Figure, Figures, Plots, Scope, Summary};
use crate::model::{Error, Scenario, SpreadMode, Time};
use crate::sim::{EndReason, Outcome};

const MODES: [SpreadMode; 3] = [SpreadMode::Strict, SpreadMode::Lenient, SpreadMode::Anyway];
const MOST_VARIANTS: usize = 12;
/// Every workload's figures are held for only so many seeds at once.
const SEEDS_PER_THREAD: u64 = 16;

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
    /// For each variant, its runs against the baseline's, in the order of `Figure::all(Scope::Run)`.
    pairs: Vec<Vec<Paired>>,
    pub digest: Digest,
    /// Each variant on the first seed, if plots were asked for.
    pub examples: Vec<(Summary, Plots)>,
    /// For each variant, each workload against the baseline's, in the order of `Figure::all(Scope::Workload)`.
    pub workloads: Vec<BTreeMap<String, Vec<Paired>>>,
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

/// `keep` is given every run, by seed and then by variant.
pub fn compare(
    study: &Study<'_>,
    grid: &Grid,
    plots: bool,
    mut keep: impl FnMut(&Trial) -> Result<(), Error>,
) -> Result<Comparison, Error> {
    let variants = variants(study, grid)?;
    let baseline = usize::from(grid.axes.is_empty());
    let (mut examples, mut workloads) = (Vec::new(), vec![BTreeMap::new(); variants.len()]);
    let mut pairs = vec![vec![Paired::default(); Figure::all(Scope::Run).count()]; variants.len()];
    let mut digest = Digest::new(variants.len(), study.requirements);
    let batch = SEEDS_PER_THREAD * rayon::current_num_threads() as u64;
    for first in (0..study.seeds).step_by(batch as usize) {
        let run = |at| run_seed(study, &variants, first + at, plots && first + at == 0);
        for runs in map_on_all_threads(batch.min(study.seeds - first), run)? {
            for variant in (0..runs.len()).filter(|&variant| variant != baseline) {
                pair_workloads(&mut workloads[variant], &runs[baseline], &runs[variant]);
            }
            for (own, run) in pairs.iter_mut().zip(&runs) {
                let figures = runs[baseline].trial.figures.iter().zip(&run.trial.figures);
                own.iter_mut().zip(figures).for_each(|(paired, (old, new))| paired.add(*old, *new));
            }
            for Run { trial, example, .. } in runs {
                digest.add(&trial);
                keep(&trial)?;
                examples.extend(example.map(|example| *example));
            }
        }
    }
    Ok(Comparison { variants, baseline, pairs, digest, examples, workloads })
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

struct Run {
    trial: Trial,
    workloads: BTreeMap<String, Figures>,
    example: Option<Box<(Summary, Plots)>>,
}

/// A workload that only one of the runs has is null in the other.
fn pair_workloads(pairs: &mut BTreeMap<String, Vec<Paired>>, old: &Run, new: &Run) {
    let figures = Figure::all(Scope::Workload);
    for id in old.workloads.keys().chain(new.workloads.keys().filter(|&id| !old.workloads.contains_key(id))) {
        let own = pairs.entry(id.clone()).or_insert_with(|| figures.clone().map(|_| Paired::default()).collect());
        let (old, new) = (old.workloads.get(id), new.workloads.get(id));
        for (paired, figure) in own.iter_mut().zip(figures.clone()) {
            paired.add(old.and_then(|old| figure.of(old)), new.and_then(|new| figure.of(new)));
        }
    }
}

/// Runs every variant to the latest of their ends.
fn run_seed(study: &Study<'_>, variants: &[Variant], number: u64, plots: bool) -> Result<Vec<Run>, Error> {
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
        let workloads = summary.workloads.iter().map(|workload| (workload.id(), workload.figures)).collect();
        results.push(Run { trial, workloads, example: collector.take_plots().map(|plots| Box::new((summary, plots))) });
    }
    Ok(results)
}

impl Comparison {
    /// A figure of the run, in the baseline and in a variant.
    pub fn paired(&self, variant: usize, figure: &Figure) -> Paired {
        let at = Figure::all(Scope::Run).position(|own| own.name == figure.name);
        at.map_or_else(Paired::default, |at| self.pairs[variant][at])
    }

    /// The same of each workload, if it is one of their figures.
    pub fn paired_by_workload(&self, variant: usize, figure: &Figure) -> impl Iterator<Item = (&str, &Paired)> {
        let at = Figure::all(Scope::Workload).position(|own| own.name == figure.name);
        self.workloads[variant].iter().filter_map(move |(id, figures)| Some((id.as_str(), &figures[at?])))
    }

    pub fn challengers(&self) -> impl Iterator<Item = usize> {
        (0..self.variants.len()).filter(|&variant| variant != self.baseline)
    }
}
