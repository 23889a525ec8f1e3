//! A datum as bytes, in which a record waits for its file. A tape never leaves its task.

use super::Datum;
use crate::types::{Buffer, take_varint};

#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    Null,
    Bool,
    Int,
    Float,
    Double,
    Number,
    Text,
    Bytes,
    /// Its items follow, and then an `End`.
    List,
    /// Names and values in turn follow, and then an `End`.
    Object,
    End,
}

const TAGS: [Tag; 10] = {
    use Tag::*;
    [Null, Bool, Int, Float, Double, Number, Text, Bytes, List, Object]
};

pub fn put_counted(bytes: &[u8], tape: &mut Buffer) {
    tape.put_varint(bytes.len() as u64);
    tape.put(bytes);
}

pub fn take_counted<'a>(tape: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_varint(tape)?;
    tape.split_off(..len as usize)
}

fn take_fixed<const N: usize>(tape: &mut &[u8]) -> Option<[u8; N]> {
    tape.split_off(..N)?.try_into().ok()
}

fn takes_end(tape: &mut &[u8]) -> bool {
    tape.strip_prefix(&[Tag::End as u8]).inspect(|&rest| *tape = rest).is_some()
}

impl<'a> Datum<'a> {
    pub fn take(tape: &mut &'a [u8]) -> Option<Self> {
        Some(match TAGS.get(usize::from(*tape.split_off_first()?))? {
            Tag::Null | Tag::End => Self::Null,
            Tag::Bool => Self::Bool(take_fixed(tape)? == [1]),
            Tag::Int => Self::Int(i64::from_le_bytes(take_fixed(tape)?)),
            Tag::Float => Self::Float(f32::from_le_bytes(take_fixed(tape)?)),
            Tag::Double => Self::Double(f64::from_le_bytes(take_fixed(tape)?)),
            Tag::Number => Self::Number(str::from_utf8(take_counted(tape)?).ok()?.into()),
            Tag::Text => Self::Text(str::from_utf8(take_counted(tape)?).ok()?.into()),
            Tag::Bytes => Self::Bytes(take_counted(tape)?),
            Tag::List => {
                let mut items = Vec::new();
                while !takes_end(tape) {
                    items.push(Self::take(tape)?);
                }
                Self::List(items)
            }
            Tag::Object => {
                let mut fields = Vec::with_capacity(8);
                while !takes_end(tape) {
                    fields.push((Self::take(tape)?, Self::take(tape)?));
                }
                Self::Object(fields)
            }
        })
    }
}
