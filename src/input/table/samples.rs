//! Measured seconds: one a line, below any title or heading. A lone comma is a decimal mark here.

use super::cells::Cells;
use super::{CODE_FENCE, Heading, Options, Sheet, Table, layout, narrow, simplified, starts_like_a_number, tidy};
use crate::input::document::File;
use crate::input::limits::SERIES_ROWS;
use crate::input::words::error;
use crate::model::{Error, Time};

pub fn samples(sheet: &Sheet) -> Result<Vec<Time>, Error> {
    let (file, most_rows) = (&sheet.file, SERIES_ROWS.get());
    let seconds = Heading { field: "samples", measures: "time", name: "seconds".into(), required: true, unit: None };
    let table = match single_column(file, seconds.clone(), most_rows) {
        Ok(table) => table,
        Err(line) if layout(file, std::slice::from_ref(&seconds)).is_err() => {
            return Err(error(format!(
                "{}:{line}: there are several columns; keep one, or head it `seconds`",
                file.name
            )));
        }
        Err(_) => Table::read(sheet, vec![seconds], Options { has_no_times: true, ..Options::default() })?,
    };
    if table.rows() > most_rows {
        return Err(error(format!("{}: {}", file.name, SERIES_ROWS.refusal())));
    }
    let samples: Vec<Time> = table.durations(0)?.into_iter().flatten().collect();
    if samples.is_empty() { Err(error(format!("{}: the file has no samples", file.name))) } else { Ok(samples) }
}

/// It stops at the first row past `most_rows`. The error is a line that has more than one column.
fn single_column(file: &File, mut heading: Heading, most_rows: usize) -> Result<Table, u32> {
    let (mut cells, mut lines, mut delimiter) = (Cells::with_capacity(0), Vec::new(), b',');
    let mut has_columns = false;
    for (line, text) in (1..).zip(file.text.lines()) {
        let text = narrow(text);
        let text = if is_spreadsheet_error(tidy(&text)) { &text } else { text.split('#').next().unwrap_or_default() };
        delimiter = if text.contains(';') { b';' } else { delimiter };
        let cell = tidy(text.trim_end_matches([',', ';', '\t', ' ']).trim_start_matches([';', '\t']));
        if cell.is_empty() || cell.starts_with("sep=") || cell.starts_with(CODE_FENCE) || cell == heading.name {
            continue;
        }
        let is_below_headings =
            heading.name.contains(", ") && heading.name.split(", ").any(|name| simplified(name) == "seconds");
        if lines.is_empty() && !has_columns && !is_below_headings && is_title(cell) {
            // In a title, a comma has a space after it.
            has_columns = cell.replace(", ", "").contains([',', ';', '\t']);
            heading.name = cell.to_owned();
        } else if cell.contains([';', '\t']) || cell.contains(", ") || (has_columns && cell.contains(',')) {
            return Err(line);
        } else {
            cells.push(cell);
            lines.push(line);
            if lines.len() > most_rows {
                break;
            }
        }
    }
    let (file_name, options) = (file.name.clone(), Options::default());
    Ok(Table { file_name, headings: vec![heading], options, delimiter, cells, lines })
}

/// Such as `#DIV/0!`, which is no comment.
fn is_spreadsheet_error(cell: &str) -> bool {
    cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ')
}

/// As against a first sample that is damaged: `inf`, `~18`, `about 18.5`.
fn is_title(cell: &str) -> bool {
    let words: Vec<&str> = cell.split_whitespace().collect();
    let has_a_number = words.len() <= 2 && words.last().is_some_and(|word| starts_like_a_number(word));
    let is_infinite = cell.parse::<f64>().is_ok_and(f64::is_infinite);
    !(starts_like_a_number(cell.trim_start_matches(['~', '<', '>', '$']))
        || has_a_number
        || is_infinite
        || is_spreadsheet_error(cell))
}
