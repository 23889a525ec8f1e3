"""Race Millrun against its peers and print a Markdown table."""

from __future__ import annotations

import argparse
import re
from contextlib import ExitStack
from pathlib import Path

import provision
from bench import cluster, cpu_share, faults, hdfs, memory, pages, report, s3, stages
from bench.contestants import Contestant, GnuSort, Hadoop, Library, Millrun
from bench.race import race
from bench.workloads import DEFAULT_WORKLOADS, PYTHON_WORDCOUNT, WORKLOADS, Job, Workload, dataset

HOME = provision.TARGET / "bench"
PEERS: dict[str, Contestant] = {
    "duckdb": Library("DuckDB"),
    "polars": Library("Polars"),
    "gnu-sort": GnuSort(),
    "hadoop": Hadoop(),
    "hadoop-yarn": hdfs.HadoopOnYarn(),
}
CONTESTANTS = ["millrun", "cluster", "yarn", *PEERS]
DEFAULT_CONTESTANTS = ["millrun", "duckdb", "polars", "gnu-sort"]
UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9}


def size(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d*)([KMG]?)B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 100M or 1G")
    return int(match[1]) * UNITS[match[2]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "-w",
        "--workloads",
        nargs="+",
        choices=WORKLOADS,
        default=[workload.name for workload in DEFAULT_WORKLOADS],
        metavar="NAME",
        help=f"any of %(choices)s (default: all but {PYTHON_WORDCOUNT.name})",
    )
    parser.add_argument(
        "-c",
        "--contestants",
        nargs="+",
        choices=CONTESTANTS,
        metavar="NAME",
        help="any of %(choices)s (default: all but cluster, yarn and Hadoop's)",
    )
    parser.add_argument("--size", type=size, default="1G", help="of each input (default: 1G)")
    parser.add_argument("--rounds", type=int, default=3, help="after the warm-up (default: 3)")
    parser.add_argument("--millrun", metavar="PATH", help="time this binary; do not build one")
    parser.add_argument("--faults", action="store_true", help="time faults, and race nobody")
    parser.add_argument("--stages", action="store_true", help="time what a pipeline's stage adds")
    parser.add_argument("--soak", action="store_true", help="run 10,000 tiny jobs on a cluster")
    parser.add_argument("--pages", choices=["rush", "large-job"], help="time the web pages")
    store = parser.add_mutually_exclusive_group()
    store.add_argument("--memory", action="store_true", help="give peak memory in place of time")
    store.add_argument("--s3", action="store_true", help="keep input and output on an S3 server")
    store.add_argument("--hdfs", action="store_true", help="keep them on HDFS, and race Hadoop")
    options = parser.parse_args()
    if options.hdfs:
        chosen = options.contestants or ["millrun", "yarn", "hadoop-yarn"]
        options.contestants = [name for name in chosen if name in hdfs.CONTESTANTS]
    elif {"yarn", "hadoop-yarn"} & set(options.contestants or []):
        parser.error("yarn and hadoop-yarn need --hdfs")
    else:
        options.contestants = options.contestants or DEFAULT_CONTESTANTS
    if options.s3:
        options.contestants = [name for name in options.contestants if name in s3.CONTESTANTS]
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def enter(name: str, millrun: Path, daemons: ExitStack) -> Contestant:
    if name == "millrun":
        return Millrun("Millrun", millrun)
    if name == "yarn":
        return Millrun("Millrun on YARN", millrun, ["MILLRUN_JOBTRACKER=yarn"])
    if name == "cluster":
        running = daemons.enter_context(cluster.started(millrun, HOME, ["ash", "birch"]))
        return Millrun("Millrun cluster", millrun, running.environment)
    return PEERS[name]


def prepare(workload: Workload, millrun: Path, size_bytes: int) -> Job:
    scaled = round(size_bytes * workload.scale)
    inputs = [dataset(millrun, kind, scaled, HOME / "inputs") for kind in workload.datasets]
    return Job(workload, inputs, HOME / "output")


def main() -> None:
    options = parse_arguments()
    millrun = provision.millrun(options.millrun)
    HOME.mkdir(parents=True, exist_ok=True)
    if options.stages:
        print(stages.cost(millrun, HOME, faults.TRACKERS, options.rounds))
        return
    if options.soak:
        with cluster.started(millrun, HOME, faults.TRACKERS) as running:
            print(faults.soak(prepare(WORKLOADS["tiny"], millrun, 0), running))
        return
    if options.pages:
        with cluster.started(millrun, HOME, faults.TRACKERS) as running:
            is_rush = options.pages == "rush"
            print(pages.rush(running, options.rounds) if is_rush else pages.large_job(running))
        return
    jobs = {name: prepare(WORKLOADS[name], millrun, options.size) for name in options.workloads}
    if options.faults:
        with cluster.started(millrun, HOME, faults.TRACKERS) as running:
            for name, job in jobs.items():
                print(f"- {name}: {faults.cost(job, running, options.rounds)}", flush=True)
        return
    if options.memory:
        local = {"millrun": Millrun("Millrun", millrun), **PEERS}
        contestants = [local[name] for name in options.contestants if name in local]
        for name, job in jobs.items():
            peaks = race(job, contestants, 1, memory.peak_megabytes, warm_up=False, unit="MB")
            print(f"- {name}: {', '.join(f'{who} {peak:.0f} MB' for who, peak in peaks.items())}")
        return
    python_job = jobs.pop(PYTHON_WORDCOUNT.name, None)

    with ExitStack() as daemons:
        store = s3.started if options.s3 else hdfs.started if options.hdfs else None
        run = daemons.enter_context(store(millrun)).race if store else race
        contestants = [enter(name, millrun, daemons) for name in dict.fromkeys(options.contestants)]
        setting = report.setting(contestants)
        times = {name: run(job, contestants, options.rounds) for name, job in jobs.items()}

    if results := {name: seconds for name, seconds in times.items() if seconds}:
        print(report.table(results, contestants), end="\n\n")
    print(f"- Seconds on {options.size / 1e6:g} MB, median of {options.rounds}", flush=True)
    print(setting, flush=True)
    if python_job:
        command = Millrun("Millrun", millrun).command(python_job)
        share = cpu_share.measure(python_job, command, options.rounds)
        megabytes = options.size * PYTHON_WORDCOUNT.scale / 1e6
        print(f"- {PYTHON_WORDCOUNT.name} on {megabytes:g} MB: {share}")
