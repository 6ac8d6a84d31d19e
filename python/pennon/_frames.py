"""Columns of pandas, Polars and NumPy, whose types were inferred, in the types of a table.

Only what the library would refuse by its type is converted here, where the values can be seen.
"""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, Any

from pennon._errors import SchemaMismatchError
from pennon._optional import require

if TYPE_CHECKING:
    from pennon._types import ArrowSchema

pa = require("pyarrow", "writing a pandas frame or Python objects")


def table_of_pandas(frame: Any, schema: ArrowSchema | None) -> Any:
    """An index without a name only counts rows, and is left out."""
    is_named = any(name is not None for name in frame.index.names)
    table = pa.Table.from_pandas(frame, preserve_index=is_named)
    objects = {str(name) for name, dtype in frame.dtypes.items() if str(dtype) == "object"}
    return fit(table, schema, objects)


def fit(table: Any, schema: ArrowSchema | None, objects: Container[str] = ()) -> Any:
    """No value changes, but for floats in the columns that were Python `objects`."""
    types = {} if schema is None else {field.name: field.type for field in pa.schema(schema)}
    faults = []
    for i, field in enumerate(table.schema):
        if field.name not in types:
            continue
        try:
            column = fit_column(table.column(i), types[field.name], field.name in objects)
        except pa.ArrowInvalid as error:
            faults.append(f"'{field.name}' does not fit {types[field.name]}: {error}")
        else:
            table = table.set_column(i, field.with_type(column.type), column)
    if faults:
        raise SchemaMismatchError(f"the data does not fit the table: {'; '.join(faults)}")
    return table


def fit_column(column: Any, kind: Any, may_round: bool = False) -> Any:
    if column.type == kind:
        return column
    if pa.types.is_dictionary(kind) and _is_text(kind.value_type) and _is_text(column.type):
        chunks = [_decoded(chunk).cast(kind.value_type) for chunk in column.chunks]
        return pa.chunked_array(chunks, kind.value_type).dictionary_encode().cast(kind)
    fitting = _fitting_type(column.type, kind, may_round)
    if fitting != column.type:
        return column.cast(fitting)
    is_blank = column.type == pa.float64() and column.null_count == len(column)
    return pa.nulls(len(column)) if is_blank else column  # pandas calls a column of NaN float64


def _decoded(text: Any) -> Any:
    """pyarrow cannot take from views, and so not decode a dictionary of them."""
    if not pa.types.is_dictionary(text.type):
        return text
    return text.dictionary.cast(pa.large_string()).take(text.indices)


def _is_text(kind: Any) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _fitting_type(given: Any, kind: Any, may_round: bool) -> Any:
    """`given`, with the numbers of `kind` where a checked cast leads to them."""
    if _is_list(given) and _is_list(kind):
        item = _fitting_type(given.value_type, kind.value_type, may_round)
        return given if item == given.value_type else pa.large_list(item)
    if pa.types.is_struct(given) and pa.types.is_struct(kind):
        types = {field.name: field.type for field in kind}
        return pa.struct(
            f.with_type(_fitting_type(f.type, types.get(f.name, f.type), may_round)) for f in given
        )
    if pa.types.is_floating(given) and pa.types.is_floating(kind):
        return kind if may_round else given
    return kind if _is_number(given) and _is_number(kind) else given


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_number(kind: Any) -> bool:
    """pyarrow does not check casts of integers to float16."""
    return pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())
