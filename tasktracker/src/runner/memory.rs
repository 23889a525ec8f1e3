//! A runner's memory, as Linux shows it. Elsewhere nothing is measured, and no limit holds.

use rustix::process::Pid;

/// The private memory of the processes in a runner's session. Mapped files do not count.
#[cfg(target_os = "linux")]
pub fn used_bytes(runner: Pid, counts_runner: bool) -> u64 {
    let runner = runner.as_raw_pid();
    let pages = millrun::sys::session_members(runner)
        .filter(|&process| counts_runner || process != runner)
        .flat_map(procfs::process::Process::new)
        .filter_map(|process| process.statm().ok())
        .map(|memory| memory.resident.saturating_sub(memory.shared));
    pages.sum::<u64>() * procfs::page_size()
}

#[cfg(not(target_os = "linux"))]
pub fn used_bytes(_runner: Pid, _counts_runner: bool) -> u64 {
    0
}

/// All of it, or less if this process's control group has a limit.
pub fn machine_memory_mb() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) >> 20
}

/// When the machine runs out of memory, the kernel is to kill a task and not the daemon.
pub fn volunteer_for_oom_kill(runner: Pid) {
    let _ = std::fs::write(format!("/proc/{}/oom_score_adj", runner.as_raw_pid()), "1000");
}
