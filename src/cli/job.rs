//! What `run` and the studies have in common: their input, read and resolved, and their outlet.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::caller::Caller;
use super::flags::{InputFlags, RunFlags};
use super::outlet::Outlet;
use crate::input::{Inputs, Override};
use crate::model::{Error, Scenario};
use crate::output::provenance::{Command, Goal, Provenance, RESOLVED_INPUT};
use crate::study::minimize::Dimension;
use crate::study::refuse_unknown_names;

pub struct Job {
    pub origin: Origin,
    pub scenario: Scenario,
    pub provenance: Provenance,
    /// As a command line that the user can run again would give them.
    pub flags: InputFlags,
    pub outlet: Outlet,
}

/// What the scenario was resolved from.
pub struct Origin {
    pub inputs: Inputs,
    pub overrides: Vec<Override>,
    /// In a replay, the resolved input that is already there.
    pub stored: Option<PathBuf>,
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
        refuse_unknown_names(&require, &resolved.scenario)?;
        format.sort_unstable();
        format.dedup();
        // Standard input cannot be read twice, but its resolved form can.
        if let Some(out) = out.as_ref().filter(|_| input.inputs.iter().any(|path| path.as_os_str() == "-")) {
            input = InputFlags::of_file(out.join(RESOLVED_INPUT));
        }
        let outlet = Outlet { caller: caller.clone(), out, output: Some(output), deny_warnings };
        outlet.tell(&resolved.notices)?;
        Ok(Job {
            origin: Origin { inputs, overrides, stored: None },
            provenance: Provenance::new(command, require, format, &resolved),
            scenario: resolved.scenario,
            flags: input,
            outlet,
        })
    }
}

impl Origin {
    /// Writes the resolved input, with all that `command` varies.
    pub fn write(&self, command: &Command, out: &mut dyn Write) -> io::Result<()> {
        if let Some(path) = &self.stored {
            return io::copy(&mut File::open(path)?, out).map(drop);
        }
        let axes = match command {
            Command::Compare { vary, .. } | Command::Sweep { vary, .. } => vary.iter().collect(),
            Command::Plan { goal: Goal::LowestFigure { vary, .. }, .. } => {
                vary.iter().filter_map(Dimension::as_list).collect()
            }
            Command::Run { .. } | Command::Check { .. } | Command::Plan { .. } => Vec::new(),
        };
        let varied: Vec<Override> =
            axes.iter().flat_map(|axis| axis.values.iter().map(|value| Override::new(&axis.path, value))).collect();
        self.inputs.write_resolved(&self.overrides, &varied, out).map_err(io::Error::other)
    }
}
