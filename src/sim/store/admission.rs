//! ResourceQuotas, and what becomes of a pod that admission refuses: it is never made, and its controller tries again
//! when the quota has room.
//!
//! Follows Kubernetes' `pkg/quota/v1/evaluator/core/pods.go` and
//! `staging/src/k8s.io/apiserver/pkg/admission/plugin/resourcequota/controller.go`.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::pod::{PodState, RevisionId, WorkloadId};
use super::storage::{ClaimTotal, own_claims};
use super::{Store, Writer};
use crate::model::{
    Admission, Cap, Claim, LIMITED, Measure, Name, Object, Pod, PodRules, Quota, QuotaScope, Requests, Time,
    written_amount,
};
use crate::scheduler::Probe;
use crate::scheduler::ids::{ClassId, PodId, ShapeId};

#[derive(Clone, Default)]
pub struct Quotas {
    by_namespace: FxHashMap<Name, Ledger>,
    /// By who was refused.
    refusals: IndexMap<String, Refusals, FxBuildHasher>,
}

#[derive(Clone, Default)]
struct Ledger {
    /// Each with what pods use of its caps.
    quotas: Vec<(Arc<Quota>, Vec<i64>)>,
    /// The workloads that wait for room.
    refused: IndexSet<WorkloadId, FxBuildHasher>,
}

#[derive(Clone)]
struct Refusals {
    first_at: Time,
    first_reason: Name,
    /// Of pods that nothing makes again.
    lost: u64,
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

/// Each item is a cap, what is requested of it, and what is used.
fn excess<'a>(quota: &Quota, amounts: impl Iterator<Item = (&'a Cap, i64, i64)>) -> Option<String> {
    let passed: Vec<_> =
        amounts.filter(|(cap, requested, used)| *requested > 0 && used.saturating_add(*requested) > cap.hard).collect();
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

    fn of(&self, namespace: &Name) -> &[(Arc<Quota>, Vec<i64>)] {
        self.by_namespace.get(namespace).map_or(&[], |ledger| &ledger.quotas)
    }

    pub fn count_finished_pods(&self, namespace: &Name) -> bool {
        self.of(namespace).iter().flat_map(|(quota, _)| &quota.caps).any(|cap| cap.measure == Measure::PodObjects)
    }
}

impl Store {
    /// Says whether `count_usage` has to follow. It need not for a quota of which only the amounts have changed.
    pub(super) fn apply_quota(&mut self, quota: &Arc<Quota>) -> bool {
        let quotas = &mut self.quotas.by_namespace.entry(quota.namespace.clone()).or_default().quotas;
        let counts_alike = |(old, _): &(Arc<Quota>, _)| {
            old.scopes == quota.scopes
                && old.caps.iter().map(|cap| &cap.measure).eq(quota.caps.iter().map(|cap| &cap.measure))
        };
        let old = quotas.iter().position(|(old, _)| old.name == quota.name).map(|at| quotas.remove(at));
        let used = old.filter(counts_alike).map(|(_, used)| used);
        let is_uncounted = used.is_none();
        quotas.push((quota.clone(), used.unwrap_or_else(|| vec![0; quota.caps.len()])));
        is_uncounted
    }

    pub(super) fn count_usage(&mut self) {
        self.quotas.by_namespace.values_mut().flat_map(|ledger| &mut ledger.quotas).for_each(|(_, used)| used.fill(0));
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
        let Some(ledger) = self.quotas.by_namespace.get_mut(&rules.namespace) else { return };
        for (quota, used) in ledger.quotas.iter_mut().filter(|(quota, _)| is_in_scope(quota, rules, requests)) {
            for (cap, used) in quota.caps.iter().zip(used) {
                *used = used.wrapping_add(pod_usage(cap, requests, charge).wrapping_mul(pods));
            }
        }
        if pods < 0 {
            std::mem::take(&mut ledger.refused).into_iter().for_each(|workload| self.requeue(workload));
        }
    }

    /// A deleted pod that is still there when its grace period ends no longer holds its namespace's quota.
    pub(super) fn mark_overdue(&mut self, id: PodId) {
        self.charge_pod(id, -1);
        self.pods[id].is_overdue = true;
        self.charge_pod(id, 1);
    }

    /// After objects were applied or claims deleted, which may have made room.
    pub(super) fn retry_refused(&mut self) {
        if !self.quotas.refusals.is_empty() {
            let refused = self.workloads().filter(|(_, entry)| entry.refusal.is_some()).map(|(id, _)| id);
            refused.collect::<Vec<_>>().into_iter().for_each(|workload| self.requeue(workload));
        }
    }

    #[inline]
    pub(super) fn quota_refusal(&self, class: ClassId, shape: ShapeId) -> Option<Name> {
        if self.quotas.are_none() {
            return None;
        }
        let (rules, requests) = (self.rules(class), self.cluster().shape(shape).requests);
        let mut quotas =
            self.quotas.of(&rules.namespace).iter().filter(|(quota, _)| is_in_scope(quota, rules, requests));
        let unstated = quotas.clone().find_map(|(quota, _)| {
            let names: Vec<&str> =
                quota.caps.iter().filter(|cap| is_unstated(cap, requests)).map(|cap| &*cap.name).collect();
            (!names.is_empty()).then(|| format!("failed quota: {}: must specify {}", quota.name, names.join(",")))
        });
        let exceeded = |(quota, used): &(Arc<Quota>, Vec<i64>)| {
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
        let mut quotas = self.quotas.of(namespace).iter().filter(|(quota, _)| quota.scopes.is_empty());
        let amounts = |cap| {
            let own = ClaimTotal { claims: 1, bytes: claim.spec.bytes.into() };
            let requested = claim_usage(cap, (own, storage.class_name(&claim.spec.class)));
            let others = storage.claims_in(namespace).map(|other| claim_usage(cap, other));
            (cap, requested, if requested > 0 { others.fold(0, i64::saturating_add) } else { 0 })
        };
        quotas.find_map(|(quota, _)| excess(quota, quota.caps.iter().map(amounts))).map(Name::from)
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

    /// The pods that were refused and that nothing makes again, as in `pod NAMESPACE/NAME`, with the first reason.
    pub fn lost_to_admission(&self) -> impl Iterator<Item = (&String, &Name)> {
        let lost = self.quotas.refusals.iter().filter(|(_, refusals)| refusals.lost > 0);
        lost.map(|(subject, refusals)| (subject, &refusals.first_reason))
    }

    pub fn tell_of_refusals(&mut self) {
        for (subject, Refusals { first_at, first_reason, lost }) in self.quotas.refusals.clone() {
            let count = if lost > 1 { format!("{lost} in all, ") } else { String::new() };
            self.note(format!("admission refused {subject} ({count}first at {first_at}): {first_reason}"));
        }
    }
}

impl Writer<'_> {
    /// `subject` ends the sentence "admission refused".
    pub(super) fn refuse(&mut self, subject: String, workload: Option<WorkloadId>, reason: Name) {
        self.log("refused", None, || Some(format!("{subject}: {reason}")));
        let store = &mut *self.store;
        let first = Refusals { first_at: store.now, first_reason: reason.clone(), lost: 0 };
        let refusals = store.quotas.refusals.entry(subject).or_insert(first);
        match workload.filter(|&id| store.workloads[id].has_controller()) {
            None => refusals.lost += 1,
            Some(id) => {
                let entry = &mut store.workloads[id];
                entry.refusal = Some(reason);
                let ledger = store.quotas.by_namespace.get_mut(&entry.info.namespace);
                ledger.into_iter().for_each(|ledger| _ = ledger.refused.insert(id));
            }
        }
    }
}
