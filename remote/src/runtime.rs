//! Runs the asynchronous libraries for callers that block.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// Not the daemon's own, so that bulk data never delays a heartbeat.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().thread_name("remote").enable_all().build();
    runtime.expect("cannot start threads")
});

pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    RUNTIME.spawn(work)
}

/// Blocks this thread, which may be any, until `work` is done.
pub fn wait<T>(work: impl Future<Output = T>) -> T {
    let _context = RUNTIME.enter();
    futures::executor::block_on(tokio::task::unconstrained(work))
}
