//! DaemonSet: a pod on each ordinary node that its selector and tolerations allow. Only nodes that changed are looked at.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::model::{
    Effect, Error, NOT_READY_TAINT, Node, PodRules, RollingUpdate, Toleration, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT,
    Workload,
};
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::scheduler::unselected;
use crate::sim::lifecycle::ROLLOUT;
use crate::sim::pod::{Particulars, Pod, RevisionId, State, WorkloadId};
use crate::sim::world::World;

#[derive(Debug, Clone, Default)]
struct Slot {
    /// Terminating ones too.
    pods: SmallVec<[PodId; 2]>,
    is_wanted: bool,
    /// What it adds to the set's two counts.
    is_unavailable: bool,
    is_surging: bool,
}

#[derive(Debug, Default)]
pub struct DaemonState {
    slots: Vec<Slot>,
    pub wanted: u32,
    /// Wanted nodes with no available pod, and nodes with an old pod and a new one.
    unavailable: u32,
    surging: u32,
    changed: BTreeSet<NodeId>,
    /// Nodes whose only pod is old and available.
    pub outdated: BTreeSet<NodeId>,
    /// Cleared when the spec changes.
    pub is_surveyed: bool,
}

impl DaemonState {
    pub fn observe(&mut self, id: PodId, pod: &Pod) {
        let Some(node) = pod.pinned() else { return };
        let pods = &mut grown(&mut self.slots, node.index()).pods;
        pods.retain(|other| *other != id);
        pods.extend((pod.state != State::Gone).then_some(id));
        self.changed.insert(node);
    }

    fn set_standing(&mut self, node: NodeId, is_wanted: bool, is_unavailable: bool, is_surging: bool) {
        let slot = grown(&mut self.slots, node.index());
        for (count, flag, now) in [
            (&mut self.wanted, &mut slot.is_wanted, is_wanted),
            (&mut self.unavailable, &mut slot.is_unavailable, is_unavailable),
            (&mut self.surging, &mut slot.is_surging, is_surging),
        ] {
            *count = *count + u32::from(now) - u32::from(std::mem::replace(flag, now));
        }
    }

    pub fn want_none(&mut self) {
        (0..self.slots.len()).for_each(|node| self.set_standing(NodeId::new(node), false, false, false));
        self.outdated.clear();
    }
}

/// Adds the tolerations that the controller gives its pods.
pub fn adapt_rules(rules: &mut PodRules) {
    let no_execute = [NOT_READY_TAINT, UNREACHABLE_TAINT].map(|key| (key.to_string(), Effect::NoExecute));
    let conditions = ["disk-pressure", "memory-pressure", "pid-pressure"]
        .into_iter()
        .chain(rules.host_network.then_some("network-unavailable"));
    let no_schedule =
        conditions.map(|name| format!("node.kubernetes.io/{name}")).chain([UNSCHEDULABLE_TAINT.to_string()]);
    for (key, effect) in no_execute.into_iter().chain(no_schedule.map(|key| (key, Effect::NoSchedule))) {
        let toleration = Toleration { key: Some(key.into()), value: None, effect: Some(effect), duration: None };
        rules.tolerations.retain(|own| Toleration { duration: None, ..own.clone() } != toleration);
        rules.tolerations.push(toleration);
    }
    // Each pod is tied to its node, which is then the only domain that such a constraint sees.
    rules.spread.retain(|constraint| !constraint.honor_affinity);
}

/// Whether a pod should be made for the node, and whether one that is there may stay.
fn belongs(rules: &PodRules, node: &Node) -> (bool, bool) {
    let is_selected =
        rules.node_name.as_ref().is_none_or(|name| *name == node.name) && unselected(rules).value(node, false) == 0;
    let bears =
        |effect| node.taints.iter().all(|taint| taint.effect != effect || taint.is_tolerated_by(&rules.tolerations));
    let may_stay = is_selected && bears(Effect::NoExecute);
    (may_stay && bears(Effect::NoSchedule), may_stay)
}

impl World<'_> {
    pub fn tell_daemon_sets(&mut self, node: NodeId) {
        for index in 0..self.controllers.daemon_sets.len() {
            let id = self.controllers.daemon_sets[index];
            self.workloads[id].daemon.changed.insert(node);
            self.resync(id);
        }
    }

    /// For a node that is being removed: the pods that still wait for it go too.
    pub fn forget_node_in_daemon_sets(&mut self, node: NodeId) {
        for id in self.controllers.daemon_sets.clone() {
            let pods = grown(&mut self.workloads[id].daemon.slots, node.index()).pods.clone();
            pods.into_iter().for_each(|pod| self.delete_pod(pod, "node removal"));
        }
        self.tell_daemon_sets(node);
    }

    /// The revisions whose pods a new node like this would get.
    pub fn daemons_for(&mut self, node: &Node) -> Vec<RevisionId> {
        let specs: Vec<_> = self
            .controllers
            .daemon_sets
            .iter()
            .filter_map(|&id| Some((id, self.workloads[id].spec.clone()?)))
            .collect();
        let mut revisions: Vec<RevisionId> = specs.iter().map(|(id, spec)| self.current_revision(*id, spec)).collect();
        revisions.retain(|&revision| belongs(&self.revisions[revision].rules, node).0);
        revisions
    }

    pub(super) fn sync_daemon_set(
        &mut self,
        id: WorkloadId,
        spec: &Workload,
        rolling: Option<RollingUpdate>,
    ) -> Result<(), Error> {
        let current = self.current_revision(id, spec);
        let state = &mut self.workloads[id].daemon;
        if !std::mem::replace(&mut state.is_surveyed, true) {
            state.changed.extend(self.scheduler.cluster.nodes.states.ids());
        }
        let surges = rolling.is_some_and(|rolling| rolling.max_surge.rounded_up(1) > 0);
        let wanted_before = state.wanted;
        loop {
            while let Some(node) = self.workloads[id].daemon.changed.pop_first() {
                self.count_work()?;
                self.tend_node(id, current, node, rolling.map(|_| surges))?;
            }
            let state = &mut self.workloads[id].daemon;
            let has_budget = rolling.is_some_and(|rolling| match surges {
                true => state.surging < rolling.max_surge.rounded_up(state.wanted),
                false => state.unavailable < rolling.max_unavailable.rounded_up(state.wanted).max(1),
            });
            let Some(node) = has_budget.then(|| state.outdated.pop_first()).flatten() else { break };
            if surges {
                self.add_daemon(current, node)?;
            } else {
                state.slots[node.index()].pods.clone().into_iter().for_each(|pod| self.delete_pod(pod, ROLLOUT));
            }
        }
        if self.workloads[id].daemon.wanted != wanted_before {
            self.census.touch(id);
        }
        Ok(())
    }

    /// Does all for one node that needs no budget. `surges` is `None` for the OnDelete strategy.
    fn tend_node(
        &mut self,
        id: WorkloadId,
        current: RevisionId,
        node: NodeId,
        surges: Option<bool>,
    ) -> Result<(), Error> {
        let machine = &self.scheduler.cluster.nodes.states[node];
        let (is_wanted, may_stay) = if machine.exists && !machine.is_virtual {
            belongs(&self.revisions[current].rules, &machine.spec)
        } else {
            (false, false)
        };
        let state = &mut self.workloads[id].daemon;
        let pods = grown(&mut state.slots, node.index()).pods.clone();
        let active = |is_new: bool| {
            let is_it =
                |pod: &PodId| self.pods[*pod].is_active() && (self.pods[*pod].revision == Some(current)) == is_new;
            pods.iter().copied().find(is_it).map(|pod| (pod, self.pods[pod].available))
        };
        let (old, new) = (active(false), active(true));
        let is_served = [old, new].iter().flatten().any(|(_, available)| *available);
        state.set_standing(node, is_wanted, is_wanted && !is_served, old.is_some() && new.is_some());
        state.outdated.remove(&node);
        match (old, new, surges) {
            _ if !may_stay => pods.into_iter().for_each(|pod| self.delete_pod(pod, "node change")),
            _ if is_wanted && pods.is_empty() => self.add_daemon(current, node)?,
            (Some((old, _)), Some((_, true)), _) | (Some((old, false)), None, Some(false)) => {
                self.delete_pod(old, ROLLOUT)
            }
            (Some((_, false)), None, Some(true)) if is_wanted => self.add_daemon(current, node)?,
            (Some((_, true)), None, Some(surges)) if is_wanted || !surges => _ = state.outdated.insert(node),
            _ => {}
        }
        Ok(())
    }

    fn add_daemon(&mut self, revision: RevisionId, node: NodeId) -> Result<(), Error> {
        let particulars = Particulars { pinned: Some(node), stays_on_node: true, ..Particulars::default() };
        let pod = Pod { particulars: Some(Box::new(particulars)), ..self.next_pod(revision) };
        self.submit(pod).map(drop)
    }
}
