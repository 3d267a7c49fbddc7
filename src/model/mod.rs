//! Plain data: what a valid input resolves to. Everything here has been checked, and its defaults filled in.

mod elastic;
mod error;
mod labels;
mod node;
mod object;
mod pod;
mod profile;
mod resources;
mod scenario;
pub mod text;
mod time;
mod workload;

pub use elastic::*;
pub use error::*;
pub use labels::*;
pub use node::*;
pub use object::*;
pub use pod::*;
pub use profile::*;
pub use resources::*;
pub use scenario::*;
pub use time::*;
pub use workload::*;

/// A string that is cheap to copy.
pub type Name = std::sync::Arc<str>;
