//! YAML and JSON, parsed into one kind of tree that knows where each value was written.

mod encoding;
mod json;
mod lookalikes;
mod place;
mod respelling;
mod tree;
mod value;
mod yaml;

use std::sync::Arc;

pub use encoding::decode;
pub use tree::{Builder, File, Kind, Tree};
pub use value::Value;

use super::words::error;
use crate::model::Error;

/// Why parsing stopped. It never quotes the text, which may hold a secret.
struct SyntaxError {
    line: usize,
    column: usize,
    cause: String,
}

pub fn parse(name: String, text: String) -> Result<Tree, Error> {
    let file = Arc::new(File { name, text: without_logs(text) });
    if let Some(cause) = lookalikes::kubectl_output(&file.text) {
        return Err(error(format!("{}: {cause}", file.name)));
    }
    let opening = file.text.trim_start();
    let parsed = if opening.starts_with(['{', '[']) {
        // What is not JSON may yet be YAML in flow style.
        let meant_as_json = opening.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"');
        json::parse(&file).or_else(|as_json| {
            yaml::parse(&file)
                .map_err(|as_yaml| if meant_as_json && as_json.line >= as_yaml.line { as_json } else { as_yaml })
        })
    } else {
        yaml::parse(&file)
    };
    parsed.map_err(|SyntaxError { line, column, cause }| {
        let hint = lookalikes::cause_of_syntax_error(&file.text, line).map(|hint| format!("; {hint}"));
        error(format!("{}:{line}:{column}: {cause}{}", file.name, hint.unwrap_or_default()))
    })
}

/// `kubectl cluster-info dump` prints containers' logs among its lists. Blank lines take their place.
fn without_logs(text: String) -> String {
    const START: &str = "\n==== START logs for container ";
    const END: &str = "==== END logs for container ";
    let (mut kept, mut rest) = (String::new(), text.as_str());
    while let Some(start) = memchr::memmem::find(rest.as_bytes(), START.as_bytes()) {
        let (objects, log) = rest.split_at(start);
        let end = log.find(END).and_then(|end| Some(end + log[end..].find('\n')?)).unwrap_or(log.len());
        kept.push_str(objects);
        kept.extend(log[..end].matches('\n'));
        rest = &log[end..];
    }
    if kept.is_empty() { text } else { kept + rest }
}
