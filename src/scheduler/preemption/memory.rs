//! What preemption has worked out about each node. A preemptor changes one node, and the next would otherwise work out
//! hundreds again.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::lineup::{Lineup, Member};
use super::situation::Situation;
use super::{Allowance, Cost};
use crate::scheduler::bits::{self, WORD};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::ids::{NodeId, ShapeId, grown};

/// Kinds of preemptor share this many tables. A clash costs time, never a wrong result.
const TABLES: usize = 16;
/// Of one node.
const MOST_SITUATIONS: usize = 8;

/// A preemptor's priority, shape and profile.
pub type Kind = (i32, ShapeId, usize);

#[derive(Debug, Clone, Default)]
pub struct DryRuns {
    /// That of the budgets to which all this applies.
    budgets_version: usize,
    /// The nodes' latest stamp, when the last preemptor came.
    last_stamp: u64,
    kinds: IndexSet<Kind, FxBuildHasher>,
    tables: Vec<Table>,
    /// By node: what preemption would cost where its pods may count in the preemptor's conditions.
    situations: Vec<Vec<(Situation, Option<Cost>)>>,
    /// By node.
    lineups: Vec<Lineup>,
    budgets: Vec<Budget>,
    /// By budget: a bit for each node in whose lineup it is.
    nodes_of_budgets: Vec<Vec<u64>>,
    asked_budgets: Vec<usize>,
    /// For each of the last lesser pods, whether it breaks a budget.
    breaks: Vec<bool>,
}

#[derive(Debug, Clone, Default)]
struct Table {
    kind: usize,
    /// By node, where it is known: what preemption would cost if only resources decided it.
    costs: Vec<Option<Option<Cost>>>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Budget {
    allowed: i64,
    /// On the node in hand.
    lost: u32,
    /// On any node so far. What it allows beyond that changes nothing.
    most_lost: u32,
}

/// The dry runs, as one preemptor sees them.
pub struct Memory<'a, 'f> {
    runs: &'a mut DryRuns,
    table: usize,
    priority: i32,
    cluster: &'a Cluster,
    allowance: &'a mut Allowance<'f>,
}

/// The pods of a node that a preemptor outranks, the most deserving first.
pub struct LesserPods<'a> {
    pub members: &'a [Member],
    /// For each, whether a budget would break if they all went, in order.
    pub breaks: &'a [bool],
}

impl DryRuns {
    pub fn open<'a, 'f>(
        &'a mut self,
        kind: Kind,
        cluster: &'a Cluster,
        allowance: &'a mut Allowance<'f>,
    ) -> Memory<'a, 'f> {
        if self.budgets_version != cluster.budgets.version {
            *self = DryRuns { budgets_version: cluster.budgets.version, ..DryRuns::default() };
        }
        self.catch_up(cluster, allowance);
        let index = self.kinds.insert_full(kind).0;
        let table = grown(&mut self.tables, index % TABLES);
        if std::mem::replace(&mut table.kind, index) != index {
            table.costs.clear();
        }
        Memory { runs: self, table: index % TABLES, priority: kind.0, cluster, allowance }
    }

    /// Forgets the costs on the nodes that have changed, or whose budgets have.
    fn catch_up(&mut self, cluster: &Cluster, allowance: &mut Allowance<'_>) {
        let changed = cluster.nodes.stamped_since(std::mem::replace(&mut self.last_stamp, cluster.nodes.last_stamp()));
        if changed.is_none() {
            self.tables.iter_mut().for_each(|table| table.costs.clear());
            self.situations.clear();
        }
        let mut forget = |node: usize| {
            self.situations.get_mut(node).into_iter().for_each(Vec::clear);
            self.tables.iter_mut().filter_map(|table| table.costs.get_mut(node)).for_each(|cost| *cost = None);
        };
        changed.into_iter().flatten().for_each(|node| forget(node.index()));
        for &index in &self.asked_budgets {
            let (budget, allowed) = (&mut self.budgets[index], allowance(index));
            if budget.allowed.min(budget.most_lost.into()) != allowed.min(budget.most_lost.into()) {
                bits::members(&self.nodes_of_budgets[index]).for_each(&mut forget);
            }
            budget.allowed = allowed;
        }
    }

    fn renew_lineup(&mut self, node: NodeId, cluster: &Cluster) {
        let (lineup, word, bit) = (&mut self.lineups[node.index()], node.index() / WORD, bits::bit(node.index()));
        lineup.charges.iter().for_each(|&(_, budget)| self.nodes_of_budgets[budget as usize][word] &= !bit);
        lineup.renew(&cluster.nodes.states[node], cluster);
        for &(_, budget) in &lineup.charges {
            *grown(grown(&mut self.nodes_of_budgets, budget as usize), word) |= bit;
        }
        self.budgets.resize(self.nodes_of_budgets.len(), Budget::default());
    }
}

impl Memory<'_, '_> {
    #[inline]
    pub fn known_cost(&self, node: NodeId) -> Option<Option<Cost>> {
        *self.runs.tables[self.table].costs.get(node.index())?
    }

    pub fn keep_cost(&mut self, node: NodeId, cost: Option<Cost>) {
        *grown(&mut self.runs.tables[self.table].costs, node.index()) = Some(cost);
    }

    #[inline]
    pub fn known_cost_in(&self, node: NodeId, situation: &Situation) -> Option<Option<Cost>> {
        self.runs.situations.get(node.index())?.iter().find(|(known, _)| known == situation).map(|&(_, cost)| cost)
    }

    pub fn keep_cost_in(&mut self, node: NodeId, situation: &Situation, cost: Option<Cost>) {
        let known = grown(&mut self.runs.situations, node.index());
        known.truncate(MOST_SITUATIONS - 1);
        known.insert(0, (situation.clone(), cost));
    }

    pub fn lesser_pods(&mut self, node: NodeId) -> LesserPods<'_> {
        let (runs, state) = (&mut *self.runs, &self.cluster.nodes.states[node]);
        if grown(&mut runs.lineups, node.index()).stamp != state.stamp {
            runs.renew_lineup(node, self.cluster);
        }
        let lineup = &runs.lineups[node.index()];
        debug_assert!({
            let mut fresh = Lineup::default();
            fresh.renew(state, self.cluster);
            fresh == *lineup
        });
        let first = lineup.members.iter().take_while(|member| member.priority >= self.priority).count();
        runs.breaks.clear();
        runs.breaks.resize(lineup.members.len() - first, false);
        for &(place, index) in lineup.charges.iter().filter(|(place, _)| *place as usize >= first) {
            let budget = &mut runs.budgets[index as usize];
            if budget.most_lost == 0 {
                budget.allowed = (self.allowance)(index as usize);
                runs.asked_budgets.push(index as usize);
            }
            budget.lost += 1;
            budget.most_lost = budget.most_lost.max(budget.lost);
            runs.breaks[place as usize - first] |= i64::from(budget.lost) > budget.allowed;
        }
        lineup.charges.iter().for_each(|&(_, index)| runs.budgets[index as usize].lost = 0);
        LesserPods { members: &lineup.members[first..], breaks: &runs.breaks }
    }
}
