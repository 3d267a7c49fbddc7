//! Pausing, forking, trying things out and skipping idle syncs leave a run as it was, down to the last record.

use std::fmt::Write;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::cases;
use super::generate::{Generator, resolve};
use crate::model::{Action, Curve, Error, Event, NodePick, POD_NAME_LABEL, Scenario, Signal, Step, Time};
use crate::scheduler::ids::{NodeId, PodId};
use crate::sim::records::*;
use crate::sim::{Engine, simulate};

/// Every record, a line each: all that the result files are made from.
#[derive(Clone, Default)]
struct Transcript(String);

impl Observer for Transcript {
    fn workload(&mut self, index: WorkloadIndex, info: &WorkloadInfo) {
        writeln!(self.0, "{index} {info:?}").unwrap();
    }

    fn pod(&mut self, pod: &PodRecord<'_>) {
        writeln!(self.0, "{pod:?}").unwrap();
    }

    fn workload_state(&mut self, now: Time, index: WorkloadIndex, state: &WorkloadState<'_>) {
        writeln!(self.0, "{now} {index} {state:?}").unwrap();
    }

    fn capacity(&mut self, now: Time, zones: &[ZoneCapacity], usage: &Usage) {
        writeln!(self.0, "{now} {zones:?} {usage:?}").unwrap();
    }

    fn machine(&mut self, machine: &MachineRecord<'_>) {
        writeln!(self.0, "{machine:?}").unwrap();
    }

    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, event: &EventRecord<'_>) {
        writeln!(self.0, "{event:?}").unwrap();
    }

    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}

#[derive(Clone)]
struct Run {
    engine: Engine,
    transcript: Transcript,
}

impl Run {
    fn paused(scenario: &Scenario, at: Time) -> Run {
        let mut transcript = Transcript::default();
        let mut run = Run { engine: Engine::new(scenario, &mut transcript).unwrap(), transcript };
        run.go_on_to(at);
        run
    }

    /// Without the events after `at`, which are added once it is there.
    fn told_late(scenario: &Scenario, at: Time) -> Run {
        let (known, later) = scenario.events.split_at(scenario.events.partition_point(|event| event.at <= at));
        let mut run = Run::paused(&Scenario { events: Arc::new(known.to_vec()), ..scenario.clone() }, at).clone();
        later.iter().for_each(|event| run.engine.add_event(event.clone()).unwrap());
        run
    }

    fn go_on_to(&mut self, at: Time) {
        self.engine.run_until(at, &mut self.transcript).unwrap();
    }

    fn finish(mut self) -> String {
        let outcome = self.engine.finish(&mut self.transcript).unwrap();
        format!("{}{outcome:?}", self.transcript.0)
    }
}

fn unforked(scenario: &Scenario) -> String {
    let mut transcript = Transcript::default();
    let outcome = simulate(scenario, &mut transcript).unwrap();
    format!("{}{outcome:?}", transcript.0)
}

fn assert_same(got: &str, wanted: &str) {
    assert_eq!(got.lines().zip(wanted.lines()).find(|(got, wanted)| got != wanted), None);
    assert_eq!(got.len(), wanted.len());
}

/// Half of them have no `until`.
fn random_scenario(seed: u64, nodes: usize) -> Scenario {
    let scenario = resolve(&Generator::new(seed).scenario(nodes, 25));
    Scenario { until: scenario.until.filter(|_| seed.is_multiple_of(2)), ..scenario }
}

/// On an event's instant, between two, or past the end.
fn moment() -> impl Strategy<Value = Time> {
    prop_oneof![(0..70u64).prop_map(|step| Time::from_seconds(5 * step)), (0..900_000_000u64).prop_map(Time)]
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_fork_at_any_instant_ends_as_the_unforked_run(seed in 0..1u64 << 32, nodes in 0..8usize, at in moment(), again in moment()) {
        let scenario = random_scenario(seed, nodes);
        let (wanted, mut original) = (unforked(&scenario), Run::paused(&scenario, at));
        if !seed.is_multiple_of(3) {
            original.engine.share();
        }
        let mut fork = original.clone();
        fork.go_on_to(at + again);
        assert_same(&fork.clone().finish(), &wanted);

        let mut wrecked = original.clone();
        let action = Action::DeleteNodes(NodePick::Zone("a".into()));
        wrecked.engine.add_event(Event { at, action }).unwrap();
        wrecked.finish();
        assert_same(&original.finish(), &wanted);
    }

    #[test]
    fn the_number_of_threads_changes_no_record(seed in 0..1u64 << 32, nodes in 1..8usize) {
        let scenario = random_scenario(seed, nodes);
        let [one, three] = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        assert_same(&three.install(|| unforked(&scenario)), &one.install(|| unforked(&scenario)));
    }

    #[test]
    fn events_added_to_a_fork_act_as_if_scripted(seed in 0..1u64 << 32, nodes in 0..8usize, at in moment()) {
        let scenario = random_scenario(seed, nodes);
        assert_same(&Run::told_late(&scenario, at).finish(), &unforked(&scenario));
    }

    #[test]
    fn a_what_if_leaves_no_trace(seed in 0..1u64 << 32, nodes in 1..8usize, at in moment()) {
        let (scenario, mut generator) = (random_scenario(seed, nodes), Generator::new(seed));
        let mut run = Run::paused(&scenario, at);
        run.engine.store_mut().writer(&mut run.transcript).client().what_if(|what_if| {
            let pods: Vec<PodId> = what_if.pod_ids().collect();
            let nodes: Vec<NodeId> = what_if.cluster().nodes.existing().map(|(node, _)| node).collect();
            nodes.into_iter().filter(|_| generator.pick(&[false, false, true])).for_each(|node| what_if.hide_node(node));
            what_if.add_node(what_if.pool_node(0, u32::MAX));
            for pod in pods {
                what_if.keep_if(|what_if| {
                    let replacement = what_if.replacement_of(pod);
what_if.lift(pod);
                    what_if.preemption(replacement);
                    let (node, _) = what_if.next_fit(replacement, generator.between(0, 9))?;
                    what_if.place(replacement, node);
                    generator.pick(&[Some(()), None])
                });
            }
        });
        assert_same(&run.finish(), &unforked(&scenario));
    }
}

fn on_one_node(manifests: Value, events: Value) -> Scenario {
    let group = json!({"name": "g", "zones": ["a"], "nodesPerZone": 1, "allocatable": {"cpu": 4, "memory": "8Gi"}});
    resolve(
        &json!({"apiVersion": "zonesim/v1", "kind": "Scenario", "nodeGroups": [group], "manifests": manifests, "events": events}),
    )
}

fn pod(name: &str, cpu: u32, priority: i32) -> Value {
    let container = json!({"name": "c", "image": "app", "resources": {"requests": {"cpu": cpu}}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"priority": priority, "containers": [container]}})
}

#[test]
fn a_pod_that_waited_preempts_a_lesser_one_that_a_fork_added() {
    let events = json!([{"at": "10s", "apply": [pod("lesser", 2, -5)]}, {"at": "20s", "delete": {"pod": "first"}}]);
    let scenario = on_one_node(json!([pod("first", 2, 0), pod("large", 4, 0)]), events);
    let told_late = Run::told_late(&scenario, Time::from_seconds(5)).finish();
    assert!(told_late.contains("deleted_by: Some(Preemption)"), "{told_late}");
    assert_same(&told_late, &unforked(&scenario));
}

#[test]
fn a_budget_that_a_fork_added_selects_a_stateful_pod_by_its_name() {
    let template = json!({"metadata": {"labels": {"app": "db"}}, "spec": pod("db", 1, 0)["spec"]});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": "db"}}, "template": template});
    let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec});
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {POD_NAME_LABEL: "db-1"}}});
    let budget =
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "one"}, "spec": spec});
    let scenario =
        on_one_node(json!([set]), json!([{"at": "10s", "apply": [budget]}, {"at": "20s", "drain": {"zone": "a"}}]));
    let told_late = Run::told_late(&scenario, Time::from_seconds(5)).finish();
    assert!(told_late.contains("1 pod is left. For default/db-1, the disruption budget default/one"), "{told_late}");
    assert_same(&told_late, &unforked(&scenario));
}

#[test]
fn a_settled_run_goes_on_from_its_last_instant_but_not_from_before() {
    let scenario = on_one_node(json!([]), json!([{"at": "10s", "apply": [pod("only", 1, 0)]}]));
    let mut run = Run::paused(&scenario, Time::NEVER);
    let delete = |seconds| Event {
        at: Time::from_seconds(seconds),
        action: Action::DeletePod { namespace: "default".into(), name: "only".into() },
    };
    let refusal = run.engine.add_event(delete(9)).unwrap_err().to_string();
    assert_eq!(refusal, "the event `delete pod default/only` cannot be added at 9s: the run is at 10s");
    run.engine.add_event(delete(10)).unwrap();
    let transcript = run.finish();
    assert!(
        transcript.contains("deleted_by: Some(Event)") && transcript.contains("end: Time(10000000)"),
        "{transcript}"
    );
}

proptest! {
    #![proptest_config(cases(24))]

    /// A signal that no HPA reads, and that always changes, gives every sync and poll an instant. An event that does
    /// nothing has every plugin of the descheduler run in the next pass.
    #[test]
    fn skipping_idle_syncs_and_passes_changes_no_decision(seed in 0..1u64 << 32, nodes in 1..8usize) {
        let (until, mut scenario) = (Time::from_seconds(1_200), resolve(&Generator::new(seed).scenario(nodes, 15)));
        scenario.until = Some(until);
        let events = |scenario: &Scenario| {
            let transcript = unforked(scenario);
            transcript.lines().filter(|line| line.starts_with("EventRecord") && !line.contains("cordon node none")).collect::<Vec<_>>().join("\n")
        };
        let skipping = events(&scenario);
        for load in Arc::make_mut(&mut scenario.loads).values_mut() {
            let clock = Curve::of(&[Step { at: Time::ZERO, value: 1.0, over: until }]);
            Arc::make_mut(load).signals.push((Signal::Custom("clock".into()), clock));
        }
        let script = Arc::make_mut(&mut scenario.events);
        script.extend((1..=20).map(|minute| Event { at: Time::from_seconds(60 * minute) - Time(1), action: Action::Cordon(NodePick::Name("none".into())) }));
        script.sort_by_key(|event| event.at);
        assert_same(&skipping, &events(&scenario));
    }
}
