//! `zonesim sweep`: a grid of values on many seeds, whole or in shards.

use std::io::{self, BufWriter, Write};

use twox_hash::XxHash3_128;

use super::Verdict;
use super::caller::Caller;
use super::flags::RunFlags;
use super::job::Job;
use super::outlet::Outlet;
use super::study::{Seeds, StudyFiles, WriteInput, replayer, stored_replayer};
use crate::model::Error;
use crate::output::journal::{Header, Journal, line};
use crate::output::provenance::{Command, Provenance, TRIALS, VERSION};
use crate::output::views::sweep::View;
use crate::output::{Folder, RunsTable, cannot_write, interrupted, words};
use crate::study::sweep::{Layout, Shard, sweep};
use crate::study::{Axis, Digest, Grid, Objective, Trial};

const EXAMPLES: &str = "\
A sweep that was stopped resumes when it is run again with the same --out.

Examples:
  zonesim sweep --vary elastic.failureRate=0,0.1,0.3 --vary scheduler.spread=strict,lenient --out results
  zonesim sweep app.yaml --require '*/*/*.min_available_share>=0.5'
  zonesim sweep scenario.yaml --vary deployment/web.spec.replicas=10..50 --shard 0/4 --out shard-0";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One axis of the grid. 1..5 stands for 1,2,3,4,5. With none, the input runs as it is on every seed
    #[arg(long, value_name = "PATH=V1,V2,...")]
    vary: Vec<Axis>,
    /// Name the passing point with the lowest mean of this figure [default: cost.total, with --require]
    #[arg(long, value_name = "FIGURE")]
    minimize: Option<Objective>,
    #[command(flatten)]
    seeds: Seeds,
    /// Run only part I of N, counted from 0. `zonesim merge` joins the parts
    #[arg(long, value_name = "I/N", default_value = "0/1", hide_default_value = true)]
    shard: Shard,
    /// Replace another sweep that --out holds
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn main(
    Args { vary, minimize, seeds: Seeds { seeds }, shard, overwrite, flags }: Args,
    caller: &Caller,
) -> Result<Verdict, Error> {
    let command =
        |study: String| Command::Sweep { seeds, vary: vary.clone(), shard, study, minimize: minimize.clone() };
    flags.threads.install(|| {
        let mut job = Job::new(flags, command(String::new()), caller)?;
        minimize.iter().try_for_each(|objective| objective.check(&job.scenario))?;
        job.provenance.command = command(identify(&job, seeds, &vary).map_err(|cause| Error::new(cause.to_string()))?);
        execute(job, overwrite)
    })
}

/// A hash of all that the runs depend on.
fn identify(job: &Job, seeds: u64, vary: &[Axis]) -> io::Result<String> {
    struct Hashing(XxHash3_128);
    impl Write for Hashing {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes);
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut hashing = Hashing(XxHash3_128::new());
    hashing.write_all(&line(&(VERSION, seeds, vary, &job.provenance.require))?)?;
    if let Some(objective) = job.provenance.command.objective() {
        hashing.write_all(&line(objective)?)?;
    }
    if let Some(scorer) = &job.provenance.scorer {
        hashing.write_all(&line(scorer)?)?;
    }
    job.origin.write(&job.provenance.command, &mut hashing)?;
    Ok(format!("{:032x}", hashing.0.finish_128()))
}

/// Which runs a sweep's provenance stands for, and the first line of the file that holds them.
pub fn layout(provenance: &Provenance) -> Result<(Layout, Header), Error> {
    match &provenance.command {
        Command::Sweep { seeds, vary, shard, study, .. } => Ok((
            Layout::new(Grid::new(vary.clone())?, provenance.seed, *seeds, *shard)?,
            Header::new(study, *shard, provenance.require.len()),
        )),
        _ => Err(Error::new("these are not the results of a sweep")),
    }
}

pub fn execute(mut job: Job, overwrite: bool) -> Result<Verdict, Error> {
    let (layout, header) = layout(&job.provenance)?;
    job.check_grid(&layout.grid)?;
    let folder = job.outlet.open_folder()?;
    let earlier = folder.as_ref().map(|folder| Journal::earlier_runs(folder, &header, overwrite)).transpose()?;
    // A scorer may have changed under the same name.
    let (hooks, resumes) = (&job.scenario.hooks, job.provenance.scorer.is_none());
    let earlier = earlier.flatten().filter(|_| resumes);
    let journal = Journal::open(folder.as_ref(), header, &layout, earlier)?;
    if journal.resumed > 0 {
        let (done, runs) = (words::count(journal.resumed), words::counted(layout.slots(), "run"));
        job.outlet.caller.note(format!("resuming: {done} of {runs} are done already"));
    }
    let digest =
        job.study(layout.seeds, journal.resumed, Some(layout.slots()), |study| sweep(study, &layout, &journal));
    let digest = digest.and_then(|()| digest_of(&job.provenance, &layout, journal.trials()));
    let digest = match digest.and_then(|digest| job.outlet.tell(&digest.notices()).map(|()| digest)) {
        Ok(digest) => digest,
        // Input that is refused leaves nothing behind, but a full disk or an interruption costs no finished run.
        Err(error) if journal.has_failed() || journal.resumed > 0 || resumes && hooks.check_stop().is_err() => {
            return Err(error);
        }
        Err(error) => {
            journal.discard();
            return Err(error);
        }
    };
    let view = View { digest: &digest, layout: &layout, provenance: &job.provenance };
    if let Some(folder) = &folder {
        store(folder, &view, journal.trials(), &|out| job.origin.write(&job.provenance.command, out), &job.outlet)?;
    }
    journal.discard();
    job.outlet.show(&job.provenance, || view.brief(&replayer(&job.flags, &layout.grid)), &view)?;
    Ok(Verdict::of(digest.all_met()))
}

pub fn digest_of(
    provenance: &Provenance,
    layout: &Layout,
    trials: impl Iterator<Item = Result<Trial, Error>>,
) -> Result<Digest, Error> {
    let mut digest = Digest::new(layout.grid.points, &provenance.require);
    for trial in trials {
        digest.add(&trial?);
    }
    Ok(digest)
}

pub fn store(
    folder: &Folder,
    view: &View<'_>,
    trials: impl Iterator<Item = Result<Trial, Error>>,
    input: WriteInput<'_>,
    outlet: &Outlet,
) -> Result<(), Error> {
    let (grid, (_, header)) = (&view.layout.grid, layout(view.provenance)?);
    let mut staging = folder.stage()?;
    let mut table = RunsTable::create(&mut staging, view.provenance, grid, view.digest)?;
    let mut lines = BufWriter::new(staging.create(TRIALS)?);
    let failed = |cause| cannot_write(&folder.path().join(TRIALS), &cause);
    line(&header).and_then(|line| lines.write_all(&line)).map_err(failed)?;
    for trial in trials {
        let trial = trial?;
        table.add(&trial);
        line(&trial).and_then(|line| lines.write_all(&line)).map_err(failed)?;
        interrupted::check()?;
    }
    lines.into_inner().map_err(|error| failed(error.into_error()))?;
    table.finish()?;
    let report = view.report(&stored_replayer(grid));
    StudyFiles { json_name: "sweep.json", json: view, report }.store(staging, view.provenance, input, outlet)
}
