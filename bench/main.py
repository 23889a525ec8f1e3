"""Race Millrun against its peers, or measure it alone, and print Markdown."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import provision
from bench.modes import (
    faults,
    idle,
    interfaces,
    large,
    pages,
    races,
    scale,
    serial,
    shuffle,
    stages,
)
from bench.session import HOME, Session


class Mode(NamedTuple):
    flag: str
    # Its docstring is the flag's help.
    run: Callable[[Session], None]
    # If the flag takes a value, which is then in `Session.options`.
    choices: Sequence[str] = ()


MODES = [
    Mode("--shapes", races.shapes),
    Mode("--memory", races.peak_memory),
    Mode("--s3", races.on_s3),
    Mode("--hdfs", races.on_hdfs),
    Mode("--interfaces", interfaces.main),
    Mode("--large", large.main),
    Mode("--serial", serial.main),
    Mode("--idle", idle.main),
    Mode("--shuffle", shuffle.main),
    Mode("--scale", scale.main, ["tasks", "core", "connections"]),
    Mode("--faults", faults.main),
    Mode("--soak", faults.soak),
    Mode("--stages", stages.main),
    Mode("--pages", pages.main, ["rush", "large-job"]),
]
UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9}


def size(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d*)([KMG]?)B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 100M or 1G")
    return int(match[1]) * UNITS[match[2]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("-w", "--workloads", nargs="*", metavar="NAME", help="see bench/README.md")
    add(
        "-c",
        "--contestants",
        nargs="+",
        choices=races.CONTESTANTS,
        metavar="NAME",
        help=f"any of %(choices)s (default: {', '.join(races.DEFAULT_CONTESTANTS)})",
    )
    add("--size", type=size, help="of each input (default: 1G in a plain race)")
    add("--rounds", type=int, default=3, help="after the warm-up (default: 3)")
    add("--cut-off", type=float, metavar="FACTOR", help="do not rerun a peer this far behind")
    add("--keep", type=Path, metavar="FILE.json", help="add a race's rows to those in this file")
    add("--chart", type=Path, metavar="FILE.svg", help="draw a race's results")
    add("--millrun", metavar="PATH", help="time this binary; do not build one")
    flags = parser.add_argument_group("modes").add_mutually_exclusive_group()
    for flag, run, choices in MODES:
        if choices:
            flags.add_argument(flag, choices=choices, help=run.__doc__)
        else:
            flags.add_argument(flag, action="store_true", help=run.__doc__)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def main() -> None:
    options = parse_arguments()
    chosen = (mode.run for mode in MODES if getattr(options, mode.flag[2:].replace("-", "_")))
    HOME.mkdir(parents=True, exist_ok=True)
    next(chosen, races.main)(Session(provision.millrun(options.millrun), options))
