//! Which nodes may be disrupted, and how many of a pool's at once.
//!
//! Follows Karpenter's `pkg/controllers/disruption/types.go` and `helpers.go`.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Karpenter;
use super::tenants::Tenants;
use crate::model::{CapacityType, DisruptionReason, NodeBudget, NodePool, Time};
use crate::scheduler::ids::NodeId;
use crate::sim::store::{DrainManner, NodeHandle, Store};

#[derive(Debug, Clone)]
pub struct Candidate {
    pub node: NodeHandle,
    /// Its place among `Roll::pools`.
    pub pool: usize,
    pub price: Option<u64>,
    pub is_spot: bool,
    pub tenants: Arc<Tenants>,
    /// `consolidateAfter` has run.
    pub has_settled: bool,
    pub drifted_since: Option<i64>,
    pub has_grace: bool,
}

#[derive(Debug, Clone)]
pub struct PoolTotals {
    pub spec: Arc<NodePool>,
    nodes: u32,
    /// Those that are going, or not ready.
    disrupted: u32,
    pub price: u64,
    pub upheaval: f64,
}

/// One look's view of the fleet.
pub struct Roll {
    pub pools: Vec<PoolTotals>,
    /// The nodes within their `consolidateAfter`, to which no pods are moved.
    pub resting: FxHashSet<NodeId>,
    /// The first moment at which time alone could change it.
    pub ripens: Time,
    /// The same for the windows of the budgets that have held something back.
    pub reopens: Time,
}

/// The end of its present window. `None` outside one.
fn holds_until(budget: &NodeBudget, now: Time) -> Option<Time> {
    let Some((schedule, span)) = &budget.window else { return Some(Time::NEVER) };
    let (moment, span) = (schedule.moment(now), span.0.min(i64::MAX as u64) as i64);
    let began = schedule.next(moment.saturating_sub(span)).filter(|began| *began <= moment)?;
    Some(schedule.time(began.saturating_add(span)))
}

impl Candidate {
    pub fn is_empty(&self) -> bool {
        self.tenants.is_empty()
    }
}

impl Roll {
    /// By pool: how many more nodes may go, and until when the budget that says so holds.
    pub fn allowances(&self, reason: DisruptionReason, now: Time) -> Vec<(u32, Time)> {
        let allowance = |pool: &PoolTotals| {
            let budgets =
                pool.spec.budgets.iter().filter(|own| own.reasons.is_empty() || own.reasons.contains(&reason));
            let left = |own: &NodeBudget| own.nodes.rounded_up(pool.nodes).saturating_sub(pool.disrupted);
            let active = budgets.filter_map(|own| Some((left(own), holds_until(own, now)?)));
            active.min_by_key(|&(left, until)| (left, Reverse(until))).unwrap_or((u32::MAX, Time::NEVER))
        };
        self.pools.iter().map(allowance).collect()
    }

    /// Whether no pod objects, by an annotation or a disruption budget.
    pub fn pods_consent(&mut self, tenants: &Tenants, store: &Store) -> bool {
        tenants.guarded.iter().all(|&id| {
            let until = store.undisrupted_until(id);
            self.ripens = self.ripens.min(until.unwrap_or(Time::NEVER));
            until.is_none()
                && (store.veto(id).is_none()
                    || DrainManner::Karpenter.is_tolerated_by(store.rules(store.pod(id).class)))
        })
    }
}

impl Karpenter {
    /// With the candidates, the most worthwhile first.
    pub(super) fn roll(&mut self, store: &Store) -> (Roll, Vec<Candidate>) {
        let totals =
            |spec: &Arc<NodePool>| PoolTotals { spec: spec.clone(), nodes: 0, disrupted: 0, price: 0, upheaval: 0.0 };
        let pools: Vec<PoolTotals> = self.catalog.pools.iter().map(|pool| totals(&pool.spec)).collect();
        let (ripens, reopens) = (self.market.next_change(), Time::NEVER);
        let mut candidates = Vec::new();
        let mut roll = Roll { pools, resting: FxHashSet::default(), ripens, reopens };
        for (node, machine) in self.fleet.machines(store) {
            let Some(pool) = self.catalog.place_of(&machine.pool) else { continue };
            let (entry, totals) = (store.node(node.id), &mut roll.pools[pool]);
            let is_going = entry.is_to_be_removed || self.fleet.marked.contains(&node);
            let tenants = self.tenants.of(node.id, store);
            (totals.nodes, totals.disrupted) =
                (totals.nodes + 1, totals.disrupted + u32::from(is_going || !entry.is_ready()));
            (totals.price, totals.upheaval) =
                (totals.price.saturating_add(machine.price.unwrap_or(0)), totals.upheaval + tenants.upheaval);
            let settles_at = machine.settles_at(node.id, totals.spec.consolidate_after, store);
            for moment in
                [settles_at, machine.nominated_until].into_iter().filter(|moment| !is_going && *moment > store.now())
            {
                roll.ripens = roll.ripens.min(moment);
            }
            roll.resting.extend((store.now() < settles_at && settles_at < Time::NEVER).then_some(node.id));
            if !is_going && machine.nominated_until <= store.now() && !store.node_spec(node.id).is_kept_from_disruption
            {
                candidates.push(Candidate {
                    node,
                    pool,
                    price: machine.price,
                    is_spot: store.offering(node.id).capacity_type == CapacityType::Spot,
                    tenants: tenants.clone(),
                    has_settled: settles_at <= store.now(),
                    drifted_since: machine.drifted_since,
                    has_grace: machine.lifespan.grace.is_some(),
                });
            }
        }
        // The bits of floats that are not negative are in their order.
        let worth = |own: &Candidate| own.price.unwrap_or(0) as f64 / own.tenants.upheaval;
        candidates.sort_by_cached_key(|own| Reverse(worth(own).to_bits()));
        (roll, candidates)
    }
}
