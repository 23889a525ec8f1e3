//! What a tracker says of itself to whoever monitors it.

/// Counts are since it started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
    /// Milliseconds since 1970.
    pub started_ms: u64,
    pub is_connected: bool,
    pub is_healthy: bool,
    pub slots: u32,
    pub running_attempts: u32,
    pub map_outputs: u64,
    pub attempts_succeeded: u64,
    pub attempts_failed: u64,
    /// Or lost with their input.
    pub attempts_killed: u64,
    /// Sent to other trackers.
    pub shuffle_bytes: u64,
}
