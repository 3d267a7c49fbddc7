//! The objects that admission reads to complete a pod: PriorityClasses, RuntimeClasses and LimitRanges.
//!
//! Follows Kubernetes' `plugin/pkg/admission/priority/admission.go`, `plugin/pkg/admission/runtimeclass/admission.go`
//! and `plugin/pkg/admission/limitranger/admission.go`.

use rustc_hash::FxHashMap;

use super::labels::labels;
use super::placement::toleration;
use super::requests::{Amounts, Containers, Needs};
use crate::input::document::Value;
use crate::input::manifest::Manifest;
use crate::input::schema::kinds::Role;
use crate::model::{Error, Labels, Toleration};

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

/// One item, of type `Container` or `Pod`.
pub struct LimitRange<'a> {
    name: &'a str,
    is_for_pods: bool,
    defaults: Needs<'a>,
    min: Amounts<'a>,
    max: Amounts<'a>,
}

#[derive(Default)]
pub struct Admission<'a> {
    pub priority_classes: FxHashMap<&'a str, PriorityClass>,
    pub default_priority: Option<PriorityClass>,
    pub runtime_classes: FxHashMap<&'a str, RuntimeClass<'a>>,
    /// By namespace.
    pub limit_ranges: FxHashMap<&'a str, Vec<LimitRange<'a>>>,
}

impl<'a> Admission<'a> {
    pub fn read(manifests: &'a [Manifest]) -> Result<Admission<'a>, Error> {
        let system =
            SYSTEM_CLASSES.map(|(name, value)| (name, PriorityClass { value, may_preempt: true, is_default: false }));
        let mut admission = Admission { priority_classes: system.into_iter().collect(), ..Admission::default() };
        for manifest in manifests {
            match manifest.kind.role {
                Role::PriorityClass => {
                    _ = admission.priority_classes.insert(manifest.name(), priority_class(manifest)?)
                }
                Role::RuntimeClass => {
                    _ = admission.runtime_classes.insert(manifest.name(), runtime_class(manifest.value())?)
                }
                Role::LimitRange => {
                    let ranges = admission.limit_ranges.entry(manifest.namespace()).or_default();
                    ranges.retain(|range| range.name != manifest.name());
                    for item in manifest.value().get("spec").get("limits").items() {
                        if matches!(item.get("type").text()?, "Container" | "Pod") {
                            ranges.push(LimitRange::read(item, manifest.name())?);
                        }
                    }
                    // A pod is measured once its containers have their defaults.
                    ranges.sort_by_key(|range| range.is_for_pods);
                }
                _ => {}
            }
        }
        admission.default_priority =
            admission.priority_classes.values().filter(|class| class.is_default).min().copied();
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

impl<'a> LimitRange<'a> {
    fn read(item: Value<'a>, name: &'a str) -> Result<LimitRange<'a>, Error> {
        let amounts = |key| Amounts::read(item.get(key));
        let (min, max) = (amounts("min")?, amounts("max")?);
        let mut defaults = Needs { requests: amounts("defaultRequest")?, limits: amounts("default")? };
        defaults.limits.fill_from(&max);
        defaults.requests.fill_from(&defaults.limits);
        defaults.requests.fill_from(&min);
        Ok(LimitRange { name, is_for_pods: item.get("type").raw() == "Pod", defaults, min, max })
    }

    /// Fills in the defaults, and tells whether the pod is then within the range.
    pub fn admits(&self, containers: &mut Containers<'a>) -> bool {
        if self.is_for_pods {
            return self.holds(&containers.total());
        }
        let mut admitted = true;
        for needs in containers.needs() {
            needs.limits.fill_from(&self.defaults.limits);
            needs.requests.fill_from(&self.defaults.requests);
            admitted &= self.holds(needs);
        }
        admitted
    }

    fn holds(&self, needs: &Needs) -> bool {
        self.min.iter().all(|(name, min)| needs.requests.get(name) >= Some(min))
            && self.max.iter().all(|(name, max)| needs.limits.get(name).is_some_and(|limit| limit <= max))
            && (self.is_for_pods || needs.limits.iter().all(|(name, limit)| needs.requests.get(name) <= Some(limit)))
    }
}
