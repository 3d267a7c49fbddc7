//! The warnings and notes of a run, each kept once.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::Store;
use crate::model::Notice;

/// Past this many, further warnings of a run are only counted.
const MOST_WARNINGS: usize = 20;

pub type Notices = IndexSet<Notice, FxBuildHasher>;

impl Store {
    pub(super) fn warn(&mut self, message: String) {
        self.notices.insert(Notice::Warning(message));
    }

    pub fn note(&mut self, message: String) {
        self.notices.insert(Notice::Note(message));
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let (mut warnings, notes): (Vec<Notice>, Vec<Notice>) =
            self.notices.drain(..).partition(|notice| matches!(notice, Notice::Warning(_)));
        if warnings.len() > MOST_WARNINGS {
            let more = warnings.split_off(MOST_WARNINGS).len();
            warnings.push(Notice::Warning(format!("the run gave {more} more warning(s)")));
        }
        [warnings, notes].concat()
    }
}
