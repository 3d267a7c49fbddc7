//! A cluster that has settled on one seed, and what a drill does to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cause::{Evidence, cause};
use super::drill::Drill;
use super::finding::{Finding, Severity};
use super::watch::{Watch, Watched};
use crate::model::{Action, Error, Event, Name, Node, Notice, Scenario, Time};
use crate::sim::{Blocker, Engine, MoreNodes, Shortfall, WorkloadIndex};

const MINUTE: Time = Time::from_seconds(60);

pub struct Stage {
    pub engine: Engine,
    seed: u64,
    pub workloads: Vec<Watched>,
    /// What is wrong already, which a drill has to make worse.
    troubles: BTreeMap<WorkloadIndex, Condition>,
    /// The pods that a drain of the scenario's own waits for.
    unevicted: Vec<Blocker>,
}

/// How a workload stands once nothing is left to happen.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Condition {
    is_down: bool,
    rollout_is_stuck: bool,
    missing: u32,
    /// Over its `maxSkew`.
    excess_skew: u32,
}

#[derive(Default)]
pub struct Played {
    pub findings: Vec<Finding>,
    pub notices: Vec<Notice>,
}

/// A drill that has been played to its end.
struct Scene<'a> {
    before: Option<&'a Stage>,
    drill: &'a Drill,
    seed: u64,
    start: Time,
    engine: Engine,
    watch: Watch<'a>,
    blockers: Vec<Blocker>,
    zones_up: FxHashMap<Name, bool>,
    more_nodes: Option<MoreNodes>,
}

impl Stage {
    /// Plays the scenario to its end, and says what is wrong then. A fork's events all come later than that end.
    pub fn settle(scenario: &Scenario, seed: u64) -> Result<(Stage, Played), Error> {
        let mut watch = Watch::new(&[]);
        let engine = Engine::new(&Scenario { seed, ..scenario.clone() }, &mut watch)?;
        Scene::play(None, &Drill::Rest, seed, Time::ZERO, engine, watch)?.into_stage()
    }

    /// For a scenario whose last event is the change, which comes after all else has settled.
    pub fn settle_with_change(scenario: &Scenario, seed: u64, at: Time) -> Result<(Stage, Played), Error> {
        let mut watch = Watch::new(&[]);
        let mut engine = Engine::new(&Scenario { seed, ..scenario.clone() }, &mut watch)?;
        engine.run_until(at - Time(1), &mut watch)?;
        let (before, _) = Scene::of(None, &Drill::Rest, seed, Time::ZERO, engine, watch).into_stage()?;
        let watch = Watch::new(&before.workloads);
        Scene::play(Some(&before), &Drill::Change, seed, at, before.engine.clone(), watch)?.into_stage()
    }

    /// When its drills begin.
    pub fn start(&self) -> Time {
        (self.engine.now() + Time(1)).rounded_up(MINUTE)
    }

    pub fn drills(&self, is_wanted: impl Fn(&Drill) -> bool) -> Vec<Drill> {
        Drill::all_for(&self.engine).into_iter().filter(is_wanted).collect()
    }

    pub fn play(&self, drill: &Drill) -> Result<Played, Error> {
        Ok(self.fork(drill, drill.action())?.judge())
    }

    /// Where a change leaves it, and what the change itself does.
    pub fn after(&self, change: Action) -> Result<(Stage, Played), Error> {
        self.fork(&Drill::Change, Some(change))?.into_stage()
    }

    /// The worst that is wrong with a workload at rest.
    pub fn trouble_of(&self, index: WorkloadIndex) -> Option<Severity> {
        self.troubles.get(&index)?.worse_than(&Condition::default(), false)
    }

    pub fn find(&self, workload: &str) -> Option<WorkloadIndex> {
        self.workloads.iter().position(|own| workload.ends_with(&*own.info.name) && own.name() == workload)
    }

    fn fork<'a>(&'a self, drill: &'a Drill, action: Option<Action>) -> Result<Scene<'a>, Error> {
        let (mut engine, at) = (self.engine.clone(), self.start());
        action.into_iter().try_for_each(|action| engine.add_event(Event { at, action }))?;
        Scene::play(Some(self), drill, self.seed, at, engine, Watch::new(&self.workloads))
    }
}

impl Condition {
    fn worse_than(&self, rest: &Condition, blocks_a_drain: bool) -> Option<Severity> {
        match self {
            _ if rest.is_down => None,
            Condition { is_down: true, .. } => Some(Severity::Down),
            _ if blocks_a_drain || self.rollout_is_stuck && !rest.rollout_is_stuck => Some(Severity::Blocked),
            _ if self.missing > rest.missing => Some(Severity::Degraded),
            _ if rest.missing > 0 || rest.rollout_is_stuck => None,
            _ => (self.excess_skew > rest.excess_skew).then_some(Severity::Skewed),
        }
    }
}

impl<'a> Scene<'a> {
    fn play(
        before: Option<&'a Stage>,
        drill: &'a Drill,
        seed: u64,
        start: Time,
        mut engine: Engine,
        mut watch: Watch<'a>,
    ) -> Result<Scene<'a>, Error> {
        let named = |error| {
            Error::new(format!("seed {seed}, in the drill {} {}: {error}", drill.kind().as_str(), drill.target()))
        };
        engine.run_to_end(&mut watch).map_err(named)?;
        Ok(Scene::of(before, drill, seed, start, engine, watch))
    }

    fn of(
        before: Option<&'a Stage>,
        drill: &'a Drill,
        seed: u64,
        start: Time,
        mut engine: Engine,
        mut watch: Watch<'a>,
    ) -> Scene<'a> {
        let blockers = engine.blockers(&mut watch);
        Scene { before, drill, seed, start, engine, watch, blockers, zones_up: FxHashMap::default(), more_nodes: None }
    }

    fn into_stage(mut self) -> Result<(Stage, Played), Error> {
        let (played, workloads) = (self.judge(), self.watch.all());
        let conditions = (0..workloads.len()).map(|index| (index, self.condition(index)));
        let troubles = conditions.filter(|(_, condition)| *condition != Condition::default()).collect();
        self.engine.share();
        Ok((Stage { engine: self.engine, seed: self.seed, workloads, troubles, unevicted: self.blockers }, played))
    }

    /// Wanted and serving.
    fn counts(&self, index: WorkloadIndex) -> (u32, u32) {
        let own = self.watch.get(index).availability.map(|own| (own.wanted, own.serving));
        own.or_else(|| self.engine.daemon_counts(index)).unwrap_or_default()
    }

    /// The running pods in each of its zones that is up.
    fn layout(&mut self, index: WorkloadIndex) -> Vec<u32> {
        let Scene { watch, zones_up, engine, .. } = self;
        let mut is_up = |zone: &Name| *zones_up.entry(zone.clone()).or_insert_with(|| engine.zone_is_up(zone));
        watch.get(index).zones.iter().filter(|own| is_up(&own.zone)).map(|own| own.running).collect()
    }

    fn condition(&mut self, index: WorkloadIndex) -> Condition {
        let ((wanted, serving), own) = (self.counts(index), self.watch.get(index));
        let allowed = own.info.zone_max_skew.filter(|_| own.availability.is_some());
        let layout = allowed.map(|_| self.layout(index)).unwrap_or_default();
        let skew = layout.iter().max().zip(layout.iter().min()).map_or(0, |(most, fewest)| most - fewest);
        Condition {
            is_down: wanted > 0 && serving == 0,
            rollout_is_stuck: self.blockers.contains(&Blocker::Rollout(index)),
            missing: wanted.saturating_sub(serving),
            excess_skew: skew.saturating_sub(allowed.unwrap_or(0)),
        }
    }

    fn judge(&mut self) -> Played {
        let pod_of =
            |blocker: &Blocker| if let Blocker::Eviction { pod, .. } = blocker { Some(pod.clone()) } else { None };
        let known: BTreeSet<String> =
            self.before.iter().flat_map(|stage| &stage.unevicted).filter_map(pod_of).collect();
        let mut refusals: BTreeMap<WorkloadIndex, String> = BTreeMap::new();
        let mut suspects: BTreeSet<WorkloadIndex> = self.watch.changed.keys().copied().collect();
        let mut findings = Vec::new();
        for blocker in self.blockers.iter().filter(|&blocker| pod_of(blocker).is_none_or(|pod| !known.contains(&pod))) {
            match blocker {
                Blocker::Rollout(index) => _ = suspects.insert(*index),
                Blocker::Eviction { workload: Some(index), refusal, .. } => {
                    suspects.insert(*index);
                    refusals.entry(*index).or_insert_with(|| refusal.clone());
                }
                Blocker::Eviction { workload: None, pod, refusal } => findings.push(self.of_bare_pod(pod, refusal)),
            }
        }
        findings.extend(suspects.into_iter().filter_map(|index| self.finding(index, refusals.get(&index))));
        Played { findings, notices: self.engine.notices() }
    }

    fn of_bare_pod(&self, pod: &str, refusal: &str) -> Finding {
        Finding {
            drill: self.drill.clone(),
            severity: Severity::Blocked,
            workload: pod.replacen('/', "/pod/", 1),
            wanted: 1,
            fewest_serving: 1,
            serving_at_end: 1,
            down: Time::ZERO,
            recovers: false,
            cause: refusal.into(),
            gist: refusal.into(),
            seed: self.seed,
            start: self.start,
            fix: None,
            left_by_fix: None,
        }
    }

    /// Whether it lost pods only as an autoscaler tidied up afterwards. Any change could set that off, and what it does
    /// is what the drills of drains tell.
    fn is_bystander(&self, index: WorkloadIndex) -> bool {
        let is_lost = |node: &Arc<Node>| match self.drill {
            Drill::Zone(zone) => node.zone() == Some(zone),
            Drill::Node(name) => node.name == *name,
            _ => false,
        };
        self.watch.was_only_tidied(index)
            && !self
                .before
                .and_then(|stage| stage.engine.workload(index))
                .is_some_and(|own| own.nodes.iter().any(is_lost))
    }

    fn finding(&mut self, index: WorkloadIndex, refusal: Option<&String>) -> Option<Finding> {
        let (condition, (wanted, serving)) = (self.condition(index), self.counts(index));
        let rest = self.before.and_then(|stage| stage.troubles.get(&index)).copied().unwrap_or_default();
        let time_down = |own: &Watched, at| own.availability.map_or(Time::ZERO, |own| own.time_down(at));
        let earlier = self.before.and_then(|stage| stage.workloads.get(index)).map(|own| time_down(own, self.start));
        let own = self.watch.get(index);
        // On its way to rest, a scenario may do what it likes.
        let counts_time = self.before.is_some() && !self.is_bystander(index) || condition.is_down;
        let down =
            if counts_time { time_down(own, self.engine.now()) - earlier.unwrap_or_default() } else { Time::ZERO };
        let fewest_serving = if earlier.is_some() && own.availability.is_some() { own.fewest_serving } else { serving };
        let workload = own.name();
        let severity = Condition { is_down: condition.is_down || down > Time::ZERO, ..condition }
            .worse_than(&rest, refusal.is_some())?;

        let is_short = condition.missing > 0 || condition.rollout_is_stuck;
        let shortfall = is_short.then(|| self.engine.shortfall(index, &mut self.watch)).flatten();
        if shortfall.as_ref().is_some_and(Shortfall::is_for_want_of_nodes) && self.more_nodes.is_none() {
            self.more_nodes = Some(self.engine.more_nodes(&mut self.watch));
        }
        let layout = self.layout(index);
        let helpful = |more: &&MoreNodes| !more.unhelped.contains(&index) && !more.like.is_empty();
        let evidence = Evidence {
            drill: self.drill,
            severity,
            before: &self.before.and_then(|stage| stage.engine.workload(index)).unwrap_or_default(),
            after: &self.engine.workload(index)?,
            refusal: refusal.map(String::as_str),
            shortfall: shortfall.as_ref(),
            more_nodes: self.more_nodes.as_ref().filter(helpful).map(|more| &more.like[..]),
            layout: &layout,
        };
        Some(Finding {
            drill: self.drill.clone(),
            severity,
            workload,
            wanted,
            fewest_serving,
            serving_at_end: serving,
            down,
            recovers: severity == Severity::Down && !condition.is_down,
            cause: cause(&evidence, true),
            gist: cause(&evidence, false),
            seed: self.seed,
            start: self.start,
            fix: None,
            left_by_fix: None,
        })
    }
}
