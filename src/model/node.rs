//! Nodes, their taints, and the tolerations of those.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{
    ARCH_LABEL, HOSTNAME_LABEL, INSTANCE_TYPE_LABEL, Labels, NODE_POOL_LABEL, Name, OLD_INSTANCE_TYPE_LABEL,
    OLD_ZONE_LABEL, OS_LABEL, Resources, Size, Time, Volume, VolumeLabels, ZONE_LABEL,
};

pub const UNSCHEDULABLE_TAINT: &str = "node.kubernetes.io/unschedulable";
pub const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";
pub const OUT_OF_SERVICE_TAINT: &str = "node.kubernetes.io/out-of-service";
pub const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";
/// cluster-autoscaler's, on a node that it removes and on one that it may.
pub const TO_BE_DELETED_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
pub const DELETION_CANDIDATE_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";

/// The kubelet's default `maxPods`.
pub const USUAL_PODS: u32 = 110;

/// What a node that is in no group adds to the name of the one that it replaces.
pub const SUCCESSOR_ENDING: &str = "-new";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Vendor {
    Gke,
    Aks,
    Other,
}

/// The labels that name a node's pool. The first that it has counts.
const POOL_LABELS: [(&str, Vendor); 9] = [
    ("eks.amazonaws.com/nodegroup", Vendor::Other),
    ("alpha.eksctl.io/nodegroup-name", Vendor::Other),
    ("cloud.google.com/gke-nodepool", Vendor::Gke),
    (NODE_POOL_LABEL, Vendor::Other),
    ("kubernetes.azure.com/agentpool", Vendor::Aks),
    ("agentpool", Vendor::Aks),
    ("alibabacloud.com/nodepool-id", Vendor::Other),
    ("node.alibabacloud.com/nodepool-id", Vendor::Other),
    ("kops.k8s.io/instancegroup", Vendor::Other),
];

/// How the keys start of the taints that tell of a node's condition, or of its removal.
const PASSING_TAINTS: [&str; 4] =
    ["node.kubernetes.io/", TO_BE_DELETED_TAINT, "DeletionCandidateOf", "karpenter.sh/disrupt"];

/// Each CSI driver and cloud has a label of its own for the zone.
pub fn is_zone_key(key: &str) -> bool {
    key.ends_with("zone") || key.ends_with("zone-id")
}

pub fn is_pool_key(key: &str) -> bool {
    POOL_LABELS.iter().any(|(own, _)| *own == key)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
    /// In a dump, its `Ready` condition is `Unknown`: it has stopped reporting.
    pub is_silent: bool,
    /// Its pods run on elastic instances.
    pub is_virtual: bool,
    /// Its elastic zone has no stock. A run sets this, if the scheduler can see it.
    pub is_sold_out: bool,
    pub allocatable: Resources,
    /// Before the system takes its share.
    pub capacity: Size,
    pub pod_slots: i64,
    /// Every name of every image on the node, with the image's size in bytes.
    pub images: Vec<(Name, i64)>,
    /// By CSI driver. A run fills this in from the CSINodes, and the next from the volumes.
    pub attach_limits: Vec<(Name, u32)>,
    /// Those within its reach that wait for a pod, smallest first.
    pub free_volumes: Vec<Arc<Volume>>,
    pub hourly_cost: Option<f64>,
    /// How long before time 0 it was created.
    pub age: Time,
    /// Its annotations keep cluster-autoscaler, and Karpenter, from removing it.
    pub is_kept_from_scale_down: bool,
    pub is_kept_from_disruption: bool,
}

impl Node {
    /// A node with the labels that its kubelet and CSI drivers would add to its `own`, and no capacity yet.
    pub fn in_zone(name: Name, zone: &Name, own: &Labels, of_volumes: &VolumeLabels) -> Node {
        let mut labels = of_volumes.shared.clone();
        of_volumes.zone_keys.iter().for_each(|key| labels.set(key.clone(), zone.clone()));
        labels.set(HOSTNAME_LABEL, name.clone());
        labels.set(ZONE_LABEL, zone.clone());
        for (key, beta_key, usual) in
            [(OS_LABEL, "beta.kubernetes.io/os", "linux"), (ARCH_LABEL, "beta.kubernetes.io/arch", "amd64")]
        {
            let value = own.get(key).or(own.get(beta_key)).cloned().unwrap_or_else(|| usual.into());
            [key, beta_key].into_iter().for_each(|key| labels.set(key, value.clone()));
        }
        if let Some(instance_type) = own.get(INSTANCE_TYPE_LABEL) {
            labels.set(OLD_INSTANCE_TYPE_LABEL, instance_type.clone());
        }
        own.iter().for_each(|(key, value)| labels.set(key.clone(), value.clone()));
        Node { name, labels, ..Node::default() }
    }

    /// A new node like this one, with none of what has since befallen it.
    pub fn successor(&self, name: Name) -> Node {
        let mut labels = self.labels.clone();
        let own = self
            .labels
            .iter()
            .filter(|&(key, value)| &**key == HOSTNAME_LABEL || *value == self.name && Some(value) != self.zone());
        own.for_each(|(key, _)| labels.set(key.clone(), name.clone()));
        let lasting =
            self.taints.iter().filter(|taint| !PASSING_TAINTS.iter().any(|start| taint.key.starts_with(start)));
        let taints = lasting.cloned().collect();
        let Node { is_virtual, is_sold_out, capacity, pod_slots, hourly_cost, .. } = *self;
        let (attach_limits, free_volumes) = (self.attach_limits.clone(), self.free_volumes.clone());
        let allocatable = self.allocatable.clone();
        let own = Node { name, labels, taints, allocatable, attach_limits, free_volumes, ..Node::default() };
        Node { is_virtual, is_sold_out, capacity, pod_slots, hourly_cost, ..own }
    }

    /// The same node in another zone. It loses the labels that have another word for its old one.
    pub fn moved_to(&self, zone: &Name) -> Node {
        let moved = |(key, value): (&Name, &Name)| match is_zone_key(key) {
            true => (Some(value) == self.zone()).then(|| (key.clone(), zone.clone())),
            false => Some((key.clone(), value.clone())),
        };
        let mut labels: Labels = self.labels.iter().filter_map(moved).collect();
        labels.set(ZONE_LABEL, zone.clone());
        Node { labels, ..self.clone() }
    }

    /// Unless it has one of that key and effect.
    pub fn add_taint(&mut self, taint: Taint) {
        if !self.taints.iter().any(|own| (&own.key, own.effect) == (&taint.key, taint.effect)) {
            self.taints.push(taint);
        }
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| &*taint.key == key)
    }

    pub fn instance_type(&self) -> Option<&Name> {
        self.labels.get(INSTANCE_TYPE_LABEL).or_else(|| self.labels.get(OLD_INSTANCE_TYPE_LABEL))
    }

    /// The label that names its pool, and that name.
    pub fn pool(&self) -> Option<((&'static str, Vendor), &Name)> {
        POOL_LABELS
            .into_iter()
            .find_map(|label| Some((label, self.labels.get(label.0).filter(|name| !name.is_empty())?)))
    }

    /// The zone for outages and figures. Scheduling rules read only the label that they name.
    pub fn zone(&self) -> Option<&Name> {
        self.labels.get(ZONE_LABEL).or_else(|| self.labels.get(OLD_ZONE_LABEL)).filter(|zone| !zone.is_empty())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
}

impl Taint {
    pub fn without_value(key: &str, effect: Effect) -> Taint {
        Taint { key: key.into(), value: "".into(), effect }
    }

    /// Whether it keeps pods off, rather than only discouraging them.
    pub fn is_hard(&self) -> bool {
        self.effect != Effect::PreferNoSchedule
    }

    pub fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
    }
}

/// As `kubectl taint` takes it.
impl std::fmt::Display for Taint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// `None`: every key.
    pub key: Option<Name>,
    /// `None`: the operator is `Exists`.
    pub value: Option<Name>,
    /// How the taint's value has to compare with this one. With `Gt` and `Lt`, both are whole numbers.
    pub comparison: Ordering,
    /// `None`: every effect.
    pub effect: Option<Effect>,
    /// How long a `NoExecute` taint is borne. `None`: for ever.
    pub duration: Option<Time>,
}

impl Toleration {
    /// With the operator `Exists`, and no end.
    pub fn of_key(key: impl Into<Name>, effect: Option<Effect>) -> Toleration {
        Toleration { key: Some(key.into()), value: None, comparison: Ordering::Equal, effect, duration: None }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| match self.comparison {
                Ordering::Equal => *value == taint.value,
                wanted => matches!((taint.value.parse::<i64>(), value.parse()), (Ok(found), Ok(bound)) if found.cmp(&bound) == wanted),
            })
    }
}
