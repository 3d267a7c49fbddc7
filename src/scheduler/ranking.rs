//! Finds the best nodes of a window without scoring each. The window is cut into cells of nodes that only their
//! resource scores tell apart. The other plugins score one node of each cell, and the resource cache gives the cell's
//! best.

use smallvec::SmallVec;

use super::attempt::Attempt;
use super::bits::{self, QUAD, Quad, combine};
use super::plan::{Cell, WeightedScorer};
use super::resources::Answers;
use super::ties::Ties;
use super::window::{Part, Window};

#[derive(Debug, Clone, Default)]
struct Partition {
    /// Cell after cell. The vector is longer than the parts in use, so that writing needs no branch.
    parts: Vec<Part>,
    /// Where each cell ends.
    ends: Vec<usize>,
}

impl Partition {
    #[inline(always)]
    fn cell(&self, index: usize) -> &[Part] {
        &self.parts[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    /// Cuts each cell of `coarse` in two.
    #[inline(always)]
    fn refine(&mut self, coarse: &Partition, plane: &[Quad]) {
        let needed = 2 * coarse.ends.last().unwrap_or(&0) + 1;
        if self.parts.len() < needed {
            self.parts.resize(needed, Part::default());
        }
        self.ends.clear();
        let (parts, mut end) = (&mut self.parts[..], 0);
        for index in 0..coarse.ends.len() {
            for side in [0, u64::MAX] {
                let start = end;
                for part in coarse.cell(index) {
                    let nodes = combine(part.nodes, plane[part.quad as usize], |nodes, set| nodes & (set ^ side));
                    parts[end] = Part { nodes, ..*part };
                    end += usize::from(bits::any(nodes));
                }
                if end > start {
                    self.ends.push(end);
                }
            }
        }
    }
}

#[inline(always)]
fn highest(scores: [i64; QUAD]) -> i64 {
    scores[0].max(scores[1]).max(scores[2].max(scores[3]))
}

#[derive(Debug, Clone, Default)]
pub struct Ranking {
    partition: Partition,
    spare: Partition,
    cells: Vec<Cell>,
    totals: Vec<i64>,
    scores: Vec<i64>,
    /// Parts that might hold a winner, each word cut down to its best nodes, with those nodes' total.
    contenders: Vec<([i64; QUAD], Part)>,
    /// For each part of the window, its nodes with the best total of all.
    winners: Vec<Quad>,
}

impl Ranking {
    /// The position of a node with the highest total.
    #[inline(always)]
    pub fn choose(
        &mut self,
        attempt: &Attempt<'_>,
        answers: &Answers,
        window: &Window,
        ties: &mut Ties<'_>,
    ) -> Option<usize> {
        if window.found <= 1 {
            return window.parts.first().map(|part| part.first());
        }
        let telling = self.cut(attempt, window);
        self.score_cells(attempt, &telling);
        let top = self.find_contenders(answers, window)?;

        self.winners.clear();
        self.winners.resize(window.parts.len(), [0; QUAD]);
        for (totals, part) in &self.contenders {
            let is_top = totals.map(|total| u64::from(total == top).wrapping_neg());
            let winners = &mut self.winners[part.slot as usize];
            *winners = combine(*winners, combine(part.nodes, is_top, |a, b| a & b), |a, b| a | b);
        }
        let mut rank = ties.settle(bits::count(self.winners.as_flattened()), || {
            window.parts.iter().zip(&self.winners).flat_map(|(part, &nodes)| Part { nodes, ..*part }.members(attempt))
        });
        for (part, &nodes) in window.parts.iter().zip(&self.winners) {
            match rank.checked_sub(bits::count(&nodes)) {
                Some(rest) => rank = rest,
                None => return Some(Part { nodes, ..*part }.position(rank)),
            }
        }
        None
    }

    /// Starts with the cell that leads, and passes over any that no resource score could lift to the top, which it
    /// returns.
    #[inline(always)]
    fn find_contenders(&mut self, answers: &Answers, window: &Window) -> Option<i64> {
        let cells = self.totals.len();
        let leader = (0..cells).max_by_key(|&index| self.totals[index])?;
        let mut ceiling = i64::MAX / 2;
        if cells > 2 {
            ceiling = 0;
            for part in &window.parts {
                ceiling = ceiling.max(highest(answers.best(part.quad as usize, part.nodes).0));
            }
        }
        self.contenders.clear();
        let mut top = i64::MIN;
        for step in 0..cells {
            let index = if leader + step < cells { leader + step } else { leader + step - cells };
            let total = self.totals[index];
            if total + ceiling >= top {
                for part in self.partition.cell(index) {
                    let (scores, nodes) = answers.best(part.quad as usize, part.nodes);
                    top = top.max(total + highest(scores));
                    self.contenders.push((scores.map(|score| total + score), Part { nodes, ..*part }));
                }
            }
        }
        Some(top)
    }

    /// Returns the scorers that tell any nodes apart.
    #[inline(always)]
    fn cut<'a>(&mut self, attempt: &Attempt<'a>, window: &Window) -> SmallVec<[&'a WeightedScorer; 6]> {
        let mut telling = SmallVec::new();
        let mut planes: SmallVec<[&[u64]; 16]> = SmallVec::new();
        for weighted in &attempt.plan.scorers {
            let mut tells = false;
            weighted.scorer.planes(attempt.cluster, &mut |plane| {
                tells = true;
                if !planes.iter().any(|&known| std::ptr::eq(known, plane)) {
                    planes.push(plane);
                }
            });
            if tells {
                telling.push(weighted);
            }
        }
        let count = window.parts.len();
        self.partition.parts.resize(self.partition.parts.len().max(count), Part::default());
        self.partition.parts[..count].copy_from_slice(&window.parts);
        self.partition.ends.clear();
        self.partition.ends.push(count);
        for plane in planes {
            self.spare.refine(&self.partition, bits::quads(plane));
            std::mem::swap(&mut self.partition, &mut self.spare);
        }
        telling
    }

    #[inline(always)]
    fn score_cells(&mut self, attempt: &Attempt<'_>, scorers: &[&WeightedScorer]) {
        self.totals.clear();
        self.totals.resize(self.partition.ends.len(), 0);
        if self.totals.len() == 1 {
            return;
        }
        self.cells.clear();
        for index in 0..self.totals.len() {
            let parts = self.partition.cell(index);
            let mut sizes = [0; QUAD];
            for part in parts {
                sizes = combine(sizes, part.nodes, |size, nodes| size + u64::from(nodes.count_ones()));
            }
            self.cells.push(Cell { position: parts[0].first(), size: sizes.iter().sum::<u64>() as usize });
        }
        for weighted in scorers {
            self.scores.clear();
            self.scores.resize(self.cells.len(), 0);
            weighted.scorer.score(attempt.cluster, &self.cells, &mut self.scores);
            self.totals.iter_mut().zip(&self.scores).for_each(|(total, score)| *total += weighted.weight * score);
        }
    }
}
