//! The kinds of document, and the fields that each may have. One table checks a document, prunes it for replay, and
//! gives the JSON Schema.

pub mod alibaba;
pub mod autoscaling;
pub mod checker;
pub mod descheduler;
pub mod field_type;
mod json_schema;
pub mod kinds;
pub mod kubernetes;
pub mod provisioners;
pub mod scenario;
pub mod scheduler_config;
pub mod tables;

pub use json_schema::schema;
