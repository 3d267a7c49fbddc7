//! Which waiting pods each pool's next node would take, and how many nodes they need. The real one works that out for
//! every pool after every order. Here pools that no pod can tell apart share an answer, which is kept for as long as the
//! orders have no bearing on it.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::estimate::{Estimate, LikePods, estimate, spreads_by_host};
use super::template::Template;
use crate::model::Error;
use crate::scheduler::ids::NodeId;
use crate::sim::store::WhatIf;

/// Of some pools. Pods are given by their places among the waiting.
#[derive(Default)]
struct Prospect {
    /// Those that the node itself suits, whatever other pods do.
    suited: Option<Vec<usize>>,
    taken: Option<Vec<usize>>,
    /// Each with the most nodes that it was allowed.
    estimates: Vec<(u32, Estimate)>,
}

/// For one trial, in which pods and nodes only ever come.
pub struct Prospects<'a> {
    templates: &'a [Template],
    /// By pool, its place in `all`.
    places: Vec<usize>,
    all: Vec<Prospect>,
    pods: Vec<LikePods>,
    standings: Vec<Option<i64>>,
}

/// The sum of the counts that the filters read for these pods. None of those can fall, so while it stays, so do they.
/// `None` under a ResourcePolicy, which reads more.
fn standing(pods: &LikePods, what_if: &mut WhatIf<'_>) -> Option<i64> {
    let attempt = what_if.attempt(pods.probe);
    let counts = |condition: usize| attempt.cluster.counts(attempt.plan.conditions[condition].counter);
    let totals = (0..attempt.plan.conditions.len()).map(|condition| counts(condition).total());
    let domains = attempt.plan.hard_spread.iter().map(|spread| counts(spread.condition).domain_count() as i64);
    attempt.plan.units.is_empty().then(|| totals.chain(domains).sum())
}

impl<'a> Prospects<'a> {
    pub fn new(templates: &'a [Template], pods: Vec<LikePods>, what_if: &mut WhatIf<'_>) -> Prospects<'a> {
        let mut rules = BTreeSet::new();
        for pods in pods.iter().filter(|pods| pods.count > 0) {
            let attempt = what_if.attempt(pods.probe);
            rules.extend(attempt.plan.node_rules(attempt.cluster));
        }
        let mut looks = IndexSet::<_, FxBuildHasher>::default();
        let places = templates.iter().map(|own| looks.insert_full(own.looks(&rules, what_if.cluster())).0).collect();
        let standings = pods.iter().map(|pods| standing(pods, what_if)).collect();
        Prospects { templates, places, all: looks.iter().map(|_| Prospect::default()).collect(), pods, standings }
    }

    /// `pods` are the same as before, but for their counts. Since then, `touched` nodes have come or got pods.
    pub fn update(&mut self, pods: Vec<LikePods>, touched: &[NodeId], what_if: &mut WhatIf<'_>) {
        let touched: Vec<_> = touched.iter().map(|&node| what_if.node_spec(node).clone()).collect();
        let has_changed = |((new, old), known): ((&LikePods, &LikePods), &mut Option<i64>)| {
            if new.count == 0 {
                return old.count > 0;
            }
            let before = std::mem::replace(known, standing(new, what_if));
            new.count != old.count
                || before.is_none_or(|before| *known != Some(before))
                || spreads_by_host(new.probe, what_if)
                    && touched.iter().any(|own| what_if.could_use(new.probe.class, own))
        };
        let changed: Vec<bool> = pods.iter().zip(&self.pods).zip(&mut self.standings).map(has_changed).collect();
        for prospect in self.all.iter_mut().filter(|own| own.suited.iter().flatten().any(|&pods| changed[pods])) {
            (prospect.taken, prospect.estimates) = (None, Vec::new());
        }
        self.pods = pods;
    }

    /// Says whether the pool's next node would take any. It has to be asked before the questions below.
    pub fn takes_any(&mut self, pool: usize, what_if: &mut WhatIf<'_>) -> bool {
        let (template, all, prospect) = (&self.templates[pool], &self.pods, &mut self.all[self.places[pool]]);
        let find = |among: &[usize], what_if: &mut WhatIf<'_>| -> Vec<usize> {
            what_if.try_out(|what_if| {
                let node = template.add_copy(what_if);
                let is_taken = |pods: &LikePods| pods.count > 0 && pods.size.fits_in(template.room);
                among.iter().copied().filter(|&at| is_taken(&all[at]) && what_if.fits(all[at].probe, node)).collect()
            })
        };
        let suited = prospect.suited.get_or_insert_with(|| {
            let node = template.nameless_copy();
            (0..all.len()).filter(|&at| all[at].count > 0 && what_if.could_use(all[at].probe.class, &node)).collect()
        });
        let taken = prospect.taken.get_or_insert_with(|| find(suited, what_if));
        debug_assert_eq!(*taken, find(&Vec::from_iter(0..all.len()), what_if));
        !taken.is_empty()
    }

    fn taken(&self, pool: usize) -> &[usize] {
        self.all[self.places[pool]].taken.as_deref().unwrap_or_default()
    }

    pub fn takes_all_that(&self, pool: usize, other: usize) -> bool {
        let (own, others) = (self.taken(pool), self.taken(other));
        own == others || others.iter().all(|pods| own.binary_search(pods).is_ok())
    }

    pub fn estimate(&mut self, pool: usize, most_nodes: u32, what_if: &mut WhatIf<'_>) -> Result<Estimate, Error> {
        let work_out = |what_if: &mut WhatIf<'_>| {
            let taken = self.taken(pool).iter().map(|&pods| &self.pods[pods]).collect();
            estimate(taken, &self.templates[pool], most_nodes, what_if)
        };
        if let Some(&(_, known)) = self.all[self.places[pool]].estimates.iter().find(|(most, _)| *most == most_nodes) {
            debug_assert_eq!(known, work_out(what_if)?);
            return Ok(known);
        }
        let estimate = work_out(what_if)?;
        self.all[self.places[pool]].estimates.push((most_nodes, estimate));
        Ok(estimate)
    }
}
