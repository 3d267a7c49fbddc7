//! Numbers and names as people read them.

use crate::metrics::Unit;
use crate::model::Time;

/// Stands for a figure that does not exist.
pub const NONE: &str = "-";

pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A small count as a word.
pub fn spelled(number: usize) -> String {
    const WORDS: [&str; 13] =
        ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
    WORDS.get(number).map_or_else(|| count(number as u64), |&word| word.into())
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// As a scenario writes it, to the second, or under a minute to the millisecond.
pub fn duration(time: Time) -> String {
    let step = if time < Time::from_seconds(60) { 1000 } else { Time::MICROS_PER_SECOND };
    Time(time.0.saturating_add(step / 2) / step * step).to_string()
}

/// Three significant digits, or all the whole ones.
pub fn number(value: f64) -> String {
    let size = value.abs();
    let text = match size {
        0.0 => return "0".into(),
        f64::INFINITY => "infinite".into(),
        99.95.. => count(size.round() as u64),
        _ => {
            let decimals = (2.0 - libm::log10(size).floor()).clamp(1.0, 12.0) as usize;
            format!("{size:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
        }
    };
    if value < 0.0 { format!("-{text}") } else { text }
}

pub fn seconds(value: f64) -> String {
    amount(Unit::Seconds, Some(value))
}

pub fn amount(unit: Unit, value: Option<f64>) -> String {
    match (unit, value) {
        (_, None) => NONE.into(),
        (Unit::Seconds, Some(value)) if value.is_finite() => format!("{} s", number(value)),
        (Unit::Share, Some(value)) => format!("{}%", number(100.0 * value)),
        (_, Some(value)) => number(value),
    }
}

/// In full, since a rounded value could seem to meet the requirement that it misses.
pub fn judged(value: Option<f64>) -> String {
    match value {
        None => "null".into(),
        Some(f64::INFINITY) => "infinite".into(),
        Some(value) => value.to_string(),
    }
}

/// `a, b and c`, with no more than `most` named.
pub fn list(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > most => format!("{} and {} more", items[..most].join(", "), items.len() - most),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}

pub const NO_BREAK_SPACE: char = '\u{a0}';

/// With that between each number and its `s`, so that no line ends there.
pub fn with_units_held(text: &str) -> String {
    [' ', '.', ',', ')']
        .iter()
        .fold(text.into(), |text, next| text.replace(&format!(" s{next}"), &format!("{NO_BREAK_SPACE}s{next}")))
}

/// One word of a POSIX shell's command line.
pub fn shell_word(word: &str) -> String {
    // Only a NUL cannot be quoted, and no command line holds one.
    shlex::try_quote(word).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        for (value, text) in
            [(0.0, "0"), (0.001234, "0.00123"), (-1.5, "-1.5"), (20.0, "20"), (99.96, "100"), (1234567.8, "1,234,568")]
        {
            assert_eq!(number(value), text);
        }
    }

    #[test]
    fn a_word_stays_one_word_in_a_shell() {
        assert_eq!(shell_word("it's $(x)"), r#""it's "'$(x)'"#);
        assert_eq!(["--set", "a.b=1,2", ""].map(shell_word), ["--set", "'a.b=1,2'", "''"]);
    }
}
