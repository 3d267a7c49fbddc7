//! HorizontalPodAutoscalers, and KEDA's ScaledObjects as the ones that they make. Amounts are in thousandths.

use std::fmt;
use std::sync::Arc;

use super::{CPU, MEMORY, Name, Time, WorkloadRef};

/// kube-controller-manager's `--horizontal-pod-autoscaler-sync-period`.
pub const SYNC_PERIOD: Time = Time::from_seconds(15);
/// The ratios of a metric to its target at which an HPA does nothing.
pub const TOLERATED: std::ops::RangeInclusive<f64> = 0.9..=1.1;

#[derive(Debug, Clone, PartialEq)]
pub struct Hpa {
    /// For a ScaledObject, that of the HPA that it makes.
    pub name: Name,
    /// It is in the target's namespace.
    pub target: WorkloadRef,
    pub min: u32,
    /// Above 0, and at least `min`.
    pub max: u32,
    /// Never empty.
    pub metrics: Vec<Metric>,
    pub behavior: Option<Behavior>,
    pub keda: Option<Keda>,
    /// A dump's `status.currentReplicas`.
    pub reported_replicas: Option<u32>,
}

impl Hpa {
    /// The kind and name of the object that the user wrote.
    pub fn object(&self) -> (&'static str, &Name) {
        self.keda.as_ref().map_or(("HorizontalPodAutoscaler", &self.name), |keda| ("ScaledObject", &keda.name))
    }
}

impl fmt::Display for Hpa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (namespace, (kind, name)) = (&*self.target.namespace, self.object());
        let (namespace, slash) = if namespace == "default" { ("", "") } else { (namespace, "/") };
        write!(f, "{namespace}{slash}{}/{name}", kind.to_lowercase())
    }
}

/// Something that is measured, and that `demand` can give.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    Cpu,
    Memory,
    Custom(Name),
}

impl Signal {
    pub const RESOURCES: [Signal; 2] = [Signal::Cpu, Signal::Memory];

    pub fn name(&self) -> &str {
        match self {
            Signal::Cpu => CPU,
            Signal::Memory => MEMORY,
            Signal::Custom(name) => name,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    pub signal: Signal,
    /// Of a ContainerResource.
    pub container: Option<Name>,
    /// Each pod reports its own value. Otherwise there is one for all: External or Object.
    pub is_per_pod: bool,
    /// Above 0.
    pub target: Target,
    /// What a dump's status shows.
    pub reported: Option<Target>,
    /// Of a KEDA trigger: above this, it keeps the workload from scaling to zero.
    pub activation: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    /// In percent of the request.
    Utilization(i64),
    AverageValue(i64),
    Value(i64),
}

impl Metric {
    /// What one pod takes at that level. `None` if the count of pods has no bearing on it, or they lack the request.
    pub fn share_of_a_pod(&self, level: Target, meter: &Meter) -> Option<f64> {
        match level {
            Target::Utilization(percent) => Some(meter.request(self)? as f64 * percent as f64 / 100.0),
            Target::AverageValue(value) => Some(value as f64),
            Target::Value(_) => None,
        }
    }
}

/// The requests against which a pod's use of cpu and memory is measured.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Meter {
    /// The first container first, then the others and the sidecars. For cpu and memory, `None` with no request.
    pub containers: Vec<(Name, [Option<i64>; 2])>,
    /// Of the pod as a whole, if it has any.
    pub pod: Option<[Option<i64>; 2]>,
}

impl Meter {
    /// `None` if a container that counts has none.
    pub fn request(&self, metric: &Metric) -> Option<i64> {
        let resource = Signal::RESOURCES.iter().position(|signal| *signal == metric.signal)?;
        match (&metric.container, self.pod) {
            (Some(wanted), _) => self.containers.iter().find(|(name, _)| name == wanted)?.1[resource],
            (None, Some(pod)) => pod[resource],
            (None, None) => {
                self.containers.iter().try_fold(0i64, |sum, (_, own)| Some(sum.saturating_add(own[resource]?)))
            }
        }
    }

    /// Of all that have one.
    pub fn cpu(&self) -> i64 {
        let of_containers = || self.containers.iter().filter_map(|(_, [cpu, _])| *cpu).fold(0, i64::saturating_add);
        self.pod.and_then(|[cpu, _]| cpu).unwrap_or_else(of_containers)
    }

    /// What a metric reads of such a pod, whose cpu and memory are used in its first container. Another container's are
    /// signals of their own, such as `proxy/cpu`. `None` with no such container.
    pub fn signal(&self, metric: &Metric) -> Option<Signal> {
        let Some(wanted) = &metric.container else { return Some(metric.signal.clone()) };
        Some(match self.containers.iter().position(|(name, _)| name == wanted)? {
            0 => metric.signal.clone(),
            _ => Signal::Custom(format!("{wanted}/{}", metric.signal.name()).into()),
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Behavior {
    pub up: ScalingRules,
    pub down: ScalingRules,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScalingRules {
    pub window: Time,
    /// Never empty.
    pub policies: Arc<[ScalingPolicy]>,
    pub select: SelectPolicy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScalingPolicy {
    pub value: u32,
    /// Or else pods.
    pub is_percent: bool,
    pub period: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SelectPolicy {
    Max,
    Min,
    Disabled,
}

/// What KEDA itself does, beside its HPA.
#[derive(Debug, Clone, PartialEq)]
pub struct Keda {
    /// Of the ScaledObject.
    pub name: Name,
    /// While no trigger is active.
    pub scales_to_zero: bool,
    /// Above zero.
    pub polling_interval: Time,
    pub cooldown: Time,
    /// It stays up for this long after it is applied.
    pub initial_cooldown: Time,
    pub pause: Option<Pause>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    AsItIs,
    At(u32),
}
