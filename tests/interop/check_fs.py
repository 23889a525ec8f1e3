"""Compare `millrun fs` with Hadoop's FsShell: exit status, stdout, first error, and files left."""

from __future__ import annotations

import argparse
import bz2
import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

import provision
from conformance.run import job_environment
from interop import hadoop

COMMANDS = Path(__file__).with_name("fs_commands.txt")
SEQUENCE_FILES = provision.ROOT / "tests/conformance/cases/format-sequence-block-compressed/in"
FILES = {
    "a.txt": b"alpha\n",
    "b.txt": b"beta, with no line end",
    "empty": b"",
    "long": b"".join(b"%d\n" % number for number in range(30_000)),
    "two words": b"\xff\x00\n",
    "dir/_SUCCESS": b"",
    "dir/.hidden": b"hidden\n",
    "dir/part-00000": b"one\t1\n",
    "dir/part-00001": b"two\t2\nthree\t3\n",
    "dir/sub/deep.TXT": b"deep\n",
    "other/a.txt": b"another\n",
    "packed/x.gz": gzip.compress(b"gzip\n", mtime=0) * 2,
    "packed/x.bz2": bz2.compress(b"bzip2\n"),
    "packed/x.deflate": zlib.compress(b"deflate\n"),
    "packed/unnamed": gzip.compress(b"known by its signature\n", mtime=0),
}
# The times of the files start here. One from after 2020 was set by a clock.
LONG_AGO = 1_000_000_000
RECENT = 1_600_000_000
# Hadoop's log, and its advice against old verbs.
NOISE = r"INFO |WARN |\w+: DEPRECATED"
# Hadoop's usual local file system cannot truncate.
UNCHECKSUMMED = [
    "-Dfs.file.impl=org.apache.hadoop.fs.RawLocalFileSystem",
    "-Dfs.file.impl.disable.cache=true",
]


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    error: str
    tree: dict[str, tuple[str, float | None, bytes | None]]


def populate(work: Path) -> None:
    for name, data in FILES.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(data)
    for sequence_file in SEQUENCE_FILES.iterdir():
        shutil.copyfile(sequence_file, work / "packed" / sequence_file.name)
    (work / "void").mkdir()
    (work / "b.txt").chmod(0o750)
    for number, path in enumerate([work, *sorted(work.rglob("*"))]):
        os.utime(path, (LONG_AGO, LONG_AGO + number * 7 % 31 * 86_400))


def snapshot(work: Path) -> dict[str, tuple[str, float | None, bytes | None]]:
    def describe(path: Path) -> tuple[str, float | None, bytes | None]:
        status = path.stat()
        time = status.st_mtime if status.st_mtime < RECENT else None
        return oct(status.st_mode), time, path.read_bytes() if path.is_file() else None

    paths = (path for path in work.rglob("*") if not path.match(".*.crc"))
    return {str(path.relative_to(work)): describe(path) for path in paths}


def first_error(stderr: str) -> str:
    lines = (line for line in stderr.splitlines() if not re.match(NOISE, line))
    return next(lines, "")


def on_hadoop(engine: hadoop.Hadoop, args: list[str]) -> Result:
    options = UNCHECKSUMMED if args[0] == "-truncate" else []
    outcome = engine.run(["fs", *options, *args], populate)
    stdout = engine.log.with_suffix(".stdout").read_bytes()
    return Result(outcome.status, stdout, first_error(outcome.stderr), snapshot(engine.work))


def on_millrun(millrun: Path, engine: hadoop.Hadoop, args: list[str]) -> Result:
    work = engine.reset(populate)
    environment = job_environment(work)
    run = subprocess.run([millrun, "fs", *args], cwd=work, env=environment, capture_output=True)
    return Result(run.returncode, run.stdout, first_error(run.stderr.decode()), snapshot(work))


def differences(line: str, millrun: Path, engine: hadoop.Hadoop) -> list[str]:
    command, _, remark = line.partition(" # ")
    args = [word.replace("$PWD", str(engine.work)) for word in shlex.split(command)]
    theirs, ours = asdict(on_hadoop(engine, args)), asdict(on_millrun(millrun, engine, args))
    if remark == "own words":
        theirs["error"], ours["error"] = bool(theirs["error"]), bool(ours["error"])
    if remark == "any order":
        for result in (theirs, ours):
            result["stdout"] = sorted(result["stdout"].replace(b"\0", b"\0\n").splitlines())
    trees = theirs["tree"].items(), ours["tree"].items()
    theirs["tree"], ours["tree"] = sorted(trees[0] - trees[1]), sorted(trees[1] - trees[0])
    return [
        f"  {part}\n    Hadoop:  {theirs[part]!r:.900}\n    Millrun: {ours[part]!r:.900}"
        for part in theirs
        if theirs[part] != ours[part]
    ]


def main() -> int:
    argparse.ArgumentParser(prog="scripts/interop fs", description=__doc__).parse_args()
    millrun = provision.millrun()
    lines = [line for line in COMMANDS.read_text().splitlines() if line and line[0] != "#"]
    failed = 0
    with hadoop.started() as engine:
        for line in lines:
            if found := differences(line, millrun, engine):
                failed += 1
                print(f"FAIL fs {line}", *found, sep="\n")
    print(f"{len(lines) - failed} of {len(lines)} commands agree with Hadoop")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
