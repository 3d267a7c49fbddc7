//! The claims that exist, and what each namespace's come to.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Claim, ClaimKey, Name, Volume};

#[derive(Clone)]
pub struct ClaimEntry {
    pub claim: Arc<Claim>,
    pub volume: Option<Arc<Volume>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ClaimTotal {
    pub claims: i64,
    pub bytes: i128,
}

#[derive(Clone, Default)]
pub struct Claims {
    by_key: BTreeMap<ClaimKey, ClaimEntry>,
    /// By namespace, and by the class that the claims name.
    totals: FxHashMap<Name, BTreeMap<Option<Name>, ClaimTotal>>,
}

impl Claims {
    pub fn get(&self, key: &ClaimKey) -> Option<&ClaimEntry> {
        self.by_key.get(key)
    }

    pub fn insert(&mut self, entry: ClaimEntry) {
        self.count(&entry.claim, 1);
        self.by_key.insert(entry.claim.key.clone(), entry).into_iter().for_each(|old| self.count(&old.claim, -1));
    }

    pub fn remove(&mut self, key: &ClaimKey) {
        self.by_key.remove(key).into_iter().for_each(|old| self.count(&old.claim, -1));
    }

    fn count(&mut self, claim: &Claim, sign: i64) {
        let total = self.totals.entry(claim.key.0.clone()).or_default().entry(claim.spec.class.clone()).or_default();
        total.claims += sign;
        total.bytes += i128::from(sign) * i128::from(claim.spec.bytes);
    }

    pub fn bind(&mut self, key: &ClaimKey, volume: Arc<Volume>) {
        self.by_key.get_mut(key).into_iter().for_each(|entry| entry.volume = Some(volume.clone()));
    }

    /// The one that is bound to the volume of this name.
    pub fn holder_of(&self, volume: &Name) -> Option<ClaimKey> {
        let holds_it = |entry: &&ClaimEntry| entry.volume.as_ref().is_some_and(|bound| bound.name == *volume);
        self.by_key.values().find(holds_it).map(|entry| entry.claim.key.clone())
    }

    /// Those of the namespace whose names start so.
    pub fn starting_with(&self, namespace: &Name, start: &str) -> Vec<ClaimKey> {
        let keys = self.by_key.range((namespace.clone(), Name::from(start))..).map(|(key, _)| key);
        keys.take_while(|(own, name)| own == namespace && name.starts_with(start)).cloned().collect()
    }

    pub fn totals(&self, namespace: &Name) -> impl Iterator<Item = (&Option<Name>, &ClaimTotal)> {
        self.totals.get(namespace).into_iter().flatten()
    }
}
