//! PodDisruptionBudgets: how many of their pods may go, and whether one pod may be evicted.
//!
//! Follows Kubernetes' `pkg/controller/disruption/disruption.go` and `pkg/registry/core/pod/storage/eviction.go`.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Store;
use super::pod::WorkloadId;
use super::workloads::Workloads;
use crate::model::{Amount, Budget, BudgetLimit, Name};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::ids::{ClassId, MatcherId, PodId, grown};

/// A class's active pods, and Jobs' finished ones.
#[derive(Debug, Clone, Default)]
struct Members {
    pods: u32,
    healthy: u32,
    by_workload: SmallVec<[(WorkloadId, u32); 1]>,
}

#[derive(Debug, Clone)]
pub struct Budgets {
    /// A budget that is applied again gets a new index.
    all: Vec<(Arc<Budget>, MatcherId)>,
    members: Vec<Members>,
    trusts_status: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Status {
    pub allowed: i64,
    pub healthy: i64,
    pub needed: i64,
}

/// Why the eviction API refuses.
#[derive(Debug, Clone, Copy)]
pub enum Veto {
    Budget(usize),
    SeveralBudgets,
}

impl Budgets {
    /// With `trusts_status`, a budget's own status stands where it has one.
    pub fn new(trusts_status: bool) -> Budgets {
        Budgets { all: Vec::new(), members: Vec::new(), trusts_status }
    }

    pub fn apply(&mut self, budget: &Arc<Budget>, cluster: &mut Cluster) {
        let matcher = cluster.matchers.intern(Matcher::within(&budget.namespace, budget.selector.clone()));
        cluster.budgets.insert(&budget.namespace, &budget.name, matcher, (self.all.len(), budget.clone()));
        self.all.push((budget.clone(), matcher));
    }

    #[inline]
    pub fn count_pods(&mut self, class: ClassId, workload: Option<WorkloadId>, change: i32) {
        let members = grown(&mut self.members, class.index());
        members.pods = members.pods.wrapping_add_signed(change);
        let Some(workload) = workload else { return };
        match members.by_workload.iter_mut().find(|(known, _)| *known == workload) {
            Some((_, pods)) => *pods = pods.wrapping_add_signed(change),
            None => members.by_workload.push((workload, change.unsigned_abs())),
        }
    }

    #[inline]
    pub fn count_healthy(&mut self, class: ClassId, up: bool) {
        let healthy = &mut self.members[class.index()].healthy;
        *healthy = healthy.wrapping_add_signed(if up { 1 } else { -1 });
    }

    fn members<'a>(&'a self, index: usize, cluster: &'a Cluster) -> impl Iterator<Item = &'a Members> {
        cluster.matchers.classes(self.all[index].1).iter().filter_map(|class| self.members.get(class.index()))
    }

    /// The error is a controller of its pods that has no count of replicas. The budget then allows nothing.
    fn expected_pods(&self, index: usize, cluster: &Cluster, workloads: &Workloads) -> Result<u32, WorkloadId> {
        let budget = &self.all[index].0;
        if let BudgetLimit::MinAvailable(Amount::Count(_)) = budget.limit {
            return Ok(self.members(index, cluster).map(|members| members.pods).sum());
        }
        let owners =
            self.members(index, cluster).flat_map(|members| &members.by_workload).filter(|(_, pods)| *pods > 0);
        let mut owners: SmallVec<[WorkloadId; 4]> = owners.map(|(workload, _)| *workload).collect();
        owners.sort_unstable();
        owners.dedup();
        owners.iter().try_fold(0u32, |sum, &owner| {
            Ok(sum.saturating_add(workloads[owner].scale(budget.reports_failure).ok_or(owner)?))
        })
    }

    pub fn status(&self, index: usize, cluster: &Cluster, workloads: &Workloads) -> Status {
        let budget = &self.all[index].0;
        let healthy = self.members(index, cluster).map(|members| i64::from(members.healthy)).sum();
        let expected = self.expected_pods(index, cluster, workloads).unwrap_or(0);
        let needed = i64::from(match budget.limit {
            BudgetLimit::MinAvailable(amount) => amount.rounded_up(expected),
            BudgetLimit::MaxUnavailable(amount) => expected.saturating_sub(amount.rounded_up(expected)),
        });
        let computed = if expected == 0 { 0 } else { i64::max(healthy - needed, 0) };
        let allowed = budget.reported_allowed.filter(|_| self.trusts_status).map_or(computed, i64::from);
        Status { allowed, healthy, needed }
    }
}

impl Store {
    pub fn budgets_of(&self, pod: PodId) -> impl Iterator<Item = usize> {
        self.budgets_of_class(self.pods[pod].class)
    }

    pub fn budget(&self, index: usize) -> &Arc<Budget> {
        &self.budgets.all[index].0
    }

    /// `NAMESPACE/NAME`, joined by `and`.
    pub fn names_of_budgets(&self, pod: PodId) -> Name {
        let names =
            self.budgets_of(pod).map(|index| self.budget(index)).map(|own| format!("{}/{}", own.namespace, own.name));
        names.collect::<Vec<_>>().join(" and ").into()
    }

    pub(super) fn check_budgets_reports(&mut self) {
        for (index, (budget, _)) in self.budgets.all.iter().enumerate().filter(|_| !self.is_snapshot) {
            if budget.reports_failure
                && self.budgets.expected_pods(index, &self.scheduler.cluster, &self.workloads).is_ok()
            {
                let cause = "the cluster's disruption budgets report SyncFailed and allow no eviction, for a cause that is not in the input, so here they do";
                self.findings.warn("budget-failed", cause, format!("{}/{}", budget.namespace, budget.name));
            }
        }
    }

    pub(super) fn budgets_of_class(&self, class: ClassId) -> impl Iterator<Item = usize> {
        let cluster = &self.scheduler.cluster;
        cluster.budgets.selecting(&cluster.matchers, class).map(|(index, _)| *index)
    }

    pub fn evictions_allowed(&self, budget: usize) -> i64 {
        self.budgets.status(budget, &self.scheduler.cluster, &self.workloads).allowed
    }

    pub fn veto(&self, id: PodId) -> Option<Veto> {
        let pod = &self.pods[id];
        let mut budgets = self.budgets_of(id);
        let index = budgets.next().filter(|_| pod.has_run())?;
        if budgets.next().is_some() {
            return Some(Veto::SeveralBudgets);
        }
        let status = self.budgets.status(index, &self.scheduler.cluster, &self.workloads);
        let spares_unhealthy =
            !self.budgets.all[index].0.always_evict_unhealthy && (status.healthy < status.needed || status.needed == 0);
        (status.allowed == 0 && (pod.is_ready() || spares_unhealthy)).then_some(Veto::Budget(index))
    }

    pub fn describe_veto(&self, veto: Veto) -> String {
        let Veto::Budget(index) = veto else {
            return "more than one disruption budget selects it, so it can never be evicted".to_string();
        };
        let (budget, status) =
            (&self.budgets.all[index].0, self.budgets.status(index, &self.scheduler.cluster, &self.workloads));
        let cause = match self.budgets.expected_pods(index, &self.scheduler.cluster, &self.workloads) {
            Ok(_) => format!("{} healthy, {} needed", status.healthy, status.needed),
            Err(owner) => {
                format!("it selects a pod of {}, which has no count of replicas to go by", self.workloads[owner])
            }
        };
        format!("the disruption budget {}/{} allows no eviction ({cause})", budget.namespace, budget.name)
    }
}
