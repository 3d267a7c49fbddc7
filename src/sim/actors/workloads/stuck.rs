//! At the end of a run: a rollout or an ordered start that cannot finish, and what blocks it.

use super::State;
use super::stateful_set::wanted_ordinals;
use crate::model::Controller;
use crate::model::text::pods_are;
use crate::scheduler::ids::PodId;
use crate::sim::actor::Stuck;
use crate::sim::records::Blocker;
use crate::sim::store::{Api, PodState, RevisionId, WorkloadId};

#[derive(Debug, Clone, Copy)]
enum Unfinished {
    Rollout,
    /// A StatefulSet has not made all its pods.
    Start,
    /// A StatefulSet cannot replace a pod until that is gone.
    Recovery,
}

pub fn describe(id: WorkloadId, state: Option<&State>, verdict: &str, api: &mut Api<'_>) -> Option<Stuck> {
    state.and_then(|state| describe_unfinished(id, state, verdict, api)).or_else(|| {
        let entry = Some(api.workload(id)).filter(|entry| entry.is_reconciled())?;
        let text = format!("The scale-up of {entry} {verdict}. Its pods are refused: {}.", entry.refusal.as_ref()?);
        Some(Stuck { text, workload: Some(id.index()), blockers: Vec::new() })
    })
}

fn describe_unfinished(id: WorkloadId, state: &State, verdict: &str, api: &mut Api<'_>) -> Option<Stuck> {
    let entry = api.workload(id);
    let spec = entry.spec.as_ref().filter(|spec| !spec.is_being_deleted)?;
    let current = api.find_current_revision(id, spec)?;
    let old: Vec<RevisionId> = entry.revisions.iter().copied().filter(|&revision| revision != current).collect();
    let (old_pods, old_are_terminating) =
        (api.active_pods(&old), old.iter().any(|&old| api.revision(old).terminating > 0));
    let first_unavailable = |&revision: &RevisionId| {
        let unavailable = api.revision(revision).pods.iter().copied().filter(|&pod| !api.pod(pod).available);
        unavailable.min_by_key(|&pod| api.pod(pod).order)
    };
    let has_unavailable = |id: &&RevisionId| api.revision(**id).pods.len() > api.revision(**id).available as usize;
    let mut blocker = [current].iter().chain(&old).filter(has_unavailable).find_map(first_unavailable);
    let unfinished = match (&spec.controller, state) {
        (Controller::Deployment { paused: true, .. }, _) => return None,
        (Controller::Deployment { rolling: None, .. }, _) if old_are_terminating => Unfinished::Rollout,
        (Controller::Deployment { .. } | Controller::DaemonSet { rolling: Some(_) }, _) if old_pods > 0 => {
            Unfinished::Rollout
        }
        (_, State::Deployment(state)) if state.rolled_out == Some(current) => return None,
        (Controller::Deployment { .. }, _) if !old.is_empty() && blocker.is_some() => Unfinished::Rollout,
        (Controller::StatefulSet(set), State::StatefulSet(state)) => {
            blocker = state.first_unavailable();
            match blocker {
                _ if state.next_to_update(set).is_some() => Unfinished::Rollout,
                _ if state.lacks_pods(wanted_ordinals(id, set, api)) => Unfinished::Start,
                Some(pod) if !api.pod(pod).is_active() => Unfinished::Recovery,
                _ => return None,
            }
        }
        _ => return None,
    };
    let what = match unfinished {
        Unfinished::Rollout => {
            let (new, old) = (pods_are(api.revision(current).available, "new "), pods_are(old_pods, "old "));
            format!("The rollout of {entry} {verdict}: {new} available, and {old} left")
        }
        Unfinished::Start => format!("The start of {entry} {verdict}"),
        Unfinished::Recovery => format!("The recovery of {entry} {verdict}"),
    };
    let cause = match blocker {
        _ if entry.refusal.is_some() => format!("Its pods are refused: {}.", entry.refusal.as_deref()?),
        Some(pod) => describe_blocker(pod, api),
        None if old_are_terminating => "Old pods cannot terminate on nodes that are down.".to_string(),
        None => "Too few of its old pods are available to take another away.".to_string(),
    };
    let blockers = Vec::from_iter(matches!(unfinished, Unfinished::Rollout).then_some(Blocker::Rollout(id.index())));
    Some(Stuck { text: format!("{what}. {cause}"), workload: Some(id.index()), blockers })
}

fn describe_blocker(pod: PodId, api: &mut Api<'_>) -> String {
    let name = api.full_name(pod);
    match api.reason_for_pending(pod) {
        Some(reason) if api.pod(pod).has_run() => format!("It waits for {name}, which is not ready: {reason}."),
        Some(reason) => format!("It waits for {name}, which is Pending: {}.", reason.trim_end_matches('.')),
        None if api.pod(pod).state == PodState::Running => format!("It waits for {name}, which is not ready."),
        None => format!("It waits for {name}, which cannot terminate on a node that is down."),
    }
}
