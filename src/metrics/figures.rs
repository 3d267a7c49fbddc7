//! Every figure under its dotted name: the one list behind `summary.json`, the columns of `runs` and `--require`.

use super::capacity::CapacityFigures;
use super::pods::{PodCounts, WaitFigures};
use super::spread::SpreadFigures;
use super::{Availability, LoadFigures, ResourceFigures};
use crate::model::Time;

/// The figures of a run, of one workload, or of one resource.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Figures {
    pub end: Time,
    pub pods: PodCounts,
    pub waits: WaitFigures,
    /// Set when some pods would wait for ever: `waits` with theirs as infinite.
    pub endless_waits: Option<WaitFigures>,
    pub spread: SpreadFigures,
    pub capacity: CapacityFigures,
    /// Of a run: cpu and memory. Of one resource: the first is its own.
    pub resources: [Option<ResourceFigures>; 2],
    /// `None` without a count of replicas.
    pub availability: Option<Availability>,
    /// `None` with neither `demand` nor an HPA.
    pub load: Option<LoadFigures>,
    /// The longest upgrade. `None` without one, or if one has not ended.
    pub upgrade: Option<Time>,
    /// The entries of `Outcome::stuck`: all of them, or those about this workload.
    pub stuck: u64,
    /// How many workloads are down for good.
    pub down_for_good: u64,
}

impl Figures {
    pub fn of_resource(own: ResourceFigures) -> Figures {
        Figures { resources: [Some(own), None], ..Figures::default() }
    }
}

/// `resources.NAME.FIGURE` is a figure of one resource.
pub const RESOURCES: &str = "resources";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Run,
    Workload,
    Resource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Always a whole number.
    Count,
    Seconds,
    /// From 0 to 1.
    Share,
    Number,
}

#[derive(Debug)]
pub struct Figure {
    pub name: &'static str,
    pub unit: Unit,
    scopes: &'static [Scope],
    read: fn(&Figures) -> Option<f64>,
}

impl Figure {
    /// In the order of their columns, which stored runs rely on: a new one goes last.
    pub fn all(scope: Scope) -> impl Iterator<Item = &'static Figure> + Clone {
        FIGURES.iter().filter(move |figure| figure.scopes.contains(&scope))
    }

    pub fn named(scope: Scope, name: &str) -> Option<&'static Figure> {
        Self::all(scope).find(|figure| figure.name == name)
    }

    /// The figures by which runs are set against each other, each with its name for people, and the gravest first.
    pub fn headlines() -> impl Iterator<Item = (&'static str, &'static Figure)> {
        HEADLINES.into_iter().filter_map(|(label, name)| Some((label, Figure::named(Scope::Run, name)?)))
    }

    pub fn is_headline(&self) -> bool {
        HEADLINES.iter().any(|(_, name)| *name == self.name)
    }

    /// Any other figure of a run is better lower, if it has a better side.
    pub fn is_better_higher(&self) -> bool {
        self.name == "min_available_share"
    }

    /// The value of a headline figure at which there is nothing to tell.
    pub fn best(&self) -> f64 {
        if self.is_better_higher() { 1.0 } else { 0.0 }
    }

    pub fn of(&self, figures: &Figures) -> Option<f64> {
        (self.read)(figures)
    }

    /// Whether there is anything to measure. A scale-up that never got there is null, and yet it applies.
    pub fn applies_to(&self, figures: &Figures) -> bool {
        let scale_up = figures.spread.scale_up.map(|time| time.map(|_| Time::ZERO));
        self.of(&Figures { spread: SpreadFigures { scale_up, ..figures.spread }, ..*figures }).is_some()
    }

    /// Whether this workload has a part in the figure of the run.
    pub fn counts_for_the_run(&self, workload: &Figures) -> bool {
        let is_unconstrained_skew = self.name.ends_with("skew") && workload.spread.over_max_skew.is_none();
        (self.scopes == BOTH || self.name == "stuck") && self.applies_to(workload) && !is_unconstrained_skew
    }

    /// As a requirement sees it: a wait, a downtime or an overload that would never end is infinite.
    pub fn judged(&self, figures: &Figures) -> Option<f64> {
        let endless =
            |own: Availability| if own.is_down_for_good { Availability { down: Time::NEVER, ..own } } else { own };
        let (waits, availability) = (figures.endless_waits.unwrap_or(figures.waits), figures.availability.map(endless));
        let load = figures.load.map(|own| LoadFigures {
            overloaded: own.overloaded.map(|time| if own.stays_overloaded { f64::INFINITY } else { time }),
            ..own
        });
        self.of(&Figures { waits, availability, load, ..*figures })
    }
}

const HEADLINES: [(&str, &str); 16] = [
    ("Down for good", "down_for_good"),
    ("Downtime", "seconds_down"),
    ("Stuck", "stuck"),
    ("Lowest share serving", "min_available_share"),
    ("Time overloaded", "seconds_overloaded"),
    ("Peak skew", "max_skew"),
    ("Mean skew", "mean_skew"),
    ("Time over maxSkew", "seconds_over_max_skew"),
    ("Mean pending time", "pending_s.mean"),
    ("p99 pending time", "pending_s.p99"),
    ("Time to 90% running", "scale_up_s.to_90"),
    ("Time to all running", "scale_up_s.to_100"),
    ("Pods left Pending", "pods.pending"),
    ("Missing pod-seconds", "missing_pod_seconds"),
    ("Upgrade time", "upgrade_s"),
    ("Cost", "cost.total"),
];

const RUN: &[Scope] = &[Scope::Run];
const WORKLOAD: &[Scope] = &[Scope::Workload];
const RESOURCE: &[Scope] = &[Scope::Resource];
const BOTH: &[Scope] = &[Scope::Run, Scope::Workload];

const fn figure(name: &'static str, unit: Unit, scopes: &'static [Scope], read: fn(&Figures) -> Option<f64>) -> Figure {
    Figure { name, unit, scopes, read }
}

fn reached(time: Option<Time>) -> Option<f64> {
    time.filter(|&time| time != Time::NEVER).map(Time::seconds)
}

static FIGURES: &[Figure] = {
    use Unit::{Count, Number, Seconds, Share};
    &[
        figure("end_s", Seconds, RUN, |f| Some(f.end.seconds())),
        figure("pods.submitted", Count, BOTH, |f| Some(f.pods.submitted as f64)),
        figure("pods.running", Count, BOTH, |f| Some(f.pods.running as f64)),
        figure("pods.pending", Count, BOTH, |f| Some(f.pods.pending as f64)),
        figure("pods.succeeded", Count, BOTH, |f| Some(f.pods.succeeded as f64)),
        figure("pods.failed", Count, BOTH, |f| Some(f.pods.failed as f64)),
        figure("pods.deleted", Count, BOTH, |f| Some(f.pods.deleted as f64)),
        figure("pending_s.mean", Seconds, BOTH, |f| f.waits.mean),
        figure("pending_s.p50", Seconds, BOTH, |f| f.waits.p50),
        figure("pending_s.p90", Seconds, BOTH, |f| f.waits.p90),
        figure("pending_s.p99", Seconds, BOTH, |f| f.waits.p99),
        figure("pending_s.max", Seconds, BOTH, |f| f.waits.max),
        figure("pending_s.never_ran", Count, BOTH, |f| Some(f.pods.never_ran as f64)),
        figure("mean_wait_s.no_node", Seconds, BOTH, |f| f.waits.by_cause[0]),
        figure("mean_wait_s.gated", Seconds, BOTH, |f| f.waits.by_cause[1]),
        figure("mean_wait_s.starting", Seconds, BOTH, |f| f.waits.by_cause[2]),
        figure("max_skew", Count, BOTH, |f| f.spread.max_skew.map(f64::from)),
        figure("final_skew", Count, WORKLOAD, |f| Some(f.spread.final_skew.into())),
        figure("mean_skew", Number, BOTH, |f| f.spread.mean_skew),
        figure("seconds_over_max_skew", Seconds, BOTH, |f| f.spread.over_max_skew.map(Time::seconds)),
        figure("min_running", Count, WORKLOAD, |f| Some(f.spread.min_running.into())),
        figure("seconds_with_empty_zone", Seconds, WORKLOAD, |f| Some(f.spread.with_empty_zone.seconds())),
        figure("max_zone_share", Share, WORKLOAD, |f| f.spread.max_zone_share),
        figure("scale_up_s.to_50", Seconds, BOTH, |f| reached(f.spread.scale_up[0])),
        figure("scale_up_s.to_90", Seconds, BOTH, |f| reached(f.spread.scale_up[1])),
        figure("scale_up_s.to_100", Seconds, BOTH, |f| reached(f.spread.scale_up[2])),
        figure("nodes.peak", Count, RUN, |f| Some(f.capacity.peak_nodes as f64)),
        figure("nodes.mean", Number, RUN, |f| Some(f.capacity.mean_nodes)),
        figure("nodes.hours", Number, RUN, |f| Some(f.capacity.node_hours)),
        figure("cpu_use.mean", Share, RUN, |f| Some(f.resources[0]?.mean_use)),
        figure("cpu_use.peak", Share, RUN, |f| Some(f.resources[0]?.peak_use)),
        figure("memory_use.mean", Share, RUN, |f| Some(f.resources[1]?.mean_use)),
        figure("memory_use.peak", Share, RUN, |f| Some(f.resources[1]?.peak_use)),
        figure("instances.peak", Count, RUN, |f| Some(f.capacity.peak_instances as f64)),
        figure("instances.seconds", Seconds, RUN, |f| Some(f.capacity.instance_seconds)),
        figure("instances.vcpu_seconds", Number, RUN, |f| Some(f.capacity.vcpu_seconds)),
        figure("instances.gib_seconds", Number, RUN, |f| Some(f.capacity.gib_seconds)),
        figure("cost.nodes", Number, RUN, |f| f.capacity.node_cost),
        figure("cost.elastic", Number, RUN, |f| f.capacity.elastic_cost),
        figure("cost.total", Number, RUN, |f| Some(f.capacity.node_cost? + f.capacity.elastic_cost?)),
        figure("seconds_down", Seconds, BOTH, |f| Some(reached(Some(f.availability?.down)).unwrap_or(f64::INFINITY))),
        figure("min_available_share", Share, BOTH, |f| Some(f.availability?.min_share)),
        figure("missing_pod_seconds", Number, BOTH, |f| Some(f.availability?.missing_pod_seconds)),
        figure("upgrade_s", Seconds, RUN, |f| f.upgrade.map(Time::seconds)),
        figure("down_for_good", Count, BOTH, |f| f.availability.map(|_| f.down_for_good as f64)),
        figure("stuck", Count, RUN, |f| Some(f.stuck as f64)),
        figure("seconds_overloaded", Seconds, BOTH, |f| f.load?.overloaded),
        figure("seconds_at_max_replicas", Seconds, BOTH, |f| f.load?.at_max_replicas),
        figure("nodes_in_use.mean", Number, RUN, |f| Some(f.capacity.mean_nodes_in_use)),
        figure("nodes_in_use.peak", Count, RUN, |f| Some(f.capacity.peak_nodes_in_use as f64)),
        figure("nodes_in_use.final", Count, RUN, |f| Some(f.capacity.final_nodes_in_use as f64)),
        figure("use.mean", Share, RESOURCE, |f| Some(f.resources[0]?.mean_use)),
        figure("use.peak", Share, RESOURCE, |f| Some(f.resources[0]?.peak_use)),
        figure("use.final", Share, RESOURCE, |f| Some(f.resources[0]?.final_use)),
        figure("stranded.mean", Share, RESOURCE, |f| Some(f.resources[0]?.mean_stranded)),
        figure("stranded.final", Share, RESOURCE, |f| Some(f.resources[0]?.final_stranded)),
    ]
};
