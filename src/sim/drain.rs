//! `kubectl drain`: cordon, then evict, trying again for as long as a budget refuses.

use super::pod::Turn;
use super::timers::Timer;
use super::world::World;
use crate::model::Time;
use crate::scheduler::ids::{NodeId, PodId};

const RETRY_INTERVAL: Time = Time::from_seconds(5);

#[derive(Debug)]
pub struct Drain {
    /// For messages: `node n1`, `zone a`.
    pub subject: String,
    /// What the pods' records will say.
    cause: &'static str,
    /// Those that are still to be evicted. The turn tells a pod from a later one in its slot.
    pub pods: Vec<(PodId, Turn)>,
    /// The world's activity after the last try. Until it rises, trying again is pointless.
    tried_at: u64,
}

impl World<'_> {
    pub fn begin_drain(&mut self, subject: String, cause: &'static str, nodes: &[NodeId]) {
        let mut pods = Vec::new();
        for &node in nodes {
            self.change_node(node, |node| node.unschedulable = true);
            let movable = self.pods_on(node).into_iter().filter(|&pod| !self.pods[pod].stays_on_node());
            pods.extend(movable.map(|pod| (pod, self.pods[pod].turn)));
        }
        self.drains.push(Drain { subject, cause, pods, tried_at: u64::MAX });
        self.continue_drain(self.drains.len() - 1);
    }

    /// A drain gives up on a node that has been uncordoned.
    pub fn awaits_eviction(&self, (id, turn): (PodId, Turn)) -> bool {
        let pod = &self.pods[id];
        pod.turn == turn && pod.is_active() && self.node(pod.node).unschedulable
    }

    pub fn continue_drain(&mut self, index: usize) {
        if self.drains[index].tried_at != self.activity {
            let mut pods = std::mem::take(&mut self.drains[index].pods);
            pods.retain(|&(pod, turn)| {
                if self.awaits_eviction((pod, turn)) && self.veto(pod).is_none() {
                    self.delete_pod(pod, self.drains[index].cause);
                }
                self.awaits_eviction((pod, turn))
            });
            (self.drains[index].pods, self.drains[index].tried_at) = (pods, self.activity);
        }
        if !self.drains[index].pods.is_empty() {
            self.timers.set(self.now + RETRY_INTERVAL, Timer::DrainRetry(index as u32));
        }
    }

    pub fn drain_can_go_on(&self, index: usize) -> bool {
        self.drains[index].pods.iter().any(|&entry| !self.awaits_eviction(entry) || self.veto(entry.0).is_none())
    }
}
