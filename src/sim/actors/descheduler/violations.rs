//! The plugins that evict a pod for breaking a rule of its own: taints, node affinity and anti-affinity.
//!
//! Follows the descheduler's `pkg/framework/plugins/removepodsviolating*`.

use rustc_hash::FxHashMap;

use super::pass::{Fits, Pass, shunned_by};
use crate::model::{DeschedulerPlugin, Effect, Name, Taint};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::ids::{ClassId, MatcherId};
use crate::scheduler::unselected;

impl Pass<'_, '_> {
    pub fn node_taints(
        &mut self,
        plugin: &DeschedulerPlugin,
        prefer_no_schedule: bool,
        included: &[Name],
        excluded: &[Name],
    ) {
        let counts = |taint: &Taint| {
            let is_it =
                |listed: &Name| *listed == taint.key || listed.split_once('=') == Some((&taint.key, &taint.value));
            (taint.effect == Effect::NoSchedule || taint.effect == Effect::PreferNoSchedule && prefer_no_schedule)
                && (included.is_empty() || included.iter().any(is_it))
                && !excluded.iter().any(is_it)
        };
        let violates = |pass: &Self, pod| {
            pass.node_of(pod)
                .taints
                .iter()
                .any(|taint| counts(taint) && !taint.is_tolerated_by(&pass.rules(pod).tolerations))
        };
        for pod in self.candidates(plugin, violates) {
            self.evict(plugin, pod);
        }
    }

    pub fn node_affinity(&mut self, plugin: &DeschedulerPlugin, is_required: bool) {
        let (hosts, mut fits, mut best) = (self.selected_hosts(), Fits::default(), FxHashMap::default());
        let may_violate = |pass: &Self, pod| match pass.rules(pod) {
            rules if is_required => {
                rules.node_affinity.required.is_some() && unselected(rules).value(pass.node_of(pod)) != 0
            }
            rules => !rules.node_affinity.preferred.is_empty(),
        };
        for pod in self.candidates(plugin, may_violate) {
            if !is_required {
                let weight = NodeRule::Preference(self.rules(pod).node_affinity.preferred.clone());
                let own = weight.value(self.node_of(pod));
                let highest = |weight: &NodeRule| hosts.iter().map(|&host| weight.value(&self.hosts[host].spec)).max();
                if *best.entry(weight).or_insert_with_key(highest) <= Some(own) {
                    continue;
                }
            }
            if self.fits_on(pod, &self.hosts[self.pods[pod].host], false)
                || self.fits_another(pod, hosts.iter().copied(), &mut fits)
            {
                self.evict(plugin, pod);
            }
        }
    }

    pub fn by_class(&self, pods: impl Iterator<Item = usize>) -> FxHashMap<ClassId, Vec<usize>> {
        let mut by_class = FxHashMap::<_, Vec<_>>::default();
        pods.for_each(|pod| by_class.entry(self.pods[pod].class).or_default().push(pod));
        by_class
    }

    pub fn anti_affinity(&mut self, plugin: &DeschedulerPlugin) {
        let mut pods = self.candidates(plugin, |pass, pod| !pass.rules(pod).anti_affinity.required.is_empty());
        if pods.is_empty() {
            return;
        }
        self.sort_for_eviction(&mut pods);
        // Protected pods are shunned too.
        let by_class = self.by_class((0..self.pods.len()).filter(|&pod| self.is_in_scope(plugin, pod)));
        let mut terms = FxHashMap::<ClassId, Vec<(MatcherId, Name)>>::default();
        // For each selector and topology key: its pods in each domain.
        let mut counts = FxHashMap::<MatcherId, FxHashMap<Name, FxHashMap<Name, u32>>>::default();
        for &pod in &pods {
            let class = self.pods[pod].class;
            terms.entry(class).or_insert_with(|| {
                let rules = self.api.rules(class).clone();
                let own = rules.anti_affinity.required.iter();
                own.map(|term| (self.api.matcher(shunned_by(term, &rules)), term.topology_key.clone())).collect()
            });
            for (matcher, key) in &terms[&class] {
                counts.entry(*matcher).or_default().entry(key.clone()).or_insert_with(|| {
                    let mut domains = FxHashMap::default();
                    let shunned =
                        self.api.cluster().matchers.classes(*matcher).iter().filter_map(|own| by_class.get(own));
                    let values = shunned.flatten().filter_map(|&other| self.node_of(other).labels.get(key));
                    values.for_each(|value| *domains.entry(value.clone()).or_default() += 1);
                    domains
                });
            }
        }
        for pod in pods {
            let class = self.pods[pod].class;
            let has_company = |(matcher, key): &(MatcherId, Name)| {
                let itself = u32::from(self.api.cluster().matchers.matching(class).contains(matcher));
                self.node_of(pod)
                    .labels
                    .get(key)
                    .and_then(|value| counts[matcher][key].get(value))
                    .is_some_and(|all| *all > itself)
            };
            if terms[&class].iter().any(has_company) && self.evict(plugin, pod) {
                for matcher in self.api.cluster().matchers.matching(class) {
                    for (key, domains) in counts.get_mut(matcher).into_iter().flatten() {
                        let count = self.node_of(pod).labels.get(key).and_then(|value| domains.get_mut(value));
                        count.into_iter().for_each(|count| *count -= 1);
                    }
                }
            }
        }
    }
}
