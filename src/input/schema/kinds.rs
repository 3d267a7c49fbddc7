//! What each kind of object is to the simulation: read, harmless, or not modelled.

use super::field_type::Struct;
use super::{alibaba, autoscaling, descheduler, kubernetes, provisioners, scenario, scheduler_config};
use crate::input::document::Value;
use crate::input::words::{nearest, quoted};
use crate::model::{Code, WorkloadKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Pod,
    Node,
    Namespace,
    Workload(WorkloadKind),
    Service,
    Budget,
    Claim,
    Volume,
    StorageClass,
    CsiNode,
    PriorityClass,
    RuntimeClass,
    LimitRange,
    Quota,
    ResourcePolicy,
    EciProfile,
    Hpa,
    ScaledObject,
    DeschedulerPolicy,
    /// The ConfigMap that holds one.
    DeschedulerConfig,
    NodePool,
    NodeClass,
    NodeClaim,
    /// cluster-autoscaler's ConfigMaps: its priorities, and its status.
    AutoscalerConfig,
    SchedulerConfig,
    Scenario,
}

impl Role {
    pub fn is_karpenters(self) -> bool {
        matches!(self, Role::NodePool | Role::NodeClass | Role::NodeClaim)
    }

    pub fn is_namespaced(self) -> bool {
        use Role::*;
        matches!(self, Pod | Workload(_) | Service | Budget | Claim | LimitRange | Quota | ResourcePolicy)
            || matches!(self, EciProfile | Hpa | ScaledObject | DeschedulerConfig | AutoscalerConfig)
    }
}

pub struct ObjectKind {
    pub name: &'static str,
    pub api_version: &'static str,
    pub role: Role,
    pub fields: &'static Struct,
}

const fn kind(name: &'static str, api_version: &'static str, role: Role, fields: &'static Struct) -> ObjectKind {
    ObjectKind { name, api_version, role, fields }
}

pub const OUR_API_VERSION: &str = "zonesim/v1";
pub static SCENARIO: ObjectKind = kind("Scenario", OUR_API_VERSION, Role::Scenario, &scenario::SCENARIO);
/// The ConfigMaps that are read.
static AUTOSCALER_CONFIG: ObjectKind = kind("ConfigMap", "v1", Role::AutoscalerConfig, &provisioners::CONFIG_MAP);
static ECI_PROFILE: ObjectKind = kind("ConfigMap", "v1", Role::EciProfile, &alibaba::ECI_PROFILE);
static DESCHEDULER_CONFIG: ObjectKind =
    kind("ConfigMap", "v1", Role::DeschedulerConfig, &descheduler::POLICY_CONFIG_MAP);
static HPA: ObjectKind = kind("HorizontalPodAutoscaler", "autoscaling/v2", Role::Hpa, &autoscaling::HPA);
pub static HPA_V1: ObjectKind = kind("HorizontalPodAutoscaler", "autoscaling/v1", Role::Hpa, &autoscaling::HPA_V1);
pub static DESCHEDULER_POLICY: ObjectKind =
    kind("DeschedulerPolicy", "descheduler/v1alpha2", Role::DeschedulerPolicy, &descheduler::POLICY);
pub static KINDS: &[&ObjectKind] = &[
    &kind("Pod", "v1", Role::Pod, &kubernetes::POD),
    &kind("Node", "v1", Role::Node, &kubernetes::NODE),
    &kind("Namespace", "v1", Role::Namespace, &kubernetes::NAMESPACE),
    &kind("Deployment", "apps/v1", Role::Workload(WorkloadKind::Deployment), &kubernetes::DEPLOYMENT),
    &kind("ReplicaSet", "apps/v1", Role::Workload(WorkloadKind::ReplicaSet), &kubernetes::REPLICA_SET),
    &kind("StatefulSet", "apps/v1", Role::Workload(WorkloadKind::StatefulSet), &kubernetes::STATEFUL_SET),
    &kind("DaemonSet", "apps/v1", Role::Workload(WorkloadKind::DaemonSet), &kubernetes::DAEMON_SET),
    &kind("Job", "batch/v1", Role::Workload(WorkloadKind::Job), &kubernetes::JOB),
    &kind("CronJob", "batch/v1", Role::Workload(WorkloadKind::CronJob), &kubernetes::CRON_JOB),
    &kind(
        "ReplicationController",
        "v1",
        Role::Workload(WorkloadKind::ReplicationController),
        &kubernetes::REPLICATION_CONTROLLER,
    ),
    &kind("Service", "v1", Role::Service, &kubernetes::SERVICE),
    &kind("PodDisruptionBudget", "policy/v1", Role::Budget, &kubernetes::BUDGET),
    &kind("PersistentVolumeClaim", "v1", Role::Claim, &kubernetes::CLAIM),
    &kind("PersistentVolume", "v1", Role::Volume, &kubernetes::PERSISTENT_VOLUME),
    &kind("StorageClass", "storage.k8s.io/v1", Role::StorageClass, &kubernetes::STORAGE_CLASS),
    &kind("CSINode", "storage.k8s.io/v1", Role::CsiNode, &kubernetes::CSI_NODE),
    &kind("PriorityClass", "scheduling.k8s.io/v1", Role::PriorityClass, &kubernetes::PRIORITY_CLASS),
    &kind("RuntimeClass", "node.k8s.io/v1", Role::RuntimeClass, &kubernetes::RUNTIME_CLASS),
    &kind("LimitRange", "v1", Role::LimitRange, &kubernetes::LIMIT_RANGE),
    &kind("ResourceQuota", "v1", Role::Quota, &kubernetes::QUOTA),
    &kind("ResourcePolicy", "scheduling.alibabacloud.com/v1alpha1", Role::ResourcePolicy, &alibaba::RESOURCE_POLICY),
    &kind(
        "KubeSchedulerConfiguration",
        "kubescheduler.config.k8s.io/v1",
        Role::SchedulerConfig,
        &scheduler_config::CONFIG,
    ),
    &HPA,
    &kind("ScaledObject", "keda.sh/v1alpha1", Role::ScaledObject, &autoscaling::SCALED_OBJECT),
    &DESCHEDULER_POLICY,
    &kind("NodePool", "karpenter.sh/v1", Role::NodePool, &provisioners::NODE_POOL),
    &kind("NodeClaim", "karpenter.sh/v1", Role::NodeClaim, &provisioners::NODE_CLAIM),
    &kind("EC2NodeClass", "karpenter.k8s.aws/v1", Role::NodeClass, &provisioners::NODE_CLASS),
    &SCENARIO,
];

/// Kubernetes' own kinds that cannot change where a pod goes.
const HARMLESS_KINDS: &str = "ConfigMap Secret ServiceAccount Role RoleBinding ClusterRole ClusterRoleBinding Ingress \
    IngressClass NetworkPolicy Endpoints EndpointSlice Event Lease ControllerRevision CustomResourceDefinition \
    APIService PodTemplate ComponentStatus PodSecurityPolicy CertificateSigningRequest ClusterTrustBundle CSIDriver \
    VolumeAttachment VolumeAttributesClass FlowSchema PriorityLevelConfiguration IPAddress \
    ServiceCIDR ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding Config \
    StorageVersion StorageVersionMigration PodCertificateRequest LeaseCandidate NodeMetrics PodMetrics";
/// The same for custom resources, by API group or as `KIND.GROUP`.
const HARMLESS_EXTENSIONS: &str = "cert-manager.io acme.cert-manager.io networking.istio.io security.istio.io \
    telemetry.istio.io external-secrets.io traefik.io traefik.containo.us networking.gke.io cloud.google.com \
    cilium.io crd.projectcalico.org policy.linkerd.io linkerd.io route.openshift.io image.openshift.io \
    snapshot.storage.k8s.io secrets-store.csi.x-k8s.io configuration.konghq.com elbv2.k8s.aws \
    gateway.networking.k8s.io SealedSecret.bitnami.com ServiceMonitor.monitoring.coreos.com \
    PodMonitor.monitoring.coreos.com PrometheusRule.monitoring.coreos.com Probe.monitoring.coreos.com \
    AlertmanagerConfig.monitoring.coreos.com ScrapeConfig.monitoring.coreos.com";

pub enum Treatment {
    Read(&'static ObjectKind),
    Skip,
    /// An Event, which only `calibrate` reads.
    Evidence,
    /// With the warning, which names each object.
    Unmodelled(Code, &'static str),
    /// Any other custom resource.
    Custom,
}

/// Those that a cluster may serve.
pub fn served() -> impl Iterator<Item = &'static ObjectKind> {
    KINDS
        .iter()
        .copied()
        .filter(|kind| !matches!(kind.role, Role::SchedulerConfig | Role::DeschedulerPolicy | Role::Scenario))
}

pub fn named(kind: &str) -> Option<&'static ObjectKind> {
    KINDS.iter().copied().find(|known| known.name == kind)
}

/// The error is the field that is wrong, and why.
pub fn treatment(api_version: &str, kind: &str, object: Value) -> Result<Treatment, (&'static str, String)> {
    let listed = |list: &str, name: &str| list.split_ascii_whitespace().any(|known| known == name);
    let group_of = |version| str::split_once(version, '/').map_or("", |(group, _)| group);
    let group = group_of(api_version);
    match named(kind) {
        Some(known) if known.api_version == api_version => return Ok(Treatment::Read(known)),
        // Many charts still have this, and its fields are the same.
        Some(known) if (api_version, kind) == ("batch/v1beta1", "CronJob") => return Ok(Treatment::Read(known)),
        Some(_) if (api_version, kind) == (HPA_V1.api_version, HPA.name) => return Ok(Treatment::Read(&HPA_V1)),
        Some(_) if (api_version, kind) == ("autoscaling/v2beta2", HPA.name) => return Ok(Treatment::Read(&HPA)),
        // Other versions of these get a warning.
        Some(known) if matches!(known.role, Role::Hpa | Role::ScaledObject | Role::DeschedulerPolicy) => {}
        Some(known) if known.role.is_karpenters() => {}
        Some(known) if !group.contains('.') || group == group_of(known.api_version) => {
            let cause =
                format!("a {kind} is `{}`; Kubernetes 1.34 has none in {}", known.api_version, quoted(api_version));
            let ours = || format!("must be `{OUR_API_VERSION}`");
            return Err(("apiVersion", if known.role == Role::Scenario { ours() } else { cause }));
        }
        _ => {}
    }

    let on_pods = |hook: Value| {
        hook.get("rules")
            .items()
            .flat_map(|rule| rule.get("resources").items())
            .any(|r| matches!(r.raw(), "pods" | "*"))
    };
    let metadata = object.get("metadata");
    let (code, warning) = match (group, kind) {
        ("", "ConfigMap")
            if metadata.get("name").raw() == "eci-profile"
                && matches!(metadata.get("namespace").raw(), "kube-system" | "") =>
        {
            return Ok(Treatment::Read(&ECI_PROFILE));
        }
        ("", "ConfigMap") if provisioners::CONFIG_MAPS.contains(&metadata.get("name").raw()) => {
            return Ok(Treatment::Read(&AUTOSCALER_CONFIG));
        }
        ("", "Event") | ("events.k8s.io", "Event") => return Ok(Treatment::Evidence),
        ("", "ConfigMap") if policy_in(object).raw().contains(DESCHEDULER_POLICY.name) => {
            return Ok(Treatment::Read(&DESCHEDULER_CONFIG));
        }
        ("autoscaling", "HorizontalPodAutoscaler") | ("keda.sh", "ScaledObject") => {
            ("hpa", "only autoscaling/v1, autoscaling/v2 and keda.sh/v1alpha1 are read, so these scale nothing")
        }
        ("autoscaling.k8s.io", _) => ("vpa", "VerticalPodAutoscalers are not modelled, so requests stay as written"),

        ("", "Binding") => ("binding", "Binding objects are not modelled; give the pod a spec.nodeName"),
        ("resource.k8s.io", _) => {
            ("dra", "dynamic resource allocation (DRA) is not modelled, so devices do not limit placement")
        }
        _ if group.starts_with("karpenter.") => (
            "karpenter",
            "of Karpenter's objects, only NodePools, NodeClaims and EC2NodeClasses of v1 are read, so these change nothing",
        ),
        _ if group.starts_with("descheduler") || kind.contains("Descheduler") => {
            ("descheduler", "only a DeschedulerPolicy of descheduler/v1alpha2 is read, so these move no pod")
        }
        ("kustomize.config.k8s.io", _) => {
            ("kustomization", "a kustomization is not applied; pass the output of `kustomize build`")
        }
        ("storage.k8s.io", "CSIStorageCapacity") => {
            ("storage-capacity", "a driver's storage capacity is not modelled, so a new volume of any size can be made")
        }
        (_, "MutatingWebhookConfiguration") if !object.get("webhooks").items().any(on_pods) => {
            return Ok(Treatment::Skip);
        }
        (_, "MutatingWebhookConfiguration" | "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding") => (
            "webhook",
            "admission webhooks and policies are not run, so a new pod gets only the additions that dumped pods of its workload show",
        ),
        _ if listed(HARMLESS_EXTENSIONS, group) || listed(HARMLESS_EXTENSIONS, &format!("{kind}.{group}")) => {
            return Ok(Treatment::Skip);
        }
        _ if (!group.contains('.') || group.ends_with(".k8s.io")) && listed(HARMLESS_KINDS, kind) => {
            return Ok(Treatment::Skip);
        }
        _ => {
            let real = KINDS.iter().map(|known| known.name).chain(["List"]);
            let is_custom =
                |role| matches!(role, Role::ResourcePolicy | Role::ScaledObject) || Role::is_karpenters(role);
            let is_built_in = KINDS.iter().any(|known| group_of(known.api_version) == group && !is_custom(known.role));
            return match nearest(kind, real.chain(HARMLESS_KINDS.split_ascii_whitespace())) {
                Some(meant) if is_built_in => {
                    Err(("kind", format!("{} is no kind; did you mean `{meant}`?", quoted(kind))))
                }
                _ if api_version == OUR_API_VERSION => Err(("kind", "must be `Scenario`".into())),
                _ => Ok(Treatment::Custom),
            };
        }
    };
    Ok(Treatment::Unmodelled(code, warning))
}

pub fn policy_in(config_map: Value) -> Value {
    config_map.get("data").get(descheduler::POLICY_FILE)
}

/// For an item of a list that names no kind, as some tools save what the API server sent.
pub fn guess(item: Value) -> Option<&'static str> {
    let (spec, status) = (item.get("spec"), item.get("status"));
    let has = |value: Value, keys: &[&'static str]| keys.iter().any(|key| value.get(key).exists());
    let signs = [
        ("Node", has(status, &["allocatable", "nodeInfo"])),
        ("Pod", has(spec, &["containers"])),
        ("Deployment", has(spec, &["strategy"])),
        ("StatefulSet", has(spec, &["podManagementPolicy"])),
        ("DaemonSet", has(status, &["desiredNumberScheduled"])),
        ("CronJob", has(spec, &["jobTemplate"])),
        ("Job", has(spec, &["backoffLimit"])),
        ("ReplicaSet", has(spec, &["template"]) && has(spec.get("selector"), &["matchLabels", "matchExpressions"])),
        ("Service", has(spec, &["clusterIP", "externalName"])),
        ("PodDisruptionBudget", has(status, &["disruptionsAllowed"])),
        ("PersistentVolume", has(spec, &["persistentVolumeReclaimPolicy"])),
        ("PersistentVolumeClaim", has(spec, &["accessModes"])),
        ("Namespace", has(spec, &["finalizers"])),
        ("PriorityClass", has(item, &["value"])),
        ("StorageClass", has(item, &["provisioner"])),
        ("ResourceQuota", has(spec, &["hard"])),
        ("LimitRange", has(spec, &["limits"])),
        ("CSINode", has(spec, &["drivers"])),
        ("HorizontalPodAutoscaler", has(spec, &["maxReplicas"]) && has(spec, &["metrics"])),
    ];
    signs.into_iter().find_map(|(kind, seen)| seen.then_some(kind))
}

/// The object whose spec has the pod template: a CronJob's `jobTemplate`, or else the workload itself.
pub fn pods_maker(workload: Value) -> Value {
    let job = workload.get("spec").get("jobTemplate");
    if job.exists() || workload.get("spec").get("schedule").exists() && !workload.get("spec").get("template").exists() {
        job
    } else {
        workload
    }
}

/// A workload's pod template.
pub fn template_of(workload: Value) -> Value {
    pods_maker(workload).get("spec").get("template")
}
