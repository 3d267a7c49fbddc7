//! How a run's summary opens: what happened, and what it did to the workloads.

use std::cmp::Reverse;

use crate::metrics::{Summary, WorkloadSummary};
use crate::model::{Action, Event, NodePick, Time, WorkloadKind};
use crate::output::words::{capitalized, count, counted, duration, spelled};
use crate::sim::{Hold, UpgradeRecord};

const MOST_TOLD: usize = 3;

/// `None` if nothing was disrupted, and nothing is down or stuck.
pub fn tell(summary: &Summary, events: &[Event]) -> Option<String> {
    let outcome = &summary.outcome;
    let events = &events[..events.partition_point(|event| event.at <= outcome.end)];
    let disruptions: Vec<_> = events.iter().filter(|event| disrupts(&event.action)).collect();
    let is_disrupted = !disruptions.is_empty() || !outcome.upgrades.is_empty();
    let down = summary.down();
    if !is_disrupted && down.is_empty() && outcome.stuck.is_empty() && outcome.holds.is_empty() {
        return None;
    }
    let (fell, never_up): (Vec<_>, Vec<_>) = down.into_iter().partition(|w| times_down(w) > 0);
    let mut sentences = happenings(if is_disrupted { disruptions } else { events.iter().collect() });
    // Two upgrades of the same nodes share their holds, so neither can be said to have had them.
    let (told, untold) = outcome.upgrades.split_at(outcome.upgrades.len().min(MOST_TOLD));
    let (of_upgrades, other_holds): (Vec<_>, Vec<_>) = outcome.holds.iter().partition(|hold| {
        let count = |upgrades: &[UpgradeRecord]| upgrades.iter().filter(|own| own.subject == hold.subject).count();
        (count(told), count(untold)) == (1, 0)
    });
    sentences.extend(told.iter().map(|own| upgrade(own, &of_upgrades)));
    sentences.extend((!untold.is_empty()).then(|| format!("{} more followed.", capitalized(&spelled(untold.len())))));
    sentences.extend(went_down(&fell));
    sentences.extend(never_came_up(&never_up, !fell.is_empty()));
    if is_disrupted && fell.is_empty() {
        sentences.extend(stayed_up(summary, !never_up.is_empty()));
    }
    sentences.extend(left_short(summary));
    sentences.extend(stuck(&outcome.stuck));
    sentences.extend(
        other_holds.into_iter().min_by_key(|hold| Reverse(hold.time)).map(|longest| format!("{}.", held(longest))),
    );
    Some(sentences.join(" "))
}

/// Whether it is meant to take pods away that are still wanted.
fn disrupts(action: &Action) -> bool {
    matches!(
        action,
        Action::Outage { .. }
            | Action::Drain(_)
            | Action::DeleteNodes(_)
            | Action::DeletePod { .. }
            | Action::Restart(_)
    )
}

fn happenings(events: Vec<&Event>) -> Vec<String> {
    let told = if events.len() > MOST_TOLD { MOST_TOLD - 1 } else { events.len() };
    let mut sentences: Vec<_> = events[..told].iter().map(|event| happening(event)).collect();
    if let [_, .., last] = events[told..] {
        let more = capitalized(&spelled(events.len() - told));
        sentences.push(format!("{more} more events followed, the last at {}.", last.at));
    }
    sentences
}

fn happening(Event { at, action }: &Event) -> String {
    let were = |nodes: &NodePick| {
        format!(
            "{} {}",
            capitalized(&nodes.to_string()),
            if matches!(nodes, NodePick::Selector(_)) { "were" } else { "was" }
        )
    };
    match action {
        Action::Outage { nodes, duration: None, .. } => format!("{} lost at {at}.", were(nodes)),
        Action::Outage { nodes, duration: Some(time), .. } => format!("{} lost at {at}, for {time}.", were(nodes)),
        Action::DeleteNodes(nodes) => format!("{} deleted at {at}.", were(nodes)),
        Action::Drain(nodes) => format!("A drain of {nodes} began at {at}."),
        Action::DeletePod { namespace, name } => format!("Pod {namespace}/{name} was deleted at {at}."),
        Action::Restart(workload) => format!("A restart of {workload} began at {at}."),
        other => format!("At {at}: {other}."),
    }
}

fn upgrade(upgrade: &UpgradeRecord, holds: &[&Hold]) -> String {
    let UpgradeRecord { subject, began, ended, nodes, nodes_done } = upgrade;
    let nodes = counted((*nodes).into(), "node");
    let course = match *ended {
        Some(end) => format!("took {} for {nodes}", duration(end - *began)),
        None => format!("had done {} of {nodes} by the end", count((*nodes_done).into())),
    };
    let longest = holds.iter().filter(|hold| hold.subject == *subject).min_by_key(|hold| Reverse(hold.time));
    let hold = longest.map(|hold| format!(" {} held it for {}.", budget(hold), duration(hold.time)));
    format!("The {subject} began at {began}, and {course}.{}", hold.unwrap_or_default())
}

fn budget(hold: &Hold) -> String {
    format!("The budget{} {}", if hold.budget.contains(" and ") { "s" } else { "" }, hold.budget)
}

pub fn held(hold: &Hold) -> String {
    format!("{} held the {} for {}", budget(hold), hold.subject, duration(hold.time))
}

/// How many of them are down for good, and how many more are down at the end.
fn endings(workloads: &[&WorkloadSummary]) -> (usize, usize) {
    let figures = || workloads.iter().filter_map(|workload| workload.figures.availability);
    let for_good = figures().filter(|own| own.is_down_for_good).count();
    (for_good, figures().filter(|own| own.is_down_at_end).count() - for_good)
}

fn went_down(workloads: &[&WorkloadSummary]) -> Option<String> {
    let (first, all) = (workloads.first()?, workloads.len());
    let longest = duration(first.downtime().map_or(Time::ZERO, |(_, time)| time));
    let some = |part| match part {
        _ if part < all => spelled(part),
        2 => "both".into(),
        _ => "all".into(),
    };
    let who = if all == 1 { first.id() } else { format!("{} workloads", capitalized(&spelled(all))) };
    let still = |part| format!("{} {} still down at the end", some(part), if part == 1 { "was" } else { "were" });
    Some(match (all, endings(workloads)) {
        (1, (0, 0)) => format!("{who} went down for {longest}{}.", if times_down(first) > 1 { " in all" } else { "" }),
        (1, (0, _)) => format!("{who} went down, and was still down at the end."),
        (1, _) => format!("{who} went down for good."),
        (_, (0, 0)) => format!("{who} went down, for up to {longest}."),
        (_, (0, at_end)) => format!("{who} went down, and {}.", still(at_end)),
        (_, (for_good, _)) => format!("{who} went down, {} for good.", some(for_good)),
    })
}

fn times_down(workload: &WorkloadSummary) -> u32 {
    workload.replicas.map_or(0, |own| own.setbacks.times_down)
}

fn never_came_up(workloads: &[&WorkloadSummary], follows_others: bool) -> Option<String> {
    let who = match workloads {
        [] => return None,
        [only] => only.id(),
        _ if follows_others => format!("{} more", capitalized(&spelled(workloads.len()))),
        _ => format!("{} workloads", capitalized(&spelled(workloads.len()))),
    };
    Some(format!("{who} had no pod serving at any time."))
}

/// That nothing went down, as far as that is measured, and what came nearest to it.
fn stayed_up(summary: &Summary, follows_others: bool) -> Option<String> {
    summary.figures.availability?;
    let is_measured = |own: &WorkloadSummary| {
        own.replicas.is_some() || WorkloadKind::named(&own.info.kind).is_some_and(|kind| !kind.has_scale())
    };
    let which = if summary.workloads.iter().all(is_measured) { "" } else { " whose replicas are known" };
    let none = format!("No {}workload{which} went down", if follows_others { "other " } else { "" });
    let falls = summary.workloads.iter().filter_map(|own| Some((own, own.replicas?.setbacks.deepest_fall?)));
    Some(match falls.min_by_key(|&(_, fall)| per_million(fall)) {
        Some((workload, (wanted, serving))) => {
            let (serving, wanted) = (count(serving.into()), counted(wanted.into(), "pod"));
            format!("{none}, but {} fell to {serving} of {wanted} serving.", workload.id())
        }
        None => format!("{none}."),
    })
}

/// Serving over wanted, as a number that can be sorted.
pub fn per_million((wanted, serving): (u32, u32)) -> u64 {
    u64::from(serving) * 1_000_000 / u64::from(wanted.max(1))
}

/// Those that never went down, but end with too few pods.
fn left_short(summary: &Summary) -> Option<String> {
    let short = summary.workloads.iter().filter(|own| own.downtime().is_none());
    let short: Vec<_> = short.filter_map(|own| Some((own, own.replicas.filter(|r| r.serving < r.wanted)?))).collect();
    match short[..] {
        [] => None,
        [(only, own)] => {
            let (serving, wanted) = (count(own.serving.into()), counted(own.wanted.into(), "pod"));
            Some(format!("{} ends with {serving} of {wanted} serving.", only.id()))
        }
        _ => {
            let other = if summary.down().is_empty() { "" } else { "other " };
            Some(format!("{} {other}workloads end short of pods.", capitalized(&spelled(short.len()))))
        }
    }
}

/// The first, without its cause.
fn stuck(entries: &[String]) -> Option<String> {
    let first = entries.first()?;
    let clause =
        [": ", ". "].iter().fold(first.trim_end_matches('.'), |text, mark| text.split(mark).next().unwrap_or(text));
    Some(match entries.len() - 1 {
        0 => format!("{clause}."),
        1 => format!("{clause}, and one more thing is stuck."),
        more => format!("{clause}, and {} more things are stuck.", spelled(more)),
    })
}
