"""Print the results as Markdown."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.contestants.base import CORES, MEMORY_BYTES, Contestant
from bench.race import Timing, is_ours

# For each workload, each contestant's time.
Results = dict[str, dict[str, Timing]]

SINGLE_MARK = "\N{DAGGER}"
SINGLE_NOTE = f"{SINGLE_MARK} One run, with no warm-up"
# Their times are also given as multiples of Millrun's.
COMPARED = ["Millrun cluster", "Spark", "Hadoop"]


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose columns after the first are figures."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def table(results: Results) -> str:
    """A row for each workload: seconds, then ratios."""
    names = list(dict.fromkeys(name for row in results.values() for name in row))
    ours = [name for name in names if is_ours(name)]
    compared = [name for name in COMPARED if name in names and "Millrun" in names]

    def cells(row: dict[str, Timing]) -> list[str]:
        best = min((it for name, it in row.items() if not is_ours(name)), default=None)
        return [
            *(timing(row[name]) if name in row else "" for name in names),
            *(_ratio(best, row.get(name)) for name in ours),
            *(_ratio(row.get(name), row.get("Millrun")) for name in compared),
        ]

    header = ["Workload", *names, *(f"Fastest peer / {name}" for name in ours)]
    header += [f"{name} / Millrun" for name in compared]
    return markdown(header, ([workload, *cells(row)] for workload, row in results.items()))


def has_single_runs(results: Results) -> bool:
    return any(it.is_single for row in results.values() for it in row.values())


def seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:.2f}"


def timing(it: Timing) -> str:
    return seconds(it.median) + SINGLE_MARK * it.is_single


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}\N{MULTIPLICATION SIGN}"


def _ratio(above: Timing | None, below: Timing | None) -> str:
    return times(above.median / below.median) if above and below else ""


def setting(contestants: Sequence[Contestant]) -> str:
    system = f"{platform.system()} {platform.release()}"
    versions = dict.fromkeys(each.version() for each in contestants)
    return (
        f"- Hardware: {_processor()}, {CORES} cores, {MEMORY_BYTES / 2**30:.0f} GiB, {system}\n"
        f"- Versions: {', '.join(versions)}, Python {platform.python_version()}"
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text() if info.exists() else "", re.M)
    return model[1] if model else platform.machine()
