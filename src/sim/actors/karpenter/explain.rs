//! Whether it would launch a node for a pod, and why not.

use super::Karpenter;
use super::claim::{Claim, Misfit};
use super::solver::Question;
use super::survey::Survey;
use crate::model::CapacityType;
use crate::scheduler::Probe;
use crate::scheduler::ids::NodeId;
use crate::sim::store::{Api, Store};

fn describe(misfit: &Misfit) -> String {
    match misfit {
        Misfit::Limits => "its limits leave room for no instance type".into(),
        Misfit::Taint(taint) => format!("the pod does not tolerate its taint {taint}"),
        Misfit::Ports => "a DaemonSet holds the pod's host port".into(),
        Misfit::Label(key) => format!("its nodes cannot have the label {key} as the pod or its volumes need it"),
        Misfit::Topology(key) => {
            format!("it can launch with no value of {key} that spread and affinity rules leave open")
        }
        Misfit::NoType => "no instance type meets its requirements and the pod's".into(),
        Misfit::TooLarge => "no instance type that it may launch holds the pod beside the DaemonSets".into(),
        Misfit::Unavailable => "the cloud has none of the machines that would do".into(),
        Misfit::MinValues(key) => format!("too few values of {key} would be left for its minValues"),
    }
}

fn explain_host(node: NodeId, survey: &Survey, store: &Store) -> String {
    let name = &store.node_spec(node).name;
    match survey.launching.contains(&node) {
        true => format!("Karpenter has a node on its way that would take it: {name}."),
        false => format!("Karpenter launches no node for it, since by its own rules it fits {name}."),
    }
}

impl Karpenter {
    pub(super) fn explain(mut self, pod: Probe, api: &mut Api<'_>) -> Option<String> {
        self.prepare(api);
        self.fleet.follow(&self.catalog, api);
        api.what_if(|what_if| {
            let question = Question { pods: vec![pod], asks_every_pool: true, ..Question::default() };
            let mut survey = self.survey(what_if);
            let answer = self.solve(&question, &mut survey, what_if).ok()?;
            match (answer.hosts.first(), answer.claims.first()) {
                (Some(&node), _) => Some(explain_host(node, &survey, what_if)),
                (None, Some(claim)) => self.explain_claim(claim, what_if),
                (None, None) => self.explain_misfits(&answer.misfits),
            }
        })
    }

    fn explain_claim(&mut self, claim: &Claim, store: &Store) -> Option<String> {
        let pool = &claim.pool.spec.name;
        let Some(node) = self.market.pick(claim, "".into(), &self.catalog, &mut self.luck, store) else {
            let reason = describe(&Misfit::Unavailable);
            return Some(format!("Karpenter would ask for a node of the NodePool {pool}, but {reason}."));
        };
        let machine = format!("{} ({})", node.instance_type()?, CapacityType::of(&node.labels).as_str());
        Some(format!("Karpenter can launch a node for it from the NodePool {pool}: for this pod alone, {machine}."))
    }

    /// `None` while there is no pool.
    fn explain_misfits(&self, misfits: &[Misfit]) -> Option<String> {
        self.catalog.pools.first()?;
        let pools = self.catalog.pools.iter().zip(misfits);
        let reasons = match misfits {
            [] => " No new node could meet its node affinity and have its volumes.".to_string(),
            _ => pools.map(|(pool, misfit)| format!(" NodePool {}: {}.", pool.spec.name, describe(misfit))).collect(),
        };
        Some(format!("Karpenter launches no node for it.{reasons}"))
    }
}
