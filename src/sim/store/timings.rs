//! How long a workload's own pods take to start and to stop, where that differs from the kubelet's times.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Store;
use super::pod::WorkloadId;
use crate::model::{Delay, Time, Timing};
use crate::scheduler::ids::PodId;
use crate::sim::records::WorkloadInfo;

impl Store {
    pub(super) fn timing_for(&self, info: &WorkloadInfo) -> Option<Arc<Timing>> {
        let mut all = self.scenario.timings.iter();
        all.find(|(pattern, _)| pattern.matches(&info.namespace, &info.kind, &info.name)).map(|(_, own)| own.clone())
    }

    #[inline]
    pub(super) fn timing_of(&self, pod: PodId) -> Option<Arc<Timing>> {
        self.workload_of(pod)?.timing.clone()
    }

    /// Takes each workload's median, which a pod whose readiness once flapped does not move.
    pub(super) fn learn_startups(&mut self, dumped: BTreeMap<WorkloadId, Vec<Time>>) {
        for (workload, mut times) in dumped {
            times.sort_unstable();
            if let Some(&median) = times.get(times.len() / 2).filter(|median| **median > Time::ZERO) {
                let timing = Arc::make_mut(self.workloads[workload].timing.get_or_insert_default());
                timing.startup.get_or_insert(Delay::Fixed(median));
            }
        }
    }
}
