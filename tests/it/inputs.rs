//! Files, folders and standard input, through the real binary.

use crate::objects::spread_deployment;
use crate::support::{SCENARIO, Sandbox, assert_has, tally};

#[test]
fn a_folder_is_read_with_its_subfolders_but_without_earlier_results() {
    let sandbox = Sandbox::new();
    sandbox.write("app/web.YML", spread_deployment("web", 2));
    sandbox.write("app/chart/db.yaml", spread_deployment("db", 1));
    sandbox.write("app/chart/empty.yaml", "# Source: chart\n");
    sandbox.write("app/chart/values.yaml", "replicaCount: 3\n");
    sandbox.write("app/.old/cache.yaml", spread_deployment("cache", 1));
    sandbox.write("app/README.md", "# Not YAML: {");
    for out in ["app/results", "app"] {
        sandbox.zonesim(&["run", "app", "--out", out, "--set", "deployment/web.spec.replicas=9"]).exits(0);
    }
    let run = sandbox.run(&["app"]);
    assert_eq!(tally(&run.pods, "workload"), [("db", 1), ("web", 2)]);
    assert_has(&run.stderr, &["values.yaml", "built-in cluster"]);
}

#[test]
fn a_file_that_an_event_applies_waits_for_it_even_in_a_given_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("app/web.yaml", spread_deployment("web", 1));
    sandbox.write("app/later/db.yaml", spread_deployment("db", 1));
    sandbox.write("app/s.yaml", format!("{SCENARIO}manifests: [.]\nevents: [{{at: 1m, apply: [later]}}]"));
    for input in ["app", "app/s.yaml"] {
        let pods = sandbox.run(&[input]).pods;
        let submitted = |name| {
            pods.iter().filter(|pod| &pod["workload"] == name).map(|pod| pod.number("submitted_s")).collect::<Vec<_>>()
        };
        assert_eq!(["web", "db"].map(submitted), [vec![Some(0.0)], vec![Some(60.0)]]);
    }
}

#[test]
fn bad_input_names_its_place_and_leaves_earlier_results() {
    let sandbox = Sandbox::with_scenario("manifests:\n  - missing.yaml\n");
    sandbox.write("out/pods.csv", "earlier");
    sandbox.write("other.yaml", SCENARIO);
    sandbox.write("packed.yaml", b"\x1f\x8b\x08");
    sandbox.write("nothing/notes.txt", "");
    let run = |inputs: &[&str]| sandbox.zonesim_with_stdin(&[&["run", "--out", "out"], inputs].concat(), "\n\nkind: [");
    run(&["input.yaml"]).refuses(&["input.yaml:4", "missing.yaml"]);
    run(&["input.yaml", "other.yaml"]).refuses(&["other.yaml:1", "only one Scenario", "input.yaml:1"]);
    run(&["packed.yaml"]).refuses(&["packed.yaml", "gzip"]);
    run(&["nothing"]).refuses(&["nothing", "no .yaml"]);
    run(&["-"]).refuses(&["standard input:3"]);
    assert_eq!(sandbox.files("out").into_values().collect::<Vec<_>>(), [b"earlier"]);
}

#[test]
fn no_message_quotes_a_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  key: ";
    for broken in ["\"hush", "*hush", "[hush", "hush: hush", "!<hush hush", "hush\n hush: hush", "a\n---\nhush"] {
        let done = Sandbox::new().zonesim_with_stdin(&["run", "-"], format!("{secret}{broken}\n")).exits(2);
        assert!(!done.stderr.contains("hush"), "{}", done.stderr);
    }
}

#[test]
fn a_list_larger_than_the_limit_is_read_from_a_file_or_standard_input() {
    let settings = vec![serde_json::json!({"name": "SETTING", "value": "x".repeat(100)}); 100];
    let pod = |index| {
        let spec = serde_json::json!({"containers": [{"name": "c", "image": "app", "env": settings}]});
        serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{index}")}, "spec": spec})
    };
    let list = format!("{:#}", serde_json::json!({"items": Vec::from_iter((0..200).map(pod)), "kind": "List"}));
    assert!(list.len() > 3 << 20);
    let sandbox = Sandbox::new();
    sandbox.write("list.json", &list);
    for name in ["list.json", "-"] {
        let mut command = sandbox.command(&["run", name, "--require", "pods.running==200"]);
        command.stdin(std::fs::File::open(sandbox.path("list.json")).unwrap());
        let done = command.env("ZONESIM_MAX_FILE_MIB", "1").output().unwrap();
        assert_eq!(done.status.code(), Some(0), "{}", String::from_utf8_lossy(&done.stderr));
    }
}

#[test]
fn a_trace_is_read_up_to_its_limits_and_replays_past_them() {
    let sandbox = Sandbox::with_scenario(
        "arrivals: [{name: s, trace: {file: t.csv}, template: {spec: {containers: [{name: c, image: app}]}}}]",
    );
    let rows = (0..20_000).map(|row| format!("{row},1,{}m\n", 1 + row % 3));
    sandbox.write("t.csv", format!("arrival,duration,cpu\n{}", rows.collect::<String>()));
    for (variable, enough) in [("ZONESIM_MAX_TABLE_CELLS", 80_000), ("ZONESIM_MAX_TRACE_SIZES", 3)] {
        for (limit, status) in [(enough - 1, 2), (enough, 0)] {
            let mut command = sandbox.command(&["run", "input.yaml", "--out", "out"]);
            let done = command.env(variable, limit.to_string()).output().unwrap();
            assert_eq!(done.status.code(), Some(status));
            assert_eq!(String::from_utf8_lossy(&done.stderr).contains(variable), status == 2);
        }
    }
    let limits = ["FILE_MIB", "TABLE_CELLS", "TRACE_SIZES"].map(|name| (format!("ZONESIM_MAX_{name}"), "1"));
    assert_eq!(sandbox.command(&["replay", "out"]).envs(limits).output().unwrap().status.code(), Some(0));
}

#[test]
fn other_tables_are_read_up_to_their_limits() {
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: app}]}}}}";
    for (fields, table, refusal) in [
        (
            format!("manifests: [{web}]\nreplicaTraces: [{{workload: deployment/web, file: t.csv}}]"),
            "time,replicas\n1,1\n2,2\n",
            "t.csv:3: past the limit of 1 rows",
        ),
        ("kubelet: {startupTime: {samples: t.csv}}".into(), "seconds\n1\n2\n", "t.csv: past the limit of 1 rows"),
        (
            "manifests: [{nodeTable: {file: t.csv}}]".into(),
            "name,cpu,memory\na,1,1Gi\nb,1,1Gi\n",
            "file: 2 nodes are past the limit of 1",
        ),
    ] {
        let sandbox = Sandbox::with_scenario(&fields);
        sandbox.write("t.csv", table);
        for (limit, status) in [(1, 2), (30, 0)] {
            let mut command = sandbox.command(&["run", "input.yaml", "--set", &format!("limits.nodes={limit}")]);
            let done = command.env("ZONESIM_MAX_SERIES_ROWS", limit.min(2).to_string()).output().unwrap();
            let said = String::from_utf8_lossy(&done.stderr);
            assert_eq!((done.status.code(), said.contains(refusal)), (Some(status), status == 2), "{said}");
        }
    }
}

#[test]
fn the_environment_changes_the_limit_on_a_file() {
    let sandbox = Sandbox::with_scenario(&format!("elastic: {{}}\n# {}\n", "x".repeat(1 << 20)));
    for (mebibytes, status) in [("1", 2), ("2", 0)] {
        let done = sandbox.command(&["run", "input.yaml"]).env("ZONESIM_MAX_FILE_MIB", mebibytes).output().unwrap();
        assert_eq!(done.status.code(), Some(status));
        assert_eq!(String::from_utf8_lossy(&done.stderr).contains("limit of 1 MiB"), status == 2);
    }
}
