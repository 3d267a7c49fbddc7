//! All the state of a run. Each of the other files adds the methods for one part of it.

use index_vec::IndexVec;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::arrivals::Stream;
use super::autoscaler::Autoscaler;
use super::budgets::Budgets;
use super::census::Census;
use super::controllers::{Controllers, Revision, WorkloadEntry};
use super::drain::Drain;
use super::elastic::Provider;
use super::fleet::Fleet;
use super::outage::Outage;
use super::pod::{Pod, RevisionId, WorkloadId};
use super::queue::Queue;
use super::random::Random;
use super::records::Observer;
use super::scheduling::Offer;
use super::timers::Timers;
use crate::model::{Error, Name, Notice, PodRules, Scenario, SpreadMode, Time, Volume};
use crate::scheduler::Scheduler;
use crate::scheduler::ids::{ClassId, PodId, Slots};

/// The observer hears of progress after this many units of work.
const WORK_BETWEEN_REPORTS: u64 = 8_192;
/// An instant may take this much work, and `WORK_A_POD` more for each pod, before it is taken for an endless loop.
const WORK_AN_INSTANT: u64 = 1_000_000;
const WORK_A_POD: u64 = 200;
/// Past this many, further notices of a run are only counted.
const MOST_NOTICES: usize = 20;

pub struct World<'a> {
    pub scenario: &'a Scenario,
    pub observer: &'a mut dyn Observer,
    pub wants_events: bool,
    /// For `explain`: objects are taken as they are, and nothing reacts to them.
    pub is_snapshot: bool,
    /// The strict gate can hold a pod only where there is elastic capacity.
    pub is_strict: bool,
    pub now: Time,
    pub timers: Timers,
    /// How many of the scripted events have happened.
    pub events_done: usize,

    pub scheduler: Scheduler,
    pub queue: Queue,
    pub offer: Offer,
    pub scheduler_busy_until: Time,
    /// Of all the pods that the scenario could make.
    pub lowest_priority: i32,
    pub ties: Random,
    pub bound_this_instant: usize,

    pub pods: Slots<PodId, Pod>,
    pub pods_submitted: u64,
    /// Active Pod objects, kept only if some event needs to find one.
    pub named_pods: Option<FxHashMap<(Name, Name), PodId>>,
    pub claims: FxHashMap<(Name, Name), Volume>,
    pub startups: Random,
    pub shutdowns: Random,

    pub workloads: IndexVec<WorkloadId, WorkloadEntry>,
    pub revisions: IndexVec<RevisionId, Revision>,
    pub controllers: Controllers,
    pub streams: Vec<Stream>,
    pub budgets: Budgets,

    pub fleet: Fleet,
    pub provider: Provider,
    pub outages: Vec<Outage>,
    pub drains: Vec<Drain>,
    pub autoscaler: Autoscaler,

    pub census: Census,
    /// Rises whenever a pod or node comes, goes, becomes ready or is changed.
    pub activity: u64,
    work: u64,
    work_before_instant: u64,
    notices: IndexSet<Notice, FxBuildHasher>,
    pub name_buffer: String,
    #[cfg(test)]
    pub audit: Option<Box<super::tests::Audit>>,
}

impl<'a> World<'a> {
    /// Nothing is applied yet.
    pub fn new(scenario: &'a Scenario, observer: &'a mut dyn Observer, is_snapshot: bool) -> World<'a> {
        let mode = match scenario.spread {
            SpreadMode::Strict if scenario.elastic.is_none() => SpreadMode::Lenient,
            mode => mode,
        };
        World {
            scenario,
            wants_events: observer.wants_events(),
            observer,
            is_snapshot,
            is_strict: mode == SpreadMode::Strict,
            now: Time::ZERO,
            timers: Timers::default(),
            events_done: 0,
            scheduler: Scheduler::new(&scenario.profiles, mode),
            queue: Queue::default(),
            offer: Offer::default(),
            scheduler_busy_until: Time::ZERO,
            lowest_priority: scenario.all_pod_rules().map(|rules| rules.priority).min().unwrap_or(0),
            ties: Random::new(scenario.seed, "ties"),
            bound_this_instant: 0,
            pods: Slots::default(),
            pods_submitted: 0,
            named_pods: super::script::names_pods(scenario).then(FxHashMap::default),
            claims: FxHashMap::default(),
            startups: Random::new(scenario.seed, "startups"),
            shutdowns: Random::new(scenario.seed, "shutdowns"),
            workloads: IndexVec::new(),
            revisions: IndexVec::new(),
            controllers: Controllers::default(),
            streams: Vec::new(),
            budgets: Budgets::new(is_snapshot),
            fleet: Fleet::new(scenario),
            provider: Provider::new(scenario),
            outages: Vec::new(),
            drains: Vec::new(),
            autoscaler: Autoscaler::default(),
            census: Census::default(),
            activity: 0,
            work: 0,
            work_before_instant: 0,
            notices: IndexSet::default(),
            name_buffer: String::new(),
            #[cfg(test)]
            audit: None,
        }
    }

    pub fn rules(&self, class: ClassId) -> &PodRules {
        &self.scheduler.cluster.classes.key(class).rules
    }

    pub fn warn(&mut self, message: String) {
        self.notices.insert(Notice::Warning(message));
    }

    pub fn note(&mut self, message: String) {
        self.notices.insert(Notice::Note(message));
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let (mut warnings, notes): (Vec<Notice>, Vec<Notice>) =
            self.notices.drain(..).partition(|notice| matches!(notice, Notice::Warning(_)));
        if warnings.len() > MOST_NOTICES {
            let more = warnings.split_off(MOST_NOTICES).len();
            warnings.push(Notice::Warning(format!("the run gave {more} more warning(s)")));
        }
        [warnings, notes].concat()
    }

    pub fn begin_instant(&mut self, now: Time) {
        (self.now, self.work_before_instant, self.bound_this_instant) = (now, self.work, 0);
    }

    /// Every loop that input can keep going calls this once a turn.
    #[inline]
    pub fn count_work(&mut self) -> Result<(), Error> {
        self.work += 1;
        if self.work.is_multiple_of(WORK_BETWEEN_REPORTS) { self.check_work() } else { Ok(()) }
    }

    #[cold]
    fn check_work(&mut self) -> Result<(), Error> {
        if self.work > self.scenario.limits.events {
            return Err(self.past_limit("simulated events", "events", self.scenario.limits.events));
        }
        let size = (self.pods.peak() + self.scheduler.cluster.nodes.len()) as u64;
        if self.work - self.work_before_instant > WORK_AN_INSTANT + WORK_A_POD * size {
            return Err(Error::new(format!(
                "the run is past the limit on events in one instant, at {}: pods are being made, failed or evicted in a \
                 loop that takes no time. Give `elastic.creationTime`, `elastic.retryDelay`, a `lifetime` or \
                 `scheduler.cycleTime` a value above 0s",
                self.now
            )));
        }
        self.observer.progress(self.now, self.pods_submitted)
    }

    pub fn past_limit(&self, what: &str, field: &str, limit: u64) -> Error {
        Error::new(format!(
            "at {} the run passed the limit of {limit} {what}. End it sooner with `until`, or raise `limits.{field}` in \
             the scenario",
            self.now
        ))
    }
}
