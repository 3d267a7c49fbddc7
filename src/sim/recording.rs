//! Puts pods into words and records: their names, why they wait, and the event log.

use rustc_hash::FxHashMap;

use super::lifecycle::Ending;
use super::pod::{Pod, State};
use super::records::{EventRecord, PodRecord};
use super::routing::Route;
use super::world::World;
use crate::model::{Phase, Time};
use crate::scheduler::Probe;
use crate::scheduler::ids::{NodeId, PodId};

impl World<'_> {
    /// Without the namespace.
    pub fn write_name(&self, pod: &Pod, into: &mut String) {
        into.clear();
        if let Some(name) = pod.particulars.as_ref().and_then(|particulars| particulars.name.as_ref()) {
            into.push_str(name);
        } else if let Some(revision) = pod.revision {
            into.push_str(&self.revisions[revision].prefix);
            into.push_str(itoa::Buffer::new().format(pod.number));
        }
    }

    pub fn full_name(&self, id: PodId) -> String {
        let mut name = String::new();
        self.write_name(&self.pods[id], &mut name);
        format!("{}/{name}", self.rules(self.pods[id].class).namespace)
    }

    /// Its workload if it has one.
    pub fn subject(&self, id: PodId) -> String {
        match self.pods[id].revision {
            Some(revision) => self.workloads[self.revisions[revision].workload].to_string(),
            None => format!("pod {}", self.full_name(id)),
        }
    }

    pub fn reason_for_waiting(&mut self, probe: Probe) -> String {
        if probe.pinned.is_none() && self.route(probe.class) == Route::Provider {
            return "it has to run on elastic capacity, and no virtual node can take it".to_string();
        }
        let message = self.scheduler.attempt(probe).message();
        let message = message.unwrap_or_else(|| "waiting for its turn at the scheduler".to_string());
        match probe.nominated {
            Some(node) => format!("{message} Nominated to {} by preemption.", self.node_name(node)),
            None => message,
        }
    }

    pub fn node_name(&self, node: NodeId) -> &str {
        &self.fleet.machines[node].name
    }

    /// `None` for a pod that is running.
    pub fn reason_for_pending(&mut self, id: PodId) -> Option<String> {
        let pod = &self.pods[id];
        Some(match pod.state {
            State::Running | State::Terminating | State::Gone => return None,
            State::Waiting => self.reason_for_waiting(pod.probe(id)),
            State::NodeMissing => "the node that it names does not exist".to_string(),
            State::Assumed => "being bound".to_string(),
            State::Stalled => format!("ProviderFailed: {}", pod.instance.last_failure_text()),
            _ if pod.state != State::Stopped && pod.instance.attempts > 0 => pod.instance.progress_text(),
            _ if self.fleet.machines[pod.node].outages > 0 => "its node is in an outage".to_string(),
            State::Starting | State::Stopped => "starting on its node".to_string(),
        })
    }

    /// With no `ending`, the run has ended.
    pub fn record_pod(&mut self, id: PodId, ending: Option<Ending<'_>>) {
        let reason = if ending.is_none() { self.reason_for_pending(id) } else { None };
        self.write_record(id, ending, reason.as_deref());
    }

    fn write_record(&mut self, id: PodId, ending: Option<Ending<'_>>, reason: Option<&str>) {
        let mut name = std::mem::take(&mut self.name_buffer);
        let (pod, cluster) = (&self.pods[id], &self.scheduler.cluster);
        self.write_name(pod, &mut name);
        let node = pod.is_bound().then(|| &self.fleet.machines[pod.node]);
        let stop = pod.first_ran.min(self.now);
        let still_gated = if pod.state == State::Waiting && ending.is_none() {
            self.queue.lanes[pod.lane].gate.micros(self.now)
        } else {
            0
        };
        let (reason, deleted_by) = match ending {
            Some(Ending::Failed(reason)) => (Some(reason), None),
            Some(Ending::DeletedBy(cause)) => (None, Some(cause)),
            Some(Ending::Succeeded) | None => (reason, None),
        };
        let unfinished = if pod.state == State::Running { Phase::Running } else { Phase::Pending };
        self.observer.pod(&PodRecord {
            namespace: &cluster.classes.key(pod.class).rules.namespace,
            name: &name,
            workload: pod.revision.map(|revision| self.revisions[revision].workload.index()),
            node: node.map(|node| &*node.name),
            zone: node.and_then(|_| self.census.zone_name(pod.zone)),
            phase: ending.map_or(unfinished, Ending::phase),
            submitted: pod.submitted,
            scheduled: pod.is_bound().then_some(pod.scheduled),
            running: pod.has_run().then_some(pod.first_ran),
            ended: ending.map(|_| self.now),
            pending: stop - pod.submitted,
            gated: Time(pod.gated_micros.wrapping_add(still_gated) as u64),
            starting: stop - pod.scheduled,
            creation_attempts: node.and_then(|node| node.elastic_zone).map(|_| pod.instance.attempts),
            reason,
            deleted_by,
        });
        self.name_buffer = name;
        match ending {
            Some(Ending::Succeeded) => self.log_pod("succeeded", id, None),
            Some(Ending::Failed(reason)) => self.log_pod("failed", id, Some(reason)),
            Some(Ending::DeletedBy(cause)) => self.log_pod("deleted", id, Some(cause)),
            None => {}
        }
    }

    /// In the order of their submission.
    pub fn record_remaining_pods(&mut self) {
        let active = self.pods.ids().filter(|&id| self.pods[id].is_active());
        let mut pods: Vec<(u32, PodId)> = active.map(|id| (self.pods[id].turn.serial(), id)).collect();
        pods.sort_unstable();
        let mut reasons = FxHashMap::default();
        for (_, id) in pods {
            let pod = &self.pods[id];
            if pod.state == State::Waiting {
                let probe = pod.probe(id);
                let reason = reasons.entry((pod.lane, pod.shape)).or_insert_with(|| self.reason_for_waiting(probe));
                self.write_record(id, None, Some(reason));
            } else {
                self.record_pod(id, None);
            }
        }
    }

    #[inline]
    pub fn log_pod(&mut self, event: &'static str, id: PodId, detail: Option<&str>) {
        if self.wants_events {
            let (pod, cluster, mut name) = (&self.pods[id], &self.scheduler.cluster, String::new());
            self.write_name(pod, &mut name);
            let namespace = Some(&*cluster.classes.key(pod.class).rules.namespace);
            let node = pod.is_bound().then(|| &*cluster.nodes.states[pod.node].spec.name);
            self.observer.event(&EventRecord { time: self.now, event, namespace, pod: Some(&name), node, detail });
        }
    }

    pub fn log(&mut self, event: &'static str, node: Option<NodeId>, detail: impl FnOnce() -> Option<String>) {
        if self.wants_events {
            let node = node.map(|node| &*self.scheduler.cluster.nodes.states[node].spec.name);
            let detail = detail();
            self.observer.event(&EventRecord {
                time: self.now,
                event,
                namespace: None,
                pod: None,
                node,
                detail: detail.as_deref(),
            });
        }
    }
}
