//! Deployment: moves replicas from its old ReplicaSets to the current one, and shares a change of scale among them.
//!
//! Follows Kubernetes' `pkg/controller/deployment/rolling.go`, `recreate.go` and `sync.go`.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::replica_set::PodCount;
use crate::model::{Error, ROLLOUT_RACE_CHANCE, RollingUpdate, Workload};
use crate::sim::random::{scatter, stable_hash};
use crate::sim::records::Cause;
use crate::sim::store::{Api, RevisionId, WorkloadChange, WorkloadId};

#[derive(Debug, Clone, Default)]
pub struct DeploymentState {
    pods: PodCount,
    /// What the ReplicaSets were last sized for.
    sized_for: Option<Limits>,
    /// It has made new pods, and takes no old one until the scheduler has had its turn.
    pub is_resting: bool,
    /// The next old pods are picked before the newest are seen as bound.
    is_racing: bool,
    races_drawn: u64,
    /// The current revision, once all its replicas have been available. A pod that it loses later is no rollout's fault.
    pub rolled_out: Option<RevisionId>,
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

impl DeploymentState {
    pub fn sync(
        &mut self,
        id: WorkloadId,
        spec: &Workload,
        rolling: Option<RollingUpdate>,
        paused: bool,
        api: &mut Api<'_>,
    ) -> Result<(), Error> {
        let limits = Limits::new(api.workload(id).replicas, rolling);
        let mut turn = Reconcile { state: self, id, limits, api };
        turn.catch_up();
        let before = turn.state.sized_for.replace(limits);
        // Each ReplicaSet first makes up for the pods that it has lost.
        for set in turn.sets_in_use() {
            turn.resize(set, turn.asked(set), Cause::ScaleDown)?;
        }
        if spec.is_being_deleted {
            return Ok(());
        }
        let is_rescaled = before.is_some_and(|before| before.replicas != limits.replicas);
        if paused || is_rescaled && !turn.sets_in_use().is_empty() {
            turn.rescale(spec, rolling.and(before).map(|before| before.most_pods))?;
        }
        if paused {
            return Ok(());
        }
        let current = turn.api.current_revision(id, spec);
        match rolling {
            Some(_) => while !turn.state.is_resting && turn.roll(current)? {},
            None => turn.recreate(current)?,
        }
        let is_complete = turn.state.rolled_out == Some(current) || turn.available(current) >= limits.replicas;
        self.rolled_out = is_complete.then_some(current);
        Ok(())
    }
}

/// One turn of one Deployment.
struct Reconcile<'a, 'b> {
    state: &'a mut DeploymentState,
    id: WorkloadId,
    limits: Limits,
    api: &'a mut Api<'b>,
}

impl Reconcile<'_, '_> {
    fn catch_up(&mut self) {
        while let Some(change) = self.api.next_change(self.id) {
            self.state.pods.observe(&change);
            if let WorkloadChange::Deleted = change {
                self.state.sized_for = None;
            }
        }
        self.api.watch_pods(self.id, self.state.pods.ranks_pods());
    }

    /// Oldest first.
    fn sets_in_use(&self) -> Sets {
        let in_use =
            |set: &RevisionId| self.api.revision(*set).replicas > 0 || !self.api.revision(*set).pods.is_empty();
        self.api.workload(self.id).revisions.iter().copied().filter(in_use).collect()
    }

    fn asked(&self, set: RevisionId) -> i64 {
        self.api.revision(set).replicas.into()
    }

    fn available(&self, set: RevisionId) -> i64 {
        self.api.revision(set).available.into()
    }

    fn resize(&mut self, set: RevisionId, replicas: i64, cause: Cause) -> Result<(), Error> {
        let replicas = replicas.clamp(0, u32::MAX.into()) as u32;
        self.api.scale_revision(set, replicas);
        self.state.pods.overlooks_new_pods = cause == Cause::Rollout && self.state.is_racing;
        self.state.pods.reach(replicas, set, cause, self.api)?;
        self.catch_up();
        Ok(())
    }

    /// `most_before` is the most pods that the old scale allowed, or `None` for the Recreate strategy.
    fn rescale(&mut self, spec: &Workload, most_before: Option<i64>) -> Result<(), Error> {
        let limits = self.limits;
        let (mut sets, current) = (self.sets_in_use(), self.api.find_current_revision(self.id, spec));
        if sets.len() <= 1 {
            let only = sets.first().copied().or(current).or(self.api.workload(self.id).revisions.last().copied());
            return only.map_or(Ok(()), |set| self.resize(set, limits.replicas, Cause::ScaleDown));
        }
        if current.is_some_and(|set| self.asked(set) == limits.replicas && self.available(set) == limits.replicas) {
            return sets
                .into_iter()
                .filter(|&set| Some(set) != current)
                .try_for_each(|set| self.resize(set, 0, Cause::Rollout));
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
        sets.into_iter().zip(sizes).try_for_each(|(set, size)| self.resize(set, size, Cause::ScaleDown))
    }

    /// One step of a rolling update. Says whether it changed anything.
    fn roll(&mut self, current: RevisionId) -> Result<bool, Error> {
        self.api.count_work()?;
        let (sets, limits) = (self.sets_in_use(), self.limits);
        let total: i64 = sets.iter().map(|&set| self.asked(set)).sum();
        let size = (self.asked(current) + (limits.most_pods - total).max(0)).min(limits.replicas);
        if size != self.asked(current) {
            // In a real cluster the surge is bound while the old pods still count for spread.
            if size > self.asked(current) && total > self.asked(current) {
                self.state.is_resting = true;
                // Only a first deletion that need not wait for the new pods is sent together with them.
                let may_cut = sets.iter().map(|&set| self.available(set)).sum::<i64>() > limits.fewest_available;
                self.state.is_racing = may_cut && self.available(current) == 0 && self.draw_race();
            }
            return self.resize(current, size, Cause::ScaleDown).map(|()| true);
        }
        // New pods that are not available use up what may be taken from the old.
        let mut unhealthy_to_go = total - limits.fewest_available - (self.asked(current) - self.available(current));
        if unhealthy_to_go <= 0 {
            self.state.is_racing = false;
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
            self.resize(set, self.asked(set) - cut, Cause::Rollout)?;
        }
        self.state.is_racing = false;
        Ok(cuts.iter().any(|&cut| cut > 0))
    }

    /// By the seed and the workload's name, so that no other workload disturbs it.
    fn draw_race(&mut self) -> bool {
        self.state.races_drawn += 1;
        let own = scatter(self.api.scenario().seed) ^ stable_hash(&self.api.workload(self.id).to_string());
        (scatter(own.wrapping_add(self.state.races_drawn)) as f64) < ROLLOUT_RACE_CHANCE * u64::MAX as f64
    }

    /// New pods wait until the old ones are gone.
    fn recreate(&mut self, current: RevisionId) -> Result<(), Error> {
        let old: Sets = self.api.workload(self.id).revisions.iter().copied().filter(|&set| set != current).collect();
        old.iter().try_for_each(|&set| self.resize(set, 0, Cause::Rollout))?;
        if old.iter().all(|&set| self.api.revision(set).terminating == 0) {
            self.resize(current, self.limits.replicas, Cause::ScaleDown)?;
        }
        Ok(())
    }
}
