//! Instance types and their prices, stock, interruptions, and groups that adopt Nodes.

use crate::karpenter::CLOUD;
use crate::objects::*;
use crate::support::{Sandbox, tally};

fn cloud(more: &str) -> String {
    CLOUD.replace("cloud: {", &format!("cloud: {{{more}, "))
}

#[test]
fn the_bill_is_by_group_and_capacity_type_and_adds_up() {
    let groups = "nodeGroups: [{name: g, nodesPerZone: 1, instanceType: large}, {name: s, zones: [a], nodesPerZone: 2, instanceType: small, capacityType: spot}]";
    let events = "events: [{at: 30m, scale: {nodeGroup: s, nodesPerZone: 1}}]";
    let summary = play(&format!("{CLOUD}until: 2h\n{groups}\n{events}"), &[]).summary;
    let wanted = serde_json::json!([
        {"group": "g", "capacity_type": "on-demand", "launched": 0, "removed": 0, "nodes_at_end": 3, "node_hours": 6.0, "cost": 18.0},
        {"group": "s", "capacity_type": "spot", "launched": 0, "removed": 1, "nodes_at_end": 1, "node_hours": 2.5, "cost": 1.25},
    ]);
    assert_eq!((&summary["groups"], &summary["cost"]["total"]), (&wanted, &19.25.into()));
}

#[test]
fn types_are_read_from_a_file_and_kept_in_the_results() {
    let sandbox = Sandbox::with_scenario(
        "until: 1h\ncloud: {instanceTypes: types.csv}\nnodeGroups: [{name: g, zones: [a], instanceType: m5.large}]",
    );
    sandbox.write("types.csv", "Name;CPU;Memory;Pods;Price\r\nm5.large;2;8 GiB;29;0,096\r\n");
    let run = sandbox.run(&["input.yaml"]);
    assert_eq!(
        run.machines[0].cells(&["allocatable_millicores", "allocatable_bytes", "hourly_cost"]),
        format!("1930,{},0.096", 6903u64 << 20)
    );
    sandbox.zonesim(&["run", "input.yaml", "--out", "kept"]).exits(0);
    sandbox.write("types.csv", "name,cpu,memory,price\nm5.large,2,8Gi,cheap\n");
    sandbox.zonesim(&["replay", "kept"]).exits(0);
    sandbox.zonesim(&["run", "input.yaml"]).refuses(&["types.csv", "cheap"]);
}

#[test]
fn what_the_cloud_does_not_have_is_refused() {
    for (fields, words) in [
        ("nodeGroups: [{name: g, instanceType: lage}]", "did you mean `large`"),
        ("nodeGroups: [{name: g, instanceType: large, allocatable: {cpu: 1}}]", "allocatable"),
        ("nodeGroups: [{name: g, adopt: {team: red}}]", "matches no Node"),
        ("events: [{at: 1s, soldOut: {zone: d}}]", "zone"),
        ("clusterAutoscaler: {expander: least-wast}", "did you mean `least-waste`"),
    ] {
        Sandbox::with_scenario(&format!("{CLOUD}{fields}")).zonesim(&["run", "input.yaml"]).refuses(&[words]);
    }
}

#[test]
fn stock_is_shared_by_all_who_order() {
    let scaled = |name| format!("{{name: {name}, zones: [a], instanceType: small, autoscaling: {{}}}}");
    let fields =
        format!("{}nodeGroups: [{}, {}]", cloud("stock: [{instanceType: small, nodes: 3}]"), scaled("g"), scaled("h"));
    let run = play(&fields, &[web(20, "")]);
    assert_eq!((run.machines.len(), run.of("web", "Running").len(), run.end().0), (3, 6, "cut_off"));
}

#[test]
fn an_interrupted_node_goes_after_two_minutes_and_its_group_orders_another() {
    let rest = "nodeGroups: [{name: g, zones: [a], nodesPerZone: 1, instanceType: small}]\nevents: [{at: 100s, interrupt: {zone: a}}";
    for (more, sold_out, evicted, ready) in [
        ("drainOnNotice: false", "", 220, 280),
        ("drainOnNotice: true", "", 100, 280),
        ("drainOnNotice: false", "{at: 100s, soldOut: {zone: a, for: 200s}}", 220, 400),
    ] {
        let run = play(&format!("{}{rest}, {sold_out}]", cloud(more)), &[web(1, "")]);
        assert_eq!((times(&run.pods, "ended_s"), times(&run.machines, "ready_s")), (vec![evicted], vec![0, ready]));
        assert_eq!(&run.machines[0]["removed_by"], "interruption");
    }
}

#[test]
fn spot_nodes_are_interrupted_at_their_rate() {
    let group = |name, bought_as| {
        format!("{{name: {name}, nodesPerZone: {{a: 1000}}, instanceType: small, capacityType: {bought_as}}}")
    };
    let fields = format!(
        "{}until: 62m\nnodeGroups: [{}, {}]",
        cloud("spotInterruptionRate: 0.3"),
        group("s", "spot"),
        group("d", "on-demand")
    );
    let run = play(&fields, &[]);
    let lost = tally(
        run.machines.iter().filter(|node| node["ordered_s"].is_empty() && !node["removed_s"].is_empty()),
        "group",
    );
    assert!(matches!(lost[..], [("s", 255..=345)]), "{lost:?}");
}

#[test]
fn an_adopted_group_changes_its_type_at_once_or_by_an_upgrade() {
    let labels = format!("old, labels: {{team: red, {ZONE}: a, node.kubernetes.io/instance-type: small}}");
    let node = object("Node", &labels, "status: {allocatable: {cpu: 2, memory: 8Gi, pods: 110}}");
    for (group, events, wanted) in [
        ("", "", vec![("small", 1)]),
        ("nodesPerZone: 2", "", vec![("small", 2)]),
        ("instanceType: large", "", vec![("small", 1)]),
        ("instanceType: large, nodesPerZone: 2", "", vec![("large", 2)]),
        ("", "{at: 1m, upgrade: {nodeGroup: g, instanceType: large}}", vec![("large", 1)]),
    ] {
        let fields = format!("{CLOUD}nodeGroups: [{{name: g, adopt: {{team: red}}, {group}}}]\nevents: [{events}]");
        let run = play(&fields, &[node.clone(), web(2, "nodeSelector: {team: red}")]);
        assert_eq!(
            tally(run.machines.iter().filter(|node| node["removed_s"].is_empty()), "instance_type"),
            wanted,
            "{group}"
        );
        assert_eq!(run.of("web", "Running").len(), 2);
    }
}
