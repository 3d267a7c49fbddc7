//! Measured data, from a CSV file or written in the scenario: samples, replica counts and demand.

use crate::input::columns::{heading, open};
use crate::input::document::Value;
use crate::input::files::Files;
use crate::input::table;
use crate::input::units::{quantity, seconds_or_duration};
use crate::input::variants::CSV_FIELDS;
use crate::model::{CPU, Error, MEMORY, Time};

pub(super) fn seconds(value: Value) -> Result<Time, Error> {
    value.parse(seconds_or_duration)
}

pub fn samples(value: Value, files: &Files) -> Result<Vec<Time>, Error> {
    match value.is_container() {
        true => value.non_empty()?.children().map(seconds).collect(),
        false => table::samples(&*files.sheet(value)?),
    }
}

/// By rising time. A row with no count, such as a gap in a graph, changes nothing.
pub fn replica_counts(trace: Value, files: &Files) -> Result<Vec<(Time, u32)>, Error> {
    let source = source(trace)?;
    let counts = if source.has_key("rows") {
        source.each(|row| Ok((seconds(row.get("time"))?, row.get("replicas").count()?)))?
    } else {
        let required = |field| heading(trace, field, field, true);
        let table = open(trace, source, files, vec![required("time")?, required("replicas")?])?;
        table.moments(0)?.into_iter().zip(table.counts(1)?).filter_map(|(at, count)| Some((at, count?))).collect()
    };
    in_order(counts, source, ["counts", "replica count"], u32::to_string)
}

/// As `replica_counts`, in thousandths. The trace's own key says which units it takes.
pub fn demand_values(trace: Value, files: &Files) -> Result<Vec<(Time, i64)>, Error> {
    let source = source(trace)?;
    let values = if source.has_key("rows") {
        source.each(|row| Ok((seconds(row.get("time"))?, row.get("value").parse(quantity)?)))?
    } else {
        let measures = [CPU, MEMORY].into_iter().find(|known| trace.has_key(known)).unwrap_or("value");
        let (time, mut value) = (heading(trace, "time", "time", true)?, heading(trace, "value", measures, true)?);
        // Grafana heads a column with its query.
        if !trace.get("columns").get("value").exists()
            && let Ok(mut others) = table::other_headings(&*files.sheet(source)?, std::slice::from_ref(&time))
        {
            others.retain(|name| !name.is_empty());
            if let [only] = &others[..] {
                value.name.clone_from(only);
            }
        }
        let table = open(trace, source, files, vec![time, value])?;
        let amounts = if measures == MEMORY { table.memory(1)? } else { table.amounts(1)? };
        table.moments(0)?.into_iter().zip(amounts).filter_map(|(at, amount)| Some((at, amount?))).collect()
    };
    in_order(values, source, ["values", "value"], |amount| (*amount as f64 / 1000.0).to_string())
}

fn in_order<T: PartialEq>(
    mut rows: Vec<(Time, T)>,
    source: Value,
    [plural, singular]: [&str; 2],
    show: fn(&T) -> String,
) -> Result<Vec<(Time, T)>, Error> {
    rows.sort_by_key(|(at, _)| *at);
    if let Some([(at, one), (_, other)]) = rows.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
    {
        let (one, other) = (show(one), show(other));
        let cause = format!("has two {plural} for {at}, {one} and {other}; does it mix workloads, or lack seconds?");
        return Err(source.error(cause));
    }
    if rows.is_empty() { Err(source.error(format!("has no {singular}"))) } else { Ok(rows) }
}

pub(super) fn source(trace: Value) -> Result<Value, Error> {
    if trace.get("rows").exists() {
        for key in CSV_FIELDS.into_iter().filter(|key| *key != "file") {
            trace.one_of(&["rows", key])?;
        }
    }
    trace.one_of(&["file", "rows"])
}
