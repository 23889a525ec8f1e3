//! JSON Lines, CSV and Parquet, as serde types.
//!
//! A job reads them with [`JsonLines`], [`Csv`] and, under the `parquet` feature, `Parquet`. It
//! writes them with [`Output::row`](crate::Output::row), in the format that
//! [`Ready::write`](crate::Ready::write) names.
//!
//! ```
//! use millrun::tables::{Columns, Csv};
//! use millrun::{Emitter, Job, OutputFormat};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Deserialize)]
//! struct Sale {
//!     city: String,
//!     cents: i64,
//! }
//!
//! #[derive(Serialize, Deserialize)]
//! struct Total<'a> {
//!     city: &'a str,
//!     cents: i64,
//! }
//!
//! let job = Job::new("totals")
//!     .read(Csv::new().of::<Sale>())
//!     .map(|sale, out: &mut Emitter<&str, i64>| {
//!         out.emit(&sale.city, sale.cents);
//!         Ok(())
//!     })
//!     .reduce(|city, amounts, out| {
//!         out.row(&Total { city, cents: amounts.sum() });
//!         Ok(())
//!     })
//!     .write(OutputFormat::Parquet)
//!     .columns(Columns::of::<Total>());
//! ```

mod columns;
mod csv;
mod datum;
mod json;
mod last_file;
mod lines;
mod malformed;
mod names;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(test)]
mod tests;
mod trace;
mod typed;
mod writer;

pub use self::columns::Columns;
pub use self::csv::{Csv, CsvRow, quoted};
pub use self::json::{JsonLines, JsonRow};
pub use self::lines::TableLines;
pub use self::malformed::malformed;
pub use self::names::Column;
#[cfg(feature = "parquet")]
pub use self::parquet::{Parquet, ParquetRow};
pub use self::typed::{Borrowing, Owned, Typed};
#[doc(hidden)]
pub use self::writer::TableSpec;
pub(crate) use self::writer::{TableWriter, put_line, put_row};

/// Methods of a `Deserializer<'a>`, each given as its name, the types of the arguments that it
/// ignores, and a function of the deserializer and the visitor.
macro_rules! methods {
    ($($name:ident($($unused:ty),*) |$this:ident, $visitor:ident| $body:expr;)*) => {$(
        fn $name<V: Visitor<'a>>(self, $(_: $unused,)* $visitor: V) -> Result<V::Value, Error> {
            let $this = self;
            $body
        }
    )*};
}
use methods;

/// The start of `bytes`, quoted for a message.
fn excerpt(bytes: &[u8]) -> String {
    const MAX_BYTES: usize = 60;
    let more = if bytes.len() > MAX_BYTES { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Spreadsheets write `TRUE`, Python `True`, and databases `t` or `1`.
fn parse_flag(text: &[u8]) -> Option<bool> {
    let is_any =
        |words: [&[u8]; 3]| words.iter().any(|it| it.eq_ignore_ascii_case(text.trim_ascii()));
    (is_any([b"true", b"t", b"1"]).then_some(true))
        .or(is_any([b"false", b"f", b"0"]).then_some(false))
}

#[cfg(not(feature = "parquet"))]
fn without_parquet() -> anyhow::Error {
    anyhow::anyhow!(
        "this job is built without Parquet\n\
         help: add the feature \"parquet\" to its millrun dependency"
    )
}
