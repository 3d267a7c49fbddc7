//! The nodes that could take pods, in the order in which Karpenter tries them. What rules one out is remembered, so that
//! the many trials of one turn do not each ask every node again.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::model::Size;
use crate::scheduler::bits::{WORD, below, bit};
use crate::scheduler::ids::{ClassId, NodeId, ShapeId, grown};

/// Of places among the hosts.
#[derive(Debug, Clone, Default)]
pub struct HostSet(Vec<u64>);

impl HostSet {
    pub fn insert(&mut self, place: usize) {
        *grown(&mut self.0, place / WORD) |= bit(place);
    }

    fn remove(&mut self, place: usize) {
        *grown(&mut self.0, place / WORD) &= !bit(place);
    }

    fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }
}

/// Why a host takes no pod of some kind. None of these ends when more pods are placed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bar {
    /// The question leaves it out.
    Excluded {
        spares_resting: bool,
    },
    LacksRoom(Size),
    /// Its labels or taints do not suit a `Wish::taste`.
    Unsuited {
        taste: usize,
        bears_soft_taints: bool,
    },
    /// The scheduler's filters or its own pods refuse the pod, by the wish at this place.
    Refuses(ClassId, ShapeId, usize),
}

/// A bar's place in `Hosts::barred`.
#[derive(Debug, Clone, Copy)]
pub struct BarId(usize);

pub struct Hosts {
    /// By name, and then those on their way.
    pub nodes: Vec<NodeId>,
    barred: IndexMap<Bar, HostSet, FxBuildHasher>,
    /// What holds only in the present trial.
    passing: Vec<(BarId, usize)>,
}

impl Hosts {
    pub fn new(nodes: Vec<NodeId>) -> Hosts {
        Hosts { nodes, barred: IndexMap::default(), passing: Vec::new() }
    }

    pub fn id_of(&mut self, bar: Bar) -> BarId {
        let entry = self.barred.entry(bar);
        let id = BarId(entry.index());
        entry.or_default();
        id
    }

    /// Unlike `id_of`, it makes no entry: most kinds of pods are never refused.
    pub fn find(&self, bar: Bar) -> Option<BarId> {
        self.barred.get_index_of(&bar).map(BarId)
    }

    /// Unless it `lasts`, only until the next trial begins.
    pub fn bar(&mut self, place: usize, bar: BarId, lasts: bool) {
        self.barred[bar.0].insert(place);
        self.passing.extend((!lasts).then_some((bar, place)));
    }

    pub fn begin_trial(&mut self) {
        self.passing.drain(..).for_each(|(bar, place)| self.barred[bar.0].remove(place));
    }

    /// The first place from `from` on that is not known to have one of the `bars`, and is in some set of each of `within`.
    pub fn next_open<'a>(&self, from: usize, bars: &[BarId], within: &[impl AsRef<[&'a HostSet]>]) -> Option<usize> {
        let open_in = |word: usize| {
            let mut open = !below(from, word);
            for bar in bars {
                open &= !self.barred[bar.0].word(word);
                if open == 0 {
                    return None;
                }
            }
            for sets in within {
                open &= sets.as_ref().iter().fold(0, |any, set| any | set.word(word));
            }
            (open != 0).then(|| word * WORD + open.trailing_zeros() as usize)
        };
        (from / WORD..self.nodes.len().div_ceil(WORD)).find_map(open_in).filter(|&place| place < self.nodes.len())
    }
}
