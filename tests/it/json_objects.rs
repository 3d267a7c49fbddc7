//! Kubernetes objects as JSON, for tests that go on to change them, and short ways to have them explained.

use serde_json::{Value, json};

use crate::objects::{HOST, ZONE};
use crate::recorded::zonesim;
use crate::support::Sandbox;

/// `object` with the fields of `more` laid over it.
pub fn with(mut object: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        object[key] = if value.is_object() { with(object[key].take(), value.clone()) } else { value.clone() };
    }
    if object.is_null() { json!({}) } else { object }
}

/// Its zone is the first letter of its name.
pub fn node(name: &str, cpu: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {HOST: name, ZONE: &name[..1]}},
        "status": {"allocatable": {"cpu": cpu, "memory": "8Gi", "pods": 10}}})
}

/// With the label `app: web`.
pub fn pod(name: &str, cpu: &str, spec: Value) -> Value {
    let containers = json!({"containers": [{"name": "c", "image": "app", "resources": {"requests": {"cpu": cpu}}}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "web"}},
        "spec": with(containers, spec)})
}

pub fn on(node: &str, name: &str, cpu: &str, spec: Value) -> Value {
    with(pod(name, cpu, spec), json!({"spec": {"nodeName": node}, "status": {"phase": "Running"}}))
}

pub fn object(kind: &str, name: &str, fields: Value) -> Value {
    let (version, kind) = kind.split_once(' ').unwrap_or(("v1", kind));
    with(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}), fields)
}

pub fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

#[track_caller]
pub fn text(objects: &[Value], flags: &[&str]) -> String {
    zonesim(&Sandbox::new(), &[&["explain", "-"], flags].concat(), &list(objects)).unwrap()
}

#[track_caller]
pub fn found(objects: &[Value], flags: &[&str]) -> Value {
    serde_json::from_str(&text(objects, &[flags, &["--output", "json"]].concat())).unwrap()
}
