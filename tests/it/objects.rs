//! Kubernetes objects on one line each, and short ways to play them and to read the times of their pods.

use crate::support::{Row, Run, SCENARIO, Sandbox, run};

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "kubernetes.io/hostname";
const CONTAINERS: &str = "containers: [{name: c, image: app, resources: {requests: {cpu: 1, memory: 2Gi}}}]";

/// The group `g`. `per_zone` is as in `a: 2, b: 1`.
pub fn nodes(per_zone: &str, cpus: u32) -> String {
    format!("nodeGroups: [{{name: g, nodesPerZone: {{{per_zone}}}, allocatable: {{cpu: {cpus}, memory: 64Gi}}}}]\n")
}

/// `spec` and `pod` are more fields for the two specs. Each pod has the label `app: NAME` and requests one cpu.
pub fn workload(kind: &str, name: &str, spec: &str, pod: &str) -> String {
    let (group, selector, restart) = match kind {
        "Job" => ("batch", String::new(), "restartPolicy: Never, "),
        _ => ("apps", format!("selector: {{matchLabels: {{app: {name}}}}}, "), ""),
    };
    format!(
        "{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{selector}template: \
         {{metadata: {{labels: {{app: {name}}}}}, spec: {{{restart}{CONTAINERS}, {pod}}}}}, {spec}}}}}"
    )
}

/// The Deployment `web`.
pub fn web(replicas: u32, pod: &str) -> String {
    workload("Deployment", "web", &format!("replicas: {replicas}"), pod)
}

/// A CronJob whose Jobs are as `workload` makes them.
pub fn cron_job(name: &str, spec: &str, job: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: {name}}}, spec: {{jobTemplate: {{spec: {{template: \
         {{spec: {{restartPolicy: Never, {CONTAINERS}}}}}, {job}}}}}, {spec}}}}}"
    )
}

/// `kind` is as in `storage.k8s.io/v1 StorageClass`, or of the core group.
pub fn object(kind: &str, name: &str, fields: &str) -> String {
    let (version, kind) = kind.split_once(' ').unwrap_or(("v1", kind));
    format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, {fields}}}")
}

pub fn with_status(object: &str, status: &str) -> String {
    object.replacen('{', &format!("{{status: {{{status}}}, "), 1)
}

pub fn annotated(workload: &str, annotations: &str) -> String {
    workload.replace("metadata: {labels:", &format!("metadata: {{annotations: {{{annotations}}}, labels:"))
}

pub fn pod(name: &str, metadata: &str, spec: &str, status: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, {metadata}}}, spec: {{{CONTAINERS}, {spec}}}, \
         status: {{{status}}}}}"
    )
}

/// A Running pod as a dump has it. `owner` is as in `ReplicaSet/web-abc`.
pub fn dumped(name: &str, node: &str, owner: &str, labels: &str) -> String {
    let (kind, owner) = owner.split_once('/').unwrap();
    let owner = format!("{{apiVersion: apps/v1, kind: {kind}, name: {owner}, uid: u, controller: true}}");
    pod(
        name,
        &format!("labels: {{{labels}}}, ownerReferences: [{owner}]"),
        &format!("nodeName: {node}"),
        "phase: Running",
    )
}

/// For the pods of `web`.
pub fn budget(name: &str, limit: &str) -> String {
    format!(
        "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: {name}}}, \
         spec: {{selector: {{matchLabels: {{app: web}}}}, {limit}}}}}"
    )
}

/// A hard constraint on the pods of `web`.
pub fn spread(key: &str, max_skew: u32, more: &str) -> String {
    spread_of("web", key, max_skew, more)
}

/// A Deployment with a hard zone constraint of `maxSkew` 1.
pub fn spread_deployment(name: &str, replicas: u32) -> String {
    workload("Deployment", name, &format!("replicas: {replicas}"), &spread_of(name, ZONE, 1, ""))
}

fn spread_of(app: &str, key: &str, max_skew: u32, more: &str) -> String {
    format!(
        "topologySpreadConstraints: [{{maxSkew: {max_skew}, topologyKey: {key}, whenUnsatisfiable: DoNotSchedule, \
         labelSelector: {{matchLabels: {{app: {app}}}}}, {more}}}]"
    )
}

/// No two pods of `web` share a node.
pub fn apart() -> String {
    format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: \
         [{{topologyKey: {HOST}, labelSelector: {{matchLabels: {{app: web}}}}}}]}}}}"
    )
}

/// A Scenario with these fields, and these objects as its manifests.
pub fn scenario(fields: &str, objects: &[String]) -> String {
    format!("{SCENARIO}{fields}\nmanifests: [{}]\n", objects.join(", "))
}

#[track_caller]
pub fn play(fields: &str, objects: &[String]) -> Run {
    run(&scenario(fields, objects), &["--events"])
}

/// The filled cells of a column of whole seconds, sorted.
#[track_caller]
pub fn times<'a>(rows: impl IntoIterator<Item = &'a Row>, column: &str) -> Vec<u32> {
    let cells = rows.into_iter().map(|row| &row[column]).filter(|cell| !cell.is_empty());
    let mut times: Vec<u32> = cells.map(|cell| cell.trim_end_matches(".0").parse().expect(cell)).collect();
    times.sort_unstable();
    times
}

impl Sandbox {
    /// With `input.yaml` in it, as `scenario` makes it.
    pub fn with_objects(fields: &str, objects: &[String]) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("input.yaml", scenario(fields, objects));
        sandbox
    }
}

impl Run {
    #[track_caller]
    pub fn times_of(&self, event: &str) -> Vec<u32> {
        times(self.events.iter().filter(|row| &row["event"] == event), "time_s")
    }

    pub fn stuck(&self) -> String {
        self.summary["stuck"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
    }

    /// `end_reason` and `end_s`.
    pub fn end(&self) -> (&str, f64) {
        (self.summary["end_reason"].as_str().unwrap(), self.summary["end_s"].as_f64().unwrap())
    }
}

/// For the Deployment `web`, with a target of half its cpu request.
pub fn hpa(least: u32, most: u32, more: &str) -> String {
    let metric = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}";
    let target = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}";
    let spec = format!("spec: {{{target}, minReplicas: {least}, maxReplicas: {most}, metrics: [{metric}], {more}}}");
    object("autoscaling/v2 HorizontalPodAutoscaler", "web", &spec)
}
