//! YAML, from a parser's events, into the tree. Scalars and merge keys are read as kubectl reads them: as YAML 1.1.

use std::borrow::Cow;
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, Span, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::respelling::Respelling;
use super::tree::Entry;
use super::{Builder, File, Kind, SyntaxError, Tree, Value};
use crate::input::limits::{ALIASED_MIB, ALIASED_VALUES, DEPTH};

const MERGE_KEY: &str = "<<";

/// Each respelling has the file parsed again, so a file gets only as many as this much text allows.
const MOST_BYTES_PARSED_AGAIN: usize = 256 << 20;

pub(super) fn parse(file: &Arc<File>) -> Result<Tree, SyntaxError> {
    let (mut file, mut parsed_again) = (file.clone(), 0);
    loop {
        match parse_as_written(&file) {
            Err((_, Some(respelling))) if parsed_again < MOST_BYTES_PARSED_AGAIN => {
                let mut text = file.text.clone();
                respelling.apply(&mut text);
                parsed_again += text.len().max(64 << 10);
                file = Arc::new(File { name: file.name.clone(), text });
            }
            parsed => return parsed.map_err(|(error, _)| error),
        }
    }
}

fn parse_as_written(file: &Arc<File>) -> Result<Tree, (SyntaxError, Option<Respelling>)> {
    let mut filler = Filler {
        text: &file.text,
        builder: Builder::new(file),
        open: Vec::new(),
        anchors: FxHashMap::default(),
        deepest: DEPTH.get(),
        values_left: ALIASED_VALUES.get(),
        bytes_left: ALIASED_MIB.get() << 20,
    };
    // The parser looks ahead through flow collections, so it can meet its own limit first.
    let beyond = filler.deepest + 1;
    let options =
        granit_parser::options! { flow_nesting_limit: beyond, block_nesting_limit: beyond, emit_comments: false };
    let at = |mark: &Marker, cause| SyntaxError { line: mark.line(), column: mark.col() + 1, cause };
    for next in Parser::new_from_str_with_options(&file.text, options) {
        let (event, span) = next.map_err(|error| match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => (at(error.marker(), DEPTH.refusal()), None),
            kind => (
                at(error.marker(), format!("bad YAML: {}", error.info())),
                error.marker().byte_offset().and_then(|offset| Respelling::of(kind, &file.text, offset)),
            ),
        })?;
        filler.take(event, &span).map_err(|cause| (at(&span.start, cause), None))?;
    }
    Ok(filler.builder.finish())
}

struct Filler<'a> {
    text: &'a str,
    builder: Builder,
    open: Vec<Collection>,
    /// Each anchor's entries, and how deep they nest.
    anchors: FxHashMap<usize, (Vec<Entry>, usize)>,
    deepest: usize,
    values_left: usize,
    bytes_left: usize,
}

struct Collection {
    at: usize,
    anchor: usize,
    is_map: bool,
    wants_key: bool,
    has_merge_key: bool,
    height: usize,
}

impl Filler<'_> {
    fn take(&mut self, event: Event, span: &Span) -> Result<(), String> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.scalar(&value, style, anchor_id, tag.as_deref(), span)
            }
            Event::SequenceStart { anchor_id, .. } => self.start(Kind::List, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.start(Kind::Map, anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id),
            _ => Ok(()),
        }
    }

    /// Whether the next node is a key. Every node asks once.
    fn is_key(&mut self) -> bool {
        self.open.last_mut().filter(|parent| parent.is_map).is_some_and(|map| {
            map.wants_key = !map.wants_key;
            !map.wants_key
        })
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
        span: &Span,
    ) -> Result<(), String> {
        let plain = matches!(style, ScalarStyle::Plain { .. });
        let start = span.start.byte_offset().map(|start| start + usize::from(!plain));
        let in_file = start.and_then(|start| self.text.get(start..start + value.len()));
        let value = in_file.filter(|text| *text == value).unwrap_or(value);
        let kind = || match tag.map(Tag::core_suffix) {
            Some(Some("int" | "float" | "bool" | "null")) => kind_of(value),
            None if plain => kind_of(value),
            _ => Kind::String,
        };
        let at = self.builder.tree.entries.len();
        if !self.is_key() {
            self.builder.scalar(kind(), value);
            return self.remember(anchor, at, 0);
        }
        if anchor != 0 {
            self.builder.scalar(kind(), value);
            self.remember(anchor, at, 0)?;
            self.builder.tree.entries.truncate(at);
        }
        if let (Some(map), true) = (self.open.last_mut(), plain && value == MERGE_KEY) {
            map.has_merge_key = true;
        }
        self.builder.key(value);
        Ok(())
    }

    fn start(&mut self, kind: Kind, anchor: usize) -> Result<(), String> {
        if self.is_key() {
            return Err("a key must be text, not a list or a map".into());
        }
        let (at, is_map) = (self.builder.tree.entries.len(), kind == Kind::Map);
        self.open.push(Collection { at, anchor, is_map, wants_key: true, has_merge_key: false, height: 0 });
        self.builder.open(kind);
        self.holds(0)
    }

    fn end(&mut self) -> Result<(), String> {
        let Some(ended) = self.open.pop() else { return Ok(()) };
        self.builder.close();
        if ended.has_merge_key {
            self.merge(ended.at)?;
        }
        self.holds(ended.height + 1)?;
        self.remember(ended.anchor, ended.at, ended.height + 1)
    }

    /// Notes that the open collection holds a value of this height.
    fn holds(&mut self, height: usize) -> Result<(), String> {
        if let Some(parent) = self.open.last_mut() {
            parent.height = parent.height.max(height);
        }
        if self.open.len() + height > self.deepest { Err(DEPTH.refusal()) } else { Ok(()) }
    }

    fn remember(&mut self, anchor: usize, at: usize, height: usize) -> Result<(), String> {
        if anchor != 0 {
            let entries = self.builder.tree.entries[at..].to_vec();
            self.spend(&entries)?;
            self.anchors.insert(anchor, (entries, height));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize) -> Result<(), String> {
        let (entries, height) = self.anchors.get(&anchor).cloned().ok_or("an alias is inside its own anchor")?;
        self.spend(&entries)?;
        match (self.is_key(), entries.as_slice()) {
            (false, _) => self.builder.repeat(&entries),
            (true, [key]) if !key.is_container() => {
                let key = self.builder.tree.text(key.start, key.len).to_owned();
                self.builder.key(&key);
            }
            (true, _) => return Err("a key must be text, not a list or a map".into()),
        }
        self.holds(height)
    }

    fn spend(&mut self, entries: &[Entry]) -> Result<(), String> {
        let bytes =
            |entry: &Entry| usize::from(entry.key_len) + if entry.is_container() { 0 } else { entry.len as usize };
        self.values_left = self.values_left.checked_sub(entries.len()).ok_or_else(|| ALIASED_VALUES.refusal())?;
        self.bytes_left =
            self.bytes_left.checked_sub(entries.iter().map(bytes).sum()).ok_or_else(|| ALIASED_MIB.refusal())?;
        Ok(())
    }

    /// Rewrites the map that was just closed. Its own keys win, then those of the maps that are merged first.
    fn merge(&mut self, at: usize) -> Result<(), String> {
        let tree = &self.builder.tree;
        let (merges, mut kept): (Vec<Value>, Vec<Value>) =
            tree.at(at as u32).children().partition(|child| child.has_key(MERGE_KEY));
        let mut keys: FxHashSet<&str> = kept.iter().map(|child| child.key()).collect();
        for merge in merges {
            for source in if merge.kind() == Kind::List { merge.children().collect() } else { vec![merge] } {
                if source.kind() != Kind::Map {
                    return Err("the merge key `<<` takes a map or a list of maps".into());
                }
                kept.extend(source.children().filter(|child| !keys.contains(child.key())));
                keys.extend(source.children().map(Value::key));
            }
        }
        let range = |child: &Value| child.index as usize..child.index as usize + child.entry().size();
        let below: Vec<Entry> = kept.iter().flat_map(|child| &tree.entries[range(child)]).copied().collect();
        let entries = &mut self.builder.tree.entries;
        entries[at].len = below.len() as u32;
        entries.splice(at + 1.., below);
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
