//! Measured data, from a CSV file or written in the scenario: samples, pod traces and replica counts.

use crate::input::document::Value;
use crate::input::files::Files;
use crate::input::kube::requests::in_units;
use crate::input::table::{self, Heading, Options, Table};
use crate::input::units::{LARGEST_AMOUNT, quantity, seconds_or_duration};
use crate::model::{CPU, Error, MEMORY, Time};

pub struct PodRow {
    pub at: Time,
    pub lifetime: Option<Time>,
    pub millicores: Option<i64>,
    pub bytes: Option<i64>,
}

fn seconds(value: Value) -> Result<Time, Error> {
    value.parse(seconds_or_duration)
}

pub fn samples(value: Value, files: &Files) -> Result<Vec<Time>, Error> {
    match value.is_container() {
        true => value.non_empty()?.children().map(seconds).collect(),
        false => table::samples(&*files.text(value)?),
    }
}

/// By rising time.
pub fn pod_rows(trace: Value, files: &Files) -> Result<Vec<PodRow>, Error> {
    let amount =
        |resource, thousandths: Option<i64>| thousandths.map(|amount| in_units(resource, amount).min(LARGEST_AMOUNT));
    let row = |at, lifetime, cpu, memory| PodRow {
        at,
        lifetime,
        millicores: amount(CPU, cpu),
        bytes: amount(MEMORY, memory),
    };
    let mut rows = match source(trace)? {
        rows if rows.has_key("rows") => rows.each(|pod| {
            let [cpu, memory] = [CPU, MEMORY].map(|key| pod.get(key).optional(|amount| amount.parse(quantity)));
            Ok(row(seconds(pod.get("arrival"))?, pod.get("duration").optional(seconds)?, cpu?, memory?))
        })?,
        file => {
            let table =
                open(trace, file, files, &[("arrival", true), ("duration", false), (CPU, false), (MEMORY, false)])?;
            let (times, lifetimes, cpu, memory) =
                (table.moments(0)?, table.durations(1)?, table.cpu(2)?, table.memory(3)?);
            (0..times.len()).map(|i| row(times[i], lifetimes[i], cpu[i], memory[i])).collect()
        }
    };
    rows.sort_by_key(|row| row.at);
    Ok(rows)
}

/// By rising time. A row with no count, such as a gap in a graph, changes nothing.
pub fn replica_counts(trace: Value, files: &Files) -> Result<Vec<(Time, u32)>, Error> {
    let source = source(trace)?;
    let mut counts: Vec<(Time, u32)> = if source.has_key("rows") {
        source.each(|row| Ok((seconds(row.get("time"))?, row.get("replicas").count()?)))?
    } else {
        let table = open(trace, source, files, &[("time", true), ("replicas", true)])?;
        table.moments(0)?.into_iter().zip(table.counts(1)?).filter_map(|(at, count)| Some((at, count?))).collect()
    };
    counts.sort_by_key(|(at, _)| *at);
    if let Some(pair) = counts.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
        let cause = format!(
            "has two counts for {}, {} and {}; does it mix workloads, or lack seconds?",
            pair[0].0, pair[0].1, pair[1].1
        );
        return Err(source.error(cause));
    }
    if counts.is_empty() { Err(source.error("has no replica count")) } else { Ok(counts) }
}

fn source(trace: Value) -> Result<Value, Error> {
    for key in ["columns", "units", "decimal", "dateOrder"] {
        if trace.get("rows").exists() {
            trace.one_of(&["rows", key])?;
        }
    }
    trace.one_of(&["file", "rows"])
}

/// Each of `columns` is a field's name, which is also its default heading, and whether the file has to have it.
fn open(trace: Value, file: Value, files: &Files, columns: &[(&'static str, bool)]) -> Result<Table, Error> {
    let heading = |&(field, required): &(&'static str, bool)| {
        let named = trace.get("columns").get(field);
        let unit = trace.get("units").get(field).optional(|unit| unit.parse(|text| table::unit(field, text)))?;
        let name = named.filled().map_or(field, Value::raw).to_owned();
        Ok(Heading { field, name, required: required || named.exists() || unit.is_some(), unit })
    };
    let options = Options {
        columns_named: trace.get("columns").exists(),
        decimal: trace.get("decimal").optional(|mark| mark.choice(&[(".", '.'), (",", ',')]))?,
        day_first: trace.get("dateOrder").optional(|order| order.choice(&[("dmy", true), ("mdy", false)]))?,
    };
    Table::read(&*files.text(file)?, columns.iter().map(heading).collect::<Result<_, Error>>()?, options)
}
