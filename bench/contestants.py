"""How each contestant runs each workload."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import provision
from bench.process import Command, run_quietly
from bench.workloads import PYTHON_WORDCOUNT, Job, parts

HERE = Path(__file__).parent
PEER_VERSIONS = {"duckdb": "2.0.1", "polars": "2.2.0"}
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

PIPE_SORT = ["-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "2"]
EXAMPLE_OPTIONS = {
    "sum": ["--key", "1", "--value", "4"],
    "join": ["--left-key", "1", "--right-key", "2"],
    "sum-json": ["--key", "address", "--value", "cents"],
    "sort-csv": ["--key", "address"],
}

# Room for a whole split and its index, so that a map of a sort spills once.
HADOOP_SORT_MB = 400
HADOOP_TUNING = {
    "io.file.buffer.size": 128 << 10,
    "mapreduce.input.fileinputformat.split.minsize": 256 << 20,
    "mapreduce.task.io.sort.mb": HADOOP_SORT_MB,
    "mapreduce.map.sort.spill.percent": 0.99,
    "mapreduce.task.io.sort.factor": 100,
    "mapreduce.client.progressmonitor.pollinterval": 50,
    "mapreduce.client.completion.pollinterval": 50,
}


class Contestant(Protocol):
    @property
    def name(self) -> str: ...

    def version(self) -> str: ...

    def command(self, job: Job) -> Command | None:
        """What to run, given that the output folder is absent; None to sit the workload out."""


def peer_python() -> Path:
    pins = (f"{package}=={version}" for package, version in PEER_VERSIONS.items())
    return provision.python_with("bench", *pins)


def _streaming_paths(job: Job) -> list[str | Path]:
    return ["-input", *job.inputs, "-output", job.output]


@dataclass(frozen=True)
class Millrun:
    name: str
    binary: Path
    environment: Sequence[str] = ()

    def version(self) -> str:
        return run_quietly([self.binary, "--version"]).stdout.strip()

    def command(self, job: Job) -> Command:
        launch = ["env", *self.environment] if self.environment else []
        return [*launch, self.binary, *self._arguments(job)]

    def _arguments(self, job: Job) -> Command:
        if job.workload.name == "pipe-sort":
            return ["streaming", *_streaming_paths(job), *PIPE_SORT]
        if job.workload == PYTHON_WORDCOUNT:
            script = HERE / "python_wordcount.py"
            steps = ["-mapper", f"{script.name} map", "-reducer", f"{script.name} reduce"]
            return ["streaming", "-files", script, *_streaming_paths(job), *steps]
        query = job.workload.query
        return ["example", query, *EXAMPLE_OPTIONS.get(query, []), *job.inputs, job.output]


@dataclass(frozen=True)
class Library:
    """DuckDB or Polars, driven by its script in `peers/`."""

    name: str

    def version(self) -> str:
        return f"{self.name} {PEER_VERSIONS[self.name.lower()]}"

    def command(self, job: Job) -> Command | None:
        return (
            None if job.workload.name in ("pipe-sort", PYTHON_WORDCOUNT.name) else self.query(job)
        )

    def query(self, job: Job) -> Command:
        script = HERE / f"peers/with_{self.name.lower()}.py"
        return [peer_python(), script, job.workload.query, job.output, *job.inputs]


class GnuSort:
    name = "GNU sort"

    def version(self) -> str:
        return run_quietly(["sort", "--version"]).stdout.partition("\n")[0]

    def command(self, job: Job) -> Command | None:
        if job.workload.query != "sort":
            return None
        sort = f'LC_ALL=C exec sort --parallel={CORES} --buffer-size=50% -o "$0/part-00000" "$@"'
        return ["sh", "-c", f'mkdir "$0" && {sort}', job.output, *parts(job.inputs[0])]


class Hadoop:
    """Hadoop Streaming under its local runner."""

    name = "Hadoop"

    def version(self) -> str:
        return f"Hadoop {provision.hadoop_version()}"

    def command(self, job: Job) -> Command | None:
        if job.workload.name != "pipe-sort":
            return None
        settings = {
            "hadoop.tmp.dir": job.output.with_name("hadoop"),
            "mapreduce.jobtracker.staging.root.dir": job.output.with_name("hadoop") / "staging",
            "mapreduce.local.map.tasks.maximum": CORES,
            "mapreduce.local.reduce.tasks.maximum": CORES,
            **HADOOP_TUNING,
        }
        heap_mb = 2048 + 2 * CORES * HADOOP_SORT_MB
        return [
            *[
                "java",
                f"-Xmx{heap_mb}m",
                "-XX:+UseParallelGC",
                "-cp",
                f"{provision.hadoop_jars()}/*",
            ],
            "org.apache.hadoop.streaming.HadoopStreaming",
            *(f"-D{name}={value}" for name, value in settings.items()),
            *_streaming_paths(job),
            *PIPE_SORT,
        ]
