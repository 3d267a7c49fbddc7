//! JSON into the tree. serde_json reads only escapes and fractions: it cannot tell lines, stop within a list, or pass
//! over a part that it has just seen.

use rustc_hash::FxHashMap;

use super::gaps::Gaps;
use super::tree::Entry;
use super::{Builder, Kind, SyntaxError};
use crate::input::limits::{DEPTH, FILE_MIB};

/// Several values in a row, as `jq` prints them, are several documents.
pub(super) fn parse(text: &str, builder: &mut Builder, gaps: &mut Gaps) -> Result<(), SyntaxError> {
    let mut parser = Parser::new(text, builder, gaps);
    while parser.skip_space().is_some() {
        parser.value(parser.at).map_err(|cause| {
            let before = &text.as_bytes()[..parser.at.min(text.len())];
            let column = before.iter().rev().take_while(|byte| **byte != b'\n').count() + 1;
            SyntaxError { line: parser.line as usize, column, cause }
        })?;
    }
    Ok(())
}

/// Reads as many whole objects as `text` opens with, each after `separator`. Gives their length and count, and whether
/// something else follows them in good order.
pub(super) fn parse_items(text: &str, separator: Option<u8>, builder: &mut Builder) -> (usize, usize, bool) {
    let gaps = &mut Gaps::default();
    let mut parser = Parser { recent: Some(FxHashMap::default()), ..Parser::new(text, builder, gaps) };
    let (mut length, mut count) = (0, 0);
    while parser.skip_space() == Some(b'{') {
        if parser.value(parser.at).is_err() {
            return (length, count, false);
        }
        (length, count) = (parser.at, count + 1);
        if separator.is_some_and(|separator| !parser.takes(separator)) {
            break;
        }
    }
    (length, count, true)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    builder: &'a mut Builder,
    gaps: &'a mut Gaps,
    deepest: usize,
    /// By path, if items share their parts.
    recent: Option<FxHashMap<u64, Recent<'a>>>,
}

/// The last list or map at some path.
struct Recent<'a> {
    text: &'a [u8],
    line_breaks: u32,
    entry: Entry,
}

const EACH_BYTE: u64 = u64::MAX / 255;

impl<'a> Parser<'a> {
    fn new(text: &'a str, builder: &'a mut Builder, gaps: &'a mut Gaps) -> Parser<'a> {
        builder.line = 1;
        Parser { text, at: 0, line: 1, builder, gaps, deepest: DEPTH.get(), recent: None }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    fn next_eight(&self) -> Option<u64> {
        self.rest().first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Gives the byte that follows.
    #[inline(always)]
    fn skip_space(&mut self) -> Option<u8> {
        loop {
            match *self.rest().first()? {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' => self.start_line(),
                byte => return Some(byte),
            }
        }
    }

    /// Indentation is more than half of a dump.
    #[inline]
    fn start_line(&mut self) {
        (self.at, self.line) = (self.at + 1, self.line.wrapping_add(1));
        self.builder.line = self.gaps.line_in_file(self.line);
        while let Some(bytes) = self.next_eight() {
            let spaces = (bytes ^ (EACH_BYTE * u64::from(b' '))).trailing_zeros() as usize / 8;
            self.at += spaces;
            if spaces < 8 {
                break;
            }
        }
    }

    #[inline(always)]
    fn takes(&mut self, byte: u8) -> bool {
        let is_next = self.skip_space() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[cold]
    fn expected(&self, what: &str) -> String {
        format!("bad JSON: {}expected {what}", if self.rest().is_empty() { "the text ends early; " } else { "" })
    }

    /// Its line is that of the offset `from`.
    fn value(&mut self, from: usize) -> Result<(), String> {
        match self.skip_space() {
            Some(b'{') => self.container(from, Kind::Map, b'}')?,
            Some(b'[') => self.container(from, Kind::List, b']')?,
            Some(b'"') => match self.plain_string() {
                Some(text) => self.builder.scalar(Kind::String, text),
                None => {
                    let text = self.escaped_string()?;
                    if !self.gaps.fill(&text, self.builder)? {
                        self.builder.scalar(Kind::String, &text);
                    }
                }
            },
            _ => self.word()?,
        }
        if self.builder.bytes() > self.gaps.most_bytes { Err(FILE_MIB.refusal()) } else { Ok(()) }
    }

    fn container(&mut self, from: usize, kind: Kind, closer: u8) -> Result<(), String> {
        let (path, all) = (self.builder.path(), &self.text.as_bytes()[from..]);
        let first_line = self.line.wrapping_sub(line_breaks(&all[..self.at - from]));
        if let Some(recent) = self.recent.as_ref().and_then(|recent| recent.get(&path))
            && all.starts_with(recent.text)
        {
            self.builder.push(kind, (recent.entry.start, recent.entry.len));
            (self.at, self.line) = (from + recent.text.len(), first_line + recent.line_breaks);
            self.builder.line = self.line;
            return Ok(());
        }
        self.builder.open(kind);
        if self.builder.depth() > self.deepest {
            return Err(DEPTH.refusal());
        }
        self.at += 1;
        let mut is_closed = self.takes(closer);
        while !is_closed {
            self.skip_space();
            let from = if kind == Kind::Map { self.key()? } else { self.at };
            self.value(from)?;
            is_closed = self.takes(closer);
            if !is_closed && !self.takes(b',') {
                return Err(self.expected(&format!("`,` or `{}`", char::from(closer))));
            }
        }
        self.builder.close();
        if let (Some(recent), Some(&entry)) = (&mut self.recent, self.builder.pending.last()) {
            recent.insert(path, Recent { text: &all[..self.at - from], line_breaks: self.line - first_line, entry });
        }
        Ok(())
    }

    /// Takes the colon too, and gives the offset of the key's end.
    #[inline]
    fn key(&mut self) -> Result<usize, String> {
        if self.rest().first() != Some(&b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        match self.plain_string() {
            Some(key) => self.builder.key(key),
            None => {
                let key = self.escaped_string()?;
                self.builder.key(&key);
            }
        }
        let end = self.at;
        if self.takes(b':') { Ok(end) } else { Err(self.expected("`:`")) }
    }

    /// `None`, with nothing taken, for any other string.
    #[inline(always)]
    fn plain_string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.at += 1;
        while let Some(bytes) = self.next_eight() {
            let below = |bytes: u64, bound: u64| bytes.wrapping_sub(EACH_BYTE * bound) & !bytes;
            let equal = |byte: u8| below(bytes ^ (EACH_BYTE * u64::from(byte)), 1);
            let stops = (below(bytes, 0x20) | equal(b'"') | equal(b'\\')) & (EACH_BYTE << 7);
            self.at += stops.trailing_zeros() as usize / 8;
            if stops != 0 {
                break;
            }
        }
        let text = self.text.get(start + 1..self.at).filter(|_| self.rest().first() == Some(&b'"'));
        self.at = if text.is_some() { self.at + 1 } else { start };
        text
    }

    fn escaped_string(&mut self) -> Result<String, String> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let text = strings.next().and_then(Result::ok);
        let text = text.ok_or("bad JSON: this string is not closed on its line, or has a bad escape")?;
        self.at += strings.byte_offset();
        Ok(text)
    }

    fn word(&mut self) -> Result<(), String> {
        let length =
            self.rest().iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        match self.text.get(self.at..self.at + length).unwrap_or_default() {
            "null" => self.builder.scalar(Kind::Null, ""),
            word @ ("true" | "false") => self.builder.scalar(Kind::Bool, word),
            word if word == "0" || !word.starts_with(['0', '+']) && word.parse::<u64>().is_ok() => {
                self.builder.scalar(Kind::Number, word);
            }
            word => {
                let number: serde_json::Number = word.parse().map_err(|_| self.expected("a value"))?;
                let fraction = number.as_f64().filter(|_| number.is_f64());
                self.builder.scalar(Kind::Number, &fraction.map_or(number.to_string(), |it| format!("{it:?}")));
            }
        }
        self.at += length;
        Ok(())
    }
}

fn line_breaks(text: &[u8]) -> u32 {
    text.iter().map(|byte| u32::from(*byte == b'\n')).sum()
}
