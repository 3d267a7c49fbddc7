//! `compare`, `sweep`, `merge` and `plan`.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::objects::spread_deployment;
use crate::run::{slow_zone, small_cluster};
use crate::support::{Done, Row, Sandbox, assert_has, tally};

fn burst() -> String {
    format!(
        "seed: 10\nmanifests: [{}]\n\
         elastic: {{zones: [a, b, c], creationTime: {{lognormal: {{p50: 15s, p99: 60s}}}}, failureRate: 0.1}}\n",
        spread_deployment("web", 18)
    )
}

const GRID: &str = "--vary elastic.failureRate=0,0.3 --vary deployment/web.spec.replicas=6,12,18 --seeds 3";

/// No argument has a space in it.
pub fn zonesim(sandbox: &Sandbox, line: &str) -> Done {
    sandbox.zonesim(&line.split_whitespace().collect::<Vec<_>>())
}

/// The row holds the same figures as the summary.
fn assert_agrees(row: &Row, summary: &Value) {
    for column in row.0.keys().filter(|column| !["spread", "end_reason"].contains(&column.as_str())) {
        let figure = summary.pointer(&format!("/{}", column.replace('.', "/"))).unwrap();
        let length = figure.as_array().map(|list| list.len() as f64);
        assert_eq!(row.number(column), figure.as_f64().or(length), "{column} in {row:?}");
    }
}

#[test]
fn compare_runs_a_seeds_modes_to_one_end_and_each_row_replays() {
    // All modes settle; then only `anyway` does; then strict and lenient are left with pods that fit nowhere.
    let dead_zone = burst().replace("0.1}", "0.1, overrides: {c: {stock: 2}}}");
    let uneven = small_cluster(14).replace("nodesPerZone: 1", "nodesPerZone: {a: 3, b: 1, c: 1}")
        + "kubelet: {startupTime: {uniform: {min: 1s, max: 60s}}}";
    for fields in [burst(), dead_zone, uneven] {
        let sandbox = Sandbox::with_scenario(&fields);
        zonesim(&sandbox, "compare input.yaml --seeds 3 --out study").exits(0);
        let rows = sandbox.table("study/runs.csv");
        assert_eq!(tally(&rows, "spread"), [("anyway", 3), ("lenient", 3), ("strict", 3)]);
        for modes in rows.chunks(3) {
            assert!(modes.iter().all(|row| row.cells(&["seed", "end_s"]) == modes[0].cells(&["seed", "end_s"])));
            for row in modes {
                let until = format!("{}s", &row["end_s"]);
                let run =
                    sandbox.run(&["input.yaml", "--seed", &row["seed"], "--spread", &row["spread"], "--until", &until]);
                assert_agrees(row, &run.summary);
            }
        }
    }
}

#[test]
fn compare_says_what_strict_bought_and_what_it_cost() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    let done = zonesim(&sandbox, "compare input.yaml --until 100s --seeds 4 --out study").exits(0);
    assert_has(
        &done.stdout,
        &["Against lenient, strict lowers peak skew (2 → 1)", "time to all running (33 s → 45 s)"],
    );
    assert_has(&done.stdout, &["\"anyway\" and lenient are the same on all 4 seeds"]);
    let strict = &sandbox.json("study/compare.json")["variants"][0];
    assert_eq!(strict["differences"]["max_skew"], json!({"mean": -1.0, "interval": [-1.0, -1.0]}));
    assert_has(
        &zonesim(&sandbox, "compare input.yaml --seeds 1").exits(0).stdout,
        &["On one seed, any difference may be luck"],
    );
}

#[test]
fn compare_varies_anything() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    let done =
        zonesim(&sandbox, "compare input.yaml --vary elastic.creationTime=12s,3s --seeds 2 --out study").exits(0);
    assert_has(&done.stdout, &["elastic.creationTime=3s raises time over", "lowers mean pending time (19 s → 13 s)"]);
    assert_eq!(tally(&sandbox.table("study/runs.csv"), "elastic.creationTime"), [("12s", 2), ("3s", 2)]);
}

#[test]
fn compare_names_a_difference_that_its_table_does_not_hold() {
    let sandbox =
        Sandbox::with_scenario(&format!("nodeGroups: [{{name: g}}]\nmanifests: [{}]", spread_deployment("web", 3)));
    let done = zonesim(&sandbox, "compare input.yaml --seeds 2 --vary nodeGroups.g.nodesPerZone=1,2").exits(0);
    assert_has(&done.stdout, &["nodesPerZone=2 changes nodes.peak (+3)"]);
}

#[test]
fn a_miss_comes_with_a_command_that_replays_it() {
    let sandbox = Sandbox::with_scenario(&burst());
    for study in ["compare input.yaml --seeds 3".into(), format!("sweep input.yaml {GRID}")] {
        let done = zonesim(&sandbox, &format!("{study} --require deployment/web.mean_skew<=0.1 --out study")).exits(1);
        let rows = sandbox.table("study/runs.csv");
        let worst = rows.iter().filter_map(|row| row.number("deployment/web.mean_skew")).fold(0.0, f64::max);
        assert_has(&done.stdout, &["NOT MET", &format!("deployment/web.mean_skew is {worst}")]);
        let command = done.stdout.lines().find_map(|line| line.strip_prefix("  zonesim run ")).unwrap();
        let replayed = zonesim(&sandbox, &format!("run {}", command.replace('\'', ""))).exits(1);
        assert_has(&replayed.stdout, &[&format!("deployment/web.mean_skew is {worst}")]);
    }
}

#[test]
fn shards_merge_into_the_bytes_of_the_whole_sweep() {
    let sandbox = Sandbox::with_scenario(&burst());
    zonesim(&sandbox, &format!("sweep input.yaml {GRID} --out whole --threads 1")).exits(0);
    let rows = sandbox.table("whole/runs.csv");
    assert!(rows.len() == 18 && rows.iter().all(|row| row["pods.running"] == row["deployment/web.spec.replicas"]));
    for index in 0..4 {
        zonesim(&sandbox, &format!("sweep input.yaml {GRID} --shard {index}/4 --out s{index} --threads 3")).exits(0);
    }
    zonesim(&sandbox, "merge s3 s1 s0 s2 --out merged").exits(0);
    assert!(sandbox.files("merged") == sandbox.files("whole"));

    zonesim(&sandbox, &format!("sweep input.yaml {GRID} --shard 2/4 --seed 1 --out other")).exits(0);
    let faults = ["missing: shard 2/4 and 3/4", "repeated: shard 0/4", "foreign: other", "not a shard: nowhere"];
    zonesim(&sandbox, "merge other s0 s1 s0 nowhere --out bad").refuses(&faults);
    let runs = sandbox.read("s1/runs.jsonl");
    sandbox.write("s1/runs.jsonl", &runs[..runs.len() - 9]);
    zonesim(&sandbox, "merge s0 s1 s2 s3 --out bad").refuses(&["damaged", "1/4"]);
    assert!(!sandbox.path("bad").exists());
}

#[test]
fn a_sweep_with_nothing_varied_runs_each_seed_and_merges() {
    let sandbox = Sandbox::with_scenario(&burst());
    let sweep = "sweep input.yaml --seeds 3 --require max_skew<=0";
    assert_has(
        &zonesim(&sandbox, &format!("{sweep} --out whole")).exits(1).stdout,
        &["is met on 0 of 3 seeds", "--seed"],
    );
    assert_eq!(tally(&sandbox.table("whole/runs.csv"), "seed"), [("10", 1), ("11", 1), ("12", 1)]);
    (0..2).for_each(|shard| _ = zonesim(&sandbox, &format!("{sweep} --shard {shard}/2 --out s{shard}")).exits(1));
    zonesim(&sandbox, "merge s0 s1 --out merged").exits(1);
    assert!(sandbox.files("merged") == sandbox.files("whole"));
}

#[test]
fn a_shard_may_have_no_runs() {
    let sandbox = Sandbox::with_scenario(&burst());
    for index in 0..3 {
        zonesim(&sandbox, &format!("sweep input.yaml --vary until=1s --seeds 2 --shard {index}/3 --out s{index}"))
            .exits(0);
    }
    zonesim(&sandbox, "merge s0 s1 s2 --out merged").exits(0);
    assert_eq!((sandbox.table("s2/runs.csv").len(), sandbox.table("merged/runs.csv").len()), (0, 2));
}

#[test]
fn a_killed_sweep_resumes_to_the_same_bytes_and_mixes_with_no_other() {
    let sandbox = Sandbox::with_scenario(&burst());
    let sweep = "sweep input.yaml --vary deployment/web.spec.replicas=100,200 --seeds 150";
    zonesim(&sandbox, &format!("{sweep} --out whole")).exits(0);
    let mut command = sandbox.command(&format!("{sweep} --out out --threads 2").split(' ').collect::<Vec<_>>());
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let journal = || std::fs::read_to_string(sandbox.path("out/.zonesim-journal")).unwrap_or_default();
    while journal().lines().count() < 5 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let finished = journal().matches('\n').count() - 1;
    sandbox.write("out/.zonesim-journal", journal() + "{\"point\":0,\"se");

    zonesim(&sandbox, &format!("{sweep} --out out --set elastic.failureRate=0.2")).refuses(&["other inputs"]);
    let resumed = zonesim(&sandbox, &format!("{sweep} --out out")).exits(0);
    assert_has(&resumed.stderr, &[&format!("resuming: {finished} of 300 runs")]);
    assert!(sandbox.files("out") == sandbox.files("whole"));

    assert_has(&zonesim(&sandbox, &format!("{sweep} --out out")).exits(0).stderr, &["300 of 300"]);
    zonesim(&sandbox, &format!("{sweep} --out out --shard 1/99")).refuses(&["shard 0/1", "--overwrite"]);
    zonesim(&sandbox, &format!("{sweep} --out out --shard 1/99 --overwrite")).exits(0);
    assert_eq!(sandbox.table("out/runs.csv").len(), 4);
}

#[test]
fn a_file_that_a_varied_value_names_is_one_of_the_inputs() {
    let sandbox = Sandbox::with_scenario(&burst());
    let sweep = [
        "sweep",
        "input.yaml",
        "--vary",
        "elastic.creationTime=5s,{samples: times.csv}",
        "--seeds",
        "1",
        "--out",
        "out",
    ];
    sandbox.write("times.csv", "1\n");
    sandbox.zonesim(&sweep).exits(0);
    sandbox.write("times.csv", "2\n");
    sandbox.zonesim(&sweep).refuses(&["other inputs"]);
}

#[test]
fn the_whole_grid_is_checked_before_the_first_run() {
    let sandbox = Sandbox::with_scenario(&burst());
    for (flags, words) in [
        ("--vary elastic.failureRate=0,0.5,7 --seeds 1000000", "elastic.failureRate=7"),
        ("--vary elastic.stock=1..1000 --vary deployment/web.spec.replicas=1..1000", "limit"),
        ("--vary elastic.stock=1..1000 --seeds 1000000", "limit"),
        ("--vary until=1s --vary until=2s", "twice"),
        ("--vary until=1s --shard 3/3", "I/N"),
    ] {
        zonesim(&sandbox, &format!("sweep input.yaml {flags} --out out")).refuses(&[words]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn plan_finds_the_fewest_nodes() {
    let sandbox = Sandbox::with_scenario(&small_cluster(50));
    let plan = |span| {
        let vary = format!("--vary nodeGroups.general.nodesPerZone={span}");
        zonesim(&sandbox, &format!("plan input.yaml {vary} --require pods.pending==0 --seeds 3 --out out"))
    };
    assert_has(&plan("1..40").exits(0).stdout, &["nodesPerZone=5 is the lowest value that meets", "Why not 4"]);
    assert_eq!(sandbox.json("out/plan.json")["value"], 5);
    assert_eq!(sandbox.json("out/plan.json")["values"], json!({"nodeGroups.general.nodesPerZone": 5}));
    let wanted = [("1", 2), ("2", 2), ("3", 2), ("4", 3), ("40", 3), ("5", 3), ("6", 3)];
    assert_eq!(tally(&sandbox.table("out/runs.csv"), "nodeGroups.general.nodesPerZone"), wanted);
    assert_has(&plan("1..4").exits(1).stdout, &["No value from 1 to 4"]);
    assert_eq!(sandbox.json("out/plan.json")["value"], Value::Null);
    assert_eq!(sandbox.json("out/plan.json").get("values"), Some(&Value::Null));
}

#[test]
fn plan_does_not_assume_that_more_is_better() {
    let sandbox = Sandbox::with_scenario(&small_cluster(1));
    let plan =
        "plan input.yaml --vary deployment/web.spec.replicas=4..100 --seeds 2 --require max_skew==0 pods.pending==0";
    assert_has(&zonesim(&sandbox, plan).exits(0).stdout, &["replicas=6 is the lowest", "it fails at 7 and 100"]);
}

#[test]
fn plan_says_when_a_wide_span_is_walked_in_strides() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    let plan = "plan input.yaml --vary until=1000ms..90000ms --seeds 1 --require pods.running==6 --out out";
    assert_has(&zonesim(&sandbox, plan).exits(0).stdout, &["lowest value tried", "went untried"]);
    assert_eq!(sandbox.json("out/plan.json")["value"], "33000ms");
}

#[test]
fn plan_refuses_before_its_first_run_if_no_answer_fits_its_limit() {
    // Any run would end in another error.
    let stream = "{name: s, rate: 9/s, template: {spec: {containers: [{name: c, image: app}]}}}";
    let sandbox = Sandbox::with_scenario(&format!("elastic: {{}}\narrivals: [{stream}]\nlimits: {{events: 50}}"));
    let plan = "plan input.yaml --require stuck==0 --out out --vary elastic.stock";
    let too_many = ["500001 seeds", "at least 1000002 runs", "limit of 1000000", "Lower --seeds"];
    for (rest, words) in [
        ("1..3 --seeds 500001", &too_many[..]),
        ("1..3 --seeds 500001 --minimize cost.total", &too_many),
        ("1..3 --seeds 500000", &["seed 0 with", "limits.events"]),
        ("1..1 --seeds 500001", &["seed 0 with", "limits.events"]),
    ] {
        zonesim(&sandbox, &format!("{plan}={rest}")).refuses(words);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn studies_give_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::with_scenario(&burst());
    for study in ["compare", "plan --vary until=30s..200s --require pods.running>=16"] {
        for threads in [1, 4] {
            zonesim(&sandbox, &format!("{study} input.yaml --seeds 12 --threads {threads} --out {threads}")).exits(0);
        }
        assert!(sandbox.files("1") == sandbox.files("4"), "{study}");
    }
}
