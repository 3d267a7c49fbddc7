//! Which indexes of an Indexed Job still need a pod, and how long a failure holds the next one up.
//!
//! Follows Kubernetes' `pkg/controller/job/indexed_job_utils.go` and `success_policy.go`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::model::{FailureAction, Indexes, Indexing, Job, Time};

const FIRST_BACKOFF: Time = Time::from_seconds(10);
const LONGEST_BACKOFF: Time = Time::from_seconds(600);

#[derive(Debug, Clone, Copy, Default)]
pub struct Backoff {
    span: Time,
    pub until: Time,
}

impl Backoff {
    pub fn extend(&mut self, now: Time) {
        self.span = self.span.times(2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        self.until = now + self.span;
    }
}

#[derive(Debug, Clone)]
pub struct IndexState {
    rules: Indexing,
    completions: u32,
    /// Those that a dump shows as completed, and as failed.
    settled: [Indexes; 2],
    /// Every index below this has had a pod. Of the others, those in `ahead` have.
    untried: u32,
    ahead: BTreeSet<u32>,
    /// They have had a pod, and need another.
    vacated: BTreeSet<u32>,
    /// With the failures that count against the index's limit.
    retries: FxHashMap<u32, (u32, Backoff)>,
    failed: u32,
    /// For each rule of the success policy.
    successes: Vec<u32>,
}

impl IndexState {
    pub fn of(job: &Job) -> Option<IndexState> {
        let (rules, status) = (job.indexing.clone()?, &job.status);
        Some(IndexState {
            completions: job.completions?,
            settled: [status.completed_indexes.clone(), status.failed_indexes.clone()],
            untried: 0,
            ahead: BTreeSet::new(),
            vacated: BTreeSet::new(),
            retries: FxHashMap::default(),
            failed: status.failed_indexes.count(),
            successes: rules
                .success_rules
                .iter()
                .map(|(_, listed)| listed.count_shared(&status.completed_indexes))
                .collect(),
            rules,
        })
    }

    /// An Indexed Job may be resized while it runs.
    pub fn resize(&mut self, completions: Option<u32>) {
        self.completions = completions.unwrap_or(self.completions);
    }

    fn is_open(&self, index: u32) -> bool {
        index < self.completions && self.settled.iter().all(|settled| settled.run_with(index).is_none())
    }

    fn first_untried(&self, mut index: u32) -> u32 {
        loop {
            match self.settled.iter().find_map(|settled| settled.run_with(index)) {
                Some(run) => index = run.end,
                None if self.ahead.contains(&index) => index += 1,
                None => return index,
            }
        }
    }

    /// From `from` on. With the end of its back-off, if each index has its own.
    pub fn first_pending(&mut self, from: u32) -> Option<(u32, Option<Time>)> {
        self.untried = self.first_untried(self.untried);
        self.ahead = self.ahead.split_off(&self.untried);
        let vacated = self.vacated.range(from..).next().copied().unwrap_or(u32::MAX);
        let index =
            Some(vacated.min(self.first_untried(self.untried.max(from)))).filter(|&index| index < self.completions)?;
        let until = || self.retries.get(&index).map_or(Time::ZERO, |(_, backoff)| backoff.until);
        Some((index, self.rules.backoff_limit.map(|_| until())))
    }

    pub fn take(&mut self, index: u32) {
        self.vacated.remove(&index);
        if index >= self.untried && self.is_open(index) {
            self.ahead.insert(index);
        }
    }

    pub fn release(&mut self, index: u32) {
        self.vacated.extend(self.is_open(index).then_some(index));
    }

    /// Says whether that counts towards the completions.
    pub fn succeed(&mut self, index: u32) -> bool {
        let counts = self.is_open(index);
        self.retries.remove(&index);
        for (successes, (_, listed)) in self.successes.iter_mut().zip(&self.rules.success_rules) {
            *successes += u32::from(counts && listed.run_with(index).is_some());
        }
        counts
    }

    pub fn fail(&mut self, index: u32, action: FailureAction, now: Time) {
        let Some(limit) = self.rules.backoff_limit.filter(|_| self.is_open(index)) else { return self.release(index) };
        let (failures, backoff) = self.retries.entry(index).or_default();
        *failures += u32::from(action != FailureAction::Ignore);
        backoff.extend(now);
        if *failures > limit || action == FailureAction::FailIndex {
            self.retries.remove(&index);
            self.failed = self.failed.saturating_add(1);
        } else {
            self.release(index);
        }
    }

    pub fn meets_success_policy(&self) -> bool {
        self.successes.iter().zip(&self.rules.success_rules).any(|(successes, (needed, _))| successes >= needed)
    }

    /// Why the Job has failed, if it has.
    pub fn failure(&self, succeeded: u32) -> Option<String> {
        let failed = self.failed;
        match self.rules.max_failed {
            Some(most) if failed > most => {
                Some(format!("{failed} of its indexes failed, and its maxFailedIndexes is {most}"))
            }
            _ => (failed > 0 && failed.saturating_add(succeeded) >= self.completions)
                .then(|| format!("{failed} of its indexes failed")),
        }
    }
}
