//! kube-scheduler 1.34: given the cluster and a pod, a verdict. It has no clock and does no I/O.
//!
//! `cluster` keeps the state, `plugins` compile a class of pods into a `plan`, and an `attempt` runs the plan.

mod attempt;
pub mod bits;
pub mod cluster;
mod diagnosis;
pub mod feasible;
pub mod ids;
mod lanes;
#[cfg(test)]
pub mod naive;
mod obstacles;
pub mod paged;
mod plan;
mod plugins;
mod preemption;
mod ranking;
mod refusal;
mod resources;
mod room;
mod ties;
mod verdict;
mod window;

use multiversion::multiversion;

pub use self::attempt::{Attempt, Probe, Sieve};
use self::cluster::{Changes, Cluster};
use self::ids::{ClassId, NodeId, RuleId, grown};
pub use self::obstacles::{Aversion, Obstacle, Rule};
use self::plan::{Filter, Limit, Plan};
pub use self::plugins::node_affinity::unselected;
pub use self::plugins::volume_binding::out_of_reach;
pub use self::preemption::Preemption;
use self::preemption::{Allowance, DryRuns};
use self::ranking::Ranking;
pub use self::refusal::{Blocked, Refusal};
use self::resources::{Answers, Question, ResourceCache, ResourceRules};
pub use self::room::Room;
pub use self::ties::{TieOrder, Ties};
pub use self::verdict::*;
use self::window::Window;
use crate::model::{Device, Node, Profile, SpreadMode};

#[derive(Debug, Clone)]
pub struct Scheduler {
    pub cluster: Cluster,
    profiles: Vec<Profile>,
    resource_rules: Vec<ResourceRules>,
    mode: SpreadMode,
    plans: Vec<Option<Box<Plan>>>,
    limits: Vec<Limit>,
    search: Search,
}

/// What one search leaves for the next.
#[derive(Debug, Clone)]
struct Search {
    /// All pods share one start position.
    next_start: usize,
    cache: ResourceCache,
    window: Window,
    ranking: Ranking,
    dry_runs: DryRuns,
}

impl Scheduler {
    /// `profiles` is not empty.
    pub fn new(profiles: &[Profile], mode: SpreadMode, devices: &[Device]) -> Scheduler {
        let mut cluster = Cluster::with_devices(devices);
        let resource_rules: Vec<ResourceRules> =
            profiles.iter().map(|profile| ResourceRules::new(profile, &mut cluster.nodes.resource_names)).collect();
        let cache = ResourceCache::new(resource_rules.iter().map(ResourceRules::digits).max().unwrap_or(0));
        let search = Search {
            next_start: 0,
            cache,
            window: Window::default(),
            ranking: Ranking::default(),
            dry_runs: DryRuns::default(),
        };
        Scheduler {
            cluster,
            profiles: profiles.to_vec(),
            resource_rules,
            mode,
            plans: Vec::new(),
            limits: Vec::new(),
            search,
        }
    }

    fn drop_outdated_plans(&mut self) {
        while let Some(class) = self.cluster.outdated_classes.pop() {
            self.cluster.changes.rules |= self.plans.get_mut(class.index()).and_then(Option::take).is_some();
        }
    }

    pub fn changes(&mut self) -> &mut Changes {
        self.drop_outdated_plans();
        &mut self.cluster.changes
    }

    fn plan(&mut self, class: ClassId) -> (&mut Plan, &mut Cluster) {
        self.drop_outdated_plans();
        let make = || Box::new(plugins::make_plan(&mut self.cluster, class, &self.profiles, self.mode));
        (grown(&mut self.plans, class.index()).get_or_insert_with(make), &mut self.cluster)
    }

    #[inline]
    fn prepare(&mut self, probe: Probe) -> (Attempt<'_>, &mut Search) {
        self.drop_outdated_plans();
        let make = || Box::new(plugins::make_plan(&mut self.cluster, probe.class, &self.profiles, self.mode));
        let plan = grown(&mut self.plans, probe.class.index()).get_or_insert_with(make);
        plan.sync(&mut self.cluster);
        let cluster = &self.cluster;
        self.limits.clear();
        self.limits.extend(plan.conditions.iter().map(|condition| condition.bound.limit(cluster)));
        if !plan.units.is_empty() {
            plugins::resource_policy::close_units(plan, cluster, cluster.shape(probe.shape), &mut self.limits);
        }
        let question = Question {
            rules: &self.resource_rules[plan.profile],
            shape: cluster.shape(probe.shape),
            nodes: &cluster.nodes,
            columns: &cluster.columns,
            key: (plan.profile as u64 + 1) << 32 | u64::from(probe.shape.raw()),
        };
        let attempt =
            Attempt { cluster, plan, profile: &self.profiles[plan.profile], probe, question, limits: &self.limits };
        (attempt, &mut self.search)
    }

    pub fn attempt(&mut self, probe: Probe) -> Attempt<'_> {
        self.prepare(probe).0
    }

    /// The node that kube-scheduler would choose.
    pub fn choose(&mut self, probe: Probe, ties: Ties<'_>) -> Option<NodeId> {
        let (attempt, search) = self.prepare(probe);
        choose(&attempt, search, ties)
    }

    /// In place of `choose`: the nodes that it would score, in the order found.
    pub fn find_feasible(&mut self, probe: Probe) -> Vec<NodeId> {
        let (attempt, search) = self.prepare(probe);
        let list = |window: &Window, _: &Answers, _: &mut Ranking| {
            (window.found > 0).then(|| window.parts.iter().flat_map(|part| part.members(&attempt)).collect())
        };
        search.find(&attempt, true, |only| vec![only], list).unwrap_or_default()
    }

    /// For a pod that fits nowhere. If the search stops early, a draw says where it starts.
    pub fn preempt(&mut self, probe: Probe, allowance: &mut Allowance<'_>, ties: Ties<'_>) -> Preemption {
        let (attempt, search) = self.prepare(probe);
        attempt.preempt(search.cache.answers(&attempt.question), &mut search.dry_runs, allowance, ties)
    }

    #[cfg(test)]
    pub fn next_start(&self) -> usize {
        self.search.next_start
    }

    /// A pod's first failure moves the start position too. Later ones don't, so that no result depends on how often a
    /// waiting pod is tried.
    pub fn note_first_failures(&mut self, probe: Probe, pods: usize) {
        let (attempt, search) = self.prepare(probe);
        if attempt.plan.blocked.is_none() {
            search.advance(&attempt, pods * attempt.named_nodes().unwrap_or(0));
        }
    }

    /// The first node from position `start` on that passes the filters, whatever its score.
    pub fn first_fit(&mut self, probe: Probe, sieve: Sieve, start: usize) -> Option<NodeId> {
        let (attempt, search) = self.prepare(probe);
        if attempt.plan.blocked.is_some() {
            return None;
        }
        if let Some(node) = probe.pinned {
            return attempt.accepts(node, sieve).then_some(node);
        }
        let (answers, list) = (search.cache.answers(&attempt.question), attempt.cluster.nodes.order.list());
        search.window.fill(&attempt, answers, sieve, start.min(list.len()), 0).map(|position| list[position])
    }

    /// Whether only the strict gate keeps the pod from a node.
    pub fn is_gated(&mut self, probe: Probe) -> bool {
        self.first_fit(probe, Sieve::ALL, 0).is_none() && self.first_fit(probe, Sieve::UNGATED, 0).is_some()
    }

    /// Whether any scheduler would look at the class's pods at all.
    pub fn is_considered(&mut self, class: ClassId) -> bool {
        self.plan(class).0.blocked.is_none()
    }

    pub fn has_gate(&mut self, class: ClassId) -> bool {
        self.plan(class).0.has_gate()
    }

    /// Whether a change to one node can alter the class's chances on another.
    pub fn has_conditions(&mut self, class: ClassId) -> bool {
        !self.plan(class).0.conditions.is_empty()
    }

    /// Asks for `token` to appear in `Changes::woken` when a count that the class's filters read next changes.
    pub fn watch(&mut self, class: ClassId, token: u32) {
        let (plan, cluster) = self.plan(class);
        let created = plan.hard_spread.iter().filter_map(|spread| spread.gate).map(|(_, created)| created);
        for counter in plan.conditions.iter().map(|condition| condition.counter).chain(created) {
            cluster.sets[cluster.counters[counter].set].watchers.insert(token);
        }
    }

    /// Rules that a node with no pods has to pass, for as long as the counts that the pod `watch`es stay as they are.
    pub fn rules_for_new_nodes(&mut self, probe: Probe) -> Vec<RuleId> {
        let attempt = self.attempt(probe);
        let mut rules: Vec<RuleId> = attempt.plan.refusing_rules().collect();
        let closed = plugins::pod_topology_spread::closed_domains(attempt.cluster, attempt.plan, attempt.limits);
        rules.extend(closed.map(|rule| self.cluster.rule(rule)));
        rules
    }

    /// Whether the filters that look at the node alone would pass a node that is not in the cluster.
    pub fn could_use(&mut self, class: ClassId, node: &Node) -> bool {
        let (plan, cluster) = self.plan(class);
        let passes = |rule| cluster.rules.key(rule).value(node) == 0;
        plan.blocked.is_none()
            && plan.filters.iter().all(|filter| match filter {
                Filter::Rule(rule, _) => passes(*rule),
                Filter::Units => plan.units.iter().any(|unit| passes(unit.outside)),
                Filter::Resources | Filter::Condition(_) | Filter::Attachments(_) => true,
            })
    }

    /// The first unit of the class's ResourcePolicy that the node is in. `None` without a policy.
    pub fn unit_of(&mut self, class: ClassId, node: NodeId) -> Option<usize> {
        self.cluster.policy_of(class)?;
        let (plan, cluster) = self.plan(class);
        plan.sync(cluster);
        Some(
            plan.units
                .iter()
                .position(|unit| cluster.rules[unit.outside].tally.of(node) == 0)
                .unwrap_or(plan.units.len()),
        )
    }
}

impl Search {
    fn advance(&mut self, attempt: &Attempt<'_>, visited: usize) {
        self.next_start = (self.next_start + visited) % attempt.cluster.nodes.len().max(1);
    }

    /// What `of_window` makes of the feasible nodes, or `of_only` of the one that the pod is nominated or pinned to.
    /// Unless it `ranks` them, the first is enough.
    #[inline(always)]
    fn find<T>(
        &mut self,
        attempt: &Attempt<'_>,
        ranks: bool,
        of_only: impl FnOnce(NodeId) -> T,
        mut of_window: impl FnMut(&Window, &Answers, &mut Ranking) -> Option<T>,
    ) -> Option<T> {
        let (probe, nodes) = (attempt.probe, attempt.cluster.nodes.order.list().len());
        if attempt.plan.blocked.is_some() || nodes == 0 {
            return None;
        }
        if let Some(node) = probe.nominated.filter(|&node| attempt.accepts(node, Sieve::ALL)) {
            return Some(of_only(node));
        }
        if let Some(node) = probe.pinned {
            return attempt.accepts(node, Sieve::ALL).then(|| self.advance(attempt, 1)).map(|()| of_only(node));
        }
        let named = attempt.named_nodes();
        let wanted = match named {
            _ if !ranks => 1,
            Some(_) => nodes,
            None => window::nodes_to_find(nodes, attempt.profile.percentage_of_nodes),
        };
        let start = if self.next_start < nodes { self.next_start } else { self.next_start % nodes };
        let answers = self.cache.answers(&attempt.question);
        let units = attempt.plan.units.len();
        for unit in 0..units.max(1) {
            let sieve = Sieve { unit: (units > 0).then_some(unit), ..Sieve::ALL };
            let stopped_at = self.window.fill(attempt, answers, sieve, start, wanted);
            if let Some(found) = of_window(&self.window, answers, &mut self.ranking) {
                self.next_start = match named {
                    None => stopped_at.unwrap_or(start),
                    Some(named) => (start + named) % nodes,
                };
                return Some(found);
            }
        }
        None
    }
}

impl Attempt<'_> {
    /// How many nodes the pod names, if it can go to no others.
    fn named_nodes(&self) -> Option<usize> {
        let by_affinity = |rule| self.cluster.nodes.len() - self.cluster.rules[rule].tally.parts().count();
        self.probe.pinned.map(|_| 1).or_else(|| self.plan.named.map(by_affinity))
    }

    /// Why the pod is Pending, as `kubectl describe` would say. `None` if it fits.
    pub fn message(&self) -> Option<String> {
        let nodes = self.cluster.nodes.len();
        self.plan
            .blocked
            .as_ref()
            .map_or_else(|| self.diagnose().message(nodes), |blocked| Some(blocked.message(nodes)))
    }
}

#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512vpopcntdq+bmi1+bmi2+popcnt+lzcnt",
    "x86_64+avx2+bmi1+bmi2+popcnt+lzcnt"
))]
fn choose(attempt: &Attempt<'_>, search: &mut Search, mut ties: Ties<'_>) -> Option<NodeId> {
    search.find(
        attempt,
        !attempt.profile.scores.is_empty() || ties.order.is_some(),
        |only| only,
        #[inline(always)]
        |window, answers, ranking| {
            let position = ranking.choose(attempt, answers, window, &mut ties)?;
            Some(attempt.cluster.nodes.order.list()[position])
        },
    )
}
