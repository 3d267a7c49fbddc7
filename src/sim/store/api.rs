//! All that an actor, or a scripted event, can do. It reads the store through the same handle, but can reach no `&mut Store`.

use std::ops::Deref;
use std::sync::Arc;

use super::budgets::Veto;
use super::routing::Route;
use super::storage::own_claims;
use super::{
    Alarm, DrainManner, DrainOrder, NewPod, NodeHandle, PoolOrder, RevisionId, Store, WhatIf, WorkloadChange,
    WorkloadId, Writer,
};
use crate::model::{
    Code, Error, Hpa, InstanceType, Name, Node, NodePick, Object, Offering, OfferingPick, Time, Workload, ZoneChange,
};
use crate::scheduler::Probe;
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::ids::{ClassId, MatcherId, NodeId, PodId};
use crate::sim::records::{Cause, Removal};

pub struct Api<'a> {
    writer: Writer<'a>,
    actor: Option<u8>,
}

impl Writer<'_> {
    /// `actor` is its place among the engine's.
    #[inline]
    pub fn api(&mut self, actor: usize) -> Api<'_> {
        debug_assert!(u8::try_from(actor).is_ok());
        Api { writer: self.reborrow(), actor: Some(actor as u8) }
    }

    /// For one who is no actor, and so sets no timer.
    pub fn client(&mut self) -> Api<'_> {
        Api { writer: self.reborrow(), actor: None }
    }
}

impl Deref for Api<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.writer
    }
}

/// Objects and pods.
impl Api<'_> {
    /// `kubectl apply`, of nodes and workloads too. An object takes the place of one of the same name.
    pub fn apply(&mut self, objects: &[Object]) -> Result<(), Error> {
        self.writer.apply(objects)
    }

    /// An active one.
    pub fn find_pod(&mut self, namespace: &Name, name: &Name) -> Option<PodId> {
        self.writer.find_pod(namespace, name)
    }

    /// Says whether it was made: admission may refuse it. If not, the workload is given again when that may have changed.
    #[inline]
    pub fn create_pod(&mut self, pod: NewPod<'_>) -> Result<bool, Error> {
        self.writer.create_pod(pod)
    }

    /// Whatever its budgets say. Does nothing to a pod that is deleted already.
    pub fn delete_pod(&mut self, pod: PodId, cause: Cause) {
        self.writer.delete_pod(pod, cause);
    }

    /// The eviction API.
    pub fn evict(&mut self, pod: PodId, cause: Cause) -> Result<(), Veto> {
        self.veto(pod).map_or(Ok(()), Err).map(|()| self.delete_pod(pod, cause))
    }
}

/// Workloads.
impl Api<'_> {
    pub fn scale(&mut self, workload: WorkloadId, replicas: u32) {
        self.writer.scale(workload, replicas);
    }

    /// Says what scales the workload, for its figures.
    pub fn report_hpa(&mut self, workload: WorkloadId, hpa: Option<Arc<Hpa>>) {
        if self.workloads[workload].hpa != hpa {
            self.writer.workloads[workload].hpa = hpa;
            self.writer.census.touch(workload);
        }
    }

    /// Starts a rollout of the same template.
    pub fn restart(&mut self, workload: WorkloadId) {
        self.writer.restart(workload);
    }

    /// With its pods.
    pub fn delete_workload(&mut self, workload: WorkloadId) {
        self.writer.delete_workload(workload);
    }

    /// The revision of the workload's present template, made if need be.
    pub fn current_revision(&mut self, workload: WorkloadId, spec: &Workload) -> RevisionId {
        self.writer.current_revision(workload, spec)
    }

    /// Sets a ReplicaSet's `spec.replicas`. Making and deleting its pods is for the caller.
    pub fn scale_revision(&mut self, revision: RevisionId, replicas: u32) {
        self.writer.revisions[revision].replicas = replicas;
    }

    /// Sets a DaemonSet's `status.desiredNumberScheduled`.
    pub fn report_desired(&mut self, workload: WorkloadId, pods: u32) {
        self.writer.report_desired(workload, pods);
    }

    /// Those of a StatefulSet's pod.
    pub fn delete_claims(&mut self, spec: &Workload, ordinal: u32) {
        own_claims(spec, ordinal).iter().for_each(|claim| self.writer.storage.delete_claim(&claim.key));
        self.writer.retry_refused(false);
    }

    /// Gives the pods of the scenario's stream a workload to be reported under.
    pub fn add_stream(&mut self, stream: usize, is_endless: bool) -> RevisionId {
        self.writer.add_stream(stream, is_endless)
    }
}

/// Jobs. Those of a CronJob are its revisions.
impl Api<'_> {
    /// `spare` is a deleted Job's revision, of which no pod is left.
    pub fn add_job(
        &mut self,
        cron_job: WorkloadId,
        spec: &Workload,
        name: &str,
        spare: Option<RevisionId>,
    ) -> RevisionId {
        self.writer.add_job(cron_job, spec, name, spare)
    }

    pub fn scale_job(&mut self, job: RevisionId, parallelism: u32) {
        self.writer.scale_job(job, parallelism);
    }

    /// With its pods.
    pub fn delete_job(&mut self, job: RevisionId, cause: Cause) {
        self.writer.delete_job(job, cause);
    }

    pub fn expire_finished_pods(&mut self, revision: RevisionId, at: Time) {
        self.writer.expire_finished_pods(revision, at);
    }
}

/// Nodes, and the cloud.
impl Api<'_> {
    /// Anything but its name.
    pub fn change_node(&mut self, node: NodeId, change: impl FnOnce(&mut Node)) {
        self.writer.change_node(node, change);
    }

    /// `sizes` is by zone, and `None` leaves one as it is.
    pub fn resize_group(&mut self, group: usize, sizes: &[Option<u32>]) -> Result<(), Error> {
        self.writer.resize_group(group, sizes)
    }

    /// `None` if the cloud has no such machine.
    pub fn order_for_pool(&mut self, pool: usize) -> Option<PoolOrder> {
        self.writer.order_for_pool(pool)
    }

    /// Says whether the node has come. None does in a zone that is down.
    pub fn end_pool_order(&mut self, order: &PoolOrder, comes: bool) -> Result<bool, Error> {
        self.writer.end_pool_order(order, comes)
    }

    /// One that is in no group. No other has its name.
    pub fn add_node(&mut self, node: Node, ordered: Time) -> Result<NodeId, Error> {
        self.writer.apply_node(node.into()).inspect(|&node| self.writer.note_order(node, ordered))
    }

    /// Cordons or taints the node now. It is then drained, and removed once it is empty.
    pub fn drain_and_remove(&mut self, node: NodeId, order: DrainOrder) {
        self.writer.drain_and_remove(node, order);
    }

    /// Undoes that, but for the evictions.
    pub fn call_off_removal(&mut self, node: NodeId, manner: DrainManner) {
        self.writer.call_off_removal(node, manner);
    }

    /// A new node like `old`, which may be gone. It joins `pool`, whose further nodes have its `instance_type` too.
    pub fn add_successor(
        &mut self,
        old: &Node,
        pool: Option<usize>,
        instance_type: Option<&Arc<InstanceType>>,
        ordered: Time,
    ) -> Result<(), Error> {
        self.writer.add_successor(old, pool, instance_type).map(|node| self.writer.note_order(node, ordered))
    }

    /// Its pods go with it, at once.
    pub fn remove_node(&mut self, node: NodeId, removal: Removal) {
        self.writer.remove_node(node, removal);
    }

    /// Holds one machine of the cloud's stock for an order, if there is one.
    pub fn reserve(&mut self, offering: &Offering) -> bool {
        self.writer.reserve_machine(offering)
    }

    /// For an order that the cloud has taken already, whatever is left of its stock.
    pub fn hold(&mut self, offering: &Offering) {
        self.writer.hold(offering, 1);
    }

    /// When that order arrives, or is given up.
    pub fn release(&mut self, offering: &Offering) {
        self.writer.release(offering);
    }

    /// With no `duration`, for ever.
    pub fn sell_out(&mut self, offerings: &OfferingPick, duration: Option<Time>) {
        self.writer.sell_out(offerings, duration);
    }

    /// Only tells those who care: taking the node away is for the caller.
    pub fn give_notice(&mut self, node: NodeId) {
        self.writer.nodes[node].is_interrupted = true;
        self.writer.node_changed(node);
        let handle = self.node_handle(node);
        if self.foresight.has_node_pools {
            self.writer.changes.interrupted_nodes.push(handle);
        }
        self.writer.log("node-interrupted", Some(node), || None);
    }

    /// With no `duration`, the nodes never return.
    pub fn begin_outage(&mut self, nodes: &NodePick, duration: Option<Time>, eviction_interval: Option<Time>) {
        self.writer.begin_outage(nodes, duration, eviction_interval);
    }

    /// With no `zone`, all of them.
    pub fn change_elastic(&mut self, zone: Option<&Name>, change: &ZoneChange) {
        self.writer.change_elastic(zone, change);
    }
}

/// Time, and what has changed. Each queue has one reader: other actors compare `Store::version`.
impl Api<'_> {
    /// Has `Actor::wake` called with `key`.
    pub fn wake_at(&mut self, at: Time, key: u64) {
        debug_assert!(at >= self.now && self.actor.is_some(), "a timer was set in the past, or by no actor");
        self.actor.into_iter().for_each(|actor| self.writer.timers.set(at, Alarm::Actor { actor, key }));
    }

    /// A workload whose object or pods have changed since it was last given, or for which a quota has room.
    #[inline]
    pub fn next_changed_workload(&mut self) -> Option<WorkloadId> {
        let workload = self.writer.next_workload()?;
        self.writer.forget_refusal(workload);
        Some(workload)
    }

    /// What has changed for it, oldest first.
    #[inline]
    pub fn next_change(&mut self, workload: WorkloadId) -> Option<WorkloadChange> {
        self.writer.changes.next_of(workload)
    }

    /// Something has happened that can do so only so often, and may have broken any loop.
    pub fn note_progress(&mut self) {
        self.writer.note_progress();
    }

    /// Has the workload given again, though nothing has changed.
    pub fn requeue(&mut self, workload: WorkloadId) {
        self.writer.requeue(workload);
    }

    /// Whether `next_change` tells of each pod, as it does at first.
    pub fn watch_pods(&mut self, workload: WorkloadId, watch: bool) {
        self.writer.changes.watch_pods(workload, watch);
    }

    /// Those that `drain_and_remove` was called for.
    pub fn take_nodes_to_drain(&mut self) -> Vec<(NodeHandle, DrainOrder)> {
        std::mem::take(&mut self.writer.changes.nodes_to_drain)
    }

    /// Those that `give_notice` was called for.
    pub fn take_interrupted_nodes(&mut self) -> Vec<NodeHandle> {
        std::mem::take(&mut self.writer.changes.interrupted_nodes)
    }

    /// Nodes that are to be removed, and may be empty by now.
    pub fn take_emptying_nodes(&mut self) -> Vec<NodeId> {
        std::mem::take(&mut self.writer.changes.emptying_nodes)
    }
}

/// Questions for the scheduler. They change nothing but its caches.
impl Api<'_> {
    /// Tries out other nodes and other places for pods. All is undone on return.
    pub fn what_if<T>(&mut self, ask: impl FnOnce(&mut WhatIf<'_>) -> T) -> T {
        ask(&mut WhatIf::new(self.writer.reborrow()))
    }

    /// `Cluster::matchers` then knows the classes of the pods that it matches.
    pub fn matcher(&mut self, matcher: Matcher) -> MatcherId {
        self.writer.scheduler.cluster.matchers.intern(matcher)
    }

    /// A pod that the revision might make. `ordinal` is for a StatefulSet.
    pub fn probe_of(&mut self, revision: RevisionId, ordinal: Option<u32>) -> Probe {
        self.writer.probe_of(revision, ordinal)
    }

    /// Whether the filters that look at the node alone would pass an ordinary node like this.
    pub fn could_use(&mut self, class: ClassId, node: &Node) -> bool {
        self.writer.scheduler.could_use(class, node)
    }

    /// Whether the provider, and never the scheduler, picks the node.
    pub fn is_placed_by_provider(&mut self, probe: Probe) -> bool {
        probe.pinned.is_none() && self.writer.route(probe.class) == Route::Provider
    }

    /// The first unit of the pod's ResourcePolicy that its node is in. With no policy, virtual nodes are the second.
    pub fn policy_unit(&mut self, pod: PodId) -> Option<usize> {
        let (class, node) = Some(&self.pods[pod]).filter(|pod| pod.is_bound()).map(|pod| (pod.class, pod.node))?;
        self.writer.scheduler.unit_of(class, node).or(self.nodes[node].elastic_zone.map(|_| 1))
    }

    /// Why it is Pending, or is Running in name only.
    pub fn reason_for_pending(&mut self, pod: PodId) -> Option<String> {
        self.writer.reason_for_pending(pod)
    }
}

/// What the user is told.
impl Api<'_> {
    /// Of something that may make the answer wrong.
    pub fn warn(&mut self, code: Code, message: String) {
        self.writer.warn(code, message);
    }

    pub fn note(&mut self, message: String) {
        self.writer.note(message);
    }

    /// Those with one `cause` are told together.
    pub fn warn_of(&mut self, code: Code, cause: &str, subject: String) {
        self.writer.findings.warn(code, cause, subject);
    }

    /// Those with one `text` are told together.
    pub fn note_of(&mut self, text: &str, subject: String) {
        self.writer.findings.note(text, subject);
    }

    /// A line of the event log that is about no pod or node.
    pub fn log(&mut self, event: &'static str, detail: impl FnOnce(&Store) -> String) {
        let detail = self.writer.wants_events.then(|| detail(self));
        self.writer.log(event, None, || detail);
    }

    /// Every loop that input can keep going calls this once a turn. An error stops the run.
    #[inline]
    pub fn count_work(&mut self) -> Result<(), Error> {
        self.writer.count_work()
    }
}
