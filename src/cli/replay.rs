//! `zonesim replay`: makes a results folder again from what it recorded, and checks the two against each other.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::caller::Caller;
use super::flags::{InputFlags, Threads};
use super::job::{Job, Origin};
use super::outlet::Outlet;
use super::{Verdict, check, compare, console, plan, run, sweep};
use crate::input::{Inputs, Source};
use crate::model::Error;
use crate::model::text::printable;
use crate::output::cannot_write;
use crate::output::provenance::{Command, PROVENANCE, Provenance, RESOLVED_INPUT, VERSION};
use crate::output::words::{counted, list};

const EXAMPLES: &str = "\
Exit status 1 means that a file came out differently.

Examples:
  zonesim replay results
  zonesim replay results --out again";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The --out folder of an earlier command
    #[arg(value_name = "RESULTS")]
    results: PathBuf,
    /// Keep the new files, in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

pub fn main(Args { results, out, threads }: &Args) -> Result<Verdict, Error> {
    let recorded = Provenance::read(results)?;
    if let Some(scorer) = &recorded.scorer {
        return Err(Error::new(format!(
            "{}: these results were made with the scorer `{scorer}`, which they do not hold. To make them again, run \
             their {RESOLVED_INPUT} with it from Python or Rust",
            results.display()
        )));
    }
    if out.as_ref().is_some_and(|out| out.canonicalize().is_ok_and(|out| results.canonicalize().ok() == Some(out))) {
        return Err(Error::new("--out is the folder that is being replayed. Use another, or none"));
    }
    if recorded.zonesim != VERSION {
        console::note(&format!("these results are from zonesim {}, and {VERSION} may differ", recorded.zonesim));
    }
    let scratch = tempfile::tempdir().map_err(|cause| cannot_write(&std::env::temp_dir(), &cause))?;
    let again = out.as_deref().unwrap_or(scratch.path());
    threads.install(|| execute(results, recorded, again))?;

    let names = [Provenance::files_in(again).unwrap_or_default(), vec![PROVENANCE.into()]].concat();
    let (present, missing): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| results.join(name).exists());
    let is_same = |name: &String| same_bytes(&results.join(name), &again.join(name)).unwrap_or(false);
    let (same, different): (Vec<_>, Vec<_>) = present.into_iter().partition(is_same);
    let mut text = format!("{} came out the same, byte for byte.", counted(same.len() as u64, "file"));
    for (label, names) in [("Different", &different), ("No longer there to compare with", &missing)] {
        if !names.is_empty() {
            text.push_str(&format!("\n{label}: {}.", list(names, usize::MAX)));
        }
    }
    if let Some(out) = out {
        text.push_str(&format!("\nThe new files are in {}.", printable(&out.to_string_lossy(), false)));
    }
    console::print(&format!("{text}\n"))?;
    Ok(Verdict::of(different.is_empty()))
}

fn execute(results: &Path, recorded: Provenance, out: &Path) -> Result<Verdict, Error> {
    let input = results.join(RESOLVED_INPUT);
    let inputs = Inputs::read(&[Source::Path(input.clone())])?;
    let job = Job {
        scenario: inputs.resolve(&[])?.scenario,
        provenance: Provenance { zonesim: VERSION.into(), ..recorded },
        flags: InputFlags::of_file(input.clone()),
        origin: Origin { inputs, overrides: Vec::new(), stored: Some(input) },
        outlet: Outlet { caller: Caller::Terminal, out: Some(out.into()), output: None, deny_warnings: false },
    };
    match job.provenance.command.clone() {
        Command::Run { events } => run::execute(job, events),
        Command::Compare { seeds, vary } => compare::execute(job, seeds, vary),
        Command::Check { .. } => check::execute(&job),
        Command::Sweep { .. } => sweep::execute(job, false),
        Command::Plan { seeds, goal } => plan::execute(job, seeds, &goal),
    }
}

fn same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    let [mut one, mut other] = [BufReader::new(File::open(one)?), BufReader::new(File::open(other)?)];
    loop {
        let (ours, theirs) = (one.fill_buf()?, other.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
