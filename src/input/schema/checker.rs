//! Checks a document against its table of fields.

use super::field_type::{FieldType, Others, Struct};
use super::kubernetes::{CONTAINER, POD_SPEC};
use crate::input::document::{Kind, Recent, Value};
use crate::input::words::{nearest, quoted, shortened, suggestion};
use crate::model::{Error, Findings};

/// Checks the kinds of values and the names of fields, so that readers need not.
pub struct Checker<'a> {
    pub findings: &'a mut Findings,
    /// What warnings call the object.
    pub subject: &'a dyn Fn() -> String,
}

/// Some maps that were checked with nothing to say, so that a dump's many equal ones need not be.
#[derive(Default)]
pub struct Passed {
    recent: Recent<()>,
    warnings: usize,
}

impl Checker<'_> {
    pub fn check(&mut self, value: Value, field_type: FieldType) -> Result<(), Error> {
        self.check_unless(&mut Passed::default(), value, field_type)
    }

    pub fn check_unless(&mut self, passed: &mut Passed, value: Value, field_type: FieldType) -> Result<(), Error> {
        let (kind, field_type) = (value.kind(), field_type.of(value));
        let expected = match field_type {
            _ if kind == Kind::Null => return Ok(()),
            FieldType::String if kind == Kind::String => return Ok(()),
            FieldType::String if value.is_container() => "a string",
            FieldType::String if !value.is_from_command_line() => {
                return Err(value.error(format!("must be a string: put {} in quotes", quoted(value.raw()))));
            }
            FieldType::Integer if kind != Kind::Number => "a whole number, without quotes",
            FieldType::Bool if kind != Kind::Bool => "true or false, without quotes",
            FieldType::List(item) if kind == Kind::List => return self.check_items(passed, value, *item),
            FieldType::Map(item) if kind == Kind::Map => {
                return value.children().try_for_each(|v| self.check_unless(passed, v, *item));
            }
            FieldType::Struct(fields) if kind == Kind::Map => {
                let (contents, warnings) = (value.contents_as(fields), passed.warnings);
                if passed.recent.get(contents).is_none() {
                    self.check_fields(passed, value, fields)?;
                    if passed.warnings == warnings {
                        passed.recent.set(contents, ());
                    }
                }
                return Ok(());
            }
            FieldType::List(_) => "a list",
            FieldType::Map(_) | FieldType::Struct(_) => "a map",
            FieldType::Embedded | FieldType::Variable(_) | FieldType::Flags(_) => return Ok(()),
            FieldType::Unmodelled(code, warning) => {
                if value.filled().is_some() {
                    passed.warnings += 1;
                    self.findings.warn(code, &warning.replace("{}", &shortened(value.key())), (self.subject)());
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
    fn check_items(&mut self, passed: &mut Passed, list: Value, field_type: FieldType) -> Result<(), Error> {
        let refuses_null = matches!(field_type, FieldType::Struct(of) if !matches!(of.others, Others::Refused));
        list.children().try_for_each(|item| match item.kind() {
            Kind::Null if refuses_null => Err(item.error("is an empty item")),
            _ => self.check_unless(passed, item, field_type),
        })
    }

    fn check_fields(&mut self, passed: &mut Passed, map: Value, of: &'static Struct) -> Result<(), Error> {
        let strict = matches!(of.others, Others::Refused);
        let mut seen = 0u64;
        for child in map.children() {
            let key = child.key();
            let Some(at) = of.position(key) else {
                if of.ignores(key) {
                    continue;
                }
                if let Some(watched) = of.type_of(key) {
                    self.check_unless(passed, child, watched)?;
                    continue;
                }
                if strict || child.is_from_command_line() {
                    return Err(child.error(format!("unknown field{}", suggestion(key, of.names()))));
                }
                let cause = format!("the unknown field {} in {} is ignored", quoted(key), of.name);
                passed.warnings += 1;
                self.findings.warn_and_advise("unknown-field", &cause, (self.subject)(), || advice(key, of));
                continue;
            };
            if seen & (1 << at) != 0 {
                if strict {
                    return Err(child.error("is given twice"));
                }
                let cause = format!("`{key}` is given twice in {}, and only the later counts", of.name);
                passed.warnings += 1;
                self.findings.warn("repeated-field", &cause, (self.subject)());
            }
            seen |= 1 << at;
            self.check_unless(passed, child, of.fields[at].field_type)?;
        }
        Ok(())
    }
}

fn advice(key: &str, of: &Struct) -> String {
    match (nearest(key, of.names()), [&POD_SPEC, &CONTAINER].into_iter().find(|home| home.position(key).is_some())) {
        (_, Some(home)) => format!(" (it belongs in {})", home.name),
        (Some(name), None) => format!(" (did you mean `{name}`?)"),
        (None, None) => String::new(),
    }
}
