//! The public API: load a scenario, run it, read the records. Its types hide the model, which is free to change.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::cli::{self, Transcript};
use crate::input::{Inputs, Override, Resolved, Source};
use crate::metrics::{Collector, Summary, skew_floor, split_notices};
use crate::model::{Error, Hooks, Resources, Scenario, Scorer, Time};
use crate::sim::{
    EventRecord, MachineRecord, Observer, PodRecord, Usage, WorkloadIndex, WorkloadInfo, WorkloadState, ZoneCapacity,
    simulate,
};
use crate::study::{Finding, Requirement};

/// Input that has been read and checked, ready to run any number of times.
#[derive(Clone)]
pub struct Simulation {
    inputs: Inputs,
    /// Empty for text.
    paths: Vec<PathBuf>,
    overrides: Vec<Override>,
    resolved: Resolved,
}

impl Simulation {
    /// Reads YAML or JSON files, or folders of them, as the command line does.
    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Simulation, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        Simulation::new(Inputs::read(&Vec::from_iter(paths.iter().cloned().map(Source::Path)))?, paths, Vec::new())
    }

    /// Reads YAML or JSON documents from memory.
    pub fn from_text(text: impl Into<String>) -> Result<Simulation, Error> {
        let inputs = Inputs::read(&[Source::Text { name: "the text".into(), text: text.into() }])?;
        Simulation::new(inputs, Vec::new(), Vec::new())
    }

    fn new(inputs: Inputs, paths: Vec<PathBuf>, overrides: Vec<Override>) -> Result<Simulation, Error> {
        Ok(Simulation { resolved: inputs.resolve(&overrides)?, inputs, paths, overrides })
    }

    /// A copy with one field changed, as by `--set PATH=VALUE`: `with("seed", 3)`, `with("scheduler.spread", "strict")`.
    pub fn with(&self, path: &str, value: impl fmt::Display) -> Result<Simulation, Error> {
        let overrides = [self.overrides.clone(), vec![Override::new(path, value.to_string())]].concat();
        Simulation::new(self.inputs.clone(), self.paths.clone(), overrides)
    }

    /// A copy in which `scorer` ranks the nodes, in place of the profile's scores.
    pub fn with_scorer(&self, scorer: impl Scorer + 'static) -> Result<Simulation, Error> {
        let hooks = Hooks { scorer: Some(Arc::new(scorer)), stop: None };
        Simulation::new(self.inputs.with_hooks(hooks), self.paths.clone(), self.overrides.clone())
    }

    /// Runs to the end. A large cluster is scored on the rayon pool that the call is made in.
    pub fn run(&self) -> Result<Results, Error> {
        self.run_with(|_| {})
    }

    /// Runs to the end, and hands over each record on the way.
    pub fn run_with(&self, mut on_record: impl FnMut(Record<'_>)) -> Result<Results, Error> {
        let Resolved { scenario, notices, .. } = &self.resolved;
        let mut relay = Relay { collector: Collector::new(scenario, false), on_record: &mut on_record };
        let outcome = simulate(scenario, &mut relay)?;
        let summary = relay.collector.summary(scenario, outcome);
        let (warnings, _) = split_notices(&[&notices[..], &summary.outcome.notices].concat());
        Ok(Results { summary, scenario: scenario.clone(), warnings })
    }

    /// Runs to the end on threads of its own, and writes the results to a folder, as `zonesim run --out` does.
    pub fn run_into(&self, folder: impl AsRef<Path>) -> Result<Results, Error> {
        let mut out = OsString::from("--out=");
        out.push(folder.as_ref());
        let reply = self.command(&["run".into(), out], None, None)?;
        reply.results.ok_or_else(|| Error::new("the run gave no results"))
    }

    /// For the Python package, and not part of the API: a command of the command line, with this as its input.
    #[doc(hidden)]
    pub fn command(
        &self,
        words: &[OsString],
        scorer: Option<Arc<dyn Scorer>>,
        stop: Option<Arc<AtomicBool>>,
    ) -> Result<Reply, Error> {
        let hooks = Hooks { scorer: scorer.or_else(|| self.resolved.scenario.hooks.scorer.clone()), stop };
        let (transcript, passed) =
            cli::call(self.inputs.with_hooks(hooks.clone()), &self.paths, &self.overrides, words)?;
        let Transcript { text, json, notices, assumptions, summary } = transcript;
        let ((warnings, notes), scenario) =
            (split_notices(&notices), Scenario { hooks, ..self.resolved.scenario.clone() });
        let results = summary.map(|summary| Results { summary, scenario, warnings: warnings.clone() });
        Ok(Reply { text, json, passed, warnings, notes, assumptions, results })
    }
}

/// What `Simulation::command` gives. Not part of the API.
#[doc(hidden)]
pub struct Reply {
    pub text: String,
    pub json: String,
    pub passed: bool,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub assumptions: Vec<String>,
    /// Of `run`.
    pub results: Option<Results>,
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("name", &self.resolved.scenario.name).finish_non_exhaustive()
    }
}

/// The figures of a finished run.
#[derive(Clone)]
pub struct Results {
    summary: Summary,
    scenario: Scenario,
    warnings: Vec<String>,
}

impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results")
            .field("summary", &self.summary)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

impl Results {
    /// A figure of `summary.json` by its dotted name: `pending_s.p99`, or for one workload `deployment/web.max_skew`.
    /// It is `None` where that file has null, and for a workload that the run never had. An unknown name or resource is
    /// an error, and so is a `*`, since only a condition says which match is the worst.
    pub fn figure(&self, name: &str) -> Result<Option<f64>, Error> {
        let requirement: Requirement = format!("{name}==0").parse()?;
        if requirement.has_wildcard() {
            return Err(Error::new(format!("{name}: a figure is of one workload. Only a condition may have a *")));
        }
        if !requirement.is_of_workload() {
            requirement.check(&self.scenario)?;
        }
        Ok(Finding::new(&requirement, &self.summary).reported)
    }

    /// Whether a condition holds, as `--require` judges it: `pending_s.p99<=30`, `shop/*/*.seconds_down==0`.
    /// A `*` that matches no workload with that figure is an error.
    pub fn meets(&self, condition: &str) -> Result<bool, Error> {
        let requirement: Requirement = condition.parse()?;
        if requirement.has_wildcard() || !requirement.is_of_workload() {
            requirement.check(&self.scenario)?;
        }
        Ok(requirement.holds_in(&self.summary))
    }

    /// What may make the answer wrong, in the input or in the run.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The name of the scorer that ranked the nodes. `None` for the profile's own scores.
    pub fn scorer(&self) -> Option<&str> {
        self.scenario.hooks.scorer_name()
    }

    /// Rollouts, drains and the like that can never finish, each with what blocks it.
    pub fn stuck(&self) -> &[String] {
        &self.summary.outcome.stuck
    }
}

/// Something that a run reports. Times count from its start.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Record<'a> {
    /// Comes when the pod ends, or at the end of the run.
    Pod(Pod<'a>),
    /// Comes for each of a workload's zones at the end of every instant in which its counts or zones changed.
    Zone(Zone<'a>),
}

/// A row of the `pods` table.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Pod<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// How many pods were submitted before it. Unlike its name, this is unique.
    pub id: u32,
    /// Its workload's kind. `None` for a bare pod.
    pub kind: Option<&'a str>,
    /// Its workload's name.
    pub workload: Option<&'a str>,
    /// Where it was bound.
    pub node: Option<&'a str>,
    /// That node's zone at the time.
    pub zone: Option<&'a str>,
    /// `Pending`, `Running`, `Succeeded`, `Failed` or `Deleted`.
    pub phase: &'a str,
    /// When it was made.
    pub submitted: Duration,
    /// When it was bound.
    pub scheduled: Option<Duration>,
    /// When it first ran.
    pub running: Option<Duration>,
    /// When it finished, failed or was marked for deletion.
    pub ended: Option<Duration>,
    /// From submitted to running; for a pod that never ran, to its end or the run's.
    pub pending: Duration,
    /// The part of `pending` during which only the strict gate kept it from a node.
    pub gated: Duration,
    /// Why it is Pending or Failed.
    pub reason: Option<&'a str>,
    requests: &'a Resources,
}

impl Pod<'_> {
    /// What it requests of a resource: in millicores, bytes, or the resource's own unit.
    pub fn request(&self, resource: &str) -> i64 {
        self.requests.get(resource)
    }
}

/// A workload's pods in one zone: a row of the `zones` table, at its exact time.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Zone<'a> {
    /// From when the counts hold.
    pub time: Duration,
    /// The workload's namespace.
    pub namespace: &'a str,
    /// The workload's kind.
    pub kind: &'a str,
    /// The workload's name.
    pub workload: &'a str,
    /// The zone's name.
    pub zone: &'a str,
    /// Pods that are Running.
    pub running: u32,
    /// Pods that are bound, but not yet Running.
    pub starting: u32,
    /// `running`, less the lowest among the workload's zones.
    pub skew: u32,
}

struct Relay<'a> {
    collector: Collector,
    on_record: &'a mut dyn FnMut(Record<'_>),
}

fn duration(time: Time) -> Duration {
    Duration::from_micros(time.0)
}

impl Observer for Relay<'_> {
    fn workload(&mut self, index: WorkloadIndex, info: &WorkloadInfo) {
        self.collector.workload(index, info);
    }

    fn pod(&mut self, pod: &PodRecord<'_>) {
        self.collector.pod(pod);
        let workload = pod.workload.map(|index| self.collector.info(index));
        (self.on_record)(Record::Pod(Pod {
            namespace: pod.namespace,
            name: pod.name,
            id: pod.id,
            requests: pod.requests,
            kind: workload.map(|info| &*info.kind),
            workload: workload.map(|info| &*info.name),
            node: pod.node,
            zone: pod.zone,
            phase: pod.phase.as_str(),
            submitted: duration(pod.submitted),
            scheduled: pod.scheduled.map(duration),
            running: pod.running.map(duration),
            ended: pod.ended.map(duration),
            pending: duration(pod.pending),
            gated: duration(pod.gated),
            reason: pod.reason,
        }));
    }

    fn workload_state(&mut self, now: Time, index: WorkloadIndex, state: &WorkloadState<'_>) {
        if self.collector.is_news(index, state.zones) {
            let (info, floor) = (self.collector.info(index), skew_floor(state.zones));
            for zone in state.zones {
                (self.on_record)(Record::Zone(Zone {
                    time: duration(now),
                    namespace: &info.namespace,
                    kind: &info.kind,
                    workload: &info.name,
                    zone: &zone.zone,
                    running: zone.running,
                    starting: zone.starting,
                    skew: zone.running - floor,
                }));
            }
        }
        self.collector.workload_state(now, index, state);
    }

    fn capacity(&mut self, now: Time, zones: &[ZoneCapacity], usage: &Usage) {
        self.collector.capacity(now, zones, usage);
    }

    fn machine(&mut self, machine: &MachineRecord<'_>) {
        self.collector.machine(machine);
    }

    fn wants_events(&self) -> bool {
        false
    }

    fn event(&mut self, _: &EventRecord<'_>) {}

    fn progress(&mut self, _: Time, _: u64) -> Result<(), Error> {
        Ok(())
    }
}
