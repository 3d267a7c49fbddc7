//! The Scenario, and overrides.

use super::*;
use crate::model::{Action, Delay, Time};

fn scenario(fields: &str) -> String {
    let web = workload("Deployment", "replicas: 2,", CONTAINERS);
    format!("{SCENARIO}manifests: [{NODE}, {web}]\nnodeGroups: [{{name: g, zones: [x, y], nodesPerZone: 2}}]\n{fields}")
}

#[test]
fn overrides_reach_the_scenario_and_workloads() {
    let sets = [
        "seed=18446744073709551615",
        "nodeGroups.g.nodesPerZone={y: 5}",
        "nodeGroups[0].labels[\"a.b/c\"]=on",
        "elastic.overrides.y.creationTime.exponential.mean=3s",
        "deploy/web.spec.replicas=30",
        "default/Deployments/web.spec.template.spec.containers.c.resources.requests.cpu=0.25",
        "deployment/web.spec.template.spec.tolerations.0.operator=Exists",
        "until=",
    ];
    let resolved = resolve_with(&scenario("until: 1h"), &sets).unwrap();
    let (scenario, web) = (&resolved.scenario, workloads(&resolved)[0]);
    assert_eq!((scenario.seed, scenario.until), (u64::MAX, None));
    assert_eq!(scenario.node_groups[0].zones, [("x".into(), 0), ("y".into(), 5)]);
    assert_eq!(scenario.node_groups[0].labels, [("a.b/c", "on")].into_iter().collect());
    assert_eq!(
        scenario.elastic.as_ref().unwrap().zones[1].1.creation_time,
        Delay::Exponential { mean: Time::from_seconds(3) }
    );
    assert_eq!(
        (web.replicas, web.template.requests.amounts.size.millicores, web.template.rules.tolerations.len()),
        (Some(30), 250, 1)
    );
}

#[test]
fn a_wrong_override_is_refused() {
    for (set, words) in [
        ("elastic.failurRate=1", "on the command line: elastic.failurRate: unknown field; did you mean `failureRate`?"),
        ("elastik.failureRate=1", "on the command line: elastik: unknown field; did you mean `elastic`?"),
        ("deployment/web.spec.replcas=1", "did you mean `replicas`?"),
        ("deployment/wbe.spec.replicas=1", "did you mean `deployment/web`?"),
        ("deployment/web.replicas=1", "goes on with `.spec`"),
        ("nodeGroups.big.nodesPerZone=1", "no item is named `big`"),
        ("nodeGroups.2.nodesPerZone=1", "there is no item 2"),
        ("nodeGroups.g.nodesPerZone.x=1", "is a single value"),
        ("a..b=1", "is not a path"),
        ("seed=-1", "on the command line: seed: `-1` is too low"),
    ] {
        assert_refused(resolve_with(&scenario(""), &[set]), words);
    }
}

#[test]
fn the_built_in_cluster_is_used_only_without_capacity_and_can_be_sized() {
    let web = workload("Deployment", "", CONTAINERS);
    let resolved = resolve_with(&web, &["nodeGroups.default.nodesPerZone=4"]).unwrap();
    assert_eq!(resolved.scenario.node_groups[0].zones, ["a", "b", "c"].map(|zone| (zone.into(), 4)));
    assert!(matches!(&resolved.notices[..], [Notice::Note(note)] if note.contains("built-in")));
    for capacity in ["elastic: {}", &format!("events: [{{at: 1m, apply: [{NODE}]}}]")] {
        assert_eq!(resolve(&format!("{SCENARIO}manifests: [{web}]\n{capacity}")).scenario.node_groups, []);
    }
}

#[test]
fn guesses_are_listed_as_assumptions() {
    let assumed = |fields| {
        let mut all = resolve(&format!("{SCENARIO}elastic: {{zones: [a], retryDelay: 1s, billedShare: 1, {fields}}}"))
            .assumptions;
        assert!(all.pop().unwrap().contains("strict gate"));
        assert!(all.pop().unwrap().starts_with("scheduler.seesStock is off"));
        all
    };
    assert_eq!(
        assumed(""),
        ["elastic.creationTime is not set: a lognormal time with a p50 of 20s and a p99 of 60s is assumed."]
    );
    assert_eq!(assumed("overrides: {a: {creationTime: 5s}}"), [""; 0]);
    let spot = pod("containers: [{name: c, image: app}]")
        .replace("metadata: {", "metadata: {annotations: {k8s.aliyun.com/eci-spot-strategy: SpotAsPriceGo}, ");
    let all =
        resolve(&format!("{SCENARIO}elastic: {{}}\nscheduler: {{seesStock: true}}\n---\n{spot}")).assumptions.concat();
    assert!(all.contains("spotReclaimRate is not set") && all.contains("seesStock is on"), "{all}");
}

#[test]
fn events_go_by_time_then_as_written_and_see_what_came_before() {
    let resolved = resolve(&scenario(
        "replicaTraces: [{workload: deployment/web, start: 1m, rows: [{time: 0, replicas: 3}, {time: 30, \
            replicas: 3}, {time: 2m, replicas: 4}]}]
events:
  - {at: 2m, drain: {node: g-y-4}}
  - {at: 1m, scale: {nodeGroup: g, nodesPerZone: {y: 5}}}
  - {at: 1m, delete: {pod: web-0}}
  - {at: 2m, outage: {zone: a, for: 1d}}",
    ));
    let events = &resolved.scenario.events;
    assert_eq!(events[0].action, Action::ScaleGroup { group: 0, nodes: vec![None, Some(5)] });
    assert_eq!(
        events[1..].iter().map(|event| format!("{} {}", event.at, event.action)).collect::<Vec<_>>(),
        [
            "1m delete pod default/web-0",
            "1m scale deployment/web to 3",
            "2m drain node g-y-4",
            "2m outage of zone a",
            "3m scale deployment/web to 4"
        ]
    );
}

#[test]
fn mistakes_in_a_scenario_are_refused() {
    let stream = |fields| format!("arrivals: [{{name: s, template: {{spec: {{{CONTAINERS}}}}}, {fields}}}]");
    let event = |action| format!("events: [{{at: 1m, {action}}}]");
    for (fields, words) in [
        ("untill: 1h".to_owned(), "in.yaml:5: untill: unknown field; did you mean `until`?"),
        ("until: 30".into(), "write 30s"),
        ("seed: 1\nseed: 2".into(), "in.yaml:6: seed: is given twice"),
        ("sampleInterval: 0s".into(), "must be longer than 0s"),
        ("elastic: {failureRate: 5}".into(), "is not a chance"),
        ("elastic: {zones: [a, a]}".into(), "has the same name"),
        ("elastic: {zones: [a], overrides: {b: {stock: 1}}}".into(), "there is no zone `b`"),
        ("kubelet: {startupTime: {lognormal: {p50: 9s, p99: 2s}}}".into(), "p99: must not be below p50, 9s"),
        ("jobs: [{name: nightly, lifetime: 1s}]".into(), "there is no Job"),
        (stream("rate: 5"), "is not a rate"),
        (stream("rate: 1/s, rates: []"), "cannot be given with `rate`"),
        (stream("rates: [{at: 1h, rate: 1/s}], repeatEvery: 1h"), "must be later than the last step"),
        (stream("rate: 1000000/s, lifetime: 1s"), "3600000000 pods are past the limit of 200000000; `limits.pods`"),
        (event("cordon: {node: g-x-2}"), "there is no node `g-x-2`; did you mean `g-x-1`?"),
        (event("cordon: {node: n1, zone: a}"), "cannot be given with `node`"),
        (event("outage: {zone: q}"), "expected one of: a, x, y"),
        (event("delete: {pod: db-0}"), "there is no pod `default/db-0`"),
        (event("restart: {workload: sts/web}"), "did you mean `deployment/web`?"),
        (event("scale: {workload: deployment/web, replicas: 2000000000}"), "`limits.livePods`"),
        (event("scale: {nodeGroup: g, nodesPerZone: 600000}"), "`limits.nodes`"),
        (event("elastic: {failureRate: 1}"), "no `elastic`"),
        (event(&format!("apply: [{}]", NODE.replace("n1", "g-x-7"))), "gives its nodes such names"),
        ("limits: {nodes: 4}".into(), "5 nodes are past the limit of 4"),
    ] {
        assert_refused(resolve_with(&scenario(&fields), &[]), words);
    }
}

#[test]
fn the_manual_and_the_schema_have_every_field() {
    let manual = include_str!("../../../docs/scenario.md");
    let schema: serde_json::Value = serde_json::from_str(&crate::input::schema()).unwrap();
    for object in schema["definitions"].as_object().unwrap().values().chain([&schema]) {
        assert_eq!(object["additionalProperties"], false);
        for (name, field) in object["properties"].as_object().unwrap() {
            assert!(field["description"].is_string(), "{name}");
            assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("{name}:")), "{name}");
        }
    }
}

#[test]
fn objects_are_read_again_only_if_something_that_bears_on_them_changes() {
    let web = |image: &str| workload("Deployment", "", &format!("containers: [{{name: c, image: {image}}}]"));
    let apply = |object: &str| format!("events.0={{at: 1m, apply: [{object}]}}");
    let events = "events: [{at: 1m, cordon: {zone: a}}]";
    let text = documents(&[NODE, &pod(CONTAINERS), &format!("{SCENARIO}manifests: [{}]\n{events}", web("old"))]);
    let class =
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: c}, value: 7, globalDefault: true}";
    let dated = pod(CONTAINERS).replace("name: p,", "name: q, creationTimestamp: '2025-01-01T00:00:00Z',");
    for (set, is_shared) in [
        ("seed=7", true),
        ("events.0.at=2m", true),
        (&apply(&web("old")), true),
        (&apply(&web("new")), true),
        (&apply(&pod(CONTAINERS).replace("name: p,", "generateName: p-,")), true),
        ("kubelet.startupTime=9s", true),
        (&apply(class), false),
        (&apply(&dated), false),
        ("deployment/web.spec.replicas=9", false),
        ("manifests.0.spec.replicas=9", false),
        ("nodePrices=[{hourlyCost: 1}]", true),
        ("elastic.zones=[a]", false),
    ] {
        let inputs = read(&text).unwrap();
        let (plain, varied) = (inputs.resolve(&[]).unwrap(), inputs.resolve(&overrides(&[set])).unwrap());
        assert_eq!(std::sync::Arc::ptr_eq(&plain.scenario.objects, &varied.scenario.objects), is_shared, "{set}");
        let afresh = resolve_with(&text, &[set]).unwrap();
        assert_eq!((varied.scenario, varied.notices), (afresh.scenario, afresh.notices), "{set}");
    }
}
