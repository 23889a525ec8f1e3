"""Write input files in each format that Hadoop recognises by its suffix."""

import bz2
import gzip
import struct
import zlib
from collections.abc import Callable

# Short enough for one literal in either format, and so that lines straddle blocks.
BLOCK_BYTES = 60


def _snappy_literal(block: bytes) -> bytes:
    return bytes([len(block), (len(block) - 1) << 2]) + block


def _lz4_literal(block: bytes) -> bytes:
    size = len(block)
    return bytes([size << 4] if size < 15 else [0xF0, size - 15]) + block


def _hadoop_blocks(data: bytes, encode: Callable[[bytes], bytes]) -> bytes:
    framed = bytearray()
    for start in range(0, len(data), BLOCK_BYTES):
        block = data[start : start + BLOCK_BYTES]
        encoded = encode(block)
        framed += struct.pack(">II", len(block), len(encoded)) + encoded
    return bytes(framed)


COMPRESS_BY_SUFFIX: dict[str, Callable[[bytes], bytes]] = {
    "": bytes,
    ".gz": lambda data: gzip.compress(data, mtime=0),
    ".bz2": bz2.compress,
    ".deflate": zlib.compress,
    ".snappy": lambda data: _hadoop_blocks(data, _snappy_literal),
    ".lz4": lambda data: _hadoop_blocks(data, _lz4_literal),
}
