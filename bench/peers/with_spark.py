"""Run a workload in Spark's local mode. Arguments: CORES HEAP QUERY OUTPUT INPUT..."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as f

LOOPBACK = "127.0.0.1"


def column(index: int) -> Column:
    """Of a line of text, counted from 1. Spark's CSV parser is slower."""
    return f.substring_index(f.substring_index("value", "\t", index), "\t", -1)


def sort(lines: DataFrame) -> DataFrame:
    return lines.orderBy("value")


def wordcount(text: DataFrame) -> DataFrame:
    words = text.select(f.explode(f.split("value", " ")).alias("word"))
    return words.groupBy("word").count().sortWithinPartitions("word")


def total(visits: DataFrame) -> DataFrame:
    cents = f.sum(column(4).cast("long")).alias("cents")
    return visits.groupBy(column(1).alias("address")).agg(cents).sortWithinPartitions("address")


def join(pages: DataFrame, visits: DataFrame) -> DataFrame:
    left = pages.select(column(1).alias("url"), column(2).alias("rank"))
    rest = f.substring_index("value", "\t", -3).alias("rest")
    right = visits.select(column(2).alias("url"), column(1).alias("address"), rest)
    # A merge join leaves each partition in order already.
    return left.hint("merge").join(right, "url").sortWithinPartitions("url")


def main(cores: str, heap: str, name: str, output: str, *inputs: str) -> None:
    queries: dict[str, Callable[..., DataFrame]] = {
        "sort": sort,
        "wordcount": wordcount,
        "sum": total,
        "join": join,
    }
    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, SPARK_LOCAL_HOSTNAME=LOOPBACK)
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.master": f"local[{cores}]",
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.driver.memory": heap,
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.local.dir": str(Path(output).with_name("spark-scratch")),
        "spark.shuffle.compress": "false",
        "spark.shuffle.file.buffer": "1m",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.files.maxPartitionBytes": "256m",
        "spark.sql.shuffle.partitions": cores,
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as spark:
        result = queries[name](*map(spark.read.text, inputs))
        result.select(f.concat_ws("\t", *result.columns)).write.text(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
