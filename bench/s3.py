"""Race with input and output on a throwaway S3 server, which shares this machine's cores."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import seaweed
from bench.contestants import Contestant
from bench.process import Command, run_quietly
from bench.race import race
from bench.workloads import Job

# DuckDB would have to download an extension.
CONTESTANTS = ["millrun", "cluster", "polars"]


def uri(folder: Path) -> str:
    return f"s3://test/{folder.name}"


@dataclass(frozen=True)
class OnS3:
    """A contestant that is given the bucket's folders in place of the local ones."""

    inner: Contestant

    @property
    def name(self) -> str:
        return self.inner.name

    def version(self) -> str:
        return self.inner.version()

    def command(self, job: Job) -> Command | None:
        moved: dict[str | Path, str] = {it: uri(it) for it in [*job.inputs, job.output]}
        command = self.inner.command(job)
        return command and [moved.get(word, word) for word in command]


@dataclass(frozen=True)
class Server:
    millrun: Path

    def race(self, job: Job, contestants: list[Contestant], rounds: int) -> dict[str, float]:
        for folder in job.inputs:
            self._fs("-put", folder, uri(folder))
        times = race(job, [OnS3(each) for each in contestants], rounds, self._time)
        self._fs("-rm", "-r", *map(uri, job.inputs))
        return times

    def _time(self, command: Command, output: Path) -> float:
        """Leaves the output in the local folder, to be checked."""
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        start = time.perf_counter()
        run_quietly(command)
        seconds = time.perf_counter() - start
        self._fs("-get", uri(output), output)
        self._fs("-rm", "-r", uri(output))
        return seconds

    def _fs(self, *arguments: str | Path) -> None:
        run_quietly([self.millrun, "fs", *arguments])


@contextmanager
def started(millrun: Path) -> Iterator[Server]:
    """Points every command that is run from now on at the server."""
    with seaweed.started() as environment:
        os.environ.clear()
        os.environ.update(environment)
        yield Server(millrun)
