//! Deployment: moves replicas from its old ReplicaSets to the current one, and shares a change of scale among them.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::model::{Error, RollingUpdate, Workload};
use crate::sim::lifecycle::ROLLOUT;
use crate::sim::pod::{RevisionId, WorkloadId};
use crate::sim::timers::{Step, Timer};
use crate::sim::world::World;

/// What the ReplicaSets were last sized for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sizing {
    replicas: Option<u32>,
    /// With the surge.
    most_pods: i64,
}

#[derive(Debug, Clone, Copy)]
struct Limits {
    replicas: i64,
    most_pods: i64,
    fewest_available: i64,
}

impl Limits {
    fn new(replicas: u32, rolling: Option<RollingUpdate>) -> Limits {
        let (surge, unavailable) = rolling.map_or((0, 0), |rolling| {
            match (rolling.max_surge.rounded_up(replicas), rolling.max_unavailable.rounded_down(replicas)) {
                // With neither, nothing could ever move.
                (0, 0) => (0, 1),
                both => both,
            }
        });
        let most_pods = if replicas == 0 { 0 } else { i64::from(replicas) + i64::from(surge) };
        Limits { replicas: replicas.into(), most_pods, fewest_available: replicas.saturating_sub(unavailable).into() }
    }
}

/// Real pods never turn ready at one instant, so the real controller answers them one by one, and ranks the old pods
/// afresh each time. It falls behind on a large Deployment and takes several at once: this number is an assumption.
const MOST_STEPS: i64 = 32;

type Sets = SmallVec<[RevisionId; 4]>;

impl World<'_> {
    pub(super) fn sync_deployment(
        &mut self,
        id: WorkloadId,
        spec: &Workload,
        rolling: Option<RollingUpdate>,
        paused: bool,
    ) -> Result<(), Error> {
        let entry = &mut self.workloads[id];
        let limits = Limits::new(entry.replicas, rolling);
        let before = std::mem::replace(
            &mut entry.sizing,
            Sizing { replicas: Some(entry.replicas), most_pods: limits.most_pods },
        );
        let is_rescaled = before.replicas.is_some_and(|replicas| replicas != entry.replicas);
        // Each ReplicaSet first makes up for the pods that it has lost.
        for set in self.sets_in_use(id) {
            self.resize(set, self.asked(set), "scale-down")?;
        }
        if paused || is_rescaled && !self.sets_in_use(id).is_empty() {
            self.rescale(id, spec, limits, rolling.map(|_| before.most_pods))?;
        }
        if paused {
            return Ok(());
        }
        let current = self.current_revision(id, spec);
        match rolling {
            Some(_) => while !self.workloads[id].is_resting && self.roll(id, current, limits)? {},
            None => self.recreate(id, current, limits)?,
        }
        Ok(())
    }

    /// Once the scheduler has had its turn.
    pub fn resume_rollouts(&mut self) {
        for (pod, generation) in std::mem::take(&mut self.controllers.lingering) {
            self.timers.set(self.now, Timer::Pod { pod, generation, step: Step::Gone });
        }
        for id in std::mem::take(&mut self.controllers.resting_rollouts) {
            self.workloads[id].is_resting = false;
            self.resync(id);
        }
    }

    /// Oldest first.
    fn sets_in_use(&self, id: WorkloadId) -> Sets {
        let in_use = |set: &RevisionId| self.revisions[*set].replicas > 0 || !self.revisions[*set].pods.is_empty();
        self.workloads[id].revisions.iter().copied().filter(in_use).collect()
    }

    fn asked(&self, set: RevisionId) -> i64 {
        self.revisions[set].replicas.into()
    }

    fn available(&self, set: RevisionId) -> i64 {
        self.revisions[set].available.into()
    }

    fn resize(&mut self, set: RevisionId, replicas: i64, cause: &'static str) -> Result<(), Error> {
        let replicas = replicas.clamp(0, u32::MAX.into()) as u32;
        self.revisions[set].replicas = replicas;
        self.match_count(&[set], set, replicas, cause)
    }

    /// `most_before` is the most pods that the old scale allowed, or `None` for the Recreate strategy.
    fn rescale(
        &mut self,
        id: WorkloadId,
        spec: &Workload,
        limits: Limits,
        most_before: Option<i64>,
    ) -> Result<(), Error> {
        let (mut sets, current) = (self.sets_in_use(id), self.find_current_revision(id, spec));
        if sets.len() <= 1 {
            let only = sets.first().copied().or(current).or(self.workloads[id].revisions.last().copied());
            return only.map_or(Ok(()), |set| self.resize(set, limits.replicas, "scale-down"));
        }
        if current.is_some_and(|set| self.asked(set) == limits.replicas && self.available(set) == limits.replicas) {
            return sets
                .into_iter()
                .filter(|&set| Some(set) != current)
                .try_for_each(|set| self.resize(set, 0, ROLLOUT));
        }
        let Some(most_before) = most_before.filter(|&most| most > 0) else { return Ok(()) };
        let change = limits.most_pods - sets.iter().map(|&set| self.asked(set)).sum::<i64>();
        // The largest first. Of equals, the newest grows first and the oldest shrinks first.
        if change > 0 {
            sets.reverse();
        }
        sets.sort_by_key(|&set| Reverse(self.asked(set)));
        let mut left = change;
        let share = |&set: &RevisionId| {
            let proportional = (self.asked(set) as f64 * limits.most_pods as f64 / most_before as f64 + 0.5) as i64;
            let share = match left {
                0 => 0,
                _ if change > 0 => (proportional - self.asked(set)).min(left),
                _ => (proportional - self.asked(set)).max(left),
            };
            left -= share;
            self.asked(set) + share
        };
        let mut sizes: SmallVec<[i64; 4]> = sets.iter().map(share).collect();
        sizes[0] += left;
        sets.into_iter().zip(sizes).try_for_each(|(set, size)| self.resize(set, size, "scale-down"))
    }

    /// One step of a rolling update. Says whether it changed anything.
    fn roll(&mut self, id: WorkloadId, current: RevisionId, limits: Limits) -> Result<bool, Error> {
        self.count_work()?;
        let sets = self.sets_in_use(id);
        let total: i64 = sets.iter().map(|&set| self.asked(set)).sum();
        let size = (self.asked(current) + (limits.most_pods - total).max(0)).min(limits.replicas);
        if size != self.asked(current) {
            // In a real cluster the surge is bound while the old pods still count for spread.
            if size > self.asked(current) && total > self.asked(current) {
                self.workloads[id].is_resting = true;
                self.controllers.resting_rollouts.push(id);
            }
            return self.resize(current, size, "scale-down").map(|()| true);
        }
        // New pods that are not available use up what may be taken from the old.
        let mut unhealthy_to_go = total - limits.fewest_available - (self.asked(current) - self.available(current));
        if unhealthy_to_go <= 0 {
            return Ok(false);
        }
        let mut healthy_to_go = sets.iter().map(|&set| self.available(set)).sum::<i64>() - limits.fewest_available;
        if self.available(current) > 0 {
            healthy_to_go = healthy_to_go.min(1 + limits.replicas / MOST_STEPS);
        }
        let old: Sets = sets.into_iter().filter(|&set| set != current).collect();
        let mut cuts: SmallVec<[i64; 4]> = SmallVec::new();
        for &set in &old {
            let unhealthy = (self.asked(set) - self.available(set)).clamp(0, unhealthy_to_go);
            let healthy = (self.asked(set) - unhealthy).min(healthy_to_go.max(0));
            (unhealthy_to_go, healthy_to_go) = (unhealthy_to_go - unhealthy, healthy_to_go - healthy);
            cuts.push(unhealthy + healthy);
        }
        for (&set, cut) in old.iter().zip(&cuts) {
            self.resize(set, self.asked(set) - cut, ROLLOUT)?;
        }
        Ok(cuts.iter().any(|&cut| cut > 0))
    }

    /// New pods wait until the old ones are gone.
    fn recreate(&mut self, id: WorkloadId, current: RevisionId, limits: Limits) -> Result<(), Error> {
        let old: Sets = self.workloads[id].revisions.iter().copied().filter(|&set| set != current).collect();
        old.iter().try_for_each(|&set| self.resize(set, 0, ROLLOUT))?;
        if old.iter().all(|&set| self.revisions[set].terminating == 0) {
            self.resize(current, limits.replicas, "scale-down")?;
        }
        Ok(())
    }
}
