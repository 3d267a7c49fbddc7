//! A row of a pod trace, once it has been read.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::model::{Name, Time};

/// What a row leaves out is its template's.
pub struct PodRow {
    pub at: Time,
    pub lifetime: Option<Time>,
    pub millicores: Option<i64>,
    pub bytes: Option<i64>,
    /// Boxed, since most traces have none.
    pub details: Option<Box<Details>>,
}

/// It serializes as part of an item of `rows`.
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "Pairs::is_empty")]
    pub resources: Pairs<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Each label with the values that it may have, joined by `|`.
    #[serde(skip_serializing_if = "Pairs::is_empty")]
    pub node_selector: Pairs<Name>,
}

/// A map, sorted by key, in a tenth of a `BTreeMap`'s memory.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pairs<T>(pub Box<[(Name, T)]>);

impl<T> Pairs<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> FromIterator<(Name, T)> for Pairs<T> {
    fn from_iter<I: IntoIterator<Item = (Name, T)>>(pairs: I) -> Self {
        Pairs(BTreeMap::from_iter(pairs).into_iter().collect())
    }
}

impl<T: Serialize> Serialize for Pairs<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
