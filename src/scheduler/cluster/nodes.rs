//! The nodes, what is on each, and a log of their changes from which caches repair themselves.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::devices::DeviceLoad;
use super::order::Order;
use crate::model::{Device, Name, Node, Requests, Resources, Size};
use crate::scheduler::ids::{ClassId, NodeId, PodId, ResidentId, ShapeId, Slots, grown};

/// What a virtual node has of every resource beyond cpu and memory.
const UNLIMITED: i64 = 1 << 62;
const STAMPS_KEPT: u64 = 1024;

/// Numbers the resources beyond cpu and memory. Devices come first.
#[derive(Debug, Clone, Default)]
pub struct ResourceNames {
    names: IndexSet<Name, FxBuildHasher>,
    device_sizes: Vec<i64>,
}

impl ResourceNames {
    pub fn new(devices: &[Device]) -> ResourceNames {
        let (names, device_sizes) = devices.iter().map(|device| (device.resource.clone(), device.size)).unzip();
        ResourceNames { names, device_sizes }
    }

    pub fn index(&mut self, name: &Name) -> usize {
        self.names.insert_full(name.clone()).0
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.get_index_of(name)
    }

    pub fn name(&self, index: usize) -> &Name {
        &self.names[index]
    }

    #[inline]
    pub fn device_size(&self, index: usize) -> Option<i64> {
        self.device_sizes.get(index).copied()
    }

    #[inline]
    pub fn has_devices(&self) -> bool {
        !self.device_sizes.is_empty()
    }

    pub fn device_count(&self) -> usize {
        self.device_sizes.len()
    }

    pub fn indexed(&mut self, resources: &Resources) -> Vec<(usize, i64)> {
        resources.others.iter().map(|(name, amount)| (self.index(name), *amount)).collect()
    }
}

/// A pod's requests, with the resources beyond cpu and memory by index.
#[derive(Debug, Clone, Copy)]
pub struct Shape<'a> {
    pub requests: &'a Requests,
    pub others: &'a [(usize, i64)],
}

impl Shape<'_> {
    pub fn size(&self) -> Size {
        self.requests.amounts.size
    }

    pub fn other(&self, index: usize) -> i64 {
        self.others.iter().find(|(other, _)| *other == index).map_or(0, |(_, amount)| *amount)
    }
}

/// The sum of what a node's pods request.
#[derive(Debug, Clone, Default)]
pub struct Load {
    pub size: Size,
    /// With the stand-ins for missing requests.
    pub scored: Size,
    pub pods: i64,
    pub others: Vec<i64>,
    /// `add` leaves it as it is.
    pub(super) devices: Option<Box<DeviceLoad>>,
}

impl Load {
    /// `sign` is 1 or -1. Sums wrap, so that taking a pod away always undoes adding it.
    pub fn add(&mut self, shape: Shape<'_>, sign: i64) {
        let add = |sum: &mut i64, amount: i64| *sum = sum.wrapping_add(amount.wrapping_mul(sign));
        for (sum, size) in [(&mut self.size, shape.size()), (&mut self.scored, shape.requests.scored_resident)] {
            add(&mut sum.millicores, size.millicores);
            add(&mut sum.bytes, size.bytes);
        }
        self.pods += sign;
        for &(index, amount) in shape.others {
            add(grown(&mut self.others, index), amount);
        }
    }

    /// For a copy that is asked only whether cpu, memory and a pod slot are left.
    #[inline]
    pub fn add_size(&mut self, size: Size, sign: i64) {
        self.size.millicores = self.size.millicores.wrapping_add(size.millicores.wrapping_mul(sign));
        self.size.bytes = self.size.bytes.wrapping_add(size.bytes.wrapping_mul(sign));
        self.pods += sign;
    }

    /// Much quicker than a clone.
    #[inline]
    pub fn without_others(&self) -> Load {
        Load { others: Vec::new(), devices: None, ..*self }
    }

    pub fn other(&self, index: usize) -> i64 {
        self.others.get(index).copied().unwrap_or(0)
    }
}

/// A pod for which room is being made by preemption.
#[derive(Debug, Clone, Copy)]
pub struct Nominee {
    pub pod: PodId,
    pub class: ClassId,
    pub shape: ShapeId,
}

#[derive(Debug, Clone, Default)]
pub struct NodeState {
    pub spec: Arc<Node>,
    pub is_virtual: bool,
    pub exists: bool,
    pub is_hidden: bool,
    /// Copied out of `spec`, to lie beside `load` in memory.
    pub allocatable: Size,
    pub pod_slots: i64,
    pub allocatable_others: Vec<i64>,
    pub load: Load,
    pub residents: Vec<ResidentId>,
    pub nominees: Vec<Nominee>,
    /// Rises with any change to the node, its pods or its nominees. No two states of any node share one.
    pub stamp: u64,
}

impl NodeState {
    pub fn allocatable_other(&self, index: usize) -> i64 {
        if self.is_virtual { UNLIMITED } else { self.allocatable_others.get(index).copied().unwrap_or(0) }
    }

    /// A copy of the node and its load, to compare with after a change.
    pub fn without_pods(&self) -> NodeState {
        let (spec, load, allocatable_others) = (self.spec.clone(), self.load.clone(), self.allocatable_others.clone());
        NodeState { spec, load, allocatable_others, residents: Vec::new(), nominees: Vec::new(), ..*self }
    }

    fn set_spec(&mut self, spec: Arc<Node>, names: &mut ResourceNames) {
        self.allocatable_others.clear();
        for (index, amount) in names.indexed(&spec.allocatable) {
            *grown(&mut self.allocatable_others, index) = amount;
        }
        (self.allocatable, self.pod_slots, self.spec) = (spec.allocatable.size, spec.pod_slots, spec);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Nodes {
    pub states: Slots<NodeId, NodeState>,
    pub order: Order,
    pub resource_names: ResourceNames,
    /// Every addition, removal and change of spec so far.
    log: Vec<NodeId>,
    last_stamp: u64,
    /// The node that was given each of the latest stamps, in a ring.
    stamped: Vec<NodeId>,
}

impl Nodes {
    pub fn add(&mut self, spec: Arc<Node>, supposed: bool) -> NodeId {
        let mut state = NodeState { is_virtual: spec.is_virtual, exists: true, ..NodeState::default() };
        state.set_spec(spec, &mut self.resource_names);
        let id = self.states.insert(state);
        self.order.add(id, &self.states[id].spec, supposed);
        self.log.push(id);
        id
    }

    #[inline]
    pub fn stamp(&mut self, id: NodeId) {
        self.last_stamp += 1;
        self.states[id].stamp = self.last_stamp;
        *grown(&mut self.stamped, (self.last_stamp % STAMPS_KEPT) as usize) = id;
    }

    pub fn last_stamp(&self) -> u64 {
        self.last_stamp
    }

    /// `None` if that is too long ago to say.
    pub fn stamped_since(&self, stamp: u64) -> Option<impl Iterator<Item = NodeId>> {
        let stamps = (self.last_stamp - stamp <= STAMPS_KEPT).then_some(stamp + 1..=self.last_stamp)?;
        Some(stamps.map(|stamp| self.stamped[(stamp % STAMPS_KEPT) as usize]))
    }

    pub fn replace(&mut self, id: NodeId, spec: Arc<Node>) {
        self.order.relabel(id, &self.states[id].spec, &spec);
        self.states[id].set_spec(spec, &mut self.resource_names);
        self.log.push(id);
    }

    /// A hidden node is in no topology domain and has no pod slot, but keeps its place in the order.
    pub fn set_hidden(&mut self, id: NodeId, hidden: bool) {
        let state = &mut self.states[id];
        (state.is_hidden, state.pod_slots) = (hidden, if hidden { 0 } else { state.spec.pod_slots });
        self.log.push(id);
    }

    pub fn remove(&mut self, id: NodeId) {
        self.order.remove(id, &self.states[id].spec);
        self.states[id].exists = false;
        self.states.release(id);
        self.log.push(id);
    }

    /// Rises with every change. It is 0 only before the first node.
    pub fn version(&self) -> usize {
        self.log.len()
    }

    /// At least the nodes that were added, changed or removed since `version`.
    pub fn changed_since(&self, version: usize) -> Vec<NodeId> {
        let changes = &self.log[version..];
        if changes.len() > self.states.in_use() { self.states.ids().collect() } else { changes.to_vec() }
    }

    pub fn len(&self) -> usize {
        self.states.in_use()
    }

    pub fn existing(&self) -> impl Iterator<Item = (NodeId, &NodeState)> {
        self.states.ids().map(|id| (id, &self.states[id])).filter(|(_, state)| state.exists)
    }

    pub fn at(&self, position: usize) -> &NodeState {
        &self.states[self.order.list()[position]]
    }
}
