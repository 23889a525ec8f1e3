"""Print the results as Markdown."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

from bench.contestants import CORES, Contestant, Millrun


def table(results: dict[str, dict[str, float]], contestants: list[Contestant]) -> str:
    """A row for each workload: seconds, then how many times faster than the fastest peer."""
    names = [each.name for each in contestants if any(each.name in r for r in results.values())]
    ours = [each.name for each in contestants if isinstance(each, Millrun) and each.name in names]
    rows = [["Workload", *names, *(f"Fastest peer / {name}" for name in ours)]]
    rows.append(["---", *["---:"] * (len(rows[0]) - 1)])
    for workload, seconds in results.items():
        best = min((time for name, time in seconds.items() if name not in ours), default=None)
        times = [_seconds(seconds[name]) if name in seconds else "" for name in names]
        ratios = [
            f"{best / seconds[name]:.2f}\N{MULTIPLICATION SIGN}" if best else "" for name in ours
        ]
        rows.append([workload, *times, *ratios])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:.2f}"


def setting(contestants: list[Contestant]) -> str:
    memory_gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()} {platform.release()}"
    versions = dict.fromkeys(each.version() for each in contestants)
    return (
        f"- Hardware: {_processor()}, {CORES} cores, {memory_gib:.0f} GiB, {system}\n"
        f"- Versions: {', '.join(versions)}, Python {platform.python_version()}"
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text() if info.exists() else "", re.M)
    return model[1] if model else platform.machine()
