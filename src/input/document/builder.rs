//! Fills a tree in document order: `key` comes before each value of a map.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::Value;
use super::tree::{Entry, Kind, Origin, Tree};

/// How many lists and maps a builder remembers, if it shares them.
const PARTS: usize = 4096;

pub struct Builder {
    pub(super) tree: Tree,
    /// The open lists and maps, each followed by its children so far.
    pub(super) pending: Vec<Entry>,
    open: Vec<Open>,
    key: Option<(Span, u32)>,
    words: HashTable<Span>,
    /// The children of some lists and maps, by a hash of those and their path. Empty unless items share what is equal.
    parts: Vec<(u64, Span)>,
    /// The most levels that have been open.
    pub(super) height: usize,
    /// These two mark the values that follow.
    pub line: u32,
    pub from_command_line: bool,
}

/// A start and a length.
type Span = (u32, u32);

#[derive(Clone, Copy, Default)]
struct Open {
    at: usize,
    line: u32,
    path: u64,
}

impl Builder {
    /// Goes on from what `tree` holds.
    pub(super) fn new(tree: Tree) -> Builder {
        let mut builder = Builder {
            tree,
            pending: Vec::new(),
            open: Vec::new(),
            key: None,
            words: HashTable::new(),
            parts: Vec::new(),
            height: 0,
            line: 0,
            from_command_line: false,
        };
        builder.open(Kind::List);
        builder
    }

    /// For items of one list, which often differ in little but their names.
    pub(super) fn sharing() -> Builder {
        const WORDS: usize = 7000;
        Builder {
            words: HashTable::with_capacity(WORDS),
            parts: vec![(0, (0, 0)); PARTS],
            ..Builder::new(Tree::default())
        }
    }

    /// For a changed copy of part of `tree`.
    pub fn beside(tree: &Tree) -> Builder {
        Builder::new(Tree { name: tree.name.clone(), ..Tree::default() })
    }

    pub fn finish(mut self) -> Tree {
        self.close();
        self.tree.entries.extend(self.pending.pop());
        self.tree
    }

    pub(super) fn depth(&self) -> usize {
        self.open.len() - 1
    }

    pub(super) fn bytes(&self) -> usize {
        self.tree.bytes() + size_of_val(&*self.pending) + self.words.allocation_size()
    }

    fn parent(&self) -> Open {
        self.open.last().copied().unwrap_or_default()
    }

    pub(super) fn is_in_list(&self) -> bool {
        self.pending.get(self.parent().at).is_some_and(|parent| parent.kind == Kind::List)
    }

    /// A hash of the keys and indexes that lead to the next value, from the document that holds it.
    #[inline]
    pub(super) fn path(&self) -> u64 {
        let step = match self.key {
            Some(((start, _), _)) => start as usize,
            None if self.open.len() > 1 => self.pending.len() - self.parent().at,
            None => 0,
        };
        FxBuildHasher.hash_one((self.parent().path, step + 1))
    }

    /// No field's name comes near 64 KiB, so a longer key is cut short.
    #[inline]
    pub fn key(&mut self, key: &str) {
        let mut len = key.len().min(u16::MAX.into());
        while !key.is_char_boundary(len) {
            len -= 1;
        }
        self.key = Some((self.store(&key[..len]), self.line));
    }

    /// For an entry of this tree.
    pub(super) fn key_like(&mut self, entry: &Entry) {
        self.key = Some(((entry.key_start, entry.key_len.into()), self.line));
    }

    #[inline]
    pub fn scalar(&mut self, kind: Kind, text: &str) {
        let span = self.store(text);
        self.push(kind, span);
    }

    #[inline]
    pub fn open(&mut self, kind: Kind) {
        let (at, path) = (self.pending.len(), self.path());
        let line = self.push(kind, (0, 0));
        self.height = self.height.max(self.open.len());
        self.open.push(Open { at, line, path });
    }

    #[inline]
    pub fn close(&mut self) {
        let Some(Open { at, path, .. }) = self.open.pop() else { return };
        let (children, entries) = (&self.pending[at + 1..], &mut self.tree.entries);
        let mut span = (entries.len() as u32, children.len() as u32);
        if self.parts.is_empty() {
            entries.extend_from_slice(children);
        } else {
            // Only at one path, so that an item holds no part twice, and a part of it has one place.
            let hash = FxBuildHasher.hash_one((path, children));
            let slot = &mut self.parts[hash as usize % PARTS];
            let (known_hash, known @ (start, len)) = *slot;
            if known_hash == hash && entries[start as usize..][..len as usize] == *children {
                span = known;
            } else {
                *slot = (hash, span);
                entries.extend_from_slice(children);
            }
        }
        self.pending.truncate(at + 1);
        (self.pending[at].start, self.pending[at].len) = span;
    }

    /// Adds a value of any tree, with all that is below it, at `self.line`.
    pub fn copy(&mut self, value: Value) {
        let (outer, line) = (self.from_command_line, self.line);
        self.from_command_line |= value.is_from_command_line();
        match value.kind() {
            kind @ (Kind::List | Kind::Map) => {
                self.open(kind);
                for child in value.children() {
                    self.line = child.line_below(line);
                    self.key(child.key());
                    self.copy(child);
                }
                self.close();
            }
            kind => self.scalar(kind, value.raw()),
        }
        self.from_command_line = outer;
    }

    /// Adds a value whose text or children the tree has already. Gives its line.
    #[inline]
    pub(super) fn push(&mut self, kind: Kind, (start, len): Span) -> u32 {
        let ((key_start, key_len), line) = self.key.take().unwrap_or(((0, 0), self.line));
        let origin = if self.from_command_line { Origin::CommandLine } else { Origin::File };
        let below = line.wrapping_sub(self.parent().line);
        self.pending.push(Entry { key_start, key_len: key_len as u16, kind, origin, start, len, line: below });
        line
    }

    /// The line of the innermost open list or map.
    pub(super) fn parent_line(&self) -> u32 {
        self.parent().line
    }

    #[inline]
    fn store(&mut self, word: &str) -> Span {
        let text = &mut self.tree.text;
        let at = |&(start, len): &Span| &text.as_bytes()[start as usize..][..len as usize];
        let hash = FxBuildHasher.hash_one(word.as_bytes());
        if let Some(known) = self.words.find(hash, |span| at(span) == word.as_bytes()) {
            return *known;
        }
        let span = (text.len() as u32, word.len() as u32);
        self.words.insert_unique(hash, span, |span| FxBuildHasher.hash_one(at(span)));
        text.push_str(word);
        span
    }
}
