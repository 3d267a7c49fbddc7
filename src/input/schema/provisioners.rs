//! The fields of Karpenter 1.14's objects, and the flags and ConfigMaps of cluster-autoscaler 1.34.

use super::field_type::FieldType::{Bool, Count, Either, IntOrString, Integer, List, Number, String, Text, Unmodelled};
use super::field_type::{Field, FieldType, Others, Struct, field};
use super::kubernetes::{AMOUNTS, LABELS, META, METADATA, NO_OTHERS, OBJECT, STRINGS, TAINTS, fields, nested};

pub static NODE_POOL: Struct = fields!("a NodePool" {
    "metadata": META,
    "spec": nested!("a NodePool's spec" {
        "template": nested!("a NodePool's template" {
            "metadata": nested!("metadata" { "labels": LABELS } Others::Named("annotations")),
            "spec": nested!("a NodePool's template" {
                "requirements": List(&nested!("a requirement" {
                    "key": String, "operator": String, "values": STRINGS, "minValues": Integer,
                } NO_OTHERS)),
                "taints": TAINTS, "startupTaints": TAINTS, "expireAfter": String, "terminationGracePeriod": String,
                "nodeClassRef": nested!("nodeClassRef" { "name": String } Others::Named("group kind")),
            } NO_OTHERS),
        } NO_OTHERS),
        "limits": AMOUNTS, "weight": Integer, "replicas": Integer,
        "disruption": nested!("disruption" {
            "consolidationPolicy": String, "consolidateAfter": String,
            "budgets": List(&nested!("a budget" {
                "nodes": IntOrString, "reasons": STRINGS, "schedule": String, "duration": String,
            } NO_OTHERS)),
        } NO_OTHERS),
    } NO_OTHERS),
} OBJECT);

pub static NODE_CLAIM: Struct = fields!("a NodeClaim" {
    "metadata": nested!("metadata" {
        "name": String, "generateName": String, "labels": LABELS, "creationTimestamp": String, "deletionTimestamp": String,
    } METADATA),
    "spec": nested!("a NodeClaim's spec" { "expireAfter": String, "terminationGracePeriod": String } Others::Ignored),
    "status": nested!("a NodeClaim's status" {
        "nodeName": String, "lastPodEventTime": String,
        "conditions": List(&nested!("a condition" { "type": String, "status": String, "lastTransitionTime": String } Others::Ignored)),
    } Others::Ignored),
} OBJECT);

const RESERVE: FieldType =
    Unmodelled("karpenter", "an EC2NodeClass's `{}` is not modelled, so new nodes have what `cloud.reserved` leaves");
pub static NODE_CLASS: Struct = fields!("an EC2NodeClass" {
    "metadata": META,
    "spec": nested!("an EC2NodeClass's spec" {
        "amiFamily": String,
        "amiSelectorTerms": List(&nested!("an image's term" { "alias": String, "id": String, "name": String } Others::Ignored)),
        "kubelet": nested!("kubelet" {
            "maxPods": Integer, "podsPerCore": RESERVE, "kubeReserved": RESERVE, "systemReserved": RESERVE,
        } Others::Ignored),
        "capacityReservationSelectorTerms":
            Unmodelled("karpenter", "capacity reservations are not modelled, so no node is launched as `reserved`"),
    } Others::Ignored),
} OBJECT);

pub const STATUS_CONFIG_MAP: &str = "cluster-autoscaler-status";
pub const PRIORITY_CONFIG_MAP: &str = "cluster-autoscaler-priority-expander";
pub const CONFIG_MAPS: [&str; 2] = [STATUS_CONFIG_MAP, PRIORITY_CONFIG_MAP];
pub static CONFIG_MAP: Struct = fields!("cluster-autoscaler's ConfigMap" {
    "metadata": META, "data": nested!("its data" { "status": Text, "priorities": Text } Others::Ignored),
} Others::Ignored);

const WORDS: FieldType = Either(&Text, &List(&Text));
pub static AUTOSCALER_FLAGS: Struct = super::scenario::fields!("ClusterAutoscaler" {
    "enabled": Bool, "With false, no group is resized.";
    "scanInterval": Text, "The time between two scans. By default, 10s.";
    "frequentLoopsEnabled": Bool, "Whether a scan that resized a group is followed by another at once.";
    "expander": WORDS, "least-waste, least-nodes, most-pods, price, priority or random. Each breaks the ties of the one before.";
    "balanceSimilarNodeGroups": Bool, "Whether an order is shared among groups of like nodes.";
    "balancingIgnoreLabel": WORDS, "More labels in which such groups may differ.";
    "enforceNodeGroupMinSize": Bool, "Whether a group below its minimum is grown.";
    "expendablePodsPriorityCutoff": Number, "Pods of a lower priority neither get a node nor keep one. By default, -10.";
    "newPodScaleUpDelay": Text, "Younger pods get no node. By default, 0s.";
    "maxNodesTotal": Count, "The most nodes of the cluster. 0 is no limit.";
    "maxNodesPerScaleup": Count, "The most nodes of one order. By default, 1000.";
    "coresTotal": Text, "MIN:MAX of the cluster's cores.";
    "memoryTotal": Text, "MIN:MAX of its GiB.";
    "maxNodeProvisionTime": Text, "After this, an order is given up. By default, 15m.";
    "initialNodeGroupBackoffDuration": Text, "How long a group gets no order after a failure. By default, 5m.";
    "maxNodeGroupBackoffDuration": Text, "That doubles up to this. By default, 30m.";
    "nodeGroupBackoffResetTimeout": Text, "A failure is forgotten after this. By default, 3h.";
    "okTotalUnreadyCount": Count, "With more unready nodes than this and the next, all halts. By default, 3.";
    "maxTotalUnreadyPercentage": Number, "By default, 45.";
    "scaleDownEnabled": Bool, "Whether nodes are removed.";
    "scaleDownUtilizationThreshold": Number, "A node that is at most this requested may go. By default, 0.5.";
    "scaleDownGpuUtilizationThreshold": Number, "The same for the GPUs of a node that has any.";
    "ignoreDaemonsetsUtilization": Bool, "Whether DaemonSets' pods are left out of that share.";
    "scaleDownUnneededTime": Text, "How long a node is unneeded before it goes. By default, 10m.";
    "scaleDownUnreadyEnabled": Bool, "Whether unready nodes are removed.";
    "scaleDownUnreadyTime": Text, "How long such a node is unneeded before it goes. By default, 20m.";
    "scaleDownDelayAfterAdd": Text, "No node goes for this long after an order. By default, 10m.";
    "scaleDownDelayAfterDelete": Text, "The same after a removal. By default, 0s.";
    "scaleDownDelayAfterFailure": Text, "The same after a drain that failed. By default, 3m.";
    "scaleDownDelayTypeLocal": Bool, "Whether those delays hold only for the group in question.";
    "unremovableNodeRecheckTimeout": Text, "When a node that could not go is looked at again. By default, 5m.";
    "maxScaleDownParallelism": Count, "The most nodes that go at once. By default, 10.";
    "maxDrainParallelism": Count, "The most of those that have pods. By default, 1.";
    "maxGracefulTerminationSec": Count, "The longest that a drain waits for a pod to stop. By default, 600.";
    "skipNodesWithSystemPods": Bool, "Whether a pod of kube-system with no budget keeps its node. By default, true.";
    "blockingSystemPodDistruptionTimeout": Text, "Up to what age it does. By default, 1h.";
    "skipNodesWithLocalStorage": Bool, "Whether a pod with local storage does. By default, true.";
    "skipNodesWithCustomControllerPods": Bool, "Whether an operator's pod does. By default, true.";
});

/// `--nodes=MIN:MAX:GROUP`.
pub const NODES_FLAG: &str = "--nodes";
/// They bear on nodes, and are not modelled.
pub const UNMODELLED_FLAGS: [&str; 6] = [
    "--balancing-label",
    "--gpu-total",
    "--min-replica-count",
    "--ignore-mirror-pods-utilization",
    "--node-autoprovisioning-enabled",
    "--enable-proactive-scaleup",
];

/// The field that stands for a flag: `scanInterval` for `--scan-interval`.
pub fn field_of_flag(flag: &str) -> Option<&'static str> {
    let letters = flag.strip_prefix("--")?.bytes().filter(|&byte| byte != b'-');
    // `enabled` is no flag of the real program.
    let mut names = AUTOSCALER_FLAGS.fields[1..].iter().map(|field| field.name);
    names.find(|name| name.bytes().map(|byte| byte.to_ascii_lowercase()).eq(letters.clone()))
}

/// Other programs have a `--nodes` too, whose value is none of our business.
pub fn is_flag(name: &str, value: &str) -> bool {
    let has_limits = || value.split(':').take(2).filter(|part| part.parse::<u32>().is_ok()).count() == 2;
    field_of_flag(name).is_some() || UNMODELLED_FLAGS.contains(&name) || name == NODES_FLAG && has_limits()
}
