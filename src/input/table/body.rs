//! The rows below a file's header.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cells::Cells;
use super::{OPENING_ROWS, is_comment, line_of, narrow, rows, simplified, tidy};
use crate::input::document::File;
use crate::input::limits::{SERIES_ROWS, TABLE_CELLS};
use crate::input::words::error;
use crate::model::Error;

/// What spreadsheets call a row that is worked out from the others.
const SUMMARIES: [&str; 19] = [
    "total",
    "totals",
    "grandtotal",
    "subtotal",
    "sum",
    "average",
    "avg",
    "mean",
    "median",
    "min",
    "minimum",
    "max",
    "maximum",
    "count",
    "stdev",
    "stddev",
    "summe",
    "gesamt",
    "mittelwert",
];
const SUMS_UP: &str = "this row seems to sum up the others, and would be read as one of them; remove it";

/// A file that is read more often than this is split into all its columns once.
const FEW_READINGS: usize = 4;

/// All that decides which rows a file has, and whether they are in order.
#[derive(Clone, PartialEq)]
pub struct Form {
    pub delimiter: u8,
    pub skipped: usize,
    pub header: Option<csv::StringRecord>,
    pub is_series: bool,
    pub has_no_times: bool,
}

pub struct Body {
    /// Row by row, a cell for each wanted column. One that the file lacks is blank.
    pub cells: Cells,
    pub lines: Vec<u32>,
}

/// A CSV file. One that has a column for each of many traces is not split again for each.
pub struct Sheet {
    pub(super) file: File,
    readings: AtomicUsize,
    all_columns: OnceLock<Option<(Form, Body)>>,
}

fn is_summary(cell: &str) -> bool {
    SUMMARIES.contains(&&*simplified(cell))
}

fn line_breaks(file: &File) -> usize {
    memchr::memchr_iter(b'\n', file.text.as_bytes()).count()
}

impl Form {
    fn read(&self, file: &File, positions: &[Option<usize>]) -> Result<Body, Error> {
        let &Form { delimiter, skipped, ref header, is_series, has_no_times } = self;
        let (most_cells, longest_series, mut last) = (TABLE_CELLS.get(), SERIES_ROWS.get(), csv::StringRecord::new());
        let most_rows = line_breaks(file).min(most_cells / positions.len().max(1)) + 1;
        let (mut cells, mut lines) = (Cells::with_capacity(most_rows * positions.len()), Vec::with_capacity(most_rows));
        for row in
            rows(&file.text, delimiter).skip(skipped).filter(|row| !is_comment(row) && Some(row) != header.as_ref())
        {
            let refused = |cause: &str| Err(error(format!("{}:{}: {cause}", file.name, line_of(file, &row))));
            if header.as_ref().is_some_and(|header| row.iter().skip(header.len()).any(|cell| !tidy(cell).is_empty())) {
                return refused("the row has more cells than the header; is a decimal comma not in quotes?");
            }
            if cells.count() + positions.len() > most_cells {
                return refused(&TABLE_CELLS.refusal());
            }
            if lines.len() == longest_series && is_series {
                return refused(&SERIES_ROWS.refusal());
            }
            if has_no_times && row.iter().any(is_summary) {
                return refused(SUMS_UP);
            }
            if row.iter().any(|cell| cell.matches('\n').count() > OPENING_ROWS) {
                return refused("a quote in this row is never closed");
            }
            positions
                .iter()
                .for_each(|at| cells.push(&narrow(tidy(at.and_then(|at| row.get(at)).unwrap_or_default()))));
            lines.push(line_of(file, &row) as u32);
            last = row;
        }
        // A sum of times can pass for a time. But a word that opens every row is only their label.
        let opens_with_summary = |row: &csv::StringRecord| row.get(0).is_some_and(is_summary);
        if opens_with_summary(&last) && rows(&file.text, delimiter).filter(opens_with_summary).count() < lines.len() {
            return Err(error(format!("{}:{}: {SUMS_UP}", file.name, line_of(file, &last))));
        }
        if lines.is_empty() {
            return Err(error(format!("{}: the file has no rows below its header", file.name)));
        }
        Ok(Body { cells, lines })
    }
}

impl Sheet {
    pub fn new(file: File) -> Sheet {
        Sheet { file, readings: AtomicUsize::new(0), all_columns: OnceLock::new() }
    }

    pub(super) fn body(&self, form: &Form, positions: &[Option<usize>]) -> Result<Body, Error> {
        let file = &self.file;
        let width = form.header.as_ref().map_or(0, csv::StringRecord::len);
        let is_worth_it =
            width > FEW_READINGS * positions.len() && self.readings.fetch_add(1, Ordering::Relaxed) >= FEW_READINGS;
        let read_all = || Some((form.clone(), form.read(file, &Vec::from_iter((0..width).map(Some))).ok()?));
        let known = is_worth_it.then(|| self.all_columns.get_or_init(read_all).as_ref()).flatten();
        let Some((_, all)) = known.filter(|(own, _)| own == form) else { return form.read(file, positions) };
        let mut cells = Cells::with_capacity(all.lines.len() * positions.len());
        for row in 0..all.lines.len() {
            positions.iter().for_each(|at| cells.push(at.map_or("", |at| all.cells.get(row * width + at))));
        }
        Ok(Body { cells, lines: all.lines.clone() })
    }
}
