//! What a node's labels may yet be. A claim starts with its pool's requirements, and each pod narrows them.
//!
//! Follows Karpenter's `pkg/scheduling/requirement.go` and `requirements.go`.

use std::sync::Arc;

use crate::model::{
    ARCH_LABEL, Cloud, INSTANCE_TYPE_LABEL, Labels, Name, OLD_INSTANCE_TYPE_LABEL, OLD_REGION_LABEL, OLD_ZONE_LABEL,
    OS_LABEL, Operator, REGION_LABEL, Requirement, ZONE_LABEL,
};

/// Of one label.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Values {
    /// `None`: any that passes `tests`.
    listed: Option<Arc<[Name]>>,
    tests: Vec<Operator>,
    may_be_absent: bool,
}

impl Values {
    pub fn of(operator: &Operator) -> Values {
        let may_be_absent = operator.accepts(None);
        match operator {
            Operator::In(values) => Values::among(values.iter().cloned().collect::<std::collections::BTreeSet<_>>()),
            Operator::DoesNotExist => Values { may_be_absent, ..Values::among([]) },
            test => Values { listed: None, tests: vec![test.clone()], may_be_absent },
        }
    }

    pub fn among(values: impl IntoIterator<Item = Name>) -> Values {
        Values { listed: Some(values.into_iter().collect()), tests: Vec::new(), may_be_absent: false }
    }

    pub fn listed(&self) -> &[Name] {
        self.listed.as_deref().unwrap_or_default()
    }

    pub fn has(&self, value: &str) -> bool {
        self.listed.as_ref().is_none_or(|listed| listed.iter().any(|own| **own == *value))
            && self.tests.iter().all(|test| test.accepts(Some(value)))
    }

    pub fn accepts(&self, value: Option<&Name>) -> bool {
        value.map_or(self.may_be_absent, |value| self.has(value))
    }

    /// One for a label that has to have some value, where none is listed.
    pub fn made_up(&self) -> Option<Name> {
        let past_bound = |test: &Operator| if let Operator::Gt(bound) = test { bound.checked_add(1) } else { None };
        let from = self.tests.iter().filter_map(past_bound).max().unwrap_or(0);
        let numbers = (from..=i64::MAX).take(1_000).map(|number| Name::from(number.to_string()));
        numbers.into_iter().find(|value| self.has(value)).filter(|_| !self.may_be_absent)
    }

    /// `None` if nothing is left.
    fn and(&self, other: &Values) -> Option<Values> {
        let may_be_absent = self.may_be_absent && other.may_be_absent;
        let Some(listed) = self.listed.as_ref().or(other.listed.as_ref()) else {
            let new = other.tests.iter().filter(|test| !self.tests.contains(test));
            return Some(Values {
                listed: None,
                tests: self.tests.iter().chain(new).cloned().collect(),
                may_be_absent,
            });
        };
        let both = Values {
            may_be_absent,
            ..Values::among(listed.iter().filter(|own| self.has(own) && other.has(own)).cloned())
        };
        (may_be_absent || !both.listed().is_empty()).then_some(both)
    }

    fn is_within(&self, other: &Values) -> bool {
        self.may_be_absent <= other.may_be_absent
            && self.listed.as_ref().map_or(self == other, |listed| listed.iter().all(|value| other.has(value)))
    }
}

/// Clones share their values until one is narrowed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Requirements(Arc<Vec<(Name, Values)>>);

/// The label that Karpenter reads in place of an older one, or of a volume driver's.
pub fn usual_key(key: &Name, cloud: &Cloud) -> Name {
    match &**key {
        OLD_REGION_LABEL => REGION_LABEL.into(),
        OLD_INSTANCE_TYPE_LABEL => INSTANCE_TYPE_LABEL.into(),
        "beta.kubernetes.io/arch" => ARCH_LABEL.into(),
        "beta.kubernetes.io/os" => OS_LABEL.into(),
        own if own == OLD_ZONE_LABEL || cloud.volume_labels.zone_keys.contains(key) => ZONE_LABEL.into(),
        _ => key.clone(),
    }
}

impl Requirements {
    /// The error is the key of which no value is left.
    pub fn with<'a>(
        mut self,
        more: impl IntoIterator<Item = &'a Requirement>,
        cloud: &Cloud,
    ) -> Result<Requirements, Name> {
        more.into_iter().try_for_each(|own| self.narrow(&usual_key(&own.key, cloud), &Values::of(&own.operator)))?;
        Ok(self)
    }

    pub fn narrow(&mut self, key: &Name, values: &Values) -> Result<(), Name> {
        match self.0.iter().position(|(own, _)| own == key) {
            Some(at) if self.0[at].1.is_within(values) => {}
            Some(at) => Arc::make_mut(&mut self.0)[at].1 = self.0[at].1.and(values).ok_or_else(|| key.clone())?,
            None => Arc::make_mut(&mut self.0).push((key.clone(), values.and(values).ok_or_else(|| key.clone())?)),
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&Values> {
        self.0.iter().find(|(own, _)| **own == *key).map(|(_, values)| values)
    }

    pub fn listed(&self, key: &str) -> &[Name] {
        self.get(key).map_or(&[], Values::listed)
    }

    /// Any value of a label that it does not speak of.
    pub fn allows(&self, key: &str, value: &str) -> bool {
        self.get(key).is_none_or(|values| values.has(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, Values)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The labels of which a node has to have one of some values.
    pub fn needs(&self) -> impl Iterator<Item = (&Name, &[Name])> {
        self.iter().filter_map(|(key, values)| Some((key, values.listed.as_deref().filter(|_| !values.may_be_absent)?)))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.iter().all(|(key, values)| values.accepts(labels.get(key)))
    }

    /// Whether nothing has narrowed it since it was cloned from `other`.
    pub fn is_still(&self, other: &Requirements) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_on_one_label_intersect() {
        let names = |text: &str| text.split_whitespace().map(Name::from).collect::<Vec<_>>();
        for (operators, accepted) in [
            (vec![Operator::In(names("1 2 3")), Operator::NotIn(names("2"))], Some("1 3")),
            (vec![Operator::Gt(1), Operator::Lt(4)], Some("2 3")),
            (vec![Operator::NotIn(names("1")), Operator::NotIn(names("4"))], Some("2 3 absent")),
            (vec![Operator::NotIn(names("1")), Operator::DoesNotExist], Some("absent")),
            (vec![Operator::Exists, Operator::DoesNotExist], None),
            (vec![Operator::Gt(2), Operator::In(names("1 2"))], None),
            (vec![Operator::In(Vec::new())], None),
        ] {
            let all: Vec<_> = operators.into_iter().map(|operator| Requirement { key: "k".into(), operator }).collect();
            let found = Requirements::default().with(&all, &Cloud::default()).ok().map(|own| {
                let accepts =
                    |value: &Name| own.get("k").unwrap().accepts(Some(value).filter(|own| &***own != "absent"));
                names("1 2 3 4 absent").into_iter().filter(accepts).collect::<Vec<_>>().join(" ")
            });
            assert_eq!(found.as_deref(), accepted, "{all:?}");
        }
    }
}
