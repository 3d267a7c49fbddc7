//! The changes that `explain` can offer, and what each does to a pod or to the cluster.

use std::cmp::Ordering;

use super::fleet::Fleet;
use crate::model::{
    AffinityTerm, CPU, MEMORY, Name, NodeTerm, Operator, PodAffinity, PodRules, Requests, Requirement,
    SpreadConstraint, Taint, Toleration, UNSCHEDULABLE_TAINT,
};
use crate::scheduler::cluster::classes::term_matcher;
use crate::scheduler::ids::{NodeId, PodId};
use crate::scheduler::{Aversion, Probe};
use crate::sim::store::WhatIf;

/// Of a term that is made a preference: the highest, which is the nearest to what it was.
pub const PREFERRED_WEIGHT: i64 = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    UseScheduler(Name),
    RemoveGates(Vec<Name>),
    /// To the hard constraint with this topology key.
    Spread(Name, SpreadChange),
    Uncordon(Name),
    /// `limit` is the most that a LimitRange then allows, if the pod's is above that.
    LowerRequest {
        resource: Name,
        from: i64,
        to: i64,
        limit: Option<i64>,
    },
    /// `in_others`: the pods on nodes that have the term change too, since theirs keeps this one away.
    PreferApart {
        term: Aversion,
        in_pod: bool,
        in_others: bool,
    },
    PreferTogether(AffinityTerm),
    /// `term` is the place among `nodeSelectorTerms`. With no `value` to allow too, the requirement is dropped.
    /// `is_last`: nothing else is left in the term.
    LoosenAffinity {
        term: usize,
        requirement: Requirement,
        value: Option<Name>,
        is_last: bool,
    },
    DropSelector(Name, Name),
    Tolerate(Taint),
    DropPort(u16, Name),
    /// `is_moved`: `like` is in another zone. `is_first`: no node is in this one.
    AddNode {
        like: Name,
        zone: Option<Name>,
        is_moved: bool,
        is_first: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SpreadChange {
    HonorTaints,
    HonorAffinity,
    NoMinDomains,
    MaxSkew(u32),
    ScheduleAnyway,
}

impl Change {
    /// As `--output json` has it.
    pub fn kind(&self) -> &'static str {
        match self {
            Change::UseScheduler(_) => "use-scheduler",
            Change::RemoveGates(_) => "remove-scheduling-gates",
            Change::Spread(_, SpreadChange::HonorTaints) => "honor-taints",
            Change::Spread(_, SpreadChange::HonorAffinity) => "honor-node-affinity",
            Change::Spread(_, SpreadChange::NoMinDomains) => "remove-min-domains",
            Change::Spread(_, SpreadChange::MaxSkew(_)) => "raise-max-skew",
            Change::Spread(_, SpreadChange::ScheduleAnyway) => "schedule-anyway",
            Change::Uncordon(_) => "uncordon",
            Change::LowerRequest { .. } => "lower-request",
            Change::PreferApart { .. } => "prefer-anti-affinity",
            Change::PreferTogether(_) => "prefer-pod-affinity",
            Change::LoosenAffinity { value: Some(_), .. } => "widen-node-affinity",
            Change::LoosenAffinity { value: None, .. } => "drop-node-affinity",
            Change::DropSelector(..) => "drop-node-selector",
            Change::Tolerate(_) => "tolerate",
            Change::DropPort(..) => "drop-host-port",
            Change::AddNode { .. } => "add-node",
        }
    }

    /// Two changes with one topic are the same advice, and only the better is given.
    pub fn topic(&self) -> (&'static str, &str) {
        let subject = match self {
            Change::Spread(key, _) | Change::DropSelector(key, _) | Change::LowerRequest { resource: key, .. } => key,
            Change::LoosenAffinity { requirement, .. } => &requirement.key,
            Change::Tolerate(taint) => &taint.key,
            _ => "",
        };
        (self.kind(), subject)
    }

    /// It lets the pod onto another operating system or processor, where its images may not run.
    pub fn changes_platform(&self) -> bool {
        matches!(self, Change::DropSelector(..) | Change::LoosenAffinity { .. })
            && ["kubernetes.io/os", "kubernetes.io/arch"].iter().any(|key| self.topic().1.ends_with(key))
    }

    /// It sends the pod to other nodes than it asks for, or takes more than half of a request away.
    pub fn is_drastic(&self) -> bool {
        match self {
            Change::LowerRequest { from, to, .. } => *to < from - to,
            change => matches!(change, Change::DropSelector(..) | Change::LoosenAffinity { .. }),
        }
    }

    /// How much of what its owner asked for it gives up, or what it costs. This orders fixes of one size.
    pub fn gravity(&self) -> u32 {
        match self {
            _ if self.changes_platform() => 14,
            Change::UseScheduler(_) | Change::RemoveGates(_) => 0,
            Change::Spread(_, SpreadChange::HonorTaints | SpreadChange::HonorAffinity) => 1,
            Change::Uncordon(_) => 2,
            Change::Spread(_, SpreadChange::NoMinDomains) => 3,
            Change::Spread(_, SpreadChange::MaxSkew(_)) => 4,
            Change::LowerRequest { .. } if !self.is_drastic() => 5,
            Change::PreferApart { in_pod: true, .. } | Change::PreferTogether(_) | Change::Spread(..) => 6,
            Change::Tolerate(_) => 7,
            Change::LoosenAffinity { .. } | Change::DropSelector(..) => 8,
            Change::DropPort(..) => 9,
            Change::PreferApart { .. } => 10,
            Change::AddNode { .. } => 11,
            Change::LowerRequest { .. } => 12,
        }
    }

    pub(super) fn edit(&self, pod: &mut PodRules) {
        match self {
            Change::UseScheduler(name) => pod.scheduler_name = name.clone(),
            Change::RemoveGates(_) => pod.scheduling_gates.clear(),
            Change::Spread(key, change) => {
                pod.spread.iter_mut().filter(|it| it.hard && it.topology_key == *key).for_each(|it| change.edit(it));
            }
            Change::PreferApart { term, .. } => {
                let terms: Vec<AffinityTerm> = terms_like(term, pod).cloned().collect();
                terms.iter().for_each(|term| prefer(term, &mut pod.anti_affinity));
            }
            Change::PreferTogether(term) => prefer(term, &mut pod.affinity),
            Change::LoosenAffinity { term, requirement, value, .. } => loosen(pod, *term, requirement, value.as_ref()),
            Change::DropSelector(key, _) => pod.node_selector.remove(key),
            Change::Tolerate(Taint { key, value, effect }) => pod.tolerations.push(Toleration {
                key: Some(key.clone()),
                value: Some(value.clone()),
                comparison: Ordering::Equal,
                effect: Some(*effect),
                duration: None,
            }),
            Change::DropPort(port, protocol) => {
                pod.host_ports.retain(|it| (it.port, &it.protocol) != (*port, protocol))
            }
            Change::LowerRequest { .. } | Change::Uncordon(_) | Change::AddNode { .. } => {}
        }
    }

    fn edit_requests(&self, requests: &mut Requests) {
        let Change::LowerRequest { resource, from, to, .. } = self else { return };
        for size in [&mut requests.amounts.size, &mut requests.scored_incoming, &mut requests.scored_resident] {
            match &**resource {
                CPU => size.millicores = (size.millicores - (from - to)).max(0),
                MEMORY => size.bytes = (size.bytes - (from - to)).max(0),
                _ => {}
            }
        }
        requests.amounts.others.iter_mut().filter(|(name, _)| name == resource).for_each(|(_, amount)| *amount = *to);
    }
}

impl SpreadChange {
    fn edit(self, constraint: &mut SpreadConstraint) {
        match self {
            SpreadChange::HonorTaints => constraint.honor_taints = true,
            SpreadChange::HonorAffinity => constraint.honor_affinity = true,
            SpreadChange::NoMinDomains => constraint.min_domains = 1,
            SpreadChange::MaxSkew(skew) => constraint.max_skew = skew,
            SpreadChange::ScheduleAnyway => (constraint.hard, constraint.min_domains) = (false, 1),
        }
    }
}

pub fn terms_like<'a>(aversion: &'a Aversion, pod: &'a PodRules) -> impl Iterator<Item = &'a AffinityTerm> {
    let terms = pod.anti_affinity.required.iter();
    terms.filter(|term| term.topology_key == aversion.key && term_matcher(term, pod) == aversion.matcher)
}

fn prefer(term: &AffinityTerm, rules: &mut PodAffinity) {
    if rules.required.contains(term) {
        rules.required.retain(|other| other != term);
        rules.preferred.push((PREFERRED_WEIGHT, term.clone()));
    }
}

fn loosen(pod: &mut PodRules, index: usize, requirement: &Requirement, value: Option<&Name>) {
    let Some(term) = pod.node_affinity.required.as_mut().and_then(|terms| terms.get_mut(index)) else { return };
    let loosened = |own: Requirement| match (&own.operator, value) {
        _ if own != *requirement => Some(own),
        (Operator::In(values), Some(value)) => {
            Some(Requirement { operator: Operator::In([&values[..], std::slice::from_ref(value)].concat()), ..own })
        }
        _ => None,
    };
    *term = NodeTerm::of(term.requirements().into_iter().filter_map(loosened));
    // An empty term matches no node, whereas one that asks for nothing any more lets every node in.
    if *term == NodeTerm::default() {
        pod.node_affinity.required = None;
    }
}

/// The pod with the changes made.
pub fn changed_pod(pod: Probe, changes: &[Change], what_if: &mut WhatIf<'_>) -> Probe {
    let mut requests = what_if.cluster().shape(pod.shape).requests.clone();
    changes.iter().for_each(|change| change.edit_requests(&mut requests));
    let class = what_if.changed_class(pod.class, |rules| changes.iter().for_each(|change| change.edit(rules)));
    Probe { class, shape: what_if.shape_of(&requests), ..pod }
}

/// What the changes did beyond the pod.
#[derive(Default)]
pub struct Effects {
    pub new_node: Option<NodeId>,
    /// The pods on nodes in which each term was changed.
    pub carriers: Vec<(Aversion, Vec<PodId>)>,
}

pub fn change_cluster(changes: &[Change], fleet: &Fleet, what_if: &mut WhatIf<'_>) -> Effects {
    let mut effects = Effects::default();
    for change in changes {
        match change {
            Change::Uncordon(name) => what_if.find_node(name).into_iter().for_each(|id| {
                what_if.change_node(id, |node| {
                    node.unschedulable = false;
                    node.taints.retain(|taint| &*taint.key != UNSCHEDULABLE_TAINT);
                });
            }),
            Change::AddNode { like, zone, .. } => {
                effects.new_node = what_if.find_node(like).map(|like| fleet.add_copy(like, zone.as_ref(), what_if));
            }
            Change::PreferApart { term, in_others: true, .. } => {
                let mut pods = Vec::new();
                for class in what_if.cluster().classes.ids() {
                    let residents = &what_if.cluster().classes[class].residents;
                    if !residents.is_empty() && terms_like(term, what_if.rules(class)).next().is_some() {
                        let residents = residents.clone();
                        let new = what_if.changed_class(class, |rules| change.edit(rules));
                        let on_nodes = residents.iter().map(|&id| what_if.cluster().residents[id]);
                        pods.extend(on_nodes.filter(|it| Some(it.node) != effects.new_node).map(|it| it.pod));
                        residents.into_iter().for_each(|resident| what_if.reclass(resident, new));
                    }
                }
                effects.carriers.push((term.clone(), pods));
            }
            _ => {}
        }
    }
    effects
}
