"""Divide a streaming job's CPU time between Millrun and the Python programs that it runs."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import resource
import shutil
import statistics
import sys

from bench.check import Checker
from bench.process import Command, run_quietly
from bench.workloads import Job

PR_SET_CHILD_SUBREAPER = 36
PYTHON_COUNTER = re.compile(r"Python CPU milliseconds=(\d+)")


def measure(job: Job, command: Command, rounds: int) -> str:
    """Describe the round with the median share. No other child process may be running."""
    # A process's CPU time is counted only if an ancestor waits for it, so adopt any orphans.
    if sys.platform != "linux" or ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit(f"{job.workload.name} needs Linux")
    checker = Checker(job)
    results = []
    for _ in range(1 + rounds):
        shutil.rmtree(job.output, ignore_errors=True)
        results.append(_run(command))
        checker.check("Millrun")
    shutil.rmtree(job.output)
    share, own, python = statistics.median_low(results[1:])
    return (
        f"Millrun's own CPU time is {share:.1%} of the job's ({own:.2f} s; Python {python:.2f} s)"
    )


def _run(command: Command) -> tuple[float, float, float]:
    before = _children_cpu_seconds()
    stderr = run_quietly(command).stderr
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    total = _children_cpu_seconds() - before

    counted = PYTHON_COUNTER.findall(stderr)
    if not counted:
        sys.exit("the job did not print the counter in which Python reports its CPU time")
    python = int(counted[-1]) / 1000
    return (total - python) / total, total - python, python


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
