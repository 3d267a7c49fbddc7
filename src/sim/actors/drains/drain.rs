//! One drain: which pods it evicts, in what order, and when it stops asking.
//!
//! Follows Kubernetes' `staging/src/k8s.io/kubectl/pkg/drain/drain.go`, cluster-autoscaler's
//! `core/scaledown/actuation/drain.go` and Karpenter's `pkg/controllers/node/termination`.

use super::lines::Lines;
use crate::model::{Name, Time};
use crate::scheduler::ids::{NodeId, PodId};
use crate::sim::records::Cause;
use crate::sim::store::{Api, DrainManner, DrainOrder, NodeHandle, PodHandle, Store};

const RETRY_INTERVAL: Time = Time::from_seconds(5);
/// cluster-autoscaler waits this long after its taint. Karpenter keeps a node for at least as long.
pub const SETTLING_TIME: Time = Time::from_seconds(5);
/// For how long cluster-autoscaler tries to evict a pod.
const PATIENCE: Time = Time::from_seconds(120);

#[derive(Clone)]
pub struct Drain {
    /// For messages: `node n1`, `zone a`.
    pub subject: String,
    pub order: DrainOrder,
    /// The one that it is to remove.
    pub node: Option<NodeHandle>,
    pub began: Time,
    /// Those of this wave that are still to be evicted.
    pub pods: Lines,
    /// The uids of all of this wave. One that tolerates the cordon may come later, and is not waited for.
    leaving: Vec<u32>,
    /// The next is last.
    later_waves: Vec<Vec<PodHandle>>,
    /// The budgets that refused.
    pub held_by: Vec<Name>,
    /// The store's version after the last try. Until it rises, trying again is pointless.
    tried_at: Option<u64>,
    pub next_try: Time,
}

/// `None` for a pod that stays.
fn wave_of(pod: PodId, manner: DrainManner, store: &Store) -> Option<usize> {
    let (stays, rules) = (store.pod(pod).stays_on_node(), store.rules(store.pod(pod).class));
    if manner != DrainManner::Karpenter {
        return (!stays).then_some(0);
    }
    let is_daemon = store.workload_of(pod).is_some_and(|own| &*own.info.kind == "DaemonSet");
    let is_critical =
        matches!(rules.priority_class.as_deref(), Some("system-cluster-critical" | "system-node-critical"));
    (!manner.is_tolerated_by(rules) && (is_daemon || !stays))
        .then_some(2 * usize::from(is_critical) + usize::from(is_daemon))
}

impl Drain {
    pub fn new(subject: String, order: DrainOrder, nodes: &[NodeId], store: &Store) -> Drain {
        let mut waves = vec![Vec::new(); 4];
        for pod in nodes.iter().flat_map(|&node| store.pods_on(node)) {
            wave_of(pod, order.manner, store).into_iter().for_each(|wave| waves[3 - wave].push(store.handle(pod)));
        }
        waves.retain(|wave| !wave.is_empty());
        let mut drain = Drain {
            subject,
            order,
            node: None,
            began: store.now(),
            pods: Lines::default(),
            leaving: Vec::new(),
            later_waves: waves,
            held_by: Vec::new(),
            tried_at: None,
            next_try: Time::NEVER,
        };
        drain.begin_wave();
        drain
    }

    /// Says whether there is one.
    pub fn begin_wave(&mut self) -> bool {
        let wave = self.later_waves.pop().unwrap_or_default();
        self.leaving = wave.iter().map(|pod| pod.uid).collect();
        (self.pods, self.tried_at) = (Lines::new(wave), None);
        !self.pods.is_empty()
    }

    /// The pods of a dead node never end, and no autoscaler waits for them.
    pub fn wave_is_gone(&self, node: NodeId, store: &Store) -> bool {
        let waits_for_endings = self.order.manner == DrainManner::Kubectl || store.node(node).is_up();
        let mut pods = store.pods_on(node).into_iter().map(|pod| store.pod(pod));
        !pods.any(|pod| self.leaving.contains(&pod.uid()) && (waits_for_endings || pod.is_active()))
    }

    pub fn close(&mut self) {
        (self.node, self.pods, self.leaving, self.later_waves) = Default::default();
    }

    /// kubectl gives up on a node that has been uncordoned.
    pub fn awaits_eviction(&self, pod: PodHandle, store: &Store) -> bool {
        let is_wanted = |node| self.order.manner != DrainManner::Kubectl || store.node_spec(node).unschedulable;
        store.active_pod(pod).is_some_and(|pod| is_wanted(pod.node))
    }

    /// Until when its annotation stalls this drain.
    pub fn stalled_by(&self, pod: PodHandle, store: &Store) -> Option<Time> {
        store.undisrupted_until(pod.id).filter(|_| self.order.manner == DrainManner::Karpenter)
    }

    /// When the node goes, whatever is left on it.
    pub fn last_moment(&self) -> Time {
        match self.order.manner {
            DrainManner::Kubectl => Time::NEVER,
            DrainManner::Autoscaler => self.began + SETTLING_TIME + self.order.timeout.unwrap_or(Time::NEVER),
            DrainManner::Karpenter => self.began + self.order.timeout.unwrap_or(Time::NEVER),
        }
    }

    /// When it stops asking for a pod: cluster-autoscaler then gives up, and the others delete it.
    pub fn deadline(&self, pod: PodHandle, store: &Store) -> Time {
        match (self.order.manner, self.order.timeout) {
            (DrainManner::Autoscaler, _) => self.began + SETTLING_TIME + PATIENCE,
            (_, None) => Time::NEVER,
            (DrainManner::Kubectl, Some(timeout)) => self.began + timeout,
            (DrainManner::Karpenter, Some(timeout)) => {
                self.began + (timeout - store.rules(store.pod(pod.id).class).termination_grace)
            }
        }
    }

    /// Says whether it gives up.
    pub fn evict(&mut self, api: &mut Api<'_>) -> bool {
        if self.tried_at != Some(api.version()) {
            self.try_pods(api);
        }
        let has_deadlines = self.order.manner == DrainManner::Autoscaler || self.order.timeout.is_some();
        if has_deadlines && self.first_deadline(api) <= api.now() {
            if self.order.manner == DrainManner::Autoscaler {
                return true;
            }
            self.delete_overdue_pods(api);
        }
        let deadline = if has_deadlines { self.first_deadline(api) } else { Time::NEVER };
        self.next_try = if self.pods.is_empty() { Time::NEVER } else { deadline.min(api.now() + RETRY_INTERVAL) };
        false
    }

    fn try_pods(&mut self, api: &mut Api<'_>) {
        let (mut pods, mut first_stall) = (std::mem::take(&mut self.pods), None);
        let evict = |pod: PodHandle, api: &mut Api<'_>| match self.stalled_by(pod, api) {
            Some(until) => {
                first_stall = Some(first_stall.map_or(until, |other: Time| other.min(until)));
                false
            }
            None => api.evict(pod.id, self.order.cause).is_ok(),
        };
        pods.try_each(api, |pod, store| self.awaits_eviction(pod, store), evict);
        if first_stall.is_some() {
            // A pod that its annotation holds cannot speak for others.
            pods.scatter();
        }
        self.held_by.clear();
        self.held_by.extend(pods.refusing(api).cloned());
        (self.pods, self.tried_at) =
            (pods, first_stall.is_none_or(|until| until == Time::NEVER).then(|| api.version()));
    }

    fn first_deadline(&self, store: &Store) -> Time {
        self.pods.iter().map(|pod| self.deadline(pod, store)).min().unwrap_or(Time::NEVER)
    }

    fn delete_overdue_pods(&mut self, api: &mut Api<'_>) {
        let overdue: Vec<_> = self.pods.in_order().filter(|&pod| self.deadline(pod, api) <= api.now()).collect();
        self.pods.retain(|pod| overdue.iter().all(|other| other.uid != pod.uid));
        for pod in &overdue {
            if api.veto(pod.id).is_some() {
                let cause = "drains timed out, and deleted pods against these disruption budgets";
                api.warn_of("drain-timeout", cause, api.names_of_budgets(pod.id).to_string());
            }
        }
        overdue.into_iter().for_each(|pod| api.delete_pod(pod.id, Cause::DrainTimeout));
    }
}
