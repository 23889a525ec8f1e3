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
DOCUMENTS = {"id": "BIGINT", "url": "VARCHAR", "text": "VARCHAR"}

TABS = "FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE ''"
OUTPUT_OPTIONS = {"dedup": "FORMAT json", "sort-csv": "FORMAT csv, HEADER true"}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def scan(folder: str, columns: dict[str, str]) -> str:
    return f"""read_csv({literal(f"{folder}/part-*")}, columns = {columns}, delim = '\t',
        header = false, quote = '', escape = '', auto_detect = false)"""


def sort(lines: str) -> str:
    return f"SELECT * FROM {scan(lines, RECORDS)} ORDER BY key"


def sort_lines(lines: str) -> str:
    return f"SELECT * FROM {scan(lines, LINES)} ORDER BY line"


def wordcount(text: str, condition: str = "true") -> str:
    words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {scan(text, LINES)}"
    return f"SELECT word, count(*) FROM ({words}) WHERE {condition} GROUP BY word ORDER BY word"


def total(visits: str) -> str:
    table = scan(visits, VISITS | {"cents": "BIGINT"})
    return f"SELECT address, sum(cents)::BIGINT FROM {table} GROUP BY address ORDER BY address"


def join(pages: str, visits: str) -> str:
    return f"""SELECT url, rank, address, day, cents, agent
        FROM {scan(pages, PAGES)} p JOIN {scan(visits, VISITS)} v USING (url) ORDER BY url"""


def scan_json(folder: str, columns: dict[str, str]) -> str:
    return f"read_ndjson({literal(f'{folder}/part-*')}, columns = {columns})"


def total_json(visits: str) -> str:
    table = scan_json(visits, {"address": "VARCHAR", "cents": "BIGINT"})
    return f"SELECT address, sum(cents)::BIGINT FROM {table} GROUP BY address ORDER BY address"


def dedup(documents: str) -> str:
    # Ids rise through the input, so the least is the first.
    table = scan_json(documents, DOCUMENTS)
    return f"SELECT min(id) AS id, arg_min(url, id) AS url, text FROM {table} GROUP BY text"


def sort_csv(visits: str) -> str:
    return f"""SELECT * FROM read_csv({literal(f"{visits}/part-*")}, columns = {VISITS},
        header = true, escape = '"', auto_detect = false) ORDER BY address"""


def main(name: str, output: str, *inputs: str) -> None:
    queries: dict[str, Callable[..., str]] = {
        "sort": sort,
        "wordcount": wordcount,
        "sort-lines": sort_lines,
        "wordcount-prose": lambda text: wordcount(text, "word <> ''"),
        "sum": total,
        "join": join,
        "sum-json": total_json,
        "dedup": dedup,
        "sort-csv": sort_csv,
    }
    Path(output).mkdir()
    part = literal(f"{output}/part-00000")
    options = OUTPUT_OPTIONS.get(name, TABS)
    if name == "dedup":
        duckdb.execute("SET preserve_insertion_order = false")
    duckdb.execute(f"COPY ({queries[name](*inputs)}) TO {part} ({options})")


if __name__ == "__main__":
    main(*sys.argv[1:])
