"""Releases of the hosts that are older or newer than those which the tests run against."""

import gc
import importlib
import sys
import weakref

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pytest

import pennon
from pennon._duckdb_view import _Dataset
from pennon._source import source_of
from support import write_table
from support.hosts import ODD_NAME, awkward_table, plain_table, watching_reads
from support.hosts.sql import DataFusion, DuckDB, assert_same_rows, ids, quoted, register_twins


@pytest.fixture
def polars_as(monkeypatch):
    """`polars_as("3.0.0")` imports pennon.polars again, as if that Polars were installed."""

    def load(version):
        monkeypatch.setattr(pl, "__version__", version)
        spec = importlib.util.find_spec("pennon.polars")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        monkeypatch.setitem(sys.modules, spec.name, module)
        return module

    return load


def test_an_older_release_is_refused_by_name(tmp_path, monkeypatch, polars_as):
    write_table(tmp_path, {"id": [1]})
    monkeypatch.setattr(duckdb, "__version__", "1.3.2")
    monkeypatch.setattr(datafusion, "__version__", "49.0.0")
    for use, message in [
        (lambda: DuckDB().register("t", tmp_path), "duckdb 1.4 or later, and 1.3.2"),
        (lambda: DataFusion().register("t", tmp_path), "datafusion 50 or later, and 49.0.0"),
        (lambda: polars_as("1.43.2"), "polars 1.44 or later, and 1.43.2"),
    ]:
        with pytest.raises(pennon.UnsupportedError, match=message):
            use()


@pytest.mark.parametrize("version", ["1.5.2", f"{DuckDB.release[0]}.99.0.dev7"])
def test_a_faulty_or_untested_duckdb_keeps_every_condition(tmp_path, monkeypatch, version):
    monkeypatch.setattr(duckdb, "__version__", version)
    host = DuckDB()
    register_twins(host, tmp_path, awkward_table())
    assert host.session.view("ours").types == host.session.table("theirs").types
    for condition in "i8 = 1", "f64 < 1", "st.x = 1", f"{quoted(ODD_NAME)} IS NULL":
        with watching_reads() as reads:
            assert_same_rows(host, [condition])
        assert reads.total("rows_returned") == 400 and len(reads.columns) == 2


def test_a_condition_that_passes_the_view_of_an_untested_duckdb_is_refused(tmp_path):
    write_table(tmp_path, {"id": [1]})
    connection = duckdb.connect()
    connection.register("bare", _Dataset(source_of(tmp_path, {}), (3, 0, 0)))
    with pytest.raises(duckdb.Error, match="DuckDB 3.0.0 handed over a condition on 'id'"):
        connection.sql("SELECT id FROM bare WHERE id = 1").fetchall()


def test_a_later_datafusion_keeps_the_conditions_on_floats_and_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", "56.0.0")
    host = DataFusion()
    register_twins(host, tmp_path, awkward_table())
    assert host.session.table("ours").schema() == host.session.table("theirs").schema()
    for condition, is_pushed in ("i8 = 1", True), ("f64 = 1", False), ("items = [1]", False):
        with watching_reads() as reads:
            assert_same_rows(host, [condition])
        assert (reads.total("rows_returned") < 400) == is_pushed and len(reads.columns) <= 2


def test_a_later_polars_keeps_every_predicate(tmp_path, polars_as):
    write_table(tmp_path, plain_table())
    front, predicate = polars_as("3.0.0"), pl.col("id") < 2
    with watching_reads() as reads:
        found = front.scan_lance(tmp_path).filter(predicate).select("id").collect()
    assert found["id"].to_list() == [0, 1]
    assert reads.total("rows_returned") == 1000 and reads.columns == {"id"}
    with pytest.raises(pennon.UnsupportedError, match="Polars 3.0.0"):
        front.scan_nearest(tmp_path, vector_column="vector", query=[0, 0], prefilter=predicate)


def test_a_view_over_a_relation_is_replaced_and_freed_like_any_other(tmp_path):
    host = DuckDB()
    for rows in 1, 2:
        first = pa.nulls(rows, pa.decimal256(50, 2))  # which has the view move the columns
        write_table(tmp_path, {"first": first, "id": range(rows)}, mode="overwrite")
        host.register("t", tmp_path)
        gc.collect()
        assert ids(host, "t", "true") == [*range(rows)]
    host.session.unregister("t")
    assert host.run("SHOW TABLES").num_rows == 0
    host.register("t", dataset := pennon.open(tmp_path))
    held = weakref.ref(dataset)
    del host, dataset
    gc.collect()
    assert held() is None
