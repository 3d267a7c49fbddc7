//! Tells a run that goes round in circles from one that is slow, so that every run ends.
//!
//! Whatever the cause, a loop keeps losing what it has just made. A round is the loss of a pod, or a node, that was made
//! since the round before. Progress clears the count, and only what can happen just so often is progress.

use super::attempts::CreationFailure;
use super::pod::{Ending, Failure, WorkloadId};
use super::timers::Timer;
use super::{NodeHandle, Store};
use crate::model::Time;
use crate::scheduler::ids::{NodeId, PodId, grown};

const ROUNDS_OF_A_LOOP: u32 = 4;
/// A controller takes no time here. After this many rounds, one that loses its pods as it makes them is given some.
const ROUNDS_OF_A_SPIN: u32 = 16;
const SPIN_PAUSE: Time = Time::from_seconds(1);

#[derive(Debug, Clone, Default)]
pub struct Loops {
    progress: u64,
    by_workload: Vec<Rounds>,
    of_nodes: Rounds,
    /// Since the last progress. Going below it is progress too, as when an autoscaler slowly empties a cluster.
    fewest_nodes: usize,
    /// The last node that came on order, and when.
    last_arrival: Option<(NodeHandle, Time)>,
    /// How many in a row were ordered for waiting pods, while the one before stood empty.
    futile_orders: u32,
}

#[derive(Debug, Clone, Copy, Default)]
struct Rounds {
    count: u32,
    /// The `progress` for which the count holds.
    progress: u64,
    /// The first uid that was given since the last round.
    first_new: u64,
    /// How many of the latest rounds lost a pod in the instant that it was made, and when the last did.
    spins: u32,
    spun_at: Time,
}

impl Rounds {
    fn count_loss(&mut self, uid: u64, next_uid: u64, progress: u64, spun_at: Option<Time>) {
        if self.progress != progress || uid >= self.first_new {
            let spins = spun_at.map_or(0, |_| self.spins.saturating_add(1));
            *self = Rounds {
                count: self.at(progress).saturating_add(1),
                progress,
                first_new: next_uid,
                spins,
                spun_at: spun_at.unwrap_or_default(),
            };
        }
    }

    fn at(&self, progress: u64) -> u32 {
        if self.progress == progress { self.count } else { 0 }
    }
}

impl Store {
    pub fn is_looping(&self, id: WorkloadId) -> bool {
        let rounds = self.loops.by_workload.get(id.index()).map_or(0, |rounds| rounds.at(self.loops.progress));
        rounds >= ROUNDS_OF_A_LOOP && self.workloads[id].never_gives_up()
    }

    pub fn nodes_are_looping(&self) -> bool {
        self.nodes_come_and_go() || self.loops.futile_orders >= ROUNDS_OF_A_LOOP
    }

    fn nodes_come_and_go(&self) -> bool {
        self.loops.of_nodes.at(self.loops.progress) >= ROUNDS_OF_A_LOOP
    }

    /// Says whether the workload has to wait before it makes another pod. It is then given to its controller again.
    #[inline]
    pub(super) fn pauses_spin(&mut self, id: WorkloadId) -> bool {
        let spinning = self.loops.by_workload.get(id.index()).filter(|rounds| rounds.spins >= ROUNDS_OF_A_SPIN);
        let left = spinning.map_or(Time::ZERO, |rounds| rounds.spun_at + SPIN_PAUSE - self.now);
        // A Job backs off by itself, and has no count of replicas.
        let pauses = left > Time::ZERO && self.workloads[id].wanted().is_some();
        if pauses {
            self.set_timer(left, Timer::PauseEnds(id));
            let text =
                format!("these lose their pods as they make them, and are assumed to take {SPIN_PAUSE} for each round");
            self.findings.note(&text, self.workloads[id].to_string());
        }
        pauses
    }

    /// What goes round in circles, for the user.
    pub fn describe_loops(&self) -> Vec<String> {
        let pods = self.workloads().filter(|(id, _)| self.is_looping(*id)).map(|(_, entry)| format!("pods of {entry}"));
        self.nodes_come_and_go().then(|| "nodes".to_string()).into_iter().chain(pods).collect()
    }

    #[inline]
    pub(super) fn note_progress(&mut self) {
        (self.loops.progress, self.loops.futile_orders) = (self.loops.progress + 1, 0);
        self.loops.fewest_nodes = self.cluster().nodes.len();
    }

    #[inline]
    pub(super) fn note_ending(&mut self, id: PodId, ending: Ending) {
        match ending {
            Ending::Succeeded if self.workload_of(id).is_none_or(|workload| !workload.is_endless()) => {
                self.note_progress()
            }
            Ending::Deleted(_) | Ending::Failed(Failure::Reclaimed | Failure::Creation(CreationFailure::TooSlow)) => {
                self.count_lost_pod(id, self.pods[id].uid().into())
            }
            // A failure that is down to chance is no loop: the next try may succeed.
            Ending::Succeeded | Ending::Failed(_) => {}
        }
    }

    pub(super) fn note_certain_failure(&mut self, id: PodId) {
        self.count_lost_pod(id, u64::MAX);
    }

    fn count_lost_pod(&mut self, id: PodId, uid: u64) {
        if let Some(workload) = self.owner(id) {
            let spun_at = (self.pods[id].submitted == self.now).then_some(self.now);
            grown(&mut self.loops.by_workload, workload.index()).count_loss(
                uid,
                self.pods_submitted,
                self.loops.progress,
                spun_at,
            );
        }
    }

    pub(super) fn note_arrival(&mut self, id: NodeId, ordered: Time) {
        let is_empty = |node: NodeId| self.pods_on(node).into_iter().all(|pod| self.pods[pod].stays_on_node());
        if let Some((last, _)) =
            self.loops.last_arrival.filter(|(_, arrived)| *arrived <= ordered && *arrived < self.now)
        {
            let is_futile = self.waiting_pods() > 0 && self.node_exists(last) && is_empty(last.id);
            self.loops.futile_orders = if is_futile { self.loops.futile_orders + 1 } else { 0 };
            if self.loops.futile_orders == ROUNDS_OF_A_LOOP {
                self.note(
                    "node after node was ordered for waiting pods, and the scheduler put none of them there".into(),
                );
            }
        }
        self.loops.last_arrival = Some((self.node_handle(id), self.now));
    }

    /// Just before the node goes.
    pub(super) fn note_node_removal(&mut self, id: NodeId) {
        let left = self.cluster().nodes.len() - 1;
        if left < self.loops.fewest_nodes {
            self.note_progress();
            self.loops.fewest_nodes = left;
        } else {
            self.loops.of_nodes.count_loss(self.nodes[id].uid, self.nodes.next_uid(), self.loops.progress, None);
        }
    }
}
