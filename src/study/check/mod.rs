//! `check`: lets a cluster settle, plays every drill on a fork of it, and looks for fixes.

mod cause;
mod drill;
mod finding;
mod proof;
mod rehearsal;
mod remedy;
mod stage;
mod watch;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use self::drill::LARGEST_SURGE;
pub use self::drill::{Drill, Kind};
pub use self::finding::{Finding, Fix, Severity};
use self::proof::Prover;
use self::rehearsal::Rehearsal;
use self::stage::Stage;
use crate::input::{Inputs, Override};
use crate::model::{Error, Findings, Notice, Scenario, Time};

/// Up to this many drills, a fix is proven on them all, whichever were asked for.
const MOST_DRILLS_OF_A_THOROUGH_PROOF: usize = 300;
/// A proof takes longer in a larger cluster. By default, fixes are sought for this number divided by its pods.
const FIX_ALLOWANCE: usize = 100_000;
const FEWEST_FIXES: usize = 3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub seeds: u64,
    pub kinds: Vec<Kind>,
    /// In microseconds: the time of the scenario's last event, if that is the change to judge.
    pub change_at: Option<u64>,
    /// For how many workloads to look for fixes. `None` goes by the cluster's size.
    pub fixes: Option<usize>,
}

pub struct Check {
    /// How many of each kind, on any seed.
    pub drills: BTreeMap<Kind, usize>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// Those that were judged, in full.
    pub workloads: Vec<String>,
    /// Workloads with findings, for which no fix was sought.
    pub unsought: BTreeSet<String>,
    /// Workloads that are in trouble at rest, where that is not among the findings.
    pub unlisted_at_rest: BTreeSet<String>,
    /// Pods that nothing replaces, and that no finding counts.
    pub unowned_pods: usize,
    pub notices: Vec<Notice>,
}

/// Told what is being done, how many steps are, and how many there are so far.
pub type OnStep<'a> = &'a (dyn Fn(&'static str, usize, usize) + Sync);

struct Progress<'a> {
    on_step: OnStep<'a>,
    noun: &'static str,
    done: AtomicUsize,
    total: AtomicUsize,
}

impl<'a> Progress<'a> {
    fn new(noun: &'static str, on_step: OnStep<'a>) -> Progress<'a> {
        Progress { on_step, noun, done: AtomicUsize::new(0), total: AtomicUsize::new(0) }
    }

    fn silent() -> Progress<'static> {
        Progress::new("", &|_, _, _| {})
    }

    fn expect(&self, steps: usize) {
        self.total.fetch_add(steps, Ordering::Relaxed);
    }

    fn advance(&self) {
        (self.on_step)(self.noun, self.done.fetch_add(1, Ordering::Relaxed) + 1, self.total.load(Ordering::Relaxed));
    }
}

/// A time at which the scenario has settled on all its seeds.
pub fn time_for_change(scenario: &Scenario, seeds: u64) -> Result<Time, Error> {
    Ok(Rehearsal::new(scenario.clone(), None, seeds)?.stages.iter().map(Stage::start).max().unwrap_or_default())
}

/// `scenario` is what `inputs` and `overrides` resolve to.
pub fn check(
    inputs: &Inputs,
    overrides: &[Override],
    scenario: &Scenario,
    settings: &Settings,
    on_step: OnStep<'_>,
) -> Result<Check, Error> {
    let change_at = settings.change_at.map(Time);
    let mut rehearsal = Rehearsal::new(scenario.clone(), change_at, settings.seeds)?;
    let all = rehearsal.stages.iter().flat_map(|stage| Drill::all_for(&stage.engine));
    let all: BTreeSet<(Kind, String)> = all.map(|drill| (drill.kind(), drill.target())).collect();
    let is_thorough = all.len() <= MOST_DRILLS_OF_A_THOROUGH_PROOF;
    let kinds = if is_thorough { &Kind::ALL } else { &settings.kinds[..] };
    let first = if change_at.is_some() { Kind::Change } else { Kind::Rest };
    let is_listed = |kind: Kind| kind == Kind::Change || settings.kinds.contains(&kind);

    let progress = Progress::new("drills", on_step);
    rehearsal.play(kinds, &progress)?;
    let mut findings: Vec<Finding> =
        rehearsal.findings.values().filter(|own| is_listed(own.drill.kind())).cloned().collect();
    if let Some(at) = change_at {
        let events = Arc::new(scenario.events.iter().filter(|event| event.at < at).cloned().collect());
        let mut before = Rehearsal::new(Scenario { events, ..scenario.clone() }, None, settings.seeds)?;
        before.play(&settings.kinds, &progress)?;
        let is_new = |own: &Finding| Ok(own.drill == Drill::Change || before.lacks(own)?);
        let mut are_new = findings.iter().map(is_new).collect::<Result<Vec<_>, Error>>()?.into_iter();
        findings.retain(|_| are_new.next() == Some(true));
    }
    findings
        .sort_by_cached_key(|own| (Reverse(own.badness()), own.workload.clone(), own.drill.kind(), own.drill.target()));

    let stage = rehearsal.stages.first().ok_or_else(|| Error::new("there is no seed to play"))?;
    let (pods, unowned_pods) = stage.engine.pod_counts();
    let is_judged =
        |&at: &usize| stage.workloads[at].availability.is_some() || stage.engine.daemon_counts(at).is_some();
    let workloads = (0..stage.workloads.len()).filter(is_judged).map(|at| stage.workloads[at].name()).collect();
    let at_rest = rehearsal.findings.values().filter(|own| own.drill == Drill::Rest && !is_listed(Kind::Rest));
    let unlisted_at_rest = at_rest.map(|own| own.workload.clone()).collect();

    let mut unbounded = Findings::default();
    for hpa in stage.engine.hpas().filter(|hpa| hpa.max > LARGEST_SURGE && is_listed(Kind::Surge)) {
        unbounded.warn("hpa", &format!("no surge is played for a maxReplicas above {LARGEST_SURGE}"), hpa.to_string());
    }
    rehearsal.notices.extend(unbounded.notices(&scenario.allowed_warnings));

    let most = settings.fixes.unwrap_or((FIX_ALLOWANCE / pods.max(1)).max(FEWEST_FIXES));
    let prover = Prover { inputs, overrides, rehearsal: &mut rehearsal, kinds, is_thorough };
    let unsought = mend(prover, &mut findings, most, &Progress::new("fixes", on_step))?;

    let mut drills = BTreeMap::new();
    let played = all.iter().map(|(kind, _)| *kind).chain([first]);
    played.filter(|&kind| is_listed(kind)).for_each(|kind| *drills.entry(kind).or_default() += 1);
    Ok(Check { drills, findings, workloads, unsought, unlisted_at_rest, unowned_pods, notices: rehearsal.notices })
}

/// Seeks fixes for the `most` workloads that fare worst. Gives the others.
fn mend(
    mut prover: Prover<'_>,
    findings: &mut [Finding],
    most: usize,
    progress: &Progress,
) -> Result<BTreeSet<String>, Error> {
    let mut by_workload = IndexMap::<String, Vec<&mut Finding>, FxBuildHasher>::default();
    findings.iter_mut().for_each(|own| by_workload.entry(own.workload.clone()).or_default().push(own));
    progress.expect(by_workload.len().min(most));
    for own in by_workload.values_mut().take(most) {
        // A fix for the loss of a zone mostly mends the rest too, while one for a node leaves the zone.
        own.sort_by_key(|finding| (Reverse(finding.severity), finding.drill.kind()));
        prover.mend(own)?;
        progress.advance();
    }
    Ok(by_workload.into_keys().skip(most).collect())
}

/// Keeps the first warning of each code: a drill's own words for it differ from every other's.
fn add_new_codes(known: &mut Vec<Notice>, more: Vec<Notice>) {
    for notice in more {
        if let Some(code) = notice.parts().1
            && !known.iter().any(|other| other.parts().1 == Some(code))
        {
            known.push(notice);
        }
    }
}
