//! Reads a file of any size, block by block and on all cores. Each block gives up the runs of whole items that it has,
//! which are parsed at once. Only the text between them is kept, for the parser of the whole.

use std::io::Read;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::encoding::{BLOCK, blocks};
use super::gaps::{Extent, Run};
use super::tree::Entry;
use super::{Builder, Draft, Tree, is_json, json, yaml};
use crate::input::limits::FILE_MIB;
use crate::input::words::error;
use crate::model::Error;

/// A shorter one is not worth its gap.
const SHORTEST_RUN: usize = BLOCK / 32;
/// What YAML's documents and the items of a List start with, at the start of a line. Further in, it could be
/// the text of a ConfigMap.
const LEADS: [&str; 3] = ["--- ", "- ", "  - "];

/// A run that is still in a tree of its own.
struct Found {
    range: Range<usize>,
    lead: &'static str,
    are_documents: Option<bool>,
    extent: Extent,
    builder: Builder,
}

enum Piece {
    Text(String),
    Run(&'static str, Run),
}

/// What all the blocks add to.
#[derive(Default)]
struct Held {
    tree: Tree,
    text_bytes: usize,
    item_bytes: usize,
}

impl Draft {
    /// Its text and its tree may each take `most_bytes`.
    pub fn read(name: &str, source: impl Read + Send, most_bytes: usize) -> Result<Draft, Error> {
        let mut blocks = blocks(name, source).peekable();
        let mut draft = Draft::of(name.into(), String::new());
        draft.gaps.most_bytes = most_bytes;
        if let Some(whole) = blocks.next_if(|first| first.as_ref().is_ok_and(|first| first.is_last)) {
            return Ok(Draft { text: whole?.decode(name)?, ..draft });
        }
        let is_json = matches!(blocks.peek(), Some(Ok(first)) if is_json(&first.bytes));
        let held = Mutex::new(Held::default());
        let read = blocks.enumerate().par_bridge().map(|(at, block)| {
            let text = block?.decode(name)?;
            let found = if is_json { json_runs(&text) } else { yaml_run(&text).into_iter().collect() };
            let mut held = held.lock().unwrap_or_else(PoisonError::into_inner);
            let pieces = held.take(&text, found);
            match held.text_bytes.max(held.tree.bytes() + held.item_bytes) > most_bytes {
                true => Err(error(format!("{name}: {}", FILE_MIB.refusal()))),
                false => Ok((at, pieces)),
            }
        });
        let mut pieces: Vec<(usize, Vec<Piece>)> = read.collect::<Result<_, Error>>()?;
        pieces.sort_unstable_by_key(|(at, _)| *at);
        let held = held.into_inner().unwrap_or_else(PoisonError::into_inner);
        draft.text.reserve(held.text_bytes + 64 * pieces.len());
        draft.tree = Tree { name: name.into(), ..held.tree };
        for piece in pieces.into_iter().flat_map(|(_, pieces)| pieces) {
            match piece {
                Piece::Text(text) => draft.gaps.add_text(&mut draft.text, &text),
                Piece::Run(lead, run) => draft.gaps.add_run(&mut draft.text, lead, run),
            }
        }
        Ok(draft)
    }
}

impl Held {
    fn take(&mut self, text: &str, found: Vec<Found>) -> Vec<Piece> {
        let (mut pieces, mut taken) = (Vec::new(), 0);
        self.text_bytes += text.len();
        for Found { range, lead, are_documents, extent, builder } in found {
            let (text_before, entries_before) = (self.tree.text.len() as u32, self.tree.entries.len() as u32);
            let moved = |entry: &Entry| entry.moved(text_before, entries_before);
            self.tree.text.push_str(&builder.tree.text);
            self.tree.entries.extend(builder.tree.entries.iter().map(moved));
            let items: Vec<_> = builder.pending.iter().skip(1).map(moved).collect();
            self.text_bytes -= range.len();
            self.item_bytes += size_of_val(&*items);
            pieces.push(Piece::Text(text[taken..range.start].into()));
            pieces.push(Piece::Run(lead, Run { items, are_documents, height: builder.height, extent }));
            taken = range.end;
        }
        pieces.push(Piece::Text(text[taken..].into()));
        pieces
    }
}

/// An object that follows a comma is an item of a list, and one that follows another is a document.
fn json_runs(text: &str) -> Vec<Found> {
    let (mut runs, mut from) = (Vec::new(), 0);
    while let Some(start) = text[from..].find('{').map(|at| from + at) {
        let (before, after) = (text[..start].trim_ascii_end(), text[start + 1..].trim_ascii_start());
        from = start + 1;
        // Within a string, the quote would have a backslash.
        if !before.ends_with([',', '}']) || !after.starts_with('"') {
            continue;
        }
        let (mut builder, are_documents) = (Builder::sharing(), before.ends_with('}'));
        let (length, count, goes_on) =
            json::parse_items(&text[start..], (!are_documents).then_some(b','), &mut builder);
        let range = start..start + length;
        from = from.max(range.end);
        if length >= SHORTEST_RUN {
            builder.pending.truncate(1 + count);
            let (extent, are_documents) = (Extent::of(&text[range.clone()]), (count > 1).then_some(are_documents));
            runs.push(Found { range, lead: "", are_documents, extent, builder });
        }
        if !goes_on {
            break;
        }
    }
    runs
}

/// From the first line that starts with a lead to the last, for the outermost lead that there is.
fn yaml_run(text: &str) -> Option<Found> {
    LEADS.into_iter().find_map(|lead| {
        let pattern = format!("\n{}", lead.trim_end());
        let starts = memchr::memmem::find_iter(text.as_bytes(), &pattern);
        let mut starts = starts.filter(|at| text[at + pattern.len()..].starts_with([' ', '\n'])).map(|at| at + 1);
        let range = starts.next()?..starts.last()?;
        let (mut builder, are_documents) = (Builder::sharing(), lead == LEADS[0]);
        let run = text.get(range.clone()).filter(|run| run.len() >= SHORTEST_RUN)?;
        yaml::parse_items(run, are_documents, &mut builder)?;
        Some(Found { range, lead, are_documents: Some(are_documents), extent: Extent::of(run), builder })
    })
}
