//! Simulated time, and durations that are drawn at random.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::sync::Arc;

/// A moment, or a span, in whole microseconds. Arithmetic saturates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    pub const ZERO: Time = Time(0);
    pub const NEVER: Time = Time(u64::MAX);
    pub const MICROS_PER_SECOND: u64 = 1_000_000;

    pub const fn from_seconds(seconds: u64) -> Time {
        Time(seconds.saturating_mul(Self::MICROS_PER_SECOND))
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / Self::MICROS_PER_SECOND as f64
    }

    pub fn times(self, count: u64) -> Time {
        Time(self.0.saturating_mul(count))
    }

    /// The first multiple of `step` at or after this moment.
    pub fn rounded_up(self, step: Time) -> Time {
        Time(self.0.div_ceil(step.0.max(1)).saturating_mul(step.0.max(1)))
    }
}

impl Add for Time {
    type Output = Time;
    fn add(self, other: Time) -> Time {
        Time(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Time) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Time;
    fn sub(self, other: Time) -> Time {
        Time(self.0.saturating_sub(other.0))
    }
}

/// As a scenario writes it, and exact: `1h30m`, `2m0.25s`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, micros) = (self.0 / Self::MICROS_PER_SECOND, self.0 % Self::MICROS_PER_SECOND);
        for (count, unit) in [(whole / 86_400, 'd'), (whole / 3600 % 24, 'h'), (whole / 60 % 60, 'm')] {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        match (whole % 60, micros) {
            (0, 0) if whole > 0 => Ok(()),
            (seconds, 0) => write!(f, "{seconds}s"),
            (seconds, _) => write!(f, "{seconds}.{}s", format!("{micros:06}").trim_end_matches('0')),
        }
    }
}

/// A duration that may be random.
#[derive(Debug, Clone, PartialEq)]
pub enum Delay {
    Fixed(Time),
    Uniform {
        min: Time,
        max: Time,
    },
    Exponential {
        mean: Time,
    },
    /// `0 < p50 <= p99`.
    Lognormal {
        p50: Time,
        p99: Time,
    },
    /// Never empty.
    Samples(Arc<[Time]>),
}

impl Default for Delay {
    fn default() -> Self {
        Delay::Fixed(Time::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_print_as_a_scenario_writes_them() {
        for (micros, text) in [
            (0, "0s"),
            (250_000, "0.25s"),
            (90_000_000, "1m30s"),
            (5_400_000_000, "1h30m"),
            (86_400_000_001, "1d0.000001s"),
        ] {
            assert_eq!(Time(micros).to_string(), text);
        }
    }
}
