//! A table's columns as moments, durations, amounts and counts.

use super::numbers::{self, Mark};
use super::{Table, dates};
use crate::input::units::{SECOND, bounded, duration, nanoseconds_in, scaled, time_from_nanoseconds};
use crate::input::words::{error, quoted};
use crate::model::{CPU, Error, MEMORY, Time};

/// What a column may measure, beside what `unit` lists. An extended resource's unit is its own, whatever its heading says.
pub const TEXT: &str = "text";
pub const ANY_RESOURCE: &str = "a resource";

const BLANKS: [&str; 9] = ["", "-", "null", "nan", "n/a", "na", "#n/a", "none", "undefined"];
/// Each unit, with the other words for it.
const TIME_UNITS: [(&str, &str); 7] = [
    ("ns", "nanoseconds nanos"),
    ("us", "microseconds micros \u{b5}s"),
    ("ms", "milliseconds millis msec"),
    ("s", "seconds second secs sec"),
    ("m", "minutes minute mins min"),
    ("h", "hours hour hrs hr"),
    ("d", "days day"),
];
const CPU_UNITS: [(&str, &str); 2] = [("", "cores core vcpu vcpus"), ("m", "millicores millis milli mcpu millicpu")];
const MEMORY_UNITS: [(&str, &str); 9] = [
    ("", "bytes b"),
    ("k", "kb"),
    ("M", "mb"),
    ("G", "gb g"),
    ("T", "tb"),
    ("Ki", "kib ki"),
    ("Mi", "mib mi"),
    ("Gi", "gib gi"),
    ("Ti", "tib ti"),
];
/// As Grafana writes them.
const PLAIN_UNITS: [(&str, &str); 3] = [("", "ones req/s reqps rps ops/s ops"), ("k", "k"), ("M", "mil")];

/// The suffix of a duration or a quantity that `word` stands for in a column of this field.
pub fn unit(field: &str, word: &str) -> Result<&'static str, String> {
    let known: &[(&str, &str)] = match field {
        CPU => &CPU_UNITS,
        MEMORY | ANY_RESOURCE => &MEMORY_UNITS,
        "value" => &PLAIN_UNITS,
        "replicas" | "count" | TEXT => &[],
        _ => &TIME_UNITS,
    };
    let is_it = |(suffix, words): &&(&str, &str)| {
        *suffix == word || words.split(' ').any(|other| other.eq_ignore_ascii_case(word))
    };
    known.iter().find(is_it).map(|(suffix, _)| *suffix).ok_or_else(|| {
        let names =
            known.iter().map(
                |(suffix, words)| if suffix.is_empty() { words.split(' ').next().unwrap_or_default() } else { suffix },
            );
        format!("has no unit of {field}: expected one of {}", names.collect::<Vec<_>>().join(", "))
    })
}

/// Nanoseconds, and their calendar: `None` if the cell has no date, else the name of its time zone.
type Instant<'a> = (i128, Option<&'a str>);

impl Table {
    fn cell(&self, row: usize, column: usize) -> &str {
        self.cells.get(row * self.headings.len() + column)
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        (0..self.lines.len()).map(move |row| self.cell(row, column))
    }

    pub fn error(&self, row: usize, column: usize, cause: &str) -> Error {
        let cell = self.cell(row, column);
        let heading = quoted(&self.headings[column].name);
        let cell = if cell.is_empty() { "the cell".into() } else { quoted(cell) };
        error(format!("{}:{}: under {heading}, {cell} {cause}", self.file_name, self.lines[row]))
    }

    /// `None` for a blank cell.
    pub fn parse<'t, T>(
        &'t self,
        column: usize,
        read: impl Fn(&'t str) -> Result<T, String>,
    ) -> Result<Vec<Option<T>>, Error> {
        let cell = |(row, cell): (usize, &'t str)| match BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(cell)) {
            true => Ok(None),
            false => read(cell).map(Some).map_err(|cause| self.error(row, column, &cause)),
        };
        let mut all = Vec::with_capacity(self.rows());
        for next in self.column(column).enumerate() {
            all.push(cell(next)?);
        }
        Ok(all)
    }

    /// As the scenario says, else the column's own numbers, else the other columns'.
    fn mark(&self, column: usize) -> Mark {
        let evident = || self.column(column).chain(self.cells.iter()).find_map(numbers::evident_mark);
        let unknown = if self.delimiter == b';' { Mark::Doubtful } else { Mark::Unknown };
        self.options.decimal.or_else(evident).map_or(unknown, Mark::Known)
    }

    /// As the scenario says, else as the heading ends: `duration_ms`, `Memory (MiB)`.
    fn unit(&self, column: usize) -> Option<&'static str> {
        let heading = &self.headings[column];
        let name = heading.name.trim_end_matches([':', ' ']);
        let hinted = |word: &str| unit(heading.measures, word).ok().filter(|_| heading.measures != ANY_RESOURCE);
        let last_word = || {
            let mut words = name.rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let (last, before) = (words.next()?, words.next());
            // `Pulls of the first day` and `cpu per hour` name no unit.
            let is_unit = name.matches(' ').count() < 2 || name.ends_with([')', ']']) || before == Some("in");
            hinted(last).filter(|_| is_unit && before != Some("per"))
        };
        let in_camel_case = || {
            let (at, _) = name.char_indices().rfind(|(at, c)| *at > 0 && c.is_uppercase())?;
            hinted(Some(&name[at..]).filter(|word| word.len() > 1 && !name.contains(' '))?)
        };
        heading.unit.or_else(last_word).or_else(in_camel_case)
    }

    /// A number of the column's unit or of its own, or a duration such as `1h30m`, in nanoseconds.
    fn span_reader(&self, column: usize, own_unit: Option<&'static str>) -> impl Fn(&str) -> Result<u128, String> {
        let (mark, own_unit) = (self.mark(column), own_unit.unwrap_or("s"));
        // A legacy code page's micro sign is lost, and what is left of it would read as seconds.
        let heading = &self.headings[column];
        let may_be_micros =
            heading.unit.is_none() && heading.name.trim_end_matches([':', ' ', ')', ']']).ends_with("\u{fffd}s");
        move |cell| {
            let (number, rest) = numbers::read(cell, mark)?;
            if may_be_micros && rest.is_empty() {
                return Err(
                    "may be seconds or microseconds, as the heading's unit is not UTF-8; save it as UTF-8".into()
                );
            }
            match if rest.is_empty() { Ok(own_unit) } else { unit("duration", rest) } {
                Ok(unit) => Ok(number.times(nanoseconds_in(unit).unwrap_or(SECOND))),
                Err(_) => duration(cell).map(|time| u128::from(time.0) * 1000),
            }
        }
    }

    pub fn durations(&self, column: usize) -> Result<Vec<Option<Time>>, Error> {
        let span = self.span_reader(column, self.unit(column));
        self.parse(column, |cell| match dates::clock(cell) {
            Some((nanoseconds, "")) if cell.matches(':').count() == 2 => {
                time_from_nanoseconds(nanoseconds.unsigned_abs())
            }
            Some(_) => Err("may be hours and minutes, or minutes and seconds; write H:MM:SS".into()),
            None => time_from_nanoseconds(span(cell)?),
        })
    }

    /// Dates are counted from the earliest. Plain numbers and times of day are taken as they are.
    pub fn moments(&self, column: usize) -> Result<Vec<Time>, Error> {
        self.in_either_date_order(&[column], |day_first| self.moments_with(column, day_first))
    }

    /// As `moments`, and the time from each to its row's `end`.
    pub fn spans(&self, start: usize, end: usize) -> Result<(Vec<Time>, Vec<Option<Time>>), Error> {
        self.in_either_date_order(&[start, end], |day_first| {
            let starts = self.instants(start, self.unit(start), day_first)?;
            let ends = self.instants(end, self.unit(end).or(self.unit(start)), day_first)?;
            let length = |(row, pair): (usize, (Option<Instant<'_>>, Option<Instant<'_>>))| match pair {
                (Some((_, one)), Some((_, other))) if one != other => {
                    Err(self.error(row, end, "is not on the same clock as the row's arrival"))
                }
                (Some((from, _)), Some((to, _))) if to < from => {
                    Err(self.error(row, end, "is before the row's arrival"))
                }
                (Some((from, _)), Some((to, _))) => {
                    time_from_nanoseconds(to.abs_diff(from)).map(Some).map_err(|cause| self.error(row, end, &cause))
                }
                _ => Ok(None),
            };
            let lengths = starts.into_iter().zip(ends).enumerate().map(length);
            Ok((self.moments_with(start, day_first)?, lengths.collect::<Result<_, _>>()?))
        })
    }

    /// Refuses dates that give another result with the day first than with the month first.
    fn in_either_date_order<T: PartialEq>(
        &self,
        columns: &[usize],
        read: impl Fn(Option<bool>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.options.day_first.is_some() {
            return read(self.options.day_first);
        }
        let month_first = read(None);
        let is_doubtful = |cell: &str| {
            cell.contains(['/', '-']) && dates::timestamp(cell, Some(true)) != dates::timestamp(cell, None)
        };
        let Some((row, column)) = columns.iter().find_map(|&at| Some((self.column(at).position(is_doubtful)?, at)))
        else {
            return month_first;
        };
        match (read(Some(true)), month_first) {
            (Ok(one), Ok(other)) if one != other => {
                Err(self.error(row, column, "may have the day or the month first; set `dateOrder` to dmy or mdy"))
            }
            (one, other) => one.or(other),
        }
    }

    fn instants(
        &self,
        column: usize,
        unit: Option<&'static str>,
        day_first: Option<bool>,
    ) -> Result<Vec<Option<Instant<'_>>>, Error> {
        let (span, has_unit) = (self.span_reader(column, unit), unit.is_some());
        self.parse(column, |cell| {
            if let Some((moment, zone)) =
                Some(cell).filter(|cell| cell.len() >= 6).and_then(|cell| dates::timestamp(cell, day_first))
            {
                return Ok((moment, Some(zone)));
            }
            if let Some((moment, "")) = dates::clock(cell) {
                return Ok((moment, None));
            }
            let looks_like_a_date = cell.matches([':', '/', '-']).count() > 1;
            let read = span(cell).map_err(|cause| {
                if looks_like_a_date { "is not a time such as 2025-01-31 12:00:00".into() } else { cause }
            })?;
            let scales: &[u128] = if has_unit { &[1] } else { &[1, 1000, 1_000_000, SECOND] };
            // Unix times from 2001 to 2096, in seconds or finer.
            let unix = scales
                .iter()
                .map(|scale| read / scale)
                .find(|moment| (SECOND * SECOND..4 * SECOND * SECOND).contains(moment));
            Ok((i128::try_from(unix.unwrap_or(read)).unwrap_or(i128::MAX), unix.map(|_| "")))
        })
    }

    fn moments_with(&self, column: usize, day_first: Option<bool>) -> Result<Vec<Time>, Error> {
        let (moments, has_unit) = (self.instants(column, self.unit(column), day_first)?, self.unit(column).is_some());
        let moments: Vec<_> = (0..)
            .zip(moments)
            .map(|(row, moment)| moment.ok_or_else(|| self.error(row, column, "is blank, and every row needs a time")))
            .collect::<Result<_, _>>()?;
        let calendar = moments.first().and_then(|(_, calendar)| *calendar);
        if let Some(row) = moments.iter().position(|(_, other)| *other != calendar) {
            return Err(self.error(
                row,
                column,
                "is not on the same clock as the first row; use one form, with an offset such as +01:00",
            ));
        }
        // Spreadsheets count days from 1900: these are the years 2009 to 2036.
        let like_a_serial_date = |(moment, _): &(i128, _)| (40_000..50_000).contains(&(moment.unsigned_abs() / SECOND));
        if !has_unit
            && moments.iter().all(like_a_serial_date)
            && self.column(column).all(|cell| !cell.contains([':', 's', 'm', 'h']))
        {
            let cause = format!(
                "may be seconds or a spreadsheet's date; format it as a date, or set `units.{}` to s",
                self.headings[column].field
            );
            return Err(self.error(0, column, &cause));
        }
        let is_clock = |row: usize| calendar.is_none() && self.cell(row, column).contains(':');
        if let Some(row) = (1..moments.len())
            .find(|row| is_clock(*row) && moments[row - 1].0 - moments[*row].0 > 43_200 * SECOND as i128)
        {
            return Err(self.error(row, column, "seems to be on the next day; add the dates"));
        }
        let origin = calendar.and(moments.iter().map(|(moment, _)| *moment).min()).unwrap_or(0);
        let since = |(row, (moment, _)): (usize, &(i128, _))| {
            time_from_nanoseconds(moment.abs_diff(origin)).map_err(|cause| self.error(row, column, &cause))
        };
        moments.iter().enumerate().map(since).collect()
    }

    /// In thousandths.
    pub fn memory(&self, column: usize) -> Result<Vec<Option<i64>>, Error> {
        const MEBIBYTE: i64 = 1000 << 20;
        let amounts = self.amounts(column)?;
        match amounts.iter().position(|amount| *amount > Some(0)) {
            Some(row) if self.unit(column).is_none() && amounts.iter().all(|amount| *amount < Some(MEBIBYTE)) => {
                let cause =
                    format!("is too little to be bytes; set `units.{}`, such as to Mi", self.headings[column].field);
                Err(self.error(row, column, &cause))
            }
            _ => Ok(amounts),
        }
    }

    /// In thousandths.
    pub fn amounts(&self, column: usize) -> Result<Vec<Option<i64>>, Error> {
        let (mark, own_unit) = (self.mark(column), self.unit(column).unwrap_or_default());
        self.parse(column, |cell| {
            let (number, rest) = numbers::read(cell, mark)?;
            let suffix = if rest.is_empty() { own_unit } else { unit(self.headings[column].measures, rest)? };
            bounded(scaled(number, suffix).unwrap_or(u128::MAX))
        })
    }

    pub fn texts(&self, column: usize) -> Result<Vec<Option<&str>>, Error> {
        self.parse(column, Ok)
    }

    /// A currency's sign may stand before or after.
    pub fn prices(&self, column: usize) -> Result<Vec<Option<f64>>, Error> {
        const BILLION: u128 = 1_000_000_000;
        let mark = self.mark(column);
        self.parse(column, |cell| {
            match numbers::read(cell.trim_matches(['$', '\u{20ac}', '\u{a3}', '\u{a5}', ' ']), mark)? {
                (number, "") if number.times(1) <= 1_000_000 * BILLION => {
                    Ok(number.times(BILLION) as f64 / BILLION as f64)
                }
                _ => Err("is not a price from 0 to 1e15".into()),
            }
        })
    }

    /// For a column that every row needs.
    pub fn filled<T>(&self, column: usize, cells: Vec<Option<T>>) -> Result<Vec<T>, Error> {
        (0..).zip(cells).map(|(row, cell)| cell.ok_or_else(|| self.error(row, column, "is blank"))).collect()
    }

    /// A fraction, as from a graph's averaging, is rounded up.
    pub fn counts(&self, column: usize) -> Result<Vec<Option<u32>>, Error> {
        let mark = self.mark(column);
        self.parse(column, |cell| match numbers::read(cell, mark)? {
            (number, "") => i32::try_from(number.times(1))
                .map(i32::unsigned_abs)
                .map_err(|_| format!("is past the limit of {}", i32::MAX)),
            _ => Err("is not a number".into()),
        })
    }
}
