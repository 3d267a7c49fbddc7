//! Who is where: each workload's pods by zone, and each zone's capacity. It is published once an instant is over.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::pod::{State, WorkloadId, ZoneId};
use super::records::{WorkloadState, ZoneCapacity, ZoneCount};
use super::world::World;
use crate::model::{Name, Size, Time};
use crate::scheduler::cluster::nodes::NodeState;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::ids::{Interned, grown, ids};

ids!(ReachId);

/// The nodes that some node selector and required affinity allow.
#[derive(Debug, Default)]
struct Reach {
    nodes_by_zone: Vec<u32>,
    workloads: Vec<WorkloadId>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pods {
    pub running: u32,
    pub starting: u32,
    stopped: u32,
}

#[derive(Debug, Default)]
struct Headcount {
    by_zone: Vec<Pods>,
    reach: Option<ReachId>,
    has_changed: bool,
}

#[derive(Debug, Default)]
pub struct Census {
    zone_ids: FxHashMap<Option<Name>, ZoneId>,
    /// The zones that have a name, sorted by it.
    named_zones: Vec<(Name, ZoneId)>,
    capacity: IndexVec<ZoneId, ZoneCapacity>,
    capacity_has_changed: bool,
    reaches: Interned<ReachId, NodeRule, Reach>,
    headcounts: Vec<Headcount>,
    changed: Vec<WorkloadId>,
    buffer: Vec<ZoneCount>,
}

fn step(count: &mut u32, up: bool) {
    *count = if up { *count + 1 } else { *count - 1 };
}

/// Wraps, so that taking away always undoes adding.
fn shift(sum: &mut Size, size: Size, up: bool) {
    let change = if up { i64::wrapping_add } else { i64::wrapping_sub };
    *sum = Size { millicores: change(sum.millicores, size.millicores), bytes: change(sum.bytes, size.bytes) };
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
    pub fn add_requests(&mut self, zone: ZoneId, size: Size, up: bool) {
        shift(&mut self.capacity_mut(zone).requested, size, up);
    }

    pub fn add_instance(&mut self, zone: ZoneId, size: Size, up: bool) {
        let capacity = self.capacity_mut(zone);
        step(&mut capacity.instances, up);
        shift(&mut capacity.instance_size, size, up);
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
                Some(cost) => {
                    capacity.hourly_cost_micros = change(capacity.hourly_cost_micros, (cost * 1e6 + 0.5) as u64)
                }
                None => step(&mut capacity.unpriced_nodes, up),
            }
        }
        for id in self.reaches.ids() {
            let (rule, reach) = self.reaches.entry_mut(id);
            if rule.value(&node.spec, node.is_virtual) == 0 {
                let nodes = grown(&mut reach.nodes_by_zone, zone.index());
                step(nodes, up);
                if *nodes == u32::from(up) {
                    reach.workloads.clone().into_iter().for_each(|workload| self.touch(workload));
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
    pub fn move_pod(&mut self, workload: WorkloadId, zone: ZoneId, from: State, to: State) {
        self.touch(workload);
        let pods = grown(&mut self.headcounts[workload.index()].by_zone, zone.index());
        for (state, up) in [(from, false), (to, true)] {
            match state {
                State::Starting | State::Stalled => step(&mut pods.starting, up),
                State::Running => step(&mut pods.running, up),
                State::Stopped => step(&mut pods.stopped, up),
                _ => {}
            }
        }
    }

    #[cfg(test)]
    pub fn pods_by_zone(&self, workload: WorkloadId) -> &[Pods] {
        self.headcounts.get(workload.index()).map_or(&[], |headcount| &headcount.by_zone)
    }
}

impl World<'_> {
    /// The workload's zones are those of the nodes that `rule` does not refuse.
    pub fn set_reach(&mut self, workload: WorkloadId, rule: NodeRule) {
        let (census, nodes) = (&mut self.census, &self.scheduler.cluster.nodes);
        let survey = |rule: &NodeRule| {
            let mut reach = Reach::default();
            for (id, _) in nodes.existing().filter(|(_, node)| rule.value(&node.spec, node.is_virtual) == 0) {
                *grown(&mut reach.nodes_by_zone, self.fleet.machines[id].zone.index()) += 1;
            }
            reach
        };
        let reach = census.reaches.intern(rule, survey).0;
        census.touch(workload);
        let old = census.headcounts[workload.index()].reach.replace(reach);
        if old != Some(reach) {
            old.into_iter().for_each(|old| census.reaches[old].workloads.retain(|&other| other != workload));
            census.reaches[reach].workloads.push(workload);
        }
    }

    pub fn publish_census(&mut self) {
        let census = &mut self.census;
        census.changed.sort_unstable();
        for index in 0..census.changed.len() {
            let workload = census.changed[index];
            census.headcounts[workload.index()].has_changed = false;
            let allowed =
                census.headcounts[workload.index()].reach.map_or(&[][..], |reach| &census.reaches[reach].nodes_by_zone);
            let by_zone = &census.headcounts[workload.index()].by_zone;
            let mut length = 0;
            for (name, zone) in &census.named_zones {
                let pods = by_zone.get(zone.index()).copied().unwrap_or_default();
                if pods == Pods::default() && allowed.get(zone.index()).is_none_or(|&nodes| nodes == 0) {
                    continue;
                }
                // The buffer mostly holds the right names already, and keeping them spares two atomic counts.
                if census.buffer.get(length).is_none_or(|known| !std::sync::Arc::ptr_eq(&known.zone, name)) {
                    census.buffer.truncate(length);
                    census.buffer.push(ZoneCount { zone: name.clone(), running: 0, starting: 0 });
                }
                (census.buffer[length].running, census.buffer[length].starting) = (pods.running, pods.starting);
                length += 1;
            }
            let running = by_zone.iter().map(|pods| pods.running).sum();
            let state =
                WorkloadState { wanted: self.workloads[workload].wanted(), running, zones: &census.buffer[..length] };
            self.observer.workload_state(self.now, workload.index(), &state);
        }
        census.changed.clear();
        if std::mem::take(&mut census.capacity_has_changed) || self.now == Time::ZERO {
            self.observer.capacity(self.now, census.capacity.as_raw_slice());
        }
    }
}
