//! Where a value was written: its file, line, object and path. Worked out only for an error.

use std::fmt::Write;

use super::lookalikes::UNRENDERED;
use super::{Kind, Position, Value};
use crate::input::words::{error, nearest, quoted, shortened};
use crate::model::Error;

impl<'a> Value<'a> {
    #[cold]
    pub fn error(self, cause: impl AsRef<str>) -> Error {
        let hint = match self.raw() {
            text if text.contains("{{") => format!("; {UNRENDERED}"),
            text if text.contains("${") || text.contains("$(") => {
                "; this looks like a variable that was not filled in".into()
            }
            text if text.contains(['\u{201c}', '\u{2018}']) => "; use straight quotes, not curly ones".into(),
            _ => String::new(),
        };
        let parts = [self.place(), self.path(), format!("{}{hint}", cause.as_ref())];
        error(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
    }

    #[cold]
    pub(super) fn absence(self) -> Error {
        let siblings = self.tree.at(self.position).children().map(Value::key);
        match self.missing.and_then(|key| nearest(key, siblings)) {
            Some(slip) => self.error(format!("is required; is {} a slip for it?", quoted(slip))),
            None => self.error("is required"),
        }
    }

    /// An error about a part of this value, without where the value itself was written.
    pub fn within(self, error: &str) -> &str {
        let placed = error.strip_prefix(&self.tree.name).or(error.strip_prefix("on the command line"));
        let rest = placed.and_then(|rest| rest.split_once(": ")).map_or(error, |(_, rest)| rest);
        rest.strip_prefix(&self.path()).unwrap_or(rest).trim_start_matches([':', ' ', '.'])
    }

    /// `FILE:LINE`.
    pub fn place(self) -> String {
        if self.is_from_command_line() {
            return "on the command line".to_owned();
        }
        // A map that has no key is found by its first.
        let mut first = self.tree.at(self.position);
        while let Some(child) = first.children().next().filter(|_| first.key().is_empty()) {
            first = child;
        }
        format!("{}:{}", self.tree.name, first.line().max(1))
    }

    /// It takes a search of the tree.
    pub fn line(self) -> u32 {
        self.way().iter().fold(0, |line, step| step.line_below(line))
    }

    /// From its parent's.
    pub fn line_below(self, parent: u32) -> u32 {
        parent.wrapping_add(self.entry().line)
    }

    /// The values that lead from the root to this one, which is the last.
    fn way(self) -> Vec<Value<'a>> {
        fn search<'a>(from: Value<'a>, index: u32, way: &mut Vec<Value<'a>>) -> bool {
            let children = from.entry().children();
            let step = match children.contains(&index) {
                true => Some(from.child(index)),
                false if index < children.start => from.children().find(|child| search(*child, index, way)),
                false => None,
            };
            way.extend(step);
            step.is_some()
        }
        let (Position { within, index }, mut way) = (self.position, Vec::new());
        search(self.tree.at(Position { within, index: within }), index, &mut way);
        search(self.tree.root(), within, &mut way);
        way.reverse();
        way
    }

    /// `Deployment web: spec.replicas`, from the innermost object that holds the value.
    fn path(self) -> String {
        let (mut object, mut path) = (String::new(), String::new());
        let mut here = self.tree.root();
        for (depth, child) in self.way().into_iter().enumerate() {
            match here.kind() {
                Kind::Map => push_key(&mut path, child.key()),
                _ if depth > 0 => _ = write!(path, "[{}]", child.position.index - here.entry().start),
                _ => {}
            }
            let (kind, name) = (child.get("kind").raw(), child.get("metadata").get("name").raw());
            if here.kind() == Kind::List && !kind.is_empty() && !name.is_empty() {
                object = format!("{} {}", shortened(kind), shortened(name));
                path.clear();
            }
            here = child;
        }
        if let Some(key) = self.missing {
            push_key(&mut path, key);
        }
        if object.is_empty() || path.is_empty() { object + &path } else { format!("{object}: {path}") }
    }
}

fn push_key(path: &mut String, key: &str) {
    let key = shortened(key);
    _ = match (key.contains('.'), path.is_empty()) {
        (true, _) => write!(path, "[\"{key}\"]"),
        (false, true) => write!(path, "{key}"),
        (false, false) => write!(path, ".{key}"),
    };
}
