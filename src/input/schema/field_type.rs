//! What a table of fields is made of.

use crate::input::document::{Kind, Value};
use crate::input::units::duration;
use crate::model::Code;

pub type IsRead = fn(&str, &str) -> bool;

#[derive(Clone, Copy)]
pub enum FieldType {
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
    List(&'static FieldType),
    Map(&'static FieldType),
    Struct(&'static Struct),
    /// A scalar, or else a list or a map.
    Either(&'static FieldType, &'static FieldType),
    /// As the second part of an `Either`.
    ListOrMap(&'static FieldType, &'static FieldType),
    /// Checked by whoever reads it: an object, a file's name, a plugin's arguments.
    Embedded,
    /// A real field that bears on placement and is not modelled, with the warning to give. `{}` in it is the field's name.
    Unmodelled(Code, &'static str),
    /// A field that was `Unmodelled` in a release, whose resolved inputs hold only `true` for it.
    OnceUnmodelled(&'static FieldType),
    /// A container's `env`, of which only the variable with this name is read: the others may be secrets.
    Variable(&'static str),
    /// A container's `command` or `args`, of which only the flags are read that this accepts, by name and value.
    Flags(IsRead),
}

pub struct Field {
    pub name: &'static str,
    pub field_type: FieldType,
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
    /// Ignored, but for those that this gives a type.
    Watched(fn(&str) -> Option<FieldType>),
}

pub const fn field(name: &'static str, field_type: FieldType) -> Field {
    Field { name, field_type, description: "" }
}

impl FieldType {
    /// Resolves `Either`, `ListOrMap` and `OnceUnmodelled`.
    #[inline(always)]
    pub fn of(self, value: Value) -> FieldType {
        match self {
            FieldType::Either(_, FieldType::ListOrMap(list, _)) if value.kind() == Kind::List => **list,
            FieldType::Either(_, FieldType::ListOrMap(_, map)) if value.kind() == Kind::Map => **map,
            FieldType::Either(_, container) if value.is_container() => *container,
            FieldType::Either(scalar, _) => *scalar,
            FieldType::OnceUnmodelled(_) if value.is_true() => FieldType::Unmodelled(
                "stored-field",
                "an earlier version stored a field as `true`, without its value, so it is ignored",
            ),
            FieldType::OnceUnmodelled(field_type) => *field_type,
            field_type => field_type,
        }
    }
}

impl Struct {
    pub fn position(&self, key: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == key)
    }

    pub fn type_of(&self, key: &str) -> Option<FieldType> {
        let watched = || if let Others::Watched(type_of) = self.others { type_of(key) } else { None };
        self.position(key).map(|at| self.fields[at].field_type).or_else(watched)
    }

    pub fn ignores(&self, key: &str) -> bool {
        match self.others {
            Others::Refused => false,
            Others::Ignored => true,
            Others::Watched(type_of) => type_of(key).is_none(),
            Others::Named(names) => {
                names.as_bytes().split(|byte| *byte == b' ').any(|name| name == key.as_bytes()) && !key.is_empty()
            }
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let others = if let Others::Named(names) = self.others { names } else { "" };
        self.fields.iter().map(|field| field.name).chain(others.split_ascii_whitespace())
    }
}

/// The value of one of a container's variables.
pub fn variable<'a>(env: Value<'a>, name: &str) -> Option<&'a str> {
    env.items().find(|item| item.get("name").raw() == name).map(|item| item.get("value").raw())
}

/// The flags that are read in a list of arguments, each as `NAME=VALUE` or `NAME`. Since any word may be a secret, the
/// next is a value only if it is a duration or starts with a number, or follows `--expander`.
pub fn flags(arguments: Value, is_read: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let (mut words, mut found) = (arguments.items().map(Value::raw).peekable(), Vec::new());
    while let Some(word) = words.next() {
        let is_value = |next: &&str| match word {
            "--expander" => !next.starts_with('-'),
            _ => duration(next).is_ok() || next.split(':').next().is_some_and(|first| first.parse::<f64>().is_ok()),
        };
        let (name, value) =
            word.split_once('=').unwrap_or_else(|| (word, words.peek().copied().filter(is_value).unwrap_or("")));
        if is_read(name, value) {
            found.push(if value.is_empty() { word.into() } else { format!("{name}={value}") });
        }
    }
    found
}
