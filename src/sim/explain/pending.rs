//! All the Pending pods, in groups that wait for the same reasons.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::blockers::{Case, Hold, survey};
use super::fleet::Fleet;
use super::search::{Place, Search};
use super::{Advice, Deaf, Moment, advise, launches, moment, next_pod};
use crate::model::{Error, Name, Notice, Scenario, Time};
use crate::scheduler::ids::PodId;
use crate::scheduler::{Probe, Rule};
use crate::sim::store::{Api, PodState, Store, WhatIf};

#[derive(Debug, Clone)]
pub struct Backlog {
    pub at: Option<Time>,
    pub nodes: usize,
    /// Those that fit nowhere come first, and of each sort the largest.
    pub groups: Vec<Group>,
    /// Pods that are not even Pending: whose, and why admission refuses them.
    pub refused: Vec<(String, Name)>,
    /// In a snapshot: the workloads whose controllers would make more pods.
    pub unmade: Vec<String>,
    pub notices: Vec<Notice>,
}

#[derive(Debug, Clone)]
pub struct Group {
    /// The one that was tried, then the others, oldest first.
    pub pods: Vec<String>,
    /// Their workloads, sorted.
    pub owners: Vec<String>,
    pub state: GroupState,
}

#[derive(Debug, Clone)]
pub enum GroupState {
    /// With the scheduler's message, unless only admission is against it.
    Blocked {
        message: Option<String>,
        advice: Advice,
    },
    /// It is blocked or fits, but is beyond those that advice was asked for.
    Unadvised(Gist),
    Fits {
        place: Place,
        was_refused: bool,
    },
    /// It is not the scheduler that it waits for.
    Elsewhere {
        reason: String,
    },
}

/// What like pods have in common, beside what they ask for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Gist {
    pub is_blocked: bool,
    pub holds: Vec<Hold>,
    /// Each with the count of nodes that it refuses.
    pub rules: Vec<(Rule, usize)>,
}

type Grouped<K> = IndexMap<K, Vec<PodId>, FxBuildHasher>;

/// Only the first `advised` groups that are blocked get advice, and as many that fit get a place.
pub fn explain_pending(scenario: &Scenario, at: Option<Time>, advised: usize) -> Result<Backlog, Error> {
    let observer = &mut Deaf;
    let Moment { mut store, actors, refusals } = moment(scenario, at, observer)?;
    let mut writer = store.writer(observer);
    let api = &mut writer.client();
    let mut pods: Vec<PodId> = api.pod_ids().filter(|&id| api.pod(id).is_active() && !api.pod(id).has_run()).collect();
    pods.sort_by_key(|&id| api.pod(id).uid());
    let (mut waiting, mut elsewhere) = (Vec::new(), Grouped::default());
    for id in pods {
        if api.pod(id).state == PodState::Waiting && !api.is_placed_by_provider(api.pod(id).probe(id)) {
            waiting.push(id);
        } else {
            elsewhere.entry(reason_elsewhere(id, at, api)).or_default().push(id);
        }
    }
    let (fleet, (refused, unmade)) = (Fleet::of(api), unborn(at.is_none(), api));
    let (firsts, mut groups): (Vec<PodId>, Vec<Group>) = api.what_if(|what_if| {
        let mut alike = group(&waiting, &refusals, what_if);
        alike.sort_by_key(|(gist, pods)| Reverse((gist.is_blocked, pods.len())));
        let blocked = alike.partition_point(|(gist, _)| gist.is_blocked);
        let judge = |(index, (gist, pods)): (usize, (Gist, Vec<PodId>))| {
            let rank = if gist.is_blocked { index } else { index - blocked };
            if rank >= advised {
                return (pods[0], named(&pods, GroupState::Unadvised(gist), what_if));
            }
            let case = Case::of(pods[0], refusals.get(&pods[0]), what_if);
            let probes: Vec<Probe> = pods.iter().map(|&id| what_if.pod(id).probe(id)).collect();
            let state = state_of(&Search { case: &case, group: &probes, fleet: &fleet }, what_if);
            (pods[0], named(&pods, state, what_if))
        };
        alike.into_iter().enumerate().map(judge).collect()
    });
    for (pod, group) in firsts.into_iter().zip(&mut groups) {
        if let GroupState::Blocked { advice, .. } = &mut group.state {
            advice.launches = launches(api.pod(pod).probe(pod), &actors, api);
        }
    }
    elsewhere.sort_by_cached_key(|_, pods| Reverse(pods.len()));
    groups.extend(elsewhere.into_iter().map(|(reason, pods)| named(&pods, GroupState::Elsewhere { reason }, api)));
    Ok(Backlog { at, nodes: api.cluster().nodes.len(), groups, refused, unmade, notices: api.notices() })
}

fn reason_elsewhere(id: PodId, at: Option<Time>, api: &mut Api<'_>) -> String {
    match api.pod(id).state {
        PodState::Waiting if at.is_none() => "the elastic provider places it, and has not run".into(),
        _ => api.reason_for_pending(id).unwrap_or_default(),
    }
}

/// Pods are alike if they ask for the same, and the same rules refuse them on as many nodes. Their labels and
/// volumes may differ, as a StatefulSet's do.
fn group(pods: &[PodId], refusals: &FxHashMap<PodId, Name>, what_if: &mut WhatIf<'_>) -> Vec<(Gist, Vec<PodId>)> {
    let (mut known, mut groups) = (FxHashMap::default(), Grouped::default());
    for &id in pods {
        let case = Case::of(id, refusals.get(&id), what_if);
        let Probe { class, shape, pinned, nominated, .. } = case.probe;
        let index = *known.entry((class, shape, pinned, nominated, case.refusal.clone())).or_insert_with(|| {
            let found = survey(&case, what_if);
            let is_blocked = !found.holds.is_empty() || what_if.first_fit(case.probe).is_none();
            let rules: Vec<_> = found.obstacles.into_iter().map(|it| (it.rule, it.nodes.len())).collect();
            let pod = what_if.rules(class);
            let asks = (pod.namespace.clone(), pod.priority, pod.may_preempt, shape, nominated, case.is_tied);
            let entry = groups.entry((Gist { is_blocked, holds: found.holds, rules }, asks));
            let index = entry.index();
            entry.or_default();
            index
        });
        groups[index].push(id);
    }
    groups.into_iter().map(|(key, pods)| (key.0, pods)).collect()
}

fn state_of(search: &Search<'_>, what_if: &mut WhatIf<'_>) -> GroupState {
    let probe = search.case.probe;
    if let Some(place) = search.present_place(what_if).filter(|_| search.case.refusal.is_none()) {
        let extras = what_if.pod(probe.pod).extras.as_ref();
        return GroupState::Fits { place, was_refused: extras.is_some_and(|it| it.reported_unschedulable.is_some()) };
    }
    GroupState::Blocked { message: what_if.attempt(probe).message(), advice: advise(search, false, what_if) }
}

fn named(pods: &[PodId], state: GroupState, store: &Store) -> Group {
    let owners: BTreeSet<_> = pods.iter().filter_map(|&id| store.owner(id)).collect();
    let mut owners: Vec<String> = owners.into_iter().map(|id| store.workload(id).to_string()).collect();
    owners.sort();
    Group { pods: pods.iter().map(|&id| store.full_name(id)).collect(), owners, state }
}

/// The pods that admission refuses, and the workloads whose pods are missing only since no controller has run.
fn unborn(is_snapshot: bool, api: &mut Api<'_>) -> (Vec<(String, Name)>, Vec<String>) {
    let mut refused: Vec<_> = api.lost_to_admission().map(|(whose, why)| (whose.clone(), why.clone())).collect();
    let mut unmade = Vec::new();
    for id in api.workloads().map(|(id, _)| id).collect::<Vec<_>>() {
        let entry = api.workload(id);
        let Some(spec) = entry.spec.clone().filter(|spec| !spec.is_being_deleted) else { continue };
        let (name, mut refusal) = (entry.to_string(), entry.refusal.clone());
        if is_snapshot {
            refusal = entry.reported_refusal.clone();
            let active = api.active_pods(&entry.revisions);
            // How many pods a Job or a DaemonSet lacks is for its controller to say.
            let lacks_pods = spec.id.kind.has_scale() && active < entry.replicas;
            if lacks_pods {
                refusal = next_pod(id, &spec, api).refusal.or(refusal);
            }
            unmade.extend((refusal.is_none() && (lacks_pods || api.pods_submitted() == 0)).then(|| name.clone()));
        }
        refused.extend(refusal.map(|reason| (format!("pods of {name}"), reason)));
    }
    (refused, unmade)
}
