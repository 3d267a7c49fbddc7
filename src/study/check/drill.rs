//! The drills: what each does to a cluster, as an action and as a scenario would write it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::model::{Action, Amount, Name, NodePick, Selector, Time, Upgrade, Vendor, WorkloadRef};
use crate::sim::{Engine, NodeView};

/// The inverse of kube-controller-manager's `--node-eviction-rate`.
const EVICTION_INTERVAL: Time = Time::from_seconds(10);
/// After this, GKE deletes pods whatever their budgets say. Other clouds fail the upgrade.
const GKE_DRAIN_TIMEOUT: Time = Time::from_seconds(3_600);
/// A higher `maxReplicas` is a way to write that there is none.
pub const LARGEST_SURGE: u32 = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Rest,
    Change,
    Zone,
    Node,
    Drain,
    Rollout,
    Upgrade,
    Surge,
}

impl Kind {
    pub const ALL: [Kind; 8] =
        [Kind::Rest, Kind::Change, Kind::Zone, Kind::Node, Kind::Drain, Kind::Rollout, Kind::Upgrade, Kind::Surge];

    pub fn as_str(self) -> &'static str {
        match self {
            Kind::Rest => "rest",
            Kind::Change => "change",
            Kind::Zone => "zone",
            Kind::Node => "node",
            Kind::Drain => "drain",
            Kind::Rollout => "rollout",
            Kind::Upgrade => "upgrade",
            Kind::Surge => "surge",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Drill {
    Rest,
    /// Its event is in the scenario already.
    Change,
    Zone(Name),
    Node(Name),
    Drain(Name),
    Rollout(WorkloadRef),
    Upgrade(Pool),
    Surge(WorkloadRef),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pool {
    Group(Name),
    Labelled { name: Name, key: &'static str, cloud: Vendor },
    All,
}

impl Pool {
    fn of(node: &NodeView) -> Option<Pool> {
        let labelled =
            || node.spec.pool().map(|((key, cloud), name)| Pool::Labelled { name: name.clone(), key, cloud });
        node.group.clone().map(Pool::Group).or_else(labelled)
    }

    /// `maxSurge` and `drainTimeout`. EKS takes one node at a time too, and has its spare ones ready beforehand.
    fn settings(&self) -> (Amount, Option<Time>) {
        match self {
            Pool::Labelled { cloud: Vendor::Aks, .. } => (Amount::Percent(10), None),
            Pool::Labelled { cloud: Vendor::Gke, .. } => (Amount::Count(1), Some(GKE_DRAIN_TIMEOUT)),
            _ => (Amount::Count(1), None),
        }
    }
}

impl Drill {
    /// All that do something to the cluster as it stands.
    pub fn all_for(engine: &Engine) -> Vec<Drill> {
        let nodes: Vec<NodeView> = engine.nodes().collect();
        let zones: BTreeSet<_> = nodes.iter().filter(|node| node.is_up).filter_map(|node| node.spec.zone()).collect();
        let ordinary = || nodes.iter().filter(|node| !node.is_virtual);
        let names: BTreeSet<_> = ordinary().filter(|node| node.is_up).map(|node| &node.spec.name).collect();
        let mut pools: BTreeSet<_> = ordinary().filter_map(Pool::of).collect();
        pools.extend((pools.is_empty() && !names.is_empty()).then_some(Pool::All));
        let rolling =
            engine.workload_objects().filter(|own| own.id.kind.revision_label().is_some() && !own.is_being_deleted);
        (zones.into_iter().cloned().map(Drill::Zone))
            .chain(names.iter().map(|&name| Drill::Node(name.clone())))
            .chain(names.iter().map(|&name| Drill::Drain(name.clone())))
            .chain(rolling.map(|own| Drill::Rollout(own.id.clone())))
            .chain(pools.into_iter().map(Drill::Upgrade))
            .chain(engine.hpas().filter(|hpa| hpa.max <= LARGEST_SURGE).map(|hpa| Drill::Surge(hpa.target.clone())))
            .collect()
    }

    pub fn kind(&self) -> Kind {
        match self {
            Drill::Rest => Kind::Rest,
            Drill::Change => Kind::Change,
            Drill::Zone(_) => Kind::Zone,
            Drill::Node(_) => Kind::Node,
            Drill::Drain(_) => Kind::Drain,
            Drill::Rollout(_) => Kind::Rollout,
            Drill::Upgrade(_) => Kind::Upgrade,
            Drill::Surge(_) => Kind::Surge,
        }
    }

    pub fn target(&self) -> String {
        match self {
            Drill::Rest | Drill::Change => String::new(),
            Drill::Zone(name) | Drill::Node(name) | Drill::Drain(name) => name.to_string(),
            Drill::Rollout(id) | Drill::Surge(id) => full_name(&id.namespace, id.kind.as_str(), &id.name),
            Drill::Upgrade(Pool::Group(name) | Pool::Labelled { name, .. }) => name.to_string(),
            Drill::Upgrade(Pool::All) => "all".into(),
        }
    }

    pub fn action(&self) -> Option<Action> {
        let outage = |nodes| Action::Outage { nodes, duration: None, eviction_interval: Some(EVICTION_INTERVAL) };
        Some(match self {
            Drill::Rest | Drill::Change => return None,
            Drill::Zone(zone) => outage(NodePick::Zone(zone.clone())),
            Drill::Node(node) => outage(NodePick::Name(node.clone())),
            Drill::Drain(node) => Action::Drain(NodePick::Name(node.clone())),
            Drill::Rollout(workload) => Action::Restart(workload.clone()),
            Drill::Surge(workload) => Action::Surge(workload.clone()),
            Drill::Upgrade(pool) => {
                let nodes = match pool {
                    Pool::Group(name) => NodePick::Group(name.clone()),
                    Pool::Labelled { name, key, .. } => {
                        NodePick::Selector(Selector::from_labels(&[(*key, name.clone())].into_iter().collect()))
                    }
                    Pool::All => NodePick::Selector(Selector::default()),
                };
                let (max_surge, drain_timeout) = pool.settings();
                Action::Upgrade(Upgrade {
                    nodes,
                    max_surge,
                    max_unavailable: Amount::Count(0),
                    drain_timeout,
                    instance_type: None,
                })
            }
        })
    }

    /// `action`, as an item of a scenario's `events`.
    pub fn event(&self, at: Time) -> Option<Json> {
        let interval = EVICTION_INTERVAL.to_string();
        let (key, fields) = match self {
            Drill::Rest | Drill::Change => return None,
            Drill::Zone(zone) => ("outage", json!({"zone": zone, "evictionInterval": interval})),
            Drill::Node(node) => ("outage", json!({"node": node, "evictionInterval": interval})),
            Drill::Drain(node) => ("drain", json!({"node": node})),
            Drill::Rollout(_) => ("restart", json!({"workload": self.target()})),
            Drill::Surge(_) => ("surge", json!({"workload": self.target()})),
            Drill::Upgrade(pool) => {
                let mut fields = match pool {
                    Pool::Group(name) => json!({"nodeGroup": name}),
                    Pool::Labelled { name, key, .. } => json!({"selector": {*key: name}}),
                    Pool::All => json!({"selector": {}}),
                };
                let (surge, timeout) = pool.settings();
                fields["maxSurge"] = match surge {
                    Amount::Count(count) => count.into(),
                    Amount::Percent(percent) => format!("{percent}%").into(),
                };
                timeout.into_iter().for_each(|timeout| fields["drainTimeout"] = timeout.to_string().into());
                ("upgrade", fields)
            }
        };
        Some(json!({"at": at.to_string(), key: fields}))
    }
}

/// A WORKLOAD, with its namespace.
pub fn full_name(namespace: &str, kind: &str, name: &str) -> String {
    format!("{namespace}/{}/{name}", kind.to_lowercase())
}
