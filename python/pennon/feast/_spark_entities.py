"""The entity rows of a request as a Spark frame, and the training set that is built on it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import pyarrow as pa
from feast.errors import EntityTimestampInferenceException, FeastEntityDFMissingColumnsError
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as sql

from pennon._errors import InvalidArgumentError
from pennon.feast._engine import Rows
from pennon.feast._entities import EVENT_TIME, HAS_OFFSET
from pennon.feast._spark_frames import by_position, from_arrow
from pennon.feast._spark_types import TIMES, instant

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class SparkEntities:
    frame: DataFrame  # its columns are e0, e1, ...
    names: Sequence[str]
    time: str  # a column of instants
    first: datetime | None
    last: datetime | None
    count: int | None = None

    def time_range(self) -> tuple[datetime | None, datetime | None]:
        return self.first, self.last

    def select(self, keys: Sequence[str]) -> list[Column]:
        """The keys, and then the time in microseconds."""
        if missing := set(keys) - set(self.names):
            raise FeastEntityDFMissingColumnsError({*keys, self.time}, missing)
        *columns, time = (sql.col(f"e{self.names.index(name)}") for name in (*keys, self.time))
        return [*columns, sql.unix_micros(time)]


def from_frame(frame: DataFrame) -> SparkEntities:
    """Runs one job, for the number of rows and the range of their times."""
    names = frame.columns
    if len(set(names)) < len(names):
        raise InvalidArgumentError(f"entity_df has two columns of one name: {names}")
    times = [
        field.name for field in frame.schema if field.dataType.typeName().startswith("timestamp")
    ]
    if EVENT_TIME not in names and len(times) != 1:
        raise EntityTimestampInferenceException(EVENT_TIME)
    time = EVENT_TIME if EVENT_TIME in names else times[0]
    column = f"e{names.index(time)}"
    instants = _instants(time, sql.col(column), frame.schema[time].dataType)
    frame = by_position(frame, "e").withColumn(column, instants)
    number = sql.unix_micros(column)
    *bounds, count = frame.agg(sql.min(number), sql.max(number), sql.count("*")).first()
    first, last = (at if at is None else _EPOCH + timedelta(microseconds=at) for at in bounds)
    return SparkEntities(frame, names, time, first, last, count)


def _instants(name: str, times: Column, kind: types.DataType) -> Column:
    if isinstance(kind, types.StringType):
        naive = types.TimestampNTZType()
        in_utc = instant(times.cast(naive), naive)
        with_seconds = sql.regexp_replace(times, r"([T ]\d+:\d+)([Z+-])", "$1:00$2")  # for Spark
        return sql.when(times.rlike(HAS_OFFSET), with_seconds.cast("timestamp")).otherwise(in_utc)
    if isinstance(kind, types.NullType):
        return times.cast("timestamp")
    if not isinstance(kind, TIMES):
        raise InvalidArgumentError(f"entity_df's {name} must hold times, not {kind.simpleString()}")
    return instant(times, kind)


def from_keys(key_sets: Sequence[DataFrame], time: datetime) -> SparkEntities:
    """As _entities.from_keys(), but in no order."""
    widest_first = sorted(key_sets, key=lambda keys: -len(keys.columns))
    names = list(dict.fromkeys(name for keys in widest_first for name in keys.columns))
    renamed = [keys.toDF(*(f"e{names.index(n)}" for n in keys.columns)) for keys in widest_first]
    stamp = sql.timestamp_micros(sql.lit((time - _EPOCH) // timedelta(microseconds=1)))
    columns = [*(f"e{at}" for at in range(len(names))), stamp.alias(f"e{len(names)}")]
    frame = functools.reduce(_combine, renamed).select(*columns)
    return SparkEntities(frame, [*names, EVENT_TIME], EVENT_TIME, time, time)


def _combine(left: DataFrame, right: DataFrame) -> DataFrame:
    if shared := [name for name in left.columns if name in right.columns]:
        return left.join(right, shared, "full")
    return left.unionByName(right, allowMissingColumns=True)


def beside(
    entities: DataFrame, identities: Sequence[Sequence[Column]], joins: Sequence[DataFrame]
) -> DataFrame:
    """The entities, and then the features of each join.

    A join's frame starts with what tells its rows apart, and its identity gives that for an entity.
    """
    rows = entities
    for at, (identity, frame) in enumerate(zip(identities, joins, strict=True)):
        features = by_position(frame, f"v{at}_")
        own = features.columns[: len(identity)]
        matches = [column == sql.col(name) for column, name in zip(identity, own, strict=True)]
        # Spark takes a vector for one number, and would broadcast them all through the driver.
        rows = rows.join(features.hint("merge"), matches, "left").drop(*own)
    return rows


def beside_numbered(session: SparkSession, entities: pa.Table, joins: Sequence[Rows]) -> DataFrame:
    """As beside(), for entities that are in this process. So may the rows of some joins be."""

    def numbered(rows: pa.Table) -> DataFrame:
        numbers = pa.arange(0, len(entities))
        return from_arrow(session, pa.table([numbers, *rows.columns], ["", *rows.column_names]))

    frames = [join.frame() if join.to_spark else numbered(join.to_arrow()) for join in joins]
    identities = [[sql.col("e0")]] * len(joins)
    return beside(by_position(numbered(entities), "e"), identities, frames).drop("e0")
