//! The public API: load a scenario, run it, read the records. Its types hide the model, which is free to change.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::input::{Inputs, Override, Resolved, Source};
use crate::metrics::{Collector, Summary, skew_floor, split_notices};
use crate::model::{Error, Scenario, Time};
use crate::sim::{
    EventRecord, MachineRecord, Observer, PodRecord, WorkloadIndex, WorkloadInfo, WorkloadState, ZoneCapacity, simulate,
};
use crate::study::{Finding, Requirement};

/// Input that has been read and checked, ready to run any number of times.
#[derive(Clone)]
pub struct Simulation {
    inputs: Arc<Inputs>,
    overrides: Vec<Override>,
    resolved: Resolved,
}

impl Simulation {
    /// Reads YAML or JSON files, or folders of them, as the command line does.
    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Simulation, Error> {
        Simulation::read(&paths.into_iter().map(|path| Source::Path(path.as_ref().into())).collect::<Vec<_>>())
    }

    /// Reads YAML or JSON documents from memory.
    pub fn from_text(text: impl Into<String>) -> Result<Simulation, Error> {
        Simulation::read(&[Source::Text { name: "the text".into(), text: text.into() }])
    }

    fn read(sources: &[Source]) -> Result<Simulation, Error> {
        let inputs = Inputs::read(sources)?;
        Ok(Simulation { resolved: inputs.resolve(&[])?, inputs: Arc::new(inputs), overrides: Vec::new() })
    }

    /// A copy with one field changed, as by `--set PATH=VALUE`: `with("seed", 3)`, `with("scheduler.spread", "strict")`.
    pub fn with(&self, path: &str, value: impl fmt::Display) -> Result<Simulation, Error> {
        let overrides = [self.overrides.clone(), vec![Override::new(path, value.to_string())]].concat();
        Ok(Simulation { resolved: self.inputs.resolve(&overrides)?, inputs: self.inputs.clone(), overrides })
    }

    /// Runs to the end. A large cluster is scored on the rayon pool that the call is made in.
    pub fn run(&self) -> Result<Results, Error> {
        self.run_with(|_| {})
    }

    /// Runs to the end, and hands over each record on the way.
    pub fn run_with(&self, mut on_record: impl FnMut(Record<'_>)) -> Result<Results, Error> {
        let Resolved { scenario, notices, .. } = &self.resolved;
        let mut relay = Relay { collector: Collector::default(), on_record: &mut on_record };
        let outcome = simulate(scenario, &mut relay)?;
        let (warnings, _) = split_notices(&[&notices[..], &outcome.notices].concat());
        Ok(Results { summary: relay.collector.summary(scenario, outcome), scenario: scenario.clone(), warnings })
    }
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
    /// It is `None` where that file has null, and for a workload that the run never had. An unknown name is an error,
    /// and so is a `*`, since only a condition says which match is the worst.
    pub fn figure(&self, name: &str) -> Result<Option<f64>, Error> {
        let requirement: Requirement = format!("{name}==0").parse()?;
        if requirement.has_wildcard() {
            return Err(Error::new(format!("{name}: a figure is of one workload. Only a condition may have a *")));
        }
        Ok(Finding::new(&requirement, &self.summary).reported)
    }

    /// Whether a condition holds, as `--require` judges it: `pending_s.p99<=30`, `shop/*/*.seconds_down==0`.
    /// A `*` that matches no workload with that figure is an error.
    pub fn meets(&self, condition: &str) -> Result<bool, Error> {
        let requirement: Requirement = condition.parse()?;
        if requirement.has_wildcard() {
            requirement.check(&self.scenario)?;
        }
        Ok(requirement.holds_in(&self.summary))
    }

    /// What may make the answer wrong, in the input or in the run.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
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

    fn capacity(&mut self, now: Time, zones: &[ZoneCapacity]) {
        self.collector.capacity(now, zones);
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
