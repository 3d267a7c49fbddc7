//! DefaultPreemption: which pods of lower priority to evict, and on which node, so that a pod fits.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/preemption/preemption.go` and
//! `pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go`.

mod dry_runs;

use std::cmp::Reverse;

pub use self::dry_runs::DryRuns;
use self::dry_runs::{BudgetCheck, Budgets, DryRun, Memory};
use super::attempt::{Attempt, Sieve};
use super::bits::{self, WORD};
use super::cluster::Resident;
use super::cluster::nodes::{Load, NodeState};
use super::cluster::sets::{SetCounts, Stage};
use super::ids::{ClassId, NodeId, ResidentId};
use super::lanes::large_enough;
use super::plan::Filter;
use super::refusal::Refusal;
use super::resources::Answers;
use super::ties::Ties;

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

/// Lower is better, field by field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    broken_budgets: u32,
    top_priority: i32,
    priority_sum: i64,
    victims: u32,
    /// Of the oldest victim of the top priority.
    started: Reverse<i64>,
}

impl Cost {
    const HIGHEST: Cost = Cost {
        broken_budgets: u32::MAX,
        top_priority: i32::MAX,
        priority_sum: i64::MAX,
        victims: u32::MAX,
        started: Reverse(i64::MIN),
    };

    /// `<=` without a branch for each field, since this is asked of every candidate.
    #[inline]
    fn is_at_most(&self, other: &Cost) -> bool {
        let key = |cost: &Cost| {
            let grave = i128::from(cost.broken_budgets) << 32 | (i128::from(cost.top_priority) - i128::from(i32::MIN));
            (
                ((grave as u128) << 64) + cost.priority_sum as u128,
                (i128::from(cost.victims) << 64) - i128::from(cost.started.0),
            )
        };
        let (own, other) = (key(self), key(other));
        (own.0 < other.0) | (own.0 == other.0) & (own.1 <= other.1)
    }
}

#[derive(Debug, Clone, Copy)]
struct Victim {
    id: ResidentId,
    priority: i32,
    started: i64,
    breaks_budget: bool,
}

/// `None` without victims.
fn cost(victims: &[Victim]) -> Option<Cost> {
    let first = victims.iter().min_by_key(|victim| (Reverse(victim.priority), victim.started))?;
    Some(Cost {
        broken_budgets: victims.iter().filter(|victim| victim.breaks_budget).count() as u32,
        top_priority: first.priority,
        priority_sum: victims.iter().map(|victim| i64::from(victim.priority) + (1 << 31)).sum(),
        victims: victims.len() as u32,
        started: Reverse(first.started),
    })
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
        if let Some(position) = self.probe.nominated.and_then(|node| self.position(node))
            && self.lesser_pods(self.cluster.nodes.at(position)).any(|(_, resident)| resident.preempted)
            && self.eviction_might_help(position)
        {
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
        let has_counted_victims = self.sets_with_victims().next().is_some();
        let (mut candidates, mut has_clean) = (0, false);
        let (mut best, mut lowest) = (None, (Cost::HIGHEST, u64::MAX));
        for position in bits::members_from(&hopeful, start).chain(bits::members(&hopeful).take_while(|&at| at < start))
        {
            let passes = passing[position / WORD] & bits::bit(position) != 0;
            let Some(cost) = self.cost_on(position, passes, has_counted_victims, &mut memory) else { continue };
            if cost.is_at_most(&lowest.0) {
                let rank = order.map_or(0, |order| order.rank(self.cluster.nodes.order.list()[position]));
                if (cost, rank) < lowest {
                    (best, lowest) = (Some(position), (cost, rank));
                    has_clean = cost.broken_budgets == 0;
                }
            }
            candidates += 1;
            if has_clean && candidates >= enough {
                break;
            }
        }
        best.map_or(Preemption::Impossible, |position| Preemption::Evict {
            node: self.cluster.nodes.order.list()[position],
            victims: self.exact_victims(position, &mut memory.budgets).iter().map(|victim| victim.id).collect(),
        })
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
        for (word, hopeful) in hopeful.iter_mut().enumerate() {
            let doubtful = doubtful[word] | left[word];
            *hopeful =
                *hopeful & !doubtful | bits::keep_where(doubtful, |lane| self.eviction_might_help(word * WORD + lane));
        }
        hopeful
    }

    /// Those that its conditions count, and that could hold a pod of lower priority.
    fn sets_with_victims(&self) -> impl Iterator<Item = &SetCounts> {
        let sets = self
            .plan
            .conditions
            .iter()
            .map(|condition| &self.cluster.sets[self.cluster.counters[condition.counter].set]);
        sets.filter(|set| set.lowest_priority < self.priority())
    }

    /// `passes` says whether the node, as it is, passes all filters but for resources.
    #[inline(always)]
    fn cost_on(
        &self,
        position: usize,
        passes: bool,
        has_counted_victims: bool,
        memory: &mut Memory<'_, '_>,
    ) -> Option<Cost> {
        let id = self.cluster.nodes.order.list()[position];
        let is_plain = self.probe.nominated != Some(id)
            && (self.plan.conditions.is_empty() || !has_counted_victims && self.cluster.nominations.at(position) == 0);
        let found = match memory.sure_cost(id).filter(|_| is_plain) {
            Some(sure) => sure.filter(|_| passes),
            None => self.work_out_cost(position, passes, memory),
        };
        debug_assert_eq!(found, cost(&self.exact_victims(position, &mut memory.budgets)));
        found
    }

    #[inline(never)]
    fn work_out_cost(&self, position: usize, passes: bool, memory: &mut Memory<'_, '_>) -> Option<Cost> {
        let (cluster, id) = (self.cluster, self.cluster.nodes.order.list()[position]);
        let sets = || self.plan.conditions.iter().map(|condition| cluster.counters[condition.counter].set);
        let is_counted = |&class: &ClassId| sets().any(|set| cluster.classes[class].sets.contains(&set));
        // Which devices a nominee keeps depends on the victims.
        let keeps_devices = cluster.nodes.resource_names.has_devices() && cluster.nominations.at(position) > 0;
        if self.probe.nominated != Some(id)
            && !keeps_devices
            && self.sets_with_victims().all(|set| set.tally.at(position) == 0)
            && let run = memory.dry_run(id, |budgets| self.dry_run(position, budgets))
            && !run.uncounted.iter().any(is_counted)
        {
            return run.cost.filter(|_| passes);
        }
        cost(&self.exact_victims(position, &mut memory.budgets))
    }

    /// By resources alone.
    fn dry_run(&self, position: usize, budgets: &mut Budgets<'_, '_>) -> DryRun {
        let (cluster, node, rules) = (self.cluster, self.cluster.nodes.at(position), self.resources());
        let (mut load, mut checks) = (node.load.clone(), Vec::new());
        self.rivals(node).for_each(|rival| cluster.count_nominee(&mut load, node, rival.shape));
        let count = |load: &mut Load, resident: &Resident, sign| cluster.count_resident(load, resident, sign);
        let fits =
            |load: &Load| !rules.filters || rules.fit.fits(node, load, self.shape(), &cluster.nodes.resource_names);
        let victims =
            self.choose_victims(node, load, count, fits, |all| self.mark_broken_budgets(all, budgets, &mut checks));
        let terminating =
            node.residents.iter().map(|&id| &cluster.residents[id]).filter(|pod| pod.stage == Stage::OnNode);
        let uncounted = terminating.map(|pod| pod.class).chain(node.nominees.iter().map(|nominee| nominee.class));
        DryRun { cost: cost(&victims), checks, uncounted: uncounted.collect() }
    }

    /// By all filters. The strict gate counts too: victims that left the pod behind it would be replaced, and evicted
    /// again.
    fn exact_victims(&self, position: usize, budgets: &mut Budgets<'_, '_>) -> Vec<Victim> {
        self.choose_victims(
            self.cluster.nodes.at(position),
            self.suppose(position),
            |node, resident, sign| self.suppose_resident(node, resident, sign),
            |node| self.first_failure(node, Sieve::ALL).is_none(),
            |all| self.mark_broken_budgets(all, budgets, &mut Vec::new()),
        )
    }

    pub fn lesser_pods(&self, node: &NodeState) -> impl Iterator<Item = (ResidentId, &Resident)> {
        let (cluster, priority) = (self.cluster, self.priority());
        let residents = node.residents.iter().map(|&id| (id, &cluster.residents[id]));
        residents.filter(move |(_, resident)| cluster.classes[resident.class].priority < priority)
    }

    /// Takes every lesser pod off the node, then puts back each that can stay, the most deserving first.
    /// Empty if the pod would not fit even so. `count` takes a pod off the `picture` of the node, or puts it back.
    fn choose_victims<Picture>(
        &self,
        node: &NodeState,
        mut picture: Picture,
        count: impl Fn(&mut Picture, &Resident, i64),
        fits: impl Fn(&Picture) -> bool,
        mark_broken_budgets: impl FnOnce(&mut [Victim]),
    ) -> Vec<Victim> {
        let mut victims = Vec::with_capacity(node.residents.len());
        for (id, resident) in self.lesser_pods(node) {
            count(&mut picture, resident, -1);
            let priority = self.cluster.classes[resident.class].priority;
            victims.push(Victim { id, priority, started: resident.started, breaks_budget: false });
        }
        if victims.is_empty() || !fits(&picture) {
            return Vec::new();
        }
        victims.sort_by_key(|victim| (Reverse(victim.priority), victim.started));
        mark_broken_budgets(&mut victims);
        victims.sort_by_key(|victim| !victim.breaks_budget);
        victims.retain(|victim| {
            let resident = &self.cluster.residents[victim.id];
            count(&mut picture, resident, 1);
            let has_to_go = !fits(&picture);
            if has_to_go {
                count(&mut picture, resident, -1);
            }
            has_to_go
        });
        victims
    }

    /// As if all of them went, in order. Unlike an eviction, this passes over empty selectors and unlabelled pods.
    fn mark_broken_budgets(
        &self,
        victims: &mut [Victim],
        budgets: &mut Budgets<'_, '_>,
        checks: &mut Vec<BudgetCheck>,
    ) {
        let cluster = self.cluster;
        checks.reserve(if cluster.budgets.version > 0 { victims.len() } else { 0 });
        for victim in victims {
            let class = cluster.residents[victim.id].class;
            for (index, budget) in cluster.budgets.selecting(&cluster.matchers, class) {
                if budget.selector.as_ref().is_some_and(|selector| !selector.is_empty())
                    && !cluster.classes.key(class).rules.labels.is_empty()
                {
                    let lost = 1 + checks.iter().filter(|check| check.budget == *index).count() as u32;
                    let check = budgets.check(*index, lost);
                    checks.push(check);
                    victim.breaks_budget |= check.breaks;
                }
            }
        }
    }
}
