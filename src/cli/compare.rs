//! `zonesim compare`: the spread modes, or any other variants, paired by seed.

use super::Verdict;
use super::caller::Caller;
use super::flags::{InputFlags, RunFlags};
use super::job::Job;
use super::study::{Seeds, StudyFiles, replayer};
use crate::model::Error;
use crate::output::provenance::{Command, RESOLVED_INPUT};
use crate::output::spool::Spool;
use crate::output::views::compare::View;
use crate::study::compare::{compare, variant_count};
use crate::study::{Axis, Grid, Trial};

const EXAMPLES: &str = "\
Examples:
  zonesim compare --out results
  zonesim compare app.yaml scenario.yaml --set elastic.failureRate=0.2
  zonesim compare app.yaml --vary deployment/web.spec.template.spec.schedulerName=default-scheduler,packer";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Compare these values, each against the first, in place of the spread modes
    #[arg(long, value_name = "PATH=V1,V2,...")]
    vary: Vec<Axis>,
    #[command(flatten)]
    seeds: Seeds,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn main(Args { vary, seeds: Seeds { seeds }, flags }: Args, caller: &Caller) -> Result<Verdict, Error> {
    if vary.is_empty() && flags.input.spread.is_some() {
        caller.note("--spread has no effect here: without --vary, compare runs all three modes");
    }
    flags
        .threads
        .install(|| execute(Job::new(flags, Command::Compare { seeds, vary: vary.clone() }, caller)?, seeds, vary))
}

pub fn execute(mut job: Job, seeds: u64, vary: Vec<Axis>) -> Result<Verdict, Error> {
    let grid = Grid::new(vary)?;
    let runs = (variant_count(&grid)? as u64).saturating_mul(seeds);
    if !grid.axes.is_empty() {
        job.check_grid(&grid)?;
    }
    let folder = job.outlet.open_folder()?;
    let mut spool = folder.as_ref().map(Spool::new).transpose()?;
    let keep = |trial: &Trial| spool.as_mut().map_or(Ok(()), |spool| spool.add(trial));
    let comparison = job.study(seeds, 0, Some(runs), |study| compare(study, &grid, folder.is_some(), keep))?;
    job.outlet.tell(&comparison.digest.notices())?;
    let view = View { comparison: &comparison, grid: &grid, provenance: &job.provenance };
    let json = view.json();
    let replay = |flags: InputFlags| {
        let spread = grid.axes.is_empty().then(String::new).or(flags.spread);
        replayer(&InputFlags { spread, ..flags }, &grid)
    };
    if let Some((folder, spool)) = folder.as_ref().zip(spool) {
        let report = view.report(&replay(InputFlags::of_file(RESOLVED_INPUT.into())));
        job.store(
            folder,
            &grid,
            (spool.into_trials()?, &comparison.digest),
            StudyFiles { json_name: "compare.json", json: &json, report },
        )?;
    }
    job.outlet.show(&job.provenance, || view.brief(&replay(job.flags.clone())), &json)?;
    Ok(Verdict::of(comparison.digest.all_met()))
}
