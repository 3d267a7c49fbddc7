//! The tree: 16 bytes a value, in document order, pointing into the file's text.

use std::sync::Arc;

use super::Value;

pub struct File {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Map,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub key_start: u32,
    pub key_len: u16,
    pub kind: Kind,
    pub from_command_line: bool,
    pub start: u32,
    /// A scalar's length in bytes, or the count of the entries below a list or a map.
    pub len: u32,
}

impl Entry {
    pub fn is_container(&self) -> bool {
        matches!(self.kind, Kind::List | Kind::Map)
    }

    /// The entries that it takes up, its own included.
    pub fn size(&self) -> usize {
        if self.is_container() { self.len as usize + 1 } else { 1 }
    }
}

/// Its root is the list of the file's documents.
pub struct Tree {
    pub(super) file: Arc<File>,
    /// Text that the file does not hold as it is, such as a string with escapes. Its offsets follow the file's.
    decoded: String,
    pub(super) entries: Vec<Entry>,
}

impl Tree {
    pub fn root(&self) -> Value<'_> {
        self.at(0)
    }

    pub fn at(&self, index: u32) -> Value<'_> {
        Value::new(self, index)
    }

    pub fn first_document(&self) -> Value<'_> {
        self.root().children().next().unwrap_or_else(|| self.root().get("document"))
    }

    /// The last child of the map at `index` that has this key. Most of the time spent on objects is spent here.
    #[inline]
    pub(super) fn find(&self, index: u32, key: &str) -> Option<u32> {
        let map = self.entries.get(index as usize).filter(|entry| entry.kind == Kind::Map)?;
        let below = self.entries.get(index as usize + 1..)?.get(..map.len as usize)?;
        let (mut at, mut found) = (0, None);
        while let Some(entry) = below.get(at) {
            if usize::from(entry.key_len) == key.len() && self.key_is(entry, key) {
                found = Some(index + 1 + at as u32);
            }
            at += entry.size();
        }
        found
    }

    /// For a key of the entry's length.
    #[inline]
    pub(super) fn key_is(&self, entry: &Entry, key: &str) -> bool {
        let start = entry.key_start as usize;
        match self.file.text.as_bytes().get(start..start + key.len()) {
            Some(in_file) => in_file == key.as_bytes(),
            None => self.text(entry.key_start, entry.key_len.into()) == key,
        }
    }

    #[inline]
    pub(super) fn text(&self, start: u32, len: u32) -> &str {
        let (start, len) = (start as usize, len as usize);
        let text = match start.checked_sub(self.file.text.len()) {
            None => self.file.text.get(start..start + len),
            Some(start) => self.decoded.get(start..start + len),
        };
        text.unwrap_or_default()
    }
}

/// Fills a tree in document order: `key` comes before each value of a map.
pub struct Builder {
    pub(super) tree: Tree,
    open: Vec<usize>,
    key: (u32, u16),
    /// Marks the values that follow.
    pub from_command_line: bool,
}

impl Builder {
    pub(super) fn new(file: &Arc<File>) -> Builder {
        let tree = Tree { file: file.clone(), decoded: String::new(), entries: Vec::new() };
        let mut builder = Builder { tree, open: Vec::new(), key: (0, 0), from_command_line: false };
        builder.open(Kind::List);
        builder
    }

    /// For a changed copy of part of `tree`, whose values keep their places.
    pub fn beside(tree: &Tree) -> Builder {
        Builder::new(&tree.file)
    }

    pub fn finish(mut self) -> Tree {
        self.close();
        self.tree
    }

    pub(super) fn depth(&self) -> usize {
        self.open.len() - 1
    }

    /// No field's name comes near 64 KiB, so a longer key is cut short.
    #[inline]
    pub fn key(&mut self, key: &str) {
        let mut len = key.len().min(u16::MAX.into());
        while !key.is_char_boundary(len) {
            len -= 1;
        }
        self.key = (self.store(&key[..len]), len as u16);
    }

    #[inline]
    pub fn scalar(&mut self, kind: Kind, text: &str) {
        let start = self.store(text);
        self.push(kind, start, text.len() as u32);
    }

    #[inline]
    pub fn open(&mut self, kind: Kind) {
        self.open.push(self.tree.entries.len());
        self.push(kind, 0, 0);
    }

    #[inline]
    pub fn close(&mut self) {
        let Some(at) = self.open.pop() else { return };
        let Entry { key_start, key_len, .. } = self.tree.entries[at];
        // Half of a live cluster's dump, and never read.
        const BOOKKEEPING: &str = "managedFields";
        if usize::from(key_len) == BOOKKEEPING.len() && self.tree.text(key_start, key_len.into()) == BOOKKEEPING {
            self.tree.entries.truncate(at + 1);
        }
        self.tree.entries[at].len = (self.tree.entries.len() - at - 1) as u32;
    }

    /// Adds a value of any tree, with all that is below it.
    pub fn copy(&mut self, value: Value) {
        let outer = self.from_command_line;
        self.from_command_line |= value.is_from_command_line();
        match value.kind() {
            kind @ (Kind::List | Kind::Map) => {
                self.open(kind);
                for child in value.children() {
                    self.key(child.key());
                    self.copy(child);
                }
                self.close();
            }
            kind => self.scalar(kind, value.raw()),
        }
        self.from_command_line = outer;
    }

    /// Adds entries that were taken from this tree.
    pub(super) fn repeat(&mut self, entries: &[Entry]) {
        if let Some((first, below)) = entries.split_first() {
            self.push(first.kind, first.start, first.len);
            self.tree.entries.extend_from_slice(below);
        }
    }

    #[inline]
    fn push(&mut self, kind: Kind, start: u32, len: u32) {
        let (key_start, key_len) = std::mem::take(&mut self.key);
        let from_command_line = self.from_command_line;
        self.tree.entries.push(Entry { key_start, key_len, kind, from_command_line, start, len });
    }

    /// A slice of the file is found by its address, which also keeps its place. Other text is copied.
    #[inline]
    fn store(&mut self, text: &str) -> u32 {
        let file = &self.tree.file.text;
        let offset = text.as_ptr().addr().wrapping_sub(file.as_ptr().addr());
        if offset < file.len() {
            return offset as u32;
        }
        let start = file.len() + self.tree.decoded.len();
        self.tree.decoded.push_str(text);
        u32::try_from(start).unwrap_or(u32::MAX)
    }
}
