//! Batches the pods that need a node, launches their claims, and sees the nodes arrive.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/provisioner.go` and `batcher.go`.

use std::sync::Arc;

use super::catalog::Blueprint;
use super::claim::Claim;
use super::solver::Question;
use super::tenants::replacements;
use super::{Karpenter, POLL_INTERVAL};
use crate::model::{Error, NODE_POOL_LABEL, Name, Node, NodeClaim, NodePool, Offering, Time};
use crate::scheduler::Probe;
use crate::scheduler::ids::PodId;
use crate::sim::store::{Api, NodeHandle, Store, WhatIf};

/// A batch closes after this long without a new pod, and after `POLL_INTERVAL` at the latest.
const BATCH_IDLE: Time = Time::from_seconds(1);
/// A nomination lasts 20 seconds, and is renewed every 10 for as long as its pod waits.
const NOMINATION_LEFT: Time = Time::from_seconds(15);
const REGISTRATION_TIMEOUT: Time = Time::from_seconds(900);

#[derive(Debug, Clone, Default)]
pub struct Batching {
    /// When the open batch began, and when it last got a pod.
    window: Option<(Time, Time)>,
    waiting_pods: usize,
    last: Time,
    /// The store's before the last batch. Until it rises, or an offering is back, another would end the same.
    version: Option<u64>,
    ripens: Time,
    /// The nodes that the last batch counts on.
    nominated: Vec<NodeHandle>,
}

#[derive(Debug, Clone)]
pub struct Launch {
    pub node: Node,
    made_from: Blueprint,
    ordered: Time,
    pub comes: bool,
}

impl Batching {
    pub fn trigger(&mut self, now: Time) {
        self.window = Some((self.window.map_or(now, |(began, _)| began), now));
    }

    /// Has the pods that still wait tried again, though the cluster is as it was.
    pub fn doubt(&mut self) {
        self.version = None;
    }
}

impl Karpenter {
    pub(super) fn batch_time(&mut self, store: &Store) -> Option<Time> {
        let (now, own) = (store.now(), &mut self.batching);
        if std::mem::replace(&mut own.waiting_pods, store.waiting_pods()) < store.waiting_pods() {
            own.trigger(now);
        }
        while self.fleet.marked.first().is_some_and(|&node| !store.node_exists(node)) {
            self.fleet.marked.pop_first();
        }
        if store.waiting_pods() == 0 && self.fleet.marked.is_empty() {
            own.window = None;
            self.end_nominations(now);
            return None;
        }
        let retry =
            (if own.version == Some(store.version()) { own.ripens } else { now }).max(now).max(own.last + Time(1));
        let closes = own.window.map(|(began, news)| (news + BATCH_IDLE).min(began + POLL_INTERVAL));
        closes.or((retry < Time::NEVER).then(|| own.last + (retry - own.last).rounded_up(POLL_INTERVAL)))
    }

    fn end_nominations(&mut self, now: Time) {
        for node in std::mem::take(&mut self.batching.nominated) {
            self.fleet.nominate(node, now + NOMINATION_LEFT);
            self.disruption.look_again();
        }
    }

    /// The pods that wait for a node, and those of the nodes that are going. Oldest first.
    pub(super) fn pods_in_need(&mut self, what_if: &mut WhatIf<'_>) -> Vec<Probe> {
        let leaving: Vec<_> =
            self.fleet.leaving(what_if).map(|node| self.tenants.of(node.id, what_if).clone()).collect();
        let mut pods = replacements(leaving.iter().map(Arc::as_ref), what_if);
        for set in what_if.waiting_sets() {
            let probe = |pod: PodId, store: &Store| store.pod(pod).probe(pod);
            if what_if
                .waiting_in(set)
                .first()
                .map(|first| probe(first.value, what_if))
                .is_some_and(|first| what_if.wants_any_node(first))
            {
                pods.extend(what_if.waiting_in(set).iter().map(|item| probe(item.value, what_if)));
            }
        }
        pods.sort_unstable_by_key(|pod| what_if.pod(pod.pod).uid());
        pods
    }

    pub(super) fn provision(&mut self, api: &mut Api<'_>) -> Result<(), Error> {
        let (claims, hosts) = api.what_if(|what_if| {
            let question = Question { pods: self.pods_in_need(what_if), ..Question::default() };
            if question.pods.is_empty() {
                return Ok(Default::default());
            }
            let mut survey = self.survey(what_if);
            let answer = self.solve(&question, &mut survey, what_if)?;
            let hosts = answer.hosts.into_iter().filter(|node| !survey.launching.contains(node));
            Ok::<_, Error>((answer.claims, hosts.map(|node| what_if.node_handle(node)).collect::<Vec<_>>()))
        })?;
        let now = api.now();
        if hosts != self.batching.nominated {
            self.end_nominations(now);
        }
        hosts.iter().for_each(|&node| self.fleet.nominate(node, Time::NEVER));
        let (waiting_pods, version) = (api.waiting_pods(), Some(api.version()));
        self.batching =
            Batching { window: None, waiting_pods, last: now, version, ripens: Time::NEVER, nominated: hosts };
        // A claim is charged its largest type, so the next batch may find more within a limit.
        if !claims.is_empty() {
            self.batching.doubt();
        }
        claims.iter().for_each(|claim| _ = self.launch(claim, api));
        self.batching.ripens = self.market.next_change();
        Ok(())
    }

    /// Gives the key of its timer, unless the cloud has nothing for it.
    pub(super) fn launch(&mut self, claim: &Claim, api: &mut Api<'_>) -> Option<u64> {
        let pool = &claim.pool.spec;
        let name = self.next_name(&pool.name, api);
        let Some(node) = self.market.pick(claim, name, &self.catalog, &mut self.luck, api) else {
            api.log("node-order-failed", |_| format!("NodePool {}", pool.name));
            return None;
        };
        Some(self.await_node(node, pool, Time::ZERO, api))
    }

    /// For a dump's NodeClaim that has a machine, and no Node yet.
    pub(super) fn resume_launch(&mut self, claim: &NodeClaim, api: &mut Api<'_>) -> Option<u64> {
        let (bare, cloud) = (Node { labels: claim.labels.clone(), ..Node::default() }, &api.scenario().cloud);
        let pool = self.catalog.spec(claim.labels.get(NODE_POOL_LABEL)?)?.clone();
        let node = Node::in_zone(self.next_name(&pool.name, api), bare.zone()?, &claim.labels, &cloud.volume_labels);
        let node = Node { taints: pool.template.taints.clone(), ..cloud.type_of(&bare)?.carry(node) };
        Some(self.await_node(node, &pool, claim.age, api))
    }

    fn next_name(&mut self, pool: &str, store: &Store) -> Name {
        let names = (self.launched + 1..).map(|number| (number, Name::from(format!("{pool}-{number}"))));
        let (number, name) = names.into_iter().find(|(_, name)| store.find_node(name).is_none()).unwrap_or_default();
        self.launched = number - 1;
        name
    }

    fn await_node(&mut self, node: Node, pool: &Arc<NodePool>, age: Time, api: &mut Api<'_>) -> u64 {
        let (offering, delay) = (Offering::of(&node), self.provisioning.delay(&api.scenario().cloud.provision_time));
        api.hold(&offering);
        api.log("node-ordered", |_| {
            let [zone, of] = [offering.zone, offering.instance_type].map(Option::unwrap_or_default);
            format!("{}: {} {of}, zone {zone}", node.name, offering.capacity_type.as_str())
        });
        (self.launched, self.last_key) = (self.launched + 1, self.last_key + 1);
        api.wake_at(api.now() + (delay.min(REGISTRATION_TIMEOUT) - age), self.last_key);
        let made_from = self.catalog.blueprint(pool);
        self.launches.insert(
            self.last_key,
            Launch { node, made_from, ordered: api.now(), comes: delay <= REGISTRATION_TIMEOUT },
        );
        self.last_key
    }

    /// Says whether the node has come.
    pub(super) fn end_launch(&mut self, launch: Launch, api: &mut Api<'_>) -> Result<bool, Error> {
        let Launch { node, made_from, ordered, comes } = launch;
        api.release(&Offering::of(&node));
        if !comes || node.zone().is_some_and(|zone| api.zone_is_down(zone)) || api.find_node(&node.name).is_some() {
            api.log("node-order-failed", |_| node.name.to_string());
            self.batching.doubt();
            self.disruption.look_again();
            return Ok(false);
        }
        let node = api.add_node(node, ordered).map(|id| api.node_handle(id))?;
        self.follow_nodes(api);
        self.fleet.backdate(node, ordered, made_from, api.now());
        self.fleet.review_drift(Some(node), &self.catalog, api);
        self.fleet.nominate(node, api.now() + NOMINATION_LEFT);
        Ok(true)
    }
}
