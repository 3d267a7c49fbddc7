//! Standard output for results; standard error for warnings, errors and progress.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::model::text::printable;
use crate::model::{Error, Notice};

/// Work that is done sooner than this shows no bar.
const QUIET_TIME: Duration = Duration::from_millis(400);

/// A reader that has gone is no error: the exit status still tells how the command came out.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

pub fn error(error: &Error) {
    say("error", AnsiColor::Red, &error.to_string());
}

pub fn note(text: &str) {
    say("note", AnsiColor::Cyan, text);
}

pub fn notice(notice: &Notice) {
    match notice {
        Notice::Warning(text) => say("warning", AnsiColor::Yellow, text),
        Notice::Note(text) => note(text),
    }
}

fn say(label: &str, colour: AnsiColor, text: &str) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    // With standard error gone, there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(text, true));
}

/// A progress bar, drawn only on a terminal and gone when dropped.
pub struct Progress {
    bar: ProgressBar,
    start: Instant,
}

impl Progress {
    /// Without a `total`, a spinner.
    pub fn new(total: Option<u64>) -> Progress {
        let (bar, template) = match total {
            Some(total) => (ProgressBar::new(total), "{bar:30} {percent:>3}% {msg}, {eta} left"),
            None => (ProgressBar::new_spinner(), "{spinner} {msg}"),
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
        }
        Progress { bar, start: Instant::now() }
    }

    /// For work whose total changes on the way.
    pub fn set_of(&self, position: u64, total: u64, message: impl FnOnce() -> String) {
        self.bar.set_length(total);
        self.set(position, message);
    }

    pub fn set(&self, position: u64, message: impl FnOnce() -> String) {
        if !self.bar.is_hidden() && self.start.elapsed() > QUIET_TIME {
            self.bar.set_message(message());
            self.bar.set_position(position);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
