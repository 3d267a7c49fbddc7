//! Bytes to text with one kind of line ending.

const BYTE_ORDER_MARK: &str = "\u{feff}";
const NOT_TEXT: [(&[u8], &str); 4] = [
    (b"\x1f\x8b", "this is a gzip file: unpack it first"),
    (b"PK\x03\x04", "this is a zip archive or a workbook: unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "this is a workbook: save it as CSV"),
    (b"{\\rtf", "this is rich text: save it as plain text"),
];

/// UTF-8, or UTF-16 if a byte order mark says so. A byte that is neither spoils only its own letter.
pub fn decode(bytes: Vec<u8>) -> Result<String, &'static str> {
    if let Some((_, cause)) = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(cause);
    }
    // A dump is large, so UTF-8 stays where it is.
    let mut text =
        String::from_utf8(bytes).unwrap_or_else(|other| encoding_rs::UTF_8.decode(other.as_bytes()).0.into_owned());
    text.truncate(text.trim_end_matches(['\0', '\x1a']).len());
    if memchr::memchr3(0, b'\r', BYTE_ORDER_MARK.as_bytes()[0], text.as_bytes()).is_none() {
        return Ok(text);
    }
    if text.contains('\0') {
        return Err(
            "it holds NUL bytes, as UTF-32 and UTF-16 with no byte order mark do: if it is text, save it as UTF-8",
        );
    }
    // Files that were joined with `cat` have marks in the middle too.
    let ends = [(BYTE_ORDER_MARK, ""), ("\r\r\n", "\n"), ("\r\n", "\n"), ("\r", "\n")];
    let replace =
        |text: String, (old, new): (&str, &str)| if text.contains(old) { text.replace(old, new) } else { text };
    Ok(ends.into_iter().fold(text, replace))
}
