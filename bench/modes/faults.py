"""What faults cost a cluster of three trackers, and whether its daemons grow."""

from __future__ import annotations

import shutil
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from bench import memory
from bench.check import Checker
from bench.cluster import MASTER, TRACKERS, Cluster, started
from bench.contestants import Millrun
from bench.process import run_quietly
from bench.race import time_command
from bench.session import HOME, Session
from bench.workloads import DEFAULT_WORKLOADS, TINY, Job

SOAK_JOBS = 10_000
# History holds 1,000 jobs, so the master's use is measured from after it has filled.
SOAK_SAMPLES = [2_000, 6_000, SOAK_JOBS]


def main(session: Session) -> None:
    """time what a lost tracker or master costs"""
    with started(session.millrun, HOME, TRACKERS) as cluster:
        for job in session.jobs(DEFAULT_WORKLOADS):
            print(f"- {job.workload.name}: {_cost(job, cluster, session.rounds)}", flush=True)


def soak(session: Session) -> None:
    """run 10,000 tiny jobs on a cluster"""
    with started(session.millrun, HOME, TRACKERS) as cluster:
        print(_soak(session.job(TINY, 0), cluster))


def _restart_master(cluster: Cluster) -> float:
    start = time.perf_counter()
    cluster.kill(MASTER)
    cluster.start_master()
    return time.perf_counter() - start


def _cost(job: Job, cluster: Cluster, rounds: int) -> str:
    """Strike half-way through the job, going by the undisturbed run before."""
    command = Millrun("", cluster.millrun, cluster.environment).command(job)
    checker = Checker(job)

    def timed(fault: Callable[[], object], after: float) -> float:
        timer = threading.Timer(after, fault)
        seconds = time_command(command, job.output, on_start=timer.start)
        timer.join()
        checker.check("Millrun cluster")
        return seconds

    runs = []
    for _ in range(rounds + 1):
        calm = timed(lambda: None, 0)
        loss = timed(lambda: cluster.kill(TRACKERS[0]), calm / 2)
        cluster.start_tracker(TRACKERS[0])
        restart = timed(lambda: _restart_master(cluster), calm / 2)
        runs.append((calm, loss, restart))
        print(f"{job.workload.name}: {calm:.2f} s, {loss:.2f} s, {restart:.2f} s", file=sys.stderr)
    shutil.rmtree(job.output)
    calm, loss, restart = map(statistics.median, zip(*runs[1:], strict=True))
    return (
        f"{calm:.2f} s undisturbed; {loss / calm:.2f} times that with a tracker killed, "
        f"{restart / calm:.2f} times with the JobTracker killed and restarted"
    )


def _soak(job: Job, cluster: Cluster) -> str:
    """Run the job many times, and return a table of what the daemons use."""
    command = Millrun("", cluster.millrun, cluster.environment).command(job)
    rows = [
        "| Jobs | Daemon | Memory, MB | Descriptors | Disk, KB |",
        "| ---: | --- " + "| ---: " * 3 + "|",
    ]
    start = time.perf_counter()
    for count in range(1, SOAK_JOBS + 1):
        shutil.rmtree(job.output, ignore_errors=True)
        run_quietly(command)
        if count in SOAK_SAMPLES:
            rows += [f"| {count} | {name} | {_use(cluster, name)} |" for name in [MASTER, "ash"]]
    milliseconds = (time.perf_counter() - start) / SOAK_JOBS * 1e3
    rows.append(
        f"\n- {milliseconds:.0f} ms a job. With full history, a restart of the JobTracker takes "
        f"{_restart_master(cluster):.2f} s until all trackers are back"
    )
    return "\n".join(rows)


def _use(cluster: Cluster, name: str) -> str:
    process = cluster.daemons[name].pid
    descriptors = len(list(Path(f"/proc/{process}/fd").iterdir()))
    disk_kb = run_quietly(["du", "-sk", cluster.home / name]).stdout.split()[0]
    return f"{memory.megabytes(process):.1f} | {descriptors} | {disk_kb}"
