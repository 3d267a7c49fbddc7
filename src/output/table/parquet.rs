//! Writes each batch as a Parquet row group.
//!
//! The `parquet` crate frames the pages and writes the footer. The pages themselves are filled here, because a batch
//! already holds its dictionaries, and the crate's column writers would look up every label again.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};

use super::Encoder;
use super::batch::{Batch, Column, EMPTY, Kind, NO_TEXT, Texts};
use crate::model::Time;

struct ParquetFile {
    writer: SerializedFileWriter<File>,
    pages: Pages,
}

pub(super) fn open(file: File, columns: &[(&str, Kind)]) -> io::Result<Box<dyn Encoder>> {
    let fields = columns.iter().map(|&(name, kind)| field(name, kind).map(Arc::new)).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    // The default names the crate's version, which would change a seed's bytes with every upgrade.
    let properties = WriterProperties::builder().set_created_by("zonesim".into()).build();
    let writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
    Ok(Box::new(ParquetFile { writer, pages: Pages { plain: Vec::new(), snappy: snap::raw::Encoder::new() } }))
}

fn field(name: &str, kind: Kind) -> Result<Type> {
    let of = |physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    match kind {
        Kind::Label | Kind::Text => of(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
        Kind::Seconds | Kind::Number => of(Physical::DOUBLE),
        Kind::Count => of(Physical::INT64),
        Kind::Seed => of(Physical::INT64).with_converted_type(ConvertedType::UINT_64),
    }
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

/// Which cells are filled, then those that are.
fn push_cells(out: &mut Vec<u8>, column: &Column) {
    let Column { kind, values, codes, texts, .. } = column;
    let filled = |&value: &u64| *kind == Kind::Seed || value != EMPTY;
    match kind {
        Kind::Label | Kind::Text => push_levels(out, codes, |&code| code != NO_TEXT),
        _ => push_levels(out, values, filled),
    }
    let values = values.iter().copied().filter(filled);
    match kind {
        Kind::Label => push_codes(out, codes, texts.len()),
        Kind::Text => push_texts(out, texts),
        Kind::Seconds => values.for_each(|micros| out.extend_from_slice(&Time(micros).seconds().to_le_bytes())),
        Kind::Count | Kind::Seed | Kind::Number => values.for_each(|bits| out.extend_from_slice(&bits.to_le_bytes())),
    }
}

fn push_texts(out: &mut Vec<u8>, texts: &Texts) {
    for text in texts.iter() {
        out.extend_from_slice(&(text.len() as u32).to_le_bytes());
        out.extend_from_slice(text);
    }
}

/// Definition levels: their length in bytes, then one run of Parquet's RLE and bit-packing hybrid.
fn push_levels<T>(out: &mut Vec<u8>, cells: &[T], is_filled: impl Fn(&T) -> bool) {
    let mut run = Vec::new();
    let filled = cells.iter().filter(|cell| is_filled(cell)).count();
    if filled == 0 || filled == cells.len() {
        push_repeat_header(&mut run, cells.len());
        run.push(u8::from(filled > 0));
    } else {
        push_packed_header(&mut run, cells.len());
        let pack = |eight: &[T]| eight.iter().rev().fold(0, |bits, cell| bits << 1 | u8::from(is_filled(cell)));
        run.extend(cells.chunks(8).map(pack));
    }
    out.extend_from_slice(&(run.len() as u32).to_le_bytes());
    out.extend_from_slice(&run);
}

/// Dictionary indexes: their width in bits, then one run. Whole bytes need no packing, and Snappy takes the slack.
fn push_codes(out: &mut Vec<u8>, codes: &[u16], labels: usize) {
    let codes = codes.iter().filter(|&&code| code != NO_TEXT);
    let (count, bytes) = (codes.clone().count(), if labels <= 256 { 1 } else { 2 });
    if labels == 0 {
        return;
    }
    out.push(8 * bytes as u8);
    if labels == 1 {
        push_repeat_header(out, count);
        return out.push(0);
    }
    push_packed_header(out, count);
    let padded = out.len() + count.next_multiple_of(8) * bytes;
    match bytes {
        1 => out.extend(codes.map(|&code| code as u8)),
        _ => codes.for_each(|code| out.extend_from_slice(&code.to_le_bytes())),
    }
    out.resize(padded, 0);
}

fn push_repeat_header(out: &mut Vec<u8>, count: usize) {
    push_varint(out, count << 1);
}

fn push_packed_header(out: &mut Vec<u8>, count: usize) {
    push_varint(out, count.div_ceil(8) << 1 | 1);
}

fn push_varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
