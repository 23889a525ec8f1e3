"""The ways to write a job."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import provision
from bench.modes.interfaces.track import COLUMNS, Row, Track
from bench.process import Command, run_quietly

# By their names in `bench/jobs`.
RUST_WAYS = {
    "fold": "`&[u8]` keys, `fold`",
    "combine": "`&[u8]` keys, `combine`",
    "bytes": "`&[u8]` keys, no combiner",
    "str": "`&str` keys",
    "string": "`String` keys",
    "tuple": "`(&str, &str)` keys, `(u64, u32)` values",
    "serde": "Serde values that borrow",
    "serde-owned": "Serde values with a `String`",
    "csv": "CSV into a struct, `fold`",
    "json": "JSON Lines into a struct, `fold`",
    "parquet": "Parquet into a struct, `fold`",
}
TABLE_FORMATS = {"csv": "csv", "json": "jsonlines", "parquet": "parquet"}

CAT = "-mapper cat -reducer cat"
SHUFFLES = {
    "No commands": "-inputformat keyvaluetext",
    "`cat`, as text": CAT,
    "`cat`, as typed bytes": f"{CAT} -inputformat keyvaluetext -io typedbytes",
    "`cat`, partitioned by `-k1,1` and sorted by `-k1,1 -k4,4nr`": f"""{CAT}
        -D stream.num.map.output.key.fields=4 -partitioner KeyFieldBasedPartitioner
        -D mapreduce.partition.keypartitioner.options=-k1,1
        -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator""",
}
KEY_FIELDS = ["-D", "mapreduce.partition.keycomparator.options=-k1,1 -k4,4nr"]
REDUCES = ["-numReduceTasks", "2"]


def rust_api(track: Track) -> Iterator[Row]:
    yield ["Total for each address, in Rust", "MB/s"]
    program = _program()
    for way, name in RUST_WAYS.items():
        source = track.visits
        if way in TABLE_FORMATS:
            source = track.scratch / way
            run_quietly(track.convert(source, "-outputformat", TABLE_FORMATS[way], "-D", COLUMNS))
        command: Command = [track.millrun, "submit", program, way, source, track.output]
        yield [name, track.speed(way, command, track.totals)]


def _program() -> Path:
    provision.run("cargo", "build", "--release", "--locked", "--quiet", "--example", "bench-jobs")
    return provision.TARGET / "release/examples/bench-jobs"


def streaming(track: Track) -> Iterator[Row]:
    yield ["Streaming, with two reduces", "MB/s"]
    for name, options in SHUFFLES.items():
        command = track.streaming(
            track.visits, track.output, *options.split(), *REDUCES, *KEY_FIELDS
        )
        yield [name, track.speed(name, command, track.copy)]
    # The lines are ready, so that the mapper's own work is not what is timed.
    amounts = track.session.inputs.folder("visits-aggregate", track.size)
    steps = ["-mapper", "cat", "-reducer", "aggregate", *REDUCES]
    command = track.streaming(amounts, track.output, *steps)
    yield ["`aggregate` of each visit's cents", track.speed("aggregate", command, track.totals)]
