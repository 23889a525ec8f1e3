"""What all contestants have in common."""

from __future__ import annotations

import os
from typing import Protocol

from bench.process import Command
from bench.workloads import Job

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MEMORY_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


class Contestant(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def runs_once(self) -> bool:
        """Whether it is so slow that it gets a single run, with no warm-up."""

    def version(self) -> str: ...

    def command(self, job: Job) -> Command | None:
        """What to run, given that the output folder is absent; None to sit the workload out."""


def streaming_paths(job: Job) -> Command:
    return ["-input", *job.inputs, "-output", job.output]
