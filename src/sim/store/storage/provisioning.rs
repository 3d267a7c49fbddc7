//! New volumes, and the nodes that can reach them.
//!
//! Follows `pkg/controller/topology.go` of Kubernetes' CSI external-provisioner.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Storage;
use crate::model::{
    Claim, CsiNode, HOSTNAME_LABEL, Labels, Name, Node, NodeTerm, OLD_ZONE_LABEL, Reach, Selector, Volume, ZONE_LABEL,
};
use crate::scheduler::cluster::nodes::Nodes;
use crate::sim::random::stable_hash;

/// What the input shows of the node labels that tie a volume.
#[derive(Clone, Default)]
pub struct Topologies {
    by_driver: FxHashMap<Name, Vec<Name>>,
    by_class: FxHashMap<Name, Vec<Name>>,
}

/// One node of each place that a volume could go to, by its class and by whether many nodes may mount it.
#[derive(Clone, Default)]
pub struct Places {
    /// That of the nodes for which this holds.
    version: usize,
    known: FxHashMap<(Name, bool), Vec<Arc<Node>>>,
}

fn keys_of(terms: Option<&Vec<NodeTerm>>) -> Vec<Name> {
    let first = terms.and_then(|terms| terms.first());
    first.iter().flat_map(|term| &term.labels.0).map(|requirement| requirement.key.clone()).collect()
}

impl Topologies {
    pub fn learn_drivers(&mut self, node: &CsiNode) {
        for driver in node.drivers.iter().filter(|driver| !driver.topology_keys.is_empty()) {
            self.by_driver.entry(driver.name.clone()).or_insert_with(|| driver.topology_keys.clone());
        }
    }

    pub fn learn_volume(&mut self, volume: &Volume) {
        if volume.claim.is_some() && !volume.class.is_empty() {
            let mut keys = keys_of(volume.reach.node_affinity.as_ref());
            keys.extend(volume.reach.zone_labels.iter().map(|(key, _)| key.clone()));
            self.by_class.entry(volume.class.clone()).or_insert(keys);
        }
    }
}

/// Where nothing in the input tells: a provisioner with such a word in its name makes volumes on one node's own disk.
const LOCAL_PROVISIONERS: [&str; 3] = ["local", "hostpath", "lvm"];

impl Storage {
    /// The labels that a node has to share with `node` to reach a volume made for it.
    fn topology_of(&self, claim: &Claim, node: &Node) -> Labels {
        let class = self.class_of(&claim.spec);
        let driver = class.and_then(|class| class.provisioner.as_ref());
        let allowed = keys_of(self.allowed_topologies(claim));
        let known = (driver.and_then(|driver| self.topologies.by_driver.get(driver)))
            .or(Some(&allowed).filter(|keys| !keys.is_empty()))
            .or(self.topologies.by_class.get(&self.class_name(&claim.spec.class)));
        let label = |key: &str| Some((Name::from(key), node.labels.get(key)?.clone()));
        match known {
            Some(keys) if keys.iter().all(|key| label(key).is_some()) => {
                keys.iter().filter_map(|key| label(key)).collect()
            }
            _ if claim.spec.modes.allow_many_nodes() => Labels::default(),
            _ if driver.is_some_and(|name| LOCAL_PROVISIONERS.iter().any(|word| name.contains(word))) => {
                label(HOSTNAME_LABEL).into_iter().collect()
            }
            _ => label(ZONE_LABEL).or(label(OLD_ZONE_LABEL)).into_iter().collect(),
        }
    }

    fn new_volume(&self, claim: &Claim, node_affinity: Option<Vec<NodeTerm>>) -> Arc<Volume> {
        let driver = self.class_of(&claim.spec).and_then(|class| class.provisioner.clone());
        Arc::new(Volume { reach: Reach { node_affinity, ..Reach::default() }, driver, ..Volume::default() })
    }

    pub(super) fn provision_for(&self, claim: &Claim, node: &Node) -> Arc<Volume> {
        let labels = Selector::from_labels(&self.topology_of(claim, node));
        self.new_volume(claim, (!labels.is_empty()).then(|| vec![NodeTerm { labels, names: Vec::new() }]))
    }

    fn allowed_topologies(&self, claim: &Claim) -> Option<&Vec<NodeTerm>> {
        self.class_of(&claim.spec)?.allowed_topologies.as_ref()
    }

    fn find_places(&self, claim: &Claim, nodes: &Nodes) -> Vec<Arc<Node>> {
        let mut places = BTreeMap::new();
        for (_, node) in nodes.existing().filter(|(_, node)| node.spec.is_within(self.allowed_topologies(claim))) {
            places.entry(Selector::from_labels(&self.topology_of(claim, &node.spec)).0).or_insert(&node.spec);
        }
        places.into_iter().filter(|(place, _)| !place.is_empty()).map(|(_, node)| node.clone()).collect()
    }

    /// With no pod to follow, a volume goes where its claim's name says: a StatefulSet's take the zones in turn.
    pub(super) fn provision_among(&mut self, claim: &Claim, nodes: &Nodes) -> Arc<Volume> {
        if std::mem::replace(&mut self.places.version, nodes.version()) != nodes.version() {
            self.places.known.clear();
        }
        let kind = (self.class_name(&claim.spec.class), claim.spec.modes.allow_many_nodes());
        if !self.places.known.contains_key(&kind) {
            self.places.known.insert(kind.clone(), self.find_places(claim, nodes));
        }
        let places = &self.places.known[&kind];
        let name = &*claim.key.1;
        let numbered = name.rsplit_once('-').and_then(|(stem, ordinal)| Some((stem, ordinal.parse::<u32>().ok()?)));
        // Without the template's name, so that one pod's volumes end up together.
        let (stem, ordinal) = numbered.map_or((name, 0), |(stem, at)| (stem.rsplit('-').next().unwrap_or(stem), at));
        let turn = (stable_hash(stem) >> 32) as usize + ordinal as usize;
        match places.get(turn % places.len().max(1)) {
            Some(node) => self.provision_for(claim, node),
            None => self.new_volume(claim, self.allowed_topologies(claim).cloned()),
        }
    }
}
