//! Random scenarios. The seed picks the cluster, the rules, the events and the settings.

mod fleet;
mod load;

use serde_json::{Value, json};

use crate::input::{Inputs, Source};
use crate::model::{HOSTNAME_LABEL, Scenario, ZONE_LABEL};
use crate::sim::random::Random;

const APPS: [&str; 4] = ["web", "db", "cache", "batch"];
const GPU: &str = "example.com/gpu";
const ZONES: [&str; 3] = ["a", "b", "c"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub struct Generator {
    random: Random,
    nodes: usize,
    kinds: Vec<&'static str>,
    /// Whether the cluster has storage classes, volumes and attach limits.
    has_storage: bool,
    /// Whether a GPU is a device of ten shares, which many pods ask for.
    has_devices: bool,
}

pub fn resolve(scenario: &Value) -> Scenario {
    let source = Source::Text { name: "generated.json".into(), text: scenario.to_string() };
    Inputs::read(&[source]).and_then(|inputs| inputs.resolve(&[])).unwrap_or_else(|error| panic!("{error}")).scenario
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator {
            random: Random::new(seed, "generator"),
            nodes: 0,
            kinds: Vec::new(),
            has_storage: false,
            has_devices: false,
        }
    }

    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.random.below(high - low + 1)
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.random.unit() < chance
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.below(items.len())].clone()
    }

    fn delay(&mut self, most: usize) -> Value {
        let seconds = format!("{}s", self.between(1, most));
        self.pick(&[json!("0s"), json!(seconds), json!({"uniform": {"min": "1s", "max": seconds}})])
    }

    fn taint(&mut self) -> Value {
        json!({"key": self.pick(&["spot", "team"]), "effect": self.pick(&["NoSchedule", "PreferNoSchedule", "PreferNoSchedule", "NoExecute"])})
    }

    fn node(&mut self) -> Value {
        let name = format!("n{}", self.nodes);
        self.nodes += 1;
        let mut labels = json!({HOSTNAME_LABEL: name, "disk": self.pick(&["ssd", "hdd"])});
        for (key, value) in [(ZONE_LABEL, self.pick(&ZONES).to_string()), ("rack", format!("r{}", self.between(0, 24)))]
        {
            if self.chance(0.95) {
                labels[key] = json!(value);
            }
        }
        let taints = Vec::from_iter(self.chance(0.15).then(|| self.taint()));
        let images = Vec::from_iter(self.chance(0.3).then(|| json!({"names": ["web:1"], "sizeBytes": 900_000_000})));
        let allocatable = json!({
            "cpu": self.pick(&["2", "3", "3900m"]), "memory": self.pick(&["4Gi", "7654321Ki"]),
            "pods": self.pick(&[3, 110, 110]), GPU: self.between(0, 2) * if self.has_devices { 20 } else { 1 },
        });
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
               "spec": {"taints": taints}, "status": {"allocatable": allocatable, "images": images}})
    }

    fn about_pods(&mut self, own: &str, keys: &[&str]) -> Value {
        let app = if self.chance(0.7) { own } else { self.pick(&APPS) };
        let mut rule = json!({"topologyKey": self.pick(keys), "labelSelector": {"matchLabels": {"app": app}}});
        if self.chance(0.2) {
            rule["matchLabelKeys"] = json!(["pod-template-hash"]);
        }
        rule
    }

    fn affinity(&mut self, app: &str) -> Value {
        let mut affinity = json!({});
        let term =
            json!({"matchExpressions": [{"key": "disk", "operator": self.pick(&["In", "NotIn"]), "values": ["ssd"]}]});
        match self.between(0, 6) {
            0 => affinity["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": [term]}),
            1 | 2 => {
                affinity["nodeAffinity"][PREFERRED] = json!([{"weight": self.between(1, 100), "preference": term}])
            }
            _ => {}
        }
        for (kind, keys) in [
            ("podAffinity", [ZONE_LABEL, ZONE_LABEL, HOSTNAME_LABEL]),
            ("podAntiAffinity", [HOSTNAME_LABEL, HOSTNAME_LABEL, "rack"]),
        ] {
            let mut term = self.about_pods(app, &keys);
            if self.chance(0.2) {
                term["namespaceSelector"] = json!({"matchLabels": {"team": "red"}});
            }
            match self.between(0, 6) {
                0 => affinity[kind][REQUIRED] = json!([term]),
                1 | 2 => affinity[kind][PREFERRED] = json!([{"weight": self.between(1, 100), "podAffinityTerm": term}]),
                _ => {}
            }
        }
        affinity
    }

    fn gpu_request(&mut self) -> usize {
        if self.has_devices { self.pick(&[2, 3, 4, 6, 7, 10, 20]) } else { 1 }
    }

    fn template(&mut self, app: &str) -> Value {
        let mut container = json!({"name": "c", "image": format!("{app}:1")});
        if self.chance(0.9) {
            container["resources"]["requests"] =
                json!({"cpu": format!("{}00m", self.between(0, 15)), "memory": format!("{}Mi", self.between(1, 2000))});
        }
        if self.chance(if self.has_devices { 0.6 } else { 0.08 }) {
            container["resources"]["limits"] = json!({GPU: self.gpu_request()});
        }
        if self.chance(0.08) {
            container["ports"] = json!([{"containerPort": 80, "hostPort": 80, "hostIP": self.pick(&["0.0.0.0", "127.0.0.1", "127.0.0.2"])}]);
        }
        let mut constraints = Vec::new();
        for (keys, chance) in [(&[ZONE_LABEL][..], 0.55), (&[HOSTNAME_LABEL, "rack"], 0.3)] {
            let mut rule = self.about_pods(app, keys);
            rule["maxSkew"] = json!(self.between(1, 2));
            rule["whenUnsatisfiable"] = json!(self.pick(&["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]));
            rule["nodeTaintsPolicy"] = json!(self.pick(&["Honor", "Ignore"]));
            rule["nodeAffinityPolicy"] = json!(self.pick(&["Honor", "Honor", "Ignore"]));
            if rule["whenUnsatisfiable"] == "DoNotSchedule" && self.chance(0.1) {
                rule["minDomains"] = json!(self.between(2, 4));
            }
            constraints.extend(self.chance(chance).then_some(rule));
        }
        let tolerations = [
            json!([]),
            json!([{"key": "virtual-kubelet.io/provider", "operator": "Exists"}]),
            json!([{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 20}]),
        ];
        let claim = json!({"name": "shared", "persistentVolumeClaim": {"claimName": self.pick(&["single", "wide"])}});
        let volumes = Vec::from_iter((self.has_storage && self.chance(0.2)).then_some(claim));
        let spot =
            json!({"k8s.aliyun.com/eci-spot-strategy": "SpotAsPriceGo", "k8s.aliyun.com/eci-spot-duration": "0"});
        let kept = json!({"karpenter.sh/do-not-disrupt": self.pick(&["true", "90s"]), "cluster-autoscaler.kubernetes.io/safe-to-evict": "true"});
        let annotations =
            self.pick(&[json!({}), json!({}), spot, kept, json!({"alibabacloud.com/burst-resource": "eci"})]);
        json!({"metadata": {"labels": {"app": app}, "annotations": annotations}, "spec": {
            "volumes": volumes, "containers": [container], "affinity": self.affinity(app), "topologySpreadConstraints": constraints,
            "tolerations": self.pick(&tolerations), "priorityClassName": self.pick(&["low", "low", "low", "high"]),
        }})
    }

    fn workload(&mut self, index: usize) -> Value {
        let (app, kind) = (APPS[index], self.kinds[index]);
        let mut spec = json!({"selector": {"matchLabels": {"app": app}}, "template": self.template(app), "minReadySeconds": self.pick(&[0, 0, 7])});
        let (surge, unavailable) = self.pick(&[(0, 1), (2, 0), (1, 0)]);
        let rolling =
            json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
        match kind {
            "Deployment" => spec["strategy"] = self.pick(&[json!({}), rolling, json!({"type": "Recreate"})]),
            "DaemonSet" => spec["updateStrategy"] = rolling,
            "StatefulSet" => {
                spec["podManagementPolicy"] = json!(self.pick(&["OrderedReady", "Parallel"]));
                spec["volumeClaimTemplates"] =
                    json!([{"metadata": {"name": "data"}, "spec": self.claim_spec("ReadWriteOnce")}]);
            }
            _ => {
                spec = json!({"template": spec["template"], "parallelism": 3, "completions": self.between(1, 12)});
                let completions = spec["completions"].as_u64().unwrap_or_default();
                spec["template"]["spec"]["restartPolicy"] =
                    json!(if completions.is_multiple_of(3) { "OnFailure" } else { "Never" });
                if completions.is_multiple_of(2) {
                    spec["podReplacementPolicy"] = json!("Failed");
                    let rule = json!({"action": self.pick(&["Ignore", "Count"]), "onPodConditions": [{"type": "DisruptionTarget"}]});
                    spec["podFailurePolicy"] = json!({"rules": [rule]});
                }
                if self.chance(0.3) {
                    (spec["completionMode"], spec["backoffLimitPerIndex"]) =
                        (json!("Indexed"), json!(self.between(0, 2)));
                }
                if kind == "CronJob" {
                    let policy = self.pick(&["Allow", "Forbid", "Replace"]);
                    spec =
                        json!({"schedule": "*/4 * * * *", "concurrencyPolicy": policy, "jobTemplate": {"spec": spec}});
                }
            }
        }
        if let "Deployment" | "StatefulSet" = kind {
            spec["replicas"] = json!(self.between(0, 12));
        }
        json!({"apiVersion": if kind.ends_with("Job") { "batch/v1" } else { "apps/v1" }, "kind": kind, "metadata": {"name": app}, "spec": spec})
    }

    fn claim_spec(&mut self, mode: &str) -> Value {
        let class = self.has_storage.then(|| self.pick(&["zonal", "zonal", "local"]));
        json!({"accessModes": [mode], "storageClassName": class, "resources": {"requests": {"storage": "1Gi"}}})
    }

    /// For the nodes that exist so far.
    fn storage(&mut self) -> Vec<Value> {
        let object = |kind: &str, name: &str, mut fields: Value| {
            let version = if kind.starts_with("Persistent") { "v1" } else { "storage.k8s.io/v1" };
            (fields["apiVersion"], fields["kind"], fields["metadata"]) =
                (json!(version), json!(kind), json!({"name": name}));
            fields
        };
        let zones = json!([{"matchLabelExpressions": [{"key": ZONE_LABEL, "values": ZONES[..self.between(2, 3)]}]}]);
        let mode = self.pick(&["WaitForFirstConsumer", "WaitForFirstConsumer", "Immediate"]);
        let mut all = vec![
            object(
                "StorageClass",
                "zonal",
                json!({"provisioner": "disk.example.com", "volumeBindingMode": mode, "allowedTopologies": zones}),
            ),
            object(
                "StorageClass",
                "local",
                json!({"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}),
            ),
            object("PersistentVolumeClaim", "single", json!({"spec": self.claim_spec("ReadWriteOncePod")})),
            object("PersistentVolumeClaim", "wide", json!({"spec": self.claim_spec("ReadWriteOnce")})),
        ];
        for node in (0..self.nodes).map(|index| format!("n{index}")) {
            let driver = json!({"name": "disk.example.com", "topologyKeys": [ZONE_LABEL], "allocatable": {"count": self.between(1, 3)}});
            all.push(object("CSINode", &node, json!({"spec": {"drivers": [driver]}})));
            let term = json!({"matchExpressions": [{"key": HOSTNAME_LABEL, "operator": "In", "values": [node]}]});
            let spec = json!({
                "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce", "ReadWriteOncePod"], "storageClassName": "local",
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            });
            all.extend(self.chance(0.7).then(|| object("PersistentVolume", &node, json!({"spec": spec}))));
        }
        all
    }

    fn policy(&mut self, app: &str) -> Value {
        let mut first =
            self.pick(&[json!({"max": 1}), json!({"max": 5}), json!({"maxResources": {"cpu": 3}}), json!({})]);
        (first["resource"], first["nodeSelector"]) = (json!(self.pick(&["ecs", "elastic"])), json!({"disk": "ssd"}));
        let waits = ["LackResourceOrExceedMax", "ExceedMax", "TimeoutOrExceedMax", "LackResourceAndNoTerminating"];
        json!({
            "selector": {"app": app}, "units": [first, {"resource": self.pick(&["ecs", "eci"])}],
            "whenTryNextUnits": {"policy": self.pick(&waits), "timeout": "45s"}, "ignoreTerminatingPod": self.chance(0.7),
            "matchLabelKeys": Vec::from_iter(self.chance(0.3).then_some("app")),
        })
    }

    fn selecting_object(&mut self) -> Value {
        let (app, kind) = (self.pick(&APPS), self.between(0, 4));
        let (version, kind, name, spec) = match kind {
            0 => ("v1", "Service", app, json!({"selector": {"app": app}})),
            1 => (
                "policy/v1",
                "PodDisruptionBudget",
                app,
                json!({"selector": {"matchLabels": {"app": app}}, "maxUnavailable": self.between(0, 2)}),
            ),
            2 => ("scheduling.alibabacloud.com/v1alpha1", "ResourcePolicy", app, self.policy(app)),
            3 => (
                "v1",
                "ResourceQuota",
                "all",
                json!({"hard": {self.pick(&["pods", "count/pods"]): self.between(10, 60)}}),
            ),
            _ => {
                return json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"team": self.pick(&["red", "blue"])}}});
            }
        };
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    fn event(&mut self, is_elastic: bool) -> Value {
        let index = self.between(0, APPS.len() - 1);
        let (kind, zone) = (self.kinds[index], self.pick(&ZONES));
        let workload = format!("{kind}/{}", APPS[index]);
        let node = format!("n{}", self.between(0, self.nodes.max(1) - 1));
        let mut nodes =
            if self.chance(0.8) { json!({"selector": {HOSTNAME_LABEL: node}}) } else { json!({"zone": zone}) };
        match self.between(0, 15) {
            0 | 1 if matches!(kind, "Deployment" | "StatefulSet") => {
                json!({"scale": {"workload": workload, "replicas": self.between(0, 14)}})
            }
            2 if !kind.ends_with("Job") => json!({"restart": {"workload": workload}}),
            3 if kind != "Job" => json!({"apply": [self.workload(index)]}),
            4 => json!({"apply": [self.selecting_object()]}),
            5 if self.nodes > 0 => json!({"apply": [self.node()]}),
            6 if self.nodes > 0 => json!({"scale": {"nodeGroup": "general", "nodesPerZone": self.between(0, 3)}}),
            7 => {
                nodes["set"] = self.pick(&[json!({"disk": "ssd"}), json!({"rack": "r1"}), json!({ZONE_LABEL: zone})]);
                json!({"label": nodes})
            }
            8 => {
                nodes["add"] = json!([self.taint()]);
                json!({"taint": nodes})
            }
            9 => {
                nodes["remove"] = json!(["spot", "team"]);
                json!({"taint": nodes})
            }
            10 | 11 => json!({self.pick(&["cordon", "uncordon", "drain", "drain", "delete"]): nodes}),
            12 => {
                let span = self.pick(&["20s", "2m", "7m"]);
                json!({"outage": {"zone": zone, "for": span, "evictionInterval": if span == "7m" { "25s" } else { "0s" }}})
            }
            13 if is_elastic => {
                json!({"elastic": {"zone": zone, "failureRate": self.pick(&[0.0, 0.5, 1.0]), "stock": self.pick(&[2, 1000]), "spotStock": self.between(0, 9)}})
            }
            _ => {
                let (app, name) = (self.pick(&APPS), format!("bare-{}", self.random.below(1 << 30)));
                let mut pod = self.template(app);
                (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!(name));
                json!({"apply": [pod]})
            }
        }
    }

    /// With no `nodes`, all capacity is elastic.
    pub fn scenario(&mut self, nodes: usize, events: usize) -> Value {
        let class = |name, value| json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value});
        let mut manifests = vec![class("low", 0), class("high", 10)];
        self.has_devices = self.chance(0.3);
        manifests.extend((0..nodes).map(|_| self.node()));
        self.has_storage = self.chance(0.4);
        if self.has_storage {
            manifests.extend(self.storage());
        }
        let kinds =
            ["Deployment", "Deployment", "Deployment", "StatefulSet", "StatefulSet", "Job", "CronJob", "DaemonSet"];
        self.kinds = APPS.iter().map(|_| self.pick(&kinds[..if nodes < 30 { 8 } else { 7 }])).collect();
        manifests.extend((0..APPS.len()).map(|index| self.workload(index)));
        manifests.extend((0..3).map(|_| self.selecting_object()));
        if self.chance(0.25) {
            let strategy = json!({"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 3}, {"name": "memory", "weight": 4}]});
            let profile = json!({
                "plugins": {"score": {"enabled": [{"name": "NodeResourcesFit", "weight": self.between(1, 9)}]}},
                "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}],
            });
            manifests.push(json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [profile]}));
        }
        let mut demand = Vec::new();
        for index in 0..APPS.len() {
            if matches!(self.kinds[index], "Deployment" | "StatefulSet") && self.chance(0.4) {
                manifests.push(self.hpa(index));
                demand.extend(self.chance(0.8).then(|| self.demand(index)));
            }
        }
        manifests.extend(self.chance(0.3).then(|| self.descheduler_policy()));
        let is_elastic = nodes == 0 || self.chance(0.4);
        let (app, traced) = (self.pick(&APPS), self.pick(&APPS));
        // One class in many sizes, which the queue passes over by size.
        let row = |index: usize| {
            let (cpu, memory) = (format!("{}00m", self.between(1, 30)), format!("{}00Mi", self.between(1, 50)));
            let mut row = json!({"arrival": format!("{}s", 4 * index), "duration": format!("{}s", self.between(10, 90)), "cpu": cpu, "memory": memory});
            if self.has_devices {
                (row["cpu"], row["resources"]) = (json!("100m"), json!({GPU: self.gpu_request()}));
                (row["priority"], row["nodeSelector"]) =
                    (json!(self.between(0, 2)), json!({"disk": self.pick(&["", "", "ssd", "ssd|hdd"])}));
            }
            row
        };
        let rows: Value = (0..20).map(row).collect();
        let mut scenario = json!({
            "apiVersion": "zonesim/v1", "kind": "Scenario", "seed": self.between(0, 999), "until": "12m", "manifests": manifests,
            "demand": demand, "descheduler": {"interval": "1m"},
            "kubelet": {"startupTime": self.delay(9), "shutdownTime": self.delay(20)},
            "scheduler": {"spread": self.pick(&["strict", "strict", "lenient", "anyway"]), "cycleTime": self.pick(&["0s", "0s", "0s", "1s"])},
            "jobs": [{"lifetime": {"exponential": {"mean": "40s"}}, "failureRate": 0.2}],
            "arrivals": [{"name": "stream", "template": self.template(app), "rate": "6/m", "count": 15, "lifetime": "50s"},
                         {"name": "trace", "template": self.template(traced), "trace": {"rows": rows}}],
        });
        scenario["devices"] = self.has_devices.then(|| json!([{"resource": GPU, "size": 10}])).into();
        scenario["scheduler"]["ties"] = json!(self.pick(&["random", "random", "fixed"]));
        if is_elastic {
            scenario["elastic"] = json!({
                "zones": ZONES, "creationTime": {"uniform": {"min": "20s", "max": "60s"}}, "retryDelay": "40s", "failureRate": 0.2,
                "stock": self.pick(&[4, 1000]), "onFailure": self.pick(&["retry", "replace"]), "spotReclaimRate": self.pick(&[0.0, 0.99]),
            });
            scenario["scheduler"]["seesStock"] = json!(self.chance(0.4));
        }
        if nodes > 0 {
            let mut group = json!({"name": "general", "zones": ZONES, "nodesPerZone": 1, "allocatable": {"cpu": 3, "memory": "8Gi"}});
            if self.chance(0.5) {
                group["autoscaling"] = json!({"minPerZone": 0, "maxPerZone": 3, "provisionTime": self.delay(60), "failureRate": 0.1, "scaleDownAfter": "1m"});
            }
            scenario["nodeGroups"] = json!([group]);
        }
        let mut seconds = 0;
        let timed = |_| {
            let mut event = self.event(is_elastic);
            seconds += self.pick(&[0, 5, 30]);
            event["at"] = json!(format!("{seconds}s"));
            event
        };
        scenario["events"] = (0..events).map(timed).collect();
        if nodes > 0 && self.chance(0.6) {
            self.add_cloud(&mut scenario);
        }
        scenario
    }
}
