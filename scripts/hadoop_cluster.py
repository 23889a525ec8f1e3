"""Run a command beside a real HDFS and YARN on loopback, and stop them afterwards."""

from __future__ import annotations

import argparse
import ctypes
import getpass
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from xml.etree import ElementTree

import kerberos_realm
import provision

SOURCES = provision.ROOT / "scripts/hadoop/cluster"
START_SECONDS = 300
PR_SET_CHILD_SUBREAPER = 36
# loopback.c knows IPv4 alone, and YARN's web pages need reflection.
JVM_OPTIONS = ["-Djava.net.preferIPv4Stack=true", "--add-opens=java.base/java.lang=ALL-UNNAMED"]

Settings = dict[str, str]


def built() -> Path:
    """A folder with the compiled sources."""
    folder = provision.TARGET / "hadoop/cluster-classes"
    java, shim = sorted(SOURCES.glob("*.java")), SOURCES / "loopback.c"
    with provision.installing(folder, "".join(it.read_text() for it in [*java, shim])) as needed:
        if needed:
            jars = f"{provision.hadoop_server_jars()}/*"
            provision.run("javac", "-proc:none", "-cp", jars, "-d", folder, *java)
            provision.run("cc", "-shared", "-fPIC", "-o", folder / "loopback.so", shim)
    return folder


def free_ports() -> Iterator[int]:
    """Below the range of outgoing connections, one of which could take a port meanwhile."""
    for port in random.sample(range(10_000, 12_000), 2_000):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


def resource_managers(ports: Iterator[int], *, ha: bool) -> Settings:
    """Fixed addresses and stored state, so that applications outlive a restart."""
    settings = {
        "recovery.enabled": "true",
        "work-preserving-recovery.scheduling-wait-ms": "1000",
        "connect.retry-interval.ms": "200",
    }
    if ha:
        settings |= {"ha.enabled": "true", "ha.rm-ids": "rm0,rm1", "cluster-id": "test"}
        settings["ha.automatic-failover.enabled"] = "false"
    for suffix in (".rm0", ".rm1") if ha else ("",):
        for service in ("", "scheduler.", "resource-tracker.", "admin.", "webapp."):
            settings[f"{service}address{suffix}"] = f"127.0.0.1:{next(ports)}"
    return {f"yarn.resourcemanager.{name}": value for name, value in settings.items()}


def jvm_options(work: Path) -> list[str]:
    # With a file of hosts, no name server is asked what a node's address is called.
    return [*JVM_OPTIONS, f"-Djdk.net.hosts.file={work / 'hosts'}"]


def site_files(work: Path, jars: str, preload: Path) -> dict[str, Settings]:
    options = " ".join(jvm_options(work))
    return {
        "core": {
            "hadoop.tmp.dir": str(work / "tmp"),
            "net.topology.script.file.name": str(SOURCES / "topology"),
        },
        "hdfs": {
            "dfs.replication": "2",
            "dfs.namenode.fs-limits.min-block-size": "4096",
        },
        "yarn": {
            "yarn.application.classpath": jars,
            "yarn.nodemanager.admin-env": f"MALLOC_ARENA_MAX=4,LD_PRELOAD={preload}",
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.aux-services.mapreduce_shuffle.class": (
                "org.apache.hadoop.mapred.ShuffleHandler"
            ),
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
            "yarn.nodemanager.resource.memory-mb": "4096",
            "yarn.resourcemanager.fs.state-store.uri": (work / "state").as_uri(),
            "yarn.cluster.max-application-priority": "5",
            "mapreduce.shuffle.port": "0",
        },
        "mapred": {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": jars,
            "mapreduce.admin.map.child.java.opts": options,
            "mapreduce.admin.reduce.child.java.opts": options,
            "yarn.app.mapreduce.am.admin-command-opts": options,
            # There is no history server to ask.
            "mapreduce.jobhistory.address": "127.0.0.1:0",
        },
        "capacity": {
            "yarn.scheduler.capacity.root.queues": "default,other",
            "yarn.scheduler.capacity.root.default.capacity": "99",
            "yarn.scheduler.capacity.root.default.user-limit-factor": "2",
            "yarn.scheduler.capacity.root.other.capacity": "1",
            "yarn.scheduler.capacity.root.other.user-limit-factor": "100",
            "yarn.scheduler.capacity.maximum-am-resource-percent": "0.5",
        },
    }


def write_conf(folder: Path, files: dict[str, Settings], extra: Settings) -> None:
    folder.mkdir()
    shutil.copy(SOURCES / "log4j.properties", folder)
    for part, settings in files.items():
        root = ElementTree.Element("configuration")
        for name, value in (settings | extra).items():
            entry = ElementTree.SubElement(root, "property")
            ElementTree.SubElement(entry, "name").text = name
            ElementTree.SubElement(entry, "value").text = value
        ElementTree.indent(root)
        suffix = "scheduler" if part == "capacity" else "site"
        ElementTree.ElementTree(root).write(folder / f"{part}-{suffix}.xml")


@contextmanager
def started(*, ha: bool, extra: Settings, kerberos: bool = False) -> Iterator[Settings]:
    """Yield the variables that name the cluster."""
    jars, classes = f"{provision.hadoop_server_jars()}/*", built()
    preload = classes / "loopback.so"
    # Containers leave the JVM's process group. This makes them ours once their parents are gone.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory(prefix="hadoop-") as temp:
        work, ports = Path(temp), free_ports()
        (work / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        files = site_files(work, jars, preload)
        files["yarn"] |= resource_managers(ports, ha=ha)
        classpath = f"{work / 'conf'}:{jars}"
        java = Path(shutil.which("java") or "java").resolve()
        options = [*jvm_options(work), "-Xmx2g", "-XX:+UseSerialGC", f"-Djava.io.tmpdir={work}"]
        options.append(f"-Dcluster.user={kerberos_realm.USER if kerberos else getpass.getuser()}")
        arguments = ["-cp", f"{classes}:{classpath}", "Cluster", str(SOURCES), "2" if ha else "1"]
        try:
            login = {}
            if kerberos:
                login = kerberos_realm.start(work / "realm", next(ports))
                extra = kerberos_realm.hadoop_settings(work / "realm") | extra
                options.append(f"-Djava.security.krb5.conf={login['KRB5_CONFIG']}")
            write_conf(work / "conf", files, extra)
            with (work / "log").open("wb") as log:
                jvm = subprocess.Popen(
                    [java, *options, *arguments],
                    cwd=work,
                    env=os.environ
                    | {"LD_PRELOAD": str(preload), "JAVA_HOME": str(java.parents[1])},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=0,
                    start_new_session=True,
                )
            if not becomes_ready(jvm):
                tail = (work / "log").read_text(errors="replace")[-4000:]
                sys.exit(f"Hadoop did not start:\n{tail}")
            yield login | {
                "HADOOP_CONF_DIR": str(work / "conf"),
                "HADOOP_CLASSPATH": classpath,
                "HADOOP_CONTROL": str(work / "control"),
                "YARN_LOG_DIR": str(work / "logs"),
            }
        finally:
            kill_descendants()


def becomes_ready(jvm: subprocess.Popen[bytes]) -> bool:
    assert jvm.stdout
    while select.select([jvm.stdout], [], [], START_SECONDS)[0]:
        if (line := jvm.stdout.readline()) in (b"ready\n", b""):
            return bool(line)
    return False


def kill_descendants() -> None:
    while pids := children():
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def main() -> None:
    parser = argparse.ArgumentParser("scripts/with-hadoop", description=__doc__)
    parser.add_argument("--ha", action="store_true", help="a standby for each master")
    parser.add_argument("--kerberos", action="store_true", help="a secured cluster, and its KDC")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if not args.command or shutil.which(args.command[0]) is None:
        parser.error("name a command that exists")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    extra = {name: value for name, _, value in (it.partition("=") for it in args.D)}
    with started(ha=args.ha, extra=extra, kerberos=args.kerberos) as variables:
        status = subprocess.call(args.command, env=os.environ | variables)
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
