//! What a run assumes of objects whose behaviour the input does not give.

use std::collections::BTreeSet;

use crate::model::{Object, Scenario};

pub fn of_objects(scenario: &Scenario) -> Vec<String> {
    let (mut operators, mut has_provisioner) = (BTreeSet::new(), false);
    for object in scenario.all_objects() {
        match object {
            Object::Pod(pod) => operators.extend(pod.operator().map(|owner| &*owner.kind)),
            Object::StorageClass(class) => has_provisioner |= class.provisioner.is_some(),
            _ => {}
        }
    }
    let mut assumptions = Vec::new();
    if !operators.is_empty() {
        let kinds = Vec::from_iter(operators).join(", ");
        assumptions
            .push(format!("The controller of a {kinds} is assumed to replace each pod that it loses with a copy."));
    }
    if has_provisioner {
        assumptions.push(
            "New volumes are assumed to be made at once. Unless CSINodes, the class or its other volumes tell otherwise, one for a single node is tied to its zone."
                .into(),
        );
    }
    assumptions
}
