//! Sums up a study's runs point by point, in memory that does not grow with their number.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Finding, Mean, Requirement, Trial};
use crate::metrics::Figure;
use crate::model::{Name, Notice};

#[derive(Debug)]
pub struct Digest {
    pub requirements: Vec<Requirement>,
    pub points: Vec<PointDigest>,
    pub runs: u64,
    /// Those that any run has figures of.
    pub resources: IndexSet<Name, FxBuildHasher>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// The runs in which any workload is down, and the gravest of them.
    pub down_runs: u64,
    pub worst_down: Option<Trial>,
    pub stuck_runs: u64,
    pub first_stuck: Option<Trial>,
    /// For each requirement, the run that misses it by most.
    pub worst_misses: Vec<Option<Trial>>,
    headlines: Vec<&'static Figure>,
}

#[derive(Debug, Clone, Default)]
pub struct PointDigest {
    pub runs: u64,
    /// The runs that miss any requirement.
    pub misses: u64,
    /// In the order of `Figure::headlines`. Empty without a run, as is the next.
    pub headlines: Vec<Mean>,
    pub requirements: Vec<Worst>,
    /// The figure of `--minimize`.
    pub minimized: Mean,
}

/// How one requirement fared at one point.
#[derive(Debug, Clone)]
pub struct Worst {
    pub finding: Finding,
    pub misses: u64,
}

impl Digest {
    pub fn new(points: usize, requirements: &[Requirement]) -> Digest {
        Digest {
            requirements: requirements.to_vec(),
            points: vec![PointDigest::default(); points],
            runs: 0,
            resources: IndexSet::default(),
            warnings: Vec::new(),
            notes: Vec::new(),
            down_runs: 0,
            worst_down: None,
            stuck_runs: 0,
            first_stuck: None,
            worst_misses: vec![None; requirements.len()],
            headlines: Figure::headlines().map(|(_, figure)| figure).collect(),
        }
    }

    pub fn of(points: usize, requirements: &[Requirement], trials: &[Trial]) -> Digest {
        let mut digest = Digest::new(points, requirements);
        trials.iter().for_each(|trial| digest.add(trial));
        digest
    }

    /// Of only the runs at one point.
    pub fn at(&self, point: usize, trials: &[Trial]) -> Digest {
        let mut digest = Digest::new(self.points.len(), &self.requirements);
        trials.iter().filter(|trial| trial.point == point).for_each(|trial| digest.add(trial));
        digest
    }

    /// The order of the calls decides the last digits of a mean.
    pub fn add(&mut self, trial: &Trial) {
        let point = &mut self.points[trial.point];
        if point.runs == 0 {
            point.headlines = vec![Mean::default(); self.headlines.len()];
            point.requirements = trial.findings.iter().map(|f| Worst { finding: f.clone(), misses: 0 }).collect();
        }
        self.runs += 1;
        point.runs += 1;
        point.minimized.add(trial.minimized);
        point.misses += u64::from(!trial.meets(&self.requirements));
        point.headlines.iter_mut().zip(&self.headlines).for_each(|(mean, figure)| mean.add(trial.figure(figure)));
        for (at, requirement) in self.requirements.iter().enumerate() {
            let (value, worst) = (trial.findings[at].judged(), &mut point.requirements[at]);
            let is_worse_than = |other| requirement.badness(value) > requirement.badness(other);
            if is_worse_than(worst.finding.judged()) {
                worst.finding = trial.findings[at].clone();
            }
            if !requirement.is_met_by(value) {
                worst.misses += 1;
                if self.worst_misses[at].as_ref().is_none_or(|known| is_worse_than(known.findings[at].judged())) {
                    self.worst_misses[at] = Some(trial.clone());
                }
            }
        }
        self.resources.extend(trial.resources.iter().map(|(name, _)| name.clone()));
        add_new_kinds(&mut self.warnings, &trial.warnings);
        add_new_kinds(&mut self.notes, &trial.notes);
        if trial.down.is_some() {
            self.down_runs += 1;
            if self.worst_down.as_ref().is_none_or(|known| trial.downtime() > known.downtime()) {
                self.worst_down = Some(trial.clone());
            }
        }
        if !trial.stuck.is_empty() {
            self.stuck_runs += 1;
            self.first_stuck.get_or_insert_with(|| trial.clone());
        }
    }

    pub fn all_met(&self) -> bool {
        self.worst_misses.iter().all(Option::is_none)
    }

    pub fn notices(&self) -> Vec<Notice> {
        let warnings = self.warnings.iter().cloned().map(Notice::Warning);
        warnings.chain(self.notes.iter().cloned().map(Notice::Note)).collect()
    }
}

/// Leaves out a message that differs from a known one only in its numbers, as those of two seeds do.
fn add_new_kinds(known: &mut Vec<String>, messages: &[String]) {
    const MOST_KINDS: usize = 50;
    fn words(message: &str) -> impl Iterator<Item = &str> {
        message.split(' ').filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()))
    }
    for message in messages {
        if known.len() < MOST_KINDS && !known.iter().any(|other| words(other).eq(words(message))) {
            known.push(message.clone());
        }
    }
}
