//! The two resource plugins for the usual profile (cpu and memory, least or most allocated), in floats and without
//! branches, so that a block of nodes vectorises. Amounts are whole numbers small enough that the results are exact.

use multiversion::multiversion;

use super::bits::{self, Quad, WORD, bit};
use super::cluster::columns::{Block, Column, LARGEST_REGULAR};
use crate::model::{Requests, Size};

/// Each pair is cpu, then memory.
pub struct Ask {
    requested: [f64; 2],
    scored: [f64; 2],
    weights: [f64; 2],
    per_weight: f64,
    prefers_empty: bool,
    fit_weight: f64,
    balanced_weight: f64,
}

/// A request of 0 always fits.
#[inline(always)]
fn least_room(wanted: f64) -> f64 {
    if wanted == 0.0 { f64::NEG_INFINITY } else { wanted }
}

#[inline(always)]
fn free(column: &Column, lane: usize) -> f64 {
    column.allocatable[lane] - column.requested[lane]
}

/// In this form the compiler makes a few vector instructions of it.
#[inline(always)]
fn lanes_where(holds: impl Fn(usize) -> bool) -> u64 {
    const BITS: [u64; WORD] = {
        let (mut bits, mut lane) = ([0; WORD], 0);
        while lane < WORD {
            bits[lane] = 1 << lane;
            lane += 1;
        }
        bits
    };
    let mut lanes = 0;
    for (lane, bit) in BITS.iter().enumerate() {
        lanes |= u64::from(holds(lane)).wrapping_neg() & bit;
    }
    lanes
}

#[inline(always)]
fn fitting_lanes(column: &Column, wanted: f64) -> u64 {
    let least = least_room(wanted);
    lanes_where(|lane| least <= free(column, lane))
}

/// For each block, the regular lanes in which the cpu of `size` fits, and those in which its memory does.
#[multiversion(targets("x86_64+avx2"))]
pub fn fitting(blocks: &[Block], size: Size) -> Vec<[u64; 2]> {
    let mut lanes = Vec::with_capacity(blocks.len());
    for block in blocks {
        lanes
            .push([fitting_lanes(&block.cpu, size.millicores as f64), fitting_lanes(&block.memory, size.bytes as f64)]);
    }
    lanes
}

#[inline(always)]
pub fn with_room(room: &[i64; WORD], wanted: i64) -> u64 {
    lanes_where(|lane| wanted <= room[lane])
}

/// The regular lanes in which `size` would fit if the node were empty.
pub fn large_enough(block: &Block, size: Size) -> u64 {
    let holds = |lane: usize| {
        (size.millicores as f64 <= block.cpu.allocatable[lane]) & (size.bytes as f64 <= block.memory.allocatable[lane])
    };
    lanes_where(holds)
}

#[inline(always)]
fn lower(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

impl Ask {
    /// `plugin_weights` are those of NodeResourcesFit and NodeResourcesBalancedAllocation.
    #[inline(always)]
    pub fn new(requests: &Requests, weights: [f64; 2], prefers_empty: bool, plugin_weights: [i64; 2]) -> Option<Ask> {
        let (size, scored) = (requests.amounts.size, requests.scored_incoming);
        (scored.millicores.max(scored.bytes) <= LARGEST_REGULAR).then(|| Ask {
            requested: [size.millicores as f64, size.bytes as f64],
            scored: [scored.millicores as f64, scored.bytes as f64],
            weights,
            per_weight: 1.0 / (weights[0] + weights[1]),
            prefers_empty,
            fit_weight: plugin_weights[0] as f64,
            balanced_weight: if size == Size::default() { 0.0 } else { plugin_weights[1] as f64 },
        })
    }

    #[inline(always)]
    pub fn fits(&self, block: &Block, lane: usize) -> bool {
        (block.has_pod_slot & bit(lane) != 0)
            & (least_room(self.requested[0]) <= free(&block.cpu, lane))
            & (least_room(self.requested[1]) <= free(&block.memory, lane))
    }

    #[inline(always)]
    pub fn score(&self, block: &Block, lane: usize) -> u32 {
        // Adding this leaves a small whole number in a float's low bits, which is quicker than a checked conversion.
        const TO_LOW_BITS: f64 = (1u64 << 52) as f64;
        let sum = self.percent(&block.cpu, lane, 0) + self.percent(&block.memory, lane, 1);
        // The half keeps an exact multiple of the weights from falling just short.
        let fit = ((sum + 0.5) * self.per_weight).floor();
        let deviation = ((self.share(&block.cpu, lane, 0) - self.share(&block.memory, lane, 1)) * 0.5).abs();
        let balance = ((1.0 - deviation) * 100.0).floor();
        (fit * self.fit_weight + balance * self.balanced_weight + TO_LOW_BITS).to_bits() as u32
    }

    /// Weighted.
    #[inline(always)]
    fn percent(&self, column: &Column, lane: usize, resource: usize) -> f64 {
        let allocatable = column.allocatable[lane];
        let used = lower(column.scored[lane] + self.scored[resource], allocatable);
        ((if self.prefers_empty { allocatable - used } else { used }) * 100.0 / allocatable).floor()
            * self.weights[resource]
    }

    #[inline(always)]
    fn share(&self, column: &Column, lane: usize, resource: usize) -> f64 {
        lower((column.requested[lane] + self.requested[resource]) / column.allocatable[lane], 1.0)
    }
}

/// Returns the lanes of `among` that fit, and writes their scores into one word of each of `digits`, most significant first.
#[inline(always)]
pub fn answer_block(block: &Block, ask: &Ask, among: u64, digits: &mut [Quad], word: usize) -> u64 {
    let fitting = among
        & block.has_pod_slot
        & fitting_lanes(&block.cpu, ask.requested[0])
        & fitting_lanes(&block.memory, ask.requested[1]);
    if fitting == 0 {
        return 0;
    }
    let mut scores = [0; WORD];
    for (lane, score) in scores.iter_mut().enumerate() {
        *score = ask.score(block, lane);
    }
    for (byte, digits) in digits.rchunks_mut(8).enumerate() {
        let mut bytes = [0; WORD];
        for (low, score) in bytes.iter_mut().zip(scores) {
            *low = score.unbounded_shr(8 * byte as u32) as u8;
        }
        for (index, digit) in digits.iter_mut().rev().enumerate() {
            digit[word] = bits::digit_of_bytes(&bytes, index);
        }
    }
    fitting
}
