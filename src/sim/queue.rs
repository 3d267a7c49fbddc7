//! The scheduling queue. Pods that differ at most in cpu and memory wait in one *lane*. A lane is *active* from some
//! pod on, if those have not been tried against the cluster as it stands, and *stuck* if any of its pods has failed.
//! A stuck lane costs nothing until something wakes it. Pods come out in one order, whichever lane they are in.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::pod::{LaneId, Turn};
use super::size_index::{Item, SizeIndex};
use crate::model::{Size, Time};
use crate::scheduler::ids::{ClassId, PodId, ShapeId, Slots};

pub type Waiting = Item<Turn, PodId>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum LaneKey {
    /// With the requests beyond cpu and memory.
    Class(ClassId, Vec<(usize, i64)>),
    /// Where a pod's size can decide whether it is the gate that holds it.
    Shape(ClassId, ShapeId),
    /// A pod that is pinned or nominated to a node.
    Own(PodId),
}

#[derive(Debug, Default)]
pub struct Lane {
    pub pods: SizeIndex<Turn, PodId>,
    active_from: Option<Turn>,
    /// Its key among the lanes that wait for room.
    parked_at: Option<Turn>,
    is_stuck: bool,
    /// How many of its pods have never been tried.
    pub untried: usize,
    pub gate: GateClock,
}

/// How long only the strict gate has held a lane. A pod's share is the difference of two readings.
#[derive(Debug, Default)]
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

#[derive(Debug, Default)]
pub struct Queue {
    pub lanes: Slots<LaneId, Lane>,
    by_key: FxHashMap<LaneKey, LaneId>,
    /// An entry is void unless it is its lane's `active_from`.
    active: BinaryHeap<Reverse<(Turn, LaneId)>>,
    stuck: IndexSet<LaneId, FxBuildHasher>,
    /// The stuck lanes that a pod leaving a node might help, by their first pod and their smallest size.
    pub parked: SizeIndex<(Turn, LaneId), LaneId>,
    /// Lanes whose gate clocks have to be set at the end of the instant.
    pub gates_in_doubt: Vec<LaneId>,
    pub waiting: usize,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, key: LaneKey, pod: Waiting) -> LaneId {
        let id = *self.by_key.entry(key).or_insert_with(|| self.lanes.insert(Lane::default()));
        self.lanes[id].pods.insert(pod);
        self.lanes[id].untried += 1;
        self.waiting += 1;
        self.activate(id, pod.key);
        id
    }

    #[inline]
    pub fn remove(&mut self, id: LaneId, turn: Turn) {
        let lane = &mut self.lanes[id];
        lane.pods.remove(turn);
        lane.untried = lane.untried.saturating_sub(1);
        self.waiting -= 1;
        if lane.pods.first().is_none() {
            lane.active_from = None;
            self.unstick(id);
        }
    }

    /// Other lanes are few enough to keep, but not one for every pod.
    pub fn drop_own_lane(&mut self, pod: PodId) {
        if let Some(id) = self.by_key.remove(&LaneKey::Own(pod)) {
            self.lanes.release(id);
        }
    }

    #[inline]
    pub fn activate(&mut self, id: LaneId, from: Turn) {
        if self.lanes[id].active_from.is_none_or(|known| from < known) {
            self.lanes[id].active_from = Some(from);
            self.active.push(Reverse((from, id)));
        }
        self.doubt_gate(id);
    }

    #[inline]
    pub fn doubt_gate(&mut self, id: LaneId) {
        if !std::mem::replace(&mut self.lanes[id].gate.is_in_doubt, true) {
            self.gates_in_doubt.push(id);
        }
    }

    /// All its pods are to be tried again.
    pub fn wake(&mut self, id: LaneId) {
        if let Some(first) = self.lanes[id].pods.first().map(|pod| pod.key) {
            self.unstick(id);
            self.activate(id, first);
        }
    }

    pub fn stuck_lanes(&self) -> Vec<LaneId> {
        self.stuck.iter().copied().collect()
    }

    /// Every lane with a pod in it.
    pub fn occupied_lanes(&self) -> Vec<LaneId> {
        let active = self.active.iter().filter(|Reverse((turn, id))| self.lanes[*id].active_from == Some(*turn));
        let mut lanes = self.stuck_lanes();
        lanes.extend(active.map(|Reverse((_, id))| *id));
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    fn unstick(&mut self, id: LaneId) {
        if std::mem::take(&mut self.lanes[id].is_stuck) {
            self.stuck.swap_remove(&id);
            self.unpark(id);
        }
    }

    fn unpark(&mut self, id: LaneId) {
        if let Some(turn) = self.lanes[id].parked_at.take() {
            self.parked.remove((turn, id));
        }
    }

    /// `needs` is the least room that could help, or `None` if room alone cannot.
    pub fn stick(&mut self, id: LaneId, needs: Option<Size>) {
        if !std::mem::replace(&mut self.lanes[id].is_stuck, true) {
            self.stuck.insert(id);
        }
        self.unpark(id);
        if let (Some(size), Some(first)) = (needs, self.lanes[id].pods.first().map(|pod| pod.key)) {
            self.lanes[id].parked_at = Some(first);
            self.parked.insert(Item { key: (first, id), size, value: id });
        }
    }

    /// The first pod of all the active lanes. It stays in its lane.
    #[inline]
    pub fn peek(&mut self) -> Option<(LaneId, Waiting)> {
        loop {
            let &Reverse((turn, id)) = self.active.peek()?;
            if self.lanes[id].active_from != Some(turn) {
                self.active.pop();
                continue;
            }
            match self.lanes[id].pods.first_from(turn) {
                Some(pod) if pod.key == turn => return Some((id, pod)),
                later => self.skip_to(later.map(|pod| pod.key)),
            }
        }
    }

    /// Moves on the lane that `peek` has just given.
    #[inline]
    pub fn skip_to(&mut self, next: Option<Turn>) {
        let Some(mut top) = self.active.peek_mut() else { return };
        self.lanes[top.0.1].active_from = next;
        match next {
            Some(turn) => top.0.0 = turn,
            None => _ = std::collections::binary_heap::PeekMut::pop(top),
        }
    }
}
