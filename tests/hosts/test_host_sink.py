"""Writing what Polars and DuckDB compute."""

import duckdb
import lance
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import pennon

FRAME = pl.DataFrame(
    {
        "id": range(3000),
        "name": [None, "short", "a name that is too long for its view"] * 1000,
        "tags": [["a"], None, []] * 1000,
        "owner": [{"rank": 1}, None, {"rank": None}] * 1000,
        "nothing": [None] * 3000,
    }
).with_columns(
    kind=pl.col("name").cast(pl.Categorical),
    vector=pl.concat_arr("id", "id").cast(pl.Array(pl.Float32, 2)),
    at=pl.col("id").cast(pl.Datetime("ms", "UTC")),
)


def test_polars_sinks_a_query_and_scans_it_again(tmp_path):
    ds = pennon.polars.sink_lance(FRAME.lazy().filter(pl.col("id") < 1000), tmp_path / "a")
    pennon.polars.sink_lance(FRAME[1000:], ds.uri, mode="append", tag="all")
    copy = pennon.polars.sink_lance(pennon.polars.scan_lance(ds.uri, tag="all"), tmp_path / "b")
    assert_frame_equal(pennon.polars.scan_lance(copy).collect(), FRAME)
    assert_frame_equal(pl.DataFrame(lance.dataset(copy.uri).to_table()), FRAME)


def test_a_polars_query_without_rows_gives_its_columns(tmp_path):
    ds = pennon.polars.sink_lance(FRAME.lazy().filter(pl.col("id") < 0), tmp_path)
    assert (ds.count_rows(), ds.schema.names) == (0, FRAME.columns)


def test_a_polars_query_that_fails_late_commits_nothing(tmp_path):
    parts = [pl.LazyFrame({"n": [text] * 200_000}) for text in ("1", "x")]
    with pytest.raises(pennon.StorageError, match="conversion from `str`"):
        pennon.polars.sink_lance(pl.concat(parts).cast(pl.Int64), tmp_path)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []


def test_duckdb_writes_a_relation_and_commits_nothing_of_one_that_fails(tmp_path):
    connection = duckdb.connect()
    ds = pennon.write(connection.sql("select range as n from range(5)"), tmp_path)
    failing = "select if(range < 300000, range, error('late')) as n from range(400000)"
    with pytest.raises((pennon.StorageError, duckdb.Error), match="late"):
        ds.append(connection.sql(failing))
    assert pennon.open(tmp_path).scan().to_arrow()["n"].to_pylist() == [*range(5)]
