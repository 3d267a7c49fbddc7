//! `NoExecute` taints evict a pod at once, or when its toleration runs out. Budgets play no part.
//!
//! Follows Kubernetes' `pkg/controller/tainteviction/taint_eviction.go`.

use super::timers::{Alarm, Outlook, Timer};
use super::{Store, Writer};
use crate::model::{Effect, Time};
use crate::scheduler::ids::{NodeId, PodId};
use crate::sim::records::Cause;

impl Store {
    /// A pod that was placed in spite of the taint has a replacement that can be too, and so on for ever.
    pub(super) fn evictions_can_end(&self, node: NodeId) -> bool {
        let taints = &self.nodes[node].evicting_taints;
        let is_last = |id: PodId| {
            !self.is_replaced_without_end(id) || taints.iter().any(|(_, since)| self.pods[id].scheduled <= *since)
        };
        self.pods_on(node)
            .into_iter()
            .any(|id| self.eviction_time(id) < Time::NEVER && is_last(id) && self.outlook_of_pod(id) == Outlook::Finite)
    }

    #[inline]
    fn eviction_time(&self, id: PodId) -> Time {
        let pod = &self.pods[id];
        let entry = &self.nodes[pod.node];
        if entry.evicting_taints.is_empty() || !pod.is_active() || !pod.is_bound() {
            return Time::NEVER;
        }
        let tolerations = self.rules(pod.class).admitted_tolerations();
        // Of several tolerations that match a taint, only the first counts.
        let ends = entry.evicting_taints.iter().map(|(taint, since)| {
            let toleration = tolerations.iter().find(|toleration| toleration.tolerates(taint));
            (*since).max(pod.scheduled) + toleration.map_or(Time::ZERO, |found| found.duration.unwrap_or(Time::NEVER))
        });
        ends.min().unwrap_or(Time::NEVER)
    }
}

impl Writer<'_> {
    /// After a change to the node.
    pub(super) fn note_taints(&mut self, node: NodeId) {
        let known = &self.nodes[node].evicting_taints;
        let since = |taint| known.iter().find(|(old, _)| old == taint).map_or(self.now, |(_, since)| *since);
        let taints = self.node_spec(node).taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
        let taints: Box<[_]> = taints.map(|taint| (taint.clone(), since(taint))).collect();
        if taints != *known {
            self.nodes[node].evicting_taints = taints;
            self.enforce_taints(node);
        }
    }

    pub(super) fn enforce_taints(&mut self, node: NodeId) {
        self.nodes[node].next_eviction = None;
        self.pods_on(node).into_iter().for_each(|pod| self.enforce_taints_on(pod));
    }

    #[inline]
    pub(super) fn enforce_taints_on(&mut self, id: PodId) {
        let (end, node) = (self.eviction_time(id), self.pods[id].node);
        if end <= self.now {
            self.delete_pod(id, Cause::Taint);
        } else if end < Time::NEVER && self.nodes[node].next_eviction.is_none_or(|next| end < next) {
            self.nodes[node].next_eviction = Some(end);
            self.timers.set(end, Alarm::Store(Timer::TolerationEnds(node)));
        }
    }
}
