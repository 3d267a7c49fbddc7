//! An axis: from values to places in the picture, and round values for its ticks.

use crate::output::words;

pub struct Axis {
    low: f64,
    high: f64,
    step: f64,
    from: f64,
    to: f64,
}

impl Axis {
    /// Spans `low` to `high`, drawn between the places `from` and `to`. With `whole`, no tick has a fraction.
    pub fn new(low: f64, high: f64, whole: bool, [from, to]: [f64; 2]) -> Axis {
        let high = if high > low { high } else { low + low.abs().max(1.0) };
        let rough = (high - low) / 5.5;
        let power = libm::pow(10.0, libm::log10(rough).floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= rough).unwrap_or(10.0) * power;
        Axis { low, high, step: if whole { step.max(1.0) } else { step }, from, to }
    }

    /// Reaching out to a tick at both ends.
    pub fn rounded(self) -> Axis {
        let (low, high) = ((self.low / self.step).floor(), (self.high / self.step - 1e-9).ceil());
        Axis { low: low * self.step, high: high * self.step, ..self }
    }

    /// Rounded to what can be seen, which keeps the page small.
    pub fn place(&self, value: f64) -> f64 {
        let share = ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        ((self.from + share * (self.to - self.from)) * 10.0).round() / 10.0
    }

    pub fn ticks(&self) -> Vec<(f64, String)> {
        let first = (self.low / self.step - 1e-9).ceil();
        let values = (0..12).map(|at| (first + f64::from(at)) * self.step);
        let decimals = (-libm::log10(self.step) - 1e-9).ceil().clamp(0.0, 12.0) as usize;
        let label = |value: f64| match value.abs() {
            0.0 => "0".into(),
            _ if self.step >= 1e5 => format!("{}M", words::number(value / 1e6)),
            _ if self.step >= 1e3 => format!("{}k", words::number(value / 1e3)),
            _ => format!("{value:.decimals$}"),
        };
        values.take_while(|&value| value <= self.high + self.step * 1e-6).map(|v| (self.place(v), label(v))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round() {
        for (low, high, whole, wanted) in [
            (0.0, 19.0, true, "0 5 10 15 20"),
            (0.0, 1.0, true, "0 1"),
            (0.0, 0.0, true, "0 1"),
            (0.0, 0.3, false, "0 0.1 0.2 0.3"),
            (-3.0, 4.0, false, "-4 -2 0 2 4"),
            (0.0, 150_000.0, true, "0 50k 100k 150k"),
        ] {
            let ticks = Axis::new(low, high, whole, [0.0, 100.0]).rounded().ticks();
            assert_eq!(ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" "), wanted);
        }
    }
}
