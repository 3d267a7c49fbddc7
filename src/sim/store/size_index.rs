//! A sorted list that finds its first item small enough for some room, without looking at the many that are not.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::model::Size;
use crate::scheduler::ids::grown;

const BLOCK: usize = 128;
/// How many blocks a search can pass over at once.
const SPAN: usize = 16;
const LARGEST: Size = Size { millicores: i64::MAX, bytes: i64::MAX };

fn lower(a: Size, b: Size) -> Size {
    Size { millicores: a.millicores.min(b.millicores), bytes: a.bytes.min(b.bytes) }
}

#[derive(Debug, Clone, Copy)]
pub struct Item<K, V> {
    pub key: K,
    pub size: Size,
    pub value: V,
}

/// The smallest of some sizes: each of those is at least one of these. By rising cpu, and so by falling memory.
#[derive(Debug, Clone, Default)]
struct Staircase(SmallVec<[Size; 1]>);

impl Staircase {
    fn of(sizes: impl Iterator<Item = Size>) -> Staircase {
        let mut staircase = Staircase::default();
        sizes.for_each(|size| staircase.add(size));
        staircase
    }

    fn add(&mut self, size: Size) {
        let end = self.0.partition_point(|step| step.millicores <= size.millicores);
        if self.0[..end].last().is_none_or(|step| step.bytes > size.bytes) {
            self.0.retain(|step| !size.fits_in(*step));
            self.0.insert(self.0.partition_point(|step| step.millicores < size.millicores), size);
        }
    }

    fn has_any(&self, admits: impl Fn(Size) -> bool) -> bool {
        self.0.iter().any(|&step| admits(step))
    }

    fn floor(&self) -> Size {
        self.0.iter().copied().fold(LARGEST, lower)
    }
}

#[derive(Debug, Clone)]
struct Block<K, V> {
    items: VecDeque<Item<K, V>>,
    /// `None` until a search needs it. Removals leave it too low until a search mends it.
    smallest: Option<Staircase>,
}

impl<K: Copy, V: Copy> Block<K, V> {
    fn smallest(&mut self) -> &Staircase {
        self.smallest.get_or_insert_with(|| Staircase::of(self.items.iter().map(|item| item.size)))
    }

    fn first_admitted(&mut self, offset: usize, admits: &impl Fn(Size) -> bool) -> Option<Item<K, V>> {
        if self.smallest.as_ref().is_some_and(|smallest| !smallest.has_any(admits)) {
            return None;
        }
        let found = self.items.range(offset..).find(|item| admits(item.size)).copied();
        if found.is_none() && offset == 0 {
            self.smallest = Some(Staircase::of(self.items.iter().map(|item| item.size)));
        }
        found
    }
}

#[derive(Debug, Clone)]
pub struct SizeIndex<K, V> {
    /// Only a lone block can be empty. It is kept for its memory.
    blocks: VecDeque<Block<K, V>>,
    /// As a block's `smallest`, for each `SPAN` of them.
    spans: Vec<Option<Staircase>>,
    floor: Size,
}

impl<K, V> Default for SizeIndex<K, V> {
    fn default() -> Self {
        SizeIndex { blocks: VecDeque::new(), spans: Vec::new(), floor: LARGEST }
    }
}

impl<K: Ord + Copy, V: Copy> SizeIndex<K, V> {
    /// The block and offset of the first item at or after `key`. The offset may be the last block's end.
    #[inline]
    fn locate(&self, key: K) -> (usize, usize) {
        if self.first().is_none_or(|first| key <= first.key) {
            return (0, 0);
        }
        let last = self.blocks.len() - 1;
        let ends_before = |block: &Block<K, V>| block.items.back().is_some_and(|item| item.key < key);
        if ends_before(&self.blocks[last]) {
            return (last, self.blocks[last].items.len());
        }
        let block = self.blocks.partition_point(ends_before);
        (block, self.blocks[block].items.partition_point(|item| item.key < key))
    }

    #[inline]
    pub fn insert(&mut self, item: Item<K, V>) {
        let (mut index, mut offset) = self.locate(item.key);
        if self.blocks.is_empty() || offset >= BLOCK && offset == self.blocks[index].items.len() {
            (index, offset) = (self.blocks.len(), 0);
            self.blocks.push_back(Block { items: VecDeque::new(), smallest: None });
        }
        let block = &mut self.blocks[index];
        if offset == block.items.len() {
            block.items.push_back(item)
        } else {
            block.items.insert(offset, item)
        }
        let span = self.spans.get_mut(index / SPAN).and_then(Option::as_mut);
        block.smallest.iter_mut().chain(span).for_each(|smallest| smallest.add(item.size));
        self.floor = lower(self.floor, item.size);
        if block.items.len() >= 2 * BLOCK {
            let upper = Block { items: block.items.split_off(BLOCK), smallest: None };
            self.blocks.insert(index + 1, upper);
            self.spans.truncate(index / SPAN);
        }
    }

    #[inline]
    pub fn remove(&mut self, key: K) {
        let (index, offset) = self.locate(key);
        let Some(block) = self.blocks.get_mut(index) else { return };
        if block.items.get(offset).is_none_or(|item| item.key != key) {
            return;
        }
        _ = if offset == 0 { block.items.pop_front() } else { block.items.remove(offset) };
        if block.items.is_empty() {
            block.smallest = None;
            self.spans.truncate(index / SPAN);
            if self.blocks.len() > 1 {
                self.blocks.remove(index);
            } else {
                self.floor = LARGEST;
            }
        }
    }

    #[inline]
    pub fn first(&self) -> Option<&Item<K, V>> {
        self.blocks.front()?.items.front()
    }

    #[inline]
    pub fn first_from(&self, key: K) -> Option<Item<K, V>> {
        let (index, offset) = self.locate(key);
        self.blocks.get(index)?.items.get(offset).copied()
    }

    /// `admits` has to accept every size below one that it accepts.
    pub fn first_admitted(&mut self, key: K, admits: impl Fn(Size) -> bool) -> Option<Item<K, V>> {
        if !admits(self.floor) {
            return None;
        }
        let (first, offset) = self.locate(key);
        for span in first / SPAN..self.blocks.len().div_ceil(SPAN) {
            if self.spans.get(span).and_then(Option::as_ref).is_some_and(|smallest| !smallest.has_any(&admits)) {
                continue;
            }
            let blocks = span * SPAN..self.blocks.len().min((span + 1) * SPAN);
            for index in blocks.start.max(first)..blocks.end {
                let found = self.blocks[index].first_admitted(if index == first { offset } else { 0 }, &admits);
                if found.is_some() {
                    return found;
                }
            }
            if (first, offset) <= (blocks.start, 0) {
                let steps = self.blocks.range_mut(blocks).flat_map(|block| &block.smallest().0);
                *grown(&mut self.spans, span) = Some(Staircase::of(steps.copied()));
            }
        }
        if (first, offset) == (0, 0) {
            self.floor = self.spans.iter().flatten().map(Staircase::floor).fold(LARGEST, lower);
        }
        None
    }

    /// No item is smaller than this.
    pub fn floor(&self) -> Size {
        self.floor
    }

    pub fn iter(&self) -> impl Iterator<Item = &Item<K, V>> {
        self.blocks.iter().flat_map(|block| &block.items)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::sim::random::Random;

    #[test]
    fn it_agrees_with_a_plain_sorted_map() {
        let mut random = Random::new(1, "size index");
        let (mut index, mut plain) = (SizeIndex::default(), BTreeMap::new());
        // Near a diagonal, so that few fit any room.
        let size = |random: &mut Random| {
            let millicores = random.below(5_000) as i64;
            Size { millicores, bytes: 5_000 - millicores + random.below(4) as i64 }
        };
        for step in 0..24_000 {
            let key = if step < 4_000 { step } else { random.below(8_000) };
            if plain.remove(&key).is_some() {
                index.remove(key);
            } else if step < 12_000 {
                let size = size(&mut random);
                plain.insert(key, size);
                index.insert(Item { key, size, value: () });
            }
            let (from, room) = (random.below(8_000) * (step % 2), size(&mut random));
            let wanted = plain.range(from..).find(|(_, size)| size.fits_in(room)).map(|(key, _)| *key);
            assert_eq!(index.first_admitted(from, |size| size.fits_in(room)).map(|item| item.key), wanted);
            assert_eq!(index.first_from(from).map(|item| item.key), plain.range(from..).next().map(|(key, _)| *key));
        }
    }
}
