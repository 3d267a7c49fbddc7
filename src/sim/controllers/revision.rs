//! A revision is the pods that a workload makes from one template. For a Deployment, that is a ReplicaSet.

use std::sync::Arc;

use super::daemon_set;
use crate::model::{
    Labels, Name, PodRules, PodTemplate, REVISION_HASH_LABEL, Selector, TEMPLATE_HASH_LABEL, Workload, WorkloadKind,
};
use crate::scheduler::cluster::classes::ClassSpec;
use crate::scheduler::ids::{ClassId, PodId, ShapeId};
use crate::sim::pod::{Pod, RevisionId, WorkloadId};
use crate::sim::random::stable_hash;
use crate::sim::world::World;

/// A template, and how often the workload had been restarted.
type Identity = (u32, u32);

#[derive(Debug)]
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
    pub next_number: u32,
    /// As a ReplicaSet: the pods that it asks for.
    pub replicas: u32,
    /// A ReplicaSet that the dump left out. It asks for as many pods as it is found with.
    pub is_inferred: bool,
    /// The active ones.
    pub pods: Vec<PodId>,
    pub available: u32,
    pub terminating: u32,
}

/// Letters and digits that spell no word, as in Kubernetes' own hashes.
fn template_hash(name: &str, ordinal: usize) -> Name {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let hash = stable_hash(&format!("{name}/{ordinal}"));
    let letters = std::iter::successors(Some(hash), |rest| Some(rest / ALPHABET.len() as u64));
    letters.take(8).map(|rest| char::from(ALPHABET[(rest % ALPHABET.len() as u64) as usize])).collect::<String>().into()
}

impl World<'_> {
    pub fn class_for(&mut self, rules: Arc<PodRules>, owner_selector: Option<Selector>) -> ClassId {
        let volume = |claim: &Name| self.claims.get(&(rules.namespace.clone(), claim.clone())).cloned();
        let volumes = rules.claims.iter().filter_map(volume).filter(|volume| *volume != Default::default()).collect();
        self.scheduler.cluster.class(ClassSpec { rules, owner_selector, volumes })
    }

    /// Not yet submitted.
    #[inline]
    pub fn next_pod(&mut self, id: RevisionId) -> Pod {
        let class = self.revision_class(id);
        let revision = &mut self.revisions[id];
        revision.next_number = revision.next_number.wrapping_add(1);
        Pod { revision: Some(id), number: revision.next_number.wrapping_sub(1), ..Pod::new(class, revision.shape) }
    }

    #[inline]
    pub fn revision_class(&mut self, id: RevisionId) -> ClassId {
        self.revisions[id].class.unwrap_or_else(|| {
            let (rules, selector) = (self.revisions[id].rules.clone(), self.revisions[id].owner_selector.clone());
            let is_lasting = rules.claims.is_empty();
            let class = self.class_for(rules, selector);
            self.revisions[id].class = is_lasting.then_some(class);
            class
        })
    }

    pub fn revision_shape(&self, id: RevisionId) -> ShapeId {
        self.revisions[id].shape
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
        match spec.id.kind {
            WorkloadKind::Deployment => {
                Arc::make_mut(&mut revision.rules).labels.set(TEMPLATE_HASH_LABEL, hash.clone());
                selector.0.extend(Selector::from_labels(&Labels::from_iter([(TEMPLATE_HASH_LABEL, hash.clone())])).0);
            }
            WorkloadKind::StatefulSet | WorkloadKind::DaemonSet => {
                Arc::make_mut(&mut revision.rules).labels.set(REVISION_HASH_LABEL, hash.clone());
            }
            _ => {}
        }
        if spec.id.kind == WorkloadKind::DaemonSet {
            daemon_set::adapt_rules(Arc::make_mut(&mut revision.rules));
        }
        if spec.id.kind != WorkloadKind::StatefulSet {
            revision.prefix = format!("{}-{hash}-", spec.id.name).into();
        }
        revision.owner_selector =
            (![WorkloadKind::DaemonSet, WorkloadKind::Job].contains(&spec.id.kind)).then_some(selector);
        id
    }

    pub fn find_current_revision(&self, workload: WorkloadId, spec: &Workload) -> Option<RevisionId> {
        let entry = &self.workloads[workload];
        let identity = Some((spec.template_id, entry.restarts));
        entry.revisions.iter().rev().copied().find(|&id| self.revisions[id].identity == identity)
    }

    /// The revision of the workload's present template, made if need be.
    pub fn current_revision(&mut self, workload: WorkloadId, spec: &Workload) -> RevisionId {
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
        let id = self.controllers.replica_sets.get(&key).copied();
        let id = id.unwrap_or_else(|| self.add_plain_revision(deployment, &replica_set.template));
        let revision = &mut self.revisions[id];
        revision.identity = Some((replica_set.template_id, self.workloads[deployment].restarts));
        revision.owner_selector = Some(replica_set.selector.clone());
        revision.prefix = format!("{}-", replica_set.id.name).into();
        revision.replicas = replica_set.replicas.unwrap_or(1);
        self.controllers.replica_sets.insert(key, id);
        self.resync(deployment);
    }

    /// For dumped pods whose revision no object describes. The first to be asked for is taken as the current one.
    pub fn adopt_revision(&mut self, workload: WorkloadId, hash: Option<&Name>, template: &PodTemplate) -> RevisionId {
        let Some(spec) = self.workloads[workload].spec.clone() else {
            return self.add_plain_revision(workload, template);
        };
        let has_revisions =
            matches!(spec.id.kind, WorkloadKind::Deployment | WorkloadKind::StatefulSet | WorkloadKind::DaemonSet);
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
