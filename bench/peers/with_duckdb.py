"""Run a workload in DuckDB. Arguments: QUERY OUTPUT INPUT..."""

import sys
from collections.abc import Callable
from pathlib import Path

import duckdb

# Columns that are only passed on stay text, which saves parsing and printing them.
VISITS = dict.fromkeys(["address", "url", "day", "cents", "agent"], "VARCHAR")
PAGES = dict.fromkeys(["url", "rank"], "VARCHAR")
RECORDS = dict.fromkeys(["key", "payload"], "VARCHAR")
LINES = {"line": "VARCHAR"}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def scan(folder: str, columns: dict[str, str]) -> str:
    return f"""read_csv({literal(f"{folder}/part-*")}, columns = {columns}, delim = '\t',
        header = false, quote = '', escape = '', auto_detect = false)"""


def sort(lines: str) -> str:
    return f"SELECT * FROM {scan(lines, RECORDS)} ORDER BY key"


def wordcount(text: str) -> str:
    words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {scan(text, LINES)}"
    return f"SELECT word, count(*) FROM ({words}) GROUP BY word ORDER BY word"


def total(visits: str) -> str:
    table = scan(visits, VISITS | {"cents": "BIGINT"})
    return f"SELECT address, sum(cents)::BIGINT FROM {table} GROUP BY address ORDER BY address"


def join(pages: str, visits: str) -> str:
    return f"""SELECT url, rank, address, day, cents, agent
        FROM {scan(pages, PAGES)} p JOIN {scan(visits, VISITS)} v USING (url) ORDER BY url"""


def main(name: str, output: str, *inputs: str) -> None:
    queries: dict[str, Callable[..., str]] = {
        "sort": sort,
        "wordcount": wordcount,
        "sum": total,
        "join": join,
    }
    Path(output).mkdir()
    part = literal(f"{output}/part-00000")
    options = "FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE ''"
    duckdb.execute(f"COPY ({queries[name](*inputs)}) TO {part} ({options})")


if __name__ == "__main__":
    main(*sys.argv[1:])
