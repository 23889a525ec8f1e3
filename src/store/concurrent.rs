//! Makes many calls to a file system at once, since each may wait for a server.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

/// Shared by the whole process, so that calls within calls do not multiply threads and connections.
static SPARE_THREADS: AtomicUsize = AtomicUsize::new(32);

struct Permit;

impl Permit {
    fn take() -> Option<Self> {
        SPARE_THREADS.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).ok().map(|_| Self)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        SPARE_THREADS.fetch_add(1, Relaxed);
    }
}

/// The outcome of calling `ask` on each item in turn: all answers in order, or the first error.
pub fn ask_all<T: Sync, A: Send, E: Send>(
    items: &[T],
    ask: impl Fn(&T) -> Result<A, E> + Sync,
) -> Result<Vec<A>, E> {
    // Items are begun in order, so all before one that fails are answered.
    let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        let mut answers = Vec::new();
        while !has_failed.load(Relaxed) {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { break };
            answers.push((index, ask(item).inspect_err(|_| has_failed.store(true, Relaxed))));
        }
        answers
    };
    let mut answers = thread::scope(|scope| {
        let start = |permit: Permit| {
            let help = move || (work(), drop(permit)).0;
            thread::Builder::new().spawn_scoped(scope, help).ok()
        };
        let is_wanted = |_: &usize| next.load(Relaxed) < items.len();
        let helpers = (1..items.len()).take_while(is_wanted).map_while(|_| start(Permit::take()?));
        let helpers: Vec<_> = helpers.collect();
        let mut answers = work();
        for helper in helpers {
            answers.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        answers
    });
    answers.sort_unstable_by_key(|(index, _)| *index);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_within_calls_answer_in_order_and_fail_with_the_first_error() {
        let items = Vec::from_iter(0..50);
        let pairs = |bad: fn(u32) -> bool| {
            ask_all(&items, |tens| {
                ask_all(&items, |ones| {
                    let number = 50 * tens + ones;
                    if bad(number) { Err(number) } else { Ok(number) }
                })
            })
        };
        assert_eq!(pairs(|_| false).unwrap().concat(), Vec::from_iter(0..2_500));
        assert_eq!(pairs(|number| number >= 777 && number % 7 == 0), Err(777));
    }
}
