//! Each case keeps one hot loop busy, with its input read beforehand and no table written. `cargo bench` runs them.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use serde_json::{Value, json};
use zonesim::Simulation;

const PODS: usize = 30_000;
const REPLICAS: usize = 300;
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

fn pod_spec(millicores: usize, mut rules: Value) -> Value {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": "512Mi"});
    rules["containers"] = json!([{"name": "c", "image": "app", "resources": {"requests": requests}}]);
    rules
}

fn template(app: &str, rules: Value) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": pod_spec(250, rules)})
}

fn deployments(rules: fn(&str) -> Value) -> Value {
    let deployment = |app: String| {
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": {"app": app}}, "template": template(&app, rules(&app))});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app}, "spec": spec})
    };
    (0..PODS / REPLICAS).map(|index| deployment(format!("app-{index}"))).collect()
}

fn spread(app: &str) -> Value {
    let selector = json!({"matchLabels": {"app": app}});
    json!({"topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector},
    ]})
}

fn one_a_node(app: &str) -> Value {
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn cases() -> Vec<(&'static str, Value)> {
    let zones = json!(["a", "b", "c"]);
    let nodes = json!([{"name": "general", "zones": zones, "nodesPerZone": 1_667, "allocatable": {"cpu": 32, "memory": "128Gi"}}]);
    let bare_pod = |index| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("pod-{index}")}, "spec": pod_spec(50 + index % 900, json!({}))});
    let stream = json!({"name": "batch", "template": template("batch", spread("batch")), "rate": "100/s", "count": PODS, "lifetime": {"exponential": {"mean": "1m"}}});
    let elastic =
        json!({"zones": zones, "creationTime": {"lognormal": {"p50": "20s", "p99": "60s"}}, "failureRate": 0.1});
    vec![
        ("ranking under default spread", json!({"nodeGroups": nodes, "manifests": deployments(|_| json!({}))})),
        ("filtering by zone", json!({"nodeGroups": nodes, "manifests": deployments(spread)})),
        ("filtering by node", json!({"nodeGroups": nodes, "manifests": deployments(one_a_node)})),
        (
            "scoring with no cache",
            json!({"nodeGroups": nodes, "manifests": (0..PODS).map(bare_pod).collect::<Value>()}),
        ),
        ("the event queue", json!({"nodeGroups": nodes, "arrivals": [stream]})),
        (
            "the strict gate",
            json!({"elastic": elastic, "scheduler": {"spread": "strict"}, "manifests": deployments(spread)}),
        ),
    ]
}

fn hot_loops(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("30,000 pods");
    group.throughput(Throughput::Elements(PODS as u64)).sample_size(20);
    for (name, mut scenario) in cases() {
        (scenario["apiVersion"], scenario["kind"]) = (json!("zonesim/v1"), json!("Scenario"));
        let simulation = Simulation::from_text(scenario.to_string()).expect("the case is valid");
        group.bench_function(name, |bencher| bencher.iter(|| simulation.run().expect("the case runs")));
    }
    // The least that any scheduler has to do: find the highest of a window's ready-made scores, once for each pod.
    let scores: Vec<i16> = (0..5_000).map(|node| (node * 7 % 700) as i16).collect();
    let windows = || scores.chunks(500).cycle().take(PODS);
    let scan = || windows().for_each(|window| _ = black_box(black_box(window).iter().fold(0, |a, &b| b.max(a))));
    group.bench_function("only scanning the scores", |bencher| bencher.iter(scan));
    group.finish();
}

criterion_group!(benches, hot_loops);
criterion_main!(benches);
