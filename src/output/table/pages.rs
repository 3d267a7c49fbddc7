//! The contents of a Parquet data page, and of a dictionary page.

use super::batch::{Column, Kind, NO_TEXT, Texts};
use crate::model::Time;

/// Which cells are filled, then those that are.
pub fn push_cells(out: &mut Vec<u8>, column: &Column) {
    let Column { kind, values, codes, texts, .. } = column;
    let filled = |&value: &u64| column.is_filled(value);
    match kind {
        Kind::Label | Kind::Text => push_levels(out, codes, |&code| code != NO_TEXT),
        _ => push_levels(out, values, filled),
    }
    let values = values.iter().copied().filter(filled);
    match kind {
        Kind::Label => push_codes(out, codes, texts.len()),
        Kind::Text => push_texts(out, texts),
        Kind::Seconds => values.for_each(|micros| out.extend_from_slice(&Time(micros).seconds().to_le_bytes())),
        Kind::Count | Kind::Seed | Kind::Number => values.for_each(|bits| out.extend_from_slice(&bits.to_le_bytes())),
    }
}

pub fn push_texts(out: &mut Vec<u8>, texts: &Texts) {
    for text in texts.iter() {
        out.extend_from_slice(&(text.len() as u32).to_le_bytes());
        out.extend_from_slice(text);
    }
}

/// Definition levels: their length in bytes, then one run of Parquet's RLE and bit-packing hybrid.
fn push_levels<T>(out: &mut Vec<u8>, cells: &[T], is_filled: impl Fn(&T) -> bool) {
    let mut run = Vec::new();
    let filled = cells.iter().filter(|cell| is_filled(cell)).count();
    if filled == 0 || filled == cells.len() {
        push_repeat_header(&mut run, cells.len());
        run.push(u8::from(filled > 0));
    } else {
        push_packed_header(&mut run, cells.len());
        let pack = |eight: &[T]| eight.iter().rev().fold(0, |bits, cell| bits << 1 | u8::from(is_filled(cell)));
        run.extend(cells.chunks(8).map(pack));
    }
    out.extend_from_slice(&(run.len() as u32).to_le_bytes());
    out.extend_from_slice(&run);
}

/// Dictionary indexes: their width in bits, then one run. Whole bytes need no packing, and Snappy takes the slack.
fn push_codes(out: &mut Vec<u8>, codes: &[u16], labels: usize) {
    let codes = codes.iter().filter(|&&code| code != NO_TEXT);
    let (count, bytes) = (codes.clone().count(), if labels <= 256 { 1 } else { 2 });
    if labels == 0 {
        return;
    }
    out.push(8 * bytes as u8);
    if labels == 1 {
        push_repeat_header(out, count);
        return out.push(0);
    }
    push_packed_header(out, count);
    let padded = out.len() + count.next_multiple_of(8) * bytes;
    match bytes {
        1 => out.extend(codes.map(|&code| code as u8)),
        _ => codes.for_each(|code| out.extend_from_slice(&code.to_le_bytes())),
    }
    out.resize(padded, 0);
}

fn push_repeat_header(out: &mut Vec<u8>, count: usize) {
    push_varint(out, count << 1);
}

fn push_packed_header(out: &mut Vec<u8>, count: usize) {
    push_varint(out, count.div_ceil(8) << 1 | 1);
}

fn push_varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
