//! Workload objects, and the other things that pods are reported under.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kubelet::JobContainers;
use super::pod::{RevisionId, WorkloadId};
use super::{Store, WorkloadChange, Writer};
use crate::model::{
    self, Controller, Hpa, Job, Load, Name, Owner, PodRules, PodTemplate, STREAM_KIND, Time, Timing, Workload,
    WorkloadKind, WorkloadRef, ZONE_LABEL,
};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::ids::PodId;
use crate::scheduler::paged::Paged;
use crate::scheduler::unselected;
use crate::sim::records::{Cause, WorkloadInfo};

/// Custom resources that are known to have no scale subresource.
const UNSCALABLE_KINDS: [&str; 2] = ["StrimziPodSet", "DaemonSet"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// An object of the input, even if it has since been deleted.
    Applied,
    Stream {
        is_endless: bool,
    },
    /// A custom resource, known from its pods. They are replaced by copies.
    Operator,
    /// Only its pods name it. Nothing replaces them.
    OwnerReference,
}

/// A deleted workload keeps its entry, and gets it back if it is applied again.
#[derive(Debug, Clone)]
pub struct WorkloadEntry {
    pub info: WorkloadInfo,
    pub origin: Origin,
    /// `None` for a stream, and for an owner of a kind that is not modelled.
    pub kind: Option<WorkloadKind>,
    /// `None` if nothing controls its pods.
    pub spec: Option<Arc<Workload>>,
    /// A Job's parallelism, the nodes that a DaemonSet wants, or the pods that an absent owner was found with.
    pub replicas: u32,
    pub min_ready: Time,
    pub timing: Option<Arc<Timing>>,
    pub load: Option<Arc<Load>>,
    /// The last that was applied to it.
    pub hpa: Option<Arc<Hpa>>,
    pub restarts: u32,
    /// Oldest first.
    pub revisions: Vec<RevisionId>,
    pub containers: Option<Box<JobContainers>>,
    /// Why admission refused a pod in its controller's last turn.
    pub refusal: Option<Name>,
    /// Why the real cluster did, until a pod is made here.
    pub reported_refusal: Option<Name>,
}

impl WorkloadEntry {
    pub fn has_controller(&self) -> bool {
        matches!(self.origin, Origin::Applied | Origin::Operator)
    }

    /// It has a controller, and has not been deleted.
    pub fn is_reconciled(&self) -> bool {
        self.spec.is_some() || self.origin == Origin::Operator
    }

    /// It makes new pods for as long as the run lasts.
    pub fn is_endless(&self) -> bool {
        let fires = |spec: &Arc<Workload>| matches!(&spec.controller, Controller::CronJob(cron) if !cron.suspended);
        self.origin == Origin::Stream { is_endless: true }
            || self.kind == Some(WorkloadKind::CronJob) && self.spec.as_ref().is_some_and(fires)
    }

    /// Whether it makes another pod for one that it loses, however often that happens.
    pub fn never_gives_up(&self) -> bool {
        self.is_reconciled() && !self.spec.as_ref().and_then(|spec| spec.job()).is_some_and(Job::gives_up)
    }

    /// The replicas that it asks for.
    pub fn wanted(&self) -> Option<u32> {
        (self.has_controller() && !self.kind.is_some_and(WorkloadKind::runs_to_completion)).then_some(self.replicas)
    }

    /// Of replicas, against which its availability is measured.
    pub fn keeps_a_count(&self) -> bool {
        self.has_controller() && self.kind.is_none_or(WorkloadKind::has_scale)
    }

    /// What it adds to the pods that a disruption budget expects. `None` for a kind that cannot be scaled, which an owner
    /// outside the input is taken to be if the `budget_has_failed` in the cluster.
    pub fn scale(&self, budget_has_failed: bool) -> Option<u32> {
        let is_unseen = matches!(self.origin, Origin::Operator | Origin::OwnerReference);
        let is_unscalable = is_unseen && (budget_has_failed || UNSCALABLE_KINDS.contains(&&*self.info.kind));
        (self.kind.is_none_or(WorkloadKind::has_scale) && !is_unscalable).then_some(self.replicas)
    }
}

impl fmt::Display for WorkloadEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.info.kind, self.info.namespace, self.info.name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Workloads {
    entries: Paged<WorkloadId, WorkloadEntry>,
    /// By namespace, kind and name. Both indexes are shared with forks, which seldom add to them.
    by_name: Arc<FxHashMap<(Name, Name, Name), WorkloadId>>,
    /// The objects that are revisions of another, such as a Deployment's ReplicaSets, by namespace, kind and name.
    pub revisions_by_name: Arc<FxHashMap<(Name, Name, Name), RevisionId>>,
    pub daemon_sets: Vec<WorkloadId>,
}

pub fn key_of(id: &WorkloadRef) -> (Name, Name, Name) {
    (id.namespace.clone(), id.kind.as_str().into(), id.name.clone())
}

impl Workloads {
    pub(super) fn share(&mut self) {
        self.entries.share();
    }

    pub(super) fn name_revision(&mut self, key: (Name, Name, Name), id: RevisionId) {
        Arc::make_mut(&mut self.revisions_by_name).insert(key, id);
    }

    pub fn iter(&self) -> impl Iterator<Item = &WorkloadEntry> {
        self.entries.iter()
    }
}

impl Index<WorkloadId> for Workloads {
    type Output = WorkloadEntry;

    fn index(&self, id: WorkloadId) -> &WorkloadEntry {
        &self.entries[id]
    }
}

impl IndexMut<WorkloadId> for Workloads {
    fn index_mut(&mut self, id: WorkloadId) -> &mut WorkloadEntry {
        &mut self.entries[id]
    }
}

impl Store {
    pub fn workload(&self, id: WorkloadId) -> &WorkloadEntry {
        &self.workloads[id]
    }

    pub fn workloads(&self) -> impl Iterator<Item = (WorkloadId, &WorkloadEntry)> {
        self.workloads.entries.ids().map(|id| (id, &self.workloads[id]))
    }

    pub fn find_workload(&self, id: &WorkloadRef) -> Option<WorkloadId> {
        self.workloads.by_name.get(&key_of(id)).copied().filter(|&id| self.workloads[id].spec.is_some())
    }

    /// Those whose pods or wanted replicas have changed in this instant.
    pub fn touched_workloads(&self) -> &[WorkloadId] {
        self.census.touched()
    }

    pub fn serving(&self, id: WorkloadId) -> u32 {
        self.census.serving(id)
    }

    #[inline]
    pub fn owner(&self, pod: PodId) -> Option<WorkloadId> {
        self.pods[pod].revision.map(|revision| self.revisions[revision].workload)
    }

    #[inline]
    pub fn workload_of(&self, pod: PodId) -> Option<&WorkloadEntry> {
        self.owner(pod).map(|workload| &self.workloads[workload])
    }

    #[inline]
    pub(super) fn stateful_set_of(&self, pod: PodId) -> Option<&Arc<Workload>> {
        self.stateful_set(self.owner(pod)?)
    }

    #[inline]
    pub(super) fn stateful_set(&self, id: WorkloadId) -> Option<&Arc<Workload>> {
        Some(&self.workloads[id]).filter(|entry| entry.kind == Some(WorkloadKind::StatefulSet))?.spec.as_ref()
    }

    pub(super) fn is_replaced_without_end(&self, pod: PodId) -> bool {
        self.workload_of(pod).is_some_and(WorkloadEntry::never_gives_up)
    }

    pub(super) fn scale(&mut self, id: WorkloadId, replicas: u32) {
        self.workloads[id].replicas = replicas;
        self.spec_changed(id, WorkloadChange::Updated);
    }

    pub(super) fn restart(&mut self, id: WorkloadId) {
        self.workloads[id].restarts += 1;
        self.spec_changed(id, WorkloadChange::Updated);
    }

    fn spec_changed(&mut self, id: WorkloadId, change: WorkloadChange) {
        self.census.touch(id);
        self.changes.raise_version();
        self.workload_changed(id, change);
    }

    pub(super) fn report_desired(&mut self, id: WorkloadId, pods: u32) {
        debug_assert_eq!(self.workloads[id].kind, Some(WorkloadKind::DaemonSet));
        if std::mem::replace(&mut self.workloads[id].replicas, pods) != pods {
            self.census.touch(id);
        }
    }

    /// A real cluster would have replaced such pods, so the figures are too low.
    pub fn warn_of_unreplaced_pods(&mut self) {
        let has_lost_pods = |entry: &&WorkloadEntry| {
            entry.origin == Origin::OwnerReference && self.active_pods(&entry.revisions) < entry.replicas
        };
        let owners: Vec<&WorkloadEntry> = self.workloads.iter().filter(has_lost_pods).collect();
        if let [first, others @ ..] = &owners[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.warn(
                "missing-owner",
                format!(
                    "pods were removed and never replaced, because their owners are not in the input: {first}{more}"
                ),
            );
        }
    }
}

impl Writer<'_> {
    /// Finds or makes the entry, and tells the observer.
    fn announce(&mut self, kind: &str, built_in: Option<WorkloadKind>, name: &Name, pod: &PodRules) -> WorkloadId {
        let zone_constraints = pod.spread.iter().filter(|constraint| &*constraint.topology_key == ZONE_LABEL);
        let zone_max_skew = zone_constraints.map(|constraint| constraint.max_skew).min();
        let info =
            WorkloadInfo { namespace: pod.namespace.clone(), kind: kind.into(), name: name.clone(), zone_max_skew };
        let (store, kind) = (&mut *self.store, built_in);
        let key = (info.namespace.clone(), info.kind.clone(), info.name.clone());
        let id = store.workloads.by_name.get(&key).copied().unwrap_or_else(|| {
            let timing = store.timing_for(&info);
            let id = store.workloads.entries.push(WorkloadEntry {
                info: info.clone(),
                origin: Origin::OwnerReference,
                kind,
                spec: None,
                replicas: 0,
                min_ready: Time::ZERO,
                timing,
                load: None,
                hpa: None,
                restarts: 0,
                revisions: Vec::new(),
                containers: None,
                refusal: None,
                reported_refusal: None,
            });
            Arc::make_mut(&mut store.workloads.by_name).insert(key, id);
            id
        });
        self.observer.workload(id.index(), &info);
        store.workloads[id].info = info;
        let refused = match kind {
            Some(WorkloadKind::DaemonSet) => NodeRule::Any(vec![NodeRule::IsVirtual(true), unselected(pod)]),
            _ if store.is_sent_to_elastic(pod) => NodeRule::IsVirtual(false),
            _ => unselected(pod),
        };
        let nodes = store.scheduler.cluster.nodes.existing().map(|(id, node)| (store.nodes[id].zone, node));
        store.census.set_eligible_nodes(id, refused, nodes);
        id
    }

    pub(super) fn apply_workload(&mut self, spec: &Arc<Workload>) {
        if let Some(owner) = &spec.owner
            && let Some(kind) = owner.built_in.filter(|_| spec.is_revision())
            && let Some(parent) = self.find_workload(&WorkloadRef { kind, name: owner.name.clone(), ..spec.id.clone() })
        {
            return if kind == WorkloadKind::CronJob {
                self.adopt_job(parent, spec)
            } else {
                self.adopt_replica_set(parent, spec)
            };
        }
        let id = self.announce(spec.id.kind.as_str(), Some(spec.id.kind), &spec.id.name, &spec.template.rules);
        let store = &mut *self.store;
        let entry = &mut store.workloads[id];
        let is_new = entry.spec.replace(spec.clone()).is_none();
        entry.replicas = spec.replicas.unwrap_or(if is_new { 1 } else { entry.replicas });
        entry.min_ready = spec.min_ready;
        entry.reported_refusal.clone_from(&spec.reported_refusal);
        if entry.revisions.is_empty()
            && matches!(spec.controller, Controller::Deployment { .. } | Controller::ReplicaSet)
        {
            // Their controllers say when they want to hear of each pod, and a dump has very many.
            store.changes.watch_pods(id, false);
        }
        if is_new {
            entry.load = store.scenario.loads.get(&spec.id).cloned();
            entry.containers = JobContainers::of(store.scenario.seed, spec);
        }
        if std::mem::replace(&mut entry.origin, Origin::Applied) != Origin::Applied
            && spec.id.kind == WorkloadKind::DaemonSet
        {
            store.workloads.daemon_sets.push(id);
        }
        store.spec_changed(id, if is_new { WorkloadChange::Created(spec.clone()) } else { WorkloadChange::Updated });
    }

    /// With its pods, as the garbage collector does.
    pub(super) fn delete_workload(&mut self, id: WorkloadId) {
        let entry = &mut self.workloads[id];
        let (spec, revisions) = (entry.spec.take(), entry.revisions.clone());
        (entry.replicas, entry.containers) = (0, None);
        if let Some(spec) = spec
            && matches!(&spec.controller, Controller::StatefulSet(set) if set.delete_claims_when_deleted)
        {
            self.storage.delete_claims_of(&spec);
        }
        self.workload_changed(id, WorkloadChange::Deleted);
        revisions.into_iter().for_each(|revision| self.delete_revision(revision, Cause::WorkloadDeletion));
        self.census.touch(id);
        self.retry_refused(false);
    }

    pub(super) fn delete_revision(&mut self, id: RevisionId, cause: Cause) {
        self.revisions[id].replicas = 0;
        self.delete_finished_pods(id);
        self.revisions[id].pods.clone().into_iter().for_each(|pod| self.delete_pod(pod, cause));
    }

    pub(super) fn add_stream(&mut self, index: usize, is_endless: bool) -> RevisionId {
        let stream = &self.scenario.arrivals.clone()[index];
        let id = self.announce(STREAM_KIND, None, &stream.name, &stream.template.rules);
        self.workloads[id].origin = Origin::Stream { is_endless };
        self.add_plain_revision(id, &stream.template)
    }

    pub(super) fn add_absent_owner(&mut self, owner: &Owner, template: &PodTemplate) -> RevisionId {
        let mut rules = PodRules::clone(&template.rules);
        // A DaemonSet's pod is tied to its node, which says nothing of the DaemonSet's zones.
        rules.node_affinity.required.take_if(|_| &*owner.kind == WorkloadKind::DaemonSet.as_str());
        let id = self.announce(&owner.kind, owner.built_in, &owner.name, &rules);
        self.add_plain_revision(id, template)
    }

    /// Each pod of an operator is a revision of its own, so that its copy has its name and its claims.
    pub(super) fn add_operator_pod(&mut self, owner: &Owner, pod: &model::Pod) -> RevisionId {
        let key = (pod.template.rules.namespace.clone(), "Pod".into(), pod.name.clone());
        if let Some(&known) = self.workloads.revisions_by_name.get(&key) {
            return known;
        }
        let id = self.add_absent_owner(owner, &pod.template);
        let store = &mut *self.store;
        let revision = &mut store.revisions[id];
        (revision.prefix, revision.numbers_its_pods) = (pod.name.clone(), false);
        let entry = &mut store.workloads[revision.workload];
        if entry.origin == Origin::OwnerReference {
            entry.origin = Origin::Operator;
        }
        store.workloads.name_revision(key, id);
        id
    }
}
