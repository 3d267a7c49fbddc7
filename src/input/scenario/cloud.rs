//! `cloud`, and what the user should know of how it meets the nodes and NodePools.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ScenarioReader;
use super::capacity::DEFAULT_ZONES;
use super::instance_types::{self, SPOT_SHARE};
use super::scalars::{chance, price, zone};
use crate::input::document::Value;
use crate::input::kube::labels::{VALUE, labels};
use crate::model::{
    ARCH_LABEL, CapacityType, Cloud, Error, InstanceType, Karpenter, NODE_POOL_LABEL, Name, Node, NodeGroup, NodePool,
    Notice, Object, OfferingPick, Operator, Scenario, Selector, ZONE_LABEL,
};

/// The ordinary Nodes and the NodePools of the whole run.
pub struct Fleet<'a> {
    pub nodes: Vec<&'a Arc<Node>>,
    pub pools: Vec<&'a Arc<NodePool>>,
}

impl<'a> Fleet<'a> {
    pub fn of(objects: impl Iterator<Item = &'a Object>) -> Fleet<'a> {
        let mut fleet = Fleet { nodes: Vec::new(), pools: Vec::new() };
        for object in objects {
            fleet.nodes.extend(object.as_node().filter(|node| !node.is_virtual));
            fleet.pools.extend(object.as_node_pool());
        }
        fleet
    }

    /// The values that NodePools list for a label.
    fn asked(&self, key: &'a str) -> impl Iterator<Item = &'a Name> {
        let requirements =
            self.pools.iter().flat_map(|pool| &pool.requirements).filter(move |(own, _)| &*own.key == key);
        requirements.flat_map(|(own, _)| if let Operator::In(values) = &own.operator { &values[..] } else { &[] })
    }
}

pub fn capacity_type(value: Value) -> Result<CapacityType, Error> {
    value.choice(&CapacityType::ALL.map(|own| (own.as_str(), own)))
}

pub fn instance_type(name: Value, cloud: &Cloud) -> Result<Arc<InstanceType>, Error> {
    cloud.types.get(name.raw()).cloned().ok_or_else(|| name.unknown("instance type", name.raw(), cloud.types.keys()))
}

/// Its zone and type have to be the cloud's, or a group's.
pub fn offering_pick(value: Value, cloud: &Cloud, groups: &[NodeGroup]) -> Result<OfferingPick, Error> {
    let pick = OfferingPick {
        zone: value.get("zone").optional(zone)?,
        instance_type: value.get("instanceType").optional(|name| VALUE.read(name))?,
        capacity_type: value.get("capacityType").optional(capacity_type)?,
    };
    let mut of_groups = groups.iter().flat_map(|group| (0..group.zones.len()).map(|zone| group.node(zone, 0)));
    let is_known = |zone| cloud.zones.contains(zone) || of_groups.clone().any(|node| node.zone() == Some(zone));
    if let Some(zone) = pick.zone.as_ref().filter(|zone| !is_known(zone)) {
        return Err(value.get("zone").unknown("zone", zone, &cloud.zones));
    }
    if pick.instance_type.is_some() && !of_groups.any(|node| node.instance_type() == pick.instance_type.as_ref()) {
        instance_type(value.get("instanceType"), cloud)?;
    }
    Ok(pick)
}

impl ScenarioReader<'_> {
    /// Without its `stock`, which may name what only groups have. With `needs_types`, it has some even if none is given.
    pub(super) fn cloud(
        &mut self,
        root: Value,
        fleet: &Fleet,
        groups: &[NodeGroup],
        needs_types: bool,
    ) -> Result<Cloud, Error> {
        let value = root.get("cloud");
        let node_price =
            |item: Value| Ok((Selector::from_labels(&labels(item.get("selector"))?), price(item.get("hourlyCost"))?));
        let below_one =
            |rate: Value| Some(chance(rate)?).filter(|rate| *rate < 1.0).ok_or_else(|| rate.error("must be below 1"));
        let mut cloud = Cloud {
            node_prices: root.get("nodePrices").each(node_price)?,
            interruption_rate: value.get("spotInterruptionRate").or(0.0, below_one)?,
            drains_on_notice: value.get("drainOnNotice").is_true(),
            ..Cloud::default()
        };
        self.provision_time.iter().for_each(|time| cloud.provision_time = time.clone());
        cloud.zones = self.zones_of_cloud.clone().unwrap_or_default();
        if cloud.zones.is_empty() {
            let of_groups = groups.iter().flat_map(|group| &group.zones).map(|(zone, _)| zone);
            let mut known: BTreeSet<&Name> =
                fleet.nodes.iter().filter_map(|node| node.zone()).chain(of_groups).collect();
            known.extend(fleet.asked(ZONE_LABEL));
            cloud.zones = if known.is_empty() {
                DEFAULT_ZONES.map(Name::from).into()
            } else {
                known.into_iter().cloned().collect()
            };
            if !fleet.pools.is_empty() {
                self.assume("cloud.zones", &cloud.zones.join(", "));
            }
        }
        let has_eks_reserve = value.get("reserved").choice_or_first(&[("eks", true), ("none", false)])?;
        let listed = value.get("instanceTypes").optional(|types| instance_types::rows(types, self.files))?;
        let has_own_prices = !cloud.node_prices.is_empty()
            || groups.iter().any(|group| group.hourly_cost.is_some())
            || root.get("elastic").get("prices").exists();
        cloud.bills_by_type = listed.is_some() || !has_own_prices;
        let types = match listed {
            Some(rows) => rows.into_iter().map(|row| row.into_type(has_eks_reserve)).collect(),
            None if needs_types => self.stand_in_types(fleet, has_eks_reserve, cloud.bills_by_type),
            None => Vec::new(),
        };
        for own in types {
            cloud.types.entry(own.name.clone()).or_insert_with(|| own.into());
        }
        Ok(cloud)
    }

    fn stand_in_types(&mut self, fleet: &Fleet, has_eks_reserve: bool, are_billed: bool) -> Vec<InstanceType> {
        let archs = fleet.nodes.iter().filter_map(|node| node.labels.get(ARCH_LABEL));
        let has_arm = archs.chain(fleet.asked(ARCH_LABEL)).any(|arch| &**arch == "arm64");
        let prices = format!("relative prices, by which a vCPU with 4 GiB costs 1 an hour, and {SPOT_SHARE} as spot");
        self.assume(
            "cloud.instanceTypes",
            &format!("the nodes' own types beside a generic ladder of sizes, at {prices},"),
        );
        if are_billed {
            let text = "costs are in relative units, not in money: a vCPU with 4 GiB costs 1 an hour. `cloud.instanceTypes` gives real types and prices";
            self.findings.add(&Notice::Note(text.into()));
        }
        [instance_types::of_nodes(fleet.nodes.iter().copied()), instance_types::ladder(has_arm, has_eks_reserve)]
            .concat()
    }

    pub(super) fn karpenter(&mut self, value: Value, fleet: &Fleet) -> Result<Option<Karpenter>, Error> {
        let settings = Karpenter {
            ignores_preferences: value
                .get("preferencePolicy")
                .choice_or_first(&[("Respect", false), ("Ignore", true)])?,
            consolidates_spot_to_spot: value.get("spotToSpotConsolidation").is_true(),
        };
        if value.get("enabled").exists() && !value.get("enabled").is_true() {
            return Ok(None);
        }
        if !fleet.pools.is_empty() {
            if !value.exists() {
                self.assume("karpenter", "one that respects preferences and does not replace spot by spot");
            }
            if self.provision_time.is_none() {
                self.assume("cloud.provisionTime", "90s for Karpenter's new nodes");
            }
        }
        Ok(Some(settings))
    }

    /// Once the scenario is whole.
    pub(super) fn add_cloud_assumptions(&mut self, value: Value, scenario: &Scenario) {
        let (cloud, fleet) = (&scenario.cloud, Fleet::of(scenario.all_objects()));
        let has_karpenter = scenario.karpenter.is_some() && !fleet.pools.is_empty();
        let owners = fleet.nodes.iter().filter_map(|node| node.labels.get(NODE_POOL_LABEL)).collect::<BTreeSet<_>>();
        for name in owners
            .into_iter()
            .filter(|&name| scenario.karpenter.is_some() && fleet.pools.iter().all(|pool| pool.name != *name))
        {
            self.findings.warn(
                "karpenter",
                "the input lacks the NodePools of some nodes, so those neither grow nor shrink",
                &**name,
            );
        }
        let is_typed = has_karpenter || scenario.node_groups.iter().any(|group| group.instance_type.is_some());
        let archs: BTreeSet<_> = cloud.types.values().filter_map(|own| own.labels.get(ARCH_LABEL)).collect();
        if is_typed && archs.len() > 1 {
            self.assumptions.push(format!(
                "Every image is assumed to run on every architecture that its pod's {ARCH_LABEL} allows."
            ));
        }
        if is_typed && !value.get("reserved").exists() {
            self.assume("cloud.reserved", "the share of a node that EKS keeps");
        }
        let of_groups =
            scenario.node_groups.iter().filter(|group| !group.zones.is_empty()).map(|group| group.node(0, 0));
        let of_groups: Vec<Node> = of_groups.collect();
        let nodes = || fleet.nodes.iter().map(|node| &***node).chain(&of_groups);
        let is_spot = |node: &&Node| CapacityType::of(&node.labels) == CapacityType::Spot;
        let has_spot = nodes().any(|node| is_spot(&node))
            || has_karpenter && fleet.pools.iter().any(|pool| pool.allows(CapacityType::Spot));
        if has_spot && !value.get("spotInterruptionRate").exists() {
            self.assume("cloud.spotInterruptionRate", "no interruption of a spot node but by an event");
        }
        let is_listed = |node: &&Node| {
            node.hourly_cost.is_none() && !cloud.node_prices.iter().any(|(own, _)| own.matches(&node.labels))
        };
        for node in nodes().filter(is_listed).filter(|_| value.get("instanceTypes").exists()) {
            match (node.instance_type(), cloud.type_of(node)) {
                (Some(name), None) => {
                    let cause = "`cloud.instanceTypes` lacks the types of some nodes, which have no price and are not consolidated";
                    self.findings.warn("instance-type", cause, &**name);
                }
                (Some(name), Some(own)) if is_spot(&node) && own.spot_price.is_none() => {
                    let cause = "spot nodes of a type with no spotPrice are billed as on demand";
                    self.findings.warn("spot-price", cause, &**name);
                }
                _ => {}
            }
        }
    }
}
