//! What Millrun's clients and daemons say to each other, and the connections they say it on.
//!
//! Control messages go through [`rpc`]. Bundles and map output go through [`data`], on connections
//! of their own, so that bulk never delays a heartbeat.

pub mod command;
pub mod data;
pub mod file_socket;
pub mod heartbeat;
pub mod job;
pub mod limits;
pub mod locations;
pub mod net;
pub mod report;
pub mod rpc;
pub mod splits;
pub mod umbilical;

/// Raised by any change to a message, since bincode encodes fields by position.
pub const VERSION: u32 = 4;

/// Runs file work off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and the caller with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
