//! `zonesim check`: every failure rehearsed, with fixes.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Verdict;
use super::caller::Caller;
use super::console::{self, Progress};
use super::flags::{InputFlags, Output, RunFlags, Threads};
use super::job::Job;
use super::study::StudyFiles;
use crate::input::{Inputs, Override};
use crate::model::{Controller, Error, Object, ROLLOUT_RACE_CHANCE, Time, Workload};
use crate::output::markdown;
use crate::output::provenance::{Command, RESOLVED_INPUT};
use crate::output::views::check::View;
use crate::study::check::{Kind, Settings, Severity, check, time_for_change};

const EXAMPLES: &str = "\
Examples:
  zonesim dump | zonesim check -
  zonesim check cluster.json --out results
  zonesim check cluster.json --change app.yaml --output markdown

Exit status: 1 if a finding is at least as bad as --fail-on.";

/// Every seed's cluster is kept in memory.
const MOST_SEEDS: u64 = 100;
const STANDARD_INPUT: &str = "/dev/stdin";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("until", |flag| flag.hide(true)))]
pub struct Args {
    #[command(flatten)]
    input: InputFlags,
    /// Apply these manifests over the input, and list only what they make worse. - is standard input
    #[arg(long, value_name = "FILE")]
    change: Vec<PathBuf>,
    /// Play only these drills
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    drill: Vec<Kind>,
    /// How many seeds: the scenario's, and those after it
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u64).range(1..=MOST_SEEDS))]
    seeds: u64,
    /// Exit with status 1 on a finding that is at least this bad
    #[arg(long, value_name = "SEVERITY", default_value = "degraded")]
    fail_on: Severity,
    /// Look for fixes for this many workloads, worst first [default: fewer in a larger cluster]
    #[arg(long, value_name = "N")]
    fixes: Option<usize>,
    /// Write check.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, value_name = "FORM", default_value = "text")]
    output: Output,
    /// Exit with status 2, and write nothing, if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    threads: Threads,
}

pub fn main(args: Args, caller: &Caller) -> Result<Verdict, Error> {
    args.threads.install(|| {
        let job = prepare(args, caller)?;
        let verdict = execute(&job);
        caller.discard(job);
        verdict
    })
}

/// What `check` assumes becomes `--set` values, so that `zonesim run` can play any drill again.
fn prepare(args: Args, caller: &Caller) -> Result<Job, Error> {
    let Args { mut input, change, drill, seeds, fail_on, fixes, out, output, deny_warnings, threads } = args;
    let is_piped = |path: &&PathBuf| path.as_os_str() == "-";
    let piped = input.inputs.iter().chain(&change).filter(is_piped).count();
    if piped > 1 && change.iter().any(|path| is_piped(&path)) {
        return Err(Error::new("standard input can be read only once: put the input or the change in a file"));
    }
    if change.is_empty() && drill.contains(&Kind::Change) {
        return Err(Error::new("--drill change needs --change"));
    }
    let inputs = caller.read(&mut input)?;
    let assumptions = assume(&inputs, &mut input, caller)?;
    let mut change_at = None;
    if !change.is_empty() {
        let resolved = inputs.resolve(&input.overrides())?;
        let at = time_for_change(&resolved.scenario, seeds)?;
        let name = |path: &PathBuf| if is_piped(&path) { STANDARD_INPUT.into() } else { inputs.name_for(path) };
        let event = json!({"at": at.to_string(), "apply": change.iter().map(name).collect::<Vec<String>>()});
        input.set.push(Override::new(format!("events.{}", resolved.written.events), event.to_string()));
        change_at = Some(at.0);
    }
    let stored = out.as_deref().filter(|_| piped > 0).map(|out: &Path| InputFlags::of_file(out.join(RESOLVED_INPUT)));
    let kinds = Kind::ALL.into_iter().filter(|kind| drill.is_empty() || drill.contains(kind)).collect();
    let command = Command::Check {
        settings: Settings { seeds, kinds, change_at, fixes },
        fail_on,
        run: stored.unwrap_or_else(|| InputFlags { seed: None, ..input.clone() }).run_command(),
    };
    let flags = RunFlags { input, require: Vec::new(), out, format: Vec::new(), output, deny_warnings, threads };
    let mut job = Job::of(inputs, flags, command, caller)?;
    job.provenance.assumptions.splice(..0, assumptions);
    Ok(job)
}

/// Adds to the flags what the scenario leaves open, and words it.
fn assume(inputs: &Inputs, flags: &mut InputFlags, caller: &Caller) -> Result<Vec<String>, Error> {
    let (resolved, mut assumptions) = (inputs.resolve(&flags.overrides())?, Vec::new());
    let (scenario, written) = (&resolved.scenario, resolved.written);
    if scenario.until.is_some() {
        caller.note("`until` has no effect here: the input settles, and each drill is played to its end");
        flags.until = None;
        flags.set.push(Override::new("until", "null"));
    }
    if scenario.warm_up > Time::ZERO {
        caller.note("`warmUp` has no effect here: each drill is judged from its start");
        flags.set.push(Override::new("warmUp", "null"));
    }
    if !written.has_startup_time {
        flags.set.push(Override::new("kubelet.startupTime", "10s"));
        let is_dump = scenario.objects.iter().filter_map(Object::as_pod).any(|pod| pod.history.is_some());
        flags.set.extend(is_dump.then(|| Override::new("kubelet.startupFromDump", "true")));
        assumptions.push(
            "A pod is assumed to start in 10s, unless the scenario or its workload's dumped pods give a time.".into(),
        );
    }
    let never_ends = |workload: &Workload| match &workload.controller {
        Controller::CronJob(cron) => cron.job.lifetime.is_none(),
        _ => false,
    };
    // Or else a CronJob's pods would fill the cluster.
    if scenario.all_objects().filter_map(Object::as_workload).any(|own| never_ends(own))
        && !written.has_settings_for_other_jobs
    {
        flags.set.push(Override::new(format!("jobs.{}", written.jobs), "{lifetime: 1m}"));
        assumptions.push("A Job's pod is assumed to run for 1m, unless the scenario gives a time.".into());
    }
    // Or else a drill would be blamed for a reclaim that happens to fall in it.
    if scenario.uses_spot() && !written.has_spot_reclaim_rate {
        flags.set.push(Override::new("elastic.spotReclaimRate", "0"));
        assumptions.push("No spot instance is assumed to be reclaimed, unless the scenario gives a rate.".into());
    }
    let provision = if written.has_provision_time {
        ""
    } else {
        " A new node is assumed to take 90s, unless its group has a time."
    };
    assumptions.push(format!(
        "An upgrade is assumed to add one node before it drains one (on AKS, 10%), and to wait for budgets for ever (on GKE, 1h).{provision}"
    ));
    assumptions.push(format!(
        "A rollout's controller is assumed to win its race with the scheduler {:.0}% of the time.",
        ROLLOUT_RACE_CHANCE * 100.0
    ));
    Ok(assumptions)
}

pub fn execute(job: &Job) -> Result<Verdict, Error> {
    let Command::Check { settings, fail_on, run } = &job.provenance.command else {
        return Err(Error::new("these results are not those of `check`"));
    };
    let folder = job.outlet.open_folder()?;
    let progress = Progress::new(Some(1));
    let on_step = |noun, done: usize, total: usize| {
        progress.set_of(done as u64, total as u64, || format!("{done} of {total} {noun}"))
    };
    let checked = check(&job.origin.inputs, &job.origin.overrides, &job.scenario, settings, &on_step)?;
    drop(progress);
    job.outlet.tell(&checked.notices)?;
    let next_event = job.origin.inputs.resolve(&job.origin.overrides)?.written.events;
    let view = View { check: &checked, settings, provenance: &job.provenance, run, next_event };
    let json = view.json();
    if let Some(folder) = &folder {
        let files = StudyFiles { json_name: "check.json", json: &json, report: view.report() };
        files.store(
            folder.stage()?,
            &job.provenance,
            &|out| job.origin.write(&job.provenance.command, out),
            &job.outlet,
        )?;
    }
    if job.outlet.output == Some(Output::Markdown) {
        console::print(&markdown::render(&view.comment()))?;
    } else {
        job.outlet.show(&job.provenance, || view.brief(folder.is_some()), &json)?;
    }
    Ok(Verdict::of(checked.findings.iter().all(|finding| finding.severity < *fail_on)))
}
