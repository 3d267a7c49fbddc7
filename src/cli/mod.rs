//! The command line: a file for each command.

mod calibrate;
mod caller;
mod check;
mod compare;
mod console;
mod dump;
mod example;
mod explain;
mod flags;
mod job;
mod merge;
mod outlet;
mod plan;
mod replay;
mod run;
mod study;
mod sweep;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::caller::Transcript;
use self::caller::{Caller, Program};
use self::flags::InputFlags;
use crate::input::{Inputs, Override};
use crate::model::Error;
use crate::output::interrupted;

const EXAMPLES: &str = "\
Examples:
  zonesim run                              the built-in demo
  zonesim dump | zonesim check -           what would go down in your cluster?
  zonesim run app.yaml nodes.yaml --out results
  zonesim compare app.yaml scenario.yaml   is strict spread worth its delay?
  zonesim example                          scenarios to start from

Exit status: 0 done, 1 a requirement is not met or a check has findings, 2 bad input or usage.";

/// Simulates Kubernetes scheduling on your manifests: zone skew, pending time and cost.
#[derive(Parser)]
#[command(name = "zonesim", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate once, and show where pods ran and how long they waited
    Run(run::Args),
    /// Rehearse lost zones and nodes, drains, rollouts, upgrades and surges: what goes down, and what mends it
    Check(check::Args),
    /// Show why pods are Pending and what would let them fit, or where one would go
    Explain(explain::Args),
    /// Compare strict, lenient and anyway spread, or anything else, on the same seeds
    Compare(compare::Args),
    /// Run every combination of some values on many seeds
    Sweep(sweep::Args),
    /// Find the lowest value, or the cheapest combination, that meets some requirements on every seed
    Plan(plan::Args),
    /// Print a cluster as one input, through kubectl and without its secrets
    Dump(dump::Args),
    /// Measure start-up times, creation times and failure rates in a dump, and print them as a Scenario
    Calibrate(calibrate::Args),
    /// Join the shards of a sweep
    Merge(merge::Args),
    /// Reproduce a results folder from the input that it recorded
    Replay(replay::Args),
    /// List the built-in scenarios, or print one to start from
    Example(example::Args),
    /// Print the JSON Schema of a Scenario, for editors
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// How a command that got to its end came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Done,
    NotMet,
}

impl Verdict {
    fn of(all_met: bool) -> Verdict {
        if all_met { Verdict::Done } else { Verdict::NotMet }
    }
}

pub fn main() -> ExitCode {
    interrupted::own_signals();
    match execute(Cli::parse().command, &Caller::Terminal) {
        Ok(Verdict::Done) => ExitCode::SUCCESS,
        Ok(Verdict::NotMet) => ExitCode::from(1),
        Err(error) => {
            console::error(&error);
            ExitCode::from(if interrupted::happened() { 130 } else { 2 })
        }
    }
}

/// Gives `run`, `check`, `explain`, `compare` or `sweep` input that is loaded, and says whether all was met.
/// `words` are the rest of the command line.
pub fn call(
    inputs: Inputs,
    paths: &[PathBuf],
    set: &[Override],
    words: &[OsString],
) -> Result<(Transcript, bool), Error> {
    let parsed = Cli::try_parse_from([&"zonesim".into()].into_iter().chain(words)).map_err(|refusal| {
        let text = refusal.to_string();
        Error::new(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
    })?;
    // Text has no path for the command lines that answers offer.
    let paths = if paths.is_empty() { vec!["INPUT".into()] } else { paths.to_vec() };
    let flags = InputFlags { inputs: paths, set: set.to_vec(), ..InputFlags::default() };
    let caller = Caller::Program(Arc::new(Program { inputs, flags, transcript: Default::default() }));
    let verdict = execute(parsed.command, &caller)?;
    Ok((caller.transcript().map(|mut own| std::mem::take(&mut *own)).unwrap_or_default(), verdict == Verdict::Done))
}

fn execute(command: Command, caller: &Caller) -> Result<Verdict, Error> {
    match command {
        Command::Run(args) => run::main(args, caller),
        Command::Check(args) => check::main(args, caller),
        Command::Explain(args) => explain::main(args, caller),
        Command::Compare(args) => compare::main(args, caller),
        Command::Sweep(args) => sweep::main(args, caller),
        Command::Plan(args) => plan::main(args),
        Command::Dump(args) => dump::main(&args),
        Command::Calibrate(args) => calibrate::main(args),
        Command::Merge(args) => merge::main(&args),
        Command::Replay(args) => replay::main(&args),
        Command::Example(args) => example::main(&args),
        Command::Schema => console::print(&format!("{}\n", crate::input::schema().trim_end())).map(|()| Verdict::Done),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "zonesim", &mut script);
            console::print(&String::from_utf8_lossy(&script)).map(|()| Verdict::Done)
        }
    }
}
