//! Prints a [`Writable`] as Java's `toString` does.

use std::cmp::Ordering;
use std::fmt::{Display, LowerExp};

use super::Writable;
use super::typed_bytes::{Container, container};
use crate::types::{Buffer, Text};

impl Text for Writable<'_> {
    #[inline]
    fn write_text(&self, out: &mut Buffer) {
        match *self {
            Self::Null => out.put(b"(null)"),
            Self::Text(bytes) => out.put(bytes),
            Self::Bytes(bytes) => write_hex(bytes, b" ", out),
            Self::Boolean(flag) => flag.write_text(out),
            Self::Byte(number) => number.write_text(out),
            Self::Short(number) => number.write_text(out),
            Self::Int(number) | Self::VInt(number) => number.write_text(out),
            Self::Long(number) | Self::VLong(number) => number.write_text(out),
            Self::Float(number) => write_float(number, out),
            Self::Double(number) => write_float(number, out),
            Self::TypedBytes(bytes) => write_typed(bytes, out),
        }
    }
}

fn write_hex(bytes: &[u8], separator: &[u8], out: &mut Buffer) {
    write_joined(bytes, separator, out, |byte, out| {
        out.put_array([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[digit as usize]));
    });
}

fn write_joined<T>(
    items: impl IntoIterator<Item = T>,
    separator: &[u8],
    out: &mut Buffer,
    write: impl Fn(T, &mut Buffer),
) {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.put(separator);
        }
        write(item, out);
    }
}

/// The fewest digits that read back as `number`, with at least one after the point.
fn write_float<F: Copy + Into<f64> + Display + LowerExp>(number: F, out: &mut Buffer) {
    let wide: f64 = number.into();
    let start = out.len();
    if wide.is_nan() {
        out.put(b"NaN");
    } else if wide.is_infinite() {
        out.put(if wide < 0.0 { b"-Infinity" } else { b"Infinity" });
    } else if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        format_args!("{number}").write_text(out);
        if !out[start..].contains(&b'.') {
            out.put(b".0");
        }
    } else {
        format_args!("{number:e}").write_text(out);
        if !out[start..].contains(&b'.') {
            out.resize(start);
            format_args!("{number:.1e}").write_text(out);
        }
        out.as_mut_slice()[start..].make_ascii_uppercase();
    }
}

fn write_typed(bytes: &[u8], out: &mut Buffer) {
    match Writable::TypedBytes(bytes).untyped() {
        Writable::Bytes(bytes) => write_hex(bytes, b"", out),
        Writable::TypedBytes(_) => match container(bytes) {
            Some((Container::Sequence, items)) => {
                out.put(b"[");
                write_joined(items, b", ", out, write_typed);
                out.put(b"]");
            }
            Some((Container::Map, items)) => write_map(items.as_chunks().0.to_vec(), out),
            // Only a job that makes up its own encoding gets here.
            None => write_hex(bytes, b" ", out),
        },
        scalar => scalar.write_text(out),
    }
}

/// Hadoop reads a map into a sorted one, where a key's last value wins.
fn write_map(mut entries: Vec<[&[u8]; 2]>, out: &mut Buffer) {
    entries.reverse();
    entries.sort_by(|[a, _], [b, _]| compare_typed(a, b));
    entries.dedup_by_key(|[key, _]| *key);
    out.put(b"{");
    write_joined(entries, b", ", out, |[key, value], out| {
        write_typed(key, out);
        out.put(b"=");
        write_typed(value, out);
    });
    out.put(b"}");
}

fn compare_typed(a: &[u8], b: &[u8]) -> Ordering {
    use Writable::{Byte, Bytes, Double, Float, Int, Long, Text, TypedBytes};
    a.first().cmp(&b.first()).then_with(|| {
        match (TypedBytes(a).untyped(), TypedBytes(b).untyped()) {
            (Text(a), Text(b)) | (Bytes(a), Bytes(b)) => a.cmp(b),
            (Byte(a), Byte(b)) => a.cmp(&b),
            (Int(a), Int(b)) => a.cmp(&b),
            (Long(a), Long(b)) => a.cmp(&b),
            (Float(a), Float(b)) => a.total_cmp(&b),
            (Double(a), Double(b)) => a.total_cmp(&b),
            _ => a.cmp(b),
        }
    })
}
