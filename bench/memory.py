"""Measure a command's peak memory, on Linux."""

from __future__ import annotations

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from bench.process import Command, run_quietly

SAMPLE_SECONDS = 0.02


def peak_megabytes(command: Command, output: Path) -> float:
    """The most that the command's processes had resident together, at any of many moments."""
    shutil.rmtree(output, ignore_errors=True)
    peak = 0
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_quietly, command)
        while wait([running], SAMPLE_SECONDS).not_done:
            peak = max(peak, _kilobytes_below(os.getpid()))
        running.result()
    return peak * 1024 / 1e6


def _kilobytes_below(parent: int) -> int:
    total = 0
    # A process may end while it is looked at.
    with suppress(OSError):
        for thread in Path(f"/proc/{parent}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{child}/status").read_text())
                total += (int(resident[1]) if resident else 0) + _kilobytes_below(child)
    return total
