//! The machines behind ordinary nodes: what they cost, when they were ordered, and whether the cloud has more.

use std::sync::Arc;

use super::timers::Timer;
use super::{Store, Writer};
use crate::model::{NODE_POOL_LABEL, Node, Offering, OfferingPick, Scenario, Time};
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::sim::records::{MachineRecord, Removal};

#[derive(Debug, Clone, Default)]
struct Machine {
    offering: Offering,
    ordered: Option<Time>,
    ready: Time,
}

#[derive(Debug, Clone)]
pub struct Machines {
    by_node: Arc<Vec<Machine>>,
    /// Each with its end.
    sold_out: Vec<(OfferingPick, Time)>,
    /// For each of the cloud's `stock`: the nodes that exist or are on order.
    held: Vec<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    /// It is sold out, its stock is used up, or its zone is down.
    None,
    Limited,
    Plenty,
}

impl Machines {
    pub fn new(scenario: &Scenario) -> Machines {
        Machines { by_node: Arc::default(), sold_out: Vec::new(), held: vec![0; scenario.cloud.stock.len()] }
    }
}

impl Store {
    pub fn supply(&self, offering: &Offering) -> Supply {
        let stock = self.scenario.cloud.stock.iter().zip(&self.machines.held);
        let left =
            stock.filter(|((own, _), _)| own.matches(offering)).map(|((_, most), held)| most.saturating_sub(*held));
        let is_gone = self.machines.sold_out.iter().any(|(own, until)| *until > self.now && own.matches(offering))
            || offering.zone.as_ref().is_some_and(|zone| self.zone_is_down(zone));
        match left.min() {
            left if is_gone || left == Some(0) => Supply::None,
            Some(_) => Supply::Limited,
            None => Supply::Plenty,
        }
    }

    /// What the node was bought as.
    pub fn offering(&self, node: NodeId) -> &Offering {
        &self.machines.by_node[node.index()].offering
    }

    pub(super) fn hold(&mut self, offering: &Offering, change: i32) {
        let stock = self.scenario.cloud.stock.iter().zip(&mut self.machines.held);
        stock
            .filter(|((own, _), _)| own.matches(offering))
            .for_each(|(_, held)| *held = held.saturating_add_signed(change));
    }

    pub(super) fn reserve_machine(&mut self, offering: &Offering) -> bool {
        let is_there = self.supply(offering) != Supply::None;
        self.hold(offering, is_there.into());
        is_there
    }

    pub(super) fn release(&mut self, offering: &Offering) {
        self.hold(offering, -1);
    }

    pub(super) fn sell_out(&mut self, offerings: &OfferingPick, duration: Option<Time>) {
        let duration = duration.unwrap_or(Time::NEVER);
        self.machines.sold_out.push((offerings.clone(), self.now + duration));
        self.set_timer(duration, Timer::Restock);
    }

    pub(super) fn restock(&mut self) {
        self.machines.sold_out.retain(|(_, until)| *until > self.now);
        self.changes.raise_version();
        self.note_progress();
    }

    pub(super) fn priced(&self, mut node: Arc<Node>) -> Arc<Node> {
        if node.hourly_cost.is_none()
            && let Some(price) = self.scenario.cloud.price_of(&node)
        {
            Arc::make_mut(&mut node).hourly_cost = Some(price);
        }
        node
    }

    pub(super) fn add_machine(&mut self, id: NodeId) {
        let node = self.node_spec(id);
        let machine = Machine { offering: Offering::of(node), ordered: None, ready: self.now };
        self.hold(&machine.offering, (!node.is_virtual).into());
        *grown(Arc::make_mut(&mut self.machines.by_node), id.index()) = machine;
    }

    pub(super) fn note_order(&mut self, id: NodeId, ordered: Time) {
        Arc::make_mut(&mut self.machines.by_node)[id.index()].ordered = Some(ordered);
        self.note_arrival(id, ordered);
    }

    #[inline]
    pub(super) fn note_pod_event(&mut self, id: PodId) {
        if self.foresight.has_node_pools && self.pods[id].holds_room && !self.pods[id].stays_on_node() {
            self.nodes[self.pods[id].node].last_pod_event = Some(self.now);
        }
    }

    /// A dump's pods came long before they were applied.
    pub(super) fn forget_pod_events(&mut self) {
        self.cluster().nodes.states.ids().for_each(|node| self.nodes[node].last_pod_event = None);
    }
}

impl Writer<'_> {
    /// While the node still has its pods.
    pub(super) fn remove_machine(&mut self, id: NodeId, removal: Removal) {
        if !self.node_spec(id).is_virtual {
            self.record_machine(id, Some(removal));
            let offering = self.offering(id).clone();
            self.release(&offering);
        }
    }

    /// Oldest first.
    pub fn record_remaining_machines(&mut self) {
        let ordinary = self.cluster().nodes.existing().filter(|(_, node)| !node.is_virtual);
        let mut nodes: Vec<_> = ordinary.map(|(id, _)| self.node_handle(id)).collect();
        nodes.sort_unstable();
        nodes.into_iter().for_each(|node| self.record_machine(node.id, None));
    }

    fn record_machine(&mut self, id: NodeId, removal: Option<Removal>) {
        let store = &*self.store;
        let (machine, state) = (&store.machines.by_node[id.index()], &store.cluster().nodes.states[id]);
        let group = store.nodes[id].member.map(|(pool, _)| &store.group_of(pool).name);
        self.observer.machine(&MachineRecord {
            node: &state.spec,
            group: group.or_else(|| state.spec.labels.get(NODE_POOL_LABEL)),
            ordered: machine.ordered,
            ready: machine.ready,
            removed: removal.map(|removal| (store.now, removal)),
            requested: state.load.size,
            pods: state.load.pods as u32,
        });
    }
}
