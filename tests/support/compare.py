"""Exact comparison of Arrow tables."""

import pyarrow as pa

_SAME_WIDTH_INTEGER = {16: pa.uint16(), 32: pa.uint32(), 64: pa.uint64()}


def assert_tables_equal(actual, expected, *, check_metadata=True):
    """Asserts that `actual` is valid Arrow and has the schema and the rows of `expected`.

    Either may be anything that pa.table() takes, such as a query. Floats are compared by their
    bits, so a NaN equals itself and -0.0 differs from 0.0. Batch boundaries and the numbering of
    dictionary keys do not matter.
    """
    actual, expected = _as_table(actual), _as_table(expected)
    actual.validate(full=True)
    if not actual.schema.equals(expected.schema, check_metadata=check_metadata):
        raise AssertionError(f"the schema is\n{actual.schema}\n\nand should be\n{expected.schema}")
    assert actual.num_rows == expected.num_rows
    for name, got, wanted in zip(actual.column_names, actual, expected, strict=True):
        if len(got) and not _comparable(got).equals(_comparable(wanted)):
            row = _first_difference(_comparable(got), _comparable(wanted))
            raise AssertionError(
                f"column {name}, row {row}: {got[row]!r:.500} should be {wanted[row]!r:.500}"
            )


def _as_table(data):
    if isinstance(data, pa.Table):
        return data
    return data.to_arrow() if hasattr(data, "explain") else pa.table(data)


def _first_difference(left, right):
    low, high = 0, len(left)
    while high - low > 1:
        middle = (low + high) // 2
        if left[low:middle].equals(right[low:middle]):
            low = middle
        else:
            high = middle
    return low


def _comparable(column):
    return pa.chunked_array([_plain(chunk) for chunk in column.chunks])


def _plain(array):
    """The same values without dictionaries, extension types or floats, at any depth."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(array.storage)
    if pa.types.is_dictionary(kind):
        return _plain(array.dictionary).take(array.indices)
    if pa.types.is_floating(kind):
        return array.view(_SAME_WIDTH_INTEGER[kind.bit_width])
    if kind.num_fields == 0:
        return array
    nulls = array.is_null()
    if pa.types.is_struct(kind):
        children = [_plain(array.field(i)) for i in range(kind.num_fields)]
        return pa.StructArray.from_arrays(children, [field.name for field in kind], mask=nulls)
    if pa.types.is_fixed_size_list(kind):
        size = kind.list_size
        items = _plain(array.values.slice(array.offset * size, len(array) * size))
        return pa.Array.from_buffers(
            pa.list_(items.type, size), len(array), [_validity(array)], children=[items]
        )
    items = _plain(array.values)
    list_of = pa.large_list if pa.types.is_large_list(kind) else pa.list_
    return pa.Array.from_buffers(
        list_of(items.type), len(array), array.buffers()[:2], offset=array.offset, children=[items]
    )


def _validity(array):
    return array.is_valid().buffers()[1]
