//! StatefulSet: pods with ordinals, made and replaced in order.
//!
//! Follows Kubernetes' `pkg/controller/statefulset/stateful_set_control.go`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::model::{Error, REVISION_HASH_LABEL, StatefulSet, Workload};
use crate::scheduler::ids::PodId;
use crate::sim::records::Cause;
use crate::sim::store::{Api, NewPod, PodChange, PodEvent, RevisionId, Store, WorkloadChange, WorkloadId};

/// All by ordinal, and kept up to date so that no step looks at every pod.
#[derive(Debug, Clone, Default)]
pub struct StatefulSetState {
    /// A terminating pod keeps its ordinal until it is gone.
    members: BTreeMap<u32, PodId>,
    unavailable: BTreeSet<u32>,
    /// Members that are not of the `update_revision`.
    outdated: BTreeSet<u32>,
    /// Wanted ordinals below `unborn` that have no pod. From `unborn` on, only `members` can tell.
    vacated: BTreeSet<u32>,
    unborn: u32,
    /// A Parallel set has deleted every member outside these ordinals.
    trimmed_to: Option<Range<u32>>,
    /// Of the present template. `None` from a change of the spec until the members are surveyed again.
    update_revision: Option<RevisionId>,
    /// Pods below the partition are made from this one: `status.currentRevision`.
    settled_revision: Option<RevisionId>,
}

pub fn wanted_ordinals(id: WorkloadId, set: &StatefulSet, store: &Store) -> Range<u32> {
    set.first_ordinal..set.first_ordinal.saturating_add(store.workload(id).replicas)
}

/// The lowest ordinal that an update reaches. `None` for the OnDelete strategy.
fn partition(set: &StatefulSet) -> Option<u32> {
    Some(set.partition?.saturating_add(set.first_ordinal))
}

impl StatefulSetState {
    fn catch_up(&mut self, id: WorkloadId, api: &mut Api<'_>) {
        while let Some(change) = api.next_change(id) {
            match change {
                WorkloadChange::Created(_) | WorkloadChange::Updated => self.update_revision = None,
                WorkloadChange::Pod(pod) if pod.event != PodEvent::Progressed => self.observe(pod),
                _ => {}
            }
        }
    }

    fn observe(&mut self, pod: PodChange) {
        let (ordinal, is_there) = (pod.number, pod.event != PodEvent::Gone);
        let mark =
            |set: &mut BTreeSet<u32>, wanted: bool| _ = if wanted { set.insert(ordinal) } else { set.remove(&ordinal) };
        _ = if is_there { self.members.insert(ordinal, pod.id) } else { self.members.remove(&ordinal) };
        self.trimmed_to.take_if(|kept| pod.event == PodEvent::Created && !kept.contains(&ordinal));
        mark(&mut self.unavailable, is_there && !pod.is_available);
        mark(&mut self.outdated, is_there && Some(pod.revision) != self.update_revision);
        mark(&mut self.vacated, !is_there && ordinal < self.unborn);
    }

    fn survey(&mut self, update: RevisionId, set: &StatefulSet, store: &Store) {
        let revision_of = |pod: &PodId| store.pod(*pod).revision;
        let is_named = |&revision: &RevisionId| {
            set.current_revision.is_some()
                && store.revision(revision).rules.labels.get(REVISION_HASH_LABEL) == set.current_revision.as_ref()
        };
        let named = || store.workload(store.revision(update).workload).revisions.iter().copied().find(is_named);
        self.settled_revision =
            self.settled_revision.or_else(named).or(self.members.values().next().and_then(revision_of));
        self.outdated =
            self.members.iter().filter(|(_, pod)| revision_of(pod) != Some(update)).map(|(&at, _)| at).collect();
        (self.update_revision, self.unborn, self.trimmed_to) = (Some(update), set.first_ordinal, None);
        self.vacated.clear();
    }

    fn first_vacancy(&mut self, wanted: &Range<u32>) -> Option<u32> {
        while self.unborn < wanted.end && self.members.contains_key(&self.unborn) {
            self.unborn += 1;
        }
        self.vacated.range(wanted.clone()).next().copied().or((self.unborn < wanted.end).then_some(self.unborn))
    }

    pub fn lacks_pods(&self, wanted: Range<u32>) -> bool {
        self.members.range(wanted.clone()).count() < wanted.len()
    }

    /// The first pod that holds up an ordered set, or any set's update.
    pub fn first_unavailable(&self) -> Option<PodId> {
        self.members.get(self.unavailable.first()?).copied()
    }

    pub fn next_to_update(&self, set: &StatefulSet) -> Option<u32> {
        self.outdated.range(partition(set)?..).next_back().copied()
    }

    pub fn sync(&mut self, id: WorkloadId, spec: &Workload, set: &StatefulSet, api: &mut Api<'_>) -> Result<(), Error> {
        self.catch_up(id, api);
        let (update, wanted) = (api.current_revision(id, spec), wanted_ordinals(id, set, api));
        if self.update_revision.is_none() {
            self.survey(update, set, api);
        }
        let is_held_up =
            |state: &Self, end: u32| !set.parallel && state.unavailable.range(wanted.start..end).next().is_some();

        while let Some(ordinal) = self.first_vacancy(&wanted) {
            if is_held_up(self, ordinal) {
                return Ok(());
            }
            let is_spared = partition(set).is_some_and(|partition| ordinal < partition);
            let revision = self.settled_revision.filter(|_| is_spared).unwrap_or(update);
            if !api.create_pod(NewPod { ordinal: Some(ordinal), ..NewPod::of(revision) })? {
                return Ok(());
            }
            self.catch_up(id, api);
        }
        if is_held_up(self, wanted.end) || !self.remove_surplus(spec, set, &wanted, api) {
            return Ok(());
        }
        self.catch_up(id, api);

        // One at a time from the highest, whatever the pod management policy.
        if self.outdated.is_empty() && (self.unavailable.is_empty() || self.settled_revision.is_none()) {
            self.settled_revision = Some(update);
        }
        if let Some(ordinal) = self.next_to_update(set)
            && ordinal < wanted.end
            && self.unavailable.range(ordinal + 1..wanted.end).next().is_none()
            && let Some(&pod) = self.members.get(&ordinal)
        {
            api.delete_pod(pod, Cause::Rollout);
        }
        Ok(())
    }

    /// Highest first. Says whether the controller may go on to the update.
    fn remove_surplus(&mut self, spec: &Workload, set: &StatefulSet, wanted: &Range<u32>, api: &mut Api<'_>) -> bool {
        if set.parallel && self.trimmed_to.replace(wanted.clone()).is_some_and(|kept| kept == *wanted) {
            return true;
        }
        let surplus = || self.members.range(..wanted.start).chain(self.members.range(wanted.end..)).rev();
        for (&ordinal, &pod) in surplus().take(if set.parallel { usize::MAX } else { 1 }) {
            if set.parallel || api.pod(pod).available || self.first_unavailable() == Some(pod) {
                api.delete_pod(pod, Cause::ScaleDown);
                if set.delete_claims_when_scaled {
                    api.delete_claims(spec, ordinal);
                }
            }
        }
        set.parallel || surplus().next().is_none()
    }
}
