//! Helpers for this crate's tests.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::Task;
use crate::model::{JobId, Location, Settings, TaskKind};
use crate::runner::protocol::JobContext;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0x6d69_6c6c);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Short strings from so few bytes that they often tie, nest and hit the encodings' special cases.
pub fn awkward_bytes(max_len: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(&[0, 1, b'a', 0xff][..]), 0..=max_len)
}

/// A map task that keeps all its files under `dir`.
pub fn task_in(dir: &Path, settings: Settings, reduces: u32) -> Task {
    let context = JobContext { settings, reduces, ..JobContext::default() };
    let attempt = JobId::default().task(TaskKind::Map, 0).attempt(0);
    let output_dir = Location::parse(dir.join("output")).unwrap();
    Task::new(context.into(), attempt, dir.to_owned(), Some(output_dir))
}
