"""The jobs that are timed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

PEERS_FOLDER = Path(__file__).parent / "peers"
PYTHON_SCRIPT = PEERS_FOLDER / "python_wordcount.py"


@dataclass(frozen=True)
class Workload:
    name: str
    datasets: tuple[str, ...]
    # The job that gives the same lines, as the peers' scripts name it.
    query: str
    # Millrun's arguments, less the paths.
    arguments: tuple[str, ...]
    # Whether the parts, in order, must form one sorted file.
    total_order: bool = False
    # Whether the point is to pipe the data through programs, which a query engine cannot do.
    pipes: bool = False
    # A slow job reads only this fraction of --size.
    scale: float = 1
    fixed_bytes: int = 0
    # What ends the key by which each part is ordered; empty if the lines may come in any order.
    # With a comma, each part starts with a header.
    key_end: str = "\t"

    def input_bytes(self, size: int) -> int:
        return self.fixed_bytes or round(size * self.scale)

    def on(self, name: str, *datasets: str) -> Workload:
        """The same job on another input."""
        return replace(self, name=name, datasets=datasets or (name,))


def _example(name: str, datasets: str, options: str = "") -> Workload:
    return Workload(name, tuple(datasets.split()), name, ("example", name, *options.split()))


SORT = replace(_example("sort", "sort"), total_order=True)
WORDCOUNT = _example("wordcount", "words")
SUM = _example("sum", "visits", "--key 1 --value 4")
JOIN = _example("join", "pages visits", "--left-key 1 --right-key 2")
TINY = WORDCOUNT.on("tiny")
PIPE_SORT = Workload(
    "pipe-sort",
    ("sort",),
    "sort",
    ("streaming", "-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "2"),
    pipes=True,
)
PYTHON_WORDCOUNT = Workload(
    "python-wordcount",
    ("words",),
    "wordcount",
    (
        *("streaming", "-files", str(PYTHON_SCRIPT)),
        *("-mapper", f"{PYTHON_SCRIPT.name} map", "-reducer", f"{PYTHON_SCRIPT.name} reduce"),
    ),
    pipes=True,
    scale=0.1,
)

DEFAULT_WORKLOADS = [
    SORT,
    WORDCOUNT,
    SUM,
    JOIN,
    PIPE_SORT,
    _example("sum-json", "visits-json", "--key address --value cents"),
    replace(_example("dedup", "documents"), key_end=""),
    replace(_example("sort-csv", "visits-csv", "--key address"), total_order=True, key_end=","),
    TINY,
]
SHAPES = [
    SORT.on("prefix"),
    SORT.on("sorted"),
    SORT.on("reversed"),
    SORT.on("equal-lines"),
    # The example's key is the whole line. Streaming's ends at the tab.
    Workload("equal-keys", ("equal-keys",), "sort", ("streaming", "-inputformat", "keyvaluetext")),
    JOIN.on("hot-key", "pages", "hot-visits"),
    replace(SORT.on("short-records"), query="sort-lines", scale=1 / 3),
    SORT.on("long-records"),
    replace(WORDCOUNT.on("distinct"), scale=1 / 3),
    WORDCOUNT.on("small-files"),
    replace(SORT, name="many-reduces", arguments=(*SORT.arguments, "--reduces", "1000")),
    SUM.on("gzip"),
    SUM.on("one-gzip"),
    SUM.on("zstd"),
    SUM.on("one-zstd"),
    replace(PYTHON_WORDCOUNT, name="python"),
    replace(WORDCOUNT.on("prose"), query="wordcount-prose"),
    replace(SORT.on("logs"), query="sort-lines"),
    replace(SORT, name="sort-10mb", fixed_bytes=10**7),
    replace(WORDCOUNT, name="wordcount-10mb", fixed_bytes=10**7),
]
WORKLOADS = {each.name: each for each in [*DEFAULT_WORKLOADS, PYTHON_WORDCOUNT, *SHAPES]}


@dataclass(frozen=True)
class Job:
    """A workload with the folders that it reads and writes."""

    workload: Workload
    inputs: list[Path]
    output: Path


def parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*"))
