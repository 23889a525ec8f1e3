"""What daemons use while they have no work."""

from __future__ import annotations

import ctypes
import os
import shutil
import time

from bench import cluster, memory, report
from bench.check import Checker
from bench.contestants import Millrun
from bench.process import run_quietly
from bench.session import HOME, Session
from bench.workloads import SORT

SECONDS = 30
SIZE = 100 * 10**6
# For the trackers to remove the job's files and runners.
SETTLING_SECONDS = 2
DAEMONS = {cluster.MASTER: "JobTracker", "ash": "TaskTracker"}


def main(session: Session) -> None:
    """give the idle daemons' memory and CPU time, when new and after a sort (default size: 100M)"""
    job = session.job(SORT, session.size(SIZE))
    with cluster.started(session.millrun, HOME, ["ash", "birch"]) as running:
        daemons = [running.daemons[name].pid for name in DAEMONS]
        new = [_megabytes(daemon) for daemon in daemons]
        shutil.rmtree(job.output, ignore_errors=True)
        run_quietly(Millrun("Millrun", session.millrun, running.environment).command(job))
        Checker(job).check("Millrun cluster")
        shutil.rmtree(job.output)
        time.sleep(SETTLING_SECONDS)
        before = [_cpu_ms(daemon) for daemon in daemons]
        time.sleep(SECONDS)
        rows = [
            [name, f"{fresh:.1f}", f"{_megabytes(daemon):.1f}", f"{_cpu_ms(daemon) - spent:.1f}"]
            for name, daemon, fresh, spent in zip(
                DAEMONS.values(), daemons, new, before, strict=True
            )
        ]
    header = ["Daemon", "New, MB", "After a sort, MB", f"CPU in {SECONDS} idle seconds, ms"]
    print(report.markdown(header, rows))


def _megabytes(daemon: int) -> float:
    return sum(map(memory.megabytes, [daemon, *memory.descendants(daemon)]))


def _cpu_ms(daemon: int) -> float:
    """From the process's CPU clock, which is finer than `/proc` and counts ended threads too."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(daemon, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value) * 1e3
