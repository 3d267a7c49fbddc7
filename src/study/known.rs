//! The workloads that a run will report, as far as its scenario tells.

use std::collections::BTreeSet;

use crate::metrics::Figure;
use crate::model::{Object, Owner, PodRules, STREAM_KIND, Scenario, WorkloadKind, ZONE_LABEL};

pub struct Known<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// Of its pods, with their namespace.
    pub rules: &'a PodRules,
    /// Its pods are reported under its owner.
    pub is_revision: bool,
    keeps_a_count: bool,
}

impl<'a> Known<'a> {
    /// One that only its pods tell of comes once for each.
    pub fn all(scenario: &'a Scenario) -> Vec<Known<'a>> {
        let workloads = scenario.all_objects().filter_map(Object::as_workload);
        let given: BTreeSet<_> =
            workloads.map(|own| (&*own.id.namespace, own.id.kind.as_str(), &*own.id.name)).collect();
        let is_given = |rules: &PodRules, owner: &Owner| {
            // A ReplicaSet that a dump leaves out is known by its Deployment's name and a hash.
            let stem = owner.name.rsplit_once('-').filter(|_| owner.built_in == Some(WorkloadKind::ReplicaSet));
            owner.built_in.is_some() && given.contains(&(&rules.namespace, &owner.kind, &owner.name))
                || stem.is_some_and(|(name, _)| given.contains(&(&rules.namespace, "Deployment", name)))
        };
        let objects = scenario.all_objects().filter_map(|object| match object {
            Object::Workload(own) => Some(Known {
                kind: own.id.kind.as_str(),
                name: &own.id.name,
                rules: &own.template.rules,
                is_revision: own.is_revision()
                    && own.owner.as_ref().is_some_and(|by| is_given(&own.template.rules, by)),
                keeps_a_count: own.id.kind.has_scale(),
            }),
            Object::Pod(pod) => pod.history.as_ref()?.owner.as_ref().map(|owner| Known {
                kind: &owner.kind,
                name: &owner.name,
                rules: &pod.template.rules,
                is_revision: is_given(&pod.template.rules, owner) || &*owner.kind == "Node",
                keeps_a_count: pod.operator().is_some(),
            }),
            _ => None,
        });
        let streams = scenario.arrivals.iter().map(|stream| Known {
            kind: STREAM_KIND,
            name: &stream.name,
            rules: &stream.template.rules,
            is_revision: false,
            keeps_a_count: false,
        });
        objects.chain(streams).collect()
    }

    /// False only if the figure is sure to be null.
    pub fn may_have(&self, figure: &Figure) -> bool {
        match figure.name {
            "seconds_down" | "min_available_share" | "missing_pod_seconds" | "down_for_good" => self.keeps_a_count,
            "seconds_over_max_skew" => self.rules.spread.iter().any(|own| &*own.topology_key == ZONE_LABEL),
            name if name.starts_with("scale_up_s") => self.keeps_a_count || self.kind == "DaemonSet",
            _ => true,
        }
    }
}
