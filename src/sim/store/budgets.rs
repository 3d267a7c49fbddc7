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
use crate::scheduler::cluster::matchers::{Matcher, Matchers};
use crate::scheduler::ids::{ClassId, PodId, grown};

/// Active pods, and Jobs' finished ones.
#[derive(Debug, Clone, Default)]
struct Members {
    pods: u32,
    healthy: u32,
    /// How often `healthy` has fallen.
    healthy_lost: u64,
    /// Sorted, and only those that have pods.
    by_workload: SmallVec<[(WorkloadId, u32); 1]>,
}

impl Members {
    #[inline]
    fn count_owned(&mut self, workload: WorkloadId, change: i32) {
        match self.by_workload.binary_search_by_key(&workload, |&(known, _)| known) {
            Ok(at) if self.by_workload[at].1.wrapping_add_signed(change) == 0 => _ = self.by_workload.remove(at),
            Ok(at) => self.by_workload[at].1 = self.by_workload[at].1.wrapping_add_signed(change),
            Err(at) => self.by_workload.insert(at, (workload, change.unsigned_abs())),
        }
    }

    fn add(&mut self, other: &Members) {
        self.pods += other.pods;
        self.healthy += other.healthy;
        other.by_workload.iter().for_each(|&(workload, pods)| self.count_owned(workload, pods as i32));
    }
}

#[derive(Debug, Clone)]
pub struct Budgets {
    /// Each with its index in `selections`. A budget that is applied again gets a new index.
    all: Vec<(Arc<Budget>, usize)>,
    by_class: Vec<Members>,
    /// What each of their selectors matches.
    selections: Vec<Members>,
    selection_by_matcher: Vec<Option<u32>>,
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
        let (all, by_class, selections, selection_by_matcher) = Default::default();
        Budgets { all, by_class, selections, selection_by_matcher, trusts_status }
    }

    pub fn apply(&mut self, budget: &Arc<Budget>, cluster: &mut Cluster) {
        let matcher = cluster.matchers.intern(Matcher::within(&budget.namespace, budget.selector.clone()));
        cluster.budgets.insert(&budget.namespace, &budget.name, matcher, (self.all.len(), budget.clone()));
        let selection = grown(&mut self.selection_by_matcher, matcher.index()).get_or_insert_with(|| {
            let mut members = Members::default();
            let classes = cluster.matchers.classes(matcher).iter();
            classes.filter_map(|class| self.by_class.get(class.index())).for_each(|own| members.add(own));
            self.selections.push(members);
            self.selections.len() as u32 - 1
        });
        self.all.push((budget.clone(), *selection as usize));
    }

    /// For the class itself, and for each selection that it is in.
    #[inline]
    fn change(&mut self, class: ClassId, matchers: &Matchers, change: impl Fn(&mut Members)) {
        change(grown(&mut self.by_class, class.index()));
        if !self.all.is_empty() {
            let own = matchers.matching(class).iter().filter_map(|it| *self.selection_by_matcher.get(it.index())?);
            own.for_each(|selection| change(&mut self.selections[selection as usize]));
        }
    }

    /// The error is a controller of its pods that has no count of replicas. The budget then allows nothing.
    fn expected_pods(&self, index: usize, workloads: &Workloads) -> Result<u32, WorkloadId> {
        let (budget, members) = (&self.all[index].0, &self.selections[self.all[index].1]);
        if let BudgetLimit::MinAvailable(Amount::Count(_)) = budget.limit {
            return Ok(members.pods);
        }
        members.by_workload.iter().try_fold(0u32, |sum, &(owner, _)| {
            Ok(sum.saturating_add(workloads[owner].scale(budget.reports_failure).ok_or(owner)?))
        })
    }

    pub fn status(&self, index: usize, workloads: &Workloads) -> Status {
        let (budget, healthy) = (&self.all[index].0, i64::from(self.selections[self.all[index].1].healthy));
        let expected = self.expected_pods(index, workloads).unwrap_or(0);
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
    #[inline]
    pub(super) fn count_for_budgets(&mut self, class: ClassId, workload: Option<WorkloadId>, change: i32) {
        self.budgets.change(class, &self.scheduler.cluster.matchers, |members| {
            members.pods = members.pods.wrapping_add_signed(change);
            workload.into_iter().for_each(|workload| members.count_owned(workload, change));
        });
    }

    #[inline]
    pub(super) fn count_healthy(&mut self, class: ClassId, up: bool) {
        self.budgets.change(class, &self.scheduler.cluster.matchers, |members| {
            members.healthy = members.healthy.wrapping_add_signed(if up { 1 } else { -1 });
            members.healthy_lost += u64::from(!up);
        });
    }

    /// Rises whenever one of the budget's ready pods goes, or loses its readiness.
    pub fn healthy_pods_lost(&self, budget: usize) -> u64 {
        self.budgets.selections[self.budgets.all[budget].1].healthy_lost
    }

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
            if budget.reports_failure && self.budgets.expected_pods(index, &self.workloads).is_ok() {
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
        self.budgets.status(budget, &self.workloads).allowed
    }

    pub fn veto(&self, id: PodId) -> Option<Veto> {
        let pod = &self.pods[id];
        let mut budgets = self.budgets_of(id);
        let index = budgets.next().filter(|_| pod.has_run())?;
        if budgets.next().is_some() {
            return Some(Veto::SeveralBudgets);
        }
        let status = self.budgets.status(index, &self.workloads);
        let spares_unhealthy =
            !self.budgets.all[index].0.always_evict_unhealthy && (status.healthy < status.needed || status.needed == 0);
        (status.allowed == 0 && (pod.is_ready() || spares_unhealthy)).then_some(Veto::Budget(index))
    }

    pub fn describe_veto(&self, veto: Veto) -> String {
        let Veto::Budget(index) = veto else {
            return "more than one disruption budget selects it, so it can never be evicted".to_string();
        };
        let (budget, status) = (&self.budgets.all[index].0, self.budgets.status(index, &self.workloads));
        let cause = match self.budgets.expected_pods(index, &self.workloads) {
            Ok(_) => format!("{} healthy, {} needed", status.healthy, status.needed),
            Err(owner) => {
                format!("it selects a pod of {}, which has no count of replicas to go by", self.workloads[owner])
            }
        };
        format!("the disruption budget {}/{} allows no eviction ({cause})", budget.namespace, budget.name)
    }
}
