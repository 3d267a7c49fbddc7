//! Makes a fix that `explain` offers in the objects themselves, as a user would, from its JSON alone.

use serde_json::{Value, json};

use crate::objects::{HOST, ZONE};

pub const NEW_NODE: &str = "added";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// No items if it is no list.
pub fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn items(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

fn retain(list: &mut Value, keep: impl Fn(&Value) -> bool) {
    list.as_array_mut().into_iter().for_each(|list| list.retain(&keep));
}

fn push(list: &mut Value, item: Value) {
    *list = [each(list), &[item]].concat().into();
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().map(|object| object.shift_remove(key));
}

fn is_pod(object: &Value, full_name: &str) -> bool {
    let part = |key: &str| object["metadata"][key].as_str().unwrap_or("default");
    object["kind"] == "Pod" && format!("{}/{}", part("namespace"), part("name")) == full_name
}

/// `pod` is `NAMESPACE/NAME`.
pub fn mended(objects: &[Value], pod: &str, fix: &Value) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for change in each(&fix["changes"]) {
        if change["kind"] == "add-node" {
            let like = objects.iter().filter(|it| it["metadata"]["name"] == change["like"]);
            objects.extend(like.map(|object| copy(object, &change["zone"])).collect::<Vec<_>>());
        }
        for object in &mut objects {
            if is_pod(object, pod) {
                mend_pod(&mut object["spec"], change);
            } else if each(&change["in_others"]).iter().any(|other| is_pod(object, other.as_str().unwrap())) {
                prefer(&mut object["spec"]["affinity"]["podAntiAffinity"], change);
            } else if change["kind"] == "uncordon" && object["metadata"]["name"] == change["node"] {
                object["spec"]["unschedulable"] = false.into();
                retain(&mut object["spec"]["taints"], |taint| taint["key"] != "node.kubernetes.io/unschedulable");
            }
        }
    }
    objects
}

/// Of a Node, or of its CSINode.
fn copy(model: &Value, zone: &Value) -> Value {
    let mut node = model.clone();
    node["metadata"]["name"] = NEW_NODE.into();
    if node["kind"] == "Node" {
        let labels = &model["metadata"]["labels"];
        let old_zone = labels.get(ZONE).unwrap_or(&labels["failure-domain.beta.kubernetes.io/zone"]);
        for (key, value) in node["metadata"]["labels"].as_object_mut().into_iter().flatten() {
            if key == HOST || *value == model["metadata"]["name"] {
                *value = NEW_NODE.into();
            } else if key.ends_with("zone") && value == old_zone {
                *value = zone.clone();
            }
        }
        node["spec"]["unschedulable"] = false.into();
        retain(&mut node["spec"]["taints"], |taint| !taint["key"].as_str().unwrap().starts_with("node.kubernetes.io/"));
        ["images", "conditions"].iter().for_each(|key| remove(&mut node["status"], key));
    }
    node
}

fn mend_pod(spec: &mut Value, change: &Value) {
    let (kind, key) = (change["kind"].as_str().unwrap(), change["key"].as_str().unwrap_or_default());
    match kind {
        "use-scheduler" => spec["schedulerName"] = change["name"].clone(),
        "remove-scheduling-gates" => remove(spec, "schedulingGates"),
        "lower-request" => lower(spec, change["resource"].as_str().unwrap(), &change["to"]),
        "prefer-anti-affinity" if change["in_pod"] == true => prefer(&mut spec["affinity"]["podAntiAffinity"], change),
        "prefer-pod-affinity" => prefer(&mut spec["affinity"]["podAffinity"], change),
        "widen-node-affinity" | "drop-node-affinity" => loosen(&mut spec["affinity"]["nodeAffinity"], change),
        "drop-node-selector" => remove(&mut spec["nodeSelector"], key),
        "tolerate" => {
            push(&mut spec["tolerations"], json!({"key": key, "value": change["value"], "effect": change["effect"]}))
        }
        "drop-host-port" => {
            let is_it = |port: &Value| port.get("hostPort").unwrap_or(&port["containerPort"]) == &change["port"];
            for list in ["containers", "initContainers"] {
                items(&mut spec[list]).for_each(|container| retain(&mut container["ports"], |port| !is_it(port)));
            }
        }
        "add-node" | "uncordon" | "prefer-anti-affinity" => {}
        _ => {
            let is_it = |it: &&mut Value| it["topologyKey"] == key && it["whenUnsatisfiable"] == "DoNotSchedule";
            let constraint = items(&mut spec["topologySpreadConstraints"]).find(is_it).unwrap();
            match kind {
                "honor-taints" => constraint["nodeTaintsPolicy"] = "Honor".into(),
                "honor-node-affinity" => constraint["nodeAffinityPolicy"] = "Honor".into(),
                "raise-max-skew" => constraint["maxSkew"] = change["to"].clone(),
                "remove-min-domains" => remove(constraint, "minDomains"),
                "schedule-anyway" => {
                    constraint["whenUnsatisfiable"] = "ScheduleAnyway".into();
                    remove(constraint, "minDomains");
                }
                _ => panic!("no such change: {change}"),
            }
        }
    }
}

/// The first container gets the whole of it.
fn lower(spec: &mut Value, resource: &str, to: &Value) {
    let clear = |holder: &mut Value| {
        let resources = holder.get_mut("resources").and_then(Value::as_object_mut);
        resources.into_iter().flatten().for_each(|(_, amounts)| remove(amounts, resource));
    };
    clear(spec);
    ["containers", "initContainers"].iter().for_each(|list| items(&mut spec[list]).for_each(clear));
    remove(&mut spec["overhead"], resource);
    for part in ["requests", "limits"] {
        spec["containers"][0]["resources"][part][resource] = to.clone();
    }
}

fn prefer(rules: &mut Value, change: &Value) {
    let written = |it: &Value| {
        let values: Vec<&str> = each(&it["values"]).iter().filter_map(Value::as_str).collect();
        match (it["key"].as_str().unwrap(), it["operator"].as_str().unwrap()) {
            (key, "In") if values.len() == 1 => format!("{key}={}", values[0]),
            (key, "Exists") => key.to_string(),
            (key, "DoesNotExist") => format!("!{key}"),
            (key, operator) => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        }
    };
    let selects = |term: &Value| {
        let labels = term["labelSelector"]["matchLabels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap()));
        let mut parts = labels.chain(each(&term["labelSelector"]["matchExpressions"]).iter().map(written));
        parts.all(|part| format!(",{},", change["selector"].as_str().unwrap()).contains(&format!(",{part},")))
    };
    let is_it = |term: &Value| term["topologyKey"] == change["key"] && selects(term);
    for term in each(&rules[REQUIRED]).iter().filter(|term| is_it(term)).cloned().collect::<Vec<_>>() {
        push(&mut rules[PREFERRED], json!({"weight": 100, "podAffinityTerm": term}));
    }
    retain(&mut rules[REQUIRED], |term| !is_it(term));
}

fn loosen(affinity: &mut Value, change: &Value) {
    let term = &mut affinity[REQUIRED]["nodeSelectorTerms"][change["term"].as_u64().unwrap() as usize];
    let list = if change["key"] == ".metadata.name" { "matchFields" } else { "matchExpressions" };
    let is_it = |it: &Value| {
        change["key"].as_str().unwrap().trim_start_matches('.') == it["key"]
            && (&it["operator"], each(&it["values"])) == (&change["operator"], each(&change["values"]))
    };
    match &change["value"] {
        Value::Null => retain(&mut term[list], |it| !is_it(it)),
        value => items(&mut term[list]).filter(|it| is_it(it)).for_each(|it| push(&mut it["values"], value.clone())),
    }
    if each(&term["matchFields"]).is_empty() && each(&term["matchExpressions"]).is_empty() {
        remove(affinity, REQUIRED);
    }
}
