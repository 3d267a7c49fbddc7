//! Small ids for what the scheduler keeps, and the two containers that hand them out.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use index_vec::Idx;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::paged::Paged;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {
        $(index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = u32;
            DEFAULT = $name::from_raw_unchecked(0);
            DISABLE_MAX_INDEX_CHECK = true;
        })*
    };
}
pub(crate) use ids;

ids! {
    /// Reused once the node is removed.
    NodeId,
    /// The caller's name for a pod. The scheduler only hands it back.
    PodId,
    /// A pod on a node. Reused once it has left.
    ResidentId,
    /// Pods with the same labels and rules.
    ClassId,
    /// Pods with the same requests.
    ShapeId,
    /// The parts of devices that a pod holds.
    HoldingId,
    MatcherId,
    RuleId,
    TopologyId,
    SetId,
    ScopeId,
    CounterId,
}

/// Gives equal keys one id, and keeps a value beside each.
#[derive(Debug, Clone)]
pub struct Interned<I, K, V> {
    entries: IndexMap<K, V, FxBuildHasher>,
    id: PhantomData<I>,
}

impl<I, K, V> Default for Interned<I, K, V> {
    fn default() -> Self {
        Interned { entries: IndexMap::default(), id: PhantomData }
    }
}

impl<I: Idx, K: Hash + Eq, V> Interned<I, K, V> {
    /// Also says whether the key is new.
    pub fn intern(&mut self, key: K, value: impl FnOnce(&K) -> V) -> (I, bool) {
        let known = self.entries.len();
        let entry = self.entries.entry(key);
        let index = entry.index();
        entry.or_insert_with_key(value);
        (I::from_usize(index), index == known)
    }

    pub fn entry(&self, id: I) -> (&K, &V) {
        self.entries.get_index(id.index()).expect("an id is only made for an entry, and none is removed")
    }

    pub fn entry_mut(&mut self, id: I) -> (&K, &mut V) {
        self.entries.get_index_mut(id.index()).expect("an id is only made for an entry, and none is removed")
    }

    pub fn key(&self, id: I) -> &K {
        self.entry(id).0
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + use<I, K, V> {
        (0..self.entries.len()).map(I::from_usize)
    }
}

impl<I: Idx, K, V> Index<I> for Interned<I, K, V> {
    type Output = V;
    fn index(&self, id: I) -> &V {
        &self.entries[id.index()]
    }
}

impl<I: Idx, K, V> IndexMut<I> for Interned<I, K, V> {
    fn index_mut(&mut self, id: I) -> &mut V {
        &mut self.entries[id.index()]
    }
}

/// A vector whose places are reused. A released item stays readable until its place is taken.
#[derive(Debug, Clone)]
pub struct Slots<I: Idx, T> {
    items: Paged<I, T>,
    free: Vec<I>,
}

impl<I: Idx, T> Default for Slots<I, T> {
    fn default() -> Self {
        Slots { items: Paged::default(), free: Vec::new() }
    }
}

impl<I: Idx, T: Clone> Slots<I, T> {
    pub fn share(&mut self) {
        self.items.share();
    }

    pub fn reserve(&mut self, in_all: usize) {
        self.items.reserve(in_all);
    }

    pub fn insert(&mut self, item: T) -> I {
        match self.free.pop() {
            Some(id) => {
                self.items[id] = item;
                id
            }
            None => self.items.push(item),
        }
    }

    /// The released item whose place `insert` will take next.
    pub fn next_reused(&self) -> Option<&T> {
        self.free.last().map(|&id| &self.items[id])
    }

    /// The most that were ever in use at once.
    pub fn peak(&self) -> usize {
        self.items.count()
    }

    pub fn release(&mut self, id: I) {
        self.free.push(id);
    }

    pub fn in_use(&self) -> usize {
        self.items.count() - self.free.len()
    }

    /// Released ones too.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        self.items.ids()
    }
}

impl<I: Idx, T> Index<I> for Slots<I, T> {
    type Output = T;
    fn index(&self, id: I) -> &T {
        &self.items[id]
    }
}

impl<I: Idx, T: Clone> IndexMut<I> for Slots<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id]
    }
}

/// The item at `index`, after growing the vector with defaults if it is too short.
pub fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}
