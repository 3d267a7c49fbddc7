//! Opens a CSV file as a scenario's `file`, `columns` and `units` say.

use std::ops::Range;

use super::document::Value;
use super::files::Files;
use super::table::{self, ANY_RESOURCE, Heading, Options, TEXT, Table};
use super::units::LARGEST_AMOUNT;
use crate::model::{CPU, Error, MEMORY, Name, PODS};

/// Parts of headings that speak of a resource beyond cpu and memory.
const RESOURCE_WORDS: [&str; 9] =
    ["gpu", "tpu", "fpga", "accelerator", "ephemeral", "storage", "disk", "hugepage", ".com/"];
const MOST_COLUMNS: usize = 100;

/// `field` is also its default heading.
pub fn heading(spec: Value, field: &'static str, measures: &'static str, required: bool) -> Result<Heading, Error> {
    let (named, unit) = (spec.get("columns").get(field), unit(spec.get("units").get(field), measures)?);
    let name = named.filled().map_or(field, Value::raw).to_owned();
    Ok(Heading { field, measures, name, required: required || named.exists() || unit.is_some(), unit })
}

fn unit(word: Value, measures: &str) -> Result<Option<&'static str>, Error> {
    word.optional(|word| word.parse(|text| table::unit(measures, text)))
}

pub fn open(spec: Value, file: Value, files: &Files, headings: Vec<Heading>) -> Result<Table, Error> {
    let options = Options {
        columns_named: spec.get("columns").exists(),
        has_no_times: headings.iter().all(|heading| !matches!(heading.field, "time" | "arrival")),
        decimal: spec.get("decimal").optional(|mark| mark.choice(&[(".", '.'), (",", ',')]))?,
        day_first: spec.get("dateOrder").optional(|order| order.choice(&[("dmy", true), ("mdy", false)]))?,
    };
    Table::read(&*files.sheet(file)?, headings, options)
}

/// `entry` is one of a `resources` map.
pub fn refuse_common_resource(entry: Value) -> Result<(), Error> {
    match entry.key() {
        CPU | MEMORY | PODS => Err(entry.error("is not given under `resources`, which is for all other resources")),
        _ => Ok(()),
    }
}

/// The columns that are wanted of one file. Each `add` gives their places in the table.
pub struct Wanted<'a> {
    spec: Value<'a>,
    headings: Vec<Heading>,
}

/// A resource, and the columns whose product is its amount.
pub struct ResourceColumns(pub Name, Range<usize>);

impl<'a> Wanted<'a> {
    pub fn of(spec: Value<'a>) -> Wanted<'a> {
        Wanted { spec, headings: Vec::new() }
    }

    fn push(&mut self, heading: Heading) -> Result<usize, Error> {
        if self.headings.len() == MOST_COLUMNS {
            return Err(self.spec.get("columns").error(format!("is past the limit of {MOST_COLUMNS} columns")));
        }
        self.headings.push(heading);
        Ok(self.headings.len() - 1)
    }

    pub fn add(&mut self, field: &'static str, measures: &'static str, required: bool) -> Result<usize, Error> {
        self.push(heading(self.spec, field, measures, required)?)
    }

    /// For a column that has no default heading.
    pub fn add_if_named(&mut self, field: &'static str, measures: &'static str) -> Result<Option<usize>, Error> {
        self.spec.get("columns").get(field).optional(|_| self.add(field, measures, true))
    }

    fn add_named(&mut self, field: &'static str, measures: &'static str, name: Value) -> Result<usize, Error> {
        self.push(Heading { field, measures, name: name.non_empty()?.raw().into(), required: true, unit: None })
    }

    /// For a map from labels' keys to headings.
    pub fn add_labels(&mut self, field: &'static str) -> Result<Vec<(Name, usize)>, Error> {
        let entries = self.spec.get("columns").get(field).children();
        entries.map(|entry| Ok((entry.key().into(), self.add_named(field, TEXT, entry)?))).collect()
    }

    pub fn add_resources(&mut self) -> Result<Vec<ResourceColumns>, Error> {
        const FIELD: &str = "resources";
        let (named, units) = (self.spec.get("columns").get(FIELD), self.spec.get("units").get(FIELD));
        if let Some(stray) = units.children().find(|unit| named.find(unit.key()).is_none()) {
            return Err(stray.error("is not among `columns.resources`"));
        }
        let add = |entry: Value| {
            refuse_common_resource(entry)?;
            let (name, first) = (entry.key(), self.headings.len());
            let measures = if name.contains('/') { ANY_RESOURCE } else { MEMORY };
            let factors = if entry.is_container() { entry.non_empty()?.children().collect() } else { vec![entry] };
            factors.into_iter().try_for_each(|factor| self.add_named(FIELD, measures, factor).map(drop))?;
            self.headings[first].unit = units.find(name).map(|word| unit(word, measures)).transpose()?.flatten();
            Ok(ResourceColumns(name.into(), first..self.headings.len()))
        };
        named.children().map(add).collect()
    }

    /// The file's other headings that seem to be of resources. A file that cannot be read is refused by `open`.
    pub fn unread_resources(&self, files: &Files) -> Vec<String> {
        let others = files.sheet(self.spec.get("file")).and_then(|sheet| table::other_headings(&sheet, &self.headings));
        let is_resource = |heading: &String| RESOURCE_WORDS.iter().any(|word| heading.to_lowercase().contains(word));
        others.unwrap_or_default().into_iter().filter(is_resource).collect()
    }

    pub fn open(self, files: &Files) -> Result<Table, Error> {
        open(self.spec, self.spec.get("file"), files, self.headings)
    }
}

impl ResourceColumns {
    /// In the resource's own unit. A row with a blank factor has none.
    pub fn read(&self, table: &Table) -> Result<Vec<Option<i64>>, Error> {
        let ResourceColumns(name, columns) = self;
        let mut products = vec![Some(1.0); table.rows()];
        for column in columns.clone() {
            let factors = products.iter_mut().zip(table.amounts(column)?);
            factors.for_each(|(product, factor)| *product = product.zip(factor).map(|(a, b)| a * (b as f64 / 1000.0)));
        }
        let whole = |(row, product): (usize, Option<f64>)| match product {
            Some(amount) if amount > LARGEST_AMOUNT as f64 => {
                Err(table.error(row, columns.start, "is past the limit of 2^53"))
            }
            Some(amount) if name.contains('/') && (amount - amount.round()).abs() > 1e-6 => {
                let cause = format!(
                    "gives no whole amount of {name}. For shares, count it in thousandths: set its unit to k under \
                     `units.resources`, and list it in `devices`"
                );
                Err(table.error(row, columns.start, &cause))
            }
            _ => Ok(product.map(|amount| amount.round() as i64)),
        };
        products.into_iter().enumerate().map(whole).collect()
    }
}
