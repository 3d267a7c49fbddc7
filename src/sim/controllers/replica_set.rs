//! ReplicaSet: makes pods up to its count, and ranks them when it has too many. Zones play no part in that.

use std::cmp::Reverse;

use super::deletion_order::{DeletionOrder, Group, Rank, Standing};
use crate::model::{Error, Time, Workload, WorkloadKind};
use crate::scheduler::ids::PodId;
use crate::sim::pod::{RevisionId, WorkloadId};
use crate::sim::random::scatter;
use crate::sim::world::World;

/// Ages are compared by their powers of two, in nanoseconds. Also gives the time left until the next.
fn magnitude(age: Time) -> (u8, Time) {
    let power = u128::BITS - (u128::from(age.0) * 1_000).leading_zeros();
    (power as u8, Time(u64::try_from((1u128 << power).div_ceil(1_000)).unwrap_or(u64::MAX)) - age)
}

impl World<'_> {
    /// A changed template applies only to the pods made from then on.
    pub(super) fn sync_lone_replica_set(&mut self, id: WorkloadId, spec: &Workload) -> Result<(), Error> {
        let current = self.current_revision(id, spec);
        let revisions = self.workloads[id].revisions.clone();
        self.match_count(&revisions, current, self.workloads[id].replicas, "scale-down")
    }

    /// Makes pods of `current`, or deletes pods of `revisions`, until those have `wanted` in all.
    pub(super) fn match_count(
        &mut self,
        revisions: &[RevisionId],
        current: RevisionId,
        wanted: u32,
        cause: &'static str,
    ) -> Result<(), Error> {
        let have: usize = revisions.iter().map(|&id| self.revisions[id].pods.len()).sum();
        for _ in have..wanted as usize {
            let mut pod = self.next_pod(current);
            (pod.lifetime, pod.ends_in_failure) = self.workloads[self.revisions[current].workload].job.draw_fate();
            self.submit(pod)?;
        }
        if have > wanted as usize {
            let pods = match wanted {
                0 => revisions.iter().flat_map(|&id| &self.revisions[id].pods).copied().collect(),
                _ => self.first_to_go(current, have - wanted as usize),
            };
            pods.into_iter().for_each(|pod| self.delete_pod(pod, cause));
        }
        Ok(())
    }

    /// Of a Deployment's revision, or else of the revision's whole workload.
    fn first_to_go(&mut self, revision: RevisionId, count: usize) -> Vec<PodId> {
        let workload = self.revisions[revision].workload;
        let entry = &mut self.workloads[workload];
        let is_deployment = entry.kind == Some(WorkloadKind::Deployment);
        let group_of = |revision: RevisionId| -> Group { is_deployment.then_some(revision) };
        // Only a ReplicaSet with an owner looks at crowding, and then at that of all the owner's revisions.
        let has_owner = is_deployment || entry.spec.as_ref().is_some_and(|spec| spec.owner.is_some());
        let mut order = entry.deletion_order.take().unwrap_or_else(|| Box::new(DeletionOrder::new(has_owner)));
        if !order.ranked_groups.contains(&group_of(revision)) {
            order.ranked_groups.retain(|group| group.is_some_and(|revision| !self.revisions[revision].pods.is_empty()));
            order.ranked_groups.push(group_of(revision));
            order.changed.extend(entry.revisions.iter().flat_map(|&id| &self.revisions[id].pods));
        }
        for id in order.take_stale(self.now) {
            order.remove(id);
            let pod = &self.pods[id];
            if let Some(own) = pod.revision.filter(|&own| pod.is_active() && self.revisions[own].workload == workload) {
                let place = pod.is_bound().then_some(pod.node);
                let rank = order.ranked_groups.contains(&group_of(own)).then(|| self.rank(id));
                order.insert(id, group_of(own), place, rank);
            }
        }
        let first = order.take_first(group_of(revision), count);
        self.workloads[workload].deletion_order = Some(order);
        #[cfg(test)]
        self.audit_deletions(revision, is_deployment, has_owner, &first);
        first
    }

    pub fn rank(&mut self, id: PodId) -> Rank {
        let pod = &self.pods[id];
        let unit = if pod.is_bound() { self.scheduler.unit_of(pod.class, pod.node) } else { None };
        let standing = Standing {
            is_bound: pod.is_bound(),
            has_run: pod.has_run(),
            is_ready: pod.is_ready(),
            unit: Reverse(unit.unwrap_or(0) as u32),
            deletion_cost: self.rules(pod.class).deletion_cost,
        };
        let (age, started_ago) =
            pod.particulars.as_ref().map_or_else(Default::default, |own| (own.age, own.started_ago));
        let ready = if pod.is_ready() { magnitude(self.now - pod.ready_since + started_ago) } else { (0, Time::NEVER) };
        let created = magnitude(self.now - pod.submitted + age);
        // Like the UID that settles it in Kubernetes, a pod's lot is random but does not change.
        let lot = scatter(scatter(self.scenario.seed) ^ u64::from(pod.turn.serial()));
        Rank { standing, seniority: (ready.0, created.0, lot), holds_until: self.now + ready.1.min(created.1) }
    }

    /// For any change that may move the pod in its workload's deletion order.
    #[inline]
    pub fn rerank(&mut self, id: PodId, workload: WorkloadId) {
        let slot = &mut self.workloads[workload].deletion_order;
        if let Some(order) = slot {
            order.changed.push(id);
            slot.take_if(|order| !order.is_worth_keeping());
        }
    }

    /// After a change to what a ResourcePolicy's units hold.
    pub fn forget_deletion_orders(&mut self) {
        self.workloads.iter_mut().for_each(|workload| workload.deletion_order = None);
    }
}
