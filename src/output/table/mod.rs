//! Tables: a column is defined once, filled in batches, and written as CSV and as Parquet.

mod batch;
mod csv;
mod pages;
mod parquet;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

pub use batch::{Kind, Row};
use serde::{Deserialize, Serialize};

use self::batch::{BATCH_ROWS, Batch};
use super::Staging;
use super::provenance::Provenance;
use crate::model::Error;

/// A table has columns for no more resources than this.
pub const MOST_RESOURCES: usize = 64;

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
    /// Oldest first. Once the encoders are done with one, it is filled again.
    written: VecDeque<Arc<Batch>>,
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
        provenance: &Provenance,
    ) -> Result<Table, Error> {
        let mut encoders = Vec::new();
        for format in &provenance.formats {
            let encoder = match format {
                Format::Csv => csv::open(staging.create(&format!("{name}.csv"))?, columns),
                Format::Parquet => parquet::open(staging.create(&format!("{name}.parquet"))?, columns, provenance),
            };
            encoders.push(encoder.map_err(|cause| failed(name, &cause))?);
        }
        let batch = Batch::new(columns.iter().map(|&(_, kind)| kind));
        Ok(Table { name, batch, written: VecDeque::new(), encoders, workers: Vec::new(), failure: None })
    }

    /// The caller gives the row a value for each column, in order.
    #[inline]
    pub fn row(&mut self) -> Row<'_> {
        if self.batch.rows == BATCH_ROWS {
            self.flush(true);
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
            self.flush(false);
        }
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.close();
        self.join_workers();
        self.check()?;
        self.encoders.drain(..).try_for_each(Encoder::finish).map_err(|cause| failed(self.name, &cause))
    }

    fn flush(&mut self, more_to_come: bool) {
        let is_done = self.written.front().is_some_and(|oldest| Arc::strong_count(oldest) == 1);
        let spare = is_done.then(|| Arc::into_inner(self.written.pop_front()?)).flatten();
        let next =
            spare.map_or_else(|| Batch::new(self.batch.columns.iter().map(|column| column.kind)), Batch::cleared);
        let batch = Arc::new(std::mem::replace(&mut self.batch, next));
        if self.failure.is_none() {
            self.failure = self.write(&batch, more_to_come).err();
        }
        self.written.push_back(batch);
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
