//! Follows the cluster's nodes and elastic instances through time: how many, and at what cost.

use crate::model::{Elastic, ElasticPrices, Size, Time};
use crate::sim::ZoneCapacity;

const MICROS: f64 = Time::MICROS_PER_SECOND as f64;
const GIB: f64 = (1u64 << 30) as f64;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CapacityFigures {
    pub peak_nodes: u64,
    pub mean_nodes: f64,
    pub node_hours: f64,
    pub mean_nodes_in_use: f64,
    pub peak_nodes_in_use: u64,
    pub final_nodes_in_use: u64,
    pub peak_instances: u64,
    pub instance_seconds: f64,
    pub vcpu_seconds: f64,
    pub gib_seconds: f64,
    /// `None` if something ran that has no price: a part of the bill must not pass for the whole.
    pub node_cost: Option<f64>,
    pub elastic_cost: Option<f64>,
}

/// Whole numbers, so that sums over time are exact.
#[derive(Debug, Clone, Copy, Default)]
struct Amounts<T> {
    nodes: T,
    nodes_in_use: T,
    hourly_cost_micros: T,
    instances: T,
    /// Cpu, then memory.
    instance_size: [T; 2],
}

impl Amounts<u64> {
    fn of(zone: &ZoneCapacity) -> Self {
        let pair = |size: Size| [size.millicores, size.bytes].map(|amount| amount.max(0) as u64);
        Amounts {
            nodes: zone.nodes.into(),
            hourly_cost_micros: zone.hourly_cost_micros,
            instances: zone.instances.into(),
            nodes_in_use: 0,
            instance_size: pair(zone.instance_size),
        }
    }

    fn over(&self, span: Time, mut sum: Amounts<u128>) -> Amounts<u128> {
        sum.add(self, |sum, amount| sum + u128::from(amount) * u128::from(span.0));
        sum
    }
}

impl<T: Copy> Amounts<T> {
    #[inline]
    fn add(&mut self, other: &Amounts<u64>, plus: impl Fn(T, u64) -> T) {
        self.nodes = plus(self.nodes, other.nodes);
        self.nodes_in_use = plus(self.nodes_in_use, other.nodes_in_use);
        self.hourly_cost_micros = plus(self.hourly_cost_micros, other.hourly_cost_micros);
        self.instances = plus(self.instances, other.instances);
        for at in 0..2 {
            self.instance_size[at] = plus(self.instance_size[at], other.instance_size[at]);
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct CapacityTracker {
    since: Time,
    present: Amounts<u64>,
    /// Each amount times the microseconds for which it held, up to `since`.
    integral: Amounts<u128>,
    /// The same two for the spot part of `instance_size`. Most runs have none, and are spared the sums.
    spot: Size,
    spot_integral: [u128; 2],
    had_unpriced_node: bool,
    peak_nodes: u64,
    peak_instances: u64,
    peak_nodes_in_use: u64,
}

impl CapacityTracker {
    pub fn update(&mut self, now: Time, zones: &[ZoneCapacity], nodes_in_use: u32) {
        self.integral = self.present.over(now - self.since, self.integral);
        if self.spot != Size::default() {
            self.spot_integral = self.spot_until(now);
        }
        (self.since, self.present, self.spot) = (now, Amounts::default(), Size::default());
        for zone in zones {
            self.spot = self.spot.plus(zone.spot_size);
            self.present.add(&Amounts::of(zone), u64::saturating_add);
            self.had_unpriced_node |= zone.unpriced_nodes > 0;
        }
        self.present.nodes_in_use = nodes_in_use.into();
        self.note_peaks();
    }

    fn note_peaks(&mut self) {
        self.peak_nodes = self.peak_nodes.max(self.present.nodes);
        self.peak_nodes_in_use = self.peak_nodes_in_use.max(self.present.nodes_in_use);
        self.peak_instances = self.peak_instances.max(self.present.instances);
    }

    pub fn restart(&mut self, at: Time) {
        let CapacityTracker { present, spot, had_unpriced_node, .. } = *self;
        *self = CapacityTracker { since: at, present, spot, had_unpriced_node, ..CapacityTracker::default() };
        self.note_peaks();
    }

    fn spot_until(&self, end: Time) -> [u128; 2] {
        let amounts = [self.spot.millicores, self.spot.bytes].map(|amount| amount.max(0) as u128);
        [0, 1].map(|at| self.spot_integral[at] + amounts[at] * u128::from((end - self.since).0))
    }

    pub fn figures(&self, from: Time, end: Time, elastic: Option<&Elastic>) -> CapacityFigures {
        let sum = self.present.over(end - self.since, self.integral);
        // The means of a run that takes no time are those of its one instant.
        let (weighted, span) = if end == from { (self.present.over(Time(1), sum), 1) } else { (sum, (end - from).0) };
        let in_seconds = |[cpu, memory]: [u128; 2]| (cpu as f64 / (1000.0 * MICROS), memory as f64 / (GIB * MICROS));
        let (vcpu_seconds, gib_seconds) = in_seconds(sum.instance_size);
        let cost = |amounts, prices: ElasticPrices| {
            let (vcpu_seconds, gib_seconds) = in_seconds(amounts);
            vcpu_seconds * prices.vcpu_second + gib_seconds * prices.gib_second
        };
        let spot = self.spot_until(end);
        let regular = [0, 1].map(|at| sum.instance_size[at].saturating_sub(spot[at]));
        let bill = elastic.and_then(|elastic| {
            Some(cost(regular, elastic.prices?) + cost(spot, elastic.spot_prices.or(elastic.prices)?))
        });
        CapacityFigures {
            peak_nodes: self.peak_nodes,
            mean_nodes: weighted.nodes as f64 / span as f64,
            node_hours: sum.nodes as f64 / (3600.0 * MICROS),
            mean_nodes_in_use: weighted.nodes_in_use as f64 / span as f64,
            peak_nodes_in_use: self.peak_nodes_in_use,
            final_nodes_in_use: self.present.nodes_in_use,
            peak_instances: self.peak_instances,
            instance_seconds: sum.instances as f64 / MICROS,
            vcpu_seconds,
            gib_seconds,
            node_cost: (!self.had_unpriced_node).then(|| sum.hourly_cost_micros as f64 / (3600.0 * MICROS * 1e6)),
            elastic_cost: bill.or((self.peak_instances == 0).then_some(0.0)),
        }
    }
}
