//! One cluster on several seeds, with all that the drills have found in it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Progress;
use super::drill::{Drill, Kind};
use super::finding::{Finding, Severity};
use super::stage::{Played, Stage};
use crate::model::{Error, Notice, Scenario, Time};

/// What looks new is sought on this many more seeds of the old cluster, before a change is blamed for it.
const FURTHER_SEEDS: u64 = 12;

pub struct Rehearsal {
    scenario: Scenario,
    change_at: Option<Time>,
    pub stages: Vec<Stage>,
    /// By drill and workload, the worst on any seed.
    pub findings: IndexMap<(Drill, String), Finding, FxBuildHasher>,
    pub notices: Vec<Notice>,
    /// By workload and kind of drill, on the further seeds too.
    worst: FxHashMap<(String, Kind), Severity>,
    further: Vec<Stage>,
    played_further: BTreeSet<(Kind, String)>,
}

/// The drills that `choose` gives for each stage, on all threads. The results keep their order.
pub fn play(
    stages: &[Stage],
    choose: impl Fn(&Stage) -> Vec<Drill>,
    progress: &Progress,
) -> Result<Vec<Played>, Error> {
    let drills: Vec<_> =
        stages.iter().flat_map(|stage| choose(stage).into_iter().map(move |drill| (stage, drill))).collect();
    progress.expect(drills.len());
    let played =
        drills.par_iter().with_max_len(1).map(|(stage, drill)| stage.play(drill).inspect(|_| progress.advance()));
    played.collect::<Vec<_>>().into_iter().collect()
}

fn settle(
    scenario: &Scenario,
    change_at: Option<Time>,
    seeds: std::ops::Range<u64>,
) -> Result<(Vec<Stage>, Vec<Played>), Error> {
    let settled = seeds.into_par_iter().map(|number| scenario.seed.wrapping_add(number)).map(|seed| match change_at {
        Some(at) => Stage::settle_with_change(scenario, seed, at),
        None => Stage::settle(scenario, seed),
    });
    settled.collect::<Vec<_>>().into_iter().collect()
}

impl Rehearsal {
    /// Finds what is wrong at rest, or what the change does.
    pub fn new(scenario: Scenario, change_at: Option<Time>, seeds: u64) -> Result<Rehearsal, Error> {
        let (stages, played) = settle(&scenario, change_at, 0..seeds)?;
        let mut rehearsal = Rehearsal {
            scenario,
            change_at,
            stages,
            findings: IndexMap::default(),
            notices: Vec::new(),
            worst: FxHashMap::default(),
            further: Vec::new(),
            played_further: BTreeSet::new(),
        };
        rehearsal.record(played);
        Ok(rehearsal)
    }

    pub fn play(&mut self, kinds: &[Kind], progress: &Progress) -> Result<(), Error> {
        let played = play(&self.stages, |stage| stage.drills(|drill| kinds.contains(&drill.kind())), progress)?;
        self.record(played);
        Ok(())
    }

    fn record(&mut self, played: Vec<Played>) {
        for Played { findings, notices } in played {
            super::add_new_codes(&mut self.notices, notices);
            for finding in findings {
                self.note(&finding);
                let known = self.findings.entry((finding.drill.clone(), finding.workload.clone()));
                let known = known.or_insert_with(|| finding.clone());
                if finding.badness() > known.badness() {
                    *known = finding;
                }
            }
        }
    }

    fn note(&mut self, finding: &Finding) {
        let worst = self.worst.entry((finding.workload.clone(), finding.drill.kind())).or_insert(finding.severity);
        *worst = finding.severity.max(*worst);
    }

    fn knows(&self, finding: &Finding) -> bool {
        self.worst.get(&(finding.workload.clone(), finding.drill.kind())) >= Some(&finding.severity)
    }

    /// For a finding in a changed cluster: whether this one has none as bad, of that workload in that kind of drill.
    pub fn lacks(&mut self, finding: &Finding) -> Result<bool, Error> {
        if self.knows(finding) {
            return Ok(false);
        }
        if self.stages.iter().all(|stage| stage.find(&finding.workload).is_none()) {
            return Ok(true);
        }
        if self.played_further.insert((finding.drill.kind(), finding.drill.target())) {
            if self.further.is_empty() {
                let first = self.stages.len() as u64;
                self.further = settle(&self.scenario, self.change_at, first..first + FURTHER_SEEDS)?.0;
            }
            let played =
                play(&self.further, |stage| stage.drills(|drill| *drill == finding.drill), &Progress::silent())?;
            played.iter().flat_map(|played| &played.findings).for_each(|found| self.note(found));
        }
        Ok(!self.knows(finding))
    }
}
