//! Resources that a node has in pieces. A share of a piece never spans two, and a larger request takes whole ones.

use smallvec::SmallVec;

use super::nodes::{Load, NodeState, ResourceNames, Shape};
use super::{Cluster, Resident};
use crate::model::{Device, MOST_DEVICES};
use crate::scheduler::ids::{HoldingId, NodeId, ShapeId, grown};

/// What is taken of each device, by resource. Those past a list's end are wholly free.
#[derive(Debug, Clone, Default)]
pub struct DeviceLoad(Vec<Vec<i64>>);

/// A pod's part of one device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Held {
    pub resource: usize,
    pub device: usize,
    pub amount: i64,
}

/// What most pods hold.
pub const NO_DEVICES: HoldingId = HoldingId::from_raw_unchecked(0);

impl Load {
    fn hold(&mut self, parts: &[Held], sign: i64) {
        for part in parts {
            let taken = grown(grown(&mut self.devices.get_or_insert_default().0, part.resource), part.device);
            *taken = taken.wrapping_add(part.amount.wrapping_mul(sign));
        }
    }
}

impl NodeState {
    /// What `load` leaves of each device. A virtual node has none, and no limit either.
    pub fn free_by_device(&self, load: &Load, resource: usize, size: i64) -> impl Iterator<Item = i64> {
        let count = if self.is_virtual { 0 } else { (self.allocatable_other(resource) / size).min(MOST_DEVICES) };
        let taken = load.devices.as_ref().and_then(|own| own.0.get(resource)).map_or(&[][..], Vec::as_slice);
        (0..count as usize).map(move |device| size.saturating_sub(taken.get(device).copied().unwrap_or(0)).max(0))
    }

    /// The largest request that fits beside `load`, for any resource beyond cpu and memory.
    #[inline]
    pub fn room_for_other(&self, load: &Load, resource: usize, names: &ResourceNames) -> i64 {
        let pooled = self.allocatable_other(resource).saturating_sub(load.other(resource));
        let Some(size) = names.device_size(resource).filter(|_| !self.is_virtual) else { return pooled };
        let (mut whole, mut largest) = (0, 0);
        for free in self.free_by_device(load, resource, size) {
            whole += if free == size { size } else { 0 };
            largest = largest.max(free);
        }
        pooled.min(largest.max(whole))
    }

    /// A share takes the fullest device that fits. A pod that does not fit overfills the emptiest.
    fn devices_for(&self, load: &Load, (resource, wanted): (usize, i64), size: i64) -> SmallVec<[Held; 8]> {
        let (amount, count) = (wanted.min(size), (wanted - 1) / size + 1);
        let mut devices: SmallVec<[_; 8]> = self.free_by_device(load, resource, size).enumerate().collect();
        devices.sort_by_key(|&(_, free)| if free >= amount { (false, free) } else { (true, -free) });
        devices.into_iter().take(count as usize).map(|(device, _)| Held { resource, device, amount }).collect()
    }
}

impl Cluster {
    pub fn with_devices(devices: &[Device]) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.nodes.resource_names = ResourceNames::new(devices);
        // The first, so that it is `NO_DEVICES`.
        cluster.holdings.intern(Vec::new(), |_| ());
        cluster
    }

    /// The shape's requests for devices, each with their size.
    pub fn device_requests<'a>(&'a self, shape: Shape<'a>) -> impl Iterator<Item = ((usize, i64), i64)> {
        let names = &self.nodes.resource_names;
        shape.others.iter().filter_map(|&request| Some((request, names.device_size(request.0)?)))
    }

    /// The devices that a pod would take on the node. `picked` stands in for the usual choice, for its resources.
    #[inline]
    pub fn holding_for(&mut self, shape: ShapeId, node: NodeId, picked: &[Held]) -> HoldingId {
        if !self.nodes.resource_names.has_devices() {
            return NO_DEVICES;
        }
        let (node, mut parts) = (&self.nodes.states[node], picked.to_vec());
        for (request, size) in self.device_requests(self.shape(shape)) {
            if picked.iter().all(|part| part.resource != request.0) {
                parts.extend(node.devices_for(&node.load, request, size));
            }
        }
        self.holdings.intern(parts, |_| ()).0
    }

    pub fn held_by(&self, resident: &Resident) -> &[Held] {
        if resident.devices == NO_DEVICES { &[] } else { self.holdings.key(resident.devices) }
    }

    #[inline]
    pub(super) fn hold_devices(&mut self, node: NodeId, devices: HoldingId, sign: i64) {
        if devices != NO_DEVICES {
            self.nodes.states[node].load.hold(self.holdings.key(devices), sign);
        }
    }

    /// For a copy of its node's load. `sign` is -1 to take the pod off, and 1 to put it back.
    pub fn count_resident(&self, load: &mut Load, resident: &Resident, sign: i64) {
        load.add(self.shape(resident.shape), sign);
        load.hold(self.held_by(resident), sign);
    }

    /// Until its victims have left it a device, a nominated pod keeps others from all of them.
    pub fn count_nominee(&self, load: &mut Load, node: &NodeState, shape: ShapeId) {
        for (request @ (resource, wanted), size) in self.device_requests(self.shape(shape)) {
            let fits = wanted <= node.room_for_other(load, resource, &self.nodes.resource_names);
            let parts = node.devices_for(load, if fits { request } else { (resource, i64::MAX) }, size);
            load.hold(&parts, 1);
        }
        load.add(self.shape(shape), 1);
    }
}
