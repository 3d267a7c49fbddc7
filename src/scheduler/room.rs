//! How large a pod could find a place. The queue uses this to pass over waiting pods without trying each.

use smallvec::SmallVec;

use super::attempt::{Attempt, Sieve};
use super::bits::{self, QUAD, WORD};
use super::cluster::nodes::{Load, NodeState};
use super::ids::NodeId;
use super::lanes;
use crate::model::Size;

/// The free cpu and memory of some nodes, less those that another matches in both.
#[derive(Debug, Clone, Default)]
pub struct Room(SmallVec<[Size; 8]>);

impl Room {
    pub fn admits(&self, size: Size) -> bool {
        self.0.iter().any(|&free| size.fits_in(free))
    }

    pub fn add(&mut self, free: Size) {
        if !self.admits(free) {
            self.0.retain(|other| !other.fits_in(free));
            self.0.push(free);
        }
    }

    pub fn add_node(&mut self, node: &NodeState, load: &Load) {
        if load.pods < node.pod_slots {
            let free = node.allocatable.minus(load.size);
            self.add(Size { millicores: free.millicores.max(0), bytes: free.bytes.max(0) });
        }
    }
}

impl Attempt<'_> {
    fn sieve_for_room(preempting: bool) -> Sieve {
        if preempting { Sieve::NODE_ALONE } else { Sieve::ALL }
    }

    fn allowed_nodes(&self, preempting: bool) -> Vec<u64> {
        let mut allowed = self.candidates();
        self.apply_all(Self::sieve_for_room(preempting), 0, &mut allowed);
        allowed
    }

    /// Whether a pod leaving a node could let this one in, other than by changing a count that it watches.
    pub fn wants_room(&self, preempting: bool) -> bool {
        self.plan.blocked.is_none() && self.allowed_nodes(preempting).iter().any(|&word| word != 0)
    }

    /// No pod that is at least `smallest`, differs from this one only in cpu and memory, and is not admitted by the room,
    /// can be placed. If `preempting`, not even by evicting others.
    pub fn room(&self, smallest: Size, preempting: bool) -> Room {
        let mut room = Room::default();
        if self.plan.blocked.is_some() {
            return room;
        }
        let (mut allowed, blocks) = (self.allowed_nodes(preempting), &self.cluster.columns.blocks);
        if !preempting && self.resources().filters {
            for ((allowed, [cpu, memory]), block) in
                allowed.iter_mut().zip(lanes::fitting(blocks, smallest)).zip(blocks)
            {
                *allowed &= cpu & memory | block.irregular;
            }
        }
        bits::members(&allowed).for_each(|position| self.add_room(position, preempting, &mut room));
        room
    }

    /// As `room`, on some nodes only.
    pub fn room_on(&self, nodes: &[NodeId], preempting: bool) -> Room {
        let mut room = Room::default();
        let is_candidate =
            |node: &&NodeId| self.plan.blocked.is_none() && self.probe.pinned.is_none_or(|pinned| pinned == **node);
        for position in nodes.iter().filter(is_candidate).filter_map(|&node| self.position(node)) {
            let (mut allowed, word) = ([0; QUAD], position / WORD);
            allowed[word % QUAD] = bits::bit(position);
            self.apply_all(Self::sieve_for_room(preempting), word - word % QUAD, &mut allowed);
            if bits::any(allowed) {
                self.add_room(position, preempting, &mut room);
            }
        }
        room
    }

    fn add_room(&self, position: usize, preempting: bool, room: &mut Room) {
        let (nodes, resources) = (&self.cluster.nodes, self.resources());
        let node = nodes.at(position);
        let mut add = |load: &Load| {
            if !resources.filters {
                room.add(Size { millicores: i64::MAX, bytes: i64::MAX });
            } else if resources.fit.others_fit(node, load, self.shape(), &nodes.resource_names) {
                room.add_node(node, load);
            }
        };
        if !preempting && node.nominees.is_empty() {
            return add(&node.load);
        }
        let mut load = node.load.clone();
        if preempting {
            self.lesser_pods(node).for_each(|(_, resident)| self.cluster.count_resident(&mut load, resident, -1));
        }
        self.rivals(node).for_each(|rival| self.cluster.count_nominee(&mut load, node, rival.shape));
        add(&load);
    }
}
