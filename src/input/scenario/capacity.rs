//! Node groups.

use std::ops::RangeInclusive;

use super::ScenarioReader;
use super::autoscaler::Autoscaler;
use super::cloud::{Fleet, capacity_type, instance_type, offering_pick};
use super::scalars::{chance, delay, duration, positive_duration, price, zone};
use crate::input::assembly::Assembly;
use crate::input::document::{Kind, Value};
use crate::input::kube::labels::{DNS_LABEL, VALUE, labels, unique};
use crate::input::kube::node::{allocatable, taints};
use crate::model::{
    Adoption, Autoscaling, CPU, Delay, EPHEMERAL_STORAGE, Error, HOSTNAME_LABEL, MEMORY, Name, NodeGroup, NodeSource,
    Object, PROVISION_TIME, Scenario, Selector, Size, USUAL_PODS, VolumeLabels, ZONE_LABEL,
};

pub const DEFAULT_ZONES: [&str; 3] = ["a", "b", "c"];
/// A node's ephemeral storage, unless its group says otherwise.
pub const DISK_GIB: i64 = 100;
const MOST_ZONES: usize = 1000;

pub fn zones(list: Value) -> Result<Vec<Name>, Error> {
    unique(list.children(), "name", Value::raw)?;
    bounded(list)?.children().map(zone).collect()
}

fn bounded(zones: Value) -> Result<Value, Error> {
    match zones.non_empty()?.children().nth(MOST_ZONES) {
        Some(_) => Err(zones.error(format!("is past the limit of {MOST_ZONES} zones"))),
        None => Ok(zones),
    }
}

/// The position among `zones` of the one that is called `name` at `place`.
pub fn zone_among<T>(zones: &[(Name, T)], name: &str, place: Value) -> Result<usize, Error> {
    let names = || zones.iter().map(|(zone, _)| zone);
    names().position(|zone| **zone == *name).ok_or_else(|| place.unknown("zone", name, names()))
}

/// A count for each of `zones` that `value` gives one to.
pub fn per_zone(value: Value, zones: &[(Name, u32)]) -> Result<Vec<Option<u32>>, Error> {
    if !value.is_container() {
        return Ok(vec![Some(value.count()?); zones.len()]);
    }
    unique(value.children(), "zone", Value::key)?;
    let mut counts = vec![None; zones.len()];
    for entry in value.children() {
        counts[zone_among(zones, entry.key(), entry)?] = Some(entry.count()?);
    }
    Ok(counts)
}

impl ScenarioReader<'_> {
    pub(super) fn node_groups(&mut self, list: Value) -> Result<Vec<NodeGroup>, Error> {
        let groups = list.each(|group| self.node_group(group))?;
        unique(list.items(), "name", |group| group.get("name").raw())?;
        Ok(groups)
    }

    /// Still without its instance type and its autoscaling, and if it adopts Nodes, without zones.
    fn node_group(&mut self, group: Value) -> Result<NodeGroup, Error> {
        let name = DNS_LABEL.read(group.get("name"))?;
        if let Some(own) =
            group.get("labels").children().find(|label| matches!(label.key(), ZONE_LABEL | HOSTNAME_LABEL))
        {
            return Err(own.error("is set on each node from its zone and name"));
        }
        for other in ["adopt", "instanceType"].into_iter().filter(|_| group.get("allocatable").exists()) {
            group.one_of(&[other, "allocatable"])?;
        }
        let (zones, source) = match group.get("adopt").optional(labels)? {
            Some(own) => {
                let (selector, is_remade) = (Selector::from_labels(&own), group.get("nodesPerZone").exists());
                (Vec::new(), NodeSource::Adopted(Adoption { selector, models: Vec::new(), is_remade }))
            }
            None => (self.group_zones(group, &name)?, self.written_node(group, &name)?),
        };
        Ok(NodeGroup {
            name,
            zones,
            source,
            capacity_type: group.get("capacityType").optional(capacity_type)?,
            labels: labels(group.get("labels"))?,
            taints: taints(group.get("taints"))?,
            hourly_cost: group.get("hourlyCost").optional(price)?,
            ..NodeGroup::default()
        })
    }

    fn group_zones(&mut self, group: Value, name: &str) -> Result<Vec<(Name, u32)>, Error> {
        let (counts, autoscaling) = (group.get("nodesPerZone"), group.get("autoscaling"));
        let names = if counts.kind() == Kind::Map && !group.get("zones").exists() {
            let named = |entry: Value| {
                VALUE.check(if entry.key().is_empty() { " " } else { entry.key() }, entry).map(Name::from)
            };
            bounded(counts)?.children().map(named).collect::<Result<_, _>>()?
        } else if let Some(of_cloud) = &self.zones_of_cloud {
            group.get("zones").or(of_cloud.clone(), zones)?
        } else {
            let usual = (DEFAULT_ZONES.map(Name::from).into(), "a, b and c");
            self.assumed(group.get("zones"), usual, &format!("nodeGroups.{name}.zones"), zones)?
        };
        let start = if autoscaling.exists() { autoscaling.get("minPerZone").or(0, Value::count)? } else { 1 };
        let mut zones: Vec<(Name, u32)> = names.into_iter().map(|zone| (zone, start)).collect();
        match counts.optional(|counts| per_zone(counts, &zones))? {
            Some(counts) => zones.iter_mut().zip(counts).for_each(|(zone, count)| zone.1 = count.unwrap_or(0)),
            None if !autoscaling.exists() => self.assume(&format!("nodeGroups.{name}.nodesPerZone"), "1"),
            None => {}
        }
        Ok(zones)
    }

    fn written_node(&mut self, group: Value, name: &str) -> Result<NodeSource, Error> {
        let amounts = group.get("allocatable");
        let (mut allocatable, slots) = allocatable(amounts)?;
        let names = [CPU, MEMORY, "pods", EPHEMERAL_STORAGE, "DOMAIN/NAME"];
        let is_known = |key: &str| names.contains(&key) || key.contains('/') || key.starts_with("hugepages-");
        if let Some(entry) = amounts.children().find(|entry| !is_known(entry.key())) {
            return Err(entry.unknown("resource", entry.key(), names));
        }
        let Size { millicores, bytes } = &mut allocatable.size;
        for (key, amount, usual, wording) in [(CPU, millicores, 16_000, "16"), (MEMORY, bytes, 64 << 30, "64Gi")] {
            if !amounts.get(key).exists() && !group.get("instanceType").exists() {
                self.assume(&format!("nodeGroups.{name}.allocatable.{key}"), wording);
                *amount = usual;
            }
        }
        if !amounts.get(EPHEMERAL_STORAGE).exists() {
            allocatable.others.push((EPHEMERAL_STORAGE.into(), DISK_GIB << 30));
            allocatable.others.sort();
        }
        Ok(NodeSource::Written {
            allocatable,
            pod_slots: slots.unwrap_or(USUAL_PODS.into()),
            volume_labels: VolumeLabels::default(),
        })
    }

    /// `group` is the name of one that the scenario has. `total` are the limits that a dump gives.
    pub(super) fn autoscaling(
        &mut self,
        value: Value,
        group: Option<&Name>,
        total: Option<RangeInclusive<u32>>,
        autoscaler: &Autoscaler,
    ) -> Result<Autoscaling, Error> {
        let (min, max, time) = (value.get("minPerZone"), value.get("maxPerZone"), value.get("provisionTime"));
        let min_per_zone = min.or(0, Value::count)?;
        let most = total.as_ref().map_or(1000, |total| *total.end()).max(min_per_zone);
        let path = group.map(|name| format!("nodeGroups.{name}.autoscaling"));
        if let Some(path) = path.as_ref().filter(|_| !max.exists() && total.is_none()) {
            self.assume(&format!("{path}.maxPerZone"), &most.to_string());
        }
        if !time.exists() && self.provision_time.is_none() {
            self.assume(&format!("{}.provisionTime", path.as_deref().unwrap_or("cloud")), "90s");
        }
        let (least, highest) = total.map_or((0, u32::MAX), RangeInclusive::into_inner);
        let usual_time = self.provision_time.clone().unwrap_or(Delay::Fixed(PROVISION_TIME));
        Ok(Autoscaling {
            min_per_zone,
            max_per_zone: max.or(most, |max| max.integer(min_per_zone..=i32::MAX.unsigned_abs()))?,
            total: if min.exists() { 0 } else { least }..=if max.exists() { u32::MAX } else { highest },
            provision_time: time.or(usual_time, |time| delay(time, self.files))?,
            failure_rate: value.get("failureRate").or(0.0, chance)?,
            scan_interval: value.get("scanInterval").or(autoscaler.scan_interval, positive_duration)?,
            scale_down_after: value.get("scaleDownAfter").or(autoscaler.unneeded_time, duration)?,
            priorities: Vec::new(),
        })
    }

    /// All that makes and prices nodes. `applied` are the objects that events apply.
    pub(super) fn add_provisioners(
        &mut self,
        assembly: &Assembly,
        applied: &[Option<Object>],
        scenario: &mut Scenario,
    ) -> Result<(), Error> {
        let (root, objects, groups) = (assembly.scenario.value(), scenario.objects.clone(), &mut scenario.node_groups);
        let (written, fleet) = (root.get("nodeGroups"), Fleet::of(objects.iter().chain(applied.iter().flatten())));
        let autoscaler = self.autoscaler(root.get("clusterAutoscaler"), &assembly.manifests)?;
        let at_start: Vec<_> = objects.iter().filter_map(Object::as_node).filter(|node| !node.is_virtual).collect();
        self.adopt_nodes(groups, written, &at_start, &autoscaler)?;
        scenario.karpenter = self.karpenter(root.get("karpenter"), &fleet)?;

        let upgrades = root.get("events").items().map(|event| event.get("upgrade"));
        let needs_types = scenario.karpenter.is_some() && !fleet.pools.is_empty()
            || groups.iter().any(|group| group.adoption().is_some())
            || written.items().chain(upgrades).any(|own| own.get("instanceType").exists());
        let mut cloud = self.cloud(root, &fleet, groups, needs_types)?;
        for (group, value) in groups.iter_mut().zip(written.items()) {
            group.instance_type = value.get("instanceType").optional(|name| instance_type(name, &cloud))?;
            if group.instance_type.is_some() && group.adoption().is_some_and(|own| !own.is_remade) {
                let text = "only the new nodes of these groups have their instanceType. With `nodesPerZone`, all do from the start";
                self.findings.note(text, &*group.name);
            }
        }
        let stock = |own: Value| Ok((offering_pick(own, &cloud, groups)?, own.get("nodes").count()?));
        cloud.stock = root.get("cloud").get("stock").each(stock)?;
        (scenario.cloud, scenario.cluster_autoscaler) = (cloud.into(), autoscaler.flags);
        Ok(())
    }
}
