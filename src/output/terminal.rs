//! Shows a document as plain text.

use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::document::{Block, Document};
use super::words::{NO_BREAK_SPACE, with_units_held};
use crate::model::text::printable;

const LINE_WIDTH: usize = 100;

pub fn render(document: &Document) -> String {
    let mut out = String::new();
    let mut previous = None;
    for block in &document.blocks {
        let follows_on = matches!(
            (previous, block),
            (None | Some(&Block::Heading(_)), _)
                | (Some(Block::Text(_) | Block::Command(_)), Block::Command(_))
                | (Some(Block::Text(_)), Block::Text(_))
        );
        if !follows_on {
            out.push('\n');
        }
        match block {
            // Here a line that starts with "zonesim:" would read as an error.
            Block::Title(title) => wrap(&mut out, &title.or_named("Results"), "", ""),
            Block::Answer(text) | Block::Text(text) => wrap(&mut out, text, "", ""),
            Block::Heading(text) => wrap(&mut out, &format!("{text}:"), "", ""),
            Block::List(items) => items.iter().for_each(|item| wrap(&mut out, item, "- ", "  ")),
            Block::Facts(facts) => {
                table(
                    &mut out,
                    2,
                    &facts.iter().map(|(label, text)| vec![label.clone(), text.clone()]).collect::<Vec<_>>(),
                );
            }
            Block::Command(line) => out.push_str(&format!("  {}\n", printable(line, false))),
            Block::Entry(entry) => {
                wrap(&mut out, &entry.title, &format!("{:10}", entry.label.to_uppercase()), &" ".repeat(10));
                entry
                    .facts
                    .iter()
                    .for_each(|(label, text)| wrap(&mut out, text, &format!("  {label:8}"), &" ".repeat(10)));
            }
            Block::Charts(_) | Block::Matrix(_) => {}
            Block::Table { labels, rows } => table(&mut out, *labels, rows),
        }
        previous = Some(block);
    }
    out
}

fn wrap(out: &mut String, text: &str, first_indent: &str, indent: &str) {
    let options = Options::new(LINE_WIDTH).initial_indent(first_indent).subsequent_indent(indent);
    // A name or a path has to stay whole, to be copied.
    let options = options.break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let text = textwrap::fill(&with_units_held(&printable(text, false)), options);
    out.push_str(&text.replace(NO_BREAK_SPACE, " "));
    out.push('\n');
}

/// Lines of a paragraph.
pub(super) fn wrapped(text: &str, first_indent: &str, indent: &str) -> Vec<String> {
    let mut out = String::new();
    wrap(&mut out, text, first_indent, indent);
    out.lines().map(String::from).collect()
}

fn table(out: &mut String, labels: usize, rows: &[Vec<String>]) {
    for line in aligned(rows, |column| column < labels) {
        out.push_str(&line);
        out.push('\n');
    }
}

/// A line for each row. Text is set to the left, and the other columns to the right.
pub(super) fn aligned(rows: &[Vec<String>], is_text: impl Fn(usize) -> bool) -> Vec<String> {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell, false)).collect()).collect();
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if is_text(column) { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_string()
    };
    rows.iter().map(line).collect()
}
