//! What elastic instances cost: their sizes, when they are billed, and spot.

use crate::elastic::elastic;
use crate::objects::*;
use crate::support::{Run, Sandbox, assert_has, tally};

const SPOT: &str = "k8s.aliyun.com/eci-spot-strategy: SpotAsPriceGo";
const PRICES: &str = "prices: {vcpuSecond: 1, gibSecond: 0}, billedShare: 0";

/// The vCPUs and GiB of the one instance.
fn size(settings: &str, object: String) -> [f64; 2] {
    let instances = play(&(elastic("a", settings) + "until: 110s"), &[object]).summary["instances"].clone();
    ["vcpu_seconds", "gib_seconds"].map(|key| instances[key].as_f64().unwrap() / instances["seconds"].as_f64().unwrap())
}

fn spot(replicas: u32, more: &str) -> String {
    annotated(&web(replicas, ""), &format!("{SPOT}, {more}"))
}

fn cost(run: &Run) -> f64 {
    run.summary["cost"]["elastic"].as_f64().unwrap()
}

#[test]
fn an_instance_is_the_smallest_pair_that_covers_limits_or_else_requests() {
    for (resources, settings, wanted) in [
        ("", "", [2.0, 4.0]),
        ("requests: {cpu: 300m, memory: 1Gi}", "", [0.5, 1.0]),
        ("requests: {cpu: 100m}", "", [0.25, 0.5]),
        ("requests: {memory: 3Gi}", "", [1.0, 4.0]),
        ("requests: {cpu: 1, memory: 9Gi}", "", [2.0, 16.0]),
        ("requests: {cpu: 33, memory: 1Gi}", "", [52.0, 96.0]),
        ("requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 5, memory: 16Gi}", "", [8.0, 16.0]),
        ("requests: {cpu: 1, memory: 600Gi}", "", [1.0, 600.0]),
        ("requests: {cpu: 1, memory: 7Gi}", "sizes: [3, 4]", [3.0, 12.0]),
        ("requests: {cpu: 1, memory: 7Gi}", "sizes: [1-6Gi, 1.5-7Gi, 2]", [1.5, 7.0]),
    ] {
        assert_eq!(
            size(settings, web(1, "").replace("requests: {cpu: 1, memory: 2Gi}", resources)),
            wanted,
            "{resources}"
        );
    }
}

#[test]
fn annotations_can_give_the_size() {
    for (annotations, wanted) in [
        ("k8s.aliyun.com/eci-use-specs: '3-8Gi,ecs.c6.large'", [4.0, 8.0]),
        ("k8s.aliyun.com/eci-use-specs: ecs.c6.large", [1.0, 2.0]),
        ("k8s.aliyun.com/eci-instance-spec: 6.0-10.0Gi", [6.0, 10.0]),
        (
            "k8s.aliyun.com/eci-instance-spec: ecs.t5, k8s.aliyun.com/eci-instance-cpu: '2.0', k8s.aliyun.com/eci-instance-mem: '4.00'",
            [2.0, 4.0],
        ),
        (SPOT, [2.0, 2.0]),
    ] {
        assert_eq!(size("", annotated(&web(1, ""), annotations)), wanted, "{annotations}");
    }
}

#[test]
fn an_ignored_container_is_not_billed_and_no_other_variable_is_stored() {
    let env = "env: [{name: KEY, value: hunter2}, {name: __ECI_RESOURCE_IGNORE__, value: 'TRUE'}]";
    let sidecar = format!("containers: [{{name: s, image: s, {env}, resources: {{requests: {{cpu: 2}}}}}}, ");
    let pods = web(1, "").replace("containers: [", &sidecar);
    assert_eq!(size("", pods.clone()), [1.0, 2.0]);
    let sandbox = Sandbox::with_objects(&elastic("a", ""), &[pods]);
    sandbox.run(&["input.yaml"]);
    assert!(!sandbox.read("out/resolved-input.json").contains("hunter2"));
    sandbox.zonesim(&["replay", "out"]).exits(0);
}

#[test]
fn the_end_of_a_creation_is_billed_and_so_is_a_shutdown_but_no_failure() {
    let rest = "events: [{at: 1m, scale: {workload: deploy/web, replicas: 0}}]\nuntil: 2m\n";
    for (settings, timings, seconds) in [
        ("", "", 50.0),
        ("billedShare: 0", "", 40.0),
        ("billedShare: 100%", "", 60.0),
        ("", "timings: [{workload: deploy/web, shutdownTime: 7s}]", 57.0),
        ("failureRate: 1", "timings: [{workload: deploy/web, shutdownTime: 7s}]", 0.0),
    ] {
        let run = play(&(elastic("a", settings) + rest + timings), &[web(1, "")]);
        assert_eq!(run.summary["instances"]["seconds"], seconds, "{settings}{timings}");
    }
}

#[test]
fn an_instance_that_starts_too_slowly_is_ended_and_so_is_the_run() {
    let pods = annotated(&web(1, ""), "k8s.aliyun.com/eci-max-pending-minute: '10'");
    let run = play("elastic: {zones: [a], creationTime: 11m}", &[pods]);
    assert_eq!(times(run.of("web", "Failed"), "ended_s")[..2], [600, 1200]);
    assert_has(&run.pods[0]["reason"], &["eci-max-pending-minute"]);
    assert_eq!(run.end().0, "cut_off");
}

#[test]
fn spot_has_its_price_or_else_a_warning() {
    let priced = |more: &str| play(&(elastic("a", &format!("{PRICES}, {more}")) + "until: 120s"), &[spot(1, "")]);
    assert_eq!(cost(&priced("spotPrices: {vcpuSecond: 0.25, gibSecond: 0}")), 50.0);
    assert_eq!(cost(&priced("")), 200.0);
    assert_has(&priced("").stderr, &["eci-spot-strategy", "[spot-price]"]);
}

#[test]
fn with_no_spot_stock_a_pod_waits_unless_it_falls_back() {
    let fields =
        elastic("a", &format!("{PRICES}, spotPrices: {{vcpuSecond: 0, gibSecond: 0}}, spotStock: 2")) + "until: 120s";
    let waiting = play(&fields, &[spot(3, "")]);
    assert_has(&waiting.of("web", "Pending")[0]["reason"], &["out of spot instances"]);
    let falling_back = play(&fields, &[spot(3, "k8s.aliyun.com/eci-spot-fallback: 'true'")]);
    assert_eq!((falling_back.of("web", "Running").len(), cost(&falling_back)), (3, 100.0));
}

#[test]
fn spot_is_reclaimed_after_its_protection_and_a_notice() {
    let fields = elastic("a", "spotReclaimRate: 1") + "until: 70m";
    let run = play(&fields, &[spot(1, "")]);
    assert_eq!(
        [run.times_of("spot-notice"), run.times_of("failed"), run.times_of("running")],
        [vec![3900], vec![4080], vec![20, 4100]]
    );
    assert_has(&run.pods[0]["reason"], &["BidFailed"]);
    assert_eq!(
        play(&fields, &[spot(1, "k8s.aliyun.com/eci-spot-duration: '0'")]).times_of("spot-notice")[..2],
        [300, 600]
    );

    let graceful = spot(2, "k8s.aliyun.com/eci-spot-release-strategy: api-evict");
    let run = play(&fields, &[graceful, budget("b", "maxUnavailable: 1")]);
    assert_eq!([run.times_of("deleted"), run.times_of("failed")], [[3900], [4080]]);
    assert_eq!(tally(run.of("web", "Deleted"), "deleted_by"), [("spot", 1)]);
}

#[test]
fn spot_is_reclaimed_at_its_hourly_rate_and_down_to_its_stock() {
    let unprotected = |replicas| spot(replicas, "k8s.aliyun.com/eci-spot-duration: '0'");
    let run = play(&(elastic("a", "spotReclaimRate: 0.3") + "until: 64m"), &[unprotected(2000)]);
    let first_lost = run.of("web", "Failed").iter().filter(|pod| &pod["submitted_s"] == "0.0").count();
    assert!((530..670).contains(&first_lost), "{first_lost}");

    let fields = elastic("a", "spotReclaimRate: 0") + "until: 20m\nevents: [{at: 7m, elastic: {spotStock: 3}}]";
    assert_eq!(play(&fields, &[unprotected(5)]).times_of("failed"), [780, 780]);
}

#[test]
fn a_run_with_spot_instances_ends() {
    assert_eq!(play(&elastic("a", "spotReclaimRate: 0"), &[spot(3, "")]).end(), ("settled", 20.0));
    let churning = spot(500, "k8s.aliyun.com/eci-spot-duration: '0'");
    assert_eq!(play("elastic: {zones: [a], creationTime: 4m, spotReclaimRate: 0.9}", &[churning]).end().0, "cut_off");
}
