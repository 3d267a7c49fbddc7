//! That no summary, condition or study hides a workload that went down.

use serde_json::json;

use crate::objects::{ZONE, apart, budget, nodes, spread_deployment, web, workload};
use crate::support::{Done, Sandbox, assert_has};

const OUTAGE: &str = "events: [{at: 1m, outage: {zone: a}}]\n";

fn in_zone_a(kind: &str, name: &str) -> String {
    let term =
        format!("{{weight: 100, preference: {{matchExpressions: [{{key: {ZONE}, operator: In, values: [a]}}]}}}}");
    let affinity = format!("affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    workload(kind, name, "replicas: 1", &affinity)
}

/// In the outage, `db` dies, `pay` moves after 350 s, and `web` only loses a pod.
fn shop(fields: &str) -> Sandbox {
    let objects = [
        workload("Deployment", "web", "replicas: 2", &apart()),
        in_zone_a("Deployment", "pay"),
        in_zone_a("StatefulSet", "db"),
        workload("Job", "once", "", ""),
    ];
    Sandbox::with_objects(&format!("until: 1h\n{}{fields}", nodes("a: 1, b: 1", 16)), &objects)
}

/// No argument has a space in it.
fn zonesim(sandbox: &Sandbox, command: &str, flags: &str) -> Done {
    sandbox.zonesim(&[command, "input.yaml"].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>())
}

/// The paragraph under the title.
fn answer(done: Done) -> String {
    done.stdout.split("\n\n").nth(1).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_in_order(text: &str, words: &[&str]) {
    let places: Vec<_> = words.iter().map(|word| text.find(word).expect(word)).collect();
    assert!(places.is_sorted(), "{words:?} in:\n{text}");
}

#[test]
fn a_condition_judges_and_names_the_worst_workload() {
    let sandbox = shop(OUTAGE);
    for (condition, status, words) in [
        ("*/*/*.seconds_down<=1h", 1, "statefulset/db.seconds_down is infinite, as it is down for good"),
        ("*/*.seconds_down==0", 1, "(the worst of 2 that miss)"),
        ("*/deploy/*.seconds_down<=1h", 0, "deployment/pay.seconds_down is 350 (the worst match)"),
        ("*/*/web.min_available_share>=0.6", 1, "deployment/web.min_available_share is 0.5"),
        ("seconds_down<=1h", 1, "seconds_down is infinite, as statefulset/db is down for good"),
        ("down_for_good==0", 1, "down_for_good is 1 (worst in statefulset/db)"),
        ("pending_s.max<=1h", 1, "as some pods of deployment/web would wait for ever"),
        ("pods.running>=99", 1, "pods.running is 3 To run"),
        ("stuck==0", 1, "stuck is 1 (worst in statefulset/db)"),
        ("stuck<=1", 0, "stuck is 1"),
    ] {
        assert_has(&zonesim(&sandbox, "run", &format!("--require {condition}")).exits(status).stdout, &[words]);
    }
    zonesim(&sandbox, "run", "--require */*.seconds_down==0 --out out").exits(1);
    let summary = sandbox.json("out/summary.json");
    assert_eq!(summary["requirements"][0]["workload"], "statefulset/db");
    assert_eq!((summary["stuck"].as_array().unwrap().len(), &summary["down_for_good"]), (1, &json!(1)));
}

#[test]
fn a_pattern_that_stands_for_nothing_is_refused_before_anything_runs() {
    let sandbox = shop(OUTAGE);
    for (condition, words) in [
        ("shop/*/*.seconds_down==0", "no workload matches shop/*/*"),
        ("daemonset/*.max_skew==0", "For every namespace, write */daemonset/*"),
        ("*/job/*.seconds_down==0", "has the figure seconds_down"),
        ("*/*/*.seconds_over_max_skew==0", "has the figure seconds_over_max_skew"),
    ] {
        for command in ["run", "sweep"] {
            zonesim(&sandbox, command, &format!("--require {condition} --out out")).refuses(&[words]);
            assert!(!sandbox.path("out").exists());
        }
    }
}

#[test]
fn a_pattern_does_not_pass_over_a_scale_up_that_never_finishes() {
    let sandbox =
        Sandbox::with_objects(&nodes("a: 1", 4), &[workload("Deployment", "small", "replicas: 1", ""), web(9, "")]);
    for condition in ["*/*.scale_up_s.to_100<=1h", "scale_up_s.to_100<=1h"] {
        let done = zonesim(&sandbox, "run", &format!("--require {condition} --output json")).exits(1);
        assert_has(&done.stdout, &["\"workload\": \"deployment/web\""]);
    }
}

#[test]
fn the_api_takes_the_same_conditions() {
    let results = zonesim::Simulation::from_text(shop(OUTAGE).read("input.yaml")).unwrap().run().unwrap();
    let conditions = ["*/*/*.seconds_down<=1h", "deployment/*.seconds_down<=1h", "stuck==0"];
    assert_eq!(conditions.map(|condition| results.meets(condition).unwrap()), [false, true, false]);
    assert_eq!(results.figure("stuck").unwrap(), Some(1.0));
    assert!(results.meets("shop/*/*.seconds_down==0").is_err() && results.figure("*/*.seconds_down").is_err());
}

#[test]
fn a_run_opens_with_what_happened_and_what_it_did() {
    for (events, flags, words) in [
        (OUTAGE, "", "Zone a was lost at 1m. Two workloads went down, one for good. deployment/web ends with 1 of 2"),
        (OUTAGE, "--until 2m", "Two workloads went down, and both were still down at the end."),
        ("events: [{at: 1m, outage: {zone: a, for: 2m}}]", "", "at 1m, for 2m. Two workloads went down, for up to 2m."),
        (
            "events: [{at: 1m, outage: {zone: b, for: 2m}}]",
            "",
            "No workload went down, but deployment/web fell to 1 of 2",
        ),
        ("kubelet: {startupTime: 9s}\nevents: [{at: 1m, delete: {pod: db-0}}]", "", "statefulset/db went down for 9s."),
        ("kubelet: {startupTime: 9s}", "--until 5s", "Three workloads had no pod serving at any time."),
    ] {
        assert_has(&answer(zonesim(&shop(events), "run", flags).exits(0)), &[words]);
    }
    let unreached = answer(zonesim(&shop(OUTAGE), "run", "--until 30s").exits(0));
    assert!(unreached.starts_with("After 30s"), "{unreached}");
}

#[test]
fn what_went_down_is_named_first_and_drawn() {
    let run = shop(OUTAGE).run(&["input.yaml"]);
    assert_has(&run.stdout, &["statefulset/db 1m for good 0 of 1", "deployment/pay 1m 350 s 1 of 1"]);
    assert_in_order(run.stdout.split("Peak skew").nth(1).unwrap(), &["/db", "/pay", "/web", "/once"]);
    let charts =
        ["Wanted and serving", "<figcaption>statefulset/db<", "<figcaption>deployment/pay<", "Spread over time"];
    assert_in_order(&run.report, &charts);
}

#[test]
fn what_is_stuck_ranks_after_downtime_and_before_skew() {
    let objects = [
        spread_deployment("skewed", 4),
        web(2, &apart()),
        budget("tight", "minAvailable: 2"),
        in_zone_a("Deployment", "pay"),
    ];
    let events = "kubelet: {startupTime: 5s}\nevents: [{at: 1m, drain: {zone: a}}]";
    let run = Sandbox::with_objects(&(nodes("a: 1, b: 1", 16) + events), &objects).run(&["input.yaml"]);
    assert_has(&run.stdout, &["The drain of zone a can never finish."]);
    assert_in_order(run.stdout.split("Peak skew").nth(1).unwrap(), &["/pay", "/web", "/skewed"]);
}

#[test]
fn a_run_says_which_budget_held_a_drain_or_an_upgrade_and_for_how_long() {
    let play = |action: &str| {
        let fields =
            format!("kubelet: {{startupTime: 28s}}\ncloud: {{provisionTime: 1m}}\nevents: [{{at: 1m, {action}}}]");
        let objects =
            [in_zone_a("Deployment", "web").replace("replicas: 1", "replicas: 2"), budget("tight", "minAvailable: 1")];
        Sandbox::with_objects(&(nodes("a: 1, b: 1", 16) + &fields), &objects).run(&["input.yaml"])
    };
    let drain = play("drain: {zone: a}");
    assert_has(
        &drain.stdout,
        &["A drain of zone a began at 1m.", "The budget default/tight held the drain of zone a for 30s."],
    );
    assert_eq!(
        drain.summary["holds"],
        json!([{"subject": "drain of zone a", "budget": "default/tight", "held_s": 30.0}])
    );

    let upgrade = play("upgrade: {nodeGroup: g}");
    let told = "The upgrade of node group g began at 1m, and took 2m30s for 2 nodes. The budget default/tight held it for 30s.";
    [&upgrade.stdout, &upgrade.report].into_iter().for_each(|text| assert_has(text, &[told]));
    let record =
        json!({"subject": "upgrade of node group g", "began_s": 60.0, "ended_s": 210.0, "nodes": 2, "nodes_done": 2});
    assert_eq!(upgrade.summary["upgrades"], json!([record]));
}

#[test]
fn a_quiet_run_says_nothing_of_outages_or_of_the_gate() {
    let fields =
        nodes("a: 1, b: 1", 16).replace("}}]", "}, hourlyCost: 1}]") + "until: 1h\nkubelet: {startupTime: 5s}\n";
    let scale = "events: [{at: 1m, scale: {workload: deployment/web, replicas: 9}}]";
    let sandbox = Sandbox::with_objects(&(fields + scale), &[spread_deployment("web", 2)]);
    let run = sandbox.run(&["input.yaml"]);
    let sweep = zonesim(&sandbox, "sweep", "--seeds 2 --require pods.running==0").exits(1);
    for word in ["strict", "lenient", "gate", "elastic", "went down", "Down,", "Wanted and"] {
        assert!([&run.stdout, &run.report, &sweep.stdout].iter().all(|text| !text.contains(word)), "{word}");
    }
    assert_has(&sandbox.run(&["input.yaml", "--spread", "anyway"]).stdout, &["anyway spread"]);
}

fn rollout() -> Sandbox {
    let fields = "until: 30m\nkubelet: {startupTime: 60s}\nevents: [{at: 5m, restart: {workload: deployment/web}}]\n";
    Sandbox::with_objects(fields, &[spread_deployment("web", 18)])
}

const STRATEGIES: &str = "--vary deployment/web.spec.strategy.type=RollingUpdate,Recreate";

#[test]
fn compare_puts_downtime_before_any_gain() {
    for seeds in [1, 5] {
        let verdict = answer(zonesim(&rollout(), "compare", &format!("{STRATEGIES} --seeds {seeds}")).exits(0));
        assert_in_order(
            &verdict,
            &["Recreate raises downtime in deployment/web (0 s → 60 s)", "In return it lowers peak"],
        );
    }
}

#[test]
fn a_higher_share_serving_is_a_gain() {
    let vary = "--vary deployment/web.spec.strategy.rollingUpdate.maxUnavailable=9,0 --seeds 2";
    let verdict = answer(zonesim(&rollout(), "compare", vary).exits(0));
    assert_has(&verdict, &["maxUnavailable=0 raises the least share of pods serving (50% → 100%)"]);
    assert!(!verdict.contains("and raises"), "{verdict}");
}

#[test]
fn compare_sees_a_workload_behind_the_runs_figures() {
    // `db` is dead in both, so the run's downtime is the same.
    let sandbox = shop(OUTAGE);
    let toleration = "[{operator: Exists, effect: NoExecute, tolerationSeconds: 600}]";
    let vary = format!("deployment/pay.spec.template.spec.tolerations=[],{toleration}");
    let done = sandbox.zonesim(&["compare", "input.yaml", "--seeds", "2", "--vary", &vary]).exits(0);
    assert_has(&done.stdout, &["raises downtime in deployment/pay (350 s → 650 s)", "statefulset/db is down for good"]);

    // With no zone constraint, skew is no figure of the run.
    let sandbox = Sandbox::with_objects(&nodes("a: 1, b: 1", 16), &[web(4, "")]);
    let verdict = answer(zonesim(&sandbox, "compare", "--seeds 2 --vary deployment/web.spec.replicas=4,5").exits(0));
    assert_has(&verdict, &["raises peak skew in deployment/web (0 → 1)"]);
    assert_has(&answer(zonesim(&sandbox, "compare", "--seeds 2 --vary name=a,b").exits(0)), &["are the same on all 2"]);
}

#[test]
fn compare_tells_of_an_outage_that_only_some_seeds_have() {
    // One pod is on the lost node one time in six, and of eight pods some always survive.
    let sandbox = Sandbox::with_objects(&(nodes("a: 1, b: 5", 16) + "until: 1h\n" + OUTAGE), &[web(1, "")]);
    let done = zonesim(&sandbox, "compare", "--seeds 20 --vary deployment/web.spec.replicas=8,1 --out out").exits(0);
    let down = sandbox.table("out/runs.csv").iter().filter(|row| row.number("seconds_down") > Some(0.0)).count();
    assert!((1..8).contains(&down), "{down}");
    assert_has(&answer(done), &[&format!("replicas=1 raises downtime in deployment/web on {down} of 20 seeds")]);
}

#[test]
fn a_sweep_tells_of_downtime_first_even_if_every_point_has_it() {
    let sandbox = rollout();
    let verdict = answer(zonesim(&sandbox, "sweep", &format!("{STRATEGIES} --seeds 3 --out out")).exits(0));
    assert_in_order(
        &verdict,
        &["down in 3 of 6 runs", "deployment/web is down for 60 s", "Downtime goes", "Peak skew goes"],
    );
    assert_eq!(sandbox.json("out/sweep.json")["points"][1]["figures"]["min_available_share"]["mean"], 0.0);
    let verdict = answer(zonesim(&shop(OUTAGE), "sweep", "--vary name=a,b --seeds 1").exits(0));
    assert_in_order(&verdict, &["statefulset/db is down for good", "the same at every point"]);
}

#[test]
fn plan_names_what_fails_and_what_its_conditions_let_pass() {
    let sandbox = shop(OUTAGE);
    let plan = |conditions| {
        zonesim(
            &sandbox,
            "plan",
            &format!("--vary nodeGroups.g.nodesPerZone.b=1..3 --seeds 2 --out out --require {conditions}"),
        )
    };
    let passing = plan("pods.pending==0").exits(0).stdout;
    assert_has(&passing, &["At 1, pods.pending==0 fails on 2 of 2 seeds: pods.pending is 1 (worst in deployment/web)"]);
    assert_has(&passing, &["It passes, but a workload is down", "statefulset/db is down for good"]);

    let verdict = answer(plan("pods.pending==0 seconds_down<=10m").exits(1));
    assert_has(&verdict, &["At 3, seconds_down<=600 fails", "statefulset/db is down for good"]);
    let failed = json!([{"condition": "seconds_down<=600", "misses": 2, "workload": "statefulset/db"}]);
    assert_eq!(sandbox.json("out/plan.json")["tried"][2]["failed"], failed);
}
