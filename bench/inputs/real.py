"""Text that people and programs have written, from Debian's packages, and grown by copying."""

from __future__ import annotations

import gzip
import random
import string
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.inputs.order import Order
from bench.process import run_quietly

# The peers split at blanks alone, which is their quickest way.
CONTROLS = bytes(range(32)).replace(b"\n", b"")
TO_BLANKS = bytes.maketrans(CONTROLS, b" " * len(CONTROLS))


def prose(order: Order) -> None:
    """The 40 MB of the Collaborative International Dictionary of English, over and over."""
    with _unpacked("dict-gcide") as root:
        packed = (root / "usr/share/dictd/gcide.dict.dz").read_bytes()
    text = _clean(gzip.decompress(packed)).rstrip() + b"\n"
    lines = text.splitlines(True)
    count = len(lines) * order.size // len(text)
    order.write_lines((lines * (count // len(lines) + 1))[:count])


def logs(order: Order) -> None:
    """Fail2Ban's samples of many servers' logs. Each copy swaps the ten digits in a new way."""
    with _unpacked("fail2ban") as root:
        files = sorted(file for file in root.glob("**/tests/files/logs/**/*") if file.is_file())
        lines = [line for file in files for line in _clean(file.read_bytes()).splitlines()]
    text = b"".join(line + b"\n" for line in lines if line.strip() and not line.startswith(b"#"))
    dice, digits = random.Random(0), string.digits.encode()
    swaps = (bytes(dice.sample(digits, 10)) for _ in range(max(1, order.size // len(text))))
    order.write_lines([text.translate(bytes.maketrans(digits, swap)) for swap in swaps])


def _clean(text: bytes) -> bytes:
    """The peers need UTF-8."""
    return text.decode(errors="ignore").encode().translate(TO_BLANKS)


@contextmanager
def _unpacked(package: str) -> Iterator[Path]:
    """A package's files. Nothing is installed, so this needs no root."""
    with tempfile.TemporaryDirectory() as temp:
        script = 'cd "$0" && apt-get download "$1" && dpkg-deb --extract ./*.deb root'
        run_quietly(["sh", "-c", script, temp, package])
        yield Path(temp, "root")
