//! YAML and JSON, parsed into one kind of tree that knows where each value was written.

mod builder;
mod encoding;
mod gaps;
mod json;
mod lookalikes;
mod place;
mod recent;
mod respelling;
mod stream;
mod tree;
mod value;
mod yaml;

use std::io::Read;

pub use builder::Builder;
pub use recent::Recent;
pub use tree::{Kind, Position, Tree};
pub use value::Value;

use super::limits::FILE_MIB;
use super::words::error;
use crate::model::Error;
use gaps::Gaps;

/// Each respelling has the file parsed again, so a file gets only as many as this much text allows.
const MOST_BYTES_PARSED_AGAIN: usize = 256 << 20;

/// Why parsing stopped. It never quotes the text, which may hold a secret.
struct SyntaxError {
    line: usize,
    column: usize,
    cause: String,
}

/// A file that is held whole.
pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    /// `size` is 0 if it is not known.
    pub fn read(name: String, source: impl Read, size: u64) -> Result<File, Error> {
        let (most, refusal) = (FILE_MIB.get() << 20, || Err(error(format!("{name}: {}", FILE_MIB.refusal()))));
        if size > most as u64 {
            return refusal();
        }
        let mut text = String::with_capacity(size as usize);
        for block in encoding::blocks(&name, source) {
            let more = block?.decode(&name)?;
            if text.len() + more.len() > most {
                return refusal();
            }
            text.push_str(&more);
        }
        Ok(File { name, text })
    }
}

/// A file's text, less the runs of items that are in the tree already.
pub struct Draft {
    pub text: String,
    gaps: Gaps,
    tree: Tree,
}

pub fn parse(name: String, text: String) -> Result<Tree, Error> {
    Draft::of(name, text).parse()
}

/// Or YAML in flow style.
fn is_json(opening: &[u8]) -> bool {
    matches!(opening.trim_ascii_start(), [b'{' | b'[', ..])
}

impl Draft {
    fn of(name: String, text: String) -> Draft {
        Draft { text, gaps: Gaps::default(), tree: Tree { name, ..Tree::default() } }
    }

    pub fn parse(mut self) -> Result<Tree, Error> {
        let (name, text) = (self.tree.name.clone(), without_logs(std::mem::take(&mut self.text)));
        if let Some(cause) = lookalikes::kubectl_output(&text) {
            return Err(error(format!("{name}: {cause}")));
        }
        let parsed = if is_json(text.as_bytes()) {
            let meant_as_json = text.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"');
            self.attempt(|builder, gaps| json::parse(&text, builder, gaps)).or_else(|as_json| {
                let worse = |as_yaml: SyntaxError| {
                    if meant_as_json && as_json.line >= as_yaml.line { as_json } else { as_yaml }
                };
                self.as_yaml(&text).map_err(worse)
            })
        } else {
            self.as_yaml(&text)
        };
        match parsed {
            Ok(tree) if self.gaps.are_filled(&text) => Ok(tree),
            Ok(_) => Err(error(format!(
                "{name}: a long string in it was taken for a list. Put its document in a file of its own"
            ))),
            Err(fault) => {
                let hint = lookalikes::cause_of_syntax_error(&text, fault.line).map(|hint| format!("; {hint}"));
                let (line, column) = self.gaps.place_in_file(&fault);
                Err(error(format!("{name}:{line}:{column}: {}{}", fault.cause, hint.unwrap_or_default())))
            }
        }
    }

    fn as_yaml(&mut self, text: &str) -> Result<Tree, SyntaxError> {
        let (mut text, mut parsed_again) = (std::borrow::Cow::from(text), 0);
        loop {
            match self.attempt(|builder, gaps| yaml::parse(&text, builder, gaps)) {
                Err((_, Some(respelling))) if parsed_again < MOST_BYTES_PARSED_AGAIN => {
                    respelling.apply(text.to_mut());
                    parsed_again += text.len().max(64 << 10);
                }
                parsed => return parsed.map_err(|(error, _)| error),
            }
        }
    }

    /// One that fails leaves no trace.
    fn attempt<E>(&mut self, parse: impl FnOnce(&mut Builder, &mut Gaps) -> Result<(), E>) -> Result<Tree, E> {
        let (text, entries) = (self.tree.text.len(), self.tree.entries.len());
        let mut builder = Builder::new(std::mem::take(&mut self.tree));
        self.gaps.filled = 0;
        let Err(error) = parse(&mut builder, &mut self.gaps) else { return Ok(builder.finish()) };
        self.tree = builder.tree;
        self.tree.text.truncate(text);
        self.tree.entries.truncate(entries);
        Err(error)
    }
}

/// `kubectl cluster-info dump` prints containers' logs among its lists. Blank lines take their place.
fn without_logs(text: String) -> String {
    const START: &str = "\n==== START logs for container ";
    const END: &str = "==== END logs for container ";
    let (mut kept, mut rest) = (String::new(), text.as_str());
    while let Some(start) = memchr::memmem::find(rest.as_bytes(), START.as_bytes()) {
        let (objects, log) = rest.split_at(start);
        let end = log.find(END).and_then(|end| Some(end + log[end..].find('\n')?)).unwrap_or(log.len());
        kept.push_str(objects);
        kept.extend(log[..end].matches('\n'));
        rest = &log[end..];
    }
    if kept.is_empty() { text } else { kept + rest }
}
