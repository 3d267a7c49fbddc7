//! A `--require` CONDITION: one figure against a number.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::Finding;
use super::known::Known;
use crate::input::{parse_duration, parse_pattern};
use crate::metrics::{Figure, RESOURCES, Scope, Summary, Unit, WorkloadSummary};
use crate::model::text::nearest_hint;
use crate::model::{CPU, Error, MEMORY, PODS, Scenario, WorkloadPattern};

/// Two-letter signs first, so that `<=` is not read as `<`.
const SIGNS: [&str; 6] = ["<=", ">=", "==", "!=", "<", ">"];

#[derive(Debug, Clone)]
pub struct Requirement {
    /// All that stands before the sign.
    pub subject: String,
    pub figure: &'static Figure,
    workload: Option<WorkloadPattern>,
    pub(super) resource: Option<String>,
    sign: &'static str,
    pub bound: f64,
}

impl Requirement {
    pub fn is_of_workload(&self) -> bool {
        self.workload.is_some()
    }

    pub fn has_wildcard(&self) -> bool {
        self.workload.as_ref().is_some_and(WorkloadPattern::has_wildcard)
    }

    pub fn holds_in(&self, summary: &Summary) -> bool {
        self.is_met_by(Finding::new(self, summary).judged())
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

    pub(super) fn matches<'a>(&self, summary: &'a Summary) -> impl Iterator<Item = &'a WorkloadSummary> + use<'a> {
        let wanted = self.workload.clone().map(|own| own.or_in(&summary.namespace));
        summary.workloads.iter().filter(move |WorkloadSummary { info, .. }| {
            wanted.as_ref().is_some_and(|wanted| wanted.matches(&info.namespace, &info.kind, &info.name))
        })
    }

    /// Refuses a WORKLOAD or a resource that stands for nothing in this scenario.
    pub fn check(&self, scenario: &Scenario) -> Result<(), Error> {
        if let Some(wanted) = &self.resource {
            let of_nodes = scenario.all_allocatable().flat_map(|(_, has)| has.iter().map(|(name, _)| name));
            let known: BTreeSet<&str> = of_nodes.chain([CPU, MEMORY, PODS]).collect();
            if !known.contains(&**wanted) {
                let known = Vec::from_iter(known).join(", ");
                return Err(Error::new(format!("no node has the resource {wanted:?}. They have: {known}")));
            }
        }
        let Some(wanted) = self.workload.clone().map(|own| own.or_in(&scenario.namespace)) else { return Ok(()) };
        let known = Known::all(scenario);
        let is_match = |own: &&Known<'_>| wanted.matches(&own.rules.namespace, own.kind, own.name);
        let matches: Vec<_> = known.iter().filter(is_match).collect();
        if !wanted.has_wildcard() && matches.is_empty() {
            let ids =
                known.iter().map(|own| format!("{}/{}/{}", own.rules.namespace, own.kind.to_lowercase(), own.name));
            return Err(Error::new(format!("there is no workload {wanted}{}", nearest_hint(&wanted.to_string(), ids))));
        }
        if !wanted.has_wildcard() || matches.iter().any(|own| !own.is_revision && own.may_have(self.figure)) {
            return Ok(());
        }
        Err(Error::new(if matches.iter().any(|own| !own.is_revision) {
            format!("no workload that matches {wanted} has the figure {}", self.figure.name)
        } else if self.workload.as_ref().is_some_and(|own| own.namespace.is_empty()) {
            format!("no workload matches {wanted}. For every namespace, write */{}/{}", wanted.kind, wanted.name)
        } else {
            format!("no workload matches {wanted}")
        }))
    }
}

/// `Requirement::check` for `--require`, before anything runs.
pub fn refuse_unknown_names(requirements: &[Requirement], scenario: &Scenario) -> Result<(), Error> {
    let check =
        |own: &Requirement| own.check(scenario).map_err(|cause| Error::new(format!("--require {own}: {cause}")));
    requirements.iter().try_for_each(check)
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
        let (workload, resource, figure) = match subject.split_once('.') {
            Some((RESOURCES, rest)) => parse_resource(rest).map(|(name, figure)| (None, Some(name), figure))?,
            _ => parse_subject(subject).map(|(workload, figure)| (workload, None, figure))?,
        };
        let duration = || parse_duration(bound).ok().filter(|_| figure.unit == Unit::Seconds).map(|t| t.seconds());
        let number = bound.parse().ok().filter(|number: &f64| number.is_finite()).or_else(duration);
        let bound = number.ok_or_else(|| Error::new(format!("expected a number after {sign}, not {bound:?}")))?;
        Ok(Requirement { subject: subject.into(), figure, workload, resource, sign, bound })
    }
}

/// A resource's name may hold dots and a slash.
fn parse_resource(text: &str) -> Result<(String, &'static Figure), Error> {
    let split = |figure: &'static Figure| Some((text.strip_suffix(figure.name)?.strip_suffix('.')?.to_owned(), figure));
    Figure::all(Scope::Resource).find_map(split).ok_or_else(|| {
        let names = Vec::from_iter(Figure::all(Scope::Resource).map(|figure| figure.name)).join(", ");
        Error::new(format!(
            "expected a resource and its figure, as in {RESOURCES}.nvidia.com/gpu.use.mean. It has: {names}"
        ))
    })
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
    let more =
        if scope == Scope::Run { ", and for each resource such as resources.nvidia.com/gpu.use.mean" } else { "" };
    Error::new(format!("{whose} has no figure {name:?}{hint}. It has: {}{more}", names.join(", ")))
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
            ("resources.cpu.mean<1", "It has: use.mean"),
            ("deployment/web.cost.total<1", "a workload has no figure"),
        ] {
            let message = text.parse::<Requirement>().unwrap_err().to_string();
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
