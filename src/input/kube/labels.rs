//! Names, labels and label selectors, checked as the API server checks them.

use crate::input::document::Value;
use crate::input::words::quoted;
use crate::model::{Error, Labels, Name, Operator, Requirement, Selector};

/// A rule for a kind of name.
pub struct Syntax {
    accepts: fn(&str) -> bool,
    rule: &'static str,
}

pub const DNS_LABEL: Syntax = Syntax {
    accepts: |text| text.len() <= 63 && is_dns_part(text.as_bytes()),
    rule: "is not a valid name: use at most 63 of a-z, 0-9 and `-`, with a letter or digit at each end",
};
pub const SUBDOMAIN: Syntax = Syntax {
    accepts: is_subdomain,
    rule: "is not a valid name: use at most 253 of a-z, 0-9, `-` and `.`, with a letter or digit at each end",
};
pub const PATH_SEGMENT: Syntax = Syntax {
    accepts: |text| !matches!(text, "" | "." | "..") && text.len() <= 253 && !text.contains(['/', '%']),
    rule: "is not a valid name: use at most 253 characters, with no `/` or `%`",
};
pub const KEY: Syntax = Syntax {
    accepts: |text| match text.split_once('/') {
        Some((domain, name)) => is_subdomain(domain) && is_word(name),
        None => is_word(text),
    },
    rule: "is not a valid key: after any `domain/`, use at most 63 of letters, digits, `-`, `_` and `.`, \
           with a letter or digit at each end",
};
pub const VALUE: Syntax = Syntax {
    accepts: |text| text.is_empty() || is_word(text),
    rule: "is not a valid label value: use at most 63 of letters, digits, `-`, `_` and `.`, \
           with a letter or digit at each end",
};

fn is_spelt_with(bytes: &[u8], at_ends: impl Fn(&u8) -> bool, inside: impl Fn(&u8) -> bool) -> bool {
    bytes.first().is_some_and(&at_ends)
        && bytes.last().is_some_and(&at_ends)
        && bytes.iter().all(|byte| at_ends(byte) || inside(byte))
}

fn is_dns_part(text: &[u8]) -> bool {
    is_spelt_with(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), |byte| *byte == b'-')
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.as_bytes().split(|byte| *byte == b'.').all(is_dns_part)
}

fn is_word(text: &str) -> bool {
    text.len() <= 63
        && is_spelt_with(text.as_bytes(), u8::is_ascii_alphanumeric, |byte| matches!(byte, b'-' | b'_' | b'.'))
}

impl Syntax {
    /// The error is the rest of a sentence that starts with the text.
    pub fn test(&self, text: &str) -> Result<(), &'static str> {
        if (self.accepts)(text) { Ok(()) } else { Err(self.rule) }
    }

    pub fn check<'t>(&self, text: &'t str, place: Value) -> Result<&'t str, Error> {
        self.test(text).map(|()| text).map_err(|rule| place.error(format!("{} {rule}", quoted(text))))
    }

    pub fn read(&self, value: Value) -> Result<Name, Error> {
        self.check(value.text()?, value).map(Name::from)
    }

    /// An empty string is as good as none.
    pub fn read_if_filled(&self, value: Value) -> Result<Option<Name>, Error> {
        value.filled().map(|value| self.read(value)).transpose()
    }

    pub fn read_all(&self, list: Value) -> Result<Vec<Name>, Error> {
        list.children().map(|item| self.read(item)).collect()
    }
}

pub fn labels(map: Value) -> Result<Labels, Error> {
    map.children().map(|label| Ok((KEY.check(label.key(), label)?, VALUE.check(label.raw(), label)?))).collect()
}

pub fn selector(value: Value) -> Result<Selector, Error> {
    let mut selector = Selector::from_labels(&labels(value.get("matchLabels"))?);
    for expression in value.get("matchExpressions").items() {
        selector.0.push(requirement(expression, &OPERATORS[..4])?);
    }
    Ok(selector)
}

/// As `kubectl -l` takes it: `pool=general,zone notin (a,b),!spot`.
pub fn selector_text(value: Value) -> Result<Selector, Error> {
    let mut is_in_list = false;
    let terms = value.raw().split(|c| {
        is_in_list = c == '(' || is_in_list && c != ')';
        c == ',' && !is_in_list
    });
    let read = |term: &str| {
        let (key, rest) = term.split_at(term.find([' ', '=', '!']).unwrap_or(term.len()));
        let listed = |list: &str| {
            let values = list.trim().trim_start_matches('(').trim_end_matches(')').split(',');
            values.map(|own| VALUE.check(own.trim(), value).map(Name::from)).collect::<Result<Vec<_>, _>>()
        };
        let after = |sign| rest.trim_start().strip_prefix(sign);
        let (key, operator) = match (after("!=").or(after("notin")), after("==").or(after("=")).or(after("in"))) {
            (Some(list), _) => (key, Operator::NotIn(listed(list)?)),
            (_, Some(list)) => (key, Operator::In(listed(list)?)),
            _ => term.strip_prefix('!').map_or((term, Operator::Exists), |key| (key.trim(), Operator::DoesNotExist)),
        };
        Ok(Requirement { key: KEY.check(key, value)?.into(), operator })
    };
    terms.map(str::trim).filter(|term| !term.is_empty()).map(read).collect::<Result<_, _>>().map(Selector)
}

pub const OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];

pub fn requirement(expression: Value, allowed: &[&str]) -> Result<Requirement, Error> {
    let key = KEY.read(expression.get("key"))?;
    let options: Vec<_> = allowed.iter().map(|name| (*name, *name)).collect();
    let (name, list) = (expression.get("operator").choice(&options)?, expression.get("values"));
    let values: Vec<Name> =
        list.children().map(|v| VALUE.check(v.raw(), v).map(Name::from)).collect::<Result<_, _>>()?;
    let bound = || match values.as_slice() {
        [only] => only.parse().map_err(|_| list.error(format!("{name} needs a whole number, not {}", quoted(only)))),
        _ => Err(list.error(format!("{name} needs exactly one value"))),
    };
    let operator = match (name, values.is_empty()) {
        ("Gt", _) => Operator::Gt(bound()?),
        ("Lt", _) => Operator::Lt(bound()?),
        ("In", false) => Operator::In(values),
        ("NotIn", false) => Operator::NotIn(values),
        ("Exists", true) => Operator::Exists,
        ("DoesNotExist", true) => Operator::DoesNotExist,
        (_, true) => return Err(list.error(format!("{name} needs at least one value"))),
        (_, false) => return Err(list.error(format!("{name} takes no values"))),
    };
    Ok(Requirement { key, operator })
}

/// Refuses the first of `items` whose `identity` came before.
pub fn unique<'a, K: Eq + std::hash::Hash>(
    items: impl Iterator<Item = Value<'a>> + Clone,
    what: &str,
    identity: impl Fn(Value<'a>) -> K,
) -> Result<(), Error> {
    if items.clone().nth(1).is_none() {
        return Ok(());
    }
    let mut seen = rustc_hash::FxHashSet::default();
    let repeated = items.into_iter().find(|item| !seen.insert(identity(*item)));
    repeated.map_or(Ok(()), |item| Err(item.error(format!("has the same {what} as an earlier item"))))
}
