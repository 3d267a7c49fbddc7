//! Pods are created, bound and deleted, and every count that holds them is kept up to date.

use super::pod::{Ending, Extras, Pod, PodHandle, PodState, QueueOrder, RevisionId};
use super::{PodEvent, Store, Writer};
use crate::model::{Admission, Error, Name, RunLimits, Time, TracedPod};
use crate::scheduler::cluster::devices::Held;
use crate::scheduler::cluster::sets::Stage;
use crate::scheduler::cluster::swap_out;
use crate::scheduler::ids::{ClassId, NodeId, PodId, ShapeId};
use crate::sim::records::Cause;

/// At this many, room is made for all that the default limit allows. Doubling up to there would ask for twice as much.
pub const MANY_PODS: usize = 1 << 21;

/// A pod of a revision's template, and how it differs from that.
#[derive(Debug, Clone, Copy)]
pub struct NewPod<'a> {
    pub revision: RevisionId,
    /// Of a StatefulSet's pod. Others are numbered as they come.
    pub ordinal: Option<u32>,
    /// Of an Indexed Job's pod.
    pub index: Option<u32>,
    /// The only node that a DaemonSet's pod may take.
    pub pinned: Option<NodeId>,
    /// A row of a trace.
    pub traced: Option<&'a TracedPod>,
    /// From Running to Succeeded.
    pub lifetime: Option<Time>,
}

impl NewPod<'_> {
    pub fn of(revision: RevisionId) -> Self {
        NewPod { revision, ordinal: None, index: None, pinned: None, traced: None, lifetime: None }
    }
}

impl Store {
    pub fn pod(&self, id: PodId) -> &Pod {
        &self.pods[id]
    }

    /// Terminating ones too.
    pub fn pod_ids(&self) -> impl Iterator<Item = PodId> {
        self.pods.ids().filter(|&id| self.pods[id].state != PodState::Gone)
    }

    /// Until when its `do-not-disrupt` holds Karpenter off. `None` if it does not, or no longer.
    pub fn undisrupted_until(&self, id: PodId) -> Option<Time> {
        let (pod, span) = (&self.pods[id], self.rules(self.pods[id].class).undisrupted_for);
        let left = if span == Time::NEVER { span } else { span - pod.started_ago() - (self.now - pod.scheduled) };
        (left > Time::ZERO && pod.is_active()).then(|| self.now + left)
    }

    pub fn pods_submitted(&self) -> u64 {
        self.pods_submitted
    }

    pub fn handle(&self, id: PodId) -> PodHandle {
        PodHandle { id, uid: self.pods[id].uid() }
    }

    /// `None` once the pod is finished or deleted.
    pub fn active_pod(&self, handle: PodHandle) -> Option<&Pod> {
        Some(&self.pods[handle.id]).filter(|pod| pod.uid() == handle.uid && pod.is_active())
    }

    #[cold]
    pub(super) fn reserve_pods(&mut self, in_all: usize) {
        self.pods.reserve(in_all);
        self.scheduler.cluster.residents.reserve(in_all);
    }

    fn has_room_for(&self, id: PodId, node: NodeId) -> bool {
        let (nodes, shape) = (&self.cluster().nodes, self.cluster().shape(self.pods[id].shape));
        let (node, names) = (&nodes.states[node], &nodes.resource_names);
        node.load.pods < node.pod_slots
            && node.load.size.plus(shape.size()).fits_in(node.allocatable)
            && shape.others.iter().all(|&(at, amount)| amount <= node.room_for_other(&node.load, at, names))
    }

    /// Takes room on the node, and on the `picked` devices if there are any.
    #[inline]
    pub(super) fn put_on_node(&mut self, id: PodId, node: NodeId, picked: &[Held]) {
        let (pod, cluster) = (&mut self.pods[id], &mut self.scheduler.cluster);
        debug_assert!(!pod.holds_room && cluster.nodes.states[node].exists);
        // Read together, so that their two cache misses overlap.
        let (is_virtual, zone) = (cluster.nodes.states[node].is_virtual, self.nodes[node].zone);
        let stage = if is_virtual { Stage::NotTerminating } else { Stage::Created };
        let started = (self.now.0 as i64).wrapping_sub(pod.started_ago().0 as i64);
        (pod.node, pod.state, pod.holds_room) = (node, PodState::Assumed, true);
        let devices = cluster.holding_for(pod.shape, node, picked);
        pod.resident = cluster.bind(pod.probe(id).nominee(), node, stage, started, devices);
        if !is_virtual {
            self.census.add_requests(zone, cluster.shape(pod.shape), true);
            self.census.count_user(&mut self.nodes[node].users, pod, true);
        }
        self.changes.raise_version();
    }

    #[inline]
    pub(super) fn set_state(&mut self, id: PodId, state: PodState) {
        let pod = &mut self.pods[id];
        debug_assert!(pod.is_active(), "a pod that has ended went on to {state:?}");
        let old = std::mem::replace(&mut pod.state, state);
        if let Some(revision) = pod.revision {
            let workload = self.revisions[revision].workload;
            self.census.move_pod(workload, pod.zone, old, state);
            if pod.is_ready() && (old == PodState::Running) != (state == PodState::Running) {
                self.count_serving(revision, state == PodState::Running);
            }
            self.pod_changed(id, PodEvent::Progressed);
        }
    }

    /// Gives an active pod other labels, rules or requests of the same priority. It keeps its node, or its place in
    /// the queue. Only a pod that waits can change its requests.
    pub(super) fn amend_pod(&mut self, id: PodId, class: ClassId, shape: ShapeId) {
        let (is_waiting, workload) = (self.pods[id].state == PodState::Waiting, self.owner(id));
        debug_assert!(self.pods[id].is_active() && (is_waiting || self.pods[id].shape == shape));
        if is_waiting {
            self.dequeue(id);
        }
        self.charge_pod(id, -1);
        for (class, up) in [(self.pods[id].class, false), (class, true)] {
            self.count_for_budgets(class, workload, if up { 1 } else { -1 });
            if self.pods[id].is_ready() {
                self.count_healthy(class, up);
            }
        }
        let (pod, cluster) = (&mut self.pods[id], &mut self.scheduler.cluster);
        (pod.class, pod.shape) = (class, shape);
        if pod.holds_room {
            pod.resident = cluster.reclass(pod.resident, class);
        }
        self.charge_pod(id, 1);
        if is_waiting {
            self.enqueue(id);
        }
        self.changes.raise_version();
    }
}

impl Writer<'_> {
    /// Says whether it was made.
    #[inline]
    pub(super) fn create_pod(&mut self, new: NewPod<'_>) -> Result<bool, Error> {
        let workload = self.revisions[new.revision].workload;
        if self.pauses_spin(workload) {
            return Ok(false);
        }
        let of_claims = new.ordinal.and_then(|ordinal| self.create_own_claims(workload, ordinal));
        let mut probe = self.probe_of(new.revision, new.ordinal);
        let shape = new.traced.map_or(probe.shape, |row| self.scheduler.cluster.shape_of(&row.requests));
        if let Some(rules) = new.traced.and_then(|row| row.rules.as_ref()).map(|rules| self.with_profile(rules)) {
            let class = self.class_for(rules, None);
            probe.class = self.class_with_claims(class, &[]);
        }
        let of_template =
            Admission::at(&self.revisions[new.revision].admission, self.now).and_then(|stage| stage.refusal.clone());
        let may_change = of_claims.is_some() || self.revisions[new.revision].admission.is_some();
        if let Some(reason) = of_claims.or(of_template).or_else(|| self.quota_refusal(probe.class, shape)) {
            self.refuse(format!("pods of {}", self.workloads[workload]), Some(workload), reason);
            self.wait_for_admission(workload, probe.class, shape, may_change);
            return Ok(false);
        }
        if self.now == Time::ZERO
            && let Some(message) = self.workloads[workload].reported_refusal.take()
        {
            let cause = "the cluster refused to make pods that are made here, for a cause that is not in the input";
            let subject = format!("{} ({message})", self.workloads[workload]);
            self.findings.warn("refused-in-cluster", cause, subject);
        }
        let revision = &mut self.revisions[new.revision];
        let number = new.ordinal.unwrap_or_else(|| revision.take_number());
        let mut pod = Pod { revision: Some(new.revision), number, ..Pod::new(probe.class, shape) };
        if new.pinned.is_some() || new.index.is_some() || revision.fault.is_some() {
            let (pinned, index, fault) = (new.pinned, new.index, revision.fault.clone());
            *pod.extras_mut() = Extras { pinned, index, stays_on_node: pinned.is_some(), fault, ..Extras::default() };
        }
        if let Some(name) = new.traced.and_then(|row| row.name.clone()) {
            pod.extras_mut().traced_name = Some(name);
        }
        self.draw_lifetime(&mut pod);
        pod.lifetime = new.lifetime.unwrap_or(pod.lifetime);
        let id = self.insert_pod(pod)?;
        match self.rules(probe.class).node_name.clone() {
            None => {
                self.enqueue(id);
                self.watch_claims(id);
            }
            Some(name) => self.bind_by_name(id, &name),
        }
        Ok(true)
    }

    /// Makes the pod exist, on no node and in no queue yet.
    #[inline]
    pub(super) fn insert_pod(&mut self, mut pod: Pod) -> Result<PodId, Error> {
        self.allow_another_pod()?;
        self.count_work()?;
        let store = &mut *self.store;
        if store.pods.peak() == MANY_PODS {
            store.reserve_pods(store.scenario.limits.live_pods.min(RunLimits::default().live_pods) as usize);
        }
        pod.order = QueueOrder::new(store.scheduler.cluster.classes[pod.class].priority, store.pods_submitted as u32);
        pod.submitted = store.now;
        pod.generation = store.pods.next_reused().map_or(0, |old| old.generation);
        pod.index_in_revision = pod.revision.map_or(0, |revision| store.revisions[revision].pods.len() as u32);
        let (class, revision, pinned) = (pod.class, pod.revision, pod.pinned());
        let id = store.pods.insert(pod);
        revision.into_iter().for_each(|revision| store.revisions[revision].pods.push(id));
        pinned.into_iter().for_each(|node| store.nodes[node].pinned_pods.push(id));
        store.count_for_budgets(class, store.owner(id), 1);
        store.charge_pod(id, 1);
        store.pods_submitted += 1;
        store.pod_changed(id, PodEvent::Created);
        self.log_pod("submitted", id, None);
        Ok(id)
    }

    /// No filter is run on a pod that names its node.
    pub(super) fn bind_by_name(&mut self, id: PodId, name: &Name) {
        let store = &mut *self.store;
        if let Some(node) = store.nodes.find(name) {
            if !store.is_snapshot && !store.has_room_for(id, node) {
                let cause = "pods that name their node overfill it. They run here, where a kubelet would fail them";
                store.findings.warn("node-overfilled", cause, format!("{} on {name}", store.subject(id)));
            }
            store.put_on_node(id, node, &[]);
            return self.finish_binding(id);
        }
        store.pods[id].state = PodState::NodeMissing;
        if store.nodes.awaited.is_empty() {
            store.warn("missing-node", format!(
                "pod {} names the node {name}, which does not exist. It, and any other such pod, stays Pending until its \
                 node is added. If these pods were dumped from a cluster, give its nodes too",
                store.full_name(id)
            ));
        }
        let handle = store.handle(id);
        store.nodes.awaited.entry(name.clone()).or_default().push(handle);
    }

    /// From here on the pod counts as scheduled.
    #[inline]
    pub(super) fn mark_bound(&mut self, id: PodId) {
        let store = &mut *self.store;
        let pod = &mut store.pods[id];
        debug_assert_eq!(pod.state, PodState::Assumed);
        (pod.scheduled, pod.zone) = (store.now, store.nodes[pod.node].zone);
        store.set_state(id, PodState::Starting);
        store.bind_claims(id);
        store.note_pod_event(id);
        self.log_pod("scheduled", id, None);
    }

    #[inline]
    pub(super) fn finish_binding(&mut self, id: PodId) {
        self.mark_bound(id);
        if !self.is_snapshot {
            self.check_against_report(id);
            self.start(id);
            self.enforce_taints_on(id);
        }
    }

    /// For a pod that has nothing to shut down.
    pub(super) fn end_pod(&mut self, id: PodId, ending: Ending) {
        self.deactivate(id, ending);
        self.remove_pod(id);
    }

    /// The pod holds its resources until it has shut down. On a node that is down, it cannot.
    pub(super) fn delete_pod(&mut self, id: PodId, cause: Cause) {
        let pod @ &Pod { resident, .. } = &self.pods[id];
        if !pod.is_active() {
            return;
        }
        if !pod.is_bound() {
            return self.end_pod(id, Ending::Deleted(cause));
        }
        self.deactivate(id, Ending::Deleted(cause));
        self.scheduler.cluster.set_stage(resident, Stage::OnNode);
        if !self.is_snapshot {
            self.shut_down(id, cause == Cause::Rollout);
        }
    }

    /// Writes the pod's record, and takes it out of every count of active pods.
    fn deactivate(&mut self, id: PodId, ending: Ending) {
        if self.pods[id].state == PodState::Waiting {
            self.dequeue(id);
        }
        self.record_pod(id, Some(ending));
        let store = &mut *self.store;
        store.cancel_timers(id);
        store.set_ready(id, false);
        store.set_state(id, PodState::Terminating);
        store.forget_name(id);
        store.note_pod_event(id);
        if let Some(node) = store.pods[id].pinned() {
            store.nodes[node].pinned_pods.retain(|other| *other != id);
        }
        let Pod { class, revision, index_in_revision, .. } = store.pods[id];
        if let Some(revision) = revision.map(|revision| &mut store.revisions[revision]) {
            debug_assert_eq!(revision.pods[index_in_revision as usize], id);
            if let Some(moved) = swap_out(&mut revision.pods, index_in_revision) {
                store.pods[moved].index_in_revision = index_in_revision;
            }
            revision.terminating += 1;
            revision.started -= u32::from(store.pods[id].has_run());
            debug_assert!(revision.available as usize <= revision.pods.len());
        }
        store.count_for_budgets(class, store.owner(id), -1);
        if let Some(revision) = revision.filter(|_| !matches!(ending, Ending::Deleted(_))) {
            store.keep_finished_pod(revision, class, store.pods[id].shape);
        }
        store.note_ending(id, ending);
        store.pod_changed(id, PodEvent::Ended(ending));
    }

    pub(super) fn remove_pod(&mut self, id: PodId) {
        let store = &mut *self.store;
        let Pod { state, holds_room, node, resident, shape, revision, .. } = store.pods[id];
        debug_assert_eq!(state, PodState::Terminating);
        if holds_room {
            store.release_instance(id);
            let cluster = &mut store.scheduler.cluster;
            cluster.unbind(resident);
            if !cluster.nodes.states[node].is_virtual {
                store.census.add_requests(store.nodes[node].zone, cluster.shape(shape), false);
                store.census.count_user(&mut store.nodes[node].users, &store.pods[id], false);
            }
            if store.nodes[node].is_to_be_removed {
                store.changes.emptying_nodes.push(node);
            }
        }
        if let Some(revision) = revision {
            store.revisions[revision].terminating -= 1;
        }
        store.cancel_timers(id);
        store.charge_pod(id, -1);
        store.pods[id].state = PodState::Gone;
        store.pod_changed(id, PodEvent::Gone);
        store.pods.release(id);
        self.log_pod("gone", id, None);
    }
}
