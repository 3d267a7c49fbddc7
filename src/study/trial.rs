//! What a study keeps of one run.

use serde::{Deserialize, Serialize};

use super::{Finding, Requirement};
use crate::metrics::{Figure, ResourceFigures, Scope, Summary, split_notices};
use crate::model::Name;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Which point of the grid, or which of the things compared.
    pub point: usize,
    pub seed: u64,
    pub spread: String,
    pub end_reason: String,
    /// In the order of `Figure::all(Scope::Run)`.
    pub figures: Vec<Option<f64>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<(Name, ResourceFigures)>,
    /// One for each requirement.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// In microseconds: the `until` that `compare` gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extended_to: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stuck: Vec<String>,
    /// The workload whose downtime is the gravest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub down: Option<String>,
    /// The figure of `--minimize`, if there is one and it is finite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimized: Option<f64>,
}

/// A run that is stuck in many ways is told by its first few.
const MOST_STUCK: usize = 3;

impl Trial {
    pub fn new(point: usize, summary: &Summary, requirements: &[Requirement]) -> Trial {
        let (warnings, notes) = split_notices(&summary.outcome.notices);
        Trial {
            point,
            seed: summary.seed,
            spread: summary.spread.as_str().into(),
            end_reason: summary.end_reason().into(),
            figures: Figure::all(Scope::Run).map(|figure| figure.of(&summary.figures)).collect(),
            resources: summary.resources.clone(),
            findings: requirements.iter().map(|requirement| Finding::new(requirement, summary)).collect(),
            extended_to: None,
            warnings,
            notes,
            stuck: summary.outcome.stuck.iter().take(MOST_STUCK).cloned().collect(),
            down: summary.down().first().map(|workload| workload.id()),
            minimized: None,
        }
    }

    pub fn figure(&self, figure: &Figure) -> Option<f64> {
        Figure::all(Scope::Run).zip(&self.figures).find(|(known, _)| std::ptr::eq(*known, figure)).and_then(|(_, v)| *v)
    }

    fn figure_or_zero(&self, name: &str) -> f64 {
        Figure::named(Scope::Run, name).and_then(|own| self.figure(own)).unwrap_or(0.0)
    }

    pub fn end_seconds(&self) -> f64 {
        self.figure_or_zero("end_s")
    }

    /// The workloads that are down for good, and the longest downtime.
    pub fn downtime(&self) -> [f64; 2] {
        ["down_for_good", "seconds_down"].map(|name| self.figure_or_zero(name))
    }

    pub fn meets(&self, requirements: &[Requirement]) -> bool {
        requirements.iter().zip(&self.findings).all(|(requirement, finding)| requirement.is_met_by(finding.judged()))
    }
}
