//! Why pods are Pending and what would let them fit: on the input as it is, or after running it to some moment.
//!
//! This file is about one pod, and `pending` about all. `blockers` names what is in a pod's way, `steps` thinks of a
//! `change` for each, and `search` tries them.

mod blockers;
mod change;
mod fleet;
mod pending;
mod search;
mod steps;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::blockers::{Blocker, Hold};
use self::blockers::{Case, blockers, survey};
pub use self::change::{Change, PREFERRED_WEIGHT, SpreadChange};
use self::fleet::Fleet;
pub use self::fleet::{Standing, marks_a_lost_node};
pub use self::pending::{Backlog, Gist, Group, GroupState, explain_pending};
use self::search::Search;
pub use self::search::{Fix, Place};
use super::actor::Actor;
use super::actors::PROVISIONERS;
use super::engine::Engine;
use super::records::*;
use super::store::{Api, Mode, Pod, PodState, Store, WhatIf, WorkloadId};
use crate::model::text::nearest_hint;
use crate::model::{Controller, Device, Error, Name, Notice, Object, Resources, Scenario, Time, Workload, WorkloadRef};
use crate::scheduler::ids::PodId;
use crate::scheduler::{Preemption, Probe, Verdict};

#[derive(Debug, Clone)]
pub enum Subject {
    Pod {
        namespace: Name,
        name: Name,
    },
    /// Its next pod.
    Workload(WorkloadRef),
}

#[derive(Debug, Clone)]
pub struct Explanation {
    /// Opens a sentence.
    pub subject: String,
    pub at: Option<Time>,
    pub verdict: Verdict,
    pub has_fixed_ties: bool,
    /// For the pods that the verdict mentions.
    pub pod_names: FxHashMap<PodId, String>,
    pub advice: Advice,
    /// What else the reader should know, in sentences.
    pub remarks: Vec<String>,
    pub notices: Vec<Notice>,
}

/// What is in a pod's way, and what would help.
#[derive(Debug, Clone)]
pub struct Advice {
    pub requests: Resources,
    pub devices: Arc<[Device]>,
    pub holds: Vec<Hold>,
    pub blockers: Vec<Blocker>,
    /// The only node that the pod may take, and so the only one that `blockers` is about.
    pub own_node: Option<Name>,
    /// `None` if it needs none.
    pub fixes: Option<Vec<Fix>>,
    /// The node and the sorted victims, if the pod fits nowhere and preemption would make room.
    pub preemption: Option<(Name, Vec<String>)>,
    /// The node on which it waits for its victims to go.
    pub nominated: Option<Name>,
    /// From each autoscaler: whether it would launch a node, and why not.
    pub launches: Vec<String>,
}

/// `explain` wants no records.
pub(super) struct Deaf;

impl Observer for Deaf {
    fn workload(&mut self, _: WorkloadIndex, _: &WorkloadInfo) {}
    fn pod(&mut self, _: &PodRecord<'_>) {}
    fn workload_state(&mut self, _: Time, _: WorkloadIndex, _: &WorkloadState<'_>) {}
    fn capacity(&mut self, _: Time, _: &[ZoneCapacity], _: &Usage) {}
    fn wants_events(&self) -> bool {
        false
    }
    fn event(&mut self, _: &EventRecord<'_>) {}
    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}

/// The cluster at the moment in question.
struct Moment {
    store: Store,
    /// Among them, those that launch nodes.
    actors: Vec<Box<dyn Actor>>,
    /// The Pods of a snapshot that admission would refuse.
    refusals: FxHashMap<PodId, Name>,
}

fn moment(scenario: &Scenario, at: Option<Time>, observer: &mut Deaf) -> Result<Moment, Error> {
    if at.is_some() {
        let (store, actors) =
            Engine::new(&Scenario { until: at, ..scenario.clone() }, observer)?.into_final_state(observer)?;
        return Ok(Moment { store, actors, refusals: FxHashMap::default() });
    }
    let mut store = Store::new(scenario, Mode::Snapshot);
    store.writer(observer).apply_input()?;
    let actors = PROVISIONERS.iter().filter_map(|start| start(&mut store.writer(observer).client())).collect();
    let refusals = store.screen_written_pods();
    Ok(Moment { store, actors, refusals })
}

/// Empty unless the pod has no node, fits none, and could take any.
fn launches(pod: Probe, actors: &[Box<dyn Actor>], api: &mut Api<'_>) -> Vec<String> {
    let needs_node = api.what_if(|what_if| what_if.wants_any_node(pod) && what_if.first_fit(pod).is_none());
    actors.iter().filter(|_| needs_node).filter_map(|actor| actor.explain_launch(pod, api)).collect()
}

fn advise(search: &Search<'_>, names_nodes: bool, what_if: &mut WhatIf<'_>) -> Advice {
    let (found, probe) = (survey(search.case, what_if), search.case.probe);
    let mut advice = Advice {
        requests: what_if.cluster().shape(probe.shape).requests.amounts.clone(),
        devices: what_if.scenario().devices.clone(),
        holds: found.holds,
        blockers: blockers(search.case, &found.obstacles, names_nodes, what_if),
        own_node: probe.pinned.map(|node| what_if.node(node).name.clone()),
        fixes: None,
        preemption: None,
        nominated: None,
        launches: Vec::new(),
    };
    let fits = what_if.first_fit(probe).is_some();
    if !fits {
        try_preemption(probe, &mut advice, what_if);
    }
    if !fits || !advice.holds.is_empty() {
        advice.fixes = Some(found.release.map_or(Vec::new(), |release| search.fixes(&release, what_if)));
    }
    advice
}

pub fn explain(scenario: &Scenario, subject: &Subject, at: Option<Time>) -> Result<Explanation, Error> {
    let observer = &mut Deaf;
    let Moment { mut store, actors, refusals } = moment(scenario, at, observer)?;
    let mut writer = store.writer(observer);
    let (mut api, mut remarks) = (writer.client(), Vec::new());
    let (title, pod, case) = match subject {
        Subject::Pod { namespace, name } => {
            let id = api.find_pod(namespace, name).ok_or_else(|| no_such_pod(namespace, name, at, &api))?;
            remarks.extend(remark_on_place(id, &mut api));
            (format!("Pod {namespace}/{name}"), Some(id), Case::of(id, refusals.get(&id), &api))
        }
        Subject::Workload(workload) => {
            let (id, spec) = find_workload(workload, &api)?;
            remarks.extend(remark_on_template(&spec));
            (format!("The next pod of {workload}"), None, next_pod(id, &spec, &mut api))
        }
    };
    let (probe, fleet) = (case.probe, Fleet::of(&mut api));
    remarks.extend(remark_on_route(probe, &mut api));
    let (verdict, mut advice) = api.what_if(|what_if| {
        pod.into_iter().for_each(|pod| what_if.lift(pod));
        let verdict = what_if.attempt(probe).verdict();
        remarks.extend(caveats(&verdict, at, what_if));
        (verdict, advise(&Search { case: &case, group: &[probe], fleet: &fleet }, true, what_if))
    });
    if !case.is_tied && pod.is_none_or(|pod| api.pod(pod).state == PodState::Waiting) {
        advice.launches = launches(probe, &actors, &mut api);
    }
    if at.is_none() && !verdict.feasible.is_empty() && was_refused(scenario, subject) {
        remarks.push(
            "The cluster's own scheduler had found no node for this pod. Either things have changed since, or \
             something holds it that is not modelled or not in the input. \
             `kubectl describe pod` has its message."
                .to_string(),
        );
    }
    let pod_names = verdict.pods().map(|pod| (pod, describe_pod(pod, &store))).collect();
    let has_fixed_ties = scenario.has_fixed_ties;
    Ok(Explanation {
        subject: title,
        at,
        verdict,
        has_fixed_ties,
        pod_names,
        advice,
        remarks,
        notices: store.notices(),
    })
}

/// Whether a dump says that the real scheduler found no node for the pod.
fn was_refused(scenario: &Scenario, subject: &Subject) -> bool {
    let Subject::Pod { namespace, name } = subject else { return false };
    let mut pods = scenario.objects.iter().filter_map(Object::as_pod);
    let pod = pods.find(|pod| pod.name == *name && pod.template.rules.namespace == *namespace);
    pod.and_then(|pod| pod.history.as_ref()).is_some_and(|history| history.unschedulable.is_some())
}

fn remark_on_place(id: PodId, api: &mut Api<'_>) -> Option<String> {
    let place = match *api.pod(id) {
        Pod { holds_room: true, node, .. } => format!("is already on {}", api.node(node).name),
        Pod { state: PodState::NodeMissing, .. } => "names its node".to_string(),
        _ => return None,
    };
    let reason = api.reason_for_pending(id).map(|reason| format!(" ({reason})")).unwrap_or_default();
    Some(format!("This pod {place}{reason}. Below is what the scheduler would do if it had no node."))
}

fn remark_on_route(probe: Probe, api: &mut Api<'_>) -> Option<String> {
    if api.is_placed_by_provider(probe) {
        return Some("In a run the provider picks this pod's zone, whatever the scheduler says below.".to_string());
    }
    let policy = api.cluster().policy_of(probe.class)?;
    Some(format!("Under the ResourcePolicy {}, only the first unit with room counts.", policy.name))
}

/// Where the scheduler's verdict alone would mislead.
fn caveats(verdict: &Verdict, at: Option<Time>, store: &Store) -> Vec<String> {
    let mut caveats = Vec::new();
    let is_down = |name: &&Name| store.find_node(name).is_some_and(|node| !store.node(node).is_up());
    if let Some(name) = verdict.feasible.iter().map(|node| &node.name).find(is_down) {
        caveats.push(format!("It fits nodes that are down, such as {name}. It would not start until they return."));
    }
    if at.is_none() && store.pods_submitted() == 0 {
        caveats.push("No controller has run, so the cluster has no pods. `--at 0s` makes them first.".to_string());
    }
    caveats
}

fn no_such_pod(namespace: &Name, name: &Name, at: Option<Time>, store: &Store) -> Error {
    let wanted = format!("{namespace}/{name}");
    if let Some((_, reason)) = store.lost_to_admission().find(|(whose, _)| **whose == format!("pod {wanted}")) {
        return Error::new(format!("there is no pod {wanted}, since admission refused it: {reason}"));
    }
    let hint =
        nearest_hint(&wanted, store.pod_ids().filter(|&id| store.pod(id).is_active()).map(|id| store.full_name(id)));
    let when = at.map_or("in the input".to_string(), |at| format!("at {at}"));
    Error::new(format!(
        "no pod {wanted} is Pending or Running {when}{hint}. To try a workload's next pod, use --workload"
    ))
}

fn find_workload(workload: &WorkloadRef, store: &Store) -> Result<(WorkloadId, Arc<Workload>), Error> {
    store.find_workload(workload).and_then(|id| Some((id, store.workload(id).spec.clone()?))).ok_or_else(|| {
        let known = store.workloads().filter_map(|(_, entry)| Some(entry.spec.as_ref()?.id.to_string()));
        Error::new(format!("there is no workload {workload}{}", nearest_hint(&workload.to_string(), known)))
    })
}

fn remark_on_template(spec: &Workload) -> Option<String> {
    if let Controller::DaemonSet { .. } = spec.controller {
        return Some("A DaemonSet ties each pod to one node. Below are all that could take one more.".to_string());
    }
    let node = spec.template.rules.node_name.as_ref()?;
    Some(format!("Its pods name the node {node}. Below is what the scheduler would do if they did not."))
}

fn next_pod(id: WorkloadId, spec: &Workload, api: &mut Api<'_>) -> Case {
    let ordinal = match &spec.controller {
        Controller::StatefulSet(set) => first_free_ordinal(id, set.first_ordinal, api),
        _ => None,
    };
    let revision = api.current_revision(id, spec);
    let probe = api.probe_of(revision, ordinal);
    Case {
        probe,
        member: ordinal.map(|ordinal| (id, ordinal)),
        refusal: api.refusal_of(revision, ordinal, probe),
        is_tied: matches!(spec.controller, Controller::DaemonSet { .. }),
    }
}

fn first_free_ordinal(set: WorkloadId, first: u32, store: &Store) -> Option<u32> {
    let taken: FxHashSet<u32> =
        store.pod_ids().filter(|&pod| store.owner(pod) == Some(set)).map(|pod| store.pod(pod).number).collect();
    (first..=u32::MAX).find(|ordinal| !taken.contains(ordinal))
}

fn try_preemption(probe: Probe, advice: &mut Advice, what_if: &mut WhatIf<'_>) {
    match what_if.preemption(probe) {
        Preemption::Impossible => {}
        Preemption::UnderWay => advice.nominated = probe.nominated.map(|node| what_if.node(node).name.clone()),
        Preemption::Evict { node, victims } => {
            let mut names: Vec<String> =
                victims.iter().map(|&id| what_if.full_name(what_if.cluster().residents[id].pod)).collect();
            names.sort();
            advice.preemption = Some((what_if.node(node).name.clone(), names));
        }
    }
}

fn describe_pod(id: PodId, store: &Store) -> String {
    match store.pod(id).instance.attempts {
        attempts @ 2.. if !store.pod(id).has_run() => format!("{} (attempt {attempts})", store.full_name(id)),
        _ => store.full_name(id),
    }
}
