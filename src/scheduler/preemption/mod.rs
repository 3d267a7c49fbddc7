//! DefaultPreemption: which pods of lower priority to evict, and on which node, so that a pod fits.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/preemption/preemption.go` and
//! `pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go`.

mod lineup;
mod memory;
mod situation;

use std::cmp::Reverse;

use smallvec::SmallVec;

use self::lineup::Member;
pub use self::memory::DryRuns;
use self::memory::{LesserPods, Memory};
use self::situation::{Situation, Surveyor};
use super::attempt::{Attempt, Sieve};
use super::bits::{self, WORD};
use super::cluster::Resident;
use super::cluster::nodes::{Load, NodeState};
use super::ids::{ClassId, NodeId, ResidentId, SetId};
use super::lanes::large_enough;
use super::plan::Filter;
use super::refusal::Refusal;
use super::resources::Answers;
use super::ties::{TieOrder, Ties};

#[derive(Debug, Clone, PartialEq)]
pub enum Preemption {
    Impossible,
    /// Its earlier victims are still on their way out.
    UnderWay,
    Evict {
        node: NodeId,
        victims: Vec<ResidentId>,
    },
}

/// How many more pods the budget with this index may lose.
pub type Allowance<'a> = dyn FnMut(usize) -> i64 + 'a;

/// Lower is better. Its parts are packed in their order, since it is compared for every candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(u128, u128);

impl Cost {
    const HIGHEST: Cost = Cost(u128::MAX, u128::MAX);

    fn breaks_no_budget(self) -> bool {
        self.0 >> 96 == 0
    }

    /// `<` without a branch.
    #[inline]
    fn is_below(self, other: Cost) -> bool {
        (self.0 < other.0) | (self.0 == other.0) & (self.1 < other.1)
    }
}

#[derive(Debug, Clone, Copy)]
struct Victim<'a> {
    pod: &'a Member,
    breaks_budget: bool,
}

type Victims<'a> = SmallVec<[Victim<'a>; 16]>;

/// `None` without victims.
fn cost(victims: &[Victim<'_>]) -> Option<Cost> {
    let oldest_of_top =
        victims.iter().map(|victim| victim.pod).min_by_key(|pod| (Reverse(pod.priority), pod.started))?;
    let raised = |pod: &Member| u128::from(pod.priority.abs_diff(i32::MIN));
    let broken_budgets = victims.iter().filter(|victim| victim.breaks_budget).count() as u128;
    let priority_sum: u128 = victims.iter().map(|victim| raised(victim.pod)).sum();
    Some(Cost(
        broken_budgets << 96 | raised(oldest_of_top) << 64 | priority_sum,
        (victims.len() as u128) << 64 | u128::from(oldest_of_top.started.abs_diff(i64::MAX)),
    ))
}

impl Attempt<'_> {
    pub fn may_preempt(&self) -> bool {
        self.plan.blocked.is_none()
            && self.profile.preemption.is_some()
            && self.cluster.classes.key(self.probe.class).rules.may_preempt
    }

    pub(super) fn preempt(
        &self,
        answers: &mut Answers,
        dry_runs: &mut DryRuns,
        allowance: &mut Allowance<'_>,
        Ties { draw, order }: Ties<'_>,
    ) -> Preemption {
        let Some(args) = self.profile.preemption.filter(|_| self.may_preempt()) else { return Preemption::Impossible };
        if self.node_being_cleared().is_some() {
            return Preemption::UnderWay;
        }
        let hopeful = self.nodes_where_eviction_might_help(answers);
        let count = bits::count(&hopeful);
        let enough = (count * args.min_candidate_percentage as usize / 100).max(args.min_candidates as usize);
        let start = if enough < count { bits::nth_member(&hopeful, draw(count)) } else { 0 };
        let mut passing = hopeful.clone();
        self.apply_all(Sieve::ALL, 0, &mut passing);

        let kind = (self.priority(), self.probe.shape, self.plan.profile);
        let mut memory = dry_runs.open(kind, self.cluster, allowance);
        let has_counted_victims =
            self.counted_sets().any(|set| self.cluster.sets[set].lowest_priority < self.priority());
        let mut surveyor = Surveyor::new(*self);
        let mut candidates = 0;
        let (mut best, mut lowest, list) = (None, Cost::HIGHEST, self.cluster.nodes.order.list());
        let is_plain = self.plan.conditions.is_empty() && !self.cluster.nodes.resource_names.has_devices();
        let nominated = self.probe.nominated.and_then(|node| self.position(node)).unwrap_or(usize::MAX);
        let from_start = (start / WORD..hopeful.len()).map(|word| (word, hopeful[word] & !bits::below(start, word)));
        let up_to_start = (0..start.div_ceil(WORD)).map(|word| (word, hopeful[word] & bits::below(start, word)));
        'search: for (word, lanes) in from_start.chain(up_to_start) {
            for position in bits::ones(lanes).map(|lane| word * WORD + lane) {
                let (id, passes) = (list[position], passing[word] & bits::bit(position) != 0);
                let found = if position == nominated {
                    cost(&self.exact_victims(position, &mut memory))
                } else if !is_plain && (has_counted_victims || self.cluster.nominations.at(position) > 0) {
                    self.cost_in(surveyor.at(position), position, passes, &mut memory)
                } else {
                    self.cost_by_resources(id, passes, &mut memory)
                };
                debug_assert_eq!(found, cost(&self.exact_victims(position, &mut memory)));
                let Some(found) = found else { continue };
                let wins_tie = |order: &TieOrder| {
                    found == lowest && best.is_some_and(|best| order.rank(id) < order.rank(list[best]))
                };
                if found.is_below(lowest) || order.is_some_and(wins_tie) {
                    (best, lowest) = (Some(position), found);
                }
                candidates += 1;
                if candidates >= enough && lowest.breaks_no_budget() {
                    break 'search;
                }
            }
        }
        best.map_or(Preemption::Impossible, |position| Preemption::Evict {
            node: list[position],
            victims: self.exact_victims(position, &mut memory).iter().map(|victim| victim.pod.id).collect(),
        })
    }

    /// The position of its nominated node, if victims are on their way out there.
    fn node_being_cleared(&self) -> Option<usize> {
        let position = self.position(self.probe.nominated?)?;
        let has_victims = self.lesser_pods(self.cluster.nodes.at(position)).any(|(_, resident)| resident.preempted);
        (has_victims && self.eviction_might_help(position)).then_some(position)
    }

    /// Whether, until its nominated node changes, the pod cannot take that node and preempts on no other. Nor does a
    /// pin or the strict gate set it apart from its equals.
    pub fn awaits_victims(&self) -> bool {
        self.may_preempt()
            && self.probe.pinned.is_none()
            && !self.plan.has_gate()
            && self.is_lack_of_room_resolvable()
            && self.node_being_cleared().is_some_and(|position| self.rivals_leave_too_little(position))
    }

    /// Whether the filter is one that other pods can cause to fail.
    fn is_resolvable(&self, filter: &Filter) -> bool {
        match *filter {
            Filter::Resources | Filter::Units | Filter::Attachments(_) => true,
            Filter::Condition(index) => {
                !matches!(self.plan.conditions[index].refusal, Refusal::PodAffinity | Refusal::Gate)
            }
            Filter::Rule(..) => false,
        }
    }

    /// Whether no condition that eviction cannot help with is looked at before the resources.
    fn is_lack_of_room_resolvable(&self) -> bool {
        let mut earlier = self.plan.filters.iter().take_while(|filter| !matches!(filter, Filter::Resources));
        earlier.all(|filter| matches!(filter, Filter::Rule(..)) || self.is_resolvable(filter))
    }

    fn fits_if_empty(&self, position: usize) -> bool {
        let nodes = &self.cluster.nodes;
        self.resources().fit.fits(nodes.at(position), &Load::default(), self.shape(), &nodes.resource_names)
    }

    /// That depends on the first filter that the node fails.
    fn eviction_might_help(&self, position: usize) -> bool {
        let filter =
            self.first_failure(&self.suppose(position), Sieve::ALL).map(|(index, _)| &self.plan.filters[index]);
        filter.is_some_and(|filter| {
            self.is_resolvable(filter) && (!matches!(filter, Filter::Resources) || self.fits_if_empty(position))
        })
    }

    /// `eviction_might_help` for all nodes at once.
    fn nodes_where_eviction_might_help(&self, answers: &mut Answers) -> Vec<u64> {
        let mut left = self.candidates();
        let mut hopeful = vec![0; left.len()];
        let mut doubtful = hopeful.clone();
        for filter in &self.plan.filters {
            let (before, is_resources) = (left.clone(), matches!(filter, Filter::Resources));
            if is_resources {
                answers.keep_fitting(&self.question, 0, &mut left);
            }
            self.apply(filter, Sieve::ALL, 0, &mut left);
            for (word, block) in self.cluster.columns.blocks.iter().enumerate() {
                let mut refused = if self.is_resolvable(filter) { before[word] & !left[word] } else { 0 };
                if is_resources {
                    let unsure = if self.shape().others.is_empty() { block.irregular } else { u64::MAX };
                    refused = refused & !unsure & large_enough(block, self.shape().size())
                        | bits::keep_where(refused & unsure, |lane| self.fits_if_empty(word * WORD + lane));
                    // These have room as they are, but perhaps not with their nominees.
                    doubtful[word] = left[word] & self.cluster.nominations.nonzero(word);
                }
                hopeful[word] |= refused;
            }
        }
        let has_shortcut = self.is_lack_of_room_resolvable();
        let might_help = |at: usize| has_shortcut && self.rivals_leave_too_little(at) || self.eviction_might_help(at);
        for (word, hopeful) in hopeful.iter_mut().enumerate() {
            let doubtful = doubtful[word] | left[word];
            *hopeful = *hopeful & !doubtful | bits::keep_where(doubtful, |lane| might_help(word * WORD + lane));
        }
        hopeful
    }

    /// Those that its conditions read.
    fn counted_sets(&self) -> impl Iterator<Item = SetId> {
        self.plan.conditions.iter().map(|condition| self.cluster.counters[condition.counter].set)
    }

    fn is_counted(&self, class: ClassId) -> bool {
        self.counted_sets().any(|set| self.cluster.classes[class].sets.contains(&set))
    }

    /// Whether the node's nominees could change what a filter other than `Resources` says of it.
    fn nominees_matter(&self, position: usize) -> bool {
        let nodes = &self.cluster.nodes;
        // Which devices a nominee keeps depends on the victims.
        self.cluster.nominations.at(position) > 0
            && (nodes.resource_names.has_devices()
                || self.rivals(nodes.at(position)).any(|rival| self.is_counted(rival.class)))
    }

    /// For a node whose pods or nominees may count in the conditions. It `passes` if, as it is, only resources refuse it.
    #[inline]
    fn cost_in(
        &self,
        situation: &Situation,
        position: usize,
        passes: bool,
        memory: &mut Memory<'_, '_>,
    ) -> Option<Cost> {
        let id = self.cluster.nodes.order.list()[position];
        memory.known_cost_in(id, situation).unwrap_or_else(|| {
            let mut lesser = self.lesser_pods(&self.cluster.nodes.states[id]);
            let found = match self.nominees_matter(position) || lesser.any(|(_, pod)| self.is_counted(pod.class)) {
                true => cost(&self.exact_victims(position, memory)),
                false => self.cost_by_resources(id, passes, memory),
            };
            memory.keep_cost_in(id, situation, found);
            found
        })
    }

    #[inline]
    fn cost_by_resources(&self, id: NodeId, passes: bool, memory: &mut Memory<'_, '_>) -> Option<Cost> {
        if passes { memory.known_cost(id).unwrap_or_else(|| self.dry_run(id, memory)) } else { None }
    }

    /// By resources alone.
    #[inline(never)]
    fn dry_run(&self, id: NodeId, memory: &mut Memory<'_, '_>) -> Option<Cost> {
        let (cluster, node, rules, shape) =
            (self.cluster, &self.cluster.nodes.states[id], self.resources(), self.shape());
        let is_simple = shape.others.is_empty() && !cluster.nodes.resource_names.has_devices();
        let mut load = if is_simple { node.load.without_others() } else { node.load.clone() };
        self.rivals(node).for_each(|rival| cluster.count_nominee(&mut load, node, rival.shape));
        let count = |load: &mut Load, pod: &Member, sign| match shape.others {
            [] => load.add_size(pod.size, sign),
            _ => cluster.count_resident(load, &cluster.residents[pod.id], sign),
        };
        let fits = |load: &Load| !rules.filters || rules.fit.fits(node, load, shape, &cluster.nodes.resource_names);
        let found = cost(&choose_victims(memory.lesser_pods(id), load, count, fits));
        memory.keep_cost(id, found);
        found
    }

    /// By all filters. The strict gate counts too: victims that left the pod behind it would be replaced, and evicted
    /// again.
    #[inline(never)]
    fn exact_victims<'m>(&self, position: usize, memory: &'m mut Memory<'_, '_>) -> Victims<'m> {
        choose_victims(
            memory.lesser_pods(self.cluster.nodes.order.list()[position]),
            self.suppose(position),
            |node, pod, sign| self.suppose_resident(node, &self.cluster.residents[pod.id], sign),
            |node| self.first_failure(node, Sieve::ALL).is_none(),
        )
    }

    pub fn lesser_pods(&self, node: &NodeState) -> impl Iterator<Item = (ResidentId, &Resident)> {
        let (cluster, priority) = (self.cluster, self.priority());
        let residents = node.residents.iter().map(|&id| (id, &cluster.residents[id]));
        residents.filter(move |(_, resident)| cluster.classes[resident.class].priority < priority)
    }
}

/// Takes every lesser pod off the `node`, then puts back each that can stay: first those that would break a budget, and
/// the most deserving first. Empty if the pod would not fit even so. `count` takes a pod off with -1, and puts it back.
#[inline(always)]
fn choose_victims<Node>(
    lesser: LesserPods<'_>,
    mut node: Node,
    count: impl Fn(&mut Node, &Member, i64),
    fits: impl Fn(&Node) -> bool,
) -> Victims<'_> {
    let mut victims = Victims::new();
    lesser.members.iter().for_each(|pod| count(&mut node, pod, -1));
    if lesser.members.is_empty() || !fits(&node) {
        return victims;
    }
    for breaks_budget in [true, false] {
        for (pod, _) in lesser.members.iter().zip(lesser.breaks).filter(|(_, breaks)| **breaks == breaks_budget) {
            count(&mut node, pod, 1);
            if !fits(&node) {
                count(&mut node, pod, -1);
                victims.push(Victim { pod, breaks_budget });
            }
        }
    }
    victims
}
