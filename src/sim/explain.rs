//! One pod against every node: on the input as it is, or after running it to some moment.

use rustc_hash::FxHashMap;

use super::pod::{Pod, State};
use super::records::*;
use super::routing::Route;
use super::world::World;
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
    let mut observer = Deaf;
    let mut world = World::new(scenario, &mut observer, at.is_none());
    match at {
        Some(at) => _ = world.run(Some(at))?,
        None => world.set_up()?,
    }
    let (mut remarks, was_refused) = (Vec::new(), was_refused(scenario, subject));
    let (subject, probe) = match subject {
        Subject::Pod { namespace, name } => {
            (format!("Pod {namespace}/{name}"), world.probe_pod(namespace, name, &mut remarks)?)
        }
        Subject::Workload(workload) => {
            (format!("The next pod of {workload}"), world.probe_workload(workload, &mut remarks)?)
        }
    };
    let attempt = world.scheduler.attempt(probe);
    let (requests, verdict) = (attempt.shape().size(), attempt.verdict());
    remarks.extend(world.caveats(probe, &verdict));
    if was_refused && at.is_none() && !verdict.feasible.is_empty() {
        remarks.push(
            "The cluster's own scheduler had found no node for this pod. Either things have changed since, or \
             something holds it that is not modelled or not in the input, such as an unbound claim. \
             `kubectl describe pod` has its message."
                .to_string(),
        );
    }
    let preemption = verdict.feasible.is_empty().then(|| world.preemption_for(probe, &mut remarks)).flatten();
    let pod_names = verdict.pods().map(|pod| (pod, world.describe_pod(pod))).collect();
    Ok(Explanation { subject, at, requests, verdict, pod_names, preemption, remarks, notices: world.take_notices() })
}

/// Whether a dump says that the real scheduler found no node for the pod.
fn was_refused(scenario: &Scenario, subject: &Subject) -> bool {
    let Subject::Pod { namespace, name } = subject else { return false };
    let mut pods = scenario.objects.iter().filter_map(Object::as_pod);
    let pod = pods.find(|pod| pod.name == *name && pod.template.rules.namespace == *namespace);
    pod.and_then(|pod| pod.history.as_ref()).is_some_and(|history| history.unschedulable)
}

impl World<'_> {
    /// Where the scheduler's verdict alone would mislead.
    fn caveats(&mut self, probe: Probe, verdict: &Verdict) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.route(probe.class) == Route::Provider && probe.pinned.is_none() {
            caveats.push("In a run the provider picks this pod's zone, whatever the scheduler says below.".to_string());
        } else if let Some(policy) = self.scheduler.cluster.policy_of(probe.class) {
            caveats.push(format!("Under the ResourcePolicy {}, only the first unit with room counts.", policy.name));
        }
        let is_down = |name: &&Name| self.fleet.find(name).is_some_and(|node| self.fleet.machines[node].outages > 0);
        if let Some(name) = verdict.feasible.iter().map(|node| &node.name).find(is_down) {
            caveats.push(format!("It fits nodes that are down, such as {name}. It would not start until they return."));
        }
        if self.is_snapshot && self.pods_submitted == 0 {
            caveats.push("No controller has run, so the cluster has no pods. `--at 0s` makes them first.".to_string());
        }
        caveats
    }

    fn probe_pod(&mut self, namespace: &Name, name: &Name, remarks: &mut Vec<String>) -> Result<Probe, Error> {
        let Some(id) = self.find_pod(namespace, name) else { return Err(self.no_such_pod(namespace, name)) };
        let Pod { holds_room, node, resident, state, .. } = self.pods[id];
        if holds_room || state == State::NodeMissing {
            let place = if holds_room {
                format!("is already on {}", self.node_name(node))
            } else {
                "names its node".to_string()
            };
            let reason = self.reason_for_pending(id).map(|reason| format!(" ({reason})")).unwrap_or_default();
            remarks.push(format!("This pod {place}{reason}. Below is what the scheduler would do if it had no node."));
        }
        if holds_room {
            self.scheduler.cluster.unbind(resident);
        }
        Ok(self.pods[id].probe(id))
    }

    fn no_such_pod(&self, namespace: &Name, name: &Name) -> Error {
        let wanted = format!("{namespace}/{name}");
        let names = self.pods.ids().filter(|&id| self.pods[id].is_active()).map(|id| self.full_name(id));
        let hint = nearest_hint(&wanted, names);
        let when = if self.is_snapshot { "in the input".to_string() } else { format!("at {}", self.now) };
        Error::new(format!(
            "no pod {wanted} is Pending or Running {when}{hint}. To try a workload's next pod, use --workload"
        ))
    }

    fn probe_workload(&mut self, workload: &WorkloadRef, remarks: &mut Vec<String>) -> Result<Probe, Error> {
        let Some((id, spec)) = self.find_workload(workload).and_then(|id| Some((id, self.workloads[id].spec.clone()?)))
        else {
            let known = self.workloads.iter().filter_map(|entry| Some(entry.spec.as_ref()?.id.to_string()));
            let hint = nearest_hint(&workload.to_string(), known);
            return Err(Error::new(format!("there is no workload {workload}{hint}")));
        };
        let revision = self.current_revision(id, &spec);
        let pod = match &spec.controller {
            Controller::StatefulSet(set) => {
                self.survey_stateful_set(id, &spec, set);
                let ordinal = self.workloads[id].stateful.first_vacancy(&(set.first_ordinal..u32::MAX));
                self.stateful_pod(revision, &spec, set, ordinal.unwrap_or(set.first_ordinal))
            }
            Controller::DaemonSet { .. } => {
                remarks
                    .push("A DaemonSet ties each pod to one node. Below are all that could take one more.".to_string());
                self.next_pod(revision)
            }
            _ => self.next_pod(revision),
        };
        Ok(pod.probe(PodId::from_raw(u32::MAX)))
    }

    fn preemption_for(&mut self, probe: Probe, remarks: &mut Vec<String>) -> Option<(Name, Vec<String>)> {
        if !self.scheduler.is_considered(probe.class) || self.scheduler.is_gated(probe) {
            return None;
        }
        match self.find_victims(probe) {
            Preemption::Impossible => None,
            Preemption::UnderWay => {
                remarks.push(format!(
                    "It is nominated to {}, and waits for its victims to go.",
                    self.node_name(probe.nominated?)
                ));
                None
            }
            Preemption::Evict { node, victims } => {
                let mut names: Vec<String> =
                    victims.iter().map(|&id| self.full_name(self.scheduler.cluster.residents[id].pod)).collect();
                names.sort();
                Some((self.node(node).name.clone(), names))
            }
        }
    }

    fn describe_pod(&self, id: PodId) -> String {
        match self.pods[id].instance.attempts {
            attempts @ 2.. if !self.pods[id].has_run() => format!("{} (attempt {attempts})", self.full_name(id)),
            _ => self.full_name(id),
        }
    }
}
