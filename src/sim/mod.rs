//! The simulation. As in Kubernetes, controllers own their state and meet only through the cluster.
//!
//! The `store` is the cluster, each of the `actors` is a controller, and the `engine` gives them their turns.

mod actor;
mod actors;
mod engine;
pub mod explain;
mod inspection;
mod random;
mod records;
mod store;
#[cfg(test)]
mod tests;

pub use self::engine::Engine;
pub use self::inspection::{NodeView, WorkloadView};
pub use self::records::*;
pub use self::store::{MoreNodes, Shortfall};
use crate::model::{Error, Scenario};

/// Runs a scenario to its end. The scorer uses the rayon pool that the call is made in.
pub fn simulate(scenario: &Scenario, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    Engine::new(scenario, observer)?.finish(observer)
}
