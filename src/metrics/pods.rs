//! Counts pods by phase, and sums up how long they waited and for what.

use super::waits::Waits;
use crate::model::{Phase, Time};
use crate::sim::PodRecord;

/// The parts of a pod's wait: for a node, behind the strict gate, and from bound to Running.
pub fn wait_by_cause(pod: &PodRecord<'_>) -> [Time; 3] {
    [pod.pending - pod.gated - pod.starting, pod.gated, pod.starting]
}

#[derive(Debug, Clone, Default)]
pub struct PodTally {
    counts: PodCounts,
    micros_by_cause: [u128; 3],
    over: Waits,
    /// Of the pods that still wait at the end of the run.
    open: Waits,
    open_by_cause: [bool; 3],
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PodCounts {
    pub submitted: u64,
    pub running: u64,
    pub pending: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub deleted: u64,
    pub never_ran: u64,
}

/// In seconds. All are `None` without a pod, and 0 if no pod has a known wait.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct WaitFigures {
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
    /// The mean, in the parts of `wait_by_cause`.
    pub by_cause: [Option<f64>; 3],
}

impl PodTally {
    /// The wait of a pod from before `warm_up` is left out, unless it never ends.
    pub fn add(&mut self, pod: &PodRecord<'_>, warm_up: Time) {
        let counts = &mut self.counts;
        counts.submitted += 1;
        counts.never_ran += u64::from(pod.running.is_none());
        *match pod.phase {
            Phase::Pending => &mut counts.pending,
            Phase::Running => &mut counts.running,
            Phase::Succeeded => &mut counts.succeeded,
            Phase::Failed => &mut counts.failed,
            Phase::Deleted => &mut counts.deleted,
        } += 1;
        let still_waits = pod.phase == Phase::Pending && pod.running.is_none();
        if pod.ran_in_input || pod.submitted < warm_up && !still_waits {
            return;
        }
        for (sum, part) in self.micros_by_cause.iter_mut().zip(wait_by_cause(pod)) {
            *sum += u128::from(part.0);
        }
        if still_waits {
            self.open.add(pod.pending);
            let bound = pod.scheduled.is_some();
            self.open_by_cause[0] |= !bound && (pod.gated < pod.pending || pod.pending == Time::ZERO);
            self.open_by_cause[1] |= !bound && pod.gated > Time::ZERO;
            self.open_by_cause[2] |= bound;
        } else {
            self.over.add(pod.pending);
        }
    }

    pub fn counts(&self) -> PodCounts {
        self.counts
    }

    pub fn any_still_waits(&self) -> bool {
        self.open.count() > 0
    }

    /// Pods that still wait count with their wait so far.
    pub fn waits(&self) -> WaitFigures {
        self.figures(&self.open)
    }

    /// Pods that still wait count with an infinite wait. `None` if there are none.
    pub fn endless_waits(&self) -> Option<WaitFigures> {
        self.any_still_waits().then(|| {
            let mut figures = WaitFigures { mean: Some(f64::INFINITY), ..self.figures(&self.open.endless()) };
            for (mean, _) in figures.by_cause.iter_mut().zip(self.open_by_cause).filter(|(_, open)| *open) {
                *mean = Some(f64::INFINITY);
            }
            figures
        })
    }

    fn figures(&self, open: &Waits) -> WaitFigures {
        if self.counts.submitted == 0 {
            return WaitFigures::default();
        }
        let pods = (self.over.count() + open.count()).max(1);
        let mean = |micros: u128| Some(micros as f64 / pods as f64 / Time::MICROS_PER_SECOND as f64);
        let seconds = |wait: Time| if wait == Time::NEVER { f64::INFINITY } else { wait.seconds() };
        let [p50, p90, p99, max] =
            self.over.percentiles(open, [50, 90, 99, 100]).map(|wait| Some(wait.map_or(0.0, seconds)));
        let by_cause = self.micros_by_cause.map(mean);
        WaitFigures { mean: mean(self.micros_by_cause.iter().sum()), p50, p90, p99, max, by_cause }
    }
}
