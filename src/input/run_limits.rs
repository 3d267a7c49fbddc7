//! The scenario's `limits`.

use super::document::Value;
use crate::model::{Error, RunLimits};

pub fn limits(value: Value) -> Result<RunLimits, Error> {
    let limit = |key, default, most| value.get(key).or(default, |limit| limit.integer(1..=most));
    let (default, most_at_once) = (RunLimits::default(), i32::MAX.unsigned_abs().into());
    Ok(RunLimits {
        nodes: limit("nodes", default.nodes, most_at_once)?,
        live_pods: limit("livePods", default.live_pods, most_at_once)?,
        pods: limit("pods", default.pods, u64::MAX)?,
        events: limit("events", default.events, u64::MAX)?,
    })
}

/// `name` is the field of `limits`.
pub fn within(count: u64, limit: u64, name: &str, place: Value) -> Result<(), Error> {
    let what = if name == "livePods" { "pods at one time" } else { name };
    match count > limit {
        true => Err(place
            .error(format!("{count} {what} are past the limit of {limit}; `limits.{name}` in the scenario raises it"))),
        false => Ok(()),
    }
}
