//! The objects of time 0. Reading a dump's is most of the work of resolving, so it is done again only if they, or what
//! they depend on, have changed: not for another seed, other events or other timings.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::hash_table::{Entry, HashTable};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::known_names::GroupNames;
use crate::input::assembly::Assembly;
use crate::input::kube::keda::join_made_hpas;
use crate::input::kube::{BATCH, Context, Settings, Shared, TemplateIds, informs_others, read_objects};
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::model::{Error, Findings, NodeGroup, Object};

/// All that the objects depend on.
#[derive(PartialEq)]
struct Basis {
    /// Those of time 0, then the later ones that bear on them.
    manifests: Vec<Manifest>,
    initial: usize,
    settings: Settings,
    group_names: GroupNames,
}

pub struct Initial {
    basis: Basis,
    pub objects: Arc<Vec<Object>>,
    pub shared: Shared,
    pub template_ids: TemplateIds,
    /// What reading them one by one found, and what comparing them did.
    pub findings: [Findings; 2],
}

/// Remembers the last.
#[derive(Default)]
pub struct InitialCache(Mutex<Option<Arc<Initial>>>);

impl InitialCache {
    /// About what the trees of its objects take.
    pub fn held_bytes(&self) -> usize {
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let files = last.iter().flat_map(|last| last.basis.manifests.chunk_by(|a, b| Arc::ptr_eq(&a.tree, &b.tree)));
        files.map(|manifests| manifests[0].tree.bytes()).sum()
    }

    pub(super) fn get(
        &self,
        assembly: &Assembly,
        settings: &Settings,
        groups: &[NodeGroup],
    ) -> Result<Arc<Initial>, Error> {
        let (initial, later) = assembly.manifests.split_at(assembly.initial);
        let basis = Basis {
            manifests: initial
                .iter()
                .chain(later.iter().filter(|manifest| informs_others(manifest)))
                .cloned()
                .collect(),
            initial: initial.len(),
            settings: settings.clone(),
            group_names: GroupNames::new(groups),
        };
        // Not locked while reading, which uses the threads that would wait here.
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = last().clone();
        if let Some(known) = known.filter(|known| known.basis == basis) {
            return Ok(known);
        }
        let read = Arc::new(Initial::read(basis, groups)?);
        *last() = Some(read.clone());
        Ok(read)
    }
}

impl Initial {
    fn read(basis: Basis, groups: &[NodeGroup]) -> Result<Initial, Error> {
        let (shared, mut findings) =
            (Shared::of(&basis.manifests, basis.initial, &basis.settings)?, <[Findings; 2]>::default());
        let context = Context::new(&basis.manifests, &basis.settings, &shared)?;
        let manifests = &basis.manifests[..basis.initial];
        let (objects, template_ids) = read_objects(manifests, 0, &TemplateIds::default(), &context, &mut findings[0])?;
        let mut objects = basis.merge(objects, groups, &mut findings[1])?;
        join_made_hpas(&mut objects);
        Ok(Initial { basis, objects: objects.into(), shared, template_ids, findings })
    }
}

impl Basis {
    /// An object that is given again takes the place of the earlier, as with `kubectl apply`.
    fn merge(
        &self,
        mut objects: Vec<Option<Object>>,
        groups: &[NodeGroup],
        findings: &mut Findings,
    ) -> Result<Vec<Object>, Error> {
        // Positions alone, so that a dump's table stays in the cache.
        let mut first_seen = HashTable::<usize>::with_capacity(objects.len());
        let id_at = |&position: &usize| {
            let manifest = &self.manifests[position];
            (manifest.kind.role, manifest.namespace(), manifest.name())
        };
        let hash_at =
            |position| Some(id_at(&position)).filter(|id| !id.2.is_empty()).map(|id| FxBuildHasher.hash_one(id));
        let hashes: Vec<_> = (0..objects.len()).into_par_iter().with_min_len(BATCH).map(hash_at).collect();
        for (position, manifest) in self.manifests.iter().enumerate().take(objects.len()) {
            let Some(hash) = hashes[position].filter(|_| objects[position].is_some()) else { continue };
            if manifest.kind.role == Role::Node
                && let Some((group, ..)) = self.group_names.find(manifest.name())
            {
                let cause = format!("the node group `{}` gives its nodes such names", groups[group].name);
                return Err(manifest.value().get("metadata").get("name").error(cause));
            }
            let is_it = |at: &usize| hashes[*at] == Some(hash) && id_at(at) == id_at(&position);
            match first_seen.entry(hash, is_it, |at| hashes[*at].unwrap_or_default()) {
                Entry::Vacant(entry) => _ = entry.insert(position),
                Entry::Occupied(entry) => {
                    let mut later = objects[position].take();
                    if let (Some(Object::Workload(old)), Some(Object::Workload(new))) =
                        (&objects[*entry.get()], &mut later)
                    {
                        let new = Arc::make_mut(new);
                        new.replicas = new.replicas.or(old.replicas);
                    }
                    if later != objects[*entry.get()] {
                        findings.note("of an object that is given twice, the later counts", manifest.to_string());
                    }
                    objects[*entry.get()] = later;
                }
            }
        }
        drop(first_seen);
        // Unlike `flatten`, this reuses the allocation.
        objects.retain(Option::is_some);
        Ok(objects.into_iter().map_while(|object| object).collect())
    }
}
