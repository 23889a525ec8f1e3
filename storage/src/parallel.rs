//! Overlaps calls that each wait for a disk or a server.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::Result;

const MAX_THREADS: usize = 16;

/// A thread takes up to this many neighbours at a time.
const MAX_RUN: usize = 32;

/// With fewer items than this for each, threads cost more than they save.
const ITEMS_PER_THREAD: usize = 4;

/// Calls `each` on all `items`, unless it fails on one.
pub fn several_at_once<T: Sync>(items: &[T], each: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let run_len = (items.len() / MAX_THREADS.pow(2)).clamp(1, MAX_RUN);
    let threads = MAX_THREADS.min(items.len() / ITEMS_PER_THREAD);
    let next_run = AtomicUsize::new(0);
    let work = || {
        while let Some(run) = items.chunks(run_len).nth(next_run.fetch_add(1, Ordering::Relaxed)) {
            let stop_others = |_: &_| next_run.store(items.len(), Ordering::Relaxed);
            run.iter().try_for_each(&each).inspect_err(stop_others)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let own = work();
        let theirs = helpers.into_iter().map(|it| it.join().expect("a helper thread panicked"));
        theirs.fold(own, Result::and)
    })
}
