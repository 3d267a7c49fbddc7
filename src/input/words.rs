//! Wording that all messages share.

use crate::model::Error;

const LONGEST_QUOTE: usize = 100;

/// Escapes whatever a terminal would act on.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{a0}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

pub fn error(message: impl AsRef<str>) -> Error {
    Error::new(printable(message.as_ref()))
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
    let wrong = shortened(wrong).to_lowercase();
    let measured = names.into_iter().map(|name| {
        let distance = strsim::osa_distance(&wrong, &shortened(name.as_ref()).to_lowercase());
        (distance, name)
    });
    let (distance, name) = measured.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))?;
    let length = wrong.chars().count();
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
