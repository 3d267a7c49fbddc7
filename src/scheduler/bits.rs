//! Sets of nodes as bits, 64 to a word, and numbers stored a binary digit to a word.

use std::hint::select_unpredictable;

pub const WORD: usize = 64;
/// Words to a `Quad`. Every set of nodes is padded to a whole number of quads.
pub const QUAD: usize = 4;

/// What one vector instruction works on. The hot loops go a quad at a time, and so have no ragged end.
pub type Quad = [u64; QUAD];

#[inline(always)]
pub fn quads(words: &[u64]) -> &[Quad] {
    words.as_chunks().0
}

/// `mask` starts at `first_word`, which starts a quad. Gives each quad with its index among all quads.
#[inline(always)]
pub fn quads_from(first_word: usize, mask: &mut [u64]) -> impl Iterator<Item = (usize, &mut Quad)> {
    (first_word / QUAD..).zip(mask.as_chunks_mut().0)
}

#[inline(always)]
pub fn combine(a: Quad, b: Quad, operation: impl Fn(u64, u64) -> u64) -> Quad {
    [operation(a[0], b[0]), operation(a[1], b[1]), operation(a[2], b[2]), operation(a[3], b[3])]
}

#[inline(always)]
pub fn any(quad: Quad) -> bool {
    quad[0] | quad[1] | quad[2] | quad[3] != 0
}

/// The set bit of `quad` that has `rank` set bits below it.
#[inline(always)]
pub fn select(quad: &Quad, mut rank: usize) -> usize {
    // Halves the range, with no branch to mispredict.
    let mut at = 0;
    let mut halve = |below: usize, width: usize| {
        let is_above = rank >= below;
        rank -= select_unpredictable(is_above, below, 0);
        at += select_unpredictable(is_above, width, 0);
        is_above
    };
    let is_above = halve(count(&quad[..2]), 2 * WORD);
    let [low, high] = select_unpredictable(is_above, [quad[2], quad[3]], [quad[0], quad[1]]);
    let mut word = select_unpredictable(halve(low.count_ones() as usize, WORD), high, low);
    for width in [32, 16, 8, 4, 2, 1] {
        word =
            select_unpredictable(halve((word & ((1 << width) - 1)).count_ones() as usize, width), word >> width, word);
    }
    at
}

/// `select` with a rank of 0.
#[inline(always)]
pub fn first(quad: &Quad) -> usize {
    let mut at = 0;
    for index in (0..QUAD).rev() {
        at = select_unpredictable(quad[index] != 0, index * WORD + quad[index].trailing_zeros() as usize, at);
    }
    at
}

pub fn bit(index: usize) -> u64 {
    1 << (index % WORD)
}

/// The set bits of a word, lowest first.
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lane
    })
}

pub fn members(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(index, &word)| ones(word).map(move |lane| index * WORD + lane))
}

/// `words` is whole quads, and has more than `rank` members.
pub fn nth_member(words: &[u64], mut rank: usize) -> usize {
    for (index, quad) in quads(words).iter().enumerate() {
        match rank.checked_sub(count(quad)) {
            Some(rest) => rank = rest,
            None => return index * QUAD * WORD + select(quad, rank),
        }
    }
    0
}

#[inline(always)]
pub fn count(words: &[u64]) -> usize {
    // A plain loop is sure to be inlined, and so to use the caller's instruction for counting bits.
    let mut count = 0;
    for word in words {
        count += word.count_ones() as usize;
    }
    count
}

/// The bits of word `index` that stand for `0..end`.
#[inline(always)]
pub fn below(end: usize, index: usize) -> u64 {
    match end.saturating_sub(index * WORD) {
        lanes @ ..WORD => (1 << lanes) - 1,
        _ => u64::MAX,
    }
}

pub fn keep_where(word: u64, mut keep: impl FnMut(usize) -> bool) -> u64 {
    ones(word).fold(word, |kept, lane| kept ^ (u64::from(!keep(lane)) << lane))
}

/// The highest number among the lanes of `among`, and the lanes that hold it. `digits` come most significant first.
#[inline]
pub fn highest(digits: impl Iterator<Item = u64>, mut among: u64) -> (u64, u64) {
    let mut value = 0;
    for digit in digits {
        let with_digit = among & digit;
        value = value * 2 + u64::from(with_digit != 0);
        among = select_unpredictable(with_digit != 0, with_digit, among);
    }
    (value, among)
}

/// One binary digit of each of 64 bytes.
#[inline]
pub fn digit_of_bytes(bytes: &[u8; WORD], digit: usize) -> u64 {
    const LOW_BITS: u64 = 0x0101_0101_0101_0101;
    // The product brings the lowest bit of each byte to the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    bytes.as_chunks::<8>().0.iter().enumerate().fold(0, |word, (index, chunk)| {
        word | (((u64::from_le_bytes(*chunk) >> digit) & LOW_BITS).wrapping_mul(GATHER) >> 56) << (index * 8)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_of_sliced_numbers_is_the_plain_maximum() {
        let bytes: [u8; WORD] = std::array::from_fn(|lane| (lane * 37 % 23 * 9) as u8);
        for among in [1, 0b1011_0110, u64::MAX, 1 << 63, 0xf0f0_0000_1234_0000] {
            let top = ones(among).map(|lane| bytes[lane]).max().unwrap();
            let digits = (0..8).rev().map(|digit| digit_of_bytes(&bytes, digit));
            assert_eq!(highest(digits, among), (u64::from(top), keep_where(among, |lane| bytes[lane] == top)));
        }
    }

    #[test]
    fn ranges_and_ranks() {
        assert_eq!([below(3, 0), below(64, 0), below(64, 1), below(66, 1)], [0b111, u64::MAX, 0, 0b11]);
        assert_eq!([0, 2, 3].map(|rank| select(&[0b10110, 0, 1, 0], rank)), [1, 4, 128]);
        assert_eq!(members(&[0b101, 0b10]).collect::<Vec<_>>(), [0, 2, 65]);
    }
}
