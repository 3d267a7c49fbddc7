//! PersistentVolumeClaims, and where their volumes can be attached. A StatefulSet's stay in the zone of their first use.

use rustc_hash::FxHashMap;

use crate::model::{Claim, Controller, Labels, Name, NodeTerm, OLD_ZONE_LABEL, Selector, Volume, Workload, ZONE_LABEL};

/// By namespace and name.
#[derive(Debug, Clone, Default)]
pub struct Claims(FxHashMap<(Name, Name), Volume>);

/// The name of a StatefulSet's claim is one of these and its pod's ordinal. Other kinds have none.
fn prefixes(spec: &Workload) -> impl Iterator<Item = String> {
    let templates = if let Controller::StatefulSet(set) = &spec.controller { &set.claim_templates[..] } else { &[] };
    templates.iter().map(|template| format!("{template}-{}-", spec.id.name))
}

fn keys(spec: &Workload, ordinal: u32) -> impl Iterator<Item = (Name, Name)> {
    prefixes(spec).map(move |prefix| (spec.id.namespace.clone(), format!("{prefix}{ordinal}").into()))
}

impl Claims {
    pub fn apply(&mut self, claim: &Claim) {
        self.0.insert((claim.namespace.clone(), claim.name.clone()), claim.volume.clone());
    }

    /// Those that tie a pod to some nodes.
    pub fn volumes(&self, claims: impl Iterator<Item = (Name, Name)>) -> Vec<Volume> {
        claims.filter_map(|key| self.0.get(&key)).filter(|volume| **volume != Volume::default()).cloned().collect()
    }

    pub fn volumes_of(&self, spec: &Workload, ordinal: u32) -> Vec<Volume> {
        self.volumes(keys(spec, ordinal))
    }

    /// A claim with no volume yet gets one in the zone of the node that its pod has just been bound to.
    pub fn provision(&mut self, spec: &Workload, ordinal: u32, node: &Labels) {
        let zone = [ZONE_LABEL, OLD_ZONE_LABEL].into_iter().find_map(|key| Some((key, node.get(key)?.clone())));
        let terms =
            |zone| vec![NodeTerm { labels: Selector::from_labels(&Labels::from_iter([zone])), names: Vec::new() }];
        for key in keys(spec, ordinal) {
            self.0.entry(key).or_insert_with(|| Volume { node_affinity: zone.clone().map(terms), ..Volume::default() });
        }
    }

    pub fn delete(&mut self, spec: &Workload, ordinal: u32) {
        keys(spec, ordinal).for_each(|key| _ = self.0.remove(&key));
    }

    /// Claims that outlived a scale-down too.
    pub fn delete_all(&mut self, spec: &Workload) {
        let prefixes: Vec<String> = prefixes(spec).collect();
        let is_its_own = |claim: &str| {
            prefixes
                .iter()
                .filter_map(|prefix| claim.strip_prefix(prefix))
                .any(|ordinal| ordinal.parse::<u32>().is_ok())
        };
        self.0.retain(|(namespace, claim), _| *namespace != spec.id.namespace || !is_its_own(claim));
    }
}
