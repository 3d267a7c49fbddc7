//! A node that is not launched yet. It holds a set of instance types, and takes pods for as long as one of them would do.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/nodeclaim.go`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::catalog::{Catalog, Kind, Pool};
use super::market::Market;
use super::requirements::Requirements;
use super::topology::Opening;
use crate::model::{CapacityType, HostPort, Name, Requirement, Resources, Size, Taint};
use crate::scheduler::Probe;
use crate::scheduler::ids::ClassId;
use crate::sim::random::Random;
use crate::sim::store::Store;

#[derive(Debug, Clone)]
pub struct Claim {
    pub pool: Arc<Pool>,
    pub requirements: Requirements,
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
    pub requirements: &'a Requirements,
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
        Ok(Claim { pool, requirements, kinds, pods: Vec::new(), load: Resources::default(), room: Size::default() })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> + Clone {
        self.kinds.iter().map(|&kind| &self.pool.kinds[kind])
    }

    /// It is left as it was if the pod cannot join.
    pub fn add(
        &mut self,
        applicant: &Applicant<'_>,
        catalog: &Catalog,
        market: &Market,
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
        catalog.narrow(&mut requirements, applicant.requirements).map_err(Misfit::Label)?;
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
        let load = self.load.clone().plus(&store.cluster().shape(applicant.pod.shape).requests.amounts);
        let (all, mut kinds) = (&self.pool.kinds, self.kinds.clone());
        let mut keep = |misfit: Misfit, test: &dyn Fn(&Kind) -> bool| {
            kinds.retain(|&kind| test(&all[kind]));
            if kinds.is_empty() { Err(misfit) } else { Ok(()) }
        };
        let is_narrowed = !requirements.is_still(&self.requirements);
        if is_narrowed {
            let suits = catalog.type_test(&requirements, &self.requirements);
            keep(Misfit::NoType, &|kind| suits(&kind.of))?;
        }
        keep(Misfit::TooLarge, &|kind| kind.holds(&load, self.pods.len() + 1))?;
        if is_narrowed || self.pods.is_empty() {
            let (zones, bought_as) = market.choices(&requirements);
            keep(Misfit::Unavailable, &|kind| {
                bought_as.iter().any(|&own| market.price(&kind.of, own, zones).is_some())
            })?;
        }
        self.keeps_min_values(&kinds, &requirements, catalog)?;
        let rooms = kinds.iter().map(|&kind| all[kind].room().minus(load.size));
        self.room = rooms.fold(Size::default(), |most, own| Size {
            millicores: most.millicores.max(own.millicores),
            bytes: most.bytes.max(own.bytes),
        });
        (self.requirements, self.kinds, self.load) = (requirements, kinds, load);
        self.pods.push(applicant.pod.class);
        Ok(())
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

    /// Of each kind: as spot if it can be had so, else on demand.
    pub fn prices<'a>(&'a self, market: &'a Market) -> impl Iterator<Item = (&'a Kind, Option<u64>)> {
        let (zones, bought_as) = market.choices(&self.requirements);
        self.kinds().map(move |kind| {
            (kind, bought_as.iter().rev().find_map(|&own: &CapacityType| market.price(&kind.of, own, zones)))
        })
    }

    /// Keeps the kinds that cost less than `price`, and of those the `most` cheapest. Gives how many cost less.
    pub fn keep_cheaper(&mut self, price: u64, most: usize, catalog: &Catalog, market: &Market) -> Option<usize> {
        let priced = self
            .prices(market)
            .zip(&self.kinds)
            .filter_map(|((_, own), &kind)| Some((own.filter(|own| *own < price)?, kind)));
        let priced: BTreeSet<(u64, usize)> = priced.collect();
        self.kinds = priced.iter().map(|(_, kind)| *kind).collect();
        self.keeps_min_values(&self.kinds, &self.requirements, catalog).ok()?;
        self.kinds.truncate(most);
        Some(priced.len()).filter(|count| *count > 0)
    }
}
