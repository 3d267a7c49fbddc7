//! One pod against every node: on the input as it is, or after running it to some moment.

use rustc_hash::{FxHashMap, FxHashSet};

use super::engine::Engine;
use super::records::*;
use super::store::{Api, Mode, Pod, PodState, Store, WhatIf, WorkloadId};
use crate::model::text::nearest_hint;
use crate::model::{Controller, Error, Name, Notice, Object, Scenario, Size, Time, WorkloadRef};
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
    pub requests: Size,
    pub verdict: Verdict,
    /// For the pods that the verdict mentions.
    pub pod_names: FxHashMap<PodId, String>,
    /// The node and the sorted victims, if the pod fits nowhere and preemption would make room.
    pub preemption: Option<(Name, Vec<String>)>,
    /// What else the reader should know, in sentences.
    pub remarks: Vec<String>,
    pub notices: Vec<Notice>,
}

/// `explain` wants no records.
pub(super) struct Deaf;

impl Observer for Deaf {
    fn workload(&mut self, _: WorkloadIndex, _: &WorkloadInfo) {}
    fn pod(&mut self, _: &PodRecord<'_>) {}
    fn workload_state(&mut self, _: Time, _: WorkloadIndex, _: &WorkloadState<'_>) {}
    fn capacity(&mut self, _: Time, _: &[ZoneCapacity]) {}
    fn wants_events(&self) -> bool {
        false
    }
    fn event(&mut self, _: &EventRecord<'_>) {}
    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}

pub fn explain(scenario: &Scenario, subject: &Subject, at: Option<Time>) -> Result<Explanation, Error> {
    let observer = &mut Deaf;
    let mut store = match at {
        Some(_) => Engine::new(&Scenario { until: at, ..scenario.clone() }, observer)?.into_final_store(observer)?,
        None => {
            let mut store = Store::new(scenario, Mode::Snapshot);
            store.writer(observer).apply_input()?;
            store
        }
    };
    let mut writer = store.writer(observer);
    let (mut api, mut remarks) = (writer.client(), Vec::new());
    let (title, pod, probe) = match subject {
        Subject::Pod { namespace, name } => {
            let id = api.find_pod(namespace, name).ok_or_else(|| no_such_pod(namespace, name, at, &api))?;
            remarks.extend(remark_on_place(id, &mut api));
            (format!("Pod {namespace}/{name}"), Some(id), api.pod(id).probe(id))
        }
        Subject::Workload(workload) => {
            (format!("The next pod of {workload}"), None, next_pod(workload, &mut remarks, &mut api)?)
        }
    };
    remarks.extend(remark_on_route(probe, &mut api));
    let (verdict, preemption) = api.what_if(|what_if| {
        pod.into_iter().for_each(|pod| what_if.lift(pod));
        let verdict = what_if.verdict(probe);
        remarks.extend(caveats(&verdict, at, what_if));
        let preemption = verdict.feasible.is_empty().then(|| preemption_for(probe, &mut remarks, what_if)).flatten();
        (verdict, preemption)
    });
    if at.is_none() && !verdict.feasible.is_empty() && was_refused(scenario, subject) {
        remarks.push(
            "The cluster's own scheduler had found no node for this pod. Either things have changed since, or \
             something holds it that is not modelled or not in the input. \
             `kubectl describe pod` has its message."
                .to_string(),
        );
    }
    let requests = store.cluster().shape(probe.shape).size();
    let pod_names = verdict.pods().map(|pod| (pod, describe_pod(pod, &store))).collect();
    Ok(Explanation { subject: title, at, requests, verdict, pod_names, preemption, remarks, notices: store.notices() })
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
    let hint =
        nearest_hint(&wanted, store.pod_ids().filter(|&id| store.pod(id).is_active()).map(|id| store.full_name(id)));
    let when = at.map_or("in the input".to_string(), |at| format!("at {at}"));
    Error::new(format!(
        "no pod {wanted} is Pending or Running {when}{hint}. To try a workload's next pod, use --workload"
    ))
}

fn next_pod(workload: &WorkloadRef, remarks: &mut Vec<String>, api: &mut Api<'_>) -> Result<Probe, Error> {
    let Some((id, spec)) = api.find_workload(workload).and_then(|id| Some((id, api.workload(id).spec.clone()?))) else {
        let known = api.workloads().filter_map(|(_, entry)| Some(entry.spec.as_ref()?.id.to_string()));
        let hint = nearest_hint(&workload.to_string(), known);
        return Err(Error::new(format!("there is no workload {workload}{hint}")));
    };
    if let Controller::DaemonSet { .. } = spec.controller {
        remarks.push("A DaemonSet ties each pod to one node. Below are all that could take one more.".to_string());
    }
    let ordinal = match &spec.controller {
        Controller::StatefulSet(set) => first_free_ordinal(id, set.first_ordinal, api),
        _ => None,
    };
    let revision = api.current_revision(id, &spec);
    Ok(api.probe_of(revision, ordinal))
}

fn first_free_ordinal(set: WorkloadId, first: u32, store: &Store) -> Option<u32> {
    let taken: FxHashSet<u32> =
        store.pod_ids().filter(|&pod| store.owner(pod) == Some(set)).map(|pod| store.pod(pod).number).collect();
    (first..=u32::MAX).find(|ordinal| !taken.contains(ordinal))
}

fn preemption_for(probe: Probe, remarks: &mut Vec<String>, what_if: &mut WhatIf<'_>) -> Option<(Name, Vec<String>)> {
    match what_if.preemption(probe) {
        Preemption::Impossible => None,
        Preemption::UnderWay => {
            let node = &what_if.node(probe.nominated?).name;
            remarks.push(format!("It is nominated to {node}, and waits for its victims to go."));
            None
        }
        Preemption::Evict { node, victims } => {
            let mut names: Vec<String> =
                victims.iter().map(|&id| what_if.full_name(what_if.cluster().residents[id].pod)).collect();
            names.sort();
            Some((what_if.node(node).name.clone(), names))
        }
    }
}

fn describe_pod(id: PodId, store: &Store) -> String {
    match store.pod(id).instance.attempts {
        attempts @ 2.. if !store.pod(id).has_run() => format!("{} (attempt {attempts})", store.full_name(id)),
        _ => store.full_name(id),
    }
}
