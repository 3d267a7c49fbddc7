//! Bytes to a valid `model`: documents, Kubernetes objects, the scenario and `--set`.
//!
//! `files` parses each file into a `document` tree, and `manifest` finds the objects in it. For each set of
//! `overrides`, `assembly` gathers the scenario with all that it names; `kube` and `scenario` turn that into the
//! model, and `replay` writes it out again.

mod assembly;
mod document;
mod files;
mod findings;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod kube;
mod limits;
mod manifest;
mod overrides;
mod replay;
mod scenario;
mod schema;
mod shape;
mod slips;
mod table;
#[cfg(test)]
mod tests;
mod units;
mod variants;
mod words;

use std::io;
use std::path::PathBuf;

pub use overrides::{Override, parse_workload};
pub use schema::schema;

use crate::model::{Error, Notice, Scenario, Time};
use assembly::{Assembly, Given};

/// Where input comes from.
#[derive(Debug, Clone)]
pub enum Source {
    /// A YAML or JSON file, or a folder of them.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// YAML or JSON that is already in memory.
    Text {
        /// What messages call it.
        name: String,
        /// The documents.
        text: String,
    },
}

/// All the input, parsed. No file is read twice.
pub struct Inputs(Given);

/// A scenario that is ready to run, and what the user should be told about it.
#[derive(Debug, Clone)]
pub struct Resolved {
    pub scenario: Scenario,
    pub notices: Vec<Notice>,
    /// Each default in force that is a guess.
    pub assumptions: Vec<String>,
}

impl Inputs {
    pub fn read(sources: &[Source]) -> Result<Inputs, Error> {
        Given::read(sources).map(Inputs)
    }

    pub fn resolve(&self, overrides: &[Override]) -> Result<Resolved, Error> {
        scenario::resolve(&Assembly::new(&self.0, overrides)?)
    }

    /// Writes one self-contained JSON document that resolves to the same scenario and notices. With any of `varied` on top,
    /// it still gives the same scenario.
    pub fn write_resolved(
        &self,
        overrides: &[Override],
        varied: &[Override],
        out: &mut dyn io::Write,
    ) -> Result<(), Error> {
        replay::write(&self.0, overrides, varied, out)
    }
}

pub fn parse_duration(text: &str) -> Result<Time, Error> {
    units::duration(text).map_err(|cause| words::error(format!("{} {cause}", words::quoted(text))))
}
