//! A Job's finished pods stay until the Job goes. They hold no room, but disruption budgets and `count/pods` see them.

use super::Store;
use super::admission::Charge;
use super::pod::RevisionId;
use super::timers::{Alarm, Timer};
use crate::model::{Time, WorkloadKind};
use crate::scheduler::ids::{ClassId, ShapeId};

#[derive(Debug, Clone, Default)]
pub struct FinishedPods {
    /// With the count of each sort.
    pub pods: Vec<(ClassId, ShapeId, u32)>,
    /// When the Job's `ttlSecondsAfterFinished` are over.
    pub expire_at: Option<Time>,
}

impl Store {
    pub(super) fn keep_finished_pod(&mut self, id: RevisionId, class: ClassId, shape: ShapeId) {
        let workload = self.revisions[id].workload;
        if !self.workloads[workload].kind.is_some_and(WorkloadKind::runs_to_completion) {
            return;
        }
        let pods = &mut self.revisions[id].finished.pods;
        match pods.iter_mut().find(|sort| (sort.0, sort.1) == (class, shape)) {
            Some((.., count)) => *count += 1,
            None => pods.push((class, shape, 1)),
        }
        self.count_for_budgets(class, Some(workload), 1);
        self.charge(class, shape, Charge::ObjectOnly, 1);
    }

    pub(super) fn delete_finished_pods(&mut self, id: RevisionId) {
        for (class, shape, pods) in std::mem::take(&mut self.revisions[id].finished).pods {
            self.count_for_budgets(class, Some(self.revisions[id].workload), -(pods as i32));
            self.charge(class, shape, Charge::ObjectOnly, -i64::from(pods));
            self.changes.raise_version();
        }
    }

    /// Their going keeps the run alive only if a budget or a quota would notice it.
    pub(super) fn expire_finished_pods(&mut self, id: RevisionId, at: Time) {
        self.revisions[id].finished.expire_at = Some(at);
        let is_seen = |(class, ..): &(ClassId, ShapeId, u32)| {
            self.budgets_of_class(*class).next().is_some()
                || self.quotas.count_finished_pods(&self.rules(*class).namespace)
        };
        if at <= self.now {
            self.delete_finished_pods(id);
        } else if self.revisions[id].finished.pods.iter().any(is_seen) {
            self.timers.set(at, Alarm::Store(Timer::FinishedPodsExpire(id)));
        }
    }

    /// After budgets or quotas were applied.
    pub(super) fn review_finished_pods(&mut self) {
        for id in self.revisions.ids() {
            self.revisions[id].finished.expire_at.into_iter().for_each(|at| self.expire_finished_pods(id, at));
        }
    }
}
