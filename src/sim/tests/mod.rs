//! Property tests: random scenarios, audited at every choice and after every instant. `PROPTEST_CASES` runs more.

mod forks;
mod generate;

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use self::generate::{Generator, resolve};
use super::Engine;
use super::explain::Deaf;
use super::records::*;
use crate::model::{
    Error, FeasibleNodes, HOSTNAME_LABEL, Hooks, PendingPod, Phase, Scenario, Scorer, ScorerError, Time, ZONE_LABEL,
};

/// Keeps what the properties need of a run's records.
#[derive(Default)]
struct Ledger {
    phases: BTreeMap<&'static str, u64>,
    worst_skew: u32,
    last_running: Time,
    /// By the last count, and by the machines that were not removed.
    nodes: (u32, u32),
}

impl Observer for Ledger {
    fn workload(&mut self, _: WorkloadIndex, _: &WorkloadInfo) {}

    fn pod(&mut self, pod: &PodRecord<'_>) {
        *self.phases.entry(pod.phase.as_str()).or_default() += 1;
        assert!(
            [Some(pod.submitted), pod.scheduled, pod.running, pod.ended].into_iter().flatten().is_sorted(),
            "{pod:?}"
        );
        assert!(pod.gated + pod.starting <= pod.pending, "{pod:?}");
        let is_stopped = pod.phase == Phase::Running && pod.reason.is_some() && pod.ended.is_none();
        assert_eq!(pod.reason.is_some(), is_stopped || matches!(pod.phase, Phase::Pending | Phase::Failed), "{pod:?}");
        self.last_running = self.last_running.max(pod.running.unwrap_or_default());
    }

    fn workload_state(&mut self, _: Time, _: WorkloadIndex, state: &WorkloadState<'_>) {
        let running = || state.zones.iter().map(|zone| zone.running);
        self.worst_skew = self.worst_skew.max(running().max().unwrap_or(0) - running().min().unwrap_or(0));
    }

    fn capacity(&mut self, _: Time, zones: &[ZoneCapacity], usage: &Usage) {
        self.nodes.0 = zones.iter().map(|zone| zone.nodes).sum();
        let mut sums = usage.others.iter().map(|(_, sums)| sums).chain([&usage.pod_slots]);
        assert!(sums.all(|own| (0..=own.allocatable).contains(&own.requested)), "{usage:?}");
        assert!(
            zones.iter().all(|zone| zone.requested.fits_in(zone.allocatable) && zone.nodes_down <= zone.nodes),
            "{zones:?}"
        );
    }

    fn machine(&mut self, machine: &MachineRecord<'_>) {
        let times = [machine.ordered, Some(machine.ready), machine.removed.map(|(at, _)| at)];
        assert!(times.into_iter().flatten().is_sorted(), "{machine:?}");
        self.nodes.1 += u32::from(machine.removed.is_none());
    }

    fn wants_events(&self) -> bool {
        false
    }

    fn event(&mut self, _: &EventRecord<'_>) {}

    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}

fn audited_run(input: &Value) -> Ledger {
    if let Some(path) = std::env::var_os("ZONESIM_KEEP_SCENARIO") {
        std::fs::write(path, format!("{input:#}")).unwrap();
    }
    audited(&resolve(input))
}

fn audited(scenario: &Scenario) -> Ledger {
    let mut ledger = Ledger::default();
    let mut engine = Engine::new(scenario, &mut ledger).unwrap();
    engine.store_mut().begin_audit();
    engine.run_until(Time::NEVER, &mut ledger).unwrap();
    let submitted = engine.store().pods_submitted();
    engine.finish(&mut ledger).unwrap();
    assert_eq!(ledger.phases.values().sum::<u64>(), submitted, "every pod has one record");
    assert_eq!(ledger.nodes.0, ledger.nodes.1, "every node has one record");
    ledger
}

/// As unlike the usual choices as can be.
struct Contrary;

impl Scorer for Contrary {
    fn score(&self, _: &PendingPod, nodes: &FeasibleNodes) -> Result<Vec<f64>, ScorerError> {
        Ok(nodes.pod_requests("pods").iter().map(|pods| pods.len() as f64).collect())
    }

    fn pick_device(&self, _: &PendingPod, node: &FeasibleNodes, resource: &str) -> Result<Option<usize>, ScorerError> {
        let free = &node.devices(resource).unwrap()[0];
        Ok((0..free.len()).max_by_key(|&device| free[device]))
    }
}

fn spread_on_elastic(seed: u64, replicas: usize, max_skew: usize, elastic: &Value) -> Value {
    let constraint = json!({
        "maxSkew": max_skew, "topologyKey": ZONE_LABEL, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}},
    });
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "c", "image": "app"}], "topologySpreadConstraints": [constraint]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": pod});
    json!({
        "apiVersion": "zonesim/v1", "kind": "Scenario", "seed": seed, "scheduler": {"spread": "strict"}, "elastic": elastic,
        "manifests": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}],
    })
}

/// Many equal pods preempt at once, under a spread constraint that may count their victims too.
fn crowd_of_preemptors(seed: u64) -> Value {
    let mut generator = Generator::new(seed);
    let deployment = |name: &str, replicas: usize, cpu: u32, mut pod: Value| {
        pod["containers"] = json!([{"name": "c", "image": "app", "resources": {"requests": {"cpu": cpu}}}]);
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    };
    let counted = generator.pick(&[&["urgent"][..], &["urgent", "low"]]);
    let constraint = json!({
        "maxSkew": generator.between(1, 3), "topologyKey": generator.pick(&[ZONE_LABEL, HOSTNAME_LABEL]),
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": counted}]},
    });
    let pod = json!({"priorityClassName": "system-cluster-critical", "topologySpreadConstraints": [constraint]});
    let urgent = deployment("urgent", generator.between(8, 24), generator.pick(&[1, 2]), pod);
    let shrink = json!({"workload": "deployment/low", "replicas": generator.between(0, 36)});
    json!({
        "apiVersion": "zonesim/v1", "kind": "Scenario", "seed": seed,
        "kubelet": {"shutdownTime": {"uniform": {"min": "1s", "max": "20s"}}},
        "nodeGroups": [{"name": "g", "zones": ["a", "b", "c"], "nodesPerZone": 2, "allocatable": {"cpu": 6, "memory": "8Gi"}}],
        "manifests": [deployment("low", 36, 1, json!({}))],
        "events": [{"at": "10s", "apply": [urgent]}, {"at": "15s", "scale": shrink}],
    })
}

/// Scenarios in which the search once found a bug: a preemption that hung on when it was tried, and one behind the gate.
/// They are files, since a seed makes another scenario whenever the generator changes.
#[test]
fn past_failures_stay_mended() {
    for text in [
        include_str!("past_failures/preemption_timing.json"),
        include_str!("past_failures/preemption_behind_gate.json"),
    ] {
        assert!(audited_run(&serde_json::from_str(text).unwrap()).phases.contains_key("Deleted"));
    }
}

fn cases(usual: u32) -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { ProptestConfig::default().cases } else { usual };
    // A seed has no simpler neighbour to shrink to.
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn any_mix_of_events_agrees_with_the_naive_scheduler(seed in 0..1u64 << 32, nodes in 0..8usize) {
        audited_run(&Generator::new(seed).scenario(nodes, 25));
    }

    #[test]
    fn no_pod_of_a_crowd_of_preemptors_is_passed_over(seed in 0..1u64 << 32) {
        prop_assert!(audited_run(&crowd_of_preemptors(seed)).phases.contains_key("Deleted"));
    }

    #[test]
    fn a_scorer_breaks_no_rule_and_leaves_no_pod_that_fits(seed in 0..1u64 << 32, nodes in 1..8usize) {
        let hooks = Hooks { scorer: Some(Arc::new(Contrary)), stop: None };
        audited(&Scenario { hooks, ..resolve(&Generator::new(seed).scenario(nodes, 8)) });
    }

    #[test]
    fn a_run_with_no_until_ends(seed in 0..1u64 << 32, nodes in 0..8usize, events in 0..25usize) {
        let scenario = Scenario { until: None, ..resolve(&Generator::new(seed).scenario(nodes, events)) };
        let mut engine = Engine::new(&scenario, &mut Deaf).unwrap();
        prop_assert!(engine.run_until(Time::from_seconds(86_400), &mut Deaf).unwrap().is_some());
    }

    #[test]
    fn strict_keeps_to_max_skew_whatever_fails(seed in 0..1u64 << 32, zones in 2..5usize, max_skew in 1..4usize) {
        let mut generator = Generator::new(seed);
        let names = &["a", "b", "c", "d"][..zones];
        let overrides: Value = names.iter().map(|zone| (*zone, json!({"failureRate": generator.pick(&[0.0, 0.2, 0.7])}))).collect();
        let elastic = json!({
            "zones": names, "creationTime": {"lognormal": {"p50": "20s", "p99": "200s"}}, "overrides": overrides,
            "onFailure": generator.pick(&["retry", "replace"]),
        });
        let replicas = generator.between(1, 30);
        let ledger = audited_run(&spread_on_elastic(seed, replicas, max_skew, &elastic));
        prop_assert!(ledger.worst_skew as usize <= max_skew);
        prop_assert_eq!(ledger.phases["Running"], replicas as u64);
    }

    #[test]
    fn strict_starts_pods_in_waves(replicas in 1..50usize, zones in 2..5usize, max_skew in 1..4usize) {
        let elastic = json!({"zones": &["a", "b", "c", "d"][..zones], "creationTime": "10s"});
        let ledger = audited_run(&spread_on_elastic(0, replicas, max_skew, &elastic));
        prop_assert_eq!(ledger.last_running, Time::from_seconds(10 * replicas.div_ceil(zones * max_skew) as u64));
    }
}

proptest! {
    #![proptest_config(cases(2))]

    /// Large enough for sampling, several words of nodes, and counts by node and by rack.
    #[test]
    fn a_large_cluster_agrees_with_the_naive_scheduler(seed in 0..1u64 << 32, nodes in 60..200usize) {
        audited_run(&Generator::new(seed).scenario(nodes, 12));
    }
}
