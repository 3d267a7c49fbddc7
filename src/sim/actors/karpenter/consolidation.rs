//! Whether some nodes could go, with their pods moved to others and to at most one cheaper node.
//!
//! Follows Karpenter's `pkg/controllers/disruption/consolidation.go`, `multinodeconsolidation.go` and `balanced.go`.

use super::Karpenter;
use super::candidates::{Candidate, Roll};
use super::claim::Claim;
use super::disruption::Command;
use super::solver::Question;
use super::survey::Survey;
use super::tenants::replacements;
use crate::model::{CAPACITY_TYPE_LABEL, CapacityType, Consolidation, Error};
use crate::scheduler::ids::NodeId;
use crate::sim::records::Removal;
use crate::sim::store::{Store, WhatIf};

/// One spot node is replaced by another only with this many cheaper types to choose from.
const SPOT_CHOICES: usize = 15;

fn price_of<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> u64 {
    candidates.into_iter().filter_map(|own| own.price).fold(0, u64::saturating_add)
}

impl Karpenter {
    /// `None` unless all their pods find a place, and none on a node that is still on its way.
    pub(super) fn without(
        &mut self,
        candidates: &[Candidate],
        removal: Removal,
        survey: &mut Survey,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Option<Command>, Error> {
        let is_consolidation = removal == Removal::Consolidation;
        let without: Vec<NodeId> = candidates.iter().map(|own| own.node.id).collect();
        let question = Question {
            pods: replacements(candidates.iter().map(|own| &*own.tenants), what_if),
            without: &without,
            spares_resting: is_consolidation,
            one_claim_below: is_consolidation.then(|| price_of(candidates)),
            ..Question::default()
        };
        let answer = what_if.try_out(|what_if| self.solve(&question, survey, what_if))?;
        Ok((answer.is_whole && !answer.hosts.iter().any(|node| survey.launching.contains(node))).then(|| Command {
            nodes: candidates.iter().map(|own| own.node).collect(),
            hosts: answer.hosts.into_iter().map(|node| what_if.node_handle(node)).collect(),
            replacements: answer.claims,
            removal,
        }))
    }

    pub(super) fn consolidate(
        &mut self,
        candidates: &[Candidate],
        roll: &Roll,
        survey: &mut Survey,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Option<Command>, Error> {
        let Some(mut command) = self.without(candidates, Removal::Consolidation, survey, what_if)? else {
            return Ok(None);
        };
        let cost = match &mut command.replacements[..] {
            [claim] => self.make_cheaper(claim, candidates, what_if),
            _ => Some(0),
        };
        Ok(cost.filter(|&cost| is_worth_it(candidates, cost, roll)).map(|_| command))
    }

    /// Bisects for the longest workable run of the first candidates.
    pub(super) fn consolidate_several(
        &mut self,
        candidates: &[Candidate],
        roll: &Roll,
        survey: &mut Survey,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Option<Command>, Error> {
        let (mut fewest, mut most, mut best) = (2, candidates.len(), None);
        while fewest <= most {
            let count = fewest.midpoint(most);
            match self.consolidate(&candidates[..count], roll, survey, what_if)? {
                Some(command) => (fewest, best) = (count + 1, Some(command)),
                None => most = count - 1,
            }
        }
        Ok(best)
    }

    /// Narrows the claim to what would save money. Gives the least that it then costs.
    fn make_cheaper(&mut self, claim: &mut Claim, candidates: &[Candidate], store: &Store) -> Option<u64> {
        let (catalog, market, spot) = (&self.catalog, &mut self.market, CapacityType::Spot.as_str());
        let may_be_spot = claim.requirements.allows(CAPACITY_TYPE_LABEL, spot);
        let is_spot_to_spot = may_be_spot && candidates.iter().all(|own| own.is_spot);
        if is_spot_to_spot && !store.scenario().karpenter.as_ref()?.consolidates_spot_to_spot {
            return None;
        }
        // A replacement that could be spot has to be, unless the scenario's types are not sold so at all.
        if may_be_spot && claim.kinds().any(|kind| kind.of.spot_price.is_some()) {
            claim.narrow_to_spot(catalog, market)?;
        }
        let choices = if is_spot_to_spot && candidates.len() == 1 { SPOT_CHOICES } else { 0 };
        claim
            .keep_cheaper(price_of(candidates), if choices > 0 { choices } else { usize::MAX }, catalog)
            .filter(|count| *count >= choices)?;
        // Deleting the others would do better than launching a node of one's own type.
        let could_be_relaunched = |own: &&Candidate| {
            claim.kinds().any(|kind| store.offering(own.node.id).instance_type.as_ref() == Some(&kind.of.name))
        };
        if let Some(price) = candidates
            .iter()
            .filter(could_be_relaunched)
            .filter_map(|own| own.price)
            .min()
            .filter(|_| candidates.len() > 1)
        {
            claim.keep_cheaper(price, usize::MAX, catalog)?;
        }
        claim.lowest_price()
    }
}

/// A `Balanced` pool wants the share of its cost that is saved to reach half the share of its pods that move.
fn is_worth_it(candidates: &[Candidate], new_price: u64, roll: &Roll) -> bool {
    let saved_share = 1.0 - new_price as f64 / price_of(candidates).max(1) as f64;
    roll.pools.iter().enumerate().filter(|(_, pool)| pool.spec.consolidation == Consolidation::Balanced).all(
        |(index, pool)| {
            let own = || candidates.iter().filter(|own| own.pool == index);
            let saved = saved_share * price_of(own()) as f64 / pool.price.max(1) as f64;
            own().next().is_none() || 2.0 * saved >= own().map(|own| own.tenants.upheaval).sum::<f64>() / pool.upheaval
        },
    )
}
