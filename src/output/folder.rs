//! The `--out` folder. Results are written aside and moved in once they are whole; other files are left alone.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::interrupted;
use super::provenance::{PROVENANCE, Provenance, is_result_name};
use crate::model::Error;

const PARTIAL: &str = ".zonesim-partial";
const REPLACED: &str = ".zonesim-replaced";

pub struct Folder {
    path: PathBuf,
    /// The folders that had to be made, innermost first. They go again if they stay empty.
    made: Vec<PathBuf>,
    _lock: Option<File>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Folder, Error> {
        let missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
        let made = path.ancestors().take_while(missing).map(Path::to_path_buf).collect();
        if path.exists() && !path.is_dir() {
            return Err(Error::new(format!("--out {}: this is a file, and a folder is needed", path.display())));
        }
        fs::create_dir_all(path).map_err(|cause| cannot_write(path, &cause))?;
        // Some systems cannot lock a folder. There, two commands at once are not noticed.
        let lock = File::open(path).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Error::new(format!("--out {}: another zonesim is writing to this folder", path.display())));
        }
        let folder = Folder { path: path.into(), made, _lock: lock };
        folder.undo_commit().map_err(|cause| cannot_write(path, &cause))?;
        // Made and removed, so that a folder that cannot be written is known before a long study.
        let partial = path.join(PARTIAL);
        let _ = fs::remove_dir_all(&partial);
        fs::create_dir(&partial).and_then(|()| fs::remove_dir(&partial)).map_err(|cause| cannot_write(path, &cause))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn stage(&self) -> Result<Staging<'_>, Error> {
        interrupted::defer();
        let path = self.path.join(PARTIAL);
        fs::create_dir(&path).map_err(|cause| cannot_write(&self.path, &cause))?;
        Ok(Staging { folder: self, path, names: Vec::new() })
    }

    /// Takes back a commit that failed or was killed half way. The provenance moves in last, and ends a commit.
    fn undo_commit(&self) -> io::Result<()> {
        let (partial, replaced) = (self.path.join(PARTIAL), self.path.join(REPLACED));
        if !replaced.is_dir() {
            return Ok(());
        }
        if let Some(names) = Provenance::files_in(&partial) {
            for name in names.iter().filter(|name| !partial.join(name).exists()) {
                fs::rename(self.path.join(name), partial.join(name)).or_else(ignore_missing)?;
            }
            for entry in fs::read_dir(&replaced)? {
                let name = entry?.file_name();
                fs::rename(replaced.join(&name), self.path.join(&name))?;
            }
        }
        fs::remove_dir_all(replaced)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.made.iter().try_for_each(fs::remove_dir);
    }
}

/// Results that are not whole yet. Dropped without `commit`, they leave no trace.
pub struct Staging<'a> {
    folder: &'a Folder,
    path: PathBuf,
    names: Vec<String>,
}

impl Staging<'_> {
    pub fn create(&mut self, name: &str) -> Result<File, Error> {
        debug_assert!(is_result_name(name), "{name}");
        self.names.push(name.into());
        File::create(self.path.join(name)).map_err(|cause| cannot_write(&self.folder.path.join(name), &cause))
    }

    pub fn write(&mut self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let mut file = BufWriter::with_capacity(64 << 10, self.create(name)?);
        fill(&mut file).and_then(|()| file.flush()).map_err(|cause| cannot_write(&self.folder.path.join(name), &cause))
    }

    /// Replaces the folder's earlier results. Returns a note on each other file that had to give up its name.
    pub fn commit(mut self, mut provenance: Provenance) -> Result<Vec<String>, Error> {
        self.names.sort();
        provenance.files = self.names.clone();
        self.write(PROVENANCE, |out| super::json::write_pretty(out, &provenance))?;
        interrupted::check()?;
        let moved = self.move_in();
        let tidied = self.folder.undo_commit();
        if moved.is_err() && tidied.is_err() {
            // The next command needs the staged provenance to finish the undoing.
            self.path.clear();
        }
        moved.map_err(|cause| cannot_write(&self.folder.path, &cause))
    }

    /// All old files leave before a new one comes, so that the folder never holds a mix of two results.
    fn move_in(&self) -> io::Result<Vec<String>> {
        let (home, mut notes) = (&self.folder.path, Vec::new());
        let ours = Provenance::files_in(home).map_or(Vec::new(), |names| [vec![PROVENANCE.into()], names].concat());
        for name in self.names.iter().filter(|name| !ours.contains(name) && home.join(name).symlink_metadata().is_ok())
        {
            let mut spare_names = (1..).map(|number| home.join(format!("{name}.{number}.bak")));
            let spare = spare_names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
            fs::rename(home.join(name), &spare)?;
            notes.push(format!("{name} was there already and is not a result of zonesim: kept as {}", spare.display()));
        }
        fs::create_dir(home.join(REPLACED))?;
        for name in ours.iter().filter(|name| !home.join(name).is_dir()) {
            fs::rename(home.join(name), home.join(REPLACED).join(name)).or_else(ignore_missing)?;
        }
        self.names.iter().try_for_each(|name| fs::rename(self.path.join(name), home.join(name)))?;
        Ok(notes)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

fn ignore_missing(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

pub fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {cause}. Earlier results are untouched", path.display()))
}
