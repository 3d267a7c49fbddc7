//! Cpu and memory of the nodes in visiting order, 64 to a block, in the form that vector instructions want.

use super::nodes::{NodeState, Nodes, ResourceNames};
use crate::scheduler::bits::{WORD, bit};
use crate::scheduler::ids::NodeId;

/// Up to here, a hundred times an amount is exact as a float, and so is a truncated quotient of two such amounts.
pub const LARGEST_REGULAR: i64 = 1 << 45;
/// How many changes to a block are remembered lane by lane.
const HISTORY: u64 = 8;

#[derive(Debug, Clone)]
pub struct Column {
    pub allocatable: [f64; WORD],
    pub requested: [f64; WORD],
    pub scored: [f64; WORD],
}

#[derive(Debug, Clone)]
pub struct Block {
    pub cpu: Column,
    pub memory: Column,
    pub has_pod_slot: u64,
    /// For each resource that comes in devices, the largest request that fits.
    pub device_room: Vec<[i64; WORD]>,
    /// Lanes whose amounts are zero or huge. Their columns must not be trusted.
    pub irregular: u64,
}

impl Block {
    const EMPTY: Block = {
        const COLUMN: Column = Column { allocatable: [1.0; WORD], requested: [0.0; WORD], scored: [0.0; WORD] };
        Block { cpu: COLUMN, memory: COLUMN, has_pod_slot: 0, device_room: Vec::new(), irregular: 0 }
    };

    fn write(&mut self, lane: usize, node: &NodeState, names: &ResourceNames) {
        let (has, load) = (node.allocatable, &node.load);
        let mut regular = true;
        for (column, allocatable, requested, scored) in [
            (&mut self.cpu, has.millicores, load.size.millicores, load.scored.millicores),
            (&mut self.memory, has.bytes, load.size.bytes, load.scored.bytes),
        ] {
            column.allocatable[lane] = allocatable as f64;
            column.requested[lane] = requested as f64;
            column.scored[lane] = scored as f64;
            regular &= (1..=LARGEST_REGULAR).contains(&allocatable) && (0..=LARGEST_REGULAR).contains(&scored);
        }
        self.irregular = self.irregular & !bit(lane) | u64::from(!regular) << lane;
        self.has_pod_slot = self.has_pod_slot & !bit(lane) | u64::from(load.pods < node.pod_slots) << lane;
        for (resource, room) in self.device_room.iter_mut().enumerate() {
            room[lane] = node.room_for_other(load, resource, names);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Columns {
    pub blocks: Vec<Block>,
    /// By block. It rises by 1 with each change of a lane.
    pub versions: Vec<u64>,
    /// By block: the lanes that changed last, a byte each, the latest lowest.
    recent: Vec<u64>,
    epoch: usize,
}

impl Columns {
    pub fn align(&mut self, nodes: &Nodes) {
        let Some(first_word) = nodes.order.first_word_moved_since(self.epoch) else { return };
        let (list, words) = (nodes.order.list(), nodes.order.words());
        self.epoch = nodes.order.epoch();
        self.blocks.truncate(first_word);
        let device_room = vec![[0; WORD]; nodes.resource_names.device_count()];
        self.blocks.resize(words, Block { device_room, ..Block::EMPTY });
        self.versions.truncate(first_word);
        self.versions.resize(words, (self.epoch as u64) << 36);
        self.recent.resize(words, 0);
        for (position, &id) in list.iter().enumerate().skip(first_word * WORD) {
            self.blocks[position / WORD].write(position % WORD, &nodes.states[id], &nodes.resource_names);
        }
    }

    pub fn update(&mut self, nodes: &Nodes, id: NodeId) {
        if let Some(position) = nodes.order.position(id).filter(|position| position / WORD < self.blocks.len()) {
            let (word, lane) = (position / WORD, position % WORD);
            self.blocks[word].write(lane, &nodes.states[id], &nodes.resource_names);
            self.versions[word] += 1;
            self.recent[word] = self.recent[word] << 8 | lane as u64;
        }
    }

    /// The block's lanes that changed since `version`, or `None` if that is too long ago to say.
    #[inline(always)]
    pub fn changed_since(&self, word: usize, version: u64) -> Option<u64> {
        let changes = self.versions[word].checked_sub(version).filter(|&changes| changes <= HISTORY)?;
        Some((0..changes).fold(0, |lanes, age| lanes | bit((self.recent[word] >> (8 * age)) as usize)))
    }
}
