//! The Scenario document, with the objects around it, to the model.

mod arrivals;
mod capacity;
mod events;
mod fields;
mod objects;
mod scalars;
mod size;
pub mod traces;
mod world;

use std::sync::Arc;

pub use fields::{POD_TRACE, RANDOM_DURATION, REPLICA_TRACE, SCENARIO};

use super::Resolved;
use super::assembly::Assembly;
use super::document::Value;
use super::files::Files;
use super::findings::Findings;
use super::kube::kinds::Role;
use super::kube::scheduler_config::{percentage, profiles};
use super::kube::{Context, read_objects};
use super::manifest::at_most_one;
use super::slips;
use crate::model::{Delay, Error, Profile, Scenario, SpreadMode, Time};
use scalars::{duration, positive_duration};

/// What the readers of the scenario's parts share.
struct Script<'a> {
    files: &'a Files,
    findings: Findings,
    assumptions: Vec<String>,
}

impl Script<'_> {
    /// Reads `value`, or takes `default` and lists it as an assumption about `owner`.
    fn assumed<T>(
        &mut self,
        value: Value,
        (default, wording): (T, &str),
        owner: &str,
        read: impl FnOnce(Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !value.exists() {
            self.assume(owner, wording);
        }
        value.or(default, read)
    }

    fn assume(&mut self, field: &str, wording: &str) {
        self.assumptions.push(format!("{field} is not set: {wording} is assumed."));
    }
}

pub fn resolve(assembly: &Assembly) -> Result<Resolved, Error> {
    let root = assembly.scenario.value();
    let mut script = Script { files: assembly.files, findings: Findings::default(), assumptions: Vec::new() };
    assembly.notices.iter().for_each(|notice| script.findings.add(notice));
    script.findings.merge(assembly.findings.clone());

    let limits = size::limits(root.get("limits"))?;
    let node_groups = script.node_groups(root.get("nodeGroups"))?;
    let mixed = !node_groups.is_empty() || assembly.manifests.iter().any(|manifest| manifest.kind.role == Role::Node);
    let elastic = root.get("elastic").optional(|elastic| script.elastic(elastic, &node_groups, mixed))?;

    let context = Context::new(&assembly.manifests, script.settings(root, &assembly.manifests, elastic.as_ref())?)?;
    let mut objects = read_objects(&assembly.manifests, &context, &mut script.findings)?;
    let mut applied = objects.split_off(assembly.initial);
    script.check_applied(&assembly.manifests[assembly.initial..])?;
    let objects = script.initial_objects(objects, &assembly.manifests, &node_groups, elastic.as_ref())?;

    let (kubelet, scheduler) = (root.get("kubelet"), root.get("scheduler"));
    if mixed && !kubelet.get("startupTime").exists() {
        script.assume("kubelet.startupTime", "an instant start on ordinary nodes");
    }
    let modes = [SpreadMode::Lenient, SpreadMode::Strict, SpreadMode::Anyway].map(|mode| (mode.as_str(), mode));
    let mut scenario = Scenario {
        name: root.get("name").raw().to_owned(),
        seed: root.get("seed").or(0, |seed| seed.integer(0..=u64::MAX))?,
        spread: scheduler.get("spread").choice_or_first(&modes)?,
        until: root.get("until").optional(duration)?,
        sample_interval: root.get("sampleInterval").or(Time::from_seconds(1), positive_duration)?,
        objects: Arc::new(objects),
        node_groups,
        startup_time: kubelet.get("startupTime").or(Delay::default(), |time| scalars::delay(time, script.files))?,
        shutdown_time: kubelet.get("shutdownTime").or(Delay::default(), |time| scalars::delay(time, script.files))?,
        elastic,
        profiles: scheduler_profiles(assembly, &mut script.findings)?,
        cycle_time: scheduler.get("cycleTime").or(Time::ZERO, duration)?,
        arrivals: Arc::new(script.arrivals(root.get("arrivals"), &context)?),
        events: Arc::default(),
        limits,
    };
    scenario.events = Arc::new(script.events(assembly, &mut applied, &scenario)?);
    size::check(&scenario, assembly)?;
    slips::look_for(&scenario, &mut script.findings);
    Ok(Resolved { scenario, notices: script.findings.notices(), assumptions: script.assumptions })
}

fn scheduler_profiles(assembly: &Assembly, findings: &mut Findings) -> Result<Vec<Profile>, Error> {
    let mut profiles = match at_most_one(&assembly.manifests, Role::SchedulerConfig)? {
        Some(at) => profiles(assembly.manifests[at].value(), findings)?,
        None => vec![Profile::default()],
    };
    if let Some(share) =
        assembly.scenario.value().get("scheduler").get("percentageOfNodesToScore").optional(percentage)?
    {
        profiles.iter_mut().for_each(|profile| profile.percentage_of_nodes = share);
    }
    Ok(profiles)
}
