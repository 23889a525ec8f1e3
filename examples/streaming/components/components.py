"""Connected components: each node takes the least label among its neighbours, until none changes.

Between stages a node is a line of its name, its label and its neighbours.
"""

import sys
from collections.abc import Iterator
from itertools import groupby


def records() -> Iterator[list[bytes]]:
    return (line.rstrip(b"\n").split(b"\t") for line in sys.stdin.buffer)


def emit(*fields: bytes) -> None:
    sys.stdout.buffer.write(b"\t".join(fields) + b"\n")


def both_ways() -> None:
    for line in sys.stdin.buffer:
        nodes = line.split()
        if not nodes or nodes[0].startswith(b"#"):
            continue
        if len(nodes) != 2:
            sys.exit(f"{line!r} is not two nodes with a blank or a tab between")
        emit(*nodes)
        emit(*reversed(nodes))


def gather() -> None:
    for node, links in groupby(records(), key=lambda fields: fields[0]):
        emit(node, node, *sorted({neighbour for _, neighbour in links}))


def offer() -> None:
    for node, label, *neighbours in records():
        emit(node, label, *neighbours)
        for neighbour in neighbours:
            emit(neighbour, label)


def choose() -> None:
    changed = 0
    for node, group in groupby(records(), key=lambda fields: fields[0]):
        lines = list(group)
        # Only the node's own line has neighbours.
        _, own, *neighbours = max(lines, key=len)
        label = min(fields[1] for fields in lines)
        changed += label != own
        emit(node, label, *neighbours)
    print(f"reporter:counter:Components,Changed labels,{changed}", file=sys.stderr)


if __name__ == "__main__":
    {step.__name__: step for step in [both_ways, gather, offer, choose]}[sys.argv[1]]()
