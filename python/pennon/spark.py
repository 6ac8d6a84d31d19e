"""The Spark connector's jars, and its nearest search; see docs/spark.md."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsFloat

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

__all__ = ["jars", "nearest"]


def jars(*, alias: bool = False, comet: bool = False) -> list[str]:
    """The paths to give Spark, as in `config("spark.jars", ",".join(jars()))`.

    `alias` adds the format name "lance", which cannot be had beside lance-spark. `comet` adds the
    jar that runs scans inside Comet.
    """
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "jars")
    names = ["pennon-spark"] + ["pennon-spark-alias"] * alias + ["pennon-spark-comet"] * comet
    paths = [os.path.join(folder, f"{name}.jar") for name in names]
    for path in paths:
        if not os.path.isfile(path):
            raise FileNotFoundError(f"{path} is missing; docs/spark.md says how to build the jars")
    return paths


def nearest(
    spark: SparkSession,
    source: str | os.PathLike[str],
    *,
    vector_column: str,
    query: Iterable[SupportsFloat],
    k: int = 10,
    metric: str | None = None,
    prefilter: str | None = None,
    use_index: bool = True,
    nprobes: int | None = None,
    refine_factor: int | None = None,
    ef: int | None = None,
    rescore: bool = True,
    **options: str | int | bool | None,
) -> DataFrame:
    """The `k` rows nearest to `query`, nearest first, with their `_distance`.

    Every task searches one split, and Spark merges what they find. `prefilter` is in Pennon's SQL,
    and a where() on the result is a postfilter. `source` and `options` are those of load().
    """
    search = {
        "column": vector_column,
        "query": ",".join(repr(float(number)) for number in query),
        "k": k,
        "metric": metric,
        "prefilter": prefilter,
        "use_index": use_index,
        "nprobes": nprobes,
        "refine_factor": refine_factor,
        "ef": ef,
        "rescore": rescore,
    }
    settings = options | {f"candidates.{name}": value for name, value in search.items()}
    reader = spark.read.format("pennon")
    reader.options(**{key: str(value) for key, value in settings.items() if value is not None})
    candidates = reader.load(os.fspath(source)).select("*", "_rowid")
    return candidates.orderBy("_distance", "_rowid").limit(int(k)).drop("_rowid")
