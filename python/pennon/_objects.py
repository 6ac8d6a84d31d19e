"""Python objects as Arrow columns. They take the table's types, where it has the column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

from pennon._errors import InvalidArgumentError, SchemaMismatchError
from pennon._frames import fit_column
from pennon._optional import require

if TYPE_CHECKING:
    from pennon._types import ArrowSchema

pa = require("pyarrow", "writing Python objects")

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}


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
        if isinstance(values, str | bytes | Real | None):
            raise TypeError(
                f"'{name}' needs a column of values, not {type(values).__name__}; "
                "give one row as a list of one dict"
            )
        try:
            arrays[name] = _column_of(values, types.get(name))
        except (pa.ArrowException, TypeError, ValueError, ArithmeticError) as error:
            faults.append(f"'{name}': {error}")
    if faults:
        raise SchemaMismatchError(f"the data does not fit the table: {'; '.join(faults)}")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"'{name}' has {len(array)}" for name, array in arrays.items())
        raise InvalidArgumentError(f"the columns differ in length: {lengths}")
    return pa.table(arrays)


def _column_of(values: Any, kind: Any) -> Any:
    if isinstance(values, list | tuple | range):
        return _array_of(values, kind)
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    if getattr(values, "ndim", None) == 2:  # a matrix has a vector in each row
        values = pa.FixedSizeListArray.from_arrays(pa.array(values.reshape(-1)), values.shape[1])
    column = pa.table({"values": values}).column(0)
    return column if is_arrow or kind is None else fit_column(column, kind)


def _array_of(values: Sequence[Any], kind: Any) -> Any:
    if kind is None:
        return pa.array(values)
    if pa.types.is_struct(_storage(kind)) and any(isinstance(value, bytes) for value in values):
        return pa.array(values, pa.large_binary())  # blobs
    _check(values, kind)
    return pa.array(values, kind)


def _storage(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def _check(values: Iterable[Any], kind: Any) -> None:
    """Raises ValueError where pyarrow would change a value without a word."""
    kind = _storage(kind)
    if pa.types.is_dictionary(kind):
        _check(values, kind.value_type)
    elif pa.types.is_integer(kind) or pa.types.is_temporal(kind):
        for value in values:
            if value is not None and type(value) is not int and not _holds(kind, value):
                raise ValueError(f"{kind} cannot hold {value} exactly")
    elif pa.types.is_struct(kind):
        _check_structs([value for value in values if value is not None], kind)
    elif kind.num_fields:
        lists = [value for value in values if value is not None]
        if any(isinstance(value, str) for value in lists):
            raise ValueError(f"a str is no {kind}")
        items = (value.items() if isinstance(value, Mapping) else value for value in lists)
        _check(chain.from_iterable(items), kind.field(0).type)


def _check_structs(values: list[Any], kind: Any) -> None:
    names = [field.name for field in kind]
    rows = [dict(zip(names, v, strict=False)) if isinstance(v, tuple) else v for v in values]
    rows = [row for row in rows if isinstance(row, Mapping)]
    if unknown := {key for row in rows for key in row}.difference(names):
        raise ValueError(f"the key {min(map(repr, unknown))} is not in the table")
    for field in kind:
        _check([row.get(field.name) for row in rows], field.type)


def _holds(kind: Any, value: Any) -> bool:
    """For an integer or a temporal type. pyarrow itself refuses values of other kinds."""
    if isinstance(value, Real | Decimal):
        return bool(value % 1 == 0)
    if not isinstance(value, datetime | time | timedelta):
        return True
    if not hasattr(kind, "unit"):
        return False
    if isinstance(value, timedelta):
        fraction = value.microseconds * 1000 + getattr(value, "nanoseconds", 0)
    elif (value.tzinfo is None) == (getattr(kind, "tz", None) is None):
        fraction = value.microsecond * 1000 + getattr(value, "nanosecond", 0)
    else:
        return False
    return fraction % _NANOSECONDS[kind.unit] == 0
