//! Follows one workload through time: its skew, its fewest pods, and how long its scale-ups take.

use std::collections::VecDeque;

use crate::model::Time;
use crate::sim::{WorkloadState, ZoneCount};

const SCALE_UP_PERCENTS: [u64; 3] = [50, 90, 100];

/// The count of running pods from which a zone's skew is measured.
pub fn skew_floor(zones: &[ZoneCount]) -> u32 {
    zones.iter().map(|zone| zone.running).min().unwrap_or(0)
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SpreadFigures {
    pub max_skew: Option<u32>,
    pub final_skew: u32,
    pub mean_skew: Option<f64>,
    pub over_max_skew: Option<Time>,
    pub with_empty_zone: Time,
    pub max_zone_share: Option<f64>,
    pub min_running: u32,
    /// The slowest scale-up to each of `SCALE_UP_PERCENTS`: `None` without one, `NEVER` if one did not get there.
    pub scale_up: [Option<Time>; 3],
}

#[derive(Debug, Clone, Default)]
pub struct SpreadTracker {
    /// What has held since `since`.
    since: Time,
    skew: u32,
    is_over: bool,
    has_empty_zone: bool,
    wanted: u32,
    running: u32,
    share: Option<f64>,

    was_constrained: bool,
    max_skew: u32,
    skew_micros: u128,
    over: Time,
    with_empty_zone: Time,
    /// `None` until all replicas have run at once.
    min_running: Option<u32>,
    most_running: u32,
    zone_share: Option<f64>,
    scale_ups: [ScaleUps; 3],
}

impl SpreadTracker {
    /// Scale-ups that begin before `warm_up` are not timed.
    pub fn new(warm_up: Time) -> SpreadTracker {
        let scale_ups = std::array::from_fn(|_| ScaleUps { warm_up, ..ScaleUps::default() });
        SpreadTracker { scale_ups, ..SpreadTracker::default() }
    }

    pub fn skew(&self) -> u32 {
        self.skew
    }

    pub fn update(&mut self, now: Time, state: &WorkloadState<'_>, allowed_skew: Option<u32>) {
        self.advance(now);
        let (floor, highest) = (skew_floor(state.zones), state.zones.iter().map(|zone| zone.running).max());
        let wanted = state.wanted.unwrap_or(0);
        self.skew = highest.unwrap_or(0) - floor;
        self.max_skew = self.max_skew.max(self.skew);
        self.was_constrained |= allowed_skew.is_some();
        self.is_over = allowed_skew.is_some_and(|allowed| self.skew > allowed);
        self.has_empty_zone = highest.is_some() && floor == 0 && (wanted > 0 || state.running > 0);

        // The first pod to run is always alone in its zone, so the share counts only once the workload is up.
        let share = highest.filter(|&pods| pods > 0).map(|pods| f64::from(pods) / f64::from(state.running.max(pods)));
        if let Some(fewest) = &mut self.min_running {
            *fewest = state.running.min(*fewest);
            self.zone_share = if share > self.zone_share { share } else { self.zone_share };
        } else if wanted > 0 && state.running >= wanted {
            (self.min_running, self.zone_share) = (Some(state.running), share);
        } else if state.running > self.most_running {
            (self.most_running, self.zone_share) = (state.running, share);
        }

        for (scale_ups, percent) in self.scale_ups.iter_mut().zip(SCALE_UP_PERCENTS) {
            if wanted != self.wanted {
                scale_ups.retarget(now, (u64::from(wanted) * percent).div_ceil(100), wanted > self.wanted);
            }
            scale_ups.reach(now, u64::from(state.running));
        }
        (self.wanted, self.running, self.share) = (wanted, state.running, share);
    }

    pub fn restart(&mut self, at: Time) {
        (self.since, self.max_skew, self.skew_micros) = (at, self.skew, 0);
        (self.over, self.with_empty_zone) = (Time::ZERO, Time::ZERO);
        self.min_running = self.min_running.map(|_| self.running);
        (self.most_running, self.zone_share) = (self.running, self.share);
    }

    fn advance(&mut self, now: Time) {
        let span = now - self.since;
        self.skew_micros += u128::from(self.skew) * u128::from(span.0);
        self.over += if self.is_over { span } else { Time::ZERO };
        self.with_empty_zone += if self.has_empty_zone { span } else { Time::ZERO };
        self.since = now;
    }

    pub fn figures(&self, from: Time, end: Time) -> SpreadFigures {
        let (mut all, span) = (self.clone(), (end - from).0);
        all.advance(end);
        SpreadFigures {
            max_skew: Some(all.max_skew),
            final_skew: all.skew,
            mean_skew: Some(if span == 0 { all.skew.into() } else { all.skew_micros as f64 / span as f64 }),
            over_max_skew: all.was_constrained.then_some(all.over),
            with_empty_zone: all.with_empty_zone,
            max_zone_share: all.zone_share,
            min_running: all.min_running.unwrap_or(0),
            scale_up: all.scale_ups.map(|ups| if ups.open.is_empty() { ups.slowest } else { Some(Time::NEVER) }),
        }
    }
}

impl SpreadFigures {
    /// Takes in one workload, so that each figure of a run is that of its worst.
    pub fn include(&mut self, workload: &SpreadFigures) {
        if workload.over_max_skew.is_some() {
            self.max_skew = self.max_skew.max(workload.max_skew);
            self.over_max_skew = self.over_max_skew.max(workload.over_max_skew);
            self.mean_skew = if workload.mean_skew > self.mean_skew { workload.mean_skew } else { self.mean_skew };
        }
        self.scale_up = std::array::from_fn(|at| self.scale_up[at].max(workload.scale_up[at]));
    }
}

#[derive(Debug, Clone, Default)]
struct ScaleUps {
    /// When each unfinished one began, and the running pods that it needs. Both rise.
    open: VecDeque<(Time, u64)>,
    slowest: Option<Time>,
    warm_up: Time,
}

impl ScaleUps {
    /// A scale-down lowers what the unfinished scale-ups need.
    fn retarget(&mut self, now: Time, needed: u64, is_scale_up: bool) {
        let mut began = is_scale_up.then_some(now);
        while let Some(&(start, _)) = self.open.back().filter(|(_, target)| *target >= needed) {
            began = Some(start);
            self.open.pop_back();
        }
        self.open.extend(began.map(|start| (start, needed)));
    }

    fn reach(&mut self, now: Time, running: u64) {
        while let Some(&(start, _)) = self.open.front().filter(|(_, target)| *target <= running) {
            self.slowest = self.slowest.max((start >= self.warm_up).then(|| now - start));
            self.open.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is (seconds, wanted replicas, running in two zones).
    fn after(steps: &[(u64, u32, [u32; 2])], end: u64) -> SpreadFigures {
        let mut tracker = SpreadTracker::default();
        for &(at, wanted, counts) in steps {
            let zones = counts.map(|running| ZoneCount { zone: "z".into(), running, starting: 0 });
            let state = WorkloadState {
                wanted: Some(wanted),
                running: counts.iter().sum(),
                serving: None,
                zones: &zones,
                load: None,
            };
            tracker.update(Time::from_seconds(at), &state, Some(1));
        }
        tracker.figures(Time::ZERO, Time::from_seconds(end))
    }

    fn seconds(count: u64) -> Option<Time> {
        Some(Time::from_seconds(count))
    }

    #[test]
    fn a_start_and_a_dip() {
        let steps = [(0, 10, [0, 0]), (10, 10, [5, 0]), (20, 10, [5, 4]), (30, 10, [5, 5]), (90, 10, [3, 1])];
        let wanted = SpreadFigures {
            max_skew: Some(5),
            final_skew: 2,
            mean_skew: Some(0.8),
            over_max_skew: seconds(20),
            with_empty_zone: Time::from_seconds(20),
            max_zone_share: Some(0.75),
            min_running: 4,
            scale_up: [seconds(10), seconds(20), seconds(30)],
        };
        assert_eq!(after(&steps, 100), wanted);
    }

    #[test]
    fn a_workload_that_never_comes_up() {
        let figures = after(&[(0, 10, [1, 0]), (5, 10, [4, 1])], 100);
        assert_eq!((figures.min_running, figures.max_zone_share), (0, Some(0.8)));
        assert_eq!(figures.scale_up, [seconds(5), Some(Time::NEVER), Some(Time::NEVER)]);
    }

    #[test]
    fn scale_ups_that_overlap_are_timed_each_from_its_own_start() {
        let steps = [(0, 2, [0, 0]), (10, 8, [0, 0]), (15, 8, [1, 1]), (40, 6, [2, 2]), (50, 6, [3, 3])];
        assert_eq!(after(&steps, 100).scale_up, [seconds(30), seconds(40), seconds(40)]);
    }
}
