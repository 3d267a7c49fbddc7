//! Shows a document as one HTML page, which needs no network and runs no script.

mod axis;
mod heat;
mod lines;

use std::fmt::{self, Display, Write as _};
use std::io;

use super::chart::Chart;
use super::document::{Block, Cell, Document, Entry};
use super::words::with_units_held;
use crate::model::text::printable;

/// Text that stays text in an element or a quoted attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0, true).chars().try_for_each(|c| match c {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

pub fn write(out: &mut dyn io::Write, document: &Document) -> io::Result<()> {
    let mut page = String::new();
    render(&mut page, document).map_err(io::Error::other)?;
    out.write_all(page.as_bytes())
}

fn render(out: &mut String, document: &Document) -> fmt::Result {
    let title = match document.blocks.first() {
        Some(Block::Title(title)) => title.text(),
        _ => "zonesim".into(),
    };
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>\n{}</style>\n<main>\n",
        Escaped(&title),
        include_str!("style.css").replace('\r', "")
    )?;
    document.blocks.iter().try_for_each(|each| block(out, each))?;
    writeln!(out, "</main>\n</html>")
}

fn block(out: &mut String, block: &Block) -> fmt::Result {
    match block {
        Block::Title(title) => writeln!(out, "<h1>{}</h1>", Escaped(&title.text())),
        Block::Answer(text) => writeln!(out, "<p class=\"answer\">{}</p>", Escaped(&with_units_held(text))),
        Block::Heading(text) => writeln!(out, "<h2>{}</h2>", Escaped(text)),
        Block::Text(text) => writeln!(out, "<p>{}</p>", Escaped(text)),
        Block::Command(line) => writeln!(out, "<pre>{}</pre>", Escaped(line)),
        Block::List(items) => {
            out.push_str("<ul>\n");
            items.iter().try_for_each(|item| writeln!(out, "<li>{}</li>", Escaped(item)))?;
            writeln!(out, "</ul>")
        }
        Block::Facts(list) => facts(out, list),
        Block::Entry(own) => entry(out, own),
        Block::Matrix(rows) => matrix(out, rows),
        Block::Table { labels, rows } => table(out, *labels, rows),
        Block::Charts(charts) => {
            writeln!(out, "<div class=\"charts{}\">", if charts.len() % 3 == 0 { " three" } else { "" })?;
            for chart in charts {
                match chart {
                    Chart::Lines(chart) => lines::draw(out, chart)?,
                    Chart::Heat(chart) => heat::draw(out, chart)?,
                }
            }
            writeln!(out, "</div>")
        }
    }
}

fn facts(out: &mut String, facts: &[(String, String)]) -> fmt::Result {
    out.push_str("<dl>\n");
    facts
        .iter()
        .try_for_each(|(label, text)| writeln!(out, "<dt>{}</dt><dd>{}</dd>", Escaped(label), Escaped(text)))?;
    writeln!(out, "</dl>")
}

fn entry(out: &mut String, Entry { label, title, facts: list, commands }: &Entry) -> fmt::Result {
    writeln!(out, "<section>\n<h3><span class=\"{label}\">{label}</span> {}</h3>", Escaped(title))?;
    facts(out, list)?;
    for (caption, lines) in commands {
        writeln!(out, "<details><summary>{caption}</summary><pre>{}</pre></details>", Escaped(&lines.join("\n")))?;
    }
    writeln!(out, "</section>")
}

fn matrix(out: &mut String, rows: &[Vec<Cell>]) -> fmt::Result {
    out.push_str("<div class=\"table matrix\"><table>\n");
    for (index, row) in rows.iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        out.push_str("<tr>");
        row.iter()
            .try_for_each(|cell| write!(out, "<{tag} class=\"{}\">{}</{tag}>", cell.mark, Escaped(&cell.text)))?;
        out.push_str("</tr>\n");
    }
    writeln!(out, "</table></div>")
}

fn table(out: &mut String, labels: usize, rows: &[Vec<String>]) -> fmt::Result {
    out.push_str("<div class=\"table\"><table>\n");
    for (index, row) in rows.iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        out.push_str("<tr>");
        for (column, cell) in row.iter().enumerate() {
            write!(out, "<{tag}{}>{}</{tag}>", if column < labels { " class=\"label\"" } else { "" }, Escaped(cell))?;
        }
        out.push_str("</tr>\n");
    }
    writeln!(out, "</table></div>")
}

/// Cut to fit beside an axis.
fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.into() } else { text.chars().take(most - 1).chain(['…']).collect() }
}
