//! A cursor over the tree, with the conversions that every reader needs.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::RangeInclusive;

use super::tree::{Entry, Kind, Origin, Position, Tree};
use super::yaml;
use crate::input::words::{quoted, suggestion};
use crate::model::Error;

/// A value, or the place where one is missing. A missing value reads as null, and null as an empty list or map.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) tree: &'a Tree,
    pub(super) position: Position,
    /// The key that the map at `position` lacks.
    pub(super) missing: Option<&'static str>,
}

impl<'a> Value<'a> {
    #[inline]
    pub(super) fn entry(self) -> &'a Entry {
        &self.tree.entries[self.position.index as usize]
    }

    /// What `Tree::at` takes.
    pub fn position(self) -> Position {
        self.position
    }

    #[inline]
    pub fn kind(self) -> Kind {
        if self.missing.is_some() { Kind::Null } else { self.entry().kind }
    }

    #[inline]
    pub fn exists(self) -> bool {
        self.kind() != Kind::Null
    }

    #[inline]
    pub fn is_container(self) -> bool {
        matches!(self.kind(), Kind::List | Kind::Map)
    }

    /// Kubernetes reads an empty string, list or map as it reads a missing one.
    #[inline]
    pub fn filled(self) -> Option<Value<'a>> {
        (self.exists() && self.entry().len > 0).then_some(self)
    }

    pub fn is_from_command_line(self) -> bool {
        self.entry().origin == Origin::CommandLine
    }

    #[inline]
    pub fn key(self) -> &'a str {
        self.missing.unwrap_or_else(|| self.tree.key(self.entry()))
    }

    #[inline]
    pub fn has_key(self, key: &str) -> bool {
        self.missing.is_none() && self.tree.key_is(self.entry(), key)
    }

    /// A scalar as it was written; otherwise empty.
    #[inline]
    pub fn raw(self) -> &'a str {
        match self.kind() {
            Kind::Null | Kind::List | Kind::Map => "",
            _ => self.tree.text(self.entry().start, self.entry().len),
        }
    }

    /// The same, with YAML's spellings of a number (`0x10`, `010`, `1_000`) turned into decimals.
    pub fn plain(self) -> Cow<'a, str> {
        if self.kind() == Kind::Number { yaml::decimal(self.raw()) } else { self.raw().into() }
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Value<'a>> + Clone {
        let indexes = if self.missing.is_none() { self.entry().children() } else { 0..0 };
        indexes.map(move |index| self.child(index))
    }

    #[inline]
    pub(super) fn child(self, index: u32) -> Value<'a> {
        let is_sharing = self.tree.entries[index as usize].origin == Origin::SharingItem;
        self.tree.at(Position { within: if is_sharing { index } else { self.position.within }, index })
    }

    pub fn has_contents_of(self, other: Value) -> bool {
        let surface = |value: Value| (value.kind(), value.children().count(), value.is_from_command_line());
        let is_same = |(own, other): (Value, Value)| own.key() == other.key() && own.has_contents_of(other);
        (surface(self), self.raw()) == (surface(other), other.raw())
            && (std::ptr::eq(self.tree.children(self.entry()), other.tree.children(other.entry()))
                || self.children().zip(other.children()).all(is_same))
    }

    /// The children that are not null.
    pub fn items(self) -> impl Iterator<Item = Value<'a>> + Clone {
        self.children().filter(|child| child.exists())
    }

    /// Of a key that is there twice, the later counts, as it does for kubectl.
    #[inline(always)]
    pub fn find(self, key: &str) -> Option<Value<'a>> {
        let index = if self.missing.is_none() { self.tree.find(self.entry(), key) } else { None };
        index.map(|index| self.tree.at(Position { index, ..self.position }))
    }

    #[inline(always)]
    pub fn get(self, key: &'static str) -> Value<'a> {
        self.find(key).unwrap_or(Value { missing: self.missing.or(Some(key)), ..self })
    }

    #[inline]
    pub fn optional<T>(self, read: impl FnOnce(Value<'a>) -> Result<T, Error>) -> Result<Option<T>, Error> {
        if self.exists() { read(self).map(Some) } else { Ok(None) }
    }

    #[inline]
    pub fn or<T>(self, default: T, read: impl FnOnce(Value<'a>) -> Result<T, Error>) -> Result<T, Error> {
        if self.exists() { read(self) } else { Ok(default) }
    }

    #[inline]
    pub fn each<T>(self, mut read: impl FnMut(Value<'a>) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        for item in self.items() {
            all.push(read(item)?);
        }
        Ok(all)
    }

    #[inline]
    pub fn required(self) -> Result<Value<'a>, Error> {
        if self.exists() { Ok(self) } else { Err(self.absence()) }
    }

    pub fn non_empty(self) -> Result<Value<'a>, Error> {
        self.required()?.filled().ok_or_else(|| self.error("must not be empty"))
    }

    #[inline]
    pub fn text(self) -> Result<&'a str, Error> {
        self.required().map(Value::raw)
    }

    /// Reads a scalar with a parser whose error is the rest of a sentence that starts with the text.
    pub fn parse<T>(self, parser: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Error> {
        parser(&self.required()?.plain()).map_err(|cause| self.error(format!("{} {cause}", quoted(self.raw()))))
    }

    pub fn is_true(self) -> bool {
        self.kind() == Kind::Bool && yaml::boolean(self.raw()) == Some(true)
    }

    pub fn integer<T>(self, range: RangeInclusive<T>) -> Result<T, Error>
    where
        T: Copy + Display + Into<i128> + TryFrom<i128>,
    {
        self.parse(|text| {
            let from_float = || text.parse::<f64>().ok().filter(|x| x.fract() == 0.0).map(|x| x as i128);
            let number = text.parse::<i128>().ok().or_else(from_float).ok_or("is not a whole number")?;
            let (least, most) = range.into_inner();
            match T::try_from(number) {
                Ok(fitted) if (least.into()..=most.into()).contains(&number) => Ok(fitted),
                _ if number < least.into() => Err(format!("is too low: it must be at least {least}")),
                _ => Err(format!("is past the limit: it must be from {least} to {most}")),
            }
        })
    }

    /// From 0 to the most that Kubernetes' 32-bit fields hold.
    pub fn count(self) -> Result<u32, Error> {
        self.integer(0..=i32::MAX.unsigned_abs())
    }

    pub fn choice<T: Copy>(self, options: &[(&str, T)]) -> Result<T, Error> {
        let names = || options.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        match options.iter().find(|(name, _)| *name == self.raw()) {
            Some((_, chosen)) => Ok(*chosen),
            None if self.filled().is_none() => Err(self.error(format!("is required: one of {}", names()))),
            None => Err(self.error(format!("{} is not one of {}", quoted(self.raw()), names()))),
        }
    }

    /// The first option is the default.
    pub fn choice_or_first<T: Copy>(self, options: &[(&str, T)]) -> Result<T, Error> {
        match (self.filled(), options.first()) {
            (None, Some((_, default))) => Ok(*default),
            _ => self.choice(options),
        }
    }

    /// The one of `keys` that this map has.
    pub fn one_of(self, keys: &[&'static str]) -> Result<Value<'a>, Error> {
        let mut given = keys.iter().map(|key| self.get(key)).filter(|value| value.exists());
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(second)) => Err(second.error(format!("cannot be given with `{}`", first.key()))),
            (None, _) => Err(self.error(format!("needs one of: {}", keys.join(", ")))),
        }
    }

    /// For a `name` that should have been among `names`.
    pub fn unknown<S: AsRef<str>>(self, what: &str, name: &str, names: impl IntoIterator<Item = S>) -> Error {
        self.error(format!("there is no {what} {}{}", quoted(name), suggestion(name, names)))
    }
}
