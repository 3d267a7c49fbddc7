//! Writes each batch as a Parquet row group.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::Encoder;
use super::batch::{Batch, Kind};
use crate::model::Time;
use crate::output::provenance::Provenance;

/// The cells that a column writer is given at a time: few enough to stay in the cache.
const CELLS_A_CALL: usize = 1_024;

pub(super) fn open(file: File, columns: &[(&str, Kind)], provenance: &Provenance) -> io::Result<Box<dyn Encoder>> {
    let fields = columns.iter().map(|&(name, kind)| field(name, kind).map(Arc::new)).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let metadata = [("zonesim.version", provenance.zonesim.clone()), ("zonesim.seed", provenance.seed.to_string())];
    let mut properties = WriterProperties::builder()
        // The default names the crate's version, which would change a seed's bytes with every upgrade.
        .set_created_by("zonesim".into())
        .set_key_value_metadata(Some(metadata.map(|(key, value)| KeyValue::new(key.into(), value)).into()))
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for &(name, kind) in columns {
        properties = properties.set_column_dictionary_enabled(name.into(), kind == Kind::Label);
    }
    Ok(Box::new(SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?))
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

impl Encoder for SerializedFileWriter<File> {
    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let (mut group, rows) = (self.next_row_group()?, batch.rows);
        for column in batch.columns() {
            let Some(writer) = group.next_column()? else { break };
            match column.kind {
                Kind::Label | Kind::Text => {
                    let bytes = Bytes::copy_from_slice(column.bytes);
                    fill::<ByteArrayType>(writer, rows, |row| Some(bytes.slice(column.span(row)?).into()))
                }
                Kind::Seconds => fill::<DoubleType>(writer, rows, |row| Some(Time(column.value(row)?).seconds())),
                Kind::Number => fill::<DoubleType>(writer, rows, |row| column.value(row).map(f64::from_bits)),
                Kind::Count | Kind::Seed => fill::<Int64Type>(writer, rows, |row| Some(column.value(row)? as i64)),
            }?;
        }
        group.close()?;
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.close()?;
        Ok(())
    }
}

fn fill<T: DataType>(
    mut writer: SerializedColumnWriter<'_>,
    rows: usize,
    cell: impl Fn(usize) -> Option<T::T>,
) -> Result<()> {
    let (mut values, mut is_filled) = (Vec::new(), Vec::new());
    for first in (0..rows).step_by(CELLS_A_CALL) {
        values.clear();
        is_filled.clear();
        for cell in (first..rows.min(first + CELLS_A_CALL)).map(&cell) {
            is_filled.push(i16::from(cell.is_some()));
            values.extend(cell);
        }
        writer.typed::<T>().write_batch(&values, Some(&is_filled), None)?;
    }
    writer.close()
}
