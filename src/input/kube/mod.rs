//! Kubernetes objects to the model, with the API server's defaults and checks.

mod additions;
mod admission;
pub mod cron_job;
pub mod descheduler;
pub mod eci;
mod hpa;
mod identity;
mod job;
mod karpenter;
pub mod keda;
pub mod labels;
mod limit_ranges;
pub mod node;
mod objects;
mod placement;
pub mod plugin_args;
pub mod pod;
mod policies;
mod precedents;
pub mod requests;
mod resource_policy;
pub mod scheduler_config;
pub mod status;
mod storage;
pub mod workload;

pub use identity::{DIGEST_ANNOTATION, TemplateText, UNREAD_ANNOTATION};
pub use job::JobSettings;
pub use objects::{BATCH, Context, Settings, Shared, TemplateIds, informs_others, read_objects};
