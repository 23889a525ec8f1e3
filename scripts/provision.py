"""Build Millrun and install the software it is compared with, all under `target/`."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
HADOOP_POM = ROOT / "scripts/hadoop/pom.xml"


def run(program: str | Path, *args: str | Path) -> None:
    """Run a set-up command, keeping stdout free for results, and exit if it fails."""
    if shutil.which(program) is None:
        sys.exit(f"{program} is needed but is not on PATH")
    status = subprocess.call([program, *args], cwd=ROOT, stdout=sys.stderr)
    if status != 0:
        sys.exit(f"{program} failed with exit status {status}")


@contextmanager
def installing(folder: Path, recipe: str) -> Iterator[bool]:
    """Yield whether `folder` has yet to be made from `recipe`; if so, it is now empty."""
    stamp = folder / ".recipe"
    if stamp.exists() and stamp.read_text() == recipe:
        yield False
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    yield True
    # Written last, so that an interrupted install starts again.
    stamp.write_text(recipe)


def millrun(prebuilt: str | None = None) -> Path:
    """The binary under test: `prebuilt`, or else `$MILLRUN`, or else a release build."""
    if named := prebuilt or os.environ.get("MILLRUN"):
        found = shutil.which(named)
        if found is None:
            sys.exit(f"cannot run {named}")
        return Path(found).absolute()
    run("cargo", "build", "--release", "--locked", "--quiet")
    return TARGET / "release/millrun"


def python_with(name: str, *requirements: str) -> Path:
    """The interpreter of a virtual environment, `target/NAME/venv`, that has these packages."""
    # Resolved, so that checkouts which link to one folder agree on its recipe.
    folder = (TARGET / name / "venv").resolve()
    python = folder / "bin/python"
    with installing(folder, "\n".join([str(folder), sys.version, *requirements])) as needed:
        if needed:
            run(sys.executable, "-m", "venv", folder)
            run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *requirements)
    return python


def seaweedfs() -> Path:
    """SeaweedFS's one program, from conda-forge."""
    folder, package = TARGET / "seaweedfs", "seaweedfs=4.18"
    with installing(folder, package) as needed:
        if needed:
            channel = ["--override-channels", "-c", "conda-forge"]
            run("micromamba", "create", "-qy", "-p", folder / "env", *channel, package)
    return folder / "env/bin/weed"


def hadoop_jars() -> Path:
    """A folder with the jars of Apache Hadoop's client and streaming module."""
    return jars_of(HADOOP_POM, TARGET / "hadoop/jars")


def hadoop_server_jars() -> Path:
    """A folder with those, and with the servers of HDFS and YARN."""
    return jars_of(HADOOP_POM.parent / "cluster/pom.xml", TARGET / "hadoop/server-jars")


def jars_of(pom: Path, folder: Path) -> Path:
    with installing(folder, HADOOP_POM.read_text() + pom.read_text()) as needed:
        if needed:
            goal = "dependency:copy-dependencies"
            run("mvn", "-B", "-q", "-f", pom, goal, f"-DoutputDirectory={folder}")
    return folder


def hadoop_version() -> str:
    return next(hadoop_jars().glob("hadoop-streaming-*.jar")).stem.rpartition("-")[2]
