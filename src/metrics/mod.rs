//! Turns a run's records into figures. It never changes the simulation.

mod availability;
mod bill;
mod capacity;
mod collector;
mod figures;
mod load;
mod plots;
mod pods;
mod resources;
mod spread;
mod waits;

pub use availability::{Availability, AvailabilityTracker};
pub use bill::BillItem;
pub use collector::{Collector, Reason, Summary, WorkloadSummary, split_notices};
pub use figures::{Figure, Figures, RESOURCES, Scope, Unit};
pub use load::{Holdup, LoadFigures, LoadTracker};
pub use plots::{Plots, Series};
pub use resources::ResourceFigures;
pub use spread::skew_floor;
