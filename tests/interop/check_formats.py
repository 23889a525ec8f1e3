"""Check that Millrun and the released Hadoop read each other's files, and read them alike."""

from __future__ import annotations

import argparse
import bz2
import gzip
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import provision
from conformance.run import Command, Engine, Outcome, differences
from interop import hadoop

Files = dict[str, bytes]
Case = tuple[str, Callable[[], None]]

MAPRED = "org.apache.hadoop.mapred."
COMPRESS = "mapreduce.output.fileoutputformat.compress"
HADOOP_CODECS = ["Default", "Gzip", "BZip2", "Snappy", "Lz4"]
# Millrun's name, Commons Compress's, and the suffix.
STANDARD_FRAMES = [
    ("zstd", "zstd", ".zst"),
    ("lz4-framed", "lz4-framed", ".lz4"),
    ("snappy-framed", "snappy-framed", ".sz"),
]
COPY = ["-mapper", "cat", "-numReduceTasks", "0"]
SEQUENCE_OUT = ["-outputformat", f"{MAPRED}SequenceFileOutputFormat"]
# Each reader is tried on splits that are smaller than the files' blocks.
MANY_MAPS = ["-D", "mapreduce.job.maps=7"]
ONE_MAP = ["-D", "mapreduce.job.maps=1"]


class MismatchError(Exception):
    pass


def sample_lines(count: int) -> bytes:
    """Keys and values. One value is larger than a codec's buffer, and hardly shrinks."""
    rng = random.Random(count)
    sizes = [200_000 if number == count // 2 else rng.randrange(30) for number in range(count)]
    return "".join(f"{n}\t{rng.randbytes(size).hex()}\n" for n, size in enumerate(sizes)).encode()


def run(engine: Engine, files: Files, args: list[str]) -> Outcome:
    def populate(work: Path) -> None:
        (work / "in").mkdir()
        for name, data in files.items():
            (work / "in" / name).write_bytes(data)

    outcome = engine.run([*args, "-input", "in", "-output", "output"], populate)
    if outcome.status != 0:
        raise MismatchError(f"{type(engine).__name__} fails on {args}:\n{outcome.stderr[-1500:]}")
    return outcome


def parts(engine: Engine, files: Files, args: list[str]) -> Files:
    written = run(engine, files, args).files
    return {name: data for name, data in written.items() if name.startswith("part-")}


def expect_lines(found: Files, expected: bytes) -> None:
    lines = [line for data in found.values() for line in data.splitlines()]
    if sorted(lines) != sorted(expected.splitlines()):
        raise MismatchError(f"{len(lines)} lines differ from the {expected.count(10)} written")


def java(*args: str, stdin: bytes = b"") -> bytes:
    command = ["java", "-cp", hadoop.classpath(), *args]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def compressed(codec: str, kind: str = "RECORD") -> list[str]:
    settings = [f"{COMPRESS}=true", f"{COMPRESS}.codec={codec}", f"{COMPRESS}.type={kind}"]
    settings.append("io.seqfile.compress.blocksize=50000")
    return [word for setting in settings for word in ("-D", setting)]


@dataclass(frozen=True)
class Checks:
    reference: Engine
    millrun: Engine

    def cases(self) -> Iterator[Case]:
        yield from self.exchanges()
        for name, theirs, suffix in STANDARD_FRAMES:
            yield f"standard {name}", partial(self.standard_frames, name, theirs, suffix)
        yield from self.writables()
        yield from self.layouts()

    def exchanges(self) -> Iterator[Case]:
        sequence_in = ["-inputformat", f"{MAPRED}SequenceFileInputFormat"]
        yield "SequenceFile", partial(self.exchange, SEQUENCE_OUT, sequence_in)
        for name in HADOOP_CODECS:
            codec = f"org.apache.hadoop.io.compress.{name}Codec"
            yield f"text, {name}", partial(self.exchange, compressed(codec), [])
            for kind in ["RECORD", "BLOCK"]:
                # Hadoop sets up megabytes of tables for each bzip2 stream.
                count = 50 if (name, kind) == ("BZip2", "RECORD") else 8_000
                write = compressed(codec, kind) + SEQUENCE_OUT
                case = partial(self.exchange, write, sequence_in, count)
                yield f"SequenceFile, {name}, {kind}", case

    def exchange(self, write: list[str], read: list[str], count: int = 8_000) -> None:
        """Each engine reads what the other wrote, of which one part has no records."""
        files = {"lines": sample_lines(count), "none": b""}
        for writer, reader in [(self.reference, self.millrun), (self.millrun, self.reference)]:
            written = parts(writer, files, write + COPY)
            expect_lines(parts(reader, written, MANY_MAPS + read + COPY), files["lines"])

    def standard_frames(self, name: str, theirs: str, suffix: str) -> None:
        lines = sample_lines(2_000)
        packed = java("StandardFrames", "pack", theirs, stdin=lines)
        written = parts(self.millrun, {f"lines{suffix}": packed}, compressed(name) + COPY)
        unpacked = java("StandardFrames", "unpack", theirs, stdin=written[f"part-00000{suffix}"])
        expect_lines({"unpacked": unpacked}, lines)

    def writables(self) -> Iterator[Case]:
        """What a mapper is given for each class, in each of the forms that it can ask for."""
        with tempfile.TemporaryDirectory() as temp:
            java("WritableSamples", temp)
            samples = {path.name: path.read_bytes() for path in sorted(Path(temp).glob("[A-Z]*"))}
        dump = ["-mapper", "od -An -v -tx1", "-numReduceTasks", "0"]
        for name, data in samples.items():
            forms = [("", "text"), ("AsText", "text"), ("AsBinary", "rawbytes")]
            for variant, io in [*forms, ("", "typedbytes"), ("", "rawbytes")]:
                args = ["-D", f"stream.map.input={io}", *dump]
                args += ["-inputformat", f"{MAPRED}SequenceFile{variant}InputFormat"]
                yield f"{name}{variant} in {io}", partial(self.alike, {name: data}, args)

    def layouts(self) -> Iterator[Case]:
        """Which map gets which record."""
        lines = sample_lines(8_000)
        blocks = {"lines.bz2": bz2.compress(lines, 1) * 2}
        yield "bzip2 splits", partial(self.alike, blocks, MANY_MAPS + COPY)
        yield "suffix in capitals", partial(self.alike, {"A.GZ": gzip.compress(lines)}, COPY)
        for suffix in [".bz2", ".snappy", ".lz4"]:
            yield f"empty {suffix}", partial(self.alike, {f"none{suffix}": b""}, COPY)

        # Where a split ends within a long line, Hadoop takes the rest for another line.
        limit = ["-D", "mapreduce.input.linerecordreader.line.maxlength=40"]
        yield "maximum line length", partial(self.alike, {"lines": lines}, limit + ONE_MAP + COPY)

        combine = ["-D", "mapreduce.input.fileinputformat.split.maxsize=150000"]
        combine += ["-inputformat", f"{MAPRED}lib.CombineTextInputFormat"]
        yield "combined splits", partial(self.alike, {"lines": lines}, combine + COPY)

        xml = {"in.xml": "".join(f"<r>{n}</r> <r n='{n}'></r><rx>\n" for n in range(500)).encode()}
        reader = "StreamXmlRecordReader,end=</r>,"
        plain = [*MANY_MAPS, "-inputreader", f"{reader}begin=<r>"]
        patterns = [*ONE_MAP, "-inputreader", f"{reader}begin=<r[ >],slowmatch=true"]
        yield "XML splits", partial(self.alike, xml, plain + COPY)
        yield "XML patterns", partial(self.alike, xml, patterns + COPY)

        sequence = parts(self.reference, {"lines": lines}, SEQUENCE_OUT + COPY)
        auto = ["-inputformat", "org.apache.hadoop.streaming.AutoInputFormat"]
        yield "SequenceFile splits", partial(self.alike, sequence, MANY_MAPS + auto + COPY)

    def alike(self, files: Files, args: list[str]) -> None:
        expected, found = run(self.reference, files, args), run(self.millrun, files, args)
        if fault := next(differences(expected, found), None):
            raise MismatchError(fault)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/interop formats", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run the cases whose names have this")
    options = parser.parse_args()
    millrun = Command([str(provision.millrun()), "streaming"])

    passed = failed = 0
    with hadoop.started() as reference:
        for name, case in Checks(reference, millrun).cases():
            if options.only not in name:
                continue
            try:
                case()
                passed += 1
            except MismatchError as fault:
                failed += 1
                print(f"FAIL {name}: {fault}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
