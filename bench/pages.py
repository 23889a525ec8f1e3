"""How quickly the pages answer under a rush of clients, and for a job of 100,000 tasks."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from bench.cluster import MASTER, Cluster
from bench.process import run_quietly

CLIENTS = 200
TASKS = 100_000
LINE = "the mill turns the stone\n"
PAUSE_SECONDS = 0.02

HEADER = [
    "| While | Page | Requests | Median, ms | 99%, ms | Slowest, ms | Largest, KB |",
    "| --- | --- " + "| ---: " * 5 + "|",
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

    def watch(self, situation: str, paths: Sequence[str], goes_on: Callable[[], bool]) -> list[str]:
        """Ask for each page in turn, and return a row for each."""
        samples: dict[str, list[tuple[float, int]]] = {path: [] for path in paths}
        while True:
            for path in paths:
                start = time.perf_counter()
                size = len(self.get(path))
                samples[path].append(((time.perf_counter() - start) * 1e3, size))
                time.sleep(PAUSE_SECONDS)
            if not goes_on():
                return [_row(situation, path, taken) for path, taken in samples.items()]


def _row(situation: str, path: str, samples: list[tuple[float, int]]) -> str:
    times = sorted(ms for ms, _ in samples)
    figures = [statistics.median(times), times[len(times) * 99 // 100], times[-1]]
    figures.append(max(size for _, size in samples) / 1e3)
    cells = [situation, f"`{path.partition('?')[0]}`", len(times), *(f"{it:.0f}" for it in figures)]
    return f"| {' | '.join(map(str, cells))} |"


def _millrun(cluster: Cluster, *arguments: str | Path) -> list[str | Path]:
    return ["env", *cluster.environment, cluster.millrun, *arguments]


def _check_counts(client: subprocess.Popen[bytes], output: Path, lines: int) -> None:
    if client.wait() != 0:
        sys.exit(f"{output.with_suffix('.log').read_text()[-3000:]}\na client failed")
    counts = "".join(part.read_text() for part in sorted(output.glob("part-*"))).splitlines()
    words = LINE.split()
    if sorted(counts) != sorted(f"{word}\t{words.count(word) * lines}" for word in set(words)):
        sys.exit(f"{output} is wrong")


def _wordcount(
    cluster: Cluster, source: Path, output: Path, *options: str
) -> subprocess.Popen[bytes]:
    """It starts once its stdin is closed."""
    command = _millrun(cluster, "example", "wordcount", *options, source, output)
    with output.with_suffix(".log").open("wb") as log:
        held = ["sh", "-c", 'read -r _; exec "$@"', "sh", *command]
        return subprocess.Popen(held, stdin=subprocess.PIPE, stdout=log, stderr=log)


def _release(clients: Sequence[subprocess.Popen[bytes]]) -> None:
    for client in clients:
        assert client.stdin
        client.stdin.close()


def rush(cluster: Cluster) -> str:
    viewer, source = Viewer(cluster), cluster.home / "line"
    source.write_text(LINE)
    outputs = [cluster.home / f"counts{number}" for number in range(CLIENTS + 1)]
    first, *clients = [_wordcount(cluster, source, output) for output in outputs]
    _release([first])
    first.wait()
    paths = ["/", "/jobs", "/trackers", f"/job?id={viewer.newest_job()}", "/metrics"]

    start = time.perf_counter()
    _release(clients)
    situation = f"{CLIENTS} clients submit"
    rows = viewer.watch(situation, paths, lambda: any(it.poll() is None for it in clients))
    seconds = time.perf_counter() - start
    for client, output in zip([first, *clients], outputs, strict=True):
        _check_counts(client, output, 1)
    return "\n".join([*HEADER, *rows, "", f"- All {CLIENTS} succeeded, in {seconds:.1f} s"])


def large_job(cluster: Cluster) -> str:
    viewer, source, output = Viewer(cluster), cluster.home / "lines", cluster.home / "counts"
    source.write_text(LINE * TASKS)
    earlier = viewer.newest_job()
    one_line_a_map = f"-Dmapreduce.input.fileinputformat.split.maxsize={len(LINE)}"
    client = _wordcount(cluster, source, output, one_line_a_map)
    _release([client])
    while (job := viewer.newest_job()) == earlier and client.poll() is None:
        time.sleep(PAUSE_SECONDS)
    paths = [f"/job?id={job}", f"/attempts?id={job}&order=slowest"]

    def runs_a_little_longer() -> bool:
        time.sleep(0.5)
        return client.poll() is None

    rows = viewer.watch(f"{TASKS:,} tasks run", paths, runs_a_little_longer)
    _check_counts(client, output, TASKS)
    summary = json.loads(viewer.get(f"/api/jobs/{job}"))["job"]

    cluster.kill(MASTER)
    cluster.start_master()
    viewer, start = Viewer(cluster), time.perf_counter()
    rows += viewer.watch("Its first visit after a restart", paths[:1], lambda: False)
    viewer.get(f"/api/jobs/{job}/partitions")
    whole_after = time.perf_counter() - start
    rounds = iter(range(99))
    rows += viewer.watch("It is in history", paths, lambda: next(rounds, None) is not None)
    note = (
        f"- {summary['maps']['total']:,} maps took {summary['elapsed_ms'] / 1e3:.0f} s. After a "
        f"restart, its page has all attempts {whole_after:.2f} s after the first visit"
    )
    return "\n".join([*HEADER, *rows, "", note])
