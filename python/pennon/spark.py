"""The Spark connector's jars, and its searches; see docs/spark.md."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, SupportsFloat

from pennon.text import TextQuery

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

__all__ = ["hybrid", "jars", "nearest", "search"]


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
    settings = {
        "vector_column": vector_column,
        "query": _vector(query),
        "k": k,
        "metric": metric,
        "prefilter": prefilter,
        "use_index": use_index,
        "nprobes": nprobes,
        "refine_factor": refine_factor,
        "ef": ef,
        "rescore": rescore,
    }
    found = _load(spark, source, "nearest", settings, options).select("*", "_rowid")
    return found.orderBy("_distance", "_rowid").limit(int(k)).drop("_rowid")


def search(
    spark: SparkSession,
    source: str | os.PathLike[str],
    *,
    text: str | TextQuery,
    k: int = 10,
    text_column: str | None = None,
    prefilter: str | None = None,
    **options: str | int | bool | None,
) -> DataFrame:
    """As nearest(), the `k` rows that match `text` best, with their `_score`."""
    settings = _text(text) | {"text_column": text_column, "k": k, "prefilter": prefilter}
    found = _load(spark, source, "search", settings, options).select("*", "_rowid")
    return found.orderBy(found["_score"].desc(), "_rowid").limit(int(k)).drop("_rowid")


def hybrid(
    spark: SparkSession,
    source: str | os.PathLike[str],
    *,
    vector_column: str,
    query: Iterable[SupportsFloat],
    text: str | TextQuery,
    k: int = 10,
    text_column: str | None = None,
    metric: str | None = None,
    prefilter: str | None = None,
    use_index: bool = True,
    nprobes: int | None = None,
    refine_factor: int | None = None,
    ef: int | None = None,
    rescore: bool = True,
    **options: str | int | bool | None,
) -> DataFrame:
    """As nearest(), the `k` rows that do best by `query` and `text` together.

    They have their `_relevance_score`, `_distance` and `_score`.
    """
    settings = _text(text) | {
        "text_column": text_column,
        "vector_column": vector_column,
        "query": _vector(query),
        "k": k,
        "metric": metric,
        "prefilter": prefilter,
        "use_index": use_index,
        "nprobes": nprobes,
        "refine_factor": refine_factor,
        "ef": ef,
        "rescore": rescore,
    }
    return _load(spark, source, "hybrid", settings, options)


def _vector(query: Iterable[SupportsFloat]) -> str:
    return ",".join(repr(float(number)) for number in query)


def _text(text: str | TextQuery) -> dict[str, object]:
    return {"text_json": text.to_json()} if isinstance(text, TextQuery) else {"text": text}


def _load(
    spark: SparkSession,
    source: str | os.PathLike[str],
    kind: str,
    settings: Mapping[str, object],
    options: Mapping[str, object],
) -> DataFrame:
    """The search travels as options, which Search.java reads, so Spark Connect can carry it."""
    given = {**options, "search.kind": kind}
    given |= {f"search.{name}": value for name, value in settings.items()}
    reader = spark.read.format("pennon")
    reader.options(**{key: str(value) for key, value in given.items() if value is not None})
    return reader.load(os.fspath(source))
