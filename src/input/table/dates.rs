//! Dates and times of day, in the forms that exports have.

use jiff::civil::Date;
use jiff::fmt::strtime;

use crate::input::units::Decimal;

const SECOND: i128 = 1_000_000_000;

/// `H:MM`, `H:MM:SS` or `H:MM:SS.FFF`, with any AM or PM, in nanoseconds; and what follows it.
pub fn clock(text: &str) -> Option<(i128, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !matches!(c, ':' | '.' | ',')).unwrap_or(text.len());
    let mut parts = text[..end].splitn(3, ':');
    let (mut hours, minutes) =
        (parts.next()?.parse::<u32>().ok()?, parts.next()?.parse::<u32>().ok().filter(|m| *m < 60)?);
    let seconds = parts.next().unwrap_or("0").replace(',', ".");
    let nanoseconds = Decimal::read(&seconds).filter(|(_, rest)| rest.is_empty())?.0.times(SECOND.unsigned_abs());
    let mut rest = text[end..].trim_start();
    for (word, later) in [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)] {
        if rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)) {
            hours = Some(hours).filter(|hours| *hours <= 12)? % 12 + later;
            rest = rest[word.len()..].trim_start();
        }
    }
    let nanoseconds = i128::try_from(nanoseconds).ok().filter(|n| *n < 61 * SECOND)?;
    Some(((i128::from(hours) * 60 + i128::from(minutes)) * 60 * SECOND + nanoseconds, rest))
}

/// Nanoseconds since 1970, and the name of any time zone whose offset is not known.
/// `day_first` decides only a date such as `01/02/2024`. Unless it is given, the day is first only between dots.
pub fn timestamp(text: &str, day_first: Option<bool>) -> Option<(i128, &str)> {
    let (date, (time, zone)) = match text.find(':') {
        Some(colon) => {
            let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
            (date, clock(&text[date.len()..])?)
        }
        None => (text, (0, "")),
    };
    let day = day(date.trim_end_matches(['T', 't']), day_first).or_else(|| day(date, day_first))?;
    let midnight = day.duration_since(Date::constant(1970, 1, 1)).as_secs();
    let (offset, zone) = offset(zone)?;
    (time <= 86_401 * SECOND).then(|| (i128::from(midnight - offset) * SECOND + time, zone))
}

fn day(text: &str, day_first: Option<bool>) -> Option<Date> {
    let (mut numbers, mut named_month) = (Vec::new(), None);
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        let read_as = |formats: [&str; 2]| formats.into_iter().find_map(|format| strtime::parse(format, word).ok());
        match digits.parse::<i16>() {
            Ok(number) => numbers.push((number, digits.len())),
            Err(_) if word == "at" || read_as(["%A", "%a"]).is_some() => {}
            Err(_) => named_month = Some(read_as(["%B", "%b"])?.month()?.into()),
        }
    }
    let (year, month, day) = match (&numbers[..], named_month) {
        (&[(year, 4), (day, _)], Some(month)) | (&[(day, _), (year, 2 | 4)], Some(month)) => (year, month, day),
        (&[(year, 4), (month, _), (day, _)], None) => (year, month, day),
        (&[(day, _), (month, _), (year, 2 | 4)], None) if day_first.unwrap_or(text.contains('.')) => (year, month, day),
        (&[(month, _), (day, _), (year, 2 | 4)], None) => (year, month, day),
        _ => return None,
    };
    Date::new(if year < 100 { year + 2000 } else { year }, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// In seconds, with the zone's name if that is all there is.
fn offset(zone: &str) -> Option<(i64, &str)> {
    let signed =
        zone.trim_start_matches(|c: char| c.is_ascii_alphabetic()).split_whitespace().next().unwrap_or_default();
    let Some(digits) = signed.strip_prefix(['+', '-']) else {
        return signed.is_empty().then_some((0, if matches!(zone, "Z" | "z" | "UTC" | "GMT") { "" } else { zone }));
    };
    let (hours, minutes) = digits
        .split_once(':')
        .or_else(|| digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let seconds = i64::from(hours.parse::<u8>().ok()?) * 3600 + i64::from(minutes.parse::<u8>().ok()?) * 60;
    Some((if signed.starts_with('-') { -seconds } else { seconds }, ""))
}
