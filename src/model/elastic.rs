//! ECI-style capacity: a virtual node a zone, on which creating a pod takes time and can fail.

use super::{Delay, Effect, Name, Node, Resources, Size, Taint, Time, VolumeLabels, ZONE_LABEL};

pub const VIRTUAL_NODE_PREFIX: &str = "virtual-kubelet-";
pub const VIRTUAL_NODE_LABEL: (&str, &str) = ("type", "virtual-kubelet");
/// The key of the taint that keeps pods off virtual nodes unless they ask for one.
pub const PROVIDER_TAINT: &str = "virtual-kubelet.io/provider";

#[derive(Debug, Clone, PartialEq)]
pub struct Elastic {
    /// Never empty. Overrides are already applied.
    pub zones: Vec<(Name, ZoneSettings)>,
    /// Those that are given a virtual node, since the input has none there.
    pub made_zones: Vec<Name>,
    /// The input has an ordinary Node, a node group or a NodePool, now or in an event, so the nodes that are made are tainted.
    pub mixed: bool,
    /// The scheduler passes over a zone with no stock.
    pub sees_stock: bool,
    pub throttling: Option<Throttling>,
    /// The millicores that the instances of all zones may hold together.
    pub quota_millicores: Option<i64>,
    /// The sizes on offer, by rising cpu and then memory. Never empty.
    pub sizes: Vec<Size>,
    /// How much of the end of an attempt that succeeds is billed.
    pub billed_share: f64,
    pub prices: Option<ElasticPrices>,
    pub spot_prices: Option<ElasticPrices>,
    pub volume_labels: VolumeLabels,
}

impl Elastic {
    pub fn virtual_node(&self, zone: &Name) -> Node {
        let taint = Taint { key: PROVIDER_TAINT.into(), value: "alibabacloud".into(), effect: Effect::NoSchedule };
        let (name, taints) =
            (format!("{VIRTUAL_NODE_PREFIX}{zone}").into(), Vec::from_iter(self.mixed.then_some(taint)));
        Node { name, taints, ..Node::default() }.into_virtual(zone, &self.volume_labels)
    }
}

impl Node {
    /// It keeps its labels and taints, gains the labels that every virtual node has, and never fills up.
    pub fn into_virtual(mut self, zone: &Name, of_volumes: &VolumeLabels) -> Node {
        self.labels.set(ZONE_LABEL, zone.clone());
        self.labels.set(VIRTUAL_NODE_LABEL.0, VIRTUAL_NODE_LABEL.1);
        Node {
            labels: Node::in_zone(self.name.clone(), zone, &self.labels, of_volumes).labels,
            is_virtual: true,
            allocatable: Resources { size: Size { millicores: 1 << 50, bytes: 1 << 62 }, others: Vec::new() },
            pod_slots: i64::from(i32::MAX),
            ..self
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ZoneSettings {
    pub creation_time: Delay,
    pub failure_rate: f64,
    pub retry_delay: Time,
    pub on_failure: OnFailure,
    /// `None`: no limit.
    pub stock: Option<u32>,
    /// The addresses of the zone's vSwitch. `None`: no limit.
    pub addresses: Option<u32>,
    /// How many of the zone's instances can be spot ones. `None`: no limit.
    pub spot_stock: Option<u32>,
    /// The chance that a spot instance past its protection is reclaimed within an hour.
    pub spot_reclaim_rate: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Retry,
    Replace,
}

/// The settings that an event changes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ZoneChange {
    pub creation_time: Option<Delay>,
    pub failure_rate: Option<f64>,
    pub retry_delay: Option<Time>,
    pub on_failure: Option<OnFailure>,
    pub stock: Option<u32>,
    pub addresses: Option<u32>,
    pub spot_stock: Option<u32>,
    pub spot_reclaim_rate: Option<f64>,
}

impl ZoneSettings {
    pub fn change(&mut self, change: &ZoneChange) {
        if let Some(delay) = &change.creation_time {
            self.creation_time = delay.clone();
        }
        self.failure_rate = change.failure_rate.unwrap_or(self.failure_rate);
        self.retry_delay = change.retry_delay.unwrap_or(self.retry_delay);
        self.on_failure = change.on_failure.unwrap_or(self.on_failure);
        self.stock = change.stock.or(self.stock);
        self.addresses = change.addresses.or(self.addresses);
        self.spot_stock = change.spot_stock.or(self.spot_stock);
        self.spot_reclaim_rate = change.spot_reclaim_rate.unwrap_or(self.spot_reclaim_rate);
    }
}

/// A token bucket on creation attempts, for all zones together. Both figures are above zero.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Throttling {
    pub burst: u32,
    pub refill_per_second: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ElasticPrices {
    pub vcpu_second: f64,
    pub gib_second: f64,
}
