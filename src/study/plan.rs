//! `plan`: the lowest value that meets every requirement on every seed.
//!
//! More is not always better (one more replica can break a spread), so values are tried in rising order and not by
//! bisection. That is cheap, because one failing seed is enough to move on.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::grid::{label_of, split_path};
use super::seed_order::{Runs, SeedOrder};
use super::{Axis, Digest, Grid, Study, Trial};
use crate::input::Override;
use crate::model::Error;

/// A wider span is walked in strides, and then the last stride in finer ones.
const MOST_STEPS: u64 = 256;

/// `PATH=LOW..HIGH`, in steps of the last decimal place written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub path: String,
    /// In steps.
    pub low: u64,
    pub high: u64,
    decimals: u32,
    /// Such as `s` or `Gi`.
    unit: String,
}

impl Span {
    /// Without the unit.
    fn number(&self, step: u64) -> String {
        let (scale, width) = (10u64.pow(self.decimals), self.decimals as usize);
        if width == 0 { step.to_string() } else { format!("{}.{:0width$}", step / scale, step % scale) }
    }

    pub fn value(&self, step: u64) -> String {
        self.number(step) + &self.unit
    }

    /// Where a step lies on a chart's axis.
    pub fn position(&self, step: u64) -> f64 {
        self.number(step).parse().unwrap_or(0.0)
    }

    pub fn path_with_unit(&self) -> String {
        if self.unit.is_empty() { self.path.clone() } else { format!("{} ({})", self.path, self.unit) }
    }

    pub(super) fn axis(&self, steps: impl IntoIterator<Item = u64>) -> Axis {
        Axis { path: self.path.clone(), values: steps.into_iter().map(|step| self.value(step)).collect() }
    }

    pub fn grid(&self, steps: impl IntoIterator<Item = u64>) -> Result<Grid, Error> {
        Grid::new(vec![self.axis(steps)])
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Span, Error> {
        const FORM: &str = "PATH=LOW..HIGH with one unit at both ends, as in 1..40, 0.05..0.50 or 10s..120s";
        let (path, range) = split_path(text, FORM)?;
        let parse = || {
            let (low, high) = range.split_once("..")?;
            let [low, high] = [low, high].map(|end| {
                let number = end.trim().trim_end_matches(char::is_alphabetic);
                let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
                (whole, fraction, &end.trim()[number.len()..])
            });
            let decimals = Some(low.1.len().max(high.1.len())).filter(|&places| places <= 9 && low.2 == high.2)?;
            let [low_step, high_step] = [low, high].map(|(whole, fraction, _)| {
                format!("{whole}{fraction:0<decimals$}")
                    .parse()
                    .ok()
                    .filter(|&n: &u64| n < 1 << 53 && !whole.is_empty())
            });
            Some(Span { path, low: low_step?, high: high_step?, decimals: decimals as u32, unit: low.2.into() })
        };
        match parse() {
            Some(span) if span.low <= span.high => Ok(span),
            Some(_) => Err(Error::new("LOW is above HIGH")),
            None => Err(Error::new(format!("expected {FORM}"))),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}..{}", self.path, self.value(self.low), self.value(self.high))
    }
}

pub struct Plan {
    pub span: Span,
    /// The steps that were tried, rising. Each is a point of `grid` and of `digest`.
    pub steps: Vec<u64>,
    pub grid: Grid,
    /// The point that is the answer.
    pub answer: Option<usize>,
    pub trials: Vec<Trial>,
    pub digest: Digest,
}

impl Plan {
    /// How many values below the answer, or in the whole span if there is none, were passed over.
    pub fn untried(&self) -> u64 {
        match self.answer {
            Some(point) => self.steps[point] - self.span.low - point as u64,
            None => self.span.high - self.span.low + 1 - self.steps.len() as u64,
        }
    }
}

pub fn plan(study: &Study<'_>, span: &Span) -> Result<Plan, Error> {
    // The answer and, if there is one, a neighbour.
    let seed_order = SeedOrder::new(study, if span.low < span.high { 2 } else { 1 })?;
    let mut search = Search { study, span, tried: BTreeMap::new(), seed_order };
    let answer = search.lowest(span.low, span.high)?;
    // On all seeds: the value below shows how near it came, and those above whether more is better.
    let neighbours = answer.map_or(vec![span.high], |step| vec![step.saturating_sub(1), step + 1, span.high]);
    for step in neighbours.into_iter().filter(|step| (span.low..=span.high).contains(step)) {
        search.meets(step, true)?;
    }
    let steps: Vec<u64> = search.tried.keys().copied().collect();
    let by_point = search.tried.into_values().enumerate();
    let trials: Vec<_> =
        by_point.flat_map(|(point, trials)| trials.into_values().map(move |trial| Trial { point, ..trial })).collect();
    Ok(Plan {
        span: span.clone(),
        grid: span.grid(steps.iter().copied())?,
        answer: steps.iter().position(|&step| Some(step) == answer),
        digest: Digest::of(steps.len(), study.requirements, &trials),
        steps,
        trials,
    })
}

struct Search<'a> {
    study: &'a Study<'a>,
    span: &'a Span,
    /// By step.
    tried: BTreeMap<u64, Runs>,
    seed_order: SeedOrder,
}

impl Search<'_> {
    fn lowest(&mut self, low: u64, high: u64) -> Result<Option<u64>, Error> {
        let (stride, mut untried_from, mut step) = ((high - low + 1).div_ceil(MOST_STEPS), low, low);
        while !self.meets(step, false)? {
            if step == high {
                return Ok(None);
            }
            (untried_from, step) = (step + 1, high.min(step + stride));
        }
        let lower = if untried_from < step { self.lowest(untried_from, step - 1)? } else { None };
        Ok(lower.or(Some(step)))
    }

    fn meets(&mut self, step: u64, on_all_seeds: bool) -> Result<bool, Error> {
        let (study, varied) = (self.study, [Override::new(&self.span.path, self.span.value(step))]);
        let (base, label) = (study.resolve(&varied)?.scenario, label_of(&varied));
        let done = self.tried.entry(step).or_default();
        let mut wave_size = if on_all_seeds { study.seeds as usize } else { 2 };
        while (done.len() as u64) < study.seeds && self.seed_order.run_wave(study, &base, &label, wave_size, done)? {
            wave_size *= 4;
        }
        Ok(done.values().all(|trial| trial.meets(study.requirements)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_steps_by_its_last_decimal_place() {
        for (text, steps, second) in
            [("a=1..40", 40, "2"), ("a=0..0.50", 51, "0.01"), ("a=10s..12s", 3, "11s"), ("a=0.5Gi..2Gi", 16, "0.6Gi")]
        {
            let span: Span = text.parse().unwrap();
            assert_eq!((span.high - span.low + 1, span.value(span.low + 1)), (steps, second.into()), "{text}");
            assert_eq!(span.to_string().parse::<Span>().unwrap(), span);
        }
        for text in ["a", "a=1,2", "a=5..1", "a=10s..2m", "a=-1..3", "a=..3", "a=1..99999999999999999999"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
