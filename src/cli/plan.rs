//! `zonesim plan`: the lowest value, or the point with the lowest figure, that meets every requirement on every seed.

use super::Verdict;
use super::caller::Caller;
use super::flags::RunFlags;
use super::job::Job;
use super::study::{Seeds, StudyFiles, replayer, stored_replayer};
use crate::model::Error;
use crate::output::provenance::{Command, Goal};
use crate::output::views;
use crate::study::Objective;
use crate::study::minimize::{Dimension, Space, minimize};
use crate::study::plan::{Span, plan};

const PLAN_JSON: &str = "plan.json";
const EXAMPLES: &str = "\
Examples:
  zonesim plan scenario.yaml --vary nodeGroups.general.nodesPerZone=1..40 --require 'pods.pending==0' 'down_for_good==0'
  zonesim plan outage.yaml --vary deployment/web.spec.replicas=8..30 --require 'deployment/web.min_running>=8'
  zonesim plan outage.yaml --minimize cost.total --require 'pending_s.max<=1m' \\
    --vary nodeGroups.general.instanceType=small,large --vary nodeGroups.general.nodesPerZone=1..40";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("require", |require| require.required(true)))]
pub struct Args {
    /// The values to search, in steps of the last decimal place: 1..40, 0.05..0.50, 10s..120s. With --minimize
    /// it may be repeated, and may be a list: PATH=V1,V2,...
    #[arg(long, value_name = "PATH=LOW..HIGH", required = true)]
    vary: Vec<Dimension>,
    /// Find the passing combination with the lowest mean of this figure, such as cost.total
    #[arg(long, value_name = "FIGURE")]
    minimize: Option<Objective>,
    #[command(flatten)]
    seeds: Seeds,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn main(Args { vary, minimize, seeds: Seeds { seeds }, flags }: Args) -> Result<Verdict, Error> {
    let goal = match (minimize, &vary[..]) {
        (Some(minimize), _) => Goal::LowestFigure { vary, minimize },
        (None, [Dimension::Range(span)]) => Goal::LowestValue { vary: span.clone() },
        (None, _) => {
            return Err(Error::new(
                "expected one --vary PATH=LOW..HIGH. To search a list or several paths, say what ranks them, as in \
                 --minimize cost.total",
            ));
        }
    };
    flags.threads.install(|| {
        execute(Job::new(flags, Command::Plan { seeds, goal: goal.clone() }, &Caller::Terminal)?, seeds, &goal)
    })
}

pub fn execute(job: Job, seeds: u64, goal: &Goal) -> Result<Verdict, Error> {
    match goal {
        Goal::LowestFigure { vary, minimize } => lowest_figure(job, seeds, vary, minimize),
        Goal::LowestValue { vary } => lowest_value(job, seeds, vary),
    }
}

fn lowest_figure(mut job: Job, seeds: u64, vary: &[Dimension], objective: &Objective) -> Result<Verdict, Error> {
    let (space, said) = job.study(seeds, 0, None, |study| Space::survey(study, vary, objective))?;
    job.take_in(said)?;
    let folder = job.outlet.open_folder()?;
    let minimum = job.study(seeds, 0, None, |study| minimize(study, space))?;
    job.outlet.tell(&minimum.digest.notices())?;
    let (view, grid) =
        (views::minimize::View { minimum: &minimum, seeds, provenance: &job.provenance }, &minimum.space.grid);
    let json = view.json();
    if let Some(folder) = &folder {
        let report = view.report(&stored_replayer(grid));
        job.store(
            folder,
            grid,
            (minimum.trials.iter().map(Ok), &minimum.digest),
            StudyFiles { json_name: PLAN_JSON, json: &json, report },
        )?;
    }
    job.outlet.show(&job.provenance, || view.brief(&replayer(&job.flags, grid)), &json)?;
    Ok(Verdict::of(minimum.winner().is_some()))
}

fn lowest_value(mut job: Job, seeds: u64, span: &Span) -> Result<Verdict, Error> {
    job.check_grid(&span.grid([span.low, span.high])?)?;
    let folder = job.outlet.open_folder()?;
    let plan = job.study(seeds, 0, None, |study| plan(study, span))?;
    job.outlet.tell(&plan.digest.notices())?;
    let view = views::plan::View { plan: &plan, seeds, provenance: &job.provenance };
    let json = view.json();
    if let Some(folder) = &folder {
        let report = view.report(&stored_replayer(&plan.grid));
        job.store(
            folder,
            &plan.grid,
            (plan.trials.iter().map(Ok), &plan.digest),
            StudyFiles { json_name: PLAN_JSON, json: &json, report },
        )?;
    }
    job.outlet.show(&job.provenance, || view.brief(&replayer(&job.flags, &plan.grid)), &json)?;
    Ok(Verdict::of(plan.answer.is_some()))
}
