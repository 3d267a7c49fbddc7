//! What compare, sweep and plan say in the same way.

use serde_json::{Map, Value, json};

use super::finding;
use crate::metrics::{Figure, Unit};
use crate::output::Document;
use crate::output::json::figure_value;
use crate::output::provenance::Provenance;
use crate::output::words::{self, NONE, amount, count, counted};
use crate::study::{Digest, Grid, Mean, PointDigest, Requirement, Trial, Worst};

/// The figures that tell of an outage, or of something that cannot finish.
pub const GRAVE: [&str; 3] = ["down_for_good", "seconds_down", "stuck"];

/// Gives the command line that runs a trial again.
pub type Replay<'a> = &'a dyn Fn(&Trial) -> String;

pub fn seeds(provenance: &Provenance, seeds: u64) -> String {
    match seeds {
        1 => format!("seed {}", provenance.seed),
        _ => format!("{} seeds from {}", count(seeds), provenance.seed),
    }
}

/// What a plan has to meet: `a<=1 and b==0 on 30 seeds from 0`.
pub fn goal(provenance: &Provenance, seed_count: u64) -> String {
    let needs: Vec<String> = provenance.require.iter().map(ToString::to_string).collect();
    format!("{} on {}", words::list(&needs, 8), seeds(provenance, seed_count))
}

/// The headline figures that are not at their best everywhere, each with its index into `PointDigest::headlines`.
pub fn telling_figures(digest: &Digest) -> Vec<(usize, &'static str, &'static Figure)> {
    let tells = |&(at, _, figure): &(usize, &str, &Figure)| {
        let means = || digest.points.iter().filter_map(|point| point.headlines.get(at));
        let is_sometimes_null = means().any(|mean| mean.present > 0) && means().any(|mean| mean.missing > 0);
        is_sometimes_null || means().any(|mean| mean.estimate().is_some_and(|estimate| estimate.mean != figure.best()))
    };
    Figure::headlines().enumerate().map(|(at, (label, figure))| (at, label, figure)).filter(tells).collect()
}

pub fn signed(figure: &Figure, difference: f64) -> String {
    format!("{}{}", if difference > 0.0 { "+" } else { "" }, amount(figure.unit, Some(difference)))
}

pub fn mean_cell(figure: &Figure, mean: &Mean) -> String {
    match mean.estimate() {
        Some(estimate) => amount(figure.unit, Some(estimate.mean)),
        None if figure.name.starts_with("scale_up") => {
            format!("never on {}/{}", mean.missing, mean.missing + mean.present)
        }
        None if mean.present == 0 => NONE.into(),
        None => format!("null on {}/{}", mean.missing, mean.missing + mean.present),
    }
}

pub fn with_unit(label: &str, unit: Unit) -> String {
    let unit = match unit {
        Unit::Seconds => " (s)",
        Unit::Share => " (0 to 1)",
        _ if label.contains("skew") => " (pods)",
        _ if label.to_lowercase().starts_with("cost") => " (your currency)",
        _ => "",
    };
    format!("{label}{unit}")
}

fn which_run(trial: &Trial, digest: &Digest, grid: &Grid) -> String {
    match digest.points.len() {
        _ if !grid.axes.is_empty() => format!("seed {} with {}", trial.seed, grid.label(trial.point)),
        1 => format!("seed {}", trial.seed),
        _ => format!("seed {} with {} spread", trial.seed, trial.spread),
    }
}

/// Whatever the conditions ask, and though every point may fare alike, an outage has to be told. It starts in lower case.
pub fn downtime(digest: &Digest, grid: &Grid) -> Option<String> {
    let trial = digest.worst_down.as_ref()?;
    let (workload, [for_good, longest]) = (trial.down.as_ref()?, trial.downtime());
    let what = match for_good as u64 {
        0 => format!("{workload} is down for {}", words::seconds(longest)),
        1 => format!("{workload} is down for good"),
        all => format!("{workload} and {} more are down for good", count(all - 1)),
    };
    let (down, runs) = (count(digest.down_runs), counted(digest.runs, "run"));
    Some(format!("a workload is down in {down} of {runs}. At worst, on {}, {what}.", which_run(trial, digest, grid)))
}

pub fn miss(doc: &mut Document, digest: &Digest, at: usize, trial: &Trial, grid: &Grid, replay: Replay<'_>) {
    let requirement = &digest.requirements[at];
    let found = finding(requirement, &trial.findings[at]);
    doc.text(format!("The worst is {}, where {found}. To replay it:", which_run(trial, digest, grid)));
    doc.command(format!("{} --require {}", replay(trial), words::shell_word(&requirement.to_string())));
}

pub fn requirements(doc: &mut Document, digest: &Digest, grid: &Grid, replay: Replay<'_>) {
    if !digest.requirements.is_empty() {
        doc.heading("Requirements");
    }
    let runs = counted(digest.runs, "run");
    for (at, (requirement, worst)) in digest.requirements.iter().zip(&digest.worst_misses).enumerate() {
        let misses: u64 = digest.points.iter().filter_map(|point| point.requirements.get(at)).map(|r| r.misses).sum();
        match worst {
            None => doc.text(format!("{requirement} is met in all of {runs}.")),
            Some(trial) => {
                doc.text(format!("{requirement} is NOT MET in {} of {runs}.", count(misses)));
                miss(doc, digest, at, trial, grid, replay);
            }
        }
    }
}

pub fn stuck(doc: &mut Document, digest: &Digest, grid: &Grid) {
    if let Some(trial) = &digest.first_stuck {
        let (stuck, runs) = (count(digest.stuck_runs), counted(digest.runs, "run"));
        let heading = format!("Stuck in {stuck} of {runs}, such as {}", which_run(trial, digest, grid));
        doc.list(&heading, trial.stuck.clone(), usize::MAX);
    }
}

/// The requirements that a point misses.
pub fn failures<'a>(digest: &'a Digest, point: &'a PointDigest) -> impl Iterator<Item = (&'a Requirement, &'a Worst)> {
    digest.requirements.iter().zip(&point.requirements).filter(|(_, worst)| worst.misses > 0)
}

/// `there` is of the runs at one point, which fails.
pub fn why_not(doc: &mut Document, point: &str, there: &Digest, grid: &Grid, replay: Replay<'_>) {
    doc.heading(format!("Why not {point}"));
    for (at, trial) in there.worst_misses.iter().enumerate().filter_map(|(at, t)| Some((at, t.as_ref()?))) {
        miss(doc, there, at, trial, grid, replay);
    }
    stuck(doc, there, grid);
}

/// `there` is of the runs at one point, which passes conditions that may ask for too little.
pub fn unasked_trouble(there: &Digest, grid: &Grid) -> Option<String> {
    let is_unasked = |name: &str| there.requirements.iter().all(|own| own.subject != name);
    downtime(there, grid).filter(|_| is_unasked("seconds_down")).or_else(|| {
        let first = there.first_stuck.as_ref().filter(|_| is_unasked("stuck"))?.stuck.first()?;
        Some(format!("something is stuck in {} of {}. {first}", count(there.stuck_runs), counted(there.runs, "run")))
    })
}

/// Why a figure that is minimized has no mean.
pub fn no_mean(figure: &Figure) -> &'static str {
    if figure.name.starts_with("cost.") { "null (something has no price)" } else { "null or infinite" }
}

pub fn worst_cell(value: Option<f64>, unit: Unit) -> String {
    value.map_or(words::judged(None), |value| amount(unit, Some(value)))
}

/// A varied value as JSON: a number if it is one.
pub fn varied_value(text: &str) -> Value {
    text.parse::<serde_json::Number>().map_or_else(|_| text.into(), Value::Number)
}

/// From each varied path to its value at a point.
pub fn values_json(grid: &Grid, point: usize) -> Value {
    Value::Object(grid.overrides(point).into_iter().map(|set| (set.path, varied_value(&set.value))).collect())
}

pub fn failures_json(digest: &Digest, point: &PointDigest) -> Value {
    let entry = |(requirement, worst): (&Requirement, &Worst)| {
        let Worst { misses, finding } = worst;
        json!({"condition": requirement, "misses": misses, "workload": finding.workload})
    };
    failures(digest, point).map(entry).collect()
}

pub fn means_json(point: &PointDigest) -> Value {
    let means = Figure::headlines().zip(&point.headlines);
    Value::Object(means.map(|((_, figure), mean)| (figure.name.to_owned(), json!(mean.estimate()))).collect())
}

/// A point's entry in `compare.json` and `sweep.json`.
pub fn point_json(grid: &Grid, index: usize, point: &PointDigest) -> Map<String, Value> {
    Map::from_iter([
        ("values".into(), values_json(grid, index)),
        ("runs".into(), point.runs.into()),
        ("misses".into(), point.misses.into()),
        ("figures".into(), means_json(point)),
    ])
}

pub fn requirements_json(digest: &Digest, grid: &Grid) -> Value {
    let entry = |(at, requirement): (usize, &Requirement)| {
        let worst = digest.worst_misses[at].as_ref().map(|trial| {
            let value = figure_value(requirement.figure.unit, trial.findings[at].judged());
            let (values, workload) = (values_json(grid, trial.point), &trial.findings[at].workload);
            json!({"seed": trial.seed, "spread": trial.spread, "values": values, "value": value, "workload": workload})
        });
        json!({"condition": requirement, "met": worst.is_none(), "worst_miss": worst})
    };
    digest.requirements.iter().enumerate().map(entry).collect()
}
