//! The cluster as a scorer of one's own reads it.

use std::sync::Arc;

use super::cluster::Cluster;
use super::cluster::nodes::{NodeState, Shape};
use super::ids::NodeId;
use crate::model::{CPU, FeasibleNodes, MEMORY, Node, NodeReader, PODS};

/// It owns a share of the cluster, so that another language can hold it with no `unsafe`.
struct Shown {
    cluster: Arc<Cluster>,
    nodes: Vec<NodeId>,
}

pub fn show(cluster: &Arc<Cluster>, nodes: &[NodeId]) -> FeasibleNodes {
    FeasibleNodes(Arc::new(Shown { cluster: cluster.clone(), nodes: nodes.to_vec() }))
}

impl Shown {
    fn each<'a, T>(&'a self, read: impl Fn(&'a NodeState) -> T) -> Vec<T> {
        self.nodes.iter().map(|&id| read(&self.cluster.nodes.states[id])).collect()
    }

    fn index_of(&self, resource: &str) -> Option<usize> {
        self.cluster.nodes.resource_names.find(resource)
    }
}

impl NodeReader for Shown {
    fn specs(&self) -> Vec<&Node> {
        self.each(|node| &*node.spec)
    }

    fn amounts(&self, resource: &str) -> Vec<(i64, i64)> {
        match (resource, self.index_of(resource)) {
            (CPU, _) => self.each(|node| (node.allocatable.millicores, node.load.size.millicores)),
            (MEMORY, _) => self.each(|node| (node.allocatable.bytes, node.load.size.bytes)),
            (PODS, _) => self.each(|node| (node.pod_slots, node.load.pods)),
            (_, Some(index)) => self.each(|node| (node.allocatable_other(index), node.load.other(index))),
            (_, None) => self.each(|_| (0, 0)),
        }
    }

    fn devices(&self, resource: &str) -> Option<Vec<Vec<i64>>> {
        let index = self.index_of(resource)?;
        let size = self.cluster.nodes.resource_names.device_size(index)?;
        Some(self.each(|node| node.free_by_device(&node.load, index, size).collect()))
    }

    fn pod_requests(&self, resource: &str) -> Vec<Vec<i64>> {
        let (cluster, index) = (&self.cluster, self.index_of(resource));
        let request = |shape: Shape<'_>| match index {
            Some(index) => shape.other(index),
            None if resource == PODS => 1,
            None => shape.requests.amounts.get(resource),
        };
        self.each(|node| node.residents.iter().map(|&id| request(cluster.shape(cluster.residents[id].shape))).collect())
    }
}
