//! What may exist by the time of an event, so that a misspelt name is refused before the run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scalars::namespaced;
use crate::input::document::Value;
use crate::input::kube::labels::labels;
use crate::input::overrides;
use crate::model::{
    Action, ArrivalStream, Error, Name, NodeGroup, NodePick, OLD_ZONE_LABEL, Object, SUCCESSOR_ENDING, Scenario,
    Selector, VIRTUAL_NODE_PREFIX, WorkloadKind, WorkloadRef, ZONE_LABEL,
};

/// The positions of a group and of one of its zones, by `GROUP-ZONE`.
#[derive(PartialEq)]
pub struct GroupNames(FxHashMap<String, (usize, usize)>);

impl GroupNames {
    pub fn new(groups: &[NodeGroup]) -> GroupNames {
        let prefixes = groups.iter().enumerate().flat_map(|(g, group)| {
            group.zones.iter().enumerate().map(move |(z, (zone, _))| (format!("{}-{zone}", group.name), (g, z)))
        });
        GroupNames(prefixes.collect())
    }

    /// The group, zone and index of the node that would have this name.
    pub fn find(&self, name: &str) -> Option<(usize, usize, u32)> {
        let (prefix, digits) = name.rsplit_once('-').filter(|_| !self.0.is_empty())?;
        let (group, zone) = self.0.get(prefix)?;
        digits.parse().ok().filter(|index: &u32| index.to_string() == digits).map(|index| (*group, *zone, index))
    }
}

/// Nothing is ever taken out of it: the run warns of an event whose object has gone.
pub struct KnownNames<'a> {
    scenario: &'a Scenario,
    workloads: FxHashSet<WorkloadRef>,
    /// Of the workloads of each kind and name, the first by namespace.
    namesakes: FxHashMap<(WorkloadKind, Name), WorkloadRef>,
    hpa_targets: FxHashSet<WorkloadRef>,
    pods: FxHashSet<(Name, Name)>,
    nodes: FxHashSet<Name>,
    zones: FxHashSet<Name>,
    group_names: GroupNames,
    /// For each group and zone, the highest count of nodes so far.
    group_sizes: Vec<Vec<u32>>,
    has_upgraded: bool,
    node_pools: FxHashSet<Name>,
}

impl<'a> KnownNames<'a> {
    pub fn new(scenario: &'a Scenario) -> KnownNames<'a> {
        let groups = &scenario.node_groups;
        let sizes = |group: &NodeGroup| {
            group.zones.iter().map(|(_, count)| if group.autoscaling.is_some() { u32::MAX } else { *count }).collect()
        };
        let mut known = KnownNames {
            scenario,
            workloads: FxHashSet::default(),
            namesakes: FxHashMap::default(),
            hpa_targets: FxHashSet::default(),
            pods: FxHashSet::default(),
            nodes: FxHashSet::default(),
            zones: groups.iter().flat_map(|group| &group.zones).map(|(zone, _)| zone.clone()).collect(),
            group_names: GroupNames::new(groups),
            group_sizes: groups.iter().map(sizes).collect(),
            has_upgraded: false,
            node_pools: FxHashSet::default(),
        };
        if let Some(elastic) = &scenario.elastic {
            known.zones.extend(elastic.zones.iter().map(|(zone, _)| zone.clone()));
            known.nodes.extend(elastic.made_zones.iter().map(|zone| elastic.virtual_node(zone).name));
        }
        scenario.objects.iter().for_each(|object| known.add(object));
        known
    }

    fn add(&mut self, object: &Object) {
        match object {
            Object::Node(node) => {
                self.nodes.insert(node.name.clone());
                self.zones.extend(node.zone().cloned());
            }
            Object::Pod(pod) => _ = self.pods.insert((pod.template.rules.namespace.clone(), pod.name.clone())),
            Object::Workload(workload) => {
                let id = &workload.id;
                let first = self.namesakes.entry((id.kind, id.name.clone())).or_insert_with(|| id.clone());
                first.namespace = first.namespace.clone().min(id.namespace.clone());
                self.workloads.insert(id.clone());
            }
            Object::NodePool(pool) => {
                self.node_pools.insert(pool.name.clone());
                self.zones.extend(self.scenario.cloud.zones.iter().cloned());
            }
            Object::Hpa(hpa) => _ = self.hpa_targets.insert(hpa.target.clone()),
            _ => {}
        }
    }

    pub fn follow(&mut self, action: &Action) {
        match action {
            Action::Apply(objects) => objects.iter().for_each(|object| self.add(object)),
            Action::Label { set, .. } => self.zones.extend(set.get(ZONE_LABEL).or(set.get(OLD_ZONE_LABEL)).cloned()),
            // New nodes take the lowest free indexes, or their old ones' names with an ending.
            Action::Upgrade(_) => {
                self.group_sizes.iter_mut().flatten().for_each(|size| *size = size.saturating_mul(2));
                self.has_upgraded = true;
            }
            Action::ScaleGroup { group, nodes } => {
                let sizes = self.group_sizes[*group].iter_mut().zip(nodes);
                sizes.for_each(|(size, count)| *size = count.unwrap_or(0).max(*size));
            }
            _ => {}
        }
    }

    /// Whether a node group or `elastic` has a claim on the name.
    pub fn is_reserved(&self, node: &str) -> bool {
        let mut elastic_zones = self.scenario.elastic.iter().flat_map(|elastic| &elastic.made_zones);
        self.group_names.find(node).is_some()
            || elastic_zones.any(|zone| node.strip_prefix(VIRTUAL_NODE_PREFIX) == Some(zone))
    }

    pub fn workload(&self, value: Value) -> Result<WorkloadRef, Error> {
        let id = value.parse(overrides::workload)?.or_in(&self.scenario.namespace);
        if self.workloads.contains(&id) {
            return Ok(id);
        }
        let elsewhere = self.workloads.iter().filter(|other| other.name == id.name).map(WorkloadRef::to_string).min();
        Err(match elsewhere {
            Some(other) => value.error(format!("there is no workload `{id}`; did you mean `{other}`?")),
            None => value.unknown("workload", &id.to_string(), sorted(self.workloads.iter())),
        })
    }

    /// By name. Any part of `value` may be `*`.
    pub fn workloads(&self, value: Value) -> Result<Vec<WorkloadRef>, Error> {
        let pattern = value.parse(overrides::pattern)?.or_in(&self.scenario.namespace);
        if !pattern.has_wildcard() {
            return Ok(vec![self.workload(value)?]);
        }
        let matches = self.workloads.iter().filter(|id| pattern.matches(&id.namespace, id.kind.as_str(), &id.name));
        let mut found: Vec<WorkloadRef> = matches.cloned().collect();
        found.sort_by_cached_key(WorkloadRef::to_string);
        if found.is_empty() { Err(value.error(format!("no workload matches `{pattern}`"))) } else { Ok(found) }
    }

    /// Those of `workloads` that have an HPA.
    pub fn with_hpas(&self, value: Value) -> Result<Vec<WorkloadRef>, Error> {
        let mut found = self.workloads(value)?;
        found.retain(|workload| self.hpa_targets.contains(workload));
        if found.is_empty() { Err(value.error("has no HorizontalPodAutoscaler by then")) } else { Ok(found) }
    }

    /// For an applied workload that is new: one of its kind and name in another namespace.
    pub fn namesake(&self, id: &WorkloadRef) -> Option<&WorkloadRef> {
        self.namesakes.get(&(id.kind, id.name.clone())).filter(|_| !self.workloads.contains(id))
    }

    pub fn pod(&self, value: Value) -> Result<(Name, Name), Error> {
        let pod = namespaced(value, &self.scenario.namespace)?;
        let (namespace, name) = &pod;
        let is_made_by = |owner: &Name| name.strip_prefix(&**owner).is_some_and(|rest| rest.starts_with('-'));
        let is_of_stream = |stream: &ArrivalStream| {
            is_made_by(&stream.name) || stream.traced().iter().any(|row| row.name.as_ref() == Some(name))
        };
        if self.pods.contains(&pod)
            || self.workloads.iter().any(|id| id.namespace == *namespace && is_made_by(&id.name))
            || self.scenario.arrivals.iter().any(|s| s.template.rules.namespace == *namespace && is_of_stream(s))
        {
            return Ok(pod);
        }
        let bare = self.pods.iter().map(|(namespace, name)| format!("{namespace}/{name}"));
        let made = self.workloads.iter().map(|id| format!("{}/{}-...", id.namespace, id.name));
        Err(value.unknown("pod", &format!("{namespace}/{name}"), sorted(bare.chain(made))))
    }

    /// `chosen` is an event's `node`, `zone` or `selector`.
    pub fn nodes(&self, chosen: Value) -> Result<NodePick, Error> {
        let name = chosen.raw();
        let in_group = |(group, zone, index): (usize, usize, u32)| index < self.group_sizes[group][zone];
        let is_launched =
            |(pool, number): (&str, &str)| self.node_pools.contains(pool) && number.parse::<u32>().is_ok();
        match chosen.key() {
            "selector" => Ok(NodePick::Selector(Selector::from_labels(&labels(chosen)?))),
            "zone" if self.zones.contains(name) => Ok(NodePick::Zone(name.into())),
            "zone" => Err(chosen.unknown("zone", name, sorted(self.zones.iter()))),
            _ if self.nodes.contains(name)
                || self.has_upgraded && name.contains(SUCCESSOR_ENDING)
                || self.group_names.find(name).is_some_and(in_group)
                || name.rsplit_once('-').is_some_and(is_launched) =>
            {
                Ok(NodePick::Name(name.into()))
            }
            _ => {
                let last_of_groups = self.scenario.node_groups.iter().flat_map(|group| {
                    let zones = group.zones.iter().enumerate().filter(|_| group.adoption().is_none());
                    zones.filter_map(|(zone, (_, count))| Some(group.node_name(zone, count.checked_sub(1)?)))
                });
                Err(chosen.unknown("node", name, sorted(self.nodes.iter().cloned().chain(last_of_groups))))
            }
        }
    }
}

fn sorted(names: impl Iterator<Item = impl ToString>) -> Vec<String> {
    let mut names: Vec<String> = names.map(|name| name.to_string()).collect();
    names.sort_unstable();
    names
}
