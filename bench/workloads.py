"""The jobs that are timed, and their inputs."""

from __future__ import annotations

import shutil
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import provision
from bench.process import run_quietly

SAMPLE_BYTES = 100_000


@dataclass(frozen=True)
class Workload:
    name: str
    datasets: tuple[str, ...]
    # The job that gives the same lines, as the peers' scripts name it.
    query: str
    # Whether the parts, in order, must form one sorted file.
    total_order: bool = False
    # A slow job reads only this fraction of --size.
    scale: float = 1
    # What ends the key by which each part is ordered; empty if the lines may come in any order.
    # With a comma, each part starts with a header.
    key_end: str = "\t"


PYTHON_WORDCOUNT = Workload("python-wordcount", ("words",), "wordcount", scale=0.1)
DEFAULT_WORKLOADS = [
    Workload("sort", ("sort",), "sort", total_order=True),
    Workload("wordcount", ("words",), "wordcount"),
    Workload("sum", ("visits",), "sum"),
    Workload("join", ("pages", "visits"), "join"),
    Workload("pipe-sort", ("sort",), "sort"),
    Workload("sum-json", ("visits-json",), "sum-json"),
    Workload("dedup", ("documents",), "dedup", key_end=""),
    Workload("sort-csv", ("visits-csv",), "sort-csv", total_order=True, key_end=","),
    Workload("tiny", ("tiny",), "wordcount"),
]
WORKLOADS = {workload.name: workload for workload in [*DEFAULT_WORKLOADS, PYTHON_WORDCOUNT]}


@dataclass(frozen=True)
class Job:
    """A workload with the folders that it reads and writes."""

    workload: Workload
    inputs: list[Path]
    output: Path


def parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*"))


def dataset(millrun: Path, kind: str, size_bytes: int, home: Path) -> Path:
    """The folder that holds this input, kept from an earlier run if the generator is unchanged."""
    if kind == "tiny":
        folder = home / kind
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "part-00000").write_text("the wheel turns the stone\nthe stone grinds the rye\n")
        return folder

    folder = home / f"{kind}-{size_bytes}"
    with provision.installing(folder, _fingerprint(millrun, kind)) as needed:
        if needed:
            shutil.rmtree(folder)
            _generate(millrun, kind, size_bytes, folder)
    return folder


def _fingerprint(millrun: Path, kind: str) -> str:
    with tempfile.TemporaryDirectory() as temp:
        sample = Path(temp, "sample")
        _generate(millrun, kind, SAMPLE_BYTES, sample)
        return str(zlib.crc32(b"".join(part.read_bytes() for part in parts(sample))))


def _generate(millrun: Path, kind: str, size_bytes: int, folder: Path) -> None:
    run_quietly([millrun, "example", "generate", kind, "--size", str(size_bytes), folder])
