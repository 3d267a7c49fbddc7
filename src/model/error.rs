//! What is said to the user when something is wrong or doubtful.

use std::fmt;

/// Why input was refused or a run could not go on. The message gives the place and the cause.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Notice {
    /// Something that may make the answer wrong, ending in its `[CODE]`. `--deny-warnings` refuses these.
    Warning(String),
    /// Something worth knowing about a right answer.
    Note(String),
}

impl Notice {
    pub fn warning(code: &str, text: &str) -> Notice {
        Notice::Warning(format!("{text} [{code}]"))
    }

    /// The text, and a warning's code. One that was stored before warnings had codes gets `stored`.
    pub fn parts(&self) -> (&str, Option<&str>) {
        match self {
            Notice::Note(text) => (text, None),
            Notice::Warning(text) => {
                let coded = text.strip_suffix(']').and_then(|text| text.rsplit_once(" ["));
                coded.map_or((text, Some("stored")), |(text, code)| (text, Some(code)))
            }
        }
    }
}
