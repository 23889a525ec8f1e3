"""Inputs that are unlike the main workloads'. One size always gives the same lines."""

from __future__ import annotations

import random
import re
import string
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.inputs import real
from bench.inputs.order import FILES, Order
from bench.process import run_quietly

Maker = Callable[[Order], None]

ALPHABET = (string.ascii_letters + string.digits + "-_").encode()
PREFIX = b"https://www.mill.example/catalogue/item/"
SMALL_FILES = 20_000


def _like(template: bytes) -> Maker:
    """Lines like `template`, with a random character for each question mark."""

    def make(order: Order) -> None:
        count = max(1, order.size // FILES // len(template))
        order.write(_fill(template, count, random.Random(seed)) for seed in range(FILES))

    return make


def _fill(template: bytes, count: int, dice: random.Random) -> bytearray:
    data = bytearray().join(dice.randbytes(count) for _ in template).translate(ALPHABET * 4)
    for fixed in re.finditer(rb"[^?]", template):
        data[fixed.start() :: len(template)] = fixed[0] * count
    return data


def _long_records(order: Order) -> None:
    dice = random.Random(0)
    lines = (dice.randbytes(999_998).translate(ALPHABET * 4) for _ in range(order.size // 10**6))
    order.write_lines([b"%s\t%s\n" % (line[:10], line[10:]) for line in lines])


def _hot_visits(order: Order) -> None:
    lines = order.source_lines()
    hot = lines[0].split(b"\t")[1]
    rows = (line.split(b"\t", 2) for line in lines[::2])
    lines[::2] = [b"\t".join([address, hot, rest]) for address, _, rest in rows]
    order.write_lines(lines)


def _compressed(program: str, suffix: str, *, as_one: bool) -> Maker:
    """By the usual tool at its usual level, so each file is a single stream."""

    def make(order: Order) -> None:
        def compress(index: int, files: list[Path]) -> None:
            script = f'cat "$@" | {program} > "$0"'
            run_quietly(["sh", "-c", script, order.part(index, suffix), *files])

        groups = [order.sources] if as_one else [[file] for file in order.sources]
        with ThreadPoolExecutor() as threads:
            list(threads.map(compress, range(len(groups)), groups))

    return make


# Each input's maker, and the table of `millrun example generate` that it starts from.
MAKERS: dict[str, tuple[Maker, str | None]] = {
    "tiny": (lambda it: it.write([b"the wheel turns the stone\nthe stone grinds the rye\n"]), None),
    "prefix": (_like(PREFIX + b"?" * 10 + b"\t" + b"?" * 48 + b"\n"), None),
    "sorted": (lambda it: it.write_lines(sorted(it.source_lines())), "sort"),
    "reversed": (lambda it: it.write_lines(sorted(it.source_lines(), reverse=True)), "sort"),
    "equal-lines": (_like(b"millstones\t" + b"grain..." * 11 + b"\n"), None),
    "equal-keys": (_like(b"millstones\t" + b"?" * 88 + b"\n"), None),
    "hot-visits": (_hot_visits, "visits"),
    "short-records": (_like(b"?" * 9 + b"\n"), None),
    "long-records": (_long_records, None),
    "distinct": (_like(b" ".join([b"?" * 10] * 12) + b"\n"), None),
    "small-files": (lambda it: it.write_lines(it.source_lines(), SMALL_FILES), "words"),
    "gzip": (_compressed("gzip", ".gz", as_one=False), "visits"),
    "one-gzip": (_compressed("gzip", ".gz", as_one=True), "visits"),
    "zstd": (_compressed("zstd", ".zst", as_one=False), "visits"),
    "one-zstd": (_compressed("zstd", ".zst", as_one=True), "visits"),
    "prose": (real.prose, None),
    "logs": (real.logs, None),
}
