//! The Scenario's fields.

use super::field_type::FieldType::{
    Bool, Choice, Count, Either, Embedded, IntOrString, List, ListOrMap, Map, Number, Quantity, Text,
};
use super::field_type::{Field, FieldType, Others, Struct};
use super::kubernetes::TEMPLATE;
use super::provisioners::AUTOSCALER_FLAGS;
use super::tables::{DEMAND_TRACE, POD_TRACE, REPLICA_TRACE};

/// `fields!(NAME { "key": field_type, "description"; ... })`.
macro_rules! fields {
    ($name:literal { $($key:literal: $field_type:expr, $description:literal;)* }) => {
        Struct {
            name: $name,
            fields: &[$(Field { name: $key, field_type: $field_type, description: $description }),*],
            others: Others::Refused,
        }
    };
}
pub(super) use fields;
macro_rules! nested {
    ($($table:tt)*) => { FieldType::Struct(&fields!($($table)*)) };
}
pub(super) use nested;
/// The same, after the fields that pick nodes.
macro_rules! on_nodes {
    ($name:literal { $($rest:tt)* }) => {
        nested!($name {
            "node": Text, "One node, by name.";
            "zone": Text, "Every node of a zone.";
            "selector": LABELS, "Every node with these labels.";
            $($rest)*
        })
    };
}
/// The same, after the settings of an elastic zone.
macro_rules! zone_settings {
    ($name:literal { $($rest:tt)* }) => {
        nested!($name {
            "creationTime": DELAY, "How long one attempt to create an instance takes.";
            "failureRate": Number, "The chance that an attempt fails, from 0 to 1.";
            "retryDelay": Text, "The time between a failure and the next attempt.";
            "onFailure": Choice(&["retry", "replace"]), "Whether the pod tries again, or fails and is replaced.";
            "stock": Count, "The instances that a zone can hold.";
            "addresses": Count, "The addresses of a zone's vSwitch.";
            "spotStock": Count, "How many of a zone's instances can be spot ones.";
            "spotReclaimRate": Number, "The chance that a spot instance past its protection is reclaimed within an hour.";
            $($rest)*
        })
    };
}
/// The same, after the fields that pick what a cloud sells.
macro_rules! on_offerings {
    ($name:literal { $($rest:tt)* }) => {
        nested!($name {
            "zone": Text, "By default, every zone.";
            "instanceType": Text, "By default, every type.";
            "capacityType": CAPACITY_TYPE, "By default, both.";
            $($rest)*
        })
    };
}

const LABELS: FieldType = Map(&Text);
const NAMES: FieldType = List(&Text);
const MANIFESTS: FieldType = List(&Embedded);
const PER_ZONE: FieldType = Either(&Count, &Map(&Count));
const TAINTS: FieldType = List(&nested!("Taint" {
    "key": Text, "The taint's key.";
    "value": Text, "The taint's value.";
    "effect": Choice(&["NoSchedule", "PreferNoSchedule", "NoExecute"]), "What it does to pods that do not tolerate it.";
}));

pub static RANDOM_DURATION: Struct = fields!("RandomDuration" {
    "uniform": nested!("Uniform" { "min": Text, "The shortest."; "max": Text, "The longest."; }),
        "Evenly between two durations.";
    "exponential": nested!("Exponential" { "mean": Text, "The mean."; }), "Exponentially distributed.";
    "lognormal": nested!("Lognormal" { "p50": Text, "The median."; "p99": Text, "The 99th percentile."; }),
        "Log-normally distributed.";
    "samples": Either(&Text, &List(&Text)), "Drawn from measured seconds: a file with one a line, or a list.";
});
const DELAY: FieldType = Either(&Text, &FieldType::Struct(&RANDOM_DURATION));

const CAPACITY_TYPE: FieldType = Choice(&["on-demand", "spot"]);
const NODE_GROUP: FieldType = nested!("NodeGroup" {
    "name": Text, "Nodes are named GROUP-ZONE-INDEX.";
    "adopt": LABELS, "Makes the Node objects with these labels the group's members. New ones copy them.";
    "zones": NAMES, "The group's zones.";
    "nodesPerZone": PER_ZONE, "The nodes at time 0: one count, or a count for each zone.";
    "instanceType": Text, "One of the cloud's, which gives each node its size and price.";
    "capacityType": CAPACITY_TYPE, "How the nodes are bought.";
    "allocatable": Map(&Quantity), "Each node's cpu, memory, pods and other resources.";
    "labels": LABELS, "Added to the zone, hostname, os and arch labels.";
    "taints": TAINTS, "Each node's taints.";
    "hourlyCost": Number, "The price of one node for an hour.";
    "autoscaling": nested!("Autoscaling" {
        "minPerZone": Count, "The fewest nodes that scale-down leaves in a zone.";
        "maxPerZone": Count, "The most nodes in a zone.";
        "provisionTime": DELAY, "From ordering a node to its arrival.";
        "failureRate": Number, "The chance that an ordered node never comes.";
        "scanInterval": Text, "The time between two scans. By default, clusterAutoscaler's.";
        "scaleDownAfter": Text, "How long a node is unneeded before it is removed. By default, scaleDownUnneededTime.";
    }), "Lets the cluster autoscaler resize the group.";
});

const INSTANCE_TYPE_LIST: FieldType = List(&nested!("InstanceType" {
    "name": Text, "Its nodes have it as their instance-type label.";
    "cpu": Quantity, "Its vCPUs.";
    "memory": Quantity, "Its memory, as the cloud lists it.";
    "pods": Count, "The most pods on a node. By default, 110.";
    "arch": Text, "By default, amd64.";
    "gpus": Count, "Its nvidia.com/gpu.";
    "price": Number, "Of an hour on demand.";
    "spotPrice": Number, "Of an hour as spot. Without it, the type is not sold as spot.";
}));
const INSTANCE_TYPE_FILE: FieldType = nested!("InstanceTypeFile" {
    "file": Text, "A CSV file, relative to the scenario.";
    "decimal": Choice(&[".", ","]), "The file's decimal mark, if its numbers leave that open.";
    "columns": nested!("InstanceTypeColumns" {
        "name": Text, "The type's name.";
        "cpu": Text, "Its vCPUs.";
        "memory": Text, "Its memory.";
        "pods": Text, "The most pods of a node.";
        "arch": Text, "Its architecture.";
        "gpus": Text, "Its GPUs.";
        "price": Text, "Its price for an hour.";
        "spotPrice": Text, "The same as spot.";
    }), "Each column's heading.";
    "units": nested!("InstanceTypeUnits" {
        "cpu": Text, "cores or m.";
        "memory": Text, "bytes, or a suffix such as Gi.";
    }), "The units of bare numbers.";
});
pub static CLOUD: Struct = fields!("Cloud" {
    "zones": NAMES, "Where Karpenter may launch nodes. By default, the zones of the nodes.";
    "instanceTypes": Either(&Text, &ListOrMap(&INSTANCE_TYPE_LIST, &INSTANCE_TYPE_FILE)),
        "A list, or a CSV file with its fields as columns.";
    "reserved": Choice(&["eks", "none"]), "What the system keeps of a node.";
    "provisionTime": DELAY, "From ordering a node to its arrival: for Karpenter and upgrades, and the default of node groups.";
    "stock": List(&on_offerings!("Stock" { "nodes": Count, "The most such nodes at one time, those of time 0 too."; })),
        "Limits on what the cloud can supply. All that match hold.";
    "spotInterruptionRate": Number, "The chance that a spot node gets its notice within an hour.";
    "drainOnNotice": Bool, "Whether a spot node that is not Karpenter's is drained at its notice.";
});

const PRICES: FieldType = nested!("Prices" {
    "vcpuSecond": Number, "The price of a vCPU for a second.";
    "gibSecond": Number, "The price of a GiB for a second.";
});
const ELASTIC: FieldType = zone_settings!("Elastic" {
    "zones": NAMES, "Each gets a virtual node, named virtual-kubelet-ZONE, unless the input has one there.";
    "overrides": Map(&zone_settings!("ZoneSettings" {})), "Settings for single zones.";
    "throttling": nested!("Throttling" {
        "burst": Count, "The bucket's size.";
        "refill": Text, "The rate at which it fills, such as 20/s.";
    }), "A token bucket on creation attempts, for all zones together.";
    "vcpuQuota": Quantity, "The vCPUs that all instances may hold together.";
    "sizes": List(&Quantity), "The instance sizes on offer: vCPUs such as 4, or pairs such as 4-16Gi.";
    "billedShare": Number, "How much of the end of an attempt that succeeds is billed, from 0 to 1.";
    "prices": PRICES, "What instances cost.";
    "spotPrices": PRICES, "What spot instances cost.";
    "vswitches": Map(&Text), "The zone of each vSwitch id that pods' annotations name.";
});

const STREAM: FieldType = nested!("ArrivalStream" {
    "name": Text, "Pods are named NAME-N.";
    "template": FieldType::Struct(&TEMPLATE), "A pod template.";
    "rate": Text, "Of Poisson arrivals, such as 5/s, 300/m or 1000/h.";
    "rates": List(&nested!("RateStep" {
        "at": Text, "From when, counted from the stream's start.";
        "rate": Text, "The rate from then on.";
    })), "A rate that changes, instead of `rate`.";
    "repeatEvery": Text, "The period after which `rates` start again.";
    "trace": FieldType::Struct(&POD_TRACE), "Recorded pods, instead of `rate`.";
    "lifetime": DELAY, "From Running to Succeeded. By default, for ever.";
    "start": Text, "When the stream starts.";
    "stop": Text, "When it stops.";
    "count": Count, "The most pods that it submits.";
});

const CURVE: FieldType = Either(&Quantity, &ListOrMap(&STEPS, &FieldType::Struct(&DEMAND_TRACE)));
const STEPS: FieldType = List(&nested!("DemandStep" {
    "at": Text, "From when.";
    "value": Quantity, "The value from then on.";
    "over": Text, "How long it takes to get there. By default, no time.";
}));
const DEMAND: FieldType = nested!("Demand" {
    "workload": Text, "[NAMESPACE/]KIND/NAME. Any part may be *.";
    "cpu": CURVE, "The cpu that its pods use together.";
    "memory": CURVE, "The memory that its pods use together.";
    "metrics": Map(&CURVE), "By name: an External or Object metric's value, or a Pods metric's total.";
    "factor": CURVE, "Multiplies the load. It is 1 before its first step.";
});

const NODES: FieldType = on_nodes!("Nodes" {});
const EVENT: FieldType = nested!("Event" {
    "at": Text, "When it happens.";
    "apply": MANIFESTS, "Applies files or objects. A changed pod template starts a rollout.";
    "scale": nested!("Scale" {
        "workload": Text, "[NAMESPACE/]KIND/NAME.";
        "replicas": Count, "The workload's new count.";
        "nodeGroup": Text, "A node group's name.";
        "nodesPerZone": PER_ZONE, "The group's new count, for all zones or for some.";
    }), "Resizes a workload or a node group.";
    "restart": nested!("Restart" { "workload": Text, "[NAMESPACE/]KIND/NAME. Any part may be *."; }),
        "Starts a rollout.";
    "surge": nested!("Surge" { "workload": Text, "[NAMESPACE/]KIND/NAME. Any part may be *."; }),
        "Takes a workload to its HPA's maxReplicas, and keeps it there.";
    "label": on_nodes!("Label" { "set": LABELS, "Labels to set."; "remove": NAMES, "Keys to remove."; }),
        "Changes nodes' labels.";
    "taint": on_nodes!("TaintNodes" { "add": TAINTS, "Taints to add."; "remove": NAMES, "Keys to remove."; }),
        "Changes nodes' taints.";
    "cordon": NODES, "Marks nodes unschedulable.";
    "uncordon": NODES, "Marks nodes schedulable.";
    "drain": NODES, "Cordons nodes and evicts their pods, within disruption budgets.";
    "upgrade": on_nodes!("Upgrade" {
        "nodeGroup": Text, "A node group's name.";
        "maxSurge": IntOrString, "How many new nodes may come before their old ones go: a count or a percentage. By default, 1.";
        "maxUnavailable": IntOrString, "How many old nodes may go before their new ones come. By default, 0.";
        "drainTimeout": Text, "After this, a node's pods are deleted whatever their budgets say. By default, never.";
        "instanceType": Text, "Of the new nodes. By default, that of the old.";
    }), "Replaces nodes with copies, a few at a time.";
    "delete": on_nodes!("Delete" {
        "pod": Text, "[NAMESPACE/]NAME.";
        "workload": Text, "[NAMESPACE/]KIND/NAME.";
    }), "Deletes a pod, a workload or nodes.";
    "outage": on_nodes!("Outage" {
        "for": Text, "How long it lasts. By default, for ever.";
        "evictionInterval": Text,
            "The time between two nodes of a zone being marked for eviction. Kubernetes takes 10s.";
    }), "Takes nodes down.";
    "soldOut": on_offerings!("SoldOut" { "for": Text, "How long it lasts. By default, for ever."; }),
        "Makes orders for such nodes fail.";
    "interrupt": NODES, "Gives nodes a spot instance's notice. They go 2 minutes later.";
    "elastic": zone_settings!("ElasticChange" { "zone": Text, "By default, every zone."; }),
        "Changes elastic settings.";
});

pub static SCENARIO: Struct = fields!("Scenario" {
    "apiVersion": Choice(&["zonesim/v1"]), "The format's version.";
    "kind": Choice(&["Scenario"]), "The kind of document.";
    "name": Text, "Free text.";
    "seed": Count, "Fixes every random draw.";
    "namespace": Text, "The namespace of objects and names that give none.";
    "allowWarnings": NAMES, "The codes of warnings to leave out.";
    "until": Text, "When the run ends. By default, when nothing is left to happen.";
    "warmUp": Text, "The time at the start that the figures leave out.";
    "sampleInterval": Text, "The grid of the tables over time.";
    "manifests": MANIFESTS, "Files, folders, objects or node tables, applied in order at time 0.";
    "nodeGroups": List(&NODE_GROUP), "Groups of like nodes.";
    "nodePrices": List(&nested!("NodePrice" {
        "selector": LABELS, "The labels of the nodes. By default, every node.";
        "hourlyCost": Number, "The price of one node for an hour.";
    })), "Prices of Node objects, their copies and Karpenter's nodes. The first match counts.";
    "devices": List(&nested!("Device" {
        "resource": Text, "Such as example.com/gpu.";
        "size": Quantity, "How much of it one device is.";
    })), "Resources that nodes have in pieces. A request that is smaller than one has to fit in one.";
    "kubelet": nested!("Kubelet" {
        "startupTime": DELAY, "From bound to Running.";
        "shutdownTime": DELAY, "From deleted to gone.";
        "startupFromDump": Bool, "Whether a workload's dumped pods give its start-up time, in place of startupTime.";
    }), "Timing on ordinary nodes.";
    "timings": List(&nested!("Timing" {
        "workload": Text, "[NAMESPACE/]KIND/NAME. Any part may be *.";
        "startupTime": DELAY, "From bound to Running, on an ordinary node.";
        "shutdownTime": DELAY, "From deleted to gone.";
        "creationTime": DELAY, "How long one attempt to create an elastic instance takes.";
    })), "Times by workload. The first match counts, then `kubelet` and `elastic`.";
    "cloud": FieldType::Struct(&CLOUD), "What the cloud sells, and how fast.";
    "clusterAutoscaler": FieldType::Struct(&AUTOSCALER_FLAGS), "cluster-autoscaler's flags, in camel case.";
    "karpenter": nested!("Karpenter" {
        "enabled": Bool, "With false, NodePools do nothing.";
        "preferencePolicy": Choice(&["Respect", "Ignore"]), "Whether pods' preferences count when nodes are launched.";
        "spotToSpotConsolidation": Bool, "Whether a spot node may be replaced by a cheaper spot node.";
    }), "Karpenter's settings. NodePools are manifests.";
    "elastic": ELASTIC, "ECI-style capacity.";
    "scheduler": nested!("Scheduler" {
        "spread": Choice(&["strict", "lenient", "anyway"]), "How a DoNotSchedule constraint on the zone key is read.";
        "percentageOfNodesToScore": Count, "Overrides the KubeSchedulerConfiguration. 0 is the adaptive share.";
        "ties": Choice(&["random", "fixed"]), "Whether each tie is drawn, or one order of the nodes settles all.";
        "cycleTime": Text, "The simulated time that placing one pod takes.";
        "seesStock": Bool, "Whether it passes over an elastic zone that has no stock, as ACK Pro's does.";
    }), "The scheduler's settings.";
    "jobs": List(&nested!("JobSettings" {
        "name": Text, "[NAMESPACE/]NAME. By default, every other Job.";
        "lifetime": DELAY, "From Running to the end of one pod.";
        "failureRate": Number, "The chance that a pod ends in failure.";
    })), "How Jobs' pods behave.";
    "arrivals": List(&STREAM), "Streams of bare pods.";
    "replicaTraces": List(&FieldType::Struct(&REPLICA_TRACE)), "Replica counts over time.";
    "demand": List(&DEMAND), "The load on workloads, which their HPAs see. For each field, the first match counts.";
    "descheduler": nested!("Descheduler" {
        "interval": Text, "The time between two passes. By default, as the descheduler's CronJob or Deployment says.";
    }), "When a DeschedulerPolicy among the inputs is run.";
    "events": List(&EVENT), "Those at the same time happen in the order written.";
    "limits": nested!("Limits" {
        "nodes": Count, "Nodes at one time.";
        "livePods": Count, "Pods at one time.";
        "pods": Count, "Pods over the whole run.";
        "events": Count, "Simulated events over the whole run.";
    }), "Raises the limits that guard against a slip of the pen.";
});
