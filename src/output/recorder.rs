//! Writes a run's records to its tables as they come.

use std::collections::BTreeSet;

use super::provenance::Provenance;
use super::table::{Kind, MOST_RESOURCES, Table};
use super::{Staging, interrupted};
use crate::metrics::{Collector, skew_floor};
use crate::model::{CapacityType, Error, Name, Scenario, Size, Time};
use crate::scheduler::ids::grown;
use crate::sim::{
    Cause, EventRecord, MachineRecord, Observer, PodRecord, Usage, WorkloadIndex, WorkloadInfo, WorkloadState,
    ZoneCapacity,
};

const PODS: &[(&str, Kind)] = &[
    ("namespace", Kind::Label),
    ("pod", Kind::Text),
    ("kind", Kind::Label),
    ("workload", Kind::Label),
    ("node", Kind::Label),
    ("zone", Kind::Label),
    ("phase", Kind::Label),
    ("submitted_s", Kind::Seconds),
    ("scheduled_s", Kind::Seconds),
    ("running_s", Kind::Seconds),
    ("ended_s", Kind::Seconds),
    ("pending_s", Kind::Seconds),
    ("gated_s", Kind::Seconds),
    ("creation_attempts", Kind::Count),
    ("reason", Kind::Label),
    ("starting_s", Kind::Seconds),
    ("deleted_by", Kind::Label),
    ("pod_id", Kind::Count),
    ("requested_millicores", Kind::Count),
    ("requested_bytes", Kind::Count),
];

const ZONES: &[(&str, Kind)] = &[
    ("time_s", Kind::Seconds),
    ("namespace", Kind::Label),
    ("kind", Kind::Label),
    ("workload", Kind::Label),
    ("zone", Kind::Label),
    ("running", Kind::Count),
    ("starting", Kind::Count),
    ("skew", Kind::Count),
];

const REPLICAS: &[(&str, Kind)] = &[
    ("time_s", Kind::Seconds),
    ("namespace", Kind::Label),
    ("kind", Kind::Label),
    ("workload", Kind::Label),
    ("wanted", Kind::Count),
    ("serving", Kind::Count),
];

const NODES: &[(&str, Kind)] = &[
    ("time_s", Kind::Seconds),
    ("zone", Kind::Label),
    ("nodes", Kind::Count),
    ("nodes_down", Kind::Count),
    ("allocatable_millicores", Kind::Count),
    ("allocatable_bytes", Kind::Count),
    ("requested_millicores", Kind::Count),
    ("requested_bytes", Kind::Count),
    ("instances", Kind::Count),
    ("instance_millicores", Kind::Count),
    ("instance_bytes", Kind::Count),
];

const MACHINES: &[(&str, Kind)] = &[
    ("node", Kind::Text),
    ("zone", Kind::Label),
    ("group", Kind::Label),
    ("instance_type", Kind::Label),
    ("capacity_type", Kind::Label),
    ("ordered_s", Kind::Seconds),
    ("ready_s", Kind::Seconds),
    ("removed_s", Kind::Seconds),
    ("removed_by", Kind::Label),
    ("hourly_cost", Kind::Number),
    ("allocatable_millicores", Kind::Count),
    ("allocatable_bytes", Kind::Count),
    ("requested_millicores", Kind::Count),
    ("requested_bytes", Kind::Count),
    ("pods", Kind::Count),
];

const EVENTS: &[(&str, Kind)] = &[
    ("time_s", Kind::Seconds),
    ("event", Kind::Label),
    ("namespace", Kind::Label),
    ("pod", Kind::Text),
    ("node", Kind::Label),
    ("detail", Kind::Label),
    ("pod_id", Kind::Count),
];

/// The workloads that are due a row.
#[derive(Default)]
struct Changed {
    workloads: Vec<WorkloadIndex>,
    is_listed: Vec<bool>,
}

impl Changed {
    #[inline]
    fn add_if(&mut self, index: WorkloadIndex, is_news: impl FnOnce() -> bool) {
        let is_listed = grown(&mut self.is_listed, index);
        if !*is_listed && is_news() {
            *is_listed = true;
            self.workloads.push(index);
        }
    }

    fn take(&mut self) -> impl Iterator<Item = WorkloadIndex> {
        self.workloads.sort_unstable();
        self.workloads.drain(..).inspect(|&index| self.is_listed[index] = false)
    }
}

/// The tables of one run.
pub struct RunTables {
    pods: Table,
    /// Those beyond cpu and memory, which have the last columns of `pods`.
    resources: Vec<Name>,
    zones: Table,
    replicas: Table,
    nodes: Table,
    machines: Table,
    events: Option<Table>,
    sample_interval: Time,
    /// When the changes below get their rows: the first multiple of `sample_interval` at or after them.
    due: Time,
    changed_zones: Changed,
    changed_replicas: Changed,
    capacity: Vec<ZoneCapacity>,
    capacity_changed: bool,
}

impl RunTables {
    pub fn create(
        staging: &mut Staging<'_>,
        provenance: &Provenance,
        log_events: bool,
        scenario: &Scenario,
    ) -> Result<RunTables, Error> {
        let requested = scenario.all_requests().flat_map(|requests| &requests.amounts.others).map(|(name, _)| name);
        let resources: Vec<Name> = BTreeSet::from_iter(requested).into_iter().take(MOST_RESOURCES).cloned().collect();
        let headings: Vec<String> = resources.iter().map(|name| format!("requested.{name}")).collect();
        let of_pods =
            Vec::from_iter(PODS.iter().copied().chain(headings.iter().map(|own| (own.as_str(), Kind::Count))));
        let mut table = |name, columns| Table::create(staging, name, columns, provenance);
        Ok(RunTables {
            pods: table("pods", &of_pods)?,
            resources,
            zones: table("zones", ZONES)?,
            replicas: table("replicas", REPLICAS)?,
            nodes: table("nodes", NODES)?,
            machines: table("machines", MACHINES)?,
            events: log_events.then(|| table("events", EVENTS)).transpose()?,
            sample_interval: scenario.sample_interval,
            due: Time::ZERO,
            changed_zones: Changed::default(),
            changed_replicas: Changed::default(),
            capacity: Vec::new(),
            capacity_changed: false,
        })
    }

    /// Adds the last rows, and starts to write them.
    pub fn close(&mut self, end: Time, collector: &Collector) {
        self.write_samples(self.due.min(end), collector);
        let RunTables { pods, zones, replicas, nodes, machines, events, .. } = self;
        [pods, zones, replicas, nodes, machines].into_iter().chain(events).for_each(Table::close);
    }

    /// Waits until all is written.
    pub fn finish(self) -> Result<(), Error> {
        [self.machines, self.nodes, self.replicas, self.zones, self.pods]
            .into_iter()
            .chain(self.events)
            .try_for_each(Table::finish)
    }

    /// Has to come before the collector hears of `now`, while it still holds the state at `due`.
    #[inline]
    fn advance(&mut self, now: Time, collector: &Collector) {
        if now > self.due {
            self.write_samples(self.due, collector);
            self.due = now.rounded_up(self.sample_interval);
        }
    }

    fn write_samples(&mut self, time: Time, collector: &Collector) {
        for index in self.changed_replicas.take() {
            let (info, (wanted, serving)) = (collector.info(index), collector.replicas(index).unwrap_or_default());
            let mut row = self.replicas.row();
            row.time(time).text(&*info.namespace).text(&*info.kind).text(&*info.name);
            row.count(u64::from(wanted)).count(u64::from(serving));
        }
        for index in self.changed_zones.take() {
            let (info, zones) = (collector.info(index), collector.zones(index));
            let floor = skew_floor(zones);
            for zone in zones {
                let mut row = self.zones.row();
                row.time(time).text(&*info.namespace).text(&*info.kind).text(&*info.name).text(&*zone.zone);
                row.count(u64::from(zone.running)).count(u64::from(zone.starting));
                row.count(u64::from(zone.running - floor));
            }
        }
        if std::mem::take(&mut self.capacity_changed) {
            for zone in &self.capacity {
                let pair = |size: Size| [size.millicores, size.bytes].map(|amount| amount.max(0) as u64);
                let (allocatable, requested) = (pair(zone.allocatable), pair(zone.requested));
                let instance = pair(zone.instance_size);
                let mut row = self.nodes.row();
                row.time(time).text(zone.zone.as_deref()).count(u64::from(zone.nodes));
                row.count(u64::from(zone.nodes_down)).count(allocatable[0]).count(allocatable[1]);
                row.count(requested[0]).count(requested[1]);
                row.count(u64::from(zone.instances)).count(instance[0]).count(instance[1]);
            }
        }
    }
}

/// Hands a run's records to the collector and, if there are any, to the tables.
pub struct Recorder<'a> {
    pub collector: Collector,
    pub tables: Option<RunTables>,
    /// Told the simulated time, and the number of pods so far.
    pub on_progress: &'a mut dyn FnMut(Time, u64),
}

impl Observer for Recorder<'_> {
    fn workload(&mut self, index: WorkloadIndex, info: &WorkloadInfo) {
        self.collector.workload(index, info);
    }

    fn pod(&mut self, pod: &PodRecord<'_>) {
        self.collector.pod(pod);
        let Some(tables) = &mut self.tables else { return };
        let workload = pod.workload.map(|index| self.collector.info(index));
        let mut row = tables.pods.row();
        row.text(pod.namespace).text(pod.name).text(workload.map(|w| &*w.kind)).text(workload.map(|w| &*w.name));
        row.text(pod.node).text(pod.zone).text(pod.phase.as_str());
        row.time(pod.submitted).time(pod.scheduled).time(pod.running).time(pod.ended).time(pod.pending);
        row.time(pod.gated).count(pod.creation_attempts.map(u64::from)).text(pod.reason);
        row.time(pod.starting).text(pod.deleted_by.map(Cause::as_str)).count(u64::from(pod.id));
        row.count(pod.requests.size.millicores as u64).count(pod.requests.size.bytes as u64);
        tables.resources.iter().for_each(|name| _ = row.count(pod.requests.get(name) as u64));
    }

    fn workload_state(&mut self, now: Time, index: WorkloadIndex, state: &WorkloadState<'_>) {
        if let Some(tables) = &mut self.tables {
            tables.advance(now, &self.collector);
            tables.changed_zones.add_if(index, || self.collector.is_news(index, state.zones));
            tables.changed_replicas.add_if(index, || self.collector.replicas(index) != state.replicas());
        }
        self.collector.workload_state(now, index, state);
    }

    fn capacity(&mut self, now: Time, zones: &[ZoneCapacity], usage: &Usage) {
        if let Some(tables) = &mut self.tables {
            tables.advance(now, &self.collector);
            tables.capacity_changed |= tables.capacity.len() != zones.len();
            if tables.capacity.len() != zones.len() {
                tables.capacity = zones.to_vec();
            }
            // The zones keep their order, so their names need neither comparing nor copying.
            for (old, new) in tables.capacity.iter_mut().zip(zones) {
                let (zone, new) = (old.zone.take(), ZoneCapacity { zone: None, ..*new });
                tables.capacity_changed |= *old != new;
                *old = ZoneCapacity { zone, ..new };
            }
        }
        self.collector.capacity(now, zones, usage);
    }

    fn machine(&mut self, machine: &MachineRecord<'_>) {
        self.collector.machine(machine);
        let Some(tables) = &mut self.tables else { return };
        let (node, mut row) = (machine.node, tables.machines.row());
        row.text(&*node.name).text(node.zone().map(|own| &**own)).text(machine.group.map(|own| &**own));
        row.text(node.instance_type().map(|own| &**own)).text(CapacityType::of(&node.labels).as_str());
        row.time(machine.ordered).time(machine.ready).time(machine.removed.map(|(at, _)| at));
        row.text(machine.removed.map(|(_, removal)| removal.as_str())).number(node.hourly_cost);
        for amount in [node.allocatable.size, machine.requested].iter().flat_map(|size| [size.millicores, size.bytes]) {
            row.count(amount.max(0) as u64);
        }
        row.count(u64::from(machine.pods));
    }

    fn wants_events(&self) -> bool {
        self.tables.as_ref().is_some_and(|tables| tables.events.is_some())
    }

    fn event(&mut self, event: &EventRecord<'_>) {
        if let Some(table) = self.tables.as_mut().and_then(|tables| tables.events.as_mut()) {
            let mut row = table.row();
            row.time(event.time).text(event.event).text(event.namespace).text(event.pod);
            row.text(event.node).text(event.detail).count(event.pod_id.map(u64::from));
        }
    }

    fn progress(&mut self, now: Time, pods_submitted: u64) -> Result<(), Error> {
        (self.on_progress)(now, pods_submitted);
        if let Some(RunTables { pods, zones, replicas, nodes, machines, events, .. }) = &self.tables {
            [pods, zones, replicas, nodes, machines].into_iter().chain(events).try_for_each(Table::check)?;
        }
        interrupted::check()
    }
}
