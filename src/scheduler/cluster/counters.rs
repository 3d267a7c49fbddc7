//! A set of pods counted by the domains of a topology key. Spread, affinity and host ports are all bounds on these.

use super::Cluster;
use super::members::Members;
use super::nodes::Load;
use super::order::Order;
use super::rules::NodeRule;
use super::tally::Tally;
use super::topology::{FEW_DOMAINS, Topology, TopologyKey};
use crate::scheduler::bits::{self, WORD, combine};
use crate::scheduler::ids::{CounterId, NodeId, RuleId, ScopeId, SetId, TopologyId};

/// The domains that have a node which some rule does not exclude. Counters share it.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Left empty if the topology is per node.
    domains: Vec<usize>,
    size: usize,
    members: Option<Members>,
    version: usize,
}

#[derive(Debug, Clone)]
pub struct Counter {
    pub set: SetId,
    pub topology: TopologyId,
    /// Pods on the nodes that this rule refuses are not counted.
    pub excluded: RuleId,
    scope: ScopeId,
    /// Left empty if the topology is per node.
    by_domain: Vec<i64>,
    /// Where the scope knows its members: the count of each node's domain.
    by_member: Option<Box<Tally>>,
    total: i64,
    /// What the counted pods request, if anyone has asked.
    pub load: Option<Box<Load>>,
    pub version: usize,
}

impl Counter {
    fn add(&mut self, domain: Option<usize>, pods: i64) {
        let Some(domain) = domain else { return };
        self.total += pods;
        if let Some(count) = self.by_domain.get_mut(domain) {
            *count += pods;
        }
    }
}

/// The counts that a node's domain may have.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub at_least: i64,
    pub at_most: i64,
    /// One domain with an upper bound of its own.
    pub exception: Option<(usize, i64)>,
}

impl Bounds {
    pub const ANY: Bounds = Bounds { at_least: i64::MIN / 2, at_most: i64::MAX / 2, exception: None };

    /// An exception only ever raises a bound, so it cannot refuse 0 where the plain bounds allow it.
    pub fn allow_zero(&self) -> bool {
        (self.at_least..=self.at_most).contains(&0)
    }

    fn has_exception(&self) -> bool {
        self.exception.is_some_and(|(_, own)| own > self.at_most)
    }

    #[inline]
    pub fn most_in(&self, domain: usize) -> i64 {
        self.exception.filter(|(special, _)| *special == domain).map_or(self.at_most, |(_, own)| own)
    }

    #[inline]
    pub fn allow(&self, domain: usize, count: i64) -> bool {
        (self.at_least..=self.most_in(domain)).contains(&count)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Lowest {
    pub domain: usize,
    pub count: i64,
    /// The lowest count among the other domains.
    pub runner_up: Option<i64>,
}

impl Cluster {
    pub fn counter(&mut self, set: SetId, key: TopologyKey, excluded: NodeRule) -> CounterId {
        let topology = self.topologies.intern(key, |_| Topology::default()).0;
        let excluded = self.rule(excluded);
        let scope = self.scopes.intern((topology, excluded), |_| Scope::default()).0;
        let fresh = |_: &_| Counter {
            set,
            topology,
            excluded,
            scope,
            by_domain: Vec::new(),
            by_member: None,
            total: 0,
            load: None,
            version: 0,
        };
        let (id, new) = self.counters.intern((set, scope), fresh);
        if new {
            self.sets[set].counters.push(id);
        }
        id
    }

    /// Has the counter keep its `load` from now on.
    pub fn weigh(&mut self, id: CounterId) {
        let counter = &mut self.counters[id];
        if counter.load.is_none() {
            counter.load = Some(Box::default());
            counter.version = 0;
        }
    }

    /// Catches up with the nodes. From then until they next change, binds keep the counter up to date.
    pub fn sync_counter(&mut self, id: CounterId) {
        let Counter { set, topology, excluded, scope, version, .. } = self.counters[id];
        if version == self.nodes.version() {
            return;
        }
        self.sync_rule(excluded);
        self.sets[set].tally.align(&self.nodes.order);
        let (key, topology) = self.topologies.entry_mut(topology);
        topology.sync(key, &self.nodes);
        let counter = &mut self.counters[id];
        counter.by_domain.clear();
        counter.by_domain.resize(if topology.is_per_node() { 0 } else { topology.domain_limit() }, 0);
        (counter.total, counter.version) = (0, self.nodes.version());
        for (node, pods) in self.sets[set].tally.parts() {
            if self.rules[excluded].tally.of(node) == 0 {
                counter.add(topology.domain_of(node), pods.into());
            }
        }
        if counter.load.is_some() {
            let mut load = Load::default();
            let counted = self.residents_in(set).filter(|pod| self.rules[excluded].tally.of(pod.node) == 0);
            counted.for_each(|pod| load.add(self.shape(pod.shape), 1));
            self.counters[id].load = Some(Box::new(load));
        }
        if self.scopes[scope].version != self.nodes.version() {
            let counts = self.counts(id);
            let members = Members::of(counts.topology, &self.nodes.order);
            self.scopes[scope] = Scope { version: self.nodes.version(), members, ..counts.find_scope() };
        }
        let (counter, order) = (&mut self.counters[id], &self.nodes.order);
        counter.by_member = self.scopes[scope].members.as_ref().map(|members| {
            let mut tally = Box::new(Tally::default());
            tally.align(order);
            for (domain, &count) in counter.by_domain.iter().enumerate().filter(|(_, count)| **count > 0) {
                members.in_domain(domain).iter().for_each(|&node| tally.set(order, node, count as u32));
            }
            tally
        });
    }

    /// For a pod that comes or goes, while the counter is up to date.
    #[inline]
    pub(super) fn step_counter(&mut self, id: CounterId, node: NodeId, up: bool) {
        let counter = &mut self.counters[id];
        let domain = self.topologies[counter.topology].domain_of(node);
        counter.add(domain, if up { 1 } else { -1 });
        if let Some(tally) = &mut counter.by_member
            && let Some((members, domain)) = self.scopes[counter.scope].members.as_ref().zip(domain)
        {
            members.in_domain(domain).iter().for_each(|&member| tally.step(&self.nodes.order, member, up));
        }
    }

    #[inline(always)]
    pub fn counts(&self, id: CounterId) -> Counts<'_> {
        let counter = &self.counters[id];
        Counts {
            counter,
            topology: &self.topologies[counter.topology],
            by_node: &self.sets[counter.set].tally,
            excluded: &self.rules[counter.excluded].tally,
            scope: &self.scopes[counter.scope],
            order: &self.nodes.order,
        }
    }
}

/// A counter that is up to date, with all that it refers to.
#[derive(Debug, Clone, Copy)]
pub struct Counts<'a> {
    counter: &'a Counter,
    pub topology: &'a Topology,
    pub by_node: &'a Tally,
    excluded: &'a Tally,
    scope: &'a Scope,
    order: &'a Order,
}

impl<'a> Counts<'a> {
    fn counted_nodes(&self, word: usize) -> u64 {
        bits::below(self.order.list().len(), word) & !self.excluded.nonzero(word) & !self.topology.missing.nonzero(word)
    }

    fn find_scope(&self) -> Scope {
        let words = (0..self.order.words()).map(|word| (word, self.counted_nodes(word)));
        if self.topology.is_per_node() {
            return Scope { size: words.map(|(_, nodes)| nodes.count_ones() as usize).sum(), ..Scope::default() };
        }
        let mut seen = vec![false; self.topology.domain_limit()];
        let mut domains = Vec::new();
        for position in words.flat_map(|(word, nodes)| bits::ones(nodes).map(move |lane| word * WORD + lane)) {
            domains.extend(self.domain_at(position).filter(|&domain| !std::mem::replace(&mut seen[domain], true)));
            if domains.len() == self.topology.occupied_domains() {
                break;
            }
        }
        Scope { size: domains.len(), domains, ..Scope::default() }
    }

    pub fn total(&self) -> i64 {
        self.counter.total
    }

    /// Empty if the topology is per node.
    pub fn by_domain(&self) -> &'a [i64] {
        &self.counter.by_domain
    }

    /// The domains that have a counted node, whether or not they have a pod.
    pub fn domain_count(&self) -> usize {
        self.scope.size
    }

    pub fn counts_node(&self, position: usize) -> bool {
        self.counted_nodes(position / WORD) & bits::bit(position) != 0
    }

    #[inline(always)]
    pub fn domain_at(&self, position: usize) -> Option<usize> {
        self.topology.domain_of(self.order.list()[position])
    }

    /// The node's domain and its count. `None` for a node without the key.
    #[inline(always)]
    pub fn at(&self, position: usize) -> Option<(usize, i64)> {
        let domain = self.domain_at(position)?;
        Some((domain, self.counter.by_domain.get(domain).copied().unwrap_or_else(|| self.own_count(position))))
    }

    fn own_count(&self, position: usize) -> i64 {
        if self.excluded.at(position) == 0 { self.by_node.at(position).into() } else { 0 }
    }

    pub fn has_small_domains(&self) -> bool {
        self.counter.by_member.is_some()
    }

    /// Gives bitsets that separate any two nodes with different counts. Unless the domains are small, they separate any
    /// two of those too.
    pub fn planes(&self, planes: &mut dyn FnMut(&'a [u64])) {
        if self.topology.is_per_node() {
            self.topology.missing.planes().chain(self.excluded.planes()).chain(self.by_node.planes()).for_each(planes);
        } else if let Some(by_member) = &self.counter.by_member {
            self.topology.missing.planes().chain(by_member.planes()).for_each(planes);
        } else {
            self.topology.codes.planes().for_each(planes);
        }
    }

    /// `None` if there is no domain.
    pub fn lowest(&self) -> Option<Lowest> {
        let mut found: Option<Lowest> = None;
        let mut offer = |domain: usize, count: i64| {
            let lowest = match found {
                None => Lowest { domain, count, runner_up: None },
                Some(old) if count < old.count => Lowest { domain, count, runner_up: Some(old.count) },
                Some(old) => Lowest { runner_up: Some(old.runner_up.map_or(count, |other| other.min(count))), ..old },
            };
            found = Some(lowest);
            lowest.runner_up.unwrap_or(i64::MAX)
        };
        if !self.topology.is_per_node() {
            self.scope.domains.iter().for_each(|&domain| _ = offer(domain, self.counter.by_domain[domain]));
            return found;
        }
        let mut runner_up = i64::MAX;
        for word in 0..self.order.words() {
            let mut nodes = self.counted_nodes(word);
            while nodes != 0 && runner_up > 0 {
                let (count, holders) = self.by_node.lowest(word, nodes);
                if i64::from(count) >= runner_up {
                    break;
                }
                let lane = holders.trailing_zeros() as usize;
                runner_up = offer(self.domain_at(word * WORD + lane)?, count.into());
                nodes ^= bits::bit(lane);
            }
            if runner_up == 0 {
                break;
            }
        }
        found
    }

    /// Clears from `mask`, which starts at `first_word`, the nodes whose domain is out of bounds.
    /// Nodes without the key stay.
    #[inline(always)]
    pub fn keep_within(&self, bounds: &Bounds, first_word: usize, mask: &mut [u64]) {
        if !self.topology.is_per_node() && self.counter.by_domain.len() <= FEW_DOMAINS {
            for (domain, &count) in self.counter.by_domain.iter().enumerate() {
                if !bounds.allow(domain, count) {
                    for (quad, kept) in bits::quads_from(first_word, mask) {
                        *kept = combine(*kept, self.topology.codes.other_than(quad, domain as u32 + 1), |a, b| a & b);
                    }
                }
            }
        } else if self.topology.is_per_node()
            && self.excluded.is_zero()
            && self.topology.missing.is_zero()
            && !bounds.has_exception()
        {
            for (quad, kept) in bits::quads_from(first_word, mask) {
                *kept = combine(*kept, within(self.by_node, bounds, quad), |a, b| a & b);
            }
        } else {
            self.keep_within_node_by_node(bounds, first_word, mask);
        }
    }

    fn keep_within_node_by_node(&self, bounds: &Bounds, first_word: usize, mask: &mut [u64]) {
        let allowed = |position: usize| self.at(position).is_none_or(|(domain, count)| bounds.allow(domain, count));
        let tally = if self.topology.is_per_node() { Some(self.by_node) } else { self.counter.by_member.as_deref() };
        for (word, kept) in (first_word..).zip(mask) {
            let (mut sure, mut doubtful) = (0, *kept);
            if let Some(tally) = tally {
                let within = within(tally, bounds, word / bits::QUAD)[word % bits::QUAD];
                doubtful &= !self.counted_nodes(word) | if bounds.has_exception() { !within } else { 0 };
                sure = *kept & within & !doubtful;
                debug_assert_eq!(sure, bits::keep_where(*kept & !doubtful, |lane| allowed(word * WORD + lane)));
            }
            *kept = sure | bits::keep_where(doubtful, |lane| allowed(word * WORD + lane));
        }
    }
}

/// The nodes of a quad whose numbers are within the plain bounds.
#[inline(always)]
fn within(tally: &Tally, bounds: &Bounds, quad: usize) -> bits::Quad {
    let (enough, too_many) = (tally.above(quad, bounds.at_least - 1), tally.above(quad, bounds.at_most));
    combine(enough, too_many, |enough, too_many| enough & !too_many)
}
