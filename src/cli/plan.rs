//! `zonesim plan`: the lowest value that meets every requirement on every seed.

use super::Verdict;
use super::flags::RunFlags;
use super::job::{Job, show};
use super::study::{Seeds, StudyFiles, replayer, stored_replayer};
use crate::model::Error;
use crate::output::provenance::Command;
use crate::output::views::plan::View;
use crate::study::plan::{Span, plan};

const EXAMPLES: &str = "\
Examples:
  zonesim plan scenario.yaml --vary nodeGroups.general.nodesPerZone=1..40 --require 'pods.pending==0' 'down_for_good==0'
  zonesim plan outage.yaml --vary deployment/web.spec.replicas=8..30 --require 'deployment/web.min_running>=8'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("require", |require| require.required(true)))]
pub struct Args {
    /// The values to search, in steps of the last decimal place: 1..40, 0.05..0.50, 10s..120s
    #[arg(long, value_name = "PATH=LOW..HIGH")]
    vary: Span,
    #[command(flatten)]
    seeds: Seeds,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn main(Args { vary, seeds: Seeds { seeds }, flags }: Args) -> Result<Verdict, Error> {
    flags.threads.install(|| execute(Job::new(flags, Command::Plan { seeds, vary: vary.clone() })?, seeds, &vary))
}

pub fn execute(mut job: Job, seeds: u64, span: &Span) -> Result<Verdict, Error> {
    job.check_grid(&span.grid([span.low, span.high])?)?;
    let folder = job.open_folder()?;
    let plan = job.study(seeds, 0, None, |study| plan(study, span))?;
    job.tell(&plan.digest.notices())?;
    let view = View { plan: &plan, seeds, provenance: &job.provenance };
    let json = view.json();
    if let Some(folder) = &folder {
        let report = view.report(&stored_replayer(&plan.grid));
        job.store(folder, &plan.grid, &plan.trials, StudyFiles { json_name: "plan.json", json: &json, report })?;
    }
    show(job.output, job.out.as_deref(), || view.brief(&replayer(&job.flags, &plan.grid)), &json)?;
    Ok(Verdict::of(plan.answer.is_some()))
}
