//! Recognises what people hand over by mistake for a manifest.

const HELM_MARKS: [&str; 5] = [".Values", ".Release.", ".Chart.", "include \"", "template \""];
pub const UNRENDERED: &str =
    "this looks like an unrendered template: for a Helm chart, pass the output of `helm template`";

pub fn kubectl_output(text: &str) -> Option<&'static str> {
    let opening = text.trim_start();
    if opening.starts_with(['{', '[']) {
        return None;
    }
    let first = opening.lines().next()?;
    let mut words = first.split_whitespace();
    match (words.next()?, words.next()) {
        ("NAME" | "NAMESPACE", Some(next)) if next.bytes().all(|b| !b.is_ascii_lowercase() && b != b':') => {
            Some("this is a table from `kubectl get`: run it again with `-o yaml`")
        }
        ("Name:", _) if text.contains("\nLabels:") => {
            Some("this is the output of `kubectl describe`: use `kubectl get -o yaml`")
        }
        ("NAME:", _) if text.contains("\nLAST DEPLOYED:") => {
            Some("this is the output of `helm install`: use `helm template` or `helm get manifest`")
        }
        ("No", Some("resources")) | ("Error", Some("from")) => Some("this is a message from kubectl, not a manifest"),
        _ if first.starts_with("<!") || first.starts_with("<html") => Some("this is a web page: download the raw file"),
        _ => None,
    }
}

pub fn cause_of_syntax_error(text: &str, line_number: usize) -> Option<&'static str> {
    let near = || text.lines().skip(line_number.saturating_sub(2)).take(2);
    let is_helm = |line: &str| line.contains("{{") && HELM_MARKS.iter().any(|mark| line.contains(mark));
    let is_comment = |line: &str| line.trim_start().starts_with("//") || line.trim_start().starts_with("/*");
    if text.lines().any(is_helm) || near().any(|line| line.contains("{{") && line.contains("}}") || line.contains("{%"))
    {
        Some(UNRENDERED)
    } else if near().any(|line| line.trim_start_matches(' ').starts_with('\t')) && !text.starts_with(['{', '[']) {
        Some("YAML is indented with spaces, never tabs")
    } else if text.lines().any(|line| line.trim_start_matches(' ').starts_with('\u{a0}')) {
        Some("the file is indented with no-break spaces, as text copied from a web page can be")
    } else if near().any(|line| line.contains('\u{a0}')) {
        Some("there is a no-break space here: use a plain one")
    } else if is_comment(text) || near().any(is_comment) {
        Some("JSON has no comments, and YAML's start with `#`")
    } else if near().any(|line| line.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'])) {
        Some("there are curly quotes here: use straight ones")
    } else if text.lines().any(|line| line.starts_with("```")) {
        Some("the file holds a Markdown code fence: remove it")
    } else {
        None
    }
}
