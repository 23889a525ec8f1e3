#!/usr/bin/env python3
"""Word count as streaming users write it: `map` or `reduce`, from stdin to stdout."""

import itertools
import resource
import sys


def map_words() -> None:
    write = sys.stdout.write
    for line in sys.stdin:
        for word in line.split():
            write(f"{word}\t1\n")


def reduce_counts() -> None:
    records = (line.split("\t") for line in sys.stdin)
    for word, group in itertools.groupby(records, key=lambda record: record[0]):
        sys.stdout.write(f"{word}\t{sum(int(count) for _, count in group)}\n")


def report_cpu_time() -> None:
    # A launcher, such as pyenv's, runs programs of its own before it becomes this process.
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    milliseconds = round(sum(usage.ru_utime + usage.ru_stime for usage in usages) * 1000)
    print(f"reporter:counter:Benchmark,Python CPU milliseconds,{milliseconds}", file=sys.stderr)


if __name__ == "__main__":
    {"map": map_words, "reduce": reduce_counts}[sys.argv[1]]()
    sys.stdout.flush()
    report_cpu_time()
