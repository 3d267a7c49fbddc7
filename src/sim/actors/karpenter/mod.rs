//! Karpenter: its turns and timers, and the nodes that go with no command, on expiry and interruption.
//!
//! `provisioning` launches nodes and `disruption` takes them away. Both ask the `solver`. Follows Karpenter 1.14.1.

mod candidates;
mod catalog;
mod claim;
mod consolidation;
mod disruption;
mod domains;
mod explain;
mod fleet;
mod hosts;
mod market;
mod open_claims;
mod placement;
mod provisioning;
mod requirements;
mod solver;
mod survey;
mod tenants;
mod topology;
mod wishes;

use std::collections::BTreeMap;

use self::catalog::Catalog;
use self::disruption::Disruption;
use self::fleet::Fleet;
use self::market::Market;
use self::provisioning::{Batching, Launch};
use self::tenants::Register;
use self::wishes::Wishes;
use crate::model::{Action, Error, Object, Time};
use crate::scheduler::Probe;
use crate::sim::actor::{Actor, When};
use crate::sim::random::Random;
use crate::sim::records::{Cause, Removal};
use crate::sim::store::{Api, DrainManner, DrainOrder, NodeHandle, Outlook, Store};

/// How often it tries the pods that still wait, and looks for nodes to disrupt.
const POLL_INTERVAL: Time = Time::from_seconds(10);

/// The keys of the timers that only make an instant. Higher keys are those of `launches`.
const BATCH: u64 = 0;
const LOOK: u64 = 1;
const EXPIRY: u64 = 2;

#[derive(Clone)]
struct Karpenter {
    catalog: Catalog,
    market: Market,
    wishes: Wishes,
    fleet: Fleet,
    tenants: Register,
    batching: Batching,
    disruption: Disruption,
    launches: BTreeMap<u64, Launch>,
    last_key: u64,
    /// The number in the name of its latest node.
    launched: u64,
    /// By key.
    timers: [Option<Time>; 3],
    has_begun: bool,
    luck: Random,
    provisioning: Random,
}

pub fn start(api: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    let scenario = api.scenario();
    scenario.karpenter.as_ref().and(scenario.all_objects().find_map(Object::as_node_pool))?;
    let mut catalog = Catalog::new(&scenario.cloud);
    catalog.apply(&scenario.objects);
    Some(Box::new(Karpenter {
        catalog,
        market: Market::default(),
        wishes: Wishes::default(),
        fleet: Fleet::new(&scenario.objects),
        tenants: Register::default(),
        batching: Batching::default(),
        disruption: Disruption::default(),
        launches: BTreeMap::new(),
        last_key: EXPIRY,
        launched: 0,
        timers: [None; 3],
        has_begun: false,
        luck: Random::new(scenario.seed, "karpenter"),
        provisioning: Random::new(scenario.seed, "karpenter/provisioning"),
    }))
}

impl Karpenter {
    fn prepare(&mut self, api: &mut Api<'_>) {
        if self.catalog.update(api) {
            self.market.forget_quotes();
        }
        self.market.forget_until(api.now());
    }

    fn resume_launches(&mut self, api: &mut Api<'_>) {
        self.prepare(api);
        for object in api.scenario().objects.clone().iter() {
            if let Object::NodeClaim(claim) = object
                && claim.node.is_none()
                && !claim.is_being_deleted
            {
                self.resume_launch(claim, api);
            }
        }
    }

    /// Neither expiry nor an interruption waits for a budget of the pool's, or for a replacement.
    fn follow_nodes(&mut self, api: &mut Api<'_>) {
        self.fleet.follow(&self.catalog, api).into_iter().for_each(|node| self.drain(node, Removal::Input, api));
        for node in api.take_interrupted_nodes() {
            if api.node_exists(node) && self.fleet.get(node).is_some() {
                self.market.mark_unavailable(api.offering(node.id).clone(), api.now());
                self.drain(node, Removal::Interruption, api);
            }
        }
        while let Some(&(_, node)) =
            self.fleet.expiries.first().filter(|(at, node)| *at <= api.now() || !api.node_exists(*node))
        {
            self.fleet.expiries.pop_first();
            if api.node_exists(node) {
                self.drain(node, Removal::Expiry, api);
            }
        }
    }

    fn drain(&mut self, node: NodeHandle, removal: Removal, api: &mut Api<'_>) {
        let timeout = self.fleet.get(node).and_then(|machine| machine.lifespan.grace);
        let (cause, part_of) = match removal {
            Removal::Interruption => (Cause::Spot, "interruption".into()),
            Removal::Input => (Cause::Karpenter, "deletion that was under way".into()),
            _ => (Cause::Karpenter, format!("{} of Karpenter's nodes", removal.as_str()).into()),
        };
        api.drain_and_remove(node.id, DrainOrder { cause, timeout, part_of, manner: DrainManner::Karpenter, removal });
        self.fleet.marked.insert(node);
        self.batching.trigger(api.now());
    }
}

impl Actor for Karpenter {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        if when != When::AtRest {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            self.resume_launches(api);
        }
        let (now, version) = (Some(api.now()), api.version());
        self.follow_nodes(api);
        if api.version() != version {
            return Ok(true);
        }
        let times =
            [self.batch_time(api), self.disruption.look_time(api), self.fleet.expiries.first().map(|(at, _)| *at)];
        if times.contains(&now) {
            self.prepare(api);
            return if times[BATCH as usize] == now { self.provision(api) } else { self.look(api) }.map(|()| true);
        }
        for (key, (timer, time)) in (0..).zip(self.timers.iter_mut().zip(times)) {
            time.filter(|_| *timer != time).into_iter().for_each(|at| api.wake_at(at, key));
            *timer = time;
        }
        Ok(false)
    }

    fn perform(&mut self, action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
        if let Action::Apply(objects) = action {
            // Its nodes were made from the pools as they were.
            self.follow_nodes(api);
            if self.catalog.apply(objects) {
                self.prepare(api);
                self.fleet.review_drift(None, &self.catalog, api);
                self.disruption.unsettle();
            }
        }
        Ok(())
    }

    fn wake(&mut self, key: u64, api: &mut Api<'_>) -> Result<(), Error> {
        let Some(launch) = self.launches.remove(&key) else { return Ok(()) };
        self.end_launch(launch, api).map(|has_come| self.follow_launch(key, has_come, api))
    }

    fn is_void(&self, key: u64, at: Time, _: &Store) -> bool {
        self.timers.get(key as usize).is_some_and(|timer| *timer != Some(at))
    }

    fn outlook(&self, key: u64, store: &Store) -> Outlook {
        let is_in_vain = match key {
            EXPIRY => return Outlook::Background,
            BATCH => self.market.is_sold_out(store),
            LOOK => self.market.is_sold_out(store) || self.disruption.waits_for_a_window(store),
            _ => self.launches.get(&key).is_some_and(|launch| !launch.comes),
        };
        Outlook::Following.if_possible(!is_in_vain && !store.nodes_are_looping())
    }

    fn explain_launch(&self, pod: Probe, api: &mut Api<'_>) -> Option<String> {
        self.clone().explain(pod, api)
    }
}
