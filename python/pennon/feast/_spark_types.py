"""Arrow's types in Spark, and the contract's conversions and checks as Spark's expressions."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

import pyarrow as pa
from pyspark.sql import Column, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_type

from pennon.feast._types import is_list, map_leaves

VECTOR_LENGTH = "arrow.fixed-size-list.size"  # the connector's metadata
TIMES = (types.TimestampType, types.TimestampNTZType, types.DateType)

_FIRST_INFINITE_FLOAT32 = 2.0**128 - 2.0**103
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.date64(): pa.date32(),
}


def in_microseconds(kind: pa.DataType) -> pa.DataType:
    """Spark has no nanoseconds."""

    def change(leaf: pa.DataType) -> pa.DataType:
        is_finer = pa.types.is_timestamp(leaf) and leaf.unit == "ns"
        return pa.timestamp("us", leaf.tz) if is_finer else leaf

    return map_leaves(kind, change)


def held_by_spark(kind: pa.DataType) -> pa.DataType:
    """An Arrow type that Spark takes for the values of `kind`, as the connector chooses it."""

    def change(leaf: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(leaf):
            return change(leaf.value_type)
        if isinstance(leaf, pa.BaseExtensionType):
            return change(leaf.storage_type)
        if pa.types.is_timestamp(leaf):
            return pa.timestamp("us", leaf.tz and "UTC")
        return pa.duration("us") if pa.types.is_duration(leaf) else _WIDER.get(leaf, leaf)

    return map_leaves(kind, change)


def spark_type(kind: pa.DataType) -> types.DataType:
    return from_arrow_type(held_by_spark(kind), prefer_timestamp_ntz=True)


def metadata_of(kind: pa.DataType) -> dict[str, int]:
    return {VECTOR_LENGTH: kind.list_size} if pa.types.is_fixed_size_list(kind) else {}


def microseconds(time: Column, kind: types.DataType) -> Column:
    """Since the epoch. A time without a zone counts as UTC, whatever the session's zone."""
    if isinstance(kind, types.DateType):
        return sql.unix_date(time).cast("long") * (86_400 * 10**6)
    if isinstance(kind, types.TimestampNTZType):
        seconds = (time - sql.lit("1970-01-01").cast(kind)).cast("decimal(20, 6)")
        return (seconds * 10**6).cast("long")
    return sql.unix_micros(time)


def instant(time: Column, kind: types.DataType) -> Column:
    is_zoned = isinstance(kind, types.TimestampType)
    return time if is_zoned else sql.timestamp_micros(microseconds(time, kind))


def checked(value: Column, stored: pa.DataType, declared: pa.DataType, problem: str) -> Column:
    """The value as it is stored. One that the native engine would refuse fails the job."""
    misfit = _misfit(value, stored, declared)
    return value if misfit is None else sql.when(misfit, sql.raise_error(problem)).otherwise(value)


def _misfit(value: Column, stored: pa.DataType, declared: pa.DataType) -> Column | None:
    """None if every value fits."""
    if pa.types.is_dictionary(stored):
        return _misfit(value, stored.value_type, declared)
    tests = []
    if is_list(stored) and is_list(declared):
        if pa.types.is_fixed_size_list(declared) and not pa.types.is_fixed_size_list(stored):
            tests.append(value.isNotNull() & (sql.size(value) != declared.list_size))
        items = stored.value_type, declared.value_type
        if _misfit(value[0], *items) is not None:
            tests.append(sql.exists(value, lambda item: _misfit(item, *items)))
    elif pa.types.is_struct(stored) and pa.types.is_struct(declared):
        tests += [_misfit(value[f.name], stored.field(f.name).type, f.type) for f in declared]
    elif (stored, declared) == (pa.float64(), pa.float32()):
        size = sql.abs(value)
        tests.append((size >= _FIRST_INFINITE_FLOAT32) & (size < float("inf")))
    elif pa.types.is_integer(stored) and pa.types.is_signed_integer(declared):
        bound = 2 ** (declared.bit_width - 1)
        if stored != declared and stored.bit_width >= declared.bit_width:
            tests.append(~value.between(-bound, bound - 1))
    return _either([test for test in tests if test is not None])


def converted(value: Column, given: types.DataType, wanted: types.DataType) -> Column:
    """A cast that matches the fields of structs by name."""
    if given.simpleString() == wanted.simpleString():  # which leaves out what may be null
        return value
    if isinstance(given, types.ArrayType) and isinstance(wanted, types.ArrayType):
        items = given.elementType, wanted.elementType
        if isinstance(given.elementType, types.ArrayType | types.StructType):
            return sql.transform(value, lambda item: converted(item, *items))
    if isinstance(given, types.StructType) and isinstance(wanted, types.StructType):
        members = [
            converted(value[f.name], given[f.name].dataType, f.dataType).alias(f.name)
            for f in wanted
        ]
        return sql.when(value.isNotNull(), sql.struct(*members))
    return value.cast(wanted)


def any_long(
    value: Column, kind: types.DataType, test: Callable[[Column], Column]
) -> Column | None:
    """Whether a 64-bit integer in the value passes the test; None if its type has none."""
    if isinstance(kind, types.MapType):
        return any_long(sql.map_values(value), types.ArrayType(kind.valueType), test)
    if isinstance(kind, types.ArrayType):
        item = kind.elementType
        has_any = any_long(value[0], item, test) is not None
        return sql.exists(value, lambda each: any_long(each, item, test)) if has_any else None
    if isinstance(kind, types.StructType):
        tests = [any_long(value[field.name], field.dataType, test) for field in kind]
        return _either([each for each in tests if each is not None])
    return test(value) if isinstance(kind, types.LongType) else None


def _either(tests: list[Column]) -> Column | None:
    return functools.reduce(operator.or_, tests) if tests else None
