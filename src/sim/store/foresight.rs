//! Shortcuts that rest on knowing every object of a run beforehand, and how they are mended for one that comes later.

use super::Store;
use super::pod::Pod;
use crate::model::{Name, Object, POD_INDEX_LABEL, POD_NAME_LABEL, PodRules, Scenario, Selector};

#[derive(Debug, Clone, Copy)]
pub struct Foresight {
    /// Of all the pods that the run could make. A pod of this priority has nobody to preempt, and need not try.
    pub lowest_priority: i32,
    /// Whether any selector reads the labels that tell a StatefulSet's pods apart. Each pod that has them is a class of
    /// its own, so they are left off until then.
    pub reads_identity: bool,
    /// Only Karpenter asks when a node's pods last changed, so without it no pod has to say.
    pub has_node_pools: bool,
}

fn is_identity(key: &Name) -> bool {
    [POD_NAME_LABEL, POD_INDEX_LABEL].contains(&&**key)
}

fn selects_by_identity(selector: &Option<Selector>) -> bool {
    selector.iter().flat_map(|selector| &selector.0).any(|requirement| is_identity(&requirement.key))
}

impl Foresight {
    pub fn of(scenario: &Scenario) -> Foresight {
        let mut foresight = Foresight { lowest_priority: i32::MAX, reads_identity: false, has_node_pools: false };
        scenario.all_objects().for_each(|object| foresight.learn(object));
        scenario.arrivals.iter().flat_map(|stream| stream.all_rules()).for_each(|rules| foresight.learn_rules(rules));
        foresight
    }

    fn learn(&mut self, object: &Object) {
        match object {
            Object::Pod(pod) => self.learn_rules(&pod.template.rules),
            Object::Workload(workload) => self.learn_rules(&workload.template.rules),
            Object::Service(service) => self.reads_identity |= service.selector.iter().any(|(key, _)| is_identity(key)),
            Object::ResourcePolicy(policy) => {
                self.reads_identity |=
                    policy.selector.0.iter().map(|it| &it.key).chain(&policy.match_label_keys).any(is_identity);
            }
            Object::Budget(budget) => self.reads_identity |= selects_by_identity(&budget.selector),
            Object::Node(_) | Object::Namespace { .. } | Object::Claim(_) | Object::EciProfile(_) => {}
            Object::NodePool(_) => self.has_node_pools = true,
            Object::Hpa(_) | Object::DeschedulerPolicy(_) | Object::NodeClass(_) | Object::NodeClaim(_) => {}
            Object::Quota(_) | Object::Volume(_) | Object::StorageClass(_) | Object::CsiNode(_) => {}
        }
    }

    fn learn_rules(&mut self, pod: &PodRules) {
        self.lowest_priority = self.lowest_priority.min(pod.priority);
        self.reads_identity |= pod.spread.iter().any(|constraint| {
            selects_by_identity(&constraint.selector) || constraint.match_label_keys.iter().any(is_identity)
        }) || pod.affinity_terms().any(|term| {
            selects_by_identity(&term.selector)
                || term.match_label_keys.iter().chain(&term.mismatch_label_keys).any(is_identity)
        });
    }
}

impl Store {
    /// For objects that are not the scenario's, as early as they are known.
    pub fn foresee(&mut self, objects: &[Object]) {
        let before = self.foresight;
        objects.iter().for_each(|object| self.foresight.learn(object));
        if self.foresight.lowest_priority < before.lowest_priority {
            // Pods that wait were parked as if only free room could help them.
            self.scheduler.changes().rules = true;
        }
        if self.foresight.reads_identity && !before.reads_identity {
            for id in self.pods.ids() {
                // A Pod object came with its own labels.
                let pod @ &Pod { class, shape, number, .. } = &self.pods[id];
                let set = self.stateful_set_of(id).filter(|_| pod.is_active() && pod.own_name().is_none());
                if let Some(name) = set.map(|spec| spec.id.name.clone()) {
                    let class = self.class_with_identity(class, &name, number);
                    self.amend_pod(id, class, shape);
                }
            }
        }
    }
}
