//! A pod's life: submitted, bound, started, ready, and finished or deleted. This is the kubelet's part, too.

use super::pod::{Pod, State, Turn};
use super::timers::{Step, Timer};
use super::world::World;
use crate::model::{Error, Name, Phase, Time};
use crate::scheduler::cluster::sets::Stage;
use crate::scheduler::cluster::swap_out;
use crate::scheduler::ids::{NodeId, PodId};

/// What a pod's record says when an update has replaced it.
pub const ROLLOUT: &str = "rollout";

/// How a pod came to its end.
#[derive(Debug, Clone, Copy)]
pub enum Ending<'a> {
    Succeeded,
    Failed(&'a str),
    DeletedBy(&'static str),
}

impl Ending<'_> {
    pub fn phase(self) -> Phase {
        match self {
            Ending::Succeeded => Phase::Succeeded,
            Ending::Failed(_) => Phase::Failed,
            Ending::DeletedBy(_) => Phase::Deleted,
        }
    }
}

impl World<'_> {
    /// Makes the pod exist, on no node and in no queue yet.
    #[inline]
    pub fn admit(&mut self, mut pod: Pod) -> Result<PodId, Error> {
        let limits = &self.scenario.limits;
        let most_pods = limits.pods.min(u32::MAX.into());
        if self.pods_submitted >= most_pods {
            return Err(self.past_limit("pods", "pods", most_pods));
        }
        if self.pods.in_use() as u64 >= limits.live_pods {
            return Err(self.past_limit("pods at one time", "livePods", limits.live_pods));
        }
        self.count_work()?;
        pod.turn = Turn::new(self.scheduler.cluster.classes[pod.class].priority, self.pods_submitted as u32);
        pod.submitted = self.now;
        pod.generation = self.pods.next_reused().map_or(0, |old| old.generation);
        pod.index_in_revision = pod.revision.map_or(0, |revision| self.revisions[revision].pods.len() as u32);
        let (class, revision) = (pod.class, pod.revision);
        let id = self.pods.insert(pod);
        let workload = revision.map(|revision| {
            self.revisions[revision].pods.push(id);
            self.revisions[revision].workload
        });
        self.budgets.count_pod(class, workload, true);
        workload.into_iter().for_each(|workload| self.rerank(id, workload));
        self.pods_submitted += 1;
        self.activity += 1;
        self.tell_controller(id);
        self.log_pod("submitted", id, None);
        Ok(id)
    }

    /// For a pod that a controller or stream makes.
    #[inline]
    pub fn submit(&mut self, pod: Pod) -> Result<PodId, Error> {
        let node_name = self.rules(pod.class).node_name.clone();
        let id = self.admit(pod)?;
        match node_name {
            None => self.enqueue(id),
            Some(name) => self.bind_by_name(id, &name),
        }
        Ok(id)
    }

    /// No filter is run on a pod that names its node.
    pub fn bind_by_name(&mut self, id: PodId, name: &Name) {
        if let Some(node) = self.fleet.find(name) {
            self.put_on_node(id, node);
            return self.finish_binding(id);
        }
        self.pods[id].state = State::NodeMissing;
        if self.fleet.awaited.is_empty() {
            self.warn(format!(
                "pod {} names the node {name}, which does not exist. It, and any other such pod, stays Pending until its \
                 node is added. If these pods were dumped from a cluster, give its nodes too",
                self.full_name(id)
            ));
        }
        self.fleet.awaited.entry(name.clone()).or_default().push((id, self.pods[id].turn));
    }

    /// Takes room on the node.
    #[inline]
    pub fn put_on_node(&mut self, id: PodId, node: NodeId) {
        let (pod, cluster) = (&mut self.pods[id], &mut self.scheduler.cluster);
        let is_virtual = cluster.nodes.states[node].is_virtual;
        let stage = if is_virtual { Stage::NotTerminating } else { Stage::Created };
        let started_ago = pod.particulars.as_ref().map_or(0, |particulars| particulars.started_ago.0);
        let started = (self.now.0 as i64).wrapping_sub(started_ago as i64);
        (pod.node, pod.state, pod.holds_room) = (node, State::Assumed, true);
        pod.resident = cluster.bind(pod.probe(id).nominee(), node, stage, started);
        if !is_virtual {
            self.census.add_requests(self.fleet.machines[node].zone, cluster.shape(pod.shape).size(), true);
        }
        self.activity += 1;
    }

    /// From here on the pod counts as scheduled.
    #[inline]
    pub fn mark_bound(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        (pod.scheduled, pod.zone) = (self.now, self.fleet.machines[pod.node].zone);
        self.set_state(id, State::Starting);
        self.log_pod("scheduled", id, None);
        self.pin_claims(id);
    }

    #[inline]
    pub fn finish_binding(&mut self, id: PodId) {
        self.mark_bound(id);
        if !self.is_snapshot {
            self.start(id);
            self.enforce_taints_on(id);
        }
    }

    /// On an ordinary node that is down, nothing happens until it is back.
    #[inline]
    pub fn start(&mut self, id: PodId) {
        let machine = &self.fleet.machines[self.pods[id].node];
        if machine.elastic_zone.is_some() {
            self.begin_attempt(id);
        } else if machine.outages == 0 {
            match self.startups.delay(&self.scenario.startup_time) {
                Time::ZERO => self.run_pod(id),
                delay => self.set_pod_timer(id, delay, Step::Started),
            }
        }
    }

    #[inline]
    pub fn run_pod(&mut self, id: PodId) {
        self.mark_running(id);
        self.set_ready(id, true);
    }

    #[inline]
    pub fn mark_running(&mut self, id: PodId) {
        self.set_state(id, State::Running);
        let pod = &mut self.pods[id];
        pod.first_ran = pod.first_ran.min(self.now);
        let lifetime = pod.lifetime;
        self.set_pod_timer(id, lifetime, Step::Finished);
        self.log_pod("running", id, None);
    }

    #[inline]
    pub fn set_ready(&mut self, id: PodId, ready: bool) {
        let pod = &mut self.pods[id];
        if pod.is_ready() != ready {
            pod.ready_since = if ready { self.now } else { Time::NEVER };
            self.budgets.count_healthy(pod.class, ready);
            self.activity += 1;
        }
        let workload = pod.revision.map(|revision| self.revisions[revision].workload);
        let min_ready = workload.map_or(Time::ZERO, |workload| self.workloads[workload].min_ready);
        let wait = min_ready - pod.particulars.as_ref().map_or(Time::ZERO, |particulars| particulars.started_ago);
        workload.into_iter().for_each(|workload| self.rerank(id, workload));
        if ready && wait > Time::ZERO {
            self.set_pod_timer(id, wait, Step::Available);
        } else {
            self.set_available(id, ready);
        }
    }

    #[inline]
    fn set_available(&mut self, id: PodId, available: bool) {
        let pod = &mut self.pods[id];
        if let Some(revision) = pod.revision
            && std::mem::replace(&mut pod.available, available) != available
        {
            let count = &mut self.revisions[revision].available;
            *count = if available { *count + 1 } else { *count - 1 };
            self.tell_controller(id);
        }
    }

    #[inline]
    pub fn set_state(&mut self, id: PodId, state: State) {
        let pod = &mut self.pods[id];
        let old = std::mem::replace(&mut pod.state, state);
        if let Some(revision) = pod.revision {
            let workload = self.revisions[revision].workload;
            self.census.move_pod(workload, pod.zone, old, state);
            self.rerank(id, workload);
        }
    }

    #[inline]
    pub fn set_pod_timer(&mut self, pod: PodId, delay: Time, step: Step) {
        self.timers.set(self.now + delay, Timer::Pod { pod, generation: self.pods[pod].generation, step });
    }

    pub fn cancel_timers(&mut self, id: PodId) {
        self.pods[id].generation = self.pods[id].generation.wrapping_add(1);
    }

    pub fn take_step(&mut self, id: PodId, step: Step) {
        match step {
            Step::Bound => self.finish_binding(id),
            Step::Started => self.run_pod(id),
            Step::AttemptEnded => self.end_attempt(id),
            Step::Retry => self.begin_attempt(id),
            Step::Available => self.set_available(id, true),
            Step::Finished if self.pods[id].ends_in_failure => self.fail_pod(id),
            Step::Finished => self.end_pod(id, Ending::Succeeded),
            Step::Gone => self.remove_pod(id),
        }
    }

    /// For a pod that has nothing to shut down.
    pub fn end_pod(&mut self, id: PodId, ending: Ending<'_>) {
        self.retire(id, ending);
        self.remove_pod(id);
    }

    /// The pod holds its resources until it has shut down. On a node that is down, it cannot.
    pub fn delete_pod(&mut self, id: PodId, by: &'static str) {
        let pod = &self.pods[id];
        if !pod.is_active() {
            return;
        }
        if !pod.is_bound() {
            return self.end_pod(id, Ending::DeletedBy(by));
        }
        self.retire(id, Ending::DeletedBy(by));
        self.scheduler.cluster.set_stage(self.pods[id].resident, Stage::OnNode);
        if !self.is_snapshot {
            self.shut_down(id, by == ROLLOUT);
        }
    }

    /// A real pod never goes faster than a rollout replaces it, and the room that it still holds steers its replacement
    /// elsewhere. So with `lingers`, even an instant shutdown waits for the scheduler's turn.
    pub fn shut_down(&mut self, id: PodId, lingers: bool) {
        let pod = &self.pods[id];
        let grace = self.rules(pod.class).termination_grace;
        let machine = &self.fleet.machines[pod.node];
        if machine.outages == 0 || grace == Time::ZERO {
            // The kubelet's times are for ordinary nodes.
            let longest = if machine.elastic_zone.is_some() { Time::ZERO } else { grace };
            match self.shutdowns.delay(&self.scenario.shutdown_time).min(longest) {
                Time::ZERO if lingers && longest > Time::ZERO => {
                    self.controllers.lingering.push((id, self.pods[id].generation))
                }
                Time::ZERO => self.remove_pod(id),
                delay => self.set_pod_timer(id, delay, Step::Gone),
            }
        }
    }

    /// Writes the pod's record, and takes it out of every count of active pods.
    fn retire(&mut self, id: PodId, ending: Ending<'_>) {
        if self.pods[id].state == State::Waiting {
            self.dequeue(id);
        }
        self.record_pod(id, Some(ending));
        self.cancel_timers(id);
        self.set_ready(id, false);
        self.set_state(id, State::Terminating);
        self.forget_name(id);
        let Pod { class, revision, index_in_revision, .. } = self.pods[id];
        let workload = revision.map(|revision| {
            let revision = &mut self.revisions[revision];
            if let Some(moved) = swap_out(&mut revision.pods, index_in_revision) {
                self.pods[moved].index_in_revision = index_in_revision;
            }
            revision.terminating += 1;
            revision.workload
        });
        self.budgets.count_pod(class, workload, false);
        if let Some(workload) = workload {
            self.workloads[workload].job.count_ending(&self.pods[id], ending);
        }
        self.activity += 1;
        self.tell_controller(id);
    }

    /// For a pod that is `Terminating`.
    pub fn remove_pod(&mut self, id: PodId) {
        let Pod { holds_room, node, resident, shape, revision, .. } = self.pods[id];
        if holds_room {
            self.release_instance(id);
            let cluster = &mut self.scheduler.cluster;
            cluster.unbind(resident);
            if !cluster.nodes.states[node].is_virtual {
                self.census.add_requests(self.fleet.machines[node].zone, cluster.shape(shape).size(), false);
            }
            self.note_departure_from(node);
        }
        if let Some(revision) = revision {
            self.revisions[revision].terminating -= 1;
        }
        self.cancel_timers(id);
        self.pods[id].state = State::Gone;
        self.tell_controller(id);
        self.log_pod("gone", id, None);
        self.pods.release(id);
        self.activity += 1;
    }
}
