//! What preemption would cost on each node where only resources decide it. A preemptor changes one node, and the next
//! would otherwise work out hundreds again.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Allowance, Cost};
use crate::scheduler::bits::{self, WORD};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::ids::{ClassId, NodeId, ShapeId, grown};

/// Kinds of preemptor share this many tables. A clash costs time, never a wrong result.
const TABLES: usize = 16;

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
    allowances: Allowances,
}

#[derive(Debug, Clone)]
pub struct DryRun {
    pub cost: Option<Cost>,
    pub checks: Vec<BudgetCheck>,
    /// Of terminating and nominated pods, which can bear on a condition though no tally shows them.
    pub uncounted: SmallVec<[ClassId; 4]>,
}

/// Both lists are by node.
#[derive(Debug, Clone, Default)]
struct Table {
    kind: usize,
    /// Each with the node's stamp.
    runs: Vec<Option<(u64, DryRun)>>,
    /// The costs of the runs that are sure to hold still.
    sure: Vec<Option<Option<Cost>>>,
}

/// Whether a budget breaks if it loses so many pods.
#[derive(Debug, Clone, Copy)]
pub struct BudgetCheck {
    pub budget: usize,
    pub lost: u32,
    pub breaks: bool,
}

#[derive(Debug, Clone, Default)]
struct Allowed {
    pods: i64,
    /// The most that any check has asked for. What the budget allows beyond that changes nothing.
    most_lost: u32,
    /// A bit for each node whose runs have ever checked it.
    nodes: Vec<u64>,
}

#[derive(Debug, Clone, Default)]
struct Allowances {
    by_budget: Vec<Allowed>,
    checked: Vec<usize>,
}

/// The dry runs and the budgets, as one preemptor sees them.
pub struct Memory<'a, 'f> {
    cluster: &'a Cluster,
    table: &'a mut Table,
    pub budgets: Budgets<'a, 'f>,
}

pub struct Budgets<'a, 'f> {
    known: &'a mut Allowances,
    ask: &'a mut Allowance<'f>,
}

impl DryRuns {
    pub fn open<'a, 'f>(&'a mut self, kind: Kind, cluster: &'a Cluster, ask: &'a mut Allowance<'f>) -> Memory<'a, 'f> {
        if self.budgets_version != cluster.budgets.version {
            *self = DryRuns { budgets_version: cluster.budgets.version, ..DryRuns::default() };
        }
        self.catch_up(cluster, ask);
        let kind = self.kinds.insert_full(kind).0;
        let table = grown(&mut self.tables, kind % TABLES);
        if std::mem::replace(&mut table.kind, kind) != kind {
            table.runs.clear();
            table.sure.clear();
        }
        Memory { cluster, table, budgets: Budgets { known: &mut self.allowances, ask } }
    }

    /// Is no longer sure of the nodes that have changed, or whose budgets have.
    fn catch_up(&mut self, cluster: &Cluster, ask: &mut Allowance<'_>) {
        let changed = cluster.nodes.stamped_since(std::mem::replace(&mut self.last_stamp, cluster.nodes.last_stamp()));
        if changed.is_none() {
            self.tables.iter_mut().for_each(|table| table.sure.clear());
        }
        let mut doubt = |node: usize| {
            self.tables.iter_mut().filter_map(|table| table.sure.get_mut(node)).for_each(|cost| *cost = None);
        };
        changed.into_iter().flatten().for_each(|node| doubt(node.index()));
        for &budget in &self.allowances.checked {
            let (own, pods) = (&mut self.allowances.by_budget[budget], ask(budget));
            if own.pods.min(own.most_lost.into()) != pods.min(own.most_lost.into()) {
                bits::members(&own.nodes).for_each(&mut doubt);
            }
            own.pods = pods;
        }
    }
}

impl Budgets<'_, '_> {
    /// `lost` is at least 1.
    #[inline]
    pub fn check(&mut self, budget: usize, lost: u32) -> BudgetCheck {
        let own = grown(&mut self.known.by_budget, budget);
        if own.most_lost == 0 {
            own.pods = (self.ask)(budget);
            self.known.checked.push(budget);
        }
        own.most_lost = own.most_lost.max(lost);
        BudgetCheck { budget, lost, breaks: i64::from(lost) > own.pods }
    }
}

impl Memory<'_, '_> {
    /// The quick way to the cost of a `dry_run`.
    #[inline]
    pub fn sure_cost(&self, node: NodeId) -> Option<Option<Cost>> {
        *self.table.sure.get(node.index())?
    }

    /// The one that is known, if it still holds.
    pub fn dry_run(&mut self, node: NodeId, afresh: impl FnOnce(&mut Budgets<'_, '_>) -> DryRun) -> &DryRun {
        let (budgets, slot) = (&mut self.budgets, grown(&mut self.table.runs, node.index()));
        let stamp = self.cluster.nodes.states[node].stamp;
        let is_sure = self.table.sure.get(node.index()).is_some_and(Option::is_some);
        let by_budget = &budgets.known.by_budget;
        let holds = |(known, run): &(u64, DryRun)| {
            *known == stamp
                && run.checks.iter().all(|old| old.breaks == (i64::from(old.lost) > by_budget[old.budget].pods))
        };
        if !is_sure && !slot.as_ref().is_some_and(holds) {
            *slot = None;
        }
        let (_, run) = slot.get_or_insert_with(|| {
            let run = afresh(budgets);
            for check in &run.checks {
                *grown(&mut budgets.known.by_budget[check.budget].nodes, node.index() / WORD) |=
                    bits::bit(node.index());
            }
            (stamp, run)
        });
        *grown(&mut self.table.sure, node.index()) = Some(run.cost);
        run
    }
}
