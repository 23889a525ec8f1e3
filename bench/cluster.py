"""A JobTracker and two one-slot TaskTrackers on loopback."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.process import Command

TRACKERS = ["ash", "birch"]
PATIENCE_SECONDS = 20


@contextmanager
def started(millrun: Path, parent: Path) -> Iterator[list[str]]:
    """Yield the environment settings, as NAME=VALUE, that send a job to the cluster."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cluster-", dir=parent)))
        master = home / "jobtracker"
        command: Command = [millrun, "jobtracker", "--listen", "127.0.0.1:0"]
        jobtracker = stack.enter_context(_daemon(command, master))
        address, secret = _await_address(jobtracker, master), master / "secret"
        for name in TRACKERS:
            joining = ["--jobtracker", address, "--secret-file", str(secret)]
            command = [millrun, "tasktracker", *joining, "--name", name, "--slots", "1"]
            stack.enter_context(_daemon(command, home / name))
        yield [f"MILLRUN_JOBTRACKER={address}", f"MILLRUN_SECRET_FILE={secret}"]


@contextmanager
def _daemon(command: Command, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    log = folder.with_suffix(".log")
    with log.open("wb") as sink:
        process = subprocess.Popen(
            [*command, "--dir", folder], stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        )
    try:
        yield process
    finally:
        died = process.poll() is not None
        process.terminate()
        try:
            process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        if died:
            sys.exit(f"{log.read_text(errors='replace')[-3000:]}\n{folder.name} exited early")


def _await_address(jobtracker: subprocess.Popen[bytes], folder: Path) -> str:
    file = folder / "address"
    deadline = time.monotonic() + PATIENCE_SECONDS
    while jobtracker.poll() is None and time.monotonic() < deadline:
        if file.exists() and (address := file.read_text().strip()):
            return address
        time.sleep(0.02)
    sys.exit(f"the JobTracker did not start listening within {PATIENCE_SECONDS} s")
