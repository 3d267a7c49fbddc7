//! A hard spread constraint's domains, and which of them holds the others back.

use super::{NODES_NAMED, some_of, table};
use crate::output::words::{count, counted, list};
use crate::scheduler::ids::PodId;
use crate::scheduler::{DomainDetail, Refusal, SpreadDetail};
use crate::sim::explain::Explanation;

const DOMAINS_SHOWN: usize = 8;

fn pod_names(found: &Explanation, pods: &[PodId]) -> Vec<String> {
    let mut names: Vec<String> = pods.iter().filter_map(|pod| found.pod_names.get(pod).cloned()).collect();
    names.sort();
    names
}

fn why_not(domain: &DomainDetail) -> String {
    let reasons: Vec<String> =
        domain.refusals.iter().map(|(refusal, nodes)| format!("{} {refusal}", count(*nodes as u64))).collect();
    reasons.join(", ")
}

pub fn section(found: &Explanation, spread: &SpreadDetail) -> Vec<String> {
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
