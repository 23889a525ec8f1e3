//! Decimal numbers that add exactly or not at all. Floats and the 16-byte decimal libraries round.

use std::ops::Add;

use millrun::{Context, Result};

/// The most digits in a number that is read. It takes 10¹¹ of the largest to overflow a sum.
const MAX_DIGITS: u32 = 24;

const PLACES_BITS: u32 = 5;
const PLACES_MASK: i128 = (1 << PLACES_BITS) - 1;
const OVERFLOW: Decimal = Decimal(PLACES_MASK);

/// A whole number of units, above the bits that give their decimal places.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decimal(pub i128);

impl Decimal {
    /// Reads a number such as `12`, `-0.50` or `1e6`.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Result<Self> {
        if (1..=18).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
            let units = text.iter().fold(0, |units, digit| units * 10 + u64::from(digit - b'0'));
            return Ok(Self(i128::from(units) << PLACES_BITS));
        }
        Self::parse_any(text.trim_ascii())
    }

    fn parse_any(text: &[u8]) -> Result<Self> {
        let shown = || text[..text.len().min(60)].escape_ascii();
        let (whole, fraction, exponent) =
            split(text).with_context(|| format!("\"{}\" is not a number", shown()))?;
        let exact = || {
            let mut digits = whole.iter().chain(fraction).map(|digit| i128::from(digit - b'0'));
            let units = digits.try_fold(0i128, |sum, it| sum.checked_mul(10)?.checked_add(it))?;
            let places = fraction.len() as i64 - i64::from(exponent);
            let units = units.checked_mul(10i128.checked_pow(-places.min(0) as u32)?)?;
            let sign = if text.starts_with(b"-") { -1 } else { 1 };
            (units < 10i128.pow(MAX_DIGITS) && places <= MAX_DIGITS.into())
                .then(|| Self::new(sign * units, places.max(0) as u32))?
        };
        exact().with_context(|| format!("{} overflows: it has over {MAX_DIGITS} digits", shown()))
    }

    #[inline(always)]
    fn new(units: i128, places: u32) -> Option<Self> {
        Some(Self(units.checked_mul(1 << PLACES_BITS)? | i128::from(places)))
    }

    /// The units and their decimal places. `None` after an overflow.
    #[inline(always)]
    pub fn parts(self) -> Option<(i128, u32)> {
        (self != OVERFLOW).then_some((self.0 >> PLACES_BITS, (self.0 & PLACES_MASK) as u32))
    }

    #[cold]
    fn add_rescaling(self, other: Self) -> Option<Self> {
        let (left, right) = (self.parts()?, other.parts()?);
        let places = left.1.max(right.1);
        let rescaled = |(units, own): (i128, u32)| units.checked_mul(10i128.pow(places - own));
        Self::new(rescaled(left)?.checked_add(rescaled(right)?)?, places)
    }
}

impl Add for Decimal {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let are_whole = (self.0 | other.0) & PLACES_MASK == 0;
        let sum = if are_whole {
            self.0.checked_add(other.0).map(Self)
        } else {
            self.add_rescaling(other)
        };
        sum.unwrap_or(OVERFLOW)
    }
}

/// The digits before and after the point, and the exponent.
fn split(text: &[u8]) -> Option<(&[u8], &[u8], i32)> {
    let text = str::from_utf8(text).ok()?;
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    (digits.peek().is_some() && digits.all(|digit| digit.is_ascii_digit())).then_some((
        whole.as_bytes(),
        fraction.as_bytes(),
        exponent.parse().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(numbers: &str) -> Option<(i128, u32)> {
        let numbers = numbers.split(',').map(|text| Decimal::parse(text.as_bytes()).unwrap());
        numbers.fold(Decimal(0), Add::add).parts()
    }

    #[test]
    fn sums_are_exact() {
        assert_eq!(sum("0.1,0.2"), Some((3, 1)));
        assert_eq!(sum("-1.50, +.5 ,2.,1e3,25E-3"), Some((1_001_025, 3)));
        assert_eq!(sum("9223372036854775807,1"), Some((1 << 63, 0)));
        assert_eq!(sum("-7,2"), Some((-5, 0)));
    }

    #[test]
    fn an_overflow_is_never_forgotten() {
        assert_eq!(sum("1e23,1e-23,-1e23,5"), None);
    }

    #[test]
    fn what_is_no_number_or_too_long_is_refused() {
        for text in ["", "-", ".", "1,5", "1 2", "--1", "NaN", "0x10", "1e", "1e24", "1e-25"] {
            assert!(Decimal::parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
