//! Why a node cannot take a pod, in kube-scheduler's words.

use std::fmt;

use crate::model::Name;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The pod's node affinity names other nodes, so no filter was run on this one.
    NotNamed,
    Unschedulable,
    Taint,
    EnforcedAffinity,
    NodeAffinity,
    Ports,
    TooManyPods,
    Insufficient(Name),
    VolumeAffinity,
    VolumeZone,
    SpreadLabel,
    Spread,
    PodAffinity,
    PodAntiAffinity,
    ExistingAntiAffinity,
    Policy,
    Gate,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Refusal::NotNamed => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Refusal::Unschedulable => "node(s) were unschedulable",
            Refusal::Taint => "node(s) had untolerated taint(s)",
            Refusal::EnforcedAffinity => "node(s) didn't match scheduler-enforced node affinity",
            Refusal::NodeAffinity => "node(s) didn't match Pod's node affinity/selector",
            Refusal::Ports => "node(s) didn't have free ports for the requested pod ports",
            Refusal::TooManyPods => "Too many pods",
            Refusal::Insufficient(resource) => return write!(f, "Insufficient {resource}"),
            Refusal::VolumeAffinity => "node(s) didn't match PersistentVolume's node affinity",
            Refusal::VolumeZone => "node(s) had no available volume zone",
            Refusal::SpreadLabel => "node(s) didn't match pod topology spread constraints (missing required label)",
            Refusal::Spread => "node(s) didn't match pod topology spread constraints",
            Refusal::PodAffinity => "node(s) didn't match pod affinity rules",
            Refusal::PodAntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Refusal::ExistingAntiAffinity => "node(s) didn't satisfy existing pods anti-affinity rules",
            Refusal::Policy => "node(s) were in no ResourcePolicy unit below its max",
            Refusal::Gate => "node(s) were behind the strict spread gate",
        })
    }
}

/// Why a pod is tried on no node at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Blocked {
    NoScheduler(Name),
    SchedulingGates(Vec<Name>),
    /// Its node affinity asks for a node with two names.
    ConflictingNames,
}

impl Blocked {
    pub fn message(&self, nodes: usize) -> String {
        match self {
            Blocked::NoScheduler(name) => {
                format!("no scheduler profile is named \"{name}\", so nothing places this pod")
            }
            Blocked::SchedulingGates(gates) => {
                format!("Scheduling is blocked due to non-empty scheduling gates: {}", gates.join(", "))
            }
            Blocked::ConflictingNames => format!("0/{nodes} nodes are available: pod affinity terms conflict."),
        }
    }
}

/// Equal refusals are added up.
pub fn no_fit_message(nodes: usize, refusals: impl Iterator<Item = (Refusal, usize)>) -> String {
    if nodes == 0 {
        return "no nodes available to schedule pods".to_string();
    }
    let mut totals: Vec<(Refusal, usize)> = Vec::new();
    for (refusal, count) in refusals {
        match totals.iter_mut().find(|(known, _)| *known == refusal) {
            Some((_, total)) => *total += count,
            None => totals.push((refusal, count)),
        }
    }
    let mut items: Vec<String> = totals.iter().map(|(refusal, count)| format!("{count} {refusal}")).collect();
    // As text, so that "10 ..." comes before "2 ...".
    items.sort();
    format!("0/{nodes} nodes are available: {}.", items.join(", "))
}
