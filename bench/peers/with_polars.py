"""Run a workload in Polars. Arguments: QUERY OUTPUT INPUT..."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import polars as pl

RECORDS = dict.fromkeys(["key", "payload"], pl.String)
VISITS = dict.fromkeys(["address", "url", "day", "cents", "agent"], pl.String) | {"cents": pl.Int64}
PAGES = dict.fromkeys(["url", "rank"], pl.String)


def access(folder: str) -> dict[str, str] | None:
    """Spelled out, so that Polars looks for no other credentials."""
    if not folder.startswith("s3://"):
        return None
    names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_REGION"]
    return {name.lower(): os.environ[name] for name in names} | {"aws_allow_http": "true"}


def scan(folder: str, schema: Mapping[str, type[pl.DataType]]) -> pl.LazyFrame:
    return pl.scan_csv(
        f"{folder}/part-*",
        schema=schema,
        separator="\t",
        has_header=False,
        quote_char=None,
        storage_options=access(folder),
    )


def sort(lines: str) -> pl.LazyFrame:
    return scan(lines, RECORDS).sort("key")


def scan_lines(folder: str) -> pl.LazyFrame:
    return pl.scan_lines(f"{folder}/part-*", name="line", storage_options=access(folder))


def words(text: str) -> pl.LazyFrame:
    return scan_lines(text).select(word=pl.col("line").str.split(" ")).explode("word")


def count(words: pl.LazyFrame) -> pl.LazyFrame:
    return words.group_by("word").len().sort("word")


def total(visits: str) -> pl.LazyFrame:
    return scan(visits, VISITS).group_by("address").agg(pl.col("cents").sum()).sort("address")


def join(pages: str, visits: str) -> pl.LazyFrame:
    # Measured: sorting both sides first is quicker than sorting the joined rows.
    left, right = scan(pages, PAGES).sort("url"), scan(visits, VISITS).sort("url")
    return left.join(right, on="url", maintain_order="left_right")


def scan_json(folder: str, schema: Mapping[str, type[pl.DataType]]) -> pl.LazyFrame:
    return pl.scan_ndjson(f"{folder}/part-*", schema=schema, storage_options=access(folder))


def total_json(visits: str) -> pl.LazyFrame:
    table = scan_json(visits, {"address": pl.String, "cents": pl.Int64})
    return table.group_by("address").agg(pl.col("cents").sum()).sort("address")


def dedup(documents: str) -> pl.LazyFrame:
    schema = {"id": pl.Int64, "url": pl.String, "text": pl.String}
    return scan_json(documents, schema).unique("text", keep="first")


def sort_csv(visits: str) -> pl.LazyFrame:
    table = pl.scan_csv(f"{visits}/part-*", infer_schema=False, storage_options=access(visits))
    return table.sort("address")


def main(name: str, output: str, *inputs: str) -> None:
    queries: dict[str, Callable[..., pl.LazyFrame]] = {
        "sort": sort,
        "sort-lines": lambda lines: scan_lines(lines).sort("line"),
        "wordcount": lambda text: count(words(text)),
        "wordcount-prose": lambda text: count(words(text).filter(pl.col("word") != "")),
        "sum": total,
        "join": join,
        "sum-json": total_json,
        "dedup": dedup,
        "sort-csv": sort_csv,
    }
    if not access(output):
        Path(output).mkdir()
    result, part, storage = queries[name](*inputs), f"{output}/part-00000", access(output)
    if name == "dedup":
        result.sink_ndjson(part, storage_options=storage)
    elif name == "sort-csv":
        result.sink_csv(part, storage_options=storage)
    else:
        result.sink_csv(
            part, separator="\t", include_header=False, quote_style="never", storage_options=storage
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
