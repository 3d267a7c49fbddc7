//! What a requirement's figure came to in one run, and which workload that is down to.

use serde::{Deserialize, Serialize};

use super::Requirement;
use crate::metrics::{Figures, ResourceFigures, Summary, Unit, WorkloadSummary};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// As `summary.json` has it.
    pub reported: Option<f64>,
    /// Apart from `infinite`, since JSON has no such number.
    judged: Option<f64>,
    infinite: bool,
    /// The worst match of a WORKLOAD or, if a figure of the run misses, the workload that is most to blame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// The matches besides the worst that miss too.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub other_misses: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Finding {
    pub fn new(requirement: &Requirement, summary: &Summary) -> Finding {
        let figure = requirement.figure;
        let of = |figures: &Figures, workload: Option<&WorkloadSummary>| {
            let judged = figure.judged(figures);
            Finding {
                reported: figure.of(figures),
                judged: judged.filter(|value| value.is_finite()),
                infinite: judged == Some(f64::INFINITY),
                workload: workload.map(WorkloadSummary::id),
                other_misses: 0,
            }
        };
        if let Some(name) = &requirement.resource {
            let own = ResourceFigures::find(&summary.resources, name);
            return own.map(|own| of(&Figures::of_resource(own), None)).unwrap_or_default();
        }
        if !requirement.is_of_workload() {
            return of(&summary.figures, to_blame(requirement, summary));
        }
        let matches = || requirement.matches(summary).filter(|workload| figure.applies_to(&workload.figures));
        let misses = matches().filter(|workload| !requirement.is_met_by(figure.judged(&workload.figures))).count();
        match worst(requirement, matches(), |value| requirement.badness(value)) {
            Some(worst) => Finding { other_misses: misses.saturating_sub(1) as u64, ..of(&worst.figures, Some(worst)) },
            None => Finding::default(),
        }
    }

    /// A wait, a downtime or an overload that would never end is infinite.
    pub fn judged(&self) -> Option<f64> {
        if self.infinite { Some(f64::INFINITY) } else { self.judged }
    }
}

/// Of two that are infinite, the one that has lasted longer. Of equals, the first.
fn worst<'a>(
    requirement: &Requirement,
    workloads: impl Iterator<Item = &'a WorkloadSummary>,
    badness: impl Fn(Option<f64>) -> f64,
) -> Option<&'a WorkloadSummary> {
    let figure = requirement.figure;
    let ranked = workloads.map(|w| ([figure.judged(&w.figures), figure.of(&w.figures)].map(&badness), w));
    ranked.reduce(|worst, next| if next.0 > worst.0 { next } else { worst }).map(|(_, workload)| workload)
}

/// Nobody is to blame for too little of a bad thing, nor for what bare pods did.
fn to_blame<'a>(requirement: &Requirement, summary: &'a Summary) -> Option<&'a WorkloadSummary> {
    let figure = requirement.figure;
    let harm = |value: Option<f64>| value.map_or(f64::INFINITY, |v| if figure.is_better_higher() { -v } else { v });
    let is_too_bad = |figures: &Figures| {
        let value = figure.judged(figures);
        !requirement.is_met_by(value) && harm(value) >= harm(Some(requirement.bound))
    };
    if !is_too_bad(&summary.figures) {
        return None;
    }
    let parts = summary.workloads.iter().filter(|workload| figure.counts_for_the_run(&workload.figures));
    // A sum can be too high though none of its parts is.
    let adds_to_it = |figures| matches!(figure.unit, Unit::Count | Unit::Number) && figure.of(figures) > Some(0.0);
    worst(requirement, parts, harm).filter(|worst| is_too_bad(&worst.figures) || adds_to_it(&worst.figures))
}
