"""The folders that the jobs read. Each is kept until the code that makes it changes."""

from __future__ import annotations

import inspect
import shutil
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import provision
from bench.inputs import shapes, visits
from bench.inputs.order import Order
from bench.process import run_quietly
from bench.workloads import parts

SAMPLE_BYTES = 100_000
MAKERS = shapes.MAKERS | {
    "visits-aggregate": (visits.for_aggregate, "visits"),
    "visits-xml": (visits.as_xml, "visits"),
}


@dataclass(frozen=True)
class Inputs:
    millrun: Path
    home: Path

    def folder(self, kind: str, size: int) -> Path:
        """`kind` is one of `MAKERS`, or a table of `millrun example generate`."""
        folder = self.home / (kind if kind == "tiny" else f"{kind}-{size}")
        with provision.installing(folder, self._fingerprint(kind)) as needed:
            if needed:
                print(f"making {folder.name}", file=sys.stderr)
                self._make(kind, size, folder)
        return folder

    def _make(self, kind: str, size: int, folder: Path) -> None:
        if kind in MAKERS:
            make, source = MAKERS[kind]
            make(Order(folder, size, parts(self.folder(source, size)) if source else []))
        else:
            shutil.rmtree(folder, ignore_errors=True)
            # While a Hadoop cluster is up, a plain path would be on its HDFS.
            local = f"file://{folder}"
            run_quietly([self.millrun, "example", "generate", kind, "--size", str(size), local])

    def _fingerprint(self, kind: str) -> str:
        if kind in MAKERS:
            make, source = MAKERS[kind]
            code = Path(inspect.getfile(make)).read_text()
            return f"{zlib.crc32(code.encode())} {source and self._fingerprint(source)}"
        with tempfile.TemporaryDirectory() as temp:
            sample = Path(temp, "sample")
            self._make(kind, SAMPLE_BYTES, sample)
            return str(zlib.crc32(b"".join(part.read_bytes() for part in parts(sample))))
