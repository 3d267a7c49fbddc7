//! What the report draws, in memory that does not grow with the length of the run.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;

use super::pods::wait_by_cause;
use crate::model::{Name, Time};
use crate::sim::{PodRecord, WorkloadIndex, ZoneCapacity, ZoneCount};

const FINE_STEPS: usize = 1024;
const COARSE_STEPS: usize = 128;
/// Workloads after these are drawn more coarsely.
const FINE_WORKLOADS: usize = 16;

fn most_steps(workload: WorkloadIndex) -> usize {
    if workload < FINE_WORKLOADS { FINE_STEPS } else { COARSE_STEPS }
}

type Step = (Time, u32);

/// A count over time, as the lowest, highest and last value in each slice of time. Slices start one microsecond wide,
/// and widen whenever there are too many steps.
#[derive(Debug, Clone, Default)]
pub struct Series {
    /// Of the present slice. Most changes end here, and touch no other memory.
    open: Option<[Step; 3]>,
    /// A slice is two to the power of this wide, so that a wider one is made of whole narrower ones.
    width_bits: u32,
    closed: Vec<Step>,
}

impl Series {
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step> {
        self.closed.iter().copied().chain(self.open.into_iter().flat_map(in_order))
    }

    fn last(&self) -> Option<u32> {
        self.open.map(|[.., (_, value)]| value)
    }

    #[inline]
    fn set(&mut self, now: Time, value: u32, most_steps: usize) {
        match &mut self.open {
            Some([.., last]) if last.1 == value => {}
            Some([lowest, highest, last]) if last.0.0 >> self.width_bits == now.0 >> self.width_bits => {
                // A value counts as an extreme only once its instant is over.
                if last.0 < now {
                    *lowest = if last.1 < lowest.1 || lowest.0 == last.0 { *last } else { *lowest };
                    *highest = if last.1 > highest.1 || highest.0 == last.0 { *last } else { *highest };
                }
                *last = (now, value);
            }
            _ => self.next_slice((now, value), most_steps),
        }
    }

    fn next_slice(&mut self, first: Step, most_steps: usize) {
        self.closed.extend(self.open.replace([first; 3]).into_iter().flat_map(in_order));
        if self.closed.len() + 3 > most_steps {
            self.width_bits = (first.0.0 / (most_steps as u64 / 6) + 1).next_power_of_two().trailing_zeros();
            let slices = self.closed.chunk_by(|a, b| a.0.0 >> self.width_bits == b.0.0 >> self.width_bits);
            let picks =
                |all: &[Step]| Some([*all.iter().min_by_key(|s| s.1)?, *all.iter().max_by_key(|s| s.1)?, *all.last()?]);
            self.closed = slices.filter_map(picks).flat_map(in_order).collect();
        }
    }
}

/// By time, with one step for each moment: of several, the last.
fn in_order(mut steps: [Step; 3]) -> impl DoubleEndedIterator<Item = Step> {
    steps.sort_by_key(|&(time, _)| time);
    (0..3).filter(move |&at| at == 2 || steps[at].0 != steps[at + 1].0).map(move |at| steps[at])
}

#[derive(Debug, Clone, Default)]
pub struct WorkloadPlots {
    /// Running pods, by index into `Plots::running`.
    pub running: Vec<(usize, Series)>,
    pub skew: Series,
    /// Empty without a count of replicas.
    pub wanted: Series,
    pub serving: Series,
    /// For each of the workload's present zones, its index in `running`.
    slots: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Plots {
    /// The running pods of all workloads, by zone.
    pub running: Vec<(Name, Series)>,
    pub workloads: Vec<WorkloadPlots>,
    /// Nodes that are up, by zone.
    pub nodes: BTreeMap<Option<Name>, Series>,
    /// Of all nodes, as the bits of an `f32`, which sort as it does. `None` once a node has had no price.
    hourly_cost: Option<Series>,
    /// Microseconds: the whole wait, then its three causes. Most are zero, and those are left out.
    pub waits: [Histogram<u64>; 4],
    /// The pods whose wait is known, those zeros included.
    pub known_waits: u64,
    pub demand_ends: Time,
    zone_indexes: BTreeMap<Name, usize>,
    last_nodes: Vec<u32>,
}

impl Plots {
    pub(super) fn new() -> Option<Plots> {
        let histogram = Histogram::new(2).ok()?;
        Some(Plots {
            running: Vec::new(),
            workloads: Vec::new(),
            nodes: BTreeMap::new(),
            hourly_cost: Some(Series::default()),
            waits: std::array::from_fn(|_| histogram.clone()),
            known_waits: 0,
            demand_ends: Time::ZERO,
            zone_indexes: BTreeMap::new(),
            last_nodes: Vec::new(),
        })
    }

    pub(super) fn pod(&mut self, pod: &PodRecord<'_>) {
        if pod.ran_in_input {
            return;
        }
        self.known_waits += 1;
        let [no_node, gated, starting] = wait_by_cause(pod);
        for (histogram, wait) in self.waits.iter_mut().zip([pod.pending, no_node, gated, starting]) {
            if wait > Time::ZERO && histogram.record(wait.0).is_err() {
                histogram.saturating_record(wait.0);
            }
        }
    }

    pub(super) fn workload(&mut self, now: Time, index: WorkloadIndex, zones: &[ZoneCount], moved: bool, skew: u32) {
        if self.workloads.len() <= index {
            self.workloads.resize_with(index + 1, WorkloadPlots::default);
        }
        if moved {
            self.assign_slots(index, zones);
        }
        let most_steps = most_steps(index);
        let WorkloadPlots { running, slots, skew: skews, .. } = &mut self.workloads[index];
        skews.set(now, skew, most_steps);
        let mut set = |(zone, series): &mut (usize, Series), count: u32| {
            if series.last() != Some(count) {
                let total = &mut self.running[*zone].1;
                let others = total.last().unwrap_or(0).saturating_sub(series.last().unwrap_or(0));
                total.set(now, others.saturating_add(count), FINE_STEPS);
                series.set(now, count, most_steps);
            }
        };
        slots.iter().zip(zones).for_each(|(&slot, zone)| set(&mut running[slot], zone.running));
        if moved {
            (0..running.len()).filter(|slot| !slots.contains(slot)).for_each(|slot| set(&mut running[slot], 0));
        }
    }

    /// Comes after `workload`.
    pub(super) fn replicas(&mut self, now: Time, index: WorkloadIndex, replicas: Option<(u32, u32)>) {
        if let Some((wanted, serving)) = replicas {
            self.workloads[index].wanted.set(now, wanted, most_steps(index));
            self.workloads[index].serving.set(now, serving, most_steps(index));
        }
    }

    fn assign_slots(&mut self, index: WorkloadIndex, zones: &[ZoneCount]) {
        let plots = &mut self.workloads[index];
        plots.slots.clear();
        for ZoneCount { zone, .. } in zones {
            let zone = *self.zone_indexes.entry(zone.clone()).or_insert_with(|| {
                self.running.push((zone.clone(), Series::default()));
                self.running.len() - 1
            });
            let slot = plots.running.iter().position(|(known, _)| *known == zone).unwrap_or_else(|| {
                plots.running.push((zone, Series::default()));
                plots.running.len() - 1
            });
            plots.slots.push(slot);
        }
    }

    pub fn hourly_cost(&self) -> impl DoubleEndedIterator<Item = (Time, f64)> {
        self.hourly_cost.iter().flat_map(Series::steps).map(|(time, bits)| (time, f32::from_bits(bits).into()))
    }

    pub(super) fn capacity(&mut self, now: Time, zones: &[ZoneCapacity]) {
        if self.hourly_cost.is_some() && zones.iter().any(|zone| zone.unpriced_nodes > 0) {
            self.hourly_cost = None;
        } else if let Some(series) = &mut self.hourly_cost {
            let micros = zones.iter().map(|zone| zone.hourly_cost_micros).fold(0, u64::saturating_add);
            series.set(now, (micros as f32 / 1e6).to_bits(), FINE_STEPS);
        }
        let up = zones.iter().map(|zone| zone.nodes.saturating_sub(zone.nodes_down));
        if !up.clone().eq(self.last_nodes.iter().copied()) {
            self.last_nodes = up.collect();
            for (zone, &nodes) in zones.iter().zip(&self.last_nodes) {
                self.nodes.entry(zone.zone.clone()).or_default().set(now, nodes, FINE_STEPS);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_stays_short_and_keeps_its_extremes() {
        let mut series = Series::default();
        for i in 0..100_000 {
            let value = match i {
                777 => 99,
                55_555 => 0,
                _ => 10 + i % 3,
            };
            series.set(Time::from_seconds(i.into()), value, COARSE_STEPS);
        }
        let steps: Vec<Step> = series.steps().collect();
        assert!(steps.len() <= COARSE_STEPS && steps.is_sorted());
        assert!(steps.contains(&(Time::from_seconds(777), 99)) && steps.contains(&(Time::from_seconds(55_555), 0)));
        assert_eq!(steps.last(), Some(&(Time::from_seconds(99_999), 10)));
    }

    #[test]
    fn a_short_series_is_exact_and_has_only_the_end_of_each_instant() {
        let mut series = Series::default();
        for (micros, value) in [(0, 1), (0, 9), (0, 2), (1, 2), (2, 0), (2, 5), (7, 3)] {
            series.set(Time(micros), value, COARSE_STEPS);
        }
        assert_eq!(series.steps().collect::<Vec<_>>(), [(Time(0), 2), (Time(2), 5), (Time(7), 3)]);
    }
}
