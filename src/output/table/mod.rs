//! Tables: a column is defined once, filled in batches, and written as CSV and as Parquet.

mod batch;
mod csv;
mod parquet;

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

pub use batch::{Kind, Row};
use serde::{Deserialize, Serialize};

use self::batch::Batch;
use super::Staging;
use crate::model::Error;

/// Also the size of a Parquet row group. A batch's labels are numbered in 16 bits.
const BATCH_ROWS: usize = 1 << 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Parquet,
}

/// Writes one file.
trait Encoder: Send {
    fn write(&mut self, batch: &Batch) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub struct Table {
    name: &'static str,
    batch: Batch,
    encoders: Vec<Box<dyn Encoder>>,
    /// When there are cores to spare, the encoders move here with the first full batch.
    workers: Vec<Worker>,
    failure: Option<io::Error>,
}

struct Worker {
    batches: SyncSender<Arc<Batch>>,
    thread: JoinHandle<io::Result<()>>,
}

impl Table {
    pub fn create(
        staging: &mut Staging<'_>,
        name: &'static str,
        columns: &[(&str, Kind)],
        formats: &[Format],
    ) -> Result<Table, Error> {
        type Open = fn(File, &[(&str, Kind)]) -> io::Result<Box<dyn Encoder>>;
        let mut encoders = Vec::new();
        for format in formats {
            let (extension, open): (_, Open) = match format {
                Format::Csv => ("csv", csv::open),
                Format::Parquet => ("parquet", parquet::open),
            };
            let file = staging.create(&format!("{name}.{extension}"))?;
            encoders.push(open(file, columns).map_err(|cause| failed(name, &cause))?);
        }
        let batch = Batch::new(columns.iter().map(|&(_, kind)| kind), 0);
        Ok(Table { name, batch, encoders, workers: Vec::new(), failure: None })
    }

    /// The caller gives the row a value for each column, in order.
    #[inline]
    pub fn row(&mut self) -> Row<'_> {
        if self.batch.rows == BATCH_ROWS {
            self.flush(BATCH_ROWS);
        }
        self.batch.row()
    }

    /// Whether all has been written so far.
    pub fn check(&self) -> Result<(), Error> {
        self.failure.as_ref().map_or(Ok(()), |cause| Err(failed(self.name, cause)))
    }

    /// Starts to write the last rows.
    pub fn close(&mut self) {
        if self.batch.rows > 0 {
            self.flush(0);
        }
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.close();
        self.join_workers();
        self.check()?;
        self.encoders.drain(..).try_for_each(Encoder::finish).map_err(|cause| failed(self.name, &cause))
    }

    fn flush(&mut self, rows_to_come: usize) {
        let next = Batch::new(self.batch.columns.iter().map(|column| column.kind), rows_to_come);
        let batch = Arc::new(std::mem::replace(&mut self.batch, next));
        if self.failure.is_none() {
            self.failure = self.write(&batch, rows_to_come > 0).err();
        }
    }

    fn write(&mut self, batch: &Arc<Batch>, more_to_come: bool) -> io::Result<()> {
        if more_to_come && rayon::current_num_threads() > 1 {
            for mut encoder in self.encoders.drain(..) {
                let (batches, queue) = sync_channel::<Arc<Batch>>(1);
                let work = move || queue.iter().try_for_each(|batch| encoder.write(&batch)).and(encoder.finish());
                self.workers.push(Worker { batches, thread: thread::Builder::new().spawn(work)? });
            }
        }
        // A worker hangs up only when it has failed.
        if self.workers.iter().any(|worker| worker.batches.send(batch.clone()).is_err()) {
            self.join_workers();
        }
        self.failure.take().map_or(Ok(()), Err)?;
        self.encoders.iter_mut().try_for_each(|encoder| encoder.write(batch))
    }

    fn join_workers(&mut self) {
        let threads: Vec<_> = self.workers.drain(..).map(|worker| worker.thread).collect();
        for thread in threads {
            let result = thread.join().unwrap_or_else(|_| Err(io::Error::other("its encoder crashed")));
            self.failure = self.failure.take().or(result.err());
        }
    }
}

fn failed(table: &str, cause: &io::Error) -> Error {
    Error::new(format!("cannot write the {table} table: {cause}. Earlier results are untouched"))
}
