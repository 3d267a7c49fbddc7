//! Some rows of a table, held by column.

use std::iter::Zip;
use std::ops::Range;
use std::slice::IterMut;

use crate::model::Time;

/// Among the values, an empty cell. As the bits of a number, it is not a number.
const EMPTY: u64 = u64::MAX;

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

/// Also the size of a Parquet row group. With a power of two, a row's cells would all fall into one set of the cache.
pub const BATCH_ROWS: usize = 25_000;

/// A column's kind, and its texts end to end.
type Texts = (Kind, Vec<u8>);

pub struct Batch {
    pub rows: usize,
    texts: Vec<Texts>,
    /// `BATCH_ROWS` for each column: microseconds, counts, the bits of numbers, or where each text ends.
    values: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
    values: &'a [u64],
}

impl Batch {
    pub fn new(kinds: impl Iterator<Item = Kind>) -> Batch {
        let texts: Vec<_> = kinds.map(|kind| (kind, Vec::new())).collect();
        Batch { rows: 0, values: vec![0; texts.len() * BATCH_ROWS], texts }
    }

    /// It keeps its memory.
    pub fn cleared(mut self) -> Batch {
        self.texts.iter_mut().for_each(|(_, bytes)| bytes.clear());
        Batch { rows: 0, ..self }
    }

    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        let columns = self.texts.iter().zip(self.values.chunks(BATCH_ROWS));
        columns.map(|((kind, bytes), values)| Column { kind: *kind, bytes, values })
    }

    /// There has to be room for it.
    #[inline]
    pub fn row(&mut self) -> Row<'_> {
        self.rows += 1;
        Row { index: self.rows - 1, columns: self.texts.iter_mut().zip(self.values.as_chunks_mut().0) }
    }
}

impl Column<'_> {
    /// Of a column that is not of text. `None` for an empty cell.
    #[inline]
    pub fn value(&self, row: usize) -> Option<u64> {
        Some(self.values[row]).filter(|&value| value != EMPTY || self.kind == Kind::Seed)
    }

    /// Where a row's text lies in `bytes`. `None` for an empty cell.
    #[inline]
    pub fn span(&self, row: usize) -> Option<Range<usize>> {
        let start = row.checked_sub(1).map_or(0, |before| self.values[before]);
        Some(start as usize..self.values[row] as usize).filter(|span| !span.is_empty())
    }
}

/// Each call fills the next column.
pub struct Row<'a> {
    index: usize,
    columns: Zip<IterMut<'a, Texts>, IterMut<'a, [u64; BATCH_ROWS]>>,
}

impl Row<'_> {
    #[inline]
    pub fn text<'t>(&mut self, text: impl Into<Option<&'t str>>) -> &mut Self {
        if let Some(((kind, bytes), ends)) = self.columns.next() {
            debug_assert!(matches!(kind, Kind::Label | Kind::Text));
            bytes.extend_from_slice(text.into().unwrap_or_default().as_bytes());
            ends[self.index] = bytes.len() as u64;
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
        if let Some(((own_kind, _), values)) = self.columns.next() {
            debug_assert_eq!(*own_kind, kind);
            values[self.index] = value.unwrap_or(EMPTY);
        }
        self
    }
}
