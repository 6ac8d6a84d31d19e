"""Whole Spark frames: from Arrow, under other names, and out to the files of a saved dataset.

No name of the user's reaches Spark's parser. Columns are picked by position, and named last.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_type

from pennon._errors import UnsupportedError
from pennon.feast import _spark_types
from pennon.feast._saving import Parts, WritePart


def from_arrow(session: SparkSession, rows: pa.Table) -> DataFrame:
    """Sends rows that are in this process to Spark."""
    columns, fields = [], []
    for at, (name, column) in enumerate(zip(rows.column_names, rows.columns, strict=True)):
        try:
            columns.append(column.cast(_spark_types.held_by_spark(column.type)))
            kind = _spark_types.spark_type(column.type)
        except (pa.ArrowInvalid, TypeError) as error:
            raise UnsupportedError(f"Spark cannot hold {name!r}: {error}", "type") from None
        fields.append(
            types.StructField(f"c{at}", kind, True, _spark_types.metadata_of(column.type))
        )
    table = pa.table(columns, [field.name for field in fields])
    return session.createDataFrame(table, types.StructType(fields)).toDF(*rows.column_names)


def by_position(frame: DataFrame, prefix: str = "c") -> DataFrame:
    return frame.toDF(*(f"{prefix}{at}" for at in range(len(frame.columns))))


def picked(frame: DataFrame, positions: Mapping[str, int]) -> DataFrame:
    """The columns at the positions, under these names."""
    return by_position(frame).select(*(f"c{at}" for at in positions.values())).toDF(*positions)


def in_utc(frame: DataFrame, first: int = 0) -> DataFrame:
    """Makes dates and timestamps instants as _types.in_utc() does, from the `first` column on."""

    def column(at: int, kind: types.DataType) -> Column:
        value = sql.col(f"c{at}")
        is_time = at >= first and isinstance(kind, _spark_types.TIMES)
        return _spark_types.instant(value, kind) if is_time else value

    columns = [column(at, field.dataType) for at, field in enumerate(frame.schema)]
    return by_position(frame).select(*columns).toDF(*frame.columns)


def with_constant(frame: DataFrame, name: str, value: object) -> DataFrame:
    return frame.select("*", sql.lit(value).alias(name))


def arrow_schema(frame: DataFrame) -> pa.Schema:
    fields = []
    for field in frame.schema:
        kind, length = to_arrow_type(field.dataType), field.metadata.get(_spark_types.VECTOR_LENGTH)
        is_vector = length is not None and pa.types.is_list(kind)
        fields.append((field.name, pa.list_(kind.value_type, int(length)) if is_vector else kind))
    return pa.schema(fields)


def parts_of(frame: DataFrame) -> Parts:
    """A part for each partition that has rows. Only what `write` returns comes to the driver."""
    names = frame.columns

    def write_all(write: WritePart) -> list[str]:
        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            named = (batch.rename_columns(names) for batch in batches)
            if (first := next(named, None)) is not None:
                rows = itertools.chain([first], named)
                written = write(pa.RecordBatchReader.from_batches(first.schema, rows))
                yield pa.record_batch({"part": [written]})

        return [row.part for row in by_position(frame).mapInArrow(task, "part string").collect()]

    return Parts(arrow_schema(frame), write_all)


def run(frame: DataFrame) -> None:
    """For the checks in it."""
    frame.write.format("noop").mode("overwrite").save()


def rounded_by_pandas(frame: DataFrame) -> Iterable[int]:
    """The positions of the columns that have both nulls and integers beyond 2^53."""
    tests = {}
    for at, field in enumerate(frame.schema):
        value = sql.col(f"c{at}"), field.dataType
        is_null = _spark_types.any_long(*value, sql.isnull)
        if is_null is not None:
            is_large = _spark_types.any_long(*value, lambda each: ~each.between(-(2**53), 2**53))
            tests[at] = sql.bool_or(is_null) & sql.bool_or(is_large)
    found = by_position(frame).agg(*tests.values()).first() if tests else ()
    return itertools.compress(tests, found)


def plan_of(frame: DataFrame) -> str:
    return str(frame._jdf.queryExecution().executedPlan().toString())
