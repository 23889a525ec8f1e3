"""A Hadoop home from `millrun shims`, for clients to find."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import provision
from conformance.run import kill_group

CLIENTS = Path(__file__).with_name("clients")
TIMEOUT_SECONDS = 120
BOOKS = {
    "first.txt": "the mill turns\nthe water runs\n\nthe café closes\n" * 40,
    "second.txt": "water turns the wheel\nand the wheel turns the stone\n" * 25,
}
WORDS = Counter("".join(BOOKS.values()).split())


@dataclass(frozen=True)
class Site:
    """A working directory that holds `BOOKS`, and an environment whose Hadoop is Millrun."""

    work: Path
    environment: dict[str, str]
    processes: ExitStack

    def start(self, *command: str | Path, log: Path) -> subprocess.Popen[bytes]:
        with log.open("wb") as file:
            process = subprocess.Popen(
                command,
                cwd=self.work,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.processes.callback(kill_group, process)
        return process

    def run(self, *command: str | Path, succeeds: bool = True) -> subprocess.CompletedProcess[str]:
        run = subprocess.run(
            command,
            cwd=self.work,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )
        assert (run.returncode == 0) == succeeds, f"{command}: {run.returncode}\n{run.stderr}"
        return run

    def fs(self, *args: str) -> str:
        return self.run("hadoop", "fs", *args).stdout


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def expect(pattern: str, text: str) -> None:
    assert re.search(pattern, text, re.DOTALL), f"no {pattern!r} in:\n{text}"


def run_checks(python: Path, *checks: Callable[[Site], None]) -> None:
    """Run each check embedded and on a cluster, with `python` first on the path."""
    millrun = provision.millrun()
    for on_cluster in (False, True):
        for check in checks:
            with _site(millrun, python) as site:
                if on_cluster:
                    _start_cluster(millrun, site)
                check(site)
            print("ok", check.__name__, "on a cluster" if on_cluster else "embedded", flush=True)


@contextmanager
def _site(millrun: Path, python: Path) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="shims-") as temp, ExitStack() as processes:
        work, scratch, home = Path(temp, "work"), Path(temp, "tmp"), Path(temp, "hadoop")
        work.mkdir()
        scratch.mkdir()
        for name, text in BOOKS.items():
            (work / name).write_text(text, "utf-8")
        # Built from nothing, so that no client finds a real Hadoop or a user's settings.
        environment = {
            "PATH": os.pathsep.join([str(home / "bin"), str(python.parent), os.defpath]),
            "HOME": temp,
            "TMPDIR": str(scratch),
            "LC_ALL": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        site = Site(work, environment, processes)
        site.run(millrun, "shims", home)
        yield site


def _start_cluster(millrun: Path, site: Site) -> None:
    master, worker = site.work.with_name("master"), site.work.with_name("worker")
    listen = "--listen=127.0.0.1:0"
    site.start(millrun, "jobtracker", "--dir", master, listen, log=master.with_suffix(".log"))
    wait_until("the JobTracker", (master / "address").exists)
    site.environment["MILLRUN_JOBTRACKER"] = (master / "address").read_text().strip()
    site.environment["MILLRUN_SECRET_FILE"] = str(master / "secret")
    site.start(millrun, "tasktracker", "--dir", worker, log=worker.with_suffix(".log"))
