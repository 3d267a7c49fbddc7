//! A survey's topology domains, and the pods in each. Each is counted once, and a trial takes off the nodes that it is
//! without.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::catalog::Catalog;
use super::hosts::HostSet;
use super::topology::{Counts, Demand, Rule, Scope};
use crate::model::{Name, Operator};
use crate::scheduler::ids::{NodeId, SetId, grown};
use crate::sim::store::Store;

/// The count of nodes of a domain that a pool could launch in.
const NEVER_EMPTY: usize = usize::MAX;

/// The nodes by their value of one label.
#[derive(Default)]
struct Division {
    hosts: IndexMap<Name, HostSet, FxBuildHasher>,
    /// By node, its value's place in `hosts`.
    values: Vec<Option<usize>>,
}

/// One set's pods in one scope.
#[derive(Clone, Default)]
struct Tally {
    /// In the order in which they were met.
    by_value: SmallVec<[(usize, i64); 4]>,
    total: i64,
}

struct ScopeView {
    /// Its place among the divisions.
    division: usize,
    /// Every value that a pool could launch or lists, and those of the hosts. Each has its count of nodes.
    domains: IndexMap<Name, usize, FxBuildHasher>,
    /// Whether it counts the pods on a node, for those that have been asked.
    selects: FxHashMap<NodeId, bool>,
}

#[derive(Default)]
pub struct Domains {
    divisions: IndexMap<Name, Division, FxBuildHasher>,
    scopes: FxHashMap<usize, ScopeView>,
    tallies: FxHashMap<(SetId, usize), Tally>,
}

/// What domains and their pods are read from.
pub struct Ground<'a> {
    pub hosts: &'a [NodeId],
    /// Their pods are about to move, and do not count.
    pub leaving: &'a FxHashSet<NodeId>,
    pub catalog: &'a Catalog,
    pub store: &'a Store,
}

impl Division {
    fn of(key: &str, ground: &Ground<'_>) -> Division {
        let mut division = Division::default();
        for (id, node) in ground.store.cluster().nodes.existing() {
            let Some(value) = node.spec.labels.get(key) else { continue };
            let known = division.hosts.get_index_of(value);
            let place = known.unwrap_or_else(|| division.hosts.insert_full(value.clone(), HostSet::default()).0);
            *grown(&mut division.values, id.index()) = Some(place);
        }
        for (place, &node) in ground.hosts.iter().enumerate() {
            division.value_of(node).into_iter().for_each(|value| division.hosts[value].insert(place));
        }
        division
    }

    fn value_of(&self, node: NodeId) -> Option<usize> {
        self.values.get(node.index()).copied().flatten()
    }
}

impl Tally {
    fn add(&mut self, value: Option<usize>, pods: i64) {
        self.total += pods;
        match self.by_value.iter_mut().find(|(own, _)| Some(*own) == value) {
            Some((_, count)) => *count += pods,
            None => self.by_value.extend(value.map(|value| (value, pods))),
        }
    }
}

impl ScopeView {
    fn of(scope: &Scope, divisions: &mut IndexMap<Name, Division, FxBuildHasher>, ground: &Ground<'_>) -> ScopeView {
        let entry = divisions.entry(scope.key.clone());
        let (division, nodes) = (entry.index(), entry.or_insert_with(|| Division::of(&scope.key, ground)));
        let (mut domains, catalog) = (IndexMap::<Name, usize, FxBuildHasher>::default(), ground.catalog);
        for pool in
            catalog.pools.iter().filter(|pool| !pool.kinds.is_empty() && scope.bears(&pool.spec.template.taints))
        {
            let written = pool.spec.requirements.iter().filter(|(own, _)| own.key == scope.key);
            let written =
                written.flat_map(|(own, _)| if let Operator::In(values) = &own.operator { &values[..] } else { &[] });
            let kinds = if catalog.is_of_types(&scope.key) { &pool.kinds[..] } else { &[] };
            let of_types = kinds.iter().filter_map(|kind| kind.of.labels.get(&scope.key));
            let listed = pool.requirements.listed(&scope.key).iter().chain(written).chain(of_types);
            domains.extend(listed.map(|domain| (domain.clone(), NEVER_EMPTY)));
        }
        if !nodes.hosts.keys().all(|value| domains.contains_key(value)) {
            for domain in ground.hosts.iter().filter_map(|&node| scope.domain_of(ground.store.node_spec(node))) {
                match domains.get_mut(domain) {
                    Some(count) => *count = count.saturating_add(1),
                    None => _ = domains.insert(domain.clone(), 1),
                }
            }
        }
        ScopeView { division, domains, selects: FxHashMap::default() }
    }

    /// Each with no pods yet.
    fn domains_without(&self, nodes: &[NodeId], scope: &Scope, store: &Store) -> Vec<(Name, i64)> {
        let going =
            |domain| nodes.iter().filter(|&&node| scope.domain_of(store.node_spec(node)) == Some(domain)).count();
        let staying = self.domains.iter().filter(|&(domain, &count)| count > nodes.len() || count > going(domain));
        staying.map(|(domain, _)| (domain.clone(), 0)).collect()
    }
}

impl Domains {
    /// After a trial that is not undone.
    pub fn forget_pods(&mut self) {
        self.tallies.clear();
    }

    pub fn divide_by(&mut self, key: &Name, ground: &Ground<'_>) {
        if !self.divisions.contains_key(key) {
            self.divisions.insert(key.clone(), Division::of(key, ground));
        }
    }

    /// After `divide_by`, or a count in a scope with that key.
    pub fn hosts_in(&self, key: &str, domain: &str) -> Option<&HostSet> {
        self.divisions.get(key)?.hosts.get(domain)
    }

    /// Before the trial has placed any pod of the rule's set.
    pub fn count(&mut self, rule: &Rule, scope: &Scope, without: &[NodeId], ground: &Ground<'_>) -> Counts {
        let (store, mut counts) = (ground.store, Counts::new(rule));
        if scope.is_by_host() && rule.demand != Demand::Company {
            return counts;
        }
        let (mut division, mut loses_a_domain, mut selects) = (None, false, None);
        if !scope.is_by_host() {
            let view =
                self.scopes.entry(rule.scope).or_insert_with(|| ScopeView::of(scope, &mut self.divisions, ground));
            counts.by_domain = view.domains_without(without, scope, store);
            (division, loses_a_domain) =
                (Some(&self.divisions[view.division]), counts.by_domain.len() < view.domains.len());
            selects = (!scope.selects_all()).then_some(&mut view.selects);
        }
        let mut value_of = |node| {
            let ask = || scope.selects(store.node_spec(node));
            let is_selected = selects.as_mut().is_none_or(|known| *known.entry(node).or_insert_with(ask));
            division?.value_of(node).filter(|_| is_selected)
        };
        let by_node = &store.cluster().sets[rule.set].tally;
        let count_without = |without: &[NodeId], value_of: &mut dyn FnMut(NodeId) -> Option<usize>| {
            let mut tally = Tally::default();
            let counted = by_node.parts().filter(|(node, _)| !without.contains(node) && !ground.leaving.contains(node));
            counted.for_each(|(node, pods)| tally.add(value_of(node), pods.into()));
            tally
        };
        // A domain that is left with no host comes last, in an order that depends on which pods are met.
        let tally = if loses_a_domain {
            count_without(without, &mut value_of)
        } else {
            let mut tally =
                self.tallies.entry((rule.set, rule.scope)).or_insert_with(|| count_without(&[], &mut value_of)).clone();
            for (node, pods) in without.iter().map(|&node| (node, by_node.of(node))).filter(|(_, pods)| *pods > 0) {
                tally.add(value_of(node), -i64::from(pods));
            }
            tally
        };
        debug_assert!(Some(count_without(without, &mut value_of)).is_some_and(|plain| {
            plain.total == tally.total && plain.by_value.iter().all(|own| tally.by_value.contains(own))
        }));
        counts.total = tally.total;
        for (value, pods) in tally.by_value {
            division
                .and_then(|own| own.hosts.get_index(value))
                .into_iter()
                .for_each(|(name, _)| counts.add(name, pods));
        }
        counts
    }
}
