//! A run's nodes and their cost, by group and capacity type.

use crate::metrics::{BillItem, Summary};
use crate::output::document::Document;
use crate::output::words::{count, number};

/// Only where it says more than the totals do: with nodes that came or went, or with several priced groups.
pub fn table(doc: &mut Document, summary: &Summary, most: usize) {
    let mut items: Vec<&BillItem> = summary.bill.iter().collect();
    let has_changed = items.iter().any(|item| item.launched + item.removed > 0 && item.group.is_some());
    let has_shares = items.len() > 1 && items.iter().any(|item| item.cost > Some(0.0));
    if !has_changed && !has_shares {
        return;
    }
    items.sort_by(|one, other| other.cost.unwrap_or(0.0).total_cmp(&one.cost.unwrap_or(0.0)));
    let is_priced = items.iter().any(|item| item.cost.is_some());
    let header = ["Node group", "Bought as", "Launched", "Removed", "At the end", "Node-hours"];
    let row = |item: &&BillItem| {
        let names = [item.group.as_deref().unwrap_or("(in no group)"), item.capacity_type.as_str()].map(String::from);
        let counts = [item.launched, item.removed, item.at_end].map(count);
        let cost = is_priced.then(|| item.cost.map_or("not priced".into(), number));
        names.into_iter().chain(counts).chain([number(item.node_hours)]).chain(cost).collect()
    };
    let header = header.into_iter().chain(is_priced.then_some("Cost")).map(String::from).collect();
    doc.table(2, header, items.iter().take(most).map(row));
    if items.len() > most {
        doc.text(format!("And {} more, which `summary.json` lists.", count((items.len() - most) as u64)));
    }
}
