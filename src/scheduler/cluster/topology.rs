//! A topology key divides the nodes into *domains*, one for each value of the label.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::nodes::{NodeState, Nodes};
use super::tally::Tally;
use crate::model::Name;
use crate::scheduler::ids::{NodeId, grown};

/// Up to this many domains are handled a domain at a time, on whole words.
pub const FEW_DOMAINS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum TopologyKey {
    Label(Name),
    /// Each node is a domain, whatever its labels.
    Node,
    /// All nodes are one domain.
    Cluster,
}

impl TopologyKey {
    fn value(&self, node: &NodeState) -> Option<Name> {
        match self {
            TopologyKey::Label(key) => node.spec.labels.get(key).cloned(),
            TopologyKey::Node => Some(node.spec.name.clone()),
            TopologyKey::Cluster => Some(Name::default()),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Topology {
    /// Every value ever seen, with its present count of nodes. A domain is an index into this.
    sizes: IndexMap<Name, u32, FxBuildHasher>,
    occupied: usize,
    labelled_nodes: usize,
    domain_by_node: Vec<Option<u32>>,
    /// The domain plus 1, or 0 without the label. Left empty while `is_per_node`, when nothing reads it.
    pub codes: Tally,
    pub missing: Tally,
    version: usize,
}

impl Topology {
    pub fn sync(&mut self, key: &TopologyKey, nodes: &Nodes) {
        if self.version == nodes.version() {
            return;
        }
        let was_per_node = self.is_per_node();
        let changed = nodes.changed_since(self.version);
        self.missing.align(&nodes.order);
        for &id in &changed {
            let state = &nodes.states[id];
            let value = key.value(state).filter(|_| state.exists && !state.is_hidden);
            self.missing.set(&nodes.order, id, u32::from(state.exists && value.is_none()));
            self.assign(id, value);
        }
        if self.is_per_node() {
            self.codes = Tally::default();
        } else {
            self.codes.align(&nodes.order);
            for id in if was_per_node { nodes.states.ids().collect() } else { changed } {
                self.codes.set(&nodes.order, id, self.domain_of(id).map_or(0, |domain| domain as u32 + 1));
            }
        }
        self.version = nodes.version();
    }

    fn assign(&mut self, node: NodeId, value: Option<Name>) {
        if let Some(old) = self.domain_of(node) {
            self.sizes[old] -= 1;
            self.occupied -= usize::from(self.sizes[old] == 0);
            self.labelled_nodes -= 1;
        }
        *grown(&mut self.domain_by_node, node.index()) = value.map(|value| {
            let entry = self.sizes.entry(value);
            let domain = entry.index();
            let size = entry.or_default();
            self.occupied += usize::from(*size == 0);
            *size += 1;
            self.labelled_nodes += 1;
            domain as u32
        });
    }

    #[inline]
    pub fn domain_of(&self, node: NodeId) -> Option<usize> {
        self.domain_by_node.get(node.index()).copied().flatten().map(|domain| domain as usize)
    }

    pub fn name(&self, domain: usize) -> Name {
        self.sizes.get_index(domain).map(|(name, _)| name.clone()).unwrap_or_default()
    }

    /// Domains are numbered below this.
    pub fn domain_limit(&self) -> usize {
        self.sizes.len()
    }

    pub fn occupied_domains(&self) -> usize {
        self.occupied
    }

    /// Many domains of one node each, as with the hostname: counts by node then serve as counts by domain.
    /// Those that are empty by now count too, or a trial's nodes would leave a place in every counter.
    #[inline]
    pub fn is_per_node(&self) -> bool {
        self.domain_limit() > FEW_DOMAINS && self.occupied == self.labelled_nodes
    }
}
