//! Reads files and folders, each only once.

use std::fs;
use std::hash::Hash;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use super::document::{self, Draft, Tree, Value};
use super::limits::{FILE_MIB, FOLDER_ENTRIES};
use super::manifest::{Bundle, holds_objects};
use super::schema::kinds;
use super::table::{PodRow, Sheet};
use super::words::error;
use crate::model::Error;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// The file that marks a folder of results, and the others that could be taken for input.
const RESULTS_MARK: &str = "zonesim.json";
const RESULTS: [&str; 7] =
    [RESULTS_MARK, "resolved-input.json", "summary.json", "compare.json", "sweep.json", "plan.json", "check.json"];

/// What a support bundle puts in place of a secret. It can spoil a file's syntax.
const REDACTION: &str = "***HIDDEN***";

/// A file's objects.
pub struct Loaded {
    /// With links and `..` resolved, where the file has such a path.
    pub path: PathBuf,
    /// It was found in a folder, and not named.
    pub found: bool,
    pub bundle: Bundle,
}

/// The files that a scenario names.
#[derive(Default)]
pub struct Files {
    /// The scenario's folder.
    base: PathBuf,
    loaded: Cache<PathBuf, Vec<Loaded>>,
    sheets: Cache<PathBuf, Sheet>,
    /// By the file, and the part of the scenario that says how it is read.
    pod_rows: Cache<(PathBuf, String), Vec<PodRow>>,
}

type Cache<K, T> = Mutex<FxHashMap<K, Arc<T>>>;

fn cached<K: Eq + Hash, T>(
    cache: &Cache<K, T>,
    key: K,
    load: impl FnOnce(&K) -> Result<T, Error>,
) -> Result<Arc<T>, Error> {
    // Not locked while loading, which uses the threads that would wait here.
    let cache = || cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = cache().get(&key) {
        return Ok(known.clone());
    }
    let loaded = Arc::new(load(&key)?);
    Ok(cache().entry(key).or_insert(loaded).clone())
}

/// Equal for two values only if they read the same.
fn spelling(value: Value) -> String {
    let children: String = value.children().map(|child| format!("{:?}{}", child.key(), spelling(child))).collect();
    format!("{:?}{:?}[{children}]", value.kind(), value.raw())
}

impl Files {
    pub fn beside(scenario: &Path) -> Files {
        Files { base: scenario.parent().unwrap_or(Path::new("")).to_owned(), ..Files::default() }
    }

    /// A path that was typed on the command line may also be relative to where it was typed.
    pub fn path(&self, name: Value) -> PathBuf {
        let candidates = [self.base.join(name.raw()), self.base.join(name.raw().replace('\\', "/"))];
        let typed = name.is_from_command_line().then(|| PathBuf::from(name.raw()));
        candidates.iter().chain(&typed).find(|path| path.exists()).unwrap_or(&candidates[0]).clone()
    }

    /// For a path from the working folder: one that `path` takes for the same file.
    pub fn unambiguous(&self, path: &Path) -> PathBuf {
        let beside = self.base.join(path);
        if beside.exists() && real_path(&beside) == real_path(path) || !beside.exists() && path.exists() {
            return path.to_owned();
        }
        std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
    }

    pub fn objects(&self, name: Value) -> Result<Arc<Vec<Loaded>>, Error> {
        cached(&self.loaded, self.path(name.non_empty()?), |path| load(existing(path, name)?))
    }

    /// What `read` makes of `trace` and the file that it names.
    pub fn pod_rows(
        &self,
        trace: Value,
        read: impl FnOnce() -> Result<Vec<PodRow>, Error>,
    ) -> Result<Arc<Vec<PodRow>>, Error> {
        cached(&self.pod_rows, (self.path(trace.get("file")), spelling(trace)), |_| read())
    }

    #[cfg(any(test, fuzzing))]
    pub fn provide(&self, file: document::File) {
        _ = cached(&self.sheets, PathBuf::from(&file.name), |_| Ok(Sheet::new(file)));
    }

    pub fn sheet(&self, name: Value) -> Result<Arc<Sheet>, Error> {
        cached(&self.sheets, self.path(name.non_empty()?), |path| {
            let file = fs::File::open(existing(path, name)?).map_err(unreadable(path))?;
            let size = file.metadata().map_err(unreadable(path))?.len();
            document::File::read(path.display().to_string(), file, size).map(Sheet::new)
        })
    }
}

fn existing<'p>(path: &'p Path, name: Value) -> Result<&'p Path, Error> {
    if cfg!(fuzzing) {
        return Err(name.error("no file is read while fuzzing"));
    }
    fs::metadata(path).map(|_| path).map_err(|cause| name.error(format!("cannot read {}: {cause}", path.display())))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| error(format!("cannot read {}: {cause}", path.display()))
}

fn is_result(path: &Path) -> bool {
    RESULTS.iter().any(|name| path.ends_with(name)) && path.with_file_name(RESULTS_MARK).exists()
}

fn read_file(path: &Path) -> Result<Draft, Error> {
    // What a run stored has passed its limits, and may be larger than the files that it came from.
    let most = if is_result(path) { FILE_MIB.ceiling } else { FILE_MIB.get() };
    Draft::read(&path.display().to_string(), fs::File::open(path).map_err(unreadable(path))?, most << 20)
}

pub fn read_bundle(name: &str, source: impl Read + Send) -> Result<Bundle, Error> {
    bundle_of(name, Draft::read(name, source, FILE_MIB.get() << 20)?.parse()?)
}

fn bundle_of(name: &str, tree: Tree) -> Result<Bundle, Error> {
    if tree.root().items().next().is_none() {
        return Err(error(format!("{name}: the input is empty")));
    }
    let (tree, mut bundle) = (Arc::new(tree), Bundle::default());
    bundle.add(&tree, tree.root())?;
    Ok(bundle)
}

pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub fn load(path: &Path) -> Result<Vec<Loaded>, Error> {
    if !path.is_dir() {
        let bundle = bundle_of(&path.display().to_string(), read_file(path)?.parse()?)?;
        return Ok(vec![Loaded { path: real_path(path), found: false, bundle }]);
    }
    let loaded: Vec<Loaded> = list(path)?.iter().map(|file| load_found(file, path)).collect::<Result<_, _>>()?;
    if loaded.iter().all(|file| file.bundle.manifests.is_empty()) {
        return Err(error(format!("{}: no .yaml, .yml or .json file here holds anything to simulate", path.display())));
    }
    Ok(loaded)
}

/// A folder may also hold empty files, and files that are meant for other tools, as a support bundle does.
fn load_found(path: &Path, folder: &Path) -> Result<Loaded, Error> {
    let (draft, mut bundle) = (read_file(path)?, Bundle::default());
    let must_parse = names_a_read_kind(&draft.text) && !draft.text.contains(REDACTION);
    match draft.parse().map(Arc::new) {
        Err(error) if must_parse => return Err(error),
        Ok(tree) if tree.root().items().next().is_none() => {}
        Ok(tree) if holds_objects(tree.root()) => bundle.add(&tree, tree.root())?,
        _ => {
            let name = path.strip_prefix(folder).unwrap_or(path).display().to_string();
            bundle.findings.warn("skipped-file", "files that hold no readable Kubernetes object are skipped", name);
        }
    }
    Ok(Loaded { path: real_path(path), found: true, bundle })
}

/// For text that may not parse.
fn names_a_read_kind(text: &str) -> bool {
    text.match_indices("kind").any(|(at, key)| {
        let after = text[at + key.len()..].trim_start_matches(['"', '\'', ' ', '\t']).strip_prefix(':');
        let value = after.unwrap_or_default().trim_start_matches(['"', '\'', ' ', '\t', '\u{a0}']);
        let kind = value.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        kinds::named(kind.trim_end_matches("List")).is_some()
    })
}

/// In the order of their names, leaving out what is hidden and the results of earlier runs.
fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (mut files, mut seen) = (Vec::new(), FxHashSet::default());
    let is_left_out =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) || is_result(path);
    // Links can lead to one folder by many ways.
    let is_wanted = |entry: &DirEntry| {
        (entry.depth() == 0 || !is_left_out(entry.path()))
            && (!entry.file_type().is_dir() || seen.insert(real_path(entry.path())))
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    for (count, entry) in entries.enumerate() {
        if count > FOLDER_ENTRIES.get() {
            return Err(error(format!("{}: {}", folder.display(), FOLDER_ENTRIES.refusal())));
        }
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(cause) => match cause.path().unwrap_or(folder).to_owned() {
                path if cause.loop_ancestor().is_some() || is_left_out(&path) => continue,
                path if path.is_dir() => {
                    return Err(unreadable(&path)(cause.into_io_error().unwrap_or(io::ErrorKind::Other.into())));
                }
                // A link that leads nowhere matters only if it is to be read.
                path => path,
            },
        };
        let is_input =
            path.extension().is_some_and(|end| EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known)));
        files.extend((is_input && !path.is_dir()).then_some(path));
    }
    Ok(files)
}
