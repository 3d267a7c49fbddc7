//! Plain data: what a valid input resolves to. Everything here has been checked, and its defaults filled in.

mod cloud;
mod descheduler;
mod eci;
mod elastic;
mod error;
mod findings;
mod group;
mod hooks;
mod hpa;
mod job;
mod karpenter;
mod labels;
mod load;
mod node;
mod object;
mod pod;
mod policy;
mod profile;
mod quota;
mod resources;
mod scenario;
mod schedule;
mod scorer;
mod storage;
pub mod text;
mod time;
mod workload;

pub use cloud::*;
pub use descheduler::*;
pub use eci::*;
pub use elastic::*;
pub use error::*;
pub use findings::*;
pub use group::*;
pub use hooks::*;
pub use hpa::*;
pub use job::*;
pub use karpenter::*;
pub use labels::*;
pub use load::*;
pub use node::*;
pub use object::*;
pub use pod::*;
pub use policy::*;
pub use profile::*;
pub use quota::*;
pub use resources::*;
pub use scenario::*;
pub use schedule::*;
pub use scorer::*;
pub use storage::*;
pub use time::*;
pub use workload::*;

/// A string that is cheap to copy.
pub type Name = std::sync::Arc<str>;
