"""Random input lines, made of the bytes that text handling tends to get wrong."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

BYTE_ORDER_MARK = "\ufeff".encode()
ONE_BYTE_SEPARATORS = ["\t", "\t", ",", ";", " ", "|"]
SEPARATORS = [*ONE_BYTE_SEPARATORS, "::", "→", "<>"]

# None holds a separator or a line end.
_FRAGMENTS = [
    *(text.encode() for text in ["a", "a", "b", "ab", "A", "z", "0", "7", "-", "~", '"', "\\"]),
    *(text.encode() for text in ["é", "ß", "漢", "\uffee", "😀", "\x00", "\x01", "\x0b", "\x7f"]),
    *(b"\xff", b"\x80", b"\xc3"),  # Not UTF-8.
    b"a-prefix-longer-than-any-that-a-sort-caches/",
]


def word(rng: Random, min_fragments: int = 0) -> bytes:
    return b"".join(rng.choices(_FRAGMENTS, k=rng.randint(min_fragments, 4)))


def number(rng: Random) -> bytes:
    """A number in its one shortest spelling; Hadoop orders the others inconsistently."""
    text = str(rng.randrange(10 ** rng.choice([1, 1, 2, 4, 25])))
    if rng.random() < 0.3:
        text += f".{rng.randrange(1000):03}".rstrip("0").rstrip(".")
    return (f"-{text}" if text != "0" and rng.random() < 0.3 else text).encode()


def ragged(rng: Random, separator: bytes, count: int) -> list[bytes]:
    """Lines with any number of fields, some empty, and stray separators of other kinds."""
    words = [b"", separator[:1], BYTE_ORDER_MARK, *(word(rng) for _ in range(8))]
    words += [word(rng) + rng.choice(SEPARATORS).encode() + word(rng) for _ in range(3)]
    return [separator.join(rng.choices(words, k=rng.randint(0, 5))) for _ in range(count)]


@dataclass(frozen=True)
class Table:
    """Lines whose fields are all present, so that every key spec selects something."""

    # A text column has at least this many bytes in each field.
    MIN_TEXT_BYTES = 3

    numeric: list[bool]

    @property
    def id_field(self) -> int:
        """The field after the columns, counted from 1: a number that differs on each line."""
        return len(self.numeric) + 1

    def lines(self, rng: Random, separator: bytes, count: int) -> list[bytes]:
        # Few values a column, so that later key specs have ties to break.
        columns = [
            [number(rng) if numeric else word(rng, self.MIN_TEXT_BYTES) for _ in range(6)]
            for numeric in self.numeric
        ]
        return [
            separator.join([*map(rng.choice, columns), b"%d" % line_id, word(rng)])
            for line_id in rng.sample(range(1, 10_000), count)
        ]


def one_line_a_key(lines: list[bytes], separator: bytes, key_fields: int) -> list[bytes]:
    """Make lines with one key identical, since Hadoop leaves the order of their values open."""
    first: dict[bytes, bytes] = {}
    return [
        first.setdefault(separator.join(line.split(separator)[:key_fields]), line) for line in lines
    ]


def file_text(rng: Random, lines: list[bytes], delimiter: bytes | None) -> bytes:
    """Join lines so that exactly these are read back. No delimiter means a mix of line ends."""
    ends = [delimiter] if delimiter else rng.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n", b"\r"]])
    text = bytearray()
    for index, line in enumerate(lines):
        end = rng.choice(ends)
        if end == b"\n" and not line and text.endswith(b"\r"):
            end = b"\r\n"  # A bare LF would only complete the CR before it.
        if index == len(lines) - 1 and line and rng.random() < 0.3:
            end = b""
        text += line + end
    if text.startswith(BYTE_ORDER_MARK) or (text and rng.random() < 0.1):
        return BYTE_ORDER_MARK + text
    return bytes(text)
