//! Node sampling: the feasible nodes that kube-scheduler finds before it stops looking.
//!
//! Follows Kubernetes' `pkg/scheduler/schedule_one.go`.

use std::ops::Range;

use super::attempt::{Attempt, Sieve};
use super::bits::{self, QUAD, Quad, WORD};
use super::ids::NodeId;
use super::resources::Answers;

/// Below this, every node is looked at.
const FEWEST_NODES_TO_FIND: usize = 100;

/// How many feasible nodes the search wants. A `percentage` of 0 is the adaptive share.
pub fn nodes_to_find(nodes: usize, percentage: u32) -> usize {
    let percentage = if percentage == 0 { 50usize.saturating_sub(nodes / 125).max(5) } else { percentage as usize };
    (nodes * percentage / 100).max(FEWEST_NODES_TO_FIND).min(nodes)
}

/// Some feasible nodes of one quad.
#[derive(Debug, Clone, Copy, Default)]
pub struct Part {
    pub nodes: Quad,
    pub quad: u32,
}

impl Part {
    #[inline(always)]
    pub fn position(&self, rank: usize) -> usize {
        self.quad as usize * QUAD * WORD + bits::select(&self.nodes, rank)
    }

    #[inline(always)]
    pub fn first(&self) -> usize {
        self.quad as usize * QUAD * WORD + bits::first(&self.nodes)
    }

    pub fn members<'a>(self, attempt: &Attempt<'a>) -> impl Iterator<Item = NodeId> + use<'a> {
        let list = &attempt.cluster.nodes.order.list()[self.quad as usize * QUAD * WORD..];
        (0..QUAD).flat_map(move |word| bits::ones(self.nodes[word]).map(move |lane| list[word * WORD + lane]))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Window {
    /// In the order found. None is empty.
    pub parts: Vec<Part>,
    pub found: usize,
    mask: Vec<u64>,
}

impl Window {
    /// Looks from `start` round the nodes until it has `wanted` and meets one more. Returns the position of that one.
    #[inline(always)]
    pub fn fill(
        &mut self,
        attempt: &Attempt<'_>,
        answers: &mut Answers,
        sieve: Sieve,
        start: usize,
        wanted: usize,
    ) -> Option<usize> {
        self.parts.clear();
        self.found = 0;
        let mut visited = 0;
        for Range { mut start, end } in [start..attempt.cluster.nodes.len(), 0..start] {
            while start < end {
                // As far as the share of feasible nodes so far says is needed: looking further is wasted work.
                let span = (wanted + 1 - self.found) * (visited + 1) / (self.found + 1);
                let stop = (start + span).next_multiple_of(WORD).min(end);
                if let Some(extra) = self.sift(attempt, answers, sieve, start..stop, wanted) {
                    return Some(extra);
                }
                visited += stop - start;
                start = stop;
            }
        }
        None
    }

    #[inline(always)]
    fn sift(
        &mut self,
        attempt: &Attempt<'_>,
        answers: &mut Answers,
        sieve: Sieve,
        range: Range<usize>,
        wanted: usize,
    ) -> Option<usize> {
        let first_word = range.start / (QUAD * WORD) * QUAD;
        self.mask.clear();
        self.mask.resize(range.end.div_ceil(QUAD * WORD) * QUAD - first_word, u64::MAX);
        let last = self.mask.len() - QUAD;
        for word in 0..QUAD {
            self.mask[word] &= !bits::below(range.start, first_word + word);
            self.mask[last + word] &= bits::below(range.end, first_word + last + word);
        }
        attempt.apply_all(sieve, first_word, &mut self.mask);
        answers.keep_fitting(&attempt.question, first_word, &mut self.mask);
        attempt.respect_nominations(sieve, first_word, &mut self.mask);
        for (quad, nodes) in bits::quads_from(first_word, &mut self.mask) {
            let mut part = Part { nodes: *nodes, quad: quad as u32 };
            let (room, count) = (wanted - self.found, bits::count(nodes));
            let extra = (count > room).then(|| part.position(room));
            if let Some(extra) = extra {
                (0..QUAD).for_each(|word| part.nodes[word] &= bits::below(extra, quad * QUAD + word));
            }
            if count.min(room) > 0 {
                self.parts.push(part);
                self.found += count.min(room);
            }
            if extra.is_some() {
                return extra;
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_of_nodes_falls_as_the_cluster_grows() {
        let cases = [(0, 0), (99, 0), (100, 0), (300, 0), (5_000, 0), (50_000, 0), (5_000, 100), (5_000, 1)];
        let wanted = cases.map(|(nodes, percentage)| nodes_to_find(nodes, percentage));
        assert_eq!(wanted, [0, 99, 100, 144, 500, 2_500, 5_000, 100]);
    }
}
