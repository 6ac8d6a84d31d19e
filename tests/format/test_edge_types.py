"""Columns at the edges of what Arrow and Lance allow, which random schemas do not reach."""

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.tables.random_schemas import FORMATS

keyed = pa.DictionaryArray.from_arrays

COLUMNS = {
    "structs without fields": pa.array([{}] * 3, pa.struct([])),
    "a dictionary of booleans": keyed([0, 1, None], [True, False]),
    "a dictionary that holds a null": keyed([0, 1, 2, None], ["a", None, "b"]),
    "a dictionary without values": keyed(pa.nulls(2, pa.int8()), pa.array([], pa.string())),
    "a dictionary of long values": keyed([0, 1, 0] * 100, ["a" * 50_000, "b" * 300]),
    "more empty lists than a chunk can count": pa.array([[1], *[[]] * 200_000, [2], None]),
    "tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(24.0).reshape(2, 3, 4)),
    "string views": pa.array(["a", None, "x" * 40], pa.string_view()),
    "a negative scale": pa.array([100, None], pa.decimal128(5, -2)),
}


def assert_reads_back(written, values):
    ds = pennon.open(written.uri)
    table = ds.scan().to_arrow()
    table.validate(full=True)
    assert table.schema == written.schema
    assert table[0].to_pylist() == values
    assert ds.take([len(values) - 1, 0]).to_arrow()[0].to_pylist() == [values[-1], values[0]]
    assert ds.count_rows("c IS NULL") == values.count(None)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("name", COLUMNS)
def test_column(tmp_path, name, file_format):
    written = write_table(tmp_path, {"c": COLUMNS[name]}, file_format=file_format)
    assert_reads_back(written, COLUMNS[name].to_pylist())


@pytest.mark.parametrize("file_format", FORMATS)
def test_dictionaries_that_together_overflow_their_keys(tmp_path, file_format):
    values = [f"value {i}" for i in range(300)]
    for first in range(0, 300, 100):
        column = keyed(pa.array(range(100), pa.int8()), values[first : first + 100])
        written = write_table(tmp_path, {"c": column}, file_format=file_format, mode="append")
    assert_reads_back(written, values)
    assert pennon.open(tmp_path).take(range(299, -1, -1)).to_arrow()[0].to_pylist() == values[::-1]
