//! The scheduling queue. Pods that differ at most in cpu and memory wait in one *subqueue*. That is *active* from some
//! pod on, if those have not been tried against the cluster as it stands, and *unschedulable* if any of its pods has
//! failed. Then it costs nothing until something wakes it. Pods come out in one order, whichever subqueue they are in.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::pod::{QueueOrder, SubqueueId};
use super::size_index::{Item, SizeIndex};
use crate::model::{Size, Time};
use crate::scheduler::ids::{ClassId, NodeId, PodId, RuleId, ShapeId, Slots};

pub type Waiting = Item<QueueOrder, PodId>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SubqueueKey {
    /// With the requests beyond cpu and memory.
    Class(ClassId, Vec<(usize, i64)>),
    /// Where a pod's size can decide whether it is the gate that holds it, or which units of a policy it may use.
    Shape(ClassId, ShapeId),
    /// A pod that is pinned or nominated to a node.
    Own(PodId),
}

#[derive(Debug, Clone, Default)]
pub struct Subqueue {
    pub pods: SizeIndex<QueueOrder, PodId>,
    active_from: Option<QueueOrder>,
    /// If it is active only because these nodes have gained room. Its pods still fit no other.
    pub offered: Vec<NodeId>,
    /// Its key among the subqueues that wait for room.
    parked_at: Option<QueueOrder>,
    /// If it stands by: its line, and its key there.
    stands_by_at: Option<(usize, QueueOrder)>,
    is_unschedulable: bool,
    /// How many of its pods have never been tried.
    pub untried: usize,
    pub gate: GateClock,
}

/// How long only the strict gate has held a subqueue. A pod's share is the difference of two readings.
#[derive(Debug, Clone, Default)]
pub struct GateClock {
    total: Time,
    running_since: Option<Time>,
    is_in_doubt: bool,
}

impl GateClock {
    pub fn micros(&self, now: Time) -> i64 {
        (self.total + self.running_since.map_or(Time::ZERO, |since| now - since)).0 as i64
    }

    pub fn set(&mut self, now: Time, gated: bool) {
        *self =
            GateClock { total: Time(self.micros(now) as u64), running_since: gated.then_some(now), is_in_doubt: false };
    }
}

#[derive(Debug, Clone, Default)]
pub struct Queue {
    pub subqueues: Slots<SubqueueId, Subqueue>,
    by_key: FxHashMap<SubqueueKey, SubqueueId>,
    /// An entry is void unless it is its subqueue's `active_from`.
    active: BinaryHeap<Reverse<(QueueOrder, SubqueueId)>>,
    /// Without those that stand by.
    unschedulable: IndexSet<SubqueueId, FxBuildHasher>,
    /// Those, in a line for each list of rules that a node has to pass. A line is ordered as `parked` is.
    pub standby: IndexMap<Vec<RuleId>, SizeIndex<(QueueOrder, SubqueueId), ()>, FxBuildHasher>,
    /// The unschedulable subqueues that a pod leaving a node might help, by their first pod and their smallest size.
    pub parked: SizeIndex<(QueueOrder, SubqueueId), SubqueueId>,
    /// Subqueues whose gate clocks have to be set at the end of the instant.
    pub gates_in_doubt: Vec<SubqueueId>,
    pub waiting: usize,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, key: SubqueueKey, pod: Waiting) -> SubqueueId {
        let id = *self.by_key.entry(key).or_insert_with(|| self.subqueues.insert(Subqueue::default()));
        self.subqueues[id].pods.insert(pod);
        self.subqueues[id].untried += 1;
        self.waiting += 1;
        self.activate(id, pod.key);
        id
    }

    #[inline]
    pub fn remove(&mut self, id: SubqueueId, order: QueueOrder) {
        let subqueue = &mut self.subqueues[id];
        subqueue.pods.remove(order);
        subqueue.untried = subqueue.untried.saturating_sub(1);
        self.waiting -= 1;
        if subqueue.pods.first().is_none() {
            subqueue.active_from = None;
            self.unmark_unschedulable(id);
        }
    }

    /// Other subqueues are few enough to keep, but not one for every pod.
    pub fn drop_own_subqueue(&mut self, pod: PodId) {
        if let Some(id) = self.by_key.remove(&SubqueueKey::Own(pod)) {
            self.subqueues.release(id);
        }
    }

    #[inline]
    pub fn activate(&mut self, id: SubqueueId, from: QueueOrder) {
        self.subqueues[id].offered.clear();
        if self.subqueues[id].active_from.is_none_or(|known| from < known) {
            self.subqueues[id].active_from = Some(from);
            self.active.push(Reverse((from, id)));
        }
        self.doubt_gate(id);
    }

    /// For a parked subqueue of which the pod at `from` is the first that might fit the `nodes`.
    pub fn offer(&mut self, id: SubqueueId, from: QueueOrder, nodes: &[NodeId]) {
        let subqueue = &mut self.subqueues[id];
        let mut offered = std::mem::take(&mut subqueue.offered);
        if subqueue.active_from.is_none() {
            offered = nodes.to_vec();
        } else if !offered.is_empty() {
            offered.extend(nodes);
            offered.sort_unstable();
            offered.dedup();
        }
        self.activate(id, from);
        self.subqueues[id].offered = offered;
    }

    #[inline]
    pub fn doubt_gate(&mut self, id: SubqueueId) {
        if !std::mem::replace(&mut self.subqueues[id].gate.is_in_doubt, true) {
            self.gates_in_doubt.push(id);
        }
    }

    /// Under the pod that is its first by now.
    pub fn park_again(&mut self, id: SubqueueId) {
        if let Some(parked) = self.subqueues[id].parked_at.and_then(|order| self.parked.first_from((order, id))) {
            self.mark_unschedulable(id, Some(parked.size));
        }
    }

    /// All its pods are to be tried again.
    pub fn wake(&mut self, id: SubqueueId) {
        if let Some(first) = self.subqueues[id].pods.first().map(|pod| pod.key) {
            self.unmark_unschedulable(id);
            self.activate(id, first);
        }
    }

    /// Every subqueue with a pod in it.
    pub fn occupied_subqueues(&self) -> Vec<SubqueueId> {
        self.busy_subqueues_and(self.standby.values().flat_map(SizeIndex::iter).map(|item| item.key.1))
    }

    /// Less those that only stand by.
    pub fn busy_subqueues(&self) -> Vec<SubqueueId> {
        self.busy_subqueues_and(std::iter::empty())
    }

    fn busy_subqueues_and(&self, others: impl Iterator<Item = SubqueueId>) -> Vec<SubqueueId> {
        let active = self.active.iter().filter(|Reverse((order, id))| self.subqueues[*id].active_from == Some(*order));
        let mut subqueues = Vec::from_iter(self.unschedulable.iter().copied().chain(others));
        subqueues.extend(active.map(|Reverse((_, id))| *id));
        subqueues.sort_unstable();
        subqueues.dedup();
        subqueues
    }

    fn unmark_unschedulable(&mut self, id: SubqueueId) {
        if std::mem::take(&mut self.subqueues[id].is_unschedulable) {
            self.unlist(id);
            self.unpark(id);
        }
    }

    fn unlist(&mut self, id: SubqueueId) {
        match self.subqueues[id].stands_by_at.take() {
            Some((line, order)) => self.standby[line].remove((order, id)),
            None => _ = self.unschedulable.swap_remove(&id),
        }
    }

    /// For an unschedulable subqueue that no new node with less room than it `needs` could help.
    pub fn stand_by(&mut self, id: SubqueueId, rules: Vec<RuleId>, needs: Size) {
        if let Some(first) = self.subqueues[id].pods.first().map(|pod| pod.key) {
            self.unlist(id);
            let line = self.standby.entry(rules);
            self.subqueues[id].stands_by_at = Some((line.index(), first));
            line.or_default().insert(Item { key: (first, id), size: needs, value: () });
        }
    }

    fn unpark(&mut self, id: SubqueueId) {
        if let Some(order) = self.subqueues[id].parked_at.take() {
            self.parked.remove((order, id));
        }
    }

    /// `needs` is the least room that could help, or `None` if room alone cannot.
    pub fn mark_unschedulable(&mut self, id: SubqueueId, needs: Option<Size>) {
        if !std::mem::replace(&mut self.subqueues[id].is_unschedulable, true) {
            self.unschedulable.insert(id);
        }
        self.unpark(id);
        if let (Some(size), Some(first)) = (needs, self.subqueues[id].pods.first().map(|pod| pod.key)) {
            self.subqueues[id].parked_at = Some(first);
            self.parked.insert(Item { key: (first, id), size, value: id });
        }
    }

    /// The first pod of all the active subqueues. It stays in its subqueue.
    #[inline]
    pub fn peek(&mut self) -> Option<(SubqueueId, Waiting)> {
        loop {
            let &Reverse((order, id)) = self.active.peek()?;
            if self.subqueues[id].active_from != Some(order) {
                self.active.pop();
                continue;
            }
            match self.subqueues[id].pods.first_from(order) {
                Some(pod) if pod.key == order => return Some((id, pod)),
                later => self.skip_to(later.map(|pod| pod.key)),
            }
        }
    }

    /// Moves on the subqueue that `peek` has just given.
    #[inline]
    pub fn skip_to(&mut self, next: Option<QueueOrder>) {
        let Some(mut top) = self.active.peek_mut() else { return };
        self.subqueues[top.0.1].active_from = next;
        match next {
            Some(order) => top.0.0 = order,
            None => _ = std::collections::binary_heap::PeekMut::pop(top),
        }
    }
}
