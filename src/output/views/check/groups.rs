//! Puts like findings together: a workload's of one severity, and then workloads that fare alike.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use crate::model::{CPU, MEMORY, Time, written_amount};
use crate::output::words::{self, counted};
use crate::study::check::{Check, Finding, Fix, Kind, Severity};

pub struct Group<'a> {
    pub severity: Severity,
    /// Each workload's findings, worst first.
    pub members: Vec<Vec<&'a Finding>>,
}

/// Worst first.
pub fn groups(check: &Check) -> Vec<Group<'_>> {
    let mut by_workload = IndexMap::<_, Vec<&Finding>, FxBuildHasher>::default();
    check.findings.iter().for_each(|own| by_workload.entry((&own.workload, own.severity)).or_default().push(own));
    let mut groups = IndexMap::<_, Group<'_>, FxBuildHasher>::default();
    for ((_, severity), findings) in by_workload {
        let course =
            findings.iter().map(|own| (own.drill.kind(), own.recovers, own.fix.as_ref().map(|fix| &fix.summary)));
        let key = (
            severity,
            &findings[0].gist,
            course.collect::<BTreeSet<_>>(),
            check.unsought.contains(&findings[0].workload),
        );
        groups.entry(key).or_insert(Group { severity, members: Vec::new() }).members.push(findings);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    // What is wrong now comes before what might be.
    groups.sort_by_key(|group| (std::cmp::Reverse(group.severity), group.worst().drill.kind() > Kind::Change));
    groups
}

/// As the command line takes it, with the default namespace left out.
pub fn short(workload: &str) -> String {
    workload.strip_prefix("default/").unwrap_or(workload).into()
}

/// `10s`, `6m10s`.
pub fn span(time: Time) -> String {
    time.rounded_up(Time::from_seconds(1)).to_string()
}

impl<'a> Group<'a> {
    pub fn worst(&self) -> &'a Finding {
        self.members[0][0]
    }

    pub fn workloads(&self) -> Vec<String> {
        self.members.iter().map(|findings| short(&findings[0].workload)).collect()
    }

    fn by_kind(&self) -> BTreeMap<Kind, Vec<&'a Finding>> {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        self.members.iter().flatten().for_each(|&own| by_kind.entry(own.drill.kind()).or_default().push(own));
        by_kind
    }

    /// The drills that it shows in, and for how long.
    pub fn when(&self) -> String {
        let phrase = |(kind, findings): (Kind, Vec<&Finding>)| {
            let targets: BTreeSet<String> = findings.iter().map(|own| own.drill.target()).collect();
            let is_shared = targets.len() * self.members.len() == findings.len();
            let place = |noun: &str, is_named: bool| match targets.first() {
                Some(only) if targets.len() == 1 && is_named => format!("{noun} {only}"),
                _ if is_shared && targets.len() > 1 => format!("any of {} {noun}s", words::count(targets.len() as u64)),
                _ if findings.len() == self.members.len() => format!("its {noun}"),
                _ => format!("one of its {noun}s"),
            };
            let what = match kind {
                Kind::Rest => return "already, with nothing failing".into(),
                Kind::Change => "the change is applied".into(),
                Kind::Zone => format!("{} is lost", place("zone", true)),
                Kind::Node => format!("{} is lost", place("node", false)),
                Kind::Drain => format!("{} is drained", place("node", false)),
                Kind::Rollout if findings.iter().all(|own| own.drill.target() == own.workload) => "it rolls out".into(),
                Kind::Rollout => {
                    format!("{} rolls out", words::list(&targets.iter().map(|own| short(own)).collect::<Vec<_>>(), 2))
                }
                Kind::Upgrade if targets.contains("all") => "the nodes are upgraded".into(),
                Kind::Upgrade => format!("{} is upgraded", place("pool", true)),
            };
            what + &extent(&findings)
        };
        self.by_kind().into_iter().map(phrase).collect::<Vec<_>>().join("; ")
    }

    /// The worst finding's, then others.
    pub fn causes(&self) -> Vec<String> {
        let worded = |own: &'a Finding| if self.members.len() == 1 { &own.cause } else { &own.gist };
        let mut by_gist = IndexMap::<_, _, FxBuildHasher>::default();
        self.members[0].iter().for_each(|&own| _ = by_gist.entry(&own.gist).or_insert(worded(own).clone()));
        by_gist.into_values().collect()
    }

    /// Each fix in words, with what it costs, and the drills that it mends unless that is all of them.
    pub fn fixes(&self) -> Vec<String> {
        let mut by_summary = IndexMap::<&str, (BTreeSet<Kind>, BTreeMap<&str, &Fix>), FxBuildHasher>::default();
        for own in self.members.iter().flatten() {
            if let Some(fix) = &own.fix {
                let (kinds, each) = by_summary.entry(&fix.summary).or_default();
                kinds.insert(own.drill.kind());
                each.insert(&own.workload, fix);
            }
        }
        let all_kinds = self.by_kind().len();
        let describe = |(summary, (kinds, each)): (&str, (BTreeSet<Kind>, BTreeMap<&str, &Fix>))| {
            let names: Vec<String> = kinds.iter().map(|kind| kind.as_str().into()).collect();
            let only =
                if kinds.len() < all_kinds { format!("for {}, ", words::list(&names, 5)) } else { String::new() };
            format!("{only}{summary} ({})", cost(each.into_values()))
        };
        by_summary.into_iter().map(describe).collect()
    }

    pub fn distinct_fixes(&self) -> impl Iterator<Item = &'a Fix> {
        let mut seen = IndexSet::<_, FxBuildHasher>::default();
        let fixes = self.members.iter().flatten().filter_map(|own| Some((&own.workload, own.fix.as_deref()?)));
        fixes.filter(move |(workload, fix)| seen.insert((*workload, &fix.summary))).map(|(_, fix)| fix)
    }
}

/// ` (6m)`, ` (for good)`, ` (4 of 6 left)`.
fn extent(findings: &[&Finding]) -> String {
    let (times, first) = (findings.iter().map(|own| own.down), findings[0]);
    let (shortest, longest) = (times.clone().min().unwrap_or_default(), times.max().unwrap_or_default());
    match first.severity {
        Severity::Down if findings.iter().any(|own| !own.recovers) => " (for good)".into(),
        Severity::Down => {
            format!(" ({}{})", if span(shortest) == span(longest) { "" } else { "up to " }, span(longest))
        }
        Severity::Degraded if findings.iter().all(|own| own.wanted == first.wanted) => {
            format!(" ({} of {} left)", findings.iter().map(|own| own.serving_at_end).min().unwrap_or(0), first.wanted)
        }
        _ => String::new(),
    }
}

/// In requests.
pub fn cost<'a>(fixes: impl Iterator<Item = &'a Fix>) -> String {
    let add = |(pods, size): (u64, crate::model::Size), fix: &Fix| {
        (pods + u64::from(fix.added_pods), size.plus(fix.added_requests))
    };
    match fixes.fold(Default::default(), add) {
        (0, _) => "no more requests".into(),
        (pods, size) => {
            let (cpu, memory) = (written_amount(CPU, size.millicores), written_amount(MEMORY, size.bytes));
            format!("{}: {cpu} cpu, {memory} memory", counted(pods, "more pod"))
        }
    }
}
