//! A `--require` CONDITION: one figure against a number.

use std::fmt;
use std::str::FromStr;

use crate::input::{parse_duration, parse_pattern};
use crate::metrics::{Figure, Figures, Scope, Summary, Unit};
use crate::model::text::nearest_hint;
use crate::model::{Error, Object, STREAM_KIND, Scenario, WorkloadPattern};

/// Two-letter signs first, so that `<=` is not read as `<`.
const SIGNS: [&str; 6] = ["<=", ">=", "==", "!=", "<", ">"];

#[derive(Debug, Clone)]
pub struct Requirement {
    /// All that stands before the sign.
    pub subject: String,
    pub figure: &'static Figure,

    workload: Option<WorkloadPattern>,
    sign: &'static str,
    pub bound: f64,
}

impl Requirement {
    pub fn is_of_workload(&self) -> bool {
        self.workload.is_some()
    }

    /// The figure as `summary.json` has it.
    pub fn reported(&self, summary: &Summary) -> Option<f64> {
        self.figure.of(self.figures(summary)?)
    }

    /// The figure as it is judged: a wait that would never end is infinite.
    pub fn judged(&self, summary: &Summary) -> Option<f64> {
        self.figure.judged(self.figures(summary)?)
    }

    pub fn is_met_by(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| match self.sign {
            "<=" => value <= self.bound,
            ">=" => value >= self.bound,
            "==" => value == self.bound,
            "!=" => value != self.bound,
            "<" => value < self.bound,
            _ => value > self.bound,
        })
    }

    /// Higher for a value that is further from meeting it.
    pub fn badness(&self, value: Option<f64>) -> f64 {
        value.map_or(f64::INFINITY, |value| match self.sign {
            "<=" | "<" => value,
            ">=" | ">" => -value,
            "==" => (value - self.bound).abs(),
            _ => -(value - self.bound).abs(),
        })
    }

    fn figures<'a>(&self, summary: &'a Summary) -> Option<&'a Figures> {
        let Some(wanted) = &self.workload else { return Some(&summary.figures) };
        let wanted = wanted.clone().or_in(&summary.namespace);
        let found = summary.workloads.iter().find(|w| wanted.matches(&w.info.namespace, &w.info.kind, &w.info.name));
        found.map(|workload| &workload.figures)
    }
}

/// Refuses a requirement on a workload that the scenario never has, before anything runs.
pub fn unknown_workloads(requirements: &[Requirement], scenario: &Scenario) -> Result<(), Error> {
    if !requirements.iter().any(Requirement::is_of_workload) {
        return Ok(());
    }
    let objects = scenario.all_objects().filter_map(|object| match object {
        Object::Workload(w) => Some([&*w.id.namespace, w.id.kind.as_str(), &*w.id.name]),
        Object::Pod(pod) => pod
            .history
            .as_ref()?
            .owner
            .as_ref()
            .map(|owner| [&*pod.template.rules.namespace, &*owner.kind, &*owner.name]),
        _ => None,
    });
    let streams = scenario.arrivals.iter().map(|s| [&*s.template.rules.namespace, STREAM_KIND, &*s.name]);
    let known: Vec<[&str; 3]> = objects.chain(streams).collect();
    for requirement in requirements {
        let Some(wanted) = requirement.workload.clone().map(|own| own.or_in(&scenario.namespace)) else { continue };
        if !known.iter().any(|[namespace, kind, name]| wanted.matches(namespace, kind, name)) {
            let ids = known.iter().map(|[namespace, kind, name]| format!("{namespace}/{}/{name}", kind.to_lowercase()));
            let hint = if wanted.has_wildcard() { String::new() } else { nearest_hint(&wanted.to_string(), ids) };
            return Err(Error::new(format!("--require {requirement}: there is no workload {wanted}{hint}")));
        }
    }
    Ok(())
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(text: &str) -> Result<Requirement, Error> {
        let parts = text.find(['<', '>', '=', '!']).and_then(|at| {
            let sign = SIGNS.into_iter().find(|sign| text[at..].starts_with(sign))?;
            Some((text[..at].trim(), sign, text[at + sign.len()..].trim()))
        });
        let Some((subject, sign, bound)) = parts else {
            return Err(Error::new(format!(
                "expected a figure, one of {} and a number, as in 'pending_s.p99<=30'. The quotes keep a shell from \
                 reading < and >",
                SIGNS.join(" ")
            )));
        };
        let (workload, figure) = parse_subject(subject)?;
        let duration = || parse_duration(bound).ok().filter(|_| figure.unit == Unit::Seconds).map(|t| t.seconds());
        let number = bound.parse().ok().filter(|number: &f64| number.is_finite()).or_else(duration);
        let bound = number.ok_or_else(|| Error::new(format!("expected a number after {sign}, not {bound:?}")))?;
        Ok(Requirement { subject: subject.into(), figure, workload, sign, bound })
    }
}

fn parse_subject(subject: &str) -> Result<(Option<WorkloadPattern>, &'static Figure), Error> {
    let Some((prefix, rest)) = subject.rsplit_once('/') else {
        return Ok((None, Figure::named(Scope::Run, subject).ok_or_else(|| unknown_figure(Scope::Run, subject))?));
    };
    // A workload's name may hold dots too.
    let split = |(at, _)| Some((&rest[..at], Figure::named(Scope::Workload, &rest[at + 1..])?));
    let (name, figure) = (rest.match_indices('.').find_map(split))
        .ok_or_else(|| unknown_figure(Scope::Workload, rest.split_once('.').map_or("", |(_, figure)| figure)))?;
    Ok((Some(parse_pattern(&format!("{prefix}/{name}"))?), figure))
}

fn unknown_figure(scope: Scope, name: &str) -> Error {
    if scope == Scope::Run && Figure::named(Scope::Workload, name).is_some() {
        return Error::new(format!("{name} is a figure of one workload: write it as in deployment/web.{name}"));
    }
    let names: Vec<&str> = Figure::all(scope).map(|figure| figure.name).collect();
    let hint = nearest_hint(name, &names);
    let whose = if scope == Scope::Run { "a run" } else { "a workload" };
    Error::new(format!("{whose} has no figure {name:?}{hint}. It has: {}", names.join(", ")))
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.subject, self.sign, self.bound)
    }
}

impl PartialEq for Requirement {
    fn eq(&self, other: &Requirement) -> bool {
        self.to_string() == other.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sign_compares_and_null_meets_none() {
        for (sign, wanted) in SIGNS.into_iter().zip(["yy-", "-yy", "-y-", "y-y", "y--", "--y"]) {
            let requirement: Requirement = format!("max_skew {sign} 2").parse().unwrap();
            let met = [1.0, 2.0, 3.0].map(|value| if requirement.is_met_by(Some(value)) { 'y' } else { '-' });
            assert_eq!(String::from_iter(met), wanted, "{sign}");
            assert!(!requirement.is_met_by(None));
        }
    }

    #[test]
    fn a_workload_may_have_a_namespace_and_dots() {
        let requirement: Requirement = "shop/Rollout/web.v1.pending_s.p99<=30".parse().unwrap();
        assert_eq!(requirement.workload.unwrap().to_string(), "shop/rollout/web.v1");
        assert_eq!((requirement.figure.name, requirement.bound), ("pending_s.p99", 30.0));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("max_skew", "expected a figure"),
            ("max_skew=1", "expected a figure"),
            ("max_skew<=NaN", "expected a number"),
            ("max_skew<=1s", "expected a number"),
            ("pending.p99<=1", "The nearest is pending_s.p99"),
            ("min_running>=1", "deployment/web.min_running"),
            ("deployment/web.cost.total<1", "a workload has no figure"),
        ] {
            let message = text.parse::<Requirement>().unwrap_err().to_string();
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
