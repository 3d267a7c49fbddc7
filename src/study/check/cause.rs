//! Puts why a workload has a finding into a plain sentence.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::drill::Drill;
use super::finding::Severity;
use crate::model::{Controller, Node, SpreadConstraint, ZONE_LABEL};
use crate::scheduler::Refusal;
use crate::sim::{Shortfall, WorkloadView};

pub struct Evidence<'a> {
    pub drill: &'a Drill,
    pub severity: Severity,
    pub before: &'a WorkloadView,
    pub after: &'a WorkloadView,
    /// Why one of its pods cannot be evicted.
    pub refusal: Option<&'a str>,
    /// Why it lacks pods at the end.
    pub shortfall: Option<&'a Shortfall>,
    /// Copies of these would take the pods that wait.
    pub more_nodes: Option<&'a [Arc<Node>]>,
    /// Its running pods in each zone that is up.
    pub layout: &'a [u32],
}

/// Without `names_places`, it holds for any zone or node.
pub fn cause(evidence: &Evidence<'_>, names_places: bool) -> String {
    let lasting = evidence.shortfall.map(|shortfall| evidence.lasting(shortfall, names_places));
    let first = match evidence.severity {
        Severity::Down => evidence.loss(names_places),
        Severity::Blocked => evidence.refusal.map(String::from),
        Severity::Degraded => None,
        Severity::Skewed => Some(evidence.skew(names_places)),
    };
    match (first, lasting) {
        (Some(first), Some(lasting)) => format!("{first}, and {lasting}"),
        (first, lasting) => first.or(lasting).unwrap_or_else(|| evidence.otherwise().into()),
    }
}

impl Evidence<'_> {
    fn controller(&self) -> Option<&Controller> {
        self.after.spec.as_ref().map(|spec| &spec.controller)
    }

    fn constraints(&self) -> impl Iterator<Item = &SpreadConstraint> {
        self.after.spec.iter().flat_map(|spec| &spec.template.rules.spread)
    }

    fn is_rolling(&self) -> bool {
        matches!(self.drill, Drill::Rollout(_) | Drill::Change)
    }

    fn counts_old_pods(&self, constraint: &SpreadConstraint) -> bool {
        let is_deployment = matches!(self.controller(), Some(Controller::Deployment { .. }));
        self.is_rolling() && is_deployment && constraint.match_label_keys.is_empty()
    }

    /// How it came to have no pod.
    fn loss(&self, names_places: bool) -> Option<String> {
        let nodes = &self.before.nodes;
        let pods = match nodes.len() {
            0 => return None,
            1 => "its only pod is".to_string(),
            2 if names_places => "both of its pods are".to_string(),
            count if names_places => format!("all {count} of its pods are"),
            _ => "all its pods are".to_string(),
        };
        let place =
            |noun: &str, name: &str| if names_places { format!("{noun} {name}") } else { format!("one {noun}") };
        Some(match self.drill {
            Drill::Rest => return None,
            _ if nodes.len() == 1 && !names_places && !self.is_rolling() => "it has only one pod".into(),
            Drill::Zone(zone) if nodes.iter().all(|node| node.zone() == Some(zone)) => {
                format!("{pods} in {}", place("zone", zone))
            }
            Drill::Node(name) | Drill::Drain(name) if nodes.iter().all(|node| node.name == *name) => {
                format!("{pods} on {}", place("node", name))
            }
            Drill::Upgrade(_) if nodes.len() == 1 => "its only pod is evicted before another has started".into(),
            Drill::Upgrade(_) if self.before.budgets.is_empty() => {
                "no disruption budget keeps its pods from all being evicted before a new one has started".into()
            }
            Drill::Upgrade(_) => "its disruption budget does not keep a pod serving through the upgrade".into(),
            Drill::Rollout(id) if self.after.spec.as_ref().is_some_and(|spec| spec.id == *id) => {
                self.rollout_loss().into()
            }
            Drill::Change if self.before.spec != self.after.spec => self.rollout_loss().into(),
            _ => "its pods are preempted by others of a higher priority".into(),
        })
    }

    fn rollout_loss(&self) -> &'static str {
        match self.controller() {
            Some(Controller::Deployment { rolling: None, .. }) => {
                "its strategy, Recreate, stops every pod before it starts a new one"
            }
            Some(Controller::Deployment { .. }) => "its maxUnavailable lets every pod go before a new one is ready",
            _ if self.before.nodes.len() == 1 => "a StatefulSet stops its only pod before it starts the new one",
            _ => "its pods are all replaced at once",
        }
    }

    fn lasting(&self, shortfall: &Shortfall, names_places: bool) -> String {
        match shortfall {
            Shortfall::Refused(reason) => format!("its new pods are refused: {reason}"),
            Shortfall::NeverReady(Some(reason)) => format!("its pods are in {reason}"),
            Shortfall::NeverReady(None) => "a pod of it is Running but not ready".into(),
            Shortfall::Stranded { volume_is_lost: true, .. } => {
                "its volume cannot be reached from any node that is left".into()
            }
            Shortfall::Stranded { is_evicted: false, .. } => {
                "it tolerates a dead node for ever, so its pod there is never replaced".into()
            }
            Shortfall::Stranded { .. } => {
                "its pod is not replaced until someone deletes the dead node or taints it out-of-service".into()
            }
            Shortfall::Other(reason) => format!("a pod of it does not start: {reason}"),
            Shortfall::Unplaced { refusals, message } => {
                let obstacle = self.obstacle(refusals);
                let obstacle =
                    obstacle.unwrap_or_else(|| format!("a pod cannot be placed: {}", message.trim_end_matches('.')));
                obstacle + &self.more_nodes.map(|nodes| would_do(nodes, names_places)).unwrap_or_default()
            }
        }
    }

    /// The last refusal is that of the nodes which came nearest to taking the pod.
    fn obstacle(&self, refusals: &[Refusal]) -> Option<String> {
        let lacking = refusals.iter().filter_map(|refusal| match refusal {
            Refusal::Insufficient(resource) => Some(&**resource),
            Refusal::TooManyPods => Some("pod slots"),
            _ => None,
        });
        let lacking = lacking.collect::<Vec<_>>().join(" or ");
        let pod = if self.is_rolling() && self.severity == Severity::Blocked {
            "a new pod beside the old ones"
        } else {
            "a pod"
        };
        let hard = || self.constraints().filter(|own| own.hard);
        let loses_nodes = matches!(self.drill, Drill::Zone(_) | Drill::Node(_) | Drill::Drain(_) | Drill::Upgrade(_));
        Some(match refusals.last()? {
            Refusal::Insufficient(_) | Refusal::TooManyPods => {
                format!("no node that it may use has enough {lacking} for {pod}")
            }
            _ if !lacking.is_empty() && self.more_nodes.is_some() => {
                format!("the nodes that its rules allow have too little {lacking} for {pod}")
            }
            last if last.is_of_volume_reach() => {
                "its volume cannot be reached from any node that can take a pod".into()
            }
            Refusal::Spread if loses_nodes && hard().any(|own| !own.honor_taints) => {
                "its spread constraint still counts the nodes that are out of use, so the others may take no more pods"
                    .into()
            }
            Refusal::Spread if hard().any(|own| own.min_domains > 1) => {
                "fewer domains are left than its spread constraint's minDomains, so they may take no more pods".into()
            }
            Refusal::Spread if hard().any(|own| self.counts_old_pods(own)) => {
                "its spread constraint counts its old pods too, and allows a new one only where none can go".into()
            }
            Refusal::Spread => "its spread constraint allows a pod only where none can go".into(),
            Refusal::PodAntiAffinity | Refusal::ExistingAntiAffinity => {
                format!("anti-affinity leaves no node for {pod}")
            }
            Refusal::PodAffinity => "no node that can take a pod has the pods that its affinity asks for".into(),
            Refusal::Ports => format!("no node has its host port free for {pod}"),
            Refusal::Unschedulable | Refusal::Taint | Refusal::NodeAffinity => {
                "no node in service matches its selector, node affinity and tolerations".into()
            }
            _ => return None,
        })
    }

    fn skew(&self, names_places: bool) -> String {
        let mut zonal = self.constraints().filter(|own| &*own.topology_key == ZONE_LABEL);
        let why = match zonal.next() {
            Some(own) if self.counts_old_pods(own) => "its spread constraint counts old pods while new ones are placed",
            Some(own) if !own.hard => "its spread constraint is only a preference",
            _ => "nothing moves a pod once it runs",
        };
        let layout: Vec<String> = self.layout.iter().map(u32::to_string).collect();
        if names_places { format!("it ends with {} pods by zone: {why}", layout.join("/")) } else { why.into() }
    }

    fn otherwise(&self) -> &'static str {
        match self.severity {
            Severity::Blocked => "its rollout waits for old pods that cannot go",
            _ => "its controller makes no more pods",
        }
    }
}

fn would_do(nodes: &[Arc<Node>], names_places: bool) -> String {
    let count = if nodes.len() == 1 { "1 more node".into() } else { format!("{} more nodes", nodes.len()) };
    let models: BTreeSet<&str> = nodes.iter().map(|node| &*node.name).collect();
    let like = match Vec::from_iter(models).as_slice() {
        _ if !names_places && nodes.len() > 1 => String::new(),
        [model] => format!(" like {model}"),
        [one, other] => format!(" like {one} and {other}"),
        _ => String::new(),
    };
    format!("; {count}{like} would do")
}
