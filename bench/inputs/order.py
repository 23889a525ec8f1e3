"""What a maker of an input is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

FILES = 4


class Order(NamedTuple):
    folder: Path
    size: int
    # The files that the input is made from, if any.
    sources: list[Path]

    def part(self, index: int, suffix: str = "") -> Path:
        return self.folder / f"part-{index:05}{suffix}"

    def write(self, files: Iterable[bytes | bytearray]) -> None:
        for index, data in enumerate(files):
            self.part(index).write_bytes(data)

    def write_lines(self, lines: list[bytes], files: int = FILES) -> None:
        edges = [len(lines) * index // files for index in range(files + 1)]
        self.write(b"".join(lines[edges[index] : edges[index + 1]]) for index in range(files))

    def source_lines(self) -> list[bytes]:
        return [line for file in self.sources for line in file.read_bytes().splitlines(True)]
