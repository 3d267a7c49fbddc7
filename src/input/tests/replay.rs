//! The resolved input.

use std::io::{BufRead, BufReader};
use std::path::Path;

use super::*;

fn written(text: &str) -> String {
    let mut bytes = Vec::new();
    read(text).unwrap().write_resolved(&[], &[], &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn recorded_cases_and_examples_resolve_and_replay() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = |folder| std::fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path());
    for path in files("tests/recorded/decisions").chain(files("tests/recorded/sequences")) {
        let lines = BufReader::new(flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())).lines();
        for line in lines.step_by(20) {
            let mut case: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
            case["scenario"]["apiVersion"] = "zonesim/v1".into();
            case["scenario"]["kind"] = "Scenario".into();
            resolve(&case.get("objects").unwrap_or(&case["scenario"]).to_string());
        }
    }
    for path in files("scenarios").filter(|path| path.extension().is_some_and(|end| end == "yaml")) {
        resolve_and_replay(&Inputs::read(&[Source::Path(path)]).unwrap(), &[]).unwrap();
    }
}

#[test]
fn only_what_is_read_is_kept() {
    let spec = "containers: [{name: c, image: app, command: [hush], env: [{name: hush, value: hush}], pasword: hush}], \
                volumes: [{name: v, hostPath: {path: /hush}}], resourceClaims: [{name: hush}]";
    let web = workload("Deployment", "", spec).replace("{labels:", "{annotations: {hush: hush}, labels:");
    let text = written(&documents(&[
        &web,
        "{apiVersion: v1, kind: Secret, metadata: {name: hush}, stringData: {hush: hush}}",
        "{apiVersion: a.io/v1, kind: Database, metadata: {name: hush}, spec: {password: hush}}",
        "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, clientConnection: \
            {kubeconfig: /hush}, \
         extenders: [{urlPrefix: hush}], profiles: [{pluginConfig: [{name: Other, args: {token: hush}}]}]}",
    ]));
    assert!(text.contains("Deployment") && !text.contains("hush"), "{text}");
    assert_eq!(written(&text), text);
}

#[test]
fn overrides_do_the_same_to_the_resolved_input() {
    let version = |cpu| {
        workload(
            "Deployment",
            "",
            &format!("containers: [{{name: c, image: app, args: [a], resources: {{limits: {{cpu: {cpu}}}}}}}]"),
        )
    };
    let secret = "{apiVersion: v1, kind: Secret}";
    let text =
        format!("{SCENARIO}manifests: [{secret}, {}]\nevents: [{{at: 1m, apply: [{}]}}]", version(1), version(2));
    for set in [
        "manifests.1.spec.template.spec.containers.c.resources.limits.cpu=2",
        "events.0.apply.0.spec.replicas=3",
        "deployment/web.spec.replicas=9",
        "nodeGroups.default.nodesPerZone=1",
    ] {
        let [original, replayed] = [&text, &written(&text)].map(|text| resolve_with(text, &[set]).unwrap().scenario);
        assert_eq!(original, replayed, "{set}");
    }
}
