"""Race Hadoop MapReduce on YARN, with the input and output of both on one HDFS."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hadoop_cluster
import provision
from bench.contestants import CORES
from bench.contestants.hadoop import TUNING
from bench.process import Command
from bench.stores.server import Server
from bench.workloads import Job

CONTESTANTS = ["millrun", "cluster", "yarn", "hadoop-yarn"]
PROGRAMS = {"sort": "terasort.TeraSort", "wordcount": "WordCount", "tiny": "WordCount"}
TASK_MB = 2048
MASTER_MB = 1024
SETTINGS = {
    # All DataNodes share one disk.
    "dfs.replication": 1,
    # A task for each core, and the ApplicationMaster, on two NodeManagers.
    "yarn.nodemanager.resource.memory-mb": MASTER_MB + TASK_MB * -(-CORES // 2),
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
    "yarn.app.mapreduce.am.resource.mb": MASTER_MB,
    "yarn.app.mapreduce.am.command-opts": "-Xmx768m -XX:TieredStopAtLevel=1",
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
    "mapreduce.map.memory.mb": TASK_MB,
    "mapreduce.reduce.memory.mb": TASK_MB,
    "mapreduce.map.java.opts": "-XX:+UseParallelGC",
    "mapreduce.reduce.java.opts": "-XX:+UseParallelGC",
}
JOB_SETTINGS = {
    **TUNING,
    "mapreduce.job.reduces": CORES,
    "mapreduce.job.reduce.slowstart.completedmaps": 1,
    "mapreduce.map.speculative": "false",
    "mapreduce.reduce.speculative": "false",
    "mapreduce.reduce.input.buffer.percent": 0.7,
}


class HadoopOnYarn:
    """Hadoop's own Java examples."""

    name = "Hadoop on YARN"
    runs_once = False

    def version(self) -> str:
        return f"Hadoop {provision.hadoop_version()}"

    def command(self, job: Job) -> Command | None:
        if job.workload.name not in PROGRAMS:
            return None
        return [
            *["java", "-XX:TieredStopAtLevel=1", "-cp", os.environ["HADOOP_CLASSPATH"]],
            f"org.apache.hadoop.examples.{PROGRAMS[job.workload.name]}",
            *(f"-D{name}={value}" for name, value in JOB_SETTINGS.items()),
            *job.inputs,
            job.output,
        ]


@contextmanager
def started(millrun: Path) -> Iterator[Server]:
    """Points every command that is run from now on at the cluster."""
    extra = {name: str(value) for name, value in SETTINGS.items()}
    with hadoop_cluster.started(ha=False, extra=extra) as variables:
        os.environ.update(variables)
        # The upload warms the cache and the servers, and Hadoop's JVMs are new in every run.
        yield Server(millrun, "hdfs:///tmp", warm_up=False)
