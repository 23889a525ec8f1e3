"""The released Apache Hadoop as an engine for streaming jobs."""

from __future__ import annotations

import base64
import select
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import provision
from conformance.run import Outcome, collect, job_environment, kill_group

SOURCES = Path(__file__).parent / "java"
JOB_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Hadoop:
    """A JVM that runs jobs one at a time on Hadoop's local runner."""

    jvm: subprocess.Popen[bytes]
    work: Path
    log: Path

    def run(self, args: list[str], populate: Callable[[Path], None]) -> Outcome:
        self.reset(populate)
        return collect(self._submit(args), self.log, self.work)

    def reset(self, populate: Callable[[Path], None]) -> Path:
        # A JVM cannot change its working directory, so every job gets the same one, emptied.
        for entry in self.work.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        populate(self.work)
        return self.work

    def _submit(self, args: list[str]) -> int:
        assert self.jvm.stdin and self.jvm.stdout
        self.jvm.stdin.write(base64.b64encode("\0".join(args).encode()) + b"\n")
        self.jvm.stdin.flush()
        answered, _, _ = select.select([self.jvm.stdout], [], [], JOB_TIMEOUT_SECONDS)
        if answered and (reply := self.jvm.stdout.readline()):
            return int(reply)
        tail = self.log.read_text("utf-8", "replace")[-2000:]
        raise RuntimeError(f"Hadoop {'exited' if answered else 'hung'} on {args}\n{tail}")


@contextmanager
def started() -> Iterator[Hadoop]:
    with tempfile.TemporaryDirectory(prefix="hadoop-") as temp:
        work, scratch, log = Path(temp, "work"), Path(temp, "scratch"), Path(temp, "log")
        work.mkdir()
        scratch.mkdir()
        log.touch()
        options = [
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            f"-Dhadoop.tmp.dir={scratch}",
            f"-Djava.io.tmpdir={scratch}",
        ]
        with subprocess.Popen(
            ["java", *options, "-cp", classpath(), "JobLoop", str(log)],
            cwd=work,
            env=job_environment(work),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as jvm:
            try:
                yield Hadoop(jvm, work, log)
            finally:
                kill_group(jvm)


def classpath() -> str:
    """Hadoop's jars, and the programs in `java/`."""
    jars = f"{provision.hadoop_jars()}/*"
    classes = provision.TARGET / "hadoop/classes"
    sources = sorted(SOURCES.glob("*.java"))
    recipe = "".join(path.read_text() for path in [provision.HADOOP_POM, *sources])
    with provision.installing(classes, recipe) as needed:
        if needed:
            provision.run("javac", "-proc:none", "-cp", jars, "-d", classes, *sources)
    # Ours come first, so that Hadoop finds ClusterLikeProvider before its own.
    return f"{classes}:{SOURCES}:{jars}"
