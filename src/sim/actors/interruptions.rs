//! The cloud takes spot nodes back, two minutes after a notice, and replaces those of a node group.

use rustc_hash::FxHashMap;

use crate::model::{Action, CapacityType, Error, NODE_POOL_LABEL, Time};
use crate::scheduler::ids::NodeId;
use crate::sim::actor::{Actor, When};
use crate::sim::random::Random;
use crate::sim::records::{Cause, Removal};
use crate::sim::store::{Api, DrainManner, DrainOrder, NodeCursor, NodeHandle, Outlook, PoolOrder, Store};

const NOTICE: Time = Time::from_seconds(120);
/// How often a group of a fixed size asks again for a machine that is not to be had.
const RETRY_INTERVAL: Time = Time::from_seconds(60);
const HOUR: Time = Time::from_seconds(3_600);

#[derive(Clone)]
struct Interruptions {
    /// By their timers' keys, each with whether it stems from the rate, which never ends.
    steps: FxHashMap<u64, (Step, bool)>,
    next_key: u64,
    luck: Random,
    /// The nodes before it have had their time drawn.
    drawn: NodeCursor,
}

#[derive(Clone)]
enum Step {
    Notice(NodeHandle),
    /// With the pool that it was in.
    Removal(NodeHandle, Option<usize>),
    Order(usize),
    Arrival(PoolOrder),
}

/// A fork may be given an interruption, so every run has this actor.
pub fn start(api: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    let luck = Random::new(api.scenario().seed, "interruptions");
    Some(Box::new(Interruptions { steps: FxHashMap::default(), next_key: 0, luck, drawn: NodeCursor::default() }))
}

impl Interruptions {
    fn plan(&mut self, step: Step, delay: Time, is_endless: bool, api: &mut Api<'_>) {
        self.next_key += 1;
        self.steps.insert(self.next_key, (step, is_endless));
        api.wake_at(api.now() + delay, self.next_key);
    }

    fn give_notice(&mut self, id: NodeId, is_endless: bool, api: &mut Api<'_>) {
        let (entry, scenario) = (api.node(id), api.scenario());
        if entry.is_interrupted || entry.elastic_zone.is_some() {
            return;
        }
        let pool = entry.member.filter(|_| !entry.is_to_be_removed).map(|(pool, _)| pool);
        let is_karpenters = scenario.karpenter.is_some() && api.node_spec(id).labels.get(NODE_POOL_LABEL).is_some();
        let drains = scenario.cloud.drains_on_notice && !is_karpenters;
        self.plan(Step::Removal(api.node_handle(id), pool), NOTICE, is_endless, api);
        api.give_notice(id);
        if drains {
            let (part_of, manner) = ("interruption".into(), DrainManner::Kubectl);
            api.drain_and_remove(
                id,
                DrainOrder { cause: Cause::Spot, timeout: None, part_of, manner, removal: Removal::Interruption },
            );
        }
    }

    /// cluster-autoscaler lowers the size of a group that cannot be filled. Any other keeps asking.
    fn order(&mut self, pool: usize, is_endless: bool, api: &mut Api<'_>) {
        let most = api.group_of(pool).autoscaling.as_ref().map(|own| own.max_per_zone);
        if most.is_some_and(|most| api.pools()[pool].target_size() >= most) {
            return;
        }
        match api.order_for_pool(pool) {
            Some(order) => {
                let delay = self.luck.delay(api.provision_time(Some(pool)));
                self.plan(Step::Arrival(order), delay, is_endless, api);
            }
            None if most.is_none() => self.plan(Step::Order(pool), RETRY_INTERVAL, is_endless, api),
            None => {}
        }
    }
}

impl Actor for Interruptions {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        let rate = api.scenario().cloud.interruption_rate;
        if rate == 0.0 || when != When::AtRest {
            return Ok(false);
        }
        for node in api.new_nodes(&mut self.drawn) {
            if api.offering(node.id).capacity_type == CapacityType::Spot {
                let hours = self.luck.exponential() / -libm::log1p(-rate);
                self.plan(Step::Notice(node), Time((hours * HOUR.0 as f64) as u64 | 1), true, api);
            }
        }
        Ok(false)
    }

    fn perform(&mut self, action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
        if let Action::Interrupt(pick) = action {
            api.pick_nodes(pick).into_iter().for_each(|node| self.give_notice(node, false, api));
        }
        Ok(())
    }

    fn wake(&mut self, key: u64, api: &mut Api<'_>) -> Result<(), Error> {
        let Some((step, is_endless)) = self.steps.remove(&key) else { return Ok(()) };
        match step {
            Step::Notice(node) => self.give_notice(node.id, is_endless, api),
            Step::Removal(node, pool) => {
                if api.node_exists(node) {
                    api.remove_node(node.id, Removal::Interruption);
                }
                pool.into_iter().for_each(|pool| self.order(pool, is_endless, api));
            }
            Step::Order(pool) => self.order(pool, is_endless, api),
            Step::Arrival(order) if !api.end_pool_order(&order, true)? => self.order(order.pool, is_endless, api),
            Step::Arrival(_) => {}
        }
        Ok(())
    }

    fn is_void(&self, key: u64, at: Time, store: &Store) -> bool {
        match self.steps.get(&key) {
            Some((Step::Notice(node) | Step::Removal(node, None), _)) => at == Time::NEVER || !store.node_exists(*node),
            _ => false,
        }
    }

    fn outlook(&self, key: u64, _: &Store) -> Outlook {
        match self.steps.get(&key) {
            Some((_, true)) => Outlook::Endless,
            Some((Step::Order(_), _)) => Outlook::Hopeless,
            _ => Outlook::Finite,
        }
    }
}
