//! Measured data, from a CSV file or written in the scenario: samples, pod traces, replica counts and demand.

use crate::input::document::Value;
use crate::input::files::Files;
use crate::input::kube::requests::in_units;
use crate::input::table::{self, Heading, Options, Table};
use crate::input::units::{LARGEST_AMOUNT, quantity, seconds_or_duration};
use crate::input::words::quoted;
use crate::model::{CPU, Error, Findings, MEMORY, Time};

const POD_COLUMNS: [(&str, bool); 4] = [("arrival", true), ("duration", false), (CPU, false), (MEMORY, false)];
/// Parts of the names of resources that a pod trace has no column for.
const OTHER_RESOURCES: [&str; 9] =
    ["gpu", "tpu", "fpga", "accelerator", "ephemeral", "storage", "disk", "hugepage", ".com/"];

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
            let table = open(trace, file, files, headings(trace, &POD_COLUMNS)?)?;
            let (times, lifetimes, cpu, memory) =
                (table.moments(0)?, table.durations(1)?, table.amounts(2)?, table.memory(3)?);
            (0..times.len()).map(|i| row(times[i], lifetimes[i], cpu[i], memory[i])).collect()
        }
    };
    rows.sort_by_key(|row| row.at);
    Ok(rows)
}

/// Of the scenario's pod traces. A resolved input has only the columns that are read, so it keeps this warning.
pub fn unread_columns(scenario: Value, files: &Files) -> Findings {
    let mut findings = Findings::default();
    for stream in scenario.get("arrivals").items().filter(|stream| stream.get("trace").get("file").exists()) {
        let trace = stream.get("trace");
        // A table that cannot be read is refused when its rows are wanted.
        let unread = headings(trace, &POD_COLUMNS)
            .and_then(|wanted| table::other_headings(&*files.text(trace.get("file"))?, &wanted))
            .unwrap_or_default();
        let is_resource = |heading: &&String| OTHER_RESOURCES.iter().any(|part| heading.to_lowercase().contains(part));
        for heading in unread.iter().filter(is_resource) {
            let cause = "of a trace's resources only cpu and memory are read, so its pods ask for none of these";
            findings.warn("trace-column", cause, format!("{} in stream {}", quoted(heading), stream.get("name").raw()));
        }
    }
    findings
}

/// By rising time. A row with no count, such as a gap in a graph, changes nothing.
pub fn replica_counts(trace: Value, files: &Files) -> Result<Vec<(Time, u32)>, Error> {
    let source = source(trace)?;
    let counts = if source.has_key("rows") {
        source.each(|row| Ok((seconds(row.get("time"))?, row.get("replicas").count()?)))?
    } else {
        let table = open(trace, source, files, headings(trace, &[("time", true), ("replicas", true)])?)?;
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
            && let Ok(mut others) = table::other_headings(&*files.text(source)?, std::slice::from_ref(&time))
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

fn source(trace: Value) -> Result<Value, Error> {
    for key in ["columns", "units", "decimal", "dateOrder"] {
        if trace.get("rows").exists() {
            trace.one_of(&["rows", key])?;
        }
    }
    trace.one_of(&["file", "rows"])
}

/// Each of `columns` is a field's name, which is also its default heading, and whether the file has to have it.
fn headings(trace: Value, columns: &[(&'static str, bool)]) -> Result<Vec<Heading>, Error> {
    columns.iter().map(|&(field, required)| heading(trace, field, field, required)).collect()
}

pub(super) fn heading(
    trace: Value,
    field: &'static str,
    measures: &'static str,
    required: bool,
) -> Result<Heading, Error> {
    let named = trace.get("columns").get(field);
    let unit = trace.get("units").get(field).optional(|unit| unit.parse(|text| table::unit(measures, text)))?;
    let name = named.filled().map_or(field, Value::raw).to_owned();
    Ok(Heading { field, measures, name, required: required || named.exists() || unit.is_some(), unit })
}

pub(super) fn open(trace: Value, file: Value, files: &Files, headings: Vec<Heading>) -> Result<Table, Error> {
    let options = Options {
        columns_named: trace.get("columns").exists(),
        has_no_times: headings.iter().all(|heading| !matches!(heading.field, "time" | "arrival")),
        decimal: trace.get("decimal").optional(|mark| mark.choice(&[(".", '.'), (",", ',')]))?,
        day_first: trace.get("dateOrder").optional(|order| order.choice(&[("dmy", true), ("mdy", false)]))?,
    };
    Table::read(&*files.text(file)?, headings, options)
}
