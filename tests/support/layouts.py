"""Comparing a read in the layouts for hosts with the same read in plain ones."""

import pyarrow as pa

from pennon._result import DECIMAL64, DICTIONARIES, STRING_VIEWS
from support.compare import assert_tables_equal


def assert_same_in_layouts(query):
    expected = query.to_arrow()
    for layouts in STRING_VIEWS, DICTIONARIES | DECIMAL64:
        actual = pa.table(query._stream(layouts))
        actual.validate(full=True)
        columns = [
            pa.chunked_array([_restored(chunk, type) for chunk in column.chunks], type)
            for column, type in zip(actual.columns, expected.schema.types, strict=True)
        ]
        assert actual.column_names == expected.column_names
        assert_tables_equal(pa.Table.from_arrays(columns, schema=expected.schema), expected)


def _restored(array, type):
    """Level by level, since pyarrow does not cast every nested type. No batch has an offset."""
    if array.type == type:
        return array
    if type.num_fields == 0:
        return array.cast(type)
    if pa.types.is_struct(type):
        children = [_restored(array.field(i), field.type) for i, field in enumerate(type)]
    else:
        children = [_restored(array.values, type.field(0).type)]
    buffers = array.buffers()[: type.num_buffers]
    return pa.Array.from_buffers(type, len(array), buffers, children=children)
