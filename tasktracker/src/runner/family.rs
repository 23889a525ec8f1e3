//! A child process together with everything that it starts.

use millrun::sys;
use rustix::process::Pid;
use tokio::process::Child;

/// The session that a child leads, which is killed when this is dropped. Unlike a process group, it
/// keeps hold of programs such as `timeout`. Its id is safe to use until its leader is waited for.
pub struct Family(Option<Pid>);

impl Family {
    pub fn led_by(child: &Child) -> Self {
        Self(child.id().and_then(|id| Pid::from_raw(id as i32)))
    }

    pub fn id(&self) -> Option<Pid> {
        self.0
    }

    pub fn kill(&mut self) {
        if let Some(id) = self.0.take() {
            sys::kill_session(id.as_raw_pid());
        }
    }

    pub fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.kill();
    }
}
