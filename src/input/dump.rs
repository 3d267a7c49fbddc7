//! What `zonesim dump` asks a cluster for, and what it keeps of the answers.

use serde_json::{Value, json};

use super::assembly::{Given, Source};
use super::calibration::events;
use super::replay;
use super::schema::kinds::{self, ObjectKind};
use super::words::error;
use crate::model::{Error, Notice, VIRTUAL_NODE_LABEL};

/// The kinds that are only warned of, and whether their spec is kept: it holds no secret, and a later version may read it.
const UNMODELLED: [(&str, bool); 8] = [
    ("verticalpodautoscalers.autoscaling.k8s.io", true),
    ("provisioners.karpenter.sh", false),
    ("kubedeschedulers.operator.openshift.io", false),
    ("resourceclaims.resource.k8s.io", false),
    ("resourceclaimtemplates.resource.k8s.io", false),
    ("csistoragecapacities.storage.k8s.io", false),
    ("mutatingwebhookconfigurations.admissionregistration.k8s.io", false),
    ("mutatingadmissionpolicies.admissionregistration.k8s.io", false),
];

const CONFIG_MAPS: &str = "configmaps";
/// kubectl's flags for the ConfigMaps that are asked for: cluster-autoscaler's, the eci-profile, and the descheduler's
/// policy as its chart and its own manifests install it.
const CONFIG_MAP_SCOPES: [&[&str]; 5] = [
    &["--all-namespaces", "--field-selector=metadata.name=cluster-autoscaler-status"],
    &["--all-namespaces", "--field-selector=metadata.name=cluster-autoscaler-priority-expander"],
    &["--namespace=kube-system", "--field-selector=metadata.name=eci-profile"],
    &["--all-namespaces", "--selector=app.kubernetes.io/name=descheduler"],
    &["--namespace=kube-system", "--field-selector=metadata.name=descheduler-policy-configmap"],
];

/// The items of a List, a line of JSON each.
#[derive(Default)]
pub struct Dump(Vec<String>);

fn resource_of(kind: &ObjectKind) -> String {
    let name = kind.name.to_ascii_lowercase();
    let plural = match name.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{name}{}", if name.ends_with('s') { "es" } else { "s" }),
    };
    kind.api_version.split_once('/').map_or(plural.clone(), |(group, _)| format!("{plural}.{group}"))
}

/// Enough for its warning.
fn outline(object: &Value, keeps_spec: bool) -> Value {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let metadata = json!({"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]});
    let mut kept = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata});
    if keeps_spec {
        kept["spec"] = object["spec"].clone();
    }
    if object["webhooks"].is_array() {
        kept["webhooks"] = items(&object["webhooks"]).iter().map(|hook| json!({"rules": hook["rules"]})).collect();
    }
    kept
}

impl Dump {
    /// Each as kubectl names it, with the flags for the objects that are wanted.
    pub fn resources() -> Vec<(String, &'static [&'static str])> {
        let others = UNMODELLED.into_iter().map(|(resource, _)| resource).chain(["events"]).map(String::from);
        let whole =
            kinds::served().map(resource_of).chain(others).map(|resource| (resource, &["--all-namespaces"][..]));
        whole.chain(CONFIG_MAP_SCOPES.map(|scope| (CONFIG_MAPS.into(), scope))).collect()
    }

    /// Whether a user who may not list the resource is to be told. ConfigMaps matter only to what reads them.
    pub fn misses(&self, resource: &str) -> bool {
        let has = |sign| self.0.iter().any(|line| line.contains(sign));
        resource != CONFIG_MAPS || has(VIRTUAL_NODE_LABEL.1) || has("descheduler:") || has("cluster-autoscaler:")
    }

    /// `list` is what `kubectl get RESOURCE -o json` printed.
    pub fn add(&mut self, resource: &str, list: String) -> Result<(), Error> {
        let name = format!("kubectl's list of {resource}");
        match UNMODELLED.iter().find(|(known, _)| *known == resource) {
            Some(&(_, keeps_spec)) => {
                let list: Value = serde_json::from_str(&list).map_err(|cause| error(format!("{name}: {cause}")))?;
                let objects = list["items"].as_array().into_iter().flatten();
                self.0.extend(objects.map(|object| outline(object, keeps_spec).to_string()));
            }
            None => {
                let given = Given::read(&[Source::Text { name, text: list }])?;
                self.0.extend(replay::objects(&given)?);
                self.0.extend(given.events().filter_map(events::outline).map(|event| event.to_string()));
            }
        }
        Ok(())
    }

    /// Every run of the dump repeats it.
    pub fn add_notice(&mut self, notice: &Notice) -> Result<(), Error> {
        self.0.push(replay::notice(notice)?);
        Ok(())
    }

    pub fn into_json(self) -> String {
        format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n", self.0.join(",\n"))
    }
}
