//! Varied values that depend on files. A resolved input holds what each stood for, so that a study replays without them.

use std::ptr;

use super::document::{Kind, Value};
use super::manifest::{Aside, Manifest};
use super::node_table;
use super::overrides::{Override, item};
use super::schema::field_type::{FieldType, Struct};
use super::schema::kinds::SCENARIO;
use super::schema::scenario::{CLOUD, RANDOM_DURATION};
use super::schema::tables::{DEMAND_TRACE, POD_TRACE, REPLICA_TRACE};
use crate::model::Error;

/// The fields of a trace whose place its `rows` take in a resolved input.
pub const CSV_FIELDS: [&str; 7] = ["file", "columns", "units", "decimal", "dateOrder", "every", "priorities"];

pub fn is_of(stored: &Aside, change: &Override) -> bool {
    stored.value().get("path").raw() == change.path && stored.value().get("value").raw() == change.value
}

pub fn apply(stored: &Aside, change: &Override, scenario: &Manifest, steps: &[&str]) -> Result<Manifest, Error> {
    let depth = stored.value().get("depth").integer(1..=steps.len() as u32)?;
    change.put(scenario, &steps[..depth as usize], stored.value().get("standsFor"), false)
}

pub fn is_trace(of: &Struct) -> bool {
    [&POD_TRACE, &REPLICA_TRACE, &DEMAND_TRACE].into_iter().any(|trace| ptr::eq(of, trace))
}

/// The smallest part of a scenario that holds the end of a path, and that a resolved input has too.
pub struct Part<'a> {
    pub depth: usize,
    pub value: Value<'a>,
    pub field_type: FieldType,
}

impl<'a> Part<'a> {
    /// `None` for a path that goes into an inline manifest.
    pub fn at(scenario: &'a Manifest, steps: &[&str]) -> Option<Part<'a>> {
        let mut part = Part { depth: 0, value: scenario.value(), field_type: FieldType::Struct(SCENARIO.fields) };
        for step in steps {
            (part.value, part.field_type) = match part.field_type.of(part.value) {
                FieldType::Struct(of) if is_trace(of) && CSV_FIELDS.contains(step) || ptr::eq(of, &RANDOM_DURATION) => {
                    break;
                }
                FieldType::Struct(of)
                    if ptr::eq(of, &CLOUD) && *step == "instanceTypes" && has_file_of_types(part.value) =>
                {
                    break;
                }
                FieldType::Embedded if node_table::is_one(part.value) => break,
                FieldType::Struct(of) => (part.value.find(step)?, of.type_of(step)?),
                FieldType::Map(field_type) => (part.value.find(step)?, *field_type),
                FieldType::List(field_type) => (item(part.value, step).ok()??, *field_type),
                _ => return None,
            };
            part.depth += 1;
        }
        Some(part)
    }
}

fn has_file_of_types(cloud: Value) -> bool {
    !matches!(cloud.get("instanceTypes").kind(), Kind::Null | Kind::List)
}

pub fn names_a_file(value: Value, field_type: FieldType) -> bool {
    let is_name = |value: Value| value.exists() && !value.is_container();
    match field_type.of(value) {
        FieldType::Embedded => is_name(value) || node_table::is_one(value),
        FieldType::Struct(of) if is_trace(of) => is_name(value.get("file")),
        FieldType::Struct(of) if ptr::eq(of, &RANDOM_DURATION) => is_name(value.get("samples")),
        FieldType::Struct(of) if ptr::eq(of, &CLOUD) && has_file_of_types(value) => true,
        FieldType::Struct(of) => value
            .children()
            .any(|child| of.type_of(child.key()).is_some_and(|field_type| names_a_file(child, field_type))),
        FieldType::List(item) | FieldType::Map(item) => value.children().any(|child| names_a_file(child, *item)),
        _ => false,
    }
}
