//! Shows a document as Markdown that fits a pull request's comment.

use super::document::{Block, Document, Entry};
use crate::model::text::printable;

/// GitHub takes 65,536 characters in a comment.
const MOST_BYTES: usize = 60_000;

pub fn render(document: &Document) -> String {
    let mut out = String::new();
    for block in &document.blocks {
        let text = match block {
            Block::Title(title) => format!("## {}", escaped(&title.text())),
            Block::Answer(text) => format!("**{}**", escaped(text)),
            Block::Heading(text) => format!("#### {}", escaped(text)),
            Block::Text(text) => escaped(text),
            Block::List(items) => {
                items.iter().map(|item| format!("- {}", escaped(item))).collect::<Vec<_>>().join("\n")
            }
            Block::Facts(facts) => listed(facts),
            Block::Command(line) => fenced(std::slice::from_ref(line)),
            Block::Entry(entry) => self::entry(entry),
            Block::Table { labels, rows } => table(*labels, rows),
            Block::Charts(_) | Block::Matrix(_) => continue,
        };
        if out.len() + text.len() > MOST_BYTES {
            return out + "The rest does not fit a comment.\n";
        }
        out.push_str(&text);
        out.push_str("\n\n");
    }
    out.pop();
    out
}

fn entry(entry: &Entry) -> String {
    let text = format!("**{}: {}**\n\n{}", entry.label, escaped(&entry.title), listed(&entry.facts));
    let folded = entry.commands.iter().map(|(caption, lines)| {
        format!("\n\n<details><summary>{caption}</summary>\n\n{}\n\n</details>", fenced(lines))
    });
    text + &folded.collect::<String>()
}

fn table(labels: usize, rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines: Vec<_> = rows.iter().map(|row| line(row.iter().map(|cell| escaped(cell)).collect())).collect();
    if let Some(header) = rows.first() {
        lines.insert(1, line((0..header.len()).map(|at| if at < labels { "---" } else { "---:" }.into()).collect()));
    }
    lines.join("\n")
}

fn listed(facts: &[(String, String)]) -> String {
    facts.iter().map(|(label, text)| format!("- {}: {}", escaped(label), escaped(text))).collect::<Vec<_>>().join("\n")
}

/// The fence is longer than any that the lines hold.
fn fenced(lines: &[String]) -> String {
    let text = lines.iter().map(|line| printable(line, false)).collect::<Vec<_>>().join("\n");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}sh\n{text}\n{fence}")
}

/// Stays text: no markup, link, mention or reference.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in printable(text, false).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.").chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' | '!' => out.extend(['\\', c]),
            // These act even behind a backslash.
            '@' | '#' => out.extend(['\\', c, '\u{200b}']),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(
            escaped("<b>*a*</b> [x](http://y) @z"),
            "\\<b\\>\\*a\\*\\</b\\> \\[x\\](http:\u{200b}//y) \\@\u{200b}z"
        );
        assert_eq!(fenced(&["a ```` b".into()]), "`````sh\na ```` b\n`````");
    }
}
