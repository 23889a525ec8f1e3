"""Run mrjob's Hadoop runner, unchanged, on the shims."""

from __future__ import annotations

import argparse
import json
import subprocess
from typing import Any

import provision
from interop.shims import BOOKS, CLIENTS, WORDS, Site, expect, run_checks

# mrjob imports two modules that left Python's own library in 3.12 and 3.13.
REQUIREMENTS = ["mrjob==0.7.4", "PyYAML==6.0.5", "setuptools==80.9.0", "standard-pipes==3.13.0"]


def run(
    site: Site, job: str, *args: str, succeeds: bool = True
) -> subprocess.CompletedProcess[str]:
    script = CLIENTS / f"mrjob_{job}.py"
    return site.run("python", script, "-r", "hadoop", *args, succeeds=succeeds)


def pairs(output: str) -> dict[Any, Any]:
    found = [line.split("\t") for line in output.splitlines()]
    by_key = {json.loads(key): json.loads(value) for key, value in found}
    assert len(by_key) == len(found), f"a key was reduced twice:\n{output}"
    return by_key


def steps_combiners_sorted_values_and_counters(site: Site) -> None:
    job = run(site, "by_initial", "-D", "mapreduce.job.reduces=3", *BOOKS)
    expected: dict[str, list[list[str | int]]] = {}
    for word, count in sorted(WORDS.items()):
        expected.setdefault(word[0], []).append([word, count])
    assert pairs(job.stdout) == expected, job.stdout
    words = sum(WORDS.values())
    expect(rf"step 1 of 2.*Combine input records={words}\n.*step 2 of 2", job.stderr)
    expect(rf"\ttext\n\t\twords={words}\n.*step 2 of 2", job.stderr)
    expect(r"Running job: job_.* map 100% reduce 100%.*Output directory: hdfs:///", job.stderr)
    assert "STDERR" not in job.stderr and "Traceback" not in job.stderr, job.stderr
    assert site.fs("-ls", "tmp/mrjob") == "", "mrjob could not clean up"


def input_and_output_in_hdfs(site: Site) -> None:
    site.fs("-mkdir", "/books")
    site.fs("-put", *BOOKS, "/books")
    options = ["--output-dir=hdfs:///out", "--cat-output", "-D", "mapred.output.compress=true"]
    codec = ["-D", "mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec"]
    job = run(site, "by_initial", *options, *codec, "hdfs:///books/*.txt")
    assert pairs(job.stdout) == pairs(site.fs("-text", "/out/part-*.gz"))
    assert dict(pair for group in pairs(job.stdout).values() for pair in group) == WORDS

    missing = run(site, "by_initial", "hdfs:///nowhere", succeeds=False)
    expect("Input path hdfs:///nowhere does not exist", missing.stderr)


def tasks_fetch_whole_files(site: Site) -> None:
    sizes = {name: len(text.encode()) for name, text in BOOKS.items()}
    assert pairs(run(site, "file_sizes", *BOOKS).stdout) == sizes


def a_failure_has_a_probable_cause(site: Site) -> None:
    job = run(site, "by_initial", "--forbid=stone", *BOOKS, succeeds=False)
    cause = r"Probable cause of failure:.*second\.txt.*Traceback.*ValueError: found stone"
    expect(cause + ".*Step 1 of 2 failed", job.stderr)


def main() -> None:
    argparse.ArgumentParser(prog="scripts/interop mrjob", description=__doc__).parse_args()
    run_checks(
        provision.python_with("mrjob", *REQUIREMENTS),
        steps_combiners_sorted_values_and_counters,
        input_and_output_in_hdfs,
        tasks_fetch_whole_files,
        a_failure_has_a_probable_cause,
    )


if __name__ == "__main__":
    main()
