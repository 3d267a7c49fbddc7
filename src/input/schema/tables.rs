//! The fields of what a scenario reads from CSV files: traces and node tables.

use super::field_type::FieldType::{Choice, Count, Either, List, Map, Number, Quantity, Text};
use super::field_type::{Field, FieldType, Others, Struct};
use super::scenario::{fields, nested};

/// `fields!`, after the fields that say how to read a CSV file.
macro_rules! from_csv {
    ($name:literal { $($rest:tt)* }) => {
        fields!($name {
            "file": Text, "A CSV file, relative to the scenario.";
            "decimal": Choice(&[".", ","]), "The file's decimal mark, if its numbers leave that open.";
            "dateOrder": Choice(&["dmy", "mdy"]), "Whether day or month comes first, if its dates leave that open.";
            $($rest)*
        })
    };
}

const RESOURCE_COLUMNS: FieldType = Map(&Either(&Text, &List(&Text)));

pub static POD_TRACE: Struct = from_csv!("PodTrace" {
    "columns": nested!("PodTraceColumns" {
        "arrival": Text, "When the pod is submitted.";
        "duration": Text, "Its lifetime.";
        "end": Text, "Instead of `duration`: its lifetime is this, less its arrival.";
        "cpu": Text, "Its cpu request.";
        "memory": Text, "Its memory request.";
        "resources": RESOURCE_COLUMNS, "Its other requests, by resource. A list of columns stands for their product.";
        "name": Text, "Its name.";
        "priority": Text, "Its priority: a whole number, or one of `priorities`.";
        "nodeSelector": Map(&Text), "By label: the values that its node may have, joined by |.";
    }), "Each column's heading, or its number from 1.";
    "units": nested!("PodTraceUnits" {
        "arrival": Text, "ns, us, ms, s, m, h or d. It is also that of `end`, unless its heading has one.";
        "duration": Text, "ns, us, ms, s, m, h or d.";
        "cpu": Text, "cores or m.";
        "memory": Text, "bytes, or a suffix such as Mi or G.";
        "resources": Map(&Text), "By resource, a suffix such as k or Gi.";
    }), "The units of bare numbers.";
    "every": Text, "Instead of a column of arrivals: the rows come in order, this far apart.";
    "priorities": Map(&Number), "The priority that each word in the column of priorities stands for.";
    "rows": List(&nested!("TracedPod" {
        "arrival": Text, "Seconds, or a duration, from the stream's start.";
        "duration": Text, "Seconds, or a duration.";
        "cpu": Quantity, "Its cpu request.";
        "memory": Quantity, "Its memory request.";
        "resources": Map(&Quantity), "Its other requests.";
        "name": Text, "Its name.";
        "priority": Number, "Its priority.";
        "nodeSelector": Map(&Text), "By label: the values that its node may have, joined by |.";
    })), "The pods, instead of a file.";
});

pub static REPLICA_TRACE: Struct = from_csv!("ReplicaTrace" {
    "workload": Text, "[NAMESPACE/]KIND/NAME.";
    "start": Text, "The simulated time at which the trace starts.";
    "columns": nested!("ReplicaTraceColumns" {
        "time": Text, "When the count changes.";
        "replicas": Text, "The count from then on.";
    }), "Each column's heading, or its number from 1.";
    "units": nested!("ReplicaTraceUnits" { "time": Text, "ns, us, ms, s, m, h or d."; }), "The units of bare numbers.";
    "rows": List(&nested!("ReplicaCount" {
        "time": Text, "Seconds, or a duration, from `start`.";
        "replicas": Count, "The count from then on.";
    })), "The counts, instead of a file.";
});

pub static DEMAND_TRACE: Struct = from_csv!("DemandTrace" {
    "start": Text, "The simulated time at which the trace starts.";
    "columns": nested!("DemandTraceColumns" {
        "time": Text, "When the value changes.";
        "value": Text, "The value from then on. By default, the only other column.";
    }), "Each column's heading, or its number from 1.";
    "units": nested!("DemandTraceUnits" {
        "time": Text, "ns, us, ms, s, m, h or d.";
        "value": Text, "For cpu, cores or m. For memory, bytes or a suffix such as Mi.";
    }), "The units of bare numbers.";
    "rows": List(&nested!("DemandRow" {
        "time": Text, "Seconds, or a duration, from `start`.";
        "value": Quantity, "The value from then on.";
    })), "The values, instead of a file.";
});

pub static NODE_TABLE_ENTRY: Struct = fields!("NodeTableEntry" {
    "nodeTable": nested!("NodeTable" {
        "file": Text, "A CSV file, relative to the scenario.";
        "decimal": Choice(&[".", ","]), "The file's decimal mark, if its numbers leave that open.";
        "columns": nested!("NodeTableColumns" {
            "name": Text, "The node's name.";
            "zone": Text, "Its zone.";
            "cpu": Text, "Its allocatable cpu.";
            "memory": Text, "Its allocatable memory.";
            "pods": Text, "Its most pods.";
            "resources": RESOURCE_COLUMNS, "Its other resources. A list of columns stands for their product.";
            "labels": Map(&Text), "Its labels, by key.";
        }), "Each column's heading, or its number from 1.";
        "units": nested!("NodeTableUnits" {
            "cpu": Text, "cores or m.";
            "memory": Text, "bytes, or a suffix such as Mi or G.";
            "resources": Map(&Text), "By resource, a suffix such as k or Gi.";
        }), "The units of bare numbers.";
        "pods": Count, "The most pods of a node whose row does not say. By default, 110.";
        "labels": Map(&Text), "Labels of every node.";
    }), "A Node for each row.";
});
