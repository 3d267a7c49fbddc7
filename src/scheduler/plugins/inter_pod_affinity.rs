//! InterPodAffinity: the pod's own affinity and anti-affinity terms, and those of other pods that match it.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/interpodaffinity/filtering.go` and `scoring.go`.

use std::sync::Arc;

use super::MAX_SCORE;
use crate::model::{AffinityTerm, Name};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::classes::term_matcher;
use crate::scheduler::cluster::counters::Bounds;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::cluster::sets::{Influence, PodSet, Stage};
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::ids::{CounterId, MatcherId};
use crate::scheduler::plan::{AtMost, Bound, Cell, Draft, Limit, Scorer};
use crate::scheduler::refusal::Refusal;

pub fn add_filters(draft: &mut Draft<'_>) {
    let pod = draft.pod.clone();
    require_peers(draft, &pod.affinity.required);
    for term in &pod.anti_affinity.required {
        let counter = matching_counter(draft, term);
        draft.require(counter, AtMost(0), Refusal::PodAntiAffinity);
    }
    let forbidding = terms_of_others(draft).into_iter().filter(|(.., influence)| *influence == Influence::Forbids);
    let counters: Arc<[CounterId]> =
        forbidding.map(|(set, key, _)| draft.plain_counter(set, TopologyKey::Label(key))).collect();
    let has_own_terms = !(pod.affinity.required.is_empty() && pod.anti_affinity.required.is_empty());
    for &counter in &*counters {
        draft.require(counter, Unwelcome { has_own_terms, all_terms: counters.clone() }, Refusal::ExistingAntiAffinity);
    }
}

#[derive(Debug, Clone)]
struct Unwelcome {
    has_own_terms: bool,
    all_terms: Arc<[CounterId]>,
}

impl Bound for Unwelcome {
    fn limit(&self, cluster: &Cluster) -> Limit {
        // With nothing to check on any node, kube-scheduler skips the plugin, and so overlooks nominated pods' terms.
        let is_skipped = !self.has_own_terms
            && !cluster.nominations.is_zero()
            && self.all_terms.iter().all(|&counter| cluster.counts(counter).total() == 0);
        if is_skipped { Limit { bounds: Bounds::ANY, waived_at: None } } else { AtMost(0).limit(cluster) }
    }
}

/// Only a pod that matches all the terms is a peer.
fn require_peers(draft: &mut Draft<'_>, terms: &[AffinityTerm]) {
    if terms.is_empty() {
        return;
    }
    let matchers: Vec<MatcherId> =
        terms.iter().map(|term| draft.cluster.matchers.intern(term_matcher(term, &draft.pod))).collect();
    let is_own_peer = matchers.iter().all(|matcher| draft.cluster.matchers.matching(draft.class).contains(matcher));
    let keys: Vec<Name> = terms.iter().map(|term| term.topology_key.clone()).collect();
    draft.refuse(NodeRule::LacksKeys(keys.clone()), Refusal::PodAffinity);
    let peers = PodSet::Matching(matchers, Stage::OnNode);
    let counters: Vec<CounterId> =
        keys.into_iter().map(|key| draft.plain_counter(peers.clone(), TopologyKey::Label(key))).collect();
    for &counter in &counters {
        draft.require(counter, NeedsPeer { is_own_peer, all_terms: counters.clone() }, Refusal::PodAffinity);
    }
}

#[derive(Debug, Clone)]
struct NeedsPeer {
    is_own_peer: bool,
    all_terms: Vec<CounterId>,
}

impl Bound for NeedsPeer {
    fn limit(&self, cluster: &Cluster) -> Limit {
        let peers = self.all_terms.iter().map(|&counter| cluster.counts(counter).total()).max().unwrap_or(0);
        // The first of a group that keeps together may go anywhere.
        let is_first = self.is_own_peer && peers == 0;
        let bounds = if is_first { Bounds::ANY } else { Bounds { at_least: 1, ..Bounds::ANY } };
        Limit { bounds, waived_at: self.is_own_peer.then_some(-peers) }
    }
}

fn matching_counter(draft: &mut Draft<'_>, term: &AffinityTerm) -> CounterId {
    let matcher = draft.cluster.matchers.intern(term_matcher(term, &draft.pod));
    draft.plain_counter(PodSet::Matching(vec![matcher], Stage::OnNode), TopologyKey::Label(term.topology_key.clone()))
}

/// The terms that match this class, whichever pods carry them.
fn terms_of_others(draft: &Draft<'_>) -> Vec<(PodSet, Name, Influence)> {
    let sets = draft.cluster.sets_about(draft.class).into_iter().map(|set| draft.cluster.sets.key(set));
    sets.filter_map(|set| match set {
        PodSet::Carrying { key, influence, .. } => Some((set.clone(), key.clone(), *influence)),
        _ => None,
    })
    .collect()
}

pub fn scorer(draft: &mut Draft<'_>) -> Option<Box<dyn Scorer>> {
    let pod = draft.pod.clone();
    let own = (pod.affinity.preferred.iter().map(|(weight, term)| (term, *weight)))
        .chain(pod.anti_affinity.preferred.iter().map(|(weight, term)| (term, -weight)));
    let mut weights: Vec<(CounterId, i64)> =
        own.map(|(term, weight)| (matching_counter(draft, term), weight)).collect();
    if weights.is_empty() && draft.profile.ignore_preferred_terms_of_existing_pods {
        return None;
    }
    for (set, key, influence) in terms_of_others(draft) {
        let weight = match influence {
            Influence::Forbids => continue,
            Influence::Requires => draft.profile.hard_pod_affinity_weight,
            Influence::Prefers(weight) => weight,
        };
        weights.push((draft.plain_counter(set, TopologyKey::Label(key)), weight));
    }
    (!weights.is_empty()).then(|| Box::new(AffinityScorer { weights }) as _)
}

#[derive(Debug, Clone)]
struct AffinityScorer {
    weights: Vec<(CounterId, i64)>,
}

impl Scorer for AffinityScorer {
    fn planes<'a>(&'a self, cluster: &'a Cluster, planes: &mut dyn FnMut(&'a [u64])) {
        let counted = self.weights.iter().map(|&(counter, _)| cluster.counts(counter));
        counted.filter(|counts| counts.total() > 0).for_each(|counts| counts.planes(planes));
    }

    fn score(&self, cluster: &Cluster, cells: &[Cell], scores: &mut [i64]) {
        for &(counter, weight) in &self.weights {
            let counts = cluster.counts(counter);
            if counts.total() > 0 {
                for (score, cell) in scores.iter_mut().zip(cells) {
                    *score += counts.at(cell.position).map_or(0, |(_, count)| count * weight);
                }
            }
        }
        let (lowest, highest) = scores.iter().fold((i64::MAX, i64::MIN), |(low, high), &s| (low.min(s), high.max(s)));
        let range = highest.saturating_sub(lowest).max(1) as f64;
        // In floats, as kube-scheduler does it: 29 of 100 comes to 28.
        scores.iter_mut().for_each(|score| *score = (MAX_SCORE as f64 * ((*score - lowest) as f64 / range)) as i64);
    }
}
