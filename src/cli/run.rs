//! `zonesim run`: one simulation.

use super::Verdict;
use super::caller::Caller;
use super::console::Progress;
use super::flags::{InputFlags, RunFlags};
use super::job::Job;
use crate::metrics::{Collector, Summary};
use crate::model::{Error, Scenario, SpreadMode, Time};
use crate::output::json::{SummaryJson, write_pretty};
use crate::output::provenance::{Command, REPORT, RESOLVED_INPUT};
use crate::output::{Document, Folder, Recorder, RunTables, page, views, words};
use crate::sim::Engine;

/// An input that takes more is stored and let go before the run starts, not beside it.
const LARGE_INPUT_BYTES: usize = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  zonesim run
  zonesim run app.yaml nodes.yaml --out results
  helm template chart | zonesim run - scenario.yaml --require 'seconds_down==0' 'stuck==0'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    flags: RunFlags,
    /// Also write a table of every event
    #[arg(long, requires = "out")]
    events: bool,
}

pub fn main(Args { flags, events }: Args, caller: &Caller) -> Result<Verdict, Error> {
    flags.threads.install(|| execute(Job::new(flags, Command::Run { events }, caller)?, events))
}

pub fn execute(job: Job, log_events: bool) -> Result<Verdict, Error> {
    let Job { origin, ref scenario, ref provenance, ref flags, ref outlet } = job;
    let folder = outlet.open_folder()?;
    let mut staging = folder.as_ref().map(Folder::stage).transpose()?;
    let tables = staging.as_mut().map(|at| RunTables::create(at, provenance, log_events, scenario));
    let tables = tables.transpose()?;
    let is_large = origin.inputs.held_bytes() > LARGE_INPUT_BYTES;
    let store_input = || {
        let stored = staging.as_mut().map(|at| at.write(RESOLVED_INPUT, |out| origin.write(&provenance.command, out)));
        drop(origin);
        stored.unwrap_or(Ok(()))
    };
    let simulate = || record(scenario, tables, &outlet.caller);
    let (input_stored, simulated) =
        if is_large { (store_input(), simulate()) } else { rayon::join(store_input, simulate) };
    let (summary, mut collector, tables) = simulated?;
    input_stored?;
    outlet.tell(&summary.outcome.notices)?;
    if let Some(mut staging) = staging {
        staging.write("summary.json", |out| write_pretty(out, &SummaryJson(&summary, provenance)))?;
        let (plots, replay) = (collector.take_plots(), InputFlags::of_file(RESOLVED_INPUT.into()).run_command());
        let report = views::run::report(&summary, plots.as_ref(), &scenario.events, provenance, &replay);
        staging.write(REPORT, |out| page::write(out, &report))?;
        tables.map_or(Ok(()), RunTables::finish)?;
        outlet.commit(staging, provenance)?;
    }
    let brief = || {
        let replay = InputFlags { seed: Some(summary.seed), ..flags.clone() }.run_command();
        let mut document = views::run::brief(&summary, &scenario.events, provenance, &replay);
        if flags.inputs.is_empty() {
            introduce(&mut document, scenario, &summary);
        }
        document
    };
    outlet.show(provenance, brief, &SummaryJson(&summary, provenance))?;
    let verdict = Verdict::of(provenance.require.iter().all(|requirement| requirement.holds_in(&summary)));
    if let Some(mut transcript) = outlet.caller.transcript() {
        transcript.summary = Some(summary);
    }
    outlet.caller.discard((job.scenario, collector));
    Ok(verdict)
}

/// The tables come back still being written, so that the summary and the report can be made meanwhile.
fn record(
    scenario: &Scenario,
    tables: Option<RunTables>,
    caller: &Caller,
) -> Result<(Summary, Collector, Option<RunTables>), Error> {
    let progress = Progress::new(scenario.until.map(|until| until.0));
    let mut on_progress = |now: Time, pods| {
        let whole_seconds = Time::from_seconds(now.0 / Time::MICROS_PER_SECOND);
        progress.set(now.0, || format!("{whole_seconds} simulated, {}", words::counted(pods, "pod")));
    };
    let collector = Collector::new(scenario, tables.is_some());
    let mut recorder = Recorder { collector, tables, on_progress: &mut on_progress };
    let mut engine = Engine::new(scenario, &mut recorder)?;
    let outcome = engine.finish(&mut recorder)?;
    caller.discard(engine);
    let Recorder { collector, mut tables, .. } = recorder;
    if let Some(tables) = &mut tables {
        tables.close(outcome.end, &collector);
    }
    Ok((collector.summary(scenario, outcome), collector, tables))
}

/// Shows a newcomer the other spread mode beside the demo's, and what to try next.
fn introduce(document: &mut Document, scenario: &Scenario, summary: &Summary) {
    let spread = if scenario.spread == SpreadMode::Strict { SpreadMode::Lenient } else { SpreadMode::Strict };
    if let Ok((other, ..)) = record(&Scenario { spread, ..scenario.clone() }, None, &Caller::Terminal) {
        document
            .heading(format!("This was the built-in demo. Beside it, the same seed with {} spread", spread.as_str()));
        views::run::side_by_side(document, &[summary, &other]);
    }
    document.text("One seed may be luck. To compare the modes over 30, and to read the demo's scenario:");
    document.command("zonesim compare --out results");
    document.command("zonesim example burst");
}
