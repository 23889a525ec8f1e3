"""Race with input and output on a storage server."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.contestants import Contestant
from bench.process import Command, run_quietly
from bench.race import Timing, race
from bench.workloads import Job


@dataclass(frozen=True)
class Moved:
    """A contestant that is given the server's folders in place of the local ones."""

    inner: Contestant
    uri: Callable[[Path], str]

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def runs_once(self) -> bool:
        return self.inner.runs_once

    def version(self) -> str:
        return self.inner.version()

    def command(self, job: Job) -> Command | None:
        moved: dict[str | Path, str] = {it: self.uri(it) for it in [*job.inputs, job.output]}
        command = self.inner.command(job)
        return command and [moved.get(word, word) for word in command]


@dataclass(frozen=True)
class Server:
    millrun: Path
    root: str
    warm_up: bool = True

    def uri(self, folder: Path) -> str:
        return f"{self.root}/{folder.name}"

    def race(self, job: Job, contestants: Sequence[Contestant], rounds: int) -> dict[str, Timing]:
        for folder in job.inputs:
            self._fs("-put", folder, self.uri(folder))
        times = race(
            job,
            [Moved(each, self.uri) for each in contestants],
            rounds,
            self._time,
            warm_up=self.warm_up,
        )
        self._fs("-rm", "-r", *map(self.uri, job.inputs))
        return times

    def _time(self, command: Command, output: Path) -> float:
        """Leaves the output in the local folder, to be checked."""
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        start = time.perf_counter()
        run_quietly(command)
        seconds = time.perf_counter() - start
        self._fs("-get", self.uri(output), output)
        self._fs("-rm", "-r", self.uri(output))
        return seconds

    def _fs(self, *arguments: str | Path) -> None:
        run_quietly([self.millrun, "fs", *arguments])
