//! Remembers what was made of some lists and maps. The items of a dump share most of theirs.

use std::hash::BuildHasher;
use std::ptr;

use rustc_hash::FxBuildHasher;

use super::Value;

const SLOTS: usize = 128;

/// Where a value's children lie, and where the description by which they are read does. Both have to outlive the
/// `Recent` that is given them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Contents(usize, usize, usize);

impl Value<'_> {
    /// For a list or a map.
    #[inline]
    pub fn contents_as<T>(self, description: &'static T) -> Contents {
        let children = self.tree.children(self.entry());
        Contents(children.as_ptr().addr(), children.len(), ptr::from_ref(description).addr())
    }
}

/// A newcomer takes the place of whatever has its slot.
pub struct Recent<T>([Option<(Contents, T)>; SLOTS]);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Recent([const { None }; SLOTS])
    }
}

fn slot(contents: Contents) -> usize {
    FxBuildHasher.hash_one(contents) as usize % SLOTS
}

impl<T> Recent<T> {
    #[inline]
    pub fn get(&self, contents: Contents) -> Option<&T> {
        self.0[slot(contents)].as_ref().filter(|(own, _)| *own == contents).map(|(_, made)| made)
    }

    #[inline]
    pub fn set(&mut self, contents: Contents, made: T) {
        self.0[slot(contents)] = Some((contents, made));
    }
}
