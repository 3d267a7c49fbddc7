//! Writes batches as CSV.

use std::fs::File;
use std::io::{self, Write};

use csv::{ByteRecord, WriterBuilder};
use smallvec::SmallVec;

use super::Encoder;
use super::batch::{Batch, Column, Kind};
use crate::model::Time;

/// Small enough to stay in the cache on its way to the file.
const BUFFER_BYTES: usize = 128 << 10;

pub(super) fn open(file: File, columns: &[(&str, Kind)]) -> io::Result<Box<dyn Encoder>> {
    let mut writer = WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(file);
    let mut headings = ByteRecord::new();
    columns.iter().for_each(|(name, _)| push_text(&mut headings, name.as_bytes()));
    writer.write_byte_record(&headings)?;
    Ok(Box::new(writer))
}

impl<W: Write + Send> Encoder for csv::Writer<W> {
    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let (mut record, columns) = (ByteRecord::new(), Vec::from_iter(batch.columns()));
        for row in 0..batch.rows {
            record.clear();
            columns.iter().for_each(|column| push_cell(&mut record, column, row));
            self.write_byte_record(&record)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

#[inline(always)]
fn push_cell(record: &mut ByteRecord, column: &Column<'_>, row: usize) {
    match (column.kind, column.value(row)) {
        (Kind::Label | Kind::Text, _) => push_text(record, &column.bytes[column.span(row).unwrap_or_default()]),
        (_, None) => record.push_field(b""),
        (Kind::Count | Kind::Seed, Some(count)) => record.push_field(itoa::Buffer::new().format(count).as_bytes()),
        (Kind::Seconds, Some(micros)) => push_seconds(record, micros),
        (Kind::Number, Some(bits)) => record.push_field(decimal(f64::from_bits(bits)).as_bytes()),
    }
}

/// With a point even if it is whole: DuckDB guesses a column's type from its first rows, and would round the rest.
fn decimal(number: f64) -> String {
    if number.fract() == 0.0 { format!("{number}.0") } else { number.to_string() }
}

/// Exact, and spelt as by `decimal`.
#[inline(always)]
fn push_seconds(record: &mut ByteRecord, micros: u64) {
    if micros == 0 {
        return record.push_field(b"0.0");
    }
    let mut digits = itoa::Buffer::new();
    let mut text = SmallVec::<[u8; 32]>::from_slice(digits.format(micros / Time::MICROS_PER_SECOND).as_bytes());
    let point = text.len();
    // The leading 1 keeps the fraction's zeros, and makes room for the point.
    let fraction = digits.format(Time::MICROS_PER_SECOND + micros % Time::MICROS_PER_SECOND);
    text.extend_from_slice(&fraction.as_bytes()[..fraction.trim_end_matches('0').len().max(2)]);
    text[point] = b'.';
    record.push_field(&text);
}

/// Behind an apostrophe, if a spreadsheet would run it as a formula.
#[inline(always)]
fn push_text(record: &mut ByteRecord, text: &[u8]) {
    match (text.first(), text.trim_ascii_start().first()) {
        (Some(b'\t' | b'\r'), _) | (_, Some(b'=' | b'+' | b'-' | b'@')) => record.push_field(&[b"'", text].concat()),
        _ => record.push_field(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_are_exact_and_short() {
        for (micros, text) in
            [(0, "0.0"), (1, "0.000001"), (250_000, "0.25"), (30_000_000, "30.0"), (10_010_000, "10.01")]
        {
            let mut record = ByteRecord::new();
            push_seconds(&mut record, micros);
            assert_eq!(&record[0], text.as_bytes());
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
            let (mut batch, mut writer) = (Batch::new([Kind::Text].into_iter()), csv::Writer::from_writer(Vec::new()));
            batch.row().text(text);
            writer.write(&batch).unwrap();
            assert_eq!(writer.into_inner().unwrap(), format!("{wanted}\n").as_bytes());
        }
    }
}
