"""How quickly the pages answer under a rush of clients, and for a job of 100,000 tasks."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from bench.cluster import MASTER, TRACKERS, Cluster, started
from bench.process import Command, run_quietly
from bench.session import HOME, Session

CLIENTS = 200
TASKS = 100_000
LINE = "the mill turns the stone\n"
PAUSE_SECONDS = 0.02
TARGET_MS = 100

HEADER = [
    f"| While | Requests | Median, ms | 95%, ms | Slowest, ms | Over {TARGET_MS} ms |",
    "| --- " + "| ---: " * 5 + "|",
]


class Viewer:
    def __init__(self, cluster: Cluster) -> None:
        link = json.loads(run_quietly(_millrun(cluster, "cluster", "ui", "--json")).stdout)
        self.address, self.token = urlsplit(link["url"]).netloc, link["token"]

    def get(self, path: str) -> bytes:
        """On a new connection, as a first visit is."""
        with closing(HTTPConnection(self.address)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            answer = connection.getresponse()
            if answer.status != 200:
                sys.exit(f"{path}: {answer.status} {answer.read()!r}")
            return answer.read()

    def newest_job(self) -> str | None:
        return next((job["id"] for job in json.loads(self.get("/api/jobs"))["items"]), None)

    def watch(self, paths: Sequence[str], goes_on: Callable[[list[float]], bool]) -> list[float]:
        """Ask for each page in turn, and return the milliseconds that each request took."""
        times: list[float] = []
        while not times or goes_on(times):
            for path in paths:
                start = time.perf_counter()
                self.get(path)
                times.append((time.perf_counter() - start) * 1e3)
                time.sleep(PAUSE_SECONDS)
        return times


def _row(situation: str, times: list[float]) -> str:
    slow = sorted(times)[len(times) * 95 // 100]
    late = sum(ms > TARGET_MS for ms in times)
    figures = [len(times), statistics.median(times), slow, max(times), late]
    return f"| {situation} | {' | '.join(f'{figure:.0f}' for figure in figures)} |"


def _millrun(cluster: Cluster, *arguments: str | Path) -> list[str | Path]:
    return ["env", *cluster.environment, cluster.millrun, *arguments]


def _check_counts(client: subprocess.Popen[bytes], output: Path, lines: int) -> None:
    if client.wait() != 0:
        sys.exit(f"{output.with_suffix('.log').read_text()[-3000:]}\na client failed")
    counts = "".join(part.read_text() for part in sorted(output.glob("part-*"))).splitlines()
    words = LINE.split()
    if sorted(counts) != sorted(f"{word}\t{words.count(word) * lines}" for word in set(words)):
        sys.exit(f"{output} is wrong")


def _start_together(
    commands: dict[Path, Command], prefix: Command = ()
) -> dict[Path, subprocess.Popen[bytes]]:
    """Each command is known by its output, beside which its log goes."""
    gate, opener = os.pipe()
    clients = {}
    for output, command in commands.items():
        with output.with_suffix(".log").open("wb") as log:
            held: Command = [*prefix, "sh", "-c", 'read -r _; exec "$@"', "sh", *command, output]
            clients[output] = subprocess.Popen(held, stdin=gate, stdout=log, stderr=log)
    os.close(gate)
    os.close(opener)
    return clients


def _pin(process: int, cores: set[int]) -> None:
    listed = ",".join(map(str, cores))
    run_quietly(["taskset", "--all-tasks", "--pid", "--cpu-list", listed, str(process)])


def _one_rush(cluster: Cluster, prefix: Command, wordcount: Command) -> tuple[list[float], float]:
    viewer, folder = Viewer(cluster), Path(tempfile.mkdtemp(dir=cluster.home))
    paths = ["/", "/jobs", "/trackers", f"/job?id={viewer.newest_job()}", "/metrics"]
    outputs = [folder / str(number) for number in range(CLIENTS)]
    clients = _start_together(dict.fromkeys(outputs, wordcount), prefix)
    start = time.perf_counter()
    times = viewer.watch(paths, lambda _: any(it.poll() is None for it in clients.values()))
    seconds = time.perf_counter() - start
    for output, client in clients.items():
        _check_counts(client, output, 1)
    return times, seconds


def rush(cluster: Cluster, rounds: int) -> str:
    source = cluster.home / "line"
    source.write_text(LINE)
    wordcount = _millrun(cluster, "example", "wordcount", source)
    run_quietly([*wordcount, cluster.home / "first"])
    rows, seconds = [], []
    everywhere = os.sched_getaffinity(0)
    own = {min(everywhere)}
    # A real master shares its cores with no client or tracker. The viewer stays with it.
    for where, master, others in [
        ("to a master with its own core", own, everywhere - own or own),
        ("on the master's cores", everywhere, everywhere),
    ]:
        for name, daemon in cluster.daemons.items():
            _pin(daemon.pid, master if name == MASTER else others)
        _pin(os.getpid(), master)
        prefix = ["taskset", "--cpu-list", ",".join(map(str, others))]
        runs = [_one_rush(cluster, prefix, wordcount) for _ in range(rounds)]
        times = [ms for taken, _ in runs for ms in taken]
        rows.append(_row(f"{CLIENTS} clients submit {where}", times))
        seconds.append(f"{statistics.median(taken for _, taken in runs):.1f} s")
    return "\n".join([*HEADER, *rows, "", f"- All jobs succeeded, in {' and '.join(seconds)}"])


def large_job(cluster: Cluster) -> str:
    viewer, source, output = Viewer(cluster), cluster.home / "lines", cluster.home / "counts"
    source.write_text(LINE * TASKS)
    one_line_a_map = f"-Dmapreduce.input.fileinputformat.split.maxsize={len(LINE)}"
    wordcount = _millrun(cluster, "example", "wordcount", one_line_a_map, source)
    client = _start_together({output: wordcount})[output]
    while (job := viewer.newest_job()) is None and client.poll() is None:
        time.sleep(PAUSE_SECONDS)
    paths = [f"/job?id={job}", f"/attempts?id={job}&order=slowest"]
    rows = [
        _row(f"A job of {TASKS:,} maps runs", viewer.watch(paths, lambda _: client.poll() is None))
    ]
    _check_counts(client, output, TASKS)
    summary = json.loads(viewer.get(f"/api/jobs/{job}"))["job"]

    cluster.kill(MASTER)
    cluster.start_master()
    times = Viewer(cluster).watch(paths, lambda times: len(times) < 200)
    rows.append(_row("It is in history, from the first visit after a restart", times))
    note = f"- {summary['maps']['total']:,} maps took {summary['elapsed_ms'] / 1e3:.0f} s"
    return "\n".join([*HEADER, *rows, "", note])


def main(session: Session) -> None:
    """time the web pages"""
    with started(session.millrun, HOME, TRACKERS) as cluster:
        is_rush = session.options.pages == "rush"
        print(rush(cluster, session.rounds) if is_rush else large_job(cluster))
