//! HPAs and KEDA beyond the recordings: where their load comes from, their figures, and how their runs end.

use serde_json::json;

use crate::objects::*;
use crate::support::{Run, Sandbox, assert_has};

fn roomy(fields: &str, objects: &[String]) -> Run {
    play(&format!("{}{fields}", nodes("a: 2, b: 2", 32)), objects)
}

fn demand(fields: &str) -> String {
    format!("demand: [{{workload: deploy/web, {fields}}}]\n")
}

/// Each as the second and the new count.
fn changes(run: &Run) -> Vec<(u32, u32)> {
    let rescaled = run.events.iter().filter(|row| &row["event"] == "rescaled");
    rescaled
        .map(|row| (row.number("time_s").unwrap() as u32, row["detail"].rsplit(' ').next().unwrap().parse().unwrap()))
        .collect()
}

fn scaled_object(spec: &str) -> String {
    let trigger = "{type: rabbitmq, name: jobs, metadata: {value: '10', activationValue: '2', host: 'amqp://hunter2'}}";
    object(
        "keda.sh/v1alpha1 ScaledObject",
        "web",
        &format!("spec: {{scaleTargetRef: {{name: web}}, triggers: [{trigger}], {spec}}}"),
    )
}

#[test]
fn an_idle_hpa_makes_no_instant_and_a_busy_one_ends_with_its_last_change() {
    let chart = workload("Deployment", "web", "", "");
    for (objects, running, end) in [([web(4, ""), hpa(2, 9, "")], 4, 0.0), ([chart, hpa(18, 80, "")], 18, 15.0)] {
        let run = roomy("", &objects);
        assert_eq!(
            (run.of("web", "Running").len(), run.end(), &run.summary["warnings"]),
            (running, ("settled", end), &json!([]))
        );
    }
    // A century of syncs would be far past this limit.
    let century = roomy("until: 36000d\nlimits: {events: 10000}\n", &[web(4, ""), hpa(2, 9, "")]);
    assert_eq!(changes(&century), []);
}

#[test]
fn the_load_is_steps_ramps_or_a_factor_on_todays() {
    for (fields, wanted) in [
        ("cpu: 4", vec![(15, 8)]),
        ("cpu: [{at: 1m, value: 4}]", vec![(60, 8)]),
        ("cpu: [{at: 0s, value: 2}, {at: 1m, value: 4, over: 1m}]", vec![(75, 5), (90, 6), (105, 7), (120, 8)]),
        ("factor: [{at: 1m, value: 2}, {at: 2m, value: 0.5}]", vec![(60, 8), (405, 2)]),
        ("cpu: 1, factor: 3", vec![(15, 6)]),
        ("cpu: {rows: [{time: 0, value: 2}, {time: 30, value: 3}], start: 1m}", vec![(90, 6)]),
    ] {
        let run = roomy(&demand(fields), &[web(4, ""), hpa(1, 20, "")]);
        assert_eq!((changes(&run), run.end().0), (wanted, "settled"), "{fields}");
    }
}

#[test]
fn a_grafana_export_is_read_and_replayed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "cpu.csv",
        "\"Time\",\"sum(rate(cpu[5m]))\"\n2025-01-31 12:00:00,2\n2025-01-31 12:01:00,\n2025-01-31 12:02:00,3500m\n",
    );
    sandbox.write(
        "input.yaml",
        scenario(&(nodes("a: 1", 32) + &demand("cpu: {file: cpu.csv}")), &[web(4, ""), hpa(1, 20, "")]),
    );
    assert_eq!(changes(&sandbox.run(&["input.yaml", "--events"])), [(120, 7)]);
    sandbox.write("cpu.csv", "Time,web,api\n0,1,2\n");
    sandbox.zonesim(&["replay", "out"]).exits(0);
    sandbox.zonesim(&["run", "input.yaml"]).refuses(&["cpu.csv:1", "columns.value"]);
    sandbox.zonesim(&["run", "input.yaml", "--set", "demand.0.cpu.columns.value=api"]).exits(0);
}

#[test]
fn a_dumped_hpa_goes_on_from_its_status() {
    for (current, wanted) in [
        ("averageUtilization: 52", vec![]),
        ("averageUtilization: 75", vec![(15, 6)]),
        ("averageUtilization: 75, averageValue: 250m", vec![(315, 2)]),
    ] {
        let status = format!(
            "currentReplicas: 4, currentMetrics: [{{type: Resource, resource: {{name: cpu, current: {{{current}}}}}}}]"
        );
        assert_eq!(changes(&roomy("", &[web(4, ""), with_status(&hpa(1, 20, ""), &status)])), wanted, "{current}");
    }
}

#[test]
fn a_scripted_count_is_kept_only_with_no_demand() {
    let (event, objects) =
        ("events: [{at: 1m, scale: {workload: deploy/web, replicas: 12}}]\n", [web(4, ""), hpa(1, 10, "")]);
    let kept = roomy(event, &objects);
    assert_eq!(kept.of("web", "Running").len(), 12);
    assert_has(&kept.stderr, &["past their HPAs' bounds", "[hpa]"]);
    assert_eq!(changes(&roomy(&(demand("factor: 1") + event), &objects)), [(60, 10), (75, 4)]);
}

#[test]
fn the_load_of_lost_pods_falls_on_the_others() {
    let fields = demand("cpu: 3500m") + "events: [{at: 1m, outage: {zone: a}}]\nuntil: 20m";
    let run = roomy(&fields, &[web(4, &spread(ZONE, 1, "nodeTaintsPolicy: Honor"))]);
    let back = times(run.of("web", "Running"), "running_s")[3];
    assert_eq!(run.figures("web")["seconds_overloaded"], f64::from(back - 60));
    assert_has(&run.stdout, &["was overloaded for 350 s", "pods lost, unready or not made 100%"]);
}

#[test]
fn overload_and_its_causes_are_measured_exactly() {
    // The ramp passes 4 cpus at 100 s, and 6 at 200 s.
    let ramp = demand("cpu: [{at: 0s, value: 2}, {at: 0s, value: 8, over: 300s}]") + "until: 400s";
    assert_eq!(roomy(&ramp, &[web(4, "")]).figures("web")["seconds_overloaded"], 300.0);

    let peak = demand("cpu: [{at: 0s, value: 2}, {at: 65s, value: 5}]") + "until: 200s\nkubelet: {startupTime: 30s}";
    let run = roomy(&peak, &[web(4, ""), hpa(1, 8, "")]);
    let figures = run.figures("web");
    // Its first start, then from the step to the sync at 75 s and the new pods' start.
    assert_eq!([&figures["seconds_overloaded"], &figures["seconds_at_max_replicas"]], [30.0 + 40.0, 125.0]);
    // Of the 9.09 pods that it needs, 4 wait 10 s for the HPA and 30 s to start, and 1.09 are never allowed.
    assert_has(&run.stdout, &["above its HPA's target for 135 s", "maxReplicas 48%, start-up 39% and the HPA 13%"]);
    assert_has(&run.report, &["70 s (30 s at its first start)", "Keeping up with the load", "maxReplicas 8"]);
    let steady = roomy(&(demand("cpu: 2") + "kubelet: {startupTime: 30s}"), &[web(4, ""), hpa(1, 8, "")]);
    assert_has(&steady.stdout, &["deployment/web kept up with the load, once started."]);
}

#[test]
fn an_overload_that_never_ends_fails_any_bound() {
    let sandbox = Sandbox::with_objects(&demand("cpu: 9"), &[web(4, ""), hpa(1, 8, "")]);
    let done = sandbox.zonesim(&["run", "input.yaml", "--require", "seconds_overloaded<=1h"]).exits(1);
    assert_has(&done.stdout, &["deployment/web stays overloaded,", "is infinite, as deployment/web stays overloaded"]);
    // These runs end with the step, before any time has passed.
    let step = demand("cpu: [{at: 0s, value: 2}, {at: 1m, value: 3}]");
    assert_has(&roomy(&step, &[web(2, "")]).stdout, &["deployment/web stays overloaded."]);
    assert_has(
        &roomy(&step, &[web(4, ""), hpa(4, 4, "")]).stdout,
        &["never overloaded, and ends above its HPA's target"],
    );
}

#[test]
fn keda_scales_to_zero_after_its_cooldown_and_back_at_a_poll() {
    let queue = demand("metrics: {jobs: [{at: 0s, value: 20}, {at: 100s, value: 2}, {at: 1000s, value: 35}]}");
    for (spec, wanted) in [
        ("cooldownPeriod: 60", vec![(150, 0), (1020, 1), (1035, 4)]),
        ("cooldownPeriod: 600, pollingInterval: 7", vec![(390, 1), (700, 0), (1001, 1), (1005, 4)]),
        ("minReplicaCount: 2, idleReplicaCount: 0", vec![(390, 0), (1020, 2), (1035, 4)]),
        ("minReplicaCount: 1, maxReplicaCount: 3", vec![(390, 1), (1005, 3)]),
    ] {
        assert_eq!(changes(&roomy(&queue, &[web(2, ""), scaled_object(spec)])), wanted, "{spec}");
    }
    let paused = scaled_object("")
        .replace("{name: web}, spec", "{name: web, annotations: {autoscaling.keda.sh/paused-replicas: '5'}}, spec");
    assert_eq!(changes(&roomy(&queue, &[web(2, ""), paused])), [(0, 5)]);
}

#[test]
fn a_dumped_scaled_object_and_its_hpa_are_one() {
    let metric = |field| format!("[{{type: External, external: {{metric: {{name: s0-rabbitmq-jobs}}, {field}}}}}]");
    let fields = format!(
        "spec: {{scaleTargetRef: {{kind: Deployment, name: web}}, maxReplicas: 100, metrics: {}}}, \
         status: {{currentReplicas: 2, currentMetrics: {}}}",
        metric("target: {averageValue: 10}"),
        metric("current: {averageValue: 20}"),
    );
    let sandbox = Sandbox::new();
    let made = object("autoscaling/v2 HorizontalPodAutoscaler", "keda-hpa-web", &fields);
    sandbox.write("input.yaml", scenario("", &[web(2, ""), made, scaled_object("")]));
    assert_eq!(changes(&sandbox.run(&["input.yaml", "--events", "--deny-warnings"])), [(15, 4)]);
    assert!(!sandbox.read("out/resolved-input.json").contains("hunter2"));
}

#[test]
fn what_cannot_scale_is_warned_of_and_replayed() {
    let rival = |least, most| hpa(least, most, "").replace("metadata: {name: web}", "metadata: {name: other}");
    for (objects, words) in [
        (vec![web(2, ""), hpa(5, 3, "")], "scales nothing (spec.maxReplicas:"),
        (vec![web(2, ""), hpa(1, 3, "behavior: 7")], "scales nothing (spec.behavior:"),
        (
            vec![web(2, ""), hpa(1, 3, "").replace("apps/v1, kind: Deployment", "argoproj.io/v1alpha1, kind: Rollout")],
            "`Rollout`",
        ),
        (vec![web(2, ""), hpa(1, 3, "").replace("/v2", "/v2beta1")], "only autoscaling/v1"),
        (vec![workload("StatefulSet", "web", "", ""), hpa(1, 3, "")], "are not in the input"),
        (vec![web(2, "").replace("cpu: 1, ", ""), hpa(1, 3, "")], "has no request"),
        (vec![web(2, ""), hpa(1, 3, ""), rival(1, 9)], "select the same pods"),
        (vec![web(2, ""), hpa(1, 3, ""), rival(5, 9)], "never settle"),
    ] {
        let sandbox = Sandbox::with_objects("", &objects);
        assert_has(&sandbox.run(&["input.yaml"]).stderr, &[words, "[hpa]"]);
        sandbox.zonesim(&["replay", "out"]).exits(0);
    }
    let slip = roomy(&demand("metrics: {job: 5}"), &[web(2, ""), scaled_object("")]);
    assert_has(&slip.stderr, &["did you mean `jobs`?", "so those see no load: deployment/web", "[unread-demand]"]);
}

#[test]
fn demand_that_fits_nothing_is_refused() {
    for (fields, words) in [
        (demand("factor: 2"), "has no HPA, so its load is not known"),
        (demand("cpu: 2").replace("web", "wbe"), "did you mean"),
        (demand(""), "needs `cpu`, `memory`, `metrics` or `factor`"),
        (demand("cpu: [{at: 1m, value: -2}]"), "must not be negative"),
        ("events: [{at: 1m, surge: {workload: deploy/web}}]".into(), "has no HorizontalPodAutoscaler"),
    ] {
        Sandbox::new().zonesim_with_stdin(&["run", "-"], scenario(&fields, &[web(2, "")])).refuses(&[words]);
    }
}
