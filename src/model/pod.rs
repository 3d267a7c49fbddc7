//! Pods: the rules by which they are placed, apart from what they request.

use std::sync::{Arc, LazyLock};

use super::{
    ClaimSpec, Disk, EciAnnotations, Effect, EvictionHints, Labels, NOT_READY_TAINT, Name, Node, Operator, Requests,
    Requirement, Selector, Time, Toleration, UNREACHABLE_TAINT, WorkloadKind,
};

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// Pods that differ only in size share their `rules`, and so all the work that is cached for them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PodTemplate {
    pub rules: Arc<PodRules>,
    pub requests: Requests,
    /// By rising time, the first from 0. `None` if admission always takes its pods, with these `requests`.
    pub admission: Option<Arc<[Admission]>>,
}

/// What admission makes of a template's pods, from some time on.
#[derive(Debug, Clone, PartialEq)]
pub struct Admission {
    pub from: Time,
    pub requests: Requests,
    pub refusal: Option<Name>,
}

impl Admission {
    pub fn at(stages: &Option<Arc<[Admission]>>, now: Time) -> Option<&Admission> {
        stages.as_ref()?.iter().rfind(|stage| stage.from <= now)
    }
}

/// As the user wrote them, with what a dump shows that webhooks add. The simulation adds controllers' own labels, and
/// the default tolerations.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodRules {
    pub namespace: Name,
    pub labels: Labels,
    pub scheduler_name: Name,
    pub node_name: Option<Name>,
    pub node_selector: Labels,
    pub node_affinity: NodeAffinity,
    pub tolerations: Vec<Toleration>,
    pub spread: Vec<SpreadConstraint>,
    pub affinity: PodAffinity,
    pub anti_affinity: PodAffinity,
    /// Of containers and sidecars. With `hostNetwork`, every container port is one.
    pub host_ports: Vec<HostPort>,
    pub host_network: bool,
    /// One for each container, init ones too. An image with no tag has `:latest` added.
    pub images: Vec<Name>,
    /// From the PriorityClass, or the global default.
    pub priority: i32,
    pub may_preempt: bool,
    pub priority_class: Option<Name>,
    /// It has `activeDeadlineSeconds`, which puts it in a quota's scope `Terminating`.
    pub has_deadline: bool,
    pub scheduling_gates: Vec<Name>,
    pub termination_grace: Time,
    /// `controller.kubernetes.io/pod-deletion-cost`.
    pub deletion_cost: i32,
    /// `cluster-autoscaler.kubernetes.io/safe-to-evict`.
    pub safe_to_evict: Option<bool>,
    /// It has a `hostPath`, or an `emptyDir` on disk, that is not marked as safe to evict.
    pub needs_its_disk: bool,
    /// `karpenter.sh/do-not-disrupt`: for how long from its start. 0 without it.
    pub undisrupted_for: Time,
    pub eviction: EvictionHints,
    /// The PersistentVolumeClaims that it mounts.
    pub claims: Vec<Name>,
    /// Its generic ephemeral volumes: claims of its own, which go with it.
    pub ephemeral_claims: Vec<ClaimSpec>,
    pub disks: Vec<Disk>,
    /// Boxed, since few pods have any.
    pub eci: Option<Box<EciAnnotations>>,
}

impl PodRules {
    pub fn eci(&self) -> &EciAnnotations {
        static NONE: LazyLock<EciAnnotations> = LazyLock::new(EciAnnotations::default);
        self.eci.as_deref().unwrap_or(&NONE)
    }

    pub fn set_eci(&mut self, annotations: EciAnnotations) {
        self.eci = (annotations != EciAnnotations::default()).then(|| Box::new(annotations));
    }

    /// Whether it has a rule on how it lies among other pods.
    pub fn has_topology_rules(&self) -> bool {
        !self.spread.is_empty() || self.affinity_terms().next().is_some()
    }

    /// Of affinity and anti-affinity, required and preferred.
    pub fn affinity_terms(&self) -> impl Iterator<Item = &AffinityTerm> {
        let both = [&self.affinity, &self.anti_affinity].into_iter();
        both.flat_map(|rules| rules.required.iter().chain(rules.preferred.iter().map(|(_, term)| term)))
    }

    /// With the two that admission adds: a pod bears a node that is not ready, or unreachable, for five minutes.
    pub fn admitted_tolerations(&self) -> Vec<Toleration> {
        let mut tolerations = self.tolerations.clone();
        for key in [NOT_READY_TAINT, UNREACHABLE_TAINT] {
            let covers = |own: &Toleration| {
                own.key.as_deref().is_none_or(|own| own == key) && own.effect.is_none_or(|own| own == Effect::NoExecute)
            };
            if !self.tolerations.iter().any(covers) {
                let duration = Some(Time::from_seconds(300));
                tolerations.push(Toleration { duration, ..Toleration::of_key(key, Some(Effect::NoExecute)) });
            }
        }
        tolerations
    }
}

impl Default for PodRules {
    fn default() -> Self {
        PodRules {
            namespace: "default".into(),
            labels: Labels::default(),
            scheduler_name: DEFAULT_SCHEDULER.into(),
            node_name: None,
            node_selector: Labels::default(),
            node_affinity: NodeAffinity::default(),
            tolerations: Vec::new(),
            spread: Vec::new(),
            affinity: PodAffinity::default(),
            anti_affinity: PodAffinity::default(),
            host_ports: Vec::new(),
            host_network: false,
            images: Vec::new(),
            priority: 0,
            may_preempt: true,
            priority_class: None,
            has_deadline: false,
            scheduling_gates: Vec::new(),
            termination_grace: Time::from_seconds(30),
            deletion_cost: 0,
            safe_to_evict: None,
            needs_its_disk: false,
            undisrupted_for: Time::ZERO,
            eviction: EvictionHints::default(),
            claims: Vec::new(),
            ephemeral_claims: Vec::new(),
            disks: Vec::new(),
            eci: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity {
    /// Any one term has to match.
    pub required: Option<Vec<NodeTerm>>,
    pub preferred: Vec<(i64, NodeTerm)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    pub labels: Selector,
    /// `matchFields`, which can only be about the node's name.
    pub names: Vec<Operator>,
}

/// Stands for `matchFields` among a term's requirements. No label's key starts with a dot.
pub const NODE_NAME_FIELD: &str = ".metadata.name";

impl NodeTerm {
    pub fn of(requirements: impl IntoIterator<Item = Requirement>) -> NodeTerm {
        let (names, labels): (Vec<_>, _) = requirements.into_iter().partition(|it| &*it.key == NODE_NAME_FIELD);
        NodeTerm { labels: Selector(labels), names: names.into_iter().map(|it| it.operator).collect() }
    }

    /// Those on labels, then those on the name.
    pub fn requirements(&self) -> Vec<Requirement> {
        let named = |operator: &Operator| Requirement { key: NODE_NAME_FIELD.into(), operator: operator.clone() };
        self.labels.0.iter().cloned().chain(self.names.iter().map(named)).collect()
    }

    pub fn matches(&self, node: &Node) -> bool {
        !(self.labels.is_empty() && self.names.is_empty())
            && self.labels.matches(&node.labels)
            && self.names.iter().all(|operator| operator.accepts(Some(&node.name)))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PodAffinity {
    pub required: Vec<AffinityTerm>,
    pub preferred: Vec<(i64, AffinityTerm)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    pub selector: Option<Selector>,
    pub topology_key: Name,
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<Selector>,
    pub match_label_keys: Vec<Name>,
    pub mismatch_label_keys: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SpreadConstraint {
    pub max_skew: u32,
    pub topology_key: Name,
    /// `DoNotSchedule`, not `ScheduleAnyway`.
    pub hard: bool,
    pub selector: Option<Selector>,
    /// 1 if not given.
    pub min_domains: u32,
    pub honor_affinity: bool,
    pub honor_taints: bool,
    pub match_label_keys: Vec<Name>,
}

impl SpreadConstraint {
    /// `maxSkew`, less 1 if a pod with these labels would count itself.
    pub fn headroom(&self, labels: &Labels) -> i64 {
        i64::from(self.max_skew) - i64::from(self.selector.as_ref().is_some_and(|selector| selector.matches(labels)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Name,
    /// `None`: every address, which is also what `0.0.0.0` means.
    pub ip: Option<Name>,
}

/// A Pod object, written by hand or dumped from a cluster.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pod {
    pub name: Name,
    /// Its `rules.node_name` is `None`, so that pods on different nodes share their rules.
    pub template: PodTemplate,
    pub node_name: Option<Name>,
    /// A cluster has taken it already, so nothing refuses it.
    pub is_admitted: bool,
    /// `None` for a pod that was written by hand and has no controller: most have none of this.
    pub history: Option<Box<PodHistory>>,
}

impl Pod {
    /// The custom resource that is taken to make it again. Not of a pod that runs to an end, or that belongs to its node.
    pub fn operator(&self) -> Option<&Owner> {
        let history = self.history.as_ref()?;
        let is_kept = !history.runs_to_completion && matches!(history.phase, Phase::Pending | Phase::Running);
        history
            .owner
            .as_ref()
            .filter(|owner| is_kept && owner.built_in.is_none() && !matches!(&*owner.kind, "Node" | "DaemonSet"))
    }
}

/// What a live cluster adds to a pod.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PodHistory {
    pub owner: Option<Owner>,
    pub phase: Phase,
    /// It is Running, but its `Ready` condition is false.
    pub unready: bool,
    /// The message of the cluster's own scheduler, if that had found no node for it.
    pub unschedulable: Option<Name>,
    pub fault: Option<Fault>,
    /// Its elastic instance could not be created, and is not tried again.
    pub is_stalled: bool,
    /// Its `restartPolicy` is not `Always`.
    pub runs_to_completion: bool,
    pub terminating: bool,
    pub nominated_node: Option<Name>,
    /// How long before time 0 it was created. Time 0 is the latest moment that the input tells of.
    pub age: Time,
    /// The same for `status.startTime`.
    pub started_ago: Option<Time>,
    /// From scheduled to ready, if its conditions show that.
    pub startup: Option<Time>,
}

/// The owner reference that is marked as the controller.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: Name,
    pub name: Name,
    /// `None` for a custom resource, even one that is called StatefulSet.
    pub built_in: Option<WorkloadKind>,
}

/// What keeps a dumped pod from ever being ready.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    /// The kubelet's word: `ImagePullBackOff`, `CrashLoopBackOff`.
    pub reason: Name,
    /// It gets as far as Running.
    pub starts: bool,
}

/// Where a pod's life stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Waiting for a node, or starting on one.
    #[default]
    Pending,
    /// Started.
    Running,
    /// Ran to the end of its lifetime.
    Succeeded,
    /// Could not be created, or ended in an error.
    Failed,
    /// Marked for deletion.
    Deleted,
}

impl Phase {
    /// The name that the output files use.
    pub fn as_str(self) -> &'static str {
        match self {
            Phase::Pending => "Pending",
            Phase::Running => "Running",
            Phase::Succeeded => "Succeeded",
            Phase::Failed => "Failed",
            Phase::Deleted => "Deleted",
        }
    }
}
