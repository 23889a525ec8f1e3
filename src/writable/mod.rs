//! Hadoop's value types, and the ways in which it writes them down: serialised, as text, as typed
//! bytes and as raw bytes.

mod pairs;
#[cfg(test)]
mod tests;
mod text;
mod typed_bytes;
pub(crate) mod vint;

pub use pairs::{Encoding, PairCutter, PairReader};
pub use typed_bytes::Malformed;

use crate::types::Buffer;

/// A key or value of one of Hadoop's types. As [`Text`](crate::Text) it prints as it does in Java.
#[derive(Clone, Copy, Debug, PartialEq)]
// With a tag of one byte it is moved in odd pieces, whose loads wait for their stores.
#[repr(u64)]
pub enum Writable<'a> {
    Null,
    /// Any bytes: unlike Hadoop, Millrun does not alter those that are not UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    VInt(i32),
    Long(i64),
    VLong(i64),
    Float(f32),
    Double(f64),
    /// One encoded value, from its type code on. See [`Writable::untyped`].
    TypedBytes(&'a [u8]),
}

/// The Java class of a [`Writable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Null,
    Text,
    Bytes,
    Boolean,
    Byte,
    Short,
    Int,
    VInt,
    Long,
    VLong,
    Float,
    Double,
    TypedBytes,
}

impl Class {
    /// In the order of declaration.
    const NAMES: [(Self, &str); 13] = [
        (Self::Null, "org.apache.hadoop.io.NullWritable"),
        (Self::Text, "org.apache.hadoop.io.Text"),
        (Self::Bytes, "org.apache.hadoop.io.BytesWritable"),
        (Self::Boolean, "org.apache.hadoop.io.BooleanWritable"),
        (Self::Byte, "org.apache.hadoop.io.ByteWritable"),
        (Self::Short, "org.apache.hadoop.io.ShortWritable"),
        (Self::Int, "org.apache.hadoop.io.IntWritable"),
        (Self::VInt, "org.apache.hadoop.io.VIntWritable"),
        (Self::Long, "org.apache.hadoop.io.LongWritable"),
        (Self::VLong, "org.apache.hadoop.io.VLongWritable"),
        (Self::Float, "org.apache.hadoop.io.FloatWritable"),
        (Self::Double, "org.apache.hadoop.io.DoubleWritable"),
        (Self::TypedBytes, "org.apache.hadoop.typedbytes.TypedBytesWritable"),
    ];

    /// The name with its package.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// The class whose name, with its package, is `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|&(class, _)| class)
    }

    /// Undoes `class as u8`.
    #[inline]
    pub fn numbered(number: u8) -> Option<Self> {
        Self::NAMES.get(usize::from(number)).map(|&(class, _)| class)
    }

    /// Undoes [`Writable::serialize`]. `None` unless `bytes` are exactly one value of this class.
    #[inline]
    pub fn deserialize(self, mut bytes: &[u8]) -> Option<Writable<'_>> {
        let whole_vint = |mut bytes| vint::take(&mut bytes).filter(|_| bytes.is_empty());
        Some(match self {
            Self::Null => bytes.is_empty().then_some(Writable::Null)?,
            Self::Text => {
                let len = vint::take(&mut bytes)?;
                (len == bytes.len() as i64).then_some(Writable::Text(bytes))?
            }
            Self::Bytes => Writable::Bytes(without_length(bytes)?),
            Self::Boolean => Writable::Boolean(u8::from_be_bytes(bytes.try_into().ok()?) != 0),
            Self::Byte => Writable::Byte(i8::from_be_bytes(bytes.try_into().ok()?)),
            Self::Short => Writable::Short(i16::from_be_bytes(bytes.try_into().ok()?)),
            Self::Int => Writable::Int(i32::from_be_bytes(bytes.try_into().ok()?)),
            Self::VInt => Writable::VInt(whole_vint(bytes)?.try_into().ok()?),
            Self::Long => Writable::Long(i64::from_be_bytes(bytes.try_into().ok()?)),
            Self::VLong => Writable::VLong(whole_vint(bytes)?),
            Self::Float => Writable::Float(f32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Double => Writable::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
            Self::TypedBytes => {
                Writable::TypedBytes(without_length(bytes).filter(|b| typed_bytes::is_value(b))?)
            }
        })
    }
}

impl Writable<'_> {
    #[inline]
    pub fn class(&self) -> Class {
        match self {
            Self::Null => Class::Null,
            Self::Text(_) => Class::Text,
            Self::Bytes(_) => Class::Bytes,
            Self::Boolean(_) => Class::Boolean,
            Self::Byte(_) => Class::Byte,
            Self::Short(_) => Class::Short,
            Self::Int(_) => Class::Int,
            Self::VInt(_) => Class::VInt,
            Self::Long(_) => Class::Long,
            Self::VLong(_) => Class::VLong,
            Self::Float(_) => Class::Float,
            Self::Double(_) => Class::Double,
            Self::TypedBytes(_) => Class::TypedBytes,
        }
    }

    /// Appends the bytes that stand for this value in a SequenceFile.
    #[inline]
    pub fn serialize(&self, out: &mut Buffer) {
        match *self {
            Self::Null => {}
            Self::Text(bytes) => {
                vint::put(bytes.len() as i64, out);
                out.put(bytes);
            }
            Self::Bytes(bytes) | Self::TypedBytes(bytes) => with_length(out, |out| out.put(bytes)),
            Self::Boolean(flag) => out.put_array([flag.into()]),
            Self::Byte(number) => out.put_array(number.to_be_bytes()),
            Self::Short(number) => out.put_array(number.to_be_bytes()),
            Self::Int(number) => out.put_array(number.to_be_bytes()),
            Self::VInt(number) => vint::put(number.into(), out),
            Self::Long(number) => out.put_array(number.to_be_bytes()),
            Self::VLong(number) => vint::put(number, out),
            Self::Float(number) => out.put_array(number.to_be_bytes()),
            Self::Double(number) => out.put_array(number.to_be_bytes()),
        }
    }
}

/// Appends what `write` does, after its length in four bytes.
#[inline]
fn with_length(out: &mut Buffer, write: impl FnOnce(&mut Buffer)) {
    let at = out.len();
    out.put_array([0; 4]);
    write(out);
    let len = (out.len() - at - 4) as u32;
    out.as_mut_slice()[at..at + 4].copy_from_slice(&len.to_be_bytes());
}

fn without_length(bytes: &[u8]) -> Option<&[u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    (u32::from_be_bytes(*len) as usize == rest.len()).then_some(rest)
}

macro_rules! writable_from {
    ($($ty:ty => $variant:ident,)*) => {$(
        impl<'a> From<$ty> for Writable<'a> {
            #[inline]
            fn from(value: $ty) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

writable_from! {
    &'a [u8] => Bytes,
    bool => Boolean,
    i8 => Byte,
    i16 => Short,
    i32 => Int,
    i64 => Long,
    f32 => Float,
    f64 => Double,
}

impl<'a> From<&'a str> for Writable<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Text(text.as_bytes())
    }
}

impl From<()> for Writable<'_> {
    fn from((): ()) -> Self {
        Self::Null
    }
}
