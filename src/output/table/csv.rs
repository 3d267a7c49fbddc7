//! Writes batches as CSV.
//!
//! The `csv` crate quotes each label once for a batch, and the rows are put together here: its writer, which looks at
//! every cell, took 8% of the processor time of a run of 150,000 pods.

use std::fs::File;
use std::io::{self, Write};

use super::Encoder;
use super::batch::{Batch, Column, Kind, NO_TEXT, SHORT_TEXT, Texts};
use crate::model::Time;

/// Small enough to stay in the cache on its way to the file.
const WRITE_BYTES: usize = 128 << 10;

/// Lets the last of some texts be copied as quickly as the others.
const PADDING: &[u8] = &[0; SHORT_TEXT];

struct CsvFile {
    file: File,
    buffer: Vec<u8>,
}

pub(super) fn open(file: File, columns: &[(&str, Kind)]) -> io::Result<Box<dyn Encoder>> {
    let names = columns.iter().map(|(name, _)| cell(name.as_bytes())).collect::<io::Result<Vec<_>>>()?;
    let mut buffer = names.join(&b',');
    buffer.push(b'\n');
    Ok(Box::new(CsvFile { file, buffer }))
}

impl Encoder for CsvFile {
    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        // Columns that never change in this batch are spelt out once, with the separators, as what follows a cell.
        let (mut varying, mut fixed, mut between) = (Vec::new(), Texts::new(), Vec::new());
        for column in &batch.columns {
            let texts = escape(&column.texts)?;
            if column.is_constant() {
                push_cell(&mut between, column, &texts, 0);
            } else {
                fixed.push(&std::mem::take(&mut between));
                varying.push((column, texts));
            }
            between.push(b',');
        }
        between.pop();
        fixed.push(&[&between[..], b"\n"].concat());
        fixed.push(PADDING);
        let out = &mut self.buffer;
        for row in 0..batch.rows {
            fixed.append_to(out, 0);
            for ((column, texts), next) in varying.iter().zip(1..) {
                push_cell(out, column, texts, row);
                fixed.append_to(out, next);
            }
            if out.len() >= WRITE_BYTES {
                self.file.write_all(out)?;
                out.clear();
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.file.write_all(&self.buffer)
    }
}

#[inline(always)]
fn push_cell(out: &mut Vec<u8>, column: &Column, texts: &Texts, row: usize) {
    match column.kind {
        Kind::Label | Kind::Text if column.codes[row] == NO_TEXT => {}
        Kind::Label | Kind::Text => texts.append_to(out, column.codes[row]),
        _ if !column.is_filled(column.values[row]) => {}
        Kind::Count | Kind::Seed => push_whole(out, column.values[row]),
        Kind::Seconds => push_seconds(out, column.values[row]),
        Kind::Number => out.extend_from_slice(decimal(f64::from_bits(column.values[row])).as_bytes()),
    }
}

#[inline]
fn push_whole(out: &mut Vec<u8>, number: u64) {
    match number {
        0..10 => out.push(b'0' + number as u8),
        10..100 => out.extend_from_slice(&[b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]),
        _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

/// With a point even if it is whole: DuckDB guesses a column's type from its first rows, and would round the rest.
fn decimal(number: f64) -> String {
    if number.fract() == 0.0 { format!("{number}.0") } else { number.to_string() }
}

/// Exact, and spelt as by `decimal`.
#[inline]
fn push_seconds(out: &mut Vec<u8>, micros: u64) {
    push_whole(out, micros / Time::MICROS_PER_SECOND);
    let (fraction, point) = (micros % Time::MICROS_PER_SECOND, out.len());
    if fraction == 0 {
        return out.extend_from_slice(b".0");
    }
    // The leading 1 keeps the fraction's zeros, and makes room for the point.
    push_whole(out, Time::MICROS_PER_SECOND + fraction);
    out[point] = b'.';
    while out.last() == Some(&b'0') {
        out.pop();
    }
}

fn looks_like_formula(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@')) || matches!(text, [b'\t' | b'\r', ..])
}

/// Each text as its cell.
fn escape(texts: &Texts) -> io::Result<Texts> {
    let special = |byte: &u8| matches!(byte, b',' | b'"' | b'\n' | b'\r');
    let any_special = texts.all_bytes().iter().fold(false, |any, byte| any | special(byte));
    let mut escaped = texts.clone();
    if any_special || texts.iter().any(looks_like_formula) {
        escaped = Texts::new();
        for text in texts.iter() {
            escaped.push(&cell(text)?);
        }
    }
    escaped.push(PADDING);
    Ok(escaped)
}

/// Quoted if need be, and behind an apostrophe if a spreadsheet would run it.
fn cell(text: &[u8]) -> io::Result<Vec<u8>> {
    let guard: &[u8] = if looks_like_formula(text) { b"'" } else { b"" };
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record([[guard, text].concat()])?;
    let mut record = writer.into_inner().map_err(|error| error.into_error())?;
    record.pop();
    Ok(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_are_exact_and_short() {
        for (micros, text) in
            [(0, "0.0"), (1, "0.000001"), (250_000, "0.25"), (30_000_000, "30.0"), (10_010_000, "10.01")]
        {
            let mut out = Vec::new();
            push_seconds(&mut out, micros);
            assert_eq!(out, text.as_bytes());
        }
    }

    #[test]
    fn numbers_have_a_point_and_no_exponent() {
        assert_eq!([3.0, -0.5, 1e-7, 1e17].map(decimal), ["3.0", "-0.5", "0.0000001", "100000000000000000.0"]);
    }

    #[test]
    fn text_stays_text() {
        for (text, wanted) in [
            ("web-1", "web-1"),
            ("1 a, 2 \"b\"", "\"1 a, 2 \"\"b\"\"\""),
            ("=SUM(A1)", "'=SUM(A1)"),
            (" @x,y", "\"' @x,y\""),
            ("two\nlines", "\"two\nlines\""),
        ] {
            assert_eq!(cell(text.as_bytes()).unwrap(), wanted.as_bytes());
        }
    }
}
