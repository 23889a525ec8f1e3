"""What a task costs, and how the JobTracker does on clusters larger than any at hand."""

from __future__ import annotations

import json
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import provision
from bench import cluster, memory, report
from bench.process import run_quietly
from bench.session import HOME, Session

TASKS = 100_000
SLOTS = 4
SHAPES = {
    "empty-parts": "Map-only, each part empty",
    "one-line-parts": "Map-only, a line in each part",
    "reduce": "A record from each map, and one reduce",
}
# Trackers, maps and reduces.
CORE_SIZES = [(100, 10_000, 10), (1_000, 100_000, 100), (10_000, 1_000_000, 1_000)]
EVENTS = ["submission", "heartbeat", "tick", "lost tracker", "report", "end"]
CONNECTED = (2_000, 1_000_000, 1_000)
CONNECTED_SECONDS = 24


def main(session: Session) -> None:
    """time jobs of empty tasks, the core on 10,000 simulated trackers, or 2,000 connections"""
    parts: dict[str, Callable[[Session], str]] = {
        "tasks": _tasks,
        "core": _core,
        "connections": _connections,
    }
    print(parts[session.options.scale](session))


def _tasks(session: Session) -> str:
    job, count = _program(session, "empty-job"), session.size(TASKS)

    def rate(shape: str, trackers: Sequence[str]) -> float:
        with ExitStack() as stack:
            environment = [f"MILLRUN={session.millrun}"]
            if trackers:
                daemons = cluster.started(session.millrun, HOME, trackers, SLOTS)
                environment += stack.enter_context(daemons).environment
            output = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=HOME))) / "output"
            os.sync()
            start = time.perf_counter()
            run_quietly(["env", *environment, job, shape, str(count), output])
            seconds = time.perf_counter() - start
            _check(shape, count, output)
        print(f"{shape} on {len(trackers)} trackers: {seconds:.2f} s", file=sys.stderr)
        return count / seconds

    def cell(shape: str, trackers: Sequence[str]) -> str:
        return f"{statistics.median(rate(shape, trackers) for _ in range(session.rounds)):,.0f}"

    rows = [
        [SHAPES[shape], cell(shape, ["ash", "birch"]), cell(shape, [])]
        for shape in session.chosen(SHAPES, list(SHAPES))
    ]
    return report.markdown([f"Tasks a second, of {count:,}", "Two trackers", "Embedded"], rows)


def _check(shape: str, count: int, output: Path) -> None:
    texts = {
        "empty-parts": [""] * count,
        "one-line-parts": [f"{row}\n" for row in range(count)],
        "reduce": [f"{sum(range(count))}\n"],
    }[shape]
    expected = {f"part-{index:05}": text for index, text in enumerate(texts)} | {"_SUCCESS": ""}
    if {file.name: file.read_text() for file in output.iterdir()} != expected:
        sys.exit(f"the output of {shape} is wrong")


def _core(session: Session) -> str:
    rows = []
    for size in CORE_SIZES:
        runs = [_figures(session, ["core"], size) for _ in range(session.rounds)]
        run = sorted(runs, key=lambda it: it["core_seconds"])[len(runs) // 2]
        rows.append(
            [
                ", ".join(f"{number:,}" for number in size),
                f"{run['assignments'] / run['core_seconds']:,.0f}",
                f"{run['core_seconds'] / run['events'] * 1e6:.1f}",
                str(run["peak_mb"]),
                *(f"{run['worst_ms'][event]:.1f}" for event in EVENTS),
            ]
        )
    header = ["Trackers, maps, reduces", "Assignments a second", "Mean event, µs", "Peak MB"]
    return report.markdown([*header, *(f"Worst {event}, ms" for event in EVENTS)], rows)


def _connections(session: Session) -> str:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16_384), most_files))
    with cluster.started(session.millrun, HOME, []) as running:
        secret = running.home / cluster.MASTER / "secret"
        command = ["connections", "--jobtracker", running.address, "--secret-file", str(secret)]
        os.sync()
        run = _figures(session, [*command, "--seconds", str(CONNECTED_SECONDS)], CONNECTED)
        peak = memory.megabytes(running.daemons[cluster.MASTER].pid, "VmHWM")
    print(f"worst ms in each second: {run['worst_ms_by_second']}", file=sys.stderr)
    phases = {"until_kill": f"The first {CONNECTED_SECONDS} s", "after_kill": "Killing both jobs"}
    shares = ["50%", "99%", "99.9%", "worst"]
    rows = [
        [name, f"{run[phase]['timed']:,}", *(f"{run[phase][share]:.1f}" for share in shares)]
        for phase, name in phases.items()
    ]
    table = report.markdown(["Heartbeats", "Timed", *(f"{it}, ms" for it in shares)], rows)
    return f"""{table}

- {run["beats_until_kill"] / CONNECTED_SECONDS:,.0f} heartbeats a second, with those that are held
- {run["jobs"][0]["tasks_done"] / CONNECTED_SECONDS:,.0f} tasks ended a second
- Submissions took {" and ".join(f"{job['submission_seconds']:.1f}" for job in run["jobs"])} s
- The JobTracker's peak, with both jobs, was {peak:.0f} MB"""


def _figures(session: Session, command: Sequence[str], size: Sequence[int]) -> dict[str, Any]:
    names = ["trackers", "maps", "reduces"]
    options = [f"--{name}={number}" for name, number in zip(names, size, strict=True)]
    return dict(json.loads(run_quietly([_program(session, "scale"), *command, *options]).stdout))


def _program(session: Session, name: str) -> Path:
    """One of the JobTracker crate's examples: beside a binary that was named, or else built."""
    beside = session.millrun.parent / "examples" / name
    if session.options.millrun and beside.exists():
        return beside
    provision.run("cargo", "build", "--release", "--locked", "--quiet", "--example", name)
    return provision.TARGET / "release/examples" / name
