//! CSV files as spreadsheets, Grafana and people write them. What is ambiguous is refused, never guessed.

mod body;
mod cells;
mod columns;
mod dates;
mod numbers;
mod pod_row;
mod samples;

use std::borrow::Cow;

pub use body::Sheet;
pub use columns::{ANY_RESOURCE, TEXT, unit};
pub use pod_row::{Details, Pairs, PodRow};
pub use samples::samples;

use self::body::{Body, Form};
use self::cells::Cells;
use super::document::File;
use super::words::{error, quoted, suggestion};
use crate::model::Error;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header has to be among this many rows.
const OPENING_ROWS: usize = 100;

const CODE_FENCE: &str = "```";

/// A column that is wanted.
#[derive(Clone)]
pub struct Heading {
    /// What the scenario calls it.
    pub field: &'static str,
    /// Which units it takes, as `unit` is asked.
    pub measures: &'static str,
    /// What the file calls it, or its number from 1.
    pub name: String,
    pub required: bool,
    /// Of bare numbers, as `unit` gives it.
    pub unit: Option<&'static str>,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub decimal: Option<char>,
    pub day_first: Option<bool>,
    /// The scenario names columns, so any that it leaves out are not wanted.
    pub columns_named: bool,
    /// With no time to read in each row, a row of totals would pass for data wherever it stood.
    pub has_no_times: bool,
}

/// The wanted columns of a file.
pub struct Table {
    file_name: String,
    /// With the names that the file has.
    headings: Vec<Heading>,
    options: Options,
    delimiter: u8,
    /// Row by row, a cell for each heading. A column that the file lacks is blank.
    cells: Cells,
    lines: Vec<u32>,
}

/// Where a file's data is.
struct Layout {
    delimiter: u8,
    /// How many rows come before it.
    skipped: usize,
    header: Option<csv::StringRecord>,
    positions: Vec<Option<usize>>,
}

/// The rows that are neither empty nor comments.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Text in memory, with rows of any length, leaves the reader nothing to fail on.
    reader.into_records().flatten().filter(|row| row.iter().any(|cell| !tidy(cell).is_empty()))
}

fn is_comment(row: &csv::StringRecord) -> bool {
    row.get(0).is_some_and(|cell| {
        cell.starts_with("# ") || cell == "#" || cell.starts_with("//") || cell.starts_with(CODE_FENCE)
    })
}

/// Without spaces, stray quotes, and the marks that make a spreadsheet keep a cell as text.
fn tidy(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{200b}');
    cell.strip_prefix("=\"").unwrap_or(cell).trim_matches(['"', '\'']).trim()
}

/// A heading without its case, spaces and punctuation.
fn simplified(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn starts_like_a_number(cell: &str) -> bool {
    tidy(cell).trim_start_matches(['+', '-', '.', ',']).starts_with(|c: char| c.is_ascii_digit())
}

/// The columns of `row` that a heading may mean: those that match exactly, else loosely, else but for a unit.
fn matches(row: &csv::StringRecord, Heading { measures, name, .. }: &Heading) -> Vec<usize> {
    let simple = simplified(name);
    let tests: [&dyn Fn(&str) -> bool; 3] =
        [&|cell| cell == name, &|cell| !simple.is_empty() && simplified(cell) == simple, &|cell| {
            let (before, last) =
                cell.trim_end_matches([')', ']']).rsplit_once([' ', '_', '(', '[']).unwrap_or_default();
            !simple.is_empty()
                && simplified(before) == simple
                && *measures != ANY_RESOURCE
                && unit(measures, last).is_ok()
        }];
    let found = |test: &dyn Fn(&str) -> bool| (0..row.len()).filter(|at| test(tidy(&row[*at]))).collect::<Vec<_>>();
    tests.into_iter().map(found).find(|found| !found.is_empty()).unwrap_or_default()
}

fn layout(file: &File, headings: &[Heading]) -> Result<Layout, Error> {
    let number = |heading: &Heading| heading.name.parse::<usize>().ok()?.checked_sub(1);
    let required = || headings.iter().filter(|heading| heading.required);
    let by_number = required().next().is_some() && required().all(|heading| number(heading).is_some());
    let declared = file.text.lines().next().and_then(|line| tidy(line).strip_prefix("sep=")?.bytes().next());
    let delimiters = declared.filter(u8::is_ascii).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let mut closest = (0, csv::StringRecord::new());
    // Commas last for numbered columns: they may be decimal marks.
    for delimiter in if by_number { delimiters.into_iter().rev().collect() } else { delimiters } {
        for (at, row) in rows(&file.text, delimiter).take(OPENING_ROWS).enumerate() {
            if by_number {
                let positions: Vec<_> = headings.iter().map(number).collect();
                let numeric = headings.iter().filter(|heading| heading.measures != TEXT).find_map(number);
                let is_data = positions.iter().flatten().all(|at| *at < row.len())
                    && numeric.is_some_and(|at| starts_like_a_number(&row[at]));
                if is_data && (row.len() > 1 || delimiter == b',') {
                    return Ok(Layout { delimiter, skipped: at, header: None, positions });
                }
                continue;
            }
            let found: Vec<Vec<usize>> = headings.iter().map(|heading| matches(&row, heading)).collect();
            if headings.iter().zip(&found).all(|(heading, found)| !heading.required || !found.is_empty())
                && found.iter().any(|found| !found.is_empty())
            {
                if let Some((heading, _)) = headings.iter().zip(&found).find(|(_, found)| found.len() > 1) {
                    return Err(error(format!(
                        "{}:{}: two columns are called {}",
                        file.name,
                        line_of(file, &row),
                        quoted(&heading.name)
                    )));
                }
                let positions = found.iter().map(|found| found.first().copied()).collect();
                return Ok(Layout { delimiter, skipped: at + 1, header: Some(row), positions });
            }
            let likeness = 1000 * found.iter().filter(|found| !found.is_empty()).count() + row.len().min(999);
            if likeness > closest.0 {
                closest = (likeness, row);
            }
        }
    }
    let header = closest.1;
    Err(error(match headings.iter().find(|heading| heading.required && matches(&header, heading).is_empty()) {
        Some(lacking) if !header.is_empty() => format!(
            "{}:{}: no column is called {}, which `columns.{}` can change{}",
            file.name,
            line_of(file, &header),
            quoted(&lacking.name),
            lacking.field,
            suggestion(&lacking.name, header.iter().map(tidy))
        ),
        _ => format!("{}: the file has no rows with these columns", file.name),
    }))
}

/// A column such as `mem` or `cpu_request` is not left out in silence.
fn refuse_near_misses(
    file: &File,
    header: &csv::StringRecord,
    headings: &[Heading],
    positions: &[Option<usize>],
) -> Result<(), Error> {
    for (Heading { field, .. }, _) in headings.iter().zip(positions).filter(|(_, position)| position.is_none()) {
        let is_near =
            |cell: &&str| simplified(cell).starts_with(&field[..3]) || simplified(cell).contains(&field.to_lowercase());
        if let Some(cell) = header.iter().find(is_near) {
            let cause = format!("the column {} may be the {field}; list those to use under `columns`", quoted(cell));
            return Err(error(format!("{}:{}: {cause}", file.name, line_of(file, header))));
        }
    }
    Ok(())
}

/// With ASCII for the full-width forms that East Asian keyboards type.
fn narrow(cell: &str) -> Cow<'_, str> {
    let ascii = |c| if ('\u{ff01}'..='\u{ff5e}').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c };
    if cell.is_ascii() { cell.into() } else { cell.chars().map(ascii).collect() }
}

/// A row's position is before the empty lines that lead up to it.
fn line_of(file: &File, row: &csv::StringRecord) -> u64 {
    let empty_lines = |from: u64| file.text.as_bytes().iter().skip(from as usize).take_while(|b| **b == b'\n').count();
    row.position().map_or(0, |position| position.line() + empty_lines(position.byte()) as u64)
}

/// The headings of the columns that are not wanted. Only the file's opening is read.
pub fn other_headings(sheet: &Sheet, wanted: &[Heading]) -> Result<Vec<String>, Error> {
    let Layout { header, positions, .. } = layout(&sheet.file, wanted)?;
    let others = header.iter().flatten().enumerate().filter(|(at, _)| !positions.contains(&Some(*at)));
    Ok(others.map(|(_, heading)| tidy(heading).to_owned()).collect())
}

impl Table {
    pub fn file_name(&self) -> &str {
        &self.file_name
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn line(&self, row: usize) -> u64 {
        self.lines[row].into()
    }

    pub fn read(sheet: &Sheet, mut headings: Vec<Heading>, options: Options) -> Result<Table, Error> {
        let file = &sheet.file;
        let Layout { delimiter, skipped, header, positions } = layout(file, &headings)?;
        for (heading, position) in headings.iter_mut().zip(&positions) {
            if let (Some(header), Some(at)) = (&header, position) {
                heading.name = tidy(&header[*at]).to_owned();
            }
        }
        if let (Some(header), false) = (&header, options.columns_named) {
            refuse_near_misses(file, header, &headings, &positions)?;
        }
        let is_series = headings.iter().any(|heading| heading.field == "time");
        let form = Form { delimiter, skipped, header, is_series, has_no_times: options.has_no_times };
        let Body { cells, lines } = sheet.body(&form, &positions)?;
        Ok(Table { file_name: file.name.clone(), headings, options, delimiter, cells, lines })
    }
}
