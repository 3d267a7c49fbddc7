//! Follows each resource through time: how much of it is requested, and how much lies free while pods wait for it.

use serde::{Deserialize, Serialize};

use crate::model::{CPU, MEMORY, Name, PODS, Time};
use crate::sim::{ResourceSums, Usage, ZoneCapacity};

/// Shares of what the ordinary nodes have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceFigures {
    pub mean_use: f64,
    pub peak_use: f64,
    pub final_use: f64,
    pub mean_stranded: f64,
    pub final_stranded: f64,
}

impl ResourceFigures {
    /// `None` if no node had any.
    pub fn find(all: &[(Name, ResourceFigures)], name: &str) -> Option<ResourceFigures> {
        all.iter().find(|(own, _)| &**own == name).map(|(_, figures)| *figures)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Level {
    allocatable: u64,
    requested: u64,
    /// A pod that asks for it fits nowhere.
    is_wanted: bool,
}

impl Level {
    fn add(&mut self, allocatable: i64, requested: i64) {
        self.allocatable = self.allocatable.saturating_add(allocatable.max(0) as u64);
        self.requested = self.requested.saturating_add(requested.max(0) as u64);
    }

    fn of(sums: &ResourceSums, is_wanted: bool) -> Level {
        let mut level = Level { is_wanted, ..Level::default() };
        level.add(sums.allocatable, sums.requested);
        level
    }

    /// Allocatable, requested and stranded, each times the span.
    fn over(self, span: Time) -> [u128; 3] {
        let stranded = if self.is_wanted { self.allocatable.saturating_sub(self.requested) } else { 0 };
        [self.allocatable, self.requested, stranded].map(|amount| u128::from(amount) * u128::from(span.0))
    }
}

#[derive(Debug, Clone, Default)]
struct Tracker {
    since: Time,
    present: Level,
    /// Of `Level::over`, up to `since`. Whole numbers, so that sums over time are exact.
    integral: [u128; 3],
    fullest: Level,
}

impl Tracker {
    #[inline]
    fn update(&mut self, now: Time, level: Level) {
        if level == self.present {
            return;
        }
        (self.integral, self.since, self.present) = (self.sums_until(now), now, level);
        let cross = |a: Level, b: Level| u128::from(a.requested) * u128::from(b.allocatable);
        if self.fullest.allocatable == 0 || cross(level, self.fullest) > cross(self.fullest, level) {
            self.fullest = level;
        }
    }

    #[inline]
    fn sums_until(&self, end: Time) -> [u128; 3] {
        let more = self.present.over(end - self.since);
        [0, 1, 2].map(|at| self.integral[at] + more[at])
    }

    /// `None` if no node had any.
    fn figures(&self, end: Time) -> Option<ResourceFigures> {
        let shares = |[has, requested, stranded]: [u128; 3]| {
            (has > 0).then(|| [requested, stranded].map(|part| part as f64 / has as f64))
        };
        let at_end = shares(self.present.over(Time(1)));
        // The means over no time are those of its one instant.
        let [mean_use, mean_stranded] = shares(self.sums_until(end)).or(at_end)?;
        let ([final_use, final_stranded], [peak_use, _]) =
            (at_end.unwrap_or_default(), shares(self.fullest.over(Time(1))).unwrap_or_default());
        Some(ResourceFigures { mean_use, peak_use, final_use, mean_stranded, final_stranded })
    }
}

#[derive(Debug, Clone, Default)]
pub struct ResourceTrackers {
    /// Cpu, memory and pod slots.
    common: [Tracker; 3],
    others: Vec<(Name, Tracker)>,
}

impl ResourceTrackers {
    pub fn update(&mut self, now: Time, zones: &[ZoneCapacity], usage: &Usage) {
        let is_wanted = usage.has_unschedulable;
        let [mut cpu, mut memory] = [Level { is_wanted, ..Level::default() }; 2];
        for zone in zones {
            cpu.add(zone.allocatable.millicores, zone.requested.millicores);
            memory.add(zone.allocatable.bytes, zone.requested.bytes);
        }
        let levels = [cpu, memory, Level::of(&usage.pod_slots, is_wanted)];
        self.common.iter_mut().zip(levels).for_each(|(tracker, level)| tracker.update(now, level));
        for (index, (name, sums)) in usage.others.iter().enumerate() {
            if index == self.others.len() {
                self.others.push((name.clone(), Tracker::default()));
            }
            self.others[index].1.update(now, Level::of(sums, is_wanted && sums.waiting_pods > 0));
        }
    }

    pub fn restart(&mut self, at: Time) {
        for tracker in self.common.iter_mut().chain(self.others.iter_mut().map(|(_, tracker)| tracker)) {
            *tracker = Tracker { since: at, integral: [0; 3], fullest: tracker.present, present: tracker.present };
        }
    }

    /// Of those that any node had. The others follow cpu, memory and pods by name.
    pub fn figures(&self, end: Time) -> Vec<(Name, ResourceFigures)> {
        let mut others: Vec<_> = self.others.iter().map(|(name, tracker)| (name.clone(), tracker)).collect();
        others.sort_by(|a, b| a.0.cmp(&b.0));
        let all = [CPU, MEMORY, PODS].map(Name::from).into_iter().zip(&self.common).chain(others);
        all.filter_map(|(name, tracker)| Some((name, tracker.figures(end)?))).collect()
    }
}
