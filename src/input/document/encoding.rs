//! Bytes to blocks of text, with one kind of line ending.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::input::words::error;
use crate::model::Error;

/// Small enough for a core's cache. Tests and fuzzers cut far more often.
pub(super) const BLOCK: usize = if cfg!(any(test, fuzzing)) { 512 } else { 1 << 20 };

const BYTE_ORDER_MARK: &str = "\u{feff}";
const PADDING: [char; 2] = ['\0', '\x1a'];
const NOT_TEXT: [(&[u8], &str); 4] = [
    (b"\x1f\x8b", "this is a gzip file: unpack it first"),
    (b"PK\x03\x04", "this is a zip archive or a workbook: unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "this is a workbook: save it as CSV"),
    (b"{\\rtf", "this is rich text: save it as plain text"),
];

/// Whole letters and line endings, so that any thread can decode it.
pub(super) struct Block {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

/// Of UTF-8, or of UTF-16 if a byte order mark says so.
pub(super) fn blocks(name: &str, source: impl Read) -> impl Iterator<Item = Result<Block, Error>> {
    let mut source = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let (mut left_over, mut is_first) = (Some(Vec::new()), true);
    std::iter::from_fn(move || {
        let mut bytes = left_over.take()?;
        let wanted = BLOCK.max(bytes.len());
        bytes.reserve_exact(wanted);
        let is_last = match source.by_ref().take(wanted as u64).read_to_end(&mut bytes) {
            Ok(count) => count < wanted,
            Err(cause) => return Some(Err(error(format!("cannot read {name}: {cause}")))),
        };
        if std::mem::take(&mut is_first)
            && let Some((_, cause)) = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic))
        {
            return Some(Err(error(format!("{name}: {cause}"))));
        }
        let can_end = |byte: &u8| byte.is_ascii() && !b"\r\0\x1a".contains(byte);
        let end = bytes.iter().rposition(can_end).map(|at| at + 1).or_else(|| bytes.iter().rposition(|b| *b >= 0xc0));
        left_over = (!is_last).then(|| bytes.split_off(end.filter(|end| *end > 0).unwrap_or(bytes.len())));
        Some(Ok(Block { bytes, is_last }))
    })
}

impl Block {
    /// A stray byte spoils only its own letter.
    pub fn decode(self, name: &str) -> Result<String, Error> {
        let mut text =
            String::from_utf8(self.bytes).unwrap_or_else(|other| String::from_utf8_lossy(other.as_bytes()).into());
        if self.is_last {
            text.truncate(text.trim_end_matches(PADDING).len());
        }
        if memchr::memchr3(0, b'\r', BYTE_ORDER_MARK.as_bytes()[0], text.as_bytes()).is_none() {
            return Ok(text);
        }
        if text.contains('\0') {
            return Err(error(format!(
                "{name}: it holds NUL bytes, as UTF-32 and UTF-16 with no byte order mark do: if it is text, save it as UTF-8"
            )));
        }
        // Files that were joined with `cat` have marks in the middle too.
        let ends = [(BYTE_ORDER_MARK, ""), ("\r\r\n", "\n"), ("\r\n", "\n"), ("\r", "\n")];
        let replace =
            |text: String, (old, new): (&str, &str)| if text.contains(old) { text.replace(old, new) } else { text };
        Ok(ends.into_iter().fold(text, replace))
    }
}
