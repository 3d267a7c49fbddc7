//! PodDisruptionBudgets: how many of their pods may go, and whether one pod may be evicted.
//!
//! Follows Kubernetes' `pkg/controller/disruption/disruption.go` and `pkg/registry/core/pod/storage/eviction.go`.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Store;
use super::pod::WorkloadId;
use super::workloads::Workloads;
use crate::model::{Amount, Budget, BudgetLimit};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::ids::{ClassId, MatcherId, PodId, grown};

/// A class's active pods.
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
    pub fn count_pod(&mut self, class: ClassId, workload: Option<WorkloadId>, up: bool) {
        let change = if up { 1 } else { -1 };
        let members = grown(&mut self.members, class.index());
        members.pods = members.pods.wrapping_add_signed(change);
        let Some(workload) = workload else { return };
        match members.by_workload.iter_mut().find(|(known, _)| *known == workload) {
            Some((_, pods)) => *pods = pods.wrapping_add_signed(change),
            None => members.by_workload.push((workload, 1)),
        }
    }

    #[inline]
    pub fn count_healthy(&mut self, class: ClassId, up: bool) {
        let healthy = &mut self.members[class.index()].healthy;
        *healthy = healthy.wrapping_add_signed(if up { 1 } else { -1 });
    }

    pub fn status(&self, index: usize, cluster: &Cluster, workloads: &Workloads) -> Status {
        let (budget, matcher) = &self.all[index];
        let members = || cluster.matchers.classes(*matcher).iter().filter_map(|class| self.members.get(class.index()));
        let healthy = members().map(|members| i64::from(members.healthy)).sum();
        // The replicas of its pods' controllers. If one of those has no such count, the budget allows nothing.
        let scale = || {
            let owners = members().flat_map(|members| &members.by_workload).filter(|(_, pods)| *pods > 0);
            let mut owners: SmallVec<[WorkloadId; 4]> = owners.map(|(workload, _)| *workload).collect();
            owners.sort_unstable();
            owners.dedup();
            owners.iter().try_fold(0u32, |sum, &owner| Some(sum.saturating_add(workloads[owner].scale()?))).unwrap_or(0)
        };
        let expected = match budget.limit {
            BudgetLimit::MinAvailable(Amount::Count(_)) => members().map(|members| members.pods).sum(),
            _ => scale(),
        };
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
        let cluster = &self.scheduler.cluster;
        cluster.budgets.selecting(&cluster.matchers, self.pods[pod].class).map(|(index, _)| *index)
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
        format!(
            "the disruption budget {}/{} allows no eviction ({} healthy, {} needed)",
            budget.namespace, budget.name, status.healthy, status.needed
        )
    }
}
