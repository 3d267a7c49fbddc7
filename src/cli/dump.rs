//! `zonesim dump`: a cluster as one input, through the user's kubectl.

use std::ffi::OsString;
use std::process::{Command, Output, Stdio};

use super::Verdict;
use super::console::{self, Progress};
use crate::input::Dump;
use crate::model::{Error, Notice};

const EXAMPLES: &str = "\
It only lists objects, and keeps what zonesim reads of them: no Secret, command or environment value, and of ConfigMaps \
only the eci-profile's selectors, the descheduler's policy, and cluster-autoscaler's status and priorities.

Example:
  zonesim dump --context prod > cluster.json
  zonesim run cluster.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<OsString>,
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<OsString>,
}

pub fn main(args: &Args) -> Result<Verdict, Error> {
    let (mut dump, mut forbidden, mut listed, resources) = (Dump::default(), Vec::new(), 0, Dump::resources());
    let progress = Progress::new(Some(resources.len() as u64));
    for (done, (resource, scope)) in resources.iter().enumerate() {
        progress.set(done as u64, || resource.clone());
        let answer = list(resource, scope, args)?;
        let complaint = String::from_utf8_lossy(&answer.stderr);
        if answer.status.success() {
            dump.add(resource, String::from_utf8_lossy(&answer.stdout).into_owned())?;
            listed += 1;
        } else if complaint.contains("(Forbidden)") {
            forbidden.extend(dump.misses(resource).then_some(resource.as_str()));
        } else if !complaint.contains("doesn't have a resource type") {
            // kubectl repeats itself in log lines before its last word.
            return Err(Error::new(format!(
                "kubectl cannot list {resource}: {}",
                complaint.trim().lines().last().unwrap_or_default()
            )));
        }
    }
    drop(progress);
    forbidden.dedup();
    if listed == 0 {
        return Err(Error::new("the cluster lets kubectl list nothing that zonesim reads, across all namespaces"));
    }
    if !forbidden.is_empty() {
        let text = format!("the dump leaves out kinds that it was forbidden to list: {}", forbidden.join(", "));
        let warning = Notice::warning("forbidden-kind", &text);
        console::notice(&warning);
        dump.add_notice(&warning)?;
    }
    console::print(&dump.into_json()).map(|()| Verdict::Done)
}

fn list(resource: &str, scope: &[&str], args: &Args) -> Result<Output, Error> {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["get", resource]).args(scope).args(["-o", "json"]);
    for (flag, value) in [("--context", &args.context), ("--kubeconfig", &args.kubeconfig)] {
        if let Some(value) = value {
            kubectl.arg(flag).arg(value);
        }
    }
    // A login plugin may ask for a password.
    kubectl
        .stdin(Stdio::inherit())
        .output()
        .map_err(|cause| Error::new(format!("cannot run kubectl, which has to be on the PATH: {cause}")))
}
