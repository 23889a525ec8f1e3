"""How quickly the same visits go through each of Millrun's interfaces."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import report
from bench.contestants import Millrun
from bench.modes.interfaces import files, formats, jobs
from bench.modes.interfaces.track import Row, Track
from bench.session import HOME, Session

SIZE = 200 * 10**6
# Each group yields its table's header, and then its rows.
GROUPS: dict[str, Callable[[Track], Iterator[Row]]] = {
    "api": jobs.rust_api,
    "streaming": jobs.streaming,
    "formats": formats.formats,
    "codecs": formats.codecs,
    "fs": files.local,
    "fs-hdfs": files.on_hdfs,
    "fs-s3": files.on_s3,
}


def main(session: Session) -> None:
    """give MB/s through the Rust API, streaming, formats, codecs and fs (default size: 200M)"""
    size = session.size(SIZE)
    for name in session.chosen(GROUPS, [name for name in GROUPS if not name.startswith("fs-")]):
        with tempfile.TemporaryDirectory(prefix="interfaces-", dir=HOME) as scratch:
            header, *rows = GROUPS[name](Track(session, size, Path(scratch)))
        print(report.markdown(header, rows), end="\n\n", flush=True)
    print(
        f"- MB of tab-separated visits a second, on {size / 1e6:g} MB, median of {session.rounds}"
    )
    print(f"- {report.SINGLE_NOTE}")
    print(report.setting([Millrun("Millrun", session.millrun)]))
