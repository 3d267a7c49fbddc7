//! Follows one workload's serving pods against its wanted ones.

use crate::model::Time;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Availability {
    pub down: Time,
    pub min_share: f64,
    pub missing_pod_seconds: f64,
    pub is_down_at_end: bool,
    /// It is down at the end, and nothing that could bring it back is left to happen.
    pub is_down_for_good: bool,
}

impl Availability {
    /// Of a run: the worst of its workloads, but their missing pods add up.
    pub fn with(self, other: Availability) -> Availability {
        Availability {
            down: self.down.max(other.down),
            min_share: self.min_share.min(other.min_share),
            missing_pod_seconds: self.missing_pod_seconds + other.missing_pod_seconds,
            is_down_at_end: self.is_down_at_end || other.is_down_at_end,
            is_down_for_good: self.is_down_for_good || other.is_down_for_good,
        }
    }
}

/// What befell one workload, for telling of it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setbacks {
    /// When it first lost its last serving pod, and how often it did.
    pub first_down: Option<Time>,
    pub times_down: u32,
    /// Wanted and serving where a loss of pods left it lowest. A rise in replicas is no loss.
    pub deepest_fall: Option<(u32, u32)>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct AvailabilityTracker {
    /// What has held since `since`.
    pub wanted: u32,
    pub serving: u32,
    since: Time,

    has_served: bool,
    down: Time,
    /// `None` until all replicas have served at once.
    min_share: Option<f64>,
    missing_pod_micros: u128,
    pub setbacks: Setbacks,
}

impl AvailabilityTracker {
    pub fn update(&mut self, now: Time, wanted: u32, serving: u32) {
        self.advance(now);
        self.note_setback(now, wanted, serving);
        (self.wanted, self.serving) = (wanted, serving);
        if serving > 0 && !std::mem::replace(&mut self.has_served, true) {
            // It was only starting.
            self.down = Time::ZERO;
        }
        match self.min_share {
            Some(lowest) if serving < wanted => self.min_share = Some(lowest.min(self.share())),
            None if wanted > 0 && serving >= wanted => self.min_share = Some(1.0),
            _ => {}
        }
    }

    pub fn restart(&mut self, at: Time) {
        (self.since, self.down, self.missing_pod_micros) = (at, Time::ZERO, 0);
        self.min_share = self.min_share.map(|_| self.share());
        let first_down = (self.has_served && self.is_down()).then_some(at);
        self.setbacks = Setbacks { first_down, times_down: first_down.is_some().into(), deepest_fall: None };
    }

    fn note_setback(&mut self, now: Time, wanted: u32, serving: u32) {
        if self.has_served && !self.is_down() && wanted > 0 && serving == 0 {
            self.setbacks.first_down.get_or_insert(now);
            self.setbacks.times_down = self.setbacks.times_down.saturating_add(1);
        }
        if serving < self.serving.min(wanted) {
            let (of, left) = self.setbacks.deepest_fall.unwrap_or((1, 1));
            if u64::from(serving) * u64::from(of) < u64::from(left) * u64::from(wanted) {
                self.setbacks.deepest_fall = Some((wanted, serving));
            }
        }
    }

    pub fn is_down(&self) -> bool {
        self.wanted > 0 && self.serving == 0
    }

    /// Up to `now`.
    pub fn time_down(&self, now: Time) -> Time {
        self.down + if self.is_down() { now - self.since } else { Time::ZERO }
    }

    fn share(&self) -> f64 {
        if self.serving >= self.wanted { 1.0 } else { f64::from(self.serving) / f64::from(self.wanted) }
    }

    fn advance(&mut self, now: Time) {
        self.down = self.time_down(now);
        self.missing_pod_micros +=
            u128::from(self.wanted.saturating_sub(self.serving)) * u128::from((now - self.since).0);
        self.since = now;
    }

    pub fn figures(mut self, end: Time, is_final: bool) -> Availability {
        self.advance(end);
        Availability {
            down: self.down,
            min_share: self.min_share.unwrap_or(self.share()),
            missing_pod_seconds: self.missing_pod_micros as f64 / Time::MICROS_PER_SECOND as f64,
            is_down_at_end: self.is_down(),
            is_down_for_good: self.is_down() && is_final,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_at_100_seconds() {
        /// Seconds, wanted and serving.
        type Step = (u64, u32, u32);
        let table: [(&[Step], _); 6] = [
            (&[(0, 2, 0), (5, 2, 2)], (0.0, 1.0, 10.0)),
            (&[(0, 2, 0), (5, 2, 2), (60, 2, 0), (70, 2, 1), (80, 2, 3)], (10.0, 0.0, 40.0)),
            (&[(10, 2, 0), (50, 0, 0)], (40.0, 1.0, 80.0)),
            (&[(0, 4, 0), (10, 4, 1), (20, 4, 3)], (0.0, 0.75, 150.0)),
            (&[(0, 2, 2), (50, 8, 2), (60, 8, 8)], (0.0, 0.25, 60.0)),
            (&[(0, 1, 1), (10, 0, 0), (20, 1, 0), (25, 1, 1)], (5.0, 0.0, 5.0)),
        ];
        for (steps, wanted) in table {
            let mut tracker = AvailabilityTracker::default();
            steps.iter().for_each(|&(at, wanted, serving)| tracker.update(Time::from_seconds(at), wanted, serving));
            let figures = tracker.figures(Time::from_seconds(100), true);
            assert_eq!((figures.down.seconds(), figures.min_share, figures.missing_pod_seconds), wanted, "{steps:?}");
        }
    }
}
