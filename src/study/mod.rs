//! Many runs: compare, sweep, plan and check, their requirements and their statistics.

pub mod check;
pub mod compare;
mod digest;
mod finding;
mod grid;
mod known;
pub mod minimize;
mod objective;
mod paired;
pub mod plan;
mod requirement;
mod runner;
mod seed_order;
mod statistics;
pub mod sweep;
mod trial;

pub use digest::{Digest, PointDigest, Worst};
pub use finding::Finding;
pub use grid::{Axis, Grid};
pub use objective::Objective;
pub use paired::Paired;
pub use requirement::{Requirement, refuse_unknown_names};
pub use runner::{MOST_SEEDS, Said, Study};
pub use statistics::{Estimate, Mean};
pub use trial::Trial;

/// Stores a type as the text that the command line takes for it.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

stored_as_text!(Axis);
stored_as_text!(Objective);
stored_as_text!(Requirement);
stored_as_text!(minimize::Dimension);
stored_as_text!(plan::Span);
stored_as_text!(sweep::Shard);
