//! Drains evict a cordoned node's pods, trying again for as long as a budget refuses. A node that is to be removed
//! goes once it is empty.
//!
//! Follows Kubernetes' `staging/src/k8s.io/kubectl/pkg/drain/drain.go`.

use crate::model::text::pods_are;
use crate::model::{Action, Error, Time};
use crate::scheduler::ids::NodeId;
use crate::sim::actor::{Actor, When};
use crate::sim::records::Cause;
use crate::sim::store::{Api, Outlook, PodHandle, Store};

const RETRY_INTERVAL: Time = Time::from_seconds(5);

/// A timer's key is an index into `all`.
#[derive(Clone, Default)]
struct Drains {
    all: Vec<Drain>,
    due: Vec<usize>,
}

#[derive(Clone)]
struct Drain {
    /// For messages: `node n1`, `zone a`.
    subject: String,
    cause: Cause,
    /// Those that are still to be evicted.
    pods: Vec<PodHandle>,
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

impl Drains {
    fn begin(&mut self, subject: String, cause: Cause, nodes: &[NodeId], api: &mut Api<'_>) {
        let movable = nodes.iter().flat_map(|&node| api.pods_on(node)).filter(|&pod| !api.pod(pod).stays_on_node());
        self.all.push(Drain { subject, cause, pods: movable.map(|pod| api.handle(pod)).collect(), tried_at: None });
        self.evict(self.all.len() - 1, api);
    }

    fn evict(&mut self, index: usize, api: &mut Api<'_>) {
        let Drain { cause, pods, tried_at, .. } = &mut self.all[index];
        if *tried_at != Some(api.version()) {
            pods.retain(|&pod| awaits_eviction(pod, api) && api.evict(pod.id, *cause).is_err());
            *tried_at = Some(api.version());
        }
        if !pods.is_empty() {
            api.wake_at(api.now() + RETRY_INTERVAL, index as u64);
        }
    }
}

impl Actor for Drains {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        if self.due.is_empty() && !api.has_unread_changes() {
            return Ok(false);
        }
        let version = api.version();
        for (node, cause) in api.take_nodes_to_drain() {
            self.begin(format!("node {} by the {}", api.node(node).name, cause.as_str()), cause, &[node], api);
        }
        // By now the workloads have made up for what they lost, and the budgets show it.
        if when == When::BeforeScheduler {
            std::mem::take(&mut self.due).into_iter().for_each(|index| self.evict(index, api));
            for node in api.take_emptying_nodes() {
                if api.node(node).is_to_be_removed && api.pods_on(node).iter().all(|&pod| api.pod(pod).stays_on_node())
                {
                    api.remove_node(node);
                }
            }
        }
        Ok(api.version() != version)
    }

    fn perform(&mut self, action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
        if let Action::Drain(pick) = action {
            self.begin(pick.to_string(), Cause::Drain, &api.pick_nodes(pick), api);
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
        let is_in_loop = drain.cause == Cause::Autoscaler && store.nodes_are_looping();
        Outlook::Finite.if_possible(!is_in_loop && drain.pods.iter().any(could_go))
    }

    fn stuck(&self, verdict: &str, api: &mut Api<'_>) -> Vec<String> {
        let describe = |drain: &Drain| {
            let left: Vec<_> = drain.pods.iter().filter(|&&pod| awaits_eviction(pod, api)).collect();
            let (pod, veto) = left.iter().find_map(|pod| Some((pod.id, api.veto(pod.id)?)))?;
            Some(format!(
                "The drain of {} {verdict}: {} left. For {}, {}.",
                drain.subject,
                pods_are(left.len() as u32, ""),
                api.full_name(pod),
                api.describe_veto(veto)
            ))
        };
        self.all.iter().filter_map(describe).collect()
    }
}
