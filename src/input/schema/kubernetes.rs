//! The fields of Kubernetes 1.34's objects: those that are read, and the names of the rest.

use super::alibaba::{self, UNSIZED_VARIABLE};
use super::descheduler::{DRY_RUN_FLAG, INTERVAL_FLAG};
use super::field_type::FieldType::{
    Bool, Flags, IntOrString, Integer, List, Map, OnceUnmodelled, Quantity, String, Text, Unmodelled, Variable,
};
use super::field_type::{FieldType, Others, Struct, field};
use super::provisioners;

/// `fields!(NAME { "read": field_type, ... } others)`.
macro_rules! fields {
    ($name:literal { $($key:literal: $field_type:expr),* $(,)? } $others:expr) => {
        Struct { name: $name, fields: &[$(field($key, $field_type)),*], others: $others }
    };
}
/// The same, as the type of a field.
macro_rules! nested {
    ($($table:tt)*) => { FieldType::Struct(&fields!($($table)*)) };
}
pub(super) use {fields, nested};

pub(super) const NO_OTHERS: Others = Others::Named("");
pub(super) const STRINGS: FieldType = List(&String);
pub(super) const LABELS: FieldType = Map(&String);
pub(super) const AMOUNTS: FieldType = Map(&Quantity);
const PRESENCE: FieldType = nested!("a volume" {} Others::Ignored);
pub(super) const OBJECT: Others = Others::Named("apiVersion kind status");
pub(super) const METADATA: Others = Others::Named(
    "annotations clusterName creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generation \
     labels managedFields namespace ownerReferences resourceVersion selfLink uid",
);

const OWNERS: FieldType = List(&nested!("an owner reference" {
    "apiVersion": String, "kind": String, "name": String, "controller": Bool
} Others::Named("blockOwnerDeletion uid")));
pub(super) const META: FieldType = nested!("metadata" {
    "name": String, "generateName": String, "namespace": String, "ownerReferences": OWNERS
} METADATA);
const WORKLOAD_META: FieldType = nested!("metadata" {
    "name": String, "generateName": String, "namespace": String, "ownerReferences": OWNERS, "creationTimestamp": String,
    "deletionTimestamp": String, "annotations": nested!("annotations" { "zonesim/edited": String } Others::Ignored),
} METADATA);
pub const POD_ANNOTATIONS: FieldType = nested!("annotations" {
    "controller.kubernetes.io/pod-deletion-cost": String,
    "cluster-autoscaler.kubernetes.io/safe-to-evict": String,
    "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": String,
    "karpenter.sh/do-not-disrupt": Text,
    "descheduler.alpha.kubernetes.io/evict": Text, "descheduler.alpha.kubernetes.io/prefer-no-eviction": Text,
} Others::Watched(|key| alibaba::annotation(key).or_else(|| gpu_request(key))));

/// Schedulers that share GPUs take a request as an annotation, such as `gpu-fraction` or `alibabacloud.com/gpu-milli`.
fn gpu_request(annotation: &str) -> Option<FieldType> {
    let name = annotation.rsplit('/').next()?.to_ascii_lowercase();
    let amounts = ["count", "milli", "fraction", "mem", "core", "num", "share", "request", "limit", "percent"];
    let is_amount = name.ends_with("gpu") || name.ends_with("gpus") || amounts.iter().any(|word| name.contains(word));
    (name.contains("gpu") && is_amount).then_some(Unmodelled(
        "gpu-annotation",
        "a GPU request in an annotation is not read, so these pods hold no GPU",
    ))
}

const POD_META: FieldType = nested!("metadata" {
    "name": String, "generateName": String, "namespace": String, "labels": LABELS, "annotations": POD_ANNOTATIONS,
    "ownerReferences": OWNERS, "creationTimestamp": String, "deletionTimestamp": String, "generation": Integer,
} METADATA);

pub(super) const EXPRESSIONS: FieldType =
    List(&nested!("a selector's expression" { "key": String, "operator": String, "values": STRINGS } NO_OTHERS));
pub(super) const SELECTOR: FieldType =
    nested!("a label selector" { "matchLabels": LABELS, "matchExpressions": EXPRESSIONS } NO_OTHERS);
const NODE_TERM: FieldType =
    nested!("a node selector term" { "matchExpressions": EXPRESSIONS, "matchFields": EXPRESSIONS } NO_OTHERS);
const NODE_TERMS: FieldType = nested!("required node affinity" { "nodeSelectorTerms": List(&NODE_TERM) } NO_OTHERS);
pub(super) const NODE_AFFINITY: FieldType = nested!("nodeAffinity" {
    "requiredDuringSchedulingIgnoredDuringExecution": NODE_TERMS,
    "preferredDuringSchedulingIgnoredDuringExecution":
        List(&nested!("preferred node affinity" { "weight": Integer, "preference": NODE_TERM } NO_OTHERS)),
} NO_OTHERS);
const POD_TERM: FieldType = nested!("a pod affinity term" {
    "labelSelector": SELECTOR, "topologyKey": String, "namespaces": STRINGS, "namespaceSelector": SELECTOR,
    "matchLabelKeys": STRINGS, "mismatchLabelKeys": STRINGS,
} NO_OTHERS);
const POD_AFFINITY: FieldType = nested!("pod affinity" {
    "requiredDuringSchedulingIgnoredDuringExecution": List(&POD_TERM),
    "preferredDuringSchedulingIgnoredDuringExecution":
        List(&nested!("preferred pod affinity" { "weight": Integer, "podAffinityTerm": POD_TERM } NO_OTHERS)),
} NO_OTHERS);
pub(super) const SPREAD: FieldType = List(&nested!("a spread constraint" {
    "maxSkew": Integer, "topologyKey": String, "whenUnsatisfiable": String, "labelSelector": SELECTOR,
    "minDomains": Integer, "nodeAffinityPolicy": String, "nodeTaintsPolicy": String, "matchLabelKeys": STRINGS,
} NO_OTHERS));
const TOLERATIONS: FieldType = List(&nested!("a toleration" {
    "key": String, "operator": String, "value": String, "effect": String, "tolerationSeconds": Integer
} NO_OTHERS));
const RESOURCES: FieldType = nested!("resources" { "requests": AMOUNTS, "limits": AMOUNTS } Others::Named("claims"));

const FLAGS: FieldType =
    Flags(|name, value| [INTERVAL_FLAG, DRY_RUN_FLAG].contains(&name) || provisioners::is_flag(name, value));

pub static CONTAINER: Struct = fields!("a container" {
    "name": String, "image": String, "resources": RESOURCES, "restartPolicy": String,
    "env": Variable(UNSIZED_VARIABLE), "command": FLAGS, "args": FLAGS,
    "ports": List(&nested!("a port" {
        "containerPort": Integer, "hostPort": Integer, "hostIP": String, "protocol": String
    } Others::Named("name"))),
} Others::Named(
    "volumeMounts imagePullPolicy terminationMessagePath terminationMessagePolicy securityContext \
     livenessProbe readinessProbe startupProbe envFrom lifecycle resizePolicy restartPolicyRules stdin stdinOnce tty \
     volumeDevices workingDir"
));
const DISK: FieldType = OnceUnmodelled(&nested!("a disk" {
    "volumeID": String, "pdName": String, "iqn": String, "monitors": STRINGS, "pool": String, "image": String, "readOnly": Bool,
} Others::Ignored));
const VOLUME: FieldType = nested!("a volume" {
    "name": String, "hostPath": PRESENCE,
    "emptyDir": nested!("emptyDir" { "medium": String } Others::Named("sizeLimit")),
    "persistentVolumeClaim": nested!("persistentVolumeClaim" { "claimName": String } Others::Named("readOnly")),
    "ephemeral": nested!("ephemeral" { "volumeClaimTemplate": CLAIM_TEMPLATE } NO_OTHERS),
    "awsElasticBlockStore": DISK, "gcePersistentDisk": DISK, "iscsi": DISK, "rbd": DISK,
} Others::Named(
    "projected configMap secret azureDisk azureFile cephfs cinder csi downwardAPI fc flexVolume flocker gitRepo \
     glusterfs image nfs photonPersistentDisk portworxVolume quobyte scaleIO storageos vsphereVolume"
));
const POD_GROUP: FieldType =
    Unmodelled("pod-group", "gang scheduling is not modelled, so a group's pods are placed one by one");
pub static POD_SPEC: Struct = fields!("a pod's spec" {
    "containers": List(&FieldType::Struct(&CONTAINER)), "initContainers": List(&FieldType::Struct(&CONTAINER)),
    "nodeName": String, "nodeSelector": LABELS, "tolerations": TOLERATIONS, "topologySpreadConstraints": SPREAD,
    "affinity": nested!("affinity" {
        "nodeAffinity": NODE_AFFINITY, "podAffinity": POD_AFFINITY, "podAntiAffinity": POD_AFFINITY
    } NO_OTHERS),
    "schedulerName": String, "priority": Integer, "priorityClassName": String, "preemptionPolicy": String,
    "terminationGracePeriodSeconds": Integer, "hostNetwork": Bool, "volumes": List(&VOLUME), "overhead": AMOUNTS,
    "resources": RESOURCES, "runtimeClassName": String, "restartPolicy": String,
    "schedulingGates": List(&nested!("a scheduling gate" { "name": String } NO_OTHERS)),
    "resourceClaims": Unmodelled("dra", "resource claims (DRA) are not modelled, so pods are placed as if they had none"),
    "workloadRef": POD_GROUP, "schedulingGroup": POD_GROUP,
    "activeDeadlineSeconds": Unmodelled("pod-deadline", "a pod's activeDeadlineSeconds is not modelled, so the pod outlives it"),
} Others::Named(
    "dnsPolicy securityContext serviceAccount serviceAccountName enableServiceLinks imagePullSecrets \
     automountServiceAccountToken dnsConfig ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname \
     hostnameOverride os readinessGates setHostnameAsFQDN shareProcessNamespace subdomain"
));
pub static TEMPLATE: Struct =
    fields!("a pod template" { "metadata": POD_META, "spec": FieldType::Struct(&POD_SPEC) } NO_OTHERS);

const CONDITIONS: FieldType =
    List(&nested!("a condition" { "type": String, "status": String, "reason": String } Others::Ignored));
const TOLD_CONDITIONS: FieldType = List(&nested!("a condition" {
    "type": String, "status": String, "reason": String, "message": String
} Others::Ignored));
const POD_CONDITIONS: FieldType = List(&nested!("a condition" {
    "type": String, "status": String, "reason": String, "message": String, "lastTransitionTime": String
} Others::Ignored));
const REPLICA_STATUS: FieldType = nested!("a workload's status" { "conditions": TOLD_CONDITIONS } Others::Ignored);
const CONTAINER_STATUSES: FieldType = List(&nested!("a container's status" {
    "name": String, "allocatedResources": AMOUNTS, "resources": nested!("resources" { "requests": AMOUNTS } Others::Ignored),
    "restartCount": Integer,
    "state": nested!("a state" { "waiting": nested!("waiting" { "reason": String } Others::Ignored) } Others::Ignored),
} Others::Ignored));
pub static POD: Struct = fields!("a Pod" {
    "metadata": POD_META, "spec": FieldType::Struct(&POD_SPEC),
    "status": nested!("a pod's status" {
        "phase": String, "reason": Text, "startTime": String, "nominatedNodeName": String, "conditions": POD_CONDITIONS,
        "containerStatuses": CONTAINER_STATUSES, "initContainerStatuses": CONTAINER_STATUSES,
    } Others::Ignored),
} OBJECT);

pub(super) const TAINTS: FieldType =
    List(&nested!("a taint" { "key": String, "value": String, "effect": String } Others::Named("timeAdded")));
pub static NODE: Struct = fields!("a Node" {
    "metadata": nested!("metadata" {
        "name": String, "generateName": String, "labels": LABELS, "creationTimestamp": Text,
        "annotations": nested!("annotations" {
            "cluster-autoscaler.kubernetes.io/scale-down-disabled": Text, "karpenter.sh/do-not-disrupt": Text,
        } Others::Ignored),
    } METADATA),
    "spec": nested!("a node's spec" {
        "unschedulable": Bool,
        "taints": TAINTS,
    } Others::Named("configSource externalID podCIDR podCIDRs providerID")),
    "status": nested!("a node's status" {
        "allocatable": AMOUNTS, "capacity": AMOUNTS,
        "conditions": List(&nested!("a condition" {
            "type": String, "status": String, "reason": String, "lastTransitionTime": Text,
        } Others::Ignored)),
        "images": List(&nested!("an image" { "names": STRINGS, "sizeBytes": Integer } NO_OTHERS)),
    } Others::Named(
        "addresses config daemonEndpoints features nodeInfo phase runtimeHandlers volumesAttached \
            volumesInUse declaredFeatures"
    )),
} OBJECT);
const NAMESPACE_DEFAULT: FieldType = Unmodelled(
    "namespace-defaults",
    "a namespace's default node selector and tolerations are not modelled, so new pods get only what dumped ones show",
);
pub static NAMESPACE: Struct = fields!("a Namespace" {
    "metadata": nested!("metadata" {
        "name": String, "generateName": String, "labels": LABELS, "deletionTimestamp": String,
        "annotations": nested!("annotations" {
            "scheduler.alpha.kubernetes.io/node-selector": NAMESPACE_DEFAULT,
            "scheduler.alpha.kubernetes.io/defaultTolerations": NAMESPACE_DEFAULT,
            "openshift.io/node-selector": NAMESPACE_DEFAULT,
        } Others::Ignored),
    } METADATA),
} Others::Named("apiVersion kind spec status"));

const POD_TEMPLATE: FieldType = FieldType::Struct(&TEMPLATE);
const STRATEGY: FieldType = nested!("an update strategy" {
    "type": String,
    "rollingUpdate": nested!("rollingUpdate" { "maxSurge": IntOrString, "maxUnavailable": IntOrString } NO_OTHERS),
} NO_OTHERS);
pub static DEPLOYMENT: Struct = fields!("a Deployment" {
    "metadata": WORKLOAD_META, "status": REPLICA_STATUS,
    "spec": nested!("a Deployment's spec" {
        "replicas": Integer, "selector": SELECTOR, "template": POD_TEMPLATE, "minReadySeconds": Integer,
        "strategy": STRATEGY, "paused": Bool,
    } Others::Named("progressDeadlineSeconds revisionHistoryLimit")),
} OBJECT);
pub static REPLICA_SET: Struct = fields!("a ReplicaSet" {
    "metadata": WORKLOAD_META, "status": REPLICA_STATUS,
    "spec": nested!("a ReplicaSet's spec" {
        "replicas": Integer, "selector": SELECTOR, "template": POD_TEMPLATE, "minReadySeconds": Integer
    } NO_OTHERS),
} OBJECT);
pub static REPLICATION_CONTROLLER: Struct = fields!("a ReplicationController" {
    "metadata": WORKLOAD_META, "status": REPLICA_STATUS,
    "spec": nested!("a ReplicationController's spec" {
        "replicas": Integer, "selector": LABELS, "template": POD_TEMPLATE, "minReadySeconds": Integer
    } NO_OTHERS),
} OBJECT);
pub static STATEFUL_SET: Struct = fields!("a StatefulSet" {
    "metadata": WORKLOAD_META,
    "status": nested!("a StatefulSet's status" { "currentRevision": String, "updateRevision": String } Others::Ignored),
    "spec": nested!("a StatefulSet's spec" {
        "replicas": Integer, "selector": SELECTOR, "template": POD_TEMPLATE, "minReadySeconds": Integer,
        "podManagementPolicy": String, "ordinals": nested!("ordinals" { "start": Integer } NO_OTHERS),
        "updateStrategy": nested!("an update strategy" {
            "type": String,
            "rollingUpdate": nested!("rollingUpdate" {
                "partition": Integer, "maxUnavailable": IntOrString,
            } NO_OTHERS),
        } NO_OTHERS),
        "volumeClaimTemplates": List(&CLAIM_TEMPLATE),
        "persistentVolumeClaimRetentionPolicy":
            nested!("a retention policy" { "whenScaled": String, "whenDeleted": String } NO_OTHERS),
    } Others::Named("revisionHistoryLimit serviceName")),
} OBJECT);
pub static DAEMON_SET: Struct = fields!("a DaemonSet" {
    "metadata": WORKLOAD_META,
    "spec": nested!("a DaemonSet's spec" {
        "selector": SELECTOR, "template": POD_TEMPLATE, "minReadySeconds": Integer, "updateStrategy": STRATEGY
    } Others::Named("revisionHistoryLimit")),
} OBJECT);
const FAILURE_RULE: FieldType = nested!("a rule for failed pods" {
    "action": String,
    "onExitCodes": nested!("onExitCodes" { "operator": String, "values": List(&Integer) } Others::Named("containerName")),
    "onPodConditions": List(&nested!("a pod condition" { "type": String, "status": String } NO_OTHERS)),
} Others::Named("name"));
const JOB_SPEC: FieldType = nested!("a Job's spec" {
    "parallelism": Integer, "completions": Integer, "backoffLimit": Integer, "activeDeadlineSeconds": Integer,
    "suspend": Bool, "manualSelector": Bool, "selector": SELECTOR, "template": POD_TEMPLATE,
    "podReplacementPolicy": String, "completionMode": String, "managedBy": String, "ttlSecondsAfterFinished": Integer,
    "backoffLimitPerIndex": OnceUnmodelled(&Integer), "maxFailedIndexes": OnceUnmodelled(&Integer),
    "podFailurePolicy": OnceUnmodelled(&nested!("podFailurePolicy" { "rules": List(&FAILURE_RULE) } NO_OTHERS)),
    "successPolicy": OnceUnmodelled(&nested!("successPolicy" {
        "rules": List(&nested!("a rule for success" { "succeededIndexes": String, "succeededCount": Integer } NO_OTHERS)),
    } NO_OTHERS)),
} NO_OTHERS);
pub static JOB: Struct = fields!("a Job" {
    "metadata": WORKLOAD_META, "spec": JOB_SPEC,
    "status": nested!("a Job's status" {
        "succeeded": Integer, "failed": Integer, "completedIndexes": String, "failedIndexes": String,
        "startTime": String, "completionTime": String,
        "conditions": List(&nested!("a condition" { "type": String, "status": String, "lastTransitionTime": String } Others::Ignored)),
    } Others::Ignored),
} OBJECT);
pub static CRON_JOB: Struct = fields!("a CronJob" {
    "metadata": WORKLOAD_META,
    "spec": nested!("a CronJob's spec" {
        "schedule": String, "timeZone": String, "concurrencyPolicy": String, "suspend": Bool,
        "startingDeadlineSeconds": Integer, "successfulJobsHistoryLimit": Integer, "failedJobsHistoryLimit": Integer,
        "jobTemplate": nested!("a Job template" { "spec": JOB_SPEC } Others::Named("metadata")),
    } NO_OTHERS),
    "status": nested!("a CronJob's status" { "lastScheduleTime": String } Others::Ignored),
} OBJECT);

pub static SERVICE: Struct = fields!("a Service" {
    "metadata": META,
    "spec": nested!("a Service's spec" { "selector": LABELS } Others::Named(
        "ports type clusterIP clusterIPs allocateLoadBalancerNodePorts externalIPs externalName externalTrafficPolicy \
         healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy loadBalancerClass loadBalancerIP \
         loadBalancerSourceRanges publishNotReadyAddresses sessionAffinity sessionAffinityConfig trafficDistribution"
    )),
} OBJECT);
pub static BUDGET: Struct = fields!("a PodDisruptionBudget" {
    "metadata": META,
    "spec": nested!("a PodDisruptionBudget's spec" {
        "selector": SELECTOR, "minAvailable": IntOrString, "maxUnavailable": IntOrString,
        "unhealthyPodEvictionPolicy": String,
    } NO_OTHERS),
    "status": nested!("a budget's status" { "disruptionsAllowed": Integer, "conditions": CONDITIONS } Others::Ignored),
} OBJECT);
const CLAIM_META: FieldType = nested!("metadata" {
    "name": String, "generateName": String, "namespace": String, "deletionTimestamp": String,
    "annotations": nested!("annotations" {
        "volume.beta.kubernetes.io/storage-class": String, "volume.kubernetes.io/selected-node": String,
    } Others::Ignored),
} METADATA);
const CLAIM_SPEC: FieldType = nested!("a claim's spec" {
    "volumeName": String, "accessModes": STRINGS, "storageClassName": String, "volumeMode": String, "selector": SELECTOR,
    "resources": nested!("a claim's resources" { "requests": AMOUNTS } Others::Named("limits claims")),
} Others::Named("dataSource dataSourceRef volumeAttributesClassName"));
const CLAIM_TEMPLATE: FieldType =
    nested!("a claim template" { "metadata": CLAIM_META, "spec": CLAIM_SPEC } Others::Ignored);
const PHASE: FieldType = nested!("a status" { "phase": String } Others::Ignored);
pub static CLAIM: Struct =
    fields!("a PersistentVolumeClaim" { "metadata": CLAIM_META, "spec": CLAIM_SPEC, "status": PHASE } OBJECT);
pub static PERSISTENT_VOLUME: Struct = fields!("a PersistentVolume" {
    "metadata": nested!("metadata" {
        "name": String, "generateName": String, "labels": LABELS, "deletionTimestamp": String,
        "annotations": nested!("annotations" { "volume.beta.kubernetes.io/storage-class": String } Others::Ignored),
    } METADATA),
    "spec": nested!("a volume's spec" {
        "nodeAffinity": nested!("a volume's nodeAffinity" { "required": NODE_TERMS } NO_OTHERS),
        "claimRef": nested!("claimRef" { "namespace": String, "name": String } Others::Ignored),
        "capacity": AMOUNTS, "accessModes": STRINGS, "storageClassName": String, "volumeMode": String,
        "csi": nested!("csi" { "driver": String } Others::Ignored),
        "awsElasticBlockStore": PRESENCE, "gcePersistentDisk": PRESENCE, "azureDisk": PRESENCE, "cinder": PRESENCE,
        "vsphereVolume": PRESENCE,
    } Others::Ignored),
    "status": PHASE,
} OBJECT);
pub static STORAGE_CLASS: Struct = fields!("a StorageClass" {
    "metadata": nested!("metadata" {
        "name": String, "generateName": String, "creationTimestamp": String,
        "annotations": nested!("annotations" {
            "storageclass.kubernetes.io/is-default-class": String,
            "storageclass.beta.kubernetes.io/is-default-class": String,
        } Others::Ignored),
    } METADATA),
    "provisioner": String, "volumeBindingMode": String,
    "allowedTopologies": List(&nested!("an allowed topology" {
        "matchLabelExpressions": List(&nested!("a topology's expression" { "key": String, "values": STRINGS } NO_OTHERS)),
    } NO_OTHERS)),
} Others::Named("apiVersion kind allowVolumeExpansion mountOptions parameters reclaimPolicy"));
pub static CSI_NODE: Struct = fields!("a CSINode" {
    "metadata": nested!("metadata" { "name": String, "generateName": String } METADATA),
    "spec": nested!("a CSINode's spec" {
        "drivers": List(&nested!("a CSI driver" {
            "name": String, "topologyKeys": STRINGS, "allocatable": nested!("allocatable" { "count": Integer } NO_OTHERS),
        } Others::Named("nodeID"))),
    } NO_OTHERS),
} OBJECT);
pub static PRIORITY_CLASS: Struct = fields!("a PriorityClass" {
    "metadata": META, "value": Integer, "globalDefault": Bool, "preemptionPolicy": String
} Others::Named("apiVersion kind description"));
pub static RUNTIME_CLASS: Struct = fields!("a RuntimeClass" {
    "metadata": META, "overhead": nested!("overhead" { "podFixed": AMOUNTS } NO_OTHERS),
    "scheduling": nested!("scheduling" { "nodeSelector": LABELS, "tolerations": TOLERATIONS } NO_OTHERS),
} Others::Named("apiVersion kind handler"));
pub static LIMIT_RANGE: Struct = fields!("a LimitRange" {
    "metadata": META,
    "spec": nested!("a LimitRange's spec" {
        "limits": List(&nested!("a LimitRange's item" {
            "type": String, "default": AMOUNTS, "defaultRequest": AMOUNTS, "min": AMOUNTS, "max": AMOUNTS,
            "maxLimitRequestRatio": OnceUnmodelled(&AMOUNTS),
        } NO_OTHERS)),
    } NO_OTHERS),
} OBJECT);
pub static QUOTA: Struct = fields!("a ResourceQuota" {
    "metadata": META,
    "spec": nested!("a ResourceQuota's spec" {
        "hard": AMOUNTS, "scopes": STRINGS,
        "scopeSelector": nested!("a scope selector" {
            "matchExpressions":
                List(&nested!("a scope's expression" { "scopeName": String, "operator": String, "values": STRINGS } NO_OTHERS)),
        } NO_OTHERS),
    } NO_OTHERS),
} OBJECT);
