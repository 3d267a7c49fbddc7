//! What a run tells the outside: it emits these records and opens no file.

use std::sync::Arc;

use crate::model::{Error, Hpa, Load, Meter, Name, Node, Notice, Phase, Resources, Size, Time};

/// Numbers a run's workloads from 0, in the order that they are announced.
pub type WorkloadIndex = usize;

/// Times never go back from one call to the next, but for the past that a `PodRecord` looks back on.
pub trait Observer {
    /// A workload exists. Called again, with the same index, whenever its manifest is applied again.
    fn workload(&mut self, index: WorkloadIndex, info: &WorkloadInfo);
    /// Once for each pod: when it ends, or at the end of the run.
    fn pod(&mut self, pod: &PodRecord<'_>);
    /// At the end of each instant in which the workload's counts, zones or wanted replicas may have changed.
    fn workload_state(&mut self, now: Time, index: WorkloadIndex, state: &WorkloadState<'_>);
    /// At the end of each instant in which any of it changed: every zone that has ever had a node, in a fixed order.
    fn capacity(&mut self, now: Time, zones: &[ZoneCapacity], usage: &Usage);
    /// Once for each ordinary node: when it is removed, or at the end of the run.
    fn machine(&mut self, _machine: &MachineRecord<'_>) {}
    /// Whether `event` should be called. Asked when a run starts or goes on.
    fn wants_events(&self) -> bool;
    fn event(&mut self, event: &EventRecord<'_>);
    /// Every few thousand events. An error stops the run.
    fn progress(&mut self, now: Time, pods_submitted: u64) -> Result<(), Error>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct WorkloadInfo {
    pub namespace: Name,
    /// `Deployment`, `StatefulSet`, ..., `ArrivalStream`, or the kind that a dumped pod's owner reference names.
    pub kind: Name,
    pub name: Name,
    /// The lowest `maxSkew` of the zone constraints that it was written with, hard or soft.
    pub zone_max_skew: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PodRecord<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// How many pods were submitted before it.
    pub id: u32,
    pub requests: &'a Resources,
    pub workload: Option<WorkloadIndex>,
    pub node: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub phase: Phase,
    pub submitted: Time,
    pub scheduled: Option<Time>,
    /// When it first ran.
    pub running: Option<Time>,
    pub ended: Option<Time>,
    /// The input has it as started already, so its wait is not known.
    pub ran_in_input: bool,
    /// From submitted to running; for a pod that never ran, to its end or the run's.
    pub pending: Time,
    /// The part of `pending` during which only the strict gate kept it from a node.
    pub gated: Time,
    /// The part of `pending` after it was bound. What is neither this nor `gated` is the wait for a node.
    pub starting: Time,
    /// `None` unless it was bound to a virtual node.
    pub creation_attempts: Option<u32>,
    /// Why it is Pending or Failed.
    pub reason: Option<&'a str>,
    /// For a Deleted pod.
    pub deleted_by: Option<Cause>,
}

/// Why a pod was deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    ScaleDown,
    Rollout,
    Preemption,
    Drain,
    /// A drain ran out of time.
    DrainTimeout,
    Autoscaler,
    Karpenter,
    Descheduler,
    Taint,
    /// Evicted on notice that its spot instance or node is reclaimed.
    Spot,
    /// Its DaemonSet no longer wants it on its node.
    NodeChange,
    NodeRemoval,
    WorkloadDeletion,
    JobEnded,
    /// A scripted `delete`.
    Event,
    /// Another pod of its name was applied.
    Apply,
    /// It was terminating already.
    Input,
}

impl Cause {
    /// As the column `deleted_by` has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Cause::ScaleDown => "scale-down",
            Cause::Rollout => "rollout",
            Cause::Preemption => "preemption",
            Cause::Drain => "drain",
            Cause::DrainTimeout => "drain-timeout",
            Cause::Autoscaler => "autoscaler",
            Cause::Karpenter => "karpenter",
            Cause::Descheduler => "descheduler",
            Cause::Taint => "taint",
            Cause::Spot => "spot",
            Cause::NodeChange => "node change",
            Cause::NodeRemoval => "node removal",
            Cause::WorkloadDeletion => "workload deletion",
            Cause::JobEnded => "job ended",
            Cause::Event => "event",
            Cause::Apply => "apply",
            Cause::Input => "input",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct MachineRecord<'a> {
    /// As it was in the end.
    pub node: &'a Node,
    /// Its node group or NodePool.
    pub group: Option<&'a Name>,
    /// `None` for one that was given.
    pub ordered: Option<Time>,
    pub ready: Time,
    pub removed: Option<(Time, Removal)>,
    /// When it was removed, or at the end of the run.
    pub requested: Size,
    pub pods: u32,
}

/// Why a node was removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Autoscaler,
    Emptiness,
    Consolidation,
    Drift,
    Expiry,
    Interruption,
    Upgrade,
    /// A scripted `delete` or `scale`.
    Event,
    /// It was on its way out already, or its group is given other nodes.
    Input,
}

impl Removal {
    /// As the column `removed_by` has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Removal::Autoscaler => "autoscaler",
            Removal::Emptiness => "emptiness",
            Removal::Consolidation => "consolidation",
            Removal::Drift => "drift",
            Removal::Expiry => "expiry",
            Removal::Interruption => "interruption",
            Removal::Upgrade => "upgrade",
            Removal::Event => "event",
            Removal::Input => "input",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct WorkloadState<'a> {
    /// The replicas asked for. `None` for an arrival stream, a Job, and pods whose owner is not in the input.
    pub wanted: Option<u32>,
    /// On nodes without a zone too.
    pub running: u32,
    /// Running, ready and on a node that is up. `None` without a count of replicas, so for a DaemonSet too.
    pub serving: Option<u32>,
    /// The workload's zones, empty ones included, by name.
    pub zones: &'a [ZoneCount],
    /// `None` with neither `demand` nor an HPA, and once it is deleted.
    pub load: Option<LoadState>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LoadState {
    pub load: Arc<Load>,
    pub hpa: Option<Arc<Hpa>>,
    /// Of its present template.
    pub meter: Arc<Meter>,
    /// What its serving pods request.
    pub serving_millicores: f64,
    /// Its pods that are bound but not yet Running, and those that are not yet bound.
    pub starting: u32,
    pub waiting: u32,
}

impl WorkloadState<'_> {
    /// Wanted and serving.
    pub fn replicas(&self) -> Option<(u32, u32)> {
        self.wanted.zip(self.serving)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ZoneCount {
    pub zone: Name,
    pub running: u32,
    /// Bound, but not yet Running.
    pub starting: u32,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ZoneCapacity {
    /// `None` for the nodes without a zone.
    pub zone: Option<Name>,
    /// Ordinary nodes: virtual ones are in none of the next five figures.
    pub nodes: u32,
    /// Of those, the ones in an outage.
    pub nodes_down: u32,
    pub allocatable: Size,
    pub requested: Size,
    /// The sum of the nodes' prices in millionths, so that it stays exact as nodes come and go.
    pub hourly_cost_micros: u64,
    /// Ordinary nodes with no price.
    pub unpriced_nodes: u32,
    /// Elastic instances that are billed, and their rounded sizes.
    pub instances: u32,
    pub instance_size: Size,
    /// The part of that which is spot.
    pub spot_size: Size,
}

/// Of all ordinary nodes together.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Usage {
    /// Those with a pod that is neither a DaemonSet's nor static.
    pub nodes_in_use: u32,
    /// Pods wait, and the scheduler has none left to try.
    pub has_unschedulable: bool,
    pub pod_slots: ResourceSums,
    /// The resources beyond cpu and memory. Each keeps its place.
    pub others: Vec<(Name, ResourceSums)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ResourceSums {
    pub allocatable: i64,
    pub requested: i64,
    /// Those in the scheduler's queue that ask for it. It is kept only for `Usage::others`.
    pub waiting_pods: u32,
}

/// One line of the event log.
#[derive(Debug, Clone, PartialEq)]
pub struct EventRecord<'a> {
    pub time: Time,
    /// `submitted`, `scheduled`, `running`, `node-added`, `scripted`, ...
    pub event: &'static str,
    pub namespace: Option<&'a str>,
    pub pod: Option<&'a str>,
    pub pod_id: Option<u32>,
    pub node: Option<&'a str>,
    pub detail: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndReason {
    Until,
    Settled,
    CutOff,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub end: Time,
    pub end_reason: EndReason,
    /// Nothing that could start a Pending pod was left to happen, even if the run went on to `until`: the wait of such a
    /// pod is infinite.
    pub nothing_left: bool,
    /// Nothing was left to happen but endless arrivals, schedules, loops and hopeless retries.
    pub is_final: bool,
    /// Rollouts, drains and the like that can never finish, each with what blocks it.
    pub stuck: Vec<String>,
    /// For each of those that waits for a workload's pods.
    pub stuck_workloads: Vec<WorkloadIndex>,
    pub upgrades: Vec<UpgradeRecord>,
    pub holds: Vec<Hold>,
    pub notices: Vec<Notice>,
}

/// What keeps a rollout or a drain from finishing.
#[derive(Debug, Clone, PartialEq)]
pub enum Blocker {
    Rollout(WorkloadIndex),
    Eviction { workload: Option<WorkloadIndex>, pod: String, refusal: String },
}

#[derive(Debug, Clone, PartialEq)]
pub struct UpgradeRecord {
    /// `upgrade of node group general`.
    pub subject: String,
    pub began: Time,
    pub ended: Option<Time>,
    pub nodes: u32,
    pub nodes_done: u32,
}

/// The time for which a budget kept a drain, or any of an upgrade's, from evicting a pod.
#[derive(Debug, Clone, PartialEq)]
pub struct Hold {
    /// `drain of node n1`, or an upgrade's.
    pub subject: String,
    /// `NAMESPACE/NAME`. Those that select the same pod are joined by `and`.
    pub budget: String,
    pub time: Time,
}
