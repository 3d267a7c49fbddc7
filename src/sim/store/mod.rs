//! The cluster, with all that reacts at once: the scheduler, the kubelet, the provider, taints and outages.
//!
//! Bookkeeping is immediate: when a verb returns, every count is up to date. Decisions belong to the actors, and wait
//! for their turn. Anyone may read a `Store`. The engine changes it through a `Writer`, and an actor through an `Api`.

mod admission;
mod adoption;
mod api;
mod attempts;
#[cfg(test)]
mod audit;
mod budgets;
mod census;
mod changes;
mod choice;
mod clock;
mod cron_jobs;
mod daemons;
mod finished;
mod followers;
mod foresight;
mod kubelet;
mod limits;
mod loops;
mod machines;
mod nodes;
mod notices;
mod objects;
mod outages;
mod pod;
mod pods;
mod policies;
mod pools;
mod provider;
mod queue;
mod recording;
mod refused;
mod revisions;
mod routing;
mod scheduling;
mod shortfall;
mod size_index;
mod spot;
mod standby;
mod storage;
mod taints;
mod timers;
mod timings;
mod what_if;
mod workloads;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::admission::Quotas;
pub use self::api::Api;
use self::budgets::Budgets;
use self::census::Census;
use self::changes::Changes;
pub use self::changes::{DrainManner, DrainOrder, PodChange, PodEvent, WorkloadChange};
use self::choice::TieBreaker;
pub use self::daemons::daemon_belongs;
use self::followers::Followers;
use self::foresight::Foresight;
use self::limits::Work;
use self::loops::Loops;
use self::machines::Machines;
pub use self::machines::Supply;
use self::nodes::NodeEntries;
pub use self::nodes::{NodeCursor, NodeHandle};
pub use self::pod::{Ending, Failure, Pod, PodHandle, PodState, RevisionId, WorkloadId};
pub use self::pods::NewPod;
use self::pools::Pool;
pub use self::pools::PoolOrder;
use self::provider::Provider;
use self::queue::Queue;
use self::refused::Refused;
pub use self::revisions::Revision;
use self::scheduling::Offer;
pub use self::shortfall::{MoreNodes, Shortfall};
pub use self::size_index::{Item, SizeIndex};
use self::standby::NewNodes;
use self::storage::Storage;
use self::timers::Timers;
pub use self::timers::{Alarm, Outlook};
pub use self::what_if::WhatIf;
pub use self::workloads::Origin;
use self::workloads::Workloads;
use super::records::Observer;
use crate::model::{Findings, Name, PodRules, Scenario, SpreadMode, Time};
use crate::scheduler::Scheduler;
use crate::scheduler::cluster::Cluster;
use crate::scheduler::ids::{ClassId, PodId, Slots};
use crate::scheduler::paged::Paged;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    /// Objects are taken as they are, and nothing reacts to them.
    Snapshot,
}

#[derive(Clone)]
pub struct Store {
    /// For its settings and its objects of time 0. The events that count are the engine's.
    scenario: Arc<Scenario>,
    is_snapshot: bool,
    now: Time,
    timers: Timers,
    changes: Changes,
    foresight: Foresight,

    pods: Slots<PodId, Pod>,
    pods_submitted: u64,
    /// Active Pod objects by namespace and name, from when one is first looked for.
    pods_by_name: Option<FxHashMap<(Name, Name), PodId>>,
    workloads: Workloads,
    revisions: Paged<RevisionId, Revision>,
    storage: Storage,
    budgets: Budgets,
    quotas: Quotas,
    refused: Refused,
    nodes: NodeEntries,
    /// Group by group, zone by zone.
    pools: Vec<Pool>,
    machines: Machines,
    outages: Vec<outages::Outage>,

    scheduler: Scheduler,
    /// The strict gate can hold a pod only where there is elastic capacity.
    is_strict: bool,
    queue: Queue,
    offer: Offer,
    followers: Followers,
    new_nodes: NewNodes,
    scheduler_busy_until: Time,
    bound_this_instant: usize,
    ties: TieBreaker,
    kubelet: kubelet::Kubelet,
    provider: Provider,

    census: Census,
    work: Work,
    loops: Loops,
    findings: Findings,
    name_buffer: String,
    #[cfg(test)]
    audit: Option<Box<audit::Audit>>,
}

impl Store {
    /// Nothing is applied yet.
    pub fn new(scenario: &Scenario, mode: Mode) -> Store {
        let spread = match scenario.spread {
            SpreadMode::Strict if scenario.elastic.is_none() => SpreadMode::Lenient,
            spread => spread,
        };
        let mut scheduler = Scheduler::new(&scenario.profiles, spread, &scenario.devices);
        scheduler.cluster.sees_stock = scenario.elastic.as_ref().is_some_and(|elastic| elastic.sees_stock);
        Store {
            scenario: Arc::new(scenario.clone()),
            is_snapshot: mode == Mode::Snapshot,
            now: Time::ZERO,
            timers: Timers::default(),
            changes: Changes::default(),
            foresight: Foresight::of(scenario),
            pods: Slots::default(),
            pods_submitted: 0,
            pods_by_name: None,
            workloads: Workloads::default(),
            revisions: Paged::default(),
            storage: Storage::new(scenario),
            budgets: Budgets::new(mode == Mode::Snapshot),
            quotas: Quotas::default(),
            refused: Refused::default(),
            nodes: NodeEntries::default(),
            pools: Pool::all_of(scenario),
            machines: Machines::new(scenario),
            outages: Vec::new(),
            scheduler,
            is_strict: spread == SpreadMode::Strict,
            queue: Queue::default(),
            offer: Offer::default(),
            followers: Followers::default(),
            new_nodes: NewNodes::default(),
            scheduler_busy_until: Time::ZERO,
            bound_this_instant: 0,
            ties: TieBreaker::new(scenario),
            kubelet: kubelet::Kubelet::new(scenario.seed),
            provider: Provider::new(scenario),
            census: Census::default(),
            work: Work::default(),
            loops: Loops::default(),
            findings: Findings::default(),
            name_buffer: String::new(),
            #[cfg(test)]
            audit: None,
        }
    }

    /// Makes its clones cheap, and itself a little slower.
    pub fn share(&mut self) {
        self.pods.share();
        self.revisions.share();
        self.workloads.share();
        self.scheduler.cluster.residents.share();
        self.scheduler.cluster.nodes.states.share();
    }

    pub fn writer<'a>(&'a mut self, observer: &'a mut dyn Observer) -> Writer<'a> {
        Writer { store: self, wants_events: observer.wants_events(), observer }
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The scheduler's picture: what is on each node, and the pods' classes and shapes.
    pub fn cluster(&self) -> &Cluster {
        &self.scheduler.cluster
    }

    pub fn rules(&self, class: ClassId) -> &PodRules {
        &self.scheduler.cluster.classes.key(class).rules
    }
}

/// The store, with the observer that hears of what happens in it.
pub struct Writer<'a> {
    store: &'a mut Store,
    observer: &'a mut dyn Observer,
    wants_events: bool,
}

impl Writer<'_> {
    #[inline]
    fn reborrow(&mut self) -> Writer<'_> {
        Writer { store: self.store, observer: self.observer, wants_events: self.wants_events }
    }
}

impl Deref for Writer<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Store {
        self.store
    }
}
