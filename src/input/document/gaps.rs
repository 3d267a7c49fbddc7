//! The places in a file's text where runs of items were cut out and parsed ahead. A mark stands in each, for which the
//! parser of the rest puts the items.

use super::tree::{Entry, Origin};
use super::{Builder, SyntaxError};
use crate::input::limits::{DEPTH, FILE_MIB};

/// A string in both JSON and YAML, which a gap's number and a quote complete.
const WRITTEN_MARK: &str = "\"\\u0000gap ";
const MARK: &str = "\0gap ";

/// Items of one list, or documents, that follow one another.
pub(super) struct Run {
    /// Their lines count from 1, at the run's start.
    pub items: Vec<Entry>,
    /// `None` if they would do as either.
    pub are_documents: Option<bool>,
    pub height: usize,
    pub extent: Extent,
}

/// Of some text.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    line_breaks: usize,
    last_line: usize,
}

impl Extent {
    pub fn of(text: &str) -> Extent {
        let last_line = text.len() - memchr::memrchr(b'\n', text.as_bytes()).map_or(0, |at| at + 1);
        Extent { line_breaks: memchr::memchr_iter(b'\n', text.as_bytes()).count(), last_line }
    }

    fn then(self, next: Extent) -> Extent {
        let last_line = next.last_line + if next.line_breaks == 0 { self.last_line } else { 0 };
        Extent { line_breaks: self.line_breaks + next.line_breaks, last_line }
    }
}

struct Gap {
    run: Run,
    /// Of the mark, which ends its line.
    line_in_text: usize,
    /// Of the file up to the run.
    before: Extent,
}

pub(super) struct Gaps {
    gaps: Vec<Gap>,
    /// Of the text, and of the file, so far.
    extents: [Extent; 2],
    pub filled: usize,
    /// For the tree.
    pub most_bytes: usize,
}

impl Default for Gaps {
    fn default() -> Gaps {
        Gaps { gaps: Vec::new(), extents: Default::default(), filled: 0, most_bytes: FILE_MIB.get() << 20 }
    }
}

impl Gaps {
    pub fn add_text(&mut self, text: &mut String, more: &str) {
        self.extents = self.extents.map(|extent| extent.then(Extent::of(more)));
        text.push_str(more);
    }

    /// `lead` is what comes before each of the items.
    pub fn add_run(&mut self, text: &mut String, lead: &str, run: Run) {
        text.push_str(&format!("{lead}{WRITTEN_MARK}{}\"\n", self.gaps.len()));
        let [in_text, before] = self.extents;
        self.extents = [in_text.then(Extent::of("\n")), before.then(run.extent)];
        self.gaps.push(Gap { run, line_in_text: in_text.line_breaks + 1, before });
    }

    /// Whether each mark that is still in `text` was taken for an item.
    pub fn are_filled(&self, text: &str) -> bool {
        self.gaps.is_empty() || self.filled == text.matches(WRITTEN_MARK).count()
    }

    /// Whether the string is a mark. If so, its items have been added.
    pub fn fill(&mut self, string: &str, builder: &mut Builder) -> Result<bool, String> {
        let Some(Gap { run, before, .. }) =
            string.strip_prefix(MARK).and_then(|number| self.gaps.get(number.parse::<usize>().ok()?))
        else {
            return Ok(false);
        };
        if !builder.is_in_list() || run.are_documents.is_some_and(|are| are != (builder.depth() == 0)) {
            return Err("the items that start here do not fit in with what comes before them".into());
        }
        if builder.depth() + run.height > DEPTH.get() {
            return Err(DEPTH.refusal());
        }
        let shift = (before.line_breaks as u32).wrapping_sub(builder.parent_line());
        let placed = |item: &Entry| Entry { line: item.line.wrapping_add(shift), origin: Origin::SharingItem, ..*item };
        builder.pending.extend(run.items.iter().map(placed));
        self.filled += 1;
        Ok(true)
    }

    /// The last that ends before this line of the text.
    fn last_before(&self, line: usize) -> Option<&Gap> {
        self.gaps[..self.gaps.partition_point(|gap| gap.line_in_text < line)].last()
    }

    #[inline]
    pub fn line_in_file(&self, line: u32) -> u32 {
        self.last_before(line as usize).map_or(line, |gap| {
            line.wrapping_add(
                (gap.before.line_breaks + gap.run.extent.line_breaks).wrapping_sub(gap.line_in_text) as u32
            )
        })
    }

    /// The line and column.
    pub fn place_in_file(&self, error: &SyntaxError) -> (u32, usize) {
        let on_its_line = self.last_before(error.line).filter(|gap| gap.line_in_text + 1 == error.line);
        let columns = on_its_line.map_or(0, |gap| gap.before.then(gap.run.extent).last_line);
        (self.line_in_file(error.line as u32), columns + error.column)
    }
}
