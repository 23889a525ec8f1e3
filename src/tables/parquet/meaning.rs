//! What a stored value stands for, by its column's annotation.

use jiff::civil::{DateTime, datetime};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use crate::tables::datum::Datum;
use crate::tables::hex;

pub const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// A signed integer, a float, or bytes.
    Plain,
    Unsigned,
    Text,
    Uuid,
    HalfFloat,
    Decimal {
        scale: usize,
    },
    Date,
    Time {
        nanos_each: i128,
    },
    Timestamp {
        nanos_each: i128,
        is_utc: bool,
    },
    /// Months, days and milliseconds.
    Interval,
}

type Decoded<'a> = Result<Datum<'a>, &'static str>;

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as Old;
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            _ if column.physical_type() == Physical::INT96 => {
                Self::Timestamp { nanos_each: 1, is_utc: false }
            }
            (Some(LogicalType::Timestamp(it)), _) => {
                Self::Timestamp { nanos_each: nanos(&it.unit), is_utc: it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), _) => Self::Time { nanos_each: nanos(&it.unit) },
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::HalfFloat,
            // The library fills the older annotation in from the newer.
            (_, Old::UTF8 | Old::ENUM | Old::JSON) => Self::Text,
            (_, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64) => Self::Unsigned,
            (_, Old::DECIMAL) => Self::Decimal { scale: column.type_scale().max(0) as usize },
            (_, Old::DATE) => Self::Date,
            (_, Old::TIME_MILLIS) => Self::Time { nanos_each: 1_000_000 },
            (_, Old::TIME_MICROS) => Self::Time { nanos_each: 1_000 },
            (_, Old::TIMESTAMP_MILLIS) => Self::Timestamp { nanos_each: 1_000_000, is_utc: true },
            (_, Old::TIMESTAMP_MICROS) => Self::Timestamp { nanos_each: 1_000, is_utc: true },
            (_, Old::INTERVAL) => Self::Interval,
            _ => Self::Plain,
        }
    }

    /// `unsigned` is the same bits without a sign.
    #[inline]
    pub fn of_integer(self, signed: i64, unsigned: u64) -> Decoded<'static> {
        match self {
            Self::Plain => Ok(Datum::Int(signed)),
            Self::Unsigned => self.of_wide(unsigned.into()),
            _ => self.of_wide(signed.into()),
        }
    }

    /// Dates and times are ISO 8601 text.
    pub fn of_wide(self, number: i128) -> Decoded<'static> {
        let civil = |nanos_each| {
            let since_epoch = duration(number.saturating_mul(nanos_each));
            EPOCH.checked_add(since_epoch).map_err(|_| "is a date beyond the year 9999")
        };
        let text = match self {
            Self::Decimal { scale: scale @ 1.. } => {
                let digits = format!("{:01$}", number.unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                let sign = if number < 0 { "-" } else { "" };
                return Ok(Datum::Number(format!("{sign}{whole}.{fraction}").into()));
            }
            Self::Date => civil(NANOS_PER_DAY)?.date().to_string(),
            Self::Time { nanos_each } if number * nanos_each == NANOS_PER_DAY => "24:00:00".into(),
            Self::Time { nanos_each } => civil(nanos_each)?.time().to_string(),
            Self::Timestamp { nanos_each, is_utc } => {
                format!("{}{}", civil(nanos_each)?, if is_utc { "Z" } else { "" })
            }
            _ => {
                let large = |_| Datum::Number(number.to_string().into());
                return Ok(number.try_into().map_or_else(large, Datum::Int));
            }
        };
        Ok(Datum::Text(text.into()))
    }

    /// The nanoseconds within a day, and then its Julian number.
    pub fn of_int96(self, parts: &[u32]) -> Decoded<'static> {
        const JULIAN_DAY_OF_1970: i128 = 2_440_588;
        let nanos = (u64::from(parts[1]) << 32 | u64::from(parts[0])) as i64;
        let days = i128::from(parts[2] as i32) - JULIAN_DAY_OF_1970;
        self.of_wide(days * NANOS_PER_DAY + i128::from(nanos))
    }

    #[inline]
    pub fn of_bytes(self, bytes: &[u8]) -> Decoded<'_> {
        Ok(match (self, bytes.len()) {
            (Self::Text, _) => {
                Datum::Text(str::from_utf8(bytes).map_err(|_| "is not UTF-8")?.into())
            }
            (Self::Decimal { .. }, _) => {
                let sign = bytes.first().map_or(0, |&first| i128::from(first as i8) >> 8);
                let shift_in = |sum: i128, &byte| Some(sum.checked_mul(256)? | i128::from(byte));
                self.of_wide(bytes.iter().try_fold(sign, shift_in).ok_or("has over 38 digits")?)?
            }
            (Self::Uuid, 16) => {
                let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group]));
                Datum::Text(groups.join("-").into())
            }
            (Self::HalfFloat, 2) => {
                Datum::Float(half::f16::from_le_bytes([bytes[0], bytes[1]]).into())
            }
            (Self::Interval, 12) => {
                let [months, days, millis] =
                    [0, 1, 2].map(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
                Datum::Text(
                    format!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000).into(),
                )
            }
            _ => Datum::Bytes(bytes),
        })
    }
}

fn duration(nanos: i128) -> jiff::SignedDuration {
    let seconds = (nanos / 1_000_000_000).clamp(-(1 << 50), 1 << 50);
    jiff::SignedDuration::new(seconds as i64, (nanos % 1_000_000_000) as i32)
}
