//! DaemonSet: a pod on each ordinary node that its selector and tolerations allow. Only nodes that changed are looked at.
//!
//! Follows Kubernetes' `pkg/controller/daemon/daemon_controller.go` and `update.go`.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::model::{Error, RollingUpdate, Workload};
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::sim::records::Cause;
use crate::sim::store::{Api, NewPod, PodChange, PodEvent, RevisionId, WorkloadChange, WorkloadId, daemon_belongs};

#[derive(Debug, Clone, Default)]
struct Slot {
    /// Terminating ones too.
    pods: SmallVec<[PodId; 2]>,
    is_wanted: bool,
    /// What it adds to the set's two counts.
    is_unavailable: bool,
    is_surging: bool,
}

#[derive(Debug, Clone, Default)]
pub struct DaemonSetState {
    /// By node.
    slots: Vec<Slot>,
    wanted: u32,
    /// Wanted nodes with no available pod, and nodes with an old pod and a new one.
    unavailable: u32,
    surging: u32,
    changed: BTreeSet<NodeId>,
    /// Nodes whose only pod is old and available.
    outdated: BTreeSet<NodeId>,
    /// Nodes whose pod admission refused, to be tried in the next turn.
    refused: Vec<NodeId>,
}

impl DaemonSetState {
    fn add_pod(&mut self, revision: RevisionId, node: NodeId, api: &mut Api<'_>) -> Result<(), Error> {
        if api.workload(api.revision(revision).workload).refusal.is_some()
            || !api.create_pod(NewPod { pinned: Some(node), ..NewPod::of(revision) })?
        {
            self.refused.push(node);
        }
        Ok(())
    }

    fn next_changed_node(&mut self, id: WorkloadId, api: &mut Api<'_>) -> Option<NodeId> {
        while let Some(change) = api.next_change(id) {
            match change {
                WorkloadChange::Created(_) | WorkloadChange::Updated => {
                    self.changed.extend(api.cluster().nodes.states.ids());
                }
                WorkloadChange::Deleted => {
                    (0..self.slots.len()).for_each(|node| self.set_standing(NodeId::new(node), false, false, false));
                    self.outdated.clear();
                }
                WorkloadChange::Node(node) => _ = self.changed.insert(node),
                WorkloadChange::Pod(PodChange { event, id, pinned: Some(node), .. })
                    if event != PodEvent::Progressed =>
                {
                    let pods = &mut grown(&mut self.slots, node.index()).pods;
                    pods.retain(|other| *other != id);
                    pods.extend((event != PodEvent::Gone).then_some(id));
                    self.changed.insert(node);
                }
                _ => {}
            }
        }
        self.changed.pop_first()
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

    pub fn sync(
        &mut self,
        id: WorkloadId,
        spec: &Workload,
        rolling: Option<RollingUpdate>,
        api: &mut Api<'_>,
    ) -> Result<(), Error> {
        let current = api.current_revision(id, spec);
        self.changed.extend(self.refused.drain(..));
        let surges = rolling.is_some_and(|rolling| rolling.max_surge.rounded_up(1) > 0);
        loop {
            while let Some(node) = self.next_changed_node(id, api) {
                api.count_work()?;
                self.sync_node(current, node, rolling.map(|_| surges), api)?;
            }
            let has_budget = rolling.is_some_and(|rolling| match surges {
                true => self.surging < rolling.max_surge.rounded_up(self.wanted),
                false => self.unavailable < rolling.max_unavailable.rounded_up(self.wanted).max(1),
            });
            let Some(node) = has_budget.then(|| self.outdated.pop_first()).flatten() else { break };
            if surges {
                self.add_pod(current, node, api)?;
            } else {
                self.slots[node.index()].pods.iter().for_each(|&pod| api.delete_pod(pod, Cause::Rollout));
            }
        }
        api.report_desired(id, self.wanted);
        Ok(())
    }

    /// Does all for one node that needs no budget. `surges` is `None` for the OnDelete strategy.
    fn sync_node(
        &mut self,
        current: RevisionId,
        node: NodeId,
        surges: Option<bool>,
        api: &mut Api<'_>,
    ) -> Result<(), Error> {
        let state = &api.cluster().nodes.states[node];
        let (is_wanted, may_stay) = if state.exists && !state.is_virtual {
            daemon_belongs(&api.revision(current).rules, &state.spec)
        } else {
            (false, false)
        };
        let pods = grown(&mut self.slots, node.index()).pods.clone();
        let active = |is_new: bool| {
            let is_it = |&pod: &PodId| api.pod(pod).is_active() && (api.pod(pod).revision == Some(current)) == is_new;
            pods.iter().copied().find(is_it).map(|pod| (pod, api.pod(pod).available))
        };
        let (old, new) = (active(false), active(true));
        let is_served = [old, new].iter().flatten().any(|(_, available)| *available);
        self.set_standing(node, is_wanted, is_wanted && !is_served, old.is_some() && new.is_some());
        self.outdated.remove(&node);
        match (old, new, surges) {
            _ if !may_stay => pods.into_iter().for_each(|pod| api.delete_pod(pod, Cause::NodeChange)),
            _ if is_wanted && pods.is_empty() => self.add_pod(current, node, api)?,
            (Some((old, _)), Some((_, true)), _) | (Some((old, false)), None, Some(false)) => {
                api.delete_pod(old, Cause::Rollout)
            }
            (Some((_, false)), None, Some(true)) if is_wanted => self.add_pod(current, node, api)?,
            (Some((_, true)), None, Some(surges)) if is_wanted || !surges => _ = self.outdated.insert(node),
            _ => {}
        }
        Ok(())
    }
}
