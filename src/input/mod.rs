//! Bytes to a valid `model`: documents, Kubernetes objects, the scenario and `--set`.
//!
//! `files` parses each file into a `document` tree, and `manifest` finds the objects in it. For each set of
//! `overrides`, `assembly` gathers the scenario with all that it names; `kube` and `scenario` turn that into the
//! model, and `replay` writes it out again.

mod assembly;
mod calibration;
mod columns;
mod document;
mod dump;
mod files;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod kube;
mod limits;
mod lint;
mod manifest;
mod node_table;
mod overrides;
mod patch;
mod replay;
mod run_limits;
mod scenario;
mod schema;
mod table;
#[cfg(test)]
mod tests;
mod units;
mod variants;
mod words;

use std::io;
use std::path::Path;
use std::sync::Arc;

pub use assembly::Source;
pub use calibration::{Calibration, Samples, ZoneSamples};
pub use dump::Dump;
pub use overrides::{Override, as_numbers, parse_pattern, parse_workload};
pub use patch::{Edit, Patch};
pub use scenario::Resolved;
pub use schema::schema;

use crate::model::{Error, Hooks, Notice, Object, Time};
use assembly::{Assembly, Given};
use scenario::InitialCache;

/// All the input, parsed. No file is read twice.
#[derive(Clone)]
pub struct Inputs {
    given: Arc<Given>,
    initial: Arc<InitialCache>,
    hooks: Hooks,
}

impl Inputs {
    pub fn read(sources: &[Source]) -> Result<Inputs, Error> {
        Ok(Inputs { given: Arc::new(Given::read(sources)?), initial: Arc::default(), hooks: Hooks::default() })
    }

    /// Every scenario that is resolved from the copy has them.
    pub fn with_hooks(&self, hooks: Hooks) -> Inputs {
        Inputs { hooks, ..self.clone() }
    }

    pub fn resolve(&self, overrides: &[Override]) -> Result<Resolved, Error> {
        let (mut resolved, _) = scenario::resolve(&Assembly::new(&self.given, overrides)?, &self.initial)?;
        resolved.scenario.hooks = self.hooks.clone();
        resolved.notices.extend(self.hooks.scorer_name().map(|name| {
            Notice::Note(format!(
                "the scorer {} ranks the nodes in place of the profile's scores. A `zonesim` command runs without it",
                words::quoted(name)
            ))
        }));
        Ok(resolved)
    }

    /// About how much memory it takes, once it has been resolved.
    pub fn held_bytes(&self) -> usize {
        self.initial.held_bytes()
    }

    /// The edited objects, as an event at the scenario's end would apply them, and the patches that make them so.
    pub fn edit(&self, overrides: &[Override], edits: &[Edit]) -> Result<(Vec<Object>, Vec<Patch>), Error> {
        let mut assembly = Assembly::new(&self.given, overrides)?;
        let (manifests, patches) = patch::edit(&assembly, edits)?;
        assembly.manifests.extend(manifests);
        Ok((scenario::resolve(&assembly, &self.initial)?.1, patches))
    }

    pub fn calibrate(&self, overrides: &[Override]) -> Result<Calibration, Error> {
        let assembly = Assembly::new(&self.given, overrides)?;
        calibration::calibrate(&assembly, self.given.events(), &scenario::resolve(&assembly, &self.initial)?.0.scenario)
    }

    /// What `--set` has to call a path of the command line, since it looks beside the scenario first.
    pub fn name_for(&self, path: &Path) -> String {
        self.given.files.unambiguous(path).to_string_lossy().into()
    }

    /// Writes one self-contained JSON document that resolves to the same scenario and notices. With any of `varied` on top,
    /// it still gives the same scenario.
    pub fn write_resolved(
        &self,
        overrides: &[Override],
        varied: &[Override],
        out: &mut dyn io::Write,
    ) -> Result<(), Error> {
        replay::write(&self.given, overrides, varied, out)
    }
}

pub fn parse_duration(text: &str) -> Result<Time, Error> {
    units::duration(text).map_err(|cause| words::error(format!("{} {cause}", words::quoted(text))))
}
