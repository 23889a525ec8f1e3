//! Advice to the kernel and the allocator. It changes no contents, and may go unheeded.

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

/// Gives the system back the memory that has been freed, which the allocator would keep.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointers, and leaves all memory that is in use alone.
    unsafe {
        libc::malloc_trim(0);
    }
}
