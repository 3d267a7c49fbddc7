//! The objects that admission reads to complete a pod or refuse it: PriorityClasses, RuntimeClasses, LimitRanges and
//! Namespaces. Quotas depend on the other pods, and so are the simulation's to enforce.
//!
//! Follows Kubernetes' `plugin/pkg/admission/priority/admission.go` and `plugin/pkg/admission/runtimeclass/admission.go`.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::labels::labels;
use super::limit_ranges::{LimitRanges, over_time};
use super::placement::toleration;
use super::requests::Amounts;
use crate::input::document::Value;
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::model::{Error, Labels, Time, Toleration};

pub const PREEMPTION_POLICIES: [(&str, bool); 2] = [("PreemptLowerPriority", true), ("Never", false)];
const SYSTEM_CLASSES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
const HIGHEST_USER_PRIORITY: i32 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PriorityClass {
    pub value: i32,
    pub may_preempt: bool,
    is_default: bool,
}

pub struct RuntimeClass<'a> {
    pub overhead: Amounts<'a>,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}

#[derive(Default)]
pub struct Admitters<'a> {
    pub priority_classes: FxHashMap<&'a str, PriorityClass>,
    pub default_priority: Option<(PriorityClass, &'a str)>,
    pub runtime_classes: FxHashMap<&'a str, RuntimeClass<'a>>,
    /// By namespace, then by rising time.
    pub limit_ranges: FxHashMap<&'a str, Vec<(Time, LimitRanges<'a>)>>,
    pub terminating_namespaces: FxHashSet<&'a str>,
}

impl<'a> Admitters<'a> {
    pub fn read(manifests: &'a [Manifest]) -> Result<Admitters<'a>, Error> {
        let system =
            SYSTEM_CLASSES.map(|(name, value)| (name, PriorityClass { value, may_preempt: true, is_default: false }));
        let mut admission = Admitters { priority_classes: system.into_iter().collect(), ..Admitters::default() };
        let mut limit_ranges: BTreeMap<&str, Vec<&Manifest>> = BTreeMap::new();
        for manifest in manifests {
            match manifest.kind.role {
                Role::PriorityClass => {
                    _ = admission.priority_classes.insert(manifest.name(), priority_class(manifest)?)
                }
                Role::RuntimeClass => {
                    _ = admission.runtime_classes.insert(manifest.name(), runtime_class(manifest.value())?)
                }
                Role::LimitRange => limit_ranges.entry(manifest.namespace()).or_default().push(manifest),
                Role::Namespace
                    if manifest.applied_at().is_none()
                        && manifest.value().get("metadata").get("deletionTimestamp").exists() =>
                {
                    admission.terminating_namespaces.insert(manifest.name());
                }
                _ => {}
            }
        }
        for (namespace, manifests) in limit_ranges {
            admission.limit_ranges.insert(namespace, over_time(manifests)?);
        }
        let defaults = admission.priority_classes.iter().filter(|(_, class)| class.is_default);
        admission.default_priority = defaults.map(|(name, class)| (*class, *name)).min();
        Ok(admission)
    }
}

fn priority_class(manifest: &Manifest) -> Result<PriorityClass, Error> {
    let (object, name) = (manifest.value(), manifest.name());
    let allowed = match SYSTEM_CLASSES.iter().find(|(known, _)| *known == name) {
        Some((_, value)) => *value..=*value,
        None if name.starts_with("system-") => {
            return Err(object.get("metadata").get("name").error("names that start with `system-` are reserved"));
        }
        None => i32::MIN..=HIGHEST_USER_PRIORITY,
    };
    Ok(PriorityClass {
        value: object.get("value").or(0, |value| value.integer(allowed))?,
        may_preempt: object.get("preemptionPolicy").or(true, |policy| policy.choice(&PREEMPTION_POLICIES))?,
        is_default: object.get("globalDefault").is_true(),
    })
}

fn runtime_class(object: Value) -> Result<RuntimeClass, Error> {
    Ok(RuntimeClass {
        overhead: Amounts::read(object.get("overhead").get("podFixed"))?,
        node_selector: labels(object.get("scheduling").get("nodeSelector"))?,
        tolerations: object.get("scheduling").get("tolerations").each(toleration)?,
    })
}
