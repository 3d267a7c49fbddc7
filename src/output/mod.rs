//! Results for programs (CSV, Parquet, JSON) and for people (the terminal and the HTML report).

pub mod calibration;
mod chart;
mod document;
pub mod explanation;
mod folder;
pub mod interrupted;
pub mod journal;
pub mod json;
pub mod markdown;
pub mod page;
pub mod provenance;
mod recorder;
mod runs;
pub mod spool;
pub mod table;
pub mod terminal;
pub mod views;
pub mod words;

pub use document::Document;
pub use folder::{Folder, Staging, cannot_write};
pub use recorder::{Recorder, RunTables};
pub use runs::RunsTable;
