//! Workloads and their controllers. A controller runs when its object or one of its pods has changed, and reacts at once.

mod daemon_set;
mod deletion_order;
mod deployment;
mod job;
mod replica_set;
mod revision;
mod stateful_set;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::daemon_set::DaemonState;
use self::deletion_order::DeletionOrder;
use self::deployment::Sizing;
use self::job::JobState;
pub use self::revision::Revision;
use self::stateful_set::StatefulState;
use super::pod::{Pod, RevisionId, WorkloadId};
use super::records::WorkloadInfo;
use super::world::World;
use crate::model::{
    ArrivalStream, Controller, Error, Name, Owner, PodRules, PodTemplate, STREAM_KIND, Time, Workload, WorkloadKind,
    WorkloadRef, ZONE_LABEL,
};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::ids::{NodeId, PodId};
use crate::scheduler::unselected;

/// Anything that pods are reported under: a workload, an arrival stream, or an owner that is not in the input.
#[derive(Debug)]
pub struct WorkloadEntry {
    pub info: WorkloadInfo,
    /// `None` if nothing controls its pods. A deleted workload keeps its entry, and gets it back if applied again.
    pub spec: Option<Arc<Workload>>,
    pub kind: Option<WorkloadKind>,
    pub stream: Option<usize>,
    pub replicas: u32,
    pub min_ready: Time,
    restarts: u32,
    /// Oldest first.
    pub revisions: Vec<RevisionId>,
    is_queued: bool,
    is_resting: bool,
    /// Made when it first has pods to choose among.
    deletion_order: Option<Box<DeletionOrder>>,
    // Each kind uses one of these, and the others stay empty.
    sizing: Sizing,
    pub stateful: StatefulState,
    pub daemon: DaemonState,
    pub job: JobState,
}

impl WorkloadEntry {
    /// The replicas that it asks for.
    pub fn wanted(&self) -> Option<u32> {
        match self.kind? {
            WorkloadKind::Job => None,
            WorkloadKind::DaemonSet => Some(self.daemon.wanted),
            _ => Some(self.replicas),
        }
    }

    /// What it adds to the pods that a disruption budget expects. `None` for a kind that cannot be scaled.
    pub fn scale(&self) -> Option<u32> {
        (![WorkloadKind::DaemonSet, WorkloadKind::Job].iter().any(|kind| kind.as_str() == &*self.info.kind))
            .then_some(self.replicas)
    }
}

impl fmt::Display for WorkloadEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.info.kind, self.info.namespace, self.info.name)
    }
}

#[derive(Debug, Default)]
pub struct Controllers {
    /// By namespace, kind and name.
    by_name: FxHashMap<(Name, Name, Name), WorkloadId>,
    /// A dump's ReplicaSets that belong to a Deployment, by namespace and name.
    pub replica_sets: FxHashMap<(Name, Name), RevisionId>,
    daemon_sets: Vec<WorkloadId>,
    queue: VecDeque<WorkloadId>,
    /// Deployments that have made new pods, and take no old one until the scheduler has had its turn.
    resting_rollouts: Vec<WorkloadId>,
    /// Old pods that are gone once the scheduler has had its turn, each with its generation.
    pub lingering: Vec<(PodId, u32)>,
    pub drains_due: Vec<usize>,
    /// Nodes that the autoscaler is draining, and that a pod has just left.
    pub emptying_nodes: Vec<NodeId>,
    /// Whether any selector of the scenario reads the labels that tell a StatefulSet's pods apart.
    identity_matters: Option<bool>,
}

impl Controllers {
    pub fn are_at_rest(&self) -> bool {
        self.queue.is_empty() && self.drains_due.is_empty() && self.emptying_nodes.is_empty()
    }
}

impl World<'_> {
    pub fn run_controllers(&mut self) -> Result<(), Error> {
        while !self.controllers.are_at_rest() {
            while let Some(id) = self.controllers.queue.pop_front() {
                self.count_work()?;
                self.workloads[id].is_queued = false;
                self.sync(id)?;
            }
            std::mem::take(&mut self.controllers.drains_due).into_iter().for_each(|drain| self.continue_drain(drain));
            std::mem::take(&mut self.controllers.emptying_nodes)
                .into_iter()
                .for_each(|node| self.remove_if_emptied(node));
        }
        Ok(())
    }

    fn sync(&mut self, id: WorkloadId) -> Result<(), Error> {
        let Some(spec) = self.workloads[id].spec.clone() else { return Ok(()) };
        match &spec.controller {
            Controller::ReplicaSet => self.sync_lone_replica_set(id, &spec),
            Controller::Deployment { rolling, paused } => self.sync_deployment(id, &spec, *rolling, *paused),
            Controller::StatefulSet(settings) => self.sync_stateful_set(id, &spec, settings),
            Controller::DaemonSet { rolling } => self.sync_daemon_set(id, &spec, *rolling),
            Controller::Job(settings) => self.sync_job(id, &spec, settings),
        }
    }

    #[inline]
    pub fn resync(&mut self, id: WorkloadId) {
        let workload = &mut self.workloads[id];
        if workload.spec.is_some() && !std::mem::replace(&mut workload.is_queued, true) {
            self.controllers.queue.push_back(id);
        }
    }

    /// The pod has come, gone, ended, or gained or lost its availability.
    #[inline]
    pub fn tell_controller(&mut self, id: PodId) {
        let pod = &self.pods[id];
        let Some(workload) = pod.revision.map(|revision| self.revisions[revision].workload) else { return };
        let entry = &mut self.workloads[workload];
        match entry.kind {
            Some(WorkloadKind::StatefulSet) => entry.stateful.observe(id, pod),
            Some(WorkloadKind::DaemonSet) => entry.daemon.observe(id, pod),
            _ => {}
        }
        self.resync(workload);
    }

    pub fn find_workload(&self, id: &WorkloadRef) -> Option<WorkloadId> {
        let key = (id.namespace.clone(), id.kind.as_str().into(), id.name.clone());
        self.controllers.by_name.get(&key).copied().filter(|&id| self.workloads[id].spec.is_some())
    }

    /// Finds or makes the entry, and tells the observer.
    fn announce(&mut self, kind: &str, name: &Name, pod: &PodRules) -> WorkloadId {
        let zone_constraints = pod.spread.iter().filter(|constraint| &*constraint.topology_key == ZONE_LABEL);
        let zone_max_skew = zone_constraints.map(|constraint| constraint.max_skew).min();
        let info =
            WorkloadInfo { namespace: pod.namespace.clone(), kind: kind.into(), name: name.clone(), zone_max_skew };
        let key = (info.namespace.clone(), info.kind.clone(), info.name.clone());
        let id = *self.controllers.by_name.entry(key).or_insert_with(|| {
            self.workloads.push(WorkloadEntry {
                info: info.clone(),
                spec: None,
                kind: None,
                stream: None,
                replicas: 0,
                min_ready: Time::ZERO,
                restarts: 0,
                revisions: Vec::new(),
                is_queued: false,
                is_resting: false,
                deletion_order: None,
                sizing: Sizing::default(),
                stateful: StatefulState::default(),
                daemon: DaemonState::default(),
                job: JobState::default(),
            })
        });
        self.observer.workload(id.index(), &info);
        self.workloads[id].info = info;
        let reach = match kind {
            "DaemonSet" => NodeRule::Any(vec![NodeRule::IsVirtual(true), unselected(pod)]),
            _ if self.is_labelled_elastic(pod) => NodeRule::IsVirtual(false),
            _ => unselected(pod),
        };
        self.set_reach(id, reach);
        id
    }

    pub fn apply_workload(&mut self, spec: &Arc<Workload>) {
        if let Some(owner) = spec.owner.as_ref().filter(|owner| &*owner.kind == WorkloadKind::Deployment.as_str())
            && let Some(deployment) = self.find_workload(&WorkloadRef {
                kind: WorkloadKind::Deployment,
                name: owner.name.clone(),
                ..spec.id.clone()
            })
        {
            return self.adopt_replica_set(deployment, spec);
        }
        let id = self.announce(spec.id.kind.as_str(), &spec.id.name, &spec.template.rules);
        let entry = &mut self.workloads[id];
        let is_new = entry.spec.replace(spec.clone()).is_none();
        entry.replicas = spec.replicas.unwrap_or(if is_new { 1 } else { entry.replicas });
        entry.min_ready = spec.min_ready;
        if entry.kind.replace(spec.id.kind).is_none() && spec.id.kind == WorkloadKind::DaemonSet {
            self.controllers.daemon_sets.push(id);
        }
        if let Controller::Job(settings) = &spec.controller
            && is_new
        {
            entry.job = JobState::new(self.scenario.seed, spec, settings);
        }
        self.spec_changed(id);
    }

    fn spec_changed(&mut self, id: WorkloadId) {
        let entry = &mut self.workloads[id];
        (entry.stateful.is_surveyed, entry.daemon.is_surveyed) = (false, false);
        self.census.touch(id);
        self.activity += 1;
        self.resync(id);
    }

    pub fn scale_workload(&mut self, id: WorkloadId, replicas: u32) {
        self.workloads[id].replicas = replicas;
        self.spec_changed(id);
    }

    pub fn restart_workload(&mut self, id: WorkloadId) {
        self.workloads[id].restarts += 1;
        self.spec_changed(id);
    }

    pub fn delete_workload(&mut self, id: WorkloadId) {
        self.delete_claims(id);
        let entry = &mut self.workloads[id];
        (entry.spec, entry.replicas, entry.sizing, entry.job) = (None, 0, Sizing::default(), JobState::default());
        entry.daemon.want_none();
        for revision in entry.revisions.clone() {
            self.revisions[revision].replicas = 0;
            self.revisions[revision].pods.clone().into_iter().for_each(|pod| self.delete_pod(pod, "workload deletion"));
        }
        self.census.touch(id);
    }

    pub fn add_stream_workload(&mut self, index: usize, stream: &ArrivalStream) -> RevisionId {
        let id = self.announce(STREAM_KIND, &stream.name, &stream.template.rules);
        self.workloads[id].stream = Some(index);
        self.add_plain_revision(id, &stream.template)
    }

    /// Its pods are reported under it, but nothing replaces them.
    pub fn add_absent_owner(&mut self, owner: &Owner, template: &PodTemplate) -> RevisionId {
        let mut rules = PodRules::clone(&template.rules);
        // A DaemonSet's pod is tied to its node, which says nothing of the DaemonSet's zones.
        rules.node_affinity.required.take_if(|_| &*owner.kind == WorkloadKind::DaemonSet.as_str());
        let id = self.announce(&owner.kind, &owner.name, &rules);
        self.add_plain_revision(id, template)
    }

    /// Gives a dumped pod what its controller would have given it.
    pub fn prepare_for_adoption(&mut self, pod: &mut Pod, name: &str, is_terminating: bool) {
        let Some(id) = pod.revision else { return };
        let revision = &mut self.revisions[id];
        let entry = &mut self.workloads[revision.workload];
        let number = name.strip_prefix(&*revision.prefix).and_then(|suffix| suffix.parse::<u32>().ok());
        pod.number = number.unwrap_or(u32::MAX);
        // New pods must not take its name.
        revision.next_number =
            revision.next_number.max(number.filter(|&number| number < 1 << 31).map_or(0, |number| number + 1));
        if !is_terminating {
            revision.replicas += u32::from(revision.is_inferred);
            entry.replicas += u32::from(entry.kind.is_none());
        }
        (pod.lifetime, pod.ends_in_failure) = entry.job.draw_fate();
    }

    /// Whether a controller makes another pod for this one, however often that fails.
    pub fn is_replaced_without_end(&self, pod: PodId) -> bool {
        let spec = self.pods[pod]
            .revision
            .and_then(|revision| self.workloads[self.revisions[revision].workload].spec.as_ref());
        spec.is_some_and(|spec| spec.id.kind != WorkloadKind::Job)
    }
}
