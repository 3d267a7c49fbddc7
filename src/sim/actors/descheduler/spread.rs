//! RemovePodsViolatingTopologySpreadConstraint: the fewest evictions that could bring each constraint within its skew.
//!
//! Follows the descheduler's `pkg/framework/plugins/removepodsviolatingtopologyspreadconstraint`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::pass::{Fits, Pass};
use crate::model::{DeschedulerPlugin, Name, NodeAffinity, PodRules, SpreadConstraint};
use crate::scheduler::cluster::classes::narrowed;
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::unselected;

/// Pods that share all this are balanced together.
#[derive(PartialEq, Eq, Hash)]
struct Constraint {
    pods: Matcher,
    max_skew: usize,
    key: Name,
    left_out: NodeRule,
}

impl Constraint {
    fn of(written: &SpreadConstraint, pod: &PodRules) -> Constraint {
        let selector = narrowed(written.selector.as_ref(), &pod.labels, &written.match_label_keys, &[]);
        let by_affinity = written.honor_affinity.then(|| unselected(pod));
        let by_taints = written.honor_taints.then(|| NodeRule::Untolerated(pod.tolerations.clone()));
        Constraint {
            pods: Matcher::within(&pod.namespace, selector),
            max_skew: written.max_skew as usize,
            key: written.topology_key.clone(),
            left_out: NodeRule::Any(by_affinity.into_iter().chain(by_taints).collect()),
        }
    }
}

/// By the value of the topology key.
type HostsByDomain = BTreeMap<Name, Vec<usize>>;

impl Pass<'_, '_> {
    /// `reads` says so of soft constraints, and of hard ones.
    pub fn spread(&mut self, plugin: &DeschedulerPlugin, reads: [bool; 2], needs_room: bool) {
        let pods = self.candidates(plugin, |_, _| true);
        let by_class = self.by_class(pods.into_iter());
        let mut constraints = IndexSet::<Constraint, FxBuildHasher>::default();
        for rules in BTreeSet::from_iter(by_class.keys()).into_iter().map(|&class| self.api.rules(class)) {
            let read = rules.spread.iter().filter(|own| reads[usize::from(own.hard)]);
            constraints.extend(read.map(|own| Constraint::of(own, rules)));
        }
        let (hosts, mut topologies, mut movers) = (self.selected_hosts(), FxHashMap::default(), BTreeSet::new());
        for Constraint { pods, max_skew, key, left_out } in constraints {
            let matcher = self.api.matcher(pods);
            let included = topologies.entry((key.clone(), left_out)).or_insert_with_key(|(_, left_out)| {
                let mut included = HostsByDomain::new();
                for &host in hosts.iter().filter(|&&host| left_out.value(&self.hosts[host].spec) == 0) {
                    let value = self.hosts[host].spec.labels.get(&key);
                    value.into_iter().for_each(|value| included.entry(value.clone()).or_default().push(host));
                }
                included
            });
            let mut occupied = BTreeMap::<&Name, Vec<usize>>::new();
            for &pod in
                self.api.cluster().matchers.classes(matcher).iter().filter_map(|own| by_class.get(own)).flatten()
            {
                self.node_of(pod)
                    .labels
                    .get(&key)
                    .into_iter()
                    .for_each(|value| occupied.entry(value).or_default().push(pod));
            }
            let empty = included.len() - occupied.keys().filter(|value| included.contains_key(**value)).count();
            let sizes = occupied.values().map(Vec::len).chain((empty > 0).then_some(0));
            if sizes.clone().max().zip(sizes.min()).is_some_and(|(most, fewest)| most - fewest > max_skew) {
                movers.extend(self.balance(&occupied, empty, included, max_skew, needs_room));
            }
        }
        for pod in movers {
            self.evict(plugin, pod);
        }
    }

    /// Moves pods on paper from the fullest domains to the emptiest, and gives those to evict.
    fn balance(
        &self,
        occupied: &BTreeMap<&Name, Vec<usize>>,
        empty: usize,
        included: &HostsByDomain,
        max_skew: usize,
        needs_room: bool,
    ) -> Vec<usize> {
        let total: usize = occupied.values().map(Vec::len).sum();
        let mean = total as f64 / (occupied.len() + empty) as f64;
        // With more empty domains than pods, those that are left over get none and change nothing.
        let mut domains = vec![Vec::new(); empty.min(total + 1)];
        domains.extend(occupied.values().cloned());
        domains.sort_by_key(Vec::len);
        let wanting = included.iter().filter(|(value, _)| (occupied.get(value).map_or(0, Vec::len) as f64) < mean);
        let destinations = wanting.flat_map(|(_, hosts)| hosts).copied();
        let (mut known, mut evicted) = (Fits::default(), Vec::new());
        let mut fits = |pod| self.fits_another(pod, destinations.clone(), &mut known);
        for pods in &mut domains {
            // The last go first.
            pods.sort_by_cached_key(|&pod| {
                let rules = self.rules(pod);
                (
                    fits(pod),
                    rules.node_selector.is_empty() && rules.node_affinity == NodeAffinity::default(),
                    rules.priority,
                )
            });
        }
        let (mut low, mut high) = (0, domains.len() - 1);
        while low < high {
            high -= usize::from(domains[high].len() as f64 <= mean);
            let [fewer, more] = [low, high].map(|at| domains[at].len() as f64);
            let moves = (more - mean).min(mean - fewer).min((more - fewer - max_skew as f64) / 2.0).ceil() as usize;
            if moves == 0 {
                low += 1;
                continue;
            }
            let moved = domains[high].split_off(more as usize - moves);
            evicted.extend(moved.iter().filter(|&&pod| !needs_room || fits(pod)));
            domains[low].extend(moved);
        }
        evicted
    }
}
