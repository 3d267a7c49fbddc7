//! Elastic capacity, from the scenario's `elastic` and the input's own virtual nodes.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::ScenarioReader;
use super::capacity::{DEFAULT_ZONES, zone_among, zones};
use super::scalars::{chance, delay, duration, price};
use crate::input::assembly::Assembly;
use crate::input::document::Value;
use crate::input::kube::eci::{size_pair, virtual_zone, zone_of_node};
use crate::input::kube::labels::unique;
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::input::units::{LARGEST_AMOUNT, quantity, rate};
use crate::model::{
    ACS_LABEL, Delay, Elastic, ElasticPrices, Error, Name, NodeGroup, Object, OnFailure, Scenario, Size, Throttling,
    Time, VIRTUAL_NODE_PREFIX, VolumeLabels, ZoneChange, ZoneSettings,
};

/// What every region offers: millicores, and the least and most MiB. Memory doubles from one to the other.
const OFFERED: [(i64, i64, i64); 12] = [
    (250, 512, 1 << 10),
    (500, 1 << 10, 2 << 10),
    (1000, 2 << 10, 8 << 10),
    (2000, 1 << 10, 16 << 10),
    (4000, 2 << 10, 32 << 10),
    (8000, 4 << 10, 64 << 10),
    (12_000, 12 << 10, 96 << 10),
    (16_000, 16 << 10, 128 << 10),
    (24_000, 24 << 10, 192 << 10),
    (32_000, 32 << 10, 256 << 10),
    (52_000, 96 << 10, 384 << 10),
    (64_000, 128 << 10, 512 << 10),
];

type Zones = IndexSet<Name, FxBuildHasher>;

fn nodes(manifests: &[Manifest]) -> impl Iterator<Item = Value<'_>> {
    manifests.iter().filter(|manifest| manifest.kind.role == Role::Node).map(Manifest::value)
}

fn sorted<'a>(zones: impl Iterator<Item = &'a str>) -> Zones {
    std::collections::BTreeSet::from_iter(zones).into_iter().map(Name::from).collect()
}

/// The zones of the groups and the Nodes. A scenario that speaks of another among a, b and c relies on that default.
fn zones_of_cluster(assembly: &Assembly, groups: &[NodeGroup]) -> Zones {
    let mut zones: Zones = groups.iter().flat_map(|group| &group.zones).map(|(zone, _)| zone.clone()).collect();
    zones.extend(sorted(nodes(&assembly.manifests).filter_map(zone_of_node)));
    zones.extend(assembly.scenario.value().get("cloud").get("zones").items().map(|zone| zone.raw().into()));
    let (elastic, events) = (assembly.scenario.value().get("elastic"), assembly.scenario.value().get("events"));
    let in_events = events.items().flat_map(Value::items).flat_map(|action| {
        [action.get("zone").raw(), action.get("node").raw().strip_prefix(VIRTUAL_NODE_PREFIX).unwrap_or_default()]
    });
    let mut named = (elastic.get("overrides").children().map(Value::key))
        .chain(elastic.get("vswitches").items().map(Value::raw))
        .chain(in_events);
    if zones.is_empty() || groups.is_empty() && named.any(|zone| DEFAULT_ZONES.contains(&zone) && !zones.contains(zone))
    {
        return DEFAULT_ZONES.map(Name::from).into_iter().collect();
    }
    zones
}

/// Whether the input has any ordinary node, now or in an event.
pub fn has_ordinary_nodes(assembly: &Assembly, groups: &[NodeGroup], elastic_zones: &[Name]) -> bool {
    !groups.is_empty()
        || assembly.manifests.iter().any(|own| own.kind.role == Role::NodePool)
        || nodes(&assembly.manifests).any(|node| virtual_zone(node, elastic_zones).is_none())
}

impl ScenarioReader<'_> {
    /// All of them, and those that need a virtual node.
    fn elastic_zones(&mut self, assembly: &Assembly, groups: &[NodeGroup]) -> Result<(Vec<Name>, Vec<Name>), Error> {
        let value = assembly.scenario.value().get("elastic");
        let given = |manifests, listed: &[Name]| sorted(nodes(manifests).filter_map(|node| virtual_zone(node, listed)));
        let initial = &assembly.manifests[..assembly.initial];
        let mut made = value.get("zones").or(Vec::new(), zones)?;
        if value.exists() && made.is_empty() && given(initial, &[]).is_empty() {
            made.extend(zones_of_cluster(assembly, groups));
            self.assume("elastic.zones", &made.join(", "));
        }
        let all: Zones = made.iter().cloned().chain(given(&assembly.manifests, &made)).collect();
        let at_start = given(initial, &made);
        if !made.is_empty() {
            for zone in at_start.iter().filter(|zone| !made.contains(zone)) {
                self.findings
                    .note("a zone with a virtual Node is elastic, though `elastic.zones` leaves it out", &**zone);
            }
        }
        made.retain(|zone| !at_start.contains(zone));
        Ok((all.into_iter().collect(), made))
    }

    /// `None` with neither `elastic` nor a virtual Node.
    pub(super) fn elastic(&mut self, assembly: &Assembly, groups: &[NodeGroup]) -> Result<Option<Elastic>, Error> {
        let (value, scheduler) = (assembly.scenario.value().get("elastic"), assembly.scenario.value().get("scheduler"));
        let (names, made_zones) = self.elastic_zones(assembly, groups)?;
        if names.is_empty() {
            return Ok(None);
        }
        let mixed = has_ordinary_nodes(assembly, groups, &names);
        let mut settings = ZoneSettings {
            creation_time: Delay::Lognormal { p50: Time::from_seconds(20), p99: Time::from_seconds(60) },
            failure_rate: 0.0,
            retry_delay: Time::from_seconds(10),
            on_failure: OnFailure::Retry,
            stock: None,
            addresses: None,
            spot_stock: None,
            spot_reclaim_rate: 0.05,
        };
        settings.change(&self.zone_change(value)?);
        let mut zones: Vec<_> = names.into_iter().map(|zone| (zone, settings.clone())).collect();
        let overrides = value.get("overrides");
        unique(overrides.children(), "zone", Value::key)?;
        for entry in overrides.children() {
            let at = zone_among(&zones, entry.key(), entry)?;
            zones[at].1.change(&self.zone_change(entry)?);
        }
        self.assume_of_zones(value, zones.len(), "creationTime", "a lognormal time with a p50 of 20s and a p99 of 60s");
        self.assume_of_zones(value, zones.len(), "retryDelay", "10s");
        let prices = |prices: Value| {
            Ok(ElasticPrices {
                vcpu_second: price(prices.get("vcpuSecond"))?,
                gib_second: price(prices.get("gibSecond"))?,
            })
        };
        if value.get("spotPrices").exists() && !value.get("prices").exists() {
            return Err(value.get("spotPrices").error("goes with `prices`"));
        }
        let half = (0.5, "a bill for the second half of each creation");
        Ok(Some(Elastic {
            zones,
            made_zones,
            mixed,
            sees_stock: scheduler.get("seesStock").is_true(),
            throttling: value.get("throttling").optional(throttling)?,
            quota_millicores: value.get("vcpuQuota").optional(millicores)?,
            sizes: sizes(value.get("sizes"))?,
            billed_share: self.assumed(value.get("billedShare"), half, "elastic.billedShare", chance)?,
            prices: value.get("prices").optional(prices)?,
            spot_prices: value.get("spotPrices").optional(prices)?,
            volume_labels: VolumeLabels::default(),
        }))
    }

    fn assume_of_zones(&mut self, elastic: Value, zones: usize, key: &'static str, wording: &str) {
        let overridden = elastic.get("overrides").children().filter(|zone| zone.get(key).exists());
        if !elastic.get(key).exists() && overridden.count() < zones {
            self.assume(&format!("elastic.{key}"), wording);
        }
    }

    /// Those that depend on the objects, and those that no setting lifts.
    pub(super) fn add_elastic_assumptions(&mut self, value: Value, scenario: &Scenario) {
        let Some(elastic) = &scenario.elastic else { return };
        if scenario.uses_spot() {
            self.assume_of_zones(value, elastic.zones.len(), "spotReclaimRate", "5% of spot instances an hour");
            if elastic.prices.is_some() && elastic.spot_prices.is_none() {
                let cause =
                    "pods with k8s.aliyun.com/eci-spot-strategy are billed at `elastic.prices`, which is too much";
                self.findings.warn("spot-price", cause, "give `elastic.spotPrices`");
            }
        }
        let asks_for_acs = |object: &Object| match object {
            Object::Namespace { labels, .. } => labels.is_true(ACS_LABEL),
            Object::ResourcePolicy(policy) => policy.units.iter().any(|unit| unit.is_acs),
            _ => false,
        };
        if scenario.all_objects().any(asks_for_acs)
            || scenario.all_templates().any(|pod| pod.rules.labels.is_true(ACS_LABEL))
        {
            self.assumptions.push("ACS pods are assumed to be created, sized and billed as ECI's are.".into());
        }
        let stock = match elastic.sees_stock {
            true => {
                "scheduler.seesStock is on, as on ACK Pro: a zone with no stock is assumed to take no pod, but still to count for spread."
            }
            false => {
                "scheduler.seesStock is off: the scheduler is assumed not to see a zone's stock, though ACK Pro's does."
            }
        };
        let gate = "The formula of the strict gate is inferred from Alibaba Cloud's documented example. No formula is published.";
        self.assumptions.extend([stock, gate].map(String::from));
    }

    pub(super) fn zone_change(&self, value: Value) -> Result<ZoneChange, Error> {
        let policies = [("retry", OnFailure::Retry), ("replace", OnFailure::Replace)];
        Ok(ZoneChange {
            creation_time: value.get("creationTime").optional(|time| delay(time, self.files))?,
            failure_rate: value.get("failureRate").optional(chance)?,
            retry_delay: value.get("retryDelay").optional(duration)?,
            on_failure: value.get("onFailure").optional(|policy| policy.choice(&policies))?,
            stock: value.get("stock").optional(Value::count)?,
            addresses: value.get("addresses").optional(Value::count)?,
            spot_stock: value.get("spotStock").optional(Value::count)?,
            spot_reclaim_rate: value.get("spotReclaimRate").optional(chance)?,
        })
    }
}

fn millicores(value: Value) -> Result<i64, Error> {
    Ok(value.parse(quantity)?.min(LARGEST_AMOUNT))
}

/// Another count of vCPUs than those on offer comes with 1 to 8 GiB for each.
fn sizes_with(millicores: i64) -> impl Iterator<Item = Size> {
    let offered =
        OFFERED.into_iter().find(|(own, ..)| *own == millicores).map(|(_, least, most)| (least << 20, most << 20));
    let one_each = (i128::from(millicores) * (1 << 30) / 1000).min(LARGEST_AMOUNT.into()) as i64;
    let (least, most) = offered.unwrap_or((one_each, one_each * 8));
    std::iter::successors(Some(least), move |bytes| Some(bytes * 2).filter(|bytes| *bytes <= most))
        .map(move |bytes| Size { millicores, bytes })
}

fn sizes(list: Value) -> Result<Vec<Size>, Error> {
    if !list.exists() {
        return Ok(OFFERED.into_iter().flat_map(|(millicores, ..)| sizes_with(millicores)).collect());
    }
    let mut sizes = Vec::new();
    for item in list.non_empty()?.children() {
        match (size_pair(item.raw()), millicores(item)) {
            (Some(pair), _) => sizes.push(pair),
            (None, Ok(millicores @ 1..)) => sizes.extend(sizes_with(millicores)),
            (None, _) => {
                return Err(item.error("must be above 0: a count of vCPUs such as 4, or a pair such as 4-16Gi"));
            }
        }
    }
    sizes.sort_unstable_by_key(|size| (size.millicores, size.bytes));
    sizes.dedup();
    Ok(sizes)
}

fn throttling(value: Value) -> Result<Throttling, Error> {
    let refill = value.get("refill");
    let refill_per_second = refill.or(20.0, |refill| refill.parse(rate))?;
    if refill_per_second < 1.0 / 3600.0 {
        return Err(refill.error("must be at least 1/h"));
    }
    Ok(Throttling { burst: value.get("burst").or(100, |burst| burst.integer(1..=u32::MAX))?, refill_per_second })
}
