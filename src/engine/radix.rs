//! Sorts distinct 128-bit integers: by their highest bits until the pieces fit the nearest cache, and
//! then by comparing 64 of their bits.

const DIGIT_BITS: u32 = 11;

/// The most that are compared. The standard sort has no branches for numbers of up to 64 bits.
const MAX_COMPARED: usize = 8_192;

/// `scratch` is as long as `numbers`, and `narrow` is working memory too.
pub fn sort(numbers: &mut [u128], scratch: &mut [u128], narrow: &mut Vec<u64>) {
    if numbers.len() <= 4 {
        return numbers.sort_unstable();
    }
    if numbers.is_sorted() {
        return;
    }
    let first = numbers[0];
    let shared_bits = numbers.iter().fold(0, |bits, number| bits | number ^ first).leading_zeros();
    if numbers.len() <= MAX_COMPARED {
        return sort_narrowed(numbers, scratch, narrow, shared_bits);
    }
    let shift = (128 - shared_bits).saturating_sub(DIGIT_BITS);
    let digit = |number: u128| (number >> shift) as usize & ((1 << DIGIT_BITS) - 1);
    let mut places = [0u32; 1 << DIGIT_BITS];
    numbers.iter().for_each(|&number| places[digit(number)] += 1);
    let mut total = 0;
    places.iter_mut().for_each(|place| total += std::mem::replace(place, total));
    for &number in &*numbers {
        let place = &mut places[digit(number)];
        scratch[*place as usize] = number;
        *place += 1;
    }
    let mut start = 0;
    for end in places.into_iter().map(|end| end as usize) {
        if end > start {
            sort(&mut scratch[start..end], &mut numbers[start..end], narrow);
            numbers[start..end].copy_from_slice(&scratch[start..end]);
            start = end;
        }
    }
}

/// Sorts the first bits that differ, each number's with its index below them.
fn sort_narrowed(
    numbers: &mut [u128],
    scratch: &mut [u128],
    narrow: &mut Vec<u64>,
    shared_bits: u32,
) {
    let index_bits = numbers.len().next_power_of_two().ilog2();
    let (shift, index_mask) = (64u32.saturating_sub(shared_bits), (1 << index_bits) - 1);
    let top = |number: u128| (number >> shift) as u64 & !index_mask;
    narrow.clear();
    narrow.extend(numbers.iter().zip(0..).map(|(&number, index)| top(number) | index));
    narrow.sort_unstable();
    scratch.copy_from_slice(numbers);
    for (number, narrowed) in numbers.iter_mut().zip(&*narrow) {
        *number = scratch[(narrowed & index_mask) as usize];
    }
    // Those that tie in these bits have kept their order, which is mostly the right one.
    let mut at = 0;
    while let Some(pairs) = numbers[at..].windows(2).position(|pair| pair[0] > pair[1]) {
        let wrong = at + pairs;
        let wanted = top(numbers[wrong]);
        let is_tied = |&&number: &&u128| top(number) == wanted;
        let start = wrong - numbers[..wrong].iter().rev().take_while(is_tied).count();
        at = wrong + numbers[wrong..].iter().take_while(is_tied).count();
        match at - start {
            len if len == numbers.len() => numbers.sort_unstable(),
            len => sort(&mut numbers[start..at], &mut scratch[..len], narrow),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn numbers_that_differ_in_any_bits_are_sorted(
            len in prop::sample::select(&[5u128, 100, 9_000, 20_000][..]),
            masks in any::<[u128; 3]>(),
            shift in 0..112u32,
        ) {
            let mask = (masks[0] & masks[1] & masks[2]) >> shift << 16;
            let random = |serial: u128| xxhash_rust::xxh3::xxh3_128(&serial.to_le_bytes());
            let mut numbers = Vec::from_iter((0..len).rev().map(|it| random(it) & mask | it));
            let mut expected = numbers.clone();
            super::sort(&mut numbers, &mut expected.clone(), &mut Vec::new());
            expected.sort();
            prop_assert_eq!(numbers, expected);
        }
    }
}
