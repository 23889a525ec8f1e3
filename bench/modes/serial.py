"""The part of a job's time that more cores would not shorten."""

from __future__ import annotations

import json
import re
import shutil
import statistics
import time
from typing import NamedTuple

from bench import cluster, report
from bench.check import Checker
from bench.contestants import CORES, Millrun
from bench.process import Command, run_quietly
from bench.session import HOME, Session
from bench.workloads import JOIN, PIPE_SORT, SORT, SUM, WORDCOUNT, Job

HEADER = [
    *["Workload", "Whole, ms", "Before tasks, ms", "Between, ms", "After, ms", "Serial share"],
    *["Maps", "Longest map", "Reduces", "Longest reduce"],
]


class Timeline(NamedTuple):
    """Times are in milliseconds."""

    whole: float
    before: float
    between: float
    after: float
    maps: float
    longest_map: float
    reduces: float
    longest_reduce: float

    def cells(self) -> list[str]:
        serial = [self.before, self.between, self.after]
        return [
            *(f"{each:.0f}" for each in [self.whole, *serial]),
            f"{sum(serial) / self.whole:.1%}",
            *[f"{self.maps:.0f}", f"{self.longest_map / self.whole:.0%}"],
            *[f"{self.reduces:.0f}", f"{self.longest_reduce / self.whole:.0%}"],
        ]


def main(session: Session) -> None:
    """give the share of each job's time in which no map or reduce runs"""
    rows = []
    # An embedded job's attempts end with its process. A daemon can be asked for them.
    with cluster.started(session.millrun, HOME, ["ash"], slots=CORES) as running:
        for job in session.jobs([SORT, WORDCOUNT, SUM, JOIN, PIPE_SORT]):
            checker, runs = Checker(job), []
            for _ in range(1 + session.rounds):
                runs.append(_follow(job, running))
                checker.check("Millrun")
            shutil.rmtree(job.output)
            median = Timeline(*map(statistics.median, zip(*runs[1:], strict=True)))
            rows.append([job.workload.name, *median.cells()])
    print(report.markdown(HEADER, rows))
    print(f"\n- {session.size() / 1e6:g} MB on one tracker, median of {session.rounds}")
    print(report.setting([Millrun("Millrun", session.millrun)]))


def _follow(job: Job, running: cluster.Cluster) -> Timeline:
    shutil.rmtree(job.output, ignore_errors=True)
    command = Millrun("Millrun", running.millrun, running.environment).command(job)
    start = time.time() * 1e3
    log = run_quietly(command).stderr
    end = time.time() * 1e3

    job_id = re.findall(r"job_\w+", log)[0]
    ask: Command = [
        "env",
        *running.environment,
        running.millrun,
        "job",
        "attempts",
        "--json",
        job_id,
    ]
    maps, reduces = (json.loads(run_quietly([*ask, it]).stdout) for it in ("map", "reduce"))
    spans = sorted((it["started_ms"], it["elapsed_ms"]) for it in [*maps, *reduces])
    busy_until, between = spans[0][0], 0
    for started, elapsed in spans:
        between += max(0, started - busy_until)
        busy_until = max(busy_until, started + elapsed)
    longest = [max((it["elapsed_ms"] for it in kind), default=0) for kind in (maps, reduces)]
    before, after = spans[0][0] - start, end - busy_until
    return Timeline(
        end - start, before, between, after, len(maps), longest[0], len(reduces), longest[1]
    )
