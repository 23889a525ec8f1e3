"""Hadoop MapReduce under its local runner."""

from __future__ import annotations

from pathlib import Path

import provision
from bench.contestants.base import CORES, streaming_paths
from bench.process import Command
from bench.workloads import JOIN, PEERS_FOLDER, PIPE_SORT, SORT, SUM, TINY, WORDCOUNT, Job

# Room for a whole split and its index, so that a map of a sort spills once.
SORT_MB = 400
TUNING = {
    "io.file.buffer.size": 128 << 10,
    "mapreduce.input.fileinputformat.split.minsize": 256 << 20,
    "mapreduce.task.io.sort.mb": SORT_MB,
    "mapreduce.map.sort.spill.percent": 0.99,
    "mapreduce.task.io.sort.factor": 100,
    "mapreduce.client.progressmonitor.pollinterval": 50,
    "mapreduce.client.completion.pollinterval": 50,
}


class Hadoop:
    name = "Hadoop"
    runs_once = True

    def version(self) -> str:
        return f"Hadoop {provision.hadoop_version()}"

    def command(self, job: Job) -> Command | None:
        scratch = job.output.with_name("hadoop")
        settings = {
            "hadoop.tmp.dir": scratch,
            "mapreduce.jobtracker.staging.root.dir": scratch / "staging",
            "mapreduce.local.map.tasks.maximum": CORES,
            "mapreduce.local.reduce.tasks.maximum": CORES,
            **TUNING,
        }
        if job.workload == PIPE_SORT:
            program = "org.apache.hadoop.streaming.HadoopStreaming"
            arguments = [*streaming_paths(job), *PIPE_SORT.arguments[1:]]
        elif job.workload in (SORT, WORDCOUNT, SUM, JOIN, TINY):
            program, arguments = "WithHadoop", [job.workload.query, job.output, *job.inputs]
            if job.workload == TINY:
                settings["mapreduce.task.io.sort.mb"] = 1
            else:
                settings["mapreduce.job.reduces"] = CORES
        else:
            return None
        return [
            *["java", f"-Xmx{2048 + 2 * CORES * SORT_MB}m", "-XX:+UseParallelGC"],
            *["-cp", f"{_classes()}:{provision.hadoop_jars()}/*", program],
            *(f"-D{name}={value}" for name, value in settings.items()),
            *arguments,
        ]


def _classes() -> Path:
    source, folder = PEERS_FOLDER / "WithHadoop.java", provision.TARGET / "bench/classes"
    with provision.installing(folder, source.read_text()) as needed:
        if needed:
            jars = f"{provision.hadoop_jars()}/*"
            provision.run("javac", "-proc:none", "-cp", jars, "-d", folder, source)
    return folder
