"""Check `dumptb` and `loadtb` against the released Hadoop's, in both directions."""

from __future__ import annotations

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import provision

TEXT = "rye\t3\n\nspelt, 水\r\noats".encode()
STRING = struct.pack(">bi", 7, 3) + b"rye"
VALUES = [
    struct.pack(">bi", 0, 2) + b"\x00\xff",
    struct.pack(">bb", 1, -1),
    struct.pack(">b?", 2, True),
    struct.pack(">bi", 3, -7),
    struct.pack(">bq", 4, 1 << 40),
    struct.pack(">bf", 5, 0.5),
    struct.pack(">bd", 6, 1e300),
    struct.pack(">bi", 8, 2) + STRING * 2,
    b"\x09" + STRING + b"\xff",
    struct.pack(">bi", 10, 1) + STRING * 2,
]
PAIRS = b"".join(STRING + value for value in VALUES)


def main() -> int:
    main_class = "org.apache.hadoop.streaming.HadoopStreaming"
    engines = {
        "Hadoop": ["java", "-cp", f"{provision.hadoop_jars()}/*", main_class],
        "Millrun": [str(provision.millrun()), "streaming"],
    }

    def run(engine: str, tool: str, path: Path, stdin: bytes = b"") -> bytes:
        command = [*engines[engine], tool, str(path)]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    with tempfile.TemporaryDirectory() as temp:
        text = Path(temp, "text")
        text.write_bytes(TEXT)
        results = {"text": run("Millrun", "dumptb", text) == run("Hadoop", "dumptb", text)}
        for loader, dumper in [("Hadoop", "Millrun"), ("Millrun", "Hadoop")]:
            file = Path(temp, loader)
            run(loader, "loadtb", file, PAIRS)
            results[f"{loader} to {dumper}"] = run(dumper, "dumptb", file) == PAIRS

    failed = [name for name, is_same in results.items() if not is_same]
    for name in failed:
        print(f"FAIL {name}")
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
