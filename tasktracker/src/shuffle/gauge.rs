//! Tells whether this tracker's fetches wait for the network, so that compression would pay.

use std::sync::Mutex;
use std::time::Duration;

use crate::site::lock;

/// Bytes a second on one connection. LZ4 keeps ahead of anything slower.
const SLOW: f64 = 300e6;

/// What any answer may take, and no compression would shorten.
const ROUND_TRIP: Duration = Duration::from_millis(1);

/// An answer's weight falls to a third with each so many bytes that follow it.
const MEMORY_BYTES: f64 = 16e6;

/// Seconds of waiting, so that a hiccup alone does not count.
const LEAST_EVIDENCE: f64 = 0.01;

/// Recent bytes, and the seconds that they took.
#[derive(Default)]
pub struct Gauge(Mutex<(f64, f64)>);

impl Gauge {
    pub fn note_answer(&self, wire_bytes: u64, network_time: Duration) {
        let (bytes, seconds) = &mut *lock(&self.0);
        let weight = (-(wire_bytes as f64) / MEMORY_BYTES).exp();
        *bytes = *bytes * weight + wire_bytes as f64;
        *seconds = *seconds * weight + network_time.saturating_sub(ROUND_TRIP).as_secs_f64();
    }

    pub fn is_slow(&self) -> bool {
        let (bytes, seconds) = *lock(&self.0);
        seconds > LEAST_EVIDENCE.max(bytes / SLOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_networks_speed_and_ignores_round_trips() {
        let gauge = Gauge::default();
        let answers = |count, bytes, micros| {
            (0..count).for_each(|_| gauge.note_answer(bytes, Duration::from_micros(micros)));
            gauge.is_slow()
        };
        assert!(!answers(10_000, 100, 500), "tiny answers");
        assert!(answers(1, 8 << 20, 67_000), "1 Gbit/s");
        assert!(!answers(4, 8 << 20, 6_700), "10 Gbit/s");
        assert!(answers(1_000, 64 << 10, 5_000), "small answers on a crowded link");
    }
}
