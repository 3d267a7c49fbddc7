//! Who is where: each workload's pods by zone, and each zone's capacity. It is published once an instant is over.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::pod::{Pod, PodState, RevisionId, WorkloadId, ZoneId};
use super::provider::Order;
use super::revisions::Revision;
use super::workloads::Workloads;
use crate::model::{Name, Size, Time, micros};
use crate::scheduler::cluster::nodes::{NodeState, ResourceNames, Shape};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::ids::{Interned, grown, ids};
use crate::scheduler::paged::Paged;
use crate::sim::records::{LoadState, Observer, Usage, WorkloadState, ZoneCapacity, ZoneCount};

ids!(EligibleId);

/// The nodes that some node selector and required affinity allow.
#[derive(Debug, Clone, Default)]
struct Eligible {
    nodes_by_zone: Vec<u32>,
    workloads: Vec<WorkloadId>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pods {
    pub running: u32,
    pub starting: u32,
    stopped: u32,
}

#[derive(Debug, Clone, Default)]
struct Headcount {
    by_zone: Vec<Pods>,
    serving: u32,
    eligible: Option<EligibleId>,
    has_changed: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Census {
    zone_ids: FxHashMap<Option<Name>, ZoneId>,
    /// The zones that have a name, sorted by it.
    named_zones: Vec<(Name, ZoneId)>,
    capacity: IndexVec<ZoneId, ZoneCapacity>,
    usage: Usage,
    capacity_has_changed: bool,
    eligibles: Interned<EligibleId, NodeRule, Eligible>,
    headcounts: Vec<Headcount>,
    changed: Vec<WorkloadId>,
    buffer: Vec<ZoneCount>,
}

pub fn step(count: &mut u32, up: bool) {
    *count = if up { *count + 1 } else { *count - 1 };
}

/// Wraps, so that taking away always undoes adding.
#[inline]
fn shift_amount(sum: &mut i64, amount: i64, up: bool) {
    *sum = if up { sum.wrapping_add(amount) } else { sum.wrapping_sub(amount) };
}

fn shift(sum: &mut Size, size: Size, up: bool) {
    shift_amount(&mut sum.millicores, size.millicores, up);
    shift_amount(&mut sum.bytes, size.bytes, up);
}

impl Census {
    pub fn zone(&mut self, name: Option<&Name>) -> ZoneId {
        *self.zone_ids.entry(name.cloned()).or_insert_with(|| {
            let id = self.capacity.push(ZoneCapacity { zone: name.cloned(), ..ZoneCapacity::default() });
            if let Some(name) = name {
                self.named_zones
                    .insert(self.named_zones.partition_point(|(other, _)| other < name), (name.clone(), id));
            }
            id
        })
    }

    pub fn zone_name(&self, zone: ZoneId) -> Option<&str> {
        self.capacity[zone].zone.as_deref()
    }

    #[inline]
    pub fn capacity_mut(&mut self, zone: ZoneId) -> &mut ZoneCapacity {
        self.capacity_has_changed = true;
        &mut self.capacity[zone]
    }

    #[inline]
    pub fn add_requests(&mut self, zone: ZoneId, shape: Shape<'_>, up: bool) {
        shift(&mut self.capacity_mut(zone).requested, shape.size(), up);
        shift_amount(&mut self.usage.pod_slots.requested, 1, up);
        for &(index, amount) in shape.others {
            shift_amount(&mut grown(&mut self.usage.others, index).1.requested, amount, up);
        }
    }

    /// `users` is the count of the pod's node.
    #[inline]
    pub fn count_user(&mut self, users: &mut u32, pod: &Pod, up: bool) {
        if !pod.stays_on_node() {
            step(users, up);
            if *users == u32::from(up) {
                step(&mut self.usage.nodes_in_use, up);
            }
        }
    }

    /// For a pod that joins or leaves the scheduler's queue.
    pub fn count_wanted(&mut self, shape: Shape<'_>, up: bool) {
        for &(index, _) in shape.others {
            step(&mut grown(&mut self.usage.others, index).1.waiting_pods, up);
            self.capacity_has_changed = true;
        }
    }

    /// Before `publish`: whether pods wait for which the scheduler has found no node.
    #[inline]
    pub fn set_unschedulable(&mut self, has_any: bool) {
        self.capacity_has_changed |= std::mem::replace(&mut self.usage.has_unschedulable, has_any) != has_any;
    }

    pub fn add_instance(&mut self, zone: ZoneId, order: Order, up: bool) {
        let capacity = self.capacity_mut(zone);
        step(&mut capacity.instances, up);
        shift(&mut capacity.instance_size, order.size, up);
        if order.is_spot {
            shift(&mut capacity.spot_size, order.size, up);
        }
    }

    /// A node that changes is counted in as it now is, and then out as it was, so that no zone seems to empty.
    pub fn add_node(&mut self, zone: ZoneId, node: &NodeState, is_down: bool, up: bool) {
        let capacity = self.capacity_mut(zone);
        if !node.is_virtual {
            step(&mut capacity.nodes, up);
            shift(&mut capacity.allocatable, node.allocatable, up);
            shift(&mut capacity.requested, node.load.size, up);
            if is_down {
                step(&mut capacity.nodes_down, up);
            }
            let change = if up { u64::wrapping_add } else { u64::wrapping_sub };
            match node.spec.hourly_cost {
                Some(cost) => capacity.hourly_cost_micros = change(capacity.hourly_cost_micros, micros(cost)),
                None => step(&mut capacity.unpriced_nodes, up),
            }
            let Usage { pod_slots, others, .. } = &mut self.usage;
            shift_amount(&mut pod_slots.allocatable, node.pod_slots, up);
            shift_amount(&mut pod_slots.requested, node.load.pods, up);
            for index in 0..node.allocatable_others.len().max(node.load.others.len()) {
                let (_, sums) = grown(others, index);
                shift_amount(&mut sums.allocatable, node.allocatable_other(index), up);
                shift_amount(&mut sums.requested, node.load.other(index), up);
            }
        }
        for id in self.eligibles.ids() {
            let (rule, eligible) = self.eligibles.entry_mut(id);
            if rule.value(&node.spec) == 0 {
                let nodes = grown(&mut eligible.nodes_by_zone, zone.index());
                step(nodes, up);
                if *nodes == u32::from(up) {
                    eligible.workloads.clone().into_iter().for_each(|workload| self.touch(workload));
                }
            }
        }
    }

    /// Has the workload published at the end of this instant.
    #[inline]
    pub fn touch(&mut self, workload: WorkloadId) {
        if !std::mem::replace(&mut grown(&mut self.headcounts, workload.index()).has_changed, true) {
            self.changed.push(workload);
        }
    }

    #[inline]
    pub fn move_pod(&mut self, workload: WorkloadId, zone: ZoneId, from: PodState, to: PodState) {
        self.touch(workload);
        let pods = grown(&mut self.headcounts[workload.index()].by_zone, zone.index());
        for (state, up) in [(from, false), (to, true)] {
            match state {
                PodState::Starting | PodState::Stalled => step(&mut pods.starting, up),
                PodState::Running => step(&mut pods.running, up),
                PodState::Stopped => step(&mut pods.stopped, up),
                _ => {}
            }
        }
    }

    #[inline]
    pub fn count_serving(&mut self, workload: WorkloadId, up: bool) {
        self.touch(workload);
        step(&mut self.headcounts[workload.index()].serving, up);
    }

    /// Those that are to be published.
    pub fn touched(&self) -> &[WorkloadId] {
        &self.changed
    }

    pub fn serving(&self, workload: WorkloadId) -> u32 {
        self.headcounts.get(workload.index()).map_or(0, |headcount| headcount.serving)
    }

    #[cfg(test)]
    pub fn pods_by_zone(&self, workload: WorkloadId) -> &[Pods] {
        self.headcounts.get(workload.index()).map_or(&[], |headcount| &headcount.by_zone)
    }

    /// The workload's zones are those of the nodes that `rule` does not refuse.
    pub fn set_eligible_nodes<'a>(
        &mut self,
        workload: WorkloadId,
        rule: NodeRule,
        nodes: impl Iterator<Item = (ZoneId, &'a NodeState)>,
    ) {
        let survey = |rule: &NodeRule| {
            let mut eligible = Eligible::default();
            for (zone, _) in nodes.filter(|(_, node)| rule.value(&node.spec) == 0) {
                *grown(&mut eligible.nodes_by_zone, zone.index()) += 1;
            }
            eligible
        };
        let eligible = self.eligibles.intern(rule, survey).0;
        self.touch(workload);
        let old = self.headcounts[workload.index()].eligible.replace(eligible);
        if old != Some(eligible) {
            old.into_iter().for_each(|old| self.eligibles[old].workloads.retain(|&other| other != workload));
            self.eligibles[eligible].workloads.push(workload);
        }
    }

    pub fn publish(
        &mut self,
        now: Time,
        workloads: &Workloads,
        revisions: &Paged<RevisionId, Revision>,
        names: &ResourceNames,
        observer: &mut dyn Observer,
    ) {
        self.changed.sort_unstable();
        for index in 0..self.changed.len() {
            let workload = self.changed[index];
            self.headcounts[workload.index()].has_changed = false;
            let allowed = self.headcounts[workload.index()]
                .eligible
                .map_or(&[][..], |eligible| &self.eligibles[eligible].nodes_by_zone);
            let by_zone = &self.headcounts[workload.index()].by_zone;
            let mut length = 0;
            for (name, zone) in &self.named_zones {
                let pods = by_zone.get(zone.index()).copied().unwrap_or_default();
                if pods == Pods::default() && allowed.get(zone.index()).is_none_or(|&nodes| nodes == 0) {
                    continue;
                }
                // The buffer mostly holds the right names already, and keeping them spares two atomic counts.
                if self.buffer.get(length).is_none_or(|known| !std::sync::Arc::ptr_eq(&known.zone, name)) {
                    self.buffer.truncate(length);
                    self.buffer.push(ZoneCount { zone: name.clone(), running: 0, starting: 0 });
                }
                (self.buffer[length].running, self.buffer[length].starting) = (pods.running, pods.starting);
                length += 1;
            }
            let running = by_zone.iter().map(|pods| pods.running).sum();
            let (entry, serving) = (&workloads[workload], self.serving(workload));
            let serving = entry.keeps_a_count().then_some(serving);
            let load = entry.load.as_ref().zip(entry.spec.as_ref()).map(|(load, spec)| {
                let own = entry.revisions.iter().map(|&id| &revisions[id]);
                let cpu =
                    |own: &Revision| own.meter.as_ref().unwrap_or(&spec.meter).cpu() as f64 * f64::from(own.serving);
                let bound: u32 = by_zone.iter().map(|pods| pods.running + pods.starting + pods.stopped).sum();
                LoadState {
                    load: load.clone(),
                    hpa: entry.hpa.clone(),
                    meter: spec.meter.clone(),
                    serving_millicores: own.clone().map(cpu).sum(),
                    starting: by_zone.iter().map(|pods| pods.starting).sum(),
                    waiting: own.map(|own| own.pods.len() as u32).sum::<u32>().saturating_sub(bound),
                }
            });
            let state = WorkloadState { wanted: entry.wanted(), running, serving, zones: &self.buffer[..length], load };
            observer.workload_state(now, workload.index(), &state);
        }
        self.changed.clear();
        if std::mem::take(&mut self.capacity_has_changed) || now == Time::ZERO {
            let unnamed = self.usage.others.iter_mut().enumerate().rev().take_while(|(_, (name, _))| name.is_empty());
            unnamed.for_each(|(index, (name, _))| *name = names.name(index).clone());
            observer.capacity(now, self.capacity.as_raw_slice(), &self.usage);
        }
    }
}
