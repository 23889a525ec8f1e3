"""Random streaming jobs that have one right answer. README.md lists what they avoid."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from interop import random_lines
from interop.compress import COMPRESS_BY_SUFFIX
from interop.random_lines import ONE_BYTE_SEPARATORS, SEPARATORS, Table

LIB = "org.apache.hadoop.mapred.lib"
CODECS = "org.apache.hadoop.io.compress"
OLD_NAMES = {
    "mapreduce.input.fileinputformat.split.minsize": "mapred.min.split.size",
    "mapreduce.job.maps": "mapred.map.tasks",
    "mapreduce.job.output.key.comparator.class": "mapred.output.key.comparator.class",
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.map.output.key.field.separator": "map.output.key.field.separator",
    "mapreduce.output.fileoutputformat.compress": "mapred.output.compress",
    "mapreduce.output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "mapreduce.partition.keycomparator.options": "mapred.text.key.comparator.options",
    "mapreduce.partition.keypartitioner.options": "mapred.text.key.partitioner.options",
}


@dataclass
class Job:
    settings: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    inputs: dict[str, bytes] = field(default_factory=dict)
    input_records: int = 0

    @property
    def args(self) -> list[str]:
        return [*self.settings, *self.options, "-output", "output"]

    def populate(self, work: Path) -> None:
        for name, data in self.inputs.items():
            (work / name).write_bytes(data)


def from_seed(seed: int) -> Job:
    return _Builder(Random(seed)).build()


class _Builder:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.job = Job()
        self.separator = rng.choice(SEPARATORS)
        self.line_count = rng.choice([1, 8, 40, 40, 300])

    def build(self) -> Job:
        self.rng.choice([self.map_only, self.sorted_by_bytes, self.sorted_by_fields])()
        if self.chance(0.3):
            self.set("mapreduce.output.textoutputformat.separator", self.rng.choice(SEPARATORS))
        if self.chance(0.2):
            codec = self.rng.choice(["GzipCodec", "BZip2Codec", "DefaultCodec"])
            self.set("mapreduce.output.fileoutputformat.compress", "true")
            self.set("mapreduce.output.fileoutputformat.compress.codec", f"{CODECS}.{codec}")
        if self.chance(0.1):
            self.option("-lazyOutput")
        return self.job

    # The three kinds of job.

    def map_only(self) -> None:
        """Each part is one split, so this shows where splits and lines begin and end."""
        self.set("mapreduce.job.reduces", 0)
        self.option("-mapper", self.rng.choice(["cat", "cat", "cat -n", "wc -l", "cksum"]))
        self.map_output_key(self.rng.randint(1, 3))
        lines = random_lines.ragged(self.rng, self.separator.encode(), self.line_count)

        input_format = self.rng.choice(["text", "text", "offsets", "key-value", "n-line"])
        if input_format != "text" and self.chance(0.5):
            self.set("stream.map.input.field.separator", self.rng.choice(SEPARATORS))
        if input_format == "text":
            self.text_input(lines, splits_show=True)
        elif input_format == "offsets":
            self.set("stream.map.input.ignoreKey", "false")
            self.plain_input(lines)
        elif input_format == "key-value":
            self.option("-inputformat", "KeyValueTextInputFormat")
            name = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
            self.set(name, self.rng.choice(ONE_BYTE_SEPARATORS))
            self.plain_input(lines)
        else:
            self.option("-inputformat", f"{LIB}.NLineInputFormat")
            self.set("mapreduce.input.lineinputformat.linespermap", self.line_count // 4 + 1)
            self.plain_input([b"first", *lines])

    def sorted_by_bytes(self) -> None:
        key_fields = self.rng.randint(1, 3)
        if self.chance(0.5):
            self.choose_key_field_separator()
            self.field_partitioner(key_fields + 1)
        self.map_output_key(key_fields)
        if self.chance(0.15):
            self.comparator("-r")
        self.reduce()
        separator = self.separator.encode()
        lines = random_lines.ragged(self.rng, separator, self.line_count)
        self.text_input(random_lines.one_line_a_key(lines, separator, key_fields))

    def sorted_by_fields(self) -> None:
        table = Table([self.chance(0.5) for _ in range(self.rng.randint(1, 4))])
        self.choose_key_field_separator()
        self.map_output_key(table.id_field)
        if self.chance(0.6):
            self.field_partitioner(table.id_field)

        global_flags = self.rng.choice(["", "", "", "-r", "-n", "-nr"])
        columns = self.rng.sample(
            range(len(table.numeric)), self.rng.randint(1, len(table.numeric))
        )
        specs = [self.sort_spec(n + 1, table.numeric[n], "n" in global_flags) for n in columns]
        tie_breaker = self.sort_spec(table.id_field, numeric=True, all_numeric=False)
        self.comparator(" ".join([global_flags, *specs, tie_breaker]).strip())
        self.reduce()
        self.text_input(table.lines(self.rng, self.separator.encode(), self.line_count))

    # Keys, partitions and order.

    def map_output_key(self, key_fields: int) -> None:
        if self.separator != "\t":
            self.set("stream.map.output.field.separator", self.separator)
        if key_fields != 1:
            self.set("stream.num.map.output.key.fields", key_fields)

    def choose_key_field_separator(self) -> None:
        # Hadoop's key specs lose their place after a separator of several bytes.
        self.separator = self.rng.choice(ONE_BYTE_SEPARATORS)
        if self.separator != "\t":
            self.set("mapreduce.map.output.key.field.separator", self.separator)

    def field_partitioner(self, max_field: int) -> None:
        self.option("-partitioner", f"{LIB}.KeyFieldBasedPartitioner")
        if self.chance(0.2):
            self.set("num.key.fields.for.partition", self.rng.randint(1, max_field))
        if self.chance(0.85):
            specs = [self.partition_spec(max_field) for _ in range(self.rng.randint(1, 2))]
            self.set("mapreduce.partition.keypartitioner.options", " ".join(specs))

    def partition_spec(self, max_field: int) -> str:
        def position(field: int) -> str:
            return f"{field}.{self.rng.randint(1, 5)}" if self.chance(0.3) else str(field)

        first = self.rng.randint(1, max_field)
        end = f",{position(self.rng.randint(first, max_field))}" if self.chance(0.8) else ""
        return f"-k{position(first)}{end}"

    def sort_spec(self, field: int, numeric: bool, all_numeric: bool) -> str:
        if numeric:
            return f"-k{field},{field}{self.rng.choice(['', 'n', 'n', 'nr', 'r'])}"
        # A flag of its own keeps a global -n away from a text column.
        flags = "r" if all_numeric or self.chance(0.4) else ""
        first = self.rng.randint(1, Table.MIN_TEXT_BYTES)
        last = first + self.rng.randint(0, 4)
        span = self.rng.choice(
            [f"{field},{field}", f"{field},{field + 1}", f"{field}.{first},{field}.{last}", field]
        )
        return f"-k{span}{flags}"

    def comparator(self, options: str) -> None:
        self.set("mapreduce.job.output.key.comparator.class", f"{LIB}.KeyFieldBasedComparator")
        self.set("mapreduce.partition.keycomparator.options", options)

    def reduce(self) -> None:
        self.set("mapreduce.job.reduces", self.rng.choice([1, 2, 3, 7]))
        self.option("-mapper", "cat")
        if reducer := self.rng.choice([None, "cat", "cat", "cat -n", "uniq", "wc -l"]):
            self.option("-reducer", reducer)
        for side in ["input", "output"]:
            if self.chance(0.3):
                self.set(f"stream.reduce.{side}.field.separator", self.rng.choice(SEPARATORS))
        if self.chance(0.3):
            self.set("stream.num.reduce.output.key.fields", self.rng.randint(2, 4))
        if self.chance(0.15):
            codec = self.rng.choice(["DefaultCodec", "SnappyCodec", "Lz4Codec"])
            self.set("mapreduce.map.output.compress", "true")
            self.set("mapreduce.map.output.compress.codec", f"{CODECS}.{codec}")

    # Input files.

    def plain_input(self, lines: list[bytes]) -> None:
        self.splits()
        self.add_file("in.txt", random_lines.file_text(self.rng, lines, None), len(lines))

    def text_input(self, lines: list[bytes], *, splits_show: bool = False) -> None:
        maps = self.splits()
        delimiter = self.rng.choice(["#", "=$%", "¶"]) if self.chance(0.15) else ""
        if delimiter:
            self.set("textinputformat.record.delimiter", delimiter)

        suffixes = list(COMPRESS_BY_SUFFIX)
        if splits_show or maps > 1:
            suffixes.remove(".bz2")
        cuts = sorted(self.rng.choices(range(len(lines) + 1), k=self.rng.randint(0, 2)))
        for index, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(lines)], strict=True)):
            text = random_lines.file_text(self.rng, lines[start:end], delimiter.encode())
            suffix = self.rng.choice(suffixes) if text and self.chance(0.3) else ""
            self.add_file(f"in{index}.txt{suffix}", COMPRESS_BY_SUFFIX[suffix](text), end - start)

    def splits(self) -> int:
        maps = self.rng.choice([1, 1, 2, 3, 5, 11])
        self.set("mapreduce.job.maps", maps)
        if self.chance(0.2):
            self.set("mapreduce.input.fileinputformat.split.minsize", self.rng.randint(2, 400))
        return maps

    def add_file(self, name: str, data: bytes, records: int) -> None:
        self.option("-input", name)
        self.job.inputs[name] = data
        self.job.input_records += records

    # Small tools.

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def set(self, name: str, value: object) -> None:
        spelling = OLD_NAMES.get(name, name) if self.chance(0.3) else name
        self.job.settings += ["-D", f"{spelling}={value}"]

    def option(self, *words: str) -> None:
        self.job.options += words
