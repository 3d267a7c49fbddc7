//! Drains evict a cordoned node's pods, trying again for as long as a budget refuses. A node that is to be removed
//! goes once those pods have.
//!
//! Follows Kubernetes' `staging/src/k8s.io/kubectl/pkg/drain/drain.go`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::model::text::pods_are;
use crate::model::{Action, Error, Name, Time};
use crate::scheduler::ids::NodeId;
use crate::sim::actor::{Actor, Stuck, When};
use crate::sim::records::{Blocker, Cause, Hold, Outcome};
use crate::sim::store::{Api, DrainOrder, Outlook, PodHandle, Store};

const RETRY_INTERVAL: Time = Time::from_seconds(5);

/// A timer's key is an index into `all`.
#[derive(Clone, Default)]
struct Drains {
    all: Vec<Drain>,
    due: Vec<usize>,
    /// The uids of the pods that each node's removal waits for. One that tolerates the cordon may come later, and is not
    /// waited for.
    leaving: FxHashMap<NodeId, Vec<u32>>,
    /// By what was held and the budget: for how long, and up to when that is counted.
    holds: IndexMap<(Name, Name), (Time, Time), FxBuildHasher>,
}

#[derive(Clone)]
struct Drain {
    /// For messages: `node n1`, `zone a`.
    subject: String,
    order: DrainOrder,
    deadline: Time,
    /// Those that are still to be evicted.
    pods: Vec<PodHandle>,
    /// The budgets that refused them.
    held_by: BTreeSet<Name>,
    /// The store's version after the last try. Until it rises, trying again is pointless.
    tried_at: Option<u64>,
}

pub fn start(_: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    Some(Box::new(Drains::default()))
}

/// A drain gives up on a node that has been uncordoned.
fn awaits_eviction(pod: PodHandle, store: &Store) -> bool {
    store.active_pod(pod).is_some_and(|pod| store.node_spec(pod.node).unschedulable)
}

fn movable_pods(nodes: &[NodeId], store: &Store) -> Vec<PodHandle> {
    let pods = nodes.iter().flat_map(|&node| store.pods_on(node));
    pods.filter(|&pod| !store.pod(pod).stays_on_node()).map(|pod| store.handle(pod)).collect()
}

impl Drain {
    fn time_out(&mut self, api: &mut Api<'_>) {
        for budget in std::mem::take(&mut self.held_by) {
            let cause = "drains timed out, and deleted pods against these disruption budgets";
            api.warn_of("drain-timeout", cause, budget.to_string());
        }
        self.pods.drain(..).for_each(|pod| api.delete_pod(pod.id, Cause::DrainTimeout));
    }
}

impl Drains {
    fn begin(&mut self, subject: String, order: DrainOrder, pods: Vec<PodHandle>, api: &mut Api<'_>) {
        let deadline = api.now() + order.timeout.unwrap_or(Time::NEVER);
        self.all.push(Drain { subject, order, deadline, pods, held_by: BTreeSet::new(), tried_at: None });
        self.evict(self.all.len() - 1, api);
    }

    fn evict(&mut self, index: usize, api: &mut Api<'_>) {
        let (drain, now) = (&mut self.all[index], api.now());
        if drain.tried_at != Some(api.version()) {
            drain.pods.retain(|&pod| awaits_eviction(pod, api) && api.evict(pod.id, drain.order.cause).is_err());
            drain.held_by = drain.pods.iter().map(|pod| api.names_of_budgets(pod.id)).collect();
            drain.tried_at = Some(api.version());
        }
        if now >= drain.deadline {
            drain.time_out(api);
        }
        if !drain.pods.is_empty() {
            let next = drain.deadline.min(now + RETRY_INTERVAL);
            for budget in &drain.held_by {
                let (time, until) = self.holds.entry((drain.order.part_of.clone(), budget.clone())).or_default();
                *time += next - now.max(*until);
                *until = next.max(*until);
            }
            api.wake_at(next, index as u64);
        }
    }

    fn is_emptied(&self, node: NodeId, store: &Store) -> bool {
        let is_left = |uids: &Vec<u32>| store.pods_on(node).iter().any(|&pod| uids.contains(&store.pod(pod).uid()));
        store.node(node).is_to_be_removed && !self.leaving.get(&node).is_some_and(is_left)
    }
}

impl Actor for Drains {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        if self.due.is_empty() && !api.has_unread_changes() {
            return Ok(false);
        }
        let version = api.version();
        for (node, order) in api.take_nodes_to_drain() {
            let (subject, pods) =
                (format!("node {} by the {}", api.node(node).name, order.part_of), movable_pods(&[node], api));
            self.leaving.insert(node, pods.iter().map(|pod| pod.uid).collect());
            self.begin(subject, order, pods, api);
        }
        // By now the workloads have made up for what they lost, and the budgets show it.
        if when == When::BeforeScheduler {
            std::mem::take(&mut self.due).into_iter().for_each(|index| self.evict(index, api));
            for node in api.take_emptying_nodes() {
                if self.is_emptied(node, api) {
                    self.leaving.remove(&node);
                    api.remove_node(node);
                }
            }
        }
        Ok(api.version() != version)
    }

    fn perform(&mut self, action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
        if let Action::Drain(pick) = action {
            let order = DrainOrder { cause: Cause::Drain, timeout: None, part_of: format!("drain of {pick}").into() };
            self.begin(pick.to_string(), order, movable_pods(&api.pick_nodes(pick), api), api);
        }
        Ok(())
    }

    fn wake(&mut self, key: u64, _: &mut Api<'_>) -> Result<(), Error> {
        self.due.push(key as usize);
        Ok(())
    }

    fn outlook(&self, key: u64, store: &Store) -> Outlook {
        let could_go = |&pod: &PodHandle| !awaits_eviction(pod, store) || store.veto(pod.id).is_none();
        let drain = &self.all[key as usize];
        let is_in_loop = drain.order.cause == Cause::Autoscaler && store.nodes_are_looping();
        Outlook::Finite.if_possible(!is_in_loop && (drain.deadline < Time::NEVER || drain.pods.iter().any(could_go)))
    }

    fn stuck(&self, verdict: &str, api: &mut Api<'_>) -> Vec<Stuck> {
        let describe = |drain: &Drain| {
            let left: Vec<_> = drain.pods.iter().filter(|&&pod| awaits_eviction(pod, api)).collect();
            let refused: Vec<_> = left.iter().filter_map(|pod| Some((pod.id, api.veto(pod.id)?))).collect();
            let &(first, veto) = refused.first()?;
            let text = format!(
                "The drain of {} {verdict}: {} left. For {}, {}.",
                drain.subject,
                pods_are(left.len() as u32, ""),
                api.full_name(first),
                api.describe_veto(veto)
            );
            let blocker = |(pod, veto)| Blocker::Eviction {
                workload: api.owner(pod).map(|workload| workload.index()),
                pod: api.full_name(pod),
                refusal: api.describe_veto(veto),
            };
            let workload = api.owner(first).map(|workload| workload.index());
            Some(Stuck { text, workload, blockers: refused.into_iter().map(blocker).collect() })
        };
        self.all.iter().filter_map(describe).collect()
    }

    fn conclude(&self, outcome: &mut Outcome) {
        let hold = |((subject, budget), &(time, until)): (&(Name, Name), &(Time, Time))| Hold {
            subject: subject.to_string(),
            budget: budget.to_string(),
            time: time - (until - outcome.end),
        };
        outcome.holds = self.holds.iter().map(hold).collect();
    }
}
