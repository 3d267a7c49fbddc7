//! A `nodeTable` among the manifests: Node objects from the rows of a CSV file.

use rustc_hash::FxHashSet;
use serde_json::{Map, json};

use super::columns::Wanted;
use super::document::Value;
use super::files::{Files, read_bundle};
use super::manifest::Bundle;
use super::run_limits::{limits, within};
use super::schema::checker::Checker;
use super::schema::field_type::FieldType;
use super::schema::tables::NODE_TABLE_ENTRY;
use super::table::TEXT;
use super::words::quoted;
use crate::model::{ARCH_LABEL, CPU, Error, Findings, HOSTNAME_LABEL, MEMORY, OS_LABEL, PODS, USUAL_PODS, ZONE_LABEL};

const KEY: &str = "nodeTable";

/// `entry` is an item of `manifests` or `apply`.
pub fn is_one(entry: Value) -> bool {
    entry.is_container() && entry.find(KEY).is_some()
}

/// Each Node is on the line of its row, so that whatever is wrong with it is found there.
pub fn read(entry: Value, scenario: Value, files: &Files) -> Result<Bundle, Error> {
    let mut findings = Findings::default();
    Checker { findings: &mut findings, subject: &String::new }.check(entry, FieldType::Struct(&NODE_TABLE_ENTRY))?;
    let spec = entry.get(KEY).required()?;
    let mut wanted = Wanted::of(spec);
    let (cpu, memory) = (wanted.add(CPU, CPU, true)?, wanted.add(MEMORY, MEMORY, true)?);
    let (name, pods) = (wanted.add("name", TEXT, true)?, wanted.add(PODS, "count", false)?);
    let mut labels = vec![(ZONE_LABEL.into(), wanted.add("zone", TEXT, false)?)];
    labels.extend(wanted.add_labels("labels")?);
    let resources = wanted.add_resources()?;
    for heading in wanted.unread_resources(files) {
        let cause = "columns of a node table that `columns.resources` does not list are not read, so its nodes have none of these";
        findings.warn("trace-column", cause, quoted(&heading));
    }

    let table = wanted.open(files)?;
    within(table.rows() as u64, limits(scenario.get("limits"))?.nodes, "nodes", spec.get("file"))?;
    let (names, pods) = (table.filled(name, table.texts(name)?)?, table.counts(pods)?);
    let (cpu, memory) = (table.filled(cpu, table.amounts(cpu)?)?, table.filled(memory, table.memory(memory)?)?);
    let labels: Vec<_> = labels.iter().map(|(key, at)| Ok((key, table.texts(*at)?))).collect::<Result<_, Error>>()?;
    let resources: Vec<_> =
        resources.iter().map(|own| Ok((&own.0, own.read(&table)?))).collect::<Result<_, Error>>()?;
    let usual_pods = spec.get(PODS).or(USUAL_PODS, Value::count)?;

    let (mut text, mut line, mut seen) =
        (String::from(r#"{"apiVersion":"v1","kind":"List","items":["#), 1, FxHashSet::default());
    for (row, &own_name) in names.iter().enumerate() {
        if !seen.insert(own_name) {
            return Err(table.error(row, name, "is there twice"));
        }
        let usual = [(HOSTNAME_LABEL, own_name), (OS_LABEL, "linux"), (ARCH_LABEL, "amd64")].into_iter();
        let shared = spec.get("labels").children().map(|label| (label.key(), label.raw()));
        let own = labels.iter().filter_map(|(key, cells)| Some((&***key, cells[row]?)));
        let labels = Map::from_iter(usual.chain(shared).chain(own).map(|(key, value)| (key.into(), value.into())));
        let common = [
            (CPU, format!("{}m", cpu[row])),
            (MEMORY, (memory[row] / 1000).to_string()),
            (PODS, pods[row].unwrap_or(usual_pods).to_string()),
        ];
        let others = resources.iter().filter_map(|(name, cells)| Some((&***name, cells[row]?.to_string())));
        let has = Map::from_iter(common.into_iter().chain(others).map(|(key, amount)| (key.into(), amount.into())));
        let metadata = json!({"name": own_name, "labels": labels});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": has}});
        let breaks = "\n".repeat(table.line(row).saturating_sub(line) as usize);
        text.push_str(&format!("{}{breaks}{node}", if row > 0 { "," } else { "" }));
        line = table.line(row);
    }
    let mut bundle = read_bundle(table.file_name(), (text + "]}").as_bytes())?;
    bundle.findings.merge(findings);
    Ok(bundle)
}
