//! A pod's rules about where it goes: affinity, spread and tolerations.

use std::cmp::Ordering;

use super::labels::{DNS_LABEL, KEY, OPERATORS, SUBDOMAIN, VALUE, requirement, selector, unique};
use super::node::EFFECTS;
use crate::input::document::Value;
use crate::model::{
    AffinityTerm, Effect, Error, Name, NodeAffinity, NodeTerm, Operator, PodAffinity, PodRules, Selector,
    SpreadConstraint, Time, Toleration,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn weight(term: Value) -> Result<i64, Error> {
    term.get("weight").integer(1..=100)
}

pub fn node_affinity(value: Value) -> Result<NodeAffinity, Error> {
    Ok(NodeAffinity {
        required: value.get(REQUIRED).optional(node_terms)?,
        preferred: value.get(PREFERRED).each(|term| Ok((weight(term)?, node_term(term.get("preference"))?)))?,
    })
}

pub fn node_terms(value: Value) -> Result<Vec<NodeTerm>, Error> {
    value.get("nodeSelectorTerms").non_empty()?.children().map(node_term).collect()
}

fn node_term(term: Value) -> Result<NodeTerm, Error> {
    let name_rule = |field: Value| {
        field.get("key").choice(&[("metadata.name", ())])?;
        let names = SUBDOMAIN.read_all(field.get("values"))?;
        if names.len() != 1 {
            return Err(field.get("values").error("matchFields needs exactly one value"));
        }
        let listed = field.get("operator").choice(&[("In", true), ("NotIn", false)])?;
        Ok(if listed { Operator::In(names) } else { Operator::NotIn(names) })
    };
    Ok(NodeTerm {
        labels: Selector(term.get("matchExpressions").each(|expression| requirement(expression, &OPERATORS))?),
        names: term.get("matchFields").each(name_rule)?,
    })
}

pub fn pod_affinity(value: Value) -> Result<PodAffinity, Error> {
    let preferred = |term| Ok((weight(term)?, pod_term(term.get("podAffinityTerm").required()?)?));
    Ok(PodAffinity { required: value.get(REQUIRED).each(pod_term)?, preferred: value.get(PREFERRED).each(preferred)? })
}

fn pod_term(term: Value) -> Result<AffinityTerm, Error> {
    let read = AffinityTerm {
        selector: term.get("labelSelector").optional(selector)?,
        topology_key: KEY.read(term.get("topologyKey"))?,
        namespaces: DNS_LABEL.read_all(term.get("namespaces"))?,
        namespace_selector: term.get("namespaceSelector").optional(selector)?,
        match_label_keys: label_keys(term, "matchLabelKeys")?,
        mismatch_label_keys: label_keys(term, "mismatchLabelKeys")?,
    };
    if let Some(key) = read.match_label_keys.iter().find(|key| read.mismatch_label_keys.contains(key)) {
        return Err(term.get("mismatchLabelKeys").error(format!("`{key}` is in matchLabelKeys too")));
    }
    Ok(read)
}

fn label_keys(rule: Value, field: &'static str) -> Result<Vec<Name>, Error> {
    let keys = KEY.read_all(rule.get(field))?;
    if !keys.is_empty() && !rule.get("labelSelector").exists() {
        return Err(rule.get(field).error("needs a labelSelector"));
    }
    Ok(keys)
}

pub fn spread(list: Value) -> Result<Vec<SpreadConstraint>, Error> {
    let constraints = list.each(spread_constraint)?;
    let slot = |c: Value<'_>| (c.get("topologyKey").raw().to_owned(), c.get("whenUnsatisfiable").raw().to_owned());
    unique(list.items(), "topologyKey and whenUnsatisfiable", slot)?;
    Ok(constraints)
}

fn spread_constraint(value: Value) -> Result<SpreadConstraint, Error> {
    let positive = |value: Value| value.integer(1..=i32::MAX.unsigned_abs());
    let is_honored = |policy: Value| policy.choice(&[("Honor", true), ("Ignore", false)]);
    let hard = value.get("whenUnsatisfiable").choice(&[("DoNotSchedule", true), ("ScheduleAnyway", false)])?;
    if !hard && value.get("minDomains").exists() {
        return Err(value.get("minDomains").error("needs whenUnsatisfiable: DoNotSchedule"));
    }
    Ok(SpreadConstraint {
        max_skew: positive(value.get("maxSkew"))?,
        topology_key: value.get("topologyKey").non_empty()?.raw().into(),
        hard,
        selector: value.get("labelSelector").optional(selector)?,
        min_domains: value.get("minDomains").or(1, positive)?,
        honor_affinity: value.get("nodeAffinityPolicy").or(true, is_honored)?,
        honor_taints: value.get("nodeTaintsPolicy").or(false, is_honored)?,
        match_label_keys: label_keys(value, "matchLabelKeys")?,
    })
}

/// A key that `matchLabelKeys` would add to a selector that has it already.
pub fn doubled_label_key(rules: &PodRules) -> Option<&Name> {
    let of_spread = rules.spread.iter().map(|constraint| (&constraint.match_label_keys, &constraint.selector));
    let of_terms = rules.affinity_terms().map(|term| (&term.match_label_keys, &term.selector));
    of_spread.chain(of_terms).find_map(|(keys, selector)| {
        let is_selected = |key: &Name| selector.iter().flat_map(|selector| &selector.0).any(|rule| rule.key == *key);
        keys.iter().find(|key| rules.labels.get(key).is_some() && is_selected(key))
    })
}

pub fn toleration(value: Value) -> Result<Toleration, Error> {
    let key = KEY.read_if_filled(value.get("key"))?;
    let operators = [
        ("Equal", Some(Ordering::Equal)),
        ("Exists", None),
        ("Gt", Some(Ordering::Greater)),
        ("Lt", Some(Ordering::Less)),
    ];
    let comparison = value.get("operator").choice_or_first(&operators)?;
    if comparison.is_some_and(Ordering::is_ne) {
        value.get("value").integer(i64::MIN..=i64::MAX)?;
    }
    let any_value = comparison.is_none();
    let wanted = VALUE.read_if_filled(value.get("value"))?;
    let effect = value.get("effect").filled().map(|effect| effect.choice(&EFFECTS)).transpose()?;
    let seconds = value.get("tolerationSeconds").optional(|seconds| seconds.integer(i64::MIN..=i64::MAX))?;
    if key.is_none() && !any_value {
        return Err(value.get("operator").error("must be Exists when there is no key"));
    }
    if any_value && wanted.is_some() {
        return Err(value.get("value").error("must be empty when the operator is Exists"));
    }
    if seconds.is_some() && effect != Some(Effect::NoExecute) {
        return Err(value.get("effect").error("must be NoExecute when tolerationSeconds is set"));
    }
    Ok(Toleration {
        key,
        value: (!any_value).then(|| wanted.unwrap_or_default()),
        comparison: comparison.unwrap_or(Ordering::Equal),
        effect,
        duration: seconds.map(|seconds| Time::from_seconds(seconds.max(0).unsigned_abs())),
    })
}
