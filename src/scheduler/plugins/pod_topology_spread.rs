//! PodTopologySpread: hard constraints filter, soft ones score, and a pod with neither gets the defaults.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/podtopologyspread/filtering.go` and `scoring.go`.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::{MAX_SCORE, node_affinity};
use crate::model::{
    HOSTNAME_LABEL, Labels, NodeTerm, Operator, Requirement, Selector, SpreadConstraint, SpreadMode, ZONE_LABEL,
};
use crate::scheduler::bits::{self, QUAD, WORD};
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::classes::narrowed;
use crate::scheduler::cluster::counters::{Bounds, Counts};
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::cluster::sets::{PodSet, Stage};
use crate::scheduler::cluster::tally::Tally;
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::ids::{CounterId, RuleId};
use crate::scheduler::plan::{Bound, Cell, Draft, HardSpread, Limit, Plan, Scorer};
use crate::scheduler::refusal::Refusal;
use crate::scheduler::window::Part;

/// The hard or the soft constraints that apply, with their selectors worked out.
fn constraints(draft: &Draft<'_>, hard: bool) -> Vec<SpreadConstraint> {
    let pod = &draft.pod;
    let with_own_selector = |constraint: &SpreadConstraint| SpreadConstraint {
        selector: narrowed(constraint.selector.as_ref(), &pod.labels, &constraint.match_label_keys, &[]),
        ..constraint.clone()
    };
    let mut all: Vec<SpreadConstraint> = if pod.spread.is_empty() {
        default_constraints(draft)
    } else {
        pod.spread.iter().map(with_own_selector).collect()
    };
    for constraint in &mut all {
        constraint.hard &= !(draft.mode == SpreadMode::Anyway && &*constraint.topology_key == ZONE_LABEL);
    }
    all.retain(|constraint| constraint.hard == hard);
    all
}

fn default_constraints(draft: &Draft<'_>) -> Vec<SpreadConstraint> {
    let cluster = &draft.cluster;
    let services = cluster.services.selecting(&cluster.matchers, draft.class);
    let labels: Labels = services.flat_map(|s| s.selector.iter()).map(|(k, v)| (k.clone(), v.clone())).collect();
    let mut selector = Selector::from_labels(&labels);
    selector.0.extend(cluster.classes.key(draft.class).owner_selector.iter().flat_map(|owner| owner.0.clone()));
    if selector.is_empty() {
        return Vec::new();
    }
    let system = |key: &str, max_skew| SpreadConstraint {
        max_skew,
        topology_key: key.into(),
        hard: false,
        selector: None,
        min_domains: 1,
        honor_affinity: true,
        honor_taints: false,
        match_label_keys: Vec::new(),
    };
    let defaults = draft.profile.default_constraints.clone();
    let mut defaults = defaults.unwrap_or_else(|| vec![system(HOSTNAME_LABEL, 3), system(ZONE_LABEL, 5)]);
    defaults.iter_mut().for_each(|constraint| constraint.selector = narrowed(Some(&selector), &labels, &[], &[]));
    defaults
}

fn lacks_keys(constraints: &[SpreadConstraint]) -> NodeRule {
    NodeRule::LacksKeys(constraints.iter().map(|constraint| constraint.topology_key.clone()).collect())
}

/// Counts the constraint's pods that have reached `stage`, on the nodes that have the keys of all of `group`.
pub fn counter(
    draft: &mut Draft<'_>,
    constraint: &SpreadConstraint,
    group: &[SpreadConstraint],
    stage: Stage,
) -> CounterId {
    let mut excluded = vec![lacks_keys(group)];
    excluded.extend(constraint.honor_affinity.then(|| node_affinity::unselected(&draft.pod)));
    excluded.extend(constraint.honor_taints.then(|| NodeRule::Untolerated(draft.tolerations.clone())));
    // The empty selector matches every pod, yet kube-scheduler counts none for it.
    let selector = constraint.selector.clone().filter(|selector| !selector.is_empty());
    let matcher = draft.cluster.matchers.intern(Matcher::within(&draft.pod.namespace, selector));
    let key = TopologyKey::Label(constraint.topology_key.clone());
    draft.counter(PodSet::Matching(vec![matcher], stage), key, NodeRule::Any(excluded))
}

pub fn add_filters(draft: &mut Draft<'_>) {
    let hard = constraints(draft, true);
    for constraint in &hard {
        draft.refuse(NodeRule::LacksKeys(vec![constraint.topology_key.clone()]), Refusal::SpreadLabel);
        let counter = counter(draft, constraint, &hard, Stage::NotTerminating);
        let condition = draft.require(counter, MaxSkew::new(draft, constraint, counter), Refusal::Spread);
        draft.plan.hard_spread.push(HardSpread { constraint: constraint.clone(), condition, gate: None });
    }
}

/// Refuses the nodes of the domains that are too far ahead, for keys with few. No new node can open one.
pub fn closed_domains(cluster: &Cluster, plan: &Plan, limits: &[Limit]) -> Option<NodeRule> {
    const MOST_DOMAINS: usize = 6;
    let outside_them = |spread: &HardSpread| {
        let (counts, bounds) =
            (cluster.counts(plan.conditions[spread.condition].counter), limits[spread.condition].bounds);
        let domains = Some(counts.by_domain()).filter(|domains| domains.len() <= MOST_DOMAINS)?.iter().enumerate();
        let closed = domains.filter(|&(domain, &count)| !bounds.allow(domain, count));
        let names: Vec<_> = closed.map(|(domain, _)| counts.topology.name(domain)).collect();
        (!names.is_empty())
            .then(|| Requirement { key: spread.constraint.topology_key.clone(), operator: Operator::NotIn(names) })
    };
    let requirements: Vec<_> = plan.hard_spread.iter().filter_map(outside_them).collect();
    (!requirements.is_empty()).then(|| NodeRule::MatchesNoTerm(vec![NodeTerm::of(requirements)]))
}

/// With the pod added, a domain may be at most `maxSkew` above the lowest *other* domain of `floor`.
///
/// kube-scheduler takes the lowest of all domains. That comes to the same, since a domain is never too far above
/// itself, and this form also serves the strict gate and the pods that preemption takes off a node.
#[derive(Debug, Clone)]
pub struct MaxSkew {
    headroom: i64,
    min_domains: usize,
    floor: CounterId,
}

impl MaxSkew {
    pub fn new(draft: &Draft<'_>, constraint: &SpreadConstraint, floor: CounterId) -> MaxSkew {
        let headroom = constraint.headroom(&draft.pod.labels);
        MaxSkew { headroom, min_domains: constraint.min_domains as usize, floor }
    }
}

impl Bound for MaxSkew {
    fn limit(&self, cluster: &Cluster) -> Limit {
        let floor = cluster.counts(self.floor);
        let bounds = match floor.lowest().filter(|_| floor.domain_count() >= self.min_domains) {
            None => Bounds { at_most: self.headroom, ..Bounds::ANY },
            Some(lowest) => {
                let own = lowest.runner_up.map_or(Bounds::ANY.at_most, |count| count + self.headroom);
                Bounds { at_most: lowest.count + self.headroom, exception: Some((lowest.domain, own)), ..Bounds::ANY }
            }
        };
        Limit { bounds, waived_at: None }
    }
}

pub fn scorer(draft: &mut Draft<'_>) -> Option<Box<dyn Scorer>> {
    let soft = constraints(draft, false);
    if soft.is_empty() {
        return None;
    }
    // Under the system's defaults alone, a node that lacks a key stays in.
    let needs_all_keys = !draft.pod.spread.is_empty() || draft.profile.default_constraints.is_some();
    let group = if needs_all_keys { &soft[..] } else { &[] };
    let terms = soft.iter().map(|constraint| SoftTerm {
        counter: counter(draft, constraint, group, Stage::NotTerminating),
        by_host: &*constraint.topology_key == HOSTNAME_LABEL,
        slack: f64::from(constraint.max_skew) - 1.0,
    });
    Some(Box::new(SpreadScorer { terms: terms.collect(), ignored: draft.rule(lacks_keys(group)) }))
}

#[derive(Debug, Clone)]
struct SoftTerm {
    counter: CounterId,
    /// The hostname key counts the node's own pods, even if two nodes share the label.
    by_host: bool,
    slack: f64,
}

#[derive(Debug, Clone)]
struct SpreadScorer {
    terms: Vec<SoftTerm>,
    ignored: RuleId,
}

/// Lacking the key counts as one more domain.
fn domains_among(counts: &Counts<'_>, cells: &[Cell]) -> usize {
    let code = |cell: &Cell| counts.topology.codes.at(cell.position);
    if counts.topology.is_per_node() {
        let labelled = || cells.iter().filter(|cell| counts.topology.missing.at(cell.position) == 0);
        labelled().map(|cell| cell.size).sum::<usize>() + usize::from(labelled().count() < cells.len())
    } else if counts.topology.domain_limit() < u64::BITS as usize {
        cells.iter().fold(0u64, |seen, cell| seen | 1 << code(cell)).count_ones() as usize
    } else {
        cells.iter().map(code).collect::<FxHashSet<_>>().len()
    }
}

/// The same for small domains, which cells don't keep apart.
fn domains_in_window(counts: &Counts<'_>, window: &[Part], ignored: &Tally) -> usize {
    let (topology, mut seen) = (counts.topology, vec![false; counts.topology.domain_limit()]);
    let (mut domains, mut has_unlabelled) = (0, false);
    for (word, nodes) in window.iter().flat_map(|part| (part.quad as usize * QUAD..).zip(part.nodes)) {
        let (nodes, missing) = (nodes & !ignored.nonzero(word), topology.missing.nonzero(word));
        has_unlabelled |= nodes & missing != 0;
        if domains < topology.occupied_domains() {
            let own = bits::ones(nodes).filter_map(|lane| counts.domain_at(word * WORD + lane));
            own.for_each(|domain| domains += usize::from(!std::mem::replace(&mut seen[domain], true)));
        }
    }
    domains + usize::from(has_unlabelled)
}

/// Remembered for the usual windows.
fn weight_among(domains: usize) -> f64 {
    let weight = |domains: usize| libm::log((domains + 2) as f64);
    static KNOWN: OnceLock<[f64; 1024]> = OnceLock::new();
    KNOWN.get_or_init(|| std::array::from_fn(weight)).get(domains).copied().unwrap_or_else(|| weight(domains))
}

impl SpreadScorer {
    /// For cells that have all the keys that they need.
    fn score_all(&self, cluster: &Cluster, window: &[Part], cells: &[Cell], scores: &mut [i64]) {
        let mut sums: SmallVec<[f64; 16]> = smallvec![0.0; cells.len()];
        for term in &self.terms {
            let counts = cluster.counts(term.counter);
            let domains = if term.by_host {
                cells.iter().map(|cell| cell.size).sum()
            } else if counts.has_small_domains() && !window.is_empty() {
                domains_in_window(&counts, window, &cluster.rules[self.ignored].tally)
            } else {
                domains_among(&counts, cells)
            };
            let weight = weight_among(domains);
            for (sum, &Cell { position, .. }) in sums.iter_mut().zip(cells) {
                let count = match term.by_host {
                    true => (counts.topology.missing.at(position) == 0).then(|| counts.by_node.at(position).into()),
                    false => counts.at(position).map(|(_, count)| count),
                };
                *sum += count.map_or(0.0, |count: i64| count as f64 * weight + term.slack);
            }
        }
        let (mut lowest, mut highest) = (i64::MAX, 0);
        for (score, sum) in scores.iter_mut().zip(&sums) {
            *score = (sum + 0.5) as i64;
            (lowest, highest) = (lowest.min(*score), highest.max(*score));
        }
        for score in scores {
            *score = if highest == 0 { MAX_SCORE } else { MAX_SCORE * (highest + lowest - *score) / highest };
        }
    }
}

impl Scorer for SpreadScorer {
    fn planes<'a>(&'a self, cluster: &'a Cluster, planes: &mut dyn FnMut(&'a [u64])) {
        for term in &self.terms {
            let counts = cluster.counts(term.counter);
            if term.by_host {
                counts.topology.missing.planes().chain(counts.by_node.planes()).for_each(&mut *planes);
            } else {
                counts.planes(planes);
            }
        }
    }

    fn score(&self, cluster: &Cluster, cells: &[Cell], scores: &mut [i64]) {
        self.score_window(cluster, &[], cells, scores);
    }

    fn score_window(&self, cluster: &Cluster, window: &[Part], cells: &[Cell], scores: &mut [i64]) {
        let ignored = &cluster.rules[self.ignored].tally;
        if ignored.is_zero() {
            return self.score_all(cluster, window, cells, scores);
        }
        let is_scored = |cell: &Cell| ignored.at(cell.position) == 0;
        let scored: Vec<Cell> = cells.iter().copied().filter(is_scored).collect();
        let mut found = vec![0; scored.len()];
        self.score_all(cluster, window, &scored, &mut found);
        let places = scores.iter_mut().zip(cells).filter(|(_, cell)| is_scored(cell));
        places.zip(found).for_each(|((score, _), found)| *score = found);
    }
}
