//! Durations, rates and Kubernetes quantities. Each error is the rest of a sentence that starts with the text.

use crate::model::Time;

pub const LONGEST_TIME: Time = Time::from_seconds(100 * 365 * 86_400);
/// The most of any resource, in whole units or millicores: a hundred times as much still fits an `i64`.
pub const LARGEST_AMOUNT: i64 = 1 << 53;
/// In nanoseconds.
pub const SECOND: u128 = 1_000_000_000;
const NANOSECONDS: [(&str, u128); 9] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
];

/// `digits` times ten to the power of `exponent`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decimal {
    digits: u128,
    exponent: i32,
}

impl Decimal {
    /// Reads the unsigned number at the start of `text`, with any exponent, and gives the rest back.
    pub fn read(text: &str) -> Option<(Decimal, &str)> {
        const FULL: u128 = 10u128.pow(19);
        let (mut number, mut in_fraction, mut any_digit, mut inexact) =
            (Decimal { digits: 0, exponent: 0 }, false, false, false);
        let mut rest = text;
        while let Some(&byte) = rest.as_bytes().first() {
            match byte {
                b'.' if !in_fraction => in_fraction = true,
                b'0'..=b'9' if number.digits < FULL => {
                    number.digits = number.digits * 10 + u128::from(byte - b'0');
                    number.exponent -= i32::from(in_fraction);
                }
                b'0'..=b'9' => {
                    number.exponent += i32::from(!in_fraction);
                    inexact |= byte != b'0';
                }
                _ => break,
            }
            any_digit |= byte != b'.';
            rest = &rest[1..];
        }
        // Digits past the twentieth can only decide which way an amount is rounded.
        number.digits += u128::from(inexact);
        if let Some(power) = rest.strip_prefix(['e', 'E']) {
            let unsigned = power.strip_prefix(['+', '-']).unwrap_or(power);
            let after = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
            if let Ok(power) = power[..power.len() - after.len()].parse::<i16>() {
                number.exponent = number.exponent.saturating_add(power.into());
                rest = after;
            }
        }
        any_digit.then_some((number, rest))
    }

    pub fn shifted(self, places: i32) -> Decimal {
        Decimal { exponent: self.exponent.saturating_add(places), ..self }
    }

    /// Rounded up, and saturating.
    pub fn times(self, factor: u128) -> u128 {
        let product = self.digits.saturating_mul(factor);
        let power = 10u128.checked_pow(self.exponent.unsigned_abs()).unwrap_or(u128::MAX);
        if self.exponent >= 0 { product.saturating_mul(power) } else { product.div_ceil(power) }
    }
}

pub fn nanoseconds_in(unit: &str) -> Option<u128> {
    NANOSECONDS.iter().find(|(name, _)| *name == unit).map(|(_, nanoseconds)| *nanoseconds)
}

/// To the nearest microsecond.
pub fn time_from_nanoseconds(nanoseconds: u128) -> Result<Time, String> {
    let time = u64::try_from(nanoseconds.saturating_add(500) / 1000).map(Time);
    time.ok().filter(|time| *time <= LONGEST_TIME).ok_or_else(|| "is past the limit of 100 years".into())
}

/// As Go writes it, or with `d` for days.
pub fn duration(text: &str) -> Result<Time, String> {
    const EXPECTED: &str = "is not a duration, such as 90s, 1h30m or 250ms (units: d, h, m, s, ms, us)";
    if text.starts_with('-') {
        return Err("must not be negative".into());
    }
    let (mut rest, mut total) = (text.strip_prefix('+').unwrap_or(text).trim(), 0u128);
    match Decimal::read(rest) {
        Some((Decimal { digits: 0, .. }, "")) => return Ok(Time::ZERO),
        Some((_, "")) => return Err(format!("needs a unit: for seconds, write {rest}s")),
        _ => {}
    }
    loop {
        let (number, after) = Decimal::read(rest).ok_or(EXPECTED)?;
        let (unit, after) = after.split_at(after.find(|c: char| c.is_ascii_digit() || c == '.').unwrap_or(after.len()));
        total = total.saturating_add(number.times(nanoseconds_in(unit.trim()).ok_or(EXPECTED)?));
        rest = after;
        if rest.is_empty() {
            return time_from_nanoseconds(total);
        }
    }
}

/// A number of seconds, or a duration.
pub fn seconds_or_duration(text: &str) -> Result<Time, String> {
    match Decimal::read(text) {
        Some((number, "")) => time_from_nanoseconds(number.times(SECOND)),
        _ => duration(text),
    }
}

/// In a second.
pub fn rate(text: &str) -> Result<f64, String> {
    const EXPECTED: &str = "is not a rate, such as 5/s, 300/m or 1000/h";
    const FASTEST: f64 = 1e9;
    let (count, span) = text.split_once('/').or((text == "0").then_some(("0", "s"))).ok_or(EXPECTED)?;
    let count = count.trim().parse::<f64>().ok().filter(|count| *count >= 0.0).ok_or(EXPECTED)?;
    let span = duration(span).or_else(|_| duration(&format!("1{}", span.trim())));
    match count / span.ok().filter(|span| *span > Time::ZERO).ok_or(EXPECTED)?.seconds() {
        rate if rate > FASTEST => Err(format!("is past the limit of {FASTEST}/s")),
        rate => Ok(rate.abs()),
    }
}

/// In thousandths, rounded up, as the API server stores it.
pub fn quantity(text: &str) -> Result<i64, String> {
    const EXPECTED: &str =
        "is not a quantity, such as 500m, 2, 1.5Gi or 129e6 (suffixes: m, k, M, G, T, Ki, Mi, Gi, Ti)";
    let text = text.trim();
    let (number, suffix) = Decimal::read(text.strip_prefix(['+', '-']).unwrap_or(text)).ok_or(EXPECTED)?;
    let has_exponent = text[..text.len() - suffix.len()].contains(['e', 'E']);
    let amount = scaled(number, suffix).filter(|_| suffix.is_empty() || !has_exponent).ok_or(EXPECTED)?;
    if text.starts_with('-') && amount > 0 { Err("must not be negative".into()) } else { bounded(amount) }
}

/// The thousandths in `number` with a quantity's suffix.
pub fn scaled(number: Decimal, suffix: &str) -> Option<u128> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    match DECIMAL.iter().position(|known| *known == suffix) {
        Some(at) => Some(number.shifted(3 * at as i32 - 6).times(1)),
        None => BINARY.iter().position(|known| *known == suffix).map(|at| number.shifted(3).times(1024 << (10 * at))),
    }
}

pub fn bounded(thousandths: u128) -> Result<i64, String> {
    let amount = i64::try_from(thousandths).ok().filter(|amount| *amount <= LARGEST_AMOUNT * 1000);
    amount.ok_or_else(|| "is past the limit of 2^53 (8Pi)".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact_in_every_spelling() {
        for (text, thousandths) in [
            ("500m", 500),
            ("0.5", 500),
            (".5", 500),
            ("5.", 5000),
            ("+2", 2000),
            ("-0", 0),
            ("100u", 1),
            ("1500000n", 2),
            ("129e6", 129_000_000_000),
            ("129E+6", 129_000_000_000),
            ("1e-3", 1),
            ("1e-300", 1),
            ("1k", 1_000_000),
            ("1.1Gi", 1_181_116_006_400),
            ("8Pi", LARGEST_AMOUNT * 1000),
            ("0.001E", 1_000_000_000_000_000_000),
            ("1.00000000000000000000000000000000000000001", 1001),
        ] {
            assert_eq!(quantity(text), Ok(thousandths), "{text}");
        }
        for text in ["", "m", "500mb", "1K", "1 Gi", "1e3m", "1gi", "-1", "9Pi", "1e400", "1,5", "1.2.3", "--1"] {
            assert!(quantity(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_are_exact() {
        for (text, micros) in [
            ("0", 0),
            ("90s", 90_000_000),
            ("1h30m", 5_400_000_000),
            ("1h 30m", 5_400_000_000),
            ("1.5d", 129_600_000_000),
            ("250ms", 250_000),
            ("0.000001s", 1),
            ("1500ns", 2),
        ] {
            assert_eq!(duration(text), Ok(Time(micros)), "{text}");
        }
        for text in ["", "5", "s", "-1s", "1h30", "5min", "101000d"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rates_are_per_second() {
        for (text, per_second) in [("5/s", 5.0), ("300/m", 5.0), ("1800 / h", 0.5), ("10/5s", 2.0), ("0", 0.0)] {
            assert_eq!(rate(text), Ok(per_second), "{text}");
        }
        for text in ["5", "-1/s", "nan/s", "inf/s", "1/0s", "1/"] {
            assert!(rate(text).is_err(), "{text}");
        }
    }
}
