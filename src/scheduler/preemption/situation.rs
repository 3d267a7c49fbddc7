//! All that the choice of victims on a node depends on, beside the node itself and the budgets.

use smallvec::SmallVec;

use crate::scheduler::attempt::Attempt;
use crate::scheduler::cluster::counters::Counts;
use crate::scheduler::ids::ShapeId;

#[derive(Debug, Clone, PartialEq)]
pub struct Situation {
    plan: usize,
    shape: ShapeId,
    /// One for each of the plan's conditions.
    leeways: SmallVec<[Leeway; 2]>,
}

/// How far the count of the node's domain may move, as far as the node's pods and nominees could move it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Leeway {
    up: i64,
    down: i64,
    waived_at: Option<i64>,
}

/// Works out one preemptor's situation on node after node.
pub struct Surveyor<'a> {
    attempt: Attempt<'a>,
    counts: Vec<Counts<'a>>,
    situation: Situation,
}

impl<'a> Surveyor<'a> {
    pub fn new(attempt: Attempt<'a>) -> Surveyor<'a> {
        let counts = Vec::from_iter(attempt.plan.conditions.iter().map(|own| attempt.cluster.counts(own.counter)));
        let leeways = attempt.limits.iter().map(|limit| Leeway { waived_at: limit.waived_at, ..Leeway::default() });
        let situation = Situation { plan: attempt.plan.serial, shape: attempt.probe.shape, leeways: leeways.collect() };
        Surveyor { attempt, counts, situation }
    }

    #[inline]
    pub fn at(&mut self, position: usize) -> &Situation {
        let Attempt { cluster, limits, .. } = self.attempt;
        let nominees = i64::from(cluster.nominations.at(position));
        let residents = || cluster.nodes.at(position).residents.len() as i64;
        for ((leeway, counts), limit) in self.situation.leeways.iter_mut().zip(&self.counts).zip(limits) {
            let (domain, count) = counts.at(position).unwrap_or_default();
            leeway.up = match limit.bounds.most_in(domain) - count {
                up @ 0.. => up.min(nominees),
                up => up.max(-1 - residents()),
            };
            leeway.down = match limit.bounds.at_least {
                ..=0 => i64::MAX,
                least => (count - least).min(residents()),
            };
        }
        &self.situation
    }
}
