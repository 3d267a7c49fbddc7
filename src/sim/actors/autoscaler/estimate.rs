//! How many of a pool's nodes the waiting pods need.
//!
//! Follows cluster-autoscaler's `estimator/binpacking_estimator.go`.

use super::template::Template;
use crate::model::{Error, GPU, HOSTNAME_LABEL, Size};
use crate::scheduler::Probe;
use crate::scheduler::ids::NodeId;
use crate::sim::store::{Store, WhatIf};

/// Waiting pods of one class and shape.
#[derive(Debug, Clone)]
pub struct LikePods {
    pub probe: Probe,
    pub size: Size,
    pub count: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Estimate {
    pub nodes: u32,
    pub pods: usize,
    pub requested: Size,
    pub gpus: i64,
}

struct Packing<'a> {
    template: &'a Template,
    most_nodes: usize,
    /// The place of the first copy in the visiting order, and where the next search starts.
    first: usize,
    cursor: usize,
    copies: usize,
    /// With whether it has a pod.
    last: Option<(NodeId, bool)>,
    estimate: Estimate,
}

/// Only such a pod is tried on the nodes that were there before the estimate.
pub fn spreads_by_host(pod: Probe, store: &Store) -> bool {
    store.rules(pod.class).spread.iter().any(|own| &*own.topology_key == HOSTNAME_LABEL)
}

impl Packing<'_> {
    fn place(&mut self, pods: &LikePods, node: NodeId, what_if: &mut WhatIf<'_>) {
        what_if.place(pods.probe, node);
        let estimate = &mut self.estimate;
        (estimate.pods, estimate.requested) = (estimate.pods + 1, estimate.requested.plus(pods.size));
        estimate.gpus =
            estimate.gpus.saturating_add(what_if.cluster().shape(pods.probe.shape).requests.amounts.get(GPU));
        if let Some((_, is_used @ false)) = self.last.as_mut().filter(|(last, _)| *last == node) {
            (*is_used, estimate.nodes) = (true, estimate.nodes + 1);
        }
    }

    /// Round-robin.
    fn earlier_copy(&mut self, pod: Probe, what_if: &mut WhatIf<'_>) -> Option<NodeId> {
        self.last?;
        let mut from = |start| what_if.next_fit(pod, start).filter(|(_, after)| *after > self.first);
        let (node, after) = from(self.cursor).or_else(|| from(self.first))?;
        self.cursor = after;
        Some(node)
    }

    fn last_or_new_copy(&mut self, pod: Probe, what_if: &mut WhatIf<'_>) -> Option<NodeId> {
        if let Some((last, is_used)) = self.last {
            if what_if.fits(pod, last) {
                return Some(last);
            }
            // A new node lowers the minimum of a spread by host, and its pods raise it again for the others.
            let other = spreads_by_host(pod, what_if).then(|| what_if.next_fit(pod, self.first)).flatten();
            if other.is_some() || !is_used {
                return other.map(|(node, _)| node);
            }
        }
        if self.copies == self.most_nodes {
            return None;
        }
        let node = self.template.add_copy(what_if);
        (self.copies, self.last) = (self.copies + 1, Some((node, false)));
        what_if.fits(pod, node).then_some(node)
    }
}

/// Leaves the trial as it found it.
pub fn estimate(
    mut all: Vec<&LikePods>,
    template: &Template,
    most_nodes: u32,
    what_if: &mut WhatIf<'_>,
) -> Result<Estimate, Error> {
    let whole = template.node.allocatable.size;
    let share = |pods: &LikePods| {
        pods.size.millicores as f64 / whole.millicores.max(1) as f64
            + pods.size.bytes as f64 / whole.bytes.max(1) as f64
    };
    all.sort_by(|one, other| share(other).total_cmp(&share(one)));
    let first = what_if.cluster().nodes.len();
    let (most_nodes, estimate) = (most_nodes as usize, Estimate::default());
    let mut packing = Packing { template, most_nodes, first, cursor: first, copies: 0, last: None, estimate };
    what_if.try_out(|what_if| {
        for pods in all {
            let mut left = pods.count;
            for find in [Packing::earlier_copy, Packing::last_or_new_copy] {
                while left > 0
                    && let Some(node) = find(&mut packing, pods.probe, what_if)
                {
                    what_if.count_work()?;
                    packing.place(pods, node, what_if);
                    left -= 1;
                }
            }
        }
        Ok(packing.estimate)
    })
}
