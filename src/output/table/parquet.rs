//! Writes each batch as a Parquet row group.
//!
//! The `parquet` crate frames the pages and writes the footer. The pages are filled from a batch's own dictionaries:
//! the crate's column writers, which look up every label again, took 11% of the processor time of a run of
//! 150,000 pods.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};

use super::Encoder;
use super::batch::{Batch, Column, Kind, NO_TEXT};
use super::pages::{push_cells, push_texts};
use crate::model::Time;
use crate::output::provenance::Provenance;

struct ParquetFile {
    writer: SerializedFileWriter<File>,
    pages: Pages,
}

pub(super) fn open(file: File, columns: &[(&str, Kind)], provenance: &Provenance) -> io::Result<Box<dyn Encoder>> {
    let fields = columns.iter().map(|&(name, kind)| field(name, kind).map(Arc::new)).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let metadata = [("zonesim.version", provenance.zonesim.clone()), ("zonesim.seed", provenance.seed.to_string())];
    let metadata = metadata.into_iter().chain(provenance.scorer.clone().map(|name| ("zonesim.scorer", name)));
    let properties = WriterProperties::builder()
        // The default names the crate's version, which would change a seed's bytes with every upgrade.
        .set_created_by("zonesim".into())
        .set_key_value_metadata(Some(metadata.map(|(key, value)| KeyValue::new(key.into(), value)).collect()))
        .build();
    let writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
    Ok(Box::new(ParquetFile { writer, pages: Pages { plain: Vec::new(), snappy: snap::raw::Encoder::new() } }))
}

fn field(name: &str, kind: Kind) -> Result<Type> {
    let (physical, logical) = match kind {
        Kind::Label | Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Seconds | Kind::Number => (Physical::DOUBLE, None),
        Kind::Count | Kind::Seed => (Physical::INT64, Some(LogicalType::integer(64, kind == Kind::Count))),
    };
    Type::primitive_type_builder(name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .build()
}

impl Encoder for ParquetFile {
    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let descriptors = self.writer.schema_descr().columns().to_vec();
        let mut group = self.writer.next_row_group()?;
        for (column, descriptor) in batch.columns.iter().zip(descriptors) {
            let (bytes, chunk) = self.pages.chunk(column, batch.rows, descriptor)?;
            group.append_column(&bytes, chunk)?;
        }
        group.close()?;
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.writer.close()?;
        Ok(())
    }
}

struct Pages {
    /// The page being filled.
    plain: Vec<u8>,
    snappy: snap::raw::Encoder,
}

impl Pages {
    /// One data page, after a dictionary page if the column is of labels.
    fn chunk(&mut self, column: &Column, rows: usize, descriptor: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        let mut sink = TrackedWrite::new(Vec::new());
        let mut writer = SerializedPageWriter::new(&mut sink);
        let has_dictionary = column.kind == Kind::Label && column.texts.len() > 0;
        let mut plain_size = 0;
        if has_dictionary {
            push_texts(&mut self.plain, &column.texts);
            let (num_values, encoding) = (column.texts.len() as u32, Encoding::PLAIN);
            let page = self.compress(|buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false })?;
            plain_size += writer.write_page(page)?.uncompressed_size;
        }
        push_cells(&mut self.plain, column);
        let encoding = if has_dictionary { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let data = writer.write_page(self.compress(|buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?)?;
        let bytes = Bytes::from(sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(descriptor)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_statistics(statistics(column))
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size((plain_size + data.uncompressed_size) as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data.offset as i64)
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, rows as u64);
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        Ok((
            bytes,
            ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index },
        ))
    }

    fn compress(&mut self, page: impl FnOnce(Bytes) -> Page) -> Result<CompressedPage> {
        let packed = self.snappy.compress_vec(&self.plain).map_err(|cause| ParquetError::External(cause.into()))?;
        let page = CompressedPage::new(page(packed.into()), self.plain.len());
        self.plain.clear();
        Ok(page)
    }
}

/// The least and the greatest value, in the order that the column's type has, and how many cells are empty.
fn statistics(column: &Column) -> Statistics {
    fn of<T>(ends: Option<[T; 2]>, empty: usize) -> ValueStatistics<T> {
        let (least, greatest) = ends.map(|[least, greatest]| (least, greatest)).unzip();
        ValueStatistics::new(least, greatest, None, Some(empty as u64), false)
    }
    let values = column.values.iter().copied().filter(|&value| column.is_filled(value));
    let empty = column.values.len() - values.clone().count() + column.codes.iter().filter(|&&c| c == NO_TEXT).count();
    match column.kind {
        Kind::Label | Kind::Text => {
            let ends = ends(column.texts.iter());
            of(ends.map(|ends| ends.map(|text| ByteArray::from(text.to_vec()))), empty).into()
        }
        Kind::Count => of(ends(values.map(|count| count as i64)), empty).into(),
        Kind::Seed => of(ends(values).map(|ends| ends.map(|seed| seed as i64)), empty).into(),
        Kind::Seconds => {
            of(ends(values).map(|ends| ends.map(|micros| Time(micros).seconds())), empty).with_nan_count(Some(0)).into()
        }
        Kind::Number => {
            let (not_numbers, numbers): (Vec<_>, Vec<_>) = values.map(f64::from_bits).partition(|x| x.is_nan());
            let (least, greatest) =
                (numbers.iter().copied().min_by(f64::total_cmp), numbers.iter().copied().max_by(f64::total_cmp));
            of(least.zip(greatest).map(Into::into), empty).with_nan_count(Some(not_numbers.len() as u64)).into()
        }
    }
}

fn ends<T: Ord + Copy>(mut values: impl Iterator<Item = T>) -> Option<[T; 2]> {
    let first = values.next()?;
    Some(values.fold([first; 2], |[least, greatest], value| [least.min(value), greatest.max(value)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_follow_the_order_of_each_type() {
        let kinds = [Kind::Label, Kind::Text, Kind::Seconds, Kind::Count, Kind::Seed, Kind::Number, Kind::Count];
        let mut batch = Batch::new(kinds.into_iter());
        batch.row().text("é").text("b").time(Time(1_500_000)).count(7).seed(u64::MAX).number(-2.0).count(None);
        batch.row().text(None).text(None).time(None).count(None).seed(5).number(None).count(None);
        batch.row().text("z").text("ab").time(Time::ZERO).count(3).seed(1).number(-0.5).count(None);
        let wanted = [
            Statistics::byte_array(Some("z".into()), Some("é".into()), None, Some(1), false),
            Statistics::byte_array(Some("ab".into()), Some("b".into()), None, Some(1), false),
            Statistics::double(Some(0.0), Some(1.5), None, Some(1), false),
            Statistics::int64(Some(3), Some(7), None, Some(1), false),
            Statistics::int64(Some(1), Some(-1), None, Some(0), false),
            Statistics::double(Some(-2.0), Some(-0.5), None, Some(1), false),
            Statistics::int64(None, None, None, Some(3), false),
        ];
        for (got, wanted) in batch.columns.iter().map(statistics).zip(wanted) {
            assert_eq!(
                (got.min_bytes_opt(), got.max_bytes_opt(), got.null_count_opt()),
                (wanted.min_bytes_opt(), wanted.max_bytes_opt(), wanted.null_count_opt())
            );
        }
    }
}
