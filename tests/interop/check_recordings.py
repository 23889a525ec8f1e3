"""Check that the released Hadoop gives the results recorded in tests/conformance."""

import argparse
import sys

from conformance.run import run_cases
from interop import hadoop


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/interop recordings", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--record", action="store_true", help="overwrite the expected results")
    options = parser.parse_args()
    with hadoop.started() as engine:
        return run_cases(engine, options.cases, rerecord=options.record)


if __name__ == "__main__":
    sys.exit(main())
