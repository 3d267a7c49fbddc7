//! Drives the scheduler from the queue: takes pods in order, parks those that fail, and wakes them when they may fit.

use super::choice::Choice;
use super::pod::{PodState, QueueOrder, SubqueueId};
use super::queue::{SubqueueKey, Waiting};
use super::routing::Route;
use super::size_index::SizeIndex;
use super::timers::{PodStep, Timer};
use super::{Store, Writer};
use crate::model::{Error, ResourcePolicy, Size, Time};
use crate::scheduler::ids::{NodeId, PodId, ResidentId, ShapeId};
use crate::scheduler::{Preemption, Probe, Room, Sieve};
use crate::sim::records::Cause;

/// With more freed nodes than this, it is quicker to try the parked subqueues than to ask which would fit.
const MOST_FREED_NODES: usize = 32;

/// Nodes that have gained room, being offered to the parked subqueues in their order.
#[derive(Debug, Clone, Default)]
pub struct Offer {
    nodes: Vec<NodeId>,
    /// The subqueues before this have been asked.
    next: (QueueOrder, SubqueueId),
}

impl Store {
    /// How many pods wait for the scheduler.
    pub fn waiting_pods(&self) -> usize {
        self.queue.waiting
    }

    /// Those pods, in sets that differ only in cpu and memory.
    pub fn waiting_sets(&self) -> Vec<SubqueueId> {
        self.queue.occupied_subqueues()
    }

    pub fn waiting_in(&self, subqueue: SubqueueId) -> &SizeIndex<QueueOrder, PodId> {
        &self.queue.subqueues[subqueue].pods
    }

    pub(super) fn enqueue(&mut self, id: PodId) {
        let (pod, cluster) = (&self.pods[id], &self.scheduler.cluster);
        debug_assert_eq!(pod.state, PodState::Waiting);
        let (class, shape, order) = (pod.class, pod.shape, pod.order);
        let (size, has_policies) = (cluster.shape(shape).size(), cluster.has_policies());
        let key = if pod.pinned().or(pod.nominated()).is_some() {
            SubqueueKey::Own(id)
        } else if self.gate_depends_on_room() && self.scheduler.has_gate(class)
            || has_policies && self.cluster().policy_of(class).is_some_and(ResourcePolicy::caps_resources)
        {
            SubqueueKey::Shape(class, shape)
        } else {
            SubqueueKey::Class(class, self.scheduler.cluster.shape(shape).others.to_vec())
        };
        self.count_wanted(shape, true);
        let subqueue = self.queue.push(key, Waiting { key: order, size, value: id });
        let pod = &mut self.pods[id];
        pod.subqueue = subqueue;
        pod.gated_micros = pod.gated_micros.wrapping_sub(self.queue.subqueues[subqueue].gate.micros(self.now));
        if has_policies {
            self.time_wait(id);
        }
    }

    #[inline]
    fn count_wanted(&mut self, shape: ShapeId, up: bool) {
        let cluster = &self.scheduler.cluster;
        if cluster.has_other_requests {
            self.census.count_wanted(cluster.shape(shape), up);
        }
    }

    pub(super) fn dequeue(&mut self, id: PodId) {
        self.count_wanted(self.pods[id].shape, false);
        let pod = &mut self.pods[id];
        pod.gated_micros = pod.gated_micros.wrapping_add(self.queue.subqueues[pod.subqueue].gate.micros(self.now));
        self.queue.remove(pod.subqueue, pod.order);
        if pod.pinned().or(pod.nominated()).is_some() {
            self.queue.drop_own_subqueue(id);
        }
        if let Some(node) = pod.nominated() {
            pod.extras_mut().nominated = None;
            self.scheduler.cluster.withdraw_nomination(id, node);
            self.stop_following(id);
        }
    }

    /// Gives a waiting pod a nomination, or takes it away.
    pub(super) fn renominate(&mut self, id: PodId, node: Option<NodeId>) {
        self.dequeue(id);
        if let Some(node) = node {
            self.pods[id].extras_mut().nominated = Some(node);
            self.scheduler.cluster.nominate(self.pods[id].probe(id).nominee(), node);
        }
        self.enqueue(id);
    }

    fn gate_depends_on_room(&self) -> bool {
        self.is_strict && self.provider.is_mixed()
    }

    /// Whether the pod outranks some pod of the run, and is allowed to evict it.
    fn could_preempt(&mut self, probe: Probe) -> bool {
        self.scheduler.cluster.classes[probe.class].priority > self.foresight.lowest_priority
            && self.route(probe.class) != Route::Provider
            && self.scheduler.attempt(probe).may_preempt()
    }

    #[inline]
    fn next_to_try(&mut self) -> Option<(SubqueueId, Waiting)> {
        self.absorb_changes();
        if self.now < self.scheduler_busy_until {
            return None;
        }
        self.offer_room();
        self.offer_new_nodes();
        self.queue.peek()
    }

    #[inline]
    fn absorb_changes(&mut self) {
        let changes = self.scheduler.changes();
        while let Some(token) = changes.woken.pop() {
            self.queue.wake(SubqueueId::from_raw(token));
        }
        if changes.freed.is_empty() && changes.nodes.is_empty() && !changes.rules {
            return;
        }
        let has_parked = self.queue.parked.first().is_some();
        let mut freed = std::mem::take(&mut changes.freed);
        for &node in &freed {
            for nominee in &self.scheduler.cluster.nodes.states[node].nominees {
                self.queue.wake(self.pods[nominee.pod].subqueue);
            }
        }
        if has_parked {
            self.offer.nodes.extend(&freed);
            self.offer.next = Default::default();
        }
        freed.clear();
        let changes = self.scheduler.changes();
        changes.freed = freed;

        let (nodes, rules) = (std::mem::take(&mut changes.nodes), std::mem::take(&mut changes.rules));
        if rules || !nodes.is_empty() {
            for subqueue in self.subqueues_to_ask(&nodes, rules) {
                if rules || self.could_gain_from(subqueue, &nodes) {
                    self.queue.wake(subqueue);
                }
            }
        }
    }

    fn could_gain_from(&mut self, subqueue: SubqueueId, changed: &[NodeId]) -> bool {
        let Some(first) = self.queue.subqueues[subqueue].pods.first() else { return false };
        let pod = &self.pods[first.value];
        let class = pod.class;
        if pod.pinned().is_some_and(|node| !changed.contains(&node)) && !self.scheduler.has_conditions(class) {
            return false;
        }
        if changed.len() > MOST_FREED_NODES || pod.nominated().is_some() || self.scheduler.has_conditions(class) {
            return true;
        }
        self.route(class) != Route::Scheduler
            || changed.iter().any(|&node| {
                let state = &self.scheduler.cluster.nodes.states[node];
                let spec = state.spec.clone();
                state.exists && self.scheduler.could_use(class, &spec)
            })
    }

    /// Activates the parked subqueues that fit the freed nodes, as far as their turn comes before the next active pod's.
    #[inline]
    fn offer_room(&mut self) {
        if self.offer.nodes.is_empty() {
            return;
        }
        let mut nodes = std::mem::take(&mut self.offer.nodes);
        nodes.sort_unstable();
        nodes.dedup();
        if nodes.len() > MOST_FREED_NODES {
            let parked: Vec<SubqueueId> = self.queue.parked.iter().map(|item| item.value).collect();
            return parked.into_iter().for_each(|subqueue| self.queue.wake(subqueue));
        }
        let mut priority = self.queue.parked.first().map_or(0, |subqueue| subqueue.key.0.priority());
        let mut room = self.unclaimed_room(&nodes, priority);
        while let Some(parked) =
            self.queue.parked.first_admitted(self.offer.next, |size| size == Size::default() || room.admits(size))
        {
            if parked.key.0.priority() < priority {
                (priority, self.offer.next) = (parked.key.0.priority(), parked.key);
                room = self.unclaimed_room(&nodes, priority);
                continue;
            }
            let (order, subqueue) = parked.key;
            if self.queue.peek().is_some_and(|(_, next)| next.key < order) {
                self.offer = Offer { nodes, next: parked.key };
                return;
            }
            self.offer.next = (order, subqueue + 1);
            let Some(first) = self.queue.subqueues[subqueue].pods.first().map(|pod| pod.value) else { continue };
            let probe = self.pods[first].probe(first);
            let preempting = self.could_preempt(probe);
            let room = self.scheduler.attempt(probe).room_on(&nodes, preempting);
            if let Some(pod) =
                self.queue.subqueues[subqueue].pods.first_admitted(QueueOrder::default(), |size| room.admits(size))
            {
                self.queue.offer(subqueue, pod.key, &nodes);
            }
        }
        nodes.clear();
        self.offer.nodes = nodes;
    }

    /// The room on the nodes, less what is kept from pods of this priority for those that are nominated there.
    fn unclaimed_room(&self, nodes: &[NodeId], priority: i32) -> Room {
        let (cluster, mut room) = (&self.scheduler.cluster, Room::default());
        for state in nodes.iter().map(|&node| &cluster.nodes.states[node]) {
            let mut load = state.load.clone();
            for nominee in state.nominees.iter().filter(|nominee| cluster.classes[nominee.class].priority >= priority) {
                load.add(cluster.shape(nominee.shape), 1);
            }
            room.add_node(state, &load);
        }
        room
    }

    /// For a subqueue that was offered some nodes. If its next pod cannot fit those, it goes on to the first that can, and
    /// says so. That spares the pod a search of every node. One that may preempt is not spared, for its search draws lots.
    fn passes_over(&mut self, subqueue: SubqueueId, waiting: Waiting, probe: Probe) -> bool {
        let own = &self.queue.subqueues[subqueue];
        if own.untried > 0
            || own.offered.len() > MOST_FREED_NODES
            || self.route(probe.class) != Route::Scheduler
            || self.could_preempt(probe)
        {
            return false;
        }
        let own = &mut self.queue.subqueues[subqueue];
        let room = self.scheduler.attempt(probe).room_on(&own.offered, false);
        if room.admits(waiting.size) {
            return false;
        }
        let next = own.pods.first_admitted(waiting.key, |size| room.admits(size));
        self.queue.skip_to(next.map(|pod| pod.key));
        self.queue.park_again(subqueue);
        debug_assert_eq!(self.scheduler.first_fit(probe, Sieve::ALL, 0), None);
        true
    }

    #[inline]
    fn choose_node(&mut self, probe: Probe) -> Result<Option<Choice>, Error> {
        let route = if probe.pinned.is_some() { Route::Scheduler } else { self.route(probe.class) };
        if route != Route::Provider {
            let chosen = self.choose(probe)?;
            let goes_elastic = |(node, _): &Choice| self.scheduler.cluster.nodes.states[*node].is_virtual;
            if route == Route::Scheduler || !chosen.as_ref().is_none_or(goes_elastic) {
                return Ok(chosen);
            }
        }
        Ok(self.let_provider_pick(probe).map(|node| (node, Vec::new())))
    }

    pub(super) fn find_victims(&mut self, probe: Probe) -> Preemption {
        let (budgets, workloads, ties) = (&self.budgets, &self.workloads, &mut self.ties);
        let mut allowance = |index: usize| budgets.status(index, workloads).allowed;
        ties.lend(|ties| self.scheduler.preempt(probe, &mut allowance, ties))
    }

    /// At the end of an instant: starts or stops the gate clock of each subqueue whose lot may have changed.
    pub(super) fn set_gate_clocks(&mut self) {
        if self.gate_depends_on_room() {
            self.queue.occupied_subqueues().into_iter().for_each(|subqueue| self.queue.doubt_gate(subqueue));
        }
        while let Some(subqueue) = self.queue.gates_in_doubt.pop() {
            let first = self.queue.subqueues[subqueue].pods.first().map(|pod| self.pods[pod.value].probe(pod.value));
            let subject = first.filter(|probe| {
                self.is_strict && self.route(probe.class) == Route::Scheduler && self.scheduler.has_gate(probe.class)
            });
            let gated = subject.is_some_and(|probe| {
                self.scheduler.watch(probe.class, subqueue.raw());
                self.scheduler.is_gated(probe)
            });
            self.queue.subqueues[subqueue].gate.set(self.now, gated);
        }
    }
}

impl Writer<'_> {
    /// Tries waiting pods until none is left that might fit, or the scheduler is busy.
    pub fn schedule(&mut self) -> Result<(), Error> {
        while let Some((subqueue, waiting)) = self.next_to_try() {
            self.count_work()?;
            self.try_pod(subqueue, waiting)?;
        }
        self.release_lingering_pods();
        Ok(())
    }

    #[inline]
    fn try_pod(&mut self, subqueue: SubqueueId, waiting: Waiting) -> Result<(), Error> {
        let id = waiting.value;
        let probe = self.pods[id].probe(id);
        if !self.queue.subqueues[subqueue].offered.is_empty() && self.passes_over(subqueue, waiting, probe) {
            return Ok(());
        }
        if probe.nominated.is_some() && self.follows_another(subqueue, probe) {
            return Ok(());
        }
        let Some((node, devices)) = self.choose_node(probe)? else {
            self.handle_failure(subqueue, waiting, probe);
            return Ok(());
        };
        self.dequeue(id);
        self.bound_this_instant += 1;
        self.put_on_node(id, node, &devices);
        let cycle_time = self.scenario.cycle_time;
        if cycle_time == Time::ZERO {
            self.finish_binding(id);
        } else {
            self.scheduler_busy_until = self.now + cycle_time;
            self.set_pod_timer(id, cycle_time, PodStep::Bound);
            self.set_timer(cycle_time, Timer::SchedulerFree);
        }
        Ok(())
    }

    fn handle_failure(&mut self, subqueue: SubqueueId, waiting: Waiting, probe: Probe) {
        let untried = std::mem::take(&mut self.queue.subqueues[subqueue].untried);
        self.scheduler.note_first_failures(probe, untried);
        if untried > 0 && self.wants_events {
            let reason = self.reason_for_waiting(probe);
            self.log_pod("unschedulable", probe.pod, Some(&reason));
        }
        let mut preempting = self.could_preempt(probe);
        let held_by_gate = preempting && self.scheduler.has_gate(probe.class) && self.scheduler.is_gated(probe);
        if preempting && !held_by_gate {
            match self.find_victims(probe) {
                Preemption::Evict { node, victims } => return self.preempt(probe, node, &victims),
                Preemption::Impossible if probe.nominated.is_some() => return self.renominate(probe.pod, None),
                Preemption::Impossible => {}
                // Until a victim goes, which wakes it, only room that is really free can help.
                Preemption::UnderWay => preempting = false,
            }
        }
        // A pod that is no smaller would fail too. For the others, see what room there is.
        let store = &mut *self.store;
        let pods = &mut store.queue.subqueues[subqueue].pods;
        let is_smaller = |size: Size| !waiting.size.fits_in(size);
        let attempt = store.scheduler.attempt(probe);
        let next = pods.first_admitted(waiting.key.next(), is_smaller).and_then(|smaller| {
            let room = attempt.room(pods.floor(), preempting);
            pods.first_admitted(smaller.key, |size| is_smaller(size) && room.admits(size))
        });
        let needs_nothing = preempting || !attempt.resources().filters;
        let needs = attempt.wants_room(preempting).then(|| if needs_nothing { Size::default() } else { pods.floor() });
        self.queue.skip_to(next.map(|pod| pod.key));
        self.queue.mark_unschedulable(subqueue, needs);
        if self.may_stand_by(probe, preempting) {
            let rules = self.scheduler.rules_for_new_nodes(probe);
            self.queue.stand_by(subqueue, rules, needs.unwrap_or_default());
        }
        self.scheduler.watch(probe.class, subqueue.raw());
    }

    fn preempt(&mut self, probe: Probe, node: NodeId, victims: &[ResidentId]) {
        for &victim in victims {
            let resident = &mut self.scheduler.cluster.residents[victim];
            resident.preempted = true;
            let pod = resident.pod;
            self.delete_pod(pod, Cause::Preemption);
        }
        let cluster = &self.scheduler.cluster;
        let is_lesser = |class| cluster.classes[class].priority < cluster.classes[probe.class].priority;
        let nominees = cluster.nodes.states[node].nominees.iter();
        let outranked: Vec<PodId> =
            nominees.filter(|nominee| is_lesser(nominee.class)).map(|nominee| nominee.pod).collect();
        outranked.into_iter().for_each(|pod| self.renominate(pod, None));
        self.renominate(probe.pod, Some(node));
        if self.wants_events {
            let name = self.scheduler.cluster.nodes.states[node].spec.name.clone();
            self.log_pod("nominated", probe.pod, Some(&name));
        }
    }
}
