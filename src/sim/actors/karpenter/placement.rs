//! Where the solver puts one pod: on the first node that takes it, else on a claim.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Karpenter;
use super::catalog::{Catalog, Pool};
use super::claim::{Applicant, Claim};
use super::hosts::{Bar, BarId, HostSet};
use super::open_claims::Turn;
use super::solver::{Question, Solver};
use super::survey::Survey;
use super::topology::Opening;
use crate::model::Size;
use crate::scheduler::ids::NodeId;
use crate::sim::store::{Store, WhatIf};

/// With more open domains than this, it is quicker to ask each node for its own.
const MOST_DOMAINS_TO_JOIN: usize = 16;

/// Rounded down to three binary digits, so that pods of many sizes share what they learn.
fn coarse(size: Size) -> Size {
    let [millicores, bytes] = [size.millicores, size.bytes].map(|amount| {
        let shift = (i64::BITS - amount.leading_zeros()).saturating_sub(3);
        amount >> shift << shift
    });
    Size { millicores, bytes }
}

fn has_room(node: NodeId, size: Size, store: &Store) -> bool {
    let state = &store.cluster().nodes.states[node];
    let left = state.allocatable.minus(state.load.size);
    // What a pod does not request, a node may have too little of.
    state.load.pods < state.pod_slots
        && size.fits_in(Size { millicores: left.millicores.max(0), bytes: left.bytes.max(0) })
}

impl Applicant<'_> {
    fn suits_node(&self, node: NodeId, store: &Store) -> bool {
        let spec = store.node_spec(node);
        self.untolerated(&spec.taints, store).is_none() && self.wish.preferred.matches(&spec.labels)
    }

    /// If not, no claim of the pool's takes it either.
    fn suits_pool(&self, pool: &Pool, catalog: &Catalog, store: &Store) -> bool {
        self.untolerated(&pool.spec.template.taints, store).is_none()
            && catalog.narrow(&mut pool.requirements.clone(), &self.wish.of_new_node).is_ok()
    }

    fn is_admitted_to(&self, node: NodeId, store: &Store) -> bool {
        self.openings.iter().all(|opening| opening.admits_node(node, store))
    }
}

impl Solver<'_> {
    pub fn first_node(&mut self, applicant: &Applicant<'_>, what_if: &mut WhatIf<'_>) -> Option<NodeId> {
        let found = self.search_hosts(applicant, what_if);
        debug_assert_eq!(
            found,
            self.survey.hosts.nodes.iter().copied().find(|&node| {
                let rests = self.question.spares_resting && self.survey.resting.contains(&node);
                !(rests || self.question.without.contains(&node))
                    && has_room(node, applicant.size, what_if)
                    && applicant.suits_node(node, what_if)
                    && applicant.is_admitted_to(node, what_if)
                    && what_if.attempt(applicant.pod).accepts_without_topology(node)
            })
        );
        found
    }

    fn search_hosts(&mut self, applicant: &Applicant<'_>, what_if: &mut WhatIf<'_>) -> Option<NodeId> {
        let &Applicant { pod, size, wish, rank, openings, bears_soft_taints } = applicant;
        let &Question { without, spares_resting, .. } = self.question;
        let Survey { hosts, resting, domains, .. } = &mut *self.survey;
        let shared @ [full, tight, excluded, unsuited] = [
            Bar::LacksRoom(coarse(size)),
            Bar::LacksRoom(size),
            Bar::Excluded { spares_resting },
            Bar::Unsuited { taste: wish.taste, bears_soft_taints },
        ]
        .map(|bar| hosts.id_of(bar));
        let refusal = Bar::Refuses(pod.class, pod.shape, rank);
        let bars: SmallVec<[BarId; 5]> = shared.into_iter().chain(hosts.find(refusal)).collect();
        let within = openings.iter().filter_map(|opening| match opening {
            Opening::Domains { key, domains: open, .. } if open.len() <= MOST_DOMAINS_TO_JOIN => {
                Some(open.iter().filter_map(|(domain, _)| domains.hosts_in(key, domain)).collect())
            }
            _ => None,
        });
        let needs = wish.preferred.needs().filter(|(_, values)| values.len() <= MOST_DOMAINS_TO_JOIN);
        let selected = needs.map(|(key, values)| values.iter().filter_map(|own| domains.hosts_in(key, own)).collect());
        let within: SmallVec<[SmallVec<[&HostSet; 4]>; 2]> = selected.chain(within).collect();
        let mut from = 0;
        while let Some(place) = hosts.next_open(from, &bars, &within) {
            let node = hosts.nodes[place];
            let is_untouched = || !self.answer.hosts.contains(&node);
            if !has_room(node, size, what_if) {
                hosts.bar(place, if has_room(node, coarse(size), what_if) { tight } else { full }, is_untouched());
            } else if spares_resting && resting.contains(&node) {
                hosts.bar(place, excluded, true);
            } else if without.contains(&node) {
                hosts.bar(place, excluded, false);
            } else if !applicant.suits_node(node, what_if) {
                hosts.bar(place, unsuited, true);
            } else if !applicant.is_admitted_to(node, what_if) {
                let count = |set| what_if.cluster().sets[set].tally.of(node).into();
                if openings.iter().any(|opening| opening.is_past(count)) {
                    let refusing = hosts.id_of(refusal);
                    hosts.bar(place, refusing, is_untouched());
                }
            } else if what_if.attempt(pod).accepts_without_topology(node) {
                return Some(node);
            } else {
                let refusing = hosts.id_of(refusal);
                hosts.bar(place, refusing, is_untouched());
            }
            from = place + 1;
        }
        None
    }

    /// Adds the pod to a claim, and gives that one's place.
    pub fn find_claim(&mut self, applicant: &Applicant<'_>, store: &Store) -> Option<usize> {
        let catalog = &self.karpenter.catalog;
        let is_asked =
            |&pool: &usize| self.question.asks_every_pool || applicant.suits_pool(&catalog.pools[pool], catalog, store);
        let known = self.survey.suited_pools.entry((applicant.wish.taste, applicant.bears_soft_taints));
        let pools: Arc<[usize]> = known.or_insert_with(|| (0..catalog.pools.len()).filter(is_asked).collect()).clone();
        let (pool, index) =
            self.join_claim(applicant, &pools, store).or_else(|| self.open_claim(applicant, &pools, store))?;
        let Claim { pods, room, .. } = &self.answer.claims[index];
        self.open.insert(Turn { pods: pods.len(), claim: index, pool }, *room);
        Some(index)
    }

    /// The one with the fewest pods. Like the next, it gives the places of the pool and of the claim.
    fn join_claim(&mut self, applicant: &Applicant<'_>, pools: &[usize], store: &Store) -> Option<(usize, usize)> {
        let Karpenter { catalog, market, luck, .. } = &mut *self.karpenter;
        self.open.begin_search(applicant);
        let mut from = Turn::default();
        loop {
            let turn = self.open.first_with_room(from, applicant.size, pools)?;
            let claim = &mut self.answer.claims[turn.claim];
            match claim.add(applicant, catalog, market, luck, store) {
                Ok(()) => {
                    self.open.remove(turn);
                    return Some((turn.pool, turn.claim));
                }
                Err(misfit) if claim.refuses_for_good(applicant, &misfit, store) => {
                    self.open.set_aside(turn, claim.room)
                }
                Err(_) => {}
            }
            from = Turn { pool: turn.pool + 1, ..turn };
        }
    }

    /// It is charged its largest type against the pool's limits.
    fn open_claim(&mut self, applicant: &Applicant<'_>, pools: &[usize], store: &Store) -> Option<(usize, usize)> {
        let Karpenter { catalog, market, luck, .. } = &mut *self.karpenter;
        self.answer.misfits.clear();
        for &index in pools {
            let (pool, headroom) = (&catalog.pools[index], &mut self.headroom[catalog.limits_of(index)]);
            let opened = Claim::new(pool, headroom)
                .and_then(|mut claim| claim.add(applicant, catalog, market, luck, store).map(|()| claim));
            match opened {
                Ok(claim) => {
                    for ((name, _), left) in pool.spec.limits.iter().zip(headroom) {
                        *left -= claim.kinds().map(|kind| kind.counted(name)).max().unwrap_or(0);
                    }
                    self.answer.claims.push(claim);
                    return Some((index, self.answer.claims.len() - 1));
                }
                Err(misfit) => self.answer.misfits.push(misfit),
            }
        }
        None
    }
}
