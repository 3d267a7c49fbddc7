//! Nodes come, change and go, alone or as members of a node group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::lifecycle::Ending;
use super::pod::{State, Turn, ZoneId};
use super::random::Random;
use super::world::World;
use crate::model::{
    Effect, Error, Name, Node, NodePick, Scenario, Taint, Time, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT,
};
use crate::scheduler::ids::{NodeId, PodId};

/// What the simulation knows of a node beyond what the scheduler does.
#[derive(Debug, Default)]
pub struct Machine {
    /// A copy, since reaching the node's own costs two more cache misses for every record.
    pub name: Box<str>,
    pub zone: ZoneId,
    /// Of a virtual node: an index into the provider's zones.
    pub elastic_zone: Option<usize>,
    /// Its pool, and its index there.
    pub member: Option<(usize, u32)>,
    /// How many outages it is in.
    pub outages: u32,
    /// Set once the control plane has noticed: when the node gets its `NoExecute` taint.
    pub evicts_from: Option<Time>,
    /// The outage that it is in because its Node object says so.
    pub reported_outage: Option<usize>,
    /// Its `NoExecute` taints, each with the time at which it came.
    pub evicting_taints: Vec<(Taint, Time)>,
    pub next_eviction: Option<Time>,
    pub underused_since: Option<Time>,
    /// The autoscaler is draining it, and removes it once it is empty.
    pub is_retiring: bool,
}

/// A node group's nodes in one zone.
#[derive(Debug)]
pub struct Pool {
    pub group: usize,
    pub zone: Name,
    pub nodes: BTreeMap<u32, NodeId>,
    /// The indexes below the highest ever used that are free again.
    vacancies: BTreeSet<u32>,
    pub on_order: u32,
    pub retiring: u32,
    pub provisioning: Random,
}

#[derive(Debug)]
pub struct Fleet {
    pub machines: IndexVec<NodeId, Machine>,
    by_name: FxHashMap<Name, NodeId>,
    /// Group by group, zone by zone.
    pub pools: Vec<Pool>,
    /// Pods that name a node which does not exist, by that name.
    pub awaited: FxHashMap<Name, Vec<(PodId, Turn)>>,
}

impl Fleet {
    pub fn new(scenario: &Scenario) -> Fleet {
        let zones = scenario.node_groups.iter().enumerate().flat_map(|(index, group)| {
            group.zones.iter().map(move |(zone, _)| Pool {
                group: index,
                zone: zone.clone(),
                nodes: BTreeMap::new(),
                vacancies: BTreeSet::new(),
                on_order: 0,
                retiring: 0,
                provisioning: Random::new(scenario.seed, &format!("provisioning/{}/{zone}", group.name)),
            })
        });
        Fleet {
            machines: IndexVec::new(),
            by_name: FxHashMap::default(),
            pools: zones.collect(),
            awaited: FxHashMap::default(),
        }
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }
}

impl World<'_> {
    pub fn node(&self, id: NodeId) -> &Arc<Node> {
        &self.scheduler.cluster.nodes.states[id].spec
    }

    /// In the order of their submission.
    pub fn pods_on(&self, node: NodeId) -> Vec<PodId> {
        let cluster = &self.scheduler.cluster;
        let mut pods: Vec<PodId> =
            cluster.nodes.states[node].residents.iter().map(|&id| cluster.residents[id].pod).collect();
        pods.sort_unstable_by_key(|&pod| self.pods[pod].turn.serial());
        pods
    }

    pub fn pick_nodes(&self, pick: &NodePick) -> Vec<NodeId> {
        let all = self.scheduler.cluster.nodes.existing();
        match pick {
            NodePick::Name(name) => self.fleet.find(name).into_iter().collect(),
            NodePick::Zone(zone) => all.filter(|(_, node)| node.spec.zone() == Some(zone)).map(|(id, _)| id).collect(),
            NodePick::Selector(labels) => {
                all.filter(|(_, node)| labels.matches(&node.spec.labels)).map(|(id, _)| id).collect()
            }
        }
    }

    /// Adds the taints that the node controller would, and drops the cordon's once it is lifted.
    fn tended(&self, mut node: Arc<Node>, evicts_from: Option<Time>) -> Arc<Node> {
        let is_cordoned = node.unschedulable;
        let mut keep = |key: &str, effect: Effect, wanted: bool| {
            let is_it = |taint: &Taint| &*taint.key == key && taint.effect == effect;
            match (node.taints.iter().any(is_it), wanted) {
                (false, true) => Arc::make_mut(&mut node).taints.push(Taint::without_value(key, effect)),
                (true, false) => Arc::make_mut(&mut node).taints.retain(|taint| !is_it(taint)),
                _ => {}
            }
        };
        if !self.is_snapshot {
            if let Some(evicts_from) = evicts_from {
                keep(UNREACHABLE_TAINT, Effect::NoSchedule, true);
                if evicts_from <= self.now {
                    keep(UNREACHABLE_TAINT, Effect::NoExecute, true);
                }
            }
            keep(UNSCHEDULABLE_TAINT, Effect::NoSchedule, is_cordoned);
        }
        node
    }

    /// Replaces a node of the same name.
    pub fn apply_node(&mut self, node: Arc<Node>, elastic_zone: Option<usize>) -> Result<NodeId, Error> {
        if let Some(id) = self.fleet.find(&node.name) {
            self.replace_node(id, node);
            self.follow_report(id);
            return Ok(id);
        }
        if self.scheduler.cluster.nodes.len() as u64 >= self.scenario.limits.nodes {
            return Err(self.past_limit("nodes", "nodes", self.scenario.limits.nodes));
        }
        let node = self.tended(node, None);
        let machine = Machine {
            name: (*node.name).into(),
            zone: self.census.zone(node.zone()),
            elastic_zone,
            ..Machine::default()
        };
        let name = node.name.clone();
        let id = self.scheduler.cluster.add_node(node, elastic_zone.is_some());
        if self.fleet.machines.len() <= id.index() {
            self.fleet.machines.resize_with(id.index() + 1, Machine::default);
        }
        self.census.add_node(machine.zone, &self.scheduler.cluster.nodes.states[id], false, true);
        self.fleet.machines[id] = machine;
        self.fleet.by_name.insert(name.clone(), id);
        self.log("node-added", Some(id), || None);
        self.after_node_change(id);
        self.join_outages(id);
        self.follow_report(id);
        for (pod, turn) in self.fleet.awaited.remove(&name).unwrap_or_default() {
            if self.pods[pod].turn == turn && self.pods[pod].state == State::NodeMissing {
                self.bind_by_name(pod, &name);
            }
        }
        Ok(id)
    }

    pub fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let mut node = Node::clone(self.node(id));
        change(&mut node);
        self.replace_node(id, Arc::new(node));
    }

    fn replace_node(&mut self, id: NodeId, node: Arc<Node>) {
        let node = self.tended(node, self.fleet.machines[id].evicts_from);
        if node == *self.node(id) {
            return;
        }
        let (cluster, machine) = (&mut self.scheduler.cluster, &mut self.fleet.machines[id]);
        let old = (cluster.nodes.states[id].without_pods(), machine.zone);
        machine.zone = self.census.zone(node.zone());
        cluster.replace_node(id, node);
        self.census.add_node(machine.zone, &cluster.nodes.states[id], machine.outages > 0, true);
        self.census.add_node(old.1, &old.0, machine.outages > 0, false);
        self.log("node-changed", Some(id), || None);
        self.after_node_change(id);
    }

    fn after_node_change(&mut self, id: NodeId) {
        self.activity += 1;
        self.tell_daemon_sets(id);
        if !self.is_snapshot {
            self.note_taints(id);
        }
    }

    /// Its pods go with it, at once.
    pub fn remove_node(&mut self, id: NodeId) {
        for pod in self.pods_on(id) {
            match self.pods[pod].state {
                State::Terminating => self.remove_pod(pod),
                _ => self.end_pod(pod, Ending::DeletedBy("node removal")),
            }
        }
        for nominee in self.scheduler.cluster.nodes.states[id].nominees.clone() {
            self.renominate(nominee.pod, None);
        }
        self.forget_node_in_daemon_sets(id);
        self.leave_outages(id);
        self.log("node-removed", Some(id), || None);
        let (cluster, machine) = (&mut self.scheduler.cluster, std::mem::take(&mut self.fleet.machines[id]));
        self.census.add_node(machine.zone, &cluster.nodes.states[id], machine.outages > 0, false);
        self.fleet.by_name.remove(&cluster.nodes.states[id].spec.name);
        cluster.remove_node(id);
        if let Some((pool, index)) = machine.member {
            let pool = &mut self.fleet.pools[pool];
            pool.nodes.remove(&index);
            pool.vacancies.insert(index);
            pool.retiring -= u32::from(machine.is_retiring);
        }
        if let Some(zone) = machine.elastic_zone {
            self.provider.zones[zone].node = None;
        }
        self.activity += 1;
    }

    /// The new node takes the lowest free index.
    pub fn grow_pool(&mut self, index: usize) -> Result<(), Error> {
        let pool = &mut self.fleet.pools[index];
        let number = pool.vacancies.pop_first().unwrap_or(pool.nodes.len() as u32);
        let node = self.scenario.node_groups[pool.group].node(&pool.zone, number);
        if self.fleet.find(&node.name).is_some() {
            return Err(Error::new(format!(
                "at {}, a node group needs the name {}, which another node has",
                self.now, node.name
            )));
        }
        let id = self.apply_node(Arc::new(node), None)?;
        self.fleet.machines[id].member = Some((index, number));
        self.fleet.pools[index].nodes.insert(number, id);
        Ok(())
    }

    /// A pool that shrinks loses its highest indexes.
    pub fn resize_pool(&mut self, index: usize, nodes: u32) -> Result<(), Error> {
        while self.fleet.pools[index].nodes.len() < nodes as usize {
            self.grow_pool(index)?;
        }
        let surplus: Vec<NodeId> = self.fleet.pools[index].nodes.values().skip(nodes as usize).copied().collect();
        surplus.into_iter().rev().for_each(|node| self.remove_node(node));
        Ok(())
    }
}
