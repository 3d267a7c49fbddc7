//! At the end of a run: the rollouts and drains that cannot finish, what blocks each, and pods that nothing replaced.

use super::controllers::{Revision, WorkloadEntry};
use super::pod::{State, WorkloadId};
use super::world::World;
use crate::model::Controller;
use crate::scheduler::ids::PodId;

fn pods_are(count: usize, which: &str) -> String {
    format!("{count} {which}{}", if count == 1 { "pod is" } else { "pods are" })
}

impl World<'_> {
    /// `verdict` says how sure that is: "can never finish", or less.
    pub fn stuck_things(&mut self, verdict: &str) -> Vec<String> {
        let mut found: Vec<String> =
            self.workloads.indices().filter_map(|id| self.stuck_workload(id, verdict)).collect();
        for drain in &self.drains {
            let left: Vec<PodId> =
                drain.pods.iter().filter(|&&entry| self.awaits_eviction(entry)).map(|(pod, _)| *pod).collect();
            if let Some((pod, veto)) = left.iter().find_map(|&pod| Some((pod, self.veto(pod)?))) {
                found.push(format!(
                    "The drain of {} {verdict}: {} left. For {}, {}.",
                    drain.subject,
                    pods_are(left.len(), ""),
                    self.full_name(pod),
                    self.describe_veto(veto)
                ));
            }
        }
        found
    }

    /// A real cluster would have replaced such pods, so the figures are too low.
    pub fn warn_of_unreplaced_pods(&mut self) {
        let absent_owners = self.workloads.iter().filter(|entry| entry.kind.is_none() && entry.stream.is_none());
        let has_lost_pods = |entry: &&WorkloadEntry| {
            let left: usize = entry.revisions.iter().map(|&revision| self.revisions[revision].pods.len()).sum();
            left < entry.replicas as usize
        };
        let owners: Vec<&WorkloadEntry> = absent_owners.filter(has_lost_pods).collect();
        if let [first, others @ ..] = &owners[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.warn(format!(
                "pods were removed and never replaced, because their owners are not in the input: {first}{more}"
            ));
        }
    }

    fn stuck_workload(&mut self, id: WorkloadId, verdict: &str) -> Option<String> {
        let spec = self.workloads[id].spec.clone()?;
        let current = self.find_current_revision(id, &spec)?;
        let (entry, new) = (&self.workloads[id], &self.revisions[current]);
        let old =
            entry.revisions.iter().filter(|&&revision| revision != current).map(|&revision| &self.revisions[revision]);
        let (old_pods, old_terminating) =
            old.fold((0, 0), |sum, old| (sum.0 + old.pods.len(), sum.1 + old.terminating));
        let first_unavailable = |revision: &Revision| {
            let unavailable = revision.pods.iter().copied().filter(|&pod| !self.pods[pod].available);
            unavailable.min_by_key(|&pod| self.pods[pod].turn)
        };
        let mut blocker = first_unavailable(new)
            .or_else(|| entry.revisions.iter().find_map(|&revision| first_unavailable(&self.revisions[revision])));
        let progress =
            format!("{} available, and {} left", pods_are(new.available as usize, "new "), pods_are(old_pods, "old "));
        let is_update = entry.revisions.len() > 1;
        let what = match &spec.controller {
            Controller::Deployment { paused: true, .. } => return None,
            Controller::Deployment { rolling: None, .. } if old_terminating > 0 => "rollout",
            Controller::Deployment { .. } | Controller::DaemonSet { rolling: Some(_) } if old_pods > 0 => "rollout",
            Controller::Deployment { .. } if is_update && blocker.is_some() => "rollout",
            Controller::StatefulSet(set) => {
                let wanted = self.wanted_ordinals(id, set);
                let state = &mut self.workloads[id].stateful;
                blocker = state.first_unavailable();
                let partition = set.partition.map(|partition| partition.saturating_add(wanted.start));
                match partition.and_then(|partition| state.last_outdated(partition)) {
                    Some(_) => "rollout",
                    None => state
                        .first_vacancy(&wanted)
                        .and(Some("start"))
                        .or(blocker.filter(|&pod| !self.pods[pod].is_active()).and(Some("recovery")))?,
                }
            }
            _ => return None,
        };
        let cause = match blocker {
            Some(pod) => self.describe_blocker(pod),
            None if old_terminating > 0 => "Old pods cannot terminate on nodes that are down.".to_string(),
            None => "Too few of its old pods are available to take another away.".to_string(),
        };
        let progress = if what == "rollout" { format!(": {progress}") } else { String::new() };
        Some(format!("The {what} of {} {verdict}{progress}. {cause}", self.workloads[id]))
    }

    fn describe_blocker(&mut self, pod: PodId) -> String {
        let name = self.full_name(pod);
        match self.reason_for_pending(pod) {
            Some(reason) => format!("It waits for {name}, which is Pending: {}.", reason.trim_end_matches('.')),
            None if self.pods[pod].state == State::Running => format!("It waits for {name}, which is not ready."),
            None => format!("It waits for {name}, which cannot terminate on a node that is down."),
        }
    }
}
