"""Race with input and output on a throwaway S3 server, which shares this machine's cores."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import seaweed
from bench.stores.server import Server

# DuckDB would have to download an extension.
CONTESTANTS = ["millrun", "cluster", "polars"]


@contextmanager
def started(millrun: Path) -> Iterator[Server]:
    """Points every command that is run from now on at the server."""
    with seaweed.started() as environment:
        os.environ.clear()
        os.environ.update(environment)
        yield Server(millrun, "s3://test")
