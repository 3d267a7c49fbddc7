//! The resolved scenario: all that a run needs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Amount, Cadence, Cloud, ClusterAutoscaler, Delay, Device, Elastic, Hooks, InstanceType, Karpenter, Labels, Load,
    Name, NodeGroup, NodeSource, Object, OfferingPick, PodRules, PodTemplate, Profile, RequestRange, Requests,
    Resources, Selector, Taint, Time, WorkloadPattern, WorkloadRef, ZoneChange,
};

pub const DEFAULT_NAMESPACE: &str = "default";
/// The kind of workload under which a stream's pods are reported.
pub const STREAM_KIND: &str = "ArrivalStream";
/// How long a run with endless sources goes on after its last scripted event or change in demand.
const GRACE: Time = Time::from_seconds(3_600);

/// Cheap to clone, so that a study can vary `seed`, `spread` and `until`.
#[derive(Debug, Clone, PartialEq)]
pub struct Scenario {
    pub name: String,
    pub seed: u64,
    /// Of the objects and names that give none.
    pub namespace: Name,
    /// The codes of warnings that are not given.
    pub allowed_warnings: Vec<Name>,
    pub spread: SpreadMode,
    pub until: Option<Time>,
    /// The figures leave out the time before this.
    pub warm_up: Time,
    /// Above zero.
    pub sample_interval: Time,
    /// Applied at time 0. Of an object that was given twice, only the later is here.
    pub objects: Arc<Vec<Object>>,
    pub node_groups: Vec<NodeGroup>,
    pub startup_time: Delay,
    pub shutdown_time: Delay,
    /// The first match counts.
    pub timings: Arc<[(WorkloadPattern, Arc<Timing>)]>,
    /// Where `timings` gives a workload no start-up time, its dumped pods do.
    pub startup_from_dump: bool,
    pub cloud: Arc<Cloud>,
    /// It acts on the groups that have `autoscaling`.
    pub cluster_autoscaler: ClusterAutoscaler,
    /// `None` if it is turned off.
    pub karpenter: Option<Karpenter>,
    pub elastic: Option<Elastic>,
    /// Never empty. `scheduler.percentageOfNodesToScore` is already applied.
    pub profiles: Vec<Profile>,
    pub cycle_time: Time,
    /// One order of the nodes settles every tie, and no draw does.
    pub has_fixed_ties: bool,
    pub devices: Arc<[Device]>,
    pub hooks: Hooks,
    pub arrivals: Arc<Vec<ArrivalStream>>,
    /// Of the workloads that have `demand` or an HPA.
    pub loads: Arc<FxHashMap<WorkloadRef, Arc<Load>>>,
    /// The last time at which any of them changes.
    pub demand_ends: Time,
    pub descheduling: Cadence,
    /// By time, then as written.
    pub events: Arc<Vec<Event>>,
    pub limits: RunLimits,
    pub request_ranges: Arc<[RequestRange]>,
}

impl Scenario {
    /// Those of time 0, then those that events apply.
    pub fn all_objects(&self) -> impl Iterator<Item = &Object> {
        let applied = self.events.iter().flat_map(|event| match &event.action {
            Action::Apply(objects) => objects.as_slice(),
            _ => &[],
        });
        self.objects.iter().chain(applied)
    }

    /// Of every pod, workload and stream.
    pub fn all_templates(&self) -> impl Iterator<Item = &PodTemplate> {
        let of_objects = self.all_objects().filter_map(|object| match object {
            Object::Pod(pod) => Some(&pod.template),
            Object::Workload(workload) => Some(&workload.template),
            _ => None,
        });
        of_objects.chain(self.arrivals.iter().map(|stream| &stream.template))
    }

    /// All that any pod may request.
    pub fn all_requests(&self) -> impl Iterator<Item = &Requests> {
        let of_templates = self.all_templates().flat_map(|template| {
            let later = template.admission.as_deref().unwrap_or_default().iter().map(|stage| &stage.requests);
            later.chain([&template.requests])
        });
        of_templates.chain(self.arrivals.iter().flat_map(ArrivalStream::traced).map(|pod| &*pod.requests))
    }

    /// What any ordinary node may have, each with the node, group or instance type that has it.
    pub fn all_allocatable(&self) -> impl Iterator<Item = (&Name, &Resources)> {
        let nodes = self.all_objects().filter_map(Object::as_node).filter(|node| !node.is_virtual);
        let of_groups = self.node_groups.iter().filter_map(|group| match &group.source {
            NodeSource::Written { allocatable, .. } => Some((&group.name, allocatable)),
            _ => None,
        });
        let of_types = self.cloud.types.values().map(|own| (&own.name, &own.allocatable));
        nodes.map(|node| (&node.name, &node.allocatable)).chain(of_groups).chain(of_types)
    }

    /// Whether any pod may ask for a spot instance.
    pub fn uses_spot(&self) -> bool {
        let is_added = |object: &Object| match object {
            Object::EciProfile(selectors) => selectors.iter().any(|selector| selector.annotations.wants_spot()),
            _ => false,
        };
        self.elastic.is_some()
            && (self.all_templates().any(|template| template.rules.eci().wants_spot())
                || self.all_objects().any(is_added))
    }

    /// The namespace, kind and name of all that pods may be reported under.
    pub fn workload_names(&self) -> Vec<[&str; 3]> {
        let objects = self.all_objects().filter_map(|object| match object {
            Object::Workload(own) => Some([&*own.id.namespace, own.id.kind.as_str(), &*own.id.name]),
            Object::Pod(pod) => {
                let owner = pod.history.as_ref()?.owner.as_ref()?;
                Some([&*pod.template.rules.namespace, &*owner.kind, &*owner.name])
            }
            _ => None,
        });
        let streams = self.arrivals.iter().map(|own| [&*own.template.rules.namespace, STREAM_KIND, &*own.name]);
        objects.chain(streams).collect::<indexmap::IndexSet<_, rustc_hash::FxBuildHasher>>().into_iter().collect()
    }

    /// The earliest end of a run that has endless sources and no `until`.
    pub fn cut_off(&self) -> Time {
        self.cut_off_after(self.events.last().map_or(Time::ZERO, |event| event.at))
    }

    /// `cut_off`, for a script that ends at another time.
    pub fn cut_off_after(&self, last_event: Time) -> Time {
        let usual = last_event.max(self.demand_ends) + GRACE;
        // A stream that would not have begun by then gets its hour too.
        let late_starts = self.arrivals.iter().map(|stream| stream.start).filter(|&start| start >= usual);
        late_starts.max().map_or(usual, |start| start + GRACE)
    }
}

impl Default for Scenario {
    fn default() -> Self {
        Scenario {
            name: String::new(),
            seed: 0,
            namespace: DEFAULT_NAMESPACE.into(),
            allowed_warnings: Vec::new(),
            spread: SpreadMode::Lenient,
            until: None,
            warm_up: Time::ZERO,
            sample_interval: Time::from_seconds(1),
            objects: Arc::default(),
            node_groups: Vec::new(),
            startup_time: Delay::default(),
            shutdown_time: Delay::default(),
            timings: Arc::default(),
            startup_from_dump: false,
            cloud: Arc::default(),
            cluster_autoscaler: ClusterAutoscaler::default(),
            karpenter: None,
            elastic: None,
            profiles: vec![Profile::default()],
            cycle_time: Time::ZERO,
            has_fixed_ties: false,
            devices: Arc::default(),
            hooks: Hooks::default(),
            arrivals: Arc::default(),
            loads: Arc::default(),
            demand_ends: Time::ZERO,
            descheduling: Cadence::Never,
            events: Arc::default(),
            request_ranges: Arc::default(),
            limits: RunLimits::default(),
        }
    }
}

/// What is `None` is the kubelet's, or the elastic zone's.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timing {
    pub startup: Option<Delay>,
    pub shutdown: Option<Delay>,
    pub creation: Option<Delay>,
}

/// How a `DoNotSchedule` constraint on the zone key is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SpreadMode {
    /// As `Lenient`, and it has to hold even if every creation under way elsewhere fails.
    Strict,
    /// As kube-scheduler reads it: bound pods count, created or not.
    Lenient,
    /// As `ScheduleAnyway`.
    Anyway,
}

impl SpreadMode {
    /// The name that scenarios and the command line use.
    pub fn as_str(self) -> &'static str {
        match self {
            SpreadMode::Strict => "strict",
            SpreadMode::Lenient => "lenient",
            SpreadMode::Anyway => "anyway",
        }
    }
}

/// The scenario's `limits`. Input is checked against them up front, and a run stops at what only shows on the way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RunLimits {
    /// `limits.nodes`: at one time.
    pub nodes: u64,
    /// `limits.livePods`: at one time.
    pub live_pods: u64,
    /// `limits.pods`: over the whole run.
    pub pods: u64,
    /// `limits.events`: simulated events over the whole run.
    pub events: u64,
}

impl Default for RunLimits {
    fn default() -> Self {
        RunLimits { nodes: 1_000_000, live_pods: 10_000_000, pods: 200_000_000, events: 1_000_000_000 }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ArrivalStream {
    pub name: Name,
    pub template: PodTemplate,
    pub source: ArrivalSource,
    /// `None`: for ever.
    pub lifetime: Option<Delay>,
    pub start: Time,
    pub stop: Option<Time>,
    pub count: Option<u64>,
}

impl ArrivalStream {
    pub fn traced(&self) -> &[TracedPod] {
        if let ArrivalSource::Trace(pods) = &self.source { pods } else { &[] }
    }

    /// Its template's, then each that rows of its trace have instead.
    pub fn all_rules(&self) -> impl Iterator<Item = &Arc<PodRules>> {
        let mut seen = FxHashSet::default();
        let of_rows = self.traced().iter().filter_map(|pod| pod.rules.as_ref());
        [&self.template.rules].into_iter().chain(of_rows.filter(move |rules| seen.insert(Arc::as_ptr(rules))))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum ArrivalSource {
    /// Each step is (from when, pods a second), by rising time, counted from the stream's `start`. The rate is 0 before
    /// the first. With a `period`, which is later than the last step, the steps repeat.
    Poisson { steps: Vec<(Time, f64)>, period: Option<Time> },
    /// By rising time, counted from the stream's `start`.
    Trace(Vec<TracedPod>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct TracedPod {
    pub at: Time,
    /// `None`: the stream's, like the next two.
    pub lifetime: Option<Time>,
    pub name: Option<Name>,
    pub rules: Option<Arc<PodRules>>,
    pub requests: Arc<Requests>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub at: Time,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Apply(Vec<Object>),
    ScaleWorkload {
        workload: WorkloadRef,
        replicas: u32,
    },
    /// `group` indexes `node_groups`, and `nodes` its zones: `None` leaves a zone as it is.
    ScaleGroup {
        group: usize,
        nodes: Vec<Option<u32>>,
    },
    Restart(WorkloadRef),
    /// To its HPA's `maxReplicas`, where it stays.
    Surge(WorkloadRef),
    Label {
        nodes: NodePick,
        set: Labels,
        remove: Vec<Name>,
    },
    Taint {
        nodes: NodePick,
        add: Vec<Taint>,
        remove: Vec<Name>,
    },
    Cordon(NodePick),
    Uncordon(NodePick),
    Drain(NodePick),
    Upgrade(Upgrade),
    DeletePod {
        namespace: Name,
        name: Name,
    },
    DeleteNodes(NodePick),
    DeleteWorkload(WorkloadRef),
    /// With no `duration`, the nodes never return.
    Outage {
        nodes: NodePick,
        duration: Option<Time>,
        /// Between the `NoExecute` taints of two nodes of a zone. `None` is as 0, with a note where that matters.
        eviction_interval: Option<Time>,
    },
    /// With no `duration`, for ever.
    SoldOut {
        offerings: OfferingPick,
        duration: Option<Time>,
    },
    /// The nodes get a spot instance's notice.
    Interrupt(NodePick),
    /// With no `zone`, all of them.
    Elastic {
        zone: Option<Name>,
        change: ZoneChange,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Upgrade {
    pub nodes: NodePick,
    /// A share of the nodes is rounded up for this, and down for the next.
    pub max_surge: Amount,
    pub max_unavailable: Amount,
    pub drain_timeout: Option<Time>,
    /// Of the new nodes. `None`: that of the old.
    pub instance_type: Option<Arc<InstanceType>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum NodePick {
    Name(Name),
    Zone(Name),
    Selector(Selector),
    /// By its name.
    Group(Name),
}

impl std::fmt::Display for NodePick {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            NodePick::Name(name) => write!(f, "node {name}"),
            NodePick::Zone(zone) => write!(f, "zone {zone}"),
            NodePick::Group(name) => write!(f, "node group {name}"),
            NodePick::Selector(selector) if selector.is_empty() => write!(f, "all nodes"),
            NodePick::Selector(selector) => write!(f, "nodes with {selector}"),
        }
    }
}

/// A short caption, for logs and plots.
impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Action::Apply(objects) => match objects.as_slice() {
                [Object::Workload(workload)] => write!(f, "apply {}", workload.id),
                [Object::Node(node)] => write!(f, "apply node {}", node.name),
                [Object::Hpa(hpa)] => write!(f, "apply {hpa}"),
                [Object::Pod(pod)] => write!(f, "apply pod {}", pod.name),
                _ => write!(f, "apply {} object(s)", objects.len()),
            },
            Action::ScaleWorkload { workload, replicas } => write!(f, "scale {workload} to {replicas}"),
            Action::ScaleGroup { .. } => write!(f, "scale a node group"),
            Action::Restart(workload) => write!(f, "restart {workload}"),
            Action::Surge(workload) => write!(f, "surge of {workload}"),
            Action::Label { nodes, .. } => write!(f, "label {nodes}"),
            Action::Taint { nodes, .. } => write!(f, "taint {nodes}"),
            Action::Cordon(nodes) => write!(f, "cordon {nodes}"),
            Action::Uncordon(nodes) => write!(f, "uncordon {nodes}"),
            Action::Drain(nodes) => write!(f, "drain {nodes}"),
            Action::Upgrade(upgrade) => write!(f, "upgrade of {}", upgrade.nodes),
            Action::DeletePod { namespace, name } => write!(f, "delete pod {namespace}/{name}"),
            Action::DeleteNodes(nodes) => write!(f, "delete {nodes}"),
            Action::DeleteWorkload(workload) => write!(f, "delete {workload}"),
            Action::Outage { nodes, .. } => write!(f, "outage of {nodes}"),
            Action::SoldOut { offerings, .. } => write!(f, "{offerings} sell out"),
            Action::Interrupt(nodes) => write!(f, "interruption of {nodes}"),
            Action::Elastic { zone: Some(zone), .. } => write!(f, "change elastic zone {zone}"),
            Action::Elastic { zone: None, .. } => write!(f, "change all elastic zones"),
        }
    }
}
