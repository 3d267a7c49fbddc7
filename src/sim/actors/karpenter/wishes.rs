//! What Karpenter asks of a node for a pod. Preferences start as requirements, and each failure drops one.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/preferences.go` and `volumetopology.go`.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::requirements::{Requirements, usual_key};
use super::topology::{Demand, Rule, Scope};
use crate::model::{
    AffinityTerm, Cloud, Name, NodeTerm, Operator, PodRules, Requirement, Selector, SpreadConstraint, SpreadMode,
    Toleration, ZONE_LABEL,
};
use crate::scheduler::cluster::classes::{narrowed, term_matcher};
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::cluster::mounts::Mounts;
use crate::scheduler::ids::ClassId;
use crate::sim::store::WhatIf;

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

/// By class, the most demanding first.
#[derive(Clone, Default)]
pub struct Wishes {
    by_class: FxHashMap<ClassId, Arc<[Wish]>>,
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
    pub fn of(&mut self, class: ClassId, what_if: &mut WhatIf<'_>) -> Arc<[Wish]> {
        if let Some(known) = self.by_class.get(&class) {
            return known.clone();
        }
        let all: Arc<[Wish]> = self.work_out(class, what_if).unwrap_or_default().into();
        self.by_class.entry(class).or_insert(all).clone()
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
        Rule { demand, set, counts_itself, scope: self.scopes.insert_full(scope).0 }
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
