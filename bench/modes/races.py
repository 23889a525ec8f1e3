"""Millrun beside its peers."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench import chart, cluster, memory, report
from bench.contestants import Contestant, GnuSort, Hadoop, Library, Millrun, Spark
from bench.modes import cpu_share
from bench.race import Timing, race
from bench.session import DEFAULT_SIZE, HOME, Session
from bench.stores import hdfs, s3
from bench.workloads import DEFAULT_WORKLOADS, PYTHON_WORDCOUNT, SHAPES, Job, Workload

Race = Callable[[Job, Sequence[Contestant], int], dict[str, Timing]]

PEERS: dict[str, Contestant] = {
    "duckdb": Library("DuckDB"),
    "polars": Library("Polars"),
    "gnu-sort": GnuSort(),
    "spark": Spark(),
    "hadoop": Hadoop(),
    "hadoop-yarn": hdfs.HadoopOnYarn(),
}
CONTESTANTS = ["millrun", "cluster", "yarn", *PEERS]
LOCAL_CONTESTANTS = [name for name in CONTESTANTS if "yarn" not in name]
DEFAULT_CONTESTANTS = ["millrun", "duckdb", "polars", "gnu-sort"]
SHAPE_SIZE = 300 * 10**6
SHAPE_CUT_OFF = 2


def main(session: Session) -> None:
    run = partial(race, cut_off=session.options.cut_off or math.inf)
    _hold(session, _names(session, LOCAL_CONTESTANTS, DEFAULT_CONTESTANTS), run)


def shapes(session: Session) -> None:
    """race on inputs of unusual shapes (default size: 300M)"""
    run = partial(race, cut_off=session.options.cut_off or SHAPE_CUT_OFF)
    _hold(session, _names(session, LOCAL_CONTESTANTS, DEFAULT_CONTESTANTS), run, SHAPES, SHAPE_SIZE)


def on_s3(session: Session) -> None:
    """keep input and output on an S3 server"""
    names = _names(session, s3.CONTESTANTS, ["millrun", "polars"])
    with s3.started(session.millrun) as server:
        _hold(session, names, server.race)


def on_hdfs(session: Session) -> None:
    """keep them on HDFS, and race Hadoop on YARN"""
    names = _names(session, hdfs.CONTESTANTS, ["millrun", "yarn", "hadoop-yarn"])
    with hdfs.started(session.millrun) as server:
        _hold(session, names, server.race)


def peak_memory(session: Session) -> None:
    """give peak memory in place of time"""
    local = {"millrun": Millrun("Millrun", session.millrun), **PEERS}
    able = [name for name in LOCAL_CONTESTANTS if name in local]
    contestants = [local[name] for name in _names(session, able, DEFAULT_CONTESTANTS)]
    for job in session.jobs(DEFAULT_WORKLOADS):
        peaks = race(job, contestants, 1, memory.peak_megabytes, warm_up=False, unit="MB")
        figures = (f"{name} {peak.median:.0f} MB" for name, peak in peaks.items())
        print(f"- {job.workload.name}: {', '.join(figures)}")


def _names(session: Session, able: Sequence[str], default: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(session.options.contestants or default))
    if unable := [name for name in names if name not in able]:
        sys.exit(f"{unable[0]} cannot take part in this mode\nhelp: choose from {', '.join(able)}")
    return names


def _enter(name: str, millrun: Path, daemons: ExitStack) -> Contestant:
    if name == "millrun":
        return Millrun("Millrun", millrun)
    if name == "yarn":
        return Millrun("Millrun on YARN", millrun, ["MILLRUN_JOBTRACKER=yarn"])
    if name == "cluster":
        running = daemons.enter_context(cluster.started(millrun, HOME, ["ash", "birch"]))
        return Millrun("Millrun cluster", millrun, running.environment)
    return PEERS[name]


def _hold(
    session: Session,
    names: list[str],
    run: Race,
    default: Sequence[Workload] = DEFAULT_WORKLOADS,
    default_size: int = DEFAULT_SIZE,
) -> None:
    options, size = session.options, session.size(default_size)
    workloads = session.workloads(default)
    caption = f"Seconds on {size / 1e6:g} MB, median of {session.rounds}"
    results = _kept(options.keep, caption)
    with ExitStack() as daemons:
        contestants = [_enter(name, session.millrun, daemons) for name in names]
        for workload in (each for each in workloads if each != PYTHON_WORDCOUNT):
            if row := run(session.job(workload, size), contestants, session.rounds):
                results[_label(workload, size)] = row
            if options.keep:
                options.keep.write_text(json.dumps({"caption": caption, "rows": results}))

    if results:
        print(report.table(results), end="\n\n")
    print(f"- {caption}")
    if report.has_single_runs(results):
        print(f"- {report.SINGLE_NOTE}: Spark, Hadoop, or a peer far behind the fastest")
    print(report.setting(contestants), flush=True)
    if options.chart:
        options.chart.write_text(chart.svg(results, caption), encoding="utf-8")
    if PYTHON_WORDCOUNT in workloads:
        job = session.job(PYTHON_WORDCOUNT, size)
        command = Millrun("Millrun", session.millrun).command(job)
        print(f"- {_label(job.workload, size)}: {cpu_share.measure(job, command, session.rounds)}")


def _label(workload: Workload, size: int) -> str:
    megabytes = f" ({workload.input_bytes(size) / 1e6:.3g} MB)"
    return workload.name + megabytes * (workload.scale != 1)


def _kept(file: Path | None, caption: str) -> report.Results:
    if file is None or not file.exists():
        return {}
    kept = json.loads(file.read_text())
    if kept["caption"] != caption:
        sys.exit(f"{file} has other figures: {kept['caption']}\nhelp: give --keep a new file")
    rows = kept["rows"].items()
    return {label: {name: Timing(*it) for name, it in row.items()} for label, row in rows}
