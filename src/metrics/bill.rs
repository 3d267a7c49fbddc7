//! What the nodes cost, by group and capacity type.

use std::collections::BTreeMap;

use crate::model::{CapacityType, Name, Time, micros};
use crate::sim::MachineRecord;

const MICROS_PER_HOUR: f64 = 3_600e6;

#[derive(Debug, Clone, PartialEq)]
pub struct BillItem {
    /// `None` for the nodes that are in no node group or NodePool.
    pub group: Option<Name>,
    pub capacity_type: CapacityType,
    pub launched: u64,
    pub removed: u64,
    pub at_end: u64,
    pub node_hours: f64,
    /// `None` if one of its nodes has no price.
    pub cost: Option<f64>,
}

/// A sum of rates over time, some of which last to an end that is not known yet.
#[derive(Debug, Clone, Copy, Default)]
struct Accrual {
    open_rate: u128,
    /// Each rate times the microseconds up to its start, and up to its end.
    before_start: u128,
    before_end: u128,
}

impl Accrual {
    fn add(&mut self, rate: u64, machine: &MachineRecord<'_>, warm_up: Time) {
        let until = |time: Time| u128::from(rate) * u128::from(time.max(warm_up).0);
        self.before_start = self.before_start.saturating_add(until(machine.ready));
        match machine.removed {
            Some((at, _)) => self.before_end = self.before_end.saturating_add(until(at)),
            None => self.open_rate += u128::from(rate),
        }
    }

    fn hours(&self, end: Time) -> f64 {
        let sum = self.open_rate.saturating_mul(end.0.into()).saturating_add(self.before_end);
        sum.saturating_sub(self.before_start) as f64 / MICROS_PER_HOUR
    }
}

#[derive(Debug, Clone, Default)]
struct Account {
    launched: u64,
    removed: u64,
    nodes: Accrual,
    cost: Accrual,
    has_unpriced_node: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Bill(BTreeMap<(Option<Name>, CapacityType), Account>);

impl Bill {
    pub fn add(&mut self, machine: &MachineRecord<'_>, warm_up: Time) {
        let account = self.0.entry((machine.group.cloned(), CapacityType::of(&machine.node.labels))).or_default();
        account.launched += u64::from(machine.ordered.is_some() && machine.ready >= warm_up);
        account.removed += u64::from(machine.removed.is_some_and(|(at, _)| at >= warm_up));
        account.has_unpriced_node |= machine.node.hourly_cost.is_none();
        account.nodes.add(1, machine, warm_up);
        account.cost.add(machine.node.hourly_cost.map_or(0, micros), machine, warm_up);
    }

    pub fn items(&self, end: Time) -> Vec<BillItem> {
        let item = |((group, capacity_type), own): (&(Option<Name>, CapacityType), &Account)| BillItem {
            group: group.clone(),
            capacity_type: *capacity_type,
            launched: own.launched,
            removed: own.removed,
            at_end: own.nodes.open_rate as u64,
            node_hours: own.nodes.hours(end),
            cost: (!own.has_unpriced_node).then(|| own.cost.hours(end) / 1e6),
        };
        self.0.iter().map(item).collect()
    }
}
