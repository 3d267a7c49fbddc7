//! A revision is the pods that a workload makes from one template. For a Deployment, that is a ReplicaSet.
//! For a CronJob, it is a Job.

use std::sync::Arc;

use super::Store;
use super::census::step;
use super::daemons::adapt_for_daemon;
use super::finished::FinishedPods;
use super::kubelet::JobContainers;
use super::pod::{RevisionId, WorkloadId};
use super::storage::{is_own_claim, own_claims};
use super::workloads::key_of;
use crate::model::{
    Admission, Controller, Fault, Labels, Meter, Name, POD_INDEX_LABEL, POD_NAME_LABEL, PodRules, PodTemplate,
    REVISION_HASH_LABEL, Selector, TEMPLATE_HASH_LABEL, Workload, WorkloadKind,
};
use crate::scheduler::Probe;
use crate::scheduler::cluster::classes::ClassSpec;
use crate::scheduler::ids::{ClassId, PodId, ShapeId};
use crate::sim::random::stable_hash;

/// A template, and how often the workload had been restarted.
type Identity = (u32, u32);

#[derive(Debug, Clone)]
pub struct Revision {
    pub workload: WorkloadId,
    /// `None` for a dump's old revision, whose template is known only from a pod.
    identity: Option<Identity>,
    /// With what the controller adds.
    pub rules: Arc<PodRules>,
    pub owner_selector: Option<Arc<Selector>>,
    /// Without its claims, whose volumes can change. `None` until a pod is made.
    class: Option<ClassId>,
    shape: ShapeId,
    /// `None` if its template is known only from a pod.
    pub meter: Option<Arc<Meter>>,
    pub admission: Option<Arc<[Admission]>>,
    /// That of all its dumped pods, which new ones then have too.
    pub fault: Option<Fault>,
    pub finished: FinishedPods,
    /// Of a CronJob's dumped Job, which the scenario can name. Other pods go by their workload's.
    pub containers: Option<Box<JobContainers>>,
    /// Its object has a `deletionTimestamp`, so it makes no pod.
    pub is_being_deleted: bool,
    /// A pod's name is this and its number.
    pub prefix: Name,
    /// Not if it stands for one pod, whose whole name is the `prefix`.
    pub numbers_its_pods: bool,
    next_number: u32,
    /// As a ReplicaSet: the pods that it asks for.
    pub replicas: u32,
    /// A ReplicaSet that the dump left out. It asks for as many pods as it is found with.
    pub is_inferred: bool,
    /// The active ones.
    pub pods: Vec<PodId>,
    /// Of those, the ones whose phase is Running, that are ready as far as the control plane knows, and that serve.
    pub started: u32,
    pub ready: u32,
    pub serving: u32,
    pub available: u32,
    pub terminating: u32,
}

impl Revision {
    #[inline]
    pub fn take_number(&mut self) -> u32 {
        let next = self.next_number.wrapping_add(1);
        std::mem::replace(&mut self.next_number, next)
    }

    /// The number that a dumped pod's name ends in, which no new pod is then given.
    pub fn reserve_number(&mut self, name: &str) -> Option<u32> {
        let number = name.strip_prefix(&*self.prefix)?.parse::<u32>().ok()?;
        if number < 1 << 31 {
            self.next_number = self.next_number.max(number + 1);
        }
        Some(number)
    }
}

/// Letters and digits that spell no word, as in Kubernetes' own hashes.
fn template_hash(name: &str, ordinal: usize) -> Name {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let hash = stable_hash(&format!("{name}/{ordinal}"));
    let letters = std::iter::successors(Some(hash), |rest| Some(rest / ALPHABET.len() as u64));
    letters.take(8).map(|rest| char::from(ALPHABET[(rest % ALPHABET.len() as u64) as usize])).collect::<String>().into()
}

impl Store {
    pub fn revision(&self, id: RevisionId) -> &Revision {
        &self.revisions[id]
    }

    pub fn active_pods(&self, revisions: &[RevisionId]) -> u32 {
        revisions.iter().map(|&id| self.revisions[id].pods.len() as u32).sum()
    }

    #[inline]
    pub(super) fn count_serving(&mut self, id: RevisionId, up: bool) {
        let revision = &mut self.revisions[id];
        step(&mut revision.serving, up);
        self.census.count_serving(revision.workload, up);
    }

    /// As if the pod had no claims.
    pub(super) fn class_for(&mut self, rules: Arc<PodRules>, owner_selector: Option<Arc<Selector>>) -> ClassId {
        self.scheduler.cluster.class(ClassSpec { rules, owner_selector, ..ClassSpec::default() })
    }

    /// For when admission may treat new pods differently.
    pub(super) fn forget_classes_of_revisions(&mut self) {
        self.revisions.ids().for_each(|id| self.revisions[id].class = None);
    }

    /// Of no pod that exists.
    #[inline]
    pub(super) fn probe_of(&mut self, id: RevisionId, ordinal: Option<u32>) -> Probe {
        let mut class = self.revisions[id].class.unwrap_or_else(|| {
            let class =
                self.class_for(self.with_profile(&self.revisions[id].rules), self.revisions[id].owner_selector.clone());
            *self.revisions[id].class.insert(class)
        });
        let set = ordinal.and_then(|ordinal| Some((self.stateful_set(self.revisions[id].workload)?.clone(), ordinal)));
        class = self.class_with_claims(class, &set.as_ref().map_or(Vec::new(), |(spec, at)| own_claims(spec, *at)));
        if let Some((spec, ordinal)) = set.filter(|_| self.foresight.reads_identity) {
            class = self.class_with_identity(class, &spec.id.name, ordinal);
        }
        let admitted = Admission::at(&self.revisions[id].admission, self.now);
        let shape = admitted.map_or(self.revisions[id].shape, |stage| self.scheduler.cluster.shape_of(&stage.requests));
        Probe { pod: PodId::from_raw(u32::MAX), class, shape, pinned: None, nominated: None }
    }

    pub(super) fn class_with_identity(&mut self, class: ClassId, set: &str, ordinal: u32) -> ClassId {
        let mut own = self.cluster().classes.key(class).clone();
        let labels = &mut Arc::make_mut(&mut own.rules).labels;
        labels.set(POD_NAME_LABEL, format!("{set}-{ordinal}"));
        labels.set(POD_INDEX_LABEL, ordinal.to_string());
        self.scheduler.cluster.class(own)
    }

    pub(super) fn add_plain_revision(&mut self, workload: WorkloadId, template: &PodTemplate) -> RevisionId {
        let revision = self.plain_revision(workload, template);
        let id = self.revisions.push(revision);
        self.workloads[workload].revisions.push(id);
        id
    }

    pub(super) fn plain_revision(&mut self, workload: WorkloadId, template: &PodTemplate) -> Revision {
        Revision {
            workload,
            identity: None,
            rules: template.rules.clone(),
            owner_selector: None,
            class: None,
            shape: self.scheduler.cluster.shape_of(&template.requests),
            prefix: format!("{}-", self.workloads[workload].info.name).into(),
            admission: template.admission.clone(),
            fault: None,
            finished: FinishedPods::default(),
            containers: None,
            is_being_deleted: false,
            numbers_its_pods: true,
            next_number: 0,
            replicas: 0,
            is_inferred: false,
            pods: Vec::new(),
            meter: None,
            started: 0,
            ready: 0,
            serving: 0,
            available: 0,
            terminating: 0,
        }
    }

    /// Adds what the workload's controller would to the template.
    fn add_revision(
        &mut self,
        workload: WorkloadId,
        spec: &Workload,
        template: &PodTemplate,
        hash: &Name,
    ) -> RevisionId {
        let id = self.add_plain_revision(workload, template);
        let revision = &mut self.revisions[id];
        let mut selector = spec.selector.clone();
        if let Some(label) = spec.id.kind.revision_label() {
            Arc::make_mut(&mut revision.rules).labels.set(label, hash.clone());
        }
        if spec.id.kind == WorkloadKind::Deployment {
            selector.0.extend(Selector::from_labels(&Labels::from_iter([(TEMPLATE_HASH_LABEL, hash.clone())])).0);
        }
        if spec.id.kind == WorkloadKind::DaemonSet {
            adapt_for_daemon(Arc::make_mut(&mut revision.rules));
        }
        if spec.id.kind == WorkloadKind::StatefulSet {
            // A template that is known only from one of its pods has what sets that pod apart.
            let rules = Arc::make_mut(&mut revision.rules);
            rules.claims.retain(|claim| spec.template.rules.claims.contains(claim) || !is_own_claim(spec, claim));
            [POD_NAME_LABEL, POD_INDEX_LABEL].into_iter().for_each(|key| rules.labels.remove(key));
        } else {
            revision.prefix = format!("{}-{hash}-", spec.id.name).into();
        }
        revision.owner_selector = spec.id.kind.has_scale().then(|| selector.into());
        id
    }

    pub fn find_current_revision(&self, workload: WorkloadId, spec: &Workload) -> Option<RevisionId> {
        let entry = &self.workloads[workload];
        let identity = Some((spec.template_id, entry.restarts));
        entry.revisions.iter().rev().copied().find(|&id| self.revisions[id].identity == identity)
    }

    /// The revision of the workload's present template, made if need be.
    pub(super) fn current_revision(&mut self, workload: WorkloadId, spec: &Workload) -> RevisionId {
        self.find_current_revision(workload, spec).unwrap_or_else(|| self.add_current_revision(workload, spec, None))
    }

    fn add_current_revision(&mut self, workload: WorkloadId, spec: &Workload, hash: Option<&Name>) -> RevisionId {
        let identity = (spec.template_id, self.workloads[workload].restarts);
        // Counted within the workload, so that its pods' names don't depend on what else is in the input.
        let ordinal = self.workloads[workload].revisions.len();
        let hash = hash.cloned().unwrap_or_else(|| template_hash(&spec.id.name, ordinal));
        let id = self.add_revision(workload, spec, &spec.template, &hash);
        // A restart mends no fault of the template.
        let mut others = self.workloads[workload].revisions.iter().map(|&other| &self.revisions[other]);
        let twin = others.find(|other| other.identity.is_some_and(|(template, _)| template == spec.template_id));
        self.revisions[id].fault = twin.and_then(|twin| twin.fault.clone());
        self.revisions[id].identity = Some(identity);
        self.revisions[id].meter = Some(spec.meter.clone());
        id
    }

    /// A dump's ReplicaSet becomes a revision of its Deployment.
    pub(super) fn adopt_replica_set(&mut self, deployment: WorkloadId, replica_set: &Workload) {
        let key = key_of(&replica_set.id);
        let id = self.workloads.revisions_by_name.get(&key).copied();
        let id = id.unwrap_or_else(|| self.add_plain_revision(deployment, &replica_set.template));
        let (mut identity, replicas) =
            (Some((replica_set.template_id, self.workloads[deployment].restarts)), replica_set.replicas.unwrap_or(1));
        // Templates that are the same here can differ to the API server. The one with the pods is then the current one.
        for &twin in self.workloads[deployment].revisions.iter().filter(|&&other| other != id) {
            identity
                .take_if(|own| self.revisions[twin].identity == Some(*own) && self.revisions[twin].replicas > replicas);
        }
        let revision = &mut self.revisions[id];
        (revision.identity, revision.is_being_deleted) = (identity, replica_set.is_being_deleted);
        revision.owner_selector = Some(replica_set.selector.clone().into());
        revision.prefix = format!("{}-", replica_set.id.name).into();
        revision.replicas = replicas;
        revision.meter = Some(replica_set.meter.clone());
        let reported = &mut self.workloads[deployment].reported_refusal;
        *reported = reported.take().or_else(|| replica_set.reported_refusal.clone());
        self.workloads.name_revision(key, id);
        self.requeue(deployment);
    }

    /// For dumped pods whose revision no object describes. Unless the status says, the first to be asked for is the current one.
    pub(super) fn adopt_revision(
        &mut self,
        workload: WorkloadId,
        hash: Option<&Name>,
        template: &PodTemplate,
    ) -> RevisionId {
        let Some(spec) = self.workloads[workload].spec.clone() else {
            return self.add_plain_revision(workload, template);
        };
        if let Controller::StatefulSet(set) = &spec.controller
            && set.update_revision.is_some()
            && self.find_current_revision(workload, &spec).is_none()
        {
            self.add_current_revision(workload, &spec, set.update_revision.as_ref());
        }
        let has_revisions = spec.id.kind.revision_label().is_some();
        let has_hash = |id: &RevisionId| {
            let labels = &self.revisions[*id].rules.labels;
            labels.get(TEMPLATE_HASH_LABEL).or(labels.get(REVISION_HASH_LABEL)) == hash
        };
        let known = self.workloads[workload].revisions.iter().copied().find(has_hash);
        let id = match (known, self.find_current_revision(workload, &spec), hash.filter(|_| has_revisions)) {
            (Some(known), ..) | (None, Some(known), None) => return known,
            (None, None, hash) => self.add_current_revision(workload, &spec, hash),
            (None, Some(_), Some(hash)) => {
                let id = self.add_revision(workload, &spec, template, hash);
                // They are found youngest first.
                self.workloads[workload].revisions.rotate_right(1);
                id
            }
        };
        self.revisions[id].is_inferred = true;
        id
    }
}
