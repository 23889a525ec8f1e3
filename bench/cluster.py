"""A JobTracker and TaskTrackers on loopback."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.process import Command

MASTER = "jobtracker"
TRACKERS = ["ash", "birch", "cedar"]
PATIENCE_SECONDS = 20


class Cluster:
    """Each daemon has a folder and a log of its name in `home`."""

    def __init__(self, millrun: Path, home: Path) -> None:
        self.millrun = millrun
        self.home = home
        self.address = "127.0.0.1:0"
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        # What comes before a daemon's command.
        self.launchers: dict[str, Command] = {}

    @property
    def environment(self) -> list[str]:
        """The settings, as NAME=VALUE, that send a job to the cluster."""
        secret = self.home / MASTER / "secret"
        return [f"MILLRUN_JOBTRACKER={self.address}", f"MILLRUN_SECRET_FILE={secret}"]

    def start_master(self) -> None:
        """Return once it listens and all trackers have joined it."""
        self._start(MASTER, [self.millrun, "jobtracker", "--listen", self.address])
        self._await(lambda log: "listening on" in log)
        self.address = (self.home / MASTER / "address").read_text().strip()
        self._await(lambda log: log.count(" is here") >= len(self.daemons) - 1)

    def start_tracker(self, name: str, slots: int = 1) -> None:
        joined = self._log(MASTER).count(" is here")
        tracker = [str(self.millrun), "tasktracker", "--name", name, "--slots", str(slots)]
        self._start(name, ["env", *self.environment, *tracker])
        self._await(lambda log: log.count(" is here") > joined)

    def kill(self, name: str) -> None:
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def stop(self) -> None:
        died = [name for name, daemon in self.daemons.items() if daemon.poll() is not None]
        for name in list(self.daemons):
            self.kill(name)
        if died:
            sys.exit(f"{self._log(died[0])[-3000:]}\n{died[0]} exited early")

    def _start(self, name: str, command: Command) -> None:
        with (self.home / f"{name}.log").open("wb") as log:
            self.daemons[name] = subprocess.Popen(
                [*self.launchers.get(name, []), *command, "--dir", self.home / name],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _log(self, name: str) -> str:
        return (self.home / f"{name}.log").read_text(errors="replace")

    def _await(self, is_ready: Callable[[str], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_ready(self._log(MASTER)):
            if time.monotonic() > deadline:
                sys.exit(f"{self._log(MASTER)[-3000:]}\nthe cluster did not start")
            time.sleep(0.005)


@contextmanager
def started(
    millrun: Path, parent: Path, trackers: Sequence[str], slots: int = 1
) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="cluster-", dir=parent) as home:
        cluster = Cluster(millrun, Path(home))
        try:
            cluster.start_master()
            for name in trackers:
                cluster.start_tracker(name, slots)
            yield cluster
        finally:
            cluster.stop()
