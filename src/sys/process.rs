//! Processes, their sessions and their users.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// Takes over standard input and leaves `/dev/null` in its place.
pub fn take_stdin() -> io::Result<OwnedFd> {
    let taken = io::stdin().as_fd().try_clone_to_owned()?;
    let null = File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and descriptor 0 stays open for std's handle.
    if unsafe { libc::dup2(null.as_raw_fd(), 0) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(taken)
}

/// The name that Hadoop would know this user by. A cluster runs every job under its own account.
pub fn user_name() -> String {
    let names = ["HADOOP_USER_NAME", "USER", "LOGNAME"].into_iter().flat_map(std::env::var);
    names.into_iter().find(|name| !name.is_empty()).unwrap_or_else(|| {
        let (mut text, mut found) = ([0; 4096], std::ptr::null_mut());
        // SAFETY: all zeros is a valid `passwd`. The call fills it in with pointers into `text`,
        // whose length it is told, and says through `found` whether it has.
        unsafe {
            let (uid, mut account) = (libc::getuid(), std::mem::zeroed());
            libc::getpwuid_r(uid, &mut account, text.as_mut_ptr(), text.len(), &mut found);
            match found.is_null() {
                true => uid.to_string(),
                false => std::ffi::CStr::from_ptr(account.pw_name).to_string_lossy().into(),
            }
        }
    })
}

/// Has the command's process lead a session, which holds all that it starts and has no terminal.
pub fn start_in_new_session(command: &mut std::process::Command) {
    let leave = || {
        // SAFETY: the call takes no pointers.
        if unsafe { libc::setsid() } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: `leave` makes one call, which may be made between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, leave) };
}

/// The processes of a session. None where there is no `/proc`.
pub fn session_members(session: i32) -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // SAFETY: the call takes no pointers.
    processes.filter(move |&process| unsafe { libc::getsid(process) } == session)
}

/// Kills all processes of the session that `leader` leads, even if that is this one.
pub fn kill_session(leader: i32) {
    // SAFETY: the call takes no pointers. It fails only for a process that has ended.
    let kill = |target| _ = unsafe { libc::kill(target, libc::SIGKILL) };
    let mut killed = std::collections::BTreeSet::from([leader]);
    if leader != std::process::id() as i32 {
        kill(leader);
    }
    // Again and again, since a process may start another while the rest are listed.
    let mut known = 0;
    while std::mem::replace(&mut known, killed.len()) < killed.len() {
        session_members(leader).filter(|&it| killed.insert(it)).for_each(kill);
    }
    kill(-leader);
}

/// Ends this process and, if it leads a session, everything it started.
pub fn exit_with_descendants() -> ! {
    kill_session(std::process::id() as i32);
    // SAFETY: the call takes no pointers.
    unsafe { libc::_exit(1) }
}

/// Returns once the other end of `socket` has been closed. What it sends wakes nobody here.
pub fn wait_for_hangup(socket: impl AsFd) {
    let mut wanted =
        libc::pollfd { fd: socket.as_fd().as_raw_fd(), events: libc::POLLHUP, revents: 0 };
    // SAFETY: the call is told of one `pollfd`, which outlives it. It fails if a signal comes.
    while unsafe { libc::poll(&mut wanted, 1, -1) } < 1 {}
}
