"""Arrow columns as NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

_BFLOAT16 = "lance.bfloat16"


def arrays_of(table: pa.Table) -> dict[str, Any]:
    """Only a column that came in several batches is copied to join them."""
    return {
        field.name: _array_of(column.chunk(0) if column.num_chunks == 1 else _joined(column), field)
        for field, column in zip(table.schema, table.columns, strict=True)
    }


def _joined(column: pa.ChunkedArray) -> pa.Array:
    """Together the batches may pass what 32-bit offsets or the keys of a dictionary can count."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    wider = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
    if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
        column = column.cast(wider[column.type])
    return column.combine_chunks()


def _array_of(array: pa.Array, field: pa.Field) -> Any:
    type = array.type
    if isinstance(type, pa.FixedShapeTensorType):
        tensors = _array_of(array.storage, field).reshape(len(array), *type.shape)
        return tensors.transpose(
            0, *(axis + 1 for axis in type.permutation or range(len(type.shape)))
        )
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if isinstance(type, pa.BaseExtensionType):
        extension, array = type.extension_name, array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    type = array.type
    if pa.types.is_fixed_size_list(type):
        size = type.list_size
        items = _array_of(
            array.values.slice(array.offset * size, len(array) * size), type.value_field
        )
        return _masked(items.reshape(len(array), size, *items.shape[1:]), array)
    if extension == _BFLOAT16 and type == pa.binary(2):
        halves = _numbers(array.view(pa.uint16()))
        return _masked((halves.astype(np.uint32) << 16).view(np.float32), array)
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return _masked(_numbers(array), array)
    values = array.to_numpy(zero_copy_only=False)
    return _masked(values, array) if pa.types.is_floating(type) else values


def _numbers(array: pa.Array) -> Any:
    """pyarrow would make floats of integers that have nulls, and round them."""
    if array.null_count:
        array = array.fill_null(False if pa.types.is_boolean(array.type) else 0)
    return array.to_numpy(zero_copy_only=False)


def _masked(values: Any, array: pa.Array) -> Any:
    if not array.null_count:
        return values
    nulls = array.is_null().to_numpy(zero_copy_only=False).reshape(-1, *[1] * (values.ndim - 1))
    return np.ma.MaskedArray(values, np.ma.getmaskarray(values) | nulls)
