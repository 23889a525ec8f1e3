//! MinHash: two texts' signatures agree in about the share of their runs of words that they have in
//! common, which is their Jaccard similarity.

use xxhash_rust::xxh3::xxh3_64;

pub const HASHES: usize = 128;

pub struct Sketcher {
    run_len: usize,
    /// Odd, so that each permutes the 32-bit numbers.
    factors: [u32; HASHES],
    words: Vec<[u8; 8]>,
}

impl Sketcher {
    pub fn new(run_len: usize) -> Self {
        let factors = std::array::from_fn(|index| xxh3_64(&[index as u8]) as u32 | 1);
        Self { run_len, factors, words: Vec::new() }
    }

    /// The least hash of any run under each permutation, lowest byte first. Case and punctuation do
    /// not count. `None` for a text without words.
    pub fn signature(&mut self, text: &str) -> Option<[[u8; 4]; HASHES]> {
        self.words.clear();
        for word in text.to_lowercase().split(|it: char| !it.is_alphanumeric()) {
            let pieces = word.split_inclusive(stands_alone);
            self.words.extend(pieces.map(|piece| xxh3_64(piece.as_bytes()).to_le_bytes()));
        }
        let mut least = [i32::MAX; HASHES];
        for run in self.words.windows(self.run_len.min(self.words.len()).max(1)) {
            let hash = xxh3_64(run.as_flattened()) as u32;
            for (least, factor) in least.iter_mut().zip(self.factors) {
                *least = (*least).min(hash.wrapping_mul(factor) as i32);
            }
        }
        (!self.words.is_empty()).then(|| least.map(i32::to_le_bytes))
    }
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer have no spaces, so each character is a word.
fn stands_alone(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

/// The share of places in which two signatures agree.
pub fn similarity(one: &[u8], other: &[u8]) -> f64 {
    one.iter().zip(other).map(|(a, b)| u32::from(a == b)).sum::<u32>() as f64 / HASHES as f64
}

/// The longest bands of which nine in ten pairs at `threshold` share one. Longer bands are fewer, and
/// bring fewer unlike documents together.
pub fn band_len(threshold: f64) -> usize {
    let misses = |len: usize| {
        let shares_band = (0..len).fold(1.0, |chance, _| chance * threshold);
        (0..HASHES / len).fold(1.0, |chance, _| chance * (1.0 - shares_band))
    };
    (1..=32).rev().find(|&len| misses(len) <= 0.1).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(one: &str, other: &str) -> f64 {
        let sketch = |text| Sketcher::new(1).signature(text).unwrap().map(|hash| hash[0]);
        similarity(&sketch(one), &sketch(other))
    }

    #[test]
    fn signatures_agree_as_often_as_the_words_do() {
        let words = |from: u32| (from..from + 300).map(|it| format!("w{it} ")).collect::<String>();
        for (shift, jaccard) in [(33, 0.8), (100, 0.5), (300, 0.0)] {
            let errors =
                (0..50).map(|it| estimate(&words(it * 999), &words(it * 999 + shift)) - jaccard);
            let errors: Vec<_> = errors.collect();
            assert!((errors.iter().sum::<f64>() / 50.0).abs() < 0.02, "biased at {jaccard}");
            assert!(errors.iter().all(|error| error.abs() < 0.16), "{errors:?}");
        }
    }

    #[test]
    fn case_and_punctuation_do_not_count_and_chinese_needs_no_spaces() {
        assert_eq!(estimate("The mill, the RACE.", "race the mill"), 1.0);
        assert_eq!(estimate("水车转动", "转动，水车"), 1.0);
        assert_eq!(Sketcher::new(5).signature(" ?! "), None);
    }
}
