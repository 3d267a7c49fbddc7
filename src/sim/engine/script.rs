//! The scenario's scripted events.

use std::sync::Arc;

use crate::model::{Action, Error, Event, Node, NodePick, Scenario, Time, WorkloadRef};
use crate::scheduler::ids::NodeId;
use crate::sim::records::{Cause, Removal};
use crate::sim::store::{Api, WorkloadId};

#[derive(Clone)]
pub struct Script {
    /// By time. Shared with the scenario and with forks, until one adds to it.
    events: Arc<Vec<Event>>,
    done: usize,
}

impl Script {
    pub fn new(scenario: &Scenario) -> Script {
        Script { events: scenario.events.clone(), done: 0 }
    }

    pub fn insert(&mut self, event: Event) {
        let place = self.events.partition_point(|other| other.at <= event.at);
        debug_assert!(place >= self.done, "an event was added in the past");
        Arc::make_mut(&mut self.events).insert(place, event);
    }

    pub fn next_time(&self) -> Option<Time> {
        self.events.get(self.done).map(|event| event.at)
    }

    /// 0 with no event.
    pub fn last_time(&self) -> Time {
        self.events.last().map_or(Time::ZERO, |event| event.at)
    }

    pub fn take_due(&mut self, now: Time) -> Option<&Action> {
        let event = self.events.get(self.done).filter(|event| event.at <= now)?;
        self.done += 1;
        Some(&event.action)
    }
}

/// Does the part of an event that is over at once. The actors see it afterwards, and take on any that lasts.
pub fn perform(action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
    api.count_work()?;
    api.note_progress();
    api.log("scripted", |_| action.to_string());
    let mut targets = Targets { action, api };
    match action {
        Action::Apply(objects) => api.apply(objects)?,
        Action::ScaleWorkload { workload, replicas } => match targets.api.find_job_of_cron(workload) {
            Some(job) => api.scale_job(job, *replicas),
            None => targets.workload(workload).into_iter().for_each(|id| api.scale(id, *replicas)),
        },
        Action::Restart(workload) => targets.workload(workload).into_iter().for_each(|id| api.restart(id)),
        Action::Surge(workload) => _ = targets.workload(workload),
        Action::DeleteWorkload(workload) => match targets.api.find_job_of_cron(workload) {
            Some(job) => api.delete_job(job, Cause::WorkloadDeletion),
            None => targets.workload(workload).into_iter().for_each(|id| api.delete_workload(id)),
        },
        Action::ScaleGroup { group, nodes } => api.resize_group(*group, nodes)?,
        Action::Label { nodes, set, remove } => targets.change_nodes(nodes, |node| {
            remove.iter().for_each(|key| node.labels.remove(key));
            set.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
        }),
        Action::Taint { nodes, add, remove } => targets.change_nodes(nodes, |node| {
            node.taints.retain(|old| {
                !remove.contains(&old.key) && !add.iter().any(|new| (&new.key, new.effect) == (&old.key, old.effect))
            });
            node.taints.extend(add.iter().cloned());
        }),
        Action::Cordon(nodes) | Action::Drain(nodes) => targets.change_nodes(nodes, |node| node.unschedulable = true),
        Action::Upgrade(upgrade) => _ = targets.nodes(&upgrade.nodes),
        Action::Uncordon(nodes) => targets.change_nodes(nodes, |node| node.unschedulable = false),
        Action::DeleteNodes(pick) => {
            targets.nodes(pick).into_iter().for_each(|node| api.remove_node(node, Removal::Event))
        }
        Action::DeletePod { namespace, name } => match targets.api.find_pod(namespace, name) {
            Some(pod) => api.delete_pod(pod, Cause::Event),
            None => targets.warn_of_none(),
        },
        Action::Outage { nodes: pick, duration, eviction_interval } => {
            targets.nodes(pick);
            api.begin_outage(pick, *duration, *eviction_interval);
        }
        Action::SoldOut { offerings, duration } => api.sell_out(offerings, *duration),
        Action::Interrupt(pick) => _ = targets.nodes(pick),
        Action::Elastic { zone, change } => api.change_elastic(zone.as_ref(), change),
    }
    Ok(())
}

/// Finds what an event names, and warns if that is not there.
struct Targets<'a, 'w> {
    action: &'a Action,
    api: &'a mut Api<'w>,
}

impl Targets<'_, '_> {
    fn warn_of_none(&mut self) {
        let (action, now) = (self.action, self.api.now());
        self.api.warn(
            "idle-event",
            format!("the event `{action}` at {now} did nothing: no such thing existed at that time"),
        );
    }

    fn workload(&mut self, workload: &WorkloadRef) -> Option<WorkloadId> {
        let found = self.api.find_workload(workload);
        if found.is_none() {
            self.warn_of_none();
        }
        found
    }

    fn nodes(&mut self, pick: &NodePick) -> Vec<NodeId> {
        let found = self.api.pick_nodes(pick);
        if found.is_empty() {
            self.warn_of_none();
        }
        found
    }

    fn change_nodes(&mut self, pick: &NodePick, change: impl Fn(&mut Node)) {
        self.nodes(pick).into_iter().for_each(|node| self.api.change_node(node, &change));
    }
}
