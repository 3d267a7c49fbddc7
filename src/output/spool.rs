//! A study's runs in a file with no name, until their table can be written: its columns depend on all of them.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::PathBuf;

use super::journal::line;
use super::{Folder, cannot_write};
use crate::model::Error;
use crate::study::Trial;

pub struct Spool {
    folder: PathBuf,
    file: BufWriter<File>,
}

impl Spool {
    /// In the folder of the results, since the usual place for temporary files may be memory.
    pub fn new(folder: &Folder) -> Result<Spool, Error> {
        let file = tempfile::tempfile_in(folder.path()).map_err(|cause| cannot_write(folder.path(), &cause))?;
        Ok(Spool { folder: folder.path().into(), file: BufWriter::new(file) })
    }

    pub fn add(&mut self, trial: &Trial) -> Result<(), Error> {
        line(trial).and_then(|line| self.file.write_all(&line)).map_err(|cause| cannot_write(&self.folder, &cause))
    }

    /// In the order in which they were added.
    pub fn into_trials(self) -> Result<impl Iterator<Item = Result<Trial, Error>>, Error> {
        let failed = move |cause| cannot_write(&self.folder, &cause);
        let mut file = self.file.into_inner().map_err(|error| failed(error.into_error()))?;
        file.rewind().map_err(&failed)?;
        let trials = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
        Ok(trials.map(move |trial| trial.map_err(|cause| failed(cause.into()))))
    }
}
