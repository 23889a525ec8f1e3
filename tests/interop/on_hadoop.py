"""Run the end-to-end tests that need the cluster of `scripts/with-hadoop`."""

import subprocess
import sys
from typing import NoReturn

import provision

TEST = ["cargo", "test", "--locked", "--test", "e2e"]
YARN = [
    # Without cgroups, only this makes NodeManagers check physical and virtual memory.
    "-Dyarn.nodemanager.resource.memory.enforced=false",
    # More often than on a real cluster, so that containers come and go sooner.
    "-Dyarn.resourcemanager.nodemanagers.heartbeat-interval-ms=200",
    "-Dyarn.nodemanager.container-monitor.interval-ms=500",
]


def run(cluster: list[str], tests: list[str]) -> NoReturn:
    """This program's arguments, if there are any, go to the test program in place of `tests`."""
    subprocess.run([*TEST, "--no-run"], cwd=provision.ROOT, check=True)
    options = ["--ignored", "--test-threads=1", *(sys.argv[1:] or tests)]
    command = ["scripts/with-hadoop", *cluster, *TEST, "--", *options]
    sys.exit(subprocess.call(command, cwd=provision.ROOT))
