//! A pod as the simulation keeps it, from its submission until it is gone.

use std::sync::Arc;

use super::attempts::{CreationFailure, Instance};
use crate::model::{Fault, Name, Phase, Time};
use crate::scheduler::Probe;
use crate::scheduler::ids::{ClassId, NodeId, PodId, ResidentId, ShapeId, ids};
use crate::sim::records::Cause;

ids! {
    WorkloadId,
    /// The pods that a workload made from one template. For a Deployment, a ReplicaSet.
    RevisionId,
    /// The nodes without a zone have one too.
    ZoneId,
    SubqueueId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodState {
    /// In the scheduling queue.
    Waiting,
    /// It names a node that does not exist.
    NodeMissing,
    /// It holds room on a node while the scheduler's `cycleTime` passes.
    Assumed,
    Starting,
    /// Its creation failed and will not be tried again.
    Stalled,
    Running,
    /// It ran until its node went down.
    Stopped,
    /// Deleted, but still on its node.
    Terminating,
    Gone,
}

/// The order of the scheduling queue: by priority, then by age. No two pods of a run have the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueOrder(u64);

impl QueueOrder {
    pub fn new(priority: i32, uid: u32) -> QueueOrder {
        QueueOrder(((i64::from(i32::MAX) - i64::from(priority)) as u64) << 32 | u64::from(uid))
    }

    pub fn priority(self) -> i32 {
        (i64::from(i32::MAX) - (self.0 >> 32) as i64) as i32
    }

    pub fn next(self) -> QueueOrder {
        QueueOrder(self.0.saturating_add(1))
    }
}

/// Names one pod for good, though its id may become another's.
#[derive(Debug, Clone, Copy)]
pub struct PodHandle {
    pub id: PodId,
    pub uid: u32,
}

/// How a pod came to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed(Failure),
    Deleted(Cause),
}

impl Ending {
    pub fn phase(self) -> Phase {
        match self {
            Ending::Succeeded => Phase::Succeeded,
            Ending::Failed(_) => Phase::Failed,
            Ending::Deleted(_) => Phase::Deleted,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Container,
    Creation(CreationFailure),
    Reclaimed,
    InInput,
}

impl Failure {
    pub fn as_str(self) -> &'static str {
        match self {
            Failure::Container => "its container exited with an error",
            Failure::Creation(failure) => failure.as_str(),
            Failure::Reclaimed => "BidFailed (its spot instance was reclaimed)",
            Failure::InInput => "it had failed in the input",
        }
    }
}

/// What few pods have, kept apart so that the many stay small. Forks share it.
#[derive(Debug, Clone, Default)]
pub struct Extras {
    /// Of a Pod object. Pods with neither name are called after their revision and `number`.
    pub name: Option<Name>,
    /// Unlike `name`, it need not be unique.
    pub traced_name: Option<Name>,
    /// A DaemonSet's pod may take only this node.
    pub pinned: Option<NodeId>,
    pub nominated: Option<NodeId>,
    /// How old a dumped pod was when it was applied, and how long it had run.
    pub age: Time,
    pub started_ago: Time,
    /// A node's own static pod, or a DaemonSet's: a drain leaves it.
    pub stays_on_node: bool,
    pub fault: Option<Fault>,
    /// The message of the real scheduler, if a dump says that it found no node.
    pub reported_unschedulable: Option<Name>,
    /// Of an Indexed Job's pod.
    pub index: Option<u32>,
    /// Of a Job's pod, after failures.
    pub restarts: u32,
}

#[derive(Debug, Clone)]
pub struct Pod {
    pub state: PodState,
    pub order: QueueOrder,
    /// Rises when the pod's timers are called off. It carries on when the slot is reused.
    pub generation: u32,
    pub class: ClassId,
    pub shape: ShapeId,
    pub revision: Option<RevisionId>,
    pub index_in_revision: u32,
    /// A StatefulSet's ordinal, or a count within the revision.
    pub number: u32,
    pub extras: Option<Arc<Extras>>,
    /// Means something only while it is `Waiting`.
    pub subqueue: SubqueueId,
    /// Until it does, `node` and `resident` mean nothing. Nor does `zone` until it is scheduled.
    pub holds_room: bool,
    pub node: NodeId,
    pub resident: ResidentId,
    pub zone: ZoneId,
    pub submitted: Time,
    /// `Time::NEVER` until it happens, like the next two.
    pub scheduled: Time,
    pub first_ran: Time,
    pub ready_since: Time,
    pub available: bool,
    /// It came as Running or finished.
    pub ran_in_input: bool,
    /// While it waits, less its subqueue's gate clock at the time that it joined.
    pub gated_micros: i64,
    pub lifetime: Time,
    pub ends_in_failure: bool,
    /// It is still terminating after its grace period.
    pub is_overdue: bool,
    pub instance: Instance,
}

impl Pod {
    pub fn new(class: ClassId, shape: ShapeId) -> Pod {
        Pod {
            state: PodState::Waiting,
            order: QueueOrder::default(),
            generation: 0,
            class,
            shape,
            revision: None,
            index_in_revision: 0,
            number: 0,
            extras: None,
            subqueue: SubqueueId::default(),
            holds_room: false,
            node: NodeId::default(),
            resident: ResidentId::default(),
            zone: ZoneId::default(),
            submitted: Time::ZERO,
            scheduled: Time::NEVER,
            first_ran: Time::NEVER,
            ready_since: Time::NEVER,
            available: false,
            ran_in_input: false,
            gated_micros: 0,
            lifetime: Time::NEVER,
            ends_in_failure: false,
            is_overdue: false,
            instance: Instance::default(),
        }
    }

    pub fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }

    /// How many pods were submitted before it.
    pub fn uid(&self) -> u32 {
        self.order.0 as u32
    }

    pub fn own_name(&self) -> Option<&Name> {
        self.extras.as_ref()?.name.as_ref()
    }

    /// A dumped pod was made before it was submitted.
    pub fn age(&self, now: Time) -> Time {
        now - self.submitted + self.extras.as_ref().map_or(Time::ZERO, |extras| extras.age)
    }

    pub fn started_ago(&self) -> Time {
        self.extras.as_ref().map_or(Time::ZERO, |extras| extras.started_ago)
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.extras.as_ref()?.fault.as_ref()
    }

    pub fn pinned(&self) -> Option<NodeId> {
        self.extras.as_ref()?.pinned
    }

    pub fn nominated(&self) -> Option<NodeId> {
        self.extras.as_ref()?.nominated
    }

    pub fn stays_on_node(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.stays_on_node)
    }

    /// Neither finished nor deleted.
    pub fn is_active(&self) -> bool {
        !matches!(self.state, PodState::Terminating | PodState::Gone)
    }

    pub fn is_bound(&self) -> bool {
        self.scheduled < Time::NEVER
    }

    pub fn has_run(&self) -> bool {
        self.first_ran < Time::NEVER
    }

    /// As the control plane sees it: a pod on a node that has only just gone down still is.
    pub fn is_ready(&self) -> bool {
        self.ready_since < Time::NEVER
    }

    pub fn is_serving(&self) -> bool {
        self.state == PodState::Running && self.is_ready()
    }

    pub fn probe(&self, pod: PodId) -> Probe {
        Probe { pod, class: self.class, shape: self.shape, pinned: self.pinned(), nominated: self.nominated() }
    }
}
