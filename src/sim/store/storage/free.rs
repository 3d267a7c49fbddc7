//! The volumes that no claim has, indexed so that a node need not be tried against the local volumes of all others.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Name, Node, NodeTerm, Operator, Volume};

/// By size and name.
type Sorted = BTreeMap<(i64, Name), Arc<Volume>>;
type Label = (Name, Name);

#[derive(Clone, Default)]
pub struct FreeVolumes {
    all: Sorted,
    /// Each is under some labels, one of which a node needs to reach it, or else under `None`.
    by_label: FxHashMap<Option<Label>, Sorted>,
}

fn key(volume: &Volume) -> (i64, Name) {
    (volume.bytes, volume.name.clone())
}

fn labels_needed(volume: &Volume) -> Vec<Option<Label>> {
    let of_term = |term: &NodeTerm| {
        let listed = term.labels.0.iter().find_map(|requirement| match &requirement.operator {
            Operator::In(values) => Some(values.iter().map(|value| Some((requirement.key.clone(), value.clone())))),
            _ => None,
        });
        listed.map_or(vec![None], Iterator::collect)
    };
    volume.reach.node_affinity.as_ref().map_or(vec![None], |terms| terms.iter().flat_map(of_term).collect())
}

impl FreeVolumes {
    pub fn insert(&mut self, volume: &Arc<Volume>) {
        self.all.insert(key(volume), volume.clone());
        for label in labels_needed(volume) {
            self.by_label.entry(label).or_default().insert(key(volume), volume.clone());
        }
    }

    pub fn remove(&mut self, volume: &Volume) {
        for label in self.all.remove(&key(volume)).iter().flat_map(|volume| labels_needed(volume)) {
            self.by_label.entry(label).or_default().remove(&key(volume));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// By size and name, like `within_reach`.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Volume>> {
        self.all.values()
    }

    pub fn within_reach(&self, node: &Node) -> impl Iterator<Item = &Arc<Volume>> {
        let mut found = BTreeMap::new();
        if !self.is_empty() {
            let labels = node.labels.iter().map(|(key, value)| Some((key.clone(), value.clone()))).chain([None]);
            let listed = labels.filter_map(|label| self.by_label.get(&label)).flatten();
            found.extend(listed.filter(|(_, volume)| node.is_within(volume.reach.node_affinity.as_ref())));
        }
        found.into_values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Reach, Requirement};

    #[test]
    fn a_node_reaches_each_volume_once_and_the_smallest_first() {
        let term = |key: &str, operator| NodeTerm::of([Requirement { key: key.into(), operator }]);
        let within = |key, values: &[&str]| term(key, Operator::In(values.iter().map(|&own| own.into()).collect()));
        let volumes = [
            ("anywhere", 5, None),
            ("own", 4, Some(vec![within("host", &["m", "n"])])),
            ("other", 3, Some(vec![within("host", &["m"])])),
            ("twice", 2, Some(vec![within("host", &["n"]), within("zone", &["a"])])),
            ("unlisted", 1, Some(vec![within("host", &["m"]), term("zone", Operator::Exists)])),
        ]
        .map(|(name, bytes, node_affinity)| {
            let reach = Reach { node_affinity, ..Reach::default() };
            Arc::new(Volume { name: name.into(), bytes, reach, ..Volume::default() })
        });
        let mut free = FreeVolumes::default();
        volumes.iter().for_each(|volume| free.insert(volume));
        let mut node = Node::default();
        node.labels.set("host", "n");
        node.labels.set("zone", "a");
        let reached = |free: &FreeVolumes| Vec::from_iter(free.within_reach(&node).map(|own| own.name.to_string()));
        assert_eq!(reached(&free), ["unlisted", "twice", "own", "anywhere"]);
        free.remove(&volumes[3]);
        assert_eq!(reached(&free), ["unlisted", "own", "anywhere"]);
    }
}
