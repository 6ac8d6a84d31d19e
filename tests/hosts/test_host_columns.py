"""Columns whose types a host cannot take as they are stored, or whose names are spelled anew."""

import pickle
from decimal import Decimal

import lance.arrow
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.hosts import watching_reads
from support.hosts.sql import DataFusion, DuckDB
from support.tables.manifests import manifest_path


class Polars:
    """Takes SQL too, which it turns into expressions."""

    def __init__(self):
        self.session = pl.SQLContext()

    def register(self, name, source):
        self.session.register(name, pennon.polars.scan_lance(source))

    def run(self, sql):
        return self.session.execute(sql).collect().to_arrow()


def count(host):
    if isinstance(host, Polars):
        return host.session.execute("SELECT * FROM t").select(pl.len()).collect().item()
    return host.run("SELECT count(*) AS n FROM t")["n"][0].as_py()


@pytest.fixture(params=[DuckDB, DataFusion, Polars])
def host(request):
    return request.param()


def values(host, column, rest=""):
    """In the order of `k`."""
    return host.run(f"SELECT {column} AS v, k FROM t {rest}").sort_by("k")["v"].to_pylist()


def write_column(path, column):
    write_table(path, {"x": column, "k": [0, 1, 2]}, file_format="2.2")
    return pennon.open(path)


def assert_the_rest_is_read(host):
    assert host.run("SELECT k FROM t WHERE k = 1")["k"].to_pylist() == [1]
    assert count(host) == 3


HALVES = pa.array([1.5, None, -65504], pa.float32()).cast(pa.float16())
DECIMALS = [Decimal("1.5"), None, Decimal(-2)]
COLUMNS = {
    "float16": HALVES,
    "vectors of float16": pa.FixedSizeListArray.from_arrays(HALVES, 1),
    "a dictionary of float16": pa.DictionaryArray.from_arrays([0, None, 2], HALVES),
    "a struct of float16": pa.StructArray.from_arrays([HALVES], ["h"]),
    "a short decimal256": pa.array(DECIMALS, pa.decimal256(20, 2)),
    "a long decimal256": pa.array(DECIMALS, pa.decimal256(50, 2)),
    "lists of those": pa.array([DECIMALS, None, []], pa.list_(pa.decimal256(50, 2))),
    "a negative scale": pa.array([100, None, -200], pa.decimal128(5, -2)),
    "half an hour's offset": pa.array([1, None, -2], pa.timestamp("ms", "+05:30")),
    "tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12.0).reshape(3, 2, 2)),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_keeps_its_values_in_a_type_that_the_host_has(host, tmp_path, name):
    host.register("t", write_column(tmp_path, COLUMNS[name]))
    assert_the_rest_is_read(host)
    assert host.run("SELECT * FROM t").column_names == ["x", "k"]
    assert values(host, "x") == COLUMNS[name].to_pylist()
    nulls = [k for k, value in enumerate(COLUMNS[name].to_pylist()) if value is None]
    assert values(host, "k", "WHERE x IS NULL") == nulls


SOURCES = {
    "table": lambda ds: ds,
    "declared": lambda ds: pennon.open(ds.uri, schema=ds.schema),
    "scan": lambda ds: ds.scan(["k", "x", "_rowid"], filter="k < 9"),
    "take": lambda ds: ds.take([2, 0, 1]),
    "plan": lambda ds: ds.scan().plan().execute(),
    "split": lambda ds: ds.scan().plan(1).execute(0),
    "pickle": lambda ds: pickle.loads(pickle.dumps(ds.scan())),
    "final step": lambda ds: ds.scan().plan(1).finish([ds.scan().to_arrow()]),
}


@pytest.mark.parametrize("source", [*SOURCES, "search"])
def test_a_count_needs_no_column(host, tmp_path, source):
    dataset = write_column(tmp_path, pa.array([[1], [2], [3]], pa.list_(pa.float32(), 1)))
    host.register(
        "t", dataset.nearest("x", [0]) if source == "search" else SOURCES[source](dataset)
    )
    for rows, expected in ("t", 3), ("t WHERE k > 0", 2), ("(SELECT * FROM t LIMIT 1) AS a", 1):
        assert host.run(f"SELECT count(*) AS n FROM {rows}")["n"].to_pylist() == [expected]


@pytest.mark.parametrize("source", SOURCES)
def test_duckdb_gets_float16_as_float_from_any_source(tmp_path, source):
    host = DuckDB()
    host.register("t", SOURCES[source](write_column(tmp_path, HALVES)))
    assert host.run("SELECT x FROM t")["x"].type == pa.float32()
    with watching_reads() as reads:
        assert values(host, "x", "WHERE x = 1.5") == [1.5]
    assert reads.total("rows_returned") == (3 if source in ("take", "final step") else 1)
    assert values(host, "x", "WHERE x < 1.5001 AND x <> 1.5001") == [1.5, -65504]


@pytest.mark.parametrize("source", ["table", "split", "pickle"])
def test_duckdb_gets_bfloat16_as_float(tmp_path, source):
    host, floats = DuckDB(), lance.arrow.bfloat16_array([1.5, 256, -2])
    vectors = pa.FixedSizeListArray.from_arrays(floats, 1)
    write_table(tmp_path, {"k": [0, 1, 2], "x": floats, "v": vectors})
    host.register("t", SOURCES[source](pennon.open(tmp_path)))
    assert values(host, "x", "WHERE x < 2") == [1.5, -2]
    assert values(host, "v") == [[1.5], [256], [-2]]


def test_a_search_of_float16_vectors(host, tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(np.float16([1, 5, 2])), 1)
    host.register("t", write_column(tmp_path, vectors).nearest("x", [0], 2))
    assert values(host, "x") == [[1], [2]]
    assert values(host, "_distance", "WHERE k > 0") == [4]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.array([Decimal("1e45"), None, 0], pa.decimal256(50, 2)), "'x' .* cannot hold exactly"),
        (pa.array(DECIMALS, pa.decimal256(60, 40)), "'x' holds decimal256.* at most 38 digits"),
    ],
)
def test_a_decimal_that_the_host_cannot_hold_fails_only_its_own_reads(
    host, tmp_path, column, cause
):
    host.register("t", write_column(tmp_path, column))
    assert_the_rest_is_read(host)
    if isinstance(host, DataFusion):
        assert values(host, "x") == column.to_pylist()
    else:
        with pytest.raises(Exception, match=cause):
            values(host, "x")


def test_a_struct_without_fields(host, tmp_path):
    host.register("t", write_column(tmp_path, pa.array([{}] * 3, pa.struct([]))))
    assert_the_rest_is_read(host)
    if isinstance(host, DuckDB) and host.release < (2,):
        with pytest.raises(Exception, match="'x' holds a struct without fields"):
            values(host, "x")
    else:
        assert values(host, "x") == [{}] * 3


def test_a_type_that_pennon_does_not_know_is_never_taken_for_null(host, tmp_path):
    write_column(tmp_path, pa.array([1, 2, 3], pa.uint16()))
    manifest = manifest_path(tmp_path, 1)
    manifest.write_bytes(manifest.read_bytes().replace(b"uint16", b"uint17"))
    host.register("t", tmp_path)
    assert_the_rest_is_read(host)
    for sql in "SELECT x FROM t", "SELECT k FROM t WHERE x IS NULL", "SELECT count(x) FROM t":
        with pytest.raises(Exception, match="'x' holds the type 'uint17'"):
            host.run(sql)


@pytest.mark.parametrize("source", ["plan", "split", "pickle"])
def test_a_plan_is_converted_too(host, tmp_path, source):
    host.register("t", SOURCES[source](write_column(tmp_path, COLUMNS["a long decimal256"])))
    assert values(host, "x") == DECIMALS


@pytest.mark.parametrize("kind", ["latest", "point in time"])
def test_a_join_is_converted_and_reads_only_the_columns_that_are_used(host, tmp_path, kind):
    rows = {"x": COLUMNS["a long decimal256"], "k": [0, 1, 2], "at": pa.array([0] * 3, pa.date32())}
    write_table(tmp_path, rows)
    dataset, rule = pennon.open(tmp_path), {"keys": ["k"], "time": "at"}
    if kind == "latest":
        host.register("t", dataset.latest(**rule))
    else:
        host.register("t", dataset.point_in_time_join(pa.table(rows), **rule))
    assert values(host, "x") == DECIMALS
    with watching_reads() as reads:
        assert_the_rest_is_read(host)
    assert reads.columns == {"k"}


def test_a_condition_on_the_first_rows_does_not_change_which_they_are(host, tmp_path):
    table = write_column(tmp_path, DECIMALS)
    host.register("t", table.scan(order_by="x", limit=2))
    assert values(host, "k", "WHERE k < 2") == [0]
    host.register("extremes", table.aggregate(["min(x)", "max(k)"]))
    assert host.run("SELECT * FROM extremes").to_pylist() == [{"min(x)": -2, "max(k)": 2}]


def test_an_aggregate_is_a_table(host, tmp_path):
    host.register("t", write_column(tmp_path, DECIMALS).aggregate(["count(*)"], "k > 0"))
    assert host.run("SELECT * FROM t").to_pylist() == [{"count(*)": 2}]
    assert count(host) == 1


def test_a_long_decimal_lets_no_other_field_of_its_column_lose_anything(host, tmp_path):
    stored = pa.struct({"d": pa.decimal256(50, 2), "u": pa.uint64()})
    dataset = write_column(tmp_path, pa.array([(1, 2**63)] * 3, stored))
    declared = pa.struct({"d": pa.decimal256(50, 2), "u": pa.int64()})
    host.register("t", dataset.scan(schema=pa.schema({"x": declared, "k": pa.int64()})))
    with pytest.raises(Exception, match="'x.u' is uint64, and has a value"):
        values(host, "x")


def test_polars_refuses_a_final_step_that_it_would_need_converted(tmp_path):
    query = SOURCES["final step"](write_column(tmp_path, COLUMNS["a short decimal256"]))
    with pytest.raises(pennon.UnsupportedError, match="no type for the column 'x'"):
        pennon.polars.scan_lance(query)


@pytest.mark.parametrize("type", [pa.float32(), pa.float16()], ids=str)
@pytest.mark.parametrize(
    "ask",
    [
        lambda ds, columns: ds.scan(columns),
        lambda ds, columns: ds.take([2, 1, 0], columns),
        lambda ds, columns: ds.nearest("vector", [0], columns=columns),
    ],
    ids=["scan", "take", "search"],
)
@pytest.mark.parametrize("name", ["S.Y", "`s`.`y`"])
def test_a_field_keeps_the_name_by_which_it_was_asked_for(host, tmp_path, name, ask, type):
    floats = pa.array([5, 6, 7], pa.float32())
    columns = {"s": pa.StructArray.from_arrays([floats.cast(type)], ["y"]), "k": [0, 1, 2]}
    write_table(tmp_path, columns | {"vector": pa.FixedSizeListArray.from_arrays(floats, 1)})
    host.register("t", ask(pennon.open(tmp_path), [name, "K"]))
    assert values(host, f'"{name}"') == [5, 6, 7]
    assert values(host, "k", f'WHERE "{name}" = 6') == [1]


@pytest.mark.parametrize("is_opened_so", [True, False])
@pytest.mark.parametrize(
    ("flag", "stored", "type", "condition"),
    [
        ("pennon:coerce", pa.array([1, 2**63, 2**64 - 1], pa.uint64()), pa.int64(), "x < 0"),
        ("pennon:narrow", [2, 1 + 1e-12, 1], pa.float32(), "x <= 1"),
    ],
)
def test_a_condition_is_on_the_values_that_a_lossy_schema_gives(
    host, tmp_path, is_opened_so, flag, stored, type, condition
):
    dataset = write_column(tmp_path, stored)
    schema = pa.schema([pa.field("x", type, metadata={flag: "true"}), ("k", pa.int64())])
    host.register(
        "t", pennon.open(tmp_path, schema=schema) if is_opened_so else dataset.scan(schema=schema)
    )
    assert values(host, "k", f"WHERE {condition}") == [1, 2]
