//! JSON, through serde_json, into the tree.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;

use super::{Builder, File, Kind, SyntaxError, Tree};
use crate::input::limits::DEPTH;

/// Several values in a row, as `jq` prints them, are several documents.
pub(super) fn parse(file: &Arc<File>) -> Result<Tree, SyntaxError> {
    let mut filler = Filler { builder: Builder::new(file), deepest: DEPTH.get() };
    let mut rest = file.text.as_str();
    while !rest.is_empty() {
        let mut parser = Deserializer::from_str(rest);
        parser.disable_recursion_limit();
        (&mut filler).deserialize(&mut parser).map_err(|error| {
            let text = error.to_string();
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            let lines_before = file.text[..file.text.len() - rest.len()].matches('\n').count();
            SyntaxError {
                line: lines_before + error.line(),
                column: error.column(),
                cause: format!("bad JSON: {cause}"),
            }
        })?;
        // Only the parser's stream form tells how far it has read.
        let read = parser.into_iter::<IgnoredAny>().byte_offset();
        rest = rest.get(read..).unwrap_or_default().trim_start();
    }
    Ok(filler.builder.finish())
}

struct Filler {
    builder: Builder,
    deepest: usize,
}

impl Filler {
    fn open<E: de::Error>(&mut self, kind: Kind) -> Result<(), E> {
        self.builder.open(kind);
        if self.builder.depth() > self.deepest { Err(E::custom(DEPTH.refusal())) } else { Ok(()) }
    }

    fn scalar<E>(&mut self, kind: Kind, text: &str) -> Result<(), E> {
        self.builder.scalar(kind, text);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Filler {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Filler {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Kind::Null, "")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(Kind::Bool, if value { "true" } else { "false" })
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(Kind::Number, itoa::Buffer::new().format(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(Kind::Number, itoa::Buffer::new().format(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(Kind::Number, &format!("{value:?}"))
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(Kind::String, value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.open(Kind::List)?;
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.builder.close();
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.open(Kind::Map)?;
        while entries.next_key_seed(Key(&mut self.builder))?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        self.builder.close();
        Ok(())
    }
}

struct Key<'a>(&'a mut Builder);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        self.0.key(key);
        Ok(())
    }
}
