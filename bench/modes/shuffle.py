"""What copying ahead and compression gain between two trackers, on links of several speeds."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench import report
from bench.cluster import MASTER, Cluster
from bench.contestants import Millrun
from bench.process import Command, run_quietly
from bench.race import race
from bench.session import HOME, Session
from bench.workloads import WORKLOADS, Job

SIZE = 300 * 10**6
# In each direction, as `tc` writes them.
RATES = {"250 Mbit/s": "250mbit", "1 Gbit/s": "1gbit", "unlimited": None}
NO_PREFETCH = ("-D", "mapreduce.job.reduce.slowstart.completedmaps=1")
NO_COMPRESSION = ("-D", "mapreduce.map.output.compress=false")
VARIANTS = {
    "Neither": NO_PREFETCH + NO_COMPRESSION,
    "Copying ahead": NO_COMPRESSION,
    "Compression": NO_PREFETCH,
    "Both (default)": (),
}
ADDRESSES = ["10.9.0.1", "10.9.0.2"]

# What comes before a command to run it in a network namespace.
Host = list[str]


@dataclass(frozen=True)
class Variant(Millrun):
    host: Sequence[str] = ()
    settings: Sequence[str] = ()

    def command(self, job: Job) -> Command:
        workload = replace(job.workload, arguments=(*job.workload.arguments, *self.settings))
        return [*self.host, *super().command(replace(job, workload=workload))]


def main(session: Session) -> None:
    """time the shuffle on slow links, with and without its savings (default size: 300M)"""
    rows = []
    with _two_hosts() as hosts, _cluster(session.millrun, hosts) as cluster:
        variants = [
            Variant(name, session.millrun, cluster.environment, hosts[0], settings)
            for name, settings in VARIANTS.items()
        ]
        for job in session.jobs([WORKLOADS["join"]], SIZE):
            for link, rate in RATES.items():
                _limit(hosts, rate)
                seconds = [it.median for it in race(job, variants, session.rounds).values()]
                gain = report.times(seconds[0] / seconds[-1])
                rows.append([job.workload.name, link, *map(report.seconds, seconds), gain])
    print(report.markdown(["Workload", "Link", *VARIANTS, "Neither / both"], rows))
    print(f"\n- Seconds on {session.size(SIZE) / 1e6:g} MB, median of {session.rounds}")
    print(report.setting([Millrun("Millrun", session.millrun)]))


@contextmanager
def _two_hosts() -> Iterator[list[Host]]:
    """Two network namespaces, which need no privilege, with a device `wire` between them."""
    with ExitStack() as stack:
        near, _ = stack.enter_context(_namespace(["unshare", "--map-root-user", "--net"]))
        far, process = stack.enter_context(_namespace([*near, "unshare", "--net"]))
        _run(near, f"ip link add wire type veth peer name wire netns {process}")
        for host, address in zip([near, far], ADDRESSES, strict=True):
            _run(host, f"ip address add {address}/24 dev wire")
            _run(host, "ip link set wire up")
            _run(host, "ip link set lo up")
        yield [near, far]


@contextmanager
def _namespace(unshare: Sequence[str]) -> Iterator[tuple[Host, int]]:
    """It lasts until the standard input of the process that keeps it closes."""
    keep = [*unshare, "sh", "-c", "echo && exec cat"]
    with subprocess.Popen(keep, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not (keeper.stdout and keeper.stdout.readline()):
            raise SystemExit("cannot make a network namespace\nhelp: allow user namespaces")
        enter = ["nsenter", f"--target={keeper.pid}", "--user", "--net", "--preserve-credentials"]
        yield enter, keeper.pid


@contextmanager
def _cluster(millrun: Path, hosts: list[Host]) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="cluster-", dir=HOME) as home:
        cluster = Cluster(millrun, Path(home))
        cluster.address = f"{ADDRESSES[0]}:0"
        cluster.launchers = {MASTER: hosts[0], "ash": hosts[0], "birch": hosts[1]}
        try:
            cluster.start_master()
            cluster.start_tracker("ash")
            cluster.start_tracker("birch")
            yield cluster
        finally:
            cluster.stop()


def _limit(hosts: list[Host], rate: str | None) -> None:
    queue = f"tbf rate {rate} burst 256kb latency 5ms" if rate else "pfifo limit 10000"
    for host in hosts:
        _run(host, f"tc qdisc replace dev wire root {queue}")


def _run(host: Host, line: str) -> None:
    program, *arguments = line.split()
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    run_quietly([*host, shutil.which(program, path=path) or program, *arguments])
