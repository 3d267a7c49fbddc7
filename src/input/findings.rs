//! Warnings and notes, grouped by cause. They name objects and never files, so that a replay words them the same.

use rustc_hash::FxHashMap;

use crate::model::Notice;
use crate::model::text::visible;

const SUBJECTS_SHOWN: usize = 8;

#[derive(Clone, Default)]
pub struct Findings {
    groups: Vec<Group>,
    by_cause: FxHashMap<String, usize>,
}

#[derive(Clone)]
struct Group {
    cause: String,
    advice: String,
    warning: bool,
    subjects: Vec<String>,
    shown: usize,
}

impl Findings {
    pub fn warn(&mut self, cause: &str, subject: impl Into<String>) {
        self.group(cause, true, String::new).subjects.push(subject.into());
    }

    /// For subjects that have to be named even when there are many.
    pub fn warn_of_all(&mut self, cause: &str, subject: String) {
        let group = self.group(cause, true, String::new);
        group.shown = 25 * SUBJECTS_SHOWN;
        group.subjects.push(subject);
    }

    /// `advice` is worked out once for each cause.
    pub fn warn_and_advise(&mut self, cause: &str, subject: String, advice: impl FnOnce() -> String) {
        self.group(cause, true, advice).subjects.push(subject);
    }

    pub fn note(&mut self, cause: &str, subject: impl Into<String>) {
        self.group(cause, false, String::new).subjects.push(subject.into());
    }

    pub fn add(&mut self, notice: &Notice) {
        let (Notice::Warning(cause) | Notice::Note(cause)) = notice;
        self.group(cause, matches!(notice, Notice::Warning(_)), String::new);
    }

    pub fn merge(&mut self, other: Findings) {
        for Group { cause, advice, warning, subjects, shown } in other.groups {
            let group = self.group(&cause, warning, || advice);
            group.subjects.extend(subjects);
            group.shown = shown;
        }
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.groups.iter().map(Group::notice).collect()
    }

    fn group(&mut self, cause: &str, warning: bool, advice: impl FnOnce() -> String) -> &mut Group {
        let at = self.by_cause.get(cause).copied().unwrap_or_else(|| {
            self.by_cause.insert(cause.to_owned(), self.groups.len());
            self.groups.push(Group {
                cause: cause.to_owned(),
                advice: advice(),
                warning,
                subjects: Vec::new(),
                shown: SUBJECTS_SHOWN,
            });
            self.groups.len() - 1
        });
        &mut self.groups[at]
    }
}

impl Group {
    fn notice(&self) -> Notice {
        let mut seen = rustc_hash::FxHashSet::default();
        let subjects: Vec<&str> = self.subjects.iter().map(String::as_str).filter(|s| seen.insert(*s)).collect();
        let mut text = format!("{}{}", self.cause, self.advice);
        if !subjects.is_empty() {
            text = format!("{text}: {}", subjects[..subjects.len().min(self.shown)].join(", "));
        }
        if subjects.len() > self.shown {
            text = format!("{text} and {} more", subjects.len() - self.shown);
        }
        if self.warning { Notice::Warning(visible(&text)) } else { Notice::Note(visible(&text)) }
    }
}
