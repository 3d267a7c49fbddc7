//! `plan --minimize`, and the best point of a sweep.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::run::small_cluster;
use crate::studies::zonesim;
use crate::support::{Row, Sandbox, assert_has, tally};

const NODES: &str = "nodeGroups.general.nodesPerZone";
const CPU: &str = "nodeGroups.general.allocatable.cpu";
const PRICE: &str = "nodeGroups.general.hourlyCost";
const MOST: &str = "nodeGroups.general.autoscaling.maxPerZone";
const CHEAPEST: &str = "plan input.yaml --minimize cost.total --require pods.pending==0 --seeds 3 --out out";

/// A zone needs 10 cpus, and a node costs 0.5 for the hour.
fn thirty_pods() -> Sandbox {
    Sandbox::with_scenario(&(small_cluster(30) + "until: 1h\n"))
}

/// Starts with one node a zone, and at least two are kept.
fn autoscaled() -> Sandbox {
    let group = "hourlyCost: 0.5, autoscaling: {minPerZone: 2, maxPerZone: 9}";
    Sandbox::with_scenario(&(small_cluster(48).replace("hourlyCost: 0.5", group) + "until: 1h\n"))
}

fn verdicts(plan: &Value) -> [u64; 6] {
    ["passes", "fails", "unranked", "outdone", "skipped", "invalid"].map(|key| plan["points"][key].as_u64().unwrap())
}

/// The winner, then the runners-up.
fn placed(plan: &Value) -> Vec<(Value, f64)> {
    let entries = [plan].into_iter().chain(plan["runners_up"].as_array().unwrap());
    entries.filter_map(|own| Some((own["values"].clone(), own["figure"]["mean"].as_f64()?))).collect()
}

#[test]
fn the_cheapest_point_is_set_against_today_and_the_best_of_each_other_listed_value() {
    let sandbox = thirty_pods();
    let plan = format!("{CHEAPEST} --vary {CPU}=500m,2,5,4 --vary {NODES}=1..20");
    let done = zonesim(&sandbox, &plan).exits(0);
    let found = sandbox.json("out/plan.json");
    let wanted =
        [(5, 2, 3.0), (4, 3, 4.5), (2, 5, 7.5)].map(|(cpu, nodes, cost)| (json!({CPU: cpu, NODES: nodes}), cost));
    assert_eq!(placed(&found), wanted);
    assert_eq!(verdicts(&found), [3, 27, 0, 0, 50, 0]);
    assert_eq!([&found["today"]["passes"], &found["today"]["figure"]["mean"]], [&json!(false), &json!(1.5)]);
    assert_eq!(tally(&sandbox.table("out/runs.csv"), "requirements_met"), [("0", 54), ("1", 9)]);
    let said = [
        &format!("{CPU}=5, {NODES}=2 has the lowest mean cost.total, 3,"),
        "Its cost.total is 1.5, and the answer's is 1.5 (100%) more",
        "Of 80 points, it ran 30 (3 passed, 27 failed) and skipped 50",
        &format!("No point passes with {CPU}=500m."),
        &format!("Why not {CPU}=5, {NODES}=1"),
    ];
    assert_has(&done.stdout, &said);
    assert_has(&sandbox.read("out/report.html"), &[said[0], said[2], "<svg", "Points run"]);
    let markdown = zonesim(&sandbox, &format!("{plan} --output markdown")).exits(0).stdout;
    assert_has(&markdown, &["| --- | --- | --- | ---: | ---: |", "| 2 | 4 | 3 | 4.5 | 0 |"]);
}

#[test]
fn without_a_passing_point_there_are_no_values() {
    let sandbox = thirty_pods();
    let done = zonesim(&sandbox, &format!("{CHEAPEST} --vary {NODES}=1..2")).exits(1);
    assert_has(&done.stdout, &["No point meets pods.pending==0", &format!("Why not {NODES}=2")]);
    assert_eq!(sandbox.json("out/plan.json").get("values"), Some(&Value::Null));
}

#[test]
fn a_point_without_a_price_does_not_win_and_is_told() {
    let sandbox = thirty_pods();
    let done = zonesim(&sandbox, &format!("{CHEAPEST} --vary {PRICE}=null,9 --vary {NODES}=2..4")).exits(0);
    assert_has(&done.stdout, &["cost.total is null (something has no price) at 2 points"]);
    assert_eq!(placed(&sandbox.json("out/plan.json")), [(json!({PRICE: 9, NODES: 3}), 81.0)]);
    let done = zonesim(&sandbox, &format!("{CHEAPEST} --set {PRICE}= --vary {NODES}=2..4")).exits(1);
    assert_has(&done.stdout, &["No point both has a mean cost.total and meets"]);
}

#[test]
fn a_figure_may_fall_past_the_first_passing_value_and_invalid_points_are_passed_over() {
    let sandbox = autoscaled();
    for figure in ["pending_s.mean", "deployment/*.pending_s.mean"] {
        let plan = format!("plan input.yaml --minimize {figure} --require pods.running>=20 --seeds 2 --out out");
        let done = zonesim(&sandbox, &format!("{plan} --vary {MOST}=1..5")).exits(0);
        assert_has(&done.stdout, &[&format!("The first invalid point is the one with --vary {MOST}=1")]);
        // With 2 or 3 nodes a zone, some pods would wait for ever.
        let found = sandbox.json("out/plan.json");
        assert_eq!((&found["values"], verdicts(&found)), (&json!({MOST: 4}), [2, 0, 2, 0, 0, 1]));
        zonesim(&sandbox, "replay out").exits(0);
    }
}

#[test]
fn a_point_with_no_floor_is_left_once_its_seeds_add_up_to_too_much() {
    let sandbox = autoscaled();
    let plan = CHEAPEST.replace("--seeds 3", "--seeds 6");
    zonesim(&sandbox, &format!("{plan} --vary {PRICE}=1,2,3,4,5,100")).exits(0);
    assert_eq!(verdicts(&sandbox.json("out/plan.json")), [5, 0, 0, 1, 0, 0]);
    assert_eq!(tally(&sandbox.table("out/runs.csv"), PRICE)[..2], [("1", 6), ("100", 2)]);
}

#[test]
fn doubts_about_the_winner_are_told() {
    let sandbox = thirty_pods();
    for (flags, words) in [
        (format!("--vary {NODES}=4..6"), format!("the answer is at an end, {NODES}=4")),
        (format!("--vary {NODES}=1..6 --set until="), "The runs take no time".into()),
        (format!("--vary {NODES}=1..6 --vary until=1m,2m"), "end at different times, from 60 s to 120 s".into()),
    ] {
        assert_has(&zonesim(&sandbox, &format!("{CHEAPEST} {flags}")).exits(0).stdout, &[&words]);
    }
}

#[test]
fn mistakes_are_refused_before_the_first_run() {
    let sandbox = thirty_pods();
    for (flags, words) in [
        (format!("--vary {NODES}=1,2"), "--minimize cost.total"),
        (format!("--vary {NODES}=1..2 --vary {CPU}=1..2"), "--minimize cost.total"),
        (format!("--vary {NODES}=1..2 --minimize cost.totl"), "The nearest is cost.total"),
        (format!("--vary {NODES}=1..2 --minimize cost.total<1"), "a figure alone"),
        (format!("--vary {NODES}=1..2 --minimize deployment/wob.max_skew"), "there is no workload"),
        (format!("--vary {NODES}=2..1 --minimize cost.total"), "LOW is above HIGH"),
        (format!("--vary {NODES}=1..999999999999 --minimize cost.total"), "limit"),
        (format!("--vary {NODES}=1..2 --vary {NODES}=3,4 --minimize cost.total"), "twice"),
        (format!("--vary {NODES}s=1..2 --minimize cost.total"), "unknown field"),
        (format!("--vary {NODES}=1..2 --vary scheduler.spread=strict,lax --minimize cost.total"), "`lax`"),
    ] {
        zonesim(&sandbox, &format!("plan input.yaml --require stuck==0 --out out {flags}")).refuses(&[words]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn it_gives_the_same_bytes_on_any_number_of_threads_and_replays_without_its_files() {
    let sandbox = thirty_pods();
    sandbox.write("times.csv", "1\n20\n90\n");
    let vary = format!("--vary kubelet.startupTime=5s,{{\"samples\":\"times.csv\"}} --vary {NODES}=1..6");
    let plan = format!("plan input.yaml {vary} --minimize pending_s.mean --require pods.pending==0 --seeds 9");
    for threads in [1, 4] {
        zonesim(&sandbox, &format!("{plan} --threads {threads} --out {threads}")).exits(0);
    }
    assert!(sandbox.files("1") == sandbox.files("4"));
    assert_eq!(sandbox.json("1/plan.json")["values"], json!({"kubelet.startupTime": "5s", NODES: 3}));
    ["input.yaml", "times.csv"].iter().for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
    zonesim(&sandbox, "replay 1 --out again").exits(0);
    assert!(sandbox.files("again") == sandbox.files("1"));
}

#[test]
fn a_sweep_names_its_best_passing_point_and_the_rule() {
    let sandbox = thirty_pods();
    let sweep = format!("sweep input.yaml --vary {NODES}=4,3,2 --seeds 2 --out out --overwrite");
    for (flags, nodes, by, words) in [
        ("--require pods.pending==0".into(), json!(3), json!("cost.total"), "with the lowest mean cost.total: 4.5."),
        ("--require pods.pending==0 --minimize cpu_use.peak".into(), json!(4), json!("cpu_use.peak"), "62.5%"),
        ("--minimize nodes.peak".into(), json!(2), json!("nodes.peak"), "lowest mean nodes.peak: 6."),
        (format!("--require pods.pending==0 --set {PRICE}="), json!(4), Value::Null, "The first passing point is"),
        (String::new(), Value::Null, Value::Null, "Means over the seeds"),
    ] {
        assert_has(&zonesim(&sandbox, &format!("{sweep} {flags}")).stdout, &[words]);
        let best = &sandbox.json("out/sweep.json")["best"];
        assert_eq!([&best["values"][NODES], &best["by"]], [&nodes, &by], "{flags}");
    }
}

#[test]
fn shards_that_minimize_merge_into_the_whole_and_mix_with_no_others() {
    let sandbox = thirty_pods();
    let sweep = format!("sweep input.yaml --vary {NODES}=4,3,2 --seeds 2 --minimize nodes.peak");
    for flags in ["--out whole", "--shard 0/2 --out s0", "--shard 1/2 --out s1"] {
        zonesim(&sandbox, &format!("{sweep} {flags}")).exits(0);
    }
    zonesim(&sandbox, "merge s0 s1 --out merged").exits(0);
    assert!(sandbox.files("merged") == sandbox.files("whole"));
    assert_eq!(sandbox.json("s0/sweep.json")["best"], Value::Null);
    zonesim(&sandbox, &format!("{} --out whole", sweep.replace("peak", "mean"))).refuses(&["other inputs"]);
}

/// Fleets that stay, shrink and grow, under a load that differs from seed to seed.
fn random_scenario(rng: &mut ChaCha8Rng) -> String {
    let scaling = ["", "", ", autoscaling: {minPerZone: 0, maxPerZone: 8, scaleDownAfter: 30s}"].choose(rng).unwrap();
    let events = [
        "",
        "{at: 2m, outage: {zone: b}}",
        "{at: 2m, drain: {zone: b}}",
        "{at: 10s, delete: {zone: b}}",
        "{at: 10s, scale: {nodeGroup: general, nodesPerZone: 2}}",
        "{at: 1m, interrupt: {zone: b}}",
        "{at: 1m, upgrade: {nodeGroup: general, maxSurge: 0, maxUnavailable: 2}}",
    ];
    format!(
        "seed: {}\nuntil: 10m\nevents: [{}]\nkubelet: {{startupTime: {{exponential: {{mean: 5s}}}}}}\n\
         nodeGroups: [{{name: general, zones: [a, b], allocatable: {{cpu: 2, memory: 8Gi}}, \
         hourlyCost: 0.3{scaling}}}]\n\
         arrivals: [{{name: s, rate: 1/s, count: {}, lifetime: {{exponential: {{mean: 10s}}}}, \
         template: {{spec: {{containers: [{{name: c, image: i, resources: {{requests: {{cpu: 1}}}}}}]}}}}}}]\n",
        rng.random_range(0..1000),
        events.choose(rng).unwrap(),
        rng.random_range(5..25),
    )
}

#[test]
fn the_winner_and_the_runners_up_are_those_of_a_whole_sweep() {
    const SEEDS: usize = 4;
    let (mut rng, mut spared) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..24 {
        let fields = random_scenario(&mut rng);
        let figures = ["cost.total", "cost.total", "nodes.hours", "nodes.mean", "nodes.peak", "pending_s.mean"];
        let figure = *figures.choose(&mut rng).unwrap();
        let (list, values) = *[(CPU, "3,1,2"), (PRICE, "0.7,0.1,0.2,3,0.35,1.1,9")].choose(&mut rng).unwrap();
        let flags = format!(
            "input.yaml --vary {list}={values} --vary {NODES}=1..6 --minimize {figure} --seeds {SEEDS} --format csv \
             --require pending_s.max<={}",
            rng.random_range(10..60)
        );
        let sandbox = Sandbox::with_scenario(&fields);
        zonesim(&sandbox, &format!("sweep {flags} --out sweep"));
        let rows = sandbox.table("sweep/runs.csv");
        let passing = rows.chunks(SEEDS).filter(|runs| runs.iter().all(|run| &run["requirements_met"] == "1"));
        let mean = |runs: &[Row]| runs.iter().map(|run| run.number(figure).unwrap()).sum::<f64>() / SEEDS as f64;
        let mut wanted: Vec<_> =
            passing.map(|runs| ([list, NODES].map(|path| runs[0].number(path)), mean(runs))).collect();
        wanted.sort_by(|a, b| a.1.total_cmp(&b.1));
        let is_best_of_its_value = |at: usize| wanted[..at].iter().all(|other| other.0[0] != wanted[at].0[0]);
        let wanted: Vec<_> =
            (0..wanted.len()).filter(|&at| is_best_of_its_value(at)).map(|at| wanted[at].0).take(5).collect();

        zonesim(&sandbox, &format!("plan {flags} --out plan")).exits(wanted.is_empty().into());
        let plan = sandbox.json("plan/plan.json");
        let found: Vec<_> = placed(&plan).iter().map(|(own, _)| [list, NODES].map(|path| own[path].as_f64())).collect();
        assert_eq!(found, wanted, "{flags}\n{fields}");
        assert_eq!(plan["values"], sandbox.json("sweep/sweep.json")["best"]["values"], "{flags}\n{fields}");
        spared += verdicts(&plan)[3] + verdicts(&plan)[4];
    }
    assert!(spared > 100, "only {spared} points were left for their figure");
}
