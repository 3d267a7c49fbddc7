//! What keeps a pool from growing: its limits, the cluster's, too many unready nodes, and failed orders.
//!
//! Follows cluster-autoscaler's `clusterstate/clusterstate.go` and `utils/backoff`.

use std::fmt;

use super::{Autoscaler, ScaledPool};
use crate::model::{ClusterAutoscaler, Size, Time};
use crate::sim::store::{Api, Store};

#[derive(Debug, Clone, Copy, Default)]
pub struct Backoff {
    span: Time,
    until: Time,
    last_failure: Time,
    pub failures_in_a_row: u32,
}

impl Backoff {
    pub fn begin(&mut self, now: Time, flags: &ClusterAutoscaler) {
        if self.span == Time::ZERO || now > self.last_failure + flags.backoff_reset {
            self.span = flags.first_backoff;
        } else if self.until <= now {
            self.span = self.span.times(2).min(flags.longest_backoff);
        }
        self.failures_in_a_row += u32::from(self.until <= now);
        (self.until, self.last_failure) = (now + self.span, now);
    }
}

/// Of the ordinary nodes, in groups or not.
#[derive(Debug, Clone, Default)]
pub struct Census {
    node_version: u64,
    pub nodes: u32,
    pub capacity: Size,
    unready: u32,
    /// By the store's pools.
    unready_in: Vec<u32>,
}

fn are_too_many(unready: u32, nodes: u32, flags: &ClusterAutoscaler) -> bool {
    unready > flags.ok_unready_count && f64::from(unready) > flags.ok_unready_share * f64::from(nodes)
}

impl Census {
    pub fn update(&mut self, store: &Store) {
        if self.node_version == store.node_version() && !self.unready_in.is_empty() {
            return;
        }
        *self = Census {
            node_version: store.node_version(),
            unready_in: vec![0; store.pools().len()],
            ..Census::default()
        };
        for (id, node) in store.cluster().nodes.existing().filter(|(_, node)| !node.is_virtual) {
            (self.nodes, self.capacity) = (self.nodes + 1, self.capacity.plus(node.spec.capacity));
            if !store.node(id).is_ready() {
                self.unready += 1;
                store.node(id).member.into_iter().for_each(|(pool, _)| self.unready_in[pool] += 1);
            }
        }
    }

    pub fn is_unhealthy(&self, flags: &ClusterAutoscaler) -> bool {
        are_too_many(self.unready, self.nodes, flags)
    }

    pub fn describe_halt(&self) -> String {
        format!("{} of {} nodes are not ready", self.unready, self.nodes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hindrance {
    Maximum,
    Unhealthy,
    BackedOff(Time),
    MaxNodes,
    Resources,
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Hindrance::Maximum => f.write_str("it is at its maximum"),
            Hindrance::Unhealthy => f.write_str("too many of its nodes are not ready"),
            Hindrance::BackedOff(until) => write!(f, "an order failed, so it is backed off until {until}"),
            Hindrance::MaxNodes => f.write_str("the cluster is at maxNodesTotal"),
            Hindrance::Resources => f.write_str("the cluster is at coresTotal or memoryTotal"),
        }
    }
}

/// The nodes on order, and those that a scan has decided to order.
#[derive(Debug, Clone, Default)]
pub struct Growth {
    nodes: u32,
    capacity: Size,
    /// By the store's pools. Without those on order, which a pool's size has already.
    decided: Vec<u32>,
}

impl Growth {
    pub fn new(store: &Store) -> Growth {
        let mut growth = Growth { decided: vec![0; store.pools().len()], ..Growth::default() };
        for (id, pool) in store.pools().iter().enumerate().filter(|(_, pool)| pool.on_order > 0) {
            growth.count(pool.on_order, store.pool_node(id, 0).capacity);
        }
        growth
    }

    fn count(&mut self, nodes: u32, each: Size) {
        let [millicores, bytes] = [each.millicores, each.bytes].map(|amount| amount.saturating_mul(nodes.into()));
        (self.nodes, self.capacity) =
            (self.nodes.saturating_add(nodes), self.capacity.plus(Size { millicores, bytes }));
    }

    pub fn add(&mut self, pool: &ScaledPool, each: Size) {
        self.decided[pool.id] += 1;
        self.count(1, each);
    }

    pub fn size_of(&self, pool: &ScaledPool, store: &Store) -> u32 {
        pool.size(store) + self.decided[pool.id]
    }

    pub fn group_size_of(&self, pool: &ScaledPool, store: &Store) -> u32 {
        pool.group_size(store) + self.decided[pool.siblings(store)].iter().sum::<u32>()
    }
}

impl Autoscaler {
    /// How many more nodes of this capacity the pool may get.
    pub(super) fn room_in(
        &self,
        pool: &ScaledPool,
        each: Size,
        growth: &Growth,
        store: &Store,
    ) -> Result<u32, Hindrance> {
        let (flags, census) = (&self.flags, &self.census);
        let some = |room: u32, hindrance| Some(room).filter(|room| *room > 0).ok_or(hindrance);
        let in_group = match *pool.settings.total.end() {
            u32::MAX => u32::MAX,
            most => most.saturating_sub(growth.group_size_of(pool, store)),
        };
        let own = some(
            pool.settings.max_per_zone.saturating_sub(growth.size_of(pool, store)).min(in_group),
            Hindrance::Maximum,
        )?;
        if are_too_many(census.unready_in[pool.id], store.pools()[pool.id].nodes.len() as u32, flags) {
            return Err(Hindrance::Unhealthy);
        }
        let nodes =
            some(flags.max_nodes.saturating_sub(census.nodes).saturating_sub(growth.nodes), Hindrance::MaxNodes)?;
        let left =
            Size { millicores: flags.millicores.1, bytes: flags.bytes.1 }.minus(census.capacity).minus(growth.capacity);
        let fitting = (left.millicores / each.millicores.max(1)).min(left.bytes / each.bytes.max(1));
        let fitting = some(fitting.clamp(0, u32::MAX.into()) as u32, Hindrance::Resources)?;
        if pool.backoff.until > store.now() {
            Err(Hindrance::BackedOff(pool.backoff.until))
        } else {
            Ok(own.min(nodes).min(fitting))
        }
    }

    pub(super) fn halt(&mut self, api: &mut Api<'_>) {
        self.shrinking.forget_unneeded_nodes();
        let (count, share) = (self.flags.ok_unready_count, self.flags.ok_unready_share * 100.0);
        api.note(format!(
            "cluster-autoscaler halted, as it does while over {count} nodes and over {share:.0}% of all are not ready \
             (`clusterAutoscaler.maxTotalUnreadyPercentage`)"
        ));
    }
}
