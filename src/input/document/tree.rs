//! The tree: 20 bytes a value, with the children of a list or a map side by side. Equal text is held once, and so are
//! the equal parts of a large list's items.

use std::ops::Range;

use super::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub key_start: u32,
    pub key_len: u16,
    pub kind: Kind,
    pub origin: Origin,
    /// A scalar's text, or the children of a list or a map, which all come before it.
    pub start: u32,
    pub len: u32,
    /// Counted from its parent's, wrapping, so that a part can stand in many places.
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    File,
    /// An item whose parts other items may have too.
    SharingItem,
    CommandLine,
}

impl Entry {
    pub fn is_container(&self) -> bool {
        matches!(self.kind, Kind::List | Kind::Map)
    }

    pub fn children(&self) -> Range<u32> {
        if self.is_container() { self.start..self.start + self.len } else { 0..0 }
    }

    /// Once `text` bytes and `entries` entries have been put before those of its tree.
    pub fn moved(self, text: u32, entries: u32) -> Entry {
        let start = self.start + if self.is_container() { entries } else { text };
        Entry { key_start: self.key_start + text, start, ..self }
    }
}

/// Tells a value from all the others of its tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The `SharingItem` that it is part of, or else the root.
    pub(super) within: u32,
    pub(super) index: u32,
}

/// Its root, which is its last entry, is the list of the file's documents.
#[derive(Default)]
pub struct Tree {
    /// Of the file.
    pub(super) name: String,
    pub(super) text: String,
    pub(super) entries: Vec<Entry>,
}

impl Tree {
    pub fn root(&self) -> Value<'_> {
        let index = self.entries.len() as u32 - 1;
        self.at(Position { within: index, index })
    }

    pub fn at(&self, position: Position) -> Value<'_> {
        Value { tree: self, position, missing: None }
    }

    pub fn first_document(&self) -> Value<'_> {
        self.root().children().next().unwrap_or_else(|| self.root().get("document"))
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.entries)
    }

    #[inline]
    pub(super) fn children(&self, parent: &Entry) -> &[Entry] {
        let Range { start, end } = parent.children();
        &self.entries[start as usize..end as usize]
    }

    /// The last child of `map` that has this key. Most of the time spent on objects is spent here.
    #[inline(always)]
    pub(super) fn find(&self, map: &Entry, key: &str) -> Option<u32> {
        let children = if map.kind == Kind::Map { self.children(map) } else { &[] };
        children.iter().rposition(|entry| self.key_is(entry, key)).map(|at| map.start + at as u32)
    }

    #[inline(always)]
    pub(super) fn key_is(&self, entry: &Entry, key: &str) -> bool {
        let start = entry.key_start as usize;
        usize::from(entry.key_len) == key.len()
            && self.text.as_bytes().get(start..start + key.len()) == Some(key.as_bytes())
    }

    #[inline]
    pub(super) fn text(&self, start: u32, len: u32) -> &str {
        self.text.get(start as usize..start as usize + len as usize).unwrap_or_default()
    }

    #[inline]
    pub(super) fn key(&self, entry: &Entry) -> &str {
        self.text(entry.key_start, entry.key_len.into())
    }
}
