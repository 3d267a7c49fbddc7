//! A look into a paused run, for those who judge it from outside.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::engine::Engine;
use super::records::{Blocker, Observer, WorkloadIndex};
use super::store::{MoreNodes, Origin, Shortfall, WorkloadId};
use crate::model::{Budget, Hpa, Name, Node, Notice, Size, Workload, WorkloadKind};

#[derive(Debug, Clone)]
pub struct NodeView {
    pub spec: Arc<Node>,
    pub is_up: bool,
    pub is_virtual: bool,
    /// Not for an adopted node with a label for its pool, which tells its cloud too.
    pub group: Option<Name>,
}

#[derive(Debug, Clone, Default)]
pub struct WorkloadView {
    /// `None` for an operator's.
    pub spec: Option<Arc<Workload>>,
    pub replicas: u32,
    pub hpa: Option<Arc<Hpa>>,
    /// One for each pod that serves.
    pub nodes: Vec<Arc<Node>>,
    pub budgets: Vec<Arc<Budget>>,
    /// What one pod requests.
    pub pod_size: Size,
}

impl Engine {
    pub fn nodes(&self) -> impl Iterator<Item = NodeView> {
        let store = self.store();
        store.cluster().nodes.existing().map(|(id, node)| NodeView {
            spec: node.spec.clone(),
            is_up: store.node(id).is_up(),
            is_virtual: node.is_virtual,
            group: store
                .node(id)
                .member
                .map(|(pool, _)| store.group_of(pool))
                .filter(|group| group.adoption().is_none() || node.spec.pool().is_none())
                .map(|group| group.name.clone()),
        })
    }

    pub fn zone_is_up(&self, zone: &Name) -> bool {
        let store = self.store();
        store.cluster().nodes.existing().any(|(id, node)| store.node(id).is_up() && node.spec.zone() == Some(zone))
    }

    /// Those that are there now.
    pub fn workload_objects(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.store().workloads().filter_map(|(_, entry)| entry.spec.as_ref())
    }

    /// One for each workload that is there, and has any.
    pub fn hpas(&self) -> impl Iterator<Item = &Arc<Hpa>> {
        self.store().workloads().filter_map(|(_, entry)| entry.spec.as_ref().and(entry.hpa.as_ref()))
    }

    pub fn workload(&self, index: WorkloadIndex) -> Option<WorkloadView> {
        let store = self.store();
        let (id, entry) = store.workloads().nth(index)?;
        let serving = store.pods_of(id).map(|pod| store.pod(pod)).filter(|pod| pod.is_serving());
        let budgets: BTreeSet<usize> = store.pods_of(id).flat_map(|pod| store.budgets_of(pod)).collect();
        let size = |pod| store.cluster().shape(store.pod(pod).shape).size();
        Some(WorkloadView {
            spec: entry.spec.clone(),
            replicas: entry.replicas,
            hpa: entry.hpa.clone(),
            nodes: serving.map(|pod| store.node_spec(pod.node).clone()).collect(),
            budgets: budgets.into_iter().map(|budget| store.budget(budget).clone()).collect(),
            pod_size: store.pods_of(id).next().map(size).unwrap_or_default(),
        })
    }

    /// Of a DaemonSet: its pods that are not lost with their nodes, and those of them that serve.
    pub fn daemon_counts(&self, index: WorkloadIndex) -> Option<(u32, u32)> {
        let (store, id) = (self.store(), WorkloadId::new(index));
        store.workload(id).spec.as_ref().filter(|spec| spec.id.kind == WorkloadKind::DaemonSet)?;
        let pods = store.pods_of(id).filter(|&pod| !store.is_lost_with_its_node(pod));
        Some(pods.fold((0, 0), |(all, serving), pod| (all + 1, serving + u32::from(store.pod(pod).is_serving()))))
    }

    /// The active pods, and those of them that nothing would replace, but for static ones.
    pub fn pod_counts(&self) -> (usize, usize) {
        let store = self.store();
        let is_unowned = |&pod: &_| {
            !store.pod(pod).stays_on_node()
                && store.workload_of(pod).is_none_or(|own| own.origin == Origin::OwnerReference)
        };
        let active = || store.pod_ids().filter(|&pod| store.pod(pod).is_active());
        (active().count(), active().filter(is_unowned).count())
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.store().notices()
    }

    /// It means something only once nothing is left to happen.
    pub fn blockers(&mut self, observer: &mut dyn Observer) -> Vec<Blocker> {
        let mut player = self.player(observer);
        player.give_last_warnings();
        player.stuck("").into_iter().flat_map(|stuck| stuck.blockers).collect()
    }

    pub fn shortfall(&mut self, index: WorkloadIndex, observer: &mut dyn Observer) -> Option<Shortfall> {
        self.player(observer).writer.shortfall(WorkloadId::new(index))
    }

    pub fn more_nodes(&mut self, observer: &mut dyn Observer) -> MoreNodes {
        self.player(observer).writer.more_nodes()
    }
}
