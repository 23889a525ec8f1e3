//! Keys and values as the bytes that the engine sorts.

use anyhow::{Context, Result};
use millrun::Settings;
use millrun::types::{Buffer, take_varint};
use millrun::writable::Class;

use crate::child::Wire;
use crate::record::{Writable, put_text, text_of};
use crate::role::{Processor, Role};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    /// The bytes themselves, for a job whose mapper prints lines.
    Text,
    /// A byte for the class, then bytes that sort as Hadoop sorts that class.
    Tagged,
}

/// Comes before a count and a value. No value that was part of a line starts with it.
const REPEATED: u8 = b'\n';

/// Follows the count if there is no value at all.
const ABSENT: &[u8] = b"\n";

const FOREIGN: &str = "a map wrote a record of another job";

impl Coding {
    pub fn of(settings: &Settings) -> Result<Self> {
        let prints_text = matches!(Role::Mapper.processor(settings)?, Some(Processor::Command(_)))
            && Wire::out_of(Role::Mapper, settings)? == Wire::Text;
        Ok(if prints_text { Self::Text } else { Self::Tagged })
    }

    #[inline(always)]
    pub fn encode<'a>(self, field: Writable<'a>, scratch: &'a mut Buffer) -> &'a [u8] {
        match self {
            Self::Text => text_of(field, scratch),
            Self::Tagged => encode_tagged(field, scratch),
        }
    }

    /// Encodes a value that stands for `times` records.
    #[inline(always)]
    pub fn encode_times<'a>(
        self,
        value: Writable<'a>,
        times: u64,
        out: &'a mut Buffer,
    ) -> &'a [u8] {
        let is_absent = self == Self::Text && matches!(value, Writable::Null);
        if times == 1 && !is_absent {
            return self.encode(value, out);
        }
        debug_assert!(self == Self::Text, "only lines are counted");
        out.clear();
        out.put_array([REPEATED]);
        out.put_varint(times);
        put_text(if is_absent { Writable::Text(ABSENT) } else { value }, out);
        out
    }

    #[inline(always)]
    pub fn decode_times(self, bytes: &[u8]) -> Result<(Writable<'_>, u64)> {
        let (Self::Text, Some(mut rest)) = (self, bytes.strip_prefix(&[REPEATED])) else {
            return Ok((self.decode(bytes)?, 1));
        };
        let times = take_varint(&mut rest).context(FOREIGN)?;
        Ok((if rest == ABSENT { Writable::Null } else { Writable::Text(rest) }, times))
    }

    #[inline(always)]
    pub fn decode(self, bytes: &[u8]) -> Result<Writable<'_>> {
        match self {
            Self::Text => Ok(Writable::Text(bytes)),
            Self::Tagged => decode_tagged(bytes).context(FOREIGN),
        }
    }
}

const SIGN: u64 = 1 << 63;

fn encode_tagged<'a>(field: Writable, out: &'a mut Buffer) -> &'a [u8] {
    out.clear();
    out.put_array([field.class() as u8]);
    let whole = |number: i64| (number as u64 ^ SIGN).to_be_bytes();
    let real = |number: f64| {
        let bits = number.to_bits();
        if bits & SIGN == 0 { bits | SIGN } else { !bits }.to_be_bytes()
    };
    match field {
        Writable::Null => {}
        Writable::Text(bytes) | Writable::Bytes(bytes) | Writable::TypedBytes(bytes) => {
            out.put(bytes);
        }
        Writable::Boolean(flag) => out.put_array(whole(flag.into())),
        Writable::Byte(number) => out.put_array(whole(number.into())),
        Writable::Short(number) => out.put_array(whole(number.into())),
        Writable::Int(number) | Writable::VInt(number) => out.put_array(whole(number.into())),
        Writable::Long(number) | Writable::VLong(number) => out.put_array(whole(number)),
        Writable::Float(number) => out.put_array(real(number.into())),
        Writable::Double(number) => out.put_array(real(number)),
    }
    out
}

fn decode_tagged(bytes: &[u8]) -> Option<Writable<'_>> {
    let (&tag, bytes) = bytes.split_first()?;
    let bits = || Some(u64::from_be_bytes(bytes.try_into().ok()?));
    let whole = || bits().map(|bits| (bits ^ SIGN) as i64);
    let real =
        || bits().map(|bits| f64::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN }));
    Some(match Class::numbered(tag)? {
        Class::Null => Writable::Null,
        Class::Text => Writable::Text(bytes),
        Class::Bytes => Writable::Bytes(bytes),
        Class::TypedBytes => Writable::TypedBytes(bytes),
        Class::Boolean => Writable::Boolean(whole()? != 0),
        Class::Byte => Writable::Byte(whole()? as i8),
        Class::Short => Writable::Short(whole()? as i16),
        Class::Int => Writable::Int(whole()? as i32),
        Class::VInt => Writable::VInt(whole()? as i32),
        Class::Long => Writable::Long(whole()?),
        Class::VLong => Writable::VLong(whole()?),
        Class::Float => Writable::Float(real()? as f32),
        Class::Double => Writable::Double(real()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tagged_fields_come_back_and_sort_in_their_own_order() {
        use Writable::*;
        let ascending = [
            &[Null][..],
            &[Text(b""), Text(b"a"), Text(b"\xff")],
            &[Bytes(b"\0"), Bytes(b"\0\0")],
            &[Boolean(false), Boolean(true)],
            &[Byte(-1), Byte(1)],
            &[Short(-300), Short(2)],
            &[Int(i32::MIN), Int(0), Int(256)],
            &[VInt(-1), VInt(0)],
            &[Long(i64::MIN), Long(-1), Long(i64::MAX)],
            &[VLong(9), VLong(10)],
            &[Float(-2.5), Float(-0.1), Float(0.1)],
            &[Double(f64::NEG_INFINITY), Double(-1.0), Double(0.0), Double(1e300)],
            &[TypedBytes(b"\x01\x07")],
        ];
        let encode = |&field| Coding::Tagged.encode(field, &mut Buffer::default()).to_vec();
        for fields in ascending {
            let encoded: Vec<_> = fields.iter().map(encode).collect();
            assert!(encoded.is_sorted_by(|a, b| a < b), "{fields:?}");
            let decoded = encoded.iter().map(|bytes| Coding::Tagged.decode(bytes).unwrap());
            assert_eq!(decoded.collect::<Vec<_>>(), fields);
        }
    }
}
