//! All the Pending pods: the largest groups in full, and a count of the rest.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Detail, add_advice, blockers, fixes, launches, page, preemption, requests, when};
use crate::output::terminal::wrapped;
use crate::output::words::{count, counted, list};
use crate::sim::explain::{Backlog, Gist, Group, GroupState};

/// Of each sort.
pub const GROUPS_SHOWN: usize = 5;

pub fn json(found: &Backlog) -> Value {
    let group = |group: &Group| {
        let mut object = json!({ "state": sort_of(group), "pods": group.pods, "workloads": group.owners });
        match &group.state {
            GroupState::Blocked { message, advice } => {
                message.iter().for_each(|message| object["message"] = json!(message));
                add_advice(advice, Detail::Brief, &mut object);
            }
            GroupState::Fits { place, .. } => fixes::add_place(place, &mut object),
            GroupState::Elsewhere { reason } => object["reason"] = json!(reason),
            GroupState::Unadvised(_) => {}
        }
        object
    };
    let refused = found.refused.iter().map(|(subject, reason)| json!({ "subject": subject, "reason": reason }));
    json!({
        "pending": pods_in(&found.groups),
        "groups": found.groups.iter().map(group).collect::<Vec<_>>(),
        "refused": refused.collect::<Vec<_>>(),
    })
}

fn sort_of(group: &Group) -> &'static str {
    match group.state {
        GroupState::Blocked { .. } | GroupState::Unadvised(Gist { is_blocked: true, .. }) => "blocked",
        GroupState::Fits { .. } | GroupState::Unadvised(_) => "fits",
        GroupState::Elsewhere { .. } => "other",
    }
}

fn pods_in<'a>(groups: impl IntoIterator<Item = &'a Group>) -> u64 {
    groups.into_iter().map(|group| group.pods.len() as u64).sum()
}

pub fn text(found: &Backlog) -> String {
    let of_sort = |wanted| found.groups.iter().filter(|group| sort_of(group) == wanted).collect::<Vec<_>>();
    let [blocked, fitting, others] = ["blocked", "fits", "other"].map(of_sort);
    let mut sections = vec![vec![opening(found, [&blocked, &fitting, &others])]];
    sections.extend(blocked.iter().take(GROUPS_SHOWN).map(|group| in_full(group)));
    sections.push(the_rest(blocked.get(GROUPS_SHOWN..).unwrap_or_default()));
    sections.push(bullets("These fit, and wait for the scheduler:", fitting.iter().map(|group| in_short(group))));
    sections.push(bullets("These do not wait for the scheduler:", others.iter().map(|group| in_short(group))));
    let refused = found.refused.iter().map(|(subject, reason)| format!("{subject}: {reason}"));
    sections.push(bullets("Admission refuses these, so they are not even Pending:", refused));
    let mut hints = Vec::new();
    if !found.unmade.is_empty() {
        let unmade = list(&found.unmade, 2);
        hints.push(format!(
            "No controller has run, so pods of {unmade} have not been made. `--at 0s` makes them first."
        ));
    }
    if found.at.is_none() && pods_in(fitting.iter().copied()) > 1 {
        hints.push("`--at 0s` places the pods that fit, and explains any that are left.".to_string());
    }
    if !blocked.is_empty() {
        let alone = if blocked.len() + fitting.len() > 1 {
            "Each group is tried on its own, so two may count on the same room. "
        } else {
            ""
        };
        hints.push(format!("{alone}`--pod NAMESPACE/NAME` tells more of one pod."));
    }
    sections.push(hints.iter().flat_map(|hint| wrapped(hint, "", "")).collect());
    page(&sections)
}

fn opening(found: &Backlog, sorts: [&Vec<&Group>; 3]) -> String {
    let (when, nodes) = (when(found.at), counted(found.nodes as u64, "node"));
    let sorts = sorts.iter().zip(["blocked", "with room", "past the scheduler"]).filter(|(it, _)| !it.is_empty());
    let sorts: Vec<String> = sorts.map(|(it, what)| format!("{} {what}", count(pods_in(it.iter().copied())))).collect();
    match pods_in(&found.groups) {
        0 => format!("No pod is Pending{when}."),
        pods => {
            let verb = if pods == 1 { "is" } else { "are" };
            format!("{} {verb} Pending{when} in a cluster of {nodes}: {}.", counted(pods, "pod"), list(&sorts, 3))
        }
    }
}

fn title(group: &Group) -> String {
    let owners = if group.owners.is_empty() { String::new() } else { format!(" ({})", list(&group.owners, 2)) };
    match group.pods.len() as u64 {
        1 => format!("{}{owners}", group.pods[0]),
        pods => format!("{} and {} like it{owners}", group.pods[0], counted(pods - 1, "pod")),
    }
}

fn in_full(group: &Group) -> Vec<String> {
    let GroupState::Blocked { message, advice } = &group.state else { return Vec::new() };
    let body = [
        Vec::from_iter(message.clone()),
        blockers::holds(advice),
        blockers::rules(advice, Detail::Brief),
        preemption(advice),
        launches(advice),
        fixes::lines(advice, group.pods.len(), Detail::Brief),
    ];
    let heading = wrapped(&format!("{}, requesting {}:", title(group), requests(&advice.requests)), "", "");
    heading.into_iter().chain(body.concat().iter().map(|line| format!("  {line}"))).collect()
}

fn in_short(group: &Group) -> String {
    let what = match &group.state {
        GroupState::Fits { place, was_refused: false } => fixes::destination(place, group.pods.len()),
        GroupState::Fits { place, was_refused: true } => format!(
            "{}. But the cluster's own scheduler had found no node, so its cause may be missing from the input",
            fixes::destination(place, group.pods.len())
        ),
        GroupState::Elsewhere { reason } => reason.clone(),
        GroupState::Blocked { .. } | GroupState::Unadvised(_) => String::new(),
    };
    format!("{}: {what}", title(group))
}

/// By the hold, or else the rule that refuses each the most nodes.
fn the_rest(groups: &[&Group]) -> Vec<String> {
    let mut by_rule: BTreeMap<&str, u64> = BTreeMap::new();
    for group in groups {
        let GroupState::Unadvised(Gist { holds, rules, .. }) = &group.state else { continue };
        let widest = rules.iter().max_by_key(|(_, nodes)| nodes).map(|(rule, _)| blockers::kind(rule));
        let rule = holds.first().map(blockers::kind_of_hold).or(widest);
        *by_rule.entry(rule.unwrap_or("no nodes")).or_default() += group.pods.len() as u64;
    }
    let mut by_rule: Vec<_> = by_rule.into_iter().collect();
    by_rule.sort_by_key(|(_, pods)| std::cmp::Reverse(*pods));
    let by_rule: Vec<String> = by_rule.iter().map(|(rule, pods)| format!("{rule} ({})", count(*pods))).collect();
    let (pods, more) =
        (counted(pods_in(groups.iter().copied()), "more blocked pod"), counted(groups.len() as u64, "group"));
    let text = format!(
        "And {pods} in {more}, which `--output json` has in full. By their widest rule: {}.",
        list(&by_rule, 6)
    );
    if groups.is_empty() { Vec::new() } else { wrapped(&text, "", "") }
}

fn bullets(heading: &str, items: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = items.len().saturating_sub(GROUPS_SHOWN);
    let mut lines = Vec::from_iter((items.len() > 0).then(|| heading.to_string()));
    lines.extend(items.take(GROUPS_SHOWN).flat_map(|item| wrapped(&item, "  - ", "    ")));
    lines.extend((more > 0).then(|| format!("  and {} more, which `--output json` lists", count(more as u64))));
    lines
}
