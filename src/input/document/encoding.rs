//! Bytes to text, however an editor, a shell or a spreadsheet saved them.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const NOT_TEXT: [(&[u8], &str); 4] = [
    (b"\x1f\x8b", "this is a gzip file: unpack it first"),
    (b"PK\x03\x04", "this is a zip archive or a workbook: unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "this is a workbook: save it as CSV"),
    (b"{\\rtf", "this is rich text: save it as plain text"),
];

pub fn decode(bytes: Vec<u8>) -> Result<String, &'static str> {
    if let Some((_, cause)) = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(cause);
    }
    let from = |encoding: &'static Encoding, bytes: &[u8]| encoding.decode_without_bom_handling(bytes).0.into_owned();
    let mut text = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] => utf32(&bytes, u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] => utf32(&bytes, u32::from_be_bytes),
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => from(UTF_16LE, &bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => from(UTF_16BE, &bytes),
        // The fields that are read are ASCII, so a wrong guess at a legacy code page only garbles comments.
        _ => String::from_utf8(bytes).unwrap_or_else(|not_utf8| {
            let bytes = not_utf8.as_bytes();
            from(WINDOWS_1252, bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes))
        }),
    };
    text.truncate(text.trim_end_matches(['\0', '\x1a']).len());
    if memchr::memchr3(0, b'\r', BYTE_ORDER_MARK.as_bytes()[0], text.as_bytes()).is_none() {
        return Ok(text);
    }
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err("this is not text: it holds NUL bytes");
    }
    // Files that were joined with `cat` have marks in the middle too.
    if memchr::memmem::find(text.as_bytes(), BYTE_ORDER_MARK.as_bytes()).is_some() {
        text = text.replace(BYTE_ORDER_MARK, "");
    }
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    }
    Ok(text)
}

fn utf32(bytes: &[u8], number: fn([u8; 4]) -> u32) -> String {
    let character = |unit: &[u8; 4]| char::from_u32(number(*unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
    bytes.as_chunks().0.iter().map(character).collect()
}
