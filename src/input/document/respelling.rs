//! kubectl's YAML parser lets through some things that the standard forbids. Each is respelt where our parser stops at
//! it, on the same line and with the same meaning.

use std::ops::Range;

use granit_parser::ErrorKind;

pub struct Respelling {
    range: Range<usize>,
    text: &'static str,
}

impl Respelling {
    /// For an error at the byte `at`.
    pub fn of(error: &ErrorKind, text: &str, at: usize) -> Option<Respelling> {
        use ErrorKind::*;
        let line_start = text.get(..at)?.rfind('\n').map_or(0, |end| end + 1);
        let rest = text.get(at..)?.split('\n').next()?;
        let line = &text[line_start..at + rest.len()];
        let put = |start: usize, length: usize, text| Some(Respelling { range: start..start + length, text });
        match error {
            CommentNotSeparated | InvalidTrailingSingleQuotedScalar | InvalidTrailingDoubleQuotedScalar
                if rest.starts_with('#') =>
            {
                put(at, 0, " ")
            }
            InvalidBlockScalarHeader => {
                let after = rest.trim_start_matches(|c: char| "|>+-".contains(c) || c.is_ascii_digit());
                put(at + rest.len() - after.len(), 0, " ").filter(|_| after.starts_with('#'))
            }
            UnknownQuotedScalarEscape => {
                let mut escapes = text[at..].match_indices('\\').map(|(offset, _)| at + offset);
                loop {
                    let escape = escapes.next()?;
                    match text.as_bytes().get(escape + 1)? {
                        b'\'' => break put(escape, 1, ""),
                        b'\\' => _ = escapes.next(),
                        _ => {}
                    }
                }
            }
            PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => put(at, 1, "'-'"),
            // An alias ends at a colon.
            UnknownAnchor if rest.starts_with('*') => {
                let end = rest.find([':', ' ', '\t']).filter(|&end| rest[end..].starts_with(':'))?;
                put(at + end, 0, " ")
            }
            InvalidMappingValueWhitespace => put(line_start + line.find(":\t")? + 1, 1, " "),
            // Within a flow collection, indentation means nothing.
            TabInBlockIndentation => {
                let content = line.trim_start_matches([' ', '\t']);
                let mut earlier =
                    text[..line_start].lines().rev().map(|line| line.split('#').next().unwrap_or(line).trim());
                let is_in_flow = content.starts_with([']', '}'])
                    || earlier.find(|line| !line.is_empty()).is_some_and(|line| line.ends_with(['[', '{', ',']));
                put(line_start, line.len() - content.len(), " ").filter(|_| is_in_flow)
            }
            _ => None,
        }
    }

    pub fn apply(self, text: &mut String) {
        text.replace_range(self.range, self.text);
    }
}
