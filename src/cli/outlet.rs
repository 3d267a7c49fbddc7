//! Where a command's notices, answer and files go.

use std::path::PathBuf;

use serde::Serialize;

use super::caller::Caller;
use super::console;
use super::flags::Output;
use crate::model::text::printable;
use crate::model::{Error, Notice};
use crate::output::provenance::{Provenance, REPORT};
use crate::output::{Document, Folder, Staging, markdown, terminal, words};

pub struct Outlet {
    pub caller: Caller,
    pub out: Option<PathBuf>,
    /// `None`: nothing is printed.
    pub output: Option<Output>,
    pub deny_warnings: bool,
}

impl Outlet {
    /// Prints notices, and refuses to go on past a warning if that was asked for.
    pub fn tell(&self, notices: &[Notice]) -> Result<(), Error> {
        if self.output.is_some() {
            self.caller.tell(notices);
        }
        if self.deny_warnings { refuse_warnings(notices) } else { Ok(()) }
    }

    /// Prints the document or the value, as `output` says. A program is given both.
    pub fn show(
        &self,
        provenance: &Provenance,
        document: impl FnOnce() -> Document,
        value: &impl Serialize,
    ) -> Result<(), Error> {
        if let Some(mut transcript) = self.caller.transcript() {
            (transcript.text, transcript.json) = (terminal::render(&document()), json_text(value)?);
            transcript.assumptions.clone_from(&provenance.assumptions);
            return Ok(());
        }
        match self.output {
            Some(Output::Text) => {
                let report = self.out.as_ref().map(|out| printable(&out.join(REPORT).to_string_lossy(), false));
                let pointer = report.map(|report| format!("\nThe report: {report}\n"));
                console::print(&(terminal::render(&document()) + &pointer.unwrap_or_default()))
            }
            Some(Output::Markdown) => console::print(&markdown::render(&document())),
            Some(Output::Json) => console::print(&json_text(value)?),
            None => Ok(()),
        }
    }

    pub fn open_folder(&self) -> Result<Option<Folder>, Error> {
        self.out.as_deref().map(Folder::open).transpose()
    }

    pub fn commit(&self, staging: Staging<'_>, provenance: &Provenance) -> Result<(), Error> {
        staging.commit(provenance.clone())?.into_iter().for_each(|note| self.caller.note(note));
        Ok(())
    }
}

/// What `--deny-warnings` does.
pub fn refuse_warnings(notices: &[Notice]) -> Result<(), Error> {
    match notices.iter().filter(|notice| matches!(notice, Notice::Warning(_))).count() as u64 {
        0 => Ok(()),
        warnings => Err(Error::new(format!("{}, and --deny-warnings is set", words::counted(warnings, "warning")))),
    }
}

fn json_text(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string_pretty(value).map(|text| text + "\n").map_err(|cause| Error::new(cause.to_string()))
}
