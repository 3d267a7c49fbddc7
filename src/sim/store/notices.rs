//! The warnings and notes of a run, each kept once.

use super::Store;
use crate::model::{Code, Notice};

/// Past this many of one code, or this many notes, a run's further ones are only counted.
const MOST_ALIKE: usize = 20;

impl Store {
    pub(super) fn warn(&mut self, code: Code, message: String) {
        self.findings.add(&Notice::warning(code, &message));
    }

    pub fn note(&mut self, message: String) {
        self.findings.add(&Notice::Note(message));
    }

    /// The warnings, then the notes.
    pub fn notices(&self) -> Vec<Notice> {
        let all = self.findings.notices(&self.scenario.allowed_warnings);
        let mut by_code: indexmap::IndexMap<_, Vec<&Notice>, rustc_hash::FxBuildHasher> = Default::default();
        all.iter().for_each(|notice| by_code.entry(notice.parts().1).or_default().push(notice));
        by_code.sort_by(|one, _, other, _| one.is_none().cmp(&other.is_none()));
        let mut told = Vec::new();
        for (code, alike) in by_code {
            told.extend(alike.iter().take(MOST_ALIKE).copied().cloned());
            let more = alike.len().saturating_sub(MOST_ALIKE);
            told.extend((more > 0).then(|| match code {
                Some(code) => Notice::warning(code, &format!("the run gave {more} more warning(s) of this kind")),
                None => Notice::Note(format!("the run gave {more} more note(s)")),
            }));
        }
        told
    }
}
