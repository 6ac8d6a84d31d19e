"""What the Python package takes as an argument, and what it refuses."""

import array
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pennon
from support import write_table

INTEGER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOAT_TYPES = ["float16", "float32", "float64"]
Invalid = pennon.InvalidArgumentError


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    path = tmp_path_factory.mktemp("arguments")
    vectors = pa.array([[i, 1] for i in range(10)], pa.list_(pa.float32(), 2))
    write_table(path, {"id": range(10), "vector": vectors})
    return pennon.open(path)


def spellings_of_a_list(values, types):
    """The same numbers in every container that users hold them in."""
    yield from (values, tuple(values), iter(values), pd.Series(values), pl.Series(values))
    yield np.array(values, dtype=object)
    yield np.array(values, dtype=np.dtype(types[-1]).newbyteorder())
    yield np.repeat(values, 2)[::2]
    yield np.ma.array(values)
    yield pa.array([None, *values])[1:]
    yield pa.chunked_array([values[:1], [], values[1:]])
    yield list(pa.array(values))
    for kind in types:
        packed = np.array(values, dtype=kind)
        yield from (packed, list(packed), pa.array(packed))


def test_positions_in_any_container(ds):
    for positions in [*spellings_of_a_list([7, 4, 1], INTEGER_TYPES), range(7, 0, -3)]:
        assert ds.take(positions).to_arrow()["id"].to_pylist() == [7, 4, 1], positions
    for nothing in ([], range(0), np.array([]), pa.array([]), pl.Series([], dtype=pl.Int64)):
        assert ds.take(nothing).to_arrow().num_rows == 0


def test_a_query_vector_in_any_container(ds):
    others = [array.array("f", [3.25, -0.5]), pa.array([[3.25, -0.5]])[0]]
    for query in [*spellings_of_a_list([3.25, -0.5], FLOAT_TYPES), *others]:
        found = ds.nearest("vector", query, 1, columns=["id"]).to_arrow()
        assert found.to_pylist() == [{"id": 3, "_distance": 0.25**2 + 1.5**2}], query
    for query in spellings_of_a_list([3, -1], INTEGER_TYPES[:4]):
        assert ds.nearest("vector", query, 1).to_arrow()["_distance"].to_pylist() == [4.0]


def test_several_query_vectors_in_any_container(ds):
    rows = [[8.0, 1.0], [2.0, 1.0], [5.0, 1.0]]
    fixed = pa.list_(pa.float32(), 2)
    for query in (
        rows,
        np.array(rows, dtype="float32"),
        np.asfortranarray(rows),
        list(np.array(rows)),
        pd.Series(list(np.array(rows))),
        pl.Series(rows),
        pl.Series(rows, dtype=pl.Array(pl.Float32, 2)),
        pa.array([[0.0], *rows])[1:],
        pa.array([None, *rows], fixed)[1:],
        pa.chunked_array([rows[:1], rows[1:]], fixed),
        ds.take([8, 2, 5]).to_arrow()["vector"],
    ):
        found = ds.nearest("vector", query, 1).to_arrow().select(["id", "query_index"])
        assert found.to_pydict() == {"id": [8, 2, 5], "query_index": [0, 1, 2]}, query
    assert ds.nearest("vector", rows[:1]).schema.names[-1] == "query_index"


def test_columns_in_any_iterable(ds):
    for columns in (("id",), {"id": 1}.keys(), np.array(["id"]), pd.Index(["id"]), iter(["id"])):
        assert ds.scan(columns, limit=np.int64(1)).to_arrow().to_pylist() == [{"id": 0}]


CYCLE = []
CYCLE.append(CYCLE)

REFUSED = {
    # In C, zero is the default of each of these; passing it on would drop the argument.
    "pennon.open(ds.uri, version=0)": (Invalid, "version must be 1 or more, not 0"),
    "ds.scan(batch_size=0)": (Invalid, "batch_size must be 1 or more"),
    "ds.nearest('vector', [1, 2], k=0)": (Invalid, "k must be 1 or more"),
    "ds.scan().plan(splits=0)": (Invalid, "splits must be 1 or more"),
    "ds.scan().plan(split_bytes=0)": (Invalid, "split_bytes must be 1 or more"),
    "pennon.configure(threads=0)": (Invalid, "threads must be 1 or more"),
    # C would see only the text before the NUL.
    "ds.scan(filter='id > 1\\0 AND false')": (Invalid, "filter must not hold a NUL"),
    "ds.scan(['id\\0x'])": (Invalid, "must not hold a NUL"),
    "pennon.open(ds.uri + '\\0x')": (ValueError, "null byte"),
    "ds.scan(filter='\\ud800')": (Invalid, "surrogate"),
    "pennon.open(3)": (TypeError, "PathLike"),
    "pennon.open(ds.uri, version='1')": (TypeError, "version must be an integer, not str"),
    "pennon.open(ds.uri, version=True)": (TypeError, "not bool"),
    "pennon.open(ds.uri, version=2**64 + 1)": (Invalid, "version must be below 2"),
    "pennon.open(ds.uri, tag=1)": (TypeError, "tag must be a str, not int"),
    "pennon.open(ds.uri, as_of=1.5)": (TypeError, "as_of must be a datetime"),
    "pennon.open(ds.uri, as_of=date.today())": (TypeError, "not date"),
    "pennon.open(ds.uri, as_of='yesterday')": (Invalid, "such as 2024-03-01T12:00:00Z"),
    "pennon.open(ds.uri, as_of='2024-02-30')": (Invalid, "day"),
    "pennon.open(ds.uri, as_of=pd.NaT)": (ValueError, "NaT"),
    "pennon.open(ds.uri, schema={'id': 'int64'})": (TypeError, "pyarrow.Schema"),
    "pennon.open(ds.uri, storage_options='a=b')": (TypeError, "mapping"),
    "pennon.open(ds.uri, verison=1)": (TypeError, "verison"),
    "ds.check(None)": (TypeError, "schema must be an Arrow schema"),
    "ds.check(pa.int32())": (Invalid, "struct"),
    "ds.scan('id')": (TypeError, "columns must be a list of names, not str"),
    "ds.scan({'id': 2})": (TypeError, "needs SQL as a str, not int"),
    "ds.scan([0])": (TypeError, "a column's name must be a str"),
    "ds.scan(filter=1)": (TypeError, "filter must be a str, not int"),
    "ds.scan(limit=-1)": (Invalid, "limit must be 0 or more, not -1"),
    "ds.scan(limit=1.5)": (TypeError, "not float"),
    "ds.scan(offset=-1)": (Invalid, "offset must be 0 or more"),
    "ds.take()": (TypeError, "either positions or row_ids"),
    "ds.take([1], row_ids=[1])": (TypeError, "either positions or row_ids"),
    "ds.take(1)": (Invalid, "flat list"),
    "ds.take([[1], [2]])": (Invalid, "flat list"),
    "ds.take(np.zeros((0, 2), int))": (Invalid, "flat list"),
    "ds.take([-1])": (Invalid, "positions must be 0 or more"),
    "ds.take([2**64])": (Invalid, "below 2"),
    "ds.take(np.array([1, -2], 'int8'))": (Invalid, "not -2"),
    "ds.take(row_ids=pa.array([-3]))": (Invalid, "row_ids must be 0 or more, not -3"),
    "ds.take([1.0])": (TypeError, "integers, not float"),
    "ds.take(np.array([1.0]))": (TypeError, "integers, not float"),
    "ds.take([True, False])": (TypeError, "not bool"),
    "ds.take(np.array([True, False]))": (TypeError, "not bool"),
    "ds.take(pa.array([True, False]))": (TypeError, "integers"),
    "ds.take(pa.array([5, 6]).dictionary_encode())": (TypeError, "dictionary"),
    "ds.take([1, None])": (TypeError, "not NoneType"),
    "ds.take(pa.array([1, None]))": (Invalid, "null"),
    "ds.take(pa.array([None]))": (Invalid, "null"),
    "ds.take(np.ma.array([1, 2], mask=[0, 1]))": (TypeError, "not NoneType"),
    "ds.take({1, 2})": (TypeError, "not set"),
    "ds.take(b'12')": (TypeError, "not bytes"),
    "ds.nearest('vector', '1,2')": (TypeError, "not str"),
    "ds.nearest('vector', ['1', '2'])": (TypeError, "not str"),
    "ds.nearest('vector', None)": (TypeError, "not NoneType"),
    "ds.nearest('vector', [])": (Invalid, "query is empty"),
    "ds.nearest('vector', np.zeros((0, 2)))": (Invalid, "query is empty"),
    "ds.nearest('vector', [[1, 2], [3], [4, 5, 6]])": (Invalid, "differ in length: 2 and 1"),
    "ds.nearest('vector', pa.array([[1, 2], [3]]))": (Invalid, "differ in length"),
    "ds.nearest('vector', [[1, 2], 3, 4])": (Invalid, "a vector, or a list of vectors"),
    "ds.nearest('vector', np.zeros((1, 1, 2)))": (Invalid, "a vector, or a list of vectors"),
    "ds.nearest('vector', [np.zeros((1, 2))])": (Invalid, "a vector, or a list of vectors"),
    "ds.nearest('vector', CYCLE)": (Invalid, "a vector, or a list of vectors"),
    "ds.nearest('vector', pa.array([[1, 2], None]))": (Invalid, "null"),
    "ds.nearest('vector', pl.Series([1.0, None]))": (Invalid, "null"),
    "ds.nearest('vector', np.array([1j, 2]))": (TypeError, "complex"),
    "ds.nearest('vector', [1, 2], filter='id > 1')": (TypeError, "filter"),
    "ds.nearest([1, 2], 5)": (TypeError, "vector_column must be a str"),
    "ds.scan().plan().execute(-1)": (Invalid, "split must be 0 or more"),
    "ds.scan().plan().finish(ds.scan())": (TypeError, "a list"),
    "ds.scan().plan().finish([1])": (TypeError, "Arrow stream, not int"),
    "ds.blob('id', None)": (TypeError, "position"),
}
NAMES = {"pennon": pennon, "np": np, "pa": pa, "pd": pd, "pl": pl, "date": date, "CYCLE": CYCLE}


@pytest.mark.parametrize("call", REFUSED)
def test_refused(ds, call):
    error, words = REFUSED[call]
    with pytest.raises(error, match=words):
        eval(call, NAMES | {"ds": ds})


def test_no_argument_is_kept(ds):
    name, schema = "".join(["i", "d"]), pa.schema([("id", pa.int64())])
    arguments = [name, [name], schema, np.array([1, 2]), pa.array([1, 2]), [1.0, 2.0], {name: name}]
    before = [sys.getrefcount(argument) for argument in arguments]
    for _ in range(10):
        ds.take(arguments[3], arguments[1], schema=schema).to_arrow()
        ds.nearest("vector", arguments[4]).to_arrow()
        pennon.open(ds.uri, storage_options=arguments[6])
        with pytest.raises(TypeError):
            ds.take(arguments[5], arguments[1], schema=schema)
    assert [sys.getrefcount(argument) for argument in arguments] == before
