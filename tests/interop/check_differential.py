"""Run random streaming jobs on Millrun and on the released Hadoop, and compare the results."""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import provision
from conformance.run import Command, Engine, Outcome, counter_differences, differences
from interop import hadoop, random_jobs
from interop.random_jobs import Job

FAILURES = provision.TARGET / "interop/differential"
COUNTERS = [
    "Map input records",
    "Map output records",
    "Reduce input groups",
    "Reduce output records",
]


@dataclass(frozen=True)
class ResortedHadoop:
    """Hadoop with another sort algorithm, which shows up a job that depends on how ties fall."""

    engine: Engine

    def run(self, args: list[str], populate: Callable[[Path], None]) -> Outcome:
        heap_sort = ["-D", "map.sort.class=org.apache.hadoop.util.HeapSort"]
        return self.engine.run(heap_sort + args, populate)


def faults(job: Job, expected: Outcome, candidate: Engine) -> Iterator[str]:
    records_read = expected.counters.get("Map input records", 0)
    if expected.status != 0:
        yield "bad test job: it fails on Hadoop"
    if records_read != job.input_records:
        yield f"bad test job: Hadoop reads {records_read} of its {job.input_records} records"
    try:
        actual = candidate.run(job.args, job.populate)
    except subprocess.TimeoutExpired as error:
        yield f"timed out after {error.timeout:g} s"
        return
    yield from differences(expected, actual)
    counters = {name: expected.counters.get(name, 0) for name in COUNTERS}
    yield from counter_differences(counters, actual)


def save(seed: int, job: Job, expected: Outcome) -> Path:
    """Keep a job's inputs and Hadoop's results, so that it can be studied without a JVM."""
    folder = FAILURES / str(seed)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "expected").mkdir(parents=True)
    job.populate(folder)
    (folder / "hadoop.log").write_text(expected.stderr, "utf-8")
    for name, data in expected.files.items():
        (folder / "expected" / name).write_bytes(data)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/interop differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first job (default: 1)")
    parser.add_argument("--count", type=int, default=200, help="jobs to run (default: 200)")
    parser.add_argument(
        "--self-test", action="store_true", help="compare Hadoop with itself, to test the jobs"
    )
    options = parser.parse_args()
    millrun = None if options.self_test else Command([str(provision.millrun()), "streaming"])
    again = "scripts/interop differential" + (" --self-test" if options.self_test else "")

    failed = 0
    with hadoop.started() as reference:
        candidate = millrun or ResortedHadoop(reference)
        for seed in range(options.seed, options.seed + options.count):
            job = random_jobs.from_seed(seed)
            expected = reference.run(job.args, job.populate)
            if fault := next(faults(job, expected, candidate), None):
                failed += 1
                print(f"FAIL seed {seed}: {fault}")
                print(f"  again: {again} --seed {seed} --count 1")
                print(f"  files: {save(seed, job, expected)}")
                print(f"  job:   millrun streaming {shlex.join(job.args)}", flush=True)
    print(f"{options.count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
