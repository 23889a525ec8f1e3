"""Run a Luigi pipeline with a Hadoop JobTask, unchanged, on the shims."""

from __future__ import annotations

import argparse

import provision
from interop.shims import CLIENTS, TIMEOUT_SECONDS, WORDS, Site, expect, run_checks, wait_until

# The wheels from 3.7.3 to 3.8.1 lack mrrunner.py, without which no Hadoop job can be imported.
REQUIREMENTS = ["luigi==3.6.0", "setuptools==80.9.0"]
SETTINGS = """
[hadoop]
streaming-jar = /usr/lib/hadoop-mapreduce/hadoop-streaming.jar
[retcode]
task_failed = 1
"""
# Luigi's default.
REDUCES = 25


def luigi(site: Site, *args: str) -> list[str]:
    (site.work / "luigi.cfg").write_text(SETTINGS)
    module = "luigi_words"
    (site.work / f"{module}.py").write_bytes((CLIENTS / f"{module}.py").read_bytes())
    return ["python", "-m", "luigi", "--local-scheduler", "--module", module, *args]


def a_pipeline_runs_once(site: Site) -> None:
    site.run(*luigi(site, "Report"))
    merged = (site.work / "merged").read_bytes()
    expected = [f"{word}\t{count}" for word, count in WORDS.items()]
    assert sorted(merged.decode().splitlines()) == sorted(expected), merged
    report = (site.work / "report").read_text()
    assert report == f"{REDUCES + 1} {len(merged)} {len(merged)}\n", report
    assert site.fs("-ls", "-C", "/results") == "/results/counts\n"

    expect("Did not run any tasks", site.run(*luigi(site, "Count")).stderr)


def a_failure_shows_the_traceback(site: Site) -> None:
    site.run(*luigi(site, "Count", "--fault=fail"), succeeds=False)
    expect("ValueError: told to fail", (site.work / "failure").read_text())
    assert site.fs("-ls", "/results") == ""


def stopping_luigi_kills_its_job(site: Site) -> None:
    log = site.work / "log"
    process = site.start(*luigi(site, "Count", "--fault=hang"), log=log)
    wait_until("the job", lambda: "reduce 0%" in log.read_text() or process.poll() is not None)
    process.terminate()
    process.wait(TIMEOUT_SECONDS)
    expect("killing application application_.*Killed job_", log.read_text())
    # A running job has a hidden directory here.
    assert site.fs("-ls", "/results") == ""


def main() -> None:
    argparse.ArgumentParser(prog="scripts/interop luigi", description=__doc__).parse_args()
    run_checks(
        provision.python_with("luigi", *REQUIREMENTS),
        a_pipeline_runs_once,
        a_failure_shows_the_traceback,
        stopping_luigi_kills_its_job,
    )


if __name__ == "__main__":
    main()
