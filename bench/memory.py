"""Measure what processes use, on Linux."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bench.process import Command, run_quietly

Result = TypeVar("Result")


def peak_megabytes(command: Command, output: Path) -> float:
    """The most that the command's processes had resident together, at any of many moments."""
    shutil.rmtree(output, ignore_errors=True)
    return watched(lambda: run_quietly(command), "VmRSS", 0.02)[1]


def watched(work: Callable[[], Result], field: str, pause: float) -> tuple[Result, float]:
    """Also the largest sum of `field` over all child processes, in MB, sampled after each pause."""
    # Sooner at first, so that a short command is seen too.
    peak, timeout = 0.0, pause / 16
    with ThreadPoolExecutor() as threads:
        running = threads.submit(work)
        while wait([running], timeout).not_done:
            timeout = min(pause, 1.5 * timeout)
            peak = max(peak, sum(megabytes(child, field) for child in descendants(os.getpid())))
        return running.result(), peak


def megabytes(process: int, field: str = "VmRSS") -> float:
    # A process may end while it is looked at.
    with suppress(OSError):
        if found := re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return 0


def descendants(parent: int) -> list[int]:
    found = []
    with suppress(OSError):
        for thread in Path(f"/proc/{parent}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                found += [child, *descendants(child)]
    return found
