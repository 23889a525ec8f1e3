//! Adds up one column for each value of another.

use millrun::tables::{Column, JsonLines, malformed, quoted};
use millrun::{Context, Emitter, Job, Mapped, Output, Ready, Result, Values};

use crate::columns::table;
use crate::decimal::Decimal;

pub fn job(key: Column, value: Column) -> Ready {
    let rows = Job::new("sum").read(table([key, value]));
    add_up(rows.map(|row, out: &mut Emitter<&[u8], i128>| {
        let amount = Decimal::parse(&row.number(row.position(1))?).map_err(malformed)?;
        out.emit(row.cell(row.position(0)), amount.0);
        Ok(())
    }))
}

pub fn json_job(key: String, value: String) -> Ready {
    let rows = Job::new("sum-json").read(JsonLines::new().fields([key, value]));
    add_up(rows.map(|row, out: &mut Emitter<&[u8], i128>| {
        let amount = Decimal::parse(row.text(1)?.as_bytes()).map_err(malformed)?;
        out.emit(row.text(0)?.as_bytes(), amount.0);
        Ok(())
    }))
}

fn add_up(amounts: Mapped<&'static [u8], i128>) -> Ready {
    amounts.fold(|total, amount| *total = (Decimal(*total) + Decimal(amount)).0).reduce(total)
}

fn total(key: &[u8], amounts: Values<i128>, out: &mut Output) -> Result<()> {
    let total = amounts.fold(Decimal(0), |total, amount| total + Decimal(amount));
    let (units, places) = total.parts().with_context(|| {
        format!("the sum for \"{}\" overflows: it needs over 35 digits", key.escape_ascii())
    })?;
    let key = &*quoted(key, b'\t');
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
