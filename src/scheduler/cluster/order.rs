//! The order in which kube-scheduler visits nodes: round-robin over zones. A node's place in it is its *position*.
//!
//! Follows Kubernetes' `pkg/scheduler/backend/cache/node_tree.go`.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::model::{Name, Node, OLD_REGION_LABEL, OLD_ZONE_LABEL, REGION_LABEL, ZONE_LABEL};
use crate::scheduler::bits::{QUAD, WORD};
use crate::scheduler::ids::{NodeId, grown};

/// Past this many arrangements, looking through them costs more than it saves.
const MOST_EPOCHS_TO_SEARCH: usize = 64;

type ZoneKey = [Option<Name>; 2];

#[derive(Debug, Clone, Default)]
pub struct Order {
    zones: IndexMap<ZoneKey, Vec<NodeId>, FxBuildHasher>,
    /// Nodes that are only being tried out. They come last, so that adding one moves no other.
    supposed: Vec<NodeId>,
    list: Vec<NodeId>,
    positions: Vec<Option<u32>>,
    zones_changed: bool,
    /// The first position that is known to be out of date.
    stale_from: Option<usize>,
    /// For each arrangement so far, the first position that it changed.
    moved_from: Vec<usize>,
}

fn zone_key(node: &Node) -> ZoneKey {
    [(OLD_REGION_LABEL, REGION_LABEL), (OLD_ZONE_LABEL, ZONE_LABEL)]
        .map(|(old, new)| node.labels.get(old).or(node.labels.get(new)).filter(|value| !value.is_empty()).cloned())
}

impl Order {
    pub fn add(&mut self, id: NodeId, node: &Node, supposed: bool) {
        if supposed {
            self.supposed.push(id);
        } else {
            self.zones.entry(zone_key(node)).or_default().push(id);
            self.zones_changed = true;
        }
        self.mark_stale(self.list.len());
    }

    pub fn remove(&mut self, id: NodeId, node: &Node) {
        if let Some(index) = self.supposed.iter().rposition(|&other| other == id) {
            self.supposed.remove(index);
        } else {
            self.leave_zone(id, node);
            self.zones_changed = true;
        }
        self.mark_stale(self.position(id).unwrap_or(self.list.len()));
        *grown(&mut self.positions, id.index()) = None;
    }

    /// As in kube-scheduler, a node that changes zone moves only when some node is next added or removed.
    pub fn relabel(&mut self, id: NodeId, old: &Node, new: &Node) {
        if zone_key(old) != zone_key(new) {
            self.leave_zone(id, old);
            self.zones.entry(zone_key(new)).or_default().push(id);
        }
    }

    fn leave_zone(&mut self, id: NodeId, node: &Node) {
        let key = zone_key(node);
        let Some(nodes) = self.zones.get_mut(&key) else { return };
        if let Some(index) = nodes.iter().rposition(|&other| other == id) {
            nodes.remove(index);
        }
        if nodes.is_empty() {
            self.zones.shift_remove(&key);
        }
    }

    fn mark_stale(&mut self, position: usize) {
        self.stale_from = Some(self.stale_from.map_or(position, |known| known.min(position)));
    }

    /// Brings the positions up to date with the nodes added and removed.
    pub fn arrange(&mut self) {
        let Some(mut from) = self.stale_from.take() else { return };
        if std::mem::take(&mut self.zones_changed) {
            let list = self.round_robin();
            from = from.min(list.iter().zip(&self.list).take_while(|(new, old)| new == old).count());
            self.list = list;
        } else {
            let settled: usize = self.zones.values().map(Vec::len).sum();
            self.list.truncate(settled);
        }
        self.list.extend(&self.supposed);
        for (position, id) in self.list.iter().enumerate().skip(from) {
            *grown(&mut self.positions, id.index()) = Some(position as u32);
        }
        self.moved_from.push(from);
    }

    fn round_robin(&self) -> Vec<NodeId> {
        let mut zones: Vec<&Vec<NodeId>> = self.zones.values().collect();
        let mut list = Vec::with_capacity(self.list.len() + 1);
        let mut rank = 0;
        while let Some(shortest) = zones.iter().map(|nodes| nodes.len()).min() {
            for rank in rank..shortest {
                list.extend(zones.iter().map(|nodes| nodes[rank]));
            }
            rank = shortest;
            zones.retain(|nodes| nodes.len() > shortest);
        }
        list
    }

    /// Counts the arrangements, so that a column can tell whether it is laid out for the present one.
    pub fn epoch(&self) -> usize {
        self.moved_from.len()
    }

    /// The first word whose nodes have changed since `epoch`.
    pub fn first_word_moved_since(&self, epoch: usize) -> Option<usize> {
        match &self.moved_from[epoch..] {
            moves if moves.len() > MOST_EPOCHS_TO_SEARCH => Some(0),
            moves => moves.iter().min().map(|position| position / WORD),
        }
    }

    pub fn position(&self, id: NodeId) -> Option<usize> {
        self.positions.get(id.index()).copied().flatten().map(|position| position as usize)
    }

    pub fn list(&self) -> &[NodeId] {
        &self.list
    }

    pub fn words(&self) -> usize {
        self.list.len().div_ceil(QUAD * WORD) * QUAD
    }
}
