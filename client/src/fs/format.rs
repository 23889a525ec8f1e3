//! Sizes, times and tables, as Hadoop prints them.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// In bytes or, if `is_rounded`, as in `1.5 K`.
pub fn size(bytes: u64, is_rounded: bool) -> String {
    if !is_rounded || bytes < 1024 {
        return bytes.to_string();
    }
    let tenths = |power: u32| (u128::from(bytes) * 10 + (1 << (10 * power - 1))) >> (10 * power);
    let exact = bytes.ilog2() / 10;
    // Rounding may carry into the next unit.
    let power = if tenths(exact) >= 10_240 { exact + 1 } else { exact };
    let unit = b"KMGTPE"[power as usize - 1] as char;
    match bytes % (1 << (10 * power)) {
        0 => format!("{} {unit}", bytes >> (10 * power)),
        _ => format!("{}.{} {unit}", tenths(power) / 10, tenths(power) % 10),
    }
}

pub fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or_default()
}

/// To the minute, in this machine's time zone.
pub fn local_time(time: SystemTime) -> String {
    timestamp(time).to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// To the second.
pub fn utc_time(time: SystemTime) -> String {
    timestamp(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The width that each column needs.
pub fn widths<'a, const N: usize>(rows: impl Iterator<Item = &'a [String; N]>) -> [usize; N] {
    rows.fold([0; N], |most, row| std::array::from_fn(|at| most[at].max(row[at].chars().count())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_half_up_and_carry() {
        let sizes = [1023, 1024, 1025, 1280, (1 << 20) - 1, u64::MAX].map(|it| size(it, true));
        assert_eq!(sizes, ["1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "16.0 E"]);
    }
}
