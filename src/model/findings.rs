//! Warnings and notes, grouped by cause. They name objects and never files, so that a replay words them the same.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::text::visible;
use super::{Name, Notice};

const SUBJECTS_SHOWN: usize = 8;

/// Ends a warning, for `--allow-warning`. Users' commands hold these, so none is ever renamed.
pub type Code = &'static str;

/// By cause.
#[derive(Clone, Default)]
pub struct Findings(IndexMap<String, Group, FxBuildHasher>);

#[derive(Clone)]
struct Group {
    advice: String,
    /// `None` for a note.
    code: Option<Name>,
    subjects: IndexSet<String, FxBuildHasher>,
    shown: usize,
}

impl Findings {
    pub fn warn(&mut self, code: Code, cause: &str, subject: impl Into<String>) {
        self.group(cause, Some(code), String::new).subjects.insert(subject.into());
    }

    /// For subjects that have to be named even when there are many.
    pub fn warn_of_all(&mut self, code: Code, cause: &str, subject: String) {
        let group = self.group(cause, Some(code), String::new);
        group.shown = 25 * SUBJECTS_SHOWN;
        group.subjects.insert(subject);
    }

    /// `advice` is worked out once for each cause.
    pub fn warn_and_advise(&mut self, code: Code, cause: &str, subject: String, advice: impl FnOnce() -> String) {
        self.group(cause, Some(code), advice).subjects.insert(subject);
    }

    pub fn note(&mut self, cause: &str, subject: impl Into<String>) {
        self.group(cause, None, String::new).subjects.insert(subject.into());
    }

    pub fn add(&mut self, notice: &Notice) {
        let (cause, code) = notice.parts();
        self.group(cause, code, String::new);
    }

    pub fn merge(&mut self, other: Findings) {
        for (cause, Group { advice, code, subjects, shown }) in other.0 {
            let group = self.group(&cause, code.as_deref(), || advice);
            group.subjects.extend(subjects);
            group.shown = shown;
        }
    }

    /// Without the warnings whose codes are `allowed`.
    pub fn notices(&self, allowed: &[Name]) -> Vec<Notice> {
        let told = self.0.iter().filter(|(_, group)| group.code.as_ref().is_none_or(|code| !allowed.contains(code)));
        told.map(|(cause, group)| group.notice(cause)).collect()
    }

    fn group(&mut self, cause: &str, code: Option<&str>, advice: impl FnOnce() -> String) -> &mut Group {
        let at = self.0.get_index_of(cause).unwrap_or_else(|| {
            let (code, subjects) = (code.map(Name::from), IndexSet::default());
            self.0.insert_full(cause.to_owned(), Group { advice: advice(), code, subjects, shown: SUBJECTS_SHOWN }).0
        });
        &mut self.0[at]
    }
}

impl Group {
    fn notice(&self, cause: &str) -> Notice {
        let shown: Vec<&str> = self.subjects.iter().take(self.shown).map(String::as_str).collect();
        let mut text = format!("{cause}{}", self.advice);
        if !shown.is_empty() {
            text = format!("{text}: {}", shown.join(", "));
        }
        if self.subjects.len() > self.shown {
            text = format!("{text} and {} more", self.subjects.len() - self.shown);
        }
        match &self.code {
            Some(code) => Notice::warning(code, &visible(&text)),
            None => Notice::Note(visible(&text)),
        }
    }
}
