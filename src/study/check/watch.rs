//! Follows the workloads that a drill touches, and costs nothing for the rest.

use std::collections::BTreeMap;

use super::drill::full_name;
use crate::metrics::AvailabilityTracker;
use crate::model::{Error, Time};
use crate::sim::{
    Cause, EventRecord, Observer, PodRecord, Usage, WorkloadIndex, WorkloadInfo, WorkloadState, ZoneCapacity, ZoneCount,
};

#[derive(Debug, Clone)]
pub struct Watched {
    pub info: WorkloadInfo,
    /// `None` without a count of replicas.
    pub availability: Option<AvailabilityTracker>,
    /// Since the watch began.
    pub fewest_serving: u32,
    pub zones: Vec<ZoneCount>,
}

impl Watched {
    pub fn name(&self) -> String {
        full_name(&self.info.namespace, &self.info.kind, &self.info.name)
    }
}

pub struct Watch<'a> {
    /// As they stood when it began.
    before: &'a [Watched],
    pub changed: BTreeMap<WorkloadIndex, Watched>,
    /// Of those that lost pods: whether all went to an autoscaler that was removing nodes.
    only_tidied: BTreeMap<WorkloadIndex, bool>,
}

impl<'a> Watch<'a> {
    pub fn new(before: &'a [Watched]) -> Watch<'a> {
        Watch { before, changed: BTreeMap::new(), only_tidied: BTreeMap::new() }
    }

    pub fn was_only_tidied(&self, index: WorkloadIndex) -> bool {
        self.only_tidied.get(&index) == Some(&true)
    }

    pub fn get(&self, index: WorkloadIndex) -> &Watched {
        self.changed.get(&index).unwrap_or_else(|| &self.before[index])
    }

    /// Every workload, ready for the next watch.
    pub fn all(&self) -> Vec<Watched> {
        let count = self.changed.last_key_value().map_or(0, |(last, _)| last + 1).max(self.before.len());
        let afresh =
            |own: &Watched| Watched { fewest_serving: own.availability.map_or(0, |now| now.serving), ..own.clone() };
        (0..count).map(|index| afresh(self.get(index))).collect()
    }
}

impl Observer for Watch<'_> {
    fn workload(&mut self, index: WorkloadIndex, info: &WorkloadInfo) {
        let new = || Watched { info: info.clone(), availability: None, fewest_serving: 0, zones: Vec::new() };
        self.changed.entry(index).or_insert_with(|| self.before.get(index).cloned().unwrap_or_else(new)).info =
            info.clone();
    }

    fn workload_state(&mut self, now: Time, index: WorkloadIndex, state: &WorkloadState<'_>) {
        let own = self.changed.entry(index).or_insert_with(|| self.before[index].clone());
        if let Some((wanted, serving)) = state.replicas() {
            own.availability.get_or_insert_default().update(now, wanted, serving);
            own.fewest_serving = own.fewest_serving.min(serving);
        }
        state.zones.clone_into(&mut own.zones);
    }

    fn pod(&mut self, pod: &PodRecord<'_>) {
        if let Some(index) = pod.workload.filter(|_| pod.ended.is_some()) {
            *self.only_tidied.entry(index).or_insert(true) &=
                matches!(pod.deleted_by, Some(Cause::Autoscaler | Cause::Karpenter));
        }
    }

    fn capacity(&mut self, _: Time, _: &[ZoneCapacity], _: &Usage) {}

    fn wants_events(&self) -> bool {
        false
    }

    fn event(&mut self, _: &EventRecord<'_>) {}

    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}
