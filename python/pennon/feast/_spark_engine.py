"""The engine that reads through the connector and joins in Spark.

Only the entities' keys and times go to Spark, and only the winning rows come back. No name of the
user's reaches Spark's parser: columns are renamed by position as soon as they are loaded.
"""

from __future__ import annotations

import functools
import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from pennon._dataset import Dataset
from pennon._errors import SchemaMismatchError, UnsupportedError
from pennon._schema import path_to
from pennon.feast._contract import Reading
from pennon.feast._engine import Rows
from pennon.feast._types import is_list, leaves


class SparkEngine:
    def __init__(self, session: SparkSession, reading: Reading) -> None:
        self._session = session
        self._reading = reading
        times = [reading.time, *filter(None, [reading.created])]
        _refuse_losses(reading, [*reading.keys, *times, *reading.schema.names])

        loaded = load(session, reading.table.dataset, pin_of(reading.table.dataset))
        column = {name: sql.col(f"c{at}") for at, name in enumerate(loaded.columns)}
        renamed = [f"c{at}" for at in range(len(column))]
        self._table = loaded.select("*", loaded.metadataColumn("_rowaddr")).toDF(*renamed, "place")
        self._keys = [column[name] for name in reading.keys]
        self._times = [column[name] for name in times]
        self._outputs = [
            column[name].alias(f"o{at}") for at, name in enumerate(reading.schema.names)
        ]

    def join(self, entities: pa.Table, ttl: timedelta | None, created_by_then: bool) -> Rows:
        *keys, times = entities.columns
        bounds = {"newest": self._bound(times, self._reading.time)}
        if ttl is not None:
            bounds["oldest"] = self._bound(times, self._reading.time, earlier_by=ttl)
        if created_by_then and self._reading.created:
            bounds["created_by"] = self._bound(times, self._reading.created)
        named_keys = {f"k{at}": _as_spark_key(key) for at, key in enumerate(keys)}
        numbers = pa.arange(0, len(entities))
        asked = pa.table({"entity": numbers, **named_keys, **bounds})

        conditions = [
            key == sql.col(name) for key, name in zip(self._keys, named_keys, strict=True)
        ]
        conditions.append(self._times[0] <= sql.col("newest"))
        if "oldest" in bounds:
            conditions.append(self._times[0] >= sql.col("oldest"))
        if "created_by" in bounds:
            conditions.append(self._times[1] <= sql.col("created_by"))
        oldest = pc.min(bounds["oldest"]) if "oldest" in bounds else None
        pairs = self._between(oldest, pc.max(bounds["newest"])).join(
            self._session.createDataFrame(asked, from_arrow_schema(asked.schema, True)),
            functools.reduce(operator.and_, conditions),
        )
        winners = pairs.groupBy("entity").agg(self._winner()).select("entity", "winner.*")

        def to_arrow() -> pa.Table:
            found = winners.toArrow()
            return self._conform(found).take(pc.index_in(numbers, found["entity"].combine_chunks()))

        return Rows(to_arrow, lambda: _plan(winners))

    def latest(self, start: datetime | None, end: datetime | None) -> Rows:
        rows = self._during(start, end)
        for column in [*self._keys, self._times[0]]:
            rows = rows.where(column.isNotNull())
        # Without a constant among the groups, no rows would give one row of nulls.
        groups = rows.withColumn("any", sql.lit(True)).groupBy("any", *self._keys)
        return self._in_table_order(groups.agg(self._winner()).select("winner.*"))

    def all(self, start: datetime | None, end: datetime | None) -> Rows:
        return self._in_table_order(self._during(start, end).select(*self._outputs, "place"))

    def _winner(self) -> Column:
        """Spark orders structs field by field, with null first."""
        rank = sql.struct(*self._times, "place")
        return sql.max_by(sql.struct(*self._outputs, "place"), rank).alias("winner")

    def _bound(
        self, times: pa.ChunkedArray, column: str, earlier_by: timedelta | None = None
    ) -> pa.ChunkedArray:
        """Instants in the type that Spark has for a column, so that no zone enters a comparison.

        They are upper bounds and round down; with `earlier_by` they are lower and round up.
        """
        stored = self._reading.table.schema.field(column).type
        to_whole = pc.floor_temporal if earlier_by is None else pc.ceil_temporal
        if times.type.unit == "ns":
            times = to_whole(times.cast(pa.timestamp("ns")), unit="microsecond")
        times = times.cast(pa.timestamp("us"))
        if earlier_by:
            times = pc.subtract_checked(times, earlier_by)
        if pa.types.is_date(stored):
            return to_whole(times, unit="day").cast(pa.date32())
        return times.cast(pa.timestamp("us", stored.tz and "UTC"))

    def _during(self, start: datetime | None, end: datetime | None) -> DataFrame:
        first, last = (pa.chunked_array([[at]], pa.timestamp("us", "UTC")) for at in (start, end))
        time = self._reading.time
        return self._between(self._bound(first, time, timedelta(0))[0], self._bound(last, time)[0])

    def _between(self, oldest: pa.Scalar | None, newest: pa.Scalar) -> DataFrame:
        """Conditions on constants, which the connector runs in the scan."""
        rows, time = self._table, self._times[0]
        kind = rows.select(time).schema[0].dataType
        for compare, bound in ((operator.ge, oldest), (operator.le, newest)):
            if bound is not None and bound.is_valid:
                rows = rows.where(
                    compare(time, sql.lit(bound.cast(pa.string()).as_py()).cast(kind))
                )
        return rows

    def _in_table_order(self, rows: DataFrame) -> Rows:
        return Rows(lambda: self._conform(rows.toArrow().sort_by("place")), lambda: _plan(rows))

    def _conform(self, rows: pa.Table) -> pa.Table:
        """From Spark's types to those that the native engine gives."""
        columns = []
        for at, field in enumerate(self._reading.schema):
            try:
                columns.append(_cast(rows[f"o{at}"], field.type))
            except pa.ArrowInvalid as error:
                raise SchemaMismatchError(f"{field.name!r} is not {field.type}: {error}") from None
        return pa.table(columns, schema=self._reading.schema)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Arrow checks every narrowing but that of floats."""
    result, wide = column.cast(kind), _with_doubles(kind)
    may_overflow = wide != kind and any(leaf.type == pa.float64() for leaf in leaves(column))
    if may_overflow and _count_infinite(result) > _count_infinite(column.cast(wide)):
        raise pa.ArrowInvalid("it has a value that a float cannot hold")
    return result


def _count_infinite(column: pa.ChunkedArray) -> int:
    floats = (leaf for leaf in leaves(column) if pa.types.is_floating(leaf.type))
    return sum(pc.sum(pc.is_inf(leaf), min_count=0).as_py() for leaf in floats)


def _with_doubles(kind: pa.DataType) -> pa.DataType:
    return _map_leaves(kind, lambda leaf: pa.float64() if leaf == pa.float32() else leaf)


def pin_of(dataset: Dataset) -> dict[str, str]:
    """The version that the request resolved, so Spark never sees a tag."""
    branch = {} if dataset.branch is None else {"branch": dataset.branch}
    return {"version": str(dataset.version), **branch}


def load(session: SparkSession, dataset: Dataset, options: Mapping[str, str]) -> DataFrame:
    """The dataset's table, at the pin that is among the `options`."""
    reader = session.read.format("pennon").options(**options)
    for key, value in (dataset._storage_options or {}).items():
        reader = reader.option(f"storage.{key}", value)
    if dataset.catalog is None:
        return reader.load(dataset.uri)

    # The connector reads a catalog's settings in load(), so its secrets need not stay in Spark's.
    name = f"pennon_{uuid.uuid4().hex}"
    own = {"impl": dataset.catalog.kind, **dataset.catalog._options}
    settings = {f"spark.sql.catalog.{name}": "org.pennon.spark.PennonCatalog"}
    settings |= {f"spark.sql.catalog.{name}.{key}": value for key, value in own.items()}
    try:
        for key, value in settings.items():
            session.conf.set(key, value)
        return reader.option("catalog", name).load(path_to(*dataset.table_id))
    finally:
        for key in settings:
            session.conf.unset(key)


def _plan(rows: DataFrame) -> str:
    return str(rows._jdf.queryExecution().executedPlan().toString())


def _as_spark_key(keys: pa.ChunkedArray) -> pa.ChunkedArray:
    if keys.type == pa.uint64():
        return keys.cast(pa.decimal128(20, 0))  # as the connector reads it
    if pa.types.is_integer(keys.type):
        return keys.cast(pa.int64())
    return keys.cast(pa.string() if keys.type == pa.large_string() else _in_spark(keys.type))


def _in_spark(stored: pa.DataType) -> pa.DataType:
    """Spark has no nanoseconds, and the connector floors them."""

    def in_microseconds(leaf: pa.DataType) -> pa.DataType:
        is_finer = pa.types.is_timestamp(leaf) and leaf.unit == "ns"
        return pa.timestamp("us", leaf.tz) if is_finer else leaf

    return _map_leaves(stored, in_microseconds)


def _map_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The same type if no leaf changes."""
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_map_leaves(field.type, change)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(_map_leaves(kind.key_type, change), _map_leaves(kind.item_type, change))
    if is_list(kind):
        item = _map_leaves(kind.value_type, change)
        return kind if item == kind.value_type else pa.large_list(item)
    return change(kind)


def _refuse_losses(reading: Reading, columns: Sequence[str]) -> None:
    """The native engine's conversions check each value, so reading the columns is the test."""
    stored = {name: reading.table.schema.field(name).type for name in columns}
    at_risk = {name: _in_spark(kind) for name, kind in stored.items() if _in_spark(kind) != kind}
    if not at_risk:
        return
    try:
        for _ in reading.table.dataset.scan(schema=pa.schema(at_risk)).to_batches():
            pass
    except SchemaMismatchError as error:
        raise UnsupportedError(
            f"{reading.table} has a value that Spark would change, so it needs the native engine: "
            f"{error}",
            "type",
        ) from None
