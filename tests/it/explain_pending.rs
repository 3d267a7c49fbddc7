//! `zonesim explain` with no subject: all the Pending pods.

use serde_json::{Value, json};

use crate::json_objects::{found, node, on, pod, text, with};
use crate::mending::each;
use crate::objects::{ZONE, apart, nodes, scenario, spread, web, workload};
use crate::support::{Sandbox, assert_has, run};

fn of_scenario(input: &str, flags: &[&str]) -> String {
    Sandbox::new().zonesim_with_stdin(&[&["explain", "-"], flags].concat(), input).exits(0).stdout
}

#[test]
fn it_says_so_when_nothing_is_pending() {
    let objects = [node("a1", "4"), on("a1", "old", "1", json!({}))];
    assert_eq!(text(&objects, &[]), "No pod is Pending.\n");
    assert_eq!(found(&objects, &[]), json!({"pending": 0, "groups": [], "refused": []}));
    let unmade = of_scenario(&scenario(&nodes("a: 1", 1), &[web(2, "")]), &[]);
    assert_has(&unmade, &["No pod is Pending.", "pods of Deployment default/web have not been made. `--at 0s`"]);
}

#[test]
fn like_pods_are_grouped_and_each_fix_says_how_many_it_helps() {
    let big = |name: &str| with(pod(name, "3", json!({})), json!({"metadata": {"labels": {"own": name}}}));
    let objects = [
        node("a1", "8"),
        on("a1", "old", "6", json!({})),
        pod("picky", "1", json!({"nodeSelector": {"disk": "ssd"}})),
        big("big-0"),
        big("big-1"),
        big("big-2"),
        pod("small", "1", json!({})),
        pod("lost", "1", json!({"nodeName": "gone"})),
    ];
    let found = found(&objects, &[]);
    let told = |group: &Value| {
        let fixes = each(&group["fixes"]).iter().map(|fix| json!([fix["changes"][0]["kind"], fix["room_for"]]));
        json!([group["state"], group["pods"], fixes.collect::<Value>()])
    };
    let wanted = json!([
        ["blocked", ["default/big-0", "default/big-1", "default/big-2"], [["lower-request", 1], ["add-node", 2]]],
        ["blocked", ["default/picky"], [["drop-node-selector", 1]]],
        ["fits", ["default/small"], []],
        ["other", ["default/lost"], []],
    ]);
    assert_eq!((&found["pending"], each(&found["groups"]).iter().map(told).collect::<Value>()), (&json!(6), wanted));
    assert_has(
        &text(&objects, &[]),
        &[
            "6 pods are Pending in a cluster of 1 node: 4 blocked, 1 with room and 1 past the scheduler.",
            "default/big-0 and 2 pods like it, requesting 3 cpu and 0 memory: 0/1 nodes are available: 1 Insufficient cpu.",
            "-> goes to the new node; room for 2 of the 3 pods",
            "default/small: goes to a1 in zone a",
            "default/lost: the node that it names does not exist",
        ],
    );
}

#[test]
fn a_change_to_a_workloads_template_lets_all_its_pods_run() {
    let drained = nodes("a: 1, b: 1", 8) + "events: [{at: 0s, cordon: {zone: b}}]";
    let preferred = apart()
        .replace("required", "preferred")
        .replace("[{", "[{weight: 100, podAffinityTerm: {")
        .replace("}]", "}}]");
    for (before, words, after) in [
        (spread(ZONE, 1, ""), "1. set nodeTaintsPolicy: Honor", spread(ZONE, 1, "nodeTaintsPolicy: Honor")),
        (apart(), "make the anti-affinity to app=web", preferred),
    ] {
        let text = of_scenario(&scenario(&drained, &[web(4, &before)]), &["--at", "1m"]);
        assert_has(
            &text,
            &["3 pods are Pending at 1m", "(Deployment default/web)", words, "g-a-0 in zone a; room for all 3"],
        );
        assert_eq!(run(&scenario(&drained, &[web(4, &after)]), &[]).of("web", "Running").len(), 4);
    }
}

#[test]
fn many_groups_on_many_nodes_stay_short_and_repeatable() {
    let sets: Vec<String> = (0..40)
        .map(|at| workload("Deployment", &format!("w{at}"), "replicas: 50", &format!("nodeSelector: {{pool: p{at}}}")))
        .collect();
    let input = scenario(&nodes("a: 1000, b: 1000", 4), &sets);
    let text = of_scenario(&input, &["--at", "0s"]);
    assert_has(&text, &["2,000 pods are Pending", "And 1,750 more blocked pods in 35 groups", "node-selector (1,750)"]);
    assert!(text.lines().count() < 60, "{text}");
    assert_eq!(text, of_scenario(&input, &["--at", "0s"]));
}
