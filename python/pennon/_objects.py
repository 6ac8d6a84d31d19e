"""Python objects as Arrow columns. They take the table's types, where it has the column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from pennon._errors import InvalidArgumentError, SchemaMismatchError
from pennon._optional import require

if TYPE_CHECKING:
    from pennon._types import ArrowSchema

pa = require("pyarrow", "writing Python objects")

_MICROSECONDS = {"s": 1_000_000, "ms": 1000, "us": 1, "ns": 1}


def table_of_rows(rows: Sequence[Any], schema: ArrowSchema | None) -> Any:
    """A key that some rows lack is null there."""
    names: dict[str, None] = {}
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"the items must be all batches or all dicts, not {type(row).__name__}")
        names.update(dict.fromkeys(row))
    if names:
        return table_of_columns({name: [row.get(name) for row in rows] for name in names}, schema)
    if schema is None:
        raise InvalidArgumentError("the data has no columns, so a new table needs a schema")
    return pa.table({name: pa.nulls(len(rows)) for name in pa.schema(schema).names})


def table_of_columns(columns: Mapping[str, Any], schema: ArrowSchema | None) -> Any:
    types = {} if schema is None else {field.name: field.type for field in pa.schema(schema)}
    arrays, faults = {}, []
    for name, values in columns.items():
        if not isinstance(name, str):
            raise TypeError(f"a column's name must be a str, not {type(name).__name__}")
        if not isinstance(values, list | tuple | range):
            arrays[name] = values  # an array, which has a type of its own
            continue
        try:
            arrays[name] = _array_of(values, types.get(name))
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            faults.append(f"'{name}': {error}")
    if faults:
        raise SchemaMismatchError(f"the data does not fit the table: {'; '.join(faults)}")
    return pa.table(arrays)


def _array_of(values: Sequence[Any], kind: Any) -> Any:
    if kind is None:
        return pa.array(values)
    if pa.types.is_struct(_storage(kind)) and any(isinstance(value, bytes) for value in values):
        return pa.array(values, pa.large_binary())  # blobs
    if _may_lose(kind):
        for value in values:
            for loss in _losses(value, kind):
                raise ValueError(loss)
    return pa.array(values, kind)


def _storage(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def _may_lose(kind: Any) -> bool:
    kind = _storage(kind)
    if pa.types.is_struct(kind) or pa.types.is_temporal(kind):
        return True
    return any(_may_lose(kind.field(i).type) for i in range(kind.num_fields))


def _losses(value: Any, kind: Any) -> Iterator[str]:
    """What pyarrow would drop from a value without a word."""
    kind = _storage(kind)
    if isinstance(value, datetime | time | timedelta):
        if pa.types.is_temporal(kind) and not _holds_time(kind, value):
            yield f"{kind} cannot hold {value} exactly"
    elif pa.types.is_struct(kind) and isinstance(value, Mapping):
        for key, item in value.items():
            if kind.get_field_index(str(key)) < 0:
                yield f"the key {key!r} is not in the table"
            else:
                yield from _losses(item, kind.field(key).type)
    elif pa.types.is_map(kind) and isinstance(value, Mapping | list | tuple):
        for entry in value.items() if isinstance(value, Mapping) else value:
            yield from _losses(entry, kind.field(0).type)
    elif kind.num_fields and isinstance(value, list | tuple):
        for i, item in enumerate(value):
            yield from _losses(item, kind.field(min(i, kind.num_fields - 1)).type)


def _holds_time(kind: Any, value: datetime | time | timedelta) -> bool:
    if isinstance(value, timedelta):
        return value.microseconds % _MICROSECONDS[getattr(kind, "unit", "s")] == 0
    if pa.types.is_date(kind) or (value.tzinfo is None) != (getattr(kind, "tz", None) is None):
        return False
    return value.microsecond % _MICROSECONDS[kind.unit] == 0
