//! A runner's memory, as Linux shows it. Elsewhere nothing is measured, and no limit holds.

use rustix::process::Pid;

/// The private memory of the processes in a runner's group. Mapped files do not count.
#[cfg(target_os = "linux")]
pub fn used_bytes(runner: Pid, counts_runner: bool) -> u64 {
    let runner = runner.as_raw_pid();
    let processes = procfs::process::all_processes().into_iter().flatten().flatten();
    let pages = processes
        .filter(|process| counts_runner || process.pid != runner)
        .filter(|process| process.stat().is_ok_and(|stat| stat.pgrp == runner))
        .filter_map(|process| process.statm().ok())
        .map(|memory| memory.resident.saturating_sub(memory.shared));
    pages.sum::<u64>() * procfs::page_size()
}

#[cfg(not(target_os = "linux"))]
pub fn used_bytes(_runner: Pid, _counts_runner: bool) -> u64 {
    0
}

/// When the machine runs out of memory, the kernel is to kill a task and not the daemon.
pub fn volunteer_for_oom_kill(runner: Pid) {
    let _ = std::fs::write(format!("/proc/{}/oom_score_adj", runner.as_raw_pid()), "1000");
}
