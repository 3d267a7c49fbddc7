//! Checks a run as it goes, against the naive scheduler and against recounts. Nothing here uses a cache.

use std::collections::{BTreeMap, BTreeSet};

use super::Store;
use super::pod::{Pod, PodState, QueueOrder};
use super::routing::Route;
use super::timers::{Alarm, Timer};
use crate::model::{Device, Size, SpreadMode, Time, WorkloadKind};
use crate::scheduler::Probe;
use crate::scheduler::ids::{NodeId, PodId};
use crate::scheduler::naive::Naive;

#[derive(Debug, Clone, Default)]
pub struct Audit {
    last_instant: Time,
    /// For each waiting pod: how long it has been gated, and whether it was after the last instant.
    gated: BTreeMap<QueueOrder, (Time, bool)>,
}

pub struct Expected {
    node: Option<NodeId>,
    next_start: usize,
}

impl Store {
    pub fn begin_audit(&mut self) {
        self.audit = Some(Box::default());
    }

    fn naive(&self, probe: Probe) -> Naive<'_> {
        let is_gateless = self.scenario.spread == SpreadMode::Strict && !self.is_strict;
        let mode = if is_gateless { SpreadMode::Lenient } else { self.scenario.spread };
        Naive::new(&self.scheduler.cluster, &self.scenario.profiles[0], mode, probe)
    }

    /// Those that the scheduler places, in their order.
    fn waiting_probes(&mut self) -> Vec<Probe> {
        self.scheduler.cluster.arrange();
        let mut pods: Vec<PodId> = self.pods.ids().filter(|&id| self.pods[id].state == PodState::Waiting).collect();
        assert_eq!(pods.len(), self.queue.waiting);
        pods.sort_by_key(|&id| self.pods[id].order);
        pods.retain(|&id| self.pods[id].pinned().is_some() || self.route(self.pods[id].class) == Route::Scheduler);
        pods.into_iter().map(|id| self.pods[id].probe(id)).collect()
    }

    fn assert_none_fits(&self, probes: impl Iterator<Item = Probe>) {
        let mut seen = BTreeSet::new();
        for probe in probes
            .filter(|probe| seen.insert((probe.class, probe.shape, probe.pinned, probe.nominated.map(|_| probe.pod))))
        {
            assert!(
                !self.naive(probe).fits_somewhere(),
                "at {}, {} was passed over",
                self.now,
                self.full_name(probe.pod)
            );
        }
    }

    pub(super) fn audit_before_choice(&mut self, probe: Probe) -> Option<Expected> {
        self.audit.as_ref()?;
        let waiting = self.waiting_probes();
        let (best, next_start) = self.naive(probe).best(self.scheduler.next_start());
        if !best.is_empty() {
            self.assert_none_fits(
                waiting.into_iter().filter(|other| self.pods[other.pod].order < self.pods[probe.pod].order),
            );
        }
        let index = self.ties.clone().lend(|mut ties| ties.settle(best.len(), || best.iter().copied()));
        Some(Expected { node: best.get(index).copied(), next_start })
    }

    pub(super) fn audit_choice(&self, expected: Option<Expected>, chosen: Option<NodeId>) {
        if let Some(expected) = expected {
            assert_eq!((chosen, self.scheduler.next_start()), (expected.node, expected.next_start), "at {}", self.now);
        }
    }

    pub(super) fn audit_instant(&mut self) {
        let Some(mut audit) = self.audit.take() else { return };
        let waiting = self.waiting_probes();
        let is_idle = self.now >= self.scheduler_busy_until;
        let mut verdicts = BTreeMap::new();
        let mut gated = BTreeMap::new();
        for &probe in &waiting {
            let key = (probe.class, probe.shape, probe.pinned, probe.nominated.map(|_| probe.pod));
            let is_gated = *verdicts.entry(key).or_insert_with(|| self.audit_waiting_pod(probe, is_idle));
            let pod = &self.pods[probe.pod];
            let (before, was_gated) = audit.gated.get(&pod.order).copied().unwrap_or_default();
            let total = before + if was_gated { self.now - audit.last_instant } else { Time::ZERO };
            let clock = pod.gated_micros.wrapping_add(self.queue.subqueues[pod.subqueue].gate.micros(self.now));
            assert_eq!(Time(clock as u64), total, "at {}, the gated time of {}", self.now, self.full_name(probe.pod));
            gated.insert(pod.order, (total, is_gated));
        }
        (audit.gated, audit.last_instant) = (gated, self.now);
        self.audit_nodes();
        self.audit_workloads();
        self.audit = Some(audit);
    }

    /// Says whether it is gated.
    fn audit_waiting_pod(&mut self, probe: Probe, is_idle: bool) -> bool {
        let (message, naive) = (self.scheduler.attempt(probe).message(), self.naive(probe));
        let name = self.full_name(probe.pod);
        assert_eq!(message, (!naive.fits_somewhere()).then(|| naive.message()), "at {}, for {name}", self.now);
        let is_gated = naive.is_gated();
        if is_idle {
            assert!(message.is_some(), "at {}, {name} fits but was not woken", self.now);
            let overlooked = !is_gated && probe.nominated.is_none() && naive.could_preempt_for_cpu();
            // kube-scheduler takes a terminating victim out of counts that it was never in, which the naive one doesn't.
            let has_terminating = self.pods.ids().any(|id| self.pods[id].state == PodState::Terminating);
            assert!(!overlooked || has_terminating, "at {}, {name} could preempt", self.now);
        }
        is_gated
    }

    fn audit_nodes(&self) {
        let cluster = &self.scheduler.cluster;
        let mut holders = 0;
        for (id, node) in cluster.nodes.existing() {
            let pods = self.pods_on(id);
            holders += pods.len();
            assert!(pods.iter().all(|&pod| self.pods[pod].node == id && self.pods[pod].state != PodState::Gone));
            let requested =
                pods.iter().map(|&pod| cluster.shape(self.pods[pod].shape).size()).fold(Size::default(), Size::plus);
            assert_eq!((node.load.size, node.load.pods), (requested, pods.len() as i64));
            assert!(
                requested.fits_in(node.allocatable) && node.load.pods <= node.pod_slots,
                "{} is over-committed",
                node.spec.name
            );
            let users = pods.iter().filter(|&&pod| !node.is_virtual && !self.pods[pod].stays_on_node()).count();
            assert_eq!(self.nodes[id].users as usize, users);
            for (resource, Device { size, .. }) in self.scenario.devices.iter().enumerate() {
                let held = || node.residents.iter().flat_map(|&pod| cluster.held_by(&cluster.residents[pod]));
                for (device, free) in node.free_by_device(&node.load, resource, *size).enumerate() {
                    let parts = held().filter(|part| (part.resource, part.device) == (resource, device));
                    assert_eq!(
                        free + parts.map(|part| part.amount).sum::<i64>(),
                        *size,
                        "a device of {}",
                        node.spec.name
                    );
                }
            }
            let is_down = self.nodes[id].outages > 0;
            assert!(
                !is_down || pods.iter().all(|&pod| self.pods[pod].state != PodState::Running),
                "a pod runs on a dead node"
            );
            assert!(
                is_down || pods.iter().all(|&pod| self.pods[pod].state != PodState::Stopped),
                "a pod stays stopped"
            );
        }
        let holding = self.pods.ids().filter(|&id| self.pods[id].holds_room && self.pods[id].state != PodState::Gone);
        assert_eq!((holding.count(), cluster.residents.in_use()), (holders, holders));
    }

    fn audit_workloads(&self) {
        for (id, workload) in self.workloads() {
            let revisions = || workload.revisions.iter().map(|&revision| &self.revisions[revision]);
            let pods = || revisions().flat_map(|revision| &revision.pods).map(|&pod| &self.pods[pod]);
            assert!(pods().all(|pod| pod.is_active()));
            let running: u32 = self.census.pods_by_zone(id).iter().map(|pods| pods.running).sum();
            assert_eq!(running as usize, pods().filter(|pod| pod.state == PodState::Running).count(), "{workload}");
            assert_eq!(self.census.serving(id) as usize, pods().filter(|pod| pod.is_serving()).count(), "{workload}");
            for revision in revisions() {
                let count = |is_it: fn(&Pod) -> bool| {
                    revision.pods.iter().filter(|&&pod| is_it(&self.pods[pod])).count() as u32
                };
                let counted = [Pod::has_run, Pod::is_ready, Pod::is_serving].map(count);
                assert_eq!([revision.started, revision.ready, revision.serving], counted, "{workload}");
            }
            let available: u32 = revisions().map(|revision| revision.available).sum();
            assert_eq!(available as usize, pods().filter(|pod| pod.available).count(), "{workload}");
            if let (Some(wanted), true) = (workload.wanted(), workload.kind == Some(WorkloadKind::Deployment)) {
                assert!(
                    revisions().all(|revision| revision.pods.len() == revision.replicas as usize)
                        || workload.refusal.is_some()
                        || self.timers.iter().any(|(_, alarm)| alarm == Alarm::Store(Timer::PauseEnds(id))),
                    "{workload}"
                );
                assert!(pods().count() as u32 <= 2 * wanted + 2, "{workload} has surged too far");
            }
        }
    }
}
