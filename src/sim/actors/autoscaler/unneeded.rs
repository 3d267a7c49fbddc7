//! Whether a node is needed: how much of it is requested, whether its pods may move, and whether they fit elsewhere.
//!
//! Follows cluster-autoscaler's `core/scaledown/eligibility`, `simulator/cluster.go` and `simulator/drainability`.

use rustc_hash::FxHashMap;

use crate::model::{GPU, ScaleDown, Size, Time};
use crate::scheduler::ids::{NodeId, PodId};
use crate::sim::store::{DrainManner, Origin, Pod, Store, WhatIf};

pub fn is_underused(node: NodeId, flags: &ScaleDown, store: &Store) -> bool {
    let (cluster, state) = (store.cluster(), &store.cluster().nodes.states[node]);
    let is_within = |requested: i64, allocatable: i64, share: f64| requested as f64 <= allocatable as f64 * share;
    let residents = || {
        state
            .residents
            .iter()
            .map(|&id| (store.pod(cluster.residents[id].pod), cluster.shape(cluster.residents[id].shape)))
    };
    let never_ends = |pod: &Pod| !pod.is_active() && !store.node(node).is_up();
    if let gpus @ 1.. = state.spec.allocatable.get(GPU) {
        let requested =
            residents().filter(|(pod, _)| !never_ends(pod)).map(|(_, shape)| shape.requests.amounts.get(GPU));
        return is_within(requested.fold(0, i64::saturating_add), gpus, flags.gpu_threshold);
    }
    let (mut requested, mut allocatable) = (state.load.size, state.allocatable);
    if flags.ignores_daemon_sets || !store.node(node).is_up() {
        for (pod, shape) in residents() {
            let is_ignored = flags.ignores_daemon_sets && pod.stays_on_node();
            requested = requested.minus(if is_ignored || never_ends(pod) { shape.size() } else { Size::default() });
            allocatable = allocatable.minus(if is_ignored { shape.size() } else { Size::default() });
        }
    }
    is_within(requested.millicores, allocatable.millicores, flags.threshold)
        && is_within(requested.bytes, allocatable.bytes, flags.threshold)
}

/// With those that the trial has moved there.
pub fn pods_to_move(node: NodeId, store: &Store) -> impl Iterator<Item = PodId> {
    store.cluster().pods_on(node).filter(|&pod| store.pod(pod).is_active() && !store.pod(pod).stays_on_node())
}

/// Until when a pod keeps its node for what it is: 0 if it does not.
fn keeps_node_until(pod: PodId, flags: &ScaleDown, store: &Store) -> Time {
    let rules = store.rules(store.pod(pod).class);
    let is_replaced = store
        .workload_of(pod)
        .is_some_and(|own| own.is_reconciled() && (own.origin != Origin::Operator || !flags.spares_custom_controllers));
    let is_guarded = &*rules.namespace == "kube-system" && store.budgets_of(pod).next().is_none();
    match rules.safe_to_evict {
        Some(true) => Time::ZERO,
        Some(false) => Time::NEVER,
        None if !is_replaced || rules.needs_its_disk && flags.spares_local_storage => Time::NEVER,
        None if is_guarded => store.now() + (flags.spares_system_pods_for - store.pod(pod).age(store.now())),
        None => Time::ZERO,
    }
}

/// One scan's removals on trial. Each allows for those before it.
#[derive(Default)]
pub struct Trial {
    /// By budget.
    evictions: FxHashMap<usize, i64>,
    cursor: usize,
}

impl Trial {
    /// The error says when time alone could make the node removable.
    pub fn remove(&mut self, node: NodeId, flags: &ScaleDown, what_if: &mut WhatIf<'_>) -> Result<(), Time> {
        let mut pods: Vec<_> = pods_to_move(node, what_if).collect();
        pods.sort_unstable_by_key(|&pod| what_if.pod(pod).uid());
        let kept_until = pods.iter().map(|&pod| keeps_node_until(pod, flags, what_if)).max().unwrap_or_default();
        if kept_until > what_if.now() {
            return Err(kept_until);
        }
        let budgets: Vec<usize> = pods.iter().flat_map(|&pod| what_if.budgets_of(pod)).collect();
        let is_exhausted =
            |budget: &usize| what_if.evictions_allowed(*budget) <= self.evictions.get(budget).copied().unwrap_or(0);
        if budgets.iter().any(is_exhausted) || pods.iter().any(|&pod| what_if.budgets_of(pod).nth(1).is_some()) {
            return Err(Time::NEVER);
        }
        what_if.keep_if(|what_if| self.move_pods(node, &pods, what_if)).ok_or(Time::NEVER)?;
        what_if.hide_node(node);
        budgets.into_iter().for_each(|budget| *self.evictions.entry(budget).or_default() += 1);
        Ok(())
    }

    /// The node stays meanwhile, tainted and empty, so it still makes a spread domain.
    fn move_pods(&mut self, node: NodeId, pods: &[PodId], what_if: &mut WhatIf<'_>) -> Option<()> {
        for resident in what_if.cluster().nodes.states[node].residents.clone() {
            what_if.lift_resident(resident);
        }
        // Every count by domain is made anew after a node changes, so it is spared where no rule would see the taint.
        if pods.iter().any(|&pod| what_if.rules(what_if.pod(pod).class).spread.iter().any(|own| own.honor_taints)) {
            what_if.change_node(node, |node| DrainManner::Autoscaler.add_taint(node));
        }
        let is_destination = |other, store: &Store| {
            let state = &store.cluster().nodes.states[other];
            other != node && !state.is_virtual && !state.is_hidden && !store.node(other).is_to_be_removed
        };
        for &pod in pods {
            let replacement = what_if.replacement_of(pod);
            let (target, after) = what_if.next_fit_among(replacement, self.cursor, is_destination)?;
            what_if.place(replacement, target);
            self.cursor = after;
        }
        Some(())
    }
}
