//! The scenario's small values: durations, chances, prices and names.

use super::traces;
use crate::input::document::Value;
use crate::input::files::Files;
use crate::input::kube::labels::{DNS_LABEL, SUBDOMAIN, VALUE};
use crate::input::units;
use crate::model::{Delay, Error, Name, Time};

pub fn duration(value: Value) -> Result<Time, Error> {
    value.parse(units::duration)
}

pub fn positive_duration(value: Value) -> Result<Time, Error> {
    Some(duration(value)?).filter(|time| *time > Time::ZERO).ok_or_else(|| value.error("must be longer than 0s"))
}

pub fn delay(value: Value, files: &Files) -> Result<Delay, Error> {
    if !value.is_container() {
        return duration(value).map(Delay::Fixed);
    }
    let form = value.one_of(&["uniform", "exponential", "lognormal", "samples"])?;
    let rising = |low: Time, low_name: &str, high: Value| {
        Some(duration(high)?)
            .filter(|high| *high >= low)
            .ok_or_else(|| high.error(format!("must not be below {low_name}, {low}")))
    };
    Ok(match form.key() {
        "uniform" => {
            let min = duration(form.get("min"))?;
            Delay::Uniform { min, max: rising(min, "min", form.get("max"))? }
        }
        "exponential" => Delay::Exponential { mean: duration(form.get("mean"))? },
        "lognormal" => {
            let p50 = positive_duration(form.get("p50"))?;
            Delay::Lognormal { p50, p99: rising(p50, "p50", form.get("p99"))? }
        }
        _ => Delay::Samples(traces::samples(form, files)?.into()),
    })
}

pub fn chance(value: Value) -> Result<f64, Error> {
    value.parse(|text| {
        let number =
            text.strip_suffix('%').map_or(text.parse(), |percent| format!("{}e-2", percent.trim()).parse::<f64>());
        let chance = number.ok().filter(|chance| (0.0..=1.0).contains(chance));
        chance.map(f64::abs).ok_or_else(|| "is not a chance from 0 to 1, such as 0.05 or 5%".into())
    })
}

pub fn price(value: Value) -> Result<f64, Error> {
    value.parse(|text| {
        let price = text.parse::<f64>().ok().filter(|price| (0.0..=1e15).contains(price));
        price.map(f64::abs).ok_or_else(|| "is not a price: a number from 0 to 1e15, with no currency".into())
    })
}

pub fn zone(value: Value) -> Result<Name, Error> {
    VALUE.read(value.non_empty()?)
}

/// `[NAMESPACE/]NAME`.
pub fn namespaced(value: Value, default: &str) -> Result<(Name, Name), Error> {
    let (namespace, name) = value.text()?.split_once('/').unwrap_or((default, value.raw()));
    Ok((DNS_LABEL.check(namespace, value)?.into(), SUBDOMAIN.check(name, value)?.into()))
}
