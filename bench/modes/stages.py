"""What each stage adds to a pipeline over a few lines, where all the time is Millrun's own."""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench import cluster
from bench.process import Command, run_quietly
from bench.session import HOME, Session

LINKS = "a\tb\nb\ta\nc\ta\n"
MANIFEST = """
[[stage]]
name = "copy"
mapper = "cat"
reducer = "cat"
repeat = {}

[[stage]]
name = "last"
"""


def _commands(home: Path, is_long: bool) -> dict[str, Command]:
    """Two pipelines of a few stages, or of about a hundred."""
    folder = home / f"bundle-{is_long}"
    folder.mkdir()
    (folder / "millrun.toml").write_text(MANIFEST.format(100 if is_long else 1))
    tolerance = "1e-7" if is_long else "1"
    return {
        "Rust, with a loop on a counter": ["example", "pagerank", "--tolerance", tolerance],
        "A manifest, with `cat` as mapper and reducer": ["submit", folder],
    }


def _time(millrun: Command, job: Command, home: Path) -> tuple[float, int]:
    """Seconds, and the number of stages."""
    output = home / "output"
    start = time.perf_counter()
    log = run_quietly([*millrun, *job, home / "links", output]).stderr
    seconds = time.perf_counter() - start
    if len((output / "part-00000").read_text().splitlines()) != len(LINKS.splitlines()):
        sys.exit(f"{job} lost lines")
    shutil.rmtree(output)
    return seconds, log.count("Starting stage")


def main(session: Session) -> None:
    """time each stage that a long pipeline has and a short one lacks"""
    millrun, rounds = session.millrun, session.rounds
    rows = ["| Pipeline | Embedded | Cluster |", "| --- | ---: | ---: |"]
    with (
        tempfile.TemporaryDirectory(prefix="stages-", dir=HOME) as temp,
        cluster.started(millrun, HOME, cluster.TRACKERS) as running,
    ):
        home = Path(temp)
        (home / "links").write_text(LINKS)
        short, long = _commands(home, False), _commands(home, True)

        def per_stage(name: str, command: Command) -> float:
            (few_seconds, few), (seconds, many) = (
                _time(command, jobs[name], home) for jobs in (short, long)
            )
            return (seconds - few_seconds) / (many - few) * 1e3

        for name in short:
            cells = []
            for environment in ([], running.environment):
                runs = [per_stage(name, ["env", *environment, millrun]) for _ in range(rounds + 1)]
                cells.append(f"{statistics.median(runs[1:]):.1f} ms")
            rows.append(f"| {name} | {' | '.join(cells)} |")
    print("\n".join(rows))
