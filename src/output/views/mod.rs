//! What each command has to say, as a document: `brief` for the terminal, and `report` for the page.

mod best;
mod bill;
pub mod check;
pub mod compare;
mod load;
pub mod minimize;
pub mod plan;
pub mod run;
mod story;
mod study;
pub mod sweep;
mod timeline;
mod verdict;
mod workloads;

use super::document::{Block, Document, Title};
use super::provenance::Provenance;
use super::words;
use crate::metrics::split_notices;
use crate::model::Notice;
use crate::study::{Finding, Requirement};

const ASSUMPTIONS: [&str; 4] = [
    "Controllers react at once, and only Jobs back off.",
    "A waiting pod is tried again at once on any event that can help it, so priority always wins what a real queue \
     leaves to a race.",
    "Placing a pod takes no time unless scheduler.cycleTime is set.",
    "Pods that never ran count in the pending time with their wait so far, so it is a lower bound when there are any.",
];

fn opening(provenance: &Provenance, what: &str) -> Document {
    let mut doc = Document::default();
    let scorer = provenance.scorer.as_ref().map(|scorer| format!(", with the scorer {scorer}")).unwrap_or_default();
    doc.push(Block::Title(Title { name: provenance.name.clone(), subject: format!("{what}{scorer}") }));
    doc
}

/// Stands under a report's answer, which the warnings may bear on.
fn flag_warnings(doc: &mut Document, provenance: &Provenance, of_runs: &[Notice]) {
    let warnings = (provenance.warnings.len() + split_notices(of_runs).0.len()) as u64;
    if warnings > 0 {
        doc.text(format!("⚠ {} may bear on this: see the end of the page.", words::counted(warnings, "warning")));
    }
}

/// How every report ends.
fn closing(doc: &mut Document, provenance: &Provenance, of_runs: &[Notice]) {
    let (warnings, notes) = split_notices(of_runs);
    doc.list("Warnings", [&provenance.warnings[..], &warnings].concat(), 100);
    doc.list("Notes", [&provenance.notes[..], &notes].concat(), 100);
    doc.list("Assumptions", [provenance.assumptions.clone(), strings(ASSUMPTIONS)].concat(), 100);
    doc.heading("Reproduce");
    doc.text(format!(
        "Simulated by zonesim {}. In this folder, this checks every file byte for byte:",
        provenance.zonesim
    ));
    doc.command("zonesim replay .");
}

fn strings<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

/// What a requirement's figure came to, and in which workload.
fn finding(requirement: &Requirement, finding: &Finding) -> String {
    let (name, value) = (requirement.figure.name, finding.judged());
    let matched = finding.workload.as_ref().filter(|_| requirement.has_wildcard());
    let blamed = finding.workload.as_deref().filter(|_| !requirement.is_of_workload());
    let subject = matched.map_or(requirement.subject.clone(), |workload| format!("{workload}.{name}"));
    let who = blamed.unwrap_or(if requirement.is_of_workload() { "it" } else { "a workload" });
    let mut text = format!("{subject} is {}", words::judged(value));
    match value {
        Some(f64::INFINITY) if name == "seconds_down" => text += &format!(", as {who} is down for good"),
        Some(f64::INFINITY) if name == "seconds_overloaded" => text += &format!(", as {who} stays overloaded"),
        Some(f64::INFINITY) => {
            text +=
                &format!(", as some pods{} would wait for ever", blamed.map_or(String::new(), |w| format!(" of {w}")));
        }
        _ => {
            text.extend(blamed.map(|workload| format!(" (worst in {workload})")));
            text.extend(value.is_none().then_some(", which meets no condition"));
        }
    }
    match finding.other_misses {
        _ if matched.is_none() => text,
        0 => format!("{text} (the worst match)"),
        others => format!("{text} (the worst of {} that miss)", words::count(others.saturating_add(1))),
    }
}
