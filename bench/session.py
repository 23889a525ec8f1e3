"""What every mode is given."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import provision
from bench.inputs import Inputs
from bench.workloads import WORKLOADS, Job, Workload

HOME = (provision.TARGET / "bench").resolve()
DEFAULT_SIZE = 10**9


@dataclass(frozen=True)
class Session:
    millrun: Path
    options: argparse.Namespace

    @property
    def rounds(self) -> int:
        return int(self.options.rounds)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.millrun, HOME / "inputs")

    def size(self, default: int = DEFAULT_SIZE) -> int:
        return self.options.size or default

    def chosen(self, known: Collection[str], default: Sequence[str]) -> Sequence[str]:
        """The names that `-w` gives."""
        names = default if self.options.workloads is None else self.options.workloads
        if unknown := [name for name in names if name not in known]:
            sys.exit(f"there is no workload {unknown[0]}\nhelp: choose from {', '.join(known)}")
        return names

    def workloads(self, default: Sequence[Workload]) -> list[Workload]:
        names = self.chosen(WORKLOADS, [workload.name for workload in default])
        return [WORKLOADS[name] for name in names]

    def jobs(self, default: Sequence[Workload], size: int = DEFAULT_SIZE) -> Iterator[Job]:
        """The chosen workloads, each with its input made when its turn comes."""
        return (self.job(workload, self.size(size)) for workload in self.workloads(default))

    def job(self, workload: Workload, size: int, home: Path = HOME) -> Job:
        inputs, size = Inputs(self.millrun, home / "inputs"), workload.input_bytes(size)
        folders = [inputs.folder(kind, size) for kind in workload.datasets]
        return Job(workload, folders, home / "output")
