//! What sets a DaemonSet's pods apart: their tolerations, and the nodes that they belong on.
//!
//! Follows Kubernetes' `pkg/controller/daemon/util/daemonset_util.go`, and `NodeShouldRunDaemonPod`.

use super::{RevisionId, Store};
use crate::model::{Effect, NOT_READY_TAINT, Node, PodRules, Toleration, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT};
use crate::scheduler::unselected;

/// Adds the tolerations that the controller gives its pods.
pub fn adapt_for_daemon(rules: &mut PodRules) {
    let no_execute = [NOT_READY_TAINT, UNREACHABLE_TAINT].map(|key| (key.to_string(), Effect::NoExecute));
    let conditions = ["disk-pressure", "memory-pressure", "pid-pressure"]
        .into_iter()
        .chain(rules.host_network.then_some("network-unavailable"));
    let no_schedule =
        conditions.map(|name| format!("node.kubernetes.io/{name}")).chain([UNSCHEDULABLE_TAINT.to_string()]);
    for (key, effect) in no_execute.into_iter().chain(no_schedule.map(|key| (key, Effect::NoSchedule))) {
        let toleration = Toleration::of_key(key, Some(effect));
        rules.tolerations.retain(|own| Toleration { duration: None, ..own.clone() } != toleration);
        rules.tolerations.push(toleration);
    }
    // Each pod is tied to its node, which is then the only domain that such a constraint sees.
    rules.spread.retain(|constraint| !constraint.honor_affinity);
}

/// Whether a pod should be made for the node, and whether one that is there may stay.
pub fn daemon_belongs(rules: &PodRules, node: &Node) -> (bool, bool) {
    let is_selected =
        rules.node_name.as_ref().is_none_or(|name| *name == node.name) && unselected(rules).value(node) == 0;
    let bears =
        |effect| node.taints.iter().all(|taint| taint.effect != effect || taint.is_tolerated_by(&rules.tolerations));
    let may_stay = is_selected && bears(Effect::NoExecute);
    (may_stay && bears(Effect::NoSchedule), may_stay)
}

impl Store {
    /// The current one of each DaemonSet.
    pub fn daemon_revisions(&self) -> Vec<RevisionId> {
        let sets = self.workloads.daemon_sets.iter();
        sets.filter_map(|&id| self.find_current_revision(id, self.workloads[id].spec.as_ref()?)).collect()
    }

    /// The revisions whose pods a new node like this would get.
    pub fn daemons_for(&self, node: &Node) -> Vec<RevisionId> {
        let mut all = self.daemon_revisions();
        all.retain(|&revision| daemon_belongs(&self.revisions[revision].rules, node).0);
        all
    }
}
