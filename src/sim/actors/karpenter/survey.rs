//! The cluster as one turn of Karpenter's sees it: the nodes that could take pods, with those on their way, and what its
//! pools have left. One survey serves many trials.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Karpenter;
use super::catalog::{Catalog, counted};
use super::topology::Scope;
use crate::model::{NODE_POOL_LABEL, Name, Node, Operator, Size};
use crate::scheduler::ids::NodeId;
use crate::sim::store::{Store, WhatIf};

pub struct Survey {
    /// By name, and then those on their way.
    hosts: Vec<NodeId>,
    pub launching: FxHashSet<NodeId>,
    pub leaving: FxHashSet<NodeId>,
    /// Those of the hosts that had this much room when it was first asked for.
    with_room: FxHashMap<Size, Rc<[NodeId]>>,
    /// By scope, each with its count of nodes. A pool counts as one that stays.
    domains: FxHashMap<usize, IndexMap<Name, usize, FxBuildHasher>>,
    /// By pool, what is left of each of its limits.
    headroom: Vec<Vec<i64>>,
}

/// Rounded down to three binary digits, so that pods of many sizes share few lists.
fn coarse(amount: i64) -> i64 {
    let shift = (i64::BITS - amount.leading_zeros()).saturating_sub(3);
    amount >> shift << shift
}

pub fn room_on(node: NodeId, store: &Store) -> Size {
    let state = &store.cluster().nodes.states[node];
    let left = state.allocatable.minus(state.load.size);
    let floor = if state.load.pods < state.pod_slots { 0 } else { i64::MIN };
    // What a pod does not request, a node may have too little of.
    Size { millicores: left.millicores.max(0).saturating_add(floor), bytes: left.bytes.max(0) }
}

/// `sign` is 1 for a node that goes, and -1 for one that is there.
fn count_against_limits(headroom: &mut [Vec<i64>], node: &Node, sign: i64, catalog: &Catalog) {
    for (pool, left) in catalog.pools.iter().zip(headroom).filter(|(_, left)| !left.is_empty()) {
        if node.labels.get(NODE_POOL_LABEL) == Some(&pool.spec.name) {
            for ((name, _), left) in pool.spec.limits.iter().zip(left) {
                *left = left.saturating_add(sign * counted(name, node.capacity, &node.allocatable, node.pod_slots));
            }
        }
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
        let limits = self.catalog.pools.iter().map(|pool| pool.spec.limits.iter().map(|(_, limit)| *limit).collect());
        let mut headroom: Vec<Vec<i64>> = limits.collect();
        hosts.iter().for_each(|&node| count_against_limits(&mut headroom, what_if.node_spec(node), -1, &self.catalog));
        let launching = hosts[arrived..].iter().copied().collect();
        Survey { hosts, launching, leaving, with_room: FxHashMap::default(), domains: FxHashMap::default(), headroom }
    }
}

impl Survey {
    /// At least those with this much room. A trial that is undone must not have taken any when this is first asked.
    pub fn hosts_with_room(&mut self, size: Size, store: &Store) -> Rc<[NodeId]> {
        let size = Size { millicores: coarse(size.millicores), bytes: coarse(size.bytes) };
        let find = || self.hosts.iter().copied().filter(|&node| size.fits_in(room_on(node, store))).collect();
        self.with_room.entry(size).or_insert_with(find).clone()
    }

    pub fn headroom_without(&self, nodes: &[NodeId], catalog: &Catalog, store: &Store) -> Vec<Vec<i64>> {
        let mut headroom = self.headroom.clone();
        nodes.iter().for_each(|&node| count_against_limits(&mut headroom, store.node_spec(node), 1, catalog));
        headroom
    }

    /// Every value that a pool could launch or lists, and those of the nodes that are there.
    pub fn domains_without(
        &mut self,
        nodes: &[NodeId],
        index: usize,
        scope: &Scope,
        catalog: &Catalog,
        store: &Store,
    ) -> Vec<Name> {
        if scope.is_by_host() {
            return Vec::new();
        }
        let find = || {
            let mut counts = IndexMap::<Name, usize, FxBuildHasher>::default();
            for pool in
                catalog.pools.iter().filter(|pool| !pool.kinds.is_empty() && scope.bears(&pool.spec.template.taints))
            {
                let written = pool.spec.requirements.iter().filter(|(own, _)| own.key == scope.key);
                let written = written
                    .flat_map(|(own, _)| if let Operator::In(values) = &own.operator { &values[..] } else { &[] });
                let of_types = pool.kinds.iter().filter_map(|kind| kind.of.labels.get(&scope.key));
                counts.extend(
                    pool.requirements
                        .listed(&scope.key)
                        .iter()
                        .chain(written)
                        .chain(of_types)
                        .map(|domain| (domain.clone(), 1)),
                );
            }
            for domain in self.hosts.iter().filter_map(|&node| scope.domain_of(store.node_spec(node))) {
                match counts.get_mut(domain) {
                    Some(count) => *count += 1,
                    None => _ = counts.insert(domain.clone(), 1),
                }
            }
            counts
        };
        let going: Vec<&Name> = nodes.iter().filter_map(|&node| scope.domain_of(store.node_spec(node))).collect();
        let stays = |(domain, count): &(&Name, &usize)| **count > going.iter().filter(|own| *own == domain).count();
        self.domains.entry(index).or_insert_with(find).iter().filter(stays).map(|(domain, _)| domain.clone()).collect()
    }
}
