//! YAML, from a parser's events, into the tree. Scalars and merge keys are read as kubectl reads them: as YAML 1.1.

use std::borrow::Cow;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gaps::Gaps;
use super::respelling::Respelling;
use super::tree::Entry;
use super::{Builder, Kind, SyntaxError};
use crate::input::limits::{ALIASED_MIB, ALIASED_VALUES, DEPTH, FILE_MIB};

const MERGE_KEY: &str = "<<";
const BAD_KEY: &str = "a key must be text, not a list or a map";

pub(super) fn parse(
    text: &str,
    builder: &mut Builder,
    gaps: &mut Gaps,
) -> Result<(), (SyntaxError, Option<Respelling>)> {
    let mut filler = Filler::new(builder, gaps);
    let at = |mark: &Marker, cause| SyntaxError { line: mark.line(), column: mark.col() + 1, cause };
    for next in events(text) {
        // Events are large, so they are only borrowed.
        let (event, span) = next.as_ref().map_err(|error| match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => (at(error.marker(), DEPTH.refusal()), None),
            kind => (
                at(error.marker(), format!("bad YAML: {}", error.info())),
                error.marker().byte_offset().and_then(|offset| Respelling::of(kind, text, offset)),
            ),
        })?;
        filler.take(event, &span.start).map_err(|cause| (at(&span.start, cause), None))?;
    }
    Ok(())
}

/// Of text that is cut out of a file: documents, or else the items of its one list. `None` if it is anything else, or
/// has an anchor, which the rest of the file might use.
pub(super) fn parse_items(text: &str, are_documents: bool, builder: &mut Builder) -> Option<()> {
    let gaps = &mut Gaps::default();
    let (mut filler, mut lists) = (Filler::new(builder, gaps), 0);
    for next in events(text) {
        match next.as_ref().ok()? {
            (Event::SequenceStart { .. }, _) if !are_documents && lists == 0 => lists += 1,
            (Event::SequenceEnd { .. }, _) if filler.open.is_empty() => lists += 1,
            (Event::DocumentStart { .. }, _) if lists > 0 => return None,
            (event, span) => filler.take(event, &span.start).ok().filter(|()| filler.anchors.is_empty())?,
        }
    }
    Some(())
}

fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    // The parser looks ahead through flow collections, so it can meet its own limit first.
    let beyond = DEPTH.get() + 1;
    let options =
        granit_parser::options! { flow_nesting_limit: beyond, block_nesting_limit: beyond, emit_comments: false };
    Parser::new_from_str_with_options(text, options)
}

struct Filler<'a> {
    builder: &'a mut Builder,
    gaps: &'a mut Gaps,
    open: Vec<Collection>,
    /// Each anchor's value, with its own line.
    anchors: FxHashMap<usize, Entry>,
    deepest: usize,
    values_left: usize,
    bytes_left: usize,
}

struct Collection {
    /// Among the builder's pending entries.
    at: usize,
    anchor: usize,
    is_map: bool,
    wants_key: bool,
    has_merge_key: bool,
}

impl<'a> Filler<'a> {
    fn new(builder: &'a mut Builder, gaps: &'a mut Gaps) -> Filler<'a> {
        let (deepest, values_left, bytes_left) = (DEPTH.get(), ALIASED_VALUES.get(), ALIASED_MIB.get() << 20);
        Filler { builder, gaps, open: Vec::new(), anchors: FxHashMap::default(), deepest, values_left, bytes_left }
    }

    fn take(&mut self, event: &Event, start: &Marker) -> Result<(), String> {
        self.builder.line = self.gaps.line_in_file(start.line() as u32);
        match *event {
            Event::Scalar { ref value, style, anchor_id, ref tag, .. } => {
                self.scalar(value, style, anchor_id, tag.as_deref())?
            }
            Event::SequenceStart { anchor_id, .. } => self.start(Kind::List, anchor_id)?,
            Event::MappingStart { anchor_id, .. } => self.start(Kind::Map, anchor_id)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id)?,
            _ => {}
        }
        if self.builder.bytes() > self.gaps.most_bytes { Err(FILE_MIB.refusal()) } else { Ok(()) }
    }

    /// Whether the next node is a key. Every node asks once.
    fn is_key(&mut self) -> bool {
        self.open.last_mut().filter(|parent| parent.is_map).is_some_and(|map| {
            map.wants_key = !map.wants_key;
            !map.wants_key
        })
    }

    fn scalar(&mut self, value: &str, style: ScalarStyle, anchor: usize, tag: Option<&Tag>) -> Result<(), String> {
        let plain = matches!(style, ScalarStyle::Plain { .. });
        let kind = || match tag.map(Tag::core_suffix) {
            Some(Some("int" | "float" | "bool" | "null")) => kind_of(value),
            None if plain => kind_of(value),
            _ => Kind::String,
        };
        if !self.is_key() {
            if plain || !self.gaps.fill(value, self.builder)? {
                self.builder.scalar(kind(), value);
                self.remember(anchor);
            }
            return Ok(());
        }
        if anchor != 0 {
            self.builder.scalar(kind(), value);
            self.remember(anchor);
            self.builder.pending.pop();
        }
        if let (Some(map), true) = (self.open.last_mut(), plain && value == MERGE_KEY) {
            map.has_merge_key = true;
        }
        self.builder.key(value);
        Ok(())
    }

    fn start(&mut self, kind: Kind, anchor: usize) -> Result<(), String> {
        if self.is_key() {
            return Err(BAD_KEY.into());
        }
        let (at, is_map) = (self.builder.pending.len(), kind == Kind::Map);
        self.open.push(Collection { at, anchor, is_map, wants_key: true, has_merge_key: false });
        self.descend(kind)
    }

    fn descend(&mut self, kind: Kind) -> Result<(), String> {
        self.builder.open(kind);
        if self.builder.depth() > self.deepest { Err(DEPTH.refusal()) } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), String> {
        let Some(ended) = self.open.pop() else { return Ok(()) };
        if ended.has_merge_key {
            self.merge(ended.at)?;
        }
        self.builder.close();
        self.remember(ended.anchor);
        Ok(())
    }

    /// The value that was added last.
    fn remember(&mut self, anchor: usize) {
        if let Some(&entry) = self.builder.pending.last().filter(|_| anchor != 0) {
            self.anchors.insert(anchor, Entry { line: entry.line.wrapping_add(self.builder.parent_line()), ..entry });
        }
    }

    fn alias(&mut self, anchor: usize) -> Result<(), String> {
        let entry = *self.anchors.get(&anchor).ok_or("an alias is inside its own anchor")?;
        match self.is_key() {
            false => self.repeat(entry),
            true if entry.is_container() => Err(BAD_KEY.into()),
            true => {
                self.spend(entry)?;
                let key = self.builder.tree.text(entry.start, entry.len).to_owned();
                self.builder.key(&key);
                Ok(())
            }
        }
    }

    /// Adds a copy, since a value has to have one place. `entry` has its own line.
    fn repeat(&mut self, entry: Entry) -> Result<(), String> {
        self.spend(entry)?;
        if !entry.is_container() {
            self.builder.push(entry.kind, (entry.start, entry.len));
            return Ok(());
        }
        self.descend(entry.kind)?;
        for index in entry.children() {
            let child = self.builder.tree.entries[index as usize];
            self.builder.line = entry.line.wrapping_add(child.line);
            self.builder.key_like(&child);
            self.repeat(Entry { line: self.builder.line, ..child })?;
        }
        self.builder.close();
        Ok(())
    }

    fn spend(&mut self, entry: Entry) -> Result<(), String> {
        let bytes = usize::from(entry.key_len) + if entry.is_container() { 0 } else { entry.len as usize };
        self.values_left = self.values_left.checked_sub(1).ok_or_else(|| ALIASED_VALUES.refusal())?;
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| ALIASED_MIB.refusal())?;
        Ok(())
    }

    /// Rewrites the map that is about to close. Its own keys win, then those of the maps that are merged first.
    fn merge(&mut self, at: usize) -> Result<(), String> {
        let Builder { tree, pending, .. } = &mut *self.builder;
        let (merges, mut kept): (Vec<Entry>, Vec<Entry>) =
            pending.drain(at + 1..).partition(|child| tree.key_is(child, MERGE_KEY));
        let lifted = |parent: Entry| {
            tree.children(&parent)
                .iter()
                .map(move |child| Entry { line: child.line.wrapping_add(parent.line), ..*child })
        };
        let mut keys: FxHashSet<&str> = kept.iter().map(|child| tree.key(child)).collect();
        for merge in merges {
            for source in if merge.kind == Kind::List { lifted(merge).collect() } else { vec![merge] } {
                if source.kind != Kind::Map {
                    return Err("the merge key `<<` takes a map or a list of maps".into());
                }
                kept.extend(lifted(source).filter(|child| !keys.contains(tree.key(child))));
                keys.extend(lifted(source).map(|child| tree.key(&child)));
            }
        }
        pending.extend(kept);
        Ok(())
    }
}

fn kind_of(plain: &str) -> Kind {
    match plain.as_bytes().first() {
        _ if matches!(plain, "" | "~" | "null" | "Null" | "NULL") => Kind::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') if decimal(plain).parse().is_ok_and(f64::is_finite) => Kind::Number,
        _ if boolean(plain).is_some() => Kind::Bool,
        _ => Kind::String,
    }
}

pub(super) fn boolean(plain: &str) -> Option<bool> {
    match plain {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

pub(super) fn decimal(number: &str) -> Cow<'_, str> {
    let text: Cow<str> = if number.contains('_') { number.replace('_', "").into() } else { number.into() };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', b'0'..=b'7', ..] => (8, unsigned),
        _ => return text,
    };
    match u64::from_str_radix(digits, radix) {
        Ok(value) => format!("{}{value}", if text.starts_with('-') { "-" } else { "" }).into(),
        Err(_) => text,
    }
}
