//! An outage stops nodes at once. The control plane notices later, and taints them unreachable.
//!
//! Follows Kubernetes' `pkg/controller/nodelifecycle/node_lifecycle_controller.go` and
//! `pkg/controller/podgc/gc_controller.go`.

use std::collections::BTreeSet;

use super::pod::PodState;
use super::timers::{PodStep, Timer};
use super::{Store, Writer};
use crate::model::{Name, NodePick, OUT_OF_SERVICE_TAINT, Time, UNREACHABLE_TAINT};
use crate::scheduler::ids::{NodeId, PodId, grown};

/// kube-controller-manager's `--node-monitor-grace-period`.
const TIME_TO_NOTICE: Time = Time::from_seconds(50);
/// The inverse of its `--node-eviction-rate`, which holds for each zone.
const REAL_EVICTION_INTERVAL: Time = Time::from_seconds(10);
/// How often the pod garbage collector runs.
const COLLECTION_INTERVAL: Time = Time::from_seconds(20);
/// Leaving that interval out is mentioned once it makes this much difference.
const NOTABLE_DELAY: Time = Time::from_seconds(60);

#[derive(Debug, Clone)]
pub struct Outage {
    /// While it lasts, a node that is added to this zone is down too.
    zone: Option<Name>,
    nodes: BTreeSet<NodeId>,
    /// The nodes that it stopped, and that have been down ever since, be it through another outage.
    unnoticed: BTreeSet<NodeId>,
    is_noticed: bool,
    eviction_interval: Option<Time>,
}

impl Outage {
    pub fn awaits_notice(&self) -> bool {
        self.zone.is_some() || !self.unnoticed.is_empty()
    }
}

impl Store {
    pub fn zone_is_down(&self, zone: &Name) -> bool {
        self.outages.iter().any(|outage| outage.zone.as_ref() == Some(zone))
    }

    fn is_out_of_service(&self, node: NodeId) -> bool {
        self.nodes[node].evicts_from.is_some() && self.node_spec(node).has_taint(OUT_OF_SERVICE_TAINT)
    }

    /// For a deleted pod that cannot shut down, as its node is down.
    pub(super) fn strand(&mut self, pod: PodId) {
        if !self.quotas.are_none() {
            self.set_pod_timer(pod, self.rules(self.pods[pod].class).termination_grace, PodStep::Overdue);
        }
        self.plan_force_deletion(self.pods[pod].node);
    }

    pub(super) fn plan_force_deletion(&mut self, node: NodeId) {
        if self.nodes[node].force_deletes_at.is_none() && self.is_out_of_service(node) {
            let at = (self.now + Time(1)).rounded_up(COLLECTION_INTERVAL);
            self.nodes[node].force_deletes_at = Some(at);
            self.set_timer(at - self.now, Timer::ForceDeletion(node));
        }
    }

    pub(super) fn leave_outages(&mut self, node: NodeId) {
        if !self.nodes[node].is_up() {
            for outage in &mut self.outages {
                outage.nodes.remove(&node);
                outage.unnoticed.remove(&node);
            }
        }
    }
}

impl Writer<'_> {
    pub(super) fn begin_outage(&mut self, pick: &NodePick, duration: Option<Time>, eviction_interval: Option<Time>) {
        let zone = if let NodePick::Zone(zone) = pick { Some(zone.clone()) } else { None };
        let index = self.add_outage(zone, &self.pick_nodes(pick));
        self.outages[index].eviction_interval = eviction_interval;
        // In this order, so that a node that is back just in time is never tainted.
        self.set_timer(duration.unwrap_or(Time::NEVER), Timer::Recovery(index as u32));
        self.set_timer(TIME_TO_NOTICE, Timer::Unreachable(index as u32));
    }

    fn add_outage(&mut self, zone: Option<Name>, nodes: &[NodeId]) -> usize {
        let index = self.outages.len();
        self.outages.push(Outage {
            zone,
            nodes: BTreeSet::new(),
            unnoticed: BTreeSet::new(),
            is_noticed: false,
            eviction_interval: None,
        });
        nodes.iter().for_each(|&node| self.take_down(index, node));
        index
    }

    /// For a Node that has just been applied. One that a dump shows as silent is down until it is applied otherwise.
    pub(super) fn follow_report(&mut self, node: NodeId) {
        match (self.node_spec(node).is_silent && !self.is_snapshot, self.nodes[node].reported_outage) {
            (true, None) => {
                let outage = self.add_outage(None, &[node]);
                self.nodes[node].reported_outage = Some(outage);
                self.mark_unreachable(outage);
            }
            (false, Some(outage)) => {
                self.nodes[node].reported_outage = None;
                self.recover(outage);
            }
            _ => {}
        }
    }

    /// For a node that has just been added.
    pub(super) fn join_outages(&mut self, node: NodeId) {
        for index in 0..self.outages.len() {
            if self.outages[index].zone.is_some() && self.outages[index].zone.as_ref() == self.node_spec(node).zone() {
                self.take_down(index, node);
                if self.outages[index].is_noticed {
                    self.notice(node, Time::ZERO);
                }
            }
        }
    }

    fn take_down(&mut self, outage: usize, node: NodeId) {
        self.outages[outage].nodes.insert(node);
        let store = &mut *self.store;
        let entry = &mut store.nodes[node];
        entry.outages += 1;
        if entry.outages > 1 {
            return;
        }
        store.outages[outage].unnoticed.insert(node);
        let is_virtual = entry.elastic_zone.is_some();
        store.census.capacity_mut(entry.zone).nodes_down += u32::from(!is_virtual);
        self.log("node-down", Some(node), || None);
        for pod in self.pods_on(node) {
            match self.pods[pod].state {
                PodState::Running => self.stop_pod(pod),
                PodState::Starting if is_virtual => self.pods[pod].instance.doom(),
                state @ (PodState::Starting | PodState::Terminating) => {
                    self.cancel_timers(pod);
                    self.release_instance(pod);
                    if state == PodState::Terminating {
                        self.strand(pod);
                    }
                }
                _ => {}
            }
        }
        self.changes.raise_version();
    }

    pub(super) fn force_delete_pods(&mut self, node: NodeId) {
        self.nodes[node].force_deletes_at = None;
        for pod in self.pods_on(node) {
            if self.pods[pod].state == PodState::Terminating && self.is_out_of_service(node) {
                self.remove_pod(pod);
            }
        }
    }

    pub(super) fn stop_pod(&mut self, pod: PodId) {
        self.cancel_timers(pod);
        self.set_state(pod, PodState::Stopped);
        self.lose_instance(pod);
        self.log_pod("stopped", pod, None);
    }

    pub(super) fn mark_unreachable(&mut self, outage: usize) {
        self.outages[outage].is_noticed = true;
        let (interval, mut nodes_by_zone) = (self.outages[outage].eviction_interval, Vec::<u64>::new());
        for node in std::mem::take(&mut self.outages[outage].unnoticed) {
            let earlier = grown(&mut nodes_by_zone, self.nodes[node].zone.index());
            self.notice(node, interval.unwrap_or_default().times(*earlier));
            *earlier += 1;
        }
        let most = nodes_by_zone.into_iter().max().unwrap_or(0);
        let delay = REAL_EVICTION_INTERVAL.times(most.saturating_sub(1));
        if interval.is_none() && delay >= NOTABLE_DELAY {
            self.note(format!(
                "an outage marks all its nodes for eviction at once here. Kubernetes marks one in a zone every \
                 {REAL_EVICTION_INTERVAL}, so the last of {most} would lose its pods {delay} later: give the outage \
                 `evictionInterval: {REAL_EVICTION_INTERVAL}` to count that"
            ));
        }
    }

    /// The `NoExecute` taint follows the other after `delay`.
    fn notice(&mut self, node: NodeId, delay: Time) {
        self.nodes[node].evicts_from = Some(self.now + delay);
        if delay > Time::ZERO {
            self.set_timer(delay, Timer::EvictionsBegin(node));
        }
        self.pods_on(node).into_iter().for_each(|pod| self.set_ready(pod, false));
        self.change_node(node, |_| {});
    }

    pub(super) fn recover(&mut self, outage: usize) {
        self.note_progress();
        let outage = &mut self.outages[outage];
        outage.zone = None;
        for node in std::mem::take(&mut outage.nodes) {
            if self.nodes[node].outages == 1 {
                self.leave_outages(node);
                self.bring_up(node);
            } else {
                self.nodes[node].outages -= 1;
            }
        }
        self.changes.raise_version();
    }

    /// Its pods start again from the beginning.
    fn bring_up(&mut self, node: NodeId) {
        let store = &mut *self.store;
        let entry = &mut store.nodes[node];
        entry.outages = 0;
        let is_virtual = entry.elastic_zone.is_some();
        store.census.capacity_mut(entry.zone).nodes_down -= u32::from(!is_virtual);
        if entry.evicts_from.take().is_some() {
            self.change_node(node, |node| node.taints.retain(|taint| &*taint.key != UNREACHABLE_TAINT));
        }
        self.log("node-up", Some(node), || None);
        for pod in self.pods_on(node) {
            match self.pods[pod].state {
                PodState::Stopped => {
                    self.set_ready(pod, false);
                    self.set_state(pod, PodState::Starting);
                    self.start(pod);
                }
                // On a virtual node, its attempts have gone on all along.
                PodState::Starting if !is_virtual => self.start(pod),
                PodState::Terminating => self.shut_down(pod, false),
                _ => {}
            }
        }
    }
}
