//! Watches a run, and sums it up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::bill::{Bill, BillItem};
use super::capacity::CapacityTracker;
use super::pods::PodTally;
use super::resources::{ResourceFigures, ResourceTrackers};
use super::spread::{SpreadFigures, SpreadTracker};
use super::{Availability, AvailabilityTracker, Figures, LoadFigures, LoadTracker, Plots};
use crate::model::{CPU, Error, Findings, MEMORY, Name, Notice, Phase, Scenario, SpreadMode, Time};
use crate::sim::{
    EndReason, EventRecord, MachineRecord, Observer, Outcome, PodRecord, Usage, WorkloadIndex, WorkloadInfo,
    WorkloadState, ZoneCapacity, ZoneCount,
};

/// Further reasons of one workload are counted as one.
const MOST_REASONS: usize = 32;
const OTHER_REASONS: &str = "other reasons: see the pods table";

/// All that is known of a finished run.
#[derive(Debug, Clone)]
pub struct Summary {
    pub seed: u64,
    /// Of a workload that is named with none.
    pub namespace: Name,
    pub spread: SpreadMode,
    /// Without it, nothing is gated.
    pub has_elastic: bool,
    pub outcome: Outcome,
    pub figures: Figures,
    /// Where the figures start.
    pub warm_up: Time,
    pub resources: Vec<(Name, ResourceFigures)>,
    pub workloads: Vec<WorkloadSummary>,
    /// At the end, bare pods included. Pods on nodes without a zone are not in it.
    pub running_by_zone: BTreeMap<Name, u64>,
    /// Of the pods of no workload.
    pub bare_reasons: Vec<Reason>,
    pub bill: Vec<BillItem>,
}

#[derive(Debug, Clone)]
pub struct WorkloadSummary {
    pub info: WorkloadInfo,
    pub figures: Figures,
    /// At the end. `None` without a count of replicas.
    pub replicas: Option<AvailabilityTracker>,
    /// At the end. `None` with neither `demand` nor an HPA.
    pub load: Option<Box<LoadTracker>>,
    /// At the end.
    pub zones: Vec<ZoneCount>,
    pub reasons: Vec<Reason>,
}

/// Why some pods are Pending or Failed.
#[derive(Debug, Clone)]
pub struct Reason {
    pub phase: Phase,
    pub text: String,
    pub pods: u64,
    pub first_pod: String,
}

impl Summary {
    /// The gravest first.
    pub fn down(&self) -> Vec<&WorkloadSummary> {
        let mut down: Vec<_> = self.workloads.iter().filter(|workload| workload.downtime().is_some()).collect();
        down.sort_by_key(|workload| Reverse(workload.downtime()));
        down
    }

    pub fn end_reason(&self) -> &'static str {
        match self.outcome.end_reason {
            EndReason::Until => "until",
            EndReason::Settled => "settled",
            EndReason::CutOff => "cut_off",
        }
    }
}

impl WorkloadSummary {
    /// If it was ever down: whether for good, and for how long. The greater is the graver.
    pub fn downtime(&self) -> Option<(bool, Time)> {
        let own = self.figures.availability?;
        (own.down > Time::ZERO || own.is_down_at_end).then_some((own.is_down_for_good, own.down))
    }

    /// As the command line takes it: `shop/deployment/web`, with the default namespace left out.
    pub fn id(&self) -> String {
        let WorkloadInfo { namespace, kind, name, .. } = &self.info;
        let prefix = if &**namespace == "default" { String::new() } else { format!("{namespace}/") };
        format!("{prefix}{}/{name}", kind.to_lowercase())
    }
}

/// The warnings, then the notes.
pub fn split_notices(notices: &[Notice]) -> (Vec<String>, Vec<String>) {
    let (mut warnings, mut notes) = (Vec::new(), Vec::new());
    for notice in notices {
        match notice {
            Notice::Warning(text) => warnings.push(text.clone()),
            Notice::Note(text) => notes.push(text.clone()),
        }
    }
    (warnings, notes)
}

#[derive(Debug, Clone)]
struct Tracked {
    info: WorkloadInfo,
    zones: Vec<ZoneCount>,
    spread: SpreadTracker,
    availability: Option<AvailabilityTracker>,
    load: Option<Box<LoadTracker>>,
    pods: PodTally,
    reasons: Vec<Reason>,
}

#[derive(Debug, Clone, Default)]
pub struct Collector {
    warm_up: Time,
    /// Until the trackers have forgotten the time before `warm_up`.
    is_warming_up: bool,
    workloads: Vec<Tracked>,
    pods: PodTally,
    capacity: CapacityTracker,
    resources: ResourceTrackers,
    bill: Bill,
    bare_running: BTreeMap<Name, u64>,
    bare_reasons: Vec<Reason>,
    plots: Option<Plots>,
}

impl Collector {
    pub fn new(scenario: &Scenario, with_plots: bool) -> Collector {
        let (warm_up, plots) = (scenario.warm_up, with_plots.then(Plots::new).flatten());
        Collector { warm_up, is_warming_up: warm_up > Time::ZERO, plots, ..Collector::default() }
    }

    /// The figures start from the state in which the instant at `warm_up` ends.
    #[inline]
    fn advance(&mut self, now: Time) {
        if self.is_warming_up && now > self.warm_up {
            self.restart(self.warm_up);
        }
    }

    #[cold]
    fn restart(&mut self, at: Time) {
        self.is_warming_up = false;
        self.capacity.restart(at);
        self.resources.restart(at);
        for Tracked { spread, availability, load, .. } in &mut self.workloads {
            spread.restart(at);
            availability.iter_mut().for_each(|own| own.restart(at));
            load.iter_mut().for_each(|own| own.restart(at));
        }
    }

    pub fn take_plots(&mut self) -> Option<Plots> {
        self.plots.take()
    }

    pub fn info(&self, index: WorkloadIndex) -> &WorkloadInfo {
        &self.workloads[index].info
    }

    /// As last reported.
    pub fn zones(&self, index: WorkloadIndex) -> &[ZoneCount] {
        &self.workloads[index].zones
    }

    /// Wanted and serving, as last reported. `None` without a count of replicas.
    pub fn replicas(&self, index: WorkloadIndex) -> Option<(u32, u32)> {
        self.workloads[index].availability.map(|own| (own.wanted, own.serving))
    }

    /// Whether these counts or zones differ from those last reported.
    pub fn is_news(&self, index: WorkloadIndex, zones: &[ZoneCount]) -> bool {
        let known = self.zones(index);
        let counts = |zone: &ZoneCount| (zone.running, zone.starting);
        !known.iter().map(counts).eq(zones.iter().map(counts)) || !same_zones(known, zones)
    }

    /// Whether a later end would have changed no record, so that `summary` may be given one.
    pub fn can_extend(&self, outcome: &Outcome) -> bool {
        outcome.end_reason == EndReason::Settled && !self.pods.any_still_waits()
    }

    pub fn summary(&self, scenario: &Scenario, mut outcome: Outcome) -> Summary {
        let (from, end) = (self.warm_up.min(outcome.end), outcome.end);
        if self.is_warming_up {
            let (mut warm, mut findings) = (self.clone(), Findings::default());
            warm.restart(from);
            if from == end {
                let cause = "the run ended before its `warmUp` was over, so its figures are of its last instant alone";
                findings.warn("warm-up", cause, format!("it ended at {end}"));
            }
            outcome.notices.extend(findings.notices(&scenario.allowed_warnings));
            return warm.summary(scenario, outcome);
        }
        let figures_of = |pods: &PodTally, spread, availability| Figures {
            end,
            pods: pods.counts(),
            waits: pods.waits(),
            endless_waits: outcome.nothing_left.then(|| pods.endless_waits()).flatten(),
            spread,
            availability,
            ..Figures::default()
        };
        let (mut worst, mut running_by_zone) = (SpreadFigures::default(), self.bare_running.clone());
        let mut workloads = Vec::with_capacity(self.workloads.len());
        for Tracked { info, zones, spread, availability: replicas, load, pods, reasons } in &self.workloads {
            let availability = replicas.map(|own| own.figures(end, outcome.is_final));
            let down_for_good = availability.is_some_and(|own| own.is_down_for_good).into();
            let mut tracker = load.clone();
            let load = tracker.as_mut().map(|own| own.figures(end, outcome.is_final));
            let figures = Figures { down_for_good, load, ..figures_of(pods, spread.figures(from, end), availability) };
            worst.include(&figures.spread);
            for zone in zones {
                *running_by_zone.entry(zone.zone.clone()).or_default() += u64::from(zone.running);
            }
            let (info, zones, reasons) = (info.clone(), zones.clone(), reasons.clone());
            workloads.push(WorkloadSummary { info, figures, replicas: *replicas, load: tracker, zones, reasons });
        }
        outcome.stuck_workloads.iter().for_each(|&index| workloads[index].figures.stuck += 1);
        let down_for_good = workloads.iter().map(|own| own.figures.down_for_good).sum();
        let stuck = outcome.stuck.len() as u64;
        let capacity = self.capacity.figures(from, end, scenario.elastic.as_ref());
        let resources = self.resources.figures(end);
        let availability = workloads.iter().filter_map(|own| own.figures.availability).reduce(Availability::with);
        let load = workloads.iter().filter_map(|own| own.figures.load).reduce(LoadFigures::with);
        let upgrades: Option<Vec<Time>> = outcome.upgrades.iter().map(|own| Some(own.ended? - own.began)).collect();
        let upgrade = upgrades.and_then(|times| times.into_iter().max());
        Summary {
            seed: scenario.seed,
            namespace: scenario.namespace.clone(),
            spread: scenario.spread,
            has_elastic: scenario.elastic.is_some(),
            figures: Figures {
                capacity,
                resources: [CPU, MEMORY].map(|name| ResourceFigures::find(&resources, name)),
                load,
                upgrade,
                stuck,
                down_for_good,
                ..figures_of(&self.pods, worst, availability)
            },
            outcome,
            warm_up: from,
            resources,
            workloads,
            running_by_zone,
            bare_reasons: self.bare_reasons.clone(),
            bill: self.bill.items(end),
        }
    }
}

impl Observer for Collector {
    fn workload(&mut self, index: WorkloadIndex, info: &WorkloadInfo) {
        match self.workloads.get_mut(index) {
            Some(known) => known.info = info.clone(),
            None => self.workloads.push(Tracked {
                info: info.clone(),
                zones: Vec::new(),
                spread: SpreadTracker::new(self.warm_up),
                availability: None,
                load: None,
                pods: PodTally::default(),
                reasons: Vec::new(),
            }),
        }
    }

    fn pod(&mut self, pod: &PodRecord<'_>) {
        self.pods.add(pod, self.warm_up);
        if let Some(plots) = &mut self.plots {
            plots.pod(pod);
        }
        if let Some(index) = pod.workload {
            self.workloads[index].pods.add(pod, self.warm_up);
            return count_reason(&mut self.workloads[index].reasons, pod);
        }
        count_reason(&mut self.bare_reasons, pod);
        if let (Phase::Running, Some(zone)) = (pod.phase, pod.zone) {
            match self.bare_running.get_mut(zone) {
                Some(count) => *count += 1,
                None => drop(self.bare_running.insert(zone.into(), 1)),
            }
        }
    }

    fn workload_state(&mut self, now: Time, index: WorkloadIndex, state: &WorkloadState<'_>) {
        self.advance(now);
        let Tracked { info, zones, spread, availability, load, .. } = &mut self.workloads[index];
        if let Some((wanted, serving)) = state.replicas() {
            availability.get_or_insert_default().update(now, wanted, serving);
            if let (None, Some(first)) = (&load, &state.load) {
                *load = Some(Box::new(LoadTracker::new(now, first, wanted)));
            }
            load.iter_mut().for_each(|own| own.update(now, state.load.as_ref(), (wanted, serving)));
        }
        spread.update(now, state, info.zone_max_skew);
        let moved = !same_zones(zones, state.zones);
        if moved {
            *zones = state.zones.to_vec();
        }
        for (old, new) in zones.iter_mut().zip(state.zones) {
            (old.running, old.starting) = (new.running, new.starting);
        }
        if let Some(plots) = &mut self.plots {
            plots.workload(now, index, state.zones, moved, spread.skew());
            plots.replicas(now, index, state.replicas());
            plots.demand_ends = state.load.iter().fold(plots.demand_ends, |last, own| last.max(own.load.last_change()));
        }
    }

    fn capacity(&mut self, now: Time, zones: &[ZoneCapacity], usage: &Usage) {
        self.advance(now);
        self.capacity.update(now, zones, usage.nodes_in_use);
        self.resources.update(now, zones, usage);
        if let Some(plots) = &mut self.plots {
            plots.capacity(now, zones);
        }
    }

    fn machine(&mut self, machine: &MachineRecord<'_>) {
        self.bill.add(machine, self.warm_up);
    }

    fn wants_events(&self) -> bool {
        false
    }

    fn event(&mut self, _: &EventRecord<'_>) {}

    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}

fn same_zones(old: &[ZoneCount], new: &[ZoneCount]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(a, b)| Arc::ptr_eq(&a.zone, &b.zone) || a.zone == b.zone)
}

fn count_reason(reasons: &mut Vec<Reason>, pod: &PodRecord<'_>) {
    if !matches!(pod.phase, Phase::Pending | Phase::Failed) {
        return;
    }
    let place = |text: &str| reasons.iter().position(|known| known.phase == pod.phase && known.text == text);
    let text = pod.reason.unwrap_or(if pod.scheduled.is_some() { "starting" } else { "not yet tried" });
    let (text, known) = match place(text) {
        None if reasons.len() >= MOST_REASONS => (OTHER_REASONS, place(OTHER_REASONS)),
        known => (text, known),
    };
    match known {
        Some(at) => reasons[at].pods += 1,
        None => reasons.push(Reason { phase: pod.phase, text: text.into(), pods: 1, first_pod: pod.name.into() }),
    }
}
