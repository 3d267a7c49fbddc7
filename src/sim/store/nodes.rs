//! Nodes come, change and go.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pod::{Ending, PodHandle, PodState, ZoneId};
use super::{DrainManner, DrainOrder, Store, Writer};
use crate::model::{Effect, Error, Name, Node, NodePick, Taint, Time, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT};
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::sim::records::{Cause, Removal};

/// What the store knows of a node beyond what the scheduler does.
#[derive(Debug, Clone, Default)]
// In this order, what every pod's start and record read is in one cache line.
#[repr(C, align(64))]
pub struct NodeEntry {
    /// A copy, since reaching the node's own costs two more cache misses for every record.
    pub name: Name,
    pub zone: ZoneId,
    /// How many outages it is in.
    pub outages: u32,
    /// Its pods, but for those that every node has.
    pub users: u32,
    /// Of a virtual node: an index into the provider's zones.
    pub elastic_zone: Option<usize>,
    /// Its `NoExecute` taints, each with the time at which it came.
    pub evicting_taints: Box<[(Taint, Time)]>,
    pub next_eviction: Option<Time>,
    /// Unlike its id, this is never given to another node.
    pub uid: u64,
    /// Its pool, and its index there.
    pub member: Option<(usize, u32)>,
    /// The active pods that may go nowhere else, bound or not.
    pub pinned_pods: SmallVec<[PodId; 4]>,
    /// Set once the control plane has noticed: when the node gets its `NoExecute` taint.
    pub evicts_from: Option<Time>,
    pub force_deletes_at: Option<Time>,
    /// The outage that it is in because its Node object says so.
    pub reported_outage: Option<usize>,
    /// It is being drained, and goes once it is empty.
    pub is_to_be_removed: bool,
    /// The cloud has given notice that it takes the node back.
    pub is_interrupted: bool,
    /// When a pod that may move last came or went. It is kept only where there is a NodePool.
    pub last_pod_event: Option<Time>,
}

/// Names one node for good, though its id may become another's. Handles sort by age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeHandle {
    pub uid: u64,
    pub id: NodeId,
}

/// How far a reader has followed the nodes that come.
#[derive(Debug, Clone, Copy, Default)]
pub struct NodeCursor {
    newest_uid: u64,
    /// The scheduler's version of the nodes.
    version: usize,
}

impl NodeEntry {
    pub fn is_up(&self) -> bool {
        self.outages == 0
    }

    /// As the control plane sees it, which takes a while to notice an outage.
    pub fn is_ready(&self) -> bool {
        self.evicts_from.is_none()
    }
}

#[derive(Debug, Clone, Default)]
pub struct NodeEntries {
    /// A removed node's is blank.
    entries: Vec<NodeEntry>,
    by_name: FxHashMap<Name, NodeId>,
    ever_added: u64,
    /// Pods that name a node which does not exist, by that name.
    pub awaited: FxHashMap<Name, Vec<PodHandle>>,
}

impl NodeEntries {
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn next_uid(&self) -> u64 {
        self.ever_added + 1
    }

    fn insert(&mut self, id: NodeId, entry: NodeEntry) {
        self.ever_added += 1;
        self.by_name.insert(entry.name.clone(), id);
        *grown(&mut self.entries, id.index()) = NodeEntry { uid: self.ever_added, ..entry };
    }

    fn remove(&mut self, id: NodeId) -> NodeEntry {
        let entry = std::mem::take(&mut self[id]);
        self.by_name.remove(&entry.name);
        entry
    }
}

impl Index<NodeId> for NodeEntries {
    type Output = NodeEntry;

    fn index(&self, id: NodeId) -> &NodeEntry {
        &self.entries[id.index()]
    }
}

impl IndexMut<NodeId> for NodeEntries {
    fn index_mut(&mut self, id: NodeId) -> &mut NodeEntry {
        &mut self.entries[id.index()]
    }
}

impl Store {
    pub fn node(&self, id: NodeId) -> &NodeEntry {
        &self.nodes[id]
    }

    pub fn node_handle(&self, id: NodeId) -> NodeHandle {
        NodeHandle { id, uid: self.nodes[id].uid }
    }

    pub fn node_exists(&self, node: NodeHandle) -> bool {
        self.nodes[node.id].uid == node.uid
    }

    /// Those that have come since the cursor was last moved on, and are still there. Oldest first.
    pub fn new_nodes(&self, cursor: &mut NodeCursor) -> BTreeSet<NodeHandle> {
        if cursor.newest_uid == self.nodes.ever_added {
            return BTreeSet::new();
        }
        let nodes = &self.cluster().nodes;
        let old = std::mem::replace(cursor, NodeCursor { newest_uid: self.nodes.ever_added, version: nodes.version() });
        let existing = nodes.changed_since(old.version).into_iter().filter(|&id| nodes.states[id].exists);
        existing.map(|id| self.node_handle(id)).filter(|node| node.uid > old.newest_uid).collect()
    }

    pub fn node_spec(&self, id: NodeId) -> &Arc<Node> {
        &self.cluster().nodes.states[id].spec
    }

    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        self.nodes.find(name)
    }

    /// In the order of their submission.
    pub fn pods_on(&self, node: NodeId) -> Vec<PodId> {
        let mut pods: Vec<PodId> = self.cluster().pods_on(node).collect();
        pods.sort_unstable_by_key(|&pod| self.pods[pod].uid());
        pods
    }

    pub fn pick_nodes(&self, pick: &NodePick) -> Vec<NodeId> {
        let all = self.cluster().nodes.existing();
        match pick {
            NodePick::Name(name) => self.nodes.find(name).into_iter().collect(),
            NodePick::Zone(zone) => all.filter(|(_, node)| node.spec.zone() == Some(zone)).map(|(id, _)| id).collect(),
            NodePick::Group(name) => {
                let pools = (0..self.pools.len()).filter(|&pool| self.group_of(pool).name == *name);
                pools.flat_map(|pool| self.pools[pool].nodes.values().copied()).collect()
            }
            NodePick::Selector(labels) => {
                all.filter(|(_, node)| labels.matches(&node.spec.labels)).map(|(id, _)| id).collect()
            }
        }
    }

    /// Adds the taints that the node controller would, and drops the cordon's once it is lifted.
    fn with_condition_taints(&self, mut node: Arc<Node>, evicts_from: Option<Time>) -> Arc<Node> {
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
}

impl Writer<'_> {
    /// Replaces a node of the same name.
    pub(super) fn apply_node(&mut self, node: Arc<Node>) -> Result<NodeId, Error> {
        let node = self.priced(node);
        if let Some(id) = self.nodes.find(&node.name) {
            let old = self.node_spec(id);
            if old.is_virtual != node.is_virtual {
                return Err(Error::new(format!("node {} cannot change between virtual and ordinary", node.name)));
            }
            self.replace_node(id, Arc::new(Node { is_sold_out: old.is_sold_out, ..Arc::unwrap_or_clone(node) }));
            self.follow_report(id);
            return Ok(id);
        }
        let store = &mut *self.store;
        store.allow_another_node()?;
        let node = store.storage.equip(store.with_condition_taints(node, None));
        let (name, zone) = (node.name.clone(), store.census.zone(node.zone()));
        let elastic_zone = node.zone().filter(|_| node.is_virtual).and_then(|zone| store.provider.zone_named(zone));
        debug_assert_eq!(node.is_virtual, elastic_zone.is_some());
        let id = store.scheduler.cluster.add_node(node);
        store.census.add_node(zone, &store.scheduler.cluster.nodes.states[id], false, true);
        store.nodes.insert(id, NodeEntry { name: (*name).into(), zone, elastic_zone, ..NodeEntry::default() });
        if let Some(zone) = elastic_zone {
            store.provider.zones[zone].nodes.push(id);
            store.show_stock(zone);
        }
        store.add_machine(id);
        store.ties.add_node(id, &name);
        self.after_node_change("node-added", id);
        self.join_outages(id);
        self.follow_report(id);
        for pod in self.nodes.awaited.remove(&name).unwrap_or_default() {
            if self.active_pod(pod).is_some() {
                self.bind_by_name(pod.id, &name);
            }
        }
        Ok(id)
    }

    pub(super) fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let mut node = Node::clone(self.node_spec(id));
        change(&mut node);
        self.replace_node(id, Arc::new(node));
    }

    fn replace_node(&mut self, id: NodeId, node: Arc<Node>) {
        let store = &mut *self.store;
        debug_assert_eq!(node.name, store.nodes[id].name);
        let node = store.storage.equip(store.with_condition_taints(node, store.nodes[id].evicts_from));
        if node == *store.node_spec(id) {
            return;
        }
        let (cluster, entry) = (&mut store.scheduler.cluster, &mut store.nodes[id]);
        let (old, old_zone) = (cluster.nodes.states[id].without_pods(), entry.zone);
        entry.zone = store.census.zone(node.zone());
        cluster.replace_node(id, node);
        store.census.add_node(entry.zone, &cluster.nodes.states[id], !entry.is_up(), true);
        store.census.add_node(old_zone, &old, !entry.is_up(), false);
        self.after_node_change("node-changed", id);
    }

    fn after_node_change(&mut self, event: &'static str, id: NodeId) {
        self.log(event, Some(id), || None);
        self.node_changed(id);
        if !self.is_snapshot {
            self.note_taints(id);
            self.plan_force_deletion(id);
        }
    }

    pub(super) fn drain_and_remove(&mut self, id: NodeId, order: DrainOrder) {
        let store = &mut *self.store;
        if std::mem::replace(&mut store.nodes[id].is_to_be_removed, true) {
            return;
        }
        store.nodes[id].member.into_iter().for_each(|(pool, _)| store.pools[pool].to_be_removed += 1);
        let manner = order.manner;
        store.changes.nodes_to_drain.push((store.node_handle(id), order));
        store.changes.emptying_nodes.push(id);
        store.node_changed(id);
        self.change_node(id, |node| {
            node.unschedulable |= manner != DrainManner::Karpenter;
            manner.add_taint(node);
        });
    }

    pub(super) fn call_off_removal(&mut self, id: NodeId, manner: DrainManner) {
        let store = &mut *self.store;
        debug_assert!(store.nodes[id].is_to_be_removed);
        store.nodes[id].is_to_be_removed = false;
        store.nodes[id].member.into_iter().for_each(|(pool, _)| store.pools[pool].to_be_removed -= 1);
        store.node_changed(id);
        self.change_node(id, |node| {
            node.unschedulable = false;
            node.taints.retain(|taint| Some(taint) != manner.taint().as_ref());
        });
    }

    pub(super) fn remove_node(&mut self, id: NodeId, removal: Removal) {
        self.remove_machine(id, removal);
        for pod in self.pods_on(id) {
            match self.pods[pod].state {
                PodState::Terminating => self.remove_pod(pod),
                _ => self.end_pod(pod, Ending::Deleted(Cause::NodeRemoval)),
            }
        }
        for nominee in self.cluster().nodes.states[id].nominees.clone() {
            self.renominate(nominee.pod, None);
        }
        // DaemonSets' pods that still wait for it go now, before its id is another node's.
        let mut waiting = self.nodes[id].pinned_pods.clone();
        waiting.retain(|pod| self.is_replaced_without_end(*pod));
        waiting.sort_by_key(|&pod| self.owner(pod));
        waiting.into_iter().for_each(|pod| self.delete_pod(pod, Cause::NodeRemoval));
        self.node_changed(id);
        self.leave_outages(id);
        self.log("node-removed", Some(id), || Some(removal.as_str().into()));
        self.note_node_removal(id);
        let store = &mut *self.store;
        let (cluster, entry) = (&mut store.scheduler.cluster, store.nodes.remove(id));
        debug_assert!(cluster.nodes.states[id].residents.is_empty() && cluster.nodes.states[id].nominees.is_empty());
        store.census.add_node(entry.zone, &cluster.nodes.states[id], !entry.is_up(), false);
        cluster.remove_node(id);
        if let Some((pool, index)) = entry.member {
            store.pools[pool].remove(index, entry.is_to_be_removed);
        }
        if let Some(zone) = entry.elastic_zone {
            store.provider.zones[zone].nodes.retain(|other| *other != id);
        }
    }
}
