//! Orders nodes for waiting pods: packs them, largest first, onto nodes that don't exist yet, and keeps the count.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::EXPENDABLE_BELOW;
use crate::model::{Error, Node, Size};
use crate::scheduler::cluster::nodes::Nominee;
use crate::scheduler::cluster::sets::Stage;
use crate::scheduler::ids::{ClassId, NodeId, PodId, ResidentId, ShapeId};
use crate::scheduler::{Probe, Sieve};
use crate::sim::routing::Route;
use crate::sim::world::World;

/// A pool from which a node could be ordered.
#[derive(Debug)]
struct Choice {
    pool: usize,
    sample: Node,
    daemons: Vec<(ClassId, ShapeId)>,
    /// What the DaemonSets leave.
    room: Size,
    pod_slots: i64,
    /// With the nodes that this trial has added.
    size: u32,
    most: u32,
    ordered: u32,
}

#[derive(Debug, Default)]
struct Trial {
    nodes: Vec<NodeId>,
    residents: Vec<ResidentId>,
}

impl Choice {
    fn pods_it_holds(&self, size: Size) -> i64 {
        let share = |room: i64, wanted: i64| if wanted == 0 { i64::MAX } else { room / wanted };
        share(self.room.millicores, size.millicores).min(share(self.room.bytes, size.bytes)).min(self.pod_slots)
    }
}

impl World<'_> {
    pub(super) fn scale_up(&mut self, due: &[usize]) -> Result<(), Error> {
        let is_up = |world: &Self, pool: usize| !world.zone_is_down(&world.fleet.pools[pool].zone);
        for &pool in due {
            let fewest =
                self.autoscaling(pool).filter(|_| is_up(self, pool)).map_or(0, |settings| settings.min_per_zone);
            (self.target_size(pool)..fewest).for_each(|_| self.order_node(pool));
        }
        if self.queue.waiting == 0 {
            return Ok(());
        }
        let mut choices: Vec<Choice> = Vec::new();
        for pool in 0..self.fleet.pools.len() {
            if let Some(settings) = self.autoscaling(pool).filter(|_| is_up(self, pool)) {
                choices.push(self.choice(pool, if due.contains(&pool) { settings.max_per_zone } else { 0 }));
            }
        }
        let pods = self.pods_a_node_might_help(&choices);
        if pods.is_empty() {
            return Ok(());
        }
        self.scheduler.cluster.on_trial = true;
        let mut trial = Trial::default();
        // A node on its way out can hold a spread's minimum. Replacing it would only start the round again.
        let retiring: Vec<NodeId> =
            self.fleet.machines.indices().filter(|&node| self.fleet.machines[node].is_retiring).collect();
        retiring.iter().for_each(|&node| self.scheduler.cluster.set_hidden(node, true));
        let packed = self.pack(pods, &mut choices, &mut trial);
        self.undo(&mut trial, 0, 0);
        retiring.iter().for_each(|&node| self.scheduler.cluster.set_hidden(node, false));
        self.scheduler.cluster.on_trial = false;
        packed?;
        choices.iter().for_each(|choice| (0..choice.ordered).for_each(|_| self.order_node(choice.pool)));
        Ok(())
    }

    fn choice(&mut self, pool: usize, most: u32) -> Choice {
        let sample =
            self.scenario.node_groups[self.fleet.pools[pool].group].node(&self.fleet.pools[pool].zone, u32::MAX);
        let daemons = self.daemons_for(&sample).into_iter();
        let daemons: Vec<_> =
            daemons.map(|revision| (self.revision_class(revision), self.revision_shape(revision))).collect();
        let sizes = daemons.iter().map(|&(_, shape)| self.scheduler.cluster.shape(shape).size());
        let (room, pod_slots) =
            (sizes.fold(sample.allocatable.size, Size::minus), sample.pod_slots - daemons.len() as i64);
        Choice { pool, sample, daemons, room, pod_slots, size: self.target_size(pool), most, ordered: 0 }
    }

    /// By priority, then largest first. Empty if no pool may grow.
    fn pods_a_node_might_help(&mut self, choices: &[Choice]) -> Vec<PodId> {
        let mut pods = Vec::new();
        for lane in self.queue.occupied_lanes() {
            let Some(first) = self.queue.lanes[lane].pods.first().map(|pod| self.pods[pod.value].probe(pod.value))
            else {
                continue;
            };
            let priority = self.scheduler.cluster.classes[first.class].priority;
            if first.pinned.or(first.nominated).is_some()
                || priority < EXPENDABLE_BELOW
                || self.route(first.class) == Route::Provider
            {
                continue;
            }
            let usable: Vec<&Choice> = (choices.iter())
                .filter(|choice| {
                    choice.size < choice.most && self.scheduler.could_use(first.class, &choice.sample, false)
                })
                .collect();
            let fits = |size: Size| usable.iter().any(|choice| choice.pods_it_holds(size) > 0);
            let waiting = &self.queue.lanes[lane].pods;
            if fits(waiting.floor()) {
                let fitting = waiting.iter().filter(|pod| fits(pod.size));
                pods.extend(
                    fitting.map(|pod| (Reverse((priority, pod.size.millicores, pod.size.bytes)), pod.key, pod.value)),
                );
            }
        }
        pods.sort_unstable();
        pods.into_iter().map(|(.., pod)| pod).collect()
    }

    fn pack(&mut self, pods: Vec<PodId>, choices: &mut [Choice], trial: &mut Trial) -> Result<(), Error> {
        for choice in choices.iter() {
            (0..self.fleet.pools[choice.pool].on_order).for_each(|_| _ = self.add_trial_node(choice, trial));
        }
        let mut hopeless = FxHashSet::default();
        for (index, &pod) in pods.iter().enumerate() {
            self.count_work()?;
            let probe = self.pods[pod].probe(pod);
            if hopeless.contains(&(probe.class, probe.shape)) {
                continue;
            }
            // From the new nodes on, since the others had no place for it. But a new zone can open them up again.
            self.scheduler.cluster.arrange();
            let start = self.scheduler.cluster.nodes.order.first_trial_position();
            let node = self.scheduler.first_fit(probe, Sieve::ALL, start);
            match node.or_else(|| self.add_node_for(probe, (pods.len() - index) as i64, choices, trial)) {
                Some(node) => self.add_trial_pod(probe.nominee(), node, trial),
                None => _ = hopeless.insert((probe.class, probe.shape)),
            }
        }
        Ok(())
    }

    /// Prefers a pool that has not failed of late, then the node that holds the most of the `left` pods, the cheapest,
    /// the smallest, and the emptiest pool.
    fn add_node_for(&mut self, probe: Probe, left: i64, choices: &mut [Choice], trial: &mut Trial) -> Option<NodeId> {
        let size = self.scheduler.cluster.shape(probe.shape).size();
        let mut order: Vec<&mut Choice> =
            choices.iter_mut().filter(|choice| choice.size < choice.most && choice.pods_it_holds(size) > 0).collect();
        order.sort_by_key(|choice| {
            let cost = choice.sample.hourly_cost.map_or(u64::MAX, f64::to_bits);
            (
                self.autoscaler.distrust[choice.pool].until > self.now,
                Reverse(choice.pods_it_holds(size).min(left)),
                cost,
                choice.room.millicores,
                choice.room.bytes,
                choice.size,
            )
        });
        for choice in order {
            if !self.scheduler.could_use(probe.class, &choice.sample, false) {
                continue;
            }
            let before = (trial.nodes.len(), trial.residents.len());
            let node = self.add_trial_node(choice, trial);
            if self.scheduler.attempt(probe).accepts(node, Sieve::ALL) {
                (choice.size, choice.ordered) = (choice.size + 1, choice.ordered + 1);
                return Some(node);
            }
            self.undo(trial, before.0, before.1);
        }
        None
    }

    fn add_trial_node(&mut self, choice: &Choice, trial: &mut Trial) -> NodeId {
        let pool = &self.fleet.pools[choice.pool];
        let spec = self.scenario.node_groups[pool.group].node(&pool.zone, u32::MAX - trial.nodes.len() as u32);
        let node = self.scheduler.cluster.add_node(Arc::new(spec), false);
        trial.nodes.push(node);
        for &(class, shape) in &choice.daemons {
            self.add_trial_pod(Nominee { pod: PodId::default(), class, shape }, node, trial);
        }
        node
    }

    fn add_trial_pod(&mut self, pod: Nominee, node: NodeId, trial: &mut Trial) {
        trial.residents.push(self.scheduler.cluster.bind(pod, node, Stage::Created, 0));
    }

    /// Back to this many nodes and pods.
    fn undo(&mut self, trial: &mut Trial, nodes: usize, residents: usize) {
        trial.residents.drain(residents..).rev().for_each(|resident| self.scheduler.cluster.unbind(resident));
        trial.nodes.drain(nodes..).rev().for_each(|node| self.scheduler.cluster.remove_node(node));
    }
}
