"""Print, as JSON, what the output check needs to know of parts. Arguments: KEY-END PART..."""

import json
import sys
from pathlib import Path

import polars as pl

CSV_HEADER = b"address,url,day,cents,agent\n"


def main(key_end: str, *paths: str) -> None:
    line = pl.col("line")
    key = line.str.splitn(key_end or "\t", 2).struct[0]
    header = CSV_HEADER if key_end == "," else b""
    lines = digest = size = 0
    keys_ordered = parts_ordered = True
    previous_last = ""
    for path in paths:
        with Path(path).open("rb") as stream:
            if stream.read(len(header)) != header:
                sys.exit(f"{path} lacks the header")
        body_size = Path(path).stat().st_size - len(header)
        if body_size == 0:
            continue
        size += body_size
        body = pl.read_lines(path, name="line").slice(header.count(b"\n"))
        part = body.select(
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
        "bytes": size,
        "keys_ordered": keys_ordered,
        "parts_ordered": parts_ordered,
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
