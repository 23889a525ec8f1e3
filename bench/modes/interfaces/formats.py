"""Write the visits in each format and codec, and read them back, in jobs of maps alone."""

from __future__ import annotations

from collections.abc import Iterator

from bench.modes.interfaces.track import COLUMNS, Row, Track, bytes_in
from bench.race import time_command

HEADER = ["Write, MB/s", "Read, MB/s", "Size"]
AS_CELLS = "-D millrun.input.lines=tsv -D millrun.input.columns=address,url,day,cents,agent"
# The mapper of a format whose records are lines would otherwise be given their offsets too.
AS_LINES = "-mapper cat"
# The options that write each, and those that read it.
FORMATS = {
    "Key-value text": ("", "-inputformat keyvaluetext"),
    "Text, read through `cat`": ("", AS_LINES),
    "N lines, read through `cat`": (
        "",
        f"{AS_LINES} -inputformat nline -D stream.map.input.ignoreKey=true "
        "-D mapreduce.input.lineinputformat.linespermap=250000",
    ),
    "SequenceFile": ("-outputformat sequencefile", "-inputformat sequencefile"),
    "Typed bytes": ("-outputformat typedbytes", "-inputformat typedbytes"),
    "CSV": (f"-outputformat csv -D {COLUMNS}", f"-inputformat csv {AS_CELLS} {AS_LINES}"),
    "JSON Lines": (
        f"-outputformat jsonlines -D {COLUMNS}",
        f"-inputformat jsonlines {AS_CELLS} {AS_LINES}",
    ),
    "Parquet": (
        f"-outputformat parquet -D {COLUMNS}",
        f"-inputformat parquet {AS_CELLS} {AS_LINES}",
    ),
}
CODECS = ["gzip", "deflate", "bzip2", "zstd", "snappy", "snappy-framed", "lz4", "lz4-framed"]
SEQUENCE_CODECS = ["gzip", "deflate", "zstd", "snappy", "lz4"]
COMPRESS = "mapreduce.output.fileoutputformat.compress"


def formats(track: Track) -> Iterator[Row]:
    yield ["Format", *HEADER]
    for name, (writing, reading) in FORMATS.items():
        yield _round_trip(track, name, writing, reading)
    elements = track.session.inputs.folder("visits-xml", track.size)
    options = [
        *["-inputreader", "StreamXmlRecordReader,begin=<v>,end=</v>", "-numReduceTasks", "0"],
        # With no value after it, a key would otherwise get a tab.
        *["-mapper", "cat", "-D", "stream.map.input=keyonlytext"],
    ]
    speed = track.speed(
        "XML", track.streaming(elements, track.output, *options), track.copy_of("visits-xml")
    )
    yield ["XML records", "", speed, ""]


def codecs(track: Track) -> Iterator[Row]:
    yield ["Codec", *HEADER]
    for codec in CODECS:
        writing = f"-D {COMPRESS}=true -D {COMPRESS}.codec={codec}"
        yield _round_trip(track, f"{codec}, text", writing, "-inputformat keyvaluetext")
        for kind in ["block", "record"] * (codec in SEQUENCE_CODECS):
            yield _round_trip(
                track,
                f"{codec}, SequenceFile by {kind}",
                f"{writing} -outputformat sequencefile -D {COMPRESS}.type={kind}",
                "-inputformat sequencefile",
            )


def _round_trip(track: Track, name: str, writing: str, reading: str) -> Row:
    """What is read back checks the last write too."""
    stored = track.scratch / "stored"
    write = track.convert(stored, *writing.split())
    written = track.median(f"{name}, write", lambda: time_command(write, stored))
    read = track.streaming(stored, track.output, *reading.split(), "-numReduceTasks", "0")
    speeds = [track.megabytes_a_second(written), track.speed(f"{name}, read", read, track.copy)]
    return [name, *speeds, f"{bytes_in(stored) / bytes_in(track.visits):.0%}"]
