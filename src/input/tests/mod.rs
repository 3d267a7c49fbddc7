//! Tests of input as a whole. Every input that resolves is also replayed from its resolved form.

mod documents;
mod objects;
mod replay;
mod scenarios;
mod streams;
mod tables;

use super::fuzzing::resolve_and_replay;
use super::{Inputs, Override, Resolved, Source};
use crate::model::{Error, Notice, Object, Pod, Workload};

const SCENARIO: &str = "apiVersion: zonesim/v1\nkind: Scenario\n";
const NODE: &str = "{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {topology.kubernetes.io/zone: a}}, \
                    status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}}";
const CONTAINERS: &str = "containers: [{name: c, image: app}]";

fn read(text: &str) -> Result<Inputs, Error> {
    Inputs::read(&[Source::Text { name: "in.yaml".into(), text: text.into() }])
}

fn overrides(sets: &[&str]) -> Vec<Override> {
    sets.iter().map(|set| set.parse().unwrap()).collect()
}

fn resolve_with(text: &str, sets: &[&str]) -> Result<Resolved, Error> {
    resolve_and_replay(&read(text)?, &overrides(sets))
}

#[track_caller]
fn resolve(text: &str) -> Resolved {
    resolve_with(text, &[]).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// A Scenario with these files beside it.
fn resolve_beside(fields: &str, files: &[(&str, &[u8])]) -> Result<Resolved, Error> {
    let folder = tempfile::tempdir().unwrap();
    let scenario = format!("{SCENARIO}{fields}");
    for (name, content) in files.iter().chain([&("s.yaml", scenario.as_bytes())]) {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    resolve_and_replay(&Inputs::read(&[Source::Path(folder.path().join("s.yaml"))])?, &[])
}

#[track_caller]
fn assert_refused(result: Result<Resolved, Error>, words: &str) {
    let message = result.map(|resolved| resolved.scenario).expect_err(words).to_string();
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}

fn warnings(resolved: &Resolved) -> Vec<&str> {
    resolved
        .notices
        .iter()
        .filter_map(|notice| if let Notice::Warning(text) = notice { Some(&**text) } else { None })
        .collect()
}

fn documents(all: &[&str]) -> String {
    all.join("\n---\n")
}

fn pod(spec: &str) -> String {
    format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p, labels: {{app: web}}}}, spec: {{{spec}}}}}")
}

/// `fields` of the workload's spec end in a comma.
fn workload(kind: &str, fields: &str, pod_spec: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: web}}, spec: {{{fields} \
         selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: \
         {{{pod_spec}}}}}}}}}"
    )
}

fn pods(resolved: &Resolved) -> Vec<&Pod> {
    resolved.scenario.objects.iter().filter_map(Object::as_pod).collect()
}

fn workloads(resolved: &Resolved) -> Vec<&Workload> {
    resolved.scenario.objects.iter().filter_map(Object::as_workload).map(|workload| &**workload).collect()
}
