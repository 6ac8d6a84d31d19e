"""Between Feast's types and Arrow's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from feast import Field, ValueType, types
from feast.type_map import feast_value_type_to_pa

from pennon._errors import UnsupportedError

_INFERRED = {
    r"bool": ValueType.BOOL,
    r"int(8|16|32)|uint(8|16)": ValueType.INT32,
    r"int64|uint(32|64)": ValueType.INT64,
    r"bfloat16|halffloat|float": ValueType.FLOAT,
    r"double": ValueType.DOUBLE,
    r"(large_)?string|string_view": ValueType.STRING,
    r"(large_)?binary|binary_view|fixed_size_binary\[\d+\]": ValueType.BYTES,
    r"(timestamp|date32|date64)\[.*": ValueType.UNIX_TIMESTAMP,
    r"decimal\d+\(.*": ValueType.DECIMAL,
    r"map<.*": ValueType.MAP,
    r"struct<.*": ValueType.STRUCT,
    r"extension<arrow\.json>": ValueType.JSON,
    r"extension<arrow\.uuid>": ValueType.UUID,
}
_LIST = re.compile(r"(?:large_|fixed_size_)?list<.*?: (.*?)(?: not null)?>(?:\[\d+\])?", re.DOTALL)
_DICTIONARY = re.compile(r"dictionary<values=(.*), indices=\w+, ordered=\d>", re.DOTALL)

# Feast's inference says only "a struct" or "a list of lists", and writes those as these.
_ANY_STRUCT = types.Struct({"_value": types.String})
_ANY_NESTED_LIST = types.Array(types.Array(types.String))

_WIDE = {pa.int32(): pa.int64(), pa.float32(): pa.float64()}
_PLAIN = {
    **types.FEAST_TYPES_TO_PYARROW_TYPES,
    **dict.fromkeys((types.Bytes, types.PdfBytes, types.ImageBytes), pa.binary()),
    types.Json: pa.string(),
    types.ScalarMap: pa.map_(pa.string(), pa.string()),
}


def value_type_of(arrow_type: str) -> ValueType:
    """The Feast type that holds every value of an Arrow type, which is given as text."""
    if found := _DICTIONARY.fullmatch(arrow_type):
        return value_type_of(found[1])
    if found := _LIST.fullmatch(arrow_type):
        item = value_type_of(found[1]).name
        return ValueType.VALUE_LIST if item.endswith("_LIST") else ValueType[f"{item}_LIST"]
    for pattern, value_type in _INFERRED.items():
        if re.fullmatch(pattern, arrow_type, re.DOTALL):
            return value_type
    raise UnsupportedError(
        f"Feast has no type for {arrow_type}; give the view a schema without that column", "type"
    )


def spelling(field: pa.Field) -> str:
    """A column's type as text. To pyarrow without pylance, a bfloat16 is just two bytes."""
    if is_list(field.type) and spelling(field.type.value_field) == "bfloat16":
        return str(field.type).replace(str(field.type.value_type), "bfloat16")
    tagged = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    is_bfloat16 = getattr(field.type, "extension_name", tagged) == "lance.bfloat16"
    return "bfloat16" if is_bfloat16 else str(field.type)


def plain_spelling(field: pa.Field) -> str:
    """Text from which Feast's own mapper infers what value_type_of() does from spelling()."""
    try:
        return str(feast_value_type_to_pa(value_type_of(spelling(field))))
    except (UnsupportedError, KeyError):
        return spelling(field)


def is_list(stored: pa.DataType) -> bool:
    return isinstance(stored, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_time(stored: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(stored) or pa.types.is_date(stored))


# Each of these Feast types stands for many of Arrow's.
_FAMILIES: dict[types.FeastType, Callable[[pa.DataType], bool]] = {
    types.UnixTimestamp: is_time,
    types.ZonedTimestamp: pa.types.is_timestamp,
    types.Decimal: pa.types.is_decimal,
    types.Map: lambda stored: pa.types.is_map(stored) or pa.types.is_struct(stored),
    types.ScalarMap: pa.types.is_map,
    types.Uuid: lambda stored: str(stored) == "extension<arrow.uuid>",
    types.TimeUuid: lambda stored: str(stored) == "extension<arrow.uuid>",
}


def declared_type(field: Field, stored: pa.DataType) -> pa.DataType:
    """The type in which to ask for a column. The core says whether `stored` can be read so."""
    declared = _arrow_type(field.dtype, stored)
    if field.vector_length and is_list(declared):
        return pa.list_(declared.value_type, field.vector_length)
    return declared


def _arrow_type(declared: types.FeastType, stored: pa.DataType) -> pa.DataType:
    if isinstance(declared, types.Array | types.Set):
        item = stored.value_type if is_list(stored) else pa.null()
        if declared == _ANY_NESTED_LIST and is_list(item):
            return pa.list_(item)
        return pa.list_(_arrow_type(declared.base_type, item))
    if isinstance(declared, types.Struct):
        is_struct = pa.types.is_struct(stored)
        if declared == _ANY_STRUCT and is_struct:
            return stored
        members = {member.name: member.type for member in stored} if is_struct else {}
        return pa.struct(
            (name, _arrow_type(member, members.get(name, pa.null())))
            for name, member in declared.fields.items()
        )
    if declared == types.Invalid or (declared in _FAMILIES and _FAMILIES[declared](stored)):
        return stored
    return _PLAIN[declared]


def in_utc(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Makes dates and timestamps instants in UTC, which is how Feast takes those with no zone."""
    if not is_time(column.type):
        return column
    return column.cast(pa.timestamp(getattr(column.type, "unit", "us"), "UTC"))


def leaves(column: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    """The values inside a column's lists, maps and structs, or else the column itself."""
    kind = column.type
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if is_list(column.type):
        yield from leaves(pc.list_flatten(column))
    elif pa.types.is_struct(kind):
        for member in column.flatten():
            yield from leaves(member)
    else:
        yield column


def map_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The same type if no leaf changes."""
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(map_leaves(field.type, change)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(map_leaves(kind.key_type, change), map_leaves(kind.item_type, change))
    if is_list(kind):
        item = map_leaves(kind.value_type, change)
        return kind if item == kind.value_type else pa.list_(item)
    return change(kind)


def widened(kind: pa.DataType) -> pa.DataType:
    """With 64 bits for each number that has 32."""
    return map_leaves(kind, lambda leaf: _WIDE.get(leaf, leaf))


def refuse_overflow(column: pa.ChunkedArray, narrowed: pa.ChunkedArray) -> None:
    """Arrow checks every narrowing but that of floats."""
    if narrowed.type != column.type and _count_infinite(narrowed) > _count_infinite(column):
        raise pa.ArrowInvalid("it has a value that a float cannot hold")


def _count_infinite(column: pa.ChunkedArray) -> int:
    floats = (leaf for leaf in leaves(column) if leaf.type in (pa.float32(), pa.float64()))
    return sum(pc.sum(pc.is_inf(leaf), min_count=0).as_py() for leaf in floats)
