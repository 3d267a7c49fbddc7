//! What has changed, queued until the actor that cares has its turn. The store never calls an actor.

use std::collections::VecDeque;
use std::sync::Arc;

use super::pod::{Ending, Pod, RevisionId, WorkloadId};
use super::refused::Ticket;
use super::{NodeHandle, Store};
use crate::model::{
    Cadence, DISRUPTED_TAINT, Effect, Name, Node, PodRules, TO_BE_DELETED_TAINT, Taint, Time, Workload,
};
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::sim::records::{Cause, Removal};

/// What a workload's controller is told.
#[derive(Debug, Clone)]
pub enum WorkloadChange {
    /// For the first time, or again after it was deleted.
    Created(Arc<Workload>),
    /// Applied again, scaled or restarted.
    Updated,
    Deleted,
    /// A Job of the input is one of the CronJob's.
    Adopted(RevisionId, Arc<Workload>),
    /// Such a Job was scaled or deleted.
    Revision(RevisionId),
    Pod(PodChange),
    /// It was added, changed or removed. Only DaemonSets are told.
    Node(NodeId),
    /// What a ResourcePolicy's units hold may be different.
    Policies,
}

/// The pod as it was at the time: by the time that this is read, its id may be another's.
#[derive(Debug, Clone, Copy)]
pub struct PodChange {
    pub event: PodEvent,
    pub id: PodId,
    pub revision: RevisionId,
    pub number: u32,
    pub pinned: Option<NodeId>,
    pub is_available: bool,
    pub has_run: bool,
    pub index: Option<u32>,
    pub restarts: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodEvent {
    Created,
    /// Its state or its readiness has changed. This alone queues no workload.
    Progressed,
    AvailabilityChanged,
    Restarted,
    Ended(Ending),
    Gone,
}

#[derive(Debug, Clone)]
pub struct DrainOrder {
    pub cause: Cause,
    /// After this, the pods that are left are deleted whatever their budgets say.
    pub timeout: Option<Time>,
    /// What the user is told that a budget has held: `autoscaler`, `upgrade of zone a`.
    pub part_of: Name,
    pub manner: DrainManner,
    pub removal: Removal,
}

/// Whose drain it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DrainManner {
    /// It cordons, and tries for as long as it takes.
    Kubectl,
    /// It taints too, waits a moment, and gives up on a budget that keeps refusing. Its `timeout` is for pods to stop.
    Autoscaler,
    /// It only taints, and evicts in waves, DaemonSets' pods too. By its `timeout` the node is gone.
    Karpenter,
}

impl DrainManner {
    pub fn add_taint(self, node: &mut Node) {
        self.taint().into_iter().for_each(|taint| node.add_taint(taint));
    }

    pub fn is_tolerated_by(self, pod: &PodRules) -> bool {
        self.taint().is_some_and(|taint| taint.is_tolerated_by(&pod.tolerations))
    }

    pub(super) fn taint(self) -> Option<Taint> {
        match self {
            DrainManner::Kubectl => None,
            DrainManner::Autoscaler => Some(Taint::without_value(TO_BE_DELETED_TAINT, Effect::NoSchedule)),
            DrainManner::Karpenter => Some(Taint::without_value(DISRUPTED_TAINT, Effect::NoSchedule)),
        }
    }
}

#[derive(Debug, Clone, Default)]
struct Inbox {
    changes: VecDeque<WorkloadChange>,
    is_queued: bool,
    ignores_pods: bool,
}

/// Whose controller acts next.
#[derive(Debug, Clone, Copy)]
enum Next {
    Workload(WorkloadId),
    /// Those that a namespace's quotas have refused, from this ticket on, as far as there is room.
    Refused {
        ledger: usize,
        from: Option<Ticket>,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Changes {
    version: u64,
    node_version: u64,
    workloads: VecDeque<Next>,
    /// By workload.
    inboxes: Vec<Inbox>,
    pub nodes_to_drain: Vec<(NodeHandle, DrainOrder)>,
    pub emptying_nodes: Vec<NodeId>,
    /// For Karpenter, which need not be there to read them.
    pub interrupted_nodes: Vec<NodeHandle>,
}

impl Changes {
    #[inline]
    pub fn raise_version(&mut self) {
        self.version += 1;
    }

    #[inline]
    fn inbox(&mut self, workload: WorkloadId) -> &mut Inbox {
        grown(&mut self.inboxes, workload.index())
    }

    pub fn queue_refused(&mut self, ledger: usize) {
        self.workloads.push_back(Next::Refused { ledger, from: None });
    }

    #[inline]
    pub fn next_of(&mut self, workload: WorkloadId) -> Option<WorkloadChange> {
        self.inbox(workload).changes.pop_front()
    }

    pub fn watch_pods(&mut self, workload: WorkloadId, watch: bool) {
        self.inbox(workload).ignores_pods = !watch;
    }
}

impl Store {
    /// Rises whenever a pod comes, is placed, gains or loses readiness or goes, and with any change to a node or another
    /// object. An actor that found nothing to do need not look again until it has.
    pub fn version(&self) -> u64 {
        self.changes.version
    }

    /// The same for nodes alone.
    pub fn node_version(&self) -> u64 {
        self.changes.node_version
    }

    #[inline]
    pub fn has_unread_changes(&self) -> bool {
        let Changes { workloads, nodes_to_drain, emptying_nodes, .. } = &self.changes;
        !(workloads.is_empty() && nodes_to_drain.is_empty() && emptying_nodes.is_empty())
    }

    #[inline]
    pub(super) fn next_workload(&mut self) -> Option<WorkloadId> {
        loop {
            match self.changes.workloads.pop_front()? {
                Next::Workload(workload) => {
                    self.changes.inbox(workload).is_queued = false;
                    return Some(workload);
                }
                Next::Refused { ledger, from } => {
                    if from.is_none() {
                        self.quotas.begin_turn(ledger);
                    }
                    if let Some((ticket, workload)) = self.next_with_room(ledger, from.unwrap_or(0)) {
                        self.changes.workloads.push_front(Next::Refused { ledger, from: Some(ticket + 1) });
                        return Some(workload);
                    }
                }
            }
        }
    }

    /// A deleted workload has nothing to do, and reads its changes if it is applied again.
    #[inline]
    pub(super) fn requeue(&mut self, workload: WorkloadId) {
        if self.workloads[workload].is_reconciled()
            && !std::mem::replace(&mut self.changes.inbox(workload).is_queued, true)
        {
            self.changes.workloads.push_back(Next::Workload(workload));
        }
    }

    pub(super) fn workload_changed(&mut self, workload: WorkloadId, change: WorkloadChange) {
        self.changes.inbox(workload).changes.push_back(change);
        self.requeue(workload);
    }

    pub(super) fn policies_changed(&mut self) {
        let watching = self.changes.inboxes.iter_mut().zip(self.workloads.iter());
        for (inbox, _) in watching.filter(|(inbox, workload)| workload.has_controller() && !inbox.ignores_pods) {
            inbox.changes.push_back(WorkloadChange::Policies);
        }
    }

    pub(super) fn node_changed(&mut self, node: NodeId) {
        self.changes.raise_version();
        self.changes.node_version += 1;
        for index in 0..self.workloads.daemon_sets.len() {
            let workload = self.workloads.daemon_sets[index];
            if self.workloads[workload].spec.is_some() {
                self.workload_changed(workload, WorkloadChange::Node(node));
            }
        }
    }

    #[inline]
    pub(super) fn pod_changed(&mut self, id: PodId, event: PodEvent) {
        if matches!(event, PodEvent::Created | PodEvent::Ended(_) | PodEvent::Gone) {
            self.changes.raise_version();
        }
        let pod @ &Pod { revision: Some(revision), number, available, .. } = &self.pods[id] else { return };
        let workload = self.revisions[revision].workload;
        if !self.workloads[workload].has_controller() {
            return;
        }
        // No figure needs these, but HPAs and the descheduler count such pods.
        let is_watched = || !self.scenario.loads.is_empty() || !matches!(self.scenario.descheduling, Cadence::Never);
        if matches!(event, PodEvent::Created | PodEvent::Gone) && is_watched() {
            self.census.touch(workload);
        }
        let inbox = self.changes.inbox(workload);
        if !inbox.ignores_pods {
            let (pinned, index, restarts) =
                pod.extras.as_ref().map_or((None, None, 0), |extras| (extras.pinned, extras.index, extras.restarts));
            let change = PodChange {
                event,
                id,
                revision,
                number,
                pinned,
                is_available: available,
                has_run: pod.has_run(),
                index,
                restarts,
            };
            inbox.changes.push_back(WorkloadChange::Pod(change));
        }
        if event != PodEvent::Progressed {
            self.requeue(workload);
        }
    }
}
