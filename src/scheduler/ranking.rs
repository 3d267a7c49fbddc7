//! Finds the best nodes of a window without scoring each. The window is cut into cells of nodes that only their
//! resource scores tell apart. The other plugins score one node of each cell, and the resource cache gives the cell's
//! best.

use std::hint::select_unpredictable;

use smallvec::SmallVec;

use super::attempt::Attempt;
use super::bits::{self, QUAD, Quad, combine};
use super::plan::{Cell, WeightedScorer};
use super::resources::Answers;
use super::ties::Ties;
use super::window::{Part, Window};

/// A cell's number has room for this many more binary digits.
const PLANES_AT_A_TIME: usize = 32;

/// The nodes that a cell has in one of the window's parts.
#[derive(Debug, Clone, Copy, Default)]
struct Piece {
    nodes: Quad,
    quad: u32,
    /// Which of the window's parts it is from.
    slot: u32,
    cell: u64,
}

/// Its loops go over all the pieces and never branch, since a mispredicted branch costs more than a piece does.
#[derive(Debug, Clone, Default)]
struct Partition {
    /// Those of a cell lie together. Both vectors are longer than what is in use.
    pieces: Vec<Piece>,
    spare: Vec<Piece>,
    used: usize,
}

impl Partition {
    #[inline(always)]
    fn make_room(&mut self, pieces: usize) {
        if self.pieces.len() < pieces {
            self.pieces.resize(pieces, Piece::default());
            self.spare.resize(pieces, Piece::default());
        }
    }

    #[inline(always)]
    fn start(&mut self, window: &Window) {
        self.used = window.parts.len();
        self.make_room(self.used);
        for ((piece, &Part { nodes, quad }), slot) in self.pieces.iter_mut().zip(&window.parts).zip(0..) {
            *piece = Piece { nodes, quad, slot, cell: 0 };
        }
    }

    /// Cuts each cell in two.
    #[inline(always)]
    fn refine(&mut self, plane: &[Quad]) {
        self.make_room(2 * self.used + 1);
        let (coarse, fine, mut used) = (&self.pieces[..self.used], &mut self.spare[..], 0);
        for side in [0, u64::MAX] {
            for piece in coarse {
                let nodes = combine(piece.nodes, plane[piece.quad as usize], |nodes, set| nodes & (set ^ side));
                fine[used] = Piece { nodes, cell: piece.cell << 1 | side & 1, ..*piece };
                used += usize::from(bits::any(nodes));
            }
        }
        self.used = used;
        std::mem::swap(&mut self.pieces, &mut self.spare);
    }

    /// Numbers the cells from 0, and describes each.
    #[inline(always)]
    fn number(&mut self, cells: &mut Vec<Cell>) {
        let pieces = &mut self.pieces[..self.used];
        cells.resize(pieces.len(), Cell { position: 0, size: 0 });
        let (mut last, mut number, mut size) = (pieces[0].cell, 0, 0);
        for (at, piece) in pieces.iter_mut().enumerate() {
            let is_new = std::mem::replace(&mut last, piece.cell) != piece.cell;
            number += usize::from(is_new);
            size = select_unpredictable(is_new, 0, size) + bits::count(&piece.nodes);
            (piece.cell, cells[number]) = (number as u64, Cell { position: at, size });
        }
        cells.truncate(number + 1);
        for cell in cells {
            let Piece { nodes, quad, .. } = pieces[cell.position];
            cell.position = Part { nodes, quad }.first();
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Ranking {
    partition: Partition,
    cells: Vec<Cell>,
    totals: Vec<i64>,
    scores: Vec<i64>,
    /// For each word of each piece, the total of its best nodes.
    bests: Vec<[i64; QUAD]>,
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
        self.score_cells(attempt, window, &telling);
        let top = self.keep_best_of_each_word(answers);

        self.winners.clear();
        self.winners.resize(window.parts.len(), [0; QUAD]);
        for (piece, totals) in self.partition.pieces[..self.partition.used].iter().zip(&self.bests) {
            let is_top = totals.map(|total| u64::from(total == top).wrapping_neg());
            let winners = &mut self.winners[piece.slot as usize];
            *winners = combine(*winners, combine(piece.nodes, is_top, |a, b| a & b), |a, b| a | b);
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

    /// Returns the best total of all.
    #[inline(always)]
    fn keep_best_of_each_word(&mut self, answers: &Answers) -> i64 {
        let (pieces, mut tops) = (&mut self.partition.pieces[..self.partition.used], [i64::MIN; QUAD]);
        self.bests.resize(self.bests.len().max(pieces.len()), [0; QUAD]);
        for (piece, best) in pieces.iter_mut().zip(&mut self.bests) {
            let ((scores, nodes), total) =
                (answers.best(piece.quad as usize, piece.nodes), self.totals[piece.cell as usize]);
            (piece.nodes, *best) = (nodes, scores.map(|score| total + score));
            tops = std::array::from_fn(|word| tops[word].max(best[word]));
        }
        tops.into_iter().fold(i64::MIN, i64::max)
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
        self.partition.start(window);
        self.cells.clear();
        for planes in planes.chunks(PLANES_AT_A_TIME) {
            for plane in planes {
                self.partition.refine(bits::quads(plane));
            }
            self.partition.number(&mut self.cells);
        }
        telling
    }

    #[inline(always)]
    fn score_cells(&mut self, attempt: &Attempt<'_>, window: &Window, scorers: &[&WeightedScorer]) {
        self.totals.clear();
        self.totals.resize(self.cells.len().max(1), 0);
        if self.totals.len() == 1 {
            return;
        }
        for weighted in scorers {
            self.scores.clear();
            self.scores.resize(self.cells.len(), 0);
            weighted.scorer.score_window(attempt.cluster, &window.parts, &self.cells, &mut self.scores);
            self.totals.iter_mut().zip(&self.scores).for_each(|(total, score)| *total += weighted.weight * score);
        }
    }
}
