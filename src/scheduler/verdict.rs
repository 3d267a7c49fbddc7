//! All that can be said about one pod on every node, for `explain`. The plugins are those that a run uses.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::attempt::{Attempt, Sieve};
use super::bits;
use super::cluster::nodes::NodeState;
use super::cluster::rules::NodeRule;
use super::cluster::sets::Stage;
use super::cluster::topology::TopologyKey;
use super::diagnosis::{Diagnosis, Refused};
use super::ids::PodId;
use super::plan::{Cell, Filter, HardSpread};
use super::refusal::Refusal;
use crate::model::{CPU, Name, Plugin, SpreadConstraint, Taint};

#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub nodes: usize,
    /// Best first, then by name.
    pub feasible: Vec<ScoredNode>,
    pub refused: Vec<RefusedNodes>,
    pub spread: Vec<SpreadDetail>,
    /// If no node is feasible.
    pub message: Option<String>,
}

impl Verdict {
    /// Every pod that it mentions.
    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        let counted = self.refused.iter().filter_map(|group| group.counted.as_ref()).flat_map(|(_, pods)| pods);
        counted
            .chain(self.spread.iter().flat_map(|spread| &spread.domains).flat_map(|domain| &domain.creating))
            .copied()
    }
}

#[derive(Debug, Clone)]
pub struct ScoredNode {
    pub name: Name,
    pub zone: Option<Name>,
    /// Normalised and weighted.
    pub scores: Vec<(Plugin, i64)>,
    pub total: i64,
}

#[derive(Debug, Clone)]
pub struct RefusedNodes {
    pub refusal: Refusal,
    /// Sorted.
    pub names: Vec<Name>,
    /// For `Refusal::Taint`: each untolerated taint, with its count of nodes.
    pub taints: Vec<(Taint, usize)>,
    /// For a rule about the node's labels: what it asks for.
    pub needs: Option<String>,
    /// For a shortage: what the pod asks for, and the most that any of these nodes has free.
    pub shortage: Option<(i64, i64)>,
    /// For a rule about other pods: the topology key, and some of the pods that it counts.
    pub counted: Option<(Option<Name>, Vec<PodId>)>,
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

/// How many of the pods behind a refusal are named.
const EXAMPLE_PODS: usize = 4;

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
            refused: diagnosis.refused.iter().map(|group| self.describe(group)).collect(),
            spread: self.plan.hard_spread.iter().map(|spread| self.spread_detail(spread, &diagnosis)).collect(),
        }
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
            ScoredNode { name: node.spec.name.clone(), zone: node.spec.zone().cloned(), scores, total: 0 }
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

    fn describe(&self, group: &Refused) -> RefusedNodes {
        let mut names: Vec<Name> =
            bits::members(&group.nodes).map(|at| self.cluster.nodes.at(at).spec.name.clone()).collect();
        names.sort();
        RefusedNodes {
            refusal: group.refusal.clone(),
            names,
            taints: self.untolerated_taints(group),
            needs: self.rule_of(group).and_then(NodeRule::demand),
            shortage: self.shortage(group),
            counted: self.counted_pods(group),
        }
    }

    fn rule_of(&self, group: &Refused) -> Option<&NodeRule> {
        let Filter::Rule(rule, _) = self.plan.filters[group.filter?] else { return None };
        Some(self.cluster.rules.key(rule))
    }

    fn untolerated_taints(&self, group: &Refused) -> Vec<(Taint, usize)> {
        let Some(NodeRule::Untolerated(tolerations)) = self.rule_of(group) else { return Vec::new() };
        let mut counts: IndexMap<&Taint, usize, FxBuildHasher> = Default::default();
        for taint in bits::members(&group.nodes).flat_map(|position| &self.cluster.nodes.at(position).spec.taints) {
            if taint.is_hard() && !taint.is_tolerated_by(tolerations) {
                *counts.entry(taint).or_default() += 1;
            }
        }
        counts.into_iter().map(|(taint, count)| (taint.clone(), count)).collect()
    }

    fn shortage(&self, group: &Refused) -> Option<(i64, i64)> {
        let Refusal::Insufficient(name) = &group.refusal else { return None };
        let (nodes, shape) = (&self.cluster.nodes, self.shape());
        let other = shape.others.iter().find(|(index, _)| nodes.resource_names.name(*index) == name);
        let amounts = |node: &NodeState| match other {
            Some(&(index, wanted)) => (wanted, node.allocatable_other(index).saturating_sub(node.load.other(index))),
            None if &**name == CPU => (shape.size().millicores, node.allocatable.minus(node.load.size).millicores),
            None => (shape.size().bytes, node.allocatable.minus(node.load.size).bytes),
        };
        bits::members(&group.nodes).map(|position| amounts(nodes.at(position))).max()
    }

    fn counted_pods(&self, group: &Refused) -> Option<(Option<Name>, Vec<PodId>)> {
        let &Filter::Condition(index) = &self.plan.filters[group.filter?] else { return None };
        let (cluster, id) = (self.cluster, self.plan.conditions[index].counter);
        let (counter, counts) = (&cluster.counters[id], cluster.counts(id));
        let key = match cluster.topologies.key(counter.topology) {
            TopologyKey::Label(key) => Some(key.clone()),
            _ => None,
        };
        // Affinity is refused for the pods that are elsewhere, and the other rules for those that are here.
        let domains: FxHashSet<usize> = bits::members(&group.nodes).filter_map(|at| counts.domain_at(at)).collect();
        let matters = |node| {
            group.refusal == Refusal::PodAffinity
                || counts.topology.domain_of(node).is_some_and(|d| domains.contains(&d))
        };
        let pods = cluster.residents_in(counter.set).filter(|resident| matters(resident.node));
        Some((key, pods.map(|resident| resident.pod).take(EXAMPLE_PODS).collect()))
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
