//! What is said to people, apart from how it looks: the terminal and the report show the same blocks.

use super::chart::Chart;

/// All text is plain. Whatever shows it escapes it.
#[derive(Debug, Default)]
pub struct Document {
    pub blocks: Vec<Block>,
}

#[derive(Debug)]
pub enum Block {
    Title(Title),
    /// The answer to the user's question.
    Answer(String),
    Heading(String),
    Text(String),
    List(Vec<String>),
    /// Each is a label and its text.
    Facts(Vec<(String, String)>),
    /// The terminal leaves these out.
    Charts(Vec<Chart>),
    /// A command line.
    Command(String),
    /// The first row is the header. The first `labels` columns hold text, and the rest figures.
    Table {
        labels: usize,
        rows: Vec<Vec<String>>,
    },
    Entry(Entry),
    /// The first row is the header. Only the report shows it.
    Matrix(Vec<Vec<Cell>>),
}

#[derive(Debug)]
pub struct Title {
    /// The scenario's name, which may be empty.
    pub name: String,
    pub subject: String,
}

impl Title {
    /// Away from the terminal, the name of the program tells a reader where the text comes from.
    pub fn text(&self) -> String {
        self.or_named("zonesim")
    }

    pub fn or_named(&self, stand_in: &str) -> String {
        format!("{}: {}", if self.name.is_empty() { stand_in } else { &self.name }, self.subject)
    }
}

/// One thing that was found.
#[derive(Debug)]
pub struct Entry {
    /// A word for how bad it is, which the report has a colour for.
    pub label: &'static str,
    pub title: String,
    pub facts: Vec<(String, String)>,
    /// Command lines under captions, folded away. The terminal leaves them out.
    pub commands: Vec<(&'static str, Vec<String>)>,
}

#[derive(Debug)]
pub struct Cell {
    pub text: String,
    /// As an entry's label, or empty.
    pub mark: &'static str,
}

impl Document {
    pub fn push(&mut self, block: Block) {
        self.blocks.push(block);
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.push(Block::Heading(text.into()));
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.push(Block::Text(text.into()));
    }

    pub fn command(&mut self, line: impl Into<String>) {
        self.push(Block::Command(line.into()));
    }

    pub fn charts(&mut self, charts: Vec<Chart>) {
        if !charts.is_empty() {
            self.push(Block::Charts(charts));
        }
    }

    /// A heading over at most `most` items, or nothing if there are none.
    pub fn list(&mut self, heading: &str, mut items: Vec<String>, most: usize) {
        if items.len() > most {
            let more = items.split_off(most).len();
            items.push(format!("and {more} more"));
        }
        if !items.is_empty() {
            self.heading(heading);
            self.push(Block::List(items));
        }
    }

    pub fn table(&mut self, labels: usize, header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) {
        self.push(Block::Table { labels, rows: std::iter::once(header).chain(rows).collect() });
    }
}
