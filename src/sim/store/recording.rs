//! Puts pods into words and records: their names, why they wait, and the event log.

use std::hint::black_box;

use rustc_hash::FxHashMap;

use super::pod::{Ending, Pod, PodState};
use super::routing::Route;
use super::{Store, Writer};
use crate::model::{Phase, Time};
use crate::scheduler::Probe;
use crate::scheduler::ids::{NodeId, PodId};
use crate::sim::records::{EventRecord, PodRecord};

/// The names of their nodes are fetched together, so that the cache misses overlap.
const PODS_READ_AHEAD: usize = 64;

impl Store {
    /// Without the namespace.
    pub(super) fn write_name(&self, pod: &Pod, into: &mut String) {
        into.clear();
        if let Some(name) = pod.extras.as_ref().and_then(|own| own.name.as_ref().or(own.traced_name.as_ref())) {
            into.push_str(name);
        } else if let Some(revision) = pod.revision {
            into.push_str(&self.revisions[revision].prefix);
            if self.revisions[revision].numbers_its_pods {
                into.push_str(itoa::Buffer::new().format(pod.number));
            }
        }
    }

    pub fn full_name(&self, id: PodId) -> String {
        let mut name = String::new();
        self.write_name(&self.pods[id], &mut name);
        format!("{}/{name}", self.rules(self.pods[id].class).namespace)
    }

    /// Its workload if it has one.
    pub(super) fn subject(&self, id: PodId) -> String {
        self.workload_of(id).map_or_else(|| format!("pod {}", self.full_name(id)), ToString::to_string)
    }

    pub(super) fn reason_for_waiting(&mut self, probe: Probe) -> String {
        let route = if probe.pinned.is_some() { Route::Scheduler } else { self.route(probe.class) };
        let message = if route == Route::Provider { None } else { self.scheduler.attempt(probe).message() };
        let message =
            message.or_else(|| (route != Route::Scheduler).then(|| self.provider_refusal(probe.class).into()));
        let message = message.unwrap_or_else(|| "waiting for its turn at the scheduler".to_string());
        match probe.nominated {
            Some(node) => format!("{message} Nominated to {} by preemption.", self.nodes[node].name),
            None => message,
        }
    }

    /// Why it is Pending, or is Running in name only.
    pub(super) fn reason_for_pending(&mut self, id: PodId) -> Option<String> {
        let pod = &self.pods[id];
        Some(match pod.state {
            PodState::Terminating | PodState::Gone => return None,
            PodState::Running => return pod.fault().map(|fault| fault.reason.to_string()),
            PodState::Waiting => self.reason_for_waiting(pod.probe(id)),
            PodState::NodeMissing => "the node that it names does not exist".to_string(),
            PodState::Assumed => "being bound".to_string(),
            PodState::Stalled => format!("ProviderFailed: {}", pod.instance.last_failure().as_str()),
            _ if pod.state != PodState::Stopped && pod.instance.attempts > 0 => pod.instance.progress_text(),
            _ if !self.nodes[pod.node].is_up() => "its node is in an outage".to_string(),
            PodState::Starting | PodState::Stopped => {
                pod.fault().map_or("starting on its node", |fault| &fault.reason).to_string()
            }
        })
    }
}

impl Writer<'_> {
    /// With no `ending`, the run has ended.
    pub(super) fn record_pod(&mut self, id: PodId, ending: Option<Ending>) {
        let reason = if ending.is_none() { self.reason_for_pending(id) } else { None };
        self.write_record(id, ending, reason.as_deref());
    }

    fn write_record(&mut self, id: PodId, ending: Option<Ending>, reason: Option<&str>) {
        let store = &mut *self.store;
        let mut name = std::mem::take(&mut store.name_buffer);
        let (pod, cluster) = (&store.pods[id], &store.scheduler.cluster);
        store.write_name(pod, &mut name);
        let node = pod.is_bound().then(|| &store.nodes[pod.node]);
        let stop = pod.first_ran.min(store.now);
        let still_gated = if pod.state == PodState::Waiting && ending.is_none() {
            store.queue.subqueues[pod.subqueue].gate.micros(store.now)
        } else {
            0
        };
        let (reason, deleted_by) = match ending {
            Some(Ending::Failed(failure)) => (Some(failure.as_str()), None),
            Some(Ending::Deleted(cause)) => (None, Some(cause)),
            Some(Ending::Succeeded) | None => (reason, None),
        };
        // A node that is down reports nothing, so its pods keep their phase.
        let unfinished = if pod.has_run() { Phase::Running } else { Phase::Pending };
        self.observer.pod(&PodRecord {
            namespace: &cluster.classes.key(pod.class).rules.namespace,
            name: &name,
            id: pod.uid(),
            requests: &cluster.shape(pod.shape).requests.amounts,
            workload: store.owner(id).map(|workload| workload.index()),
            node: node.map(|node| &*node.name),
            zone: node.and_then(|_| store.census.zone_name(pod.zone)),
            phase: ending.map_or(unfinished, Ending::phase),
            submitted: pod.submitted,
            scheduled: pod.is_bound().then_some(pod.scheduled),
            running: pod.has_run().then_some(pod.first_ran),
            ended: ending.map(|_| store.now),
            ran_in_input: pod.ran_in_input,
            pending: stop - pod.submitted,
            gated: Time(pod.gated_micros.wrapping_add(still_gated) as u64),
            starting: stop - pod.scheduled,
            creation_attempts: node.and_then(|node| node.elastic_zone).map(|_| pod.instance.attempts),
            reason,
            deleted_by,
        });
        store.name_buffer = name;
        match ending {
            Some(Ending::Succeeded) => self.log_pod("succeeded", id, None),
            Some(Ending::Failed(failure)) => self.log_pod("failed", id, Some(failure.as_str())),
            Some(Ending::Deleted(cause)) => self.log_pod("deleted", id, Some(cause.as_str())),
            None => {}
        }
    }

    /// In the order of their submission.
    pub fn record_remaining_pods(&mut self) {
        let active = self.pods.ids().filter(|&id| self.pods[id].is_active());
        let mut pods = Vec::with_capacity(self.pods.in_use());
        pods.extend(active.map(|id| (self.pods[id].uid(), id)));
        pods.sort_unstable();
        let mut reasons = FxHashMap::default();
        for (index, &(_, id)) in pods.iter().enumerate() {
            if index % PODS_READ_AHEAD == 0 {
                let ahead = pods[index..].iter().take(PODS_READ_AHEAD).map(|&(_, id)| &self.pods[id]);
                ahead
                    .filter(|pod| pod.holds_room)
                    .for_each(|pod| _ = black_box(self.nodes[pod.node].name.bytes().next()));
            }
            let pod = &self.pods[id];
            if pod.state == PodState::Waiting {
                let probe = pod.probe(id);
                let reason = reasons.entry((pod.subqueue, pod.shape)).or_insert_with(|| self.reason_for_waiting(probe));
                self.write_record(id, None, Some(reason));
            } else {
                self.record_pod(id, None);
            }
        }
    }

    #[inline]
    pub(super) fn log_pod(&mut self, event: &'static str, id: PodId, detail: Option<&str>) {
        if self.wants_events {
            let (pod, cluster, mut name) = (&self.store.pods[id], &self.store.scheduler.cluster, String::new());
            self.write_name(pod, &mut name);
            let namespace = Some(&*cluster.classes.key(pod.class).rules.namespace);
            let node = pod.is_bound().then(|| &*cluster.nodes.states[pod.node].spec.name);
            self.observer.event(&EventRecord {
                time: self.store.now,
                event,
                namespace,
                pod: Some(&name),
                pod_id: Some(pod.uid()),
                node,
                detail,
            });
        }
    }

    pub(super) fn log(&mut self, event: &'static str, node: Option<NodeId>, detail: impl FnOnce() -> Option<String>) {
        if self.wants_events {
            let node = node.map(|node| &*self.store.scheduler.cluster.nodes.states[node].spec.name);
            let detail = detail();
            self.observer.event(&EventRecord {
                time: self.store.now,
                event,
                namespace: None,
                pod: None,
                pod_id: None,
                node,
                detail: detail.as_deref(),
            });
        }
    }
}
