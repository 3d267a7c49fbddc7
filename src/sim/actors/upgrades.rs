//! A rolling upgrade replaces nodes with copies, a few at a time and zone after zone.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Action, Error, InstanceType, Name, Node, Time, Upgrade};
use crate::scheduler::ids::NodeId;
use crate::sim::actor::{Actor, Stuck, When};
use crate::sim::random::Random;
use crate::sim::records::{Cause, Outcome, Removal, UpgradeRecord};
use crate::sim::store::{Api, DrainManner, DrainOrder, NodeHandle, Store};

/// A timer is a new node's arrival, and its key is the old node's id.
#[derive(Clone)]
struct Upgrades {
    all: Vec<Progress>,
    provisioning: Random,
    /// The version of the nodes when the upgrades were last advanced, unless something else has happened since.
    seen_at: Option<u64>,
}

#[derive(Clone)]
struct Progress {
    record: UpgradeRecord,
    max_surge: usize,
    max_unavailable: usize,
    drain_timeout: Option<Time>,
    instance_type: Option<Arc<InstanceType>>,
    waiting: VecDeque<OldNode>,
    /// By the old node.
    in_hand: FxHashMap<NodeId, Replacement>,
    surging: usize,
    /// Old nodes that may be ready for their next step, beside those that have changed since `nodes_seen`.
    due: Vec<NodeId>,
    nodes_seen: usize,
}

#[derive(Clone)]
struct OldNode {
    node: NodeHandle,
    pool: Option<usize>,
    /// As it was last seen.
    spec: Arc<Node>,
}

/// With surge the new node comes and then the old one goes. Without, it is the other way round.
#[derive(Clone)]
struct Replacement {
    old: OldNode,
    /// The lowest was taken in hand first.
    turn: u32,
    is_surge: bool,
    /// `None` while the old node drains.
    arrives_at: Option<Time>,
    ordered_at: Time,
}

/// A fork may be given an upgrade, so every run has this actor.
pub fn start(api: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    Some(Box::new(Upgrades {
        all: Vec::new(),
        provisioning: Random::new(api.scenario().seed, "upgrades"),
        seen_at: None,
    }))
}

impl OldNode {
    fn exists(&self, store: &Store) -> bool {
        store.node_exists(self.node)
    }

    /// Gives the time at which its successor arrives.
    fn order_successor(&self, luck: &mut Random, api: &mut Api<'_>) -> Time {
        let at = api.now() + luck.delay(api.provision_time(self.pool));
        api.wake_at(at, self.node.id.raw().into());
        at
    }
}

impl Progress {
    fn new(action: &Action, upgrade: &Upgrade, store: &Store) -> Progress {
        let ordinary = store.pick_nodes(&upgrade.nodes).into_iter().filter(|&id| store.node(id).elastic_zone.is_none());
        let old = |id| {
            let entry = store.node(id);
            OldNode {
                node: store.node_handle(id),
                pool: entry.member.map(|(pool, _)| pool),
                spec: store.node_spec(id).clone(),
            }
        };
        let mut waiting: Vec<OldNode> = ordinary.map(old).collect();
        waiting.sort_by_cached_key(|old| (old.spec.zone().cloned(), old.node));
        let nodes = waiting.len() as u32;
        let max_surge = upgrade.max_surge.rounded_up(nodes) as usize;
        Progress {
            record: UpgradeRecord {
                subject: action.to_string(),
                began: store.now(),
                ended: None,
                nodes,
                nodes_done: 0,
            },
            max_surge,
            max_unavailable: (upgrade.max_unavailable.rounded_down(nodes) as usize).max(usize::from(max_surge == 0)),
            drain_timeout: upgrade.drain_timeout,
            instance_type: upgrade.instance_type.clone(),
            waiting: waiting.into(),
            in_hand: FxHashMap::default(),
            surging: 0,
            due: Vec::new(),
            nodes_seen: store.cluster().nodes.version(),
        }
    }

    fn drain(&self, old: &OldNode, api: &mut Api<'_>) {
        if old.exists(api) {
            let part_of = Name::from(self.record.subject.as_str());
            api.drain_and_remove(
                old.node.id,
                DrainOrder {
                    cause: Cause::Drain,
                    timeout: self.drain_timeout,
                    part_of,
                    manner: DrainManner::Kubectl,
                    removal: Removal::Upgrade,
                },
            );
        }
    }

    /// In their turns.
    fn take_due(&mut self, store: &Store) -> Vec<Replacement> {
        let nodes = &store.cluster().nodes;
        self.due.extend(nodes.changed_since(std::mem::replace(&mut self.nodes_seen, nodes.version())));
        let mut due: Vec<_> = self.due.drain(..).filter_map(|node| self.in_hand.remove(&node)).collect();
        due.sort_unstable_by_key(|each| each.turn);
        due
    }

    /// After a step, since the next may follow at once.
    fn keep_due(&mut self, each: Replacement) {
        self.due.push(each.old.node.id);
        self.in_hand.insert(each.old.node.id, each);
    }

    /// Says whether it did anything.
    fn advance(&mut self, luck: &mut Random, api: &mut Api<'_>) -> Result<bool, Error> {
        let mut has_acted = false;
        for mut each in self.take_due(api) {
            // The pods of a dead node never end, and no cloud waits for them.
            if each.arrives_at.is_none() && each.old.exists(api) && !api.node(each.old.node.id).is_up() {
                api.remove_node(each.old.node.id, Removal::Upgrade);
            }
            if each.arrives_at.map_or(each.old.exists(api), |at| at > api.now()) {
                self.in_hand.insert(each.old.node.id, each);
                continue;
            }
            has_acted = true;
            api.count_work()?;
            let has_arrived = each.arrives_at.take().is_some();
            if has_arrived {
                api.add_successor(&each.old.spec, each.old.pool, self.instance_type.as_ref(), each.ordered_at)?;
            }
            match (each.is_surge, has_arrived) {
                (true, true) => self.drain(&each.old, api),
                (false, false) => {
                    (each.ordered_at, each.arrives_at) = (api.now(), Some(each.old.order_successor(luck, api)))
                }
                _ => {
                    self.record.nodes_done += 1;
                    self.surging -= usize::from(each.is_surge);
                    // Pods that move to a node which is drained later are lost again, and are in no loop.
                    api.note_progress();
                    continue;
                }
            }
            self.keep_due(each);
        }
        has_acted |= self.take_in_hand(luck, api);
        if self.waiting.is_empty() && self.in_hand.is_empty() {
            self.record.ended = Some(api.now());
        }
        Ok(has_acted)
    }

    fn take_in_hand(&mut self, luck: &mut Random, api: &mut Api<'_>) -> bool {
        let before = self.in_hand.len();
        while self.in_hand.len() < self.max_surge + self.max_unavailable
            && let Some(mut old) = self.waiting.pop_front()
        {
            // Somebody else takes it away, and wants none in its place.
            if !old.exists(api) || api.node(old.node.id).is_to_be_removed {
                self.record.nodes_done += 1;
                continue;
            }
            old.spec = api.node_spec(old.node.id).clone();
            let is_surge = self.surging < self.max_surge;
            self.surging += usize::from(is_surge);
            let arrives_at = is_surge.then(|| old.order_successor(luck, api));
            if !is_surge {
                self.drain(&old, api);
            }
            let turn = self.record.nodes - self.waiting.len() as u32;
            self.keep_due(Replacement { old, turn, is_surge, arrives_at, ordered_at: api.now() });
        }
        self.in_hand.len() > before
    }
}

impl Actor for Upgrades {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        let version = api.node_version();
        if when != When::BeforeScheduler || self.seen_at == Some(version) {
            return Ok(false);
        }
        let mut has_acted = false;
        for upgrade in self.all.iter_mut().filter(|each| each.record.ended.is_none()) {
            has_acted |= upgrade.advance(&mut self.provisioning, api)?;
        }
        self.seen_at = (!has_acted).then_some(version);
        Ok(has_acted)
    }

    fn perform(&mut self, action: &Action, api: &mut Api<'_>) -> Result<(), Error> {
        // An outage takes nodes down, and changes none until it is noticed.
        self.seen_at = None;
        self.all.iter_mut().for_each(|upgrade| upgrade.due.extend(upgrade.in_hand.keys()));
        if let Action::Upgrade(upgrade) = action {
            self.all.push(Progress::new(action, upgrade, api));
        }
        Ok(())
    }

    fn wake(&mut self, key: u64, _: &mut Api<'_>) -> Result<(), Error> {
        let node = NodeId::new(key as usize);
        self.all.iter_mut().for_each(|upgrade| upgrade.due.extend(upgrade.in_hand.contains_key(&node).then_some(node)));
        self.seen_at = None;
        Ok(())
    }

    fn stuck(&self, verdict: &str, _: &mut Api<'_>) -> Vec<Stuck> {
        let describe = |upgrade: &Progress| {
            let UpgradeRecord { subject, nodes, nodes_done, .. } = &upgrade.record;
            let node = &upgrade.in_hand.values().min_by_key(|each| each.turn)?.old.spec.name;
            let text =
                format!("The {subject} {verdict}: {nodes_done} of {nodes} are done, and it waits for node {node}.");
            Some(Stuck { text, workload: None, blockers: Vec::new() })
        };
        self.all.iter().filter_map(describe).collect()
    }

    fn conclude(&self, outcome: &mut Outcome) {
        outcome.upgrades = self.all.iter().map(|upgrade| upgrade.record.clone()).collect();
    }
}
