//! Users' text inside messages: made safe to show, and matched to the name that was probably meant.

fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_escaped(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// Spells out what would steer a terminal or reverse the text. Line breaks stay only if they are wanted.
pub fn printable(text: &str, keep_lines: bool) -> String {
    escaped(text, |c| steers_a_terminal(c) && !(keep_lines && matches!(c, '\n' | '\t')))
}

/// As `printable`, and spells out what cannot be seen too, since in input that may be the very fault.
pub fn visible(text: &str) -> String {
    escaped(text, |c| steers_a_terminal(c) || matches!(c, '\u{a0}' | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}'))
}

/// The name that is fewest edits from `wrong`, whatever the case, with that count. Of equals, the first in order.
pub fn closest<S: AsRef<str>>(wrong: &str, names: impl IntoIterator<Item = S>) -> Option<(usize, S)> {
    // Longer than any valid name with its namespace, and short enough that no input makes this slow.
    let folded = |text: &str| text.chars().take(400).flat_map(char::to_lowercase).collect::<String>();
    let wrong = folded(wrong);
    // One letter apart, and never a slip for each other.
    let processors = |text: &str| ["cpu", "gpu"].map(|kind| text.contains(kind));
    let is_other_processor = |name: &str| {
        let (asked, offered) = (processors(&wrong), processors(name));
        asked.contains(&true) && offered.contains(&true) && asked != offered
    };
    let measured = names.into_iter().filter_map(|name| {
        let own = folded(name.as_ref());
        (!is_other_processor(&own)).then(|| (strsim::osa_distance(&wrong, &own), name))
    });
    measured.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
}

/// The end of a message about an unknown name. Empty if there is no other.
pub fn nearest_hint<S: AsRef<str>>(wrong: &str, names: impl IntoIterator<Item = S>) -> String {
    closest(wrong, names).map(|(_, name)| format!(". The nearest is {}", name.as_ref())).unwrap_or_default()
}

/// `1 pod is`, or with `which` of "old ", `3 old pods are`.
pub fn pods_are(count: u32, which: &str) -> String {
    format!("{count} {which}{}", if count == 1 { "pod is" } else { "pods are" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_is_never_offered_for_gpu() {
        assert_eq!(closest("GPU", ["cpu"]), None);
        assert_eq!(closest("gpu_use.mean", ["cpu_use.mean", "memory_use.mean"]).unwrap().1, "memory_use.mean");
        assert_eq!(closest("cpus", ["gpus", "cpu"]), Some((1, "cpu")));
        assert_eq!(closest("cpv", ["cpu"]), Some((1, "cpu")));
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(printable("a\u{1b}[2J\u{202e}\n노드", false), "a\\u{1b}[2J\\u{202e}\\n노드");
        assert_eq!([printable("a\u{a0}\n", true), visible("a\u{a0}\n")], ["a\u{a0}\n", "a\\u{a0}\\n"]);
    }
}
