//! StatefulSet: pods with ordinals, made and replaced in order, each with claims that stay in the zone of their first use.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use crate::model::{
    Controller, Error, Name, NodeTerm, OLD_ZONE_LABEL, Object, POD_INDEX_LABEL, POD_NAME_LABEL, PodRules, Scenario,
    Selector, StatefulSet, Volume, Workload, WorkloadKind, ZONE_LABEL,
};
use crate::scheduler::ids::{ClassId, PodId};
use crate::sim::lifecycle::ROLLOUT;
use crate::sim::pod::{Pod, RevisionId, State, WorkloadId};
use crate::sim::world::World;

/// All by ordinal, and kept up to date so that no step looks at every pod.
#[derive(Debug, Default)]
pub struct StatefulState {
    /// A terminating pod keeps its ordinal until it is gone.
    members: BTreeMap<u32, PodId>,
    unavailable: BTreeSet<u32>,
    /// Members that are not of the `target` revision.
    outdated: BTreeSet<u32>,
    /// Wanted ordinals below `unborn` that have no pod. From `unborn` on, only `members` can tell.
    vacated: BTreeSet<u32>,
    unborn: u32,
    target: Option<RevisionId>,
    /// The revision that pods below the partition are made from.
    settled: Option<RevisionId>,
    /// Cleared when the spec changes.
    pub is_surveyed: bool,
}

impl StatefulState {
    pub fn observe(&mut self, id: PodId, pod: &Pod) {
        let ordinal = pod.number;
        let mark =
            |set: &mut BTreeSet<u32>, wanted: bool| _ = if wanted { set.insert(ordinal) } else { set.remove(&ordinal) };
        let is_there = pod.state != State::Gone;
        _ = if is_there { self.members.insert(ordinal, id) } else { self.members.remove(&ordinal) };
        mark(&mut self.unavailable, is_there && !pod.available);
        mark(&mut self.outdated, is_there && pod.revision != self.target);
        mark(&mut self.vacated, !is_there && ordinal < self.unborn);
    }

    pub fn first_vacancy(&mut self, wanted: &Range<u32>) -> Option<u32> {
        while self.unborn < wanted.end && self.members.contains_key(&self.unborn) {
            self.unborn += 1;
        }
        self.vacated.range(wanted.clone()).next().copied().or((self.unborn < wanted.end).then_some(self.unborn))
    }

    /// The first pod that holds up an ordered set, or any set's update.
    pub fn first_unavailable(&self) -> Option<PodId> {
        self.members.get(self.unavailable.first()?).copied()
    }

    pub fn last_outdated(&self, partition: u32) -> Option<u32> {
        self.outdated.range(partition..).next_back().copied()
    }
}

/// Giving each pod labels of its own makes each a class of its own, so it is done only if something reads them.
fn reads_identity(scenario: &Scenario) -> bool {
    let is_identity = |key: &Name| [POD_NAME_LABEL, POD_INDEX_LABEL].contains(&&**key);
    let selects = |selector: &Option<Selector>| selector.iter().flat_map(|s| &s.0).any(|r| is_identity(&r.key));
    let in_rules = |pod: &PodRules| {
        pod.spread
            .iter()
            .any(|constraint| selects(&constraint.selector) || constraint.match_label_keys.iter().any(is_identity))
            || pod.affinity_terms().any(|term| {
                selects(&term.selector)
                    || term.match_label_keys.iter().chain(&term.mismatch_label_keys).any(is_identity)
            })
    };
    scenario.all_pod_rules().any(in_rules)
        || scenario.all_objects().any(|object| match object {
            Object::Service(service) => service.selector.iter().any(|(key, _)| is_identity(key)),
            Object::ResourcePolicy(policy) => policy.selector.iter().any(|(key, _)| is_identity(key)),
            Object::Budget(budget) => selects(&budget.selector),
            _ => false,
        })
}

fn claim_keys(spec: &Workload, set: &StatefulSet, ordinal: u32) -> Vec<(Name, Name)> {
    claim_prefixes(spec, set).map(|prefix| (spec.id.namespace.clone(), format!("{prefix}{ordinal}").into())).collect()
}

/// A claim's name is one of these and its pod's ordinal.
fn claim_prefixes(spec: &Workload, set: &StatefulSet) -> impl Iterator<Item = String> {
    set.claim_templates.iter().map(|template| format!("{template}-{}-", spec.id.name))
}

impl World<'_> {
    pub fn wanted_ordinals(&self, id: WorkloadId, set: &StatefulSet) -> Range<u32> {
        set.first_ordinal..set.first_ordinal.saturating_add(self.workloads[id].replicas)
    }

    pub fn survey_stateful_set(&mut self, id: WorkloadId, spec: &Workload, set: &StatefulSet) -> RevisionId {
        let target = self.current_revision(id, spec);
        let state = &mut self.workloads[id].stateful;
        if !std::mem::replace(&mut state.is_surveyed, true) {
            let revision_of = |pod: &PodId| self.pods[*pod].revision;
            state.settled = state.settled.or(state.members.values().next().and_then(revision_of));
            state.outdated =
                state.members.iter().filter(|(_, pod)| revision_of(pod) != Some(target)).map(|(&at, _)| at).collect();
            (state.target, state.unborn) = (Some(target), set.first_ordinal);
            state.vacated.clear();
        }
        target
    }

    pub(super) fn sync_stateful_set(
        &mut self,
        id: WorkloadId,
        spec: &Workload,
        set: &StatefulSet,
    ) -> Result<(), Error> {
        let target = self.survey_stateful_set(id, spec, set);
        let wanted = self.wanted_ordinals(id, set);
        let partition = set.partition.map(|partition| partition.saturating_add(wanted.start));
        let is_held_up = |state: &StatefulState, end: u32| {
            !set.parallel && state.unavailable.range(wanted.start..end).next().is_some()
        };

        while let Some(ordinal) = self.workloads[id].stateful.first_vacancy(&wanted) {
            let state = &self.workloads[id].stateful;
            if is_held_up(state, ordinal) {
                return Ok(());
            }
            let revision =
                state.settled.filter(|_| partition.is_some_and(|partition| ordinal < partition)).unwrap_or(target);
            let pod = self.stateful_pod(revision, spec, set, ordinal);
            self.submit(pod)?;
        }
        if is_held_up(&self.workloads[id].stateful, wanted.end) || !self.remove_surplus(id, spec, set, &wanted) {
            return Ok(());
        }

        // One at a time from the highest, whatever the pod management policy.
        let state = &mut self.workloads[id].stateful;
        if state.outdated.is_empty() && (state.unavailable.is_empty() || state.settled.is_none()) {
            state.settled = Some(target);
        }
        if let Some(ordinal) = partition.and_then(|partition| state.last_outdated(partition))
            && ordinal < wanted.end
            && state.unavailable.range(ordinal + 1..wanted.end).next().is_none()
            && let Some(&pod) = state.members.get(&ordinal)
        {
            self.delete_pod(pod, ROLLOUT);
        }
        Ok(())
    }

    /// Highest first. Says whether the controller may go on to the update.
    fn remove_surplus(&mut self, id: WorkloadId, spec: &Workload, set: &StatefulSet, wanted: &Range<u32>) -> bool {
        let state = &self.workloads[id].stateful;
        let surplus = state.members.range(..wanted.start).chain(state.members.range(wanted.end..)).rev();
        let surplus: Vec<(u32, PodId)> =
            surplus.take(if set.parallel { usize::MAX } else { 1 }).map(|(&at, &pod)| (at, pod)).collect();
        let first_unavailable = state.first_unavailable();
        for &(ordinal, pod) in &surplus {
            if set.parallel || self.pods[pod].available || first_unavailable == Some(pod) {
                self.delete_pod(pod, "scale-down");
                if set.delete_claims_when_scaled {
                    claim_keys(spec, set, ordinal).iter().for_each(|key| _ = self.claims.remove(key));
                }
            }
        }
        set.parallel || surplus.is_empty()
    }

    /// For a workload that is being deleted. Claims that outlived a scale-down go too.
    pub(super) fn delete_claims(&mut self, id: WorkloadId) {
        if let Some(spec) = self.workloads[id].spec.clone()
            && let Controller::StatefulSet(set) = &spec.controller
            && set.delete_claims_when_deleted
        {
            let prefixes: Vec<String> = claim_prefixes(&spec, set).collect();
            let is_its_own = |claim: &str| {
                prefixes
                    .iter()
                    .filter_map(|prefix| claim.strip_prefix(prefix))
                    .any(|ordinal| ordinal.parse::<u32>().is_ok())
            };
            self.claims.retain(|(namespace, claim), _| *namespace != spec.id.namespace || !is_its_own(claim));
        }
    }

    pub fn stateful_pod(&mut self, revision: RevisionId, spec: &Workload, set: &StatefulSet, ordinal: u32) -> Pod {
        let scenario = self.scenario;
        let has_identity = *self.controllers.identity_matters.get_or_insert_with(|| reads_identity(scenario));
        let mut pod = Pod { number: ordinal, ..self.next_pod(revision) };
        let volumes = claim_keys(spec, set, ordinal).into_iter().filter_map(|key| self.claims.get(&key).cloned());
        let volumes: Vec<Volume> = volumes.filter(|volume| *volume != Volume::default()).collect();
        if has_identity || !volumes.is_empty() {
            let mut class = self.scheduler.cluster.classes.key(pod.class).clone();
            class.volumes.extend(volumes);
            if has_identity {
                let labels = &mut Arc::make_mut(&mut class.rules).labels;
                labels.set(POD_NAME_LABEL, format!("{}-{ordinal}", spec.id.name));
                labels.set(POD_INDEX_LABEL, ordinal.to_string());
            }
            pod.class = self.scheduler.cluster.class(class);
        }
        pod
    }

    /// A StatefulSet's next pod is held by volumes that this one was made without.
    pub fn class_of_replacement(&mut self, id: PodId) -> ClassId {
        let Pod { revision, number, class, .. } = self.pods[id];
        let spec = revision.and_then(|revision| self.workloads[self.revisions[revision].workload].spec.clone());
        match (revision, spec.as_deref()) {
            (Some(revision), Some(spec @ Workload { controller: Controller::StatefulSet(set), .. })) => {
                self.stateful_pod(revision, spec, set, number).class
            }
            _ => class,
        }
    }

    /// A claim with no volume yet gets one in the zone where its pod has just been bound.
    #[inline]
    pub fn pin_claims(&mut self, id: PodId) {
        let pod = &self.pods[id];
        let entry = pod.revision.map(|revision| &self.workloads[self.revisions[revision].workload]);
        let Some(spec) =
            entry.filter(|entry| entry.kind == Some(WorkloadKind::StatefulSet)).and_then(|entry| entry.spec.as_ref())
        else {
            return;
        };
        let Controller::StatefulSet(set) = &spec.controller else { return };
        let labels = &self.scheduler.cluster.nodes.states[pod.node].spec.labels;
        let zone = [ZONE_LABEL, OLD_ZONE_LABEL].into_iter().find_map(|key| Some((key, labels.get(key)?.clone())));
        for key in claim_keys(spec, set, pod.number) {
            let term = |zone| {
                vec![NodeTerm { labels: Selector::from_labels(&[zone].into_iter().collect()), names: Vec::new() }]
            };
            self.claims
                .entry(key)
                .or_insert_with(|| Volume { node_affinity: zone.clone().map(term), zone_labels: Vec::new() });
        }
    }
}
