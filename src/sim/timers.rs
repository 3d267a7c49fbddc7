//! The event queue. Events of one instant come out in the order in which they were put in.

use std::cmp::{Ordering, Reverse};

use dary_heap::QuaternaryHeap;

use super::pod::WorkloadId;
use crate::model::Time;
use crate::scheduler::ids::{NodeId, PodId};

/// The next step in a pod's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The scheduler's `cycleTime` is over.
    Bound,
    Started,
    AttemptEnded,
    Retry,
    /// It has been ready for `minReadySeconds`.
    Available,
    Finished,
    Gone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    /// Void once the pod's generation has moved on.
    Pod {
        pod: PodId,
        generation: u32,
        step: Step,
    },
    /// Void unless it is still the time at which the node's next toleration ends.
    TolerationEnds(NodeId),
    Arrival(u32),
    SchedulerFree,
    Unreachable(u32),
    /// Void unless it is still the time from which the node evicts.
    EvictionsBegin(NodeId),
    Recovery(u32),
    DrainRetry(u32),
    JobDeadline(WorkloadId),
    /// Void unless it is still the time of the autoscaler's next scan.
    Scan,
    /// A node that was ordered for this pool comes, or turns out to have failed.
    Provisioned {
        pool: u32,
        fails: bool,
    },
}

#[derive(Debug, PartialEq, Eq)]
struct Entry {
    at: Time,
    serial: u64,
    timer: Timer,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |entry: &Entry| u128::from(entry.at.0) << 64 | u128::from(entry.serial);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, Default)]
pub struct Timers {
    heap: QuaternaryHeap<Reverse<Entry>>,
    serial: u64,
}

impl Timers {
    pub fn set(&mut self, at: Time, timer: Timer) {
        if at < Time::NEVER {
            self.serial += 1;
            self.heap.push(Reverse(Entry { at, serial: self.serial, timer }));
        }
    }

    pub fn peek(&self) -> Option<(Time, Timer)> {
        self.heap.peek().map(|Reverse(entry)| (entry.at, entry.timer))
    }

    pub fn pop(&mut self) {
        self.heap.pop();
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, Timer)> {
        self.heap.iter().map(|Reverse(entry)| (entry.at, entry.timer))
    }
}
