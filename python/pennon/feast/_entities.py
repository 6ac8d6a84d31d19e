"""The entity rows of a request, from whatever form `entity_df` has."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from feast.data_source import DataSource
from feast.errors import EntityTimestampInferenceException, FeastEntityDFMissingColumnsError

from pennon._errors import InvalidArgumentError
from pennon._optional import require
from pennon.feast._tables import Tables, is_lance, name_of
from pennon.feast._types import in_utc

EVENT_TIME = "event_timestamp"
HAS_OFFSET = r"[T ]\d.*[Z+-]"  # of a time in text


@dataclass(frozen=True)
class Entities:
    rows: pa.Table
    time: str  # a column of instants in UTC

    @property
    def names(self) -> Sequence[str]:
        return list(self.rows.column_names)

    def select(self, keys: Sequence[str]) -> pa.Table:
        """The keys, and then the time."""
        if missing := set(keys) - set(self.rows.column_names):
            raise FeastEntityDFMissingColumnsError({*keys, self.time}, missing)
        return self.rows.select([*keys, self.time])

    def time_range(self) -> tuple[datetime | None, datetime | None]:
        times = self.rows[self.time].cast(pa.timestamp("us", "UTC"), safe=False)
        bounds = pc.min_max(times).as_py()
        return bounds["min"], bounds["max"]


def from_frame(frame: Any) -> Entities:
    rows = _to_arrow(frame)
    names = rows.column_names
    if len(set(names)) < len(names):
        raise InvalidArgumentError(f"entity_df has two columns of one name: {names}")
    times = [field.name for field in rows.schema if pa.types.is_timestamp(field.type)]
    if EVENT_TIME not in names and len(times) != 1:
        raise EntityTimestampInferenceException(EVENT_TIME)
    time = EVENT_TIME if EVENT_TIME in names else times[0]
    column = instants(f"entity_df's {time}", rows[time])
    return Entities(rows.set_column(names.index(time), time, column), time)


def _to_arrow(frame: Any) -> pa.Table:
    if hasattr(frame, "toArrow"):  # Spark's
        return frame.toArrow()
    if hasattr(frame, "compute"):  # Dask's
        frame = frame.compute()
    if isinstance(frame, pd.DataFrame):
        if EVENT_TIME in frame and frame[EVENT_TIME].dtype == object:
            times = _parse_times(f"entity_df's {EVENT_TIME}", frame[EVENT_TIME])
            frame = frame.assign(**{EVENT_TIME: times.array})
        return pa.Table.from_pandas(frame, preserve_index=False)
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    raise TypeError(f"entity_df must be a frame, SQL text or None, not {type(frame).__name__}")


def _parse_times(subject: str, times: pd.Series) -> pd.Series:
    """In two groups, since pandas gives text without an offset that of the row before it."""
    times = times.reset_index(drop=True)
    has_offset = times.astype(str).str.contains(HAS_OFFSET)
    try:
        groups = (times[has_offset], times[~has_offset])
        parsed = [pd.to_datetime(group, utc=True, format="ISO8601") for group in groups]
        return pd.concat(parsed).sort_index()
    except (ValueError, TypeError) as error:
        problem = str(error).splitlines()[0].partition(". ")[0]
        raise InvalidArgumentError(f"{subject} must hold times: {problem}") from None


def instants(subject: str, times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Timestamps, dates or text, as instants in UTC."""
    if _is_text(times.type):
        times = pa.chunked_array([pa.array(_parse_times(subject, times.to_pandas()))])
    elif times.null_count == len(times) and not pa.types.is_timestamp(times.type):
        times = pa.chunked_array([pa.nulls(len(times), pa.timestamp("us"))])
    times = in_utc(times)
    if not pa.types.is_timestamp(times.type):
        raise InvalidArgumentError(f"{subject} must hold times, not {times.type}")
    return times


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_keys(name: str, keys: pa.ChunkedArray, stored: pa.DataType) -> pa.ChunkedArray:
    """A column of entity keys in a type that both engines compare with the table's.

    pandas holds integers as floats once one is missing, and an empty column in any type at all.
    """
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if pa.types.is_dictionary(keys.type):
        keys = keys.cast(keys.type.value_type)
    if keys.null_count == len(keys):
        return pa.chunked_array([pa.nulls(len(keys), stored)])
    if _is_text(keys.type) and _is_text(stored):
        return keys.cast(pa.large_string()) if keys.type == pa.string_view() else keys
    if pa.types.is_integer(stored) and pa.types.is_integer(keys.type):
        return keys
    try:
        if pa.types.is_integer(stored) and pa.types.is_floating(keys.type):
            _refuse_rounded(name, keys)
            return keys.cast(pa.int64())
        if _kind(keys.type) == _kind(stored):
            return keys.cast(stored)
    except pa.ArrowInvalid as error:
        raise InvalidArgumentError(f"entity_df's {name} must hold {stored}: {error}") from None
    raise InvalidArgumentError(f"entity_df's {name} must hold {stored}, not {keys.type}")


def spelled_integers(keys: pa.ChunkedArray, stored: pa.DataType) -> pa.ChunkedArray:
    """Text as the integers that are spelled so. Any other, such as "007", is no key of theirs."""
    if not _is_text(keys.type.value_type if pa.types.is_dictionary(keys.type) else keys.type):
        return keys
    texts, limits = keys.cast(pa.large_string()), np.iinfo(stored.to_pandas_dtype())
    is_plain = pc.match_substring_regex(texts, r"^(0|-?[1-9]\d{0,19})$")
    numbers = pc.if_else(is_plain, texts, None).cast(pa.decimal128(20))
    low, high = (pa.scalar(limit, numbers.type) for limit in (limits.min, limits.max))
    fits = pc.and_(pc.greater_equal(numbers, low), pc.less_equal(numbers, high))
    return pc.if_else(fits, numbers, None).cast(stored)


def _refuse_rounded(name: str, keys: pa.ChunkedArray) -> None:
    """A float beyond its precision stands for several integers, and would match the wrong one."""
    first_inexact = 2.0 ** {16: 11, 32: 24, 64: 53}[keys.type.bit_width]
    largest = pc.max(pc.abs(keys.cast(pa.float64()))).as_py()
    if largest >= first_inexact:
        raise InvalidArgumentError(
            f"entity_df's {name} has a key that is too large for a {keys.type} to tell which "
            "integer it is; give the column an integer type, such as pandas' Int64"
        )


def _kind(arrow_type: pa.DataType) -> str:
    return re.sub(r"large_|fixed_size_|_view|[\[(].*", "", str(arrow_type))


def from_sql(sql: str, sources: Iterable[DataSource], tables: Tables) -> Entities:
    """Runs the query in DuckDB, where each Lance source that it names is a view.

    Of the sources of one name, the last is meant.
    """
    from pennon.duckdb import register

    with require("duckdb", "an entity_df of SQL text").connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for name, source in {source.name: source for source in sources}.items():
            spelling = re.escape(name.replace('"', '""'))
            if is_lance(source) and re.search(rf"(?<!\w){spelling}(?!\w)", sql, re.IGNORECASE):
                dataset = tables.open(source).dataset
                if name_of(source) not in tables.versions:
                    raise InvalidArgumentError(
                        f"{name_of(source)!r} is the name of several tables or pins in this "
                        "request, so SQL cannot refer to it; give the sources different names"
                    )
                register(connection, name, dataset)
        rows = connection.sql(sql)
        if rows is None:
            raise InvalidArgumentError("the SQL of entity_df must end in a query")
        return from_frame(rows.to_arrow_table())


def from_keys(key_sets: Sequence[pa.Table], time: datetime) -> Entities:
    """Every key that one of the views has, in order and stamped with `time`."""
    stamp = pa.scalar(time, pa.timestamp("us", "UTC"))
    widest_first = sorted(key_sets, key=lambda keys: -keys.num_columns)
    if not widest_first:
        return Entities(pa.table({EVENT_TIME: [stamp]}), EVENT_TIME)
    keys = functools.reduce(_combine, (keys.drop_null() for keys in widest_first))
    keys = keys.sort_by([(name, "ascending") for name in keys.column_names])
    return Entities(keys.append_column(EVENT_TIME, pa.repeat(stamp, keys.num_rows)), EVENT_TIME)


def _combine(left: pa.Table, right: pa.Table) -> pa.Table:
    """Rows that agree in the keys that they share become one. With none shared, none do."""
    shared = [name for name in left.column_names if name in right.column_names]
    if not shared:
        return pa.concat_tables([left, right], promote_options="default")
    both = pa.unify_schemas([left.schema, right.schema], promote_options="permissive")
    left, right = (
        side.cast(pa.schema(both.field(name) for name in side.column_names))
        for side in (left, right)
    )
    return left.join(right, shared, join_type="full outer")
