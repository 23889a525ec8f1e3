"""Check Parquet, CSV and JSON Lines against DuckDB and Arrow, in both directions."""

from __future__ import annotations

import os
import subprocess
import sys

import provision


def check_default_build() -> None:
    """The library as a job gets it builds without Parquet, which the workspace's build turns on."""
    library = ["--locked", "--quiet", "-p", "millrun"]
    provision.run("cargo", "check", *library)
    tree = subprocess.check_output(["cargo", "tree", *library, "-e", "normal"], cwd=provision.ROOT)
    if b"parquet" in tree:
        sys.exit("a job that reads only text would compile Parquet")


def main() -> int:
    check_default_build()
    python = provision.python_with("tables", "duckdb==2.0.1", "pyarrow==26.0.1")
    environment = {**os.environ, "MILLRUN": str(provision.millrun())}
    return subprocess.call([python, "-m", "interop.tables"], env=environment)


if __name__ == "__main__":
    sys.exit(main())
