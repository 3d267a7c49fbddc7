//! The nodes of each domain, for a topology of many small domains such as racks. A domain's count can then be kept on
//! each of its nodes, where it is compared 64 nodes at a time.

use super::order::Order;
use super::topology::{FEW_DOMAINS, Topology};
use crate::scheduler::ids::NodeId;

/// A bind takes a step for each node of its domain.
const LARGEST_SMALL_DOMAIN: usize = 64;

#[derive(Debug, Clone)]
pub struct Members {
    /// Domain after domain.
    nodes: Vec<NodeId>,
    /// Where each domain starts, and where the last ends.
    starts: Vec<usize>,
}

impl Members {
    /// `None` unless its domains are many and small.
    pub fn of(topology: &Topology, order: &Order) -> Option<Members> {
        if topology.is_per_node() || topology.occupied_domains() <= FEW_DOMAINS {
            return None;
        }
        let labelled = || order.list().iter().filter_map(|&node| Some((topology.domain_of(node)?, node)));
        let mut starts = vec![0; topology.domain_limit() + 1];
        labelled().for_each(|(domain, _)| starts[domain] += 1);
        if starts.iter().any(|&size| size > LARGEST_SMALL_DOMAIN) {
            return None;
        }
        // Each domain is filled from its end.
        (1..starts.len()).for_each(|domain| starts[domain] += starts[domain - 1]);
        let mut nodes = vec![NodeId::default(); starts[topology.domain_limit()]];
        for (domain, node) in labelled() {
            starts[domain] -= 1;
            nodes[starts[domain]] = node;
        }
        Some(Members { nodes, starts })
    }

    pub fn in_domain(&self, domain: usize) -> &[NodeId] {
        &self.nodes[self.starts[domain]..self.starts[domain + 1]]
    }
}
