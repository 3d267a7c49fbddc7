//! Wording that all messages share.

use crate::model::Error;
use crate::model::text::{closest, visible};

const LONGEST_QUOTE: usize = 100;

pub fn error(message: impl AsRef<str>) -> Error {
    Error::new(visible(message.as_ref()))
}

pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text))
}

/// The name that `wrong` is probably a slip for.
pub fn nearest<S: AsRef<str>>(wrong: &str, names: impl IntoIterator<Item = S>) -> Option<S> {
    let (distance, name) = closest(wrong, names)?;
    let length = wrong.chars().count().min(LONGEST_QUOTE);
    (distance <= length.div_ceil(3) && distance < length).then_some(name)
}

/// The end of a message about a name that is not among `names`: the nearest, or else the first few.
pub fn suggestion<S: AsRef<str>>(wrong: &str, names: impl IntoIterator<Item = S>) -> String {
    const MOST: usize = 20;
    let names: Vec<S> = names.into_iter().collect();
    if let Some(name) = nearest(wrong, &names) {
        return format!("; did you mean {}?", quoted(name.as_ref()));
    }
    let shown: Vec<String> = names.iter().take(MOST).map(|name| shortened(name.as_ref())).collect();
    match names.len() {
        0 => "; there are none".to_owned(),
        1..=MOST => format!("; expected one of: {}", shown.join(", ")),
        _ => format!("; expected one of: {}, ...", shown.join(", ")),
    }
}
