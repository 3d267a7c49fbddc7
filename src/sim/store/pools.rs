//! Node groups. A *pool* is a group's nodes in one zone, which is what a cloud scales.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Store, Writer};
use crate::model::{Delay, Error, InstanceType, Name, Node, NodeGroup, Offering, SUCCESSOR_ENDING, Scenario, Time};
use crate::scheduler::ids::NodeId;
use crate::sim::records::Removal;

#[derive(Debug, Clone)]
pub struct Pool {
    pub group: usize,
    pub zone: Name,
    /// The place of that among the group's zones.
    pub zone_index: usize,
    /// What an upgrade has made of its new nodes.
    instance_type: Option<Arc<InstanceType>>,
    /// By the index that their names end in.
    pub nodes: BTreeMap<u32, NodeId>,
    /// The indexes below the highest ever used that are free again.
    vacancies: BTreeSet<u32>,
    /// How many of its nodes are being drained to be removed.
    pub to_be_removed: u32,
    pub on_order: u32,
}

/// A node on its way to a pool.
#[derive(Debug, Clone)]
pub struct PoolOrder {
    pub pool: usize,
    offering: Offering,
    at: Time,
}

impl Pool {
    pub fn all_of(scenario: &Scenario) -> Vec<Pool> {
        let empty = |group, zone_index, zone: &Name| Pool {
            group,
            zone_index,
            instance_type: None,
            zone: zone.clone(),
            nodes: BTreeMap::new(),
            vacancies: BTreeSet::new(),
            to_be_removed: 0,
            on_order: 0,
        };
        let groups = scenario.node_groups.iter().enumerate();
        groups
            .flat_map(|(index, group)| {
                group.zones.iter().enumerate().map(move |(at, (zone, _))| empty(index, at, zone))
            })
            .collect()
    }

    /// Its nodes that will stay, and those on their way.
    pub fn target_size(&self) -> u32 {
        self.nodes.len() as u32 + self.on_order - self.to_be_removed
    }

    /// The lowest free one.
    fn take_index(&mut self) -> u32 {
        self.vacancies.pop_first().unwrap_or(self.nodes.len() as u32)
    }

    pub fn remove(&mut self, index: u32, was_to_be_removed: bool) {
        self.nodes.remove(&index);
        self.vacancies.insert(index);
        self.to_be_removed -= u32::from(was_to_be_removed);
    }
}

impl Store {
    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    pub fn group_of(&self, pool: usize) -> &NodeGroup {
        &self.scenario.node_groups[self.pools[pool].group]
    }

    /// Its group's own, or else the cloud's.
    pub fn provision_time(&self, pool: Option<usize>) -> &Delay {
        let own = pool.and_then(|pool| self.group_of(pool).autoscaling.as_ref());
        own.map_or(&self.scenario.cloud.provision_time, |own| &own.provision_time)
    }

    /// The node that the pool would have at this index.
    pub fn pool_node(&self, pool: usize, index: u32) -> Node {
        let (group, own) = (self.group_of(pool), &self.pools[pool]);
        let mut node = group.node(own.zone_index, index);
        if let Some(instance_type) = &own.instance_type {
            node = instance_type.carry(node);
        }
        let attach_limits = self.model_of(pool).map(|model| self.storage.equip(model.clone()).attach_limits.clone());
        let node = Arc::unwrap_or_clone(self.storage.equip(self.priced(node.into())));
        Node { attach_limits: attach_limits.unwrap_or(node.attach_limits), ..node }
    }

    fn model_of(&self, pool: usize) -> Option<&Arc<Node>> {
        Some(&self.group_of(pool).adoption()?.models[self.pools[pool].zone_index])
    }

    /// An adopted node may have the name that goes with the index.
    fn name_in_pool(&self, pool: usize, index: u32) -> Name {
        let name = |index| self.group_of(pool).node_name(self.pools[pool].zone_index, index);
        let is_free = |name: &Name| self.model_of(pool).is_none() || self.nodes.find(name).is_none();
        (index..).map(name).find(is_free).unwrap_or_default()
    }

    /// For a Node object: that of the first group that adopts it, if the group is in its zone.
    fn adopting_pool(&self, id: NodeId) -> Option<usize> {
        let node = self.node_spec(id);
        let group = self.scenario.node_groups.iter().position(|group| group.adopts(node)).filter(|_| !node.is_virtual);
        let zone = node.zone().cloned().unwrap_or_default();
        let pool = group.and_then(|group| self.pools.iter().position(|pool| pool.group == group && pool.zone == zone));
        pool.filter(|_| self.nodes[id].member.is_none() && !self.nodes[id].is_to_be_removed)
    }

    fn enrol(&mut self, id: NodeId, pool: usize, index: u32) {
        self.nodes[id].member = Some((pool, index));
        self.pools[pool].nodes.insert(index, id);
    }

    fn size_at_start(&self, pool: usize) -> u32 {
        self.group_of(pool).zones[self.pools[pool].zone_index].1
    }
}

impl Writer<'_> {
    pub(super) fn adopt_node(&mut self, id: NodeId) {
        let Some(pool) = self.adopting_pool(id) else { return };
        let index = self.pools[pool].take_index();
        self.enrol(id, pool, index);
        if let Some(price) = self.group_of(pool).hourly_cost {
            self.change_node(id, |node| node.hourly_cost = Some(price));
        }
    }

    pub(super) fn fill_written_pools(&mut self) -> Result<(), Error> {
        let written: Vec<usize> = (0..self.pools.len()).filter(|&pool| self.model_of(pool).is_none()).collect();
        written.into_iter().try_for_each(|pool| self.resize_pool(pool, self.size_at_start(pool), Removal::Input))
    }

    /// Once the pods are there, so that those of the nodes that go are made again.
    pub(super) fn remake_adopted_pools(&mut self) -> Result<(), Error> {
        for pool in 0..self.pools.len() {
            if self.group_of(pool).adoption().is_some_and(|own| own.is_remade) && !self.is_snapshot {
                let is_other = |&node: &NodeId| self.group_of(pool).would_replace(self.node_spec(node));
                let others: Vec<NodeId> = self.pools[pool].nodes.values().copied().filter(is_other).collect();
                others.into_iter().for_each(|node| self.remove_node(node, Removal::Input));
                self.resize_pool(pool, self.size_at_start(pool), Removal::Input)?;
            }
        }
        Ok(())
    }

    pub(super) fn order_for_pool(&mut self, pool: usize) -> Option<PoolOrder> {
        let order = PoolOrder { pool, offering: Offering::of(&self.pool_node(pool, 0)), at: self.now };
        let is_taken = self.reserve_machine(&order.offering);
        self.pools[pool].on_order += u32::from(is_taken);
        self.changes.raise_version();
        self.log_order(if is_taken { "node-ordered" } else { "node-order-failed" }, pool);
        is_taken.then_some(order)
    }

    pub(super) fn end_pool_order(&mut self, order: &PoolOrder, comes: bool) -> Result<bool, Error> {
        self.release(&order.offering);
        self.pools[order.pool].on_order -= 1;
        if comes && !self.zone_is_down(&self.pools[order.pool].zone) {
            return self.grow_pool(order.pool).map(|node| self.note_order(node, order.at)).map(|()| true);
        }
        self.changes.raise_version();
        self.log_order("node-order-failed", order.pool);
        Ok(false)
    }

    fn log_order(&mut self, event: &'static str, pool: usize) {
        self.client()
            .log(event, |store| format!("group {}, zone {}", store.group_of(pool).name, store.pools[pool].zone));
    }

    fn grow_pool(&mut self, pool: usize) -> Result<NodeId, Error> {
        let index = self.pools[pool].take_index();
        let (mut node, name) = (self.pool_node(pool, index), self.name_in_pool(pool, index));
        if let Some(model) = self.model_of(pool).cloned() {
            self.storage.copy_csi_node(&model.name, &name);
            node = node.successor(name);
        }
        self.join_pool(pool, index, node)
    }

    pub(super) fn add_successor(
        &mut self,
        old: &Node,
        pool: Option<usize>,
        instance_type: Option<&Arc<InstanceType>>,
    ) -> Result<NodeId, Error> {
        let place = pool.map(|pool| (pool, self.pools[pool].take_index()));
        let mut name = place.map_or_else(|| old.name.clone(), |(pool, index)| self.name_in_pool(pool, index));
        while place.is_none() && (name == old.name || self.nodes.find(&name).is_some()) {
            name = format!("{name}{SUCCESSOR_ENDING}").into();
        }
        self.storage.copy_csi_node(&old.name, &name);
        let mut node = old.successor(name);
        if let Some(instance_type) = instance_type {
            node = instance_type.carry(node);
            pool.into_iter().for_each(|pool| self.pools[pool].instance_type = Some(instance_type.clone()));
        }
        match place {
            Some((pool, index)) => self.join_pool(pool, index, node),
            None => self.apply_node(Arc::new(node)),
        }
    }

    fn join_pool(&mut self, pool: usize, index: u32, node: Node) -> Result<NodeId, Error> {
        if self.nodes.find(&node.name).is_some() {
            return Err(Error::new(format!(
                "at {}, a node group needs the name {}, which another node has",
                self.now, node.name
            )));
        }
        self.apply_node(Arc::new(node)).inspect(|&id| self.enrol(id, pool, index))
    }

    pub(super) fn resize_group(&mut self, group: usize, sizes: &[Option<u32>]) -> Result<(), Error> {
        let first = self.pools.partition_point(|pool| pool.group < group);
        let resize = |(pool, size): (usize, &Option<u32>)| {
            size.map_or(Ok(()), |size| self.resize_pool(pool, size, Removal::Event))
        };
        (first..).zip(sizes).try_for_each(resize)
    }

    /// A pool that shrinks loses its highest indexes.
    fn resize_pool(&mut self, pool: usize, size: u32, removal: Removal) -> Result<(), Error> {
        while self.pools[pool].nodes.len() < size as usize {
            self.grow_pool(pool)?;
        }
        let surplus: Vec<NodeId> = self.pools[pool].nodes.values().skip(size as usize).copied().collect();
        surplus.into_iter().rev().for_each(|node| self.remove_node(node, removal));
        Ok(())
    }
}
