//! A class's rules, compiled once into ids of what the cluster keeps up to date.

use std::fmt::Debug;
use std::sync::Arc;

use dyn_clone::{DynClone, clone_trait_object};

use super::cluster::Cluster;
use super::cluster::counters::Bounds;
use super::cluster::rules::NodeRule;
use super::cluster::sets::PodSet;
use super::cluster::topology::TopologyKey;
use super::ids::{ClassId, CounterId, RuleId};
use super::plugins::node_volume_limits::AttachLimit;
use super::refusal::{Blocked, Refusal};
use super::window::Part;
use crate::model::{Plugin, PodRules, Profile, Size, SpreadConstraint, SpreadMode, Toleration};

#[derive(Debug, Clone)]
pub enum Filter {
    Rule(RuleId, Refusal),
    Resources,
    /// An index into the plan's conditions.
    Condition(usize),
    /// The node is in a unit of the ResourcePolicy that is open to the pod.
    Units,
    Attachments(Box<AttachLimit>),
}

/// A bound on the count of some pods in the node's domain. A node without the key passes.
#[derive(Debug, Clone)]
pub struct Condition {
    pub counter: CounterId,
    pub refusal: Refusal,
    pub bound: Box<dyn Bound>,
}

/// Works out a condition's limits for the cluster as it stands.
pub trait Bound: Debug + DynClone + Send + Sync {
    fn limit(&self, cluster: &Cluster) -> Limit;
}

clone_trait_object!(Bound);

#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub bounds: Bounds,
    /// The bounds lapse on a node whose own count is supposed to change by exactly this much.
    pub waived_at: Option<i64>,
}

/// The plainest bound: at most this many.
#[derive(Debug, Clone)]
pub struct AtMost(pub i64);

impl Bound for AtMost {
    fn limit(&self, _: &Cluster) -> Limit {
        Limit { bounds: Bounds { at_most: self.0, ..Bounds::ANY }, waived_at: None }
    }
}

/// Feasible nodes that no `Scorer` can tell apart.
#[derive(Debug, Clone, Copy)]
pub struct Cell {
    /// Of any one of them.
    pub position: usize,
    pub size: usize,
}

/// A score that does not depend on requests.
pub trait Scorer: Debug + DynClone + Send + Sync {
    /// Catches up with the nodes, in whatever the plan's own rules and counters don't cover.
    fn sync(&mut self, _cluster: &Cluster) {}
    /// Gives bitsets that separate any two nodes which might score differently. With none, all nodes score the same.
    fn planes<'a>(&'a self, cluster: &'a Cluster, planes: &mut dyn FnMut(&'a [u64]));
    /// From 0 to 100, normalised over the cells, which are one node each. `scores` starts as zeros.
    fn score(&self, cluster: &Cluster, cells: &[Cell], scores: &mut [i64]);
    /// The same for cells that may hold several nodes each. Together those are the `window`.
    fn score_window(&self, cluster: &Cluster, _window: &[Part], cells: &[Cell], scores: &mut [i64]) {
        self.score(cluster, cells, scores);
    }
}

clone_trait_object!(Scorer);

#[derive(Debug, Clone)]
pub struct WeightedScorer {
    pub plugin: Plugin,
    pub weight: i64,
    pub scorer: Box<dyn Scorer>,
}

/// A step of a ResourcePolicy.
#[derive(Debug, Clone)]
pub struct Unit {
    pub outside: RuleId,
    /// The condition that holds its `max`, and through which it is closed for any other cause.
    pub condition: Option<usize>,
    /// As the policy gives them, with each resource beyond cpu and memory by its index.
    pub max_size: Size,
    pub max_others: Vec<(usize, i64)>,
    pub hold: Option<Hold>,
}

/// When a unit keeps a pod from the units after it.
#[derive(Debug, Clone, Copy)]
pub enum Hold {
    WithinCaps,
    /// The first counter has the unit's terminating pods too, and the second has not.
    WhileTerminating(CounterId, CounterId),
}

/// A hard spread constraint as the plan reads it, kept for `explain`.
#[derive(Debug, Clone)]
pub struct HardSpread {
    pub constraint: SpreadConstraint,
    pub condition: usize,
    /// Its gate's condition, and the counter of created pods.
    pub gate: Option<(usize, CounterId)>,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// No other plan, past or present, has the same.
    pub serial: usize,
    pub profile: usize,
    pub blocked: Option<Blocked>,
    /// In the order in which a node meets them.
    pub filters: Vec<Filter>,
    /// The indexes of the filters that `Attempt::apply` has any work for, on the nodes as they are.
    pub busy_filters: Vec<usize>,
    pub conditions: Vec<Condition>,
    pub units: Vec<Unit>,
    pub scorers: Vec<WeightedScorer>,
    pub hard_spread: Vec<HardSpread>,
    /// Refuses the nodes that the pod's node affinity does not name, if it names any.
    pub named: Option<RuleId>,
    rules: Vec<RuleId>,
    counters: Vec<CounterId>,
    version: Option<usize>,
}

impl Plan {
    pub fn has_gate(&self) -> bool {
        self.hard_spread.iter().any(|spread| spread.gate.is_some())
    }

    /// Those of its filters that read the node alone.
    pub fn refusing_rules(&self) -> impl Iterator<Item = RuleId> {
        self.filters.iter().filter_map(|filter| if let Filter::Rule(rule, _) = filter { Some(*rule) } else { None })
    }

    /// With those that keep nodes out of its counters.
    pub fn node_rules(&self, cluster: &Cluster) -> impl Iterator<Item = RuleId> {
        self.rules.iter().copied().chain(self.counters.iter().map(|&counter| cluster.counters[counter].excluded))
    }

    /// Brings all that the plan reads up to date with the nodes.
    #[inline]
    pub fn sync(&mut self, cluster: &mut Cluster) {
        if self.version.replace(cluster.nodes.version()) != self.version {
            cluster.arrange();
            self.rules.iter().for_each(|&rule| cluster.sync_rule(rule));
            self.counters.iter().for_each(|&counter| cluster.sync_counter(counter));
            self.scorers.iter_mut().for_each(|weighted| weighted.scorer.sync(cluster));
            let is_busy = |&index: &usize| match self.filters[index] {
                Filter::Rule(rule, _) => !cluster.rules[rule].tally.is_zero(),
                Filter::Resources => false,
                Filter::Condition(_) | Filter::Units | Filter::Attachments(_) => true,
            };
            self.busy_filters.clear();
            self.busy_filters.extend((0..self.filters.len()).filter(is_busy));
        }
    }
}

/// What a plugin reads and adds to while a plan is made.
pub struct Draft<'a> {
    pub cluster: &'a mut Cluster,
    pub class: ClassId,
    pub pod: Arc<PodRules>,
    /// The pod's own, and those that admission and a ResourcePolicy add.
    pub tolerations: Vec<Toleration>,
    pub profile: &'a Profile,
    pub mode: SpreadMode,
    pub plan: Plan,
}

impl Draft<'_> {
    pub fn rule(&mut self, rule: NodeRule) -> RuleId {
        let id = self.cluster.rule(rule);
        self.plan.rules.push(id);
        id
    }

    pub fn counter(&mut self, set: PodSet, key: TopologyKey, excluded: NodeRule) -> CounterId {
        let set = self.cluster.pod_set(set);
        let id = self.cluster.counter(set, key, excluded);
        self.plan.counters.push(id);
        id
    }

    /// Counts the pods on all nodes.
    pub fn plain_counter(&mut self, set: PodSet, key: TopologyKey) -> CounterId {
        self.counter(set, key, NodeRule::Any(Vec::new()))
    }

    pub fn refuse(&mut self, rule: NodeRule, refusal: Refusal) -> RuleId {
        let rule = self.rule(rule);
        self.plan.filters.push(Filter::Rule(rule, refusal));
        rule
    }

    /// A condition that is not yet a filter.
    pub fn condition(&mut self, counter: CounterId, bound: impl Bound + 'static, refusal: Refusal) -> usize {
        self.plan.conditions.push(Condition { counter, refusal, bound: Box::new(bound) });
        self.plan.conditions.len() - 1
    }

    pub fn require(&mut self, counter: CounterId, bound: impl Bound + 'static, refusal: Refusal) -> usize {
        let index = self.condition(counter, bound, refusal);
        self.plan.filters.push(Filter::Condition(index));
        index
    }
}
