//! The event queue. Events of one instant come out in the order in which they were put in.

use std::cmp::{Ordering, Reverse};

use dary_heap::QuaternaryHeap;

use super::pod::{RevisionId, WorkloadId};
use crate::model::Time;
use crate::scheduler::ids::{NodeId, PodId};

/// The next step in a pod's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodStep {
    /// The scheduler's `cycleTime` is over.
    Bound,
    Started,
    /// Its instance is billed from now on.
    HostFound,
    AttemptEnded,
    Retry,
    /// The notice for its spot instance is over.
    Reclaimed,
    /// It has been ready for `minReadySeconds`.
    Available,
    Finished,
    Gone,
    /// It cannot shut down, and its grace period is over.
    Overdue,
}

/// The store's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    /// Void once the pod's generation has moved on.
    Pod {
        pod: PodId,
        generation: u32,
        step: PodStep,
    },
    /// Void unless it is still the time at which the node's next toleration ends.
    TolerationEnds(NodeId),
    SchedulerFree,
    Unreachable(u32),
    /// Void unless it is still the time from which the node evicts.
    EvictionsBegin(NodeId),
    Recovery(u32),
    /// The pod garbage collector looks at a node that is out of service.
    ForceDeletion(NodeId),
    /// Void unless it is still the time at which they do.
    FinishedPodsExpire(RevisionId),
    /// For a workload that loses its pods as it makes them.
    PauseEnds(WorkloadId),
    /// Void unless the pod with this id waits, and its ResourcePolicy's timeout is over by then.
    WaitEnds(PodId),
    /// Of an elastic zone. Void unless it is still the time of the next, and could reclaim something.
    SpotCheck(u32),
    /// The cloud sells again what was sold out.
    Restock,
}

/// A timer, and whose it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alarm {
    Store(Timer),
    Actor { actor: u8, key: u64 },
}

/// What a timer says about the end of the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// Part of something that will end by itself.
    Finite,
    /// An endless stream's arrival, or a step of one of its pods.
    Endless,
    /// A retry that cannot succeed as things stand.
    Hopeless,
    /// It goes on for as long as anything else does, as the autoscaler's scans do.
    Following,
    /// It happens if the run lasts that long, as a node's expiry does. With only such timers left, a run has settled.
    Background,
}

impl Outlook {
    pub fn if_possible(self, is_possible: bool) -> Outlook {
        if is_possible { self } else { Outlook::Hopeless }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Entry {
    at: Time,
    serial: u64,
    alarm: Alarm,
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

#[derive(Debug, Clone, Default)]
pub struct Timers {
    heap: QuaternaryHeap<Reverse<Entry>>,
    serial: u64,
}

impl Timers {
    pub fn set(&mut self, at: Time, alarm: Alarm) {
        if at < Time::NEVER {
            self.serial += 1;
            self.heap.push(Reverse(Entry { at, serial: self.serial, alarm }));
        }
    }

    pub fn peek(&self) -> Option<(Time, Alarm)> {
        self.heap.peek().map(|Reverse(entry)| (entry.at, entry.alarm))
    }

    pub fn pop(&mut self) {
        self.heap.pop();
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, Alarm)> {
        self.heap.iter().map(|Reverse(entry)| (entry.at, entry.alarm))
    }
}
