"""Add up each word's counts. The lines arrive sorted by word."""

import sys
from itertools import groupby


def reduce_lines(lines):
    pairs = (line.split(b"\t") for line in lines)
    for word, group in groupby(pairs, key=lambda pair: pair[0]):
        yield word, sum(int(count) for _, count in group)


if __name__ == "__main__":
    sys.stdout.buffer.writelines(b"%b\t%d\n" % pair for pair in reduce_lines(sys.stdin.buffer))
