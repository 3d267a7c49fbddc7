//! The choice among feasible nodes: by the profile's scores or a scorer of one's own, with ties drawn or in one order.

use std::sync::Arc;
use std::time::Duration;

use super::Store;
use crate::model::{Error, PendingPod, Scenario, Scorer};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::devices::Held;
use crate::scheduler::ids::NodeId;
use crate::scheduler::{Probe, TieOrder, Ties, feasible};
use crate::sim::random::{Random, scatter, stable_hash};

#[derive(Debug, Clone)]
pub struct TieBreaker {
    pub luck: Random,
    order: Option<TieOrder>,
    seed: u64,
}

impl TieBreaker {
    pub fn new(scenario: &Scenario) -> TieBreaker {
        let (seed, order) = (scenario.seed, scenario.has_fixed_ties.then(TieOrder::default));
        TieBreaker { luck: Random::new(seed, "ties"), order, seed }
    }

    /// Its place follows from its name, so that no other node's coming or going moves it.
    pub fn add_node(&mut self, node: NodeId, name: &str) {
        let rank = || scatter(stable_hash(name) ^ scatter(self.seed));
        self.order.iter_mut().for_each(|order| order.set_rank(node, rank()));
    }

    #[inline(always)]
    pub fn lend<T>(&mut self, work: impl FnOnce(Ties<'_>) -> T) -> T {
        work(Ties { draw: &mut |count| self.luck.below(count), order: self.order.as_ref() })
    }
}

/// A node, and the devices that a scorer has picked there.
pub type Choice = (NodeId, Vec<Held>);

impl Store {
    #[inline]
    pub(super) fn choose(&mut self, probe: Probe) -> Result<Option<Choice>, Error> {
        if let Some(scorer) = self.scenario.hooks.scorer.clone() {
            return self.ask_scorer(&*scorer, probe);
        }
        #[cfg(test)]
        let expected = self.audit_before_choice(probe);
        let chosen = self.ties.lend(|ties| self.scheduler.choose(probe, ties));
        #[cfg(test)]
        self.audit_choice(expected, chosen);
        Ok(chosen.map(|node| (node, Vec::new())))
    }

    #[cold]
    fn ask_scorer(&mut self, scorer: &dyn Scorer, probe: Probe) -> Result<Option<Choice>, Error> {
        let nodes = self.scheduler.find_feasible(probe);
        if nodes.is_empty() {
            return Ok(None);
        }
        let mut pod = PendingPod {
            name: String::new(),
            rules: self.cluster().classes.key(probe.class).rules.clone(),
            requests: self.cluster().shape(probe.shape).requests.amounts.clone(),
            now: Duration::from_micros(self.now.0),
        };
        self.write_name(&self.pods[probe.pod], &mut pod.name);
        let cluster = Arc::new(std::mem::take(&mut self.scheduler.cluster));
        let question = Question { scorer, pod, probe, cluster: &cluster };
        let choice = question.best_of(&nodes).and_then(|best| {
            let node = best[self.ties.lend(|mut ties| ties.settle(best.len(), || best.iter().copied()))];
            Ok(Some((node, question.devices_on(node)?)))
        });
        self.scheduler.cluster = Arc::unwrap_or_clone(cluster);
        choice.map_err(|cause| {
            let (name, pod) = (scorer.name(), self.full_name(probe.pod));
            Error::new(format!("at {}, for pod {pod}, the scorer `{name}` {cause}", self.now))
        })
    }
}

/// Each error is the rest of a sentence about the scorer.
struct Question<'a> {
    scorer: &'a dyn Scorer,
    pod: PendingPod,
    probe: Probe,
    cluster: &'a Arc<Cluster>,
}

impl Question<'_> {
    fn name_of(&self, node: NodeId) -> &str {
        &self.cluster.nodes.states[node].spec.name
    }

    /// Not empty, unless `nodes` is.
    fn best_of(&self, nodes: &[NodeId]) -> Result<Vec<NodeId>, String> {
        let scores = self.scorer.score(&self.pod, &feasible::show(self.cluster, nodes));
        let scores = scores.map_err(|cause| format!("failed: {cause}"))?;
        if scores.len() != nodes.len() {
            return Err(format!("has to give one score for each node: it gave {} for {}", scores.len(), nodes.len()));
        }
        if let Some(at) = scores.iter().position(|score| score.is_nan()) {
            return Err(format!("gave NaN for node {}", self.name_of(nodes[at])));
        }
        let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Ok(nodes.iter().zip(scores).filter(|(_, score)| *score == top).map(|(&node, _)| node).collect())
    }

    fn devices_on(&self, node: NodeId) -> Result<Vec<Held>, String> {
        let (cluster, state, mut picked) = (self.cluster, &self.cluster.nodes.states[node], Vec::new());
        for ((resource, amount), size) in cluster.device_requests(cluster.shape(self.probe.shape)) {
            let free: Vec<i64> = state.free_by_device(&state.load, resource, size).collect();
            if amount >= size || free.iter().all(|&free| free < amount) {
                continue;
            }
            let name = cluster.nodes.resource_names.name(resource);
            let device = self.scorer.pick_device(&self.pod, &feasible::show(cluster, &[node]), name);
            let Some(device) = device.map_err(|cause| format!("failed: {cause}"))? else { continue };
            if free.get(device).is_none_or(|&free| free < amount) {
                let node = self.name_of(node);
                return Err(format!(
                    "picked device {device} of node {node} for {amount} of {name}, where {free:?} is free"
                ));
            }
            picked.push(Held { resource, device, amount });
        }
        Ok(picked)
    }
}
