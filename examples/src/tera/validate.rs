//! Checks that files in the order of their names are sorted as one, and adds up their records'
//! checksums, which no order changes.

use millrun::input::Location;
use millrun::{Emitter, Job, Output, Ready, Result, Values, ensure};

use super::{KEY_BYTES, Record, TeraRecords};

/// A split's first file, first key, last key and checksum.
type Summary = (String, u128, u128, u128);

pub fn validate() -> Ready {
    Job::new("teravalidate")
        .read(TeraRecords)
        .map_with(
            |_| Ok(None),
            add,
            |summary, out| {
                summary.into_iter().for_each(|summary| out.emit((), summary));
                Ok(())
            },
        )
        .reduce(join_splits)
        .reduces(1)
}

fn add(
    summary: &mut Option<Summary>,
    (file, record): (&Location, &Record),
    _: &mut Emitter<(), Summary>,
) -> Result<()> {
    let key = record[..KEY_BYTES].iter().fold(0, |key, &byte| key << 8 | u128::from(byte));
    let (_, _, last, checksum) = summary.get_or_insert_with(|| (file.to_string(), key, key, 0));
    check_order(std::mem::replace(last, key), key)?;
    *checksum += u128::from(crc_fast::crc32_iso_hdlc(record));
    Ok(())
}

/// The summaries arrive in input order.
fn join_splits((): (), summaries: Values<Summary>, out: &mut Output) -> Result<()> {
    let (mut previous, mut total) = (0, 0);
    for (file, first, last, checksum) in summaries {
        check_order(previous, first).map_err(|error| error.context(file))?;
        (previous, total) = (last, total + checksum);
    }
    out.emit("checksum", format_args!("{total:x}"));
    Ok(())
}

fn check_order(before: u128, key: u128) -> Result<()> {
    ensure!(before <= key, "the records are not sorted: key {key:020x} follows {before:020x}");
    Ok(())
}
