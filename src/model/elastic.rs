//! ECI-style capacity: a virtual node a zone, on which creating a pod takes time and can fail.

use super::{Delay, Effect, Labels, Name, Node, Resources, Size, Taint, Time, VolumeLabels};

#[derive(Debug, Clone, PartialEq)]
pub struct Elastic {
    /// Never empty. Overrides are already applied.
    pub zones: Vec<(Name, ZoneSettings)>,
    /// The input declares a Node or a node group, now or in an event, so the virtual nodes are tainted.
    pub mixed: bool,
    pub throttling: Option<Throttling>,
    /// The millicores that the instances of all zones may hold together.
    pub quota_millicores: Option<i64>,
    /// The offered sizes in millicores, rising. Never empty.
    pub sizes_millicores: Vec<i64>,
    pub prices: Option<ElasticPrices>,
    pub volume_labels: VolumeLabels,
}

impl Elastic {
    pub fn virtual_node_taint() -> Taint {
        Taint { key: "virtual-kubelet.io/provider".into(), value: "alibabacloud".into(), effect: Effect::NoSchedule }
    }

    pub fn virtual_node(&self, zone: &Name) -> Node {
        let own = Labels::from_iter([("type", "virtual-kubelet")]);
        let node = Node::in_zone(format!("virtual-kubelet-{zone}").into(), zone, &own, &self.volume_labels);
        Node {
            taints: self.mixed.then(Self::virtual_node_taint).into_iter().collect(),
            allocatable: Resources { size: Size { millicores: 1 << 50, bytes: 1 << 62 }, others: Vec::new() },
            pod_slots: i64::from(i32::MAX),
            ..node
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
