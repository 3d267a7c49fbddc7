//! Writes the input out again as one JSON List, with only what the simulation reads.

use std::io::{self, Write};
use std::ptr;

use rustc_hash::FxHashMap;

use super::assembly::{Assembly, Given};
use super::document::{Kind, Value};
use super::kube::{TemplateText, UNREAD_ANNOTATION};
use super::manifest::{Manifest, NOTICE_KIND, VARIANT_KIND, is_list};
use super::overrides::{Override, Target};
use super::scenario::traces;
use super::schema::field_type::{FieldType, Struct};
use super::schema::kinds::{OUR_API_VERSION, Role};
use super::schema::scenario::{POD_TRACE, RANDOM_DURATION};
use super::schema::scheduler_config::{PLUGIN_CONFIG, type_of_args};
use super::variants::{CSV_FIELDS, Part, is_trace, names_a_file};
use super::words::error;
use crate::model::{Error, Notice};

const FLUSH_AT: usize = 1 << 16;
const LIST_OPENING: &str = r#"{"apiVersion":"v1","kind":"List","items":["#;
/// Where a workload keeps the number that stands for its template's unread fields.
const TO_ANNOTATIONS: [&str; 4] = ["spec", "template", "metadata", "annotations"];

/// Each of `varied` may come on top of `overrides` when the input is read again.
pub fn write(given: &Given, overrides: &[Override], varied: &[Override], out: &mut dyn io::Write) -> Result<(), Error> {
    let assembly = &Assembly::new(given, overrides)?;
    // A value that is refused is left out: checking the grid says what is wrong with it.
    let variants: Vec<(&Override, Assembly)> = (varied.iter())
        .filter(|change| given.variant_of(change).is_some() || depends_on_a_file(change, &assembly.scenario))
        .filter_map(|change| {
            Some((change, Assembly::new(given, &[overrides, std::slice::from_ref(change)].concat()).ok()?))
        })
        .collect();
    let mut writer = Writer { assembly, out, json: Json(Vec::new()), unread_parts: FxHashMap::default() };
    writer.json.raw(LIST_OPENING);
    for notice in &assembly.notices {
        let (key, text) = match notice {
            Notice::Warning(text) => ("warning", text),
            Notice::Note(text) => ("note", text),
        };
        writer.json.open_object(OUR_API_VERSION, NOTICE_KIND);
        writer.json.key(key).string(text);
        writer.json.close(b'}');
    }
    writer.manifests(&assembly.manifests[..assembly.listed.start])?;
    writer.manifest(&assembly.scenario)?;
    writer.manifests(&assembly.manifests[assembly.listed.end..assembly.initial])?;
    for (change, assembly) in &variants {
        writer.assembly = assembly;
        writer.variant(change)?;
    }
    writer.json.close(b']');
    writer.json.close(b'}');
    writer.json.0.pop();
    writer.json.raw("\n");
    writer.flush()
}

fn depends_on_a_file(change: &Override, scenario: &Manifest) -> bool {
    let Ok(Target { workload: None, steps }) = change.target() else { return false };
    let changed = change.apply(scenario, &steps);
    changed
        .is_ok_and(|changed| Part::at(&changed, &steps).is_some_and(|part| names_a_file(part.value, part.field_type)))
}

/// Every value is followed by a comma, which closing its list or map takes back.
struct Json(Vec<u8>);

impl Json {
    fn raw(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    fn bare(&mut self, text: &str) {
        self.raw(text);
        self.0.push(b',');
    }

    fn quoted(&mut self, text: &str, after: u8) {
        if text.bytes().fold(true, |plain, byte| plain & (byte >= b' ') & (byte != b'"') & (byte != b'\\')) {
            self.0.push(b'"');
            self.raw(text);
            self.0.push(b'"');
        } else {
            // Writing to memory cannot fail.
            _ = serde_json::to_writer(&mut self.0, text);
        }
        self.0.push(after);
    }

    fn string(&mut self, text: &str) {
        self.quoted(text, b',');
    }

    fn key(&mut self, key: &str) -> &mut Json {
        self.quoted(key, b':');
        self
    }

    fn shown(&mut self, key: &str, value: Option<impl std::fmt::Display>, suffix: &str) {
        if let Some(value) = value {
            _ = write!(self.0, "\"{key}\":\"{value}{suffix}\",");
        }
    }

    fn open_object(&mut self, api_version: &str, kind: &str) {
        self.raw("\n{");
        self.key("apiVersion").string(api_version);
        self.key("kind").string(kind);
    }

    fn close(&mut self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.extend_from_slice(&[bracket, b',']);
    }

    fn scalar(&mut self, value: Value, field_type: FieldType) {
        match (value.kind(), field_type) {
            (Kind::Null | Kind::List | Kind::Map, _) => self.bare("null"),
            (Kind::String, _) | (_, FieldType::String | FieldType::Text | FieldType::Choice(_)) => {
                self.string(value.raw())
            }
            (Kind::Bool, _) => self.bare(if value.is_true() { "true" } else { "false" }),
            (Kind::Number, _) => match (value.plain().parse::<i128>(), value.plain().parse::<f64>()) {
                _ if matches!(field_type, FieldType::Quantity) => self.string(&value.plain()),
                (Ok(whole), _) => self.bare(itoa::Buffer::new().format(whole)),
                (_, number) => self.bare(&format!("{:?}", number.unwrap_or_default())),
            },
        }
    }
}

struct Writer<'a> {
    assembly: &'a Assembly<'a>,
    out: &'a mut dyn io::Write,
    json: Json,
    unread_parts: FxHashMap<String, usize>,
}

/// An annotation to add, and the keys that still lead to it.
type Mark<'m> = Option<(&'m [&'static str], usize)>;

impl Writer<'_> {
    fn flush(&mut self) -> Result<(), Error> {
        self.out.write_all(&self.json.0).map_err(|cause| error(format!("cannot write the resolved input: {cause}")))?;
        self.json.0.clear();
        Ok(())
    }

    /// Only call it where a value follows, so that the last comma can go.
    fn flush_if_full(&mut self) -> Result<(), Error> {
        if self.json.0.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    fn variant(&mut self, change: &Override) -> Result<(), Error> {
        let Some(part) = Part::at(&self.assembly.scenario, &change.target()?.steps) else { return Ok(()) };
        self.json.open_object(OUR_API_VERSION, VARIANT_KIND);
        self.json.key("path").string(&change.path);
        self.json.key("value").string(&change.value);
        self.json.key("depth").bare(&part.depth.to_string());
        self.json.key("standsFor");
        self.value(part.value, part.field_type, None)?;
        self.json.close(b'}');
        Ok(())
    }

    fn manifests(&mut self, manifests: &[Manifest]) -> Result<(), Error> {
        manifests.iter().try_for_each(|manifest| self.manifest(manifest))
    }

    fn manifest(&mut self, manifest: &Manifest) -> Result<(), Error> {
        self.flush_if_full()?;
        let is_workload = matches!(manifest.kind.role, Role::Workload(_));
        let unread = is_workload.then(|| TemplateText::of(manifest.value()).unread).filter(|unread| !unread.is_empty());
        let next = self.unread_parts.len();
        let mark = unread.map(|unread| (&TO_ANNOTATIONS[..], *self.unread_parts.entry(unread).or_insert(next)));
        self.json.open_object(manifest.kind.api_version, manifest.kind.name);
        let is_implied = self.assembly.has_default_cluster && manifest.kind.role == Role::Scenario;
        let fields = manifest.value().children().filter(|child| match child.key() {
            "apiVersion" | "kind" => false,
            "nodeGroups" => !is_implied,
            _ => true,
        });
        self.fields(manifest.value(), fields, manifest.kind.fields, mark)
    }

    fn value(&mut self, value: Value, field_type: FieldType, mark: Mark) -> Result<(), Error> {
        match (field_type.of(value), value.kind()) {
            (FieldType::Struct(fields), kind) if kind == Kind::Map || mark.is_some() => {
                self.json.raw("{");
                self.fields(value, value.children(), fields, mark)?;
            }
            (FieldType::List(item), Kind::List) => {
                self.json.raw("[");
                value.children().try_for_each(|child| self.value(child, *item, None))?;
                self.json.close(b']');
            }
            (FieldType::Map(item), Kind::Map) => {
                self.json.raw("{");
                for child in value.children() {
                    self.json.key(child.key());
                    self.value(child, *item, None)?;
                }
                self.json.close(b'}');
            }
            (FieldType::Unmodelled(_), _) => self.json.bare(if value.filled().is_some() { "true" } else { "null" }),
            (FieldType::Embedded, _) if value.exists() => self.entry(value)?,
            (field_type, _) => self.json.scalar(value, field_type),
        }
        Ok(())
    }

    /// An item of `manifests` or `apply` stays one item, so that paths to it still work.
    fn entry(&mut self, entry: Value) -> Result<(), Error> {
        match &self.assembly.manifests[self.assembly.span(entry)] {
            [only] if entry.kind() == Kind::Map && !is_list(entry) => self.manifest(only),
            manifests => {
                self.json.raw(LIST_OPENING);
                self.manifests(manifests)?;
                self.json.close(b']');
                self.json.close(b'}');
                Ok(())
            }
        }
    }

    /// Also closes the map. An unknown field keeps its name, for its warning, and loses its value.
    fn fields<'v>(
        &mut self,
        map: Value,
        children: impl Iterator<Item = Value<'v>>,
        of: &'static Struct,
        mark: Mark,
    ) -> Result<(), Error> {
        let is_trace = is_trace(of);
        let next_step =
            mark.and_then(|(steps, number)| steps.split_first().map(|(step, rest)| (*step, (rest, number))));
        for child in children {
            let key = child.key();
            let field_type = match of.type_of(key) {
                Some(_) if is_trace && (key == "rows" || CSV_FIELDS.contains(&key)) => continue,
                Some(_) if key == "samples" && ptr::eq(of, &RANDOM_DURATION) && child.exists() => {
                    self.json.key(key).raw("[");
                    traces::samples(child, self.assembly.files)?
                        .iter()
                        .for_each(|time| self.json.string(&time.to_string()));
                    self.json.close(b']');
                    continue;
                }
                Some(FieldType::Embedded) if ptr::eq(of, &PLUGIN_CONFIG) => type_of_args(map),
                None if of.ignores(key) => continue,
                field_type => field_type,
            };
            self.json.key(key);
            match field_type {
                Some(field_type) => {
                    self.value(child, field_type, next_step.filter(|(step, _)| *step == key).map(|(_, mark)| mark))?
                }
                None => self.json.bare("null"),
            }
        }
        match (mark, next_step) {
            (Some((_, number)), None) => self.json.key(UNREAD_ANNOTATION).string(&number.to_string()),
            (_, Some((step, mark))) if map.find(step).is_none() => {
                self.json.key(step);
                self.value(map.get(step), of.type_of(step).unwrap_or(FieldType::Text), Some(mark))?;
            }
            _ if is_trace => self.rows(map, of)?,
            _ => {}
        }
        self.json.close(b'}');
        Ok(())
    }

    fn rows(&mut self, trace: Value, of: &'static Struct) -> Result<(), Error> {
        self.json.key("rows").raw("[");
        if ptr::eq(of, &POD_TRACE) {
            for row in traces::pod_rows(trace, self.assembly.files)? {
                self.flush_if_full()?;
                self.json.raw("\n{");
                self.json.shown("arrival", Some(row.at), "");
                self.json.shown("duration", row.lifetime, "");
                self.json.shown("cpu", row.millicores, "m");
                self.json.shown("memory", row.bytes, "");
                self.json.close(b'}');
            }
        } else {
            for (at, replicas) in traces::replica_counts(trace, self.assembly.files)? {
                self.flush_if_full()?;
                self.json.raw("\n{");
                self.json.shown("time", Some(at), "");
                self.json.key("replicas").bare(&replicas.to_string());
                self.json.close(b'}');
            }
        }
        self.json.close(b']');
        Ok(())
    }
}
