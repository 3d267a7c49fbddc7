//! What a live cluster adds to its objects: owners, times and conditions.

use super::labels::{KEY, SUBDOMAIN};
use crate::input::document::Value;
use crate::model::{Error, Owner, Phase, PodHistory, Time};

/// Microseconds since 1970.
pub fn timestamp(value: Value) -> Result<i64, Error> {
    let parsed = |text: &str| chrono::DateTime::parse_from_rfc3339(text).map(|moment| moment.timestamp_micros());
    value.parse(|text| parsed(text).map_err(|_| "is not a time such as 2025-01-31T12:00:00Z".into()))
}

pub fn owner(metadata: Value) -> Result<Option<Owner>, Error> {
    let mut controllers = metadata.get("ownerReferences").items().filter(|owner| owner.get("controller").is_true());
    let Some(owner) = controllers.next() else { return Ok(None) };
    if let Some(second) = controllers.next() {
        return Err(second.error("only one owner can be the controller"));
    }
    let (kind, name) = (owner.get("kind").non_empty()?, owner.get("name").non_empty()?);
    // These reach the output as a workload's kind and name. Those of any object that makes pods pass.
    Ok(Some(Owner { kind: KEY.read(kind)?, name: SUBDOMAIN.read(name)? }))
}

pub fn condition<'a>(status: Value<'a>, name: &str) -> Option<Value<'a>> {
    status.get("conditions").items().find(|condition| condition.get("type").raw() == name)
}

/// `True`, `False` or `Unknown`; empty without the condition.
pub fn condition_status<'a>(status: Value<'a>, name: &str) -> &'a str {
    condition(status, name).map_or("", |condition| condition.get("status").raw())
}

pub fn history(pod: Value, dumped_at: i64) -> Result<PodHistory, Error> {
    let (metadata, status) = (pod.get("metadata"), pod.get("status"));
    let ago = |value| Ok(Time(dumped_at.abs_diff(timestamp(value)?)));
    let phase = status.get("phase").choice_or_first(&[
        ("Pending", Phase::Pending),
        ("Running", Phase::Running),
        ("Succeeded", Phase::Succeeded),
        ("Failed", Phase::Failed),
        ("Unknown", Phase::Running),
    ])?;
    Ok(PodHistory {
        owner: owner(metadata)?,
        phase,
        unready: phase == Phase::Running && matches!(condition_status(status, "Ready"), "False" | "Unknown"),
        unschedulable: condition(status, "PodScheduled")
            .is_some_and(|found| found.get("reason").raw() == "Unschedulable"),
        terminating: metadata.get("deletionTimestamp").exists(),
        nominated_node: SUBDOMAIN.read_if_filled(status.get("nominatedNodeName"))?,
        age: metadata.get("creationTimestamp").or(Time::ZERO, ago)?,
        started_ago: status.get("startTime").optional(ago)?,
    })
}
