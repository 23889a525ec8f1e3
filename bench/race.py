"""Time the contestants on one job."""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench.check import Checker
from bench.contestants import Contestant
from bench.process import Command, run_quietly
from bench.workloads import Job, parts


def race(
    job: Job,
    contestants: list[Contestant],
    rounds: int,
    timer: Callable[[Command, Path], float] | None = None,
    *,
    warm_up: bool = True,
    unit: str = "s",
) -> dict[str, float]:
    """The median seconds, or what else `timer` measures, of each contestant that takes part."""
    commands = {each.name: command for each in contestants if (command := each.command(job))}
    if not commands:
        return {}
    checker = Checker(job)
    times: dict[str, list[float]] = {name: [] for name in commands}
    # Taking turns spreads the machine's slow spells over all contestants.
    for label in ["warm-up"] * warm_up + [f"round {n + 1}" for n in range(rounds)]:
        for name, command in commands.items():
            seconds = (timer or time_command)(command, job.output)
            checker.check(name)
            times[name].append(seconds)
            print(f"{job.workload.name}, {label}: {name} {seconds:.3f} {unit}", file=sys.stderr)
    shutil.rmtree(job.output)
    return {name: statistics.median(seconds[-rounds:]) for name, seconds in times.items()}


def time_command(
    command: Command, output: Path, on_start: Callable[[], None] = lambda: None
) -> float:
    shutil.rmtree(output, ignore_errors=True)
    os.sync()  # Or this run would pay for writing back what came before it.
    on_start()
    start = time.perf_counter()
    run_quietly(command)
    for path in [*parts(output), output]:
        _sync(path)
    return time.perf_counter() - start


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
