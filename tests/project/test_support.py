"""The comparison that the other tests rely on sees every difference, and no others."""

import pyarrow as pa
import pytest

from support import assert_tables_equal

NAN = float("nan")
SHAPES = [
    (pa.float32(), lambda x: x),
    (pa.list_(pa.float64()), lambda x: [1.0, None, x]),
    (pa.large_list(pa.float32()), lambda x: [x]),
    (pa.list_(pa.float32(), 2), lambda x: [1.0, x]),
    (pa.struct([("a", pa.list_(pa.float32()))]), lambda x: {"a": [x]}),
    (pa.map_(pa.string(), pa.float64()), lambda x: [("key", x)]),
]


@pytest.mark.parametrize(("kind", "wrap"), SHAPES, ids=[str(kind) for kind, _ in SHAPES])
def test_floats_are_compared_by_their_bits_at_any_depth(kind, wrap):
    def table(last):
        return pa.table({"x": pa.array([wrap(NAN), None, wrap(2.0), wrap(last)], kind)})

    whole = table(0.0)
    assert_tables_equal(pa.concat_tables([whole[:1], whole[1:3], whole[3:]]), table(0.0))
    for other in (-0.0, NAN, None):
        with pytest.raises(AssertionError, match="column x, row 3"):
            assert_tables_equal(whole, table(other))


def test_dictionaries_are_compared_by_their_values():
    def table(keys, values):
        return pa.table({"x": pa.DictionaryArray.from_arrays(keys, values)})

    assert_tables_equal(table([0, 1, None], ["a", "b"]), table([1, 0, None], ["b", "a"]))
    with pytest.raises(AssertionError, match="row 0"):
        assert_tables_equal(table([0, 1], ["a", "b"]), table([0, 1], ["b", "a"]))


def test_metadata_counts():
    table = pa.table({"x": [1]})
    with pytest.raises(AssertionError, match="schema"):
        assert_tables_equal(table, table.replace_schema_metadata({"key": "value"}))
