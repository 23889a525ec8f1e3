"""Print, as JSON, what the output check needs to know of some part files. Arguments: PART..."""

import json
import sys
from pathlib import Path

import polars as pl


def main(*paths: str) -> None:
    line = pl.col("line")
    key = line.str.splitn("\t", 2).struct[0]
    lines = digest = 0
    keys_ordered = parts_ordered = True
    previous_last = ""
    for path in paths:
        if Path(path).stat().st_size == 0:
            continue
        part = pl.read_lines(path, name="line").select(
            lines=pl.len(),
            # A sum, so that the order of lines and their division into parts do not matter.
            digest=line.hash().sum(),
            keys_ordered=(key.shift() <= key).all(),
            first=key.first(),
            last=key.last(),
        )
        facts = part.row(0, named=True)
        lines += facts["lines"]
        digest = (digest + facts["digest"]) % 2**64
        keys_ordered &= facts["keys_ordered"]
        parts_ordered &= previous_last <= facts["first"]
        previous_last = facts["last"]
    summary = {
        "lines": lines,
        "digest": digest,
        "keys_ordered": keys_ordered,
        "parts_ordered": parts_ordered,
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
