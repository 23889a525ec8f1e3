"""Millrun, embedded or as the client of a cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.contestants.base import streaming_paths
from bench.process import Command, run_quietly
from bench.workloads import Job


@dataclass(frozen=True)
class Millrun:
    name: str
    binary: Path
    environment: Sequence[str] = ()
    runs_once = False

    def version(self) -> str:
        return run_quietly([self.binary, "--version"]).stdout.strip()

    def command(self, job: Job) -> Command:
        launch = ["env", *self.environment] if self.environment else []
        arguments = job.workload.arguments
        paths = streaming_paths(job) if arguments[0] == "streaming" else [*job.inputs, job.output]
        return [*launch, self.binary, *arguments, *paths]
