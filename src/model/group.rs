//! Groups of like nodes, and cluster-autoscaler, which resizes them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{CapacityType, Delay, InstanceType, Labels, Name, Node, Resources, Selector, Taint, Time, VolumeLabels};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NodeGroup {
    pub name: Name,
    /// Each zone, with its count of nodes at time 0.
    pub zones: Vec<(Name, u32)>,
    pub source: NodeSource,
    /// Takes the place of the source's size.
    pub instance_type: Option<Arc<InstanceType>>,
    pub capacity_type: Option<CapacityType>,
    /// Added to the source's.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub hourly_cost: Option<f64>,
    pub autoscaling: Option<Autoscaling>,
}

/// What a group's new nodes are made from.
#[derive(Debug, Clone, PartialEq)]
pub enum NodeSource {
    Written { allocatable: Resources, pod_slots: i64, volume_labels: VolumeLabels },
    Adopted(Adoption),
}

impl Default for NodeSource {
    fn default() -> Self {
        NodeSource::Adopted(Adoption::default())
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Adoption {
    /// The Node objects that are the group's members.
    pub selector: Selector,
    /// By zone: the node that new ones copy.
    pub models: Vec<Arc<Node>>,
    /// It has `nodesPerZone`, so at time 0 it gets that many nodes, all of its own type.
    pub is_remade: bool,
}

impl NodeGroup {
    pub fn adoption(&self) -> Option<&Adoption> {
        if let NodeSource::Adopted(adoption) = &self.source { Some(adoption) } else { None }
    }

    pub fn adopts(&self, node: &Node) -> bool {
        self.adoption().is_some_and(|own| own.selector.matches(&node.labels))
    }

    pub fn node_name(&self, zone: usize, index: u32) -> Name {
        format!("{}-{}-{index}", self.name, self.zones[zone].0).into()
    }

    /// `zone` is a place in `zones`. With no `hourly_cost`, the cloud prices it.
    pub fn node(&self, zone: usize, index: u32) -> Node {
        let name = self.node_name(zone, index);
        let mut node = match &self.source {
            NodeSource::Written { allocatable, pod_slots, volume_labels } => Node {
                allocatable: allocatable.clone(),
                capacity: allocatable.size,
                pod_slots: *pod_slots,
                ..Node::in_zone(name, &self.zones[zone].0, &self.labels, volume_labels)
            },
            NodeSource::Adopted(adoption) => {
                let mut node = adoption.models[zone].successor(name);
                self.labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
                node
            }
        };
        if let Some(own) = self.instance_type.as_ref().filter(|own| Some(&own.name) != self.model_type(zone)) {
            node = own.carry(node);
        }
        self.capacity_type.into_iter().for_each(|own| own.mark(&mut node.labels));
        node.taints.retain(|taint| !self.taints.contains(taint));
        node.taints.extend(self.taints.iter().cloned());
        Node { hourly_cost: self.hourly_cost, ..node }
    }

    /// Whether an adopted node is of another type, or bought otherwise, than the group says.
    pub fn would_replace(&self, node: &Node) -> bool {
        self.instance_type.as_ref().is_some_and(|own| Some(&own.name) != node.instance_type())
            || self.capacity_type.is_some_and(|own| own != CapacityType::of(&node.labels))
    }

    fn model_type(&self, zone: usize) -> Option<&Name> {
        self.adoption()?.models[zone].instance_type()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Autoscaling {
    pub min_per_zone: u32,
    pub max_per_zone: u32,
    /// Over all its zones, as a dump gives the limits of a group that spans them.
    pub total: RangeInclusive<u32>,
    pub provision_time: Delay,
    /// The chance that an ordered node never comes. That is known at the end of its provision time.
    pub failure_rate: f64,
    /// Above zero.
    pub scan_interval: Time,
    pub scale_down_after: Time,
    /// By zone, for the priority expander.
    pub priorities: Vec<Option<i64>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expander {
    LeastWaste,
    LeastNodes,
    MostPods,
    Price,
    Priority,
    Random,
}

/// Its flags. Those that a group may set for itself are in `Autoscaling`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClusterAutoscaler {
    /// Each picks among the ties of the one before.
    pub expanders: Vec<Expander>,
    pub balances_similar_groups: bool,
    /// Beside those that always differ between similar groups.
    pub labels_ignored_in_balancing: Vec<Name>,
    pub enforces_min_size: bool,
    /// A scan that resized a group is followed by another at once.
    pub has_frequent_loops: bool,
    pub expendable_below: i32,
    pub new_pod_delay: Time,
    pub max_nodes: u32,
    pub max_nodes_per_scale_up: u32,
    /// Of all nodes together.
    pub millicores: (i64, i64),
    pub bytes: (i64, i64),
    pub max_provision_time: Time,
    pub first_backoff: Time,
    pub longest_backoff: Time,
    pub backoff_reset: Time,
    /// It halts with more unready nodes than both of these.
    pub ok_unready_count: u32,
    pub ok_unready_share: f64,
    /// `None` if it is turned off.
    pub scale_down: Option<ScaleDown>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScaleDown {
    pub threshold: f64,
    pub gpu_threshold: f64,
    pub ignores_daemon_sets: bool,
    /// `None`: unready nodes stay.
    pub unready_time: Option<Time>,
    pub delay_after_add: Time,
    pub delay_after_delete: Time,
    pub delay_after_failure: Time,
    /// The delay after a scale-up holds only for the group that grew.
    pub delays_are_local: bool,
    pub recheck_after: Time,
    pub most_at_once: u32,
    pub most_drains_at_once: u32,
    pub longest_termination: Time,
    /// What keeps a node: pods of `kube-system` with no budget, up to this age.
    pub spares_system_pods_for: Time,
    pub spares_local_storage: bool,
    pub spares_custom_controllers: bool,
}
