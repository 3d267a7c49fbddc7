//! Numbers with a decimal point or a decimal comma, and with or without thousands separators.

use crate::input::units::Decimal;

const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// Splits a cell into the digits and separators at its start, and the rest.
fn split(cell: &str) -> (&str, &str) {
    let cell = cell.strip_prefix('+').unwrap_or(cell);
    let end = cell.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',' && !SPACERS.contains(&c));
    let (number, rest) = cell.split_at(end.unwrap_or(cell.len()));
    (number.trim_end_matches(SPACERS), rest)
}

/// The decimal mark, if the cell can only be read in one way. `1,234` can be read in two.
pub fn evident_mark(cell: &str) -> Option<char> {
    let (number, rest) = split(cell);
    let at = number.rfind(['.', ',']).filter(|_| !rest.starts_with([':', '/', '-']))?;
    let (mark, other) = if number[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = (&number[..at], &number[at + 1..]);
    let could_group = fraction.len() == 3
        && (1..=3).contains(&whole.len())
        && !whole.starts_with('0')
        && !rest.starts_with(['e', 'E']);
    match whole.contains(mark) {
        true => (fraction.len() == 3).then_some(other),
        false => (!could_group).then_some(mark),
    }
}

/// What the rest of the file says of its decimal mark.
#[derive(Clone, Copy)]
pub enum Mark {
    Known(char),
    /// Nothing speaks against a point.
    Unknown,
    /// The file has semicolons, as where the mark is a comma.
    Doubtful,
}

/// The number at the start of a cell, and what follows it. The error is the rest of a sentence.
pub fn read(cell: &str, mark: Mark) -> Result<(Decimal, &str), String> {
    const NO_NUMBER: &str = "is not a number";
    if cell.starts_with(['-', '\u{2212}']) {
        return Err("must not be negative".into());
    }
    let (number, rest) = split(cell);
    if number.bytes().all(|byte| byte.is_ascii_digit()) && !number.is_empty() && !rest.starts_with(['e', 'E']) {
        return Decimal::read(number).map(|(number, _)| (number, rest)).ok_or_else(|| NO_NUMBER.into());
    }
    let mark = match (evident_mark(cell), mark) {
        (Some(mark), _) | (None, Mark::Known(mark)) => mark,
        (None, Mark::Unknown) if !number.contains(',') => '.',
        (None, _) if number.matches(['.', ',']).count() != 1 => '.',
        (None, _) => return Err(
            "may have a decimal mark or a thousands separator; write it as 1.2340 or 1234, or set a trace's `decimal`"
                .into(),
        ),
    };
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
    let groups: Vec<&str> = whole.split(|c: char| !c.is_ascii_digit()).collect();
    let well_grouped =
        groups.len() == 1 || (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    if !well_grouped || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(NO_NUMBER.into());
    }
    let plain = format!("{}.{fraction}{rest}", groups.concat());
    let (number, after) = Decimal::read(&plain).ok_or(NO_NUMBER)?;
    Ok((number, rest.get(rest.len().saturating_sub(after.len())..).unwrap_or_default().trim()))
}
