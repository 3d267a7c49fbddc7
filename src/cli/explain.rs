//! `zonesim explain`: one pod, or all that are Pending, against every node.

use clap::ArgGroup;

use super::caller::Caller;
use super::flags::InputFlags;
use super::outlet::refuse_warnings;
use super::{Verdict, console};
use crate::input::{parse_duration, parse_workload};
use crate::model::{Error, Time, WorkloadRef};
use crate::output::explanation::{self, pending};
use crate::sim::explain::{Subject, explain, explain_pending};

const EXAMPLES: &str = "\
Examples:
  zonesim explain dump.yaml                                 what is Pending, and what would help?
  zonesim explain dump.yaml --pod shop/web-5d8f-x7k2p       why is it Pending?
  zonesim explain dump.yaml --workload deployment/web       where would its next pod go?
  zonesim explain --workload deployment/web --spread strict --at 1m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("subject"), mut_arg("until", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    input: InputFlags,
    /// The pod to try. Without this or --workload, all that are Pending
    #[arg(long, value_name = "[NAMESPACE/]NAME", group = "subject")]
    pod: Option<String>,
    /// Try this workload's next pod: deployment/web
    #[arg(long, value_name = "[NAMESPACE/]KIND/NAME", group = "subject", value_parser = parse_workload)]
    workload: Option<WorkloadRef>,
    /// Run the scenario to this moment first. Without it, the input is a snapshot and no controller runs
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "until")]
    at: Option<Time>,
    /// What goes to standard output
    #[arg(long, value_name = "FORM", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    /// Exit with status 2 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
}

pub fn main(mut args: Args, caller: &Caller) -> Result<Verdict, Error> {
    if args.input.until.is_some() {
        return Err(Error::new("`explain` takes --at, not --until"));
    }
    let resolved = caller.read(&mut args.input)?.resolve(&args.input.overrides())?;
    caller.tell(&resolved.notices);
    let default = &resolved.scenario.namespace;
    let pod = args.pod.map(|pod| {
        let (namespace, name) = pod.split_once('/').unwrap_or((default, &pod));
        Subject::Pod { namespace: namespace.into(), name: name.into() }
    });
    let subject = pod.or(args.workload.map(|workload| Subject::Workload(workload.or_in(default))));
    let is_json = args.output == "json";
    let (text, json, notices) = match subject {
        Some(subject) => {
            let found = explain(&resolved.scenario, &subject, args.at)?;
            (explanation::text(&found), explanation::json(&found), found.notices)
        }
        None => {
            let advised = if is_json { usize::MAX } else { pending::GROUPS_SHOWN };
            let found = explain_pending(&resolved.scenario, args.at, advised)?;
            (pending::text(&found), pending::json(&found), found.notices)
        }
    };
    caller.tell(&notices);
    if args.deny_warnings {
        refuse_warnings(&[&resolved.notices[..], &notices].concat())?;
    }
    let json = format!("{json:#}\n");
    match caller.transcript() {
        Some(mut own) => (own.text, own.json, own.assumptions) = (text, json, resolved.assumptions),
        None => console::print(if is_json { &json } else { &text })?,
    }
    Ok(Verdict::Done)
}
