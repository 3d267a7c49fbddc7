//! What the fuzz targets call: no input may panic, and whatever is accepted has to replay.

use super::document::{self, Draft, File, Value};
use super::table::{self, Heading, Options, Table};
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

/// Read block by block, the text has to give the values and places that it gives when it is parsed whole.
pub(super) fn assert_streams(text: &str) {
    fn flatten(value: Value, line: u32, all: &mut Vec<String>) {
        let line = value.line_below(line);
        let place =
            value.exists().then(|| if all.len() % 16 == 0 { value.error("").to_string() } else { line.to_string() });
        all.push(format!("{}={:?} {} {} {place:?}", value.key(), value.kind(), value.raw(), value.children().count()));
        value.children().for_each(|child| flatten(child, line, all));
    }
    let streamed = Draft::read("in", text.as_bytes(), usize::MAX).and_then(Draft::parse);
    let [streamed, whole] = [streamed, document::parse("in".into(), text.into())].map(|tree| {
        let mut all = Vec::new();
        tree.ok().map(|tree| flatten(tree.root(), 0, &mut all)).map(|()| all)
    });
    assert_eq!(streamed, whole, "{text}");
}

/// Documents, whose first lines may be overrides in the form `#--set PATH=VALUE`.
pub fn documents(bytes: &[u8]) {
    let Ok(File { text, .. }) = File::read("in.yaml".into(), bytes, 0) else { return };
    assert_streams(&text);
    let overrides: Vec<Override> = text.lines().map_while(|line| line.strip_prefix("#--set ")?.parse().ok()).collect();
    if let Err(error) = read(text).and_then(|inputs| resolve_and_replay(&inputs, &overrides)) {
        assert!(!error.to_string().contains(char::is_control));
    }
}

/// A CSV file, read as each of its kinds.
pub fn tables(bytes: &[u8]) {
    let Ok(file) = File::read("in.csv".into(), bytes, 0) else { return };
    _ = table::samples(&file);
    for first in ["arrival", "1"] {
        let fields = ["arrival", "duration", "cpu", "memory", "replicas", "value"];
        let mut headings =
            fields.map(|field| Heading { field, measures: field, name: field.into(), required: false, unit: None });
        headings[0] = Heading { name: first.into(), required: true, ..headings[0].clone() };
        if let Ok(table) = Table::read(&file, headings.into(), Options::default()) {
            _ = (
                table.moments(0),
                table.durations(1),
                table.amounts(2),
                table.memory(3),
                table.counts(4),
                table.amounts(5),
            );
        }
    }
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
