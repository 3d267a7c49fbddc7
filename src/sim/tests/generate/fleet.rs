//! A random cloud, with NodePools, cluster-autoscaler's flags, and the events that concern them.

use serde_json::{Value, json};

use super::{Generator, ZONES};
use crate::model::{CAPACITY_TYPE_LABEL, INSTANCE_TYPE_LABEL, NODE_POOL_LABEL, ZONE_LABEL};

const TYPES: [&str; 3] = ["small", "medium", "large"];
const POOLS: [&str; 2] = ["first", "second"];

impl Generator {
    fn cloud(&mut self) -> Value {
        let of_size = |(name, cpu): (&str, u32)| json!({"name": name, "cpu": cpu, "memory": format!("{}Gi", 3 * cpu), "pods": 4 * cpu, "price": cpu + 1, "spotPrice": cpu});
        let stock = json!({"zone": self.pick(&ZONES), "capacityType": "spot", "nodes": self.between(0, 2)});
        json!({
            "zones": ZONES, "instanceTypes": Value::from_iter(TYPES.into_iter().zip([2, 3, 6]).map(of_size)),
            "reserved": self.pick(&["eks", "none"]), "provisionTime": self.delay(70), "stock": Vec::from_iter(self.chance(0.3).then_some(stock)),
            "spotInterruptionRate": self.pick(&[0.0, 0.0, 0.99]), "drainOnNotice": self.chance(0.5),
        })
    }

    fn node_pool(&mut self, name: &str) -> Value {
        let among = |key: &str, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
        let mut requirements = vec![
            among(CAPACITY_TYPE_LABEL, self.pick(&[&["spot"][..], &["on-demand"], &["spot", "on-demand"]])),
            among(ZONE_LABEL, &ZONES[self.between(0, 1)..]),
            among("disk", &["ssd", "hdd"]),
            among("rack", &["r1", "r2", "r3"]),
            json!({"key": INSTANCE_TYPE_LABEL, "operator": "Exists", "minValues": 2}),
        ];
        requirements.retain(|_| self.chance(0.6));
        let node = json!({
            "requirements": requirements, "taints": Vec::from_iter(self.chance(0.2).then(|| self.taint())),
            "expireAfter": self.pick(&["Never", "720h", "4m"]), "terminationGracePeriod": self.chance(0.3).then_some("50s"),
        });
        let window =
            json!({"nodes": "0", "schedule": "*/5 * * * *", "duration": "2m", "reasons": ["Underutilized", "Drifted"]});
        let disruption = json!({
            "consolidationPolicy": self.pick(&["WhenEmptyOrUnderutilized", "WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced"]),
            "consolidateAfter": self.pick(&["0s", "0s", "45s", "Never"]),
            "budgets": self.pick(&[json!([{"nodes": "10%"}]), json!([{"nodes": "100%"}]), json!([window])]),
        });
        let spec = json!({"template": {"spec": node}, "disruption": disruption, "weight": self.between(0, 2), "limits": {"cpu": self.pick(&[8, 60])}});
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec})
    }

    fn autoscaler_flags(&mut self) -> Value {
        json!({
            "expander": self.pick(&["least-waste", "most-pods,least-nodes", "price", "random", "priority"]),
            "balanceSimilarNodeGroups": self.chance(0.5), "frequentLoopsEnabled": self.chance(0.5), "enforceNodeGroupMinSize": self.chance(0.5),
            "scaleDownDelayAfterAdd": self.pick(&["0s", "1m", "10m"]), "unremovableNodeRecheckTimeout": self.pick(&["30s", "5m"]),
            "scaleDownUnreadyTime": "2m", "scaleDownUtilizationThreshold": self.pick(&[0.5, 0.9]), "maxNodeProvisionTime": self.pick(&["40s", "15m"]),
            "expendablePodsPriorityCutoff": self.pick(&[-10, -10, 5]), "newPodScaleUpDelay": self.pick(&["0s", "0s", "25s"]),
        })
    }

    fn cloud_event(&mut self, has_pools: bool) -> Value {
        let (zone, pool) = (self.pick(&ZONES), self.pick(&POOLS));
        match self.between(0, 4) {
            0 => json!({"soldOut": {"zone": zone, "for": self.chance(0.7).then_some("2m")}}),
            1 => json!({"soldOut": {"instanceType": self.pick(&TYPES), "capacityType": "spot"}}),
            2 => json!({"upgrade": {"zone": zone, "instanceType": self.pick(&TYPES), "drainTimeout": "1m"}}),
            3 if has_pools => json!({"apply": [self.node_pool(pool)]}),
            _ => json!({"interrupt": {"zone": zone}}),
        }
    }

    /// For a scenario that has nodes, and a group.
    pub(super) fn add_cloud(&mut self, scenario: &mut Value) {
        let has_pools = self.chance(0.6);
        (scenario["cloud"], scenario["clusterAutoscaler"]) = (self.cloud(), self.autoscaler_flags());
        scenario["karpenter"] =
            json!({"preferencePolicy": self.pick(&["Respect", "Ignore"]), "spotToSpotConsolidation": self.chance(0.5)});
        let scaling = json!({"minPerZone": self.between(0, 1), "maxPerZone": 3, "scaleDownAfter": "40s", "scanInterval": self.pick(&["10s", "15s"])});
        let spot = json!({"name": "spot", "zones": ZONES, "instanceType": self.pick(&TYPES), "capacityType": "spot", "autoscaling": self.chance(0.7).then_some(scaling)});
        scenario["nodeGroups"].as_array_mut().unwrap().extend(self.chance(0.5).then_some(spot));
        let manifests = scenario["manifests"].as_array_mut().unwrap();
        for node in
            manifests.iter_mut().filter(|object| object["kind"] == "Node" && has_pools && self.random.unit() < 0.5)
        {
            node["metadata"]["labels"][NODE_POOL_LABEL] = json!(POOLS[0]);
            node["metadata"]["labels"][INSTANCE_TYPE_LABEL] = json!(TYPES[1]);
        }
        manifests.extend(POOLS.iter().filter(|_| has_pools).map(|name| self.node_pool(name)));
        let events = scenario["events"].as_array_mut().unwrap();
        for index in (0..events.len()).step_by(6).rev() {
            let mut event = self.cloud_event(has_pools);
            event["at"] = events[index]["at"].clone();
            events.insert(index, event);
        }
    }
}
