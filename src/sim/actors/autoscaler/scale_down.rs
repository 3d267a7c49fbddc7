//! Removes a node that has long been under half requested, if its pods may move and would fit elsewhere.

use rustc_hash::FxHashSet;

use super::{Autoscaler, EXPENDABLE_BELOW};
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::sim::records::Cause;
use crate::sim::store::{Api, DrainOrder, Store, WhatIf};

/// What the removals that a scan has decided on so far rely on.
#[derive(Debug, Default)]
struct Taken {
    destinations: FxHashSet<NodeId>,
    budgets: FxHashSet<usize>,
}

impl Autoscaler {
    pub(super) fn scale_down(&mut self, due: &[usize], api: &mut Api<'_>) {
        let mut candidates: Vec<(usize, NodeId)> = Vec::new();
        for &pool in due {
            candidates.extend(self.long_underused(pool, api).into_iter().map(|node| (pool, node)));
        }
        // The emptiest first, and of those the highest index.
        candidates.sort_by_key(|&(_, node)| api.cluster().nodes.states[node].load.size.millicores);
        let mut spare: Vec<u32> =
            self.pools.iter().map(|pool| pool.target_size(api).saturating_sub(pool.settings.min_per_zone)).collect();
        let mut taken = Taken::default();
        api.what_if(|what_if| {
            candidates.retain(|&(pool, node)| {
                let can_go = spare[pool] > 0
                    && !taken.destinations.contains(&node)
                    && what_if.keep_if(|what_if| move_pods(node, &mut taken, what_if)).is_some();
                spare[pool] -= u32::from(can_go);
                can_go
            });
        });
        let order = DrainOrder { cause: Cause::Autoscaler, timeout: None, part_of: "autoscaler".into() };
        candidates.into_iter().for_each(|(_, node)| api.drain_and_remove(node, order.clone()));
    }

    /// Keeps each node's clock, and notes when the next one runs out. Highest index first.
    fn long_underused(&mut self, pool: usize, store: &Store) -> Vec<NodeId> {
        let pool = &mut self.pools[pool];
        let can_shrink = pool.target_size(store) > pool.settings.min_per_zone;
        let is_under_half =
            |requested: i64, allocatable: i64| requested == 0 || requested.saturating_mul(2) < allocatable;
        let (mut ripe, mut next_removal) = (Vec::new(), None);
        for &node in store.pools()[pool.id].nodes.values().rev() {
            let (state, entry) = (&store.cluster().nodes.states[node], store.node(node));
            let is_underused = can_shrink
                && entry.is_up()
                && !entry.is_to_be_removed
                && is_under_half(state.load.size.millicores, state.allocatable.millicores)
                && is_under_half(state.load.size.bytes, state.allocatable.bytes);
            let clock = grown(&mut self.underused, node.index());
            *clock =
                is_underused.then(|| clock.filter(|(uid, _)| *uid == entry.uid).unwrap_or((entry.uid, store.now())));
            match clock.map(|(_, since)| since + pool.settings.scale_down_after) {
                Some(at) if at > store.now() => next_removal = Some(next_removal.map_or(at, |next| at.min(next))),
                Some(_) if state.nominees.is_empty() => ripe.push(node),
                _ => {}
            }
        }
        pool.last_scan.next_removal = next_removal;
        ripe
    }
}

/// A bare pod would be lost, and one of `kube-system` with no budget is too important to guess about.
fn may_move(pod: PodId, store: &Store) -> bool {
    let rules = store.rules(store.pod(pod).class);
    let is_controlled = store.workload_of(pod).is_some_and(|workload| workload.is_reconciled());
    let is_guarded = &*rules.namespace == "kube-system" && store.budgets_of(pod).next().is_none();
    rules.safe_to_evict.unwrap_or(is_controlled && !is_guarded) && store.veto(pod).is_none()
}

/// Leaves the node hidden and its pods moved, so that later candidates allow for them.
fn move_pods(node: NodeId, taken: &mut Taken, what_if: &mut WhatIf<'_>) -> Option<()> {
    let mut pods = what_if.pods_on(node);
    pods.retain(|&id| {
        let pod = what_if.pod(id);
        pod.is_active() && !pod.stays_on_node() && what_if.rules(pod.class).priority >= EXPENDABLE_BELOW
    });
    let budgets: Vec<usize> = pods.iter().flat_map(|&pod| what_if.budgets_of(pod)).collect();
    if !pods.iter().all(|&pod| may_move(pod, what_if)) || budgets.iter().any(|budget| taken.budgets.contains(budget)) {
        return None;
    }
    pods.iter().for_each(|&pod| what_if.terminate(pod));
    what_if.hide_node(node);
    let mut destinations = Vec::new();
    for pod in pods {
        let replacement = what_if.replacement_of(pod);
        let target = what_if.first_fit(replacement)?;
        let state = &what_if.cluster().nodes.states[target];
        if state.is_hidden || state.is_virtual {
            return None;
        }
        what_if.place(replacement, target);
        destinations.push(target);
    }
    taken.destinations.extend(destinations);
    taken.budgets.extend(budgets);
    Some(())
}
