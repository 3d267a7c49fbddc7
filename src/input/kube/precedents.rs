//! Which dumped pods show what admission does to a workload's template.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::status::{owner, timestamp};
use crate::input::document::Value;
use crate::input::manifest::{EDITED_ANNOTATION, Manifest};
use crate::input::schema::kinds::{Role, template_of};
use crate::model::{Error, Name, REVISION_HASH_LABEL, TEMPLATE_HASH_LABEL, WorkloadKind, WorkloadRef};

/// The dumped pods of one revision.
#[derive(Clone)]
pub struct Precedent {
    /// Oldest first, and never empty.
    pods: Arc<[Manifest]>,
    /// The workload whose template they were made from, if that is known.
    made_from: Option<Manifest>,
    created: i64,
}

impl Precedent {
    /// The youngest first: it has met today's webhooks.
    pub fn pods(&self) -> impl Iterator<Item = Value<'_>> + Clone {
        self.pods.iter().rev().map(Manifest::value)
    }

    pub fn template(&self) -> Option<Value<'_>> {
        self.made_from.as_ref().map(|workload| template_of(workload.value()))
    }
}

#[derive(Default)]
pub struct Precedents(FxHashMap<WorkloadRef, Precedent>);

fn revision_hash(pod: &Manifest) -> &str {
    let labels = pod.value().get("metadata").get("labels");
    labels.get(TEMPLATE_HASH_LABEL).filled().unwrap_or(labels.get(REVISION_HASH_LABEL)).raw()
}

fn controller(object: &Manifest) -> Result<Option<WorkloadRef>, Error> {
    let owner = owner(object.value().get("metadata"))?;
    Ok(owner.and_then(|owner| {
        Some(WorkloadRef { namespace: object.namespace().into(), kind: owner.built_in?, name: owner.name })
    }))
}

/// A dump lists them together, and this is quicker than reading each one's owner.
fn are_siblings(one: &Manifest, other: &Manifest) -> bool {
    let [own, others] = [one, other].map(|pod| pod.value().get("metadata").get("ownerReferences"));
    own.has_contents_of(others) && one.namespace() == other.namespace()
}

fn unedited(workload: Option<&&Manifest>) -> Option<Manifest> {
    let is_edited =
        |workload: &Manifest| workload.value().get("metadata").get("annotations").get(EDITED_ANNOTATION).exists();
    workload.copied().filter(|workload| !is_edited(workload)).cloned()
}

impl Precedents {
    /// `manifests` are those of time 0. Of a workload that is there twice, the first is the dump's.
    pub fn of(manifests: &[Manifest]) -> Result<Precedents, Error> {
        if !manifests.iter().any(|manifest| matches!(manifest.kind.role, Role::Workload(_))) {
            return Ok(Precedents::default());
        }
        let (mut workloads, mut pods_by_owner) =
            (FxHashMap::default(), indexmap::IndexMap::<_, Vec<_>, rustc_hash::FxBuildHasher>::default());
        let mut last: Option<(&Manifest, Option<usize>)> = None;
        for manifest in manifests {
            if let Role::Workload(kind) = manifest.kind.role {
                let id = WorkloadRef { namespace: manifest.namespace().into(), kind, name: manifest.name().into() };
                workloads.entry(id).or_insert(manifest);
            } else if manifest.kind.role == Role::Pod {
                let owner = match last.filter(|(last, _)| are_siblings(last, manifest)) {
                    Some((_, owner)) => owner,
                    None => controller(manifest)?.map(|owner| {
                        let entry = pods_by_owner.entry(owner);
                        let index = entry.index();
                        entry.or_default();
                        index
                    }),
                };
                last = Some((manifest, owner));
                if let Some(owner) = owner {
                    let created = manifest.value().get("metadata").get("creationTimestamp").or(i64::MIN, timestamp)?;
                    pods_by_owner[owner].push((created, manifest));
                }
            }
        }
        let mut all = Precedents::default();
        for (id, mut pods) in pods_by_owner {
            pods.sort_by_key(|(created, _)| *created);
            let workload = workloads.get(&id);
            let Some(own) = Precedent::among(&pods, workload) else { continue };
            let parent = match workload {
                Some(workload) => controller(workload)?.map(|parent| (parent, own.clone())),
                // A ReplicaSet that the dump leaves out is known by its name: its Deployment's, and a hash.
                None => id.name.rsplit_once('-').filter(|_| id.kind == WorkloadKind::ReplicaSet).map(|(name, _)| {
                    let parent = WorkloadRef { kind: WorkloadKind::Deployment, name: Name::from(name), ..id.clone() };
                    let made_from = unedited(workloads.get(&parent));
                    (parent, Precedent { made_from, ..own.clone() })
                }),
            };
            for (id, precedent) in parent.into_iter().chain([(id, own)]) {
                if all.0.get(&id).is_none_or(|known| known.created <= precedent.created) {
                    all.0.insert(id, precedent);
                }
            }
        }
        Ok(all)
    }

    pub fn get(&self, workload: &WorkloadRef) -> Option<&Precedent> {
        self.0.get(workload)
    }
}

impl Precedent {
    /// Those of the revision that the workload's status names, or else of the youngest pod's.
    fn among(pods: &[(i64, &Manifest)], workload: Option<&&Manifest>) -> Option<Precedent> {
        let named =
            workload.and_then(|workload| workload.value().get("status").get("updateRevision").filled()).map(Value::raw);
        let current = pods.iter().rfind(|(_, pod)| named.is_none_or(|hash| revision_hash(pod) == hash));
        let &(created, youngest) = current.or(pods.last())?;
        let hash = revision_hash(youngest);
        let alike = pods.iter().map(|(_, pod)| *pod).filter(|pod| revision_hash(pod) == hash);
        Some(Precedent { pods: alike.cloned().collect(), made_from: current.and(unedited(workload)), created })
    }
}
