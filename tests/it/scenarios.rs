//! Runs each built-in example as a user would get it, and asserts what its comment claims.

use std::collections::BTreeSet;

use crate::objects::times;
use crate::support::{Run, Sandbox, assert_has, tally};

/// Each claim is a test, named after its example.
macro_rules! claims {
    ($(fn $name:ident($example:ident) $body:block)*) => {
        const TESTED: &[&str] = &[$(stringify!($name)),*];
        $(#[test] fn $name() {
            let $example = Example::print(&stringify!($name).replace('_', "-"));
            $body
        })*
    };
}

struct Example(Sandbox);

impl Example {
    fn print(name: &str) -> Example {
        let sandbox = Sandbox::new();
        sandbox.write("x.yaml", sandbox.zonesim(&["example", name]).exits(0).stdout);
        Example(sandbox)
    }

    #[track_caller]
    fn run(&self, flags: &[&str]) -> Run {
        self.0.run(&[&["x.yaml", "--deny-warnings"], flags].concat())
    }
}

fn figure(value: &serde_json::Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn every_example_has_a_test() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    let name = |file: std::fs::DirEntry| file.path().file_stem().unwrap().to_string_lossy().replace('-', "_");
    let names: BTreeSet<String> = files.map(Result::unwrap).map(name).collect();
    assert_eq!(names, TESTED.iter().map(ToString::to_string).collect());
}

claims! {
    fn autoscaler(example) {
        let run = example.run(&["--events"]);
        assert_eq!(run.times_of("node-added"), [100; 6]);
        assert_eq!(tally(run.of("agent", ""), "zone"), [("a", 2), ("b", 2), ("c", 2)]);
        assert_eq!(times(run.of("web", ""), "running_s"), [100; 18]);
        assert_eq!(run.times_of("node-removed"), [1215; 6]);
    }

    fn karpenter_or_autoscaler(example) {
        let run = example.run(&[]);
        let [autoscaler, karpenter] = [0, 1].map(|at| &run.summary["groups"][at]);
        assert!(figure(&karpenter["cost"]) < figure(&autoscaler["cost"]));
        assert!(figure(&karpenter["launched"]) > figure(&autoscaler["launched"]));
        let evicted_by = |name| run.pods.iter().filter(|pod| &pod["deleted_by"] == name).count();
        assert!(evicted_by("karpenter") > evicted_by("autoscaler"));
        let calm = example.run(&["--set", "nodepool/karpenter.spec.disruption.consolidationPolicy=WhenEmpty"]);
        assert!(calm.pods.iter().all(|pod| &pod["deleted_by"] != "karpenter"));
    }

    fn consolidation_skew(example) {
        assert_eq!(tally(example.run(&[]).of("web", "Running"), "zone").len(), 1);
        assert_has(&example.0.zonesim(&["check", "x.yaml", "--drill", "zone"]).exits(1).stdout, &["DOWN"]);
        let soft = "deployment/web.spec.template.spec.topologySpreadConstraints=[{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, \
                    whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]";
        assert_eq!(tally(example.run(&["--set", soft]).of("web", "Running"), "zone"), [("a", 2), ("b", 2), ("c", 2)]);
    }

    fn spot_nodes(example) {
        let run = example.run(&[]);
        let in_a = run.machines.iter().filter(|node| &node["zone"] == "a").map(|node| node.cells(&["capacity_type", "removed_by"]));
        assert_eq!(in_a.collect::<Vec<_>>(), ["spot,interruption", "on-demand,consolidation", "spot,"]);
        let alone = example.run(&["--set", "nodepool/default.spec.template.spec.requirements.0.values=[spot]"]);
        assert_eq!(alone.pods.iter().filter(|pod| pod.number("pending_s") > Some(1800.0)).count(), 7);
    }

    fn burst_until_nodes_come(example) {
        let waits = |flags| times(&example.run(flags).pods, "pending_s");
        assert_eq!(waits(&[]).into_iter().filter(|wait| *wait > 0).collect::<Vec<_>>(), [vec![30; 10], vec![190; 14]].concat());
        assert_eq!(waits(&["--set", "resourcepolicy/nodes-first.spec.units=[{resource: ecs}]"]).iter().filter(|wait| **wait == 190).count(), 24);
    }

    fn burst(example) {
        let (lenient, strict) = (example.run(&[]), example.run(&["--spread", "strict"]));
        assert_eq!(times(&lenient.pods, "scheduled_s"), [0; 60]);
        assert!(figure(&lenient.summary["max_skew"]) >= 10.0);
        assert_eq!(strict.summary["max_skew"], 1);
        assert!(figure(&strict.summary["pending_s"]["mean"]) > figure(&lenient.summary["pending_s"]["mean"]));
    }

    fn changing_rates(example) {
        let run = example.run(&[]);
        let waited = run.pods.iter().filter(|pod| pod.number("pending_s") > Some(0.0));
        let hours: BTreeSet<u32> = waited.map(|pod| (pod.number("submitted_s").unwrap() / 3600.0) as u32).collect();
        assert_eq!(Vec::from_iter(hours), [9, 10, 24 + 9, 24 + 10]);
    }

    fn drain(example) {
        let run = example.run(&[]);
        assert_eq!(tally(run.of("web", "Deleted"), "zone"), [("a", 3)]);
        assert_eq!(times(&run.pods, "ended_s"), [120, 150, 180]);
        assert_eq!(run.figures("web")["min_running"], 8);
        let policy = "deployment/web.spec.template.spec.topologySpreadConstraints.0.nodeTaintsPolicy=Ignore";
        assert_has(&example.run(&["--set", policy]).stuck(), &["The drain of zone a can never finish"]);
    }

    fn elastic_one_zone(example) {
        let run = example.run(&[]);
        assert_eq!(tally(run.of("pinned", "Running"), "zone"), [("b", 6)]);
        assert!(matches!(tally(run.of("together", "Running"), "zone")[..], [(_, 6)]));
    }

    fn elastic_spread(example) {
        let (lenient, strict) = (example.run(&[]), example.run(&["--spread", "strict"]));
        assert_eq!(tally(&lenient.pods, "zone"), [("a", 4), ("b", 4), ("c", 4)]);
        assert_eq!(times(&lenient.pods, "running_s"), [30; 12]);
        assert_eq!(times(&strict.pods, "running_s"), [[30; 3], [60; 3], [90; 3], [120; 3]].concat());
    }

    fn full_tier(example) {
        let run = example.run(&[]);
        let places = |name| run.of(name, "").iter().map(|pod| pod["node"].to_string()).collect::<Vec<_>>();
        assert_eq!(places("stops"), ["gold-a-0", "gold-a-0", ""]);
        assert_eq!(places("spills"), ["silver-a-0", "silver-a-0", "plain-a-0", "plain-a-0"]);
    }

    fn gate_steps(example) {
        let lenient = example.run(&["--spread", "lenient", "--until", "10s"]);
        assert_eq!(tally(&lenient.pods, "zone"), [("a", 2), ("b", 2), ("c", 2)]);
        assert_eq!(tally(lenient.of("web", "Running"), "zone"), [("a", 2)]);
        for (until, held, in_c) in [("1s", 3, 1), ("10s", 3, 1), ("20s", 2, 2)] {
            let strict = example.run(&["--until", until]);
            assert_eq!(tally(&strict.pods, "zone"), [("", held), ("a", 1), ("b", 1), ("c", in_c)]);
        }
        assert_eq!(times(&example.run(&["--spread", "anyway"]).pods, "scheduled_s"), [0; 6]);
    }

    fn job_and_daemonset(example) {
        let run = example.run(&[]);
        assert_eq!(times(run.of("import", "Succeeded"), "ended_s"), [60, 60, 60, 60, 120, 120, 120, 120, 180, 180]);
        assert_eq!(times(run.of("agent", ""), "running_s"), [0, 0, 0, 300, 300, 300]);
        assert_eq!(tally(run.of("agent", ""), "node").len(), 6);
    }

    fn label_wakes_pod(example) {
        let run = example.run(&[]);
        assert_eq!(run.pod("indexer").cells(&["node", "phase"]), "general-a-1,Running");
        assert_eq!((times(&run.pods, "running_s"), run.end()), (vec![60], ("settled", 120.0)));
    }

    fn large_day(example) {
        assert_eq!(example.run(&["--until", "1s", "--set", "deployment/web.spec.replicas=0"]).summary["nodes"]["peak"], 5000);
        // The rest at a hundredth of the size, for the debug build's sake.
        let smaller = [
            "nodeGroups.general.nodesPerZone=16",
            "nodeGroups.old.nodesPerZone={a: 1, b: 1}",
            "arrivals.batch.rates=[{at: 0s, rate: 2/100s}, {at: 8h, rate: 12/100s}, {at: 18h, rate: 4/100s}]",
            "deployment/web.spec.replicas=400",
            "events.0.scale.replicas=1000",
            "events.2.scale.replicas=400",
        ];
        let run = example.run(&smaller.iter().flat_map(|set| ["--set", set]).collect::<Vec<_>>());
        assert!(run.of("batch", "").len() > 5000);
        assert_eq!(tally(&run.pods, "deleted_by")[2..], [("rollout", 1000), ("scale-down", 600)]);
        assert!(run.of("web", "Running").iter().all(|pod| pod["node"].starts_with("general")));
        assert_eq!(figure(&run.summary["mean_wait_s"]["no_node"]), 0.0);
    }

    fn node_affinity(example) {
        let run = example.run(&[]);
        let on = |name, group| run.of(name, "Running").iter().filter(|pod| pod["node"].starts_with(group)).count();
        assert_eq!([on("insists", "fast"), on("prefers", "fast"), on("prefers", "slow")], [3, 1, 2]);
        assert_eq!(times(run.of("insists", "Pending"), "submitted_s"), [60]);
    }

    fn one_pod_a_node(example) {
        let run = example.run(&[]);
        assert_eq!(times(&run.pods, "running_s"), [0, 0, 0, 120, 120]);
        assert_eq!(tally(&run.pods, "node").len(), 5);
    }

    fn pod_affinity(example) {
        let run = example.run(&[]);
        let zones = |name| tally(run.of(name, "Running"), "zone").into_iter().map(|(zone, _)| zone).collect::<Vec<_>>();
        assert_eq!((zones("ledger").len(), run.of("teller", "Running").len()), (2, 8));
        assert_eq!(zones("teller"), zones("ledger"));
    }

    fn pod_trace(example) {
        let run = example.run(&[]);
        let life = |name| ["running_s", "ended_s"].map(|column| times([run.pod(name)], column)[0]);
        assert_eq!(["task-0", "task-1", "task-2", "task-3"].map(life), [[0, 300], [30, 630], [300, 420], [120, 180]]);
    }

    fn preemption(example) {
        let run = example.run(&[]);
        let checkout = run.of("checkout", "Running");
        assert_eq!(tally(run.of("filler", "Deleted"), "node"), [(&checkout[0]["node"], 2)]);
        assert_eq!(times(checkout, "running_s"), [80]);
        assert_eq!(run.of("filler", "Pending").len(), 2);
    }

    fn quota_and_throttling(example) {
        let run = example.run(&[]);
        assert_eq!(times(&run.pods, "running_s"), [&[20; 100][..], &[50; 100], &[80; 50]].concat());
        assert_eq!(run.pods.iter().filter(|pod| pod["reason"].contains("QuotaExceeded")).count(), 50);
    }

    fn replica_trace(example) {
        let run = example.run(&[]);
        assert_eq!(times(&run.pods, "submitted_s"), [&[0; 3][..], &[300; 9], &[600; 18]].concat());
        assert_eq!(times(run.pods.iter().filter(|pod| pod["node"].is_empty()), "ended_s"), [1200; 6]);
        assert_eq!(run.of("web", "Running").len(), 6);
    }

    fn resource_policy(example) {
        let run = example.run(&[]);
        assert_eq!(times(run.pods.iter().filter(|pod| pod["node"].starts_with("virtual")), "ended_s"), [2430; 8]);
        assert!((figure(&run.summary["cost"]["nodes"]) - 0.6).abs() < 1e-9);
        assert!((figure(&run.summary["cost"]["elastic"]) - 8.0 * 1815.0 * (0.00001 + 2.0 * 0.000002)).abs() < 1e-9);
    }

    fn autoscaler_first(example) {
        let run = example.run(&[]);
        assert_eq!(times(&run.pods, "scheduled_s"), [0, 0, 0, 0, 100, 100, 100, 100, 300, 300]);
    }

    fn spot(example) {
        let run = example.run(&[]);
        assert_eq!(times(&run.pods, "ended_s"), [7500, 7500, 7680, 7680, 7680, 7680]);
        assert_eq!((run.of("web", "Running").len(), figure(&run.figures("web")["min_available_share"]) * 6.0), (6, 2.0));
    }

    fn ack_dump(example) {
        let [strict, lenient] =
            ["strict", "lenient"].map(|mode| example.run(&["--spread", mode, "--set", "deploy/web.spec.replicas=30"]).summary);
        assert_eq!(strict["max_skew"], 1);
        assert!(figure(&strict["end_s"]) > 3.0 * figure(&lenient["end_s"]));
    }

    fn rollout_skew(example) {
        let runs: Vec<Run> = (0..12).map(|seed| example.run(&["--seed", &seed.to_string()])).collect();
        let skewed = |name| runs.iter().filter(|run| figure(&run.figures(name)["final_skew"]) > 0.0).count();
        assert!(skewed("plain") >= 3);
        assert_eq!(skewed("keyed"), 0);
    }

    fn shop(example) {
        assert_eq!(figure(&example.run(&[]).summary["seconds_down"]), 0.0);
        example.0.zonesim(&["check", "x.yaml", "--out", "check"]).exits(1);
        let checked = example.0.json("check/check.json");
        let gist = |own: &serde_json::Value| format!("{} {} {}", own["workload"], own["severity"], own["fix"].is_object());
        let found: BTreeSet<String> = checked["findings"].as_array().unwrap().iter().map(gist).collect();
        let wanted = [("cart", "blocked"), ("pay", "down"), ("web", "degraded"), ("web", "skewed")];
        assert_eq!(found, wanted.map(|(name, severity)| format!(r#""default/deployment/{name}" "{severity}" true"#)).into());
    }

    fn descheduler(example) {
        let (with, without) = (example.run(&[]), example.run(&["--set", "descheduler.interval=1h"]));
        assert_eq!(tally(with.of("web", "Running"), "zone"), [("a", 5), ("b", 5), ("c", 5)]);
        assert_eq!(tally(without.of("web", "Running"), "zone"), [("b", 7), ("c", 8)]);
    }

    fn gpu_shares(example) {
        let figures = |flags: &[&str]| {
            let run = example.run(flags);
            [&run.figures("training")["pending_s"]["mean"], &run.summary["resources"]["example.com/gpu"]["stranded"]["mean"]].map(figure)
        };
        let ([wait, stranded], [pooled_wait, _]) = (figures(&[]), figures(&["--set", "devices=null"]));
        assert!(stranded > 0.1 && wait > 2.0 * pooled_wait, "{stranded} {wait} {pooled_wait}");
    }

    fn hpa_behind_the_gate(example) {
        let (strict, lenient) = (example.run(&[]), example.run(&["--spread", "lenient"]));
        assert!(figure(&strict.summary["seconds_overloaded"]) > 2.0 * figure(&lenient.summary["seconds_overloaded"]));
        assert_has(&strict.stdout, &["The delay came from the strict gate"]);
    }

    fn traffic_peak(example) {
        let (sudden, slow) = (example.run(&[]), example.run(&["--set", "demand.0.factor.0.over=10m"]));
        assert_has(&sudden.stdout, &["10 to 40", "The delay came from waiting for nodes"]);
        assert!(figure(&sudden.summary["seconds_overloaded"]) > 3.0 * figure(&slow.summary["seconds_overloaded"]));
    }

    fn stuck_rollout(example) {
        assert_has(&example.run(&[]).stuck(), &["rollout of Deployment default/proxy can never finish", "anti-affinity"]);
        let mended = example.run(&["--set", "deployment/proxy.spec.strategy.rollingUpdate.maxUnavailable=1"]);
        assert_eq!(times(mended.of("proxy", "Running"), "running_s"), [60; 3]);
        assert_eq!(mended.stuck(), "");
    }

    fn zonal_volumes(example) {
        let run = example.run(&[]);
        let in_b: Vec<_> = run.pods.iter().filter(|pod| &pod["zone"] == "b").collect();
        assert_eq!(tally(in_b.clone(), "pod").len(), 1);
        assert_eq!((times(in_b.clone(), "submitted_s"), times(in_b, "running_s")), (vec![0, 300], vec![0, 900]));
    }

    fn zone_outage(example) {
        let run = example.run(&[]);
        assert_eq!(run.figures("web")["min_running"], 40);
        assert_eq!(times(&run.pods, "ended_s"), [950; 20]);
        assert_eq!(times(&run.pods, "scheduled_s")[60..], [&[950; 8][..], &[2400; 12]].concat());
        let plan = |more: &[&str]| {
            let vary = ["--vary", "nodeGroups.general.nodesPerZone=1..20", "--require", "pending_s.max<=1m"];
            example.0.zonesim(&[&["plan", "x.yaml", "--seeds", "2", "--out", "plan"], &vary[..], more].concat());
            example.0.json("plan/plan.json")["value"].as_u64()
        };
        assert_eq!(plan(&[]), Some(8));
        let policy = "deployment/web.spec.template.spec.topologySpreadConstraints.0.nodeTaintsPolicy=Ignore";
        assert_eq!(plan(&["--set", policy]), None);
    }
}
