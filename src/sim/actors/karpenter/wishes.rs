//! What Karpenter asks of a node for a pod. Preferences start as requirements, and each failure drops one.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/preferences.go` and `volumetopology.go`.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::requirements::{Requirements, usual_key};
use super::topology::{Demand, Rule, Scope};
use crate::model::{
    AffinityTerm, Cloud, Name, NodeTerm, Operator, PodRules, Requirement, Selector, SpreadConstraint, SpreadMode,
    Toleration, ZONE_LABEL,
};
use crate::scheduler::Probe;
use crate::scheduler::cluster::classes::{narrowed, term_matcher};
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::cluster::mounts::Mounts;
use crate::scheduler::cluster::sets::{Influence, PodSet};
use crate::scheduler::ids::{ClassId, SetId, grown};
use crate::sim::store::{Store, WhatIf};

/// One try at placing a pod.
#[derive(Debug)]
pub struct Wish {
    /// Of the pod alone, and without its preferred term: a spread's minimum is taken within these.
    pub required: Requirements,
    pub preferred: Requirements,
    /// The same, and where its volumes can be.
    pub of_new_node: Requirements,
    /// Equal for wishes that ask the same of labels, and whose pods have the same tolerations.
    pub taste: usize,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Default)]
pub struct Wishes {
    /// The most demanding first.
    by_class: Vec<Option<Arc<[Wish]>>>,
    /// By set, the rules that count its pods.
    readers: Vec<SmallVec<[Rule; 1]>>,
    /// For each set of pods with an anti-affinity: what that asks of the pods that it matches.
    shunning: FxHashMap<SetId, Rule>,
    sets_seen: usize,
    pub scopes: IndexSet<Scope, FxBuildHasher>,
    tastes: IndexSet<(Requirements, Requirements, Vec<Toleration>), FxBuildHasher>,
}

/// The node selector with each of the required alternatives. Karpenter launches nothing for one that names nodes.
pub fn node_terms(rules: &PodRules, cloud: &Cloud) -> Vec<Requirements> {
    let Ok(selector) = Requirements::default().with(&Selector::from_labels(&rules.node_selector).0, cloud) else {
        return Vec::new();
    };
    let Some(terms) = &rules.node_affinity.required else { return vec![selector] };
    let usable = terms.iter().filter(|term| term.names.is_empty() && !term.labels.is_empty());
    usable.filter_map(|term| selector.clone().with(&term.labels.0, cloud).ok()).collect()
}

/// Alternatives that each list values of one label, as allowed topologies do, are taken together. Of others, the first.
fn of_any_term(terms: &[NodeTerm]) -> Option<Vec<Requirement>> {
    let mut all = terms.first()?.requirements();
    for term in &terms[1..] {
        if let (
            [Requirement { key, operator: Operator::In(values) }],
            [Requirement { key: other, operator: Operator::In(more) }],
        ) = (&mut all[..], &term.labels.0[..])
            && key == other
        {
            values.extend(more.iter().cloned());
        }
    }
    Some(all)
}

/// `None` if no new node could have its volumes.
fn of_volumes(mounts: &Mounts) -> Option<Vec<Requirement>> {
    let terms = mounts
        .bound
        .iter()
        .map(|reach| &reach.node_affinity)
        .chain(mounts.waiting.iter().map(|claim| &claim.provisioned_on));
    let zones = mounts.bound.iter().flat_map(|reach| &reach.zone_labels);
    let zones = zones.map(|(key, values)| Requirement { key: key.clone(), operator: Operator::In(values.clone()) });
    let terms: Vec<_> = terms.flatten().map(|terms| of_any_term(terms)).collect::<Option<_>>()?;
    Some(terms.into_iter().flatten().chain(zones).collect())
}

/// The next to be dropped is first.
fn heaviest_first<T>(terms: &[(i64, T)], are_wanted: bool) -> Vec<&T> {
    let mut terms: Vec<_> = terms.iter().filter(|_| are_wanted).collect();
    terms.sort_by_key(|(weight, _)| Reverse(*weight));
    terms.into_iter().map(|(_, term)| term).collect()
}

impl Wishes {
    pub fn of(&mut self, class: ClassId, what_if: &mut WhatIf<'_>) -> &Arc<[Wish]> {
        if grown(&mut self.by_class, class.index()).is_none() {
            self.by_class[class.index()] = self.work_out(class, what_if).map(Arc::from);
        }
        self.by_class[class.index()].get_or_insert_default()
    }

    /// Has to come before the next two questions.
    pub fn learn(&mut self, pods: &[Probe], what_if: &mut WhatIf<'_>) {
        pods.iter().for_each(|pod| _ = self.of(pod.class, what_if));
        let sets = &what_if.cluster().sets;
        for set in (std::mem::replace(&mut self.sets_seen, sets.len())..sets.len()).map(SetId::new) {
            if let PodSet::Carrying { key, influence: Influence::Forbids, .. } = sets.key(set) {
                let scope = self.scopes.insert_full(Scope::whole(key.clone())).0;
                let rule = self.enrol(Rule { demand: Demand::Solitude, set, counts_itself: false, scope });
                self.shunning.insert(set, rule);
            }
        }
    }

    /// Other pods' anti-affinity.
    pub fn shunned_by(&self, class: ClassId, store: &Store) -> Vec<Rule> {
        if self.shunning.is_empty() {
            return Vec::new();
        }
        store.cluster().sets_about(class).iter().filter_map(|set| self.shunning.get(set)).copied().collect()
    }

    /// The rules of any pod that count those of the class.
    pub fn counting<'a>(&'a self, class: ClassId, store: &'a Store) -> impl Iterator<Item = &'a Rule> {
        store.cluster().classes[class].sets.iter().filter_map(|set| self.readers.get(set.index())).flatten()
    }

    fn enrol(&mut self, rule: Rule) -> Rule {
        let known = grown(&mut self.readers, rule.set.index());
        known.extend((!known.contains(&rule)).then_some(rule));
        rule
    }

    fn work_out(&mut self, class: ClassId, what_if: &mut WhatIf<'_>) -> Option<Vec<Wish>> {
        let (spec, scenario) = (what_if.cluster().classes.key(class), what_if.scenario());
        let (pod, volumes, cloud) = (spec.rules.clone(), of_volumes(&spec.mounts)?, scenario.cloud.clone());
        let (prefers, is_lax) =
            (!scenario.karpenter.as_ref()?.ignores_preferences, scenario.spread == SpreadMode::Anyway);
        let is_hard = |own: &&SpreadConstraint| own.hard && !(is_lax && &*own.topology_key == ZONE_LABEL);
        let (terms, node_preferences) =
            (node_terms(&pod, &cloud), heaviest_first(&pod.node_affinity.preferred, prefers));
        let (mut hard, mut soft) = (Vec::new(), Vec::new());
        for (demand, own) in [(Demand::Company, &pod.affinity), (Demand::Solitude, &pod.anti_affinity)] {
            hard.extend(own.required.iter().map(|term| self.affinity(demand, term, &pod, class, what_if)));
            soft.extend(
                heaviest_first(&own.preferred, prefers)
                    .into_iter()
                    .map(|term| self.affinity(demand, term, &pod, class, what_if)),
            );
        }
        let soft_affinities = soft.len();
        for own in pod.spread.iter().filter(|own| prefers || is_hard(own)) {
            (if is_hard(&own) { &mut hard } else { &mut soft }).push(self.spread(own, &pod, &terms, class, what_if));
        }
        // In this order go required alternatives, pod affinities, node preferences and spreads.
        let last_term = terms.len().checked_sub(1)?;
        let wish = |dropped: usize| {
            let past_terms = dropped.saturating_sub(last_term);
            let of_nodes = past_terms.saturating_sub(soft_affinities).min(node_preferences.len());
            let required = terms[dropped.min(last_term)].clone();
            let preferred = required
                .clone()
                .with(node_preferences.get(of_nodes).iter().flat_map(|term| &term.labels.0), &cloud)
                .ok()?;
            let of_new_node = preferred.clone().with(&volumes, &cloud).ok()?;
            let taste = self.tastes.insert_full((preferred.clone(), of_new_node.clone(), pod.tolerations.clone())).0;
            let rules = [&hard[..], &soft[past_terms - of_nodes..]].concat();
            Some(Wish { required, preferred, of_new_node, taste, rules })
        };
        Some((0..=last_term + soft.len() + node_preferences.len()).filter_map(wish).collect())
    }

    fn rule(&mut self, demand: Demand, pods: Matcher, scope: Scope, class: ClassId, what_if: &mut WhatIf<'_>) -> Rule {
        let set = what_if.pods_matching(pods);
        let counts_itself = what_if.cluster().classes[class].sets.contains(&set);
        let scope = self.scopes.insert_full(scope).0;
        self.enrol(Rule { demand, set, counts_itself, scope })
    }

    fn affinity(
        &mut self,
        demand: Demand,
        term: &AffinityTerm,
        pod: &PodRules,
        class: ClassId,
        what_if: &mut WhatIf<'_>,
    ) -> Rule {
        let scope = Scope::whole(usual_key(&term.topology_key, &what_if.scenario().cloud));
        self.rule(demand, term_matcher(term, pod), scope, class, what_if)
    }

    fn spread(
        &mut self,
        own: &SpreadConstraint,
        pod: &PodRules,
        terms: &[Requirements],
        class: ClassId,
        what_if: &mut WhatIf<'_>,
    ) -> Rule {
        let key: Name = usual_key(&own.topology_key, &what_if.scenario().cloud);
        let scope = Scope {
            key,
            terms: own.honor_affinity.then(|| terms.to_vec()),
            tolerations: own.honor_taints.then(|| pod.tolerations.clone()),
        };
        let pods =
            Matcher::within(&pod.namespace, narrowed(own.selector.as_ref(), &pod.labels, &own.match_label_keys, &[]));
        self.rule(Demand::Spread { max_skew: own.max_skew, min_domains: own.min_domains }, pods, scope, class, what_if)
    }
}
