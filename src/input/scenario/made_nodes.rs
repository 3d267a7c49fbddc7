//! What the nodes of groups, NodePools and `elastic` need in order to be like the real ones that the objects were written for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ScenarioReader;
use super::capacity::DISK_GIB;
use crate::input::document::Value;
use crate::model::{
    EPHEMERAL_STORAGE, HOSTNAME_LABEL, Name, NodeSource, NodeTerm, Object, Operator, Requirement, Scenario,
    VolumeLabels, ZONE_LABEL,
};

impl ScenarioReader<'_> {
    pub(super) fn complete_made_nodes(&mut self, root: Value, scenario: &mut Scenario) {
        let has_pools = scenario.all_objects().any(|object| object.as_node_pool().is_some());
        if scenario.node_groups.is_empty() && scenario.elastic.is_none() && !has_pools {
            return;
        }
        let is_disk_wanted = scenario.all_requests().any(|requests| requests.amounts.get(EPHEMERAL_STORAGE) > 0);
        let has_attach_limits = scenario.all_objects().any(|object| {
            matches!(object, Object::CsiNode(node) if node.drivers.iter().any(|driver| driver.attach_limit.is_some()))
        });
        let labels = volume_labels(scenario);
        for (group, written) in scenario.node_groups.iter_mut().zip(root.get("nodeGroups").items()) {
            let NodeSource::Written { volume_labels, .. } = &mut group.source else { continue };
            *volume_labels = labels.clone();
            if is_disk_wanted && !written.get("allocatable").get(EPHEMERAL_STORAGE).exists() {
                self.assume(
                    &format!("nodeGroups.{}.allocatable.{EPHEMERAL_STORAGE}", group.name),
                    &format!("{DISK_GIB}Gi"),
                );
            }
        }
        if has_pools {
            Arc::make_mut(&mut scenario.cloud).volume_labels = labels.clone();
            self.assumptions
                .extend(is_disk_wanted.then(|| {
                    format!("Karpenter's new nodes are assumed to have {DISK_GIB}Gi of {EPHEMERAL_STORAGE}.")
                }));
        }
        if has_attach_limits && (has_pools || scenario.node_groups.iter().any(|group| group.adoption().is_none())) {
            self.assumptions
                .push("A new node that copies no other, and that no CSINode names, is assumed to attach any number of volumes.".into());
        }
        scenario.elastic.iter_mut().for_each(|elastic| elastic.volume_labels = labels.clone());
    }
}

fn volume_labels(scenario: &Scenario) -> VolumeLabels {
    let mut asked: BTreeMap<&Name, BTreeSet<&Name>> = BTreeMap::new();
    for object in scenario.all_objects() {
        let terms: &[NodeTerm] = match object {
            Object::Volume(volume) => {
                let regions = volume.reach.zone_labels.iter().filter(|(key, _)| key.ends_with("region"));
                regions.for_each(|(key, values)| asked.entry(key).or_default().extend(values));
                volume.reach.node_affinity.as_deref().unwrap_or_default()
            }
            Object::StorageClass(class) => class.allowed_topologies.as_deref().unwrap_or_default(),
            Object::CsiNode(node) => {
                node.drivers
                    .iter()
                    .flat_map(|driver| &driver.topology_keys)
                    .for_each(|key| _ = asked.entry(key).or_default());
                &[]
            }
            _ => &[],
        };
        for Requirement { key, operator } in terms.iter().flat_map(|term| &term.labels.0) {
            if let Operator::In(values) = operator {
                asked.entry(key).or_default().extend(values);
            }
        }
    }
    let of_groups = scenario.node_groups.iter().flat_map(|group| &group.zones).map(|(zone, _)| zone);
    let zones: BTreeSet<&Name> = of_groups
        .chain(&scenario.cloud.zones)
        .chain(scenario.elastic.iter().flat_map(|e| &e.zones).map(|(zone, _)| zone))
        .collect();
    let mut labels = VolumeLabels::default();
    for (key, values) in asked.into_iter().filter(|(key, _)| ![ZONE_LABEL, HOSTNAME_LABEL].contains(&&***key)) {
        if key.to_lowercase().ends_with("zone") || !values.is_disjoint(&zones) {
            labels.zone_keys.push(key.clone());
        } else if let (true, 1, Some(&region)) = (key.ends_with("region"), values.len(), values.first()) {
            labels.shared.set(key.clone(), region.clone());
        }
    }
    labels
}
