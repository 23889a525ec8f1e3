"""A cluster for the browser to look at."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import provision
from interop.shims import Site, wait_until


class Cluster:
    """Each process has a log of its name in `site.work`, and each daemon a directory."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.millrun = provision.millrun()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def log(self, name: str) -> str:
        return (self.site.work / f"{name}.log").read_text()

    def start(self, name: str, *arguments: str, until: str) -> re.Match[str]:
        """Return what it says that matches `until`."""
        process = self.site.start(self.millrun, *arguments, log=self.site.work / f"{name}.log")
        self.processes[name] = process
        wait_until(until, lambda: process.poll() is not None or re.search(until, self.log(name)))
        said = re.search(until, self.log(name))
        assert said, self.log(name)
        return said

    def start_master(self, *options: str) -> str:
        """Return the link that it prints."""
        arguments = ["jobtracker", "--dir=master", *options]
        return self.start("master", *arguments, until=r"the pages are at (\S+)\n")[1]

    def start_tracker(self, name: str, *options: str) -> None:
        self.start(name, "tasktracker", "--dir", name, "--name", name, *options, until="joined")

    def stream(self, name: str, *arguments: str) -> str:
        """Start a streaming job, and return its id."""
        named = ["streaming", "-D", f"mapreduce.job.name={name}", *arguments]
        number = len(self.processes)
        client = f"client{number}"
        job = self.start(client, *named, "-output", f"out{number}", until=r"Running job: (\S+)\n")[
            1
        ]
        self.processes[job] = self.processes.pop(client)
        return job

    def kill(self, name: str) -> None:
        self.processes[name].kill()
        self.processes[name].wait()

    def ask(self, *arguments: str) -> str:
        return self.site.run(self.millrun, *arguments).stdout.strip()

    def write(self, name: str, text: str) -> None:
        path = self.site.work / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


@contextmanager
def prepared() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="ui-") as temp, ExitStack() as processes:
        environment = {
            "PATH": os.defpath,
            "TMPDIR": temp,
            # The default, which is free in this network namespace.
            "MILLRUN_JOBTRACKER": "127.0.0.1:8021",
            "MILLRUN_SECRET_FILE": str(Path(temp, "master/secret")),
        }
        yield Cluster(Site(Path(temp), environment, processes))
