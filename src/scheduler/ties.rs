//! How one of several equally good nodes is taken.

use super::ids::{NodeId, grown};

/// An order of all nodes that holds for a whole run.
#[derive(Debug, Clone, Default)]
pub struct TieOrder(Vec<u64>);

impl TieOrder {
    /// The lowest rank wins.
    pub fn set_rank(&mut self, node: NodeId, rank: u64) {
        *grown(&mut self.0, node.index()) = rank;
    }

    /// A node that is only being tried out may have none.
    pub fn rank(&self, node: NodeId) -> u64 {
        self.0.get(node.index()).copied().unwrap_or(u64::MAX)
    }
}

pub struct Ties<'a> {
    /// Gives a number below its argument.
    pub draw: &'a mut dyn FnMut(usize) -> usize,
    /// With one, no tie is drawn.
    pub order: Option<&'a TieOrder>,
}

impl Ties<'_> {
    /// Which of `count` nodes, which `tied` lists in the order found.
    #[inline(always)]
    pub fn settle<I: Iterator<Item = NodeId>>(&mut self, count: usize, tied: impl FnOnce() -> I) -> usize {
        match self.order {
            _ if count < 2 => 0,
            None => (self.draw)(count),
            Some(order) => tied().enumerate().min_by_key(|&(_, node)| order.rank(node)).map_or(0, |(at, _)| at),
        }
    }
}
