//! One column's entries, gathered for a row group. A value is stored exactly or refused.

use std::fmt::LowerExp;
use std::str::FromStr;

use anyhow::{Context, Result};
use bytes::Bytes;
use jiff::civil::DateTime;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::schema::types::Type;

use super::assemble::Levels;
use super::meaning::EPOCH;
use crate::tables::columns::Scalar;
use crate::tables::datum::Datum;
use crate::tables::{excerpt, parse_flag};

/// Decimals of up to this many digits are 64-bit integers.
const MAX_SHORT_PRECISION: u8 = 18;

pub fn field(name: &str, scalar: Scalar, repetition: Repetition) -> Result<Type> {
    let of = |physical| Type::primitive_type_builder(name, physical).with_repetition(repetition);
    let annotated = |physical, logical| of(physical).with_logical_type(Some(logical));
    let timestamp = |utc| annotated(Physical::INT64, LogicalType::timestamp(utc, TimeUnit::MICROS));
    let builder = match scalar {
        Scalar::String => annotated(Physical::BYTE_ARRAY, LogicalType::String),
        Scalar::Bool => of(Physical::BOOLEAN),
        Scalar::Int32 => of(Physical::INT32),
        Scalar::Int64 => of(Physical::INT64),
        Scalar::Uint64 => annotated(Physical::INT64, LogicalType::integer(64, false)),
        Scalar::Float => of(Physical::FLOAT),
        Scalar::Double => of(Physical::DOUBLE),
        Scalar::Date => annotated(Physical::INT32, LogicalType::Date),
        Scalar::Timestamp => timestamp(true),
        Scalar::Datetime => timestamp(false),
        Scalar::Binary => of(Physical::BYTE_ARRAY),
        Scalar::Decimal { precision, scale } => {
            let logical = LogicalType::decimal(scale.into(), precision.into());
            let builder = match precision {
                ..=MAX_SHORT_PRECISION => annotated(Physical::INT64, logical),
                _ => annotated(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(16),
            };
            builder.with_precision(precision.into()).with_scale(scale.into())
        }
    };
    Ok(builder.build()?)
}

#[derive(Default)]
pub struct Store {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    /// For each value: an integer, a float's bits, or its end in `bytes`.
    words: Vec<i64>,
    bytes: Vec<u8>,
}

impl Store {
    /// Adds an entry without a value, and returns the memory that it takes.
    pub fn put_null(&mut self, levels: Levels) -> usize {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
        2 * size_of::<i16>()
    }

    /// Adds a value, which may be given as its text, and returns the memory that it takes.
    pub fn put(&mut self, value: &Datum, scalar: Scalar, levels: Levels) -> Result<usize> {
        let before = self.bytes.len();
        let unfit = || format!("{} is no {scalar}", excerpt(value.text().as_bytes()));
        let word = self.word(value, scalar).with_context(unfit)?;
        self.words.push(word);
        Ok(self.put_null(levels) + size_of::<i64>() + self.bytes.len() - before)
    }

    fn word(&mut self, value: &Datum, scalar: Scalar) -> Option<i64> {
        let mut append = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() as i64
        };
        let micros = |since_epoch: jiff::SignedDuration| {
            (since_epoch.subsec_nanos() % 1_000 == 0).then_some(since_epoch.as_micros() as i64)
        };
        Some(match (scalar, value) {
            (Scalar::String, _) => append(value.text().as_bytes()),
            (Scalar::Binary, Datum::Bytes(bytes)) => append(bytes),
            (Scalar::Binary, _) => append(&from_hex(&value.text())?),
            (Scalar::Bool, &Datum::Bool(flag)) => flag.into(),
            (Scalar::Bool, _) => parse_flag(value.text().as_bytes())?.into(),
            (Scalar::Int32, _) => i32::try_from(whole(value)?).ok()?.into(),
            (Scalar::Int64, _) => whole(value)?.try_into().ok()?,
            (Scalar::Uint64, _) => u64::try_from(whole(value)?).ok()? as i64,
            (Scalar::Float, &Datum::Float(number)) => number.to_bits().into(),
            (Scalar::Float, _) => float(value, f32::DIGITS, f32::is_normal)?.to_bits().into(),
            (Scalar::Double, &Datum::Double(number)) => number.to_bits() as i64,
            (Scalar::Double, _) => float(value, f64::DIGITS, f64::is_normal)?.to_bits() as i64,
            (Scalar::Date, _) => {
                let since_epoch = civil(&value.text())?.duration_since(EPOCH);
                micros(since_epoch).filter(|it| it % MICROS_PER_DAY == 0)? / MICROS_PER_DAY
            }
            (Scalar::Datetime, _) => micros(civil(&value.text())?.duration_since(EPOCH))?,
            (Scalar::Timestamp, _) => micros(parse::<jiff::Timestamp>(value)?.as_duration())?,
            (Scalar::Decimal { precision, scale }, _) => {
                let units = units(&value.text(), scale)?;
                match precision {
                    _ if units.unsigned_abs() >= 10u128.pow(precision.into()) => return None,
                    ..=MAX_SHORT_PRECISION => units as i64,
                    _ => append(&units.to_be_bytes()),
                }
            }
        })
    }

    pub fn write(self, writer: &mut ColumnWriter) -> Result<()> {
        let Self { definitions, repetitions, words, bytes } = self;
        let (bytes, mut start) = (Bytes::from(bytes), 0);
        let mut array = |end| ByteArray::from(bytes.slice(std::mem::replace(&mut start, end)..end));
        macro_rules! write_as {
            ($($kind:ident |$word:ident| $value:expr;)*) => {
                match writer {
                    $(ColumnWriter::$kind(writer) => {
                        let values: Vec<_> = words.into_iter().map(|$word| $value).collect();
                        writer.write_batch(&values, Some(&definitions), Some(&repetitions))?;
                    })*
                    ColumnWriter::Int96ColumnWriter(_) => unreachable!("no column has this type"),
                }
            };
        }
        write_as! {
            BoolColumnWriter |word| word != 0;
            Int32ColumnWriter |word| word as i32;
            Int64ColumnWriter |word| word;
            FloatColumnWriter |word| f32::from_bits(word as u32);
            DoubleColumnWriter |word| f64::from_bits(word as u64);
            ByteArrayColumnWriter |end| array(end as usize);
            FixedLenByteArrayColumnWriter |end| array(end as usize).into();
        }
        Ok(())
    }
}

const MICROS_PER_DAY: i64 = 86_400_000_000;

fn parse<T: FromStr>(value: &Datum) -> Option<T> {
    value.text().trim().parse().ok()
}

fn whole(value: &Datum) -> Option<i128> {
    match value {
        &Datum::Int(number) => Some(number.into()),
        _ => units(&value.text(), 0),
    }
}

/// Refuses a number unless the nearest float prints with the same digits, as that of 0.1 does.
/// A normal float always keeps `safe_digits`.
fn float<T>(value: &Datum, safe_digits: u32, is_normal: fn(T) -> bool) -> Option<T>
where
    T: FromStr + LowerExp + Copy,
{
    /// No double has more, and `format!` limits its precision.
    const MAX_DIGITS: usize = 767;
    let text = value.text();
    let number: T = text.trim().parse().ok()?;
    let count = digits(&text).count();
    let prints = |printed: String| digits(&printed).eq(digits(&text));
    let is_kept = (count <= safe_digits as usize && is_normal(number))
        || prints(format!("{number:e}"))
        || ((1..=MAX_DIGITS).contains(&count) && prints(format!("{number:.*e}", count - 1)));
    is_kept.then_some(number)
}

/// A number's significant digits.
fn digits(text: &str) -> impl Iterator<Item = u8> {
    let mantissa = text.split_once(['e', 'E']).map_or(text, |(mantissa, _)| mantissa);
    mantissa.trim_matches(|it| !matches!(it, '1'..='9')).bytes().filter(u8::is_ascii_digit)
}

/// Refuses a time with an offset, which would be dropped.
fn civil(text: &str) -> Option<DateTime> {
    let pieces = jiff::fmt::temporal::Pieces::parse(text.trim()).ok()?;
    let time = pieces.time().unwrap_or_default();
    pieces.offset().is_none().then(|| pieces.date().to_datetime(time))
}

/// The number in `text` times ten to the `scale`, if that is whole.
fn units(text: &str, scale: u8) -> Option<i128> {
    let (digits, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    fraction.bytes().all(|digit| digit.is_ascii_digit()).then_some(())?;
    let number: i128 =
        if fraction.is_empty() { whole.parse() } else { [whole, fraction].concat().parse() }
            .ok()?;
    let shift = i64::from(scale) + i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
    let factor = 10i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
    if shift >= 0 {
        number.checked_mul(factor)
    } else {
        (number % factor == 0).then(|| number / factor)
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte| char::from(byte).to_digit(16);
    let (pairs, []) = text.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}
