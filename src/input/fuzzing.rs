//! What the fuzz targets call: no input may panic, and whatever is accepted has to replay.

use super::document::{self, Draft, File, Value};
use super::{Inputs, Override, Resolved, Source, units};
use crate::model::Error;

fn read(text: String) -> Result<Inputs, Error> {
    Inputs::read(&[Source::Text { name: "in.yaml".into(), text }])
}

/// Resolves the input, and asserts that its resolved form gives the same.
pub(super) fn resolve_and_replay(inputs: &Inputs, overrides: &[Override]) -> Result<Resolved, Error> {
    let resolved = inputs.resolve(overrides)?;
    let mut written = Vec::new();
    inputs.write_resolved(overrides, &[], &mut written).expect("the resolved input is written");
    let written = String::from_utf8(written).expect("it is UTF-8");
    serde_json::from_str::<serde::de::IgnoredAny>(&written).expect("it is JSON");
    let replayed = read(written.clone()).and_then(|inputs| inputs.resolve(&[]));
    let replayed = replayed.unwrap_or_else(|error| panic!("{error}\n{written}"));
    assert_eq!(replayed.scenario, resolved.scenario, "{written}");
    assert_eq!((&replayed.notices, &replayed.assumptions), (&resolved.notices, &resolved.assumptions), "{written}");
    Ok(resolved)
}

/// Read block by block, the text has to give the values and places that it gives when it is parsed whole. If it
/// `may_hide_lists` in its strings, with too little indentation to tell, it may also be refused.
pub(super) fn assert_streams(text: &str, may_hide_lists: bool) {
    fn flatten(value: Value, line: u32, all: &mut Vec<String>) {
        let line = value.line_below(line);
        let place = value
            .exists()
            .then(|| if all.len().is_multiple_of(16) { value.error("").to_string() } else { line.to_string() });
        all.push(format!("{}={:?} {} {} {place:?}", value.key(), value.kind(), value.raw(), value.children().count()));
        value.children().for_each(|child| flatten(child, line, all));
    }
    let streamed = Draft::read("in", text.as_bytes(), usize::MAX).and_then(Draft::parse);
    let [streamed, whole] = [streamed, document::parse("in".into(), text.into())].map(|tree| {
        let mut all = Vec::new();
        tree.ok().map(|tree| flatten(tree.root(), 0, &mut all)).map(|()| all)
    });
    let has_hidden_list =
        || whole.iter().flatten().any(|value| ["- ", "{\""].iter().any(|start| value.contains(start)));
    if !(may_hide_lists && streamed.is_none() && has_hidden_list()) {
        assert_eq!(streamed, whole, "{text}");
    }
}

/// Documents, whose first lines may be overrides in the form `#--set PATH=VALUE`.
pub fn documents(bytes: &[u8]) {
    let Ok(File { text, .. }) = File::read("in.yaml".into(), bytes, 0) else { return };
    assert_streams(&text, true);
    let overrides: Vec<Override> = text.lines().map_while(|line| line.strip_prefix("#--set ")?.parse().ok()).collect();
    let try_all = |inputs: Inputs| resolve_and_replay(&inputs, &overrides).and_then(|_| inputs.calibrate(&overrides));
    if let Err(error) = read(text).and_then(try_all) {
        assert!(!error.to_string().contains(char::is_control));
    }
}

/// Every way to name the file `t.csv`, as the fields of a scenario.
const USES_OF_A_TABLE: [&str; 8] = [
    "arrivals: [{name: s, template: POD, trace: {file: t.csv}}]",
    "arrivals: [{name: s, template: POD, trace: {file: t.csv, columns: {arrival: 1, duration: 2}}}]",
    "arrivals: [{name: s, template: POD, trace: {file: t.csv, priorities: {high: 9}, columns: {arrival: arrival, end: end, \
        name: name, priority: priority, resources: {x.io/gpu: [gpus, share]}, nodeSelector: {model: model}}}}]",
    "manifests: [WEB]\nreplicaTraces: [{workload: deployment/web, file: t.csv}]",
    "manifests: [WEB]\ndemand: [{workload: deployment/web, cpu: {file: t.csv}}]",
    "manifests: [{nodeTable: {file: t.csv, columns: {resources: {x.io/gpu: [gpus, share]}, labels: {model: model}}}}]",
    "cloud: {instanceTypes: t.csv}",
    "kubelet: {startupTime: {samples: t.csv}}",
];

/// A CSV file, read as each of its kinds. Gives the count of those that it is fit for.
pub fn tables(bytes: &[u8]) -> usize {
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, template: POD}}";
    let pod = "{metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: app}]}}";
    let read_as = |fields: &str| {
        let fields = fields.replace("WEB", web).replace("POD", pod);
        let inputs = read(format!("apiVersion: zonesim/v1\nkind: Scenario\n{fields}"))?;
        inputs.given.files.provide(File::read("t.csv".into(), bytes, 0)?);
        resolve_and_replay(&inputs, &[])
    };
    USES_OF_A_TABLE.into_iter().filter(|fields| read_as(fields).is_ok()).count()
}

/// A quantity, a rate or a duration.
pub fn scalars(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    _ = (units::rate(&text), super::parse_workload(&text));
    if let Ok(thousandths) = units::quantity(&text) {
        assert_eq!(units::quantity(&format!("{thousandths}m")), Ok(thousandths));
    }
    if let Ok(time) = units::seconds_or_duration(&text) {
        assert_eq!(units::duration(&time.to_string()), Ok(time));
    }
}
