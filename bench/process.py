"""Run a command whose chatter matters only if it fails."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

# One would send the embedded runs to a cluster, and one cost Python a system call for each line.
UNWANTED_VARIABLES = ["MILLRUN_JOBTRACKER", "PYTHONUNBUFFERED"]


class Printed(NamedTuple):
    stdout: str
    stderr: str


def run_quietly(command: Command) -> Printed:
    """Return what the command printed; if it fails, exit with the end of its stderr."""
    environment = {k: v for k, v in os.environ.items() if k not in UNWANTED_VARIABLES}
    # Files, since a pipe would make us wait for any process that outlives the command.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status = subprocess.call(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        stdout.seek(0)
        stderr.seek(0)
        printed = Printed(stdout.read().decode(), stderr.read().decode(errors="replace"))
    if status != 0:
        words = shlex.join(map(str, command))
        sys.exit(f"{printed.stderr[-3000:]}\nexit status {status} from: {words}")
    return printed
