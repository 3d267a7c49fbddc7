//! Drives the scheduler from the queue: takes pods in order, parks those that fail, and wakes them when they may fit.

use rustc_hash::FxHashMap;

use super::pod::{LaneId, Turn};
use super::queue::{LaneKey, Waiting};
use super::routing::Route;
use super::timers::{Step, Timer};
use super::world::World;
use crate::model::{Error, Size, Time};
use crate::scheduler::ids::{NodeId, PodId, ResidentId};
use crate::scheduler::{Preemption, Probe, Room};

/// With more freed nodes than this, it is quicker to try the parked lanes than to ask which would fit.
const MOST_FREED_NODES: usize = 32;

/// Nodes that have gained room, being offered to the parked lanes in their order.
#[derive(Debug, Default)]
pub struct Offer {
    nodes: Vec<NodeId>,
    /// The lanes before this have been asked.
    next: (Turn, LaneId),
}

impl World<'_> {
    pub fn enqueue(&mut self, id: PodId) {
        let (pod, cluster) = (&self.pods[id], &self.scheduler.cluster);
        let (class, shape, turn) = (pod.class, pod.shape, pod.turn);
        let size = cluster.shape(shape).size();
        let key = if pod.pinned().or(pod.nominated()).is_some() {
            LaneKey::Own(id)
        } else if self.gate_depends_on_room() && self.scheduler.has_gate(class) {
            LaneKey::Shape(class, shape)
        } else {
            LaneKey::Class(class, self.scheduler.cluster.shape(shape).others.to_vec())
        };
        let lane = self.queue.push(key, Waiting { key: turn, size, value: id });
        let pod = &mut self.pods[id];
        pod.lane = lane;
        pod.gated_micros = pod.gated_micros.wrapping_sub(self.queue.lanes[lane].gate.micros(self.now));
    }

    pub fn dequeue(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        pod.gated_micros = pod.gated_micros.wrapping_add(self.queue.lanes[pod.lane].gate.micros(self.now));
        self.queue.remove(pod.lane, pod.turn);
        if pod.pinned().or(pod.nominated()).is_some() {
            self.queue.drop_own_lane(id);
        }
        if let Some(node) = pod.particulars.as_mut().and_then(|particulars| particulars.nominated.take()) {
            self.scheduler.cluster.withdraw_nomination(id, node);
        }
    }

    /// Gives a waiting pod a nomination, or takes it away.
    pub fn renominate(&mut self, id: PodId, node: Option<NodeId>) {
        self.dequeue(id);
        if let Some(node) = node {
            self.pods[id].particulars_mut().nominated = Some(node);
            self.scheduler.cluster.nominate(self.pods[id].probe(id).nominee(), node);
        }
        self.enqueue(id);
    }

    fn gate_depends_on_room(&self) -> bool {
        self.is_strict && self.provider.is_mixed()
    }

    /// Whether the pod outranks some pod of the run, and is allowed to evict it.
    fn could_preempt(&mut self, probe: Probe) -> bool {
        self.scheduler.cluster.classes[probe.class].priority > self.lowest_priority
            && self.route(probe.class) != Route::Provider
            && self.scheduler.attempt(probe).may_preempt()
    }

    /// Tries waiting pods until none is left that might fit, or the scheduler is busy.
    pub fn schedule(&mut self) -> Result<(), Error> {
        loop {
            self.absorb_changes();
            if self.now < self.scheduler_busy_until {
                return Ok(());
            }
            self.offer_room();
            let Some((lane, waiting)) = self.queue.peek() else { return Ok(()) };
            self.count_work()?;
            self.try_pod(lane, waiting);
        }
    }

    #[inline]
    fn absorb_changes(&mut self) {
        let changes = self.scheduler.changes();
        while let Some(token) = changes.woken.pop() {
            self.queue.wake(LaneId::from_raw(token));
        }
        if changes.freed.is_empty() && changes.nodes.is_empty() && !changes.rules {
            return;
        }
        let has_parked = self.queue.parked.first().is_some();
        let mut freed = std::mem::take(&mut changes.freed);
        for &node in &freed {
            for nominee in &self.scheduler.cluster.nodes.states[node].nominees {
                self.queue.wake(self.pods[nominee.pod].lane);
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
            for lane in self.queue.occupied_lanes() {
                if rules || self.could_gain_from(lane, &nodes) {
                    self.queue.wake(lane);
                }
            }
        }
    }

    fn could_gain_from(&mut self, lane: LaneId, changed: &[NodeId]) -> bool {
        let Some(first) = self.queue.lanes[lane].pods.first() else { return false };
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
                let (spec, is_virtual) = (state.spec.clone(), state.is_virtual);
                state.exists && self.scheduler.could_use(class, &spec, is_virtual)
            })
    }

    /// Activates the parked lanes that fit the freed nodes, as far as their turn comes before the next active pod's.
    #[inline]
    fn offer_room(&mut self) {
        if self.offer.nodes.is_empty() {
            return;
        }
        let mut nodes = std::mem::take(&mut self.offer.nodes);
        nodes.sort_unstable();
        nodes.dedup();
        if nodes.len() > MOST_FREED_NODES {
            let parked: Vec<LaneId> = self.queue.parked.iter().map(|item| item.value).collect();
            return parked.into_iter().for_each(|lane| self.queue.wake(lane));
        }
        let mut room = Room::default();
        let cluster = &self.scheduler.cluster;
        let first_parked = self.queue.parked.first().map(|lane| lane.key.0.priority());
        for state in nodes.iter().map(|&node| &cluster.nodes.states[node]) {
            // No parked pod may take the room that is kept for these.
            let mut load = state.load.clone();
            for nominee in
                state.nominees.iter().filter(|nominee| Some(cluster.classes[nominee.class].priority) >= first_parked)
            {
                load.add(cluster.shape(nominee.shape), 1);
            }
            room.add_node(state, &load);
        }
        let might_fit = |size: Size| size == Size::default() || room.admits(size);
        while let Some(parked) = self.queue.parked.first_admitted(self.offer.next, might_fit) {
            let (turn, lane) = parked.key;
            if self.queue.peek().is_some_and(|(_, next)| next.key < turn) {
                self.offer = Offer { nodes, next: parked.key };
                return;
            }
            self.offer.next = (turn, lane + 1);
            let Some(first) = self.queue.lanes[lane].pods.first().map(|pod| pod.value) else { continue };
            let probe = self.pods[first].probe(first);
            let preempting = self.could_preempt(probe);
            let room = self.scheduler.attempt(probe).room_on(&nodes, preempting);
            if let Some(pod) = self.queue.lanes[lane].pods.first_admitted(Turn::default(), |size| room.admits(size)) {
                self.queue.activate(lane, pod.key);
            }
        }
        nodes.clear();
        self.offer.nodes = nodes;
    }

    #[inline]
    fn try_pod(&mut self, lane: LaneId, waiting: Waiting) {
        let id = waiting.value;
        let probe = self.pods[id].probe(id);
        let Some(node) = self.find_node(probe) else { return self.handle_failure(lane, waiting, probe) };
        self.dequeue(id);
        self.bound_this_instant += 1;
        self.put_on_node(id, node);
        if self.scenario.cycle_time == Time::ZERO {
            self.finish_binding(id);
        } else {
            self.scheduler_busy_until = self.now + self.scenario.cycle_time;
            self.set_pod_timer(id, self.scenario.cycle_time, Step::Bound);
            self.timers.set(self.scheduler_busy_until, Timer::SchedulerFree);
        }
    }

    #[inline]
    fn find_node(&mut self, probe: Probe) -> Option<NodeId> {
        let route = if probe.pinned.is_some() { Route::Scheduler } else { self.route(probe.class) };
        if route == Route::Provider {
            return self.let_provider_pick(probe.class);
        }
        #[cfg(test)]
        let expected = self.audit_before_choice(probe);
        let chosen = self.scheduler.choose(probe, &mut |tied| self.ties.below(tied));
        #[cfg(test)]
        self.audit_choice(expected, chosen);
        let goes_elastic = |node: NodeId| self.scheduler.cluster.nodes.states[node].is_virtual;
        if route == Route::ProviderIfElastic && chosen.is_none_or(goes_elastic) {
            return self.let_provider_pick(probe.class).or(chosen);
        }
        chosen
    }

    fn handle_failure(&mut self, lane: LaneId, waiting: Waiting, probe: Probe) {
        let untried = std::mem::take(&mut self.queue.lanes[lane].untried);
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
        let pods = &mut self.queue.lanes[lane].pods;
        let is_smaller = |size: Size| !waiting.size.fits_in(size);
        let attempt = self.scheduler.attempt(probe);
        let next = pods.first_admitted(waiting.key.next(), is_smaller).and_then(|smaller| {
            let room = attempt.room(pods.floor(), preempting);
            pods.first_admitted(smaller.key, |size| is_smaller(size) && room.admits(size))
        });
        let needs_nothing = preempting || !attempt.resources().filters;
        let needs = attempt.wants_room(preempting).then(|| if needs_nothing { Size::default() } else { pods.floor() });
        self.queue.skip_to(next.map(|pod| pod.key));
        self.queue.stick(lane, needs);
        self.scheduler.watch(probe.class, lane.raw());
    }

    pub fn find_victims(&mut self, probe: Probe) -> Preemption {
        let mut known: FxHashMap<usize, i64> = FxHashMap::default();
        let (budgets, workloads, ties) = (&self.budgets, &self.workloads, &mut self.ties);
        let mut allowance = |cluster: &_, index: usize| {
            *known.entry(index).or_insert_with(|| budgets.status(index, cluster, workloads).allowed)
        };
        self.scheduler.preempt(probe, &mut allowance, &mut |nodes| ties.below(nodes))
    }

    fn preempt(&mut self, probe: Probe, node: NodeId, victims: &[ResidentId]) {
        for &victim in victims {
            let resident = &mut self.scheduler.cluster.residents[victim];
            resident.preempted = true;
            let pod = resident.pod;
            self.delete_pod(pod, "preemption");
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

    /// At the end of an instant: starts or stops the gate clock of each lane whose lot may have changed.
    pub fn set_gate_clocks(&mut self) {
        if self.gate_depends_on_room() {
            self.queue.occupied_lanes().into_iter().for_each(|lane| self.queue.doubt_gate(lane));
        }
        while let Some(lane) = self.queue.gates_in_doubt.pop() {
            let first = self.queue.lanes[lane].pods.first().map(|pod| self.pods[pod.value].probe(pod.value));
            let subject = first.filter(|probe| {
                self.is_strict && self.route(probe.class) == Route::Scheduler && self.scheduler.has_gate(probe.class)
            });
            let gated = subject.is_some_and(|probe| {
                self.scheduler.watch(probe.class, lane.raw());
                self.scheduler.is_gated(probe)
            });
            self.queue.lanes[lane].gate.set(self.now, gated);
        }
    }
}
