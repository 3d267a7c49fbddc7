//! The rows of a pod trace, from a CSV file or written in the scenario.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::scalars::duration;
use super::traces::{seconds, source};
use crate::input::columns::{ResourceColumns, Wanted, refuse_common_resource};
use crate::input::document::Value;
use crate::input::files::Files;
use crate::input::kube::labels::{KEY, VALUE};
use crate::input::kube::requests::in_units;
use crate::input::table::{Details, PodRow, TEXT, Table};
use crate::input::units::{LARGEST_AMOUNT, LONGEST_TIME, quantity};
use crate::input::words::quoted;
use crate::model::text::printable;
use crate::model::{CPU, Error, Findings, MEMORY, Name, Time};

const LONGEST_NAME: usize = 253;

/// `cpu` and `memory` are in thousandths.
fn pod_row(at: Time, lifetime: Option<Time>, [cpu, memory]: [Option<i64>; 2], details: Details) -> PodRow {
    let [millicores, bytes] =
        [(CPU, cpu), (MEMORY, memory)].map(|(name, amount)| Some(in_units(name, amount?).min(LARGEST_AMOUNT)));
    PodRow { at, lifetime, millicores, bytes, details: (details != Details::default()).then(|| Box::new(details)) }
}

/// By rising time.
pub fn pod_rows(trace: Value, files: &Files) -> Result<Arc<Vec<PodRow>>, Error> {
    let sorted = |mut rows: Vec<PodRow>| {
        rows.sort_by_key(|row| row.at);
        rows
    };
    match source(trace)? {
        rows if rows.has_key("rows") => rows.each(written_row).map(sorted).map(Arc::new),
        _ => files.pod_rows(trace, || {
            let (wanted, columns) = Columns::of(trace)?;
            let rows = columns.read(trace, &wanted.open(files)?)?;
            Ok(sorted(rows))
        }),
    }
}

/// Of the scenario's pod traces. A resolved input has only the columns that are read, so it keeps this warning.
pub fn unread_columns(scenario: Value, files: &Files) -> Findings {
    let mut findings = Findings::default();
    for stream in scenario.get("arrivals").items().filter(|stream| stream.get("trace").get("file").exists()) {
        // A table that cannot be read is refused when its rows are wanted.
        let unread = Columns::of(stream.get("trace")).map(|(wanted, _)| wanted.unread_resources(files));
        for heading in unread.unwrap_or_default() {
            let cause = "columns of a trace that `columns.resources` does not list are not read, so its pods ask for none of these";
            findings.warn(
                "trace-column",
                cause,
                format!("{} in stream {}", quoted(&heading), stream.get("name").raw()),
            );
        }
    }
    findings
}

/// Published names are seldom ones that Kubernetes would take, so any short text will do.
fn name(text: &str) -> Result<Name, String> {
    match text.len() <= LONGEST_NAME && printable(text, false) == text {
        true => Ok(text.into()),
        false => Err(format!("is no name: it has a control character, or is past the limit of {LONGEST_NAME} bytes")),
    }
}

fn priority(text: &str) -> Result<i32, String> {
    let whole = text.parse().ok().filter(|&number: &f64| f64::from(number as i32) == number);
    whole.map(|number| number as i32).ok_or_else(|| "is no priority: a whole number that fits in 32 bits".into())
}

/// A label's values, joined by `|`.
fn choices(text: &str) -> Result<Name, String> {
    let values: Vec<&str> = text.split('|').map(str::trim).collect();
    values.iter().try_for_each(|value| VALUE.test(value))?;
    Ok(values.join("|").into())
}

fn written_row(row: Value) -> Result<PodRow, Error> {
    let request = |entry: Value| {
        let name = KEY.check(entry.key(), entry)?;
        refuse_common_resource(entry)?;
        match entry.parse(quantity)? {
            thousandths if thousandths % 1000 != 0 && name.contains('/') => Err(entry.error("comes in whole units")),
            thousandths => Ok((name.into(), in_units(name, thousandths).min(LARGEST_AMOUNT))),
        }
    };
    let label = |entry: Value| Ok((KEY.check(entry.key(), entry)?.into(), entry.parse(choices)?));
    let selector = row.get("nodeSelector").children().filter_map(Value::filled);
    let details = Details {
        resources: row.get("resources").children().map(request).collect::<Result<_, _>>()?,
        name: row.get("name").filled().map(|own| own.parse(name)).transpose()?,
        priority: row.get("priority").optional(|own| own.parse(priority))?,
        node_selector: selector.map(label).collect::<Result<_, Error>>()?,
    };
    let [cpu, memory] = [CPU, MEMORY].map(|key| row.get(key).optional(|amount| amount.parse(quantity)));
    Ok(pod_row(seconds(row.get("arrival"))?, row.get("duration").optional(seconds)?, [cpu?, memory?], details))
}

/// Places in a table.
struct Columns {
    /// `None` with `every`.
    arrival: Option<usize>,
    /// Of the duration, or of the end if it `has_end`.
    lifetime: usize,
    has_end: bool,
    cpu: usize,
    memory: usize,
    resources: Vec<ResourceColumns>,
    name: Option<usize>,
    priority: Option<usize>,
    node_selector: Vec<(Name, usize)>,
}

impl Columns {
    fn of(trace: Value) -> Result<(Wanted, Columns), Error> {
        let (mut wanted, named, is_paced) = (Wanted::of(trace), trace.get("columns"), trace.get("every").exists());
        if let Some(time) =
            ["arrival", "end"].map(|key| named.get(key)).into_iter().find(|own| is_paced && own.exists())
        {
            return Err(time.error("does not go with `every`"));
        }
        for key in named.get("resources").children().chain(named.get("nodeSelector").children()) {
            KEY.check(key.key(), key)?;
        }
        let has_end = named.get("end").optional(|_| named.one_of(&["duration", "end"]))?.is_some();
        let columns = Columns {
            arrival: (!is_paced).then(|| wanted.add("arrival", "arrival", true)).transpose()?,
            lifetime: wanted.add(if has_end { "end" } else { "duration" }, "duration", false)?,
            has_end,
            cpu: wanted.add(CPU, CPU, false)?,
            memory: wanted.add(MEMORY, MEMORY, false)?,
            resources: wanted.add_resources()?,
            name: wanted.add_if_named("name", TEXT)?,
            priority: wanted.add_if_named("priority", TEXT)?,
            node_selector: wanted.add_labels("nodeSelector")?,
        };
        Ok((wanted, columns))
    }

    fn times(&self, every: Value, table: &Table) -> Result<(Vec<Time>, Vec<Option<Time>>), Error> {
        let arrivals = match self.arrival {
            Some(arrival) if self.has_end => return table.spans(arrival, self.lifetime),
            Some(arrival) => table.moments(arrival)?,
            None => {
                let (gap, rows) = (duration(every)?, table.rows() as u64);
                if gap.0.saturating_mul(rows) > LONGEST_TIME.0 {
                    return Err(every.error(format!("puts the last of {rows} rows past the limit of 100 years")));
                }
                (0..rows).map(|row| Time(gap.0 * row)).collect()
            }
        };
        Ok((arrivals, table.durations(self.lifetime)?))
    }

    fn read(&self, trace: Value, table: &Table) -> Result<Vec<PodRow>, Error> {
        let (arrivals, lifetimes) = self.times(trace.get("every"), table)?;
        let (cpu, memory) = (table.amounts(self.cpu)?, table.memory(self.memory)?);
        let resources: Vec<_> = self.resources.iter().map(|own| own.read(table)).collect::<Result<_, _>>()?;
        let selected = self.node_selector.iter().map(|(_, at)| table.parse(*at, choices));
        let selected: Vec<_> = selected.collect::<Result<_, _>>()?;
        let names = self.name.map(|at| table.parse(at, name)).transpose()?;
        let words = trace.get("priorities").children().map(|word| Ok((word.key(), word.parse(priority)?)));
        let words: BTreeMap<&str, i32> = words.collect::<Result<_, Error>>()?;
        let word_or_number = |cell: &str| match words.get(cell) {
            Some(number) => Ok(*number),
            None => priority(cell).map_err(|cause| format!("{cause}, or a word under `priorities`")),
        };
        let priorities = self.priority.map(|at| table.parse(at, word_or_number)).transpose()?;
        let row = |row: usize| {
            let requests = self.resources.iter().zip(&resources);
            let labels = self.node_selector.iter().zip(&selected);
            let details = Details {
                resources: requests.filter_map(|(own, cells)| Some((own.0.clone(), cells[row]?))).collect(),
                name: names.as_ref().and_then(|cells| cells[row].clone()),
                priority: priorities.as_ref().and_then(|cells| cells[row]),
                node_selector: labels
                    .filter_map(|((key, _), cells)| Some((key.clone(), cells[row].clone()?)))
                    .collect(),
            };
            pod_row(arrivals[row], lifetimes[row], [cpu[row], memory[row]], details)
        };
        Ok((0..table.rows()).map(row).collect())
    }
}
