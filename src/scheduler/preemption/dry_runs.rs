//! What preemption would cost on each node where only resources decide it. A preemptor changes one node, and the next
//! would otherwise work out hundreds again.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Allowance, Cost};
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
    kinds: IndexSet<Kind, FxBuildHasher>,
    tables: Vec<Vec<Option<Entry>>>,
    allowances: Allowances,
}

#[derive(Debug, Clone)]
pub struct DryRun {
    pub cost: Option<Cost>,
    pub checks: Vec<BudgetCheck>,
    /// Of terminating and nominated pods, which can bear on a condition though no tally shows them.
    pub uncounted: SmallVec<[ClassId; 4]>,
}

#[derive(Debug, Clone)]
struct Entry {
    /// The node's stamp, and the index of the kind.
    basis: (u64, usize),
    /// The version of the allowances at which its checks last held.
    checked_at: u64,
    run: DryRun,
}

/// Whether a budget breaks if it loses so many pods.
#[derive(Debug, Clone, Copy)]
pub struct BudgetCheck {
    pub budget: usize,
    pub lost: u32,
    pub breaks: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Allowed {
    pods: i64,
    /// The most that any check has asked for. What the budget allows beyond that changes nothing.
    most_lost: u32,
}

#[derive(Debug, Clone, Default)]
struct Allowances {
    by_budget: Vec<Allowed>,
    checked: Vec<usize>,
    /// Rises when some check may come out differently.
    version: u64,
}

/// The dry runs and the budgets, as one preemptor sees them.
pub struct Memory<'a, 'f> {
    kind: usize,
    table: &'a mut Vec<Option<Entry>>,
    pub budgets: Budgets<'a, 'f>,
}

pub struct Budgets<'a, 'f> {
    cluster: &'a Cluster,
    known: &'a mut Allowances,
    ask: &'a mut Allowance<'f>,
}

impl DryRuns {
    pub fn open<'a, 'f>(&'a mut self, kind: Kind, cluster: &'a Cluster, ask: &'a mut Allowance<'f>) -> Memory<'a, 'f> {
        if self.budgets_version != cluster.budgets.version {
            *self = DryRuns { budgets_version: cluster.budgets.version, ..DryRuns::default() };
        }
        let known = &mut self.allowances;
        for &budget in &known.checked {
            let (own, pods) = (&mut known.by_budget[budget], ask(budget));
            known.version += u64::from(own.pods.min(own.most_lost.into()) != pods.min(own.most_lost.into()));
            own.pods = pods;
        }
        let kind = self.kinds.insert_full(kind).0;
        Memory { kind, table: grown(&mut self.tables, kind % TABLES), budgets: Budgets { cluster, known, ask } }
    }
}

impl Budgets<'_, '_> {
    /// `lost` is at least 1.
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
    /// The one that is known, if it still holds.
    #[inline]
    pub fn dry_run(&mut self, node: NodeId, afresh: impl FnOnce(&mut Budgets<'_, '_>) -> DryRun) -> &DryRun {
        let (budgets, slot) = (&mut self.budgets, grown(self.table, node.index()));
        let (basis, version) = ((budgets.cluster.nodes.states[node].stamp, self.kind), budgets.known.version);
        let has_changed =
            |old: &BudgetCheck| old.breaks != (i64::from(old.lost) > budgets.known.by_budget[old.budget].pods);
        slot.take_if(|entry| {
            entry.basis != basis
                || std::mem::replace(&mut entry.checked_at, version) != version
                    && entry.run.checks.iter().any(has_changed)
        });
        &slot.get_or_insert_with(|| Entry { basis, checked_at: version, run: afresh(budgets) }).run
    }
}
