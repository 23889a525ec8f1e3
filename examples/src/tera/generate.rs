//! Writes the records of the sort benchmark's `gensort`, as Hadoop's teragen does.

use millrun::{Job, Ready, Rows};

use super::{KEY_BYTES, RECORD_BYTES, Record};

/// Of the benchmark's linear congruential generator, which starts from zero.
const FACTOR: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;

pub fn generate(count: u64, maps: Option<u32>) -> Ready {
    let maps = maps.unwrap_or((count / 2_500_000).clamp(4, 100_000) as u32);
    Job::new("teragen").read(Rows { count, maps }).map_only_with(
        |_| Ok(None),
        |state: &mut Option<u128>, row, out| {
            let before = state.unwrap_or_else(|| state_after(row));
            let random = state.insert(before.wrapping_mul(FACTOR).wrapping_add(INCREMENT));
            out.bytes([&record(*random, row)]);
            Ok(())
        },
        |_, _| Ok(()),
    )
}

/// Jumps ahead by squaring the generator's step.
fn state_after(steps: u64) -> u128 {
    let (mut state, mut factor, mut increment) = (0u128, FACTOR, INCREMENT);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            state = state.wrapping_mul(factor).wrapping_add(increment);
        }
        increment = increment.wrapping_mul(factor.wrapping_add(1));
        factor = factor.wrapping_mul(factor);
    }
    state
}

fn record(random: u128, row: u64) -> Record {
    let digit =
        |number: u64, place: usize| b"0123456789ABCDEF"[(number >> (4 * place)) as usize & 15];
    let mut record = [b'0'; RECORD_BYTES];
    record[..KEY_BYTES].copy_from_slice(&random.to_be_bytes()[..KEY_BYTES]);
    record[10..12].copy_from_slice(&[0x00, 0x11]);
    for place in 0..16 {
        record[43 - place] = digit(row, place);
    }
    record[44..48].copy_from_slice(&[0x88, 0x99, 0xaa, 0xbb]);
    for (place, filler) in record[48..96].rchunks_mut(4).enumerate() {
        filler.fill(digit(random as u64, place));
    }
    record[96..].copy_from_slice(&[0xcc, 0xdd, 0xee, 0xff]);
    record
}
