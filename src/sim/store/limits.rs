//! The scenario's `limits`, and the guards against a loop that takes no time.

use super::{Store, WorkloadId, Writer};
use crate::model::Error;
use crate::scheduler::ids::PodId;

/// The observer hears of progress after this many units of work.
const WORK_BETWEEN_REPORTS: u64 = 8_192;
/// An instant may take this much work, and `WORK_A_POD` more for each pod, before it is taken for an endless loop.
const WORK_AN_INSTANT: u64 = 1_000_000;
const WORK_A_POD: u64 = 200;
/// It may hold fewer failures in a row, with no success between them.
const FAILURES_AN_INSTANT: u64 = 100_000;
const FAILURES_A_POD: u64 = 4;

/// What can happen to a workload's pods again and again at one instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    CreationRetried,
    CreationAbandoned,
    Restarted,
    Succeeded,
}

impl Turn {
    /// What happens, and the settings that would make it take time.
    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Turn::CreationRetried => {
                ("fail to get an instance, and try again", "`elastic.creationTime` or `elastic.retryDelay`")
            }
            Turn::CreationAbandoned => ("fail to get an instance, and are replaced", "`elastic.creationTime`"),
            Turn::Restarted => ("fail, and are restarted", "their `lifetime` under `jobs`"),
            Turn::Succeeded => ("finish, and more are made", "their `lifetime`"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Work {
    done: u64,
    before_instant: u64,
    /// Both are of this instant.
    failures_in_a_row: u64,
    last_turn: Option<(Turn, Option<WorkloadId>)>,
}

impl Work {
    pub fn begin_instant(&mut self) {
        *self = Work { done: self.done, before_instant: self.done, ..Work::default() };
    }

    pub fn note_success(&mut self) {
        self.failures_in_a_row = 0;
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
    pub(super) fn note_turn(&mut self, pod: PodId, turn: Turn) {
        self.work.last_turn = Some((turn, self.owner(pod)));
        self.work.failures_in_a_row = if turn == Turn::Succeeded { 0 } else { self.work.failures_in_a_row + 1 };
    }

    fn is_in_timeless_loop(&self) -> bool {
        let (work, pods, nodes) = (&self.work, self.pods.peak() as u64, self.cluster().nodes.len() as u64);
        work.failures_in_a_row > FAILURES_AN_INSTANT + FAILURES_A_POD * pods
            || work.done - work.before_instant > WORK_AN_INSTANT + WORK_A_POD * (pods + nodes)
    }

    fn timeless_loop(&self) -> Error {
        let (what, settings) = match self.work.last_turn {
            Some((turn, workload)) => {
                let whose = workload.map_or(String::new(), |id| format!(" of {}", self.workloads[id]));
                (format!("pods{whose} {}", turn.describe().0), turn.describe().1)
            }
            None => ("pods are made and removed".into(), "`kubelet.startupTime` or `scheduler.cycleTime`"),
        };
        Error::new(format!(
            "the run is past the limit on events in one instant, at {}: {what}, in a loop that takes no time. Give \
             {settings} a value above 0s",
            self.now
        ))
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
        if self.is_in_timeless_loop() {
            return Err(self.timeless_loop());
        }
        self.observer.progress(self.store.now, self.store.pods_submitted)
    }
}
