//! Where the scenario meets the objects: its settings for them, and which of them stand at time 0.

use std::collections::hash_map::Entry;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ScenarioReader;
use super::capacity::zone_among;
use super::known_names::{GroupNames, zone_of_virtual_node};
use super::scalars::{chance, delay, namespaced, price};
use crate::input::document::Value;
use crate::input::kube::labels::{labels, unique};
use crate::input::kube::{JobSettings, Settings};
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::model::{Elastic, Error, NodeGroup, Object, Selector, WorkloadKind};

impl ScenarioReader<'_> {
    pub(super) fn settings(
        &self,
        root: Value,
        manifests: &[Manifest],
        elastic: Option<&Elastic>,
    ) -> Result<Settings, Error> {
        let node_price =
            |item: Value| Ok((Selector::from_labels(&labels(item.get("selector"))?), price(item.get("hourlyCost"))?));
        let zones = elastic.map_or(&[][..], |elastic| &elastic.zones);
        let vswitch =
            |entry: Value| Ok((entry.key().into(), zones[zone_among(zones, entry.text()?, entry)?].0.clone()));
        let job = |item: Value| {
            Ok(JobSettings {
                job: item.get("name").optional(|name| existing_job(name, manifests))?,
                lifetime: item.get("lifetime").optional(|time| delay(time, self.files))?,
                failure_rate: item.get("failureRate").optional(chance)?,
            })
        };
        unique(root.get("jobs").items(), "name", |item| item.get("name").raw().trim_start_matches("default/"))?;
        Ok(Settings {
            node_prices: root.get("nodePrices").each(node_price)?,
            jobs: root.get("jobs").each(job)?,
            vswitches: root.get("elastic").get("vswitches").each(vswitch)?,
        })
    }

    /// Some objects are settings, which hold for the whole run.
    pub(super) fn check_applied(&mut self, manifests: &[Manifest]) -> Result<(), Error> {
        for manifest in manifests {
            match manifest.kind.role {
                Role::SchedulerConfig => {
                    return Err(manifest.value().error("an event cannot apply a KubeSchedulerConfiguration"));
                }
                Role::PriorityClass if !manifest.value().get("globalDefault").is_true() => {}
                Role::PriorityClass | Role::LimitRange => {
                    self.findings
                        .warn("defaults that an event applies are read as holding from time 0", manifest.to_string());
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An object that is given again takes the place of the earlier, as with `kubectl apply`.
    pub(super) fn initial_objects(
        &mut self,
        mut objects: Vec<Option<Object>>,
        manifests: &[Manifest],
        groups: &[NodeGroup],
        elastic: Option<&Elastic>,
    ) -> Result<Vec<Object>, Error> {
        let mut first_seen = FxHashMap::with_capacity_and_hasher(objects.len(), FxBuildHasher);
        let group_names = GroupNames::new(groups);
        for (position, manifest) in manifests.iter().enumerate().take(objects.len()) {
            let name = manifest.name();
            if objects[position].is_none() || name.is_empty() {
                continue;
            }
            if manifest.kind.role == Role::Node {
                if let Some((group, ..)) = group_names.find(name) {
                    let cause = format!("the node group `{}` gives its nodes such names", groups[group].name);
                    return Err(manifest.value().get("metadata").get("name").error(cause));
                }
                if elastic
                    .iter()
                    .flat_map(|elastic| &elastic.zones)
                    .any(|(zone, _)| zone_of_virtual_node(name) == Some(zone))
                {
                    self.findings
                        .note("the virtual nodes of `elastic` take the place of Node objects of the same name", name);
                    objects[position] = None;
                    continue;
                }
            }
            match first_seen.entry((manifest.kind.role, manifest.namespace(), name)) {
                Entry::Vacant(entry) => _ = entry.insert(position),
                Entry::Occupied(entry) => {
                    let mut later = objects[position].take();
                    if let (Some(Object::Workload(old)), Some(Object::Workload(new))) =
                        (&objects[*entry.get()], &mut later)
                    {
                        let new = std::sync::Arc::make_mut(new);
                        new.replicas = new.replicas.or(old.replicas);
                    }
                    if later != objects[*entry.get()] {
                        self.findings.note("of an object that is given twice, the later counts", manifest.to_string());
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

fn existing_job(value: Value, manifests: &[Manifest]) -> Result<(crate::model::Name, crate::model::Name), Error> {
    let (namespace, name) = namespaced(value)?;
    let jobs = || manifests.iter().filter(|manifest| manifest.kind.role == Role::Workload(WorkloadKind::Job));
    if jobs().any(|job| job.name() == &*name && job.namespace() == &*namespace) {
        return Ok((namespace, name));
    }
    let names = jobs().map(|job| format!("{}/{}", job.namespace(), job.name()));
    Err(value.unknown("Job", &format!("{namespace}/{name}"), names))
}
