"""Counts words. Tests steer it as they do `tests/jobs/gate.rs`."""

# Streaming names the variables.
# ruff: noqa: SIM112

import itertools
import os
import sys
import time
from pathlib import Path


def pass_gate() -> None:
    gates = Path(os.environ["test_sandbox"], "gates")
    *_, kind, index, number = os.environ["mapreduce_task_attempt_id"].split("_")
    task = f"{kind}{int(index)}"
    (gates / "started" / f"{task}.{number}").write_text(f"{os.getpid()} {Path.cwd()}\n")
    print(f"{task} is at the gate", file=sys.stderr)
    while any((gates / name).exists() for name in (kind, task, f"{task}.{number}")):
        time.sleep(0.02)


def main() -> None:
    pass_gate()
    words = (word for line in sys.stdin for word in line.split())
    if sys.argv[1] == "map":
        sys.stdout.writelines(f"{word}\n" for word in words)
    else:
        for word, same in itertools.groupby(words):
            print(word, len(list(same)), sep="\t")


main()
