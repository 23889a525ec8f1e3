"""The checks of `check_tables.py`, which run where DuckDB and pyarrow are installed."""

from __future__ import annotations

import csv
import datetime
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

ROWS = 3_000
SMALL_SPLITS = {"mapreduce.input.fileinputformat.split.maxsize": "40000"}
POINT = pa.struct([("x", pa.float64()), ("tags", pa.list_(pa.string()))])

# Each column's type, as Millrun spells it and as Arrow does.
COLUMNS = {
    "id": ("int64", pa.int64()),
    "text": ("string", pa.string()),
    "flag": ("bool", pa.bool_()),
    "small": ("int32", pa.int32()),
    "huge": ("uint64", pa.uint64()),
    "single": ("float", pa.float32()),
    "double": ("double", pa.float64()),
    "price": ("decimal(9,2)", pa.decimal128(9, 2)),
    "wide": ("decimal(38,10)", pa.decimal128(38, 10)),
    "day": ("date", pa.date32()),
    "instant": ("timestamp", pa.timestamp("us", "UTC")),
    "local": ("datetime", pa.timestamp("us")),
    "blob": ("binary", pa.binary()),
    "grid": ("list<list<int32>>", pa.list_(pa.list_(pa.int32()))),
    "points": ("list<struct<x:double,tags:list<string>>>", pa.list_(POINT)),
    "counts": ("map<string,int64>", pa.map_(pa.string(), pa.int64())),
}
SCHEMA = pa.schema([(name, kind) for name, (_, kind) in COLUMNS.items()])
SPELT = {"millrun.output.columns": ",".join(f"{name}:{it}" for name, (it, _) in COLUMNS.items())}

Row = dict[str, Any]
Results = Iterator[tuple[str, bool]]


def make_rows() -> list[Row]:
    draw = random.Random(8)

    def perhaps(value: Any) -> Any:
        return None if draw.random() < 0.15 else value

    def text() -> str:
        pieces = ["rye", ",", ";", "\t", '"', "\n", "\r\n", " ", "水", "\\", '\n7,"x"\n']
        return "".join(draw.choices(pieces, k=draw.randint(1, 8)))

    def some(make: Any) -> list[Any]:
        return [perhaps(make()) for _ in range(draw.randrange(3))]

    def row() -> Row:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(
            microseconds=draw.randint(-(10**15), 4 * 10**15)
        )
        return {
            "text": text(),
            "flag": draw.random() < 0.5,
            # DuckDB's V2 stores wider steps in a form that neither Arrow nor Millrun reads.
            "small": draw.randint(-(2**29), 2**29),
            "huge": draw.getrandbits(64),
            "single": draw.randint(-999, 999) / 8,
            "double": draw.uniform(-1, 1) * 10.0 ** draw.randint(-300, 300),
            "price": Decimal(f"{draw.randint(-(10**8), 10**8)}e-2"),
            "wide": Decimal(f"{draw.randint(-(10**37), 10**37)}e-10"),
            "day": moment.date(),
            "instant": moment.replace(tzinfo=datetime.timezone.utc),
            "local": moment,
            "blob": draw.randbytes(draw.randrange(4)),
            "grid": some(lambda: some(lambda: draw.randrange(9))),
            "points": some(lambda: {"x": perhaps(draw.random()), "tags": perhaps(some(text))}),
            "counts": [(f"k{n}", count) for n, count in enumerate(some(lambda: draw.randrange(9)))],
        }

    return [{"id": n} | {name: perhaps(it) for name, it in row().items()} for n in range(ROWS)]


def millrun(*arguments: str | Path) -> None:
    environment = {k: v for k, v in os.environ.items() if k != "MILLRUN_JOBTRACKER"}
    command = [os.environ["MILLRUN"], *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)


def convert(source: Path, old: str, new: str, settings: dict[str, str] | None = None) -> list[Path]:
    """The parts of a streaming job that changes nothing but the format."""
    output = Path(tempfile.mkdtemp(dir=".")) / "out"
    options = [f"-D{name}={value}" for name, value in (SMALL_SPLITS | (settings or {})).items()]
    formats = ["-inputformat", old, "-outputformat", new, "-input", str(source)]
    millrun(
        "streaming", *options, *formats, "-output", output, "-mapper", "cat", "-reducer", "NONE"
    )
    return sorted(output.glob("part-*"))


def json_rows(parts: list[Path]) -> list[Row]:
    lines = (line for part in parts for line in part.read_bytes().splitlines())
    return sorted((json.loads(line, parse_float=Decimal) for line in lines), key=row_id)


def row_id(row: Row) -> int:
    return int(row["id"])


def typed(row: Row) -> Row:
    """A line of Millrun's JSON, as the values that Arrow gives."""
    readers: dict[str, Any] = {
        "single": float,
        "double": float,
        "day": datetime.date.fromisoformat,
        "instant": lambda text: pa.scalar(text).cast(SCHEMA.field("instant").type).as_py(),
        "local": lambda text: pa.scalar(text).cast(SCHEMA.field("local").type).as_py(),
        "blob": bytes.fromhex,
        "points": lambda points: json.loads(json.dumps(points, default=float)),
        "counts": lambda counts: list(counts.items()),
    }
    return row | {name: read(row[name]) for name, read in readers.items() if row[name] is not None}


def read_parquet(rows: list[Row]) -> Results:
    table, file = pa.Table.from_pylist(rows, SCHEMA), Path("in.parquet")
    encodings = {"id": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"}
    styles: list[dict[str, Any]] = [
        *({"compression": codec} for codec in ["none", "snappy", "gzip", "lz4", "zstd"]),
        {"data_page_version": "2.0", "write_page_checksum": True, "write_page_index": True},
        {"use_dictionary": False, "column_encoding": encodings | {"double": "BYTE_STREAM_SPLIT"}},
        {"use_compliant_nested_type": False, "store_decimal_as_integer": True},
    ]
    for style in styles:
        pq.write_table(table, file, row_group_size=700, data_page_size=2_000, **style)
        found = json_rows(convert(file, "parquet", "jsonlines"))
        yield f"Arrow's Parquet, {style}", list(map(typed, found)) == rows
    chosen = json_rows(convert(file, "parquet", "jsonlines", {"millrun.input.columns": "grid,id"}))
    yield "chosen columns", chosen == [{"grid": row["grid"], "id": row["id"]} for row in rows]

    for version in ["V1", "V2"]:
        options = f"ROW_GROUP_SIZE 2048, PARQUET_VERSION {version}"
        duckdb.execute(f"COPY (FROM 'in.parquet') TO 'duck.parquet' ({options})")
        found = json_rows(convert(Path("duck.parquet"), "parquet", "jsonlines"))
        yield f"DuckDB's Parquet, {version}", list(map(typed, found)) == rows


def read_rare_types() -> Results:
    uuid = "00112233-4455-6677-8899-aabbccddeeff"
    duckdb.execute(f"""COPY (SELECT 0 AS id, '{uuid}'::UUID AS uuid, '12:30:00.5'::TIME AS time,
        '2027-01-01 00:00:00.000000001'::TIMESTAMP_NS AS nanos, 'nan'::DOUBLE AS nan,
        INTERVAL '14 months 3 days 1.5 seconds' AS span, 255::UTINYINT AS byte,
        4294967295::UINTEGER AS word, MAP {{1: 'a'}} AS numbered) TO 'rare.parquet'""")
    expected = {
        **{"id": 0, "uuid": uuid, "time": "12:30:00.5", "nanos": "2027-01-01T00:00:00.000000001"},
        **{"nan": "NaN", "span": "P14M3DT1.500S", "byte": 255, "word": 2**32 - 1},
        "numbered": {"1": "a"},
    }
    found = json_rows(convert(Path("rare.parquet"), "parquet", "jsonlines"))
    yield "DuckDB's rarer types", found == [expected]

    old = {"id": [0], "at": [datetime.datetime(1969, 7, 20, 20, 17)], "nothing": [None]}
    table = pa.table(old | {"half": pa.array([1.5]).cast(pa.float16())})
    pq.write_table(table, "old.parquet", use_deprecated_int96_timestamps=True)
    found = json_rows(convert(Path("old.parquet"), "parquet", "jsonlines"))
    expected = {"id": 0, "at": "1969-07-20T20:17:00", "nothing": None, "half": Decimal("1.5")}
    yield "Spark's timestamps and half floats", found == [expected]


def write_parquet(rows: list[Row]) -> Results:
    source = Path("source.parquet")
    pq.write_table(pa.Table.from_pylist(rows, SCHEMA), source, row_group_size=700)
    for codec in ["snappy", "gzip", "lz4", "zstd"]:
        settings = {"mapred.output.compress": "true", "mapred.output.compression.codec": codec}
        parts = convert(source, "parquet", "parquet", SPELT | settings)
        tables = [pq.read_table(part) for part in parts]
        found = sorted(pa.concat_tables(tables).to_pylist(), key=row_id)
        used = {
            pq.read_metadata(part).row_group(0).column(0).compression.lower().removesuffix("_raw")
            for part, table in zip(parts, tables, strict=True)
            if len(table)
        }
        is_same = found == rows and tables[0].schema.types == SCHEMA.types and used == {codec}
        yield f"Arrow reads Millrun's Parquet, {codec}", is_same
        ours = f"FROM '{parts[0].parent}/*.parquet'"
        yield f"DuckDB reads Millrun's Parquet, {codec}", same_rows(ours, f"FROM '{source}'")


def same_rows(one: str, other: str) -> bool:
    differences = f"(({one}) EXCEPT ALL ({other})) UNION ALL (({other}) EXCEPT ALL ({one}))"
    counts = f"SELECT (SELECT count(*) FROM ({differences})), (SELECT count(*) > 0 FROM ({one}))"
    return bool(duckdb.execute(counts).fetchone() == (0, True))


def read_and_write_csv(rows: list[Row]) -> Results:
    names = ["id", "text", "small", "price", "day"]
    cells = [{name: "" if row[name] is None else str(row[name]) for name in names} for row in rows]
    flat = pa.Table.from_pylist(rows, SCHEMA).select(names)
    pq.write_table(flat, "flat.parquet", row_group_size=700)

    pyarrow.csv.write_csv(flat, "arrow.csv")
    duckdb.execute("COPY (FROM 'flat.parquet') TO 'duck.csv'")
    duckdb.execute("COPY (FROM 'flat.parquet') TO 'duck-tabs.csv' (DELIMITER '\t')")
    with Path("excel.csv").open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.DictWriter(stream, names, delimiter=";")
        writer.writeheader()
        writer.writerows(cells)
    for name in ["arrow.csv", "duck.csv", "duck-tabs.csv", "excel.csv"]:
        yield f"reading {name}", json_rows(convert(Path(name), "csv", "jsonlines")) == cells

    columns = {"millrun.output.columns": ",".join(names)}
    parts = convert(Path("flat.parquet"), "parquet", "csv", columns)
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
    typing = pyarrow.csv.ConvertOptions(column_types=flat.schema, strings_can_be_null=True)
    tables = [
        pyarrow.csv.read_csv(it, parse_options=parsing, convert_options=typing) for it in parts
    ]
    yield "Arrow reads Millrun's CSV", pa.concat_tables(tables).sort_by("id").equals(flat)
    types = dict(zip(names, ["BIGINT", "TEXT", "INT", "DECIMAL(9,2)", "DATE"], strict=True))
    dialect = "auto_detect = false, header = true, new_line = '\\n', escape = '\"'"
    ours = f"FROM read_csv('{parts[0].parent}/part-*', columns = {types}, {dialect})"
    yield "DuckDB reads Millrun's CSV", same_rows(ours, "FROM 'flat.parquet'")

    duckdb.execute("COPY (FROM 'flat.parquet') TO 'duck.jsonl'")
    spelt = {"millrun.output.columns": ",".join(f"{name}:{COLUMNS[name][0]}" for name in names)}
    parts = convert(Path("duck.jsonl"), "jsonlines", "parquet", spelt)
    ours = f"FROM '{parts[0].parent}/*.parquet'"
    yield "DuckDB's JSON Lines as Parquet", same_rows(ours, "FROM 'flat.parquet'")


def main() -> int:
    rows = make_rows()
    with tempfile.TemporaryDirectory() as temp:
        os.chdir(temp)
        checks = [
            read_parquet(rows),
            read_rare_types(),
            write_parquet(rows),
            read_and_write_csv(rows),
        ]
        results = dict(result for check in checks for result in check)
    failed = [name for name, is_same in results.items() if not is_same]
    for name in failed:
        print(f"differs: {name}")
    print(f"{len(results) - len(failed)} of {len(results)} agree")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
