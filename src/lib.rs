//! A discrete-event simulator of large Kubernetes clusters.
//!
//! Most people use the `zonesim` command. This API does what `zonesim run` does, and takes the same input, paths and
//! names of figures.
//!
//! ```
//! let simulation = zonesim::Simulation::from_text(
//!     "
//! apiVersion: zonesim/v1
//! kind: Scenario
//! elastic: {zones: [a, b], creationTime: 20s}
//! arrivals:
//!   - {name: batch, rate: 1/s, count: 10, template: {spec: {containers: [{name: c, image: app}]}}}
//! ",
//! )?;
//! assert_eq!(simulation.run()?.figure("pending_s.max")?, Some(20.0));
//! assert!(simulation.with("elastic.creationTime", "5s")?.run()?.meets("pending_s.p99<=5")?);
//! # Ok::<(), zonesim::Error>(())
//! ```

mod api;
mod cli;
mod input;
mod metrics;
mod model;
mod output;
mod scheduler;
mod sim;
mod study;

pub use api::{Pod, Record, Reply, Results, Simulation, Zone};
#[cfg(fuzzing)]
pub use input::fuzzing;
pub use model::{Error, FeasibleNodes, PendingPod, Scorer, ScorerError};

/// The `zonesim` binary's whole job. Not part of the API.
#[doc(hidden)]
pub fn command_line() -> std::process::ExitCode {
    cli::main()
}
