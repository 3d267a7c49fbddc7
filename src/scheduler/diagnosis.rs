//! Sorts all the nodes by the first filter that each fails.

use super::attempt::{Attempt, Sieve};
use super::bits::{self, WORD, bit};
use super::cluster::nodes::{Load, NodeState};
use super::ids::NodeId;
use super::lanes;
use super::plan::Filter;
use super::plugins::node_resources_fit::is_short;
use super::refusal::{Refusal, no_fit_message};
use crate::model::{CPU, MEMORY};

#[derive(Debug)]
pub struct Refused {
    pub refusal: Refusal,
    /// An index into the plan's filters. `None` for the nodes to which the pod is not pinned.
    pub filter: Option<usize>,
    pub nodes: Vec<u64>,
}

#[derive(Debug)]
pub struct Diagnosis {
    /// In the order of the filters, and none is empty. A node that is short of several resources is in several.
    pub refused: Vec<Refused>,
    pub feasible: Vec<u64>,
}

impl Diagnosis {
    /// `None` if some node is feasible.
    pub fn message(&self, nodes: usize) -> Option<String> {
        let refusals = self.refused.iter().map(|group| (group.refusal.clone(), bits::count(&group.nodes)));
        (bits::count(&self.feasible) == 0).then(|| no_fit_message(nodes, refusals))
    }

    fn group(&mut self, refusal: Refusal, filter: Option<usize>) -> &mut Vec<u64> {
        let known = self.refused.iter().position(|group| group.filter == filter && group.refusal == refusal);
        let index = known.unwrap_or_else(|| {
            self.refused.push(Refused { refusal, filter, nodes: vec![0; self.feasible.len()] });
            self.refused.len() - 1
        });
        &mut self.refused[index].nodes
    }

    /// `refused` gives a word's nodes that fail, out of those that are left.
    fn record(&mut self, refusal: Refusal, filter: Option<usize>, refused: impl Fn(usize, u64) -> u64) {
        let nodes: Vec<u64> =
            self.feasible.iter().enumerate().map(|(word, &left)| left & refused(word, left)).collect();
        if nodes.iter().any(|&word| word != 0) {
            self.refused.push(Refused { refusal, filter, nodes });
        }
    }
}

impl Attempt<'_> {
    /// Those of the first filter that the node fails. Empty if it would take the pod.
    pub fn refusals_on(&self, node: NodeId) -> Vec<Refusal> {
        let has_it = |group: &Refused| self.position(node).is_some_and(|at| group.nodes[at / WORD] & bit(at) != 0);
        self.diagnose().refused.into_iter().filter(has_it).map(|group| group.refusal).collect()
    }

    pub fn diagnose(&self) -> Diagnosis {
        let nodes = &self.cluster.nodes;
        let all = (0..nodes.order.words()).map(|word| bits::below(nodes.len(), word)).collect();
        let mut diagnosis = Diagnosis { refused: Vec::new(), feasible: all };
        let candidates = self.candidates();
        diagnosis.record(Refusal::NotNamed, None, |word, _| !candidates[word]);

        // Nodes with nominated pods, or with amounts that the columns can't hold, are taken one at a time.
        let special =
            |word: usize| self.cluster.nominations.nonzero(word) | self.cluster.columns.blocks[word].irregular;
        diagnosis.feasible = candidates.iter().enumerate().map(|(word, nodes)| nodes & !special(word)).collect();
        for (index, filter) in self.plan.filters.iter().enumerate() {
            let known = diagnosis.refused.len();
            match self.refusal_by(filter) {
                None => self.record_shortages(&mut diagnosis, index),
                Some(refusal) => {
                    let mut kept = diagnosis.feasible.clone();
                    self.apply(filter, Sieve::ALL, 0, &mut kept);
                    diagnosis.record(refusal, Some(index), |word, _| !kept[word]);
                }
            }
            for group in &diagnosis.refused[known..] {
                diagnosis.feasible.iter_mut().zip(&group.nodes).for_each(|(left, refused)| *left &= !refused);
            }
        }
        for (word, candidates) in candidates.iter().enumerate() {
            bits::ones(candidates & special(word))
                .for_each(|lane| self.record_node(&mut diagnosis, word * WORD + lane));
        }
        diagnosis.refused.sort_by_key(|group| group.filter);
        diagnosis
    }

    /// `None` for resources, which have a refusal each.
    fn refusal_by(&self, filter: &Filter) -> Option<Refusal> {
        match filter {
            Filter::Rule(_, refusal) => Some(refusal.clone()),
            Filter::Resources => None,
            Filter::Condition(index) => Some(self.plan.conditions[*index].refusal.clone()),
            Filter::Units => Some(Refusal::Policy),
            Filter::Attachments(_) => Some(Refusal::TooManyVolumes),
        }
    }

    fn record_shortages(&self, diagnosis: &mut Diagnosis, filter: usize) {
        let (nodes, blocks, size, filter) =
            (&self.cluster.nodes, &self.cluster.columns.blocks, self.shape().size(), Some(filter));
        diagnosis.record(Refusal::TooManyPods, filter, |word, _| !blocks[word].has_pod_slot);
        let (cpu, memory) = (Refusal::Insufficient(CPU.into()), Refusal::Insufficient(MEMORY.into()));
        let fitting = lanes::fitting(blocks, size);
        diagnosis.record(cpu, filter, |word, _| !fitting[word][0]);
        diagnosis.record(memory, filter, |word, _| !fitting[word][1]);
        for (index, wanted) in self.resources().fit.checked(self.shape(), &nodes.resource_names) {
            diagnosis.record(Refusal::Insufficient(nodes.resource_names.name(index).clone()), filter, |word, left| {
                bits::keep_where(left, |lane| {
                    let node = nodes.at(word * WORD + lane);
                    wanted > node.room_for_other(&node.load, index, &nodes.resource_names)
                })
            });
        }
    }

    fn record_node(&self, diagnosis: &mut Diagnosis, position: usize) {
        let Some((index, load)) = self.first_failure(&self.suppose(position), Sieve::ALL) else {
            diagnosis.feasible[position / WORD] |= bit(position);
            return;
        };
        let refusals = match self.refusal_by(&self.plan.filters[index]) {
            Some(refusal) => vec![refusal],
            None => self.shortages(self.cluster.nodes.at(position), &load),
        };
        refusals
            .into_iter()
            .for_each(|refusal| diagnosis.group(refusal, Some(index))[position / WORD] |= bit(position));
    }

    fn shortages(&self, node: &NodeState, load: &Load) -> Vec<Refusal> {
        let (size, names) = (self.shape().size(), &self.cluster.nodes.resource_names);
        let mut refusals = Vec::from_iter((load.pods >= node.pod_slots).then_some(Refusal::TooManyPods));
        if is_short(size.millicores, node.allocatable.millicores, load.size.millicores) {
            refusals.push(Refusal::Insufficient(CPU.into()));
        }
        if is_short(size.bytes, node.allocatable.bytes, load.size.bytes) {
            refusals.push(Refusal::Insufficient(MEMORY.into()));
        }
        for (index, wanted) in self.resources().fit.checked(self.shape(), names) {
            if wanted > node.room_for_other(load, index, names) {
                refusals.push(Refusal::Insufficient(names.name(index).clone()));
            }
        }
        refusals
    }
}
