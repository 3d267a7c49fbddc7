//! Some rows of a table, held by column. Labels are numbered as they come, so that each format encodes one only once.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::model::Time;

/// In `Column::values`, an empty cell. As the bits of a number, it is not a number.
const EMPTY: u64 = u64::MAX;
/// In `Column::codes`, an empty cell.
pub const NO_TEXT: u16 = u16::MAX;
pub const SHORT_TEXT: usize = 32;
/// Also the size of a Parquet row group. It is below `NO_TEXT`, so a batch's texts can be numbered in 16 bits.
pub const BATCH_ROWS: usize = 25_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Text that many rows share.
    Label,
    /// Text that differs from row to row.
    Text,
    Seconds,
    Count,
    /// As `Count`, but never empty, and with all 64 bits.
    Seed,
    Number,
}

pub struct Batch {
    pub rows: usize,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub kind: Kind,
    /// Microseconds, counts, or the bits of numbers.
    pub values: Vec<u64>,
    /// For labels and text: indexes into `texts`.
    pub codes: Vec<u16>,
    pub texts: Texts,
    known_labels: HashTable<(Key, u16)>,
    last_label: (Key, u16),
}

/// A text's length and its two ends. That is all of a short text, which can so be compared without being read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Key(usize, u64, u64);

impl Key {
    #[inline]
    fn of(text: &[u8]) -> Key {
        let length = text.len();
        if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
            Key(length, u64::from_le_bytes(*first), u64::from_le_bytes(*last))
        } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
            Key(length, u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
        } else {
            Key(length, text.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), 0)
        }
    }

    fn is_whole(self) -> bool {
        self.0 <= 16
    }
}

/// Strings, end to end.
#[derive(Clone)]
pub struct Texts {
    bytes: Vec<u8>,
    bounds: Vec<usize>,
}

impl Texts {
    pub fn new() -> Texts {
        Texts { bytes: Vec::new(), bounds: vec![0] }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn get(&self, code: u16) -> &[u8] {
        &self.bytes[self.bounds[usize::from(code)]..self.bounds[usize::from(code) + 1]]
    }

    /// A copy of a fixed size is much cheaper than a call, so a short text is copied with what follows it, and cut.
    #[inline]
    pub fn append_to(&self, out: &mut Vec<u8>, code: u16) {
        let (start, end) = (self.bounds[usize::from(code)], self.bounds[usize::from(code) + 1]);
        match self.bytes[start..].first_chunk::<SHORT_TEXT>().filter(|_| end - start <= SHORT_TEXT) {
            Some(padded) => {
                let length = out.len() + end - start;
                out.extend_from_slice(padded);
                out.truncate(length);
            }
            None => out.extend_from_slice(&self.bytes[start..end]),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.bounds.windows(2).map(|bounds| &self.bytes[bounds[0]..bounds[1]])
    }

    pub fn all_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) -> u16 {
        self.bytes.extend_from_slice(text);
        self.bounds.push(self.bytes.len());
        (self.len() - 1) as u16
    }
}

impl Batch {
    pub fn new(kinds: impl Iterator<Item = Kind>) -> Batch {
        Batch { rows: 0, columns: kinds.map(Column::new).collect() }
    }

    /// It keeps its memory.
    pub fn cleared(mut self) -> Batch {
        self.columns.iter_mut().for_each(Column::clear);
        Batch { rows: 0, ..self }
    }

    /// There has to be room for it.
    #[inline]
    pub fn row(&mut self) -> Row<'_> {
        self.rows += 1;
        Row(self.columns.iter_mut())
    }
}

impl Column {
    fn new(kind: Kind) -> Column {
        let (values, codes, known_labels, last_label) = Default::default();
        Column { kind, values, codes, texts: Texts::new(), known_labels, last_label }
    }

    fn clear(&mut self) {
        self.values.clear();
        self.codes.clear();
        self.texts.bytes.clear();
        self.texts.bounds.truncate(1);
        self.known_labels.clear();
        self.last_label = Default::default();
    }

    /// Whether one of `values` is more than the mark of an empty cell.
    #[inline]
    pub fn is_filled(&self, value: u64) -> bool {
        value != EMPTY || self.kind == Kind::Seed
    }

    /// `text` is not empty.
    #[inline]
    fn code_of(&mut self, text: &[u8]) -> u16 {
        if self.kind == Kind::Text {
            return self.texts.push(text);
        }
        let key = Key::of(text);
        if key != self.last_label.0 || !key.is_whole() {
            self.last_label = (key, self.look_up(key, text));
        }
        self.last_label.1
    }

    fn look_up(&mut self, key: Key, text: &[u8]) -> u16 {
        let Column { texts, known_labels, .. } = self;
        let hash = |text: &[u8]| FxBuildHasher.hash_one(text);
        let is_it = |&(other, code): &(Key, u16)| other == key && (key.is_whole() || texts.get(code) == text);
        if let Some(&(_, code)) = known_labels.find(hash(text), is_it) {
            return code;
        }
        let code = texts.push(text);
        known_labels.insert_unique(hash(text), (key, code), |&(_, code)| hash(texts.get(code)));
        code
    }

    pub fn is_constant(&self) -> bool {
        self.values.iter().all(|&value| value == self.values[0]) && self.codes.iter().all(|&code| code == self.codes[0])
    }
}

/// Each call fills the next column.
pub struct Row<'a>(std::slice::IterMut<'a, Column>);

impl Row<'_> {
    #[inline]
    pub fn text<'t>(&mut self, text: impl Into<Option<&'t str>>) -> &mut Self {
        if let Some(column) = self.0.next() {
            debug_assert!(matches!(column.kind, Kind::Label | Kind::Text));
            let code = text.into().filter(|text| !text.is_empty()).map(|text| column.code_of(text.as_bytes()));
            column.codes.push(code.unwrap_or(NO_TEXT));
        }
        self
    }

    #[inline]
    pub fn time(&mut self, time: impl Into<Option<Time>>) -> &mut Self {
        self.value(Kind::Seconds, time.into().map(|time| time.0))
    }

    #[inline]
    pub fn count(&mut self, count: impl Into<Option<u64>>) -> &mut Self {
        self.value(Kind::Count, count.into())
    }

    pub fn seed(&mut self, seed: u64) -> &mut Self {
        self.value(Kind::Seed, Some(seed))
    }

    #[inline]
    pub fn number(&mut self, number: impl Into<Option<f64>>) -> &mut Self {
        self.value(Kind::Number, number.into().map(f64::to_bits))
    }

    #[inline]
    fn value(&mut self, kind: Kind, value: Option<u64>) -> &mut Self {
        if let Some(column) = self.0.next() {
            debug_assert_eq!(column.kind, kind);
            column.values.push(value.unwrap_or(EMPTY));
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_differ_in_any_one_byte_stay_apart() {
        let mut labels = Vec::new();
        for length in 1..40 {
            labels.extend(
                (0..=length).map(|odd| (0..length).map(|at| if at == odd { 'b' } else { 'a' }).collect::<String>()),
            );
        }
        let mut batch = Batch::new([Kind::Label].into_iter());
        for label in labels.iter().chain(&labels) {
            batch.row().text(label.as_str());
        }
        let Column { codes, texts, .. } = &batch.columns[0];
        assert_eq!(texts.len(), labels.len());
        assert!(codes.iter().zip(labels.iter().cycle()).all(|(&code, label)| texts.get(code) == label.as_bytes()));
    }
}
