//! Scripted events, and the scaling that replica traces stand for.

use super::ScenarioReader;
use super::capacity::{per_zone, zone_among};
use super::cloud::{instance_type, offering_pick};
use super::known_names::KnownNames;
use super::scalars::duration;
use super::traces::replica_counts;
use crate::input::assembly::Assembly;
use crate::input::document::Value;
use crate::input::kube::labels::{KEY, labels};
use crate::input::kube::node::taints;
use crate::input::kube::workload::amount;
use crate::input::run_limits::within;
use crate::model::{
    Action, Amount, Error, Event, Findings, NodePick, Object, Scenario, Time, Upgrade, WorkloadKind, WorkloadRef,
    ZoneChange,
};

const ACTIONS: [&str; 15] = [
    "apply",
    "scale",
    "restart",
    "surge",
    "label",
    "taint",
    "cordon",
    "uncordon",
    "drain",
    "upgrade",
    "delete",
    "outage",
    "soldOut",
    "interrupt",
    "elastic",
];
const NODE_PICKS: [&str; 3] = ["node", "zone", "selector"];

impl ScenarioReader<'_> {
    /// `applied` holds the objects of the manifests that come after those of time 0.
    pub(super) fn events(
        &mut self,
        assembly: &Assembly,
        applied: &mut [Option<Object>],
        scenario: &Scenario,
    ) -> Result<Vec<Event>, Error> {
        let root = assembly.scenario.value();
        let mut timed =
            root.get("events").each(|event| Ok((duration(event.get("at"))?, event.one_of(&ACTIONS)?, None)))?;
        for trace in root.get("replicaTraces").items() {
            let start = trace.get("start").or(Time::ZERO, duration)?;
            let mut counts = replica_counts(trace, self.files)?;
            counts.dedup_by_key(|(_, replicas)| *replicas);
            timed.extend(counts.into_iter().map(|(at, replicas)| (start + at, trace, Some(replicas))));
        }
        if timed.is_empty() {
            return Ok(Vec::new());
        }
        timed.sort_by_key(|(at, ..)| *at);
        let mut known = KnownNames::new(scenario);
        let mut events = Vec::with_capacity(timed.len());
        for (at, value, traced) in timed {
            let actions = match traced {
                Some(replicas) => vec![scale_workload(value, replicas, &known, scenario)?],
                None if value.has_key("apply") => {
                    vec![Action::Apply(applied_objects(value, assembly, applied, &known, &mut self.findings)?)]
                }
                None if value.has_key("restart") => {
                    restartable(value.get("workload"), &known)?.into_iter().map(Action::Restart).collect()
                }
                None if value.has_key("surge") => {
                    known.with_hpas(value.get("workload"))?.into_iter().map(Action::Surge).collect()
                }
                None => vec![self.action(value, &known, scenario)?],
            };
            for action in actions {
                if let Some(until) = scenario.until.filter(|until| at > *until && traced.is_none()) {
                    self.findings
                        .note(&format!("the run ends at {until}, before these events"), format!("{action} at {at}"));
                }
                known.follow(&action);
                events.push(Event { at, action });
            }
        }
        Ok(events)
    }

    fn upgrade(&mut self, value: Value, known: &KnownNames, scenario: &Scenario) -> Result<Upgrade, Error> {
        let target = value.one_of(&["nodeGroup", "node", "zone", "selector"])?;
        let group = target.has_key("nodeGroup").then(|| node_group(target, scenario)).transpose()?;
        let group = group.map(|group| &scenario.node_groups[group]);
        if self.provision_time.is_none() && group.is_none_or(|group| group.autoscaling.is_none()) {
            self.assume("cloud.provisionTime", "90s for an upgrade's new node");
        }
        let limit = |key, usual| value.get(key).or(Amount::Count(usual), |limit| amount(limit, 100));
        let (max_surge, max_unavailable) = (limit("maxSurge", 1)?, limit("maxUnavailable", 0)?);
        if max_surge.is_zero() && max_unavailable.is_zero() {
            return Err(value.get("maxSurge").error("cannot be 0 while maxUnavailable is 0"));
        }
        Ok(Upgrade {
            nodes: group.map_or_else(|| known.nodes(target), |group| Ok(NodePick::Group(group.name.clone())))?,
            max_surge,
            max_unavailable,
            drain_timeout: value.get("drainTimeout").optional(duration)?,
            instance_type: value.get("instanceType").optional(|name| instance_type(name, &scenario.cloud))?,
        })
    }

    fn action(&mut self, value: Value, known: &KnownNames, scenario: &Scenario) -> Result<Action, Error> {
        let nodes = || known.nodes(value.one_of(&NODE_PICKS)?);
        let removed = |other: &'static str| match value.get(other).exists() || value.get("remove").exists() {
            true => KEY.read_all(value.get("remove")),
            false => Err(value.error(format!("needs `{other}` or `remove`"))),
        };
        Ok(match value.key() {
            "scale" => scale(value, known, scenario)?,
            "upgrade" => Action::Upgrade(self.upgrade(value, known, scenario)?),
            "label" => Action::Label { nodes: nodes()?, set: labels(value.get("set"))?, remove: removed("set")? },
            "taint" => Action::Taint { nodes: nodes()?, add: taints(value.get("add"))?, remove: removed("add")? },
            "cordon" => Action::Cordon(nodes()?),
            "uncordon" => Action::Uncordon(nodes()?),
            "drain" => Action::Drain(nodes()?),
            "interrupt" => Action::Interrupt(nodes()?),
            "soldOut" => Action::SoldOut {
                offerings: offering_pick(value, &scenario.cloud, &scenario.node_groups)?,
                duration: value.get("for").optional(duration)?,
            },
            "outage" => Action::Outage {
                nodes: nodes()?,
                duration: value.get("for").optional(duration)?,
                eviction_interval: value.get("evictionInterval").optional(duration)?,
            },
            "delete" => match value.one_of(&["pod", "workload", "node", "zone", "selector"])? {
                pod if pod.has_key("pod") => {
                    known.pod(pod).map(|(namespace, name)| Action::DeletePod { namespace, name })?
                }
                workload if workload.has_key("workload") => Action::DeleteWorkload(known.workload(workload)?),
                nodes => Action::DeleteNodes(known.nodes(nodes)?),
            },
            _ => {
                let zones = &scenario
                    .elastic
                    .as_ref()
                    .ok_or_else(|| value.error("there is no `elastic` capacity to change"))?
                    .zones;
                let zone =
                    value.get("zone").optional(|zone| Ok(zones[zone_among(zones, zone.raw(), zone)?].0.clone()))?;
                let change = Some(self.zone_change(value)?).filter(|change| *change != ZoneChange::default());
                Action::Elastic { zone, change: change.ok_or_else(|| value.error("changes no setting"))? }
            }
        })
    }
}

fn applied_objects(
    list: Value,
    assembly: &Assembly,
    applied: &mut [Option<Object>],
    known: &KnownNames,
    findings: &mut Findings,
) -> Result<Vec<Object>, Error> {
    let mut objects = Vec::new();
    for position in list.items().flat_map(|entry| assembly.span(entry)) {
        let (object, metadata) =
            (applied[position - assembly.initial].take(), assembly.manifests[position].value().get("metadata"));
        if let Some(Object::Workload(workload)) = &object
            && metadata.get("namespace").filled().is_none()
            && let Some(other) = known.namesake(&workload.id)
        {
            let cause = "an applied workload names no namespace, so it runs beside its namesake and does not replace it (-n gives it one)";
            findings.warn("second-workload", cause, format!("{} beside {other}", workload.id));
        }
        match object {
            Some(Object::Node(node)) if known.is_reserved(&node.name) => {
                return Err(metadata.get("name").error("a node group or `elastic` gives its nodes such names"));
            }
            object => objects.extend(object),
        }
    }
    Ok(objects)
}

fn restartable(value: Value, known: &KnownNames) -> Result<Vec<WorkloadRef>, Error> {
    let mut workloads = known.workloads(value)?;
    workloads.retain(|workload| workload.kind.revision_label().is_some());
    match workloads.is_empty() {
        true => Err(value.error("only a Deployment, a StatefulSet or a DaemonSet can be restarted")),
        false => Ok(workloads),
    }
}

fn node_group(name: Value, scenario: &Scenario) -> Result<usize, Error> {
    let names = || scenario.node_groups.iter().map(|group| &group.name);
    names().position(|known| **known == *name.raw()).ok_or_else(|| name.unknown("node group", name.raw(), names()))
}

fn scale(value: Value, known: &KnownNames, scenario: &Scenario) -> Result<Action, Error> {
    let target = value.one_of(&["workload", "nodeGroup"])?;
    if target.has_key("workload") {
        value.one_of(&["workload", "nodesPerZone"])?;
        return scale_workload(value, value.get("replicas").count()?, known, scenario);
    }
    value.one_of(&["nodeGroup", "replicas"])?;
    let group = node_group(target, scenario)?;
    let nodes = per_zone(value.get("nodesPerZone"), &scenario.node_groups[group].zones)?;
    let total = nodes.iter().flatten().map(|count| u64::from(*count)).sum();
    within(total, scenario.limits.nodes, "nodes", value.get("nodesPerZone"))?;
    Ok(Action::ScaleGroup { group, nodes })
}

fn scale_workload(value: Value, replicas: u32, known: &KnownNames, scenario: &Scenario) -> Result<Action, Error> {
    let workload = known.workload(value.get("workload"))?;
    if let WorkloadKind::DaemonSet | WorkloadKind::CronJob = workload.kind {
        return Err(value.get("workload").error(format!("a {} has no replica count", workload.kind.as_str())));
    }
    within(replicas.into(), scenario.limits.live_pods, "livePods", value)?;
    Ok(Action::ScaleWorkload { workload, replicas })
}
