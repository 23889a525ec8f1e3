"""Check Parquet, CSV and JSON Lines against DuckDB and Arrow, in both directions."""

from __future__ import annotations

import os
import subprocess
import sys

import provision


def main() -> int:
    python = provision.python_with("tables", "duckdb==2.0.1", "pyarrow==26.0.1")
    environment = {**os.environ, "MILLRUN": str(provision.millrun())}
    return subprocess.call([python, "-m", "interop.tables"], env=environment)


if __name__ == "__main__":
    sys.exit(main())
