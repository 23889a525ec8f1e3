//! What makes writing files and pipes cheaper, where the system has it.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};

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
