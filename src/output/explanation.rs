//! What `explain` prints. The text names a few of everything, so that it is as short for 5,000 nodes as for five.

use serde_json::{Map, Value, json};

use super::terminal::aligned;
use super::words::{count, counted, list, number};
use crate::model::text::printable;
use crate::model::{CPU, EPHEMERAL_STORAGE, MEMORY, Name};
use crate::scheduler::ids::PodId;
use crate::scheduler::{DomainDetail, Refusal, RefusedNodes, ScoredNode, SpreadDetail};
use crate::sim::Explanation;

const NODES_NAMED: usize = 4;
const NODES_SCORED: usize = 5;
const DOMAINS_SHOWN: usize = 8;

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
    if let Some((node, victims)) = &found.preemption {
        object["preemption"] = json!({ "node": node, "victims": victims });
    }
    object
}

pub fn text(found: &Explanation) -> String {
    let verdict = &found.verdict;
    let when = found.at.map(|at| format!(" at {at}")).unwrap_or_default();
    let outcome = match verdict.feasible.len() as u64 {
        0 => "fits no node".to_string(),
        fitting => format!("fits {} of {}", count(fitting), counted(verdict.nodes as u64, "node")),
    };
    let (cpu, memory) = (quantity(CPU, found.requests.millicores), quantity(MEMORY, found.requests.bytes));
    let mut opening = vec![format!("{}{when} {outcome}. It requests {cpu} cpu and {memory} memory.", found.subject)];
    opening.extend(verdict.message.iter().chain(&found.remarks).cloned());
    let mut sections = vec![opening, best_nodes(found), refusals(found)];
    sections.extend(verdict.spread.iter().filter(|_| verdict.nodes > 0).map(|spread| spread_section(found, spread)));
    sections.extend(found.preemption.iter().map(|(node, victims)| {
        vec![format!("Preemption would make room on {node}, by evicting {}.", list(victims, 10))]
    }));
    let sections: Vec<String> =
        sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect();
    printable(&(sections.join("\n\n") + "\n"), true)
}

fn quantity(resource: &str, amount: i64) -> String {
    match resource {
        CPU if amount % 1000 == 0 => (amount / 1000).to_string(),
        CPU => format!("{amount}m"),
        _ if [MEMORY, EPHEMERAL_STORAGE].contains(&resource) || resource.starts_with("hugepages-") => {
            let unit =
                [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")].into_iter().find(|(bits, _)| amount >> bits > 0);
            unit.map_or(amount.to_string(), |(bits, unit)| {
                format!("{}{unit}", number(amount as f64 / (1i64 << bits) as f64))
            })
        }
        _ => amount.to_string(),
    }
}

fn some_of<'a>(names: impl Iterator<Item = &'a Name>) -> String {
    list(&names.map(Name::to_string).collect::<Vec<_>>(), NODES_NAMED)
}

fn pod_names(found: &Explanation, pods: &[PodId]) -> Vec<String> {
    let mut names: Vec<String> = pods.iter().filter_map(|pod| found.pod_names.get(pod).cloned()).collect();
    names.sort();
    names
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
            "The scheduler picks one of {} nodes that tie, at random. The best, with weighted scores:",
            count(tied.len() as u64)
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

fn refusals(found: &Explanation) -> Vec<String> {
    let groups = &found.verdict.refused;
    let mut lines =
        Vec::from_iter((!groups.is_empty()).then(|| "Nodes by the first rule that refuses them:".to_string()));
    for group in groups {
        lines.push(format!(
            "  {:>5} {}: {}",
            count(group.names.len() as u64),
            group.refusal,
            some_of(group.names.iter())
        ));
        lines.extend(detail(found, group).map(|detail| format!("        {detail}")));
    }
    lines
}

fn detail(found: &Explanation, group: &RefusedNodes) -> Option<String> {
    match &group.refusal {
        Refusal::Taint => {
            let taints: Vec<String> = group
                .taints
                .iter()
                .map(|(taint, nodes)| format!("{taint} (on {})", counted(*nodes as u64, "node")))
                .collect();
            Some(format!("it does not tolerate {}", list(&taints, NODES_NAMED)))
        }
        Refusal::Insufficient(resource) => group.shortage.map(|(wanted, free)| {
            let (wanted, free) = (quantity(resource, wanted), quantity(resource, free.max(0)));
            format!("it needs {wanted}, and the most that any of these has free is {free}")
        }),
        Refusal::Spread | Refusal::Gate => None,
        refusal => group.needs.as_ref().map(|needs| format!("it needs {needs}")).or_else(|| {
            let (key, pods) = group.counted.as_ref()?;
            let place = key.as_ref().map_or("on the node".to_string(), |key| format!("in the same {key}"));
            let pods = pod_names(found, pods).join(", ");
            Some(match refusal {
                Refusal::PodAffinity if pods.is_empty() => {
                    format!("it needs a matching pod {place}, and there is none anywhere")
                }
                Refusal::PodAffinity => format!("it needs a matching pod {place}, such as {pods}"),
                _ => {
                    let more = if group.names.len() > NODES_NAMED { ", ..." } else { "" };
                    format!("it conflicts with pods {place}: {pods}{more}")
                }
            })
        }),
    }
}

fn why_not(domain: &DomainDetail) -> String {
    let reasons: Vec<String> =
        domain.refusals.iter().map(|(refusal, nodes)| format!("{} {refusal}", count(*nodes as u64))).collect();
    reasons.join(", ")
}

fn spread_section(found: &Explanation, spread: &SpreadDetail) -> Vec<String> {
    let (rule, domains) = (&spread.constraint, &spread.domains);
    let counting = match &rule.selector {
        Some(selector) if !selector.is_empty() => format!("pods with {selector}"),
        _ => "no pod, since its selector is missing or empty".to_string(),
    };
    let mut lines = vec![format!("Spread over {}, maxSkew {}, counting {counting}:", rule.topology_key, rule.max_skew)];
    let Some(lowest) = domains.first() else {
        lines.push("  No node that this pod may use has that label.".to_string());
        return lines;
    };
    let row = |domain: &DomainDetail| {
        let standing = match domain.feasible_nodes as u64 {
            _ if !domain.allowed => "one more would be too many".to_string(),
            _ if !domain.gate_open => "behind the gate".to_string(),
            0 => format!("allowed, but {}", why_not(domain)),
            nodes => format!("allowed, and fits {}", counted(nodes, "node")),
        };
        let created = spread.gated.then(|| (domain.pods - domain.creating.len() as i64).to_string());
        [domain.name.to_string(), domain.pods.to_string()].into_iter().chain(created).chain([standing]).collect()
    };
    let header =
        ["domain", "pods"].into_iter().chain(spread.gated.then_some("created")).chain([""]).map(String::from).collect();
    let rows: Vec<Vec<String>> = [header].into_iter().chain(domains.iter().take(DOMAINS_SHOWN).map(row)).collect();
    lines.extend(table(&rows, |column| column == 0 || column + 1 == rows[0].len()));
    if let [next, .., last] | [next @ last] = domains.get(DOMAINS_SHOWN..).unwrap_or_default() {
        lines.push(format!(
            "  and {} more, with {} to {} pods",
            count((domains.len() - DOMAINS_SHOWN) as u64),
            next.pods,
            last.pods
        ));
    }
    if found.verdict.feasible.is_empty() {
        lines.extend(minimum_lines(spread, lowest));
    }
    lines.extend(gate_lines(found, spread));
    lines
}

/// A domain that holds the minimum and cannot take the pod caps all the others.
fn minimum_lines(spread: &SpreadDetail, lowest: &DomainDetail) -> Vec<String> {
    let (rule, domains) = (&spread.constraint, &spread.domains);
    if domains.iter().all(|domain| domain.allowed) {
        return Vec::new();
    }
    if domains.len() < rule.min_domains as usize {
        let domains = counted(domains.len() as u64, "domain");
        return vec![format!("With {domains} and minDomains {}, the minimum is taken as 0.", rule.min_domains)];
    }
    let holders: Vec<&DomainDetail> = domains.iter().take_while(|domain| domain.pods == lowest.pods).collect();
    let names = some_of(holders.iter().map(|domain| &domain.name));
    let mut lines = vec![format!("The minimum, {}, is held by {names}.", lowest.pods)];
    lines.extend(
        holders
            .iter()
            .take(NODES_NAMED)
            .map(|domain| format!("  {} cannot take the pod: {}.", domain.name, why_not(domain))),
    );
    let is_tainted = |domain: &&DomainDetail| {
        domain.refusals.iter().all(|(why, _)| matches!(why, Refusal::Taint | Refusal::Unschedulable))
    };
    if !rule.honor_taints && holders.iter().any(is_tainted) {
        lines.push("Tainted nodes count as a domain unless the constraint has `nodeTaintsPolicy: Honor`.".to_string());
    }
    lines
}

/// For each zone behind the gate: how many creations it needs in each other zone, and which are under way there.
fn gate_lines(found: &Explanation, spread: &SpreadDetail) -> Vec<String> {
    let mut lines = Vec::new();
    for held in spread.domains.iter().filter(|domain| domain.allowed && !domain.gate_open).take(NODES_NAMED) {
        lines.push(format!("The gate opens for {} after these creations:", held.name));
        for other in spread.domains.iter().filter(|other| other.name != held.name) {
            let missing = held.pods - spread.headroom - (other.pods - other.creating.len() as i64);
            if missing > 0 {
                lines.push(format!(
                    "  {missing} in {}, out of {}",
                    other.name,
                    list(&pod_names(found, &other.creating), NODES_NAMED)
                ));
            }
        }
    }
    lines
}
