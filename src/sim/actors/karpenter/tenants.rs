//! The pods on each node, as disruption sees them. Every look asks about every node, and few change between two looks.

use std::sync::Arc;

use crate::model::{Amount, BudgetLimit, Time, WorkloadKind};
use crate::scheduler::Probe;
use crate::scheduler::ids::{ClassId, NodeId, PodId, ShapeId, grown};
use crate::sim::store::{Store, WhatIf};

#[derive(Debug, PartialEq)]
pub struct Tenants {
    /// Those that need another node if theirs goes.
    movable: Vec<Tenant>,
    /// The active ones that an annotation or a disruption budget might hold.
    pub guarded: Vec<PodId>,
    /// 1 for the node, and about as much for each movable pod.
    pub upheaval: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Tenant {
    pod: PodId,
    uid: u32,
    /// The class and shape of its replacement, unless guards or volumes have a say in that.
    replacement: Option<(ClassId, ShapeId)>,
}

#[derive(Clone, Default)]
pub struct Register {
    /// By node.
    known: Vec<Option<(Basis, Arc<Tenants>)>>,
}

/// A node's stamp, and the version of the budgets.
type Basis = (u64, usize);

/// Without those that a trial has put there.
fn bound_pods(node: NodeId, store: &Store) -> impl Iterator<Item = PodId> {
    store.cluster().pods_on(node).filter(move |&id| store.pod(id).holds_room && store.pod(id).node == node)
}

fn is_stateful(pod: PodId, store: &Store) -> bool {
    store.workload_of(pod).is_some_and(|own| own.kind == Some(WorkloadKind::StatefulSet))
}

/// Those that need another node if theirs goes. A StatefulSet's has no replacement until it is gone.
pub fn movable_pods(node: NodeId, store: &Store) -> impl Iterator<Item = PodId> {
    bound_pods(node, store)
        .filter(move |&id| !store.pod(id).stays_on_node() && (store.pod(id).is_active() || is_stateful(id, store)))
}

fn is_guarded(pod: PodId, store: &Store) -> bool {
    store.rules(store.pod(pod).class).undisrupted_for > Time::ZERO || store.budgets_of(pod).next().is_some()
}

/// No eviction will move it, so it gets a node only once it has been deleted.
fn is_held_for_good(pod: PodId, store: &Store) -> bool {
    let forbids_all = |budget| match store.budget(budget).limit {
        BudgetLimit::MaxUnavailable(amount) => amount.is_zero(),
        BudgetLimit::MinAvailable(amount) => amount == Amount::Percent(100),
    };
    store.undisrupted_until(pod).is_some()
        || store.budgets_of(pod).any(forbids_all)
        || store.budgets_of(pod).nth(1).is_some()
}

fn eviction_cost(pod: PodId, store: &Store) -> f64 {
    let rules = store.rules(store.pod(pod).class);
    (1.0 + f64::from(rules.deletion_cost) / f64::from(1 << 27) + f64::from(rules.priority) / f64::from(1 << 25))
        .clamp(0.0, 10.0)
}

impl Tenant {
    fn of(id: PodId, store: &Store) -> Tenant {
        let (pod, rules) = (store.pod(id), store.rules(store.pod(id).class));
        let may_have_claims = is_stateful(id, store) || !rules.claims.is_empty() || !rules.ephemeral_claims.is_empty();
        let is_plain = !may_have_claims && !is_guarded(id, store) && pod.pinned().is_none();
        Tenant { pod: id, uid: pod.uid(), replacement: is_plain.then_some((pod.class, pod.shape)) }
    }

    /// `None` if it is held for good.
    fn replacement(self, what_if: &mut WhatIf<'_>) -> Option<Probe> {
        match self.replacement {
            Some((class, shape)) => Some(Probe { pod: self.pod, class, shape, pinned: None, nominated: None }),
            None if is_held_for_good(self.pod, what_if) => None,
            None => Some(Probe { nominated: None, ..what_if.replacement_of(self.pod) }),
        }
    }
}

impl Tenants {
    fn of(node: NodeId, store: &Store) -> Tenants {
        let movable: Vec<Tenant> = movable_pods(node, store).map(|pod| Tenant::of(pod, store)).collect();
        let upheaval = movable.iter().fold(1.0, |sum, own| sum + eviction_cost(own.pod, store));
        let guarded = bound_pods(node, store).filter(|&pod| store.pod(pod).is_active() && is_guarded(pod, store));
        Tenants { movable, guarded: guarded.collect(), upheaval }
    }

    /// But for the pods that go with their node.
    pub fn is_empty(&self) -> bool {
        self.movable.is_empty()
    }
}

impl Register {
    pub fn of(&mut self, node: NodeId, store: &Store) -> &Arc<Tenants> {
        let basis = (store.cluster().nodes.states[node].stamp, store.cluster().budgets.version);
        let known = grown(&mut self.known, node.index());
        known.take_if(|(then, _)| *then != basis);
        let (_, tenants) = known.get_or_insert_with(|| (basis, Arc::new(Tenants::of(node, store))));
        debug_assert_eq!(**tenants, Tenants::of(node, store));
        tenants
    }
}

/// The pods that would take the places of these. Oldest first.
pub fn replacements<'a>(nodes: impl Iterator<Item = &'a Tenants>, what_if: &mut WhatIf<'_>) -> Vec<Probe> {
    let mut tenants: Vec<Tenant> = Vec::new();
    nodes.for_each(|own| tenants.extend(&own.movable));
    tenants.sort_unstable_by_key(|own| own.uid);
    let mut pods = Vec::with_capacity(tenants.len());
    pods.extend(tenants.into_iter().filter_map(|own| own.replacement(what_if)));
    pods
}
