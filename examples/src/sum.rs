//! Adds up one column for each value of another.

use std::num::NonZeroUsize;

use millrun::{Context, Emitter, Job, Output, Ready, Result, TextLines, Values};

use crate::columns::column;
use crate::decimal::Decimal;

pub fn job(key: NonZeroUsize, value: NonZeroUsize) -> Ready {
    Job::new("sum")
        .read(TextLines)
        .map(move |line, out: &mut Emitter<&[u8], i128>| {
            if !line.is_empty() {
                let amount = Decimal::parse(&line[column(line, value)?])?;
                out.emit(&line[column(line, key)?], amount.0);
            }
            Ok(())
        })
        .fold(|total, amount| *total = (Decimal(*total) + Decimal(amount)).0)
        .reduce(total)
}

fn total(key: &[u8], amounts: Values<i128>, out: &mut Output) -> Result<()> {
    let total = amounts.fold(Decimal(0), |total, amount| total + Decimal(amount));
    let (units, places) = total.parts().with_context(|| {
        format!("the sum for \"{}\" overflows: it needs over 35 digits", key.escape_ascii())
    })?;
    match 10u128.pow(places) {
        1 => out.emit(key, units),
        one => {
            let (sign, size) = (if units < 0 { "-" } else { "" }, units.unsigned_abs());
            let width = places as usize;
            out.emit(key, format_args!("{sign}{}.{:0width$}", size / one, size % one));
        }
    }
    Ok(())
}
