"""The visits, in the forms that some interfaces need."""

from __future__ import annotations

from bench.inputs.order import Order


def for_aggregate(order: Order) -> None:
    rows = (line.split(b"\t") for line in order.source_lines())
    order.write_lines([b"LongValueSum:%s\t%s\n" % (row[0], row[3]) for row in rows])


def as_xml(order: Order) -> None:
    order.write_lines([b"<v>%s</v>\n" % line[:-1] for line in order.source_lines()])
