//! ReplicaSet: makes pods up to its count, and ranks them when it has too many. Zones play no part in that.
//!
//! Follows Kubernetes' `pkg/controller/replicaset/replica_set.go`, and `ActivePodsWithRanks` in
//! `pkg/controller/controller_utils.go`.

use std::cmp::Reverse;

use super::deletion_order::{DeletionOrder, Group, Rank, Standing};
use crate::model::{Error, Time, Workload, WorkloadKind};
use crate::scheduler::ids::PodId;
use crate::sim::random::scatter;
use crate::sim::records::Cause;
use crate::sim::store::{Api, NewPod, PodChange, PodEvent, RevisionId, WorkloadChange, WorkloadId};

/// A changed template applies only to the pods made from then on.
pub fn sync(count: &mut PodCount, id: WorkloadId, spec: &Workload, api: &mut Api<'_>) -> Result<(), Error> {
    while let Some(change) = api.next_change(id) {
        count.observe(&change);
    }
    api.watch_pods(id, count.ranks_pods());
    let current = api.current_revision(id, spec);
    count.reach(api.workload(id).replicas, current, Cause::ScaleDown, api)
}

/// Holds pods at a count: a Deployment's revision by revision, and a ReplicaSet's as a whole.
#[derive(Debug, Clone, Default)]
pub struct PodCount {
    /// Made when there are first pods to choose among.
    order: Option<Box<DeletionOrder>>,
    /// Other revisions' pods that were made in this instant do not crowd their nodes yet.
    pub overlooks_new_pods: bool,
}

impl PodCount {
    /// Only while it does, it needs to hear of each pod.
    pub fn ranks_pods(&self) -> bool {
        self.order.is_some()
    }

    /// It has to have seen every change before `reach` is called.
    pub fn observe(&mut self, change: &WorkloadChange) {
        match (change, &mut self.order) {
            (
                WorkloadChange::Pod(PodChange { event: PodEvent::Created | PodEvent::Progressed, id, .. }),
                Some(order),
            ) => {
                order.changed.push(*id);
                self.order.take_if(|order| !order.is_worth_keeping());
            }
            (WorkloadChange::Policies, order) => *order = None,
            _ => {}
        }
    }

    /// Makes pods of `revision`, or deletes pods, until there are `wanted`.
    pub fn reach(&mut self, wanted: u32, revision: RevisionId, cause: Cause, api: &mut Api<'_>) -> Result<(), Error> {
        let entry = api.workload(api.revision(revision).workload);
        let is_deployment = entry.kind == Some(WorkloadKind::Deployment);
        let counted = if is_deployment { std::slice::from_ref(&revision) } else { &entry.revisions };
        let have = api.active_pods(counted);
        if have <= wanted {
            for _ in have..wanted {
                if api.revision(revision).is_being_deleted || !api.create_pod(NewPod::of(revision))? {
                    break;
                }
            }
            return Ok(());
        }
        let pods = match wanted {
            0 => counted.iter().flat_map(|&id| &api.revision(id).pods).copied().collect(),
            _ => self.first_to_go(revision, is_deployment, (have - wanted) as usize, api),
        };
        pods.into_iter().for_each(|pod| api.delete_pod(pod, cause));
        Ok(())
    }

    fn first_to_go(
        &mut self,
        revision: RevisionId,
        is_deployment: bool,
        count: usize,
        api: &mut Api<'_>,
    ) -> Vec<PodId> {
        let workload = api.revision(revision).workload;
        api.watch_pods(workload, true);
        let entry = api.workload(workload);
        let group_of = |revision: RevisionId| -> Group { is_deployment.then_some(revision) };
        // Only a ReplicaSet with an owner looks at crowding, and then at that of all the owner's revisions.
        let has_owner = is_deployment || entry.spec.as_ref().is_some_and(|spec| spec.owner.is_some());
        let order = self.order.get_or_insert_with(|| Box::new(DeletionOrder::new(has_owner)));
        if !order.ranked_groups.contains(&group_of(revision)) {
            order.ranked_groups.retain(|group| group.is_some_and(|revision| !api.revision(revision).pods.is_empty()));
            order.ranked_groups.push(group_of(revision));
            order.changed.extend(entry.revisions.iter().flat_map(|&id| &api.revision(id).pods));
        }
        for id in order.take_stale(api.now()) {
            order.remove(id);
            let pod = api.pod(id);
            if self.overlooks_new_pods && pod.submitted == api.now() && pod.revision != Some(revision) {
                order.changed.push(id);
                continue;
            }
            if let Some(own) = pod.revision.filter(|_| pod.is_active() && api.owner(id) == Some(workload)) {
                let place = pod.is_bound().then_some(pod.node);
                let rank = order.ranked_groups.contains(&group_of(own)).then(|| rank(id, api));
                order.insert(id, group_of(own), place, rank);
            }
        }
        let first = order.take_first(group_of(revision), count);
        #[cfg(test)]
        if !self.overlooks_new_pods {
            audit(revision, is_deployment, has_owner, &first, api);
        }
        first
    }
}

/// Ages are compared by their powers of two, in nanoseconds. Also gives the time left until the next.
fn magnitude(age: Time) -> (u8, Time) {
    let power = u128::BITS - (u128::from(age.0) * 1_000).leading_zeros();
    (power as u8, Time(u64::try_from((1u128 << power).div_ceil(1_000)).unwrap_or(u64::MAX)) - age)
}

fn rank(id: PodId, api: &mut Api<'_>) -> Rank {
    let (unit, now, pod) = (api.policy_unit(id), api.now(), api.pod(id));
    let standing = Standing {
        is_bound: pod.is_bound(),
        has_run: pod.has_run(),
        is_ready: pod.is_ready(),
        unit: Reverse(unit.unwrap_or(0) as u32),
        deletion_cost: api.rules(pod.class).deletion_cost,
    };
    let ready = if pod.is_ready() { magnitude(now - pod.ready_since + pod.started_ago()) } else { (0, Time::NEVER) };
    let created = magnitude(pod.age(now));
    // Like the UID that settles it in Kubernetes, a pod's lot is random but does not change.
    let lot = scatter(scatter(api.scenario().seed) ^ u64::from(pod.uid()));
    Rank { standing, seniority: (ready.0, created.0, lot), holds_until: now + ready.1.min(created.1) }
}

/// Sorts all the pods afresh. A pod's unit is read when it is ranked, so pods under a policy are left out.
#[cfg(test)]
fn audit(revision: RevisionId, alone: bool, counts_crowding: bool, chosen: &[PodId], api: &mut Api<'_>) {
    let revisions = &api.workload(api.revision(revision).workload).revisions;
    let related: Vec<PodId> = revisions.iter().flat_map(|&id| &api.revision(id).pods).copied().collect();
    if related.iter().any(|&pod| api.cluster().policy_of(api.pod(pod).class).is_some()) {
        return;
    }
    let mut pods = if alone { api.revision(revision).pods.clone() } else { related.clone() };
    pods.sort_by_cached_key(|&id| {
        let place = |id: PodId| api.pod(id).is_bound().then_some(api.pod(id).node);
        let is_near = |&&other: &&PodId| counts_crowding && place(id).is_some() && place(other) == place(id);
        let (crowd, rank) = (related.iter().filter(is_near).count(), rank(id, api));
        (rank.standing, Reverse(crowd), rank.seniority)
    });
    assert_eq!(chosen, &pods[..chosen.len().max(1)], "at {}", api.now());
}
