//! Warnings' codes, `-n`, and files that tools and people make.

use std::collections::BTreeSet;
use std::fs;

use walkdir::WalkDir;

use crate::objects::{annotated, nodes, object, scenario, web};
use crate::support::{Sandbox, assert_has, run, tally};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NODE: &str =
    r#"{"metadata": {"name": "n1"}, "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "9"}}}"#;

#[test]
fn the_manual_has_every_code() {
    let (manual, mut codes) = (fs::read_to_string(format!("{ROOT}/docs/warnings.md")).unwrap(), BTreeSet::new());
    for file in
        WalkDir::new(format!("{ROOT}/src")).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let source = fs::read_to_string(file.path()).unwrap_or_default();
        for call in ["warn(", "warn_of_all(", "warn_and_advise(", "warning(", "Unmodelled("] {
            let quoted =
                source.split(call).skip(1).filter_map(|rest| rest.trim_start().strip_prefix('"')?.split_once('"'));
            codes.extend(quoted.map(|(code, _)| format!("`{code}`")));
        }
    }
    assert!(codes.len() > 40);
    codes.retain(|code| !manual.contains(code));
    assert_eq!(codes, BTreeSet::new());
}

#[test]
fn an_allowed_warning_is_not_given_or_denied() {
    let sandbox = Sandbox::new();
    let objects =
        [annotated(&web(1, ""), "gpu-fraction: '0.5'"), object("autoscaling/v2 HorizontalPodAutoscaler", "web", "")];
    sandbox.write("in.yaml", scenario(&nodes("a: 1", 8), &objects));
    let deny = ["run", "in.yaml", "--deny-warnings", "--allow-warning", "hpa"];
    sandbox.zonesim(&deny).refuses(&["[gpu-annotation]"]);
    let done = sandbox.zonesim(&[&deny[..], &["--allow-warning", "gpu-annotation"]].concat()).exits(0);
    assert!(!done.stderr.contains("warning"), "{}", done.stderr);
}

#[test]
fn a_namespace_is_given_to_what_names_none() {
    let fields = nodes("a: 1", 8) + "events: [{at: 1m, scale: {workload: deployment/web, replicas: 2}}]";
    let objects = [web(1, ""), web(1, "").replace("name: web}", "name: web, namespace: other}")];
    assert_eq!(
        tally(&run(&scenario(&fields, &objects), &["-n", "shop"]).pods, "namespace"),
        [("other", 1), ("shop", 2)]
    );
}

#[test]
fn the_logs_in_a_cluster_info_dump_are_passed_over() {
    let logs = "==== START logs for container c of pod default/p ====\n{\"level\": [\n==== END logs for container c of pod default/p ====\n";
    let list =
        |kind: &str, item: &str| format!("{{\"kind\": \"{kind}List\", \"apiVersion\": \"v1\", \"items\": [{item}]}}\n");
    let pod = r#"{"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "app"}]}}"#;
    assert_eq!(
        tally(&run(&[&*list("Node", NODE), logs, &list("Pod", pod), logs].concat(), &[]).pods, "node"),
        [("n1", 1)]
    );
}

#[test]
fn a_bundles_other_files_get_one_warning() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bundle/cluster-resources/nodes.json",
        format!("{{\"kind\": \"NodeList\", \"apiVersion\": \"v1\", \"items\": [{NODE}]}}"),
    );
    sandbox.write("bundle/web.yaml", web(1, ""));
    sandbox.write("bundle/analysis.json", r#"[{"name": "disk", "severity": "warn"}]"#);
    sandbox.write("bundle/errors.json", r#"["pods is forbidden"]"#);
    let run = sandbox.run(&["bundle"]);
    assert_eq!((tally(&run.pods, "node"), run.summary["warnings"].as_array().unwrap().len()), (vec![("n1", 1)], 1));
    assert_has(&run.stderr, &["analysis.json, errors.json [skipped-file]"]);
}

#[test]
fn tables_are_not_misread_in_silence() {
    let sandbox = Sandbox::with_scenario("elastic: {creationTime: {samples: times.csv}}");
    sandbox.write("times.csv", "pod,seconds\na,20\nb,30\nTotal,50\n");
    sandbox.zonesim(&["run", "input.yaml"]).refuses(&["times.csv:4"]);

    let stream =
        "{name: s, template: {spec: {containers: [{name: c, image: app}]}}, trace: {file: pods.csv, dateOrder: mdy}}";
    let sandbox = Sandbox::with_scenario(&format!("arrivals: [{stream}]"));
    sandbox.write("pods.csv", "arrival,gpu\n01.02.2025 00:00,1\n01.03.2025 00:00,1\n");
    let run = sandbox.run(&["input.yaml"]);
    assert_eq!(crate::objects::times(&run.pods, "submitted_s"), [0, 86_400]);
    assert_has(&run.stderr, &["`gpu` in stream s [trace-column]"]);
}
