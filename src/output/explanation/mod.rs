//! What `explain` prints. The text names a few of everything, so that it is as short for 5,000 nodes as for five.

mod blockers;
mod fixes;
pub mod pending;
mod spread;

use serde_json::{Map, Value, json};

use super::terminal::{aligned, wrapped};
use super::words::{count, counted, list};
use crate::model::text::printable;
use crate::model::{CPU, MEMORY, Name, Resources, Time, written_amount};
use crate::scheduler::ScoredNode;
use crate::sim::explain::{Advice, Explanation};

const NODES_NAMED: usize = 4;
const NODES_SCORED: usize = 5;

/// How much of a pod's advice is shown.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    /// Among many pods: fewer of everything, and no lists of nodes.
    Brief,
}

fn best(found: &Explanation) -> &[ScoredNode] {
    found.verdict.feasible.chunk_by(|a, b| a.total == b.total).next().unwrap_or_default()
}

pub fn json(found: &Explanation) -> Value {
    let mut feasible: Vec<&ScoredNode> = found.verdict.feasible.iter().collect();
    feasible.sort_by_key(|node| &node.name);
    let mut object = json!({ "feasible": feasible.iter().map(|node| &node.name).collect::<Vec<_>>() });
    match &found.verdict.message {
        Some(message) => object["message"] = json!(message),
        None => {
            let scores =
                |node: &ScoredNode| node.scores.iter().map(|(plugin, score)| (plugin.name(), json!(score))).collect();
            object["best"] = best(found).iter().map(|node| json!(node.name)).collect();
            let by_node = feasible.iter().map(|node| (node.name.to_string(), Value::Object(scores(node))));
            object["scores"] = by_node.collect::<Map<_, _>>().into();
        }
    }
    add_advice(&found.advice, Detail::Full, &mut object);
    object
}

fn add_advice(advice: &Advice, detail: Detail, object: &mut Value) {
    if let Some((node, victims)) = &advice.preemption {
        object["preemption"] = json!({ "node": node, "victims": victims });
    }
    if !advice.launches.is_empty() {
        object["autoscalers"] = json!(advice.launches);
    }
    object["blockers"] = blockers::json(advice, detail);
    if let Some(fixes) = &advice.fixes {
        object["fixes"] = fixes.iter().map(fixes::json).collect();
    }
}

pub fn text(found: &Explanation) -> String {
    let (verdict, advice) = (&found.verdict, &found.advice);
    let outcome = match verdict.feasible.len() as u64 {
        0 => "fits no node".to_string(),
        fitting => format!("fits {} of {}", count(fitting), counted(verdict.nodes as u64, "node")),
    };
    let but = if verdict.message.is_none() && !advice.holds.is_empty() { ", but would not be admitted" } else { "" };
    let (subject, when) = (&found.subject, when(found.at));
    let mut opening = vec![format!("{subject}{when} {outcome}{but}. It requests {}.", requests(&advice.requests))];
    opening.extend(verdict.message.iter().chain(&found.remarks).cloned());
    let mut sections = vec![opening, blockers::holds(advice), best_nodes(found), blockers::rules(advice, Detail::Full)];
    sections.extend(verdict.spread.iter().filter(|_| verdict.nodes > 0).map(|it| spread::section(found, it)));
    sections.extend([preemption(advice), launches(advice), fixes::lines(advice, 1, Detail::Full)]);
    page(&sections)
}

fn page(sections: &[Vec<String>]) -> String {
    let sections: Vec<String> =
        sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect();
    printable(&(sections.join("\n\n") + "\n"), true)
}

fn when(at: Option<Time>) -> String {
    at.map(|at| format!(" at {at}")).unwrap_or_default()
}

fn requests(requests: &Resources) -> String {
    let names = [CPU, MEMORY].into_iter().chain(requests.others.iter().map(|(name, _)| &**name));
    let amounts: Vec<String> =
        names.map(|name| format!("{} {name}", written_amount(name, requests.get(name)))).collect();
    list(&amounts, 5)
}

fn preemption(advice: &Advice) -> Vec<String> {
    let evicts = advice
        .preemption
        .iter()
        .map(|(node, victims)| format!("Preemption would make room on {node}, by evicting {}.", list(victims, 10)));
    let waits =
        advice.nominated.iter().map(|node| format!("It is nominated to {node}, and waits for its victims to go."));
    evicts.chain(waits).flat_map(|text| wrapped(&text, "", "")).collect()
}

fn launches(advice: &Advice) -> Vec<String> {
    advice.launches.iter().flat_map(|text| wrapped(text, "", "")).collect()
}

fn some_of<'a>(names: impl Iterator<Item = &'a Name>) -> String {
    list(&names.map(Name::to_string).collect::<Vec<_>>(), NODES_NAMED)
}

fn table(rows: &[Vec<String>], is_text: impl Fn(usize) -> bool) -> Vec<String> {
    aligned(rows, is_text).iter().map(|line| format!("  {line}")).collect()
}

/// A node to a column, since the plugins' names are long and the nodes few.
fn best_nodes(found: &Explanation) -> Vec<String> {
    let shown = &found.verdict.feasible[..found.verdict.feasible.len().min(NODES_SCORED)];
    let Some(first) = shown.first() else { return Vec::new() };
    let heading = match best(found) {
        [only] => format!("The scheduler picks {}. The best nodes, with weighted scores:", only.name),
        tied => format!(
            "The scheduler picks one of {} nodes that tie, {}. The best, with weighted scores:",
            count(tied.len() as u64),
            if found.has_fixed_ties { "by the seed's order of nodes" } else { "at random" }
        ),
    };
    let mut rows = vec![["node", "zone", "total"].map(String::from).to_vec()];
    rows[0].extend(first.scores.iter().map(|(plugin, _)| plugin.name()));
    for node in shown {
        let start = [node.name.to_string(), node.zone.as_deref().unwrap_or("-").to_string(), node.total.to_string()];
        rows.push(start.into_iter().chain(node.scores.iter().map(|(_, score)| score.to_string())).collect());
    }
    let turned: Vec<Vec<String>> =
        (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].clone()).collect()).collect();
    let mut lines = [vec![heading], table(&turned, |column| column == 0)].concat();
    if found.verdict.feasible.len() > 100 {
        lines.push("In a cluster this large, the scheduler may score only a sample of the nodes that fit.".to_string());
    }
    lines
}
