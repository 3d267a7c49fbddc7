//! One pod against the cluster as it stands: the filters on 64 nodes at a time, and on one node with pods supposed
//! added or taken off.

use smallvec::{SmallVec, smallvec};

use super::bits::{self, WORD};
use super::cluster::nodes::{Load, NodeState, Nominee, Shape};
use super::cluster::{Cluster, Resident};
use super::ids::{ClassId, NodeId, PodId, ShapeId};
use super::plan::{Filter, Limit, Plan, Unit};
use super::plugins::node_resources_fit::size_fits;
use super::refusal::Refusal;
use super::resources::{Question, ResourceRules};
use crate::model::Profile;

/// A pod that wants a node.
#[derive(Debug, Clone, Copy)]
pub struct Probe {
    pub pod: PodId,
    pub class: ClassId,
    pub shape: ShapeId,
    /// The only node that a DaemonSet's pod may take.
    pub pinned: Option<NodeId>,
    /// The node on which preemption has made room for it.
    pub nominated: Option<NodeId>,
}

impl Probe {
    pub fn nominee(&self) -> Nominee {
        Nominee { pod: self.pod, class: self.class, shape: self.shape }
    }
}

/// Which of the filters apply, beside those that depend on the node alone.
#[derive(Debug, Clone, Copy)]
pub struct Sieve {
    /// Those that depend on other pods: spread, affinity, ports, volumes in use and a unit's `max`.
    pub conditions: bool,
    pub gate: bool,
    /// One unit of the ResourcePolicy. `None`: any.
    pub unit: Option<usize>,
}

impl Sieve {
    pub const ALL: Sieve = Sieve { conditions: true, gate: true, unit: None };
    pub const UNGATED: Sieve = Sieve { gate: false, ..Sieve::ALL };
    pub const NODE_ALONE: Sieve = Sieve { conditions: false, ..Sieve::UNGATED };
}

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    pub profile: &'a Profile,
    pub probe: Probe,
    pub question: Question<'a>,
    /// One for each of the plan's conditions.
    pub limits: &'a [Limit],
}

/// A node as it would be with some pods added or taken off.
#[derive(Debug, Clone)]
pub struct Supposition {
    pub position: usize,
    pub load: Load,
    /// The change to the count of each of the plan's conditions.
    deltas: SmallVec<[i64; 8]>,
    /// Those of the pods that attach volumes.
    attaching: Vec<(ClassId, i64)>,
}

impl<'a> Attempt<'a> {
    pub fn shape(&self) -> Shape<'a> {
        self.question.shape
    }

    pub fn resources(&self) -> &'a ResourceRules {
        self.question.rules
    }

    pub fn priority(&self) -> i32 {
        self.cluster.classes[self.probe.class].priority
    }

    pub fn position(&self, node: NodeId) -> Option<usize> {
        self.cluster.nodes.order.position(node)
    }

    /// The nodes that the pod may be tried on.
    pub fn candidates(&self) -> Vec<u64> {
        let nodes = &self.cluster.nodes;
        let pinned = self.probe.pinned.map(|node| self.position(node));
        let word = |word| match pinned {
            None => bits::below(nodes.len(), word),
            Some(position) => position.filter(|position| position / WORD == word).map_or(0, bits::bit),
        };
        (0..nodes.order.words()).map(word).collect()
    }

    fn skips(&self, condition: usize, sieve: Sieve) -> bool {
        !sieve.conditions || (!sieve.gate && self.plan.conditions[condition].refusal == Refusal::Gate)
    }

    fn units(&self, sieve: Sieve) -> &'a [Unit] {
        sieve.unit.map_or(&self.plan.units, |unit| &self.plan.units[unit..=unit])
    }

    /// Clears from `mask`, which starts at `first_word`, the nodes that a filter other than `Resources` refuses.
    #[inline(always)]
    pub fn apply(&self, filter: &Filter, sieve: Sieve, first_word: usize, mask: &mut [u64]) {
        match *filter {
            Filter::Rule(rule, _) => self.cluster.rules[rule].tally.keep_zeros(first_word, mask),
            Filter::Resources => {}
            Filter::Condition(index) if self.skips(index, sieve) => {}
            Filter::Condition(index) => {
                let (condition, mut bounds) = (&self.plan.conditions[index], self.limits[index].bounds);
                let counts = self.cluster.counts(condition.counter);
                // The exception is for the lowest domain, which as it is lies within the plain bounds anyway.
                bounds.exception.take_if(|_| condition.refusal == Refusal::Spread);
                if counts.total() > 0 || !bounds.allow_zero() {
                    counts.keep_within(&bounds, first_word, mask);
                }
            }
            Filter::Attachments(_) if !sieve.conditions => {}
            Filter::Attachments(ref limit) => {
                for (word, kept) in (first_word..).zip(mask) {
                    *kept = bits::keep_where(*kept, |lane| limit.allows(self.cluster, word * WORD + lane, &[]));
                }
            }
            Filter::Units => {
                let is_open = |unit: &&Unit| {
                    unit.condition.filter(|_| sieve.conditions).is_none_or(|index| {
                        self.cluster.counts(self.plan.conditions[index].counter).total()
                            <= self.limits[index].bounds.at_most
                    })
                };
                for (word, kept) in (first_word..).zip(mask) {
                    let open = self.units(sieve).iter().filter(is_open);
                    *kept &=
                        open.fold(0, |inside, unit| inside | !self.cluster.rules[unit.outside].tally.nonzero(word));
                }
            }
        }
    }

    /// Every filter but `Resources`.
    #[inline(always)]
    pub fn apply_all(&self, sieve: Sieve, first_word: usize, mask: &mut [u64]) {
        for &index in &self.plan.busy_filters {
            self.apply(&self.plan.filters[index], sieve, first_word, mask);
        }
    }

    /// Clears the nodes on which the pod would be in the way of the pods nominated there.
    #[inline(always)]
    pub fn respect_nominations(&self, sieve: Sieve, first_word: usize, mask: &mut [u64]) {
        if self.cluster.nominations.is_zero() {
            return;
        }
        for (word, kept) in (first_word..).zip(mask) {
            let nominated = *kept & self.cluster.nominations.nonzero(word);
            *kept ^= bits::keep_where(nominated, |lane| {
                let position = word * WORD + lane;
                self.rivals_leave_too_little(position) || self.first_failure(&self.suppose(position), sieve).is_some()
            });
        }
    }

    /// Of cpu, memory or pod slots. It is much quicker than `first_failure`.
    pub(super) fn rivals_leave_too_little(&self, position: usize) -> bool {
        let node = self.cluster.nodes.at(position);
        let mut load = node.load.without_others();
        self.rivals(node).for_each(|rival| load.add_size(self.cluster.shape(rival.shape).size(), 1));
        self.resources().filters && !size_fits(node, &load, self.shape().size())
    }

    /// The node as it is.
    pub fn suppose(&self, position: usize) -> Supposition {
        let load = self.cluster.nodes.at(position).load.clone();
        Supposition { position, load, deltas: smallvec![0; self.plan.conditions.len()], attaching: Vec::new() }
    }

    /// `sign` is -1 to take one of the node's pods off, and 1 to put it back.
    pub fn suppose_resident(&self, supposition: &mut Supposition, resident: &Resident, sign: i64) {
        self.cluster.count_resident(&mut supposition.load, resident, sign);
        self.suppose_class(supposition, resident.class, sign);
    }

    fn suppose_class(&self, supposition: &mut Supposition, class: ClassId, sign: i64) {
        if !self.plan.conditions.is_empty() && !self.cluster.classes.key(class).mounts.attachments.is_empty() {
            supposition.attaching.push((class, sign));
        }
        for (delta, condition) in supposition.deltas.iter_mut().zip(&self.plan.conditions) {
            if self.cluster.classes[class].sets.contains(&self.cluster.counters[condition.counter].set) {
                *delta += sign;
            }
        }
    }

    /// The pods nominated to the node for which this one has to leave room.
    pub fn rivals(&self, node: &'a NodeState) -> impl Iterator<Item = &'a Nominee> {
        let outranks = |nominee: &&Nominee| self.cluster.classes[nominee.class].priority >= self.priority();
        node.nominees.iter().filter(|nominee| nominee.pod != self.probe.pod).filter(outranks)
    }

    /// The index of the first filter that fails, and the node's load in that case. The pod has to pass with the
    /// nominated pods there, and without them, since they may never come.
    pub fn first_failure(&self, supposition: &Supposition, sieve: Sieve) -> Option<(usize, Load)> {
        let fail = |supposed: &Supposition| {
            let index = self.plan.filters.iter().position(|filter| !self.passes(filter, supposed, sieve))?;
            Some((index, supposed.load.clone()))
        };
        self.crowded(supposition).as_ref().and_then(fail).or_else(|| fail(supposition))
    }

    /// With the node's rivals added, if it has any.
    #[inline]
    pub fn crowded(&self, supposition: &Supposition) -> Option<Supposition> {
        let mut crowded: Option<Supposition> = None;
        let node = self.cluster.nodes.at(supposition.position);
        for rival in self.rivals(node) {
            let crowded = crowded.get_or_insert_with(|| supposition.clone());
            self.cluster.count_nominee(&mut crowded.load, node, rival.shape);
            self.suppose_class(crowded, rival.class, 1);
        }
        crowded
    }

    pub(super) fn passes(&self, filter: &Filter, supposition: &Supposition, sieve: Sieve) -> bool {
        let (nodes, position) = (&self.cluster.nodes, supposition.position);
        let holds = |index: usize| {
            let (counts, limit) = (self.cluster.counts(self.plan.conditions[index].counter), &self.limits[index]);
            let delta = if counts.counts_node(position) { supposition.deltas[index] } else { 0 };
            self.skips(index, sieve)
                || limit.waived_at == Some(delta)
                || counts.at(position).is_none_or(|(domain, count)| limit.bounds.allow(domain, count + delta))
        };
        match *filter {
            Filter::Rule(rule, _) => self.cluster.rules[rule].tally.at(position) == 0,
            Filter::Resources => {
                self.resources().fit.fits(nodes.at(position), &supposition.load, self.shape(), &nodes.resource_names)
            }
            Filter::Condition(index) => holds(index),
            Filter::Attachments(ref limit) => {
                !sieve.conditions || limit.allows(self.cluster, position, &supposition.attaching)
            }
            Filter::Units => (self.units(sieve).iter()).any(|unit| {
                self.cluster.rules[unit.outside].tally.at(position) == 0 && unit.condition.is_none_or(holds)
            }),
        }
    }

    /// Whether the pod's ResourcePolicy, if it has one, would let it onto the node.
    pub fn is_in_open_unit(&self, node: NodeId) -> bool {
        self.plan.units.is_empty()
            || self.position(node).is_some_and(|at| self.passes(&Filter::Units, &self.suppose(at), Sieve::ALL))
    }

    /// By the filters that Karpenter has too, but for spread and affinity, of which it keeps its own view.
    pub fn accepts_without_topology(&self, node: NodeId) -> bool {
        let counts = |filter: &&Filter| match **filter {
            Filter::Condition(index) => self.plan.conditions[index].refusal == Refusal::Ports,
            Filter::Rule(_, Refusal::SpreadLabel | Refusal::PodAffinity | Refusal::EnforcedAffinity)
            | Filter::Units => false,
            _ => true,
        };
        self.position(node).map(|position| self.suppose(position)).is_some_and(|as_it_is| {
            self.plan.filters.iter().filter(counts).all(|filter| self.passes(filter, &as_it_is, Sieve::UNGATED))
        })
    }

    pub fn accepts(&self, node: NodeId, sieve: Sieve) -> bool {
        self.position(node).is_some_and(|position| self.first_failure(&self.suppose(position), sieve).is_none())
    }
}
