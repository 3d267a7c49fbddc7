//! A vector that its clones can share, so that a fork pays only for what it changes.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use index_vec::Idx;

const PAGE: usize = 32;

/// One of its two parts is empty. A run that never forks keeps to `whole`, whose bounds check is then all that it pays.
#[derive(Debug, Clone)]
pub struct Paged<I, T> {
    whole: Vec<T>,
    pages: Vec<Arc<Vec<T>>>,
    id: PhantomData<I>,
}

impl<I, T> Default for Paged<I, T> {
    fn default() -> Self {
        Paged { whole: Vec::new(), pages: Vec::new(), id: PhantomData }
    }
}

impl<I: Idx, T: Clone> Paged<I, T> {
    /// From now on, a clone copies a page only when it writes to it.
    pub fn share(&mut self) {
        std::mem::take(&mut self.whole).into_iter().for_each(|item| self.push_to_page(item));
    }

    pub fn reserve(&mut self, in_all: usize) {
        if self.pages.is_empty() && in_all > self.whole.capacity() {
            // Asked to grow a block, the allocator takes twice the address space.
            let mut larger = Vec::with_capacity(in_all);
            larger.append(&mut self.whole);
            self.whole = larger;
        }
    }

    pub fn count(&self) -> usize {
        self.pages.last().map_or(self.whole.len(), |last| (self.pages.len() - 1) * PAGE + last.len())
    }

    #[inline]
    pub fn push(&mut self, item: T) -> I {
        let id = I::from_usize(self.count());
        if self.pages.is_empty() {
            self.whole.push(item);
        } else {
            self.push_to_page(item);
        }
        id
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.count()).map(I::from_usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.whole.iter().chain(self.pages.iter().flat_map(|page| page.iter()))
    }

    #[cold]
    fn push_to_page(&mut self, item: T) {
        match self.pages.last_mut().filter(|last| last.len() < PAGE) {
            Some(last) => Arc::make_mut(last).push(item),
            None => self.pages.push(Arc::new(vec![item])),
        }
    }
}

impl<I: Idx, T> Index<I> for Paged<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.whole.get(id.index()).unwrap_or_else(|| read(&self.pages, id.index()))
    }
}

impl<I: Idx, T: Clone> IndexMut<I> for Paged<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.whole.get_mut(id.index()).unwrap_or_else(|| write(&mut self.pages, id.index()))
    }
}

#[cold]
#[inline(never)]
fn read<T>(pages: &[Arc<Vec<T>>], index: usize) -> &T {
    &pages[index / PAGE][index % PAGE]
}

#[cold]
#[inline(never)]
fn write<T: Clone>(pages: &mut [Arc<Vec<T>>], index: usize) -> &mut T {
    &mut Arc::make_mut(&mut pages[index / PAGE])[index % PAGE]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::ids::PodId;

    #[test]
    fn a_clone_and_its_original_go_their_own_ways() {
        for count in [0, 1, PAGE - 1, PAGE, PAGE + 1, 3 * PAGE] {
            let mut original = Paged::<PodId, usize>::default();
            (0..count).for_each(|item| _ = original.push(item));
            original.share();
            let mut clone = original.clone();
            (count..count + PAGE + 1).for_each(|item| assert_eq!(clone.push(item).index(), item));
            clone.share();
            clone.ids().for_each(|id| clone[id] += 1);
            assert!(original.iter().copied().eq(0..count));
            assert!(clone.ids().map(|id| clone[id]).eq(1..count + PAGE + 2));
        }
    }
}
