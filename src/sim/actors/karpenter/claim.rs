//! A node that is not launched yet. It holds a set of instance types, and takes pods for as long as one of them would do.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/nodeclaim.go`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::catalog::{Catalog, Kind, Pool};
use super::market::{Market, Quote};
use super::requirements::{Requirements, Values};
use super::topology::{Opening, pods_of};
use super::wishes::Wish;
use crate::model::{CAPACITY_TYPE_LABEL, CapacityType, HostPort, Name, Requirement, Resources, Size, Taint};
use crate::scheduler::Probe;
use crate::scheduler::ids::ClassId;
use crate::sim::random::Random;
use crate::sim::store::Store;

#[derive(Debug, Clone)]
pub struct Claim {
    pub pool: Arc<Pool>,
    pub requirements: Requirements,
    /// By the pool's kinds, for the requirements that its pods have left it. Empty until it has one.
    quotes: Arc<[Quote]>,
    /// Places among the pool's. Never empty once it has a pod.
    kinds: Vec<usize>,
    pub pods: Vec<ClassId>,
    load: Resources,
    /// The most that any of its kinds has left.
    pub room: Size,
}

/// Why a pod cannot join.
#[derive(Debug, Clone)]
pub enum Misfit {
    Limits,
    Taint(Taint),
    Ports,
    Label(Name),
    Topology(Name),
    NoType,
    TooLarge,
    Unavailable,
    MinValues(Name),
}

/// A pod, with what one of its wishes comes to as things stand.
pub struct Applicant<'a> {
    pub pod: Probe,
    pub size: Size,
    pub wish: &'a Wish,
    /// Its place among the pod's.
    pub rank: usize,
    pub openings: &'a [Opening],
    pub bears_soft_taints: bool,
}

impl Applicant<'_> {
    pub fn untolerated<'a>(&self, taints: &'a [Taint], store: &Store) -> Option<&'a Taint> {
        let tolerations = &store.rules(self.pod.class).tolerations;
        taints.iter().find(|taint| (taint.is_hard() || !self.bears_soft_taints) && !taint.is_tolerated_by(tolerations))
    }
}

fn clash(one: &HostPort, other: &HostPort) -> bool {
    (one.port, &one.protocol) == (other.port, &other.protocol)
        && (one.ip == other.ip || one.ip.is_none() || other.ip.is_none())
}

impl Claim {
    /// `headroom` is what is left of each of the pool's limits.
    pub fn new(pool: &Arc<Pool>, headroom: &[i64]) -> Result<Claim, Misfit> {
        let is_within =
            |kind: &Kind| pool.spec.limits.iter().zip(headroom).all(|((name, _), left)| kind.counted(name) <= *left);
        let kinds: Vec<usize> = (0..pool.kinds.len()).filter(|&kind| is_within(&pool.kinds[kind])).collect();
        kinds.first().ok_or(if pool.kinds.is_empty() { Misfit::NoType } else { Misfit::Limits })?;
        let (pool, requirements) = (pool.clone(), pool.requirements.clone());
        let (quotes, pods, load, room) = Default::default();
        Ok(Claim { pool, requirements, quotes, kinds, pods, load, room })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> + Clone {
        self.kinds.iter().map(|&kind| &self.pool.kinds[kind])
    }

    /// It is left as it was if the pod cannot join.
    pub fn add(
        &mut self,
        applicant: &Applicant<'_>,
        catalog: &Catalog,
        market: &mut Market,
        luck: &mut Random,
        store: &Store,
    ) -> Result<(), Misfit> {
        if let Some(taint) = applicant.untolerated(&self.pool.spec.template.taints, store) {
            return Err(Misfit::Taint(taint.clone()));
        }
        let held = || self.pods.iter().flat_map(|&class| &store.rules(class).host_ports).chain(&self.pool.daemon_ports);
        if store.rules(applicant.pod.class).host_ports.iter().any(|port| held().any(|other| clash(port, other))) {
            return Err(Misfit::Ports);
        }
        let mut requirements = self.requirements.clone();
        catalog.narrow(&mut requirements, &applicant.wish.of_new_node).map_err(Misfit::Label)?;
        for opening in applicant.openings {
            if let Some((key, values)) =
                opening.narrowing(&requirements, &self.pods, luck, store).map_err(Misfit::Topology)?
            {
                let is_defined = requirements.get(key).is_some() || catalog.is_well_known(key);
                is_defined
                    .then_some(())
                    .ok_or_else(|| key.clone())
                    .and_then(|()| requirements.narrow(key, &values))
                    .map_err(Misfit::Topology)?;
            }
        }
        let amounts = &store.cluster().shape(applicant.pod.shape).requests.amounts;
        let (all, load, pods) = (&self.pool.kinds, self.load.clone().plus(amounts), self.pods.len() as i64 + 1);
        let is_new = self.pods.is_empty() || !requirements.is_still(&self.requirements);
        let new_quotes = is_new.then(|| market.quotes(&self.pool, &requirements, catalog));
        let quotes = new_quotes.as_ref().unwrap_or(&self.quotes);
        let holds = |kind: &Kind| {
            load.size.fits_in(kind.room)
                && pods <= kind.free_slots
                && (amounts.others.is_empty() || kind.has_others_for(&load))
        };
        let (mut kinds, mut most) = (Vec::with_capacity(self.kinds.len()), load.size);
        for &index in &self.kinds {
            let (kind, quote) = (&all[index], &quotes[index]);
            if holds(kind) && quote.is_suited && quote.price.is_some() {
                kinds.push(index);
                most = Size {
                    millicores: most.millicores.max(kind.room.millicores),
                    bytes: most.bytes.max(kind.room.bytes),
                };
            }
        }
        if kinds.is_empty() {
            let mut suited = self.kinds.iter().filter(|&&index| quotes[index].is_suited).peekable();
            suited.peek().ok_or(Misfit::NoType)?;
            return Err(if suited.any(|&index| holds(&all[index])) { Misfit::Unavailable } else { Misfit::TooLarge });
        }
        self.keeps_min_values(&kinds, &requirements, catalog)?;
        new_quotes.into_iter().for_each(|quotes| self.quotes = quotes);
        (self.room, self.requirements, self.kinds, self.load) = (most.minus(load.size), requirements, kinds, load);
        self.pods.push(applicant.pod.class);
        Ok(())
    }

    /// Whether each later pod like the one that it has just refused would be too, and with no draw made.
    pub fn refuses_for_good(&self, applicant: &Applicant<'_>, misfit: &Misfit, store: &Store) -> bool {
        let mut certain = applicant.openings.iter().take_while(|opening| !opening.may_draw(&self.requirements));
        matches!(misfit, Misfit::Ports | Misfit::Label(_))
            || certain.any(|opening| opening.is_past(|set| pods_of(set, &self.pods, store)))
    }

    pub fn is_listed_below(&self, price: u64) -> bool {
        self.kinds.iter().any(|&kind| self.quotes[kind].list_price < price)
    }

    /// `None` if it cannot be spot.
    pub fn narrow_to_spot(&mut self, catalog: &Catalog, market: &mut Market) -> Option<()> {
        let spot = Values::among([CapacityType::Spot.as_str().into()]);
        self.requirements.narrow(&CAPACITY_TYPE_LABEL.into(), &spot).ok()?;
        self.quotes = market.quotes(&self.pool, &self.requirements, catalog);
        Some(())
    }

    fn keeps_min_values(&self, kinds: &[usize], requirements: &Requirements, catalog: &Catalog) -> Result<(), Misfit> {
        let lacks = |(own, least): &&(Requirement, u32)| {
            let of_types = || {
                kinds
                    .iter()
                    .filter_map(|&kind| self.pool.kinds[kind].of.labels.get(&own.key))
                    .collect::<BTreeSet<_>>()
                    .len()
            };
            *least > 1
                && (if catalog.is_of_types(&own.key) { of_types() } else { requirements.listed(&own.key).len() } as u32)
                    < *least
        };
        self.pool
            .spec
            .requirements
            .iter()
            .find(lacks)
            .map_or(Ok(()), |(own, _)| Err(Misfit::MinValues(own.key.clone())))
    }

    pub fn lowest_price(&self) -> Option<u64> {
        self.kinds.iter().filter_map(|&kind| self.quotes[kind].price).min()
    }

    /// Keeps the kinds that cost less than `price`, and of those the `most` cheapest. Gives how many cost less.
    pub fn keep_cheaper(&mut self, price: u64, most: usize, catalog: &Catalog) -> Option<usize> {
        self.kinds.retain(|&kind| self.quotes[kind].price.is_some_and(|own| own < price));
        self.keeps_min_values(&self.kinds, &self.requirements, catalog).ok()?;
        let count = self.kinds.len();
        self.kinds.sort_unstable_by_key(|&kind| (self.quotes[kind].price, kind));
        self.kinds.truncate(most);
        (count > 0).then_some(count)
    }
}
