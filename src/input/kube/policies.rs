//! The objects that constrain pods from outside: disruption budgets, volumes and ResourcePolicies.

use rustc_hash::FxHashMap;

use super::labels::{labels, selector};
use super::placement::node_terms;
use super::workload::amount;
use crate::input::document::Value;
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::model::{
    Amount, Budget, BudgetLimit, Error, Name, OLD_REGION_LABEL, OLD_ZONE_LABEL, PolicyUnit, REGION_LABEL,
    ResourcePolicy, Volume, ZONE_LABEL,
};

pub fn budget(object: Value, namespace: Name, name: Name) -> Result<Budget, Error> {
    let spec = object.get("spec");
    let limit = match (spec.get("minAvailable"), spec.get("maxUnavailable")) {
        (min, max) if min.exists() && max.exists() => return Err(max.error("cannot be given with `minAvailable`")),
        (_, max) if max.exists() => BudgetLimit::MaxUnavailable(amount(max, 100)?),
        (min, _) if min.exists() => BudgetLimit::MinAvailable(amount(min, 100)?),
        // With neither, the real controller allows no disruption.
        _ => BudgetLimit::MaxUnavailable(Amount::Count(0)),
    };
    let policies = [("IfHealthyBudget", false), ("AlwaysAllow", true)];
    Ok(Budget {
        namespace,
        name,
        selector: spec.get("selector").optional(selector)?,
        limit,
        always_evict_unhealthy: spec.get("unhealthyPodEvictionPolicy").or(false, |policy| policy.choice(&policies))?,
        reported_allowed: object.get("status").get("disruptionsAllowed").optional(Value::count)?,
    })
}

pub fn resource_policy(object: Value, namespace: Name, name: Name) -> Result<ResourcePolicy, Error> {
    let spec = object.get("spec");
    spec.get("strategy").choice_or_first(&[("prefer", ())])?;
    let unit = |unit: Value| {
        Ok(PolicyUnit {
            elastic: unit.get("resource").choice(&[("ecs", false), ("eci", true)])?,
            node_selector: labels(unit.get("nodeSelector"))?,
            max: unit.get("max").optional(Value::count)?,
        })
    };
    Ok(ResourcePolicy {
        namespace,
        name,
        selector: labels(spec.get("selector"))?,
        units: spec.get("units").non_empty()?.each(unit)?,
    })
}

/// The PersistentVolumes of the input.
#[derive(Default)]
pub struct Volumes<'a> {
    by_name: FxHashMap<&'a str, Volume>,
    /// A volume's name, by the namespace and name of the claim that it is reserved for.
    by_claim: FxHashMap<(&'a str, &'a str), &'a str>,
}

impl<'a> Volumes<'a> {
    pub fn read(manifests: &'a [Manifest]) -> Result<Volumes<'a>, Error> {
        let mut volumes = Volumes::default();
        for manifest in manifests.iter().filter(|manifest| manifest.kind.role == Role::Volume) {
            let (spec, labels) =
                (manifest.value().get("spec"), labels(manifest.value().get("metadata").get("labels"))?);
            let zones = |key: &str| Some((key.into(), labels.get(key)?.split("__").map(Name::from).collect()));
            let volume = Volume {
                node_affinity: spec.get("nodeAffinity").optional(|affinity| node_terms(affinity.get("required")))?,
                zone_labels: [OLD_ZONE_LABEL, OLD_REGION_LABEL, ZONE_LABEL, REGION_LABEL]
                    .into_iter()
                    .filter_map(zones)
                    .collect(),
            };
            volumes.by_name.insert(manifest.name(), volume);
            let claim = spec.get("claimRef");
            volumes.by_claim.insert((claim.get("namespace").raw(), claim.get("name").raw()), manifest.name());
        }
        Ok(volumes)
    }

    pub fn bound_to(&self, claim: &'a Manifest) -> Option<&Volume> {
        let named = claim.value().get("spec").get("volumeName").filled().map(Value::raw);
        self.by_name.get(named.or_else(|| self.by_claim.get(&(claim.namespace(), claim.name())).copied())?)
    }
}
