//! The cluster as one turn of Karpenter's sees it: the nodes that could take pods, with those on their way, and what its
//! pools have left. One survey serves many trials.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Karpenter;
use super::catalog::{Catalog, counted};
use super::domains::Domains;
use super::hosts::Hosts;
use crate::model::{NODE_POOL_LABEL, Node};
use crate::scheduler::ids::NodeId;
use crate::sim::store::{Store, WhatIf};

pub struct Survey {
    pub hosts: Hosts,
    pub launching: FxHashSet<NodeId>,
    pub leaving: FxHashSet<NodeId>,
    /// Those within their `consolidateAfter`.
    pub resting: FxHashSet<NodeId>,
    pub domains: Domains,
    /// By a wish's taste, and whether it bears soft taints: the pools whose labels and taints would do.
    pub suited_pools: FxHashMap<(usize, bool), Arc<[usize]>>,
    /// What is left of each of the catalog's limits.
    headroom: Vec<i64>,
}

/// `sign` is 1 for a node that goes, and -1 for one that is there.
fn count_against_limits(headroom: &mut [i64], node: &Node, sign: i64, catalog: &Catalog) {
    let name = if headroom.is_empty() { None } else { node.labels.get(NODE_POOL_LABEL) };
    let Some(index) = name.and_then(|name| catalog.place_of(name)) else { return };
    for ((name, _), left) in catalog.pools[index].spec.limits.iter().zip(&mut headroom[catalog.limits_of(index)]) {
        *left = left.saturating_add(sign * counted(name, node.capacity, &node.allocatable, node.pod_slots));
    }
}

impl Karpenter {
    /// It adds the nodes that are on their way to the trial.
    pub(super) fn survey(&mut self, what_if: &mut WhatIf<'_>) -> Survey {
        let leaving: FxHashSet<NodeId> = self.fleet.leaving(what_if).map(|node| node.id).collect();
        let mut hosts: Vec<NodeId> = self.fleet.by_name(what_if).filter(|node| !leaving.contains(node)).collect();
        let arrived = hosts.len();
        for launch in self.launches.values() {
            let node = what_if.add_node(launch.node.clone());
            for revision in what_if.daemons_for(&launch.node) {
                let daemon = what_if.probe_of(revision);
                what_if.place(daemon, node);
            }
            hosts.push(node);
        }
        let limits = self.catalog.pools.iter().flat_map(|pool| &pool.spec.limits);
        let mut headroom: Vec<i64> = limits.map(|(_, limit)| *limit).collect();
        hosts.iter().for_each(|&node| count_against_limits(&mut headroom, what_if.node_spec(node), -1, &self.catalog));
        Survey {
            launching: hosts[arrived..].iter().copied().collect(),
            hosts: Hosts::new(hosts),
            leaving,
            resting: FxHashSet::default(),
            domains: Domains::default(),
            suited_pools: FxHashMap::default(),
            headroom,
        }
    }
}

impl Survey {
    pub fn headroom_without(&self, nodes: &[NodeId], catalog: &Catalog, store: &Store) -> Vec<i64> {
        let mut headroom = self.headroom.clone();
        nodes.iter().for_each(|&node| count_against_limits(&mut headroom, store.node_spec(node), 1, catalog));
        headroom
    }
}
