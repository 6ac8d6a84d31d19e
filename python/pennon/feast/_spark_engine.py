"""The engine that reads through the connector and joins in Spark.

Each read is a frame, which stays in Spark unless its rows are asked for as Arrow. No name of the
user's reaches Spark's parser: columns are renamed by position as soon as they are loaded.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as sql

from pennon._dataset import Dataset
from pennon._errors import InvalidArgumentError, SchemaMismatchError, UnsupportedError
from pennon._schema import path_to
from pennon.feast import _spark_types
from pennon.feast._contract import Reading
from pennon.feast._engine import Rows
from pennon.feast._spark_entities import SparkEntities
from pennon.feast._spark_frames import by_position, from_arrow, plan_of
from pennon.feast._types import refuse_overflow, widened

_MICROSECOND = timedelta(microseconds=1)
_MOST_BROADCAST = 50_000  # entities, whose keys and times then save a shuffle of the table


class SparkEngine:
    def __init__(self, session: SparkSession, reading: Reading) -> None:
        self._session = session
        self._reading = reading
        if (loaded := reading.table.frame) is None:
            loaded = load(session, reading.table.dataset, pin_of(reading.table.dataset))
            place = loaded.metadataColumn("_rowaddr")
        else:
            place = sql.monotonically_increasing_id()
        self._types = {field.name: field.dataType for field in loaded.schema}
        self._columns = {name: sql.col(f"c{at}") for at, name in enumerate(loaded.columns)}
        renamed = [f"c{at}" for at in range(len(self._columns))]
        self._table = loaded.select("*", place).toDF(*renamed, "place")
        self._keys = [self._columns[name] for name in reading.keys]
        self._times = [reading.time, *filter(None, [reading.created])]
        self._outputs = [
            self._columns[name].alias(f"o{at}") for at, name in enumerate(reading.schema.names)
        ]

    def join(self, entities: pa.Table, ttl: timedelta | None, created_by_then: bool) -> Rows:
        """The frame has only the entities with a match, and starts with their numbers."""
        *keys, times = entities.columns
        numbers, newest = pa.arange(0, len(entities)), _microseconds(times, pc.floor_temporal)
        asked = {"entity": numbers, **{f"k{at}": key for at, key in enumerate(keys)}}
        asked["newest"], oldest = newest, None
        if ttl is not None:
            rounded_up = _microseconds(times, pc.ceil_temporal)
            asked["oldest"] = pc.subtract_checked(rounded_up, ttl // _MICROSECOND)
            oldest = pc.min(asked["oldest"]).as_py()
        frame = from_arrow(self._session, pa.table(asked))
        rows = self._between(oldest, pc.max(newest).as_py())
        winners = self._winners(rows, frame, len(entities), ["entity"], created_by_then)

        def to_arrow() -> pa.Table:
            found = self._collect(winners)
            return self._conform(found).take(pc.index_in(numbers, found["entity"].combine_chunks()))

        return self._rows(winners, to_arrow, ["entity"])

    def join_frame(
        self,
        entities: SparkEntities,
        keys: Sequence[str],
        ttl: timedelta | None,
        created_by_then: bool,
    ) -> Rows:
        """A row for each distinct `entities.select(keys)` with a match, which it starts with."""
        identity = [*(f"k{at}" for at in range(len(keys))), "newest"]
        asked = entities.frame.select(*entities.select(keys)).toDF(*identity)
        for name, field, key in zip(keys, asked.schema, self._reading.keys, strict=False):
            if key not in self._reading.contract.text_keys or field.dataType != types.StringType():
                _refuse_other_kind(name, field.dataType, self._types[key])
        oldest, newest = map(_number, entities.time_range())
        if ttl is not None:
            asked = asked.withColumn("oldest", asked["newest"] - ttl // _MICROSECOND)
        oldest = None if ttl is None or oldest is None else oldest - ttl // _MICROSECOND
        rows = self._between(oldest, newest)
        winners = self._winners(rows, asked.distinct(), entities.count, identity, created_by_then)
        return self._rows(winners, lambda: self._conform(self._collect(winners)), identity)

    def latest(self, start: datetime | None, end: datetime | None) -> Rows:
        rows = self._between(_number(start), _number(end))
        for column in [*self._keys, self._columns[self._reading.time]]:
            rows = rows.where(column.isNotNull())
        # Without a constant among the groups, no rows would give one row of nulls.
        groups = rows.withColumn("any", sql.lit(True)).groupBy("any", *self._keys)
        return self._in_table_order(groups.agg(self._winner()).select("winner.*"))

    def all(self, start: datetime | None, end: datetime | None) -> Rows:
        rows = self._between(_number(start), _number(end))
        return self._in_table_order(rows.select(*self._outputs, "place"))

    def _winners(
        self,
        rows: DataFrame,
        asked: DataFrame,
        count: int | None,
        identity: Sequence[str],
        created_by_then: bool,
    ) -> DataFrame:
        """`asked` has the keys, and in microseconds the `newest` time and maybe the `oldest`."""
        time, *created = (
            _spark_types.microseconds(self._columns[name], self._types[name])
            for name in self._times
        )
        conditions = []
        for at, key in enumerate(self._keys):
            is_text = asked.schema[f"k{at}"].dataType == types.StringType()
            conditions.append((key.cast("string") if is_text else key) == asked[f"k{at}"])
        conditions += [each <= asked["newest"] for each in [time, *created * created_by_then]]
        if "oldest" in asked.columns:
            conditions.append(time >= asked["oldest"])
        # Left to itself, Spark may take the table for the small side, and collect it to broadcast.
        if count is not None and count <= _MOST_BROADCAST:
            strategy = "broadcast"
        else:
            strategy = "merge" if self._keys else "shuffle_replicate_nl"
        pairs = rows.join(asked.hint(strategy), conditions)
        return pairs.groupBy(*identity).agg(self._winner()).select(*identity, "winner.*")

    def _winner(self) -> Column:
        """Spark orders structs field by field, with null first."""
        rank = sql.struct(*(self._columns[name] for name in self._times), "place")
        return sql.max_by(sql.struct(*self._outputs, "place"), rank).alias("winner")

    def _between(self, oldest: int | None, newest: int | None) -> DataFrame:
        """Conditions on constants of the column's type, which the connector runs in the scan."""
        rows, time = self._table, self._columns[self._reading.time]
        if oldest is not None:
            rows = rows.where(time >= self._constant(oldest, pc.ceil_temporal))
        if newest is not None:
            rows = rows.where(time <= self._constant(newest, pc.floor_temporal))
        return rows

    def _constant(self, microseconds: int, to_whole: Callable[..., pa.Scalar]) -> Column:
        kind = self._types[self._reading.time]
        zone = "UTC" if isinstance(kind, types.TimestampType) else None
        time = pa.scalar(microseconds, pa.timestamp("us", zone))
        if isinstance(kind, types.DateType):
            time = to_whole(time, unit="day").cast(pa.date32())
        return sql.lit(time.cast(pa.string()).as_py()).cast(kind)

    def _in_table_order(self, rows: DataFrame) -> Rows:
        return self._rows(rows, lambda: self._conform(self._collect(rows).sort_by("place")))

    def _rows(
        self, frame: DataFrame, to_arrow: Callable[[], pa.Table], identity: Sequence[str] = ()
    ) -> Rows:
        def to_spark() -> DataFrame:
            outputs = map(self._as_declared, range(len(self._outputs)), self._reading.schema)
            return by_position(frame.select(*identity, *outputs))

        return Rows(to_arrow, lambda: plan_of(frame), to_spark)

    def _as_declared(self, at: int, field: pa.Field) -> Column:
        """What _conform() does to collected rows, in Spark."""
        stored, contract = self._reading.table.schema.field(field.name).type, self._reading.contract
        if field.name in contract.text_keys:
            return sql.col(f"o{at}").cast("string")
        problem = contract.misfit(f"{field.name!r} has a value that is not {field.type}")
        value = _spark_types.checked(sql.col(f"o{at}"), stored, field.type, problem)
        if stored != field.type:
            wanted = _spark_types.spark_type(field.type)
            value = _spark_types.converted(value, self._types[field.name], wanted)
        return value.alias(f"o{at}", metadata=_spark_types.metadata_of(field.type))

    def _collect(self, rows: DataFrame) -> pa.Table:
        reading = self._reading
        _refuse_losses(reading, [*reading.keys, *self._times, *reading.schema.names])
        return rows.toArrow()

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
    result = column.cast(kind)
    if "double" in str(column.type) and widened(kind) != kind:
        refuse_overflow(column.cast(widened(kind)), result)
    return result


def _microseconds(times: pa.ChunkedArray, to_whole: Callable[..., pa.Array]) -> pa.ChunkedArray:
    if times.type.unit == "ns":
        times = to_whole(times.cast(pa.timestamp("ns")), unit="microsecond")
    return times.cast(pa.timestamp("us")).cast(pa.int64())


def _number(time: datetime | None) -> int | None:
    number: int | None = pa.scalar(time, pa.timestamp("us", "UTC")).cast(pa.int64()).as_py()
    return number


def _refuse_other_kind(name: str, given: types.DataType, stored: types.DataType) -> None:
    """Spark would cast one side to compare them, and so could make one key of two."""

    def kind(of: types.DataType) -> str:
        is_whole = isinstance(of, types.DecimalType) and of.scale == 0
        return "integer" if is_whole or isinstance(of, types.IntegralType) else str(of.typeName())

    if kind(given) not in (kind(stored), "void"):
        raise InvalidArgumentError(
            f"entity_df's {name} must hold {stored.simpleString()}, not {given.simpleString()}"
        )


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


def _refuse_losses(reading: Reading, columns: Sequence[str]) -> None:
    """The native engine's conversions check each value, so reading the columns is the test."""
    stored = {name: reading.table.schema.field(name).type for name in columns}
    held = {name: _spark_types.in_microseconds(kind) for name, kind in stored.items()}
    at_risk = {name: kind for name, kind in held.items() if kind != stored[name]}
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
