//! One trial's claims, in the order in which a pod tries them. Those that could not take it are passed over unasked.

use super::claim::Applicant;
use crate::model::Size;
use crate::scheduler::ids::ClassId;
use crate::sim::store::{Item, SizeIndex};

/// The claim with the fewest pods is first. It and its pool are given by their places.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub pods: usize,
    pub claim: usize,
    pub pool: usize,
}

#[derive(Default)]
pub struct OpenClaims {
    /// For each pool that has any. The index finds small sizes, so each claim's is its room negated.
    by_pool: Vec<(usize, SizeIndex<Turn, ()>)>,
    /// The class and the wish of the last search.
    searcher: Option<(ClassId, usize)>,
    /// Those that refuse all such pods, each with its room.
    aside: Vec<(Turn, Size)>,
}

fn negated(size: Size) -> Size {
    Size::default().minus(size)
}

impl OpenClaims {
    fn of_pool(&mut self, pool: usize) -> &mut SizeIndex<Turn, ()> {
        let place = self.by_pool.iter().position(|(own, _)| *own == pool).unwrap_or_else(|| {
            self.by_pool.push((pool, SizeIndex::default()));
            self.by_pool.len() - 1
        });
        &mut self.by_pool[place].1
    }

    pub fn insert(&mut self, turn: Turn, room: Size) {
        self.of_pool(turn.pool).insert(Item { key: turn, size: negated(room), value: () });
    }

    pub fn remove(&mut self, turn: Turn) {
        self.of_pool(turn.pool).remove(turn);
    }

    /// Until a search is for another class or wish.
    pub fn set_aside(&mut self, turn: Turn, room: Size) {
        self.remove(turn);
        self.aside.push((turn, room));
    }

    pub fn begin_search(&mut self, applicant: &Applicant<'_>) {
        let searcher = Some((applicant.pod.class, applicant.rank));
        if std::mem::replace(&mut self.searcher, searcher) != searcher {
            std::mem::take(&mut self.aside).into_iter().for_each(|(turn, room)| self.insert(turn, room));
        }
    }

    /// `pools` are sorted.
    pub fn first_with_room(&mut self, from: Turn, size: Size, pools: &[usize]) -> Option<Turn> {
        let suited = self.by_pool.iter_mut().filter(|(pool, _)| pools.binary_search(pool).is_ok());
        let firsts = suited.filter_map(|(_, own)| own.first_admitted(from, |own| size.fits_in(negated(own))));
        firsts.map(|item| item.key).min()
    }
}
