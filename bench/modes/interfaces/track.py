"""Time one command at a time on the visits, and check what it writes."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bench import report
from bench.check import Checker
from bench.process import Command
from bench.race import Timing, time_command
from bench.session import Session
from bench.workloads import SORT, SUM, Workload, parts

Row = list[str]

# A command that takes longer is not run again.
SLOW_SECONDS = 3
COLUMNS = "millrun.output.columns=address,url,day,cents:int64,agent"


class Track:
    def __init__(self, session: Session, size: int, scratch: Path) -> None:
        self.session, self.size, self.scratch = session, size, scratch
        self.millrun = session.millrun
        self.visits = session.inputs.folder("visits", size)
        self.output = scratch / "output"
        self._bytes = bytes_in(self.visits)

    @cached_property
    def totals(self) -> Checker:
        """Expects each address's total in `output`."""
        return self._checker(SUM)

    @cached_property
    def copy(self) -> Checker:
        """Expects the visits there, in any order."""
        return self.copy_of("visits")

    def copy_of(self, dataset: str) -> Checker:
        return self._checker(SORT.on("copy", dataset))

    def _checker(self, workload: Workload) -> Checker:
        job = self.session.job(replace(workload, key_end="", total_order=False), self.size)
        return Checker(replace(job, output=self.output))

    def streaming(self, source: Path, target: Path, *options: str) -> Command:
        return [self.millrun, "streaming", "-input", source, "-output", target, *options]

    def convert(self, target: Path, *options: str) -> Command:
        """A job without commands or reduces, which writes the visits as `options` say."""
        return self.streaming(
            self.visits, target, "-inputformat", "keyvaluetext", "-numReduceTasks", "0", *options
        )

    def speed(self, name: str, command: Command, checker: Checker) -> str:
        def run() -> float:
            seconds = time_command(command, self.output)
            checker.check(name)
            return seconds

        return self.megabytes_a_second(self.median(name, run))

    def megabytes_a_second(self, timing: Timing) -> str:
        return f"{self._bytes / 1e6 / timing.median:,.0f}{report.SINGLE_MARK * timing.is_single}"

    def median(self, name: str, run: Callable[[], float]) -> Timing:
        timing = Timing(run(), is_single=True)
        if timing.median < SLOW_SECONDS:
            timing = Timing(statistics.median(run() for _ in range(self.session.rounds)))
        print(f"{name}: {timing.median:.3f} s", file=sys.stderr)
        return timing


def bytes_in(folder: Path) -> int:
    return sum(part.stat().st_size for part in parts(folder))
