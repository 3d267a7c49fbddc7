//! `--set PATH=VALUE`: a changed copy of the scenario, or of an object's manifest.

use std::str::FromStr;

use super::document::{self, Builder, Kind, Value};
use super::limits::DEPTH;
use super::manifest::Manifest;
use super::schema::field_type::FieldType;
use super::schema::kinds::{KINDS, Role, SCENARIO};
use super::units::{duration, quantity, rate};
use super::words::{error, quoted, suggestion};
use crate::model::{Error, Time, WorkloadKind, WorkloadPattern, WorkloadRef};

/// One `--set PATH=VALUE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    pub path: String,
    /// As YAML.
    pub value: String,
}

impl FromStr for Override {
    type Err = Error;

    fn from_str(text: &str) -> Result<Override, Error> {
        let (path, value) = text.split_once('=').ok_or_else(|| error(format!("{} is not PATH=VALUE", quoted(text))))?;
        Ok(Override::new(path.trim(), value))
    }
}

/// Where an override goes.
pub struct Target<'a> {
    /// `None`: the scenario.
    pub object: Option<(Role, WorkloadPattern)>,
    pub steps: Vec<&'a str>,
}

impl Override {
    pub fn new(path: impl Into<String>, value: impl Into<String>) -> Override {
        Override { path: path.into(), value: value.into() }
    }

    pub(super) fn error(&self, cause: impl AsRef<str>) -> Error {
        error(format!("on the command line: {}: {}", quoted(&self.path), cause.as_ref()))
    }

    pub(super) fn target(&self) -> Result<Target<'_>, Error> {
        let path = self.path.as_str();
        let unbracketed = path.split('[').next().unwrap_or_default();
        let in_scenario = |(first, _)| SCENARIO.fields.position(first).is_some();
        let (object, rest) = match unbracketed.rfind('/') {
            Some(slash) if !unbracketed.split_once('.').is_some_and(in_scenario) => {
                // A workload's name may hold dots.
                let is_top = |dot: &usize| {
                    matches!(path[dot + 1..].split(['.', '[']).next(), Some("spec" | "metadata" | "status"))
                };
                let end = unbracketed.match_indices('.').map(|(dot, _)| dot).filter(|dot| *dot > slash).find(is_top);
                let end = end.ok_or_else(|| {
                    self.error("a workload's path goes on with `.spec`, as in deployment/web.spec.replicas")
                })?;
                let object =
                    object(&path[..end]).map_err(|cause| self.error(format!("{} {cause}", quoted(&path[..end]))))?;
                (Some(object), &path[end + 1..])
            }
            _ => (None, path),
        };
        let steps = steps(rest).ok_or_else(|| self.error("is not a path such as a.b, a.0.b or a[\"b.c/d\"]"))?;
        if steps.len() > DEPTH.get() {
            return Err(self.error(DEPTH.refusal()));
        }
        Ok(Target { object, steps })
    }

    pub(super) fn apply(&self, manifest: &Manifest, steps: &[&str]) -> Result<Manifest, Error> {
        let value = document::parse(format!("the value of {}", quoted(&self.path)), self.value.clone())?;
        self.put(manifest, steps, value.first_document(), true)
    }

    /// Errors in a value that `is_typed` are placed on the command line.
    pub(super) fn put(
        &self,
        manifest: &Manifest,
        steps: &[&str],
        value: Value,
        is_typed: bool,
    ) -> Result<Manifest, Error> {
        let mut builder = Builder::beside(&manifest.tree);
        builder.line = manifest.value().line();
        patch(&mut builder, Some(manifest.value()), steps, value, is_typed).map_err(|cause| self.error(cause))?;
        Ok(manifest.with_contents(builder.finish()))
    }
}

/// Values of one path as seconds or as a rate, with the ending for their column. `None` unless they are such.
pub fn as_numbers(path: &str, values: &[String]) -> Option<(&'static str, Vec<Option<f64>>)> {
    let texts = || values.iter().map(|value| Some(value.trim_matches(['"', '\''])).filter(|text| *text != "null"));
    let all = |read: &dyn Fn(&str) -> Option<f64>| -> Option<Vec<_>> {
        texts().map(|text| text.map_or(Some(None), |text| read(text).map(Some))).collect()
    };
    // `500m` is a quantity too.
    let is_quantity = texts().flatten().all(|text| quantity(text).is_ok())
        && !matches!(type_at(&Override::new(path, "")), Some(FieldType::Text | FieldType::String));
    let seconds = all(&|text| duration(text).ok().map(Time::seconds)).filter(|_| !is_quantity);
    seconds.map(|numbers| ("_s", numbers)).or_else(|| Some(("_per_s", all(&|text| rate(text).ok())?)))
}

/// Of a single value at the override's path.
fn type_at(change: &Override) -> Option<FieldType> {
    fn walk(field_type: FieldType, steps: &[&str]) -> Option<FieldType> {
        match (field_type, steps) {
            (FieldType::Either(one, _), []) => Some(*one),
            (_, []) => Some(field_type),
            (FieldType::Either(one, other) | FieldType::ListOrMap(one, other), _) => {
                walk(*one, steps).or_else(|| walk(*other, steps))
            }
            (FieldType::List(item) | FieldType::Map(item), [_, rest @ ..]) => walk(*item, rest),
            (FieldType::Struct(of), [step, rest @ ..]) => walk(of.type_of(step)?, rest),
            _ => None,
        }
    }
    let Target { object, steps } = change.target().ok()?;
    let kind = object.map_or(Some(&SCENARIO), |(role, _)| KINDS.iter().copied().find(|kind| kind.role == role))?;
    walk(FieldType::Struct(kind.fields), &steps)
}

/// A workload, or one of the objects that say where its nodes come from.
fn object(text: &str) -> Result<(Role, WorkloadPattern), String> {
    let named = pattern(text)?;
    let role = match &*named.kind {
        "nodepool" | "nodepools" => Role::NodePool,
        "resourcepolicy" | "resourcepolicies" => Role::ResourcePolicy,
        _ => Role::Workload(workload(text)?.kind),
    };
    Ok((role, named))
}

fn steps(path: &str) -> Option<Vec<&str>> {
    let (mut steps, mut rest) = (Vec::new(), path);
    loop {
        let (step, after) = match rest.strip_prefix('[') {
            // A shell may have taken the quotes away.
            Some(inside) => inside.split_once(']').map(|(key, after)| (key.trim_matches(['"', '\'']), after))?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        steps.push(Some(step).filter(|step| !step.is_empty())?);
        if after.is_empty() {
            return Some(steps);
        }
        rest = after.strip_prefix('.').or(after.starts_with('[').then_some(after))?;
    }
}

/// Copies `old` with `new` at the end of `steps`. What is missing on the way is made: a list for step 0, else a map.
fn patch(builder: &mut Builder, old: Option<Value>, steps: &[&str], new: Value, is_typed: bool) -> Result<(), String> {
    let old = old.filter(|old| old.exists());
    let Some((step, rest)) = steps.split_first() else {
        (builder.line, builder.from_command_line) = (new.line(), is_typed);
        builder.copy(new);
        builder.from_command_line = false;
        return Ok(());
    };
    let kind = old.map_or(if *step == "0" { Kind::List } else { Kind::Map }, Value::kind);
    let children = || old.into_iter().flat_map(Value::children);
    let chosen = match (kind, old) {
        (Kind::Map, _) => old.and_then(|map| map.find(step)),
        (Kind::List, None) => None,
        (Kind::List, Some(list)) => item(list, step)?,
        _ => return Err(format!("what comes before {} is a single value; set all of it", quoted(step))),
    };
    builder.from_command_line = is_typed && old.is_none_or(Value::is_from_command_line);
    let line = builder.line;
    builder.open(kind);
    builder.from_command_line = false;
    for child in children() {
        builder.line = child.line_below(line);
        builder.key(child.key());
        match chosen {
            Some(chosen) if chosen.position() == child.position() => patch(builder, Some(child), rest, new, is_typed)?,
            _ => builder.copy(child),
        }
    }
    if chosen.is_none() {
        builder.line = line;
        builder.key(if kind == Kind::Map { step } else { "" });
        patch(builder, None, rest, new, is_typed)?;
    }
    builder.close();
    Ok(())
}

/// By name, else by index. The index after the last is `None`: it adds an item.
pub(super) fn item<'a>(list: Value<'a>, step: &str) -> Result<Option<Value<'a>>, String> {
    let name = |item: Value<'a>| item.get("name").filled().or(item.get("schedulerName").filled()).map(Value::raw);
    if let Some(named) = list.children().find(|item| name(*item) == Some(step)) {
        return Ok(Some(named));
    }
    let count = list.children().count();
    match step.parse::<usize>() {
        Ok(index) if index <= count => Ok(list.children().nth(index)),
        Ok(index) => Err(format!("there is no item {index}: the list has {count}, counted from 0")),
        Err(_) if list.children().all(|item| name(item).is_none()) => {
            Err(format!("no item has a name, so {} must be an index", quoted(step)))
        }
        Err(_) => {
            Err(format!("no item is named {}{}", quoted(step), suggestion(step, list.children().filter_map(name))))
        }
    }
}

/// Its namespace is empty if the text gives none: see `WorkloadRef::or_in`.
pub fn parse_workload(text: &str) -> Result<WorkloadRef, Error> {
    workload(text).map_err(|cause| error(format!("{} {cause}", quoted(text))))
}

pub fn parse_pattern(text: &str) -> Result<WorkloadPattern, Error> {
    pattern(text).map_err(|cause| error(format!("{} {cause}", quoted(text))))
}

/// The error is the rest of a sentence that starts with the text, as for `workload`.
pub fn pattern(text: &str) -> Result<WorkloadPattern, String> {
    let (namespace, kind, name) = match text.trim().split('/').collect::<Vec<_>>()[..] {
        [kind, name] if !name.is_empty() => ("", kind, name),
        [namespace, kind, name] if !namespace.is_empty() && !name.is_empty() => (namespace, kind, name),
        _ => return Err("is not [NAMESPACE/]KIND/NAME, such as deployment/web".into()),
    };
    // kubectl prints `deployment.apps/web`.
    let word = kind.split('.').next().unwrap_or_default().to_lowercase();
    let is_it =
        |&kind: &WorkloadKind| word == kind.short_name() || word.strip_suffix('s').unwrap_or(&word) == long_name(kind);
    let kind = WorkloadKind::ALL.into_iter().find(is_it).map_or(word, long_name);
    Ok(WorkloadPattern { namespace: namespace.into(), kind: kind.into(), name: name.into() })
}

pub fn workload(text: &str) -> Result<WorkloadRef, String> {
    let WorkloadPattern { namespace, kind, name } = pattern(text)?;
    let unknown = || format!("names no kind of workload{}", suggestion(&kind, WorkloadKind::ALL.map(long_name)));
    let kind = WorkloadKind::ALL.into_iter().find(|&known| long_name(known) == *kind).ok_or_else(unknown)?;
    Ok(WorkloadRef { namespace, kind, name })
}

fn long_name(kind: WorkloadKind) -> String {
    kind.as_str().to_lowercase()
}
