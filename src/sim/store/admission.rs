//! ResourceQuotas: what is used of them, and why they refuse a pod or a claim.
//!
//! Follows Kubernetes' `pkg/quota/v1/evaluator/core/pods.go` and
//! `staging/src/k8s.io/apiserver/pkg/admission/plugin/resourcequota/controller.go`.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Store;
use super::pod::{PodState, RevisionId};
use super::refused::Line;
use super::storage::{ClaimTotal, own_claims};
use crate::model::{
    Admission, Cap, Claim, LIMITED, Measure, Name, Object, Pod, PodRules, Quota, QuotaScope, Requests, written_amount,
};
use crate::scheduler::Probe;
use crate::scheduler::ids::{ClassId, PodId, ShapeId};

#[derive(Clone, Default)]
pub struct Quotas {
    by_namespace: IndexMap<Name, Ledger, FxBuildHasher>,
}

#[derive(Clone, Default)]
struct Ledger {
    accounts: Vec<Account>,
    /// Room has been freed, and the lines have yet to begin their turn.
    is_queued: bool,
}

/// A quota. For each of its caps: what pods use of it, and who waits for it.
#[derive(Clone)]
struct Account {
    quota: Arc<Quota>,
    used: Vec<i64>,
    lines: Vec<Line>,
}

impl Account {
    fn caps(&mut self) -> impl Iterator<Item = (&Cap, i64, &mut Line)> {
        self.quota.caps.iter().zip(&self.used).zip(&mut self.lines).map(|((cap, used), line)| (cap, *used, line))
    }
}

/// How much of a pod counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Charge {
    Whole,
    /// As for a finished pod.
    ObjectOnly,
}

fn is_in_scope(quota: &Quota, rules: &PodRules, requests: &Requests) -> bool {
    quota.scopes.iter().all(|scope| match scope {
        QuotaScope::HasDeadline(wanted) => rules.has_deadline == *wanted,
        QuotaScope::BestEffort(wanted) => requests.declared.is_best_effort == *wanted,
        QuotaScope::PriorityClass(operator) => operator.accepts(rules.priority_class.as_deref()),
        QuotaScope::CrossNamespaceAffinity => {
            rules.affinity_terms().any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
        }
        QuotaScope::NoPod => false,
    })
}

fn pod_usage(cap: &Cap, requests: &Requests, charge: Charge) -> i64 {
    match &cap.measure {
        Measure::PodObjects => 1,
        _ if charge == Charge::ObjectOnly => 0,
        Measure::Pods => 1,
        Measure::Request(resource) => requests.amounts.get(resource),
        Measure::Limit(resource) => requests.declared.limits.as_ref().map_or(0, |limits| limits[*resource]),
        Measure::Claims(_) | Measure::Storage(_) => 0,
    }
}

fn claim_usage(cap: &Cap, (total, class): (ClaimTotal, Name)) -> i64 {
    match &cap.measure {
        Measure::Claims(Some(only)) | Measure::Storage(Some(only)) if *only != class => 0,
        Measure::Claims(_) => total.claims,
        Measure::Storage(_) => total.bytes.try_into().unwrap_or(i64::MAX),
        _ => 0,
    }
}

/// A quota on cpu or memory takes only pods that say how much they need.
fn is_unstated(cap: &Cap, requests: &Requests) -> bool {
    let stated = match &cap.measure {
        Measure::Request(resource) => {
            LIMITED.iter().position(|name| *name == &**resource).and_then(|at| requests.declared.has_requests.get(at))
        }
        Measure::Limit(resource) => requests.declared.has_limits.get(*resource),
        _ => None,
    };
    stated == Some(&false)
}

fn is_passed(cap: &Cap, requested: i64, used: i64) -> bool {
    requested > 0 && used.saturating_add(requested) > cap.hard
}

/// Each item is a cap, what is requested of it, and what is used.
fn excess<'a>(quota: &Quota, amounts: impl Iterator<Item = (&'a Cap, i64, i64)>) -> Option<String> {
    let passed: Vec<_> = amounts.filter(|&(cap, requested, used)| is_passed(cap, requested, used)).collect();
    let list = |amount: fn(&(&Cap, i64, i64)) -> i64| {
        let each = passed.iter().map(|item| format!("{}={}", item.0.name, written_amount(&item.0.name, amount(item))));
        each.collect::<Vec<_>>().join(",")
    };
    (!passed.is_empty()).then(|| {
        let (requested, used, limited) = (list(|item| item.1), list(|item| item.2), list(|item| item.0.hard));
        format!("exceeded quota: {}, requested: {requested}, used: {used}, limited: {limited}", quota.name)
    })
}

impl Quotas {
    #[inline]
    pub fn are_none(&self) -> bool {
        self.by_namespace.is_empty()
    }

    fn of(&self, namespace: &Name) -> &[Account] {
        self.by_namespace.get(namespace).map_or(&[], |ledger| &ledger.accounts)
    }

    /// Each with the room under its cap.
    pub fn lines(&mut self, ledger: usize) -> impl Iterator<Item = (&mut Line, i64)> {
        let caps = self.by_namespace[ledger].accounts.iter_mut().flat_map(Account::caps);
        caps.map(|(cap, used, line)| (line, cap.hard.saturating_sub(used)))
    }

    /// Room that is freed from now on gives the lines another.
    pub fn begin_turn(&mut self, ledger: usize) {
        self.by_namespace[ledger].is_queued = false;
    }

    pub fn count_finished_pods(&self, namespace: &Name) -> bool {
        self.of(namespace).iter().flat_map(|own| &own.quota.caps).any(|cap| cap.measure == Measure::PodObjects)
    }
}

impl Store {
    /// Says whether `count_usage` has to follow. It need not for a quota of which only the amounts have changed.
    pub(super) fn apply_quota(&mut self, quota: &Arc<Quota>) -> bool {
        let accounts = &mut self.quotas.by_namespace.entry(quota.namespace.clone()).or_default().accounts;
        let counts_alike = |Account { quota: old, .. }: &Account| {
            old.scopes == quota.scopes
                && old.caps.iter().map(|cap| &cap.measure).eq(quota.caps.iter().map(|cap| &cap.measure))
        };
        let old = accounts.iter().position(|old| old.quota.name == quota.name).map(|at| accounts.remove(at));
        let (used, caps) = (old.filter(counts_alike).map(|old| old.used), quota.caps.len());
        let is_uncounted = used.is_none();
        let (used, lines) = (used.unwrap_or_else(|| vec![0; caps]), vec![Line::default(); caps]);
        accounts.push(Account { quota: quota.clone(), used, lines });
        is_uncounted
    }

    pub(super) fn count_usage(&mut self) {
        self.quotas.by_namespace.values_mut().flat_map(|ledger| &mut ledger.accounts).for_each(|own| own.used.fill(0));
        self.pods.ids().for_each(|id| {
            if self.pods[id].state != PodState::Gone {
                self.charge_pod(id, 1);
            }
        });
        let finished: Vec<_> = self.revisions.iter().flat_map(|revision| revision.finished.pods.clone()).collect();
        finished
            .into_iter()
            .for_each(|(class, shape, pods)| self.charge(class, shape, Charge::ObjectOnly, pods.into()));
    }

    /// `sign` is 1 as the pod comes, and -1 as it goes.
    #[inline]
    pub(super) fn charge_pod(&mut self, id: PodId, sign: i64) {
        if !self.quotas.are_none() {
            let pod = &self.pods[id];
            self.charge(pod.class, pod.shape, if pod.is_overdue { Charge::ObjectOnly } else { Charge::Whole }, sign);
        }
    }

    pub(super) fn charge(&mut self, class: ClassId, shape: ShapeId, charge: Charge, pods: i64) {
        let cluster = &self.scheduler.cluster;
        let (rules, requests) = (&cluster.classes.key(class).rules, cluster.shape(shape).requests);
        let Some((index, _, ledger)) = self.quotas.by_namespace.get_full_mut(&rules.namespace) else { return };
        for account in ledger.accounts.iter_mut().filter(|account| is_in_scope(&account.quota, rules, requests)) {
            for (cap, used) in account.quota.caps.iter().zip(&mut account.used) {
                *used = used.wrapping_add(pod_usage(cap, requests, charge).wrapping_mul(pods));
            }
            let is_awaited = pods < 0 && !account.lines.iter().all(Line::is_empty);
            if is_awaited && !std::mem::replace(&mut ledger.is_queued, true) {
                self.changes.queue_refused(index);
            }
        }
    }

    /// A deleted pod that is still there when its grace period ends no longer holds its namespace's quota.
    pub(super) fn mark_overdue(&mut self, id: PodId) {
        self.charge_pod(id, -1);
        self.pods[id].is_overdue = true;
        self.charge_pod(id, 1);
    }

    /// The line of the first cap that has no room for such a pod, and how much of that the pod needs.
    pub(super) fn line_for(&mut self, class: ClassId, shape: ShapeId) -> Option<(&mut Line, i64)> {
        let cluster = &self.scheduler.cluster;
        let (rules, requests) = (&cluster.classes.key(class).rules, cluster.shape(shape).requests);
        let accounts = self.quotas.by_namespace.get_mut(&rules.namespace)?.accounts.iter_mut();
        accounts.filter(|account| is_in_scope(&account.quota, rules, requests)).flat_map(Account::caps).find_map(
            |(cap, used, line)| {
                let needed = pod_usage(cap, requests, Charge::Whole);
                is_passed(cap, needed, used).then_some((line, needed))
            },
        )
    }

    #[inline]
    pub(super) fn quota_refusal(&self, class: ClassId, shape: ShapeId) -> Option<Name> {
        if self.quotas.are_none() {
            return None;
        }
        let (rules, requests) = (self.rules(class), self.cluster().shape(shape).requests);
        let mut quotas = self.quotas.of(&rules.namespace).iter().filter(|own| is_in_scope(&own.quota, rules, requests));
        let unstated = quotas.clone().find_map(|Account { quota, .. }| {
            let names: Vec<&str> =
                quota.caps.iter().filter(|cap| is_unstated(cap, requests)).map(|cap| &*cap.name).collect();
            (!names.is_empty()).then(|| format!("failed quota: {}: must specify {}", quota.name, names.join(",")))
        });
        let exceeded = |Account { quota, used, .. }: &Account| {
            excess(
                quota,
                quota.caps.iter().zip(used).map(|(cap, used)| (cap, pod_usage(cap, requests, Charge::Whole), *used)),
            )
        };
        unstated.or_else(|| quotas.find_map(exceeded)).map(Name::from)
    }

    /// Of a claim that does not exist yet.
    pub(super) fn claim_refusal(&self, claim: &Claim) -> Option<Name> {
        let (namespace, storage) = (&claim.key.0, &self.storage);
        let mut quotas = self.quotas.of(namespace).iter().map(|own| &own.quota).filter(|quota| quota.scopes.is_empty());
        let amounts = |cap| {
            let own = ClaimTotal { claims: 1, bytes: claim.spec.bytes.into() };
            let requested = claim_usage(cap, (own, storage.class_name(&claim.spec.class)));
            let others = storage.claims_in(namespace).map(|other| claim_usage(cap, other));
            (cap, requested, if requested > 0 { others.fold(0, i64::saturating_add) } else { 0 })
        };
        quotas.find_map(|quota| excess(quota, quota.caps.iter().map(amounts))).map(Name::from)
    }

    /// Why admission would refuse this pod of the revision, or a claim that has to be made for it.
    pub fn refusal_of(&self, id: RevisionId, ordinal: Option<u32>, pod: Probe) -> Option<Name> {
        let revision = &self.revisions[id];
        let claims = ordinal.and_then(|ordinal| Some(own_claims(self.stateful_set(revision.workload)?, ordinal)));
        let mut to_make = claims.iter().flatten().filter(|claim| !self.storage.has_claim(&claim.key));
        (to_make.find_map(|claim| self.claim_refusal(claim)))
            .or_else(|| Admission::at(&revision.admission, self.now)?.refusal.clone())
            .or_else(|| self.quota_refusal(pod.class, pod.shape))
    }

    /// A snapshot takes every Pod. This gives those that a run would refuse, and stops charging for them.
    pub fn screen_written_pods(&mut self) -> FxHashMap<PodId, Name> {
        let scenario = self.scenario.clone();
        let may_fail = |pod: &&Pod| !pod.is_admitted && (pod.template.admission.is_some() || !self.quotas.are_none());
        let objects: Vec<&Pod> = scenario.objects.iter().filter_map(Object::as_pod).filter(may_fail).collect();
        let found =
            objects.into_iter().filter_map(|pod| Some((self.find_pod(&pod.template.rules.namespace, &pod.name)?, pod)));
        let written: Vec<(PodId, &Pod)> = found.collect();
        written.iter().for_each(|&(id, _)| self.charge_pod(id, -1));
        let mut refused = FxHashMap::default();
        for (id, object) in written {
            let of_template = Admission::at(&object.template.admission, self.now).and_then(|it| it.refusal.clone());
            match of_template.or_else(|| self.quota_refusal(self.pods[id].class, self.pods[id].shape)) {
                Some(reason) => _ = refused.insert(id, reason),
                None => self.charge_pod(id, 1),
            }
        }
        refused
    }
}
