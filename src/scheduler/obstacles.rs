//! Every rule that refuses a pod on each node, for `explain`. kube-scheduler stops at a node's first.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::attempt::{Attempt, Sieve, Supposition};
use super::bits::{self, WORD, bit};
use super::cluster::matchers::Matcher;
use super::cluster::nodes::{Load, NodeState};
use super::cluster::rules::NodeRule;
use super::cluster::sets::PodSet;
use super::cluster::topology::TopologyKey;
use super::cluster::{Cluster, Resident};
use super::ids::{CounterId, NodeId, PodId};
use super::plan::Filter;
use super::refusal::{Blocked, Refusal};
use crate::model::{CPU, MEMORY, Name, NodeTerm, Plugin, Taint, UNSCHEDULABLE_TAINT};

/// One thing that a user could change. A filter often stands for several.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Rule {
    Cordon,
    Taint(Taint),
    Selector(Name, Name),
    /// One requirement of the pod's only term, or else all its terms.
    NodeAffinity(Vec<NodeTerm>),
    EnforcedAffinity(NodeRule),
    Port(u16, Name),
    PodSlots,
    Resource(Name),
    Disk(Name),
    ClaimInUse(Name),
    AttachLimit,
    /// Where a bound volume can be attached.
    VolumeReach(NodeRule),
    VolumeBinding,
    /// These three by their constraint's topology key.
    SpreadLabel(Name),
    Spread(Name),
    Gate(Name),
    PodAffinity,
    AntiAffinity(Aversion),
    OthersAntiAffinity(Aversion),
    Policy,
    NoStock,
}

/// A required anti-affinity term, in a form that is the same for all the pods that carry it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Aversion {
    pub matcher: Matcher,
    pub key: Name,
}

#[derive(Debug, Clone)]
pub struct Obstacle {
    pub rule: Rule,
    /// The nodes that it refuses, each with its *gap*: the amount that it lacks, or its domain's pods too many. Else 1.
    pub nodes: Vec<(NodeId, i64)>,
    /// For a rule about other pods.
    counter: Option<CounterId>,
}

#[derive(Default)]
struct Found(IndexMap<Rule, Obstacle, FxBuildHasher>);

impl Found {
    fn add(&mut self, rule: Rule, counter: Option<CounterId>, nodes: impl IntoIterator<Item = (NodeId, i64)>) {
        let mut nodes = nodes.into_iter().peekable();
        if nodes.peek().is_some() {
            let new = |rule: &Rule| Obstacle { rule: rule.clone(), nodes: Vec::new(), counter };
            self.0.entry(rule).or_insert_with_key(new).nodes.extend(nodes);
        }
    }
}

impl Attempt<'_> {
    /// Why the pod is tried on no node at all.
    pub fn blocked(&self) -> Option<&Blocked> {
        self.plan.blocked.as_ref()
    }

    /// In the order of the filters. For a pod that is pinned, only those on its node.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let candidates = self.candidates();
        let nominated: Vec<u64> =
            candidates.iter().enumerate().map(|(word, nodes)| nodes & self.cluster.nominations.nonzero(word)).collect();
        let crowded: Vec<Supposition> =
            bits::members(&nominated).filter_map(|position| self.crowded(&self.suppose(position))).collect();
        let mut found = Found::default();
        for filter in &self.plan.filters {
            if matches!(filter, Filter::Resources) {
                self.add_shortages(&candidates, &crowded, &mut found);
                continue;
            }
            let mut refused = candidates.clone();
            self.apply(filter, Sieve::ALL, 0, &mut refused);
            refused.iter_mut().zip(&candidates).for_each(|(kept, all)| *kept ^= all);
            for supposed in crowded.iter().filter(|supposed| !self.passes(filter, supposed, Sieve::ALL)) {
                refused[supposed.position / WORD] |= bit(supposed.position);
            }
            self.add_refused(filter, &bits::members(&refused).collect::<Vec<_>>(), &mut found);
        }
        let mut obstacles: Vec<Obstacle> = found.0.into_values().collect();
        for obstacle in &mut obstacles {
            obstacle.nodes.sort_unstable_by_key(|&(node, _)| node);
            obstacle.nodes.dedup_by_key(|(node, _)| *node);
        }
        obstacles
    }

    fn node_at(&self, position: usize) -> NodeId {
        self.cluster.nodes.order.list()[position]
    }

    fn add_shortages(&self, candidates: &[u64], crowded: &[Supposition], found: &mut Found) {
        let nodes = &self.cluster.nodes;
        let mut add = |rule: Rule, wanted: i64, free: &dyn Fn(&NodeState, &Load) -> i64| {
            let short = bits::members(candidates).filter_map(|position| {
                let (node, rivals) = (nodes.at(position), crowded.binary_search_by_key(&position, |it| it.position));
                let gap = wanted - free(node, rivals.map_or(&node.load, |at| &crowded[at].load)).max(0);
                (gap > 0).then(|| (self.node_at(position), gap))
            });
            found.add(rule, None, short);
        };
        let size = self.shape().size();
        add(Rule::PodSlots, 1, &|node, load| node.pod_slots - load.pods);
        add(Rule::Resource(CPU.into()), size.millicores, &|node, load| node.allocatable.minus(load.size).millicores);
        add(Rule::Resource(MEMORY.into()), size.bytes, &|node, load| node.allocatable.minus(load.size).bytes);
        for (index, wanted) in self.resources().fit.checked(self.shape(), &nodes.resource_names) {
            add(Rule::Resource(nodes.resource_names.name(index).clone()), wanted, &|node, load| {
                node.room_for_other(load, index, &nodes.resource_names)
            });
        }
    }

    fn add_refused(&self, filter: &Filter, positions: &[usize], found: &mut Found) {
        let plainly = positions.iter().map(|&position| (self.node_at(position), 1));
        match filter {
            Filter::Rule(rule, refusal) => match self.cluster.rules.key(*rule) {
                NodeRule::Untolerated(tolerations) => {
                    for (node, _) in plainly {
                        let spec = &self.cluster.nodes.states[node].spec;
                        for taint in spec.taints.iter().filter(|it| it.is_hard() && !it.is_tolerated_by(tolerations)) {
                            let is_cordon = spec.unschedulable && &*taint.key == UNSCHEDULABLE_TAINT;
                            found.add(
                                if is_cordon { Rule::Cordon } else { Rule::Taint(taint.clone()) },
                                None,
                                [(node, 1)],
                            );
                        }
                    }
                }
                // A profile can keep NodeAffinity's narrowing to named nodes, and turn off its filter.
                _ if *refusal == Refusal::NotNamed => {
                    if !self.profile.filters.contains(&Plugin::NodeAffinity) {
                        let terms = &self.cluster.classes.key(self.probe.class).rules.node_affinity.required;
                        found.add(Rule::NodeAffinity(terms.clone().unwrap_or_default()), None, plainly);
                    }
                }
                whole => {
                    let parts = parts_of(whole, refusal);
                    for (rule, part) in &parts {
                        let fails = |(node, _): &(NodeId, i64)| {
                            let state = &self.cluster.nodes.states[*node];
                            parts.len() == 1 || part.value(&state.spec) != 0
                        };
                        found.add(rule.clone(), None, plainly.clone().filter(fails));
                    }
                }
            },
            &Filter::Condition(index) => {
                let (counter, bounds) = (self.plan.conditions[index].counter, &self.limits[index].bounds);
                let counts = self.cluster.counts(counter);
                let gap = |position| counts.at(position).map_or(1, |(at, count)| (count - bounds.most_in(at)).max(1));
                // The gate is shut wherever the constraint itself refuses, which is no news.
                let gated = self.plan.hard_spread.iter().find(|it| it.gate.is_some_and(|(gate, _)| gate == index));
                let is_news = |position: &&usize| {
                    let allows = |at: usize, (domain, count)| self.limits[at].bounds.allow(domain, count);
                    gated.zip(counts.at(**position)).is_none_or(|(spread, count)| allows(spread.condition, count))
                };
                let nodes = positions.iter().filter(is_news).map(|&position| (self.node_at(position), gap(position)));
                found.add(self.rule_of_condition(index), Some(counter), nodes);
            }
            Filter::Units => found.add(Rule::Policy, None, plainly),
            Filter::Attachments(_) => found.add(Rule::AttachLimit, None, plainly),
            Filter::Resources => {}
        }
    }

    fn rule_of_condition(&self, index: usize) -> Rule {
        let (cluster, condition) = (self.cluster, &self.plan.conditions[index]);
        let counter = &cluster.counters[condition.counter];
        let key = match cluster.topologies.key(counter.topology) {
            TopologyKey::Label(key) => key.clone(),
            TopologyKey::Node | TopologyKey::Cluster => Name::default(),
        };
        let aversion = |matcher| Aversion { matcher: cluster.matchers.get(matcher).clone(), key: key.clone() };
        match (cluster.sets.key(counter.set), &condition.refusal) {
            (PodSet::Matching(..), Refusal::Spread) => Rule::Spread(key),
            (PodSet::Matching(..), Refusal::Gate) => Rule::Gate(key),
            (PodSet::Matching(..), Refusal::PodAffinity) => Rule::PodAffinity,
            (PodSet::Matching(matchers, _), _) => Rule::AntiAffinity(aversion(matchers[0])),
            (PodSet::Carrying { matcher, .. }, _) => Rule::OthersAntiAffinity(aversion(*matcher)),
            (PodSet::Holding(held), _) => Rule::Port(held.port, held.protocol.clone()),
            (PodSet::HoldingAnyAddress { port, protocol }, _) => Rule::Port(*port, protocol.clone()),
            (PodSet::Claiming((_, claim)), _) => Rule::ClaimInUse(claim.clone()),
            (PodSet::Mounting(disk), _) => Rule::Disk(disk.id.clone()),
            (PodSet::Attaching(_), _) => Rule::AttachLimit,
        }
    }
}

/// Splits a filter on the node alone into the rules that it joins.
fn parts_of(whole: &NodeRule, refusal: &Refusal) -> Vec<(Rule, NodeRule)> {
    let one = |rule| vec![(rule, whole.clone())];
    match (whole, refusal) {
        // Other filters refuse the same nodes.
        (_, Refusal::VolumeAffinityAndBinding) => Vec::new(),
        (NodeRule::Any(rules), _) => rules.iter().flat_map(|rule| parts_of(rule, refusal)).collect(),
        (NodeRule::LacksLabels(labels), _) => {
            let each = labels.iter().map(|(key, value)| (key.clone(), value.clone()));
            each.map(|pair| {
                (Rule::Selector(pair.0.clone(), pair.1.clone()), NodeRule::LacksLabels([pair].into_iter().collect()))
            })
            .collect()
        }
        (NodeRule::MatchesNoTerm(terms), Refusal::NodeAffinity) => match &terms[..] {
            [term] if term.requirements().len() > 1 => {
                let alone = term.requirements().into_iter().map(|it| vec![NodeTerm::of([it])]);
                alone.map(|terms| (Rule::NodeAffinity(terms.clone()), NodeRule::MatchesNoTerm(terms))).collect()
            }
            _ => one(Rule::NodeAffinity(terms.clone())),
        },
        (NodeRule::LacksKeys(keys), Refusal::SpreadLabel) => {
            keys.iter().map(|key| (Rule::SpreadLabel(key.clone()), whole.clone())).collect()
        }
        (_, Refusal::EnforcedAffinity) => one(Rule::EnforcedAffinity(whole.clone())),
        (_, Refusal::PodAffinity) => one(Rule::PodAffinity),
        (NodeRule::Cordoned, _) => one(Rule::Cordon),
        (NodeRule::SoldOut, _) => one(Rule::NoStock),
        (NodeRule::CannotBind(_), _) => one(Rule::VolumeBinding),
        _ => one(Rule::VolumeReach(whole.clone())),
    }
}

impl Obstacle {
    /// The pods that the rule counts, anywhere.
    pub fn counted<'a>(&self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Resident> + use<'a> {
        self.counter.into_iter().flat_map(|counter| cluster.residents_in(cluster.counters[counter].set))
    }

    /// Those of them that are in the domain of a node that it refuses.
    pub fn pods_in_the_way(&self, cluster: &Cluster) -> Vec<PodId> {
        let Some(topology) = self.counter.map(|counter| cluster.counts(counter).topology) else { return Vec::new() };
        let domains: FxHashSet<usize> = self.nodes.iter().filter_map(|&(node, _)| topology.domain_of(node)).collect();
        let is_near = |node| topology.domain_of(node).is_some_and(|domain| domains.contains(&domain));
        self.counted(cluster).filter(|resident| is_near(resident.node)).map(|resident| resident.pod).collect()
    }
}
