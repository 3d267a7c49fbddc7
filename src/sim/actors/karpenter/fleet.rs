//! The nodes that Karpenter owns, with what their NodeClaims would say: age, drift, and whether they are going.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::catalog::{Blueprint, Catalog};
use super::requirements::usual_key;
use super::tenants::movable_pods;
use crate::model::{DISRUPTED_TAINT, Lifespan, NODE_POOL_LABEL, Name, Node, NodeClaim, Object, Time, micros};
use crate::scheduler::ids::NodeId;
use crate::sim::store::{NodeCursor, NodeHandle, Store};

#[derive(Debug, Clone)]
pub struct Machine {
    pub pool: Name,
    /// `None` if the input lacks its pool.
    made_from: Option<Blueprint>,
    pub lifespan: Lifespan,
    /// In millionths. `None` for a type that the cloud does not have.
    pub price: Option<u64>,
    /// In microseconds, and negative before time 0. It stands until a pod comes or goes.
    quiet_since: i64,
    pub drifted_since: Option<i64>,
    /// A dump says so, for a cause that may not be in it.
    is_known_to_drift: bool,
    pub nominated_until: Time,
}

#[derive(Clone, Default)]
pub struct Fleet {
    /// Some may be gone.
    machines: BTreeMap<NodeHandle, Machine>,
    /// Those that a command has picked, or that are being drained. Some may be gone.
    pub marked: BTreeSet<NodeHandle>,
    pub expiries: BTreeSet<(Time, NodeHandle)>,
    /// All ordinary nodes, whoever owns them. Sorted when asked for.
    nodes: Vec<NodeHandle>,
    sorted_at: u64,
    claims: Arc<FxHashMap<Name, Arc<NodeClaim>>>,
    seen: NodeCursor,
}

impl Machine {
    /// When `consolidateAfter` has run.
    pub fn settles_at(&self, node: NodeId, after: Time, store: &Store) -> Time {
        match store.node(node).last_pod_event {
            _ if after == Time::NEVER => after,
            Some(at) => at + after,
            None => Time(after.0.saturating_add_signed(self.quiet_since)),
        }
    }

    /// A well-known label that a Node object leaves out is taken to be as the pool wants it.
    fn has_drifted(&self, node: &Node, catalog: &Catalog, store: &Store) -> bool {
        let Some(pool) = catalog.spec(&self.pool) else { return false };
        let is_excluded = pool.requirements.iter().any(|(own, _)| {
            let key = usual_key(&own.key, &store.scenario().cloud);
            let (value, is_custom) =
                (node.labels.get(&key), !key.contains("kubernetes.io/") && !key.starts_with("karpenter."));
            (value.is_some() || is_custom) && !own.operator.accepts(value.map(|value| &**value))
        });
        let is_outdated = |old: &Blueprint| {
            old.pool.template != pool.template
                || old.class.as_ref().is_some_and(|old| Some(old) != catalog.class_of(pool))
        };
        self.is_known_to_drift || is_excluded || self.made_from.as_ref().is_some_and(is_outdated)
    }
}

fn micros_of(time: Time) -> i64 {
    time.0.min(i64::MAX as u64) as i64
}

impl Fleet {
    pub fn new(objects: &[Object]) -> Fleet {
        let claims =
            objects.iter().filter_map(|object| if let Object::NodeClaim(claim) = object { Some(claim) } else { None });
        Fleet {
            claims: Arc::new(claims.filter_map(|claim| Some((claim.node.clone()?, claim.clone()))).collect()),
            ..Fleet::default()
        }
    }

    /// Takes in the nodes that have come. Gives those that a dump shows on their way out.
    pub fn follow(&mut self, catalog: &Catalog, store: &Store) -> Vec<NodeHandle> {
        let mut doomed = Vec::new();
        for node in store.new_nodes(&mut self.seen).into_iter().filter(|node| !store.node_spec(node.id).is_virtual) {
            self.nodes.push(node);
            doomed.extend(self.take_in(node, catalog, store));
        }
        doomed
    }

    fn take_in(&mut self, node: NodeHandle, catalog: &Catalog, store: &Store) -> Option<NodeHandle> {
        let (spec, now) = (store.node_spec(node.id), store.now());
        let (pool, claim) =
            (spec.labels.get(NODE_POOL_LABEL)?.clone(), self.claims.get(&spec.name).filter(|_| now == Time::ZERO));
        let made_from = catalog.spec(&pool).map(|pool| catalog.blueprint(pool));
        let unknown = Lifespan { expire_after: Time::NEVER, grace: None };
        let lifespan = claim
            .map(|claim| claim.lifespan)
            .or(made_from.as_ref().map(|own| own.pool.template.lifespan))
            .unwrap_or(unknown);
        let age = claim.map_or(spec.age, |claim| claim.age);
        let youngest_pod = || movable_pods(node.id, store).map(|pod| store.pod(pod).age(now)).fold(age, Time::min);
        let quiet_for = claim.and_then(|claim| claim.last_pod_event).unwrap_or_else(youngest_pod);
        let drifted_since = claim.and_then(|claim| claim.drifted).map(|ago| -micros_of(ago));
        let mut machine = Machine {
            pool,
            made_from,
            lifespan,
            price: store.scenario().cloud.list_price(spec).map(micros),
            quiet_since: micros_of(now) - micros_of(quiet_for),
            drifted_since,
            is_known_to_drift: drifted_since.is_some(),
            nominated_until: Time::ZERO,
        };
        machine.drifted_since = drifted_since.or(machine.has_drifted(spec, catalog, store).then_some(micros_of(now)));
        self.expiries
            .extend((lifespan.expire_after < Time::NEVER).then(|| (now + (lifespan.expire_after - age), node)));
        let is_going = claim.is_some_and(|claim| claim.is_being_deleted) || spec.has_taint(DISRUPTED_TAINT);
        self.machines.insert(node, machine);
        is_going.then_some(node)
    }

    /// For a node that it has launched, which is as old as its claim, and as its pool then was.
    pub fn backdate(&mut self, node: NodeHandle, ordered: Time, made_from: Blueprint, now: Time) {
        let Some(machine) = self.machines.get_mut(&node) else { return };
        self.expiries.remove(&(now + machine.lifespan.expire_after, node));
        machine.lifespan = made_from.pool.template.lifespan;
        machine.made_from = Some(made_from);
        self.expiries.extend(
            Some(((ordered + machine.lifespan.expire_after).max(now), node)).filter(|(at, _)| *at < Time::NEVER),
        );
    }

    /// Of one node, or of all.
    pub fn review_drift(&mut self, only: Option<NodeHandle>, catalog: &Catalog, store: &Store) {
        let machines = match only {
            Some(node) => self.machines.range_mut(node..=node),
            None => self.machines.range_mut(..),
        };
        for (node, machine) in machines.filter(|(node, _)| store.node_exists(**node)) {
            let has_drifted = machine.has_drifted(store.node_spec(node.id), catalog, store);
            machine.drifted_since = has_drifted.then(|| machine.drifted_since.unwrap_or(micros_of(store.now())));
        }
    }

    pub fn get(&self, node: NodeHandle) -> Option<&Machine> {
        self.machines.get(&node)
    }

    /// Oldest first.
    pub fn machines<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = (NodeHandle, &'a Machine)> {
        self.machines.iter().map(|(node, machine)| (*node, machine)).filter(|(node, _)| store.node_exists(*node))
    }

    pub fn nominate(&mut self, node: NodeHandle, until: Time) {
        self.machines.entry(node).and_modify(|machine| machine.nominated_until = until);
    }

    pub fn leaving<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = NodeHandle> {
        self.marked.iter().copied().filter(|&node| store.node_exists(node))
    }

    pub fn by_name(&mut self, store: &Store) -> impl Iterator<Item = NodeId> {
        if std::mem::replace(&mut self.sorted_at, store.node_version()) != store.node_version() {
            self.nodes
                .extract_if(.., |node| !store.node_exists(*node))
                .for_each(|node| _ = self.machines.remove(&node));
            self.nodes.sort_by_key(|node| &store.node(node.id).name);
        }
        self.nodes.iter().map(|node| node.id)
    }
}
