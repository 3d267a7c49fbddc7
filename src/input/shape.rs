//! The fields that a document may have. One table checks a document, prunes it for replay, and gives the schema.

use super::document::{Kind, Value};
use super::findings::Findings;
use super::words::{nearest, quoted, suggestion};
use crate::model::Error;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Kubernetes' scalars. As for the API server, `true` is no string and `"3"` no integer.
    String,
    Integer,
    Bool,
    IntOrString,
    Quantity,
    /// The scenario's scalars, which may be written with quotes or without.
    Text,
    Choice(&'static [&'static str]),
    Count,
    Number,
    List(&'static Shape),
    Map(&'static Shape),
    Struct(&'static Struct),
    /// A scalar, or else a list or a map.
    Either(&'static Shape, &'static Shape),
    /// Checked by whoever reads it: an object, a file's name, a plugin's arguments.
    Embedded,
    /// A real field that bears on placement and is not modelled, with the warning to give.
    Unmodelled(&'static str),
}

pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    /// For the schema.
    pub description: &'static str,
}

pub struct Struct {
    pub name: &'static str,
    /// The fields that are read: at most 64.
    pub fields: &'static [Field],
    pub others: Others,
}

/// What becomes of the fields that are not read.
pub enum Others {
    Refused,
    Ignored,
    /// Those in this list, which spaces separate, are real. Any other gets a warning.
    Named(&'static str),
}

pub const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, description: "" }
}

impl Shape {
    /// Resolves `Either`.
    pub fn of(self, value: Value) -> Shape {
        match self {
            Shape::Either(_, container) if value.is_container() => *container,
            Shape::Either(scalar, _) => *scalar,
            shape => shape,
        }
    }
}

impl Struct {
    pub fn position(&self, key: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == key)
    }

    pub fn shape(&self, key: &str) -> Option<Shape> {
        self.position(key).map(|at| self.fields[at].shape)
    }

    pub fn ignores(&self, key: &str) -> bool {
        match self.others {
            Others::Refused => false,
            Others::Ignored => true,
            Others::Named(names) => {
                names.as_bytes().split(|byte| *byte == b' ').any(|name| name == key.as_bytes()) && !key.is_empty()
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        let others = if let Others::Named(names) = self.others { names } else { "" };
        self.fields.iter().map(|field| field.name).chain(others.split_ascii_whitespace())
    }
}

/// Checks the kinds of values and the names of fields, so that readers need not.
pub struct Checker<'a> {
    pub findings: &'a mut Findings,
    /// What warnings call the object.
    pub subject: &'a dyn Fn() -> String,
}

impl Checker<'_> {
    pub fn check(&mut self, value: Value, shape: Shape) -> Result<(), Error> {
        let (kind, shape) = (value.kind(), shape.of(value));
        let expected = match shape {
            _ if kind == Kind::Null => return Ok(()),
            Shape::String if kind == Kind::String => return Ok(()),
            Shape::String if value.is_container() => "a string",
            Shape::String if !value.is_from_command_line() => {
                return Err(value.error(format!("must be a string: put {} in quotes", quoted(value.raw()))));
            }
            Shape::Integer if kind != Kind::Number => "a whole number, without quotes",
            Shape::Bool if kind != Kind::Bool => "true or false, without quotes",
            Shape::List(item) if kind == Kind::List => return self.check_items(value, *item),
            Shape::Map(item) if kind == Kind::Map => return value.children().try_for_each(|v| self.check(v, *item)),
            Shape::Struct(fields) if kind == Kind::Map => return self.check_fields(value, fields),
            Shape::List(_) => "a list",
            Shape::Map(_) | Shape::Struct(_) => "a map",
            Shape::Embedded => return Ok(()),
            Shape::Unmodelled(warning) => {
                if value.filled().is_some() {
                    self.findings.warn(warning, (self.subject)());
                }
                return Ok(());
            }
            _ if value.is_container() => "a single value",
            _ => return Ok(()),
        };
        let found = match kind {
            Kind::List => "a list",
            Kind::Map => "a map",
            Kind::Number => "a number",
            Kind::Bool => "true or false",
            _ => "text",
        };
        Err(value.error(format!("expected {expected}, but this is {found}")))
    }

    /// The API server reads a null item as one with no fields, which it then refuses.
    fn check_items(&mut self, list: Value, shape: Shape) -> Result<(), Error> {
        let refuses_null = matches!(shape, Shape::Struct(of) if !matches!(of.others, Others::Refused));
        list.children().try_for_each(|item| match item.kind() {
            Kind::Null if refuses_null => Err(item.error("is an empty item")),
            _ => self.check(item, shape),
        })
    }

    fn check_fields(&mut self, map: Value, of: &'static Struct) -> Result<(), Error> {
        let strict = matches!(of.others, Others::Refused);
        let mut seen = 0u64;
        for child in map.children() {
            let key = child.key();
            let Some(at) = of.position(key) else {
                if of.ignores(key) {
                    continue;
                }
                if strict || child.is_from_command_line() {
                    return Err(child.error(format!("unknown field{}", suggestion(key, of.names()))));
                }
                let cause = format!("the unknown field {} in {} is ignored", quoted(key), of.name);
                self.findings.warn_and_advise(&cause, (self.subject)(), || advice(key, of));
                continue;
            };
            if seen & (1 << at) != 0 {
                if strict {
                    return Err(child.error("is given twice"));
                }
                let cause = format!("`{key}` is given twice in {}, and only the later counts", of.name);
                self.findings.warn(&cause, (self.subject)());
            }
            seen |= 1 << at;
            self.check(child, of.fields[at].shape)?;
        }
        Ok(())
    }
}

fn advice(key: &str, of: &Struct) -> String {
    use super::kube::fields::{CONTAINER, POD_SPEC};
    match (nearest(key, of.names()), [&POD_SPEC, &CONTAINER].into_iter().find(|home| home.position(key).is_some())) {
        (_, Some(home)) => format!(" (it belongs in {})", home.name),
        (Some(name), None) => format!(" (did you mean `{name}`?)"),
        (None, None) => String::new(),
    }
}
