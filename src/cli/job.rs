//! What `run` and the studies have in common: reading the input, telling of its warnings, and storing results.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::caller::Caller;
use super::console;
use super::flags::{InputFlags, Output, RunFlags};
use crate::input::{Inputs, Override};
use crate::model::text::printable;
use crate::model::{Error, Notice, Scenario};
use crate::output::provenance::{Command, Goal, Provenance, REPORT, RESOLVED_INPUT};
use crate::output::{Document, Folder, Staging, markdown, terminal, words};
use crate::study::minimize::Dimension;
use crate::study::unknown_workloads;

pub struct Job {
    pub caller: Caller,
    pub inputs: Inputs,
    pub overrides: Vec<Override>,
    pub scenario: Scenario,
    pub provenance: Provenance,
    /// As a command line that the user can run again would give them.
    pub flags: InputFlags,
    pub out: Option<PathBuf>,
    /// `None`: nothing is printed.
    pub output: Option<Output>,
    pub deny_warnings: bool,
    /// In a replay, the resolved input that is already there.
    pub stored_input: Option<PathBuf>,
}

/// What `--deny-warnings` does.
pub fn refuse_warnings(notices: &[Notice]) -> Result<(), Error> {
    match notices.iter().filter(|notice| matches!(notice, Notice::Warning(_))).count() as u64 {
        0 => Ok(()),
        warnings => Err(Error::new(format!("{}, and --deny-warnings is set", words::counted(warnings, "warning")))),
    }
}

impl Job {
    pub fn new(mut flags: RunFlags, command: Command, caller: &Caller) -> Result<Job, Error> {
        let RunFlags { input, require, .. } = &mut flags;
        if !require.is_empty() {
            // One --require may be followed by several conditions, which arrive as inputs.
            let is_condition = |path: &mut PathBuf| path.to_string_lossy().contains(['<', '>', '=']) && !path.exists();
            for text in input.inputs.extract_if(.., is_condition) {
                let text = text.to_string_lossy();
                require.push(text.parse().map_err(|cause| Error::new(format!("--require {text}: {cause}")))?);
            }
        }
        Job::of(caller.read(input)?, flags, command, caller)
    }

    /// For inputs that have been read.
    pub fn of(inputs: Inputs, flags: RunFlags, command: Command, caller: &Caller) -> Result<Job, Error> {
        let RunFlags { mut input, require, out, mut format, output, deny_warnings, .. } = flags;
        let overrides = input.overrides();
        let resolved = inputs.resolve(&overrides)?;
        unknown_workloads(&require, &resolved.scenario)?;
        format.sort_unstable();
        format.dedup();
        // Standard input cannot be read twice, but its resolved form can.
        if let Some(out) = out.as_ref().filter(|_| input.inputs.iter().any(|path| path.as_os_str() == "-")) {
            input = InputFlags::of_file(out.join(RESOLVED_INPUT));
        }
        let job = Job {
            caller: caller.clone(),
            inputs,
            overrides,
            provenance: Provenance::new(command, require, format, &resolved),
            scenario: resolved.scenario,
            flags: input,
            out,
            output: Some(output),
            deny_warnings,
            stored_input: None,
        };
        job.tell(&resolved.notices)?;
        Ok(job)
    }

    /// Prints notices, and refuses to go on past a warning if that was asked for.
    pub fn tell(&self, notices: &[Notice]) -> Result<(), Error> {
        if self.output.is_some() {
            self.caller.tell(notices);
        }
        if self.deny_warnings { refuse_warnings(notices) } else { Ok(()) }
    }

    pub fn show(&self, document: impl FnOnce() -> Document, value: &impl Serialize) -> Result<(), Error> {
        let Some(mut transcript) = self.caller.transcript() else {
            return show(self.output, self.out.as_deref(), document, value);
        };
        (transcript.text, transcript.json) = (terminal::render(&document()), json_text(value)?);
        transcript.assumptions.clone_from(&self.provenance.assumptions);
        Ok(())
    }

    pub fn open_folder(&self) -> Result<Option<Folder>, Error> {
        self.out.as_deref().map(Folder::open).transpose()
    }

    pub fn write_input(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_inputs(&self.inputs, out)
    }

    /// For inputs that have been taken out of the job.
    pub fn write_inputs(&self, inputs: &Inputs, out: &mut dyn Write) -> io::Result<()> {
        if let Some(path) = &self.stored_input {
            return io::copy(&mut File::open(path)?, out).map(drop);
        }
        let axes = match &self.provenance.command {
            Command::Compare { vary, .. } | Command::Sweep { vary, .. } => vary.iter().collect(),
            Command::Plan { goal: Goal::LowestFigure { vary, .. }, .. } => {
                vary.iter().filter_map(Dimension::as_list).collect()
            }
            Command::Run { .. } | Command::Check { .. } | Command::Plan { .. } => Vec::new(),
        };
        let varied: Vec<Override> =
            axes.iter().flat_map(|axis| axis.values.iter().map(|value| Override::new(&axis.path, value))).collect();
        inputs.write_resolved(&self.overrides, &varied, out).map_err(io::Error::other)
    }
}

pub fn commit(staging: Staging<'_>, provenance: &Provenance, caller: &Caller) -> Result<(), Error> {
    staging.commit(provenance.clone())?.into_iter().for_each(|note| caller.note(note));
    Ok(())
}

/// Prints the document or the value, as `output` says.
pub fn show(
    output: Option<Output>,
    out: Option<&Path>,
    document: impl FnOnce() -> Document,
    value: &impl Serialize,
) -> Result<(), Error> {
    match output {
        Some(Output::Text) => {
            let report = out.map(|out| printable(&out.join(REPORT).to_string_lossy(), false));
            let pointer = report.map(|report| format!("\nThe report: {report}\n"));
            console::print(&(terminal::render(&document()) + &pointer.unwrap_or_default()))
        }
        Some(Output::Markdown) => console::print(&markdown::render(&document())),
        Some(Output::Json) => console::print(&json_text(value)?),
        None => Ok(()),
    }
}

fn json_text(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string_pretty(value).map(|text| text + "\n").map_err(|cause| Error::new(cause.to_string()))
}
