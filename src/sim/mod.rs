//! The simulation: an event queue, and the controllers, kubelet and provider that react to its events.
//!
//! `world` holds the state, `clock` plays it instant by instant, and each other file is one of the parts that act.

mod adoption;
mod arrivals;
mod autoscaler;
mod budgets;
mod census;
mod clock;
mod controllers;
mod drain;
mod elastic;
mod explain;
mod fleet;
mod lifecycle;
mod outage;
mod pod;
mod queue;
mod random;
mod recording;
mod records;
mod routing;
mod scheduling;
mod script;
mod size_index;
mod stuck;
mod taints;
#[cfg(test)]
mod tests;
mod timers;
mod world;

pub use self::explain::{Explanation, Subject, explain};
pub use self::records::*;
use self::world::World;
use crate::model::{Error, Scenario};

/// Runs a scenario to its end. The scorer uses the rayon pool that the call is made in.
pub fn simulate(scenario: &Scenario, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    let mut world = World::new(scenario, observer, false);
    let end_reason = world.run(scenario.until)?;
    let future = world.future();
    let nothing_left = future.last_finite.is_none() && !future.has_endless_arrivals;
    let stuck = match future.last_finite {
        Some(_) => Vec::new(),
        None => world.stuck_things(if nothing_left { "can never finish" } else { "is still blocked" }),
    };
    world.warn_of_unreplaced_pods();
    world.record_remaining_pods();
    Ok(Outcome { end: world.now, end_reason, nothing_left, stuck, notices: world.take_notices() })
}
