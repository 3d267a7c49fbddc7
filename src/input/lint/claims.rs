//! Claims whose effect on their pods is not modelled in full.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::input::findings::Findings;
use crate::model::{Action, Claim, Controller, Object, PodRules, Scenario, Workload, WorkloadRef};

#[derive(Default)]
pub struct Claims<'a> {
    /// By namespace and name.
    bound: FxHashMap<(&'a str, &'a str), &'a Claim>,
    /// `TEMPLATE-SET`, by namespace: a StatefulSet's claims add an ordinal to it.
    prefixes: FxHashSet<(&'a str, String)>,
    /// Workloads that an event scales up or rolls out, and that may so have a second pod.
    growing: FxHashSet<&'a WorkloadRef>,
}

impl<'a> Claims<'a> {
    pub fn of(scenario: &'a Scenario) -> Claims<'a> {
        let mut claims = Claims::default();
        for object in scenario.all_objects() {
            match object {
                Object::Claim(claim) => _ = claims.bound.insert((&claim.namespace, &claim.name), claim),
                Object::Workload(workload) => {
                    if let Controller::StatefulSet(set) = &workload.controller {
                        let prefix = |claim| (&*workload.id.namespace, format!("{claim}-{}", workload.id.name));
                        claims.prefixes.extend(set.claim_templates.iter().map(prefix));
                    }
                }
                _ => {}
            }
        }
        for event in scenario.events.iter() {
            match &event.action {
                Action::Restart(workload) | Action::ScaleWorkload { workload, replicas: 2.. } => {
                    claims.growing.insert(workload);
                }
                Action::Apply(objects) => {
                    claims.growing.extend(objects.iter().filter_map(Object::as_workload).map(|workload| &workload.id));
                }
                _ => {}
            }
        }
        claims
    }

    pub fn warn_of_unbound(&self, rules: &PodRules, subject: &dyn Fn() -> String, findings: &mut Findings) {
        let namespace = &*rules.namespace;
        for claim in &rules.claims {
            let prefix = claim.rsplit_once('-').map_or("", |(prefix, _)| prefix);
            if !self.bound.contains_key(&(namespace, claim)) && !self.prefixes.contains(&(namespace, prefix.to_owned()))
            {
                let cause = "a claim is not bound to a PersistentVolume of the input, so it ties its pods to no zone";
                findings.warn(cause, subject());
            }
        }
    }

    pub fn warn_of_shared(&self, workload: &Workload, findings: &mut Findings) {
        let is_exclusive =
            |name: &str| self.bound.get(&(&workload.id.namespace, name)).is_some_and(|claim| claim.is_exclusive);
        let has_several_pods = workload.replicas > Some(1)
            || matches!(workload.controller, Controller::DaemonSet { .. })
            || self.growing.contains(&workload.id);
        if has_several_pods && workload.template.rules.claims.iter().any(|name| is_exclusive(name)) {
            let cause = "a ReadWriteOnce or ReadWriteOncePod claim is not held to one node or pod, so pods that share \
                         it start where real ones would wait";
            findings.warn(cause, workload.id.to_string());
        }
    }
}
