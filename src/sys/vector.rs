//! Instructions that only some processors have, each with a portable fall-back.

use std::hint::select_unpredictable;

/// Starts loading the first byte of `value` into the cache.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_at(std::ptr::from_ref(value).cast());
}

/// For a small value, which may lie across two cache lines.
#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    prefetch(value);
    prefetch_at(std::ptr::from_ref(value).wrapping_add(1).cast::<i8>().wrapping_sub(1));
}

#[inline(always)]
fn prefetch_at(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and SSE is part of the x86-64 baseline.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The first 16 of `bytes`, filled up with zeros. No branch depends on the length, on which
/// `memcpy` would mispredict for about every second word of a text.
#[inline(always)]
pub fn first_16(bytes: &[u8]) -> [u8; 16] {
    let mut first = [0; 16];
    copy_short(&bytes[..bytes.len().min(16)], &mut first);
    first
}

/// [`first_16`] of no more than 16 bytes, stored in one piece.
#[inline(always)]
pub fn copy_short(bytes: &[u8], to: &mut [u8; 16]) {
    assert!(bytes.len() <= 16);
    // Every processor with this feature has AVX-512 BW and VL and BMI2, and one test is cheapest.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi2") {
        let loaded: std::arch::x86_64::__m128i;
        // SAFETY: the processor has these instructions. The mask has one bit for each of `bytes`,
        // and a masked load neither reads nor faults on the others. It is assembly because an
        // intrinsic could not be inlined into a job's code, which is built for any x86-64.
        unsafe {
            std::arch::asm!(
                "bzhi {mask:e}, {mask:e}, {len:e}",
                "kmovw k1, {mask:e}",
                "vmovdqu8 {loaded}{{k1}}{{z}}, [{bytes}]",
                mask = inout(reg) u32::MAX => _,
                len = in(reg) bytes.len(),
                bytes = in(reg) bytes.as_ptr(),
                loaded = out(xmm_reg) loaded,
                out("k1") _,
                options(readonly, nostack),
            );
        }
        return *to = bytemuck::cast(loaded);
    }
    *to = first_16_from_pieces(bytes);
}

/// Puts up to 16 bytes together from loads that overlap. Those that are too wide read zeros instead.
#[inline(always)]
fn first_16_from_pieces(bytes: &[u8]) -> [u8; 16] {
    fn ends<const N: usize>(bytes: &[u8]) -> ([u8; N], [u8; N], usize) {
        let wide = select_unpredictable(bytes.len() >= N, bytes, &[0; 8][..N]);
        let (first, last) = (wide.first_chunk(), wide.last_chunk());
        (*first.unwrap_or(&[0; N]), *last.unwrap_or(&[0; N]), wide.len() - N)
    }
    let Some(&first) = bytes.first() else { return [0; 16] };
    let start = &bytes[..bytes.len().min(8)];
    let byte = |at: usize| u64::from(start[at]) << (8 * at);
    let mut low = u64::from(first) | byte(start.len() / 2) | byte(start.len() - 1);
    let (first, last, at) = ends::<4>(start);
    low |= u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * at);
    let (_, last, at) = ends::<8>(bytes);
    let high = u64::from_le_bytes(last).unbounded_shr(64 - 8 * at as u32);
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

/// One bit for each byte that is ASCII white space: a blank, or tab through carriage return.
#[inline(always)]
pub fn white_space_mask(bytes: &[u8; 16]) -> u16 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the load covers exactly `bytes`, and SSE2 is part of the x86-64 baseline.
    unsafe {
        use std::arch::x86_64::*;
        let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
        let blanks = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b' ' as i8));
        // Moves tab to the lowest signed value, so that one comparison tests the range.
        let shifted = _mm_add_epi8(bytes, _mm_set1_epi8(128u8.wrapping_sub(b'\t') as i8));
        let controls = _mm_cmplt_epi8(shifted, _mm_set1_epi8(i8::MIN + 5));
        _mm_movemask_epi8(_mm_or_si128(blanks, controls)) as u16
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..16).fold(0, |mask, i| mask | u16::from(matches!(bytes[i], b' ' | b'\t'..=b'\r')) << i)
}

/// One bit for each of `bytes` that is `wanted`.
#[inline(always)]
pub fn byte_mask(bytes: &[u8; 16], wanted: u8) -> u16 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the load covers exactly `bytes`, and SSE2 is part of the x86-64 baseline.
    unsafe {
        use std::arch::x86_64::*;
        let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
        _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted as i8))) as u16
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..16).fold(0, |mask, i| mask | u16::from(bytes[i] == wanted) << i)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(2_000))]

        #[test]
        fn the_first_16_bytes_are_those_of_a_plain_copy(all in vec(any::<u8>(), 40), len in 0..20usize) {
            let mut expected = all[..len].to_vec();
            expected.resize(16, 0);
            prop_assert_eq!(&first_16(&all[..len])[..], &expected);
            prop_assert_eq!(&first_16_from_pieces(&all[..len.min(16)])[..], &expected);
        }
    }

    #[test]
    fn the_masks_are_right_for_every_byte_in_every_place() {
        for byte in 0..=255 {
            for place in 0..16 {
                let mut bytes = [b'x'; 16];
                bytes[place] = byte;
                let is_space = b" \t\n\x0b\x0c\r".contains(&byte);
                assert_eq!(white_space_mask(&bytes), u16::from(is_space) << place);
                assert_eq!(byte_mask(&bytes, 0xe9), u16::from(byte == 0xe9) << place);
            }
        }
    }
}
