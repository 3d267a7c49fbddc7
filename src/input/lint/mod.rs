//! Warns of input that is valid but probably not what was meant, or not modelled as it would run.

mod claims;
mod orphans;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::manifest::title;
use super::words::{nearest, quoted};
use crate::model::{
    ADDED_LABELS, Action, CAPACITY_TYPE_LABEL, EciAnnotations, EciSelector, Findings, Labels, NODE_POOL_LABEL, Name,
    Node, OLD_ZONE_LABEL, Object, Phase, PodRules, Requirement, Scenario, SpreadConstraint, VIRTUAL_NODE_LABEL,
    ZONE_LABEL, is_labelled_elastic,
};

struct Survey<'a> {
    scenario: &'a Scenario,
    findings: &'a mut Findings,
    /// The label keys that any node has at any time.
    node_keys: FxHashSet<Name>,
}

pub fn look_for(scenario: &Scenario, findings: &mut Findings) {
    let mut survey = Survey { scenario, findings, node_keys: FxHashSet::default() };
    survey.learn_scripted_labels();
    for object in scenario.all_objects() {
        if let Object::Node(node) = object {
            survey.node(node);
        }
    }

    let mut seen = FxHashSet::default();
    for object in scenario.all_objects() {
        match object {
            Object::Workload(workload) if !workload.is_revision() => {
                survey.rules(&workload.template.rules, &|| workload.id.to_string());
            }
            Object::Pod(pod)
                if pod.node_name.is_none() && pod.history.as_ref().is_none_or(|past| past.phase == Phase::Pending) =>
            {
                let rules = &pod.template.rules;
                if seen.insert(Arc::as_ptr(rules)) {
                    survey.rules(rules, &|| title(&rules.namespace, "Pod", &pod.name));
                }
            }
            Object::ResourcePolicy(policy) if policy.has_elastic_unit() => {
                survey.wants_elastic(title(&policy.namespace, "ResourcePolicy", &policy.name));
            }
            Object::EciProfile(selectors) => selectors.iter().for_each(|selector| survey.profile(selector)),
            Object::Namespace { name, labels } if is_labelled_elastic(labels) => {
                survey.wants_elastic(title("", "Namespace", name))
            }
            _ => {}
        }
    }
    for stream in scenario.arrivals.iter() {
        stream.all_rules().for_each(|rules| survey.rules(rules, &|| format!("stream {}", stream.name)));
    }
    claims::look_for(scenario, findings);
    orphans::look_for(scenario, findings);
}

impl Survey<'_> {
    fn learn_keys(&mut self, labels: &Labels) {
        for (key, _) in labels.iter() {
            if !self.node_keys.contains(key) {
                self.node_keys.insert(key.clone());
            }
        }
    }

    fn learn_scripted_labels(&mut self) {
        let scenario = self.scenario;
        let any_zone = Name::from("zone");
        let of_groups = scenario.node_groups.iter().map(|group| group.node(0, 0));
        of_groups
            .chain(scenario.elastic.iter().map(|elastic| elastic.virtual_node(&any_zone)))
            .for_each(|node| self.learn_keys(&node.labels));
        for pool in scenario.all_objects().filter_map(Object::as_node_pool) {
            let node =
                Node::in_zone(pool.name.clone(), &any_zone, &pool.template.labels, &scenario.cloud.volume_labels);
            scenario
                .cloud
                .types
                .values()
                .map(|own| &own.labels)
                .chain([&node.labels])
                .for_each(|own| self.learn_keys(own));
            let required = pool.requirements.iter().map(|(own, _)| own.key.clone());
            self.node_keys.extend(required.chain([NODE_POOL_LABEL, CAPACITY_TYPE_LABEL].map(Name::from)));
        }
        for event in scenario.events.iter() {
            if let Action::Label { set, .. } = &event.action {
                self.learn_keys(set);
            }
        }
    }

    fn node(&mut self, node: &Node) {
        self.learn_keys(&node.labels);
        if node.labels.get(ZONE_LABEL).is_none() && node.labels.get(OLD_ZONE_LABEL).is_some() {
            let cause = format!(
                "nodes have only the old label {OLD_ZONE_LABEL}; figures use it, but rules on {ZONE_LABEL} and \
                    default spread do not"
            );
            self.findings.warn("old-zone-label", &cause, &*node.name);
        }
        if !node.is_virtual && node.labels.get(VIRTUAL_NODE_LABEL.0).is_some_and(|kind| &**kind == VIRTUAL_NODE_LABEL.1)
        {
            let cause = "virtual-kubelet Nodes with no zone label, or of another cloud than Alibaba's, are simulated as \
                ordinary nodes";
            self.findings.warn("virtual-node", cause, &*node.name);
        }
    }

    fn wants_elastic(&mut self, subject: String) {
        if self.scenario.elastic.is_none() {
            self.findings.warn(
                "no-elastic",
                "there is no virtual Node and no `elastic`, though these send pods to ECI",
                subject,
            );
        }
    }

    fn profile(&mut self, selector: &EciSelector) {
        let subject = &|| title("kube-system", "ConfigMap", "eci-profile");
        self.lost_spread(&selector.annotations, true, subject);
        if !selector.is_for_all() {
            self.wants_elastic(subject());
        }
    }

    fn lost_spread(&mut self, annotations: &EciAnnotations, has_rules: bool, subject: &dyn Fn() -> String) {
        for (set, annotation) in [
            (annotations.fails_fast(), "eci-fail-strategy: fail-fast"),
            (annotations.is_ordered(), "eci-schedule-strategy: VSwitchOrdered"),
            (annotations.zones.is_some() && has_rules && !annotations.is_ordered(), "eci-vswitch"),
        ] {
            if set {
                let cause = format!(
                    "the annotation k8s.aliyun.com/{annotation} turns spreading off: on ECI the provider picks \
                        the zone, and spread and affinity rules are ignored"
                );
                self.findings.warn("eci-no-spread", &cause, subject());
            }
        }
    }

    fn rules(&mut self, rules: &PodRules, subject: &dyn Fn() -> String) {
        self.lost_spread(rules.eci(), rules.has_topology_rules(), subject);
        if is_labelled_elastic(&rules.labels) || rules.eci().burst.is_some() {
            self.wants_elastic(subject());
        }
        if rules.node_name.is_none()
            && !self.scenario.profiles.iter().any(|profile| profile.name == rules.scheduler_name)
        {
            self.findings.warn(
                "scheduler-name",
                &format!("no scheduler profile is called {}, so its pods stay Pending", quoted(&rules.scheduler_name)),
                subject(),
            );
        }
        for mistake in rules.spread.iter().filter_map(|constraint| selector_mistake(constraint, &rules.labels)) {
            self.findings.warn("spread-selector", mistake, subject());
        }
        let terms = rules.affinity_terms();
        for key in
            rules.spread.iter().map(|constraint| &constraint.topology_key).chain(terms.map(|term| &term.topology_key))
        {
            if !self.node_keys.contains(key) {
                let meant = || {
                    nearest(key, &self.node_keys).map(|key| &**key).or((&**key == OLD_ZONE_LABEL).then_some(ZONE_LABEL))
                };
                let advice = || meant().map(|key| format!(" (did you mean `{key}`?)")).unwrap_or_default();
                self.findings.warn_and_advise(
                    "topology-key",
                    &format!("no node has the topology key {}", quoted(key)),
                    subject(),
                    advice,
                );
            }
        }
        if rules.spread.iter().any(|constraint| &*constraint.topology_key == OLD_ZONE_LABEL) {
            self.findings.warn(
                "old-zone-key",
                &format!("the spread modes and maxSkew figures apply to {ZONE_LABEL}, not to the old {OLD_ZONE_LABEL}"),
                subject(),
            );
        }
    }
}

fn selector_mistake(constraint: &SpreadConstraint, own: &Labels) -> Option<&'static str> {
    let fails = |Requirement { key, operator }: &Requirement| {
        !ADDED_LABELS.contains(&&**key) && !operator.accepts(own.get(key).map(|value| &**value))
    };
    match &constraint.selector {
        None => Some("a spread constraint has no labelSelector, so it counts no pod and spreads nothing"),
        Some(selector) if selector.is_empty() && constraint.match_label_keys.is_empty() => {
            Some("a spread constraint's labelSelector is empty, so it counts no pod and spreads nothing")
        }
        Some(selector) if selector.0.iter().any(fails) => Some(
            "a spread constraint's labelSelector does not match the pod's own labels, so these pods are not counted",
        ),
        Some(_) => None,
    }
}
