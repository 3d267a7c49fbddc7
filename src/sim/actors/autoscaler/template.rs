//! What a pool's next node is thought to be, and whether two pools' are alike enough to be balanced.
//!
//! Follows cluster-autoscaler's `simulator/node_info_utils.go` and `processors/nodegroupset/compare_nodegroups.go`.

use std::collections::BTreeSet;
use std::hash::Hash;

use crate::model::{Name, Node, Size, is_pool_key, is_zone_key};
use crate::scheduler::Probe;
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::ids::{NodeId, RuleId};
use crate::sim::store::WhatIf;

/// Beside a node's name, its zone and its pool.
const LABELS_THAT_DIFFER: [&str; 5] = [
    "alpha.eksctl.io/instance-id",
    "beta.kubernetes.io/fluentd-ds-ready",
    "k8s.amazonaws.com/eniConfig",
    "kubernetes.azure.com/node-image-version",
    "lifecycle",
];

#[derive(Debug)]
pub struct Template {
    pub node: Node,
    /// Its DaemonSets' pods, and a member's static ones.
    daemons: Vec<Probe>,
    /// What those leave.
    pub room: Size,
}

impl Template {
    pub fn of(pool: usize, what_if: &mut WhatIf<'_>) -> Template {
        let node = what_if.pool_node(pool, u32::MAX);
        let mut daemons: Vec<Probe> = what_if.daemons_for(&node).into_iter().map(|own| what_if.probe_of(own)).collect();
        let pods = what_if.pools()[pool].nodes.values().take(1).flat_map(|&member| what_if.cluster().pods_on(member));
        let is_static = |&pod: &_| {
            what_if.pod(pod).stays_on_node() && !what_if.workload_of(pod).is_some_and(|own| own.is_reconciled())
        };
        daemons.extend(pods.filter(is_static).map(|pod| what_if.pod(pod).probe(pod)));
        let sizes = daemons.iter().map(|daemon| what_if.cluster().shape(daemon.shape).size());
        Template { room: sizes.fold(node.allocatable.size, Size::minus), node, daemons }
    }

    pub fn add_copy(&self, what_if: &mut WhatIf<'_>) -> NodeId {
        // The count of nodes only makes the name one of its own.
        let node = what_if.add_node(self.node.successor(format!("<new {}>", what_if.cluster().nodes.len()).into()));
        self.daemons.iter().for_each(|&daemon| what_if.place(daemon, node));
        node
    }

    pub fn nameless_copy(&self) -> Node {
        self.node.successor("<new>".into())
    }

    /// All that the filters see of a copy, if these are the `rules` that they read.
    pub fn looks(&self, rules: &BTreeSet<RuleId>, cluster: &Cluster) -> impl Eq + Hash + use<> {
        let node = self.nameless_copy();
        let answers: Vec<u32> = rules.iter().map(|&rule| cluster.rules.key(rule).value(&node)).collect();
        let domain = |topology| match cluster.topologies.key(topology) {
            TopologyKey::Label(key) => node.labels.get(key).cloned(),
            TopologyKey::Node | TopologyKey::Cluster => None,
        };
        let domains: Vec<_> = cluster.topologies.ids().map(domain).collect();
        let daemons: Vec<_> = self.daemons.iter().map(|daemon| (daemon.class, daemon.shape)).collect();
        (answers, domains, daemons, node.allocatable, node.pod_slots, node.is_virtual)
    }

    pub fn is_like(&self, other: &Template, ignored_labels: &[Name]) -> bool {
        let are_close = |one: i64, other: i64, share: f64| one.abs_diff(other) as f64 <= one.max(other) as f64 * share;
        let sizes_are_close = |one: Size, other: Size| {
            are_close(one.millicores, other.millicores, 0.05) && are_close(one.bytes, other.bytes, 0.05)
        };
        let labels = |node: &Node| {
            let may_differ = |key: &Name| {
                is_zone_key(key)
                    || is_pool_key(key)
                    || LABELS_THAT_DIFFER.contains(&&**key)
                    || ignored_labels.contains(key)
            };
            let compared = node.labels.iter().filter(|&(key, value)| !may_differ(key) && *value != node.name);
            compared.map(|(key, value)| (key.clone(), value.clone())).collect::<Vec<_>>()
        };
        let (one, two) = (&self.node, &other.node);
        let has_the_resources_of = |one: &Node, two: &Node| {
            two.allocatable.others.iter().all(|(name, amount)| are_close(one.allocatable.get(name), *amount, 0.05))
        };
        (one.capacity.millicores, one.pod_slots) == (two.capacity.millicores, two.pod_slots)
            && are_close(one.capacity.bytes, two.capacity.bytes, 0.015)
            && sizes_are_close(one.allocatable.size, two.allocatable.size)
            && sizes_are_close(self.room, other.room)
            && has_the_resources_of(one, two)
            && has_the_resources_of(two, one)
            && labels(one) == labels(two)
    }
}
