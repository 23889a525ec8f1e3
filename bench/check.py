"""Check that an output has the right lines in the right order."""

from __future__ import annotations

import json
import shutil
import sys
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

import provision
from bench.contestants.libraries import PEER_VERSIONS, Library, peer_python
from bench.process import Command, run_quietly
from bench.workloads import PEERS_FOLDER, Job, parts


@dataclass(frozen=True)
class Summary:
    lines: int
    digest: int
    bytes: int
    keys_ordered: bool
    # Whether each part starts at or after the key that ends the one before.
    parts_ordered: bool

    @staticmethod
    def of(folder: Path, key_end: str) -> Summary:
        files = parts(folder)
        command: Command = [peer_python(), PEERS_FOLDER / "summarise.py", key_end, *files]
        return Summary(**json.loads(run_quietly(command).stdout))


class Checker:
    """Holds a job's right answer, which never comes from Millrun."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.expected = _reference(job)
        self.passed: set[tuple[int, ...]] = set()

    def check(self, contestant: str) -> None:
        """Exit unless the job's output is right."""
        # Most runs repeat an earlier one byte for byte, and that is much quicker to establish.
        checksums = tuple(map(_checksum, parts(self.job.output)))
        if checksums in self.passed:
            return
        if fault := self._fault(Summary.of(self.job.output, self.job.workload.key_end)):
            sys.exit(
                f"{contestant} got {self.job.workload.name} wrong: {fault}; see {self.job.output}"
            )
        self.passed.add(checksums)

    def _fault(self, found: Summary) -> str | None:
        if found.lines != self.expected.lines:
            return f"{found.lines} lines instead of {self.expected.lines}"
        if (found.digest, found.bytes) != (self.expected.digest, self.expected.bytes):
            return "the lines differ from the reference"
        if self.job.workload.key_end and not found.keys_ordered:
            return "a part is not ordered by key"
        if self.job.workload.total_order and not found.parts_ordered:
            return "the parts do not form one sorted file"
        return None


def _reference(job: Job) -> Summary:
    """Sorting keeps the input's lines; DuckDB supplies the other answers."""
    if job.workload.query in ("sort", "sort-lines", "sort-csv"):
        return Summary.of(job.inputs[0], job.workload.key_end)

    duckdb = Library("DuckDB")
    made = [(folder.name, folder.stat().st_mtime_ns) for folder in job.inputs]
    code = [_checksum(PEERS_FOLDER / name) for name in ("with_duckdb.py", "summarise.py")]
    folder = job.inputs[-1].with_name(f"{job.inputs[-1].name}-{job.workload.query}-answer")
    with provision.installing(folder, f"{made} {code} {PEER_VERSIONS}") as needed:
        if needed:
            shutil.rmtree(job.output, ignore_errors=True)
            run_quietly(duckdb.query(job))
            summary = Summary.of(job.output, job.workload.key_end)
            (folder / "summary.json").write_text(json.dumps(asdict(summary)))
    return Summary(**json.loads((folder / "summary.json").read_text()))


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
