//! A revision is the pods that a workload makes from one template. For a Deployment, that is a ReplicaSet.

use std::sync::Arc;

use super::Store;
use super::daemons::adapt_for_daemon;
use super::pod::{Pod, RevisionId, WorkloadId};
use crate::model::{
    Labels, Name, POD_INDEX_LABEL, POD_NAME_LABEL, PodRules, PodTemplate, REVISION_HASH_LABEL, Selector,
    TEMPLATE_HASH_LABEL, Workload, WorkloadKind,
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
    pub owner_selector: Option<Selector>,
    /// `None` until a pod is made, and always for pods with claims, whose volumes can change.
    class: Option<ClassId>,
    shape: ShapeId,
    /// A pod's name is this and its number.
    pub prefix: Name,
    next_number: u32,
    /// As a ReplicaSet: the pods that it asks for.
    pub replicas: u32,
    /// A ReplicaSet that the dump left out. It asks for as many pods as it is found with.
    pub is_inferred: bool,
    /// The active ones.
    pub pods: Vec<PodId>,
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

    pub(super) fn class_for(&mut self, rules: Arc<PodRules>, owner_selector: Option<Selector>) -> ClassId {
        let volumes = self.claims.volumes(rules.claims.iter().map(|claim| (rules.namespace.clone(), claim.clone())));
        self.scheduler.cluster.class(ClassSpec { rules, owner_selector, volumes })
    }

    /// Of no pod that exists.
    #[inline]
    pub(super) fn probe_of(&mut self, id: RevisionId, ordinal: Option<u32>) -> Probe {
        let mut class = self.revisions[id].class.unwrap_or_else(|| {
            let (rules, selector) = (self.revisions[id].rules.clone(), self.revisions[id].owner_selector.clone());
            let is_lasting = rules.claims.is_empty();
            let class = self.class_for(rules, selector);
            self.revisions[id].class = is_lasting.then_some(class);
            class
        });
        if let Some(ordinal) = ordinal
            && let Some(spec) = self.workloads[self.revisions[id].workload].spec.clone()
        {
            class = self.class_of_stateful_pod(class, &spec, ordinal);
        }
        Probe { pod: PodId::from_raw(u32::MAX), class, shape: self.revisions[id].shape, pinned: None, nominated: None }
    }

    fn class_of_stateful_pod(&mut self, mut class: ClassId, spec: &Workload, ordinal: u32) -> ClassId {
        let volumes = self.claims.volumes_of(spec, ordinal);
        if !volumes.is_empty() {
            let mut own = self.cluster().classes.key(class).clone();
            own.volumes.extend(volumes);
            class = self.scheduler.cluster.class(own);
        }
        if self.foresight.reads_identity { self.class_with_identity(class, &spec.id.name, ordinal) } else { class }
    }

    pub(super) fn class_with_identity(&mut self, class: ClassId, set: &str, ordinal: u32) -> ClassId {
        let mut own = self.cluster().classes.key(class).clone();
        let labels = &mut Arc::make_mut(&mut own.rules).labels;
        labels.set(POD_NAME_LABEL, format!("{set}-{ordinal}"));
        labels.set(POD_INDEX_LABEL, ordinal.to_string());
        self.scheduler.cluster.class(own)
    }

    pub(super) fn class_of_replacement(&mut self, id: PodId) -> ClassId {
        let Pod { revision, number, class, .. } = self.pods[id];
        let revision = revision.filter(|_| self.stateful_set_of(id).is_some());
        revision.map_or(class, |revision| self.probe_of(revision, Some(number)).class)
    }

    pub(super) fn add_plain_revision(&mut self, workload: WorkloadId, template: &PodTemplate) -> RevisionId {
        let id = self.revisions.push(Revision {
            workload,
            identity: None,
            rules: template.rules.clone(),
            owner_selector: None,
            class: None,
            shape: self.scheduler.cluster.shape_of(&template.requests),
            prefix: format!("{}-", self.workloads[workload].info.name).into(),
            next_number: 0,
            replicas: 0,
            is_inferred: false,
            pods: Vec::new(),
            available: 0,
            terminating: 0,
        });
        self.workloads[workload].revisions.push(id);
        id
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
        if spec.id.kind != WorkloadKind::StatefulSet {
            revision.prefix = format!("{}-{hash}-", spec.id.name).into();
        }
        revision.owner_selector = spec.id.kind.has_scale().then_some(selector);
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
        self.revisions[id].identity = Some(identity);
        id
    }

    /// A dump's ReplicaSet becomes a revision of its Deployment.
    pub(super) fn adopt_replica_set(&mut self, deployment: WorkloadId, replica_set: &Workload) {
        let key = (replica_set.id.namespace.clone(), replica_set.id.name.clone());
        let id = self.workloads.replica_sets.get(&key).copied();
        let id = id.unwrap_or_else(|| self.add_plain_revision(deployment, &replica_set.template));
        let revision = &mut self.revisions[id];
        revision.identity = Some((replica_set.template_id, self.workloads[deployment].restarts));
        revision.owner_selector = Some(replica_set.selector.clone());
        revision.prefix = format!("{}-", replica_set.id.name).into();
        revision.replicas = replica_set.replicas.unwrap_or(1);
        self.workloads.replica_sets.insert(key, id);
        self.requeue(deployment);
    }

    /// For dumped pods whose revision no object describes. The first to be asked for is taken as the current one.
    pub(super) fn adopt_revision(
        &mut self,
        workload: WorkloadId,
        hash: Option<&Name>,
        template: &PodTemplate,
    ) -> RevisionId {
        let Some(spec) = self.workloads[workload].spec.clone() else {
            return self.add_plain_revision(workload, template);
        };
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
