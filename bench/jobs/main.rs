//! One job, each address's total of cents, written in each way that the public API offers.
//!
//! usage: bench-jobs WAY INPUT OUTPUT

use std::borrow::Cow;
use std::process::ExitCode;

use millrun::tables::{Borrowing, Csv, JsonLines, Parquet};
use millrun::{
    Context, Emitter, InputFormat, Job, Key, Mapped, Output, Ready, Result, Serde, SerdeValue,
    Text, TextLines, Value, Values,
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Visit<'a> {
    #[serde(borrow)]
    address: Cow<'a, str>,
    cents: u64,
}

impl Borrowing for Visit<'_> {
    type Item<'a> = Visit<'a>;
}

impl SerdeValue for Visit<'_> {
    type Item<'a> = Visit<'a>;
}

#[derive(Serialize, Deserialize)]
struct OwnedVisit {
    address: String,
    cents: u64,
}

fn main() -> ExitCode {
    let args = millrun::args();
    let job = match &args[..] {
        [_, way, input, output] => way.to_str().and_then(job).map(|it| (it, input, output)),
        _ => None,
    };
    let Some((job, input, output)) = job else {
        eprintln!("usage: bench-jobs WAY INPUT OUTPUT");
        return ExitCode::from(2);
    };
    job.inputs([input]).output(output).run()
}

fn job(way: &str) -> Option<Ready> {
    let bytes = || {
        from_text(|address, cents, out: &mut Emitter<&[u8], u64>| {
            out.emit(address, cents);
            Ok(())
        })
    };
    Some(match way {
        "fold" => bytes().fold(add).reduce(|key, cents, out| total(key, cents, out)),
        "combine" => bytes()
            .combine(|address, cents, out| {
                out.emit(address, cents.sum());
                Ok(())
            })
            .reduce(|key, cents, out| total(key, cents, out)),
        "bytes" => bytes().reduce(|key, cents, out| total(key, cents, out)),
        "str" => from_text(|address, cents, out: &mut Emitter<&str, u64>| {
            out.emit(str::from_utf8(address)?, cents);
            Ok(())
        })
        .reduce(|key, cents, out| total(key, cents, out)),
        "string" => from_text(|address, cents, out: &mut Emitter<String, u64>| {
            out.emit(str::from_utf8(address)?.to_owned(), cents);
            Ok(())
        })
        .reduce(total),
        "tuple" => tuples(),
        "serde" => borrowed_values(),
        "serde-owned" => owned_values(),
        "csv" => from_table(Csv::new().borrowing::<Visit>()),
        "json" => from_table(JsonLines::new().borrowing::<Visit>()),
        "parquet" => from_table(Parquet::new().borrowing::<Visit>()),
        _ => return None,
    })
}

fn from_text<K: Key, V: Value>(
    emit: impl Fn(&[u8], u64, &mut Emitter<K, V>) -> Result<()> + 'static,
) -> Mapped<K, V> {
    Job::new("bench").read(TextLines).map(move |line, out| {
        let mut tabs = memchr::memchr_iter(b'\t', line);
        let (address_end, day_end) = tabs.next().zip(tabs.nth(1)).context("too few columns")?;
        let digits = line[day_end + 1..].iter().take_while(|byte| byte.is_ascii_digit());
        let cents = digits.fold(0, |cents, digit| 10 * cents + u64::from(digit - b'0'));
        emit(&line[..address_end], cents, out)
    })
}

fn from_table(format: impl for<'a> InputFormat<Record<'a> = Visit<'a>>) -> Ready {
    let mapped = Job::new("bench").read(format).map(|visit, out: &mut Emitter<&str, u64>| {
        out.emit(&visit.address, visit.cents);
        Ok(())
    });
    mapped.fold(add).reduce(|key, cents, out| total(key, cents, out))
}

/// The key is the address in two pieces, and the value the cents and a count.
fn tuples() -> Ready {
    from_text(|address, cents, out: &mut Emitter<(&str, &str), (u64, u32)>| {
        out.emit(str::from_utf8(address)?.split_at(4), (cents, 1));
        Ok(())
    })
    .reduce(|(head, tail), visits, out| {
        out.emit(format_args!("{head}{tail}"), visits.map(|(cents, _)| cents).sum::<u64>());
        Ok(())
    })
}

fn borrowed_values() -> Ready {
    from_text(|address, cents, out: &mut Emitter<&[u8], Visit>| {
        out.emit(address, Visit { address: str::from_utf8(address)?.into(), cents });
        Ok(())
    })
    .reduce(|address, mut visits, out| {
        let cents = std::iter::from_fn(|| Some(visits.next()?.cents));
        out.emit(address, cents.sum::<u64>());
        Ok(())
    })
}

fn owned_values() -> Ready {
    from_text(|address, cents, out: &mut Emitter<&[u8], Serde<OwnedVisit>>| {
        out.emit(address, OwnedVisit { address: str::from_utf8(address)?.into(), cents });
        Ok(())
    })
    .reduce(|address, visits, out| {
        out.emit(address, visits.map(|visit| visit.cents).sum::<u64>());
        Ok(())
    })
}

fn add(total: &mut u64, cents: u64) {
    *total += cents;
}

fn total(address: impl Text, cents: Values<u64>, out: &mut Output) -> Result<()> {
    out.emit(address, cents.sum::<u64>());
    Ok(())
}
