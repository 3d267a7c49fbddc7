//! A sorted list that finds its first item small enough for some room, without looking at the many that are not.

use std::collections::VecDeque;

use crate::model::Size;

const BLOCK: usize = 256;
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

#[derive(Debug, Clone)]
struct Block<K, V> {
    items: VecDeque<Item<K, V>>,
    /// No item is smaller in either resource. Removals leave it too low until a search mends it.
    floor: Size,
}

impl<K, V> Block<K, V> {
    fn mend_floor(&mut self) {
        self.floor = self.items.iter().map(|item| item.size).fold(LARGEST, lower);
    }
}

#[derive(Debug, Clone)]
pub struct SizeIndex<K, V> {
    /// Only a lone block can be empty. It is kept for its memory.
    blocks: VecDeque<Block<K, V>>,
    floor: Size,
}

impl<K, V> Default for SizeIndex<K, V> {
    fn default() -> Self {
        SizeIndex { blocks: VecDeque::new(), floor: LARGEST }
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
            self.blocks.push_back(Block { items: VecDeque::new(), floor: LARGEST });
        }
        let block = &mut self.blocks[index];
        if offset == block.items.len() {
            block.items.push_back(item)
        } else {
            block.items.insert(offset, item)
        }
        block.floor = lower(block.floor, item.size);
        self.floor = lower(self.floor, item.size);
        if block.items.len() >= 2 * BLOCK {
            let upper = Block { items: block.items.split_off(BLOCK), floor: block.floor };
            self.blocks.insert(index + 1, upper);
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
            block.floor = LARGEST;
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
        let (first, mut offset) = self.locate(key);
        for block in self.blocks.range_mut(first.min(self.blocks.len())..) {
            if admits(block.floor) {
                match block.items.range(offset..).find(|item| admits(item.size)) {
                    Some(item) => return Some(*item),
                    None => block.mend_floor(),
                }
            }
            offset = 0;
        }
        self.floor = self.blocks.iter().map(|block| block.floor).fold(LARGEST, lower);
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
        let size = |random: &mut Random| Size { millicores: random.below(200) as i64, bytes: random.below(200) as i64 };
        for step in 0..12_000 {
            let key = if step < 600 { step } else { random.below(3_000) };
            if plain.remove(&key).is_some() {
                index.remove(key);
            } else if step < 6_000 {
                let size = size(&mut random);
                plain.insert(key, size);
                index.insert(Item { key, size, value: () });
            }
            let (from, room) = (random.below(3_000), size(&mut random));
            let wanted = plain.range(from..).find(|(_, size)| size.fits_in(room)).map(|(key, _)| *key);
            assert_eq!(index.first_admitted(from, |size| size.fits_in(room)).map(|item| item.key), wanted);
            assert_eq!(index.first_from(from).map(|item| item.key), plain.range(from..).next().map(|(key, _)| *key));
        }
    }
}
