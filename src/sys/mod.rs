//! Calls that only some systems have, each with a portable fall-back.
#![allow(unsafe_code)]

mod vector;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

pub use vector::{byte_mask, copy_short, first_16, prefetch, prefetch_whole, white_space_mask};

/// Asks for huge pages behind `memory`, which spares random access most of its TLB misses.
pub fn prefer_huge_pages<T>(memory: &[T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = memory.as_ptr().addr();
        let first = start.next_multiple_of(HUGE_PAGE);
        let end = (start + size_of_val(memory)) / HUGE_PAGE * HUGE_PAGE;
        if first < end {
            let address = memory.as_ptr().with_addr(first).cast_mut().cast();
            // SAFETY: the range lies inside `memory`, and this advice leaves its contents alone.
            unsafe { libc::madvise(address, end - first, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}

/// Has the allocator keep a task's buffers for the next task, which spares it their page faults.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take no pointers.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// Starts writing part of a file to disk without waiting, so that the final sync is short.
pub fn start_write_back(file: &File, offset: u64, len: u64) {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers. A failure resurfaces in the final sync.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, offset, len);
}

/// Frees the cached pages of a file's first `len` bytes, as far as they are on disk by now.
pub fn drop_written_pages(file: &File, len: u64) {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers, and is only advice.
    unsafe {
        libc::posix_fadvise(file.as_raw_fd(), 0, len as _, libc::POSIX_FADV_DONTNEED);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, len);
}

/// Gives a pipe a larger buffer, so that its two ends wake each other less often.
pub fn enlarge_pipe(pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers. If the user's quota is used up, the size stays.
    unsafe {
        libc::fcntl(pipe.as_fd().as_raw_fd(), libc::F_SETPIPE_SZ, 256 << 10);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = pipe;
}

/// Reserves a new file's blocks at once, which makes filling it a third cheaper. It is only advice.
pub fn reserve_blocks(file: &File, len: u64) {
    #[cfg(target_os = "linux")]
    if is_on_local_disk(file) {
        // SAFETY: the call takes no pointers.
        unsafe { libc::fallocate(file.as_raw_fd(), libc::FALLOC_FL_KEEP_SIZE, 0, len as _) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, len);
}

/// A second handle on `file`, whose writes bypass the cache and must be aligned.
pub fn reopen_for_direct_writes(file: &File) -> Option<File> {
    #[cfg(target_os = "linux")]
    if is_on_local_disk(file) {
        use std::os::unix::fs::OpenOptionsExt;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        return File::options().write(true).custom_flags(libc::O_DIRECT).open(path).ok();
    }
    let _ = file;
    None
}

#[cfg(target_os = "linux")]
fn is_on_local_disk(file: &File) -> bool {
    const EXT4_AND_XFS: [u32; 2] = [0xef53, 0x5846_5342];
    file_system_type(file).is_some_and(|kind| EXT4_AND_XFS.contains(&kind))
}

/// Whether files in `dir` are kept in memory, and not on a disk.
pub fn is_in_memory(dir: &std::path::Path) -> bool {
    const TMPFS_AND_RAMFS: [u32; 2] = [0x0102_1994, 0x8584_58f6];
    let kind = File::open(dir).ok().and_then(|dir| file_system_type(&dir));
    kind.is_some_and(|kind| TMPFS_AND_RAMFS.contains(&kind))
}

fn file_system_type(file: &File) -> Option<u32> {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid `statfs`, which the call fills in.
    unsafe {
        let mut info: libc::statfs = std::mem::zeroed();
        (libc::fstatfs(file.as_raw_fd(), &mut info) == 0).then_some(info.f_type as u32)
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = file;
        None
    }
}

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

/// Gives the system back the memory that has been freed, which the allocator would keep.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointers, and leaves all memory that is in use alone.
    unsafe {
        libc::malloc_trim(0);
    }
}
