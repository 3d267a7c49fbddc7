//! Writes the input out again as one JSON List, with only what the simulation reads.

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};
use std::ptr;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

use super::assembly::{Assembly, Given};
use super::document::{Kind, Recent, Value};
use super::kube::{DIGEST_ANNOTATION, TemplateText, UNREAD_ANNOTATION};
use super::manifest::{Manifest, NOTICE_KIND, VARIANT_KIND, is_list};
use super::overrides::{Override, Target};
use super::scenario::{instance_types, pod_trace, traces};
use super::schema::field_type::{FieldType, Struct, flags, variable};
use super::schema::kinds::{OUR_API_VERSION, Role};
use super::schema::scenario::{CLOUD, RANDOM_DURATION};
use super::schema::scheduler_config::{PLUGIN_CONFIG, type_of_args};
use super::schema::tables::{DEMAND_TRACE, POD_TRACE};
use super::table::{Details, PodRow};
use super::variants::{CSV_FIELDS, Part, is_trace, names_a_file};
use super::words::error;
use crate::model::{Error, Notice, Time, WorkloadKind};

/// Where a workload keeps the number that stands for its template's unread fields.
fn path_to_annotations(role: Role) -> &'static [&'static str] {
    let path = &["spec", "jobTemplate", "spec", "template", "metadata", "annotations"];
    if role == Role::Workload(WorkloadKind::CronJob) { path } else { &path[2..] }
}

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
    let source = Source { assembly, unread_parts: Some(&RefCell::default()), written: Some(&RefCell::default()) };
    let (before, after) = (..assembly.listed.start, assembly.listed.end..assembly.initial);
    let manifests = assembly.manifests[before].iter().chain([&assembly.scenario]).chain(&assembly.manifests[after]);
    let of_traces = pod_trace::unread_columns(assembly.scenario.value(), assembly.files).notices(&[]);
    let items = (assembly.notices.iter().chain(&of_traces).map(Item::Notice))
        .chain(manifests.map(|manifest| Item::Manifest(source, manifest)))
        .chain(variants.iter().filter_map(|(change, assembly)| {
            let part = Part::at(&assembly.scenario, &change.target().ok()?.steps)?;
            Some(Item::Variant(Source { assembly, written: None, ..source }, change, part))
        }));
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let written = list_of(items).serialize(&mut serde_json::Serializer::with_formatter(&mut out, ItemALine));
    (written.map_err(io::Error::from).and_then(|()| writeln!(out)).and_then(|()| out.flush()))
        .map_err(|cause| error(format!("cannot write the resolved input: {cause}")))
}

/// Each object as one line of JSON.
pub fn objects(given: &Given) -> Result<Vec<String>, Error> {
    let source = Source { assembly: &Assembly::new(given, &[])?, unread_parts: None, written: None };
    source.assembly.manifests.iter().map(|manifest| line(&Item::Manifest(source, manifest))).collect()
}

pub fn notice(notice: &Notice) -> Result<String, Error> {
    line(&Item::Notice(notice))
}

fn line(item: &Item) -> Result<String, Error> {
    serde_json::to_string(item).map_err(|cause| error(cause.to_string()))
}

fn depends_on_a_file(change: &Override, scenario: &Manifest) -> bool {
    let Ok(Target { object: None, steps }) = change.target() else { return false };
    let changed = change.apply(scenario, &steps);
    changed
        .is_ok_and(|changed| Part::at(&changed, &steps).is_some_and(|part| names_a_file(part.value, part.field_type)))
}

/// Compact, but each item of a list starts a line, so that a message's line number means something.
struct ItemALine;

impl Formatter for ItemALine {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        out.write_all(if is_first { b"\n" } else { b",\n" })
    }
}

/// A list whose items are made as they are written.
struct Items<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Items<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<T> {
    api_version: &'static str,
    kind: &'static str,
    items: T,
}

fn list_of<'a>(items: impl Iterator<Item = Item<'a>> + Clone) -> impl Serialize {
    List { api_version: "v1", kind: "List", items: Items(items) }
}

#[derive(Clone, Copy)]
struct Source<'a> {
    assembly: &'a Assembly<'a>,
    /// Numbers the unread parts of templates as they first appear. Without it, their digests are written.
    unread_parts: Option<&'a RefCell<FxHashMap<String, usize>>>,
    /// The text of a part, from when it is met a second time.
    written: Option<&'a RefCell<Recent<Option<Rc<RawValue>>>>>,
}

enum Item<'a> {
    Notice(&'a Notice),
    Manifest(Source<'a>, &'a Manifest),
    Variant(Source<'a>, &'a Override, Part<'a>),
}

impl Serialize for Item<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let (api_version, kind) = match self {
            Item::Notice(_) => (OUR_API_VERSION, NOTICE_KIND),
            Item::Manifest(_, manifest) => (manifest.kind.api_version, manifest.kind.name),
            Item::Variant(..) => (OUR_API_VERSION, VARIANT_KIND),
        };
        map.serialize_entry("apiVersion", api_version)?;
        map.serialize_entry("kind", kind)?;
        match self {
            Item::Notice(Notice::Warning(text)) => map.serialize_entry("warning", text)?,
            Item::Notice(Notice::Note(text)) => map.serialize_entry("note", text)?,
            Item::Manifest(source, manifest) => source.manifest(manifest, &mut map)?,
            Item::Variant(source, change, part) => {
                map.serialize_entry("path", &change.path)?;
                map.serialize_entry("value", &change.value)?;
                map.serialize_entry("depth", &part.depth)?;
                map.serialize_entry("standsFor", &source.pruned(part.value, part.field_type, None))?;
            }
        }
        map.end()
    }
}

/// The keys that still lead to an annotation that is to be added, and its name and value.
type Annotation<'a> = Option<(&'static [&'static str], (&'static str, &'a str))>;

/// A value, less its fields that are not read.
struct Pruned<'a> {
    source: Source<'a>,
    value: Value<'a>,
    field_type: FieldType,
    annotation: Annotation<'a>,
}

impl Serialize for Pruned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Pruned { source, value, annotation, .. } = *self;
        let (written, contents) = match (source.written.filter(|_| annotation.is_none()), self.field_type, value.kind())
        {
            (Some(written), FieldType::Struct(of), Kind::Map) => (written, value.contents_as(of)),
            (Some(written), FieldType::List(item), Kind::List) => (written, value.contents_as(item)),
            _ => return self.spell_out(serializer),
        };
        let known = written.borrow().get(contents).cloned();
        let text = match known {
            Some(Some(text)) => text,
            Some(None) => self.text().map_err(S::Error::custom)?,
            None => {
                written.borrow_mut().set(contents, None);
                return self.spell_out(serializer);
            }
        };
        written.borrow_mut().set(contents, Some(text.clone()));
        text.serialize(serializer)
    }
}

impl Pruned<'_> {
    fn text(&self) -> serde_json::Result<Rc<RawValue>> {
        let mut text = Vec::new();
        self.spell_out(&mut serde_json::Serializer::with_formatter(&mut text, ItemALine))?;
        serde_json::from_slice::<Box<RawValue>>(&text).map(Rc::from)
    }

    fn spell_out<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Pruned { source, value, annotation, .. } = *self;
        match (self.field_type.of(value), value.kind()) {
            (FieldType::Struct(of), kind) if kind == Kind::Map || annotation.is_some() => {
                let mut map = serializer.serialize_map(None)?;
                source.fields(value, value.children(), of, annotation, &mut map)?;
                map.end()
            }
            (FieldType::List(item), Kind::List) => {
                serializer.collect_seq(value.children().map(|child| source.pruned(child, *item, None)))
            }
            (FieldType::Map(item), Kind::Map) => {
                serializer.collect_map(value.children().map(|child| (child.key(), source.pruned(child, *item, None))))
            }
            (FieldType::Unmodelled(..), _) => value.filled().map(|_| true).serialize(serializer),
            // An item of `manifests` or `apply` stays one item, so that paths to it still work.
            (FieldType::Embedded, kind) if value.exists() => {
                match &source.assembly.manifests[source.assembly.span(value)] {
                    [only] if kind == Kind::Map && !is_list(value) => {
                        Item::Manifest(source, only).serialize(serializer)
                    }
                    all => list_of(all.iter().map(|manifest| Item::Manifest(source, manifest))).serialize(serializer),
                }
            }
            (_, Kind::Null | Kind::List | Kind::Map) => serializer.serialize_none(),
            (_, Kind::String) | (FieldType::String | FieldType::Text | FieldType::Choice(_), _) => {
                serializer.serialize_str(value.raw())
            }
            (_, Kind::Bool) => serializer.serialize_bool(value.is_true()),
            (FieldType::Quantity, Kind::Number) => serializer.serialize_str(&value.plain()),
            (_, Kind::Number) => match value.plain().parse() {
                Ok(whole) => serializer.serialize_i128(whole),
                Err(_) => serializer.serialize_f64(value.plain().parse().unwrap_or_default()),
            },
        }
    }
}

impl<'a> Source<'a> {
    fn pruned(self, value: Value<'a>, field_type: FieldType, annotation: Annotation<'a>) -> Pruned<'a> {
        Pruned { source: self, value, field_type, annotation }
    }

    fn manifest<M: SerializeMap>(self, manifest: &'a Manifest, into: &mut M) -> Result<(), M::Error> {
        let is_workload = matches!(manifest.kind.role, Role::Workload(_));
        let unread = is_workload.then(|| TemplateText::of(manifest.value()).unread).filter(|unread| !unread.is_empty());
        let entry = unread.map(|unread| match self.unread_parts.map(RefCell::borrow_mut) {
            Some(mut numbers) => {
                let next = numbers.len();
                (UNREAD_ANNOTATION, numbers.entry(unread).or_insert(next).to_string())
            }
            None => (DIGEST_ANNOTATION, unread),
        });
        let annotation =
            entry.as_ref().map(|(name, value)| (path_to_annotations(manifest.kind.role), (*name, value.as_str())));
        let is_implied = self.assembly.has_default_cluster && manifest.kind.role == Role::Scenario;
        let fields = manifest.value().children().filter(|child| match child.key() {
            "apiVersion" | "kind" => false,
            "nodeGroups" => !is_implied,
            _ => true,
        });
        // Equal parts of a scenario may stand for different things.
        let written = self.written.filter(|_| manifest.kind.role != Role::Scenario);
        Source { written, ..self }.fields(manifest.value(), fields, manifest.kind.fields, annotation, into)
    }

    /// An unknown field keeps its name, for its warning, and loses its value.
    fn fields<M: SerializeMap>(
        self,
        map: Value<'a>,
        children: impl Iterator<Item = Value<'a>>,
        of: &'static Struct,
        annotation: Annotation<'a>,
        into: &mut M,
    ) -> Result<(), M::Error> {
        let (is_trace, files) = (is_trace(of), self.assembly.files);
        let next_step =
            annotation.and_then(|(steps, entry)| steps.split_first().map(|(step, rest)| (*step, (rest, entry))));
        for child in children {
            let key = child.key();
            let field_type = match of.type_of(key) {
                Some(_) if is_trace && (key == "rows" || CSV_FIELDS.contains(&key)) => continue,
                Some(_) if key == "samples" && ptr::eq(of, &RANDOM_DURATION) && child.exists() => {
                    let samples = traces::samples(child, files).map_err(M::Error::custom)?;
                    into.serialize_entry(key, &Items(samples.iter().map(Time::to_string)))?;
                    continue;
                }
                Some(_)
                    if key == "instanceTypes"
                        && ptr::eq(of, &CLOUD)
                        && child.exists()
                        && child.kind() != Kind::List =>
                {
                    into.serialize_entry(key, &instance_types::rows(child, files).map_err(M::Error::custom)?)?;
                    continue;
                }
                Some(FieldType::Embedded) if ptr::eq(of, &PLUGIN_CONFIG) => type_of_args(map),
                Some(FieldType::Variable(name)) => {
                    if let Some(value) = variable(child, name) {
                        into.serialize_entry(key, &[serde_json::json!({"name": name, "value": value})])?;
                    }
                    continue;
                }
                Some(FieldType::Flags(is_read)) => {
                    if let found @ [_, ..] = &flags(child, is_read)[..] {
                        into.serialize_entry(key, found)?;
                    }
                    continue;
                }
                None if of.ignores(key) => continue,
                field_type => field_type,
            };
            let onward = next_step.filter(|(step, _)| *step == key).map(|(_, onward)| onward);
            into.serialize_entry(key, &field_type.map(|field_type| self.pruned(child, field_type, onward)))?;
        }
        match (annotation, next_step) {
            (Some((_, (name, value))), None) => into.serialize_entry(name, value),
            (_, Some((step, onward))) if map.find(step).is_none() => {
                let field_type = of.type_of(step).unwrap_or(FieldType::Text);
                into.serialize_entry(step, &self.pruned(map.get(step), field_type, Some(onward)))
            }
            _ if ptr::eq(of, &POD_TRACE) => {
                let rows = pod_trace::pod_rows(map, files).map_err(M::Error::custom)?;
                into.serialize_entry("rows", &Items(rows.iter().map(TracedPod::of)))
            }
            _ if ptr::eq(of, &DEMAND_TRACE) => {
                let values = traces::demand_values(map, files).map_err(M::Error::custom)?;
                let row = |(at, amount): &(Time, i64)| DemandRow { time: at.to_string(), value: format!("{amount}m") };
                into.serialize_entry("rows", &Items(values.iter().map(row)))
            }
            _ if is_trace => {
                let counts = traces::replica_counts(map, files).map_err(M::Error::custom)?;
                let row = |&(at, replicas): &(Time, u32)| ReplicaCount { time: at.to_string(), replicas };
                into.serialize_entry("rows", &Items(counts.iter().map(row)))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Serialize)]
struct TracedPod<'a> {
    arrival: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<String>,
    #[serde(flatten)]
    details: Option<&'a Details>,
}

impl TracedPod<'_> {
    fn of(row: &PodRow) -> TracedPod<'_> {
        TracedPod {
            arrival: row.at.to_string(),
            duration: row.lifetime.map(|lifetime| lifetime.to_string()),
            cpu: row.millicores.map(|millicores| format!("{millicores}m")),
            memory: row.bytes.map(|bytes| bytes.to_string()),
            details: row.details.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct ReplicaCount {
    time: String,
    replicas: u32,
}

#[derive(Serialize)]
struct DemandRow {
    time: String,
    value: String,
}
