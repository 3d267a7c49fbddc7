//! A node that is added has no pods, so it lets no pod onto any other node. Most waiting subqueues therefore *stand by*:
//! they are offered the new node in their order, for as long as it has room, and the rest are never tried.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Store;
use super::pod::{QueueOrder, SubqueueId};
use super::routing::Route;
use super::size_index::Item;
use crate::model::{Size, Time};
use crate::scheduler::ids::{NodeId, RuleId};
use crate::scheduler::{Probe, Room};

/// With more new nodes than this, it is quicker to try every subqueue than to ask which would fit.
const MOST_NEW_NODES: usize = 32;

#[derive(Debug, Clone, Default)]
pub struct NewNodes {
    nodes: Vec<NodeId>,
    /// The lines whose rules one of those passes. In each, the subqueues before this key have been asked.
    lines: BinaryHeap<Reverse<((QueueOrder, SubqueueId), usize)>>,
    /// How many nodes there were when some last changed.
    count: usize,
}

impl Store {
    /// Whether another failure of the pod would leave no trace: no lot drawn, no gate clock set, and no time in which
    /// new pods could join it.
    pub(super) fn may_stand_by(&mut self, probe: Probe, preempting: bool) -> bool {
        !preempting
            && probe.pinned.or(probe.nominated).is_none()
            && self.scenario.cycle_time == Time::ZERO
            && self.route(probe.class) == Route::Scheduler
            && !(self.is_strict && self.scheduler.has_gate(probe.class))
    }

    /// The subqueues that have to be asked about the `changed` nodes at once. The others will be offered them.
    pub(super) fn subqueues_to_ask(&mut self, changed: &[NodeId], have_rules_changed: bool) -> Vec<SubqueueId> {
        let count = self.cluster().nodes.len();
        let are_all_new = std::mem::replace(&mut self.new_nodes.count, count) + changed.len() == count;
        if have_rules_changed || !are_all_new || changed.len() > MOST_NEW_NODES {
            return self.queue.occupied_subqueues();
        }
        let cluster = &self.scheduler.cluster;
        let is_open = |rules: &[RuleId]| {
            let mut specs = changed.iter().map(|&node| &cluster.nodes.states[node].spec);
            specs.any(|spec| rules.iter().all(|&rule| cluster.rules.key(rule).value(spec) == 0))
        };
        for (index, (rules, line)) in self.queue.standby.iter().enumerate() {
            self.new_nodes.lines.extend(line.first().filter(|_| is_open(rules)).map(|item| Reverse((item.key, index))));
        }
        self.new_nodes.nodes.extend(changed);
        self.queue.busy_subqueues()
    }

    /// Wakes the subqueues that fit the new nodes, as far as their turn comes before the next active pod's.
    #[inline]
    pub(super) fn offer_new_nodes(&mut self) {
        if self.new_nodes.nodes.is_empty() {
            return;
        }
        let (states, mut room) = (&self.scheduler.cluster.nodes.states, Room::default());
        self.new_nodes.nodes.iter().for_each(|&node| room.add_node(&states[node], &states[node].load));
        let might_fit = |size: Size| size == Size::default() || room.admits(size);
        while let Some(&Reverse((from, line))) = self.new_nodes.lines.peek() {
            if self.queue.peek().is_some_and(|(_, next)| next.key < from.0) {
                return;
            }
            self.new_nodes.lines.pop();
            let Some(Item { key: key @ (order, subqueue), size, .. }) =
                self.queue.standby[line].first_admitted(from, might_fit)
            else {
                continue;
            };
            self.new_nodes.lines.push(Reverse((if key == from { (order, subqueue + 1) } else { key }, line)));
            // One that no node's filters let in is not parked. It needs no room to be tried, and so to be parked now.
            if key == from && (size == Size::default() || self.fits_a_new_node(subqueue)) {
                self.queue.wake(subqueue);
            }
        }
        self.new_nodes.nodes.clear();
    }

    fn fits_a_new_node(&mut self, subqueue: SubqueueId) -> bool {
        let pods = &mut self.queue.subqueues[subqueue].pods;
        let Some(probe) = pods.first().map(|pod| self.pods[pod.value].probe(pod.value)) else { return false };
        let room = self.scheduler.attempt(probe).room_on(&self.new_nodes.nodes, false);
        pods.first_admitted(QueueOrder::default(), |size| room.admits(size)).is_some()
    }
}
