"""Print each word with a count of 1. Bytes are quicker than text, and take any input."""

import sys


def map_lines(lines):
    for line in lines:
        for word in line.split():
            yield word, 1


if __name__ == "__main__":
    sys.stdout.buffer.writelines(b"%b\t%d\n" % pair for pair in map_lines(sys.stdin.buffer))
