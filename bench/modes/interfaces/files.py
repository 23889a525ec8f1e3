"""`millrun fs`, beside the system's tools or `hadoop fs`."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from bench import report
from bench.modes.interfaces.track import Row, Track
from bench.process import Command, run_quietly
from bench.race import time_command
from bench.stores import hdfs, s3
from bench.workloads import parts

# Sends a command's stdout to a part in the folder $0.
INTO_PART = ["sh", "-c", 'mkdir "$0" && exec "$@" > "$0/part-00000"']


def local(track: Track) -> Iterator[Row]:
    yield ["Local files", "`millrun fs`", "`cp -r`, `cat` or `ls -l`"]
    fs: Command = [track.millrun, "fs"]

    def row(name: str, arguments: Command, *programs: Command) -> Row:
        speeds = (track.speed(name, [*it, *arguments], track.copy) for it in programs)
        return [f"{name}, MB/s", *speeds]

    for verb in ["-put", "-get", "-cp"]:
        yield row(f"`{verb}`", [track.visits, track.output], [*fs, verb], ["cp", "-r"])
    into: Command = [*INTO_PART, track.output]
    yield row("`-cat`", parts(track.visits), [*into, *fs, "-cat"], [*into, "cat"])

    many = track.session.inputs.folder("small-files", track.size)
    count = len(parts(many))
    listers: list[Command] = [[*fs, "-ls", many], ["ls", "-l", many]]
    timings = (track.median("-ls", partial(_time_listing, it, count)) for it in listers)
    yield [f"`-ls` of {count:,} files, seconds", *map(report.timing, timings)]


def _time_listing(command: Command, count: int) -> float:
    start = time.perf_counter()
    listing = run_quietly(command).stdout
    seconds = time.perf_counter() - start
    if listing.count("part-") != count:
        sys.exit(f"{command} does not list all {count} files")
    return seconds


def on_hdfs(track: Track) -> Iterator[Row]:
    yield ["HDFS, MB/s", "`millrun fs`", "`hadoop fs`"]
    with hdfs.started(track.millrun) as server:
        hadoop = ["java", "-cp", os.environ["HADOOP_CLASSPATH"], "org.apache.hadoop.fs.FsShell"]
        yield from _on_server(track, server.root, [track.millrun, "fs"], hadoop)


def on_s3(track: Track) -> Iterator[Row]:
    yield ["S3, MB/s", "`millrun fs`"]
    with s3.started(track.millrun) as server:
        yield from _on_server(track, server.root, [track.millrun, "fs"])


def _on_server(track: Track, root: str, *shells: Command) -> Iterator[Row]:
    source, target = f"{root}/visits", f"{root}/copy"
    run_quietly([track.millrun, "fs", "-put", track.visits, source])

    def upload(command: Command) -> float:
        shutil.rmtree(track.output, ignore_errors=True)
        start = time.perf_counter()
        run_quietly(command)
        seconds = time.perf_counter() - start
        run_quietly([track.millrun, "fs", "-get", target, track.output])
        run_quietly([track.millrun, "fs", "-rm", "-r", target])
        return seconds

    def row(verb: str, run: Callable[[Command], float]) -> Row:
        def checked(shell: Command) -> float:
            seconds = run(shell)
            track.copy.check(verb)
            return seconds

        timings = (track.median(verb, partial(checked, shell)) for shell in shells)
        return [f"`{verb}`", *map(track.megabytes_a_second, timings)]

    output = track.output
    yield row("-put", lambda fs: upload([*fs, "-put", track.visits, target]))
    yield row("-cp", lambda fs: upload([*fs, "-cp", source, target]))
    yield row("-get", lambda fs: time_command([*fs, "-get", source, output], output))
    yield row(
        "-cat",
        lambda fs: time_command([*INTO_PART, output, *fs, "-cat", f"{source}/part-*"], output),
    )
