"""The peers that come from PyPI, each driven by its script in `peers/`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import provision
from bench.contestants.base import CORES, MEMORY_BYTES
from bench.process import Command
from bench.workloads import JOIN, PEERS_FOLDER, SORT, SUM, TINY, WORDCOUNT, Job

PEER_VERSIONS = {"duckdb": "2.0.1", "polars": "2.2.0"}
SPARK_VERSION = "4.3.0"


def peer_python() -> Path:
    pins = (f"{package}=={version}" for package, version in PEER_VERSIONS.items())
    return provision.python_with("bench", *pins)


@dataclass(frozen=True)
class Library:
    """DuckDB or Polars."""

    name: str
    runs_once = False

    def version(self) -> str:
        return f"{self.name} {PEER_VERSIONS[self.name.lower()]}"

    def command(self, job: Job) -> Command | None:
        return None if job.workload.pipes else self.query(job)

    def query(self, job: Job) -> Command:
        script = PEERS_FOLDER / f"with_{self.name.lower()}.py"
        return [peer_python(), script, job.workload.query, job.output, *job.inputs]


class Spark:
    name = "Spark"
    runs_once = True

    def version(self) -> str:
        return f"Spark {SPARK_VERSION}"

    def command(self, job: Job) -> Command | None:
        if job.workload not in (SORT, WORDCOUNT, SUM, JOIN, TINY):
            return None
        python = provision.python_with("bench/spark", f"pyspark=={SPARK_VERSION}")
        machine = [str(CORES), f"{MEMORY_BYTES // 3 >> 20}m"]
        script = PEERS_FOLDER / "with_spark.py"
        return [python, script, *machine, job.workload.query, job.output, *job.inputs]
