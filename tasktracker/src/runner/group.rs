//! A child process together with everything that it starts.

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;

/// Kills the group when dropped. Its id is safe to use only until its leader has been waited for.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub fn led_by(child: &Child) -> Self {
        Self(child.id().and_then(|id| Pid::from_raw(id as i32)))
    }

    pub fn id(&self) -> Option<Pid> {
        self.0
    }

    pub fn kill(&mut self) {
        if let Some(id) = self.0.take() {
            // Fails only if all have ended.
            let _ = kill_process_group(id, Signal::KILL);
        }
    }

    pub fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}
