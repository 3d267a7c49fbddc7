//! `NoExecute` taints evict a pod at once, or when its toleration runs out. Budgets play no part.

use super::timers::Timer;
use super::world::World;
use crate::model::{Effect, Time};
use crate::scheduler::ids::{NodeId, PodId};

impl World<'_> {
    /// After a change to the node.
    pub fn note_taints(&mut self, node: NodeId) {
        let known = &self.fleet.machines[node].evicting_taints;
        let since = |taint| known.iter().find(|(old, _)| old == taint).map_or(self.now, |(_, since)| *since);
        let taints = self.node(node).taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
        let taints: Vec<_> = taints.map(|taint| (taint.clone(), since(taint))).collect();
        if taints != *known {
            self.fleet.machines[node].evicting_taints = taints;
            self.enforce_taints(node);
        }
    }

    pub fn enforce_taints(&mut self, node: NodeId) {
        self.fleet.machines[node].next_eviction = None;
        self.pods_on(node).into_iter().for_each(|pod| self.enforce_taints_on(pod));
    }

    /// A pod that was placed in spite of the taint has a replacement that can be too, and so on for ever.
    pub fn evictions_can_end(&self, node: NodeId) -> bool {
        let taints = &self.fleet.machines[node].evicting_taints;
        let is_last = |id: PodId| {
            !self.is_replaced_without_end(id) || taints.iter().any(|(_, since)| self.pods[id].scheduled <= *since)
        };
        self.pods_on(node).into_iter().any(|id| self.eviction_time(id) < Time::NEVER && is_last(id))
    }

    #[inline]
    fn eviction_time(&self, id: PodId) -> Time {
        let pod = &self.pods[id];
        let machine = &self.fleet.machines[pod.node];
        if machine.evicting_taints.is_empty() || !pod.is_active() || !pod.is_bound() {
            return Time::NEVER;
        }
        let tolerations = self.rules(pod.class).admitted_tolerations();
        // Of several tolerations that match a taint, only the first counts.
        let ends = machine.evicting_taints.iter().map(|(taint, since)| {
            let toleration = tolerations.iter().find(|toleration| toleration.tolerates(taint));
            (*since).max(pod.scheduled) + toleration.map_or(Time::ZERO, |found| found.duration.unwrap_or(Time::NEVER))
        });
        ends.min().unwrap_or(Time::NEVER)
    }

    #[inline]
    pub fn enforce_taints_on(&mut self, id: PodId) {
        let (end, node) = (self.eviction_time(id), self.pods[id].node);
        if end <= self.now {
            self.delete_pod(id, "taint");
        } else if end < self.fleet.machines[node].next_eviction.unwrap_or(Time::NEVER) {
            self.fleet.machines[node].next_eviction = Some(end);
            self.timers.set(end, Timer::TolerationEnds(node));
        }
    }
}
