//! The controllers. None imports another: they meet only through the store.

mod arrivals;
mod autoscaler;
mod descheduler;
mod drains;
mod hpa;
mod interruptions;
mod karpenter;
mod upgrades;
mod workloads;

use super::actor::Start;

/// In the order of their turns. One that asks for drains comes before `drains`, so that they begin in the same turn.
pub const ALL: &[Start] = &[
    workloads::start,
    arrivals::start,
    hpa::start,
    descheduler::start,
    interruptions::start,
    autoscaler::start,
    karpenter::start,
    upgrades::start,
    drains::start,
];

/// Those that launch nodes. Starting them changes nothing, so a snapshot can have them too.
pub const PROVISIONERS: &[Start] = &[autoscaler::start, karpenter::start];
