//! Drains evict a node's pods, trying again for as long as a budget refuses. A node that is to be removed goes once
//! those pods have.

mod drain;
mod lines;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::drain::{Drain, SETTLING_TIME};
use crate::model::text::pods_are;
use crate::model::{Action, Error, Name, Time};
use crate::sim::actor::{Actor, Stuck, When};
use crate::sim::records::{Blocker, Cause, Hold, Outcome, Removal};
use crate::sim::store::{Api, DrainManner, DrainOrder, NodeHandle, Outlook, PodHandle, Store};

/// A timer's key is twice an index into `all`. With this added, it looks whether the node can go, and evicts nothing.
const LOOK: u64 = 1;

#[derive(Clone, Default)]
struct Drains {
    all: Vec<Drain>,
    due: Vec<u64>,
    removing: FxHashMap<NodeHandle, usize>,
    /// By what was held and the budget: for how long, and up to when that is counted.
    holds: IndexMap<(Name, Name), (Time, Time), FxBuildHasher>,
}

pub fn start(_: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    Some(Box::new(Drains::default()))
}

impl Drains {
    fn begin_removal(&mut self, node: NodeHandle, order: DrainOrder, api: &mut Api<'_>) {
        let (index, manner) = (self.all.len(), order.manner);
        let mut drain =
            Drain::new(format!("node {} by the {}", api.node(node.id).name, order.part_of), order, &[node.id], api);
        drain.node = Some(node);
        if manner != DrainManner::Kubectl {
            [api.now() + SETTLING_TIME, drain.last_moment()]
                .into_iter()
                .for_each(|at| api.wake_at(at, 2 * index as u64 + LOOK));
        }
        self.removing.insert(node, index);
        self.all.push(drain);
        if manner == DrainManner::Autoscaler {
            self.all[index].next_try = api.now() + SETTLING_TIME;
            api.wake_at(api.now() + SETTLING_TIME, 2 * index as u64);
        } else {
            self.evict(index, api);
        }
    }

    fn evict(&mut self, index: usize, api: &mut Api<'_>) {
        let (drain, now) = (&mut self.all[index], api.now());
        if drain.evict(api) {
            if let Some(node) = drain.node {
                api.call_off_removal(node.id, drain.order.manner);
                self.removing.remove(&node);
            }
            drain.close();
        } else if !drain.pods.is_empty() {
            for budget in &drain.held_by {
                let (time, until) = self.holds.entry((drain.order.part_of.clone(), budget.clone())).or_default();
                *time += drain.next_try - now.max(*until);
                *until = drain.next_try.max(*until);
            }
            api.wake_at(drain.next_try, 2 * index as u64);
        }
    }

    /// Begins the next wave, or removes the node, if it is time to.
    fn look(&mut self, index: usize, api: &mut Api<'_>) {
        let Some(node) = self.all[index].node.filter(|&node| api.node_exists(node)) else { return };
        while api.now() < self.all[index].last_moment() {
            let drain = &mut self.all[index];
            if !drain.wave_is_gone(node.id, api) {
                return;
            } else if drain.begin_wave() {
                self.evict(index, api);
            } else if drain.order.manner != DrainManner::Kubectl && api.now() < drain.began + SETTLING_TIME {
                return;
            } else {
                break;
            }
        }
        self.removing.remove(&node);
        self.all[index].close();
        api.remove_node(node.id, self.all[index].order.removal);
    }
}

impl Actor for Drains {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        if self.due.is_empty() && !api.has_unread_changes() {
            return Ok(false);
        }
        let version = api.version();
        for (node, order) in api.take_nodes_to_drain() {
            if api.node_exists(node) {
                self.begin_removal(node, order, api);
            }
        }
        // By now the workloads have made up for what they lost, and the budgets show it.
        if when == When::BeforeScheduler {
            let due = std::mem::take(&mut self.due);
            due.iter().filter(|key| *key & LOOK == 0).for_each(|key| self.evict(*key as usize / 2, api));
            let emptying = api.take_emptying_nodes().into_iter();
            let emptying: Vec<usize> =
                emptying.filter_map(|node| self.removing.get(&api.node_handle(node)).copied()).collect();
            emptying.into_iter().chain(due.iter().map(|key| *key as usize / 2)).for_each(|index| self.look(index, api));
        }
        Ok(api.version() != version)
    }

    fn perform(&mut self, action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
        if let Action::Drain(pick) = action {
            let (part_of, manner) = (format!("drain of {pick}").into(), DrainManner::Kubectl);
            let order = DrainOrder { cause: Cause::Drain, timeout: None, part_of, manner, removal: Removal::Event };
            self.all.push(Drain::new(pick.to_string(), order, &api.pick_nodes(pick), api));
            self.evict(self.all.len() - 1, api);
        }
        Ok(())
    }

    fn wake(&mut self, key: u64, _: &mut Api<'_>) -> Result<(), Error> {
        self.due.push(key);
        Ok(())
    }

    fn is_void(&self, key: u64, at: Time, store: &Store) -> bool {
        let drain = &self.all[key as usize / 2];
        match key & LOOK {
            LOOK => at == Time::NEVER || !drain.node.is_some_and(|node| store.node_exists(node)),
            _ => drain.next_try != at,
        }
    }

    fn outlook(&self, key: u64, store: &Store) -> Outlook {
        let drain = &self.all[key as usize / 2];
        let could_go = |pod: PodHandle| {
            !drain.awaits_eviction(pod, store)
                || drain.deadline(pod, store) < Time::NEVER
                || store.veto(pod.id).is_none() && drain.stalled_by(pod, store) != Some(Time::NEVER)
        };
        let is_in_loop = drain.order.cause != Cause::Drain && store.nodes_are_looping();
        let comes_again = drain.order.manner != DrainManner::Kubectl || drain.order.cause == Cause::Spot;
        let outlook = if comes_again { Outlook::Following } else { Outlook::Finite };
        outlook.if_possible(!is_in_loop && (key & LOOK == LOOK || drain.pods.spokesmen(store).any(could_go)))
    }

    fn stuck(&self, verdict: &str, api: &mut Api<'_>) -> Vec<Stuck> {
        let describe = |drain: &Drain| {
            let refusal = |&pod: &PodHandle| match drain.stalled_by(pod, api) {
                Some(_) => Some((pod.id, "the annotation karpenter.sh/do-not-disrupt forbids it".to_string())),
                None => Some((pod.id, api.describe_veto(api.veto(pod.id)?))),
            };
            let left: Vec<_> = drain.pods.in_order().filter(|&pod| drain.awaits_eviction(pod, api)).collect();
            let refused: Vec<_> = left.iter().filter_map(refusal).collect();
            let (first, refusal) = refused.first()?;
            let (left, name) = (pods_are(left.len() as u32, ""), api.full_name(*first));
            let text = format!("The drain of {} {verdict}: {left} left. For {name}, {refusal}.", drain.subject);
            let owner = |pod| api.owner(pod).map(|workload| workload.index());
            let blocker = |(pod, refusal)| Blocker::Eviction { workload: owner(pod), pod: api.full_name(pod), refusal };
            Some(Stuck { text, workload: owner(*first), blockers: refused.into_iter().map(blocker).collect() })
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
