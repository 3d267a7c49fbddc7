//! Time 0, and the scenario's scripted events.

use std::sync::Arc;

use super::pod::WorkloadId;
use super::world::World;
use crate::model::{Action, Error, Node, NodePick, Object, Scenario, WorkloadRef};
use crate::scheduler::ids::NodeId;

/// Whether some event has to find a Pod object by its name.
pub fn names_pods(scenario: &Scenario) -> bool {
    scenario.events.iter().any(|event| match &event.action {
        Action::Apply(objects) => objects.iter().any(|object| matches!(object, Object::Pod(_))),
        action => matches!(action, Action::DeletePod { .. }),
    })
}

impl World<'_> {
    pub fn set_up(&mut self) -> Result<(), Error> {
        let scenario = self.scenario;
        self.apply_surroundings(&scenario.objects)?;
        let sizes = scenario.node_groups.iter().flat_map(|group| &group.zones);
        sizes.enumerate().try_for_each(|(pool, (_, nodes))| self.resize_pool(pool, *nodes))?;
        if let Some(elastic) = &scenario.elastic {
            for (index, (zone, _)) in elastic.zones.iter().enumerate() {
                let node = elastic.virtual_node(zone);
                if self.fleet.find(&node.name).is_some() {
                    return Err(Error::new(format!(
                        "`elastic` needs the name {} for a virtual node, but the input has a Node of that name. Remove the Node",
                        node.name
                    )));
                }
                self.provider.zones[index].node = Some(self.apply_node(Arc::new(node), Some(index))?);
            }
        }
        self.apply_workloads_and_pods(&scenario.objects)?;
        self.open_streams();
        Ok(())
    }

    /// All that pods and workloads may refer to, so that the order of objects does not matter.
    fn apply_surroundings(&mut self, objects: &[Object]) -> Result<(), Error> {
        for object in objects {
            let cluster = &mut self.scheduler.cluster;
            match object {
                Object::Node(node) => _ = self.apply_node(node.clone(), None)?,
                Object::Namespace { name, labels } => cluster.set_namespace(name, labels),
                Object::Service(service) => cluster.set_service(service),
                Object::ResourcePolicy(policy) => cluster.set_policy(policy),
                Object::Budget(budget) => self.budgets.apply(budget, cluster),
                Object::Claim(claim) => {
                    self.claims.insert((claim.namespace.clone(), claim.name.clone()), claim.volume.clone());
                }
                Object::Pod(_) | Object::Workload(_) => continue,
            }
            if matches!(object, Object::Namespace { .. } | Object::ResourcePolicy(_)) {
                self.provider.routes.clear();
                self.forget_deletion_orders();
                self.scheduler.changes().rules = true;
            }
            self.activity += 1;
        }
        Ok(())
    }

    pub fn perform(&mut self, action: &Action) -> Result<(), Error> {
        self.count_work()?;
        self.log("scripted", None, || Some(action.to_string()));
        match action {
            Action::Apply(objects) => {
                self.apply_surroundings(objects)?;
                self.apply_workloads_and_pods(objects)?;
            }
            Action::ScaleWorkload { workload, replicas } => {
                self.with_workload(action, workload, |world, id| world.scale_workload(id, *replicas));
            }
            Action::Restart(workload) => self.with_workload(action, workload, World::restart_workload),
            Action::DeleteWorkload(workload) => self.with_workload(action, workload, World::delete_workload),
            Action::ScaleGroup { group, nodes } => {
                let first = self.fleet.pools.partition_point(|pool| pool.group < *group);
                for (pool, nodes) in (first..).zip(nodes) {
                    nodes.map_or(Ok(()), |nodes| self.resize_pool(pool, nodes))?;
                }
            }
            Action::Label { nodes, set, remove } => self.change_nodes(action, nodes, |node| {
                remove.iter().for_each(|key| node.labels.remove(key));
                set.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
            }),
            Action::Taint { nodes, add, remove } => self.change_nodes(action, nodes, |node| {
                node.taints.retain(|old| {
                    !remove.contains(&old.key)
                        && !add.iter().any(|new| (&new.key, new.effect) == (&old.key, old.effect))
                });
                node.taints.extend(add.iter().cloned());
            }),
            Action::Cordon(nodes) => self.change_nodes(action, nodes, |node| node.unschedulable = true),
            Action::Uncordon(nodes) => self.change_nodes(action, nodes, |node| node.unschedulable = false),
            Action::Drain(pick) => {
                let nodes = self.picked(action, pick);
                self.begin_drain(pick.to_string(), "drain", &nodes);
            }
            Action::DeleteNodes(pick) => self.picked(action, pick).into_iter().for_each(|node| self.remove_node(node)),
            Action::DeletePod { namespace, name } => match self.find_pod(namespace, name) {
                Some(pod) => self.delete_pod(pod, "event"),
                None => self.warn_of_no_effect(action),
            },
            Action::Outage { nodes: pick, duration, eviction_interval } => {
                let nodes = self.picked(action, pick);
                self.begin_outage(pick, &nodes, *duration, *eviction_interval);
            }
            Action::Elastic { zone, change } => {
                let zones =
                    self.provider.zones.iter_mut().filter(|each| zone.as_ref().is_none_or(|zone| *zone == each.name));
                zones.for_each(|zone| zone.settings.change(change));
            }
        }
        Ok(())
    }

    fn warn_of_no_effect(&mut self, action: &Action) {
        self.warn(format!("the event `{action}` at {} did nothing: no such thing existed at that time", self.now));
    }

    fn with_workload(&mut self, action: &Action, workload: &WorkloadRef, act: impl FnOnce(&mut Self, WorkloadId)) {
        match self.find_workload(workload) {
            Some(id) => act(self, id),
            None => self.warn_of_no_effect(action),
        }
    }

    fn picked(&mut self, action: &Action, pick: &NodePick) -> Vec<NodeId> {
        let nodes = self.pick_nodes(pick);
        if nodes.is_empty() {
            self.warn_of_no_effect(action);
        }
        nodes
    }

    fn change_nodes(&mut self, action: &Action, pick: &NodePick, change: impl Fn(&mut Node)) {
        self.picked(action, pick).into_iter().for_each(|node| self.change_node(node, &change));
    }
}
