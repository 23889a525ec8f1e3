"""Whether time grows in step with an input of ten times the memory."""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench import memory, report
from bench.check import Checker
from bench.contestants import CORES, Millrun
from bench.race import time_command
from bench.session import HOME, Session
from bench.workloads import SORT, WORDCOUNT, Workload

SIZE = 10 * 10**9
GROWTH = 10
BUDGET_MB = 1000
# With the default sort buffer of 256 MiB, no more fit in the budget.
MOST_TASKS = 3
SAMPLE_SECONDS = 0.1


def main(session: Session) -> None:
    """time 10G in 1 GB of memory, beside a tenth of that input"""
    size = session.size(SIZE)
    # The input, the maps' output and the job's.
    if shutil.disk_usage(HOME).free < 3.3 * size:
        sys.exit(f"{HOME} needs {3.3 * size / 1e9:.0f} GB free\nhelp: give a smaller --size")
    rows, most = [], 0.0
    for workload in session.workloads([SORT, WORDCOUNT]):
        (small, small_mb), (large, large_mb) = (
            _measure(session, workload, each) for each in (size // GROWTH, size)
        )
        most = max(most, small_mb, large_mb)
        times = [report.seconds(small), report.seconds(large), report.times(large / small)]
        rows.append([workload.name, *times, f"{small_mb:.0f} MB", f"{large_mb:.0f} MB"])
    sizes = [f"{each / 1e9:g} GB" for each in (size // GROWTH, size)]
    header = ["Workload", *(f"Seconds, {each}" for each in sizes), "Ratio"]
    print(report.markdown([*header, *(f"Memory, {each}" for each in sizes)], rows))
    print(
        f"\n- Median of {session.rounds}. Memory is the sum of all Millrun's processes' peak "
        "resident sizes, in the worst run. The page cache is neither counted nor limited"
    )
    print(report.setting([Millrun("Millrun", session.millrun)]))
    if most > BUDGET_MB:
        sys.exit(f"{most:.0f} MB is over the budget of {BUDGET_MB} MB")


def _measure(session: Session, workload: Workload, size: int) -> tuple[float, float]:
    """The median seconds, and the most megabytes."""
    if CORES > MOST_TASKS:
        limit = ("-D", f"mapreduce.local.map.tasks.maximum={MOST_TASKS}")
        workload = replace(workload, arguments=(*workload.arguments, *limit))
    with tempfile.TemporaryDirectory(prefix="large-", dir=HOME) as home:
        job = session.job(workload, size, Path(home))
        command, checker = Millrun("Millrun", session.millrun).command(job), Checker(job)
        runs = []
        for _ in range(1 + session.rounds):
            # The kernel keeps each process's peak, so a spike between two samples counts too.
            run = memory.watched(lambda: time_command(command, job.output), "VmHWM", SAMPLE_SECONDS)
            checker.check("Millrun")
            print(f"{job.inputs[-1].name}: {run[0]:.2f} s, {run[1]:.0f} MB", file=sys.stderr)
            runs.append(run)
    return statistics.median(seconds for seconds, _ in runs[1:]), max(peak for _, peak in runs)
