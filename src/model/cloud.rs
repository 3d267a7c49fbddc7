//! What a cloud sells: instance types, in zones, on demand or as spot.

use std::sync::Arc;

use super::{Delay, EPHEMERAL_STORAGE, Labels, Name, Node, Resources, Selector, Size, Time, VolumeLabels};

pub const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub const OLD_INSTANCE_TYPE_LABEL: &str = "beta.kubernetes.io/instance-type";
pub const ARCH_LABEL: &str = "kubernetes.io/arch";
pub const OS_LABEL: &str = "kubernetes.io/os";
pub const CAPACITY_TYPE_LABEL: &str = "karpenter.sh/capacity-type";
/// How the keys start of the labels that describe an instance type: `-family`, `-cpu` and so on.
pub const TYPE_LABEL_PREFIX: &str = "karpenter.k8s.aws/instance-";
pub const GPU: &str = "nvidia.com/gpu";

/// What is assumed of a new node, from its order to its arrival.
pub const PROVISION_TIME: Time = Time::from_seconds(90);

/// The labels, and their values, by which the clouds mark a spot node.
const SPOT_LABELS: [(&str, &str); 7] = [
    (CAPACITY_TYPE_LABEL, "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("node.kubernetes.io/lifecycle", "spot"),
    ("node.alibabacloud.com/instance-charge-type", "Spot"),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CapacityType {
    #[default]
    OnDemand,
    Spot,
}

impl CapacityType {
    pub const ALL: [CapacityType; 2] = [CapacityType::OnDemand, CapacityType::Spot];

    pub fn as_str(self) -> &'static str {
        match self {
            CapacityType::OnDemand => "on-demand",
            CapacityType::Spot => "spot",
        }
    }

    pub fn of(labels: &Labels) -> CapacityType {
        let is_spot = SPOT_LABELS.iter().any(|(key, value)| labels.get(key).is_some_and(|own| **own == **value));
        if is_spot { CapacityType::Spot } else { CapacityType::OnDemand }
    }

    /// Takes off the marks of the other type.
    pub fn mark(self, labels: &mut Labels) {
        if CapacityType::of(labels) != self {
            SPOT_LABELS.iter().for_each(|(key, _)| labels.remove(key));
        }
        labels.set(CAPACITY_TYPE_LABEL, self.as_str());
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct InstanceType {
    pub name: Name,
    /// Before the system takes its share.
    pub capacity: Size,
    pub allocatable: Resources,
    pub pod_slots: i64,
    /// Its name, its architecture, and those that start with `TYPE_LABEL_PREFIX`.
    pub labels: Labels,
    /// For an hour.
    pub price: f64,
    /// `None`: it is not sold as spot.
    pub spot_price: Option<f64>,
}

impl InstanceType {
    pub fn price_as(&self, capacity_type: CapacityType) -> Option<f64> {
        if capacity_type == CapacityType::Spot { self.spot_price } else { Some(self.price) }
    }

    /// The node on a machine of this type, with the disk that it had. It has no price yet.
    pub fn carry(&self, mut node: Node) -> Node {
        let kept = node.labels.iter().filter(|(key, _)| !key.starts_with(TYPE_LABEL_PREFIX));
        node.labels = kept.chain(self.labels.iter()).map(|(key, value)| (key.clone(), value.clone())).collect();
        node.labels.set(OLD_INSTANCE_TYPE_LABEL, self.name.clone());
        self.labels
            .get(ARCH_LABEL)
            .into_iter()
            .for_each(|arch| node.labels.set("beta.kubernetes.io/arch", arch.clone()));
        let (mut allocatable, disk) = (self.allocatable.clone(), node.allocatable.get(EPHEMERAL_STORAGE));
        let own_disk = allocatable.others.iter_mut().find(|(name, _)| &**name == EPHEMERAL_STORAGE && disk > 0);
        own_disk.into_iter().for_each(|(_, amount)| *amount = disk);
        Node { allocatable, capacity: self.capacity, pod_slots: self.pod_slots, hourly_cost: None, ..node }
    }
}

/// The price of an hour where none is known. A vCPU with 4 GiB costs 1.
pub fn relative_price(size: Size, gpus: i64) -> f64 {
    let thousandths = 0.7 * size.millicores as f64 + 75.0 * size.bytes as f64 / (1u64 << 30) as f64;
    thousandths.round() / 1000.0 + 10.0 * gpus as f64
}

/// A price in millionths, which add up and compare exactly.
pub fn micros(price: f64) -> u64 {
    (price * 1e6 + 0.5) as u64
}

/// What a machine is bought as.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Offering {
    pub zone: Option<Name>,
    pub instance_type: Option<Name>,
    pub capacity_type: CapacityType,
}

impl Offering {
    pub fn of(node: &Node) -> Offering {
        let (zone, instance_type) = (node.zone().cloned(), node.instance_type().cloned());
        Offering { zone, instance_type, capacity_type: CapacityType::of(&node.labels) }
    }
}

/// What is `None` may be anything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OfferingPick {
    pub zone: Option<Name>,
    pub instance_type: Option<Name>,
    pub capacity_type: Option<CapacityType>,
}

impl OfferingPick {
    pub fn matches(&self, offering: &Offering) -> bool {
        (self.zone.is_none() || self.zone == offering.zone)
            && (self.instance_type.is_none() || self.instance_type == offering.instance_type)
            && self.capacity_type.is_none_or(|own| own == offering.capacity_type)
    }
}

/// `spot large nodes in zone c`.
impl std::fmt::Display for OfferingPick {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = self.capacity_type.map(CapacityType::as_str).into_iter().chain(self.instance_type.as_deref());
        f.write_str(&kind.chain(["nodes"]).collect::<Vec<_>>().join(" "))?;
        self.zone.as_ref().map_or(Ok(()), |zone| write!(f, " in zone {zone}"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cloud {
    pub zones: Vec<Name>,
    pub types: indexmap::IndexMap<Name, Arc<InstanceType>, rustc_hash::FxBuildHasher>,
    /// Whether the types' prices are billed. Relative ones beside real ones only serve to compare types.
    pub bills_by_type: bool,
    /// `nodePrices`. The first match counts, before the types.
    pub node_prices: Vec<(Selector, f64)>,
    /// Of Karpenter's nodes, and of an upgrade's unless their group has its own.
    pub provision_time: Delay,
    /// The most such nodes at one time.
    pub stock: Vec<(OfferingPick, u32)>,
    /// The chance that a spot node gets its notice within an hour. Below 1.
    pub interruption_rate: f64,
    /// Whether something drains a spot node that is not Karpenter's, at its notice.
    pub drains_on_notice: bool,
    pub volume_labels: VolumeLabels,
}

impl Default for Cloud {
    fn default() -> Self {
        Cloud {
            zones: Vec::new(),
            types: Default::default(),
            bills_by_type: false,
            node_prices: Vec::new(),
            provision_time: Delay::Fixed(PROVISION_TIME),
            stock: Vec::new(),
            interruption_rate: 0.0,
            drains_on_notice: false,
            volume_labels: VolumeLabels::default(),
        }
    }
}

impl Cloud {
    pub fn type_of(&self, node: &Node) -> Option<&Arc<InstanceType>> {
        self.types.get(node.instance_type()?)
    }

    /// A spot node of a type with no spot price costs as much as one on demand.
    pub fn list_price(&self, node: &Node) -> Option<f64> {
        self.type_of(node).map(|own| own.price_as(CapacityType::of(&node.labels)).unwrap_or(own.price))
    }

    /// What a node like this is billed, if it has no price of its own.
    pub fn price_of(&self, node: &Node) -> Option<f64> {
        let named = self.node_prices.iter().find(|(selector, _)| selector.matches(&node.labels));
        named.map(|(_, price)| *price).or_else(|| self.list_price(node).filter(|_| self.bills_by_type))
    }
}
