//! `zonesim.json`: what made a results folder, and which of its files are results.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::table::Format;
use crate::input::Resolved;
use crate::metrics::split_notices;
use crate::model::Error;
use crate::study::check::{Settings, Severity};
use crate::study::minimize::Dimension;
use crate::study::plan::Span;
use crate::study::sweep::Shard;
use crate::study::{Axis, MOST_SEEDS, Objective, Requirement};

pub const PROVENANCE: &str = "zonesim.json";
pub const RESOLVED_INPUT: &str = "resolved-input.json";
pub const REPORT: &str = "report.html";
pub const TRIALS: &str = "runs.jsonl";
pub const FORMAT_VERSION: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

const TABLES: [&str; 7] = ["pods", "zones", "replicas", "nodes", "machines", "events", "runs"];
const OTHER_FILES: [&str; 9] = [
    PROVENANCE,
    RESOLVED_INPUT,
    REPORT,
    "summary.json",
    "compare.json",
    "sweep.json",
    "plan.json",
    "check.json",
    TRIALS,
];

/// No other file is ever replaced, whatever `zonesim.json` lists.
pub fn is_result_name(name: &str) -> bool {
    let table = name.strip_suffix(".csv").or(name.strip_suffix(".parquet"));
    table.is_some_and(|table| TABLES.contains(&table)) || OTHER_FILES.contains(&name)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub format: u32,
    /// The version that made its runs.
    pub zonesim: String,
    #[serde(flatten)]
    pub command: Command,
    pub require: Vec<Requirement>,
    pub formats: Vec<Format>,
    pub name: String,
    pub seed: u64,
    /// The name of the scorer that stood in for the profile's scores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scorer: Option<String>,
    /// Said of the original input. The resolved input no longer holds what they were about.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub assumptions: Vec<String>,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
pub enum Command {
    Run {
        events: bool,
    },
    Compare {
        seeds: u64,
        vary: Vec<Axis>,
    },
    /// `study` is the same for all shards of one sweep, and for nothing else.
    Sweep {
        seeds: u64,
        vary: Vec<Axis>,
        shard: Shard,
        study: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        minimize: Option<Objective>,
    },
    Plan {
        seeds: u64,
        #[serde(flatten)]
        goal: Goal,
    },
    /// `run` is how its findings' command lines start.
    Check {
        #[serde(flatten)]
        settings: Settings,
        fail_on: Severity,
        run: String,
    },
}

/// What `plan` looks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Goal {
    LowestFigure { vary: Vec<Dimension>, minimize: Objective },
    LowestValue { vary: Span },
}

impl Command {
    fn seeds(&self) -> u64 {
        match self {
            Command::Run { .. } => 1,
            Command::Compare { seeds, .. } | Command::Sweep { seeds, .. } | Command::Plan { seeds, .. } => *seeds,
            Command::Check { settings, .. } => settings.seeds,
        }
    }

    pub fn objective(&self) -> Option<&Objective> {
        match self {
            Command::Sweep { minimize, .. } => minimize.as_ref(),
            Command::Plan { goal: Goal::LowestFigure { minimize, .. }, .. } => Some(minimize),
            _ => None,
        }
    }
}

impl Provenance {
    pub fn new(command: Command, require: Vec<Requirement>, formats: Vec<Format>, input: &Resolved) -> Provenance {
        let (warnings, notes) = split_notices(&input.notices);
        Provenance {
            format: FORMAT_VERSION,
            zonesim: VERSION.into(),
            command,
            require,
            formats,
            name: input.scenario.name.clone(),
            seed: input.scenario.seed,
            scorer: input.scenario.hooks.scorer_name().map(String::from),
            warnings,
            notes,
            assumptions: input.assumptions.clone(),
            files: Vec::new(),
        }
    }

    pub fn read(folder: &Path) -> Result<Provenance, Error> {
        let path = folder.join(PROVENANCE);
        let refuse = |cause: String| Error::new(format!("{}: {cause}", path.display()));
        let bytes = fs::read(&path).map_err(|cause| refuse(format!("{cause}. Finished results have this file")))?;
        let damaged = |cause| refuse(format!("the file is damaged: {cause}"));
        let Listing { format, .. } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format != FORMAT_VERSION {
            return Err(refuse(format!("its format is {format}, and zonesim {VERSION} reads {FORMAT_VERSION}")));
        }
        let provenance: Provenance = serde_json::from_slice(&bytes).map_err(damaged)?;
        if !(1..=MOST_SEEDS).contains(&provenance.command.seeds()) {
            return Err(refuse(format!("the file is damaged: `seeds` has to be from 1 to {MOST_SEEDS}")));
        }
        Ok(provenance)
    }

    /// The results that a folder's `zonesim.json` lists, in any format version. `None` without that file.
    pub fn files_in(folder: &Path) -> Option<Vec<String>> {
        let listing: Listing = serde_json::from_slice(&fs::read(folder.join(PROVENANCE)).ok()?).ok()?;
        Some(listing.files.into_iter().filter(|name| is_result_name(name) && name != PROVENANCE).collect())
    }
}

/// What every format version has.
#[derive(Deserialize)]
struct Listing {
    format: u32,
    files: Vec<String>,
}
