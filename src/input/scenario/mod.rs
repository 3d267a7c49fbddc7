//! The Scenario document, with the objects around it, to the model.

mod adoption;
mod arrivals;
mod assumptions;
mod autoscaler;
mod capacity;
mod cloud;
mod demand;
mod descheduling;
mod devices;
mod elastic;
mod events;
mod initial;
pub mod instance_types;
mod known_names;
mod made_nodes;
mod objects;
pub mod pod_trace;
mod scalars;
mod size;
mod timings;
pub mod traces;

use std::sync::Arc;

pub use self::initial::InitialCache;
use super::assembly::Assembly;
use super::document::Value;
use super::files::Files;
use super::kube::labels::DNS_LABEL;
use super::kube::plugin_args::percentage;
use super::kube::scheduler_config::profiles;
use super::kube::{Context, read_objects};
use super::lint;
use super::manifest::at_most_one;
use super::run_limits;
use super::schema::kinds::Role;
use crate::model::{Delay, Error, Findings, Name, Notice, Object, Profile, Scenario, SpreadMode, Time};
use scalars::{duration, positive_duration};

/// A scenario that is ready to run, and what the user should be told about it.
#[derive(Debug, Clone)]
pub struct Resolved {
    pub scenario: Scenario,
    pub notices: Vec<Notice>,
    /// Each default in force that is a guess.
    pub assumptions: Vec<String>,
    pub written: Written,
}

/// What the Scenario document has, for a command that adds to it.
#[derive(Debug, Clone, Copy)]
pub struct Written {
    /// The lengths of these lists.
    pub events: usize,
    pub jobs: usize,
    pub has_settings_for_other_jobs: bool,
    pub has_startup_time: bool,
    pub has_provision_time: bool,
    pub has_spot_reclaim_rate: bool,
}

/// What the readers of the scenario's parts share.
struct ScenarioReader<'a> {
    files: &'a Files,
    namespace: &'a Name,
    /// `cloud.provisionTime` and `cloud.zones`.
    provision_time: Option<Delay>,
    zones_of_cloud: Option<Vec<Name>>,
    findings: Findings,
    assumptions: Vec<String>,
}

impl ScenarioReader<'_> {
    /// Reads `value`, or takes `default` and lists it as an assumption about `field`.
    fn assumed<T>(
        &mut self,
        value: Value,
        (default, wording): (T, &str),
        field: &str,
        read: impl FnOnce(Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !value.exists() {
            self.assume(field, wording);
        }
        value.or(default, read)
    }

    fn assume(&mut self, field: &str, wording: &str) {
        let text = format!("{field} is not set: {wording} is assumed.");
        if !self.assumptions.contains(&text) {
            self.assumptions.push(text);
        }
    }
}

/// Also gives the objects of any manifests at the assembly's end that no event applies.
pub fn resolve(assembly: &Assembly, cache: &InitialCache) -> Result<(Resolved, Vec<Object>), Error> {
    let root = assembly.scenario.value();
    let mut reader = ScenarioReader {
        files: assembly.files,
        namespace: &assembly.namespace,
        provision_time: root.get("cloud").get("provisionTime").optional(|time| scalars::delay(time, assembly.files))?,
        zones_of_cloud: root.get("cloud").get("zones").optional(capacity::zones)?,
        findings: Findings::default(),
        assumptions: Vec::new(),
    };
    assembly.notices.iter().for_each(|notice| reader.findings.add(notice));
    reader.findings.merge(pod_trace::unread_columns(root, assembly.files));
    reader.findings.merge(assembly.findings.clone());

    DNS_LABEL.read_if_filled(root.get("namespace"))?;
    let limits = run_limits::limits(root.get("limits"))?;
    let node_groups = reader.node_groups(root.get("nodeGroups"))?;
    let elastic = reader.elastic(assembly, &node_groups)?;

    let settings = reader.settings(root, &assembly.manifests, elastic.as_ref())?;
    let initial = cache.get(assembly, &settings, &node_groups)?;
    let context = Context::new(&assembly.manifests, &settings, &initial.shared)?;
    let ([of_each, of_all], later) = (initial.findings.clone(), &assembly.manifests[assembly.initial..]);
    reader.findings.merge(of_each);
    let (mut applied, _) =
        read_objects(later, assembly.initial, &initial.template_ids, &context, &mut reader.findings)?;
    reader.check_applied(later)?;
    reader.findings.merge(of_all);

    let (kubelet, scheduler) = (root.get("kubelet"), root.get("scheduler"));
    if !kubelet.get("startupTime").exists()
        && elastic::has_ordinary_nodes(assembly, &node_groups, &settings.elastic_zones)
    {
        reader.assume("kubelet.startupTime", "an instant start on ordinary nodes");
    }
    let modes = [SpreadMode::Lenient, SpreadMode::Strict, SpreadMode::Anyway].map(|mode| (mode.as_str(), mode));
    let mut scenario = Scenario {
        name: root.get("name").raw().to_owned(),
        seed: root.get("seed").or(0, |seed| seed.integer(0..=u64::MAX))?,
        namespace: assembly.namespace.clone(),
        allowed_warnings: root.get("allowWarnings").items().map(|code| code.raw().into()).collect(),
        spread: scheduler.get("spread").choice_or_first(&modes)?,
        until: root.get("until").optional(duration)?,
        warm_up: root.get("warmUp").or(Time::ZERO, duration)?,
        sample_interval: root.get("sampleInterval").or(Time::from_seconds(1), positive_duration)?,
        objects: initial.objects.clone(),
        node_groups,
        startup_time: kubelet.get("startupTime").or(Delay::default(), |time| scalars::delay(time, reader.files))?,
        shutdown_time: kubelet.get("shutdownTime").or(Delay::default(), |time| scalars::delay(time, reader.files))?,
        startup_from_dump: kubelet.get("startupFromDump").is_true(),
        elastic,
        profiles: scheduler_profiles(assembly, &mut reader.findings)?,
        cycle_time: scheduler.get("cycleTime").or(Time::ZERO, duration)?,
        has_fixed_ties: scheduler.get("ties").choice_or_first(&[("random", false), ("fixed", true)])?,
        arrivals: Arc::new(reader.arrivals(root.get("arrivals"), &context)?),
        limits,
        request_ranges: context.request_ranges(),
        ..Scenario::default()
    };
    if let Some(until) = scenario.until.filter(|&until| scenario.warm_up > Time::ZERO && until <= scenario.warm_up) {
        return Err(root.get("warmUp").error(format!("must be shorter than the run, which ends at {until}")));
    }
    reader.add_provisioners(assembly, &applied, &mut scenario)?;
    scenario.events = Arc::new(reader.events(assembly, &mut applied, &scenario)?);
    scenario.timings = reader.timings(root.get("timings"), &scenario)?.into();
    scenario.loads = reader.loads(root.get("demand"), &scenario)?.into();
    scenario.demand_ends = scenario.loads.values().map(|load| load.last_change()).max().unwrap_or_default();
    scenario.descheduling = reader.descheduling(assembly, &initial.shared, &scenario)?;
    scenario.devices = reader.devices(root.get("devices"), &scenario)?.into();
    reader.complete_made_nodes(root, &mut scenario);
    reader.add_cloud_assumptions(root.get("cloud"), &scenario);
    reader.add_elastic_assumptions(root.get("elastic"), &scenario);
    reader.assumptions.extend(assumptions::of_objects(&scenario));
    size::check(&scenario, assembly)?;
    lint::look_for(&scenario, &mut reader.findings);
    let notices = reader.findings.notices(&scenario.allowed_warnings);
    let written = Written {
        events: root.get("events").children().count(),
        jobs: root.get("jobs").children().count(),
        has_settings_for_other_jobs: root.get("jobs").items().any(|item| !item.get("name").exists()),
        has_startup_time: kubelet.get("startupTime").exists(),
        has_provision_time: reader.provision_time.is_some(),
        has_spot_reclaim_rate: root.get("elastic").get("spotReclaimRate").exists(),
    };
    Ok((
        Resolved { scenario, notices, assumptions: reader.assumptions, written },
        applied.into_iter().flatten().collect(),
    ))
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
