//! The scenario's `limits`, and the guard against a loop that takes no time.

use super::{Store, Writer};
use crate::model::Error;

/// The observer hears of progress after this many units of work.
const WORK_BETWEEN_REPORTS: u64 = 8_192;
/// An instant may take this much work, and `WORK_A_POD` more for each pod, before it is taken for an endless loop.
const WORK_AN_INSTANT: u64 = 1_000_000;
const WORK_A_POD: u64 = 200;

#[derive(Debug, Clone, Default)]
pub struct Work {
    done: u64,
    before_instant: u64,
}

impl Work {
    pub fn begin_instant(&mut self) {
        self.before_instant = self.done;
    }
}

impl Store {
    #[inline]
    pub(super) fn allow_another_pod(&self) -> Result<(), Error> {
        let limits = &self.scenario.limits;
        self.keep_within(self.pods_submitted + 1, limits.pods.min(u32::MAX.into()), "pods", "pods")?;
        self.keep_within(self.pods.in_use() as u64 + 1, limits.live_pods, "pods at one time", "livePods")
    }

    pub(super) fn allow_another_node(&self) -> Result<(), Error> {
        self.keep_within(self.cluster().nodes.len() as u64 + 1, self.scenario.limits.nodes, "nodes", "nodes")
    }

    #[inline]
    fn keep_within(&self, count: u64, limit: u64, what: &str, field: &str) -> Result<(), Error> {
        if count <= limit { Ok(()) } else { Err(self.past_limit(limit, what, field)) }
    }

    #[cold]
    fn past_limit(&self, limit: u64, what: &str, field: &str) -> Error {
        Error::new(format!(
            "at {} the run passed the limit of {limit} {what}. End it sooner with `until`, or raise `limits.{field}` in \
             the scenario",
            self.now
        ))
    }
}

impl Writer<'_> {
    /// Every loop that input can keep going calls this once a turn.
    #[inline]
    pub fn count_work(&mut self) -> Result<(), Error> {
        self.work.done += 1;
        if self.work.done.is_multiple_of(WORK_BETWEEN_REPORTS) { self.check_work() } else { Ok(()) }
    }

    #[cold]
    fn check_work(&mut self) -> Result<(), Error> {
        self.scenario.hooks.check_stop()?;
        self.keep_within(self.work.done, self.scenario.limits.events, "simulated events", "events")?;
        let size = (self.pods.peak() + self.cluster().nodes.len()) as u64;
        if self.work.done - self.work.before_instant > WORK_AN_INSTANT + WORK_A_POD * size {
            return Err(Error::new(format!(
                "the run is past the limit on events in one instant, at {}: pods are being made, failed or evicted in a \
                 loop that takes no time. Give `elastic.creationTime`, `elastic.retryDelay`, a `lifetime` or \
                 `scheduler.cycleTime` a value above 0s",
                self.now
            )));
        }
        self.observer.progress(self.store.now, self.store.pods_submitted)
    }
}
