//! Whether it would launch a node for a pod, and why not.

use super::Karpenter;
use super::claim::Misfit;
use super::solver::Question;
use crate::model::CapacityType;
use crate::scheduler::Probe;
use crate::sim::store::Api;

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

impl Karpenter {
    pub(super) fn explain(mut self, pod: Probe, api: &mut Api<'_>) -> Option<String> {
        self.prepare(api);
        self.fleet.follow(&self.catalog, api);
        api.what_if(|what_if| {
            let mut survey = self.survey(what_if);
            let answer = self.solve(&Question { pods: vec![pod], asks_every_pool: true, ..Question::default() }, &mut survey, what_if).ok()?;
            if let Some(&node) = answer.hosts.first() {
                let name = &what_if.node_spec(node).name;
                return Some(match survey.launching.contains(&node) {
                    true => format!("Karpenter has a node on its way that would take it: {name}."),
                    false => format!("Karpenter launches no node for it, since by its own rules it fits {name}."),
                });
            } else if let Some(claim) = answer.claims.first() {
                let pool = &claim.pool.spec.name;
                return Some(match self.market.pick(claim, "".into(), &self.catalog, &mut self.luck, what_if) {
                    Some(node) => {
                        let (of, bought_as) = (node.instance_type()?, CapacityType::of(&node.labels).as_str());
                        format!("Karpenter can launch a node for it from the NodePool {pool}: for this pod alone, {of} ({bought_as}).")
                    }
                    None => format!("Karpenter would ask for a node of the NodePool {pool}, but {}.", describe(&Misfit::Unavailable)),
                });
            }
            let pools = self.catalog.pools.iter().zip(&answer.misfits);
            let reasons: Vec<String> = pools.map(|(pool, misfit)| format!(" NodePool {}: {}.", pool.spec.name, describe(misfit))).collect();
            let reasons = if reasons.is_empty() { " No new node could meet its node affinity and have its volumes.".into() } else { reasons.concat() };
            self.catalog.pools.first().map(|_| format!("Karpenter launches no node for it.{reasons}"))
        })
    }
}
