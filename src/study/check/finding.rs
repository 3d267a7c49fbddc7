//! What a drill did to one workload.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::drill::Drill;
use crate::input::Patch;
use crate::model::{Size, Time};

/// The mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Skewed,
    Degraded,
    Blocked,
    Down,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Severity::Skewed => "skewed",
            Severity::Degraded => "degraded",
            Severity::Blocked => "blocked",
            Severity::Down => "down",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub drill: Drill,
    pub severity: Severity,
    /// As `NAMESPACE/KIND/NAME`.
    pub workload: String,
    pub wanted: u32,
    pub fewest_serving: u32,
    pub serving_at_end: u32,
    /// Up to the drill's end, if it does not recover.
    pub down: Time,
    /// It was down, and serves again.
    pub recovers: bool,
    pub cause: String,
    /// The cause without the drill's target, so that like findings have the same.
    pub gist: String,
    pub seed: u64,
    /// When the drill began on that seed.
    pub start: Time,
    pub fix: Option<Arc<Fix>>,
    /// The milder finding that the fix leaves in this kind of drill.
    pub left_by_fix: Option<Severity>,
}

impl Finding {
    /// Higher for a worse one.
    pub fn badness(&self) -> impl Ord + Copy + use<> {
        (
            self.severity,
            !self.recovers,
            self.down,
            Reverse(u64::from(self.fewest_serving) * 1000 / u64::from(self.wanted.max(1))),
        )
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fix {
    pub summary: String,
    pub patches: Vec<Patch>,
    /// New objects, for `kubectl create`.
    pub create: Vec<Json>,
    pub added_pods: u32,
    pub added_requests: Size,
}
