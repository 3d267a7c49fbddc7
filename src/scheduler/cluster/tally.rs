//! A small number for every node, kept as one bitset for each binary digit, so that 64 nodes are compared at once.
//! Most tallies are 0 or 1 everywhere, and so take a bit a node or nothing.

use super::order::Order;
use crate::scheduler::bits::{self, QUAD, Quad, WORD, bit, combine};
use crate::scheduler::ids::{NodeId, grown};

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// Least significant first. The last one is never empty.
    digits: Vec<Digit>,
    /// The arrangement that `by_position` is laid out for.
    epoch: usize,
}

#[derive(Debug, Clone)]
struct Digit {
    /// The truth. It outlasts rearrangements, so a tally that nobody reads costs nothing when nodes come and go.
    by_id: Vec<u64>,
    by_position: Vec<u64>,
    ones: usize,
}

impl Digit {
    #[inline(always)]
    fn quad(&self, index: usize) -> Quad {
        bits::quads(&self.by_position)[index]
    }

    fn has(&self, node: NodeId) -> bool {
        self.by_id.get(node.index() / WORD).is_some_and(|word| word & bit(node.index()) != 0)
    }

    /// Returns the bit's new value.
    fn flip(&mut self, node: NodeId, position: Option<usize>) -> bool {
        let word = grown(&mut self.by_id, node.index() / WORD);
        *word ^= bit(node.index());
        let set = *word & bit(node.index()) != 0;
        self.ones = if set { self.ones + 1 } else { self.ones - 1 };
        // Where the layout is stale this flips another node's bit, in a word that `align` will rebuild.
        if let Some(position) = position
            && let Some(word) = self.by_position.get_mut(position / WORD)
        {
            *word ^= bit(position);
        }
        set
    }

    fn rebuild_from(&mut self, first_word: usize, order: &Order) {
        self.by_position.truncate(first_word);
        self.by_position.resize(order.words(), 0);
        let first = first_word * WORD;
        if self.ones < order.list().len().saturating_sub(first) {
            for position in bits::members(&self.by_id).filter_map(|id| order.position(NodeId::new(id))) {
                self.by_position[position / WORD] |= bit(position);
            }
        } else {
            for (position, &node) in order.list().iter().enumerate().skip(first) {
                self.by_position[position / WORD] |= u64::from(self.has(node)) << (position % WORD);
            }
        }
    }
}

impl Tally {
    pub fn of(&self, node: NodeId) -> u32 {
        self.digits.iter().rev().fold(0, |value, digit| value * 2 + u32::from(digit.has(node)))
    }

    pub fn set(&mut self, order: &Order, node: NodeId, value: u32) {
        for index in bits::ones(u64::from(self.of(node) ^ value)) {
            self.digit(index, order).flip(node, order.position(node));
        }
        self.trim();
    }

    /// Adds or takes away 1.
    pub fn step(&mut self, order: &Order, node: NodeId, up: bool) {
        let position = order.position(node);
        for index in 0..u32::BITS as usize {
            if self.digit(index, order).flip(node, position) == up {
                break;
            }
        }
        self.trim();
    }

    fn digit(&mut self, index: usize, order: &Order) -> &mut Digit {
        while self.digits.len() <= index {
            let words = order.words();
            self.digits.push(Digit { by_id: vec![0; words], by_position: vec![0; words], ones: 0 });
        }
        &mut self.digits[index]
    }

    fn trim(&mut self) {
        while self.digits.pop_if(|digit| digit.ones == 0).is_some() {}
    }

    /// The nodes whose number is not 0, with the number, one binary digit's worth at a time.
    pub fn parts(&self) -> impl Iterator<Item = (NodeId, u32)> {
        self.digits
            .iter()
            .enumerate()
            .flat_map(|(index, digit)| bits::members(&digit.by_id).map(move |id| (NodeId::new(id), 1 << index)))
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// Lays the tally out for the present arrangement. The methods below need that.
    pub fn align(&mut self, order: &Order) {
        if let Some(first_word) = order.first_word_moved_since(self.epoch) {
            self.digits.iter_mut().for_each(|digit| digit.rebuild_from(first_word, order));
            self.epoch = order.epoch();
        }
    }

    #[inline]
    pub fn at(&self, position: usize) -> u32 {
        let (word, lane) = (position / WORD, position % WORD);
        self.digits.iter().rev().fold(0, |value, digit| value * 2 + (digit.by_position[word] >> lane & 1) as u32)
    }

    /// Bitsets that together tell apart any two nodes with different numbers.
    pub fn planes(&self) -> impl Iterator<Item = &[u64]> {
        self.digits.iter().filter(|digit| digit.ones > 0).map(|digit| digit.by_position.as_slice())
    }

    /// Clears from `mask`, which starts at `first_word`, the nodes whose number is not 0.
    #[inline(always)]
    pub fn keep_zeros(&self, first_word: usize, mask: &mut [u64]) {
        for digit in &self.digits {
            for (index, kept) in bits::quads_from(first_word, mask) {
                *kept = combine(*kept, digit.quad(index), |kept, set| kept & !set);
            }
        }
    }

    #[inline]
    pub fn nonzero(&self, word: usize) -> u64 {
        self.digits.iter().fold(0, |any, digit| any | digit.by_position[word])
    }

    /// The nodes of a quad whose number is not `value`.
    #[inline(always)]
    pub fn other_than(&self, quad: usize, value: u32) -> Quad {
        let mut different = [if u64::from(value) >> self.digits.len() == 0 { 0 } else { u64::MAX }; QUAD];
        for (index, digit) in self.digits.iter().enumerate() {
            let wanted = u64::from(value >> index & 1).wrapping_neg();
            different = combine(different, digit.quad(quad), |different, set| different | (set ^ wanted));
        }
        different
    }

    /// The nodes of a quad whose number is above `limit`.
    #[inline(always)]
    pub fn above(&self, quad: usize, limit: i64) -> Quad {
        if limit >> self.digits.len() != 0 {
            return [if limit < 0 { u64::MAX } else { 0 }; QUAD];
        }
        let mut above = [0; QUAD];
        for (index, digit) in self.digits.iter().enumerate() {
            let is_set = limit >> index & 1 == 1;
            above = combine(above, digit.quad(quad), |above, set| if is_set { above & set } else { above | set });
        }
        above
    }

    /// The lowest number among the nodes of `among`, which is not empty, and the nodes that have it.
    pub fn lowest(&self, word: usize, among: u64) -> (u32, u64) {
        let (inverse, nodes) = bits::highest(self.digits.iter().rev().map(|digit| !digit.by_position[word]), among);
        (((1 << self.digits.len()) - 1 - inverse) as u32, nodes)
    }
}
