//! The nodes as an adviser sees them: which a pod should be sent to, and what one more like them would be.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{
    NOT_READY_TAINT, Name, Node, OUT_OF_SERVICE_TAINT, PodRules, Size, TO_BE_DELETED_TAINT, Taint, UNREACHABLE_TAINT,
    WorkloadKind,
};
use crate::scheduler::Probe;
use crate::scheduler::ids::{NodeId, grown};
use crate::sim::store::{Api, Store, WhatIf, daemon_belongs};

const DEAD_TAINTS: [&str; 4] =
    [NOT_READY_TAINT, UNREACHABLE_TAINT, OUT_OF_SERVICE_TAINT, "node.cloudprovider.kubernetes.io/shutdown"];
/// The starts of keys that say that the node is about to go.
const LEAVING_TAINTS: [&str; 4] = [
    TO_BE_DELETED_TAINT,
    "karpenter.sh/disrupt",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
];
/// The same for a node that is cordoned, under pressure or still starting.
const CONDITION_TAINTS: [&str; 3] =
    ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/unregistered"];
const CONTROL_PLANE_ROLES: [&str; 4] = ["control-plane", "master", "controlplane", "etcd"];

pub fn marks_a_lost_node(taint: &Taint) -> bool {
    DEAD_TAINTS.contains(&&*taint.key) || LEAVING_TAINTS.iter().any(|start| taint.key.starts_with(start))
}

/// It tells of the node's state, and not of whom the node is for. To tolerate it would cure nothing.
pub fn is_condition(taint: &Taint) -> bool {
    marks_a_lost_node(taint)
        || CONDITION_TAINTS.iter().any(|start| taint.key.starts_with(start))
        || taint.key.ends_with("/agent-not-ready")
}

fn is_control_plane(node: &Node) -> bool {
    let mut keys = node.labels.iter().map(|(key, _)| key).chain(node.taints.iter().map(|taint| &taint.key));
    keys.any(|key| key.strip_prefix("node-role.kubernetes.io/").is_some_and(|it| CONTROL_PLANE_ROLES.contains(&it)))
}

/// Best first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    #[default]
    Worker,
    ControlPlane,
    /// Down, or on its way out.
    Lost,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Member {
    pub standing: Standing,
    /// What its own DaemonSet and static pods leave. `None` for a node that one would not add another of.
    pub room_when_new: Option<Size>,
}

pub struct Fleet {
    members: Vec<Member>,
    daemons: Vec<(Arc<PodRules>, Probe)>,
    pub zones: BTreeSet<Name>,
}

impl Fleet {
    pub fn of(api: &mut Api<'_>) -> Fleet {
        let sets = api.workloads().filter_map(|(id, entry)| Some((id, entry.spec.clone()?)));
        let sets: Vec<_> = sets.filter(|(_, spec)| spec.id.kind == WorkloadKind::DaemonSet).collect();
        let daemon = |(id, spec): (_, Arc<_>)| {
            let revision = api.current_revision(id, &spec);
            (api.revision(revision).rules.clone(), api.probe_of(revision, None))
        };
        let daemons = sets.into_iter().map(daemon).collect();
        let (mut members, mut zones) = (Vec::new(), BTreeSet::new());
        for (id, node) in api.cluster().nodes.existing() {
            let (entry, spec) = (api.node(id), &*node.spec);
            let is_lost =
                !entry.is_up() || entry.is_to_be_removed || spec.is_silent || spec.taints.iter().any(marks_a_lost_node);
            let is_worker = !is_control_plane(spec);
            let standing = match (is_lost, is_worker) {
                (true, _) => Standing::Lost,
                (false, true) => Standing::Worker,
                (false, false) => Standing::ControlPlane,
            };
            let room =
                own_pods(id, api).map(|pod| api.cluster().shape(pod.shape).size()).fold(node.allocatable, Size::minus);
            *grown(&mut members, id.index()) =
                Member { standing, room_when_new: (is_worker && !node.is_virtual).then_some(room) };
            zones.extend(spec.zone().cloned());
        }
        Fleet { members, daemons, zones }
    }

    /// A node that is only being tried is a worker.
    pub fn member(&self, node: NodeId) -> Member {
        self.members.get(node.index()).copied().unwrap_or_default()
    }

    /// A healthy node like this one, with the DaemonSet and static pods that it would get, and no others.
    pub fn add_copy(&self, like: NodeId, zone: Option<&Name>, what_if: &mut WhatIf<'_>) -> NodeId {
        let node = copy(what_if.node_spec(like), zone, what_if);
        let of_sets = self.daemons.iter().filter(|(rules, _)| daemon_belongs(rules, &node).0).map(|(_, pod)| *pod);
        let has_no_set = |pod: &Probe| what_if.workload_of(pod.pod).is_none_or(|owner| owner.spec.is_none());
        let pods: Vec<Probe> = of_sets.chain(own_pods(like, what_if).filter(has_no_set)).collect();
        let id = what_if.add_node(node);
        pods.into_iter().for_each(|pod| what_if.place(pod, id));
        id
    }
}

fn own_pods(node: NodeId, store: &Store) -> impl Iterator<Item = Probe> {
    let pods = store.cluster().pods_on(node);
    pods.filter(|&id| store.pod(id).stays_on_node() && store.pod(id).is_active()).map(|id| store.pod(id).probe(id))
}

fn copy(model: &Node, zone: Option<&Name>, store: &Store) -> Node {
    // No valid name has a space, so no selector or volume asks for this one.
    let name = Name::from("a new node");
    let mut node = match zone.filter(|&zone| Some(zone) != model.zone()) {
        Some(zone) => model.moved_to(zone).successor(name),
        None => model.successor(name),
    };
    node.taints.retain(|taint| !is_condition(taint));
    node.free_volumes = store.free_volumes_at(&node);
    node
}
