"""Time the contestants on one job."""

from __future__ import annotations

import math
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.check import Checker
from bench.contestants import Contestant
from bench.process import Command, run_quietly
from bench.workloads import Job, parts


class Timing(NamedTuple):
    median: float
    # Whether it is one run with no warm-up, where the others had more.
    is_single: bool = False


def is_ours(contestant: str) -> bool:
    return contestant.startswith("Millrun")


def race(
    job: Job,
    contestants: Sequence[Contestant],
    rounds: int,
    timer: Callable[[Command, Path], float] | None = None,
    *,
    warm_up: bool = True,
    cut_off: float = math.inf,
    unit: str = "s",
) -> dict[str, Timing]:
    """The seconds, or what else `timer` measures, of each contestant that takes part.

    A peer whose warm-up takes over `cut_off` times as long as the best peer's is not run again.
    """
    commands = {each.name: command for each in contestants if (command := each.command(job))}
    if not commands:
        return {}
    checker = Checker(job)

    def turn(name: str, label: str) -> float:
        seconds = (timer or time_command)(commands[name], job.output)
        checker.check(name)
        print(f"{job.workload.name}, {label}: {name} {seconds:.3f} {unit}", file=sys.stderr)
        return seconds

    slow = [each.name for each in contestants if each.runs_once and each.name in commands]
    first = {name: turn(name, "warm-up") for name in commands if warm_up and name not in slow}
    peers = {name: seconds for name, seconds in first.items() if not is_ours(name)}
    single = {name: it for name, it in peers.items() if it > cut_off * min(peers.values())}
    times: dict[str, list[float]] = {name: [] for name in commands if name not in [*slow, *single]}
    # Taking turns spreads the machine's slow spells over all contestants.
    for number in range(1, rounds + 1):
        for name, seconds in times.items():
            seconds.append(turn(name, f"round {number}"))
    single |= {name: turn(name, "only run") for name in slow}
    shutil.rmtree(job.output)
    return {
        name: Timing(single[name], True)
        if name in single
        else Timing(statistics.median(times[name]))
        for name in commands
    }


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
