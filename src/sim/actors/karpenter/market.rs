//! What Karpenter believes that the cloud has, and which machine a claim becomes.
//!
//! Follows `pkg/providers/instance` of karpenter-provider-aws 1.14.1.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::catalog::{Catalog, Kind, Pool};
use super::claim::Claim;
use super::requirements::{Requirements, Values};
use crate::model::{
    CAPACITY_TYPE_LABEL, CapacityType, GPU, InstanceType, Labels, Name, Node, Offering, Time, ZONE_LABEL, micros,
};
use crate::sim::random::Random;
use crate::sim::store::{Store, Supply};

const UNAVAILABLE_FOR: Time = Time::from_seconds(180);
/// Only so many of the cheapest are asked for.
const MOST_TYPES: usize = 60;
/// Beyond so many, the quotes that it remembers are dropped.
const MOST_QUOTES: usize = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct Market {
    /// By instance type, each with its end. Only a failed launch or an interruption shows that an offering is.
    unavailable: FxHashMap<Name, Vec<(Offering, Time)>>,
    /// By a claim's requirements, which name its pool: one for each of the pool's kinds.
    quotes: FxHashMap<Requirements, Arc<[Quote]>>,
}

/// What some requirements make of one kind. Prices are in millionths.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quote {
    /// By its labels.
    pub is_suited: bool,
    /// As spot if it can be had so, else on demand. `None` if it cannot be had.
    pub price: Option<u64>,
    /// The lowest that it is sold at, though it be sold out.
    pub list_price: u64,
}

fn offering(of: &InstanceType, capacity_type: CapacityType, zone: &Name) -> Offering {
    Offering { zone: Some(zone.clone()), instance_type: Some(of.name.clone()), capacity_type }
}

/// The zones, and the capacity types with spot last.
fn choices(requirements: &Requirements) -> (&[Name], SmallVec<[CapacityType; 2]>) {
    let allowed = CapacityType::ALL.into_iter().filter(|own| requirements.allows(CAPACITY_TYPE_LABEL, own.as_str()));
    (requirements.listed(ZONE_LABEL), allowed.collect())
}

impl Market {
    pub fn mark_unavailable(&mut self, offering: Offering, now: Time) {
        let of_type = self.unavailable.entry(offering.instance_type.clone().unwrap_or_default()).or_default();
        of_type.retain(|(other, _)| *other != offering);
        of_type.push((offering, now + UNAVAILABLE_FOR));
        self.forget_quotes();
    }

    pub fn forget_until(&mut self, now: Time) {
        if self.next_change() <= now {
            self.unavailable.values_mut().for_each(|of_type| of_type.retain(|(_, until)| *until > now));
            self.unavailable.retain(|_, of_type| !of_type.is_empty());
            self.forget_quotes();
        }
    }

    /// Says of a zone whether the type is known not to be had there.
    fn shortage(&self, of: &InstanceType, bought_as: CapacityType) -> impl Fn(&Name) -> bool {
        let of_type = self.unavailable.get(&of.name).map_or(&[][..], Vec::as_slice);
        move |zone| of_type.iter().any(|(own, _)| own.capacity_type == bought_as && own.zone.as_ref() == Some(zone))
    }

    pub fn forget_quotes(&mut self) {
        self.quotes.clear();
    }

    pub fn quotes(&mut self, pool: &Pool, requirements: &Requirements, catalog: &Catalog) -> Arc<[Quote]> {
        if let Some(known) = self.quotes.get(requirements) {
            debug_assert_eq!(*known, self.quote(pool, requirements, catalog));
            return known.clone();
        } else if self.quotes.len() * pool.kinds.len() > MOST_QUOTES {
            self.forget_quotes();
        }
        let quotes = self.quote(pool, requirements, catalog);
        self.quotes.insert(requirements.clone(), quotes.clone());
        quotes
    }

    fn quote(&self, pool: &Pool, requirements: &Requirements, catalog: &Catalog) -> Arc<[Quote]> {
        let (suits, (zones, allowed)) = (catalog.type_test(requirements, &pool.requirements), choices(requirements));
        let quote = |Kind { of, .. }: &Kind| Quote {
            is_suited: suits(of),
            price: allowed.iter().rev().find_map(|&own| self.price(of, own, zones)),
            list_price: allowed.iter().filter_map(|&own| of.price_as(own)).map(micros).min().unwrap_or(u64::MAX),
        };
        pool.kinds.iter().map(quote).collect()
    }

    pub fn next_change(&self) -> Time {
        self.unavailable.values().flatten().map(|(_, until)| *until).min().unwrap_or(Time::NEVER)
    }

    /// Whether all that it takes to be unavailable still is, so that asking again is in vain.
    pub fn is_sold_out(&self, store: &Store) -> bool {
        !self.unavailable.is_empty()
            && self.unavailable.values().flatten().all(|(offering, _)| store.supply(offering) == Supply::None)
    }

    /// In millionths. `None` unless it is available in one of the zones.
    fn price(&self, of: &InstanceType, bought_as: CapacityType, zones: &[Name]) -> Option<u64> {
        let (price, is_short) = (of.price_as(bought_as)?, self.shortage(of, bought_as));
        (!zones.iter().all(is_short)).then(|| micros(price))
    }

    /// What it asks the cloud for, the cheapest first.
    fn ranking<'a>(&self, claim: &'a Claim) -> Vec<(&'a Kind, CapacityType)> {
        let (zones, allowed) = choices(&claim.requirements);
        let is_plain = |kind: &&Kind| kind.of.allocatable.get(GPU) == 0 && !kind.of.name.contains("metal");
        let has_plain = claim.kinds().any(|kind| is_plain(&kind));
        let priced = |bought_as: CapacityType| {
            let kinds = claim.kinds().filter(|kind| allowed.contains(&bought_as) && (!has_plain || is_plain(kind)));
            let mut all: Vec<_> =
                kinds.filter_map(|kind| Some((self.price(&kind.of, bought_as, zones)?, kind, bought_as))).collect();
            all.sort_by_key(|(price, kind, _)| (*price, &kind.of.name));
            all
        };
        let (mut spot, on_demand) = (priced(CapacityType::Spot), priced(CapacityType::OnDemand));
        spot.retain(|(price, ..)| on_demand.first().is_none_or(|(cheapest, ..)| price <= cheapest));
        (if spot.is_empty() { on_demand } else { spot })
            .into_iter()
            .take(MOST_TYPES)
            .map(|(_, kind, bought_as)| (kind, bought_as))
            .collect()
    }

    /// The first of the ranking that the cloud has, in any of the claim's zones. It learns of those that it has not.
    pub fn pick(
        &mut self,
        claim: &Claim,
        name: Name,
        catalog: &Catalog,
        luck: &mut Random,
        store: &Store,
    ) -> Option<Node> {
        for (kind, bought_as) in self.ranking(claim) {
            let mut zones = Vec::new();
            for zone in claim.requirements.listed(ZONE_LABEL) {
                let wanted = offering(&kind.of, bought_as, zone);
                match store.supply(&wanted) {
                    _ if self.shortage(&kind.of, bought_as)(zone) => {}
                    Supply::None => self.mark_unavailable(wanted, store.now()),
                    _ => zones.push(zone),
                }
            }
            if !zones.is_empty() {
                let zone = zones[luck.below(zones.len())];
                let mut labels = own_labels(claim, catalog, luck);
                labels.set(CAPACITY_TYPE_LABEL, bought_as.as_str());
                let node = kind.of.carry(Node::in_zone(name, zone, &labels, &store.scenario().cloud.volume_labels));
                return Some(Node {
                    pod_slots: kind.pod_slots,
                    taints: claim.pool.spec.template.taints.clone(),
                    ..node
                });
            }
        }
        None
    }
}

/// A value for each label that neither the type nor the zone settles.
fn own_labels(claim: &Claim, catalog: &Catalog, luck: &mut Random) -> Labels {
    let settled = [ZONE_LABEL, CAPACITY_TYPE_LABEL];
    let open = claim.requirements.iter().filter(|(key, _)| !catalog.is_of_types(key) && !settled.contains(&&**key));
    let pick = |(key, values): &(Name, Values)| match values.listed() {
        [] => Some((key.clone(), values.made_up()?)),
        [only] => Some((key.clone(), only.clone())),
        several => Some((key.clone(), several[luck.below(several.len())].clone())),
    };
    open.filter_map(pick).collect()
}
