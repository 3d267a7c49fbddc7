//! Varied values that depend on files. A resolved input holds what each stood for, so that a study replays without them.

use std::ptr;
use std::sync::Arc;

use super::document::{Tree, Value};
use super::kube::kinds::SCENARIO;
use super::manifest::Manifest;
use super::overrides::{Override, item};
use super::scenario::{POD_TRACE, RANDOM_DURATION, REPLICA_TRACE};
use super::shape::{Shape, Struct};
use crate::model::Error;

pub const VARIANT_KIND: &str = "Variant";
/// The fields of a trace whose place its `rows` take in a resolved input.
pub const CSV_FIELDS: [&str; 5] = ["file", "columns", "units", "decimal", "dateOrder"];

/// Says that setting `path` to `value` means putting `standsFor` at the first `depth` steps of that path.
#[derive(Clone)]
pub struct Variant {
    tree: Arc<Tree>,
    index: u32,
}

impl Variant {
    pub fn new(tree: &Arc<Tree>, value: Value) -> Variant {
        Variant { tree: tree.clone(), index: value.index() }
    }

    pub fn is_of(&self, change: &Override) -> bool {
        let stored = self.tree.at(self.index);
        stored.get("path").raw() == change.path && stored.get("value").raw() == change.value
    }

    pub fn apply(&self, change: &Override, scenario: &Manifest, steps: &[&str]) -> Result<Manifest, Error> {
        let stored = self.tree.at(self.index);
        let depth = stored.get("depth").integer(1..=steps.len() as u32)?;
        change.put(scenario, &steps[..depth as usize], stored.get("standsFor"), false)
    }
}

pub fn is_trace(of: &Struct) -> bool {
    ptr::eq(of, &POD_TRACE) || ptr::eq(of, &REPLICA_TRACE)
}

/// The smallest part of a scenario that holds the end of a path, and that a resolved input has too.
pub struct Part<'a> {
    pub depth: usize,
    pub value: Value<'a>,
    pub shape: Shape,
}

impl<'a> Part<'a> {
    /// `None` for a path that goes into an inline manifest.
    pub fn at(scenario: &'a Manifest, steps: &[&str]) -> Option<Part<'a>> {
        let mut part = Part { depth: 0, value: scenario.value(), shape: Shape::Struct(SCENARIO.fields) };
        for step in steps {
            (part.value, part.shape) = match part.shape.of(part.value) {
                Shape::Struct(of) if is_trace(of) && CSV_FIELDS.contains(step) || ptr::eq(of, &RANDOM_DURATION) => {
                    break;
                }
                Shape::Struct(of) => (part.value.find(step)?, of.shape(step)?),
                Shape::Map(shape) => (part.value.find(step)?, *shape),
                Shape::List(shape) => (item(part.value, step).ok()??, *shape),
                _ => return None,
            };
            part.depth += 1;
        }
        Some(part)
    }
}

pub fn names_a_file(value: Value, shape: Shape) -> bool {
    let is_name = |value: Value| value.exists() && !value.is_container();
    match shape.of(value) {
        Shape::Embedded => is_name(value),
        Shape::Struct(of) if is_trace(of) => is_name(value.get("file")),
        Shape::Struct(of) if ptr::eq(of, &RANDOM_DURATION) => is_name(value.get("samples")),
        Shape::Struct(of) => {
            value.children().any(|child| of.shape(child.key()).is_some_and(|shape| names_a_file(child, shape)))
        }
        Shape::List(item) | Shape::Map(item) => value.children().any(|child| names_a_file(child, *item)),
        _ => false,
    }
}
