//! One pod's scores on every node, and the domains of its spread, for `explain`. The plugins are those that a run uses.

use std::collections::BTreeMap;

use super::attempt::{Attempt, Sieve};
use super::bits;
use super::cluster::sets::Stage;
use super::diagnosis::Diagnosis;
use super::ids::{NodeId, PodId};
use super::plan::{Cell, HardSpread};
use super::refusal::Refusal;
use crate::model::{Name, Plugin, SpreadConstraint};

#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub nodes: usize,
    /// Best first, then by name.
    pub feasible: Vec<ScoredNode>,
    pub spread: Vec<SpreadDetail>,
    /// If no node is feasible.
    pub message: Option<String>,
}

impl Verdict {
    /// Every pod that it mentions.
    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.spread.iter().flat_map(|spread| &spread.domains).flat_map(|domain| &domain.creating).copied()
    }
}

#[derive(Debug, Clone)]
pub struct ScoredNode {
    id: NodeId,
    pub name: Name,
    pub zone: Option<Name>,
    /// Normalised and weighted.
    pub scores: Vec<(Plugin, i64)>,
    pub total: i64,
}

#[derive(Debug, Clone)]
pub struct SpreadDetail {
    pub constraint: SpreadConstraint,
    /// Lowest count first, then by name.
    pub domains: Vec<DomainDetail>,
    pub gated: bool,
    /// How far above the lowest other domain a domain may be before the pod is added.
    pub headroom: i64,
}

#[derive(Debug, Clone, Default)]
pub struct DomainDetail {
    pub name: Name,
    pub pods: i64,
    /// Whether the constraint, and its gate, would let the pod in.
    pub allowed: bool,
    pub gate_open: bool,
    pub feasible_nodes: usize,
    /// Why the domain's counted nodes refuse the pod.
    pub refusals: Vec<(Refusal, usize)>,
    /// Under the gate: counted pods that are not created yet.
    pub creating: Vec<PodId>,
}

impl Attempt<'_> {
    pub fn verdict(&self) -> Verdict {
        let nodes = self.cluster.nodes.len();
        if self.plan.blocked.is_some() {
            return Verdict { nodes, message: self.message(), ..Verdict::default() };
        }
        let diagnosis = self.diagnose();
        let feasible = self.score_each(&self.first_unit_with_room(&diagnosis.feasible));
        Verdict {
            nodes,
            message: diagnosis.message(nodes),
            feasible,
            spread: self.plan.hard_spread.iter().map(|spread| self.spread_detail(spread, &diagnosis)).collect(),
        }
    }

    /// The nodes among which the scheduler would draw, by name. It scores all that fit, and draws nothing.
    pub fn best_nodes(&self) -> Vec<NodeId> {
        if self.plan.blocked.is_some() {
            return Vec::new();
        }
        if let Some(node) = self.probe.nominated.filter(|&node| self.accepts(node, Sieve::ALL)) {
            return vec![node];
        }
        let scored = self.score_each(&self.first_unit_with_room(&self.diagnose().feasible));
        scored.iter().take_while(|node| node.total == scored[0].total).map(|node| node.id).collect()
    }

    fn first_unit_with_room(&self, feasible: &[u64]) -> Vec<u64> {
        let within = |unit| {
            let mut nodes = feasible.to_vec();
            self.apply_all(Sieve { unit: Some(unit), ..Sieve::ALL }, 0, &mut nodes);
            nodes
        };
        (0..self.plan.units.len()).map(within).find(|nodes| bits::count(nodes) > 0).unwrap_or_else(|| feasible.to_vec())
    }

    fn score_each(&self, feasible: &[u64]) -> Vec<ScoredNode> {
        let cells: Vec<Cell> = bits::members(feasible).map(|position| Cell { position, size: 1 }).collect();
        let start = |cell: &Cell| {
            let node = self.cluster.nodes.at(cell.position);
            let scores = self.resources().scores(node, self.shape()).into_iter().flatten().collect();
            let id = self.cluster.nodes.order.list()[cell.position];
            ScoredNode { id, name: node.spec.name.clone(), zone: node.spec.zone().cloned(), scores, total: 0 }
        };
        let mut nodes: Vec<ScoredNode> = cells.iter().map(start).collect();
        for weighted in &self.plan.scorers {
            let mut scores = vec![0; cells.len()];
            weighted.scorer.score(self.cluster, &cells, &mut scores);
            nodes
                .iter_mut()
                .zip(scores)
                .for_each(|(node, score)| node.scores.push((weighted.plugin, weighted.weight * score)));
        }
        for node in &mut nodes {
            node.scores.sort();
            node.total = node.scores.iter().map(|(_, score)| score).sum();
        }
        nodes.sort_by(|a, b| b.total.cmp(&a.total).then_with(|| a.name.cmp(&b.name)));
        nodes
    }

    fn spread_detail(&self, spread: &HardSpread, diagnosis: &Diagnosis) -> SpreadDetail {
        let counter = self.plan.conditions[spread.condition].counter;
        let counts = self.cluster.counts(counter);
        let counted_at = |position: usize| counts.at(position).filter(|_| counts.counts_node(position));
        let mut domains: BTreeMap<usize, DomainDetail> = Default::default();
        for (domain, pods) in (0..self.cluster.nodes.len()).filter_map(counted_at) {
            let allows = |condition: usize| self.limits[condition].bounds.allow(domain, pods);
            domains.entry(domain).or_insert_with(|| DomainDetail {
                name: counts.topology.name(domain),
                pods,
                allowed: allows(spread.condition),
                gate_open: spread.gate.is_none_or(|(gate, _)| allows(gate)),
                ..DomainDetail::default()
            });
        }
        let mut with_domain = |position: usize, change: &mut dyn FnMut(&mut DomainDetail)| {
            counted_at(position).and_then(|(domain, _)| domains.get_mut(&domain)).map(change);
        };
        bits::members(&diagnosis.feasible)
            .for_each(|position| with_domain(position, &mut |domain| domain.feasible_nodes += 1));
        for group in &diagnosis.refused {
            for position in bits::members(&group.nodes) {
                with_domain(position, &mut |domain| match domain.refusals.last_mut() {
                    Some((refusal, count)) if *refusal == group.refusal => *count += 1,
                    _ => domain.refusals.push((group.refusal.clone(), 1)),
                });
            }
        }
        for resident in self.cluster.residents_in(self.cluster.counters[counter].set) {
            if let Some(position) = self.position(resident.node)
                && spread.gate.is_some()
                && resident.stage == Stage::NotTerminating
            {
                with_domain(position, &mut |domain| domain.creating.push(resident.pod));
            }
        }
        let mut domains: Vec<DomainDetail> = domains.into_values().collect();
        domains.sort_by(|a, b| (a.pods, &a.name).cmp(&(b.pods, &b.name)));
        let headroom = spread.constraint.headroom(&self.cluster.classes.key(self.probe.class).rules.labels);
        SpreadDetail { constraint: spread.constraint.clone(), domains, gated: spread.gate.is_some(), headroom }
    }
}
