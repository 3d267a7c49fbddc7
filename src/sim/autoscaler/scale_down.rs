//! Removes a node that has long been under half requested, if its pods may move and would fit elsewhere.

use rustc_hash::FxHashSet;

use super::EXPENDABLE_BELOW;
use crate::scheduler::cluster::sets::Stage;
use crate::scheduler::ids::{NodeId, PodId, ResidentId};
use crate::scheduler::{Probe, Sieve};
use crate::sim::world::World;

/// What the removals that a scan has decided on so far have claimed.
#[derive(Debug, Default)]
struct Moves {
    /// Each pod that was lifted off its node, with its stage and where it was put.
    pods: Vec<(PodId, Stage, Option<ResidentId>)>,
    destinations: FxHashSet<NodeId>,
    budgets: FxHashSet<usize>,
}

impl World<'_> {
    pub(super) fn scale_down(&mut self, due: &[usize]) {
        let mut candidates: Vec<(usize, NodeId)> = Vec::new();
        for &pool in due {
            candidates.extend(self.long_underused(pool).into_iter().map(|node| (pool, node)));
        }
        // The emptiest first, and of those the highest index.
        candidates.sort_by_key(|&(_, node)| self.scheduler.cluster.nodes.states[node].load.size.millicores);
        self.scheduler.cluster.on_trial = true;
        let (mut moves, mut leaving) = (Moves::default(), Vec::new());
        for (pool, node) in candidates {
            let is_above_minimum =
                self.autoscaling(pool).is_some_and(|settings| self.target_size(pool) > settings.min_per_zone);
            if is_above_minimum && !moves.destinations.contains(&node) && self.try_moving_pods(node, &mut moves) {
                self.fleet.pools[pool].retiring += 1;
                leaving.push(node);
            }
        }
        self.put_back(&mut moves, 0);
        leaving.iter().for_each(|&node| self.scheduler.cluster.set_hidden(node, false));
        self.scheduler.cluster.on_trial = false;
        // All are cordoned before any pod is evicted.
        for &node in &leaving {
            self.fleet.machines[node].is_retiring = true;
            self.change_node(node, |node| node.unschedulable = true);
            self.controllers.emptying_nodes.push(node);
        }
        for node in leaving {
            self.begin_drain(format!("node {} by the autoscaler", self.node_name(node)), "autoscaler", &[node]);
        }
    }

    /// Keeps each node's clock, and notes when the next one runs out. Highest index first.
    fn long_underused(&mut self, pool: usize) -> Vec<NodeId> {
        let Some(settings) = self.autoscaling(pool) else { return Vec::new() };
        let can_shrink = self.target_size(pool) > settings.min_per_zone;
        let (mut ripe, mut next_removal) = (Vec::new(), None);
        for &node in self.fleet.pools[pool].nodes.values().rev() {
            let (state, machine) = (&self.scheduler.cluster.nodes.states[node], &mut self.fleet.machines[node]);
            let is_under_half =
                |requested: i64, allocatable: i64| requested == 0 || requested.saturating_mul(2) < allocatable;
            let is_underused = can_shrink
                && machine.outages == 0
                && !machine.is_retiring
                && is_under_half(state.load.size.millicores, state.allocatable.millicores)
                && is_under_half(state.load.size.bytes, state.allocatable.bytes);
            machine.underused_since = is_underused.then(|| machine.underused_since.unwrap_or(self.now));
            match machine.underused_since.map(|since| since + settings.scale_down_after) {
                Some(at) if at > self.now => next_removal = Some(next_removal.map_or(at, |next| at.min(next))),
                Some(_) if state.nominees.is_empty() => ripe.push(node),
                _ => {}
            }
        }
        self.autoscaler.scans[pool].next_removal = next_removal;
        ripe
    }

    /// A bare pod would be lost, and one of `kube-system` with no budget is too important to guess about.
    fn may_move(&self, id: PodId) -> bool {
        let (pod, rules) = (&self.pods[id], self.rules(self.pods[id].class));
        let is_controlled =
            pod.revision.is_some_and(|revision| self.workloads[self.revisions[revision].workload].spec.is_some());
        let is_guarded = &*rules.namespace == "kube-system" && self.budgets_of(id).next().is_none();
        rules.safe_to_evict.unwrap_or(is_controlled && !is_guarded) && self.veto(id).is_none()
    }

    /// If it succeeds, the node stays hidden and the pods stay moved, so that later candidates allow for them.
    fn try_moving_pods(&mut self, node: NodeId, moves: &mut Moves) -> bool {
        let mut pods = self.pods_on(node);
        pods.retain(|&id| {
            let pod = &self.pods[id];
            pod.is_active() && !pod.stays_on_node() && self.rules(pod.class).priority >= EXPENDABLE_BELOW
        });
        let budgets: Vec<usize> = pods.iter().flat_map(|&pod| self.budgets_of(pod)).collect();
        if !pods.iter().all(|&pod| self.may_move(pod)) || budgets.iter().any(|budget| moves.budgets.contains(budget)) {
            return false;
        }
        let first = moves.pods.len();
        for &pod in &pods {
            let resident = self.pods[pod].resident;
            moves.pods.push((pod, self.scheduler.cluster.residents[resident].stage, None));
            self.scheduler.cluster.set_stage(resident, Stage::OnNode);
        }
        self.scheduler.cluster.set_hidden(node, true);
        let mut destinations = Vec::new();
        for (index, pod) in (first..).zip(pods) {
            let probe = Probe { class: self.class_of_replacement(pod), ..self.pods[pod].probe(pod) };
            let is_real = |node: &NodeId, world: &Self| {
                let state = &world.scheduler.cluster.nodes.states[*node];
                !state.is_hidden && !state.is_virtual
            };
            let Some(target) = self.scheduler.first_fit(probe, Sieve::ALL, 0).filter(|node| is_real(node, self)) else {
                self.put_back(moves, first);
                self.scheduler.cluster.set_hidden(node, false);
                return false;
            };
            moves.pods[index].2 = Some(self.scheduler.cluster.bind(probe.nominee(), target, Stage::Created, 0));
            destinations.push(target);
        }
        moves.destinations.extend(destinations);
        moves.budgets.extend(budgets);
        true
    }

    fn put_back(&mut self, moves: &mut Moves, first: usize) {
        for (pod, stage, copy) in moves.pods.drain(first..).rev() {
            copy.into_iter().for_each(|copy| self.scheduler.cluster.unbind(copy));
            self.scheduler.cluster.set_stage(self.pods[pod].resident, stage);
        }
    }

    #[inline]
    pub fn note_departure_from(&mut self, node: NodeId) {
        if self.fleet.machines[node].is_retiring {
            self.controllers.emptying_nodes.push(node);
        }
    }

    pub fn remove_if_emptied(&mut self, node: NodeId) {
        if self.fleet.machines[node].is_retiring
            && self.pods_on(node).into_iter().all(|pod| self.pods[pod].stays_on_node())
        {
            self.remove_node(node);
        }
    }
}
