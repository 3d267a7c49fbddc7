//! A sweep's finished runs, a line each, so that it can be killed at any moment, resumed, and merged with others.
//!
//! The first line says whose runs they are. A sweep appends to a hidden journal as runs finish, and its results hold the
//! same lines in order.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::provenance::{FORMAT_VERSION, TRIALS};
use super::{Folder, cannot_write};
use crate::metrics::{Figure, Scope};
use crate::model::Error;
use crate::study::Trial;
use crate::study::sweep::{FinishedRuns, Layout, Shard};

const JOURNAL: &str = ".zonesim-journal";
/// No run starts there: the header does.
const NOT_RUN: u64 = 0;
/// The figures of a run in the first release. Those added since are null for runs that were stored without them.
pub(super) const FIRST_FIGURES: usize = 36;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    format: u32,
    study: String,
    shard: Shard,
    requirements: usize,
}

impl Header {
    pub fn new(study: &str, shard: Shard, requirements: usize) -> Header {
        Header { format: FORMAT_VERSION, study: study.into(), shard, requirements }
    }

    /// `None` for a line that is cut short or damaged.
    fn trial(&self, line: &[u8]) -> Option<Trial> {
        let mut trial: Trial = serde_json::from_slice(line.strip_suffix(b"\n")?).ok()?;
        let is_whole = trial.figures.len() >= FIRST_FIGURES;
        trial.figures.resize(Figure::all(Scope::Run).count(), None);
        (is_whole && trial.findings.len() == self.requirements).then_some(trial)
    }
}

pub fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Reads a file of runs from its start.
pub struct Reader {
    file: BufReader<File>,
    pub header: Header,
    line: Vec<u8>,
}

impl Reader {
    /// `None` if there is no such file, or it is not one of runs.
    pub fn open(path: &Path) -> Option<Reader> {
        let (mut file, mut line) = (BufReader::new(File::open(path).ok()?), Vec::new());
        file.read_until(b'\n', &mut line).ok()?;
        Some(Reader { header: serde_json::from_slice(line.strip_suffix(b"\n")?).ok()?, file, line })
    }
}

impl Iterator for Reader {
    type Item = Trial;

    /// Ends at the first line that is not whole.
    fn next(&mut self) -> Option<Trial> {
        self.line.clear();
        self.file.read_until(b'\n', &mut self.line).ok()?;
        self.header.trial(&self.line)
    }
}

pub struct Journal {
    /// `None` without a results folder: the file is then a temporary one.
    path: Option<PathBuf>,
    header: Header,
    state: Mutex<State>,
    /// The runs that an earlier command had finished.
    pub resumed: u64,
}

struct State {
    file: File,
    length: u64,
    has_failed: bool,
    /// For each slot, where its line starts.
    offsets: Vec<u64>,
}

impl Journal {
    /// The folder's runs of the same sweep. Those of another are refused, unless `overwrite` is set.
    pub fn earlier_runs(folder: &Folder, header: &Header, overwrite: bool) -> Result<Option<Reader>, Error> {
        // A journal is newer than any results beside it.
        let mut earlier = [JOURNAL, TRIALS].into_iter().find_map(|name| Reader::open(&folder.path().join(name)));
        let what = match earlier.take_if(|earlier| earlier.header != *header).filter(|_| !overwrite) {
            None => return Ok(earlier),
            Some(other) if other.header.study == header.study => format!("shard {} of this sweep", other.header.shard),
            Some(_) => "a sweep of other inputs, other flags or another version".into(),
        };
        Err(Error::new(format!("--out {} holds {what}. Use another folder, or --overwrite", folder.path().display())))
    }

    /// Takes up the `earlier` runs.
    pub fn open(
        folder: Option<&Folder>,
        header: Header,
        layout: &Layout,
        earlier: Option<Reader>,
    ) -> Result<Journal, Error> {
        let path = folder.map(|folder| folder.path().join(JOURNAL));
        let failed = |cause| cannot_write(path.as_deref().unwrap_or(&std::env::temp_dir()), &cause);
        // Copied and renamed, which drops a last line that was cut short, and loses nothing if this is killed too.
        let copy = path.as_ref().map(|path| path.with_extension("new"));
        let open = |copy| File::options().read(true).write(true).create(true).truncate(true).open(copy);
        let file = copy.as_ref().map_or_else(tempfile::tempfile, open).map_err(failed)?;
        let mut state = State { file, length: 0, has_failed: false, offsets: vec![NOT_RUN; layout.slots() as usize] };
        let filled = state.fill(&header, earlier.into_iter().flatten(), layout);
        let moved = filled.and_then(|()| copy.iter().zip(&path).try_for_each(|(copy, path)| fs::rename(copy, path)));
        moved.inspect_err(|_| drop(copy.map(fs::remove_file))).map_err(failed)?;
        let resumed = state.offsets.iter().filter(|&&offset| offset != NOT_RUN).count() as u64;
        Ok(Journal { path, header, state: Mutex::new(state), resumed })
    }

    /// Every run, by slot.
    pub fn trials(&self) -> impl Iterator<Item = Result<Trial, Error>> {
        let (state, mut line) = (self.state(), Vec::new());
        (0..state.offsets.len()).map(move |slot| {
            let mut file = BufReader::with_capacity(1024, &state.file);
            line.clear();
            let read = file.seek(SeekFrom::Start(state.offsets[slot])).and_then(|_| file.read_until(b'\n', &mut line));
            read.ok().and_then(|_| self.header.trial(&line)).ok_or_else(|| Error::new("the sweep's journal is damaged"))
        })
    }

    pub fn discard(self) {
        drop(self.path.map(fs::remove_file));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a run could not be added, as on a full disk.
    pub fn has_failed(&self) -> bool {
        self.state().has_failed
    }
}

impl State {
    fn fill(&mut self, header: &Header, trials: impl Iterator<Item = Trial>, layout: &Layout) -> io::Result<()> {
        self.append(&line(header)?)?;
        for (slot, trial) in trials.filter_map(|trial| Some((layout.slot_of(&trial)?, trial))) {
            self.offsets[slot as usize] = self.append(&line(&trial)?)?;
        }
        Ok(())
    }

    /// Returns where the line starts.
    fn append(&mut self, line: &[u8]) -> io::Result<u64> {
        self.file.write_all(line).inspect_err(|_| self.has_failed = true)?;
        self.length += line.len() as u64;
        Ok(self.length - line.len() as u64)
    }
}

impl FinishedRuns for Journal {
    fn has(&self, slot: u64) -> bool {
        self.state().offsets[slot as usize] != NOT_RUN
    }

    fn add(&self, slot: u64, trial: &Trial) -> Result<(), Error> {
        let added = line(trial).and_then(|line| {
            let mut state = self.state();
            state.append(&line).map(|offset| state.offsets[slot as usize] = offset)
        });
        added.map_err(|cause| cannot_write(self.path.as_deref().unwrap_or(&std::env::temp_dir()), &cause))
    }
}
